//! The one classifier that decides whether a line reports a failure or a warning.

use super::text;

#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub enum Severity {
    Info,
    Warning,
    Failure,
}

/// These match whole words and capitalised suffixes, in any case, so `TypeError` counts and
/// `/ERRORREPORT` does not.
const KEYWORDS: &[(&str, Severity)] = {
    use Severity::{Failure, Warning};
    &[
        ("aborted", Failure),
        ("assert", Failure),
        ("assertion", Failure),
        ("cannot", Failure),
        ("caused", Failure),
        ("crashed", Failure),
        ("critical", Failure),
        ("denied", Failure),
        ("err", Warning),
        ("error", Failure),
        ("errors", Warning),
        ("exception", Failure),
        ("expected", Failure),
        ("expired", Warning),
        ("fail", Failure),
        ("failed", Failure),
        ("failure", Failure),
        ("failures", Warning),
        ("fatal", Failure),
        ("fault", Failure),
        ("forbidden", Failure),
        ("invalid", Failure),
        ("killed", Failure),
        ("panic", Failure),
        ("panicked", Failure),
        ("refused", Failure),
        ("rejected", Warning),
        ("timed", Warning),
        ("traceback", Failure),
        ("unable", Failure),
        ("unauthorized", Failure),
        ("undefined", Failure),
        ("unhealthy", Failure),
        ("warn", Warning),
        ("warning", Warning),
        ("warnings", Warning),
    ]
};

const LOG_LEVELS: &[&str] =
    &["CRITICAL", "DEBUG", "ERROR", "FATAL", "INFO", "NOTICE", "TRACE", "WARN", "WARNING"];

/// Packs the letters at the end of `state` and `byte` into 15 bits, ignoring case.
const fn shift_trigram(state: usize, byte: u8) -> usize {
    (state << 5 | (byte & 0x1f) as usize) & 0x7fff
}

/// A bit for the first three letters of each keyword. Most lines have none of them.
static TRIGRAMS: [u8; 4096] = {
    let (mut bits, mut index) = ([0; 4096], 0);
    while index < KEYWORDS.len() {
        let word = KEYWORDS[index].0.as_bytes();
        let trigram = shift_trigram(shift_trigram(shift_trigram(0, word[0]), word[1]), word[2]);
        bits[trigram / 8] |= 1 << (trigram % 8);
        index += 1;
    }
    bits
};

/// Each keyword in `line`, with its severity.
pub fn find_keywords(line: &[u8]) -> impl Iterator<Item = (&[u8], Severity)> {
    let mut trigram = 0;
    line.iter().enumerate().filter_map(move |(index, &byte)| {
        trigram = shift_trigram(trigram, byte);
        let is_candidate = TRIGRAMS[trigram / 8] >> (trigram % 8) & 1 == 1;
        is_candidate.then(|| match_keyword(line, index.checked_sub(2)?)).flatten()
    })
}

/// The keyword that starts at `start`, unless it is part of a name such as `test_error_page`,
/// `src/error.rs` or `quick-error`, or is negated as in `0 failed` and `"error": null`.
#[inline(never)]
fn match_keyword(line: &[u8], start: usize) -> Option<(&[u8], Severity)> {
    let (before, rest) = line.split_at(start);
    let is_name_end = |byte: &u8| byte.is_ascii_alphanumeric() || b"_/".contains(byte);
    let follows_name = before.last().is_some_and(is_name_end)
        || matches!(before, [.., b'a'..=b'z' | b'0'..=b'9', b'-']);
    if follows_name && !rest[0].is_ascii_uppercase() {
        return None;
    }
    let (word, after) = rest.split_at(rest.iter().take_while(|byte| is_name_end(byte)).count());
    let (_, severity) =
        KEYWORDS.iter().find(|(known, _)| word.eq_ignore_ascii_case(known.as_bytes()))?;
    let is_zero_count = before
        .strip_suffix(b"0 ")
        .is_some_and(|rest| rest.last().is_none_or(|byte| b" (,;[".contains(byte)));
    let value = after.strip_prefix(b"\"").unwrap_or(after);
    let value = value.strip_prefix(b"=").or(value.strip_prefix(b":")).map(<[u8]>::trim_ascii_start);
    let value = value.and_then(|value| {
        value.split(|byte| b",;})".contains(byte) || (*byte == b' ' && after[0] == b'=')).next()
    });
    let has_empty_value =
        value.is_some_and(|value| text::is_one_of(value, &["0", "null", "false"]));
    let is_name = matches!(after, [b'-', b'a'..=b'z', ..]);
    (!is_zero_count && !has_empty_value && !is_name).then_some((word, *severity))
}

pub fn classify_severity(line: &[u8]) -> Severity {
    find_keywords(line).map(|(_, severity)| severity).max().unwrap_or(Severity::Info)
}

pub fn is_failure(line: &[u8]) -> bool {
    find_keywords(line).any(|(_, severity)| severity == Severity::Failure)
}

pub fn is_failure_or_warning(line: &[u8]) -> bool {
    find_keywords(line).next().is_some()
}

/// Whether `line` has a log level near its start, as in `10:12:05 INFO`, `[debug]` or `level=warn`.
pub fn has_log_level(line: &[u8]) -> bool {
    let start = &line[..line.len().min(100)];
    let mut offset = 0;
    start.split(|byte| !byte.is_ascii_alphanumeric() && *byte != b'_').any(|word| {
        let before = &start[..offset];
        offset += word.len() + 1;
        let is_labelled = || {
            ["[", "level=", "level\":\"", "level\": \""]
                .iter()
                .any(|label| before.ends_with(label.as_bytes()))
        };
        (4..=8).contains(&word.len())
            && LOG_LEVELS.iter().any(|level| word.eq_ignore_ascii_case(level.as_bytes()))
            && (word[1].is_ascii_uppercase() || is_labelled())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keywords_count_only_as_words_that_are_not_negated() {
        use Severity::*;
        for (line, expected) in [
            ("Uploading failed: 403", Failure),
            ("TypeError: x", Failure),
            ("10 failed", Failure),
            ("exit 0, error: 0 rows matched", Failure),
            ("npm WARN old", Warning),
            ("Compiling quick-error v1", Info),
            ("test_error_page src/error.rs --fail-fast /ERRORREPORT", Info),
            ("3 passed; 0 failed", Info),
            (r#"{"error": null, "ok": 1} rejected=0 ok=2"#, Info),
        ] {
            assert_eq!(classify_severity(line.as_bytes()), expected, "{line}");
        }
    }
}
