//! The offsets at which a long line may be clipped.
//!
//! A hook that curt cannot detect may redact secrets from curt's output, with patterns written for
//! the raw lines. A fragment must therefore hold whole words and whole quoted strings, and must not
//! start with a value whose key is hidden. Any word can be a key, so a fragment can end at any
//! space but can start only at a list item or a sentence.

use super::text::{self, find_closing_quote};

/// A longer quoted string is treated as text, and may be clipped.
pub const MAX_QUOTED_BYTES: usize = 4096;
/// After this many bytes without a boundary, as in minified code, punctuation is a boundary.
const MAX_WORD_BYTES: usize = 256;
const MAX_KEY_BYTES: usize = 64;

/// An offset at which a fragment may end.
#[derive(Clone, Copy)]
pub struct Boundary {
    pub offset: usize,
    /// Whether a fragment may also start here, with the preceding text hidden.
    pub is_start: bool,
}

/// An iterator over the boundaries of a line, in ascending order. The last is the line's length.
#[derive(Default)]
pub struct Boundaries<'a> {
    line: &'a [u8],
    offset: usize,
    bracket_depth: usize,
    /// The `bracket_depth` of the last unquoted `key: `, whose value may contain separators.
    key_depth: Option<usize>,
    /// The offset of the closing quote of a string longer than `MAX_QUOTED_BYTES`.
    long_string_end: Option<usize>,
}

impl<'a> Boundaries<'a> {
    pub fn new(line: &'a [u8]) -> Self {
        Self { line, ..Self::default() }
    }

    /// Advances past the string that opens at `start`, unless it is too long or does not close.
    fn skip_string(&mut self, start: usize) {
        if self.long_string_end.take_if(|end| *end == start).is_some() {
            self.key_depth = None;
        } else if let Some(end) = find_closing_quote(self.line, start) {
            if end - start <= MAX_QUOTED_BYTES {
                self.offset = end + 1;
            } else {
                self.long_string_end = Some(end);
            }
        }
    }

    /// Whether the list item at `self.offset` is independent of the last `key: `.
    fn is_outside_value(&self) -> bool {
        let mut word = self.line[self.offset..].iter().take(MAX_KEY_BYTES);
        self.key_depth != Some(self.bracket_depth)
            || word.find(|byte| !is_identifier_byte(byte)) == Some(&b':')
    }
}

impl Iterator for Boundaries<'_> {
    type Item = Boundary;

    fn next(&mut self) -> Option<Boundary> {
        let (line, word_start) = (self.line, self.offset);
        // `is_option` is set by a quoted option, as in `["--key", "value"]`.
        let (mut is_url, mut is_option) = (false, false);
        while let Some(&byte) = line.get(self.offset) {
            let index = self.offset;
            self.offset += 1;
            let (before, after) = (&line[..index], &line[index + 1..]);
            match byte {
                b'"' | b'\'' if !before.ends_with(b"\\") => {
                    (is_url, is_option) = (false, after.starts_with(b"-"));
                    self.skip_string(index);
                }
                b'(' | b'[' | b'{' => self.bracket_depth += 1,
                b')' | b']' | b'}' => {
                    self.bracket_depth = self.bracket_depth.saturating_sub(1);
                    self.key_depth.take_if(|depth| *depth > self.bracket_depth);
                }
                b':' if after.starts_with(b"//") => is_url = true,
                b':' if after.starts_with(b" ")
                    && before.last().is_some_and(is_identifier_byte) =>
                {
                    self.key_depth = Some(self.bracket_depth);
                }
                _ => {}
            }
            let starts_sentence = byte == b' '
                && matches!((before, after), ([.., b'a'..=b'z', b'.'], [b'A'..=b'Z', ..]));
            if starts_sentence || byte == b'\r' {
                self.key_depth = None;
                return Some(Boundary { offset: self.offset, is_start: true });
            }
            let is_long_word = index - word_start > MAX_WORD_BYTES;
            let is_separator = match (before, byte, after) {
                ([.., b',' | b';'], b' ', _) => true,
                (_, _, [b' ', ..]) => false,
                _ if is_url => false,
                ([.., b'"' | b'\'' | b')' | b']' | b'}'], b',' | b';', _) => true,
                (_, b',', [b'"', ..]) => true,
                (_, b',' | b';' | b'}' | b'>', _) => is_long_word,
                _ => false,
            };
            if is_separator || byte == b' ' || byte == b'\t' {
                let is_start = is_separator && !is_option && self.is_outside_value();
                return Some(Boundary { offset: self.offset, is_start });
            }
        }
        (word_start < line.len()).then_some(Boundary { offset: line.len(), is_start: false })
    }
}

fn is_identifier_byte(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || b"_-".contains(byte)
}

/// The length of a prefix of `line` that has about `target_length` bytes and ends at a boundary.
/// It is less than twice `target_length`, and 0 if the first word is longer than that.
pub fn find_prefix_length(line: &[u8], target_length: usize) -> usize {
    let mut length = 0;
    for Boundary { offset, .. } in Boundaries::new(line) {
        if length >= target_length || offset >= 2 * target_length {
            break;
        }
        length = offset;
    }
    length
}

/// Appends about `head_length` bytes from the start of `line` and at most `tail_length` from its
/// end, with `...` for the rest.
pub fn push_clipped(output: &mut Vec<u8>, line: &[u8], head_length: usize, tail_length: usize) {
    if line.len() <= head_length + tail_length + " ... ".len() {
        return output.extend_from_slice(line);
    }
    let head_end = find_prefix_length(line, head_length);
    let tail_start = Boundaries::new(line)
        .find(|boundary| boundary.is_start && boundary.offset >= line.len() - tail_length)
        .map_or(line.len(), |boundary| boundary.offset);
    if tail_start <= head_end {
        return output.extend_from_slice(line);
    }
    let parts = [line[..head_end].trim_ascii_end(), b"...", &line[tail_start..]];
    output
        .extend(parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(&b' '));
}

/// Whether `path` may be split at its slashes. A URL, a `key=value` word and a base64 token may not.
pub fn is_splittable_path(path: &[u8]) -> bool {
    // About half of the letters in base64 are uppercase, and far fewer in a path.
    let is_base64 = |run: &[u8]| {
        let count = |class: fn(&u8) -> bool| run.iter().filter(|byte| class(byte)).count();
        // In `docs/README` and `Users/Code`, the case changes only after a word's first letter.
        let changes_case = |bytes: &[u8]| {
            matches!(bytes, [_, b'a'..=b'z', b'A'..=b'Z'] | [b'A'..=b'Z', b'A'..=b'Z', b'a'..=b'z'])
        };
        run.len() >= 16 && run.contains(&b'/') && run.windows(3).any(changes_case) && {
            let (upper, lower) = (count(u8::is_ascii_uppercase), count(u8::is_ascii_lowercase));
            upper.min(lower) * 5 > upper + lower
        }
    };
    let mut runs = path.split(|byte| !byte.is_ascii_alphanumeric() && !b"+/".contains(byte));
    // git writes a rename as `src/{old => new}/name`.
    let has_key = memchr::memchr_iter(b'=', path).any(|index| !path[index..].starts_with(b"=> "));
    !has_key && !text::contains(path, "://") && !runs.any(is_base64)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The line with `|` at each boundary where a fragment may start.
    fn mark_starts(line: &str) -> String {
        let starts: Vec<_> =
            Boundaries::new(line.as_bytes()).filter(|boundary| boundary.is_start).collect();
        let mut marked = line.to_owned();
        starts.iter().rev().for_each(|boundary| marked.insert(boundary.offset, '|'));
        marked
    }

    #[test]
    fn fragments_start_only_at_list_items_and_sentences() {
        for expected in [
            "left: [1, |2, |3]",
            r#"{"a":1,|"b":"x, y",|"c":[{},|{}]}"#,
            "{ name: 'a, b', |size: 3 }",
            "Cookie: a=1; b=2, c=3",
            r#"["run", |"--key", "value"]"#,
            r#"a 5" disk, |"key": "x, y""#,
            "It's done. |Send key=a,b;c to x://u:(p),q@host",
        ] {
            assert_eq!(mark_starts(&expected.replace('|', "")), expected);
        }
    }

    #[test]
    fn uppercase_file_names_are_not_base64() {
        assert!(is_splittable_path(b"/Users/Ada/Documentation/README.md"));
        assert!(!is_splittable_path(b"wJalrXUtnFEMI/K7MDENG/bPxRfiCY"));
    }

    #[test]
    fn clipping_keeps_words_and_strings_whole() {
        for (line, expected) in [
            ("one two three four five six seven", "one two three ..."),
            ("one two three four, five, six seven", "one two three ... six seven"),
            (r#"one "two three four five six seven""#, "one ..."),
            ("onetwothreefourfivesixseveneight", "..."),
        ] {
            let mut clipped = Vec::new();
            push_clipped(&mut clipped, line.as_bytes(), 10, 10);
            assert_eq!(String::from_utf8(clipped).unwrap(), expected);
        }
    }
}
