//! How test runners mark a passed test, a failed test and a total.

use super::{location, severity, text};

const PASS_PREFIXES: &[&str] =
    &["✓", "✔", "√", "✅", "ok", "PASS", "PASS:", "PASSED", "[+]", "[PASS]", "[OK]", "(pass)"];
const PASS_SUFFIXES: &[&str] =
    &["ok", "OK", "Ok", "PASS", "PASSED", "Passed", "passed", "SUCCESS", "✓", "✔"];
const FAIL_PREFIXES: &[&str] = &["✗", "✘", "✖", "✕", "×", "❌", "●", "⨯", "[-]", "(fail)"];
const VERDICTS: &[&str] =
    &["FAIL", "FAILED", "FAILURE", "ERROR", "RUN", "Fail", "Failed", "Failure", "Error"];
const TOTAL_UNITS: &[&str] =
    &["assertions", "examples", "pass", "passed", "passing", "specs", "successes", "test", "tests"];
const MAX_HEADER_BYTES: usize = 400;

/// How a runner marks the header of a failed test's report.
#[derive(Clone, Copy, Eq, Hash, PartialEq)]
pub enum HeaderStyle {
    /// `3) name`, with the byte after the number.
    Numbered(u8),
    /// `✘ name`, `not ok - name`, `name [E]` or `name => cart.ts:3`.
    Symbol,
    /// `____ name ____`, with the repeated byte.
    Banner(u8),
    /// `[ RUN ] name`.
    Run,
    /// `FAIL name` or `Error -> name`.
    Verdict { is_uppercase: bool },
    /// A line under a horizontal rule of this byte.
    UnderRule(u8),
    /// Only the name of a test that an earlier line has marked.
    Name,
    /// A line with others indented under it.
    Outline,
}

/// `line` without a duration such as ` (0.01s)` or ` (3 ms)` at its end.
pub fn strip_duration(line: &[u8]) -> &[u8] {
    let is_duration = |rest: &[u8]| {
        let unit_start = rest.iter().position(|byte| !b"0123456789. ".contains(byte));
        unit_start.is_some_and(|start| start > 0 && text::is_one_of(&rest[start..], &["s)", "ms)"]))
    };
    let start = memchr::memmem::rfind(line, b" (").filter(|start| is_duration(&line[start + 2..]));
    &line[..start.unwrap_or(line.len())]
}

/// Whether `line` says that a test passed, at its start or before a duration at its end.
pub fn is_pass(line: &[u8]) -> bool {
    let is_duration = |field: &&[u8]| {
        field.iter().any(u8::is_ascii_digit)
            || matches!(*field, b"s" | b"ms" | b"sec" | b"ms)" | b"[" | b"seconds).")
    };
    let last = text::split_fields(line).rev().take(4).find(|field| !is_duration(field));
    let suffix = last.and_then(|word| word.rsplit(|&byte| byte == b'.').next());
    let mut fields = text::split_fields(line).skip_while(|field| *field == b"---");
    let first = fields.next();
    first.is_some_and(|first| text::is_one_of(first, PASS_PREFIXES))
        || (first == Some(b"[") && fields.next() == Some(b"OK"))
        || (suffix.is_some_and(|suffix| text::is_one_of(suffix, PASS_SUFFIXES)) && !is_total(line))
        || line.ends_with(b" s = .")
}

/// Whether `line` has a count such as `12 passed` or `Tests: 12`.
pub fn is_total(line: &[u8]) -> bool {
    let words = || line.split(|byte| b" \t,;=()|.".contains(byte)).filter(|word| !word.is_empty());
    let is_unit =
        |word: &[u8]| TOTAL_UNITS.iter().any(|unit| word.eq_ignore_ascii_case(unit.as_bytes()));
    words().zip(words().skip(1)).any(|(first, second)| {
        (text::parse_number(first).is_some() && is_unit(second))
            || (first.strip_suffix(b":").is_some_and(is_unit)
                && text::parse_number(second).is_some())
    })
}

/// Whether `line` has only a character for each test that has run, as `..F.E` does.
pub fn is_progress_row(line: &[u8]) -> bool {
    line.iter().all(|byte| b".EFS".contains(byte))
}

/// The header style that `line` has without regard to its neighbours.
pub fn find_header_style(line: &[u8]) -> Option<HeaderStyle> {
    let content = Some(line.trim_ascii()).filter(|content| content.len() < MAX_HEADER_BYTES)?;
    let first = text::split_fields(content).next()?;
    let points_to_location =
        || location::find_location(content).is_some_and(|found| found.before.ends_with(b" => "));
    match (&first[text::count_digits(first)..], content) {
        ([byte @ (b')' | b'.')], _) if first.len() > 1 => Some(HeaderStyle::Numbered(*byte)),
        (_, [a @ (b'_' | b'-' | b'='), b, c, .., z]) if [b, c, z] == [a; 3] => {
            content.iter().any(u8::is_ascii_alphabetic).then_some(HeaderStyle::Banner(*a))
        }
        _ if text::is_one_of(first, FAIL_PREFIXES)
            || content.starts_with(b"not ok ")
            || content.ends_with(b" [E]")
            || (text::contains(content, "=>") && points_to_location()) =>
        {
            Some(HeaderStyle::Symbol)
        }
        _ => find_verdict(content),
    }
}

/// Finds a word such as `Failure` at the start of `line`, or one such as `FAILED` at its end.
fn find_verdict(line: &[u8]) -> Option<HeaderStyle> {
    let words =
        || text::split_fields(line).filter(|field| field.iter().any(u8::is_ascii_alphabetic));
    // `Error: no such file` is a message. `Error:` alone is a header, with the name on the next line.
    let first = words()
        .next()
        .filter(|field| *field == line || !matches!(*field, b"Error:" | b"Failed:" | b"Failure:"));
    let last = words().next_back().filter(|field| !field.iter().any(u8::is_ascii_lowercase));
    let word = first.into_iter().chain(last).find_map(|field| {
        let start = field.iter().position(u8::is_ascii_alphabetic)?;
        let word = &field[start..=field.iter().rposition(u8::is_ascii_alphabetic)?];
        text::is_one_of(word, VERDICTS).then_some(word)
    })?;
    Some(match word {
        b"RUN" => HeaderStyle::Run,
        _ => HeaderStyle::Verdict { is_uppercase: word[1].is_ascii_uppercase() },
    })
}

/// The name of the test in a header: what remains without symbols, verdicts and locations.
pub fn extract_test_name(header: &[u8]) -> &[u8] {
    let is_filler = |field: &[u8]| {
        let word = field.split(|byte| !byte.is_ascii_alphabetic()).find(|word| !word.is_empty());
        let Some(word) = word else { return true };
        let is_only_word =
            field.iter().filter(|byte| byte.is_ascii_alphabetic()).count() == word.len();
        let is_status = text::is_one_of(word, VERDICTS)
            || text::is_one_of(word, &["not", "ok", "E", "fail", "ms", "s"]);
        (is_status && is_only_word) || location::find_location(field).is_some()
    };
    let mut name = header.trim_ascii();
    while let Some(field) = text::split_fields(name).next().filter(|field| is_filler(field)) {
        name = name[field.len()..].trim_ascii();
    }
    // A number at the end is a parameter, unless it is a duration.
    let is_parameter = |field: &[u8]| {
        field.iter().any(u8::is_ascii_digit)
            && !field.contains(&b's')
            && location::find_location(field).is_none()
    };
    while let Some(field) = text::split_fields(name).next_back()
        && is_filler(field)
        && !is_parameter(field)
    {
        name = name[..name.len() - field.len()].trim_ascii();
    }
    name.strip_suffix(b":").unwrap_or(name)
}

/// Splits a header such as `FAILED a.py::sums - assert 1 == 2` into the test's name and a message,
/// which may be empty.
pub fn split_header(header: &[u8]) -> (&[u8], &[u8]) {
    let name = extract_test_name(header);
    let rest = &header[name.as_ptr() as usize - header.as_ptr() as usize..];
    let find = |separator: &str| memchr::memmem::find(rest, separator.as_bytes());
    // After any other name, the message must start with a failure word, or `key: value` would be
    // split at its colon.
    let after_id = find(" - ").filter(|&index| text::contains(&rest[..index], "::"));
    let before_failure = || {
        let index = [find(": "), find(" - ")].into_iter().flatten().min()?;
        text::split_fields(&rest[index + 2..])
            .next()
            .is_some_and(severity::is_failure)
            .then_some(index)
    };
    match after_id.or_else(before_failure).filter(|&index| index <= name.len()) {
        Some(index) => (&rest[..index], rest[index + 2..].trim_ascii()),
        None => (name, &[]),
    }
}
