//! Classifying the lines of a failure or a diagnostic as source code, stack frames or messages.

use super::location::{self, LocationMatch};
use super::{severity, text};

#[derive(Clone, Copy)]
pub enum LineClass<'a> {
    /// Source code, the underline below it, or a blank line.
    Source,
    /// A stack frame, or another line that has only a location.
    Frame(LocationMatch<'a>),
    /// Any other text, without its indentation and without a leading location.
    Message(&'a [u8], Option<LocationMatch<'a>>),
}

/// The line number in the gutter of a line such as ` 12 | code` or `> 12│ code`.
pub fn parse_gutter(line: &[u8]) -> Option<&[u8]> {
    let line = line.trim_ascii_start();
    let line = line.strip_prefix(b">").unwrap_or(line).trim_ascii_start();
    let (number, rest) = line.split_at(text::count_digits(line));
    let has_bar = || text::starts_with_any(rest.trim_ascii_start(), &["|", "│", "┃", "▕"]);
    (!number.is_empty() && has_bar()).then_some(number)
}

pub fn is_drawing_char(character: char) -> bool {
    " \t^~|:-_`'=·╵+".contains(character) || ('\u{2500}'..='\u{257f}').contains(&character)
}

/// Whether `line` has only characters such as `^~~` or `│`.
pub fn is_drawing(line: &[u8]) -> bool {
    let mut characters = line.utf8_chunks().flat_map(|chunk| chunk.valid().chars());
    !text::is_blank(line) && characters.all(is_drawing_char)
}

/// Whether `line` underlines the source line above it.
pub fn is_underline(line: &[u8]) -> bool {
    matches!(line.trim_ascii_start(), [b'^' | b'~', ..]) && is_drawing(line)
}

/// Whether `content` starts neither as a note, nor as a sentence, nor as a label.
pub fn may_be_code(content: &[u8]) -> bool {
    let first = text::split_fields(content).next().unwrap_or_default();
    let is_sentence = first.first().is_some_and(u8::is_ascii_uppercase) && content.ends_with(b".");
    !first.ends_with(b":") && !is_sentence && strip_drawing(content) == content
}

/// The text of a label such as `| ^^^ expected a number`.
pub fn strip_drawing(line: &[u8]) -> &[u8] {
    let valid = line.utf8_chunks().next().map_or("", |chunk| chunk.valid());
    let drawing = &valid[..valid.len() - valid.trim_start_matches(is_drawing_char).len()];
    // A quote or a minus sign directly before a word belongs to the word.
    &line[drawing.rfind(' ').map_or(0, |space| space + 1)..]
}

/// Whether `lines[index]` is the source line that Python prints under a frame.
pub fn is_python_source(lines: &[&[u8]], index: usize) -> bool {
    lines[..index].last().is_some_and(|above| {
        above.trim_ascii_start().starts_with(b"File \"")
            && text::measure_indent(lines[index]) > text::measure_indent(above)
    })
}

pub fn classify_lines<'a>(lines: &[&'a [u8]]) -> Vec<LineClass<'a>> {
    let classify = |(index, line): (usize, &&'a [u8])| {
        let content = line.trim_ascii();
        let is_source =
            !content.iter().any(|byte| byte.is_ascii_alphanumeric() || !byte.is_ascii())
                || content.starts_with(b"> ")
                || is_python_source(lines, index)
                || parse_gutter(content).is_some()
                || is_drawing(content)
                || lines.get(index + 1).is_some_and(|next| is_underline(next));
        match (!is_source).then(|| location::find_location(content)) {
            None => LineClass::Source,
            Some(None) if is_numbered_source(content) => LineClass::Source,
            Some(None) => LineClass::Message(content, None),
            Some(Some(found)) => match found.after {
                [b':', b' ', rest @ ..] if found.is_leading() && !is_function_name(rest) => {
                    LineClass::Message(rest.trim_ascii(), Some(found))
                }
                _ if severity::is_failure(found.before) && !content.starts_with(b"at ") => {
                    LineClass::Message(content, Some(found))
                }
                _ => LineClass::Frame(found),
            },
        }
    };
    lines.iter().enumerate().map(classify).collect()
}

/// Whether `content` is source code after a number and a colon or a tab, as in `=> 12: code`.
fn is_numbered_source(content: &[u8]) -> bool {
    let content = content.strip_prefix(b"=>").unwrap_or(content).trim_ascii_start();
    let digit_count = text::count_digits(content);
    digit_count > 0 && matches!(content[digit_count..], [b':'] | [b':', b' ', ..] | [b'\t', ..])
}

/// Whether the text after a frame's location only names its function or its exception.
fn is_function_name(rest: &[u8]) -> bool {
    rest.starts_with(b"in ") || !rest.contains(&b' ')
}
