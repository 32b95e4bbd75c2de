//! Helper functions for lines of bytes.

use std::hash::{BuildHasher, Hash};
use std::ops::Range;

fn is_space_or_tab(byte: u8) -> bool {
    byte == b' ' || byte == b'\t'
}

#[inline]
pub fn measure_indent(line: &[u8]) -> usize {
    line.iter().position(|&byte| !is_space_or_tab(byte)).unwrap_or(line.len())
}

/// As `==`. Comparing two empty slices passes `memcmp` a dangling pointer, on which its AVX-512
/// version is very slow.
pub fn is_equal(first: &[u8], second: &[u8]) -> bool {
    first.len() == second.len() && (first.is_empty() || first == second)
}

#[inline]
pub fn is_blank(line: &[u8]) -> bool {
    line.iter().rev().all(|&byte| is_space_or_tab(byte))
}

/// The newline-terminated lines of `text`, without their newlines.
pub fn split_lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut start = 0;
    memchr::memchr_iter(b'\n', text)
        .map(move |end| &text[std::mem::replace(&mut start, end + 1)..end])
}

/// The runs of bytes between spaces and tabs.
pub fn split_fields(line: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> {
    line.split(|&byte| is_space_or_tab(byte)).filter(|field| !field.is_empty())
}

pub fn contains(text: &[u8], needle: &str) -> bool {
    let needle = needle.as_bytes();
    memchr::memchr_iter(needle[0], text).any(|index| text[index..].starts_with(needle))
}

/// Whether `name` occurs in `text` other than as a part of a longer name.
pub fn contains_name(text: &[u8], name: &[u8]) -> bool {
    let is_name_byte = |byte: &u8| byte.is_ascii_alphanumeric() || b"_-".contains(byte);
    let Some(&first) = name.first() else { return false };
    memchr::memchr_iter(first, text).any(|index| {
        text[index..].starts_with(name)
            && !text[..index].last().is_some_and(is_name_byte)
            && !text.get(index + name.len()).is_some_and(is_name_byte)
    })
}

pub fn starts_with_any(text: &[u8], prefixes: &[&str]) -> bool {
    prefixes.iter().any(|prefix| text.starts_with(prefix.as_bytes()))
}

pub fn is_one_of(word: &[u8], words: &[&str]) -> bool {
    words.iter().any(|candidate| candidate.as_bytes() == word)
}

/// The offset of the quote that closes the one at `start`. Returns `None` for an apostrophe or an
/// unpaired quote, whose next occurrence is followed by a word and so opens another string.
pub fn find_closing_quote(line: &[u8], start: usize) -> Option<usize> {
    let quote = line[start];
    if quote == b'\'' && line[..start].last().is_some_and(u8::is_ascii_alphanumeric) {
        return None;
    }
    let mut offset = start + 1;
    loop {
        offset += memchr::memchr2(quote, b'\\', line.get(offset..)?)?;
        if line[offset] == quote {
            let opens_string = line.get(offset + 1).is_some_and(u8::is_ascii_alphanumeric);
            return (!opens_string).then_some(offset);
        }
        offset += 2;
    }
}

/// The range of each quoted string in `line`, including its quotes.
pub fn find_quoted_strings(line: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let mut offset = 0;
    std::iter::from_fn(move || {
        loop {
            let start = offset + memchr::memchr3(b'"', b'\'', b'`', &line[offset..])?;
            let end = find_closing_quote(line, start);
            offset = end.unwrap_or(start) + 1;
            if end.is_some() {
                return Some(start..offset);
            }
        }
    })
}

/// Trims `line`, and replaces each run of spaces and tabs outside quotes with one space.
pub fn collapse_whitespace(line: &[u8]) -> Vec<u8> {
    let line = line.trim_ascii();
    let (mut output, mut copied) = (Vec::with_capacity(line.len()), 0);
    for quoted in find_quoted_strings(line).chain(std::iter::once(line.len()..line.len())) {
        for &byte in &line[copied..quoted.start] {
            if !is_space_or_tab(byte) {
                output.push(byte);
            } else if output.last() != Some(&b' ') {
                output.push(b' ');
            }
        }
        copied = quoted.end;
        output.extend_from_slice(&line[quoted]);
    }
    output
}

pub fn push_line(output: &mut Vec<u8>, line: &[u8]) {
    output.extend_from_slice(line);
    output.push(b'\n');
}

/// Appends `name` to a row of names, in quotes if it contains a space.
pub fn push_name(output: &mut Vec<u8>, name: &[u8]) {
    let quote: &[u8] = if name.contains(&b' ') { b"\"" } else { b"" };
    [quote, name, quote].iter().for_each(|part| output.extend_from_slice(part));
}

/// The number of digits at the start of `text`.
pub fn count_digits(text: &[u8]) -> usize {
    text.iter().take_while(|byte| byte.is_ascii_digit()).count()
}

pub fn parse_number(text: &[u8]) -> Option<u64> {
    let is_valid = (1..16).contains(&text.len()) && count_digits(text) == text.len();
    is_valid.then(|| text.iter().fold(0, |sum, digit| sum * 10 + u64::from(digit - b'0')))
}

pub fn hash(value: impl Hash) -> u64 {
    foldhash::quality::FixedState::default().hash_one(value)
}

/// Splits `path` into its directory, including the slash, and its name.
pub fn split_directory(path: &[u8]) -> (&[u8], &[u8]) {
    let slash = memchr::memrchr(b'/', path.strip_suffix(b"/").unwrap_or(path));
    path.split_at(slash.map_or(0, |index| index + 1))
}

/// The longest directory that contains both paths.
pub fn find_common_directory<'a>(first: &'a [u8], second: &[u8]) -> &'a [u8] {
    let length = first.iter().zip(second).take_while(|(a, b)| a == b).count();
    &first[..memchr::memrchr(b'/', &first[..length]).map_or(0, |slash| slash + 1)]
}

/// Whether `field` is the mode that `ls -l` prints, such as `-rw-r--r--`.
pub fn is_file_mode(field: &[u8]) -> bool {
    (10..=11).contains(&field.len()) && field.iter().all(|byte| b"-dlrwxsStT@+.".contains(byte))
}
