//! File contents in the output of an unknown command. The agent may copy from them, so they become
//! `Verbatim` records.

use crate::engine::grouping::find_runs;
use crate::engine::record::{Kind, Recognized, Record};
use crate::engine::{location, text};

/// Words that lines of code start with in common languages.
const KEYWORDS: &[&str] = &[
    "class", "const", "def", "elif", "else", "end", "fn", "for", "from", "func", "function", "if",
    "import", "let", "module", "pub", "raise", "require", "return", "use", "var", "while", "//",
    "/*", "\"\"\"",
];

/// Recognises patches and fenced code blocks, which may span several records.
#[derive(Default)]
pub struct QuotedCode {
    is_in_hunk: bool,
    is_in_fence: bool,
}

impl QuotedCode {
    pub fn recognize(&mut self, record: &Record) -> Recognized {
        let is_quoted = |line: &[u8]| {
            let continues_hunk = matches!(line, [] | [b' ' | b'+' | b'-' | b'\\', ..]);
            let is_fence = line.trim_ascii_start().starts_with(b"```");
            self.is_in_hunk = (self.is_in_hunk && continues_hunk) || text::contains(line, "@@ -");
            self.is_in_fence ^= is_fence;
            self.is_in_hunk || self.is_in_fence || is_fence
        };
        let flags: Vec<bool> =
            record.lines.iter().map(|line| &line.text[..]).map(is_quoted).collect();
        (find_runs(&flags, |a, b| a == b).filter(|range| flags[range.start]))
            .map(|range| {
                (range.clone(), record.derive_record(Kind::Verbatim, record.lines[range].to_vec()))
            })
            .collect()
    }
}

/// Protects all of the text of unknown commands if it looks like source code or indented JSON.
/// A compiler or a test runner prints code too, but with its location.
pub fn protect_source_code(records: &mut [Record]) {
    let is_candidate =
        |record: &Record| matches!(record.kind, Kind::Text) && record.origin.is_unknown;
    let candidates = || records.iter().filter(|record| is_candidate(record));
    let lines = || candidates().flat_map(|record| &record.lines).filter(|line| !line.is_blank());
    let line_count = lines().count();
    if lines().filter(|line| is_code(&line.text)).count() * 6 >= line_count
        && lines().filter(|line| location::find_location(&line.text).is_some()).count() * 40
            <= line_count
    {
        let candidates = records.iter_mut().filter(|record| is_candidate(record));
        candidates.for_each(|record| record.kind = Kind::Verbatim);
    }
}

fn is_code(line: &[u8]) -> bool {
    let first_word = text::split_fields(line).next().unwrap_or_default();
    matches!(line.trim_ascii(), [.., b'{' | b';' | b',' | b'('] | [b'}'])
        || text::is_one_of(first_word, KEYWORDS)
}
