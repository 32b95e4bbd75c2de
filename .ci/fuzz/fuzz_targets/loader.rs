//! Parsing a filter file must not panic, nor may matching its patterns against the file's lines.
#![no_main]

use curt::catalog::matcher::Matcher;
use curt::catalog::spec::Filter;

libfuzzer_sys::fuzz_target!(|text: &str| {
    for rule in Filter::parse("custom", text).map(|filter| filter.rules).unwrap_or_default() {
        let matcher = Matcher::new(rule.pattern);
        for line in text.lines().map(str::as_bytes).filter(|line| matcher.is_match(line)) {
            assert!(matcher.capture_groups(line).get_span(0).is_some());
        }
    }
});
