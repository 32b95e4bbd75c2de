//! Builds the pattern for one word, with wildcards for its values and the rest as literal text.

use crate::engine::has_file_extension;

const NUMBER_PATTERN: &str = r"\d+";

/// Splits `word` into leading punctuation, core and trailing punctuation.
fn split_punctuation(word: &str) -> (&str, &str, &str) {
    let core = word.trim_start_matches(['(', '[', '<', '"', '\'', '`']);
    let prefix = &word[..word.len() - core.len()];
    let trimmed = core.trim_end_matches([')', ']', '>', '"', '\'', '`', ',', ':', ';', '.']);
    (prefix, trimmed, &core[trimmed.len()..])
}

fn is_id(core: &str) -> bool {
    core.len() >= 7
        && core.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f' | b'-'))
        && core.contains(|c: char| c.is_ascii_digit())
        && core.contains(char::is_alphabetic)
}

/// The wildcard for a `core` that is a path, a file name or an id. None matches an ordinary word.
fn find_value_pattern(core: &str) -> Option<&'static str> {
    let has_name =
        core.contains(char::is_alphabetic) && !core.starts_with(|c: char| c.is_ascii_digit());
    match core {
        // The value in `status=x` is not part of a file name.
        _ if core.contains('=') => None,
        _ if has_name && core.contains('/') => Some(r"\S*/\S*"),
        _ if has_name && core.contains('\\') => Some(r"\S*\\\S*"),
        _ if has_name && has_file_extension(core.as_bytes()) => Some(r"\S+\.\w+"),
        _ if is_id(core) => Some("[0-9a-f-]{7,}"),
        _ => None,
    }
}

pub fn escape_literal(text: &str) -> String {
    // These need no escaping outside a character class.
    let escape = |c: char| match c {
        '-' | '#' | '&' | '~' => c.to_string(),
        _ => regex::escape(c.encode_utf8(&mut [0; 4])),
    };
    if text.chars().all(char::is_alphanumeric) {
        text.to_owned()
    } else {
        text.chars().map(escape).collect()
    }
}

/// For example, `chunk-12,` gives `chunk-\d+,`.
pub fn build_word_pattern(word: &str) -> String {
    let (prefix, core, suffix) = split_punctuation(word);
    if let Some(value) = find_value_pattern(core) {
        return escape_literal(prefix) + value + &escape_literal(suffix);
    }
    let (mut pattern, mut rest) = (String::new(), word);
    while let Some(index) = rest.find(|c: char| c.is_ascii_digit()) {
        pattern += &escape_literal(&rest[..index]);
        pattern += NUMBER_PATTERN;
        rest = rest[index..].trim_start_matches(|c: char| c.is_ascii_digit());
    }
    pattern + &escape_literal(rest)
}

/// Whether `word` may be a status code: true for `200` and `exit=0`, false for `3ms` and `1.2`.
pub fn may_be_status_code(word: &str) -> bool {
    let (_, core, _) = split_punctuation(word);
    let number = core.rsplit(['=', ':']).next().unwrap_or(core);
    number.parse::<u32>().is_ok()
        && !core[..core.len() - number.len()].contains(|c: char| c.is_ascii_digit())
}

pub fn is_version(word: &str) -> bool {
    let numbers = split_punctuation(word).1.trim_start_matches('v').split('.');
    numbers.clone().count() == 3 && numbers.take(2).all(|number| number.parse::<u32>().is_ok())
}

/// Whether `word` reports success.
pub fn is_success_word(word: &str) -> bool {
    let success_words = ["ok", "pass", "passed", "done", "success", "✓", "✔"];
    success_words.iter().any(|success| success.eq_ignore_ascii_case(split_punctuation(word).1))
}

/// Whether `word` suggests a problem, although the engine does not classify it as an error.
pub fn is_warning_word(word: &str) -> bool {
    const WARNING_WORDS: &[&str] = &[
        "aborted",
        "broken",
        "conflict",
        "deprecated",
        "errors",
        "expired",
        "failing",
        "failures",
        "missing",
        "no",
        "not",
        "rejected",
        "retry",
        "retrying",
        "skipped",
        "skipping",
        "timeout",
        "unused",
        "warnings",
        "✗",
        "✖",
        "✘",
        "×",
        "❌",
        "⚠",
    ];
    let core = split_punctuation(word).1;
    let digits = core.trim_start_matches(|c: char| c.is_ascii_uppercase());
    // A linter's rule, such as `E501`.
    let is_lint_code =
        digits.len() < core.len() && digits.len() > 2 && digits.parse::<u32>().is_ok();
    is_lint_code || WARNING_WORDS.iter().any(|warning| warning.eq_ignore_ascii_case(core))
}
