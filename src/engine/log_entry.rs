//! The structure of a log's lines.

use std::ops::Range;

use super::record::{Line, Role};
use super::{severity, text};

/// Fewer lines with a log level are not treated as a log.
const MIN_LOG_LINES: usize = 30;

/// The range of a time such as `10:12:05` near the start of `line`, with any date before it.
pub fn find_timestamp(line: &[u8]) -> Option<Range<usize>> {
    let is_time = |&colon: &usize| {
        matches!(line[colon.saturating_sub(2)..], [a, b, b':', c, d, b':', e, f, ..]
            if [a, b, c, d, e, f].iter().all(u8::is_ascii_digit))
    };
    let colon = memchr::memchr_iter(b':', &line[..line.len().min(80)]).find(is_time)?;
    let has_date = matches!(
        line[..colon - 2],
        [.., b'0'..=b'9', _, _, _, b'-' | b'/', _, _, b'-' | b'/', _, _, b' ' | b'T']
    );
    let is_suffix = |byte: &&u8| byte.is_ascii_digit() || b".,:+Z".contains(byte);
    Some(
        colon - if has_date { 13 } else { 2 }
            ..colon + line[colon..].iter().take_while(is_suffix).count(),
    )
}

/// Whether `line` continues the entry that starts with `first`. Both may have a prefix such as `api | `
/// or `[api] `.
pub fn is_continuation(line: &[u8], first: &[u8]) -> bool {
    let start = &line[..line.len().min(48)];
    let bar = memchr::memchr(b'|', start).filter(|&bar| line[..bar].ends_with(b" "));
    let bracket = line.starts_with(b"[").then(|| memchr::memchr(b']', start)).flatten();
    let prefix_end = bracket.or(bar).filter(|&end| first.starts_with(&line[..end]));
    let content = prefix_end.map_or(line, |end| line.get(end + 2..).unwrap_or_default());
    matches!(content, [] | [b' ' | b'\t', ..] | [b'}' | b']'])
}

/// Whether `line` is decorated as a heading, as `==> api.log <==` and `--- api ---` are.
pub fn is_heading(line: &[u8]) -> bool {
    matches!(line, [first @ (b'=' | b'-' | b'#' | b'*' | b'>'), second, ..] if first == second && line.get(2) != Some(&b'['))
        && find_timestamp(line).is_none()
}

/// Splits `lines` into ranges, and returns for each whether it is a log entry. Returns `None` unless
/// enough of them have a log level.
pub fn find_leveled_entries(lines: &[Line]) -> Option<Vec<(Range<usize>, bool)>> {
    (lines.len() >= MIN_LOG_LINES).then_some(())?;
    let mut ranges: Vec<(Range<usize>, bool)> = Vec::new();
    for (index, line) in lines.iter().enumerate() {
        let is_entry = severity::has_log_level(&line.text) && !is_heading(&line.text);
        match ranges.last_mut() {
            Some((last, was_entry))
                if !is_entry
                    && (!*was_entry || is_continuation(&line.text, &lines[last.start].text)) =>
            {
                last.end += 1
            }
            _ => ranges.push((index..index + 1, is_entry)),
        }
    }
    let entries = || ranges.iter().filter(|(_, is_entry)| *is_entry).map(|(range, _)| range.start);
    let (first, last) = (entries().next()?, entries().next_back()?);
    // Rows of a query can have a level too. They have a header with the same separators.
    let is_header = |above: &Line| {
        let count = |line: &Line, separator| bytecount::count(&line.text, separator);
        let is_title =
            |field: &[u8]| field.iter().all(|&byte| byte.is_ascii_uppercase() || byte == b'%');
        b"\t|,".iter().any(|&separator| {
            let expected = count(above, separator);
            expected > 0
                && expected == count(&lines[first], separator)
                && expected == count(&lines[last], separator)
        }) || (text::split_fields(&above.text).count() > 1
            && text::split_fields(&above.text).all(is_title))
    };
    let has_header = lines[..first].iter().rev().take(2).any(is_header);
    (entries().count() >= MIN_LOG_LINES && !has_header).then_some(ranges)
}

/// `lines` as one entry: a head and its continuation lines.
pub fn create_entry(lines: &[Line]) -> Vec<Line> {
    let roles = std::iter::once(Role::Head).chain(std::iter::repeat(Role::Body));
    lines.iter().zip(roles).map(|(line, role)| Line { role, ..line.clone() }).collect()
}
