//! Finding a source location, such as `src/cart.js:12:5`, in any tool's line.

use memchr::memchr2_iter;

use super::text;

#[derive(Clone, Copy)]
pub struct LocationMatch<'a> {
    pub before: &'a [u8],
    pub file: &'a [u8],
    pub line: &'a [u8],
    pub column: &'a [u8],
    pub after: &'a [u8],
}

/// Directory names, path fragments and path prefixes of code that is not the project's.
const LIBRARY_DIRECTORIES: &[&str] =
    &[".cargo", "dist-packages", "gems", "node_modules", "rustc", "site-packages", "vendor"];
const LIBRARY_PATH_FRAGMENTS: &[&str] =
    &["/local/go/src/", "/libexec/src/", "/lib/python", "/lib/ruby/", "/pkg/mod/"];
const LIBRARY_PATH_PREFIXES: &[&str] =
    &["/opt/homebrew/", "/usr/include/", "/usr/lib", "/usr/share/", "ext:", "internal:", "node:"];

/// The first location in the line: `FILE:12`, `FILE:12:5`, `FILE(12,5)`, `"FILE", line 12`,
/// `FILE line 12` or `FILE @ 12`.
pub fn find_location(line: &[u8]) -> Option<LocationMatch<'_>> {
    let line = &line[..line.len().min(2000)];
    let after_punctuation =
        memchr2_iter(b':', b'(', line).find_map(|index| parse_location(line, index, index + 1));
    after_punctuation.or_else(|| {
        let find_keyword = |index: usize| {
            ["line ", "@ "].into_iter().find(|word| line[index..].starts_with(word.as_bytes()))
        };
        let (index, word) =
            memchr2_iter(b'l', b'@', line).find_map(|index| Some((index, find_keyword(index)?)))?;
        let end = line[..index].iter().rposition(|byte| !b"\", :".contains(byte))? + 1;
        parse_location(line, end, index + word.len())
    })
}

/// The location whose file name ends at `file_end` and whose line number starts at `number_start`.
fn parse_location(line: &[u8], file_end: usize, number_start: usize) -> Option<LocationMatch<'_>> {
    let (digits, rest) = line[number_start..].split_at(text::count_digits(&line[number_start..]));
    (1..8).contains(&digits.len()).then_some(())?;
    let is_delimiter = |byte: &u8| b" \t([<\"'`=,".contains(byte);
    let start = line[..file_end].iter().rposition(is_delimiter).map_or(0, |index| index + 1);
    let file = &line[start..file_end];
    let file = file.strip_prefix(b"file://").unwrap_or(file);
    has_file_extension(file).then_some(())?;
    let (column, rest) = match rest {
        [b':' | b',', more @ ..] if text::count_digits(more) > 0 => {
            more.split_at(text::count_digits(more))
        }
        _ => (&rest[..0], rest),
    };
    let after = if line[file_end] == b'(' { rest.strip_prefix(b")")? } else { rest };
    // `price.of(3)` is a call.
    (line[file_end] != b'(' || after.trim_ascii_start().starts_with(b":")).then_some(())?;
    Some(LocationMatch { before: &line[..start], file, line: digits, column, after })
}

/// Whether a word ends with a file extension, and is no address such as `example.com`.
pub fn has_file_extension(word: &[u8]) -> bool {
    let Some(dot) = memchr::memrchr(b'.', word).filter(|&dot| dot > 0) else { return false };
    let extension = &word[dot + 1..];
    (1..=10).contains(&extension.len())
        && extension[0].is_ascii_alphabetic()
        && extension.iter().all(u8::is_ascii_alphanumeric)
        && !matches!(extension, b"com" | b"org" | b"net" | b"io" | b"local" | b"internal")
        && !text::contains(word, "://")
}

fn is_slash(byte: &u8) -> bool {
    matches!(byte, b'/' | b'\\')
}

/// Whether a word names a file with its directory, as a dotted name of a test does not.
pub fn is_path(word: &[u8]) -> bool {
    word.iter().any(is_slash) && has_file_extension(word)
}

impl LocationMatch<'_> {
    /// Whether nothing but indentation comes before it.
    pub fn is_leading(&self) -> bool {
        text::is_blank(self.before)
    }

    pub fn is_library(&self) -> bool {
        let is_library = |directory: &[u8]| text::is_one_of(directory, LIBRARY_DIRECTORIES);
        text::starts_with_any(self.file, LIBRARY_PATH_PREFIXES)
            || self.file.split(is_slash).any(is_library)
            || (self.file.starts_with(b"/")
                && LIBRARY_PATH_FRAGMENTS.iter().any(|part| text::contains(self.file, part)))
    }

    /// Whether the file's name or its directory marks it as a test.
    pub fn is_test(&self) -> bool {
        let (directory, name) =
            self.file.split_at(self.file.iter().rposition(is_slash).map_or(0, |index| index + 1));
        let is_test_directory = |directory: &[u8]| {
            matches!(directory, b"test" | b"tests" | b"spec" | b"__tests__" | b"t")
        };
        let is_separator = |byte: &u8| b"._-".contains(byte);
        directory.split(is_slash).any(is_test_directory)
            || name.split(is_separator).any(|word| matches!(word, b"test" | b"tests" | b"spec"))
            || ["Test.", "Tests.", "Spec."].iter().any(|end| text::contains(name, end))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn format_location(line: &str) -> Option<String> {
        let location = find_location(line.as_bytes())?;
        Some(
            String::from_utf8([location.file, location.line, location.column].join(&b' ')).unwrap(),
        )
    }

    #[test]
    fn common_location_formats_are_parsed() {
        for (line, expected) in [
            ("src/a.c:3:14: error: no", "src/a.c 3 14"),
            ("    at total (file:///srv/a.js:7:2)", "/srv/a.js 7 2"),
            (r"C:\shop\Cart.cs(12,5): error CS1002", r"C:\shop\Cart.cs 12 5"),
            ("  File \"shop/cart.py\", line 9, in total", "shop/cart.py 9 "),
            ("#   at t/cart.t line 12.", "t/cart.t 12 "),
            ("   ,-[src/é.js:2:142]", "src/é.js 2 142"),
        ] {
            assert_eq!(format_location(line).as_deref(), Some(expected), "{line}");
        }
    }

    #[test]
    fn addresses_times_and_calls_are_not_locations() {
        for line in [
            "http://shop.dev:8080/a",
            "db.example.com:5432",
            "10.0.0.1:80",
            "at 10:12:05",
            "a.b(12, 3)",
            "Price.of(3) == 3",
        ] {
            assert_eq!(format_location(line), None, "{line}");
        }
    }
}
