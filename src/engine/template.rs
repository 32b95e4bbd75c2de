//! Separating the fixed wording of a line from its values.

use std::ops::Range;

/// Only this many bytes of a message are compared.
const MAX_MESSAGE_BYTES: usize = 2000;

const WORD: u8 = 1;
const DIGIT: u8 = 2;
const SLASH: u8 = 4;
/// Part of a word only after a slash, as in a URL's query.
const QUERY: u8 = 8;

static BYTE_CLASSES: [u8; 256] = {
    let (mut classes, mut byte) = ([0; 256], 0);
    while byte < 256 {
        classes[byte] = match byte as u8 {
            b'0'..=b'9' => WORD | DIGIT,
            b'a'..=b'z' | b'A'..=b'Z' | b'_' | b'-' | b'.' | 0x80.. => WORD,
            b'/' => WORD | SLASH,
            b'?' | b'&' | b'=' | b'%' => QUERY,
            _ => 0,
        };
        byte += 1;
    }
    classes
};

/// A word, a number or a path.
pub struct Token {
    pub range: Range<usize>,
    pub has_digit: bool,
    pub has_slash: bool,
}

/// The token that starts at `start`. Its range is empty if there is none.
#[inline]
fn read_token(line: &[u8], start: usize) -> Token {
    let (mut end, mut classes, mut accepted) = (start, 0, WORD);
    while let Some(class) = line.get(end).map(|&byte| BYTE_CLASSES[usize::from(byte)])
        && class & accepted != 0
    {
        classes |= class;
        accepted |= if class & SLASH != 0 { QUERY } else { 0 };
        end += 1;
    }
    Token { range: start..end, has_digit: classes & DIGIT != 0, has_slash: classes & SLASH != 0 }
}

pub fn tokenize(line: &[u8]) -> impl Iterator<Item = Token> {
    let mut offset = 0;
    std::iter::from_fn(move || {
        let is_word = |&byte: &u8| BYTE_CLASSES[usize::from(byte)] & WORD != 0;
        let token = read_token(line, offset + line[offset..].iter().position(is_word)?);
        offset = token.range.end;
        Some(token)
    })
}

/// Splits `message` into pieces. A value has the placeholder for its type: `#` for a token with a
/// digit, `"` for quoted text and `[` for a list.
fn split_message(message: &[u8]) -> impl Iterator<Item = (&[u8], Option<u8>)> {
    let (message, mut offset) = (&message[..message.len().min(MAX_MESSAGE_BYTES)], 0);
    std::iter::from_fn(move || {
        let rest = &message[offset..];
        let follows_word = message[..offset].last().is_some_and(u8::is_ascii_alphanumeric);
        let (length, placeholder) = match rest.first()? {
            b'"' | b'\'' | b'`' if !follows_word => (measure_quoted(rest), Some(b'"')),
            0xE2 if rest.starts_with("‘".as_bytes()) => {
                (memchr::memmem::find(rest, "’".as_bytes()).map_or(3, |end| end + 3), Some(b'"'))
            }
            b'[' | b'{' if !follows_word => (measure_bracketed(rest), Some(b'[')),
            first => {
                let token = read_token(rest, usize::from(*first == b'#'));
                (token.range.end.max(1), (token.has_digit || *first == b'#').then_some(b'#'))
            }
        };
        offset += length;
        Some((&rest[..length], placeholder))
    })
}

/// `message` with a placeholder for each value, or for each series of values of one type.
pub fn mask_values(message: &[u8]) -> Vec<u8> {
    let mut template = Vec::with_capacity(message.len().min(MAX_MESSAGE_BYTES));
    for (piece, placeholder) in split_message(message) {
        match placeholder {
            Some(byte) if template.ends_with(&[byte, b',', b' ']) => {
                template.truncate(template.len() - 2)
            }
            Some(byte) => template.push(byte),
            None if piece == b" " && template.last() == Some(&b' ') => {}
            None => template.extend_from_slice(piece),
        }
    }
    template
}

/// The values that `mask_values` replaces.
pub fn find_values(message: &[u8]) -> impl Iterator<Item = &[u8]> {
    split_message(message).filter_map(|(piece, placeholder)| placeholder.map(|_| piece))
}

/// The length of the quoted text at the start of `text`. An apostrophe may close a backtick.
fn measure_quoted(text: &[u8]) -> usize {
    let is_closing = |&index: &usize| {
        (text[index] == text[0] || (text[0], text[index]) == (b'`', b'\''))
            && text[index - 1] != b'\\'
    };
    (1..text.len()).find(is_closing).map_or(1, |end| end + 1)
}

fn measure_bracketed(text: &[u8]) -> usize {
    let mut depth = 0;
    let end = text.iter().position(|byte| {
        depth += i32::from(b"[{".contains(byte)) - i32::from(b"]}".contains(byte));
        depth == 0
    });
    end.map_or(text.len(), |end| end + 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_masked_and_words_are_not() {
        let mask = |line: &str| String::from_utf8(mask_values(line.as_bytes())).unwrap();
        assert_eq!(mask("expected -1.5 to be 'it is' in [1, [2]]"), "expected # to be \" in [");
        assert_eq!(mask("can't call f(1, 2, 3)"), "can't call f(#)");
        assert_eq!(mask("undefined method `/' for nil"), "undefined method \" for nil");
    }
}
