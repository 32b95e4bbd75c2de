//! Diagnostics in the three common layouts.
//!
//! ```text
//! cart.c:3:7: warning: unused      cart.js                   warning: unused
//!     int tax;                       3:7  warning  unused      --> cart.rs:3:7
//!         ^~~                                                3 |   let tax;
//! ```

use std::ops::Range;

use foldhash::{HashMap, HashSet};

use crate::engine::excerpt::{self, is_drawing, is_underline, parse_gutter};
use crate::engine::location::{self, LocationMatch};
use crate::engine::record::{self, Kind, Line, Location, Recognized, Record, Role, Visibility};
use crate::engine::template::mask_values;
use crate::engine::{severity, text};

const MIN_DIAGNOSTIC_COUNT: usize = 4;
/// This many messages with one template keep their source line.
const MAX_EXAMPLES_PER_TEMPLATE: usize = 2;

struct Diagnostic<'a> {
    /// All of its lines, of which the first has the message.
    lines: Range<usize>,
    location_index: usize,
    /// The file, the line and the column.
    location: [&'a [u8]; 3],
    message: &'a [u8],
}

pub fn recognize(record: &Record) -> Recognized {
    if record.lines.len() < MIN_DIAGNOSTIC_COUNT {
        return Vec::new();
    }
    let lines = record::collect_texts(&record.lines);
    // Any other line between two diagnostics may be a heading, so it ends the run.
    let are_adjacent = |first: &Diagnostic, second: &Diagnostic| {
        let between = &lines[first.lines.end..second.lines.start];
        between.iter().all(|line| text::is_blank(line) || is_file_heading(line, second.location[0]))
    };
    // A test's log has locations too, but no columns or severities, and must keep its order.
    let is_from_checker = |diagnostic: &&Diagnostic| {
        !diagnostic.location[2].is_empty() || has_severity(diagnostic.message)
    };
    let mut recognized = Recognized::new();
    for run in find_diagnostics(&lines).chunk_by(are_adjacent) {
        if run.len() < MIN_DIAGNOSTIC_COUNT
            || run.iter().filter(is_from_checker).count() * 2 < run.len()
        {
            continue;
        }
        let first = &run[0];
        let has_heading = first.lines.start > recognized.last().map_or(0, |(range, _)| range.end)
            && is_file_heading(lines[first.lines.start - 1], first.location[0]);
        let (start, mut examples) =
            (first.lines.start - usize::from(has_heading), Examples::default());
        let mut end = start;
        let convert = |diagnostic: &Diagnostic<'_>| {
            let range = std::mem::replace(&mut end, diagnostic.lines.end)..diagnostic.lines.end;
            let mut typed = examples.create_record(diagnostic, &lines, record);
            // A heading that is only the file's name is shown by the location.
            let headings = lines[range.start..diagnostic.lines.start].iter();
            typed.lines[0].source_count +=
                headings.filter(|line| line.trim_ascii() == diagnostic.location[0]).count() as u32;
            (range, typed)
        };
        let converted: Recognized = run.iter().map(convert).collect();
        let original = &record.lines[start..end];
        let is_lossless = || {
            record::count_sources(converted.iter().flat_map(|(_, typed)| &typed.lines))
                >= record::count_sources(original)
        };
        if estimate_grouped_size(&converted) < record::count_bytes(original) * 5 / 6
            && (record.origin.may_hide || is_lossless())
        {
            recognized.extend(converted);
        }
    }
    recognized
}

/// The bytes that the diagnostics take if each message, each body and each of their files is printed once.
fn estimate_grouped_size(diagnostics: &Recognized) -> usize {
    let mut printed = HashSet::default();
    let mut count_once = |key: u64, size: usize| if printed.insert(key) { size } else { 0 };
    let estimate = |(_, record): &(_, Record)| {
        let Kind::Diagnostic(Location { file, line, .. }) = &record.kind else { return 0 };
        let message = record.get_title();
        count_once(record::hash_lines(&record.lines), record::count_bytes(&record.lines))
            + count_once(text::hash((message, &file[..])), file.len() + 3)
            + line.len()
            + 2
    };
    diagnostics.iter().map(estimate).sum()
}

fn find_diagnostics<'a>(lines: &[&'a [u8]]) -> Vec<Diagnostic<'a>> {
    let (mut diagnostics, mut file, mut index) = (Vec::<Diagnostic>::new(), None, 0);
    while index < lines.len() {
        let found = parse_framed(lines, index)
            .or_else(|| parse_located(lines, index))
            .or_else(|| parse_row(lines, index, file?));
        let Some(mut diagnostic) = found else {
            let content = lines[index].trim_ascii();
            if !content.is_empty() {
                file = (location::has_file_extension(content) && !content.contains(&b' '))
                    .then_some(content);
            }
            index += 1;
            continue;
        };
        index = find_body_end(lines, &diagnostic, file);
        diagnostic.lines.end = index;
        diagnostics.push(diagnostic);
    }
    diagnostics
}

/// `FILE:3:7: message`.
fn parse_located<'a>(lines: &[&'a [u8]], index: usize) -> Option<Diagnostic<'a>> {
    let found = location::find_location(lines[index])
        .filter(|found| found.is_leading())
        .or_else(|| find_extensionless_location(lines[index]))?;
    let message =
        found.after.strip_prefix(b":").or(found.after.strip_prefix(b" -")).unwrap_or(found.after);
    (message.starts_with(b" ") && text::split_fields(message).count() > 1).then_some(())?;
    let location = [found.file, found.line, found.column];
    Some(Diagnostic {
        lines: index..index + 1,
        location_index: index,
        location,
        message: message.trim_ascii(),
    })
}

/// A leading location in a file without an extension, such as `Gemfile:3:7:` or `bin/setup:3:7:`.
fn find_extensionless_location(line: &[u8]) -> Option<LocationMatch<'_>> {
    let first = &line[..memchr::memchr(b' ', line)?];
    let mut parts = first.strip_suffix(b":")?.split(|&byte| byte == b':');
    let (file, number, column) = (parts.next()?, parts.next()?, parts.next()?);
    let is_name =
        file.first()?.is_ascii_alphabetic() && (file.ends_with(b"file") || file.contains(&b'/'));
    let are_numbers = text::parse_number(number).is_some() && text::parse_number(column).is_some();
    let after = &line[first.len() - 1..];
    (is_name && are_numbers && parts.next().is_none()).then_some(LocationMatch {
        before: b"",
        file,
        line: number,
        column,
        after,
    })
}

/// `  3:7  message`, under the name of a file.
fn parse_row<'a>(lines: &[&'a [u8]], index: usize, file: &'a [u8]) -> Option<Diagnostic<'a>> {
    let content = lines[index].trim_ascii();
    let (line, rest) = content.split_at(text::count_digits(content));
    let rest = rest.strip_prefix(b":").filter(|_| !line.is_empty())?;
    let (column, message) = rest.split_at(text::count_digits(rest));
    (!column.is_empty() && message.starts_with(b" ")).then_some(())?;
    Some(Diagnostic {
        lines: index..index + 1,
        location_index: index,
        location: [file, line, column],
        message: message.trim_ascii(),
    })
}

/// A message, and under it an excerpt with a location that stands alone or behind an arrow.
fn parse_framed<'a>(lines: &[&'a [u8]], index: usize) -> Option<Diagnostic<'a>> {
    let is_excerpt = |line: &[u8]| parse_gutter(line).is_some() || is_drawing(line);
    let is_gap = |next: &usize| {
        is_excerpt(lines[*next]) || (*next == index + 1 && text::is_blank(lines[*next]))
    };
    let next = (index + 1..lines.len().min(index + 8)).find(|next| !is_gap(next))?;
    (text::measure_indent(lines[next]) > 0
        && !text::is_blank(lines[index])
        && !is_excerpt(lines[index]))
    .then_some(())?;
    let found = location::find_location(lines[next])?;
    let is_bare = |text: &[u8]| !text.iter().any(u8::is_ascii_alphanumeric);
    let has_gutter =
        |range: Range<usize>| lines[range].iter().any(|line| parse_gutter(line).is_some());
    let has_location = match has_gutter(index + 1..next) {
        true => is_drawing(found.before) && location::find_location(lines[index]).is_none(),
        false => {
            is_bare(found.before)
                && is_bare(found.after)
                && has_gutter(next..lines.len().min(next + 4))
        }
    };
    let location = [found.file, found.line, found.column];
    has_location.then(|| Diagnostic {
        lines: index..next + 1,
        location_index: next,
        location,
        message: lines[index].trim_ascii(),
    })
}

/// The end of the excerpt and the notes that follow a message.
fn find_body_end(lines: &[&[u8]], diagnostic: &Diagnostic, file: Option<&[u8]>) -> usize {
    let (indent, mut end) =
        (text::measure_indent(lines[diagnostic.lines.start]), diagnostic.lines.end);
    let is_framed = diagnostic.location_index > diagnostic.lines.start;
    for index in diagnostic.lines.end..lines.len() {
        let line = lines[index];
        if text::is_blank(line) {
            continue;
        }
        let is_source =
            parse_gutter(line).is_some() || is_drawing(line) || is_bare_source(lines, index);
        let is_note = text::starts_with_any(line.trim_ascii(), &["help:", "note:", "hint:", "= "]);
        let starts_next = || {
            let is_message = |next: Diagnostic| {
                text::measure_indent(line) <= indent && !next.message.starts_with(b"note:")
            };
            (text::measure_indent(line) <= indent && parse_framed(lines, index).is_some())
                || parse_located(lines, index).is_some_and(is_message)
                || file.is_some_and(|file| parse_row(lines, index, file).is_some())
        };
        let is_attached_line =
            text::measure_indent(line) > indent || is_note || parse_located(lines, index).is_some();
        // Only an excerpt has blank lines in it.
        let is_attached = is_framed || index == end || parse_gutter(line).is_some();
        if !is_attached
            || !((is_source && (index == end || !is_drawing(line)))
                || (is_attached_line && !starts_next()))
        {
            break;
        }
        end = index + 1;
    }
    end
}

/// Whether a line is source code without a gutter. A filter may have removed the carets under it,
/// and then it is known by its position and its last character.
fn is_bare_source(lines: &[&[u8]], index: usize) -> bool {
    let ends_as_code = matches!(lines[index].trim_ascii_end(), [.., b';' | b'{' | b'}']);
    lines.get(index + 1).is_some_and(|next| is_underline(next))
        || (ends_as_code
            && parse_located(lines, index - 1).is_some()
            && location::find_location(lines[index]).is_none())
}

/// Whether a line is only the heading of a file's diagnostics, such as `*** Module shop.cart`.
fn is_file_heading(line: &[u8], file: &[u8]) -> bool {
    let name = text::split_directory(file).1;
    let stem = name.split(|&byte| byte == b'.').next().unwrap_or_default();
    let last = text::split_fields(line).next_back().unwrap_or_default();
    text::split_fields(line).count() <= 3
        && (last.ends_with(name) || (last.ends_with(stem) && text::contains_name(last, stem)))
}

/// Whether a message starts with a word such as `warning`, or with a code such as `E501`.
fn has_severity(message: &[u8]) -> bool {
    let first = text::split_fields(message).next().unwrap_or_default();
    let is_code =
        matches!(first, [b'A'..=b'Z', .., b'0'..=b'9'] | [b'A'..=b'Z', .., b'0'..=b'9', b':']);
    is_code
        || (first.ends_with(b":") && severity::is_failure_or_warning(first))
        || message.ends_with(b"]")
}

/// Chooses the diagnostics that keep their source line.
#[derive(Default)]
struct Examples {
    /// The hashes of the file and the line number of each source line that is kept.
    source_lines: HashSet<u64>,
    /// The hashes of the messages with each template.
    messages: HashMap<Vec<u8>, HashSet<u64>>,
}

impl Examples {
    /// Of the excerpt, the record keeps the labels, and the reported line if this is an example.
    fn create_record(
        &mut self,
        diagnostic: &Diagnostic,
        lines: &[&[u8]],
        text_record: &Record,
    ) -> Record {
        let Diagnostic { location, location_index, message, .. } = *diagnostic;
        let first_index = diagnostic.lines.start;
        let head = Line::build(
            text::collapse_whitespace(message),
            Role::Head,
            1 + u32::from(location_index > first_index),
        );
        let messages = self.messages.entry(mask_values(message)).or_default();
        let is_example =
            messages.insert(text::hash(message)) && messages.len() <= MAX_EXAMPLES_PER_TEMPLATE;
        let convert_line = |index: usize| {
            let line = Some(lines[index])
                .filter(|line| index != location_index && !text::is_blank(line))?;
            let label = excerpt::strip_drawing(line.trim_ascii());
            let (content, visibility) = match parse_gutter(line)
                .or(is_bare_source(lines, index).then_some(location[1]))
            {
                _ if !text_record.origin.may_hide => {
                    return Some(Line { role: Role::Body, ..text_record.lines[index].clone() });
                }
                Some(number) => {
                    let is_kept = is_example
                        && number == location[1]
                        && self.source_lines.insert(text::hash((location[0], number)));
                    (is_kept.then_some(line.trim_ascii())?, Visibility::Context)
                }
                None if is_drawing(line) || !line.iter().any(u8::is_ascii_alphanumeric) => {
                    return None;
                }
                None if location::find_location(line).is_some() => (label, Visibility::Context),
                None => {
                    (label, if is_advice(label) { Visibility::Once } else { Visibility::Always })
                }
            };
            Some(Line { visibility, ..Line::build([b" ", content].concat(), Role::Body, 1) })
        };
        let lines = std::iter::once(head)
            .chain(diagnostic.lines.clone().skip(1).filter_map(convert_line))
            .collect();
        let [file, line, column] =
            location.map(|part| text_record.lines[location_index].text.share(part));
        text_record.derive_record(Kind::Diagnostic(Location { file, line, column }), lines)
    }
}

/// Whether a note says what to do, which applies to every message with its template.
fn is_advice(content: &[u8]) -> bool {
    text::starts_with_any(content.trim_ascii(), &["help:", "hint:", "docs:", "info:"])
}
