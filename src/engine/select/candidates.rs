//! The lines that the select stage chooses from, each with the record that it belongs to.

use std::rc::Rc;

use super::index::Totals;
use crate::engine::clip::{Boundaries, Boundary};
use crate::engine::record::{GroupKind, Kind, Line, Record, Role};
use crate::engine::scope::ScopeKind;
use crate::engine::severity::{Severity, classify_severity, find_keywords};
use crate::engine::test_status::is_pass;
use crate::engine::text;

/// A long line is split into pieces of about this many bytes, which are chosen separately.
const PIECE_BYTES: usize = 160;
/// The rest of a longer raw line is discarded.
const MAX_RAW_LINE_BYTES: usize = 1 << 20;

/// A line, or a piece of a long one.
pub struct Candidate {
    pub line: Line,
    pub owner: Rc<Owner>,
    /// Where it starts in the text of all the candidates.
    pub offset: usize,
    pub line_number: u64,
    /// It depends on the nearest earlier candidate with a smaller depth.
    pub depth: (u8, usize),
    pub is_piece: bool,
    pub starts_line: bool,
    pub ends_line: bool,
}

/// The record of some candidates.
pub struct Owner {
    /// It has no lines.
    pub record: Record,
    pub class: RecordClass,
    pub command_key: u64,
}

#[derive(Clone, Copy, PartialEq)]
pub enum RecordClass {
    /// A failed test, or a diagnostic that is an error.
    Failure,
    /// Any other diagnostic.
    Warning,
    /// A part of a diff, of search results or of a list of paths.
    Indexed,
    /// Text or rows that the agent asked for.
    Requested,
    Text,
}

#[derive(Default)]
pub struct CandidateList {
    pub candidates: Vec<Candidate>,
    /// A longer line is split into pieces.
    max_line_bytes: usize,
    /// A fragment of a line that is longer than this cannot be shown.
    max_fragment_bytes: usize,
    /// The bytes and the lines that have been added, including those that were discarded since.
    pub total_bytes: usize,
    pub line_count: u64,
    /// The non-blank lines of `Raw` records, which the parser has not counted.
    pub raw_line_count: u64,
    /// A raw line whose end has not been added yet, with its owner.
    partial_line: Option<(Vec<u8>, Rc<Owner>)>,
    /// The key of the last record's scope, if that is the cue of a test that has passed.
    ended_cue_key: Option<u64>,
    /// An estimate of the memory that `candidates` takes.
    pub size: usize,
}

impl Candidate {
    pub fn is_followed_by(&self, next: &Self) -> bool {
        self.offset + self.line.text.len() + usize::from(self.ends_line) == next.offset
    }

    fn measure_size(&self) -> usize {
        self.line.text.len() + size_of::<Self>() / 2
    }
}

fn classify_record(record: &Record) -> RecordClass {
    let severity = || classify_severity(record.get_title());
    match record.kind {
        Kind::Failure(_)
            if severity() == Severity::Warning || text::contains(record.get_title(), "SKIP") =>
        {
            RecordClass::Warning
        }
        Kind::Failure(_) | Kind::Mention(..) | Kind::Group(GroupKind::Failures) => {
            RecordClass::Failure
        }
        Kind::Diagnostic(_) | Kind::Group(GroupKind::Diagnostics) => {
            // The first keyword is the severity, and a later one is part of the message.
            let first = find_keywords(record.get_title()).next();
            if matches!(first, Some((_, Severity::Failure))) {
                RecordClass::Failure
            } else {
                RecordClass::Warning
            }
        }
        _ if Totals::from_kind(&record.kind).is_some() => RecordClass::Indexed,
        Kind::Raw | Kind::Diff(_) | Kind::Group(_) => RecordClass::Requested,
        _ => RecordClass::Text,
    }
}

impl CandidateList {
    pub fn new(max_characters: usize) -> Self {
        Self {
            max_line_bytes: (max_characters / 8).max(2 * PIECE_BYTES),
            max_fragment_bytes: max_characters,
            ..Self::default()
        }
    }

    pub fn add_record(&mut self, mut record: Record, command_key: u64) {
        // A cue such as `=== RUN name` ends when its test passes. Without that line, which may not be
        // chosen, the cue would appear to be the heading of the next ones.
        self.ended_cue_key.take_if(|key| *key != record.scope.key);
        if let Some(parent) = record.scope.parent.clone().filter(|_| self.ended_cue_key.is_some()) {
            record.scope = parent;
        } else if record.scope.kind == ScopeKind::Cue
            && matches!(record.kind, Kind::Text | Kind::Verbatim)
            && let Some(index) = record.lines.iter().position(|line| is_pass(&line.text))
        {
            let remaining_lines = record.lines.split_off(index + 1);
            let remainder = record.derive_record(record.kind.clone(), remaining_lines);
            self.add_lines(record, command_key);
            self.ended_cue_key = Some(remainder.scope.key);
            return self.add_record(remainder, command_key);
        }
        self.add_lines(record, command_key);
    }

    fn add_lines(&mut self, mut record: Record, command_key: u64) {
        let (class, is_raw) = (classify_record(&record), matches!(record.kind, Kind::Raw));
        let lines = std::mem::take(&mut record.lines);
        record.detach();
        let owner = Rc::new(Owner { record, class, command_key });
        if !is_raw {
            self.finish_raw_line();
            return lines.into_iter().for_each(|line| self.add_line(line, &owner));
        }
        for piece in lines.iter().flat_map(|line| line.text.split_inclusive(|&byte| byte == b'\n'))
        {
            let (partial, _) = self.partial_line.get_or_insert_with(|| (Vec::new(), owner.clone()));
            let content = piece.strip_suffix(b"\n").unwrap_or(piece);
            partial.extend_from_slice(
                &content[..content.len().min(MAX_RAW_LINE_BYTES - partial.len())],
            );
            if content.len() < piece.len() {
                self.finish_raw_line();
            }
        }
    }

    pub fn finish_raw_line(&mut self) {
        let Some((mut text, owner)) = self.partial_line.take() else { return };
        let is_shortened = text.len() == MAX_RAW_LINE_BYTES;
        if is_shortened {
            text.truncate(
                Boundaries::new(&text)
                    .map(|boundary| boundary.offset)
                    .filter(|&offset| offset < text.len())
                    .last()
                    .unwrap_or(0),
            );
            text.extend_from_slice(b"...");
        }
        let line = Line { is_shortened, ..Line::new(text.into(), Role::Head) };
        self.raw_line_count += u64::from(line.source_count);
        self.add_line(line, &owner);
    }

    fn add_line(&mut self, mut line: Line, owner: &Rc<Owner>) {
        let indent = if line.is_blank() { usize::MAX } else { text::measure_indent(&line.text) };
        let is_typed = !matches!(owner.record.kind, Kind::Text | Kind::Verbatim | Kind::Raw);
        // In untyped text, an indented line continues the one above.
        line.role = if !is_typed && indent > 0 { Role::Body } else { line.role };
        let depth = (if is_typed { line.role as u8 } else { 0 }, indent);
        let is_piece = line.text.len() > self.max_line_bytes;
        let whole_line = [Boundary { offset: line.text.len(), is_start: false }];
        let ends = if is_piece { &find_piece_ends(&line.text)[..] } else { &whole_line };
        let (mut start, mut fragment_length) = (0, 0);
        self.line_count += 1;
        for end in ends {
            let (starts_line, ends_line) = (start == 0, end.offset == line.text.len());
            let mut text =
                line.text.share(&line.text[std::mem::replace(&mut start, end.offset)..end.offset]);
            text.detach();
            // The depth grows within a fragment, so that each piece depends on the one before it.
            let depth = if starts_line { depth } else { (u8::MAX, fragment_length) };
            fragment_length += text.len();
            let (offset, line_number) = (self.total_bytes, self.line_count);
            self.total_bytes += text.len() + usize::from(ends_line);
            if !is_piece || fragment_length <= self.max_fragment_bytes {
                let line =
                    Line { text, role: if starts_line { line.role } else { Role::Body }, ..line };
                let candidate = Candidate {
                    line,
                    owner: owner.clone(),
                    offset,
                    line_number,
                    depth,
                    is_piece,
                    starts_line,
                    ends_line,
                };
                self.size += candidate.measure_size();
                self.candidates.push(candidate);
            }
            fragment_length = if end.is_start { 0 } else { fragment_length };
        }
    }

    pub fn retain_chosen(&mut self, is_chosen: &[bool]) {
        let mut is_chosen = is_chosen.iter();
        self.candidates.retain(|_| is_chosen.next() == Some(&true));
        self.size = self.candidates.iter().map(Candidate::measure_size).sum();
    }
}

/// The end of each piece of `line`. A piece has up to `PIECE_BYTES` unless it is a single word or
/// string, and ends where a fragment may start if it can.
fn find_piece_ends(line: &[u8]) -> Vec<Boundary> {
    let mut ends = Vec::<Boundary>::new();
    let (mut last_start, mut previous) = (None::<Boundary>, None::<Boundary>);
    for boundary in Boundaries::new(line) {
        while boundary.offset - ends.last().map_or(0, |end| end.offset) > PIECE_BYTES {
            let Some(end) = last_start.take().or(previous) else { break };
            previous.take_if(|previous| previous.offset == end.offset);
            ends.push(end);
        }
        previous = Some(boundary);
        last_start = previous.filter(|boundary| boundary.is_start).or(last_start);
    }
    ends.extend(previous);
    ends
}
