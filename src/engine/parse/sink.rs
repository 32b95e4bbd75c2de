//! The list of records that the parsers append to.

use foldhash::HashMap;

use super::steps::Steps;
use crate::engine::audit::Audit;
use crate::engine::grouping::Counter;
use crate::engine::record::{Kind, Line, Origin, Record, Role};
use crate::engine::scope::Scope;
use crate::engine::span::Span;
use crate::engine::text;

/// A longer run of blank lines is cut to this length.
pub const MAX_BLANK_LINES: usize = 100;

#[derive(Default)]
pub struct Sink {
    pub window: Span,
    /// The offset in `window` after the current line.
    pub line_end: usize,
    /// The number of non-blank lines read, which is also the number of the current one.
    pub line_number: u64,
    /// The origin of the next records.
    pub origin: Origin,
    pub records: Vec<Record>,
    pub audit: Audit,
    pub steps: Steps,
    /// The lines that `once` rules have shown.
    pub once_lines: Counter,
    /// Blank lines are appended with the next line, unless they are next to a removed one.
    blank_count: usize,
    is_after_removal: bool,
    /// By the hash of the last word of a cue such as `=== RUN TestSum`, the indices of the records that
    /// follow it. `None` if any of those is not `Text`.
    cued_records: HashMap<u64, Option<Vec<usize>>>,
    /// The key in `cued_records` of the latest cue, and whether any record has followed it.
    current_cue: Option<(u64, bool)>,
}

impl Sink {
    pub fn new(audit: Audit) -> Self {
        Self { audit, ..Self::default() }
    }

    /// A line that shows the current input line as `text`.
    #[inline]
    pub fn create_line(&self, text: &[u8]) -> Line {
        Line::new(self.window.share(text), Role::Head)
    }

    pub fn add_blank_line(&mut self) {
        self.blank_count += usize::from(!self.is_after_removal);
    }

    /// Discards the blank lines before and after the current line.
    #[inline]
    pub fn skip_blank_lines(&mut self) {
        (self.blank_count, self.is_after_removal) = (0, true);
    }

    pub fn flush_blank_lines(&mut self, scope: &Scope) {
        self.is_after_removal = false;
        for _ in 0..std::mem::take(&mut self.blank_count).min(MAX_BLANK_LINES) {
            let is_text = |last: &&mut Record| matches!(last.kind, Kind::Text);
            let blank = Line::new(Span::default(), Role::Body);
            match self.records.last_mut().filter(is_text) {
                Some(last) => last.lines.push(blank),
                None => self.append_record(Kind::Text, scope, vec![blank]),
            }
        }
    }

    pub fn push_record(&mut self, kind: Kind, scope: &Scope, lines: Vec<Line>) {
        self.flush_blank_lines(scope);
        self.append_record(kind, scope, lines);
    }

    /// As `push_record`, for counted lines. They came before the current cue, so no test owns them.
    pub fn push_count(&mut self, kind: Kind, scope: &Scope, lines: Vec<Line>) {
        self.records.push(Record { kind, scope: scope.clone(), origin: self.origin, lines });
    }

    fn append_record(&mut self, kind: Kind, scope: &Scope, lines: Vec<Line>) {
        if let Some((key, has_records)) = &mut self.current_cue {
            let indices = self.cued_records.entry(*key).or_insert(Some(Vec::new()));
            indices.take_if(|_| !matches!(kind, Kind::Text));
            indices.iter_mut().for_each(|indices| indices.push(self.records.len()));
            *has_records = true;
        }
        self.records.push(Record { kind, scope: scope.clone(), origin: self.origin, lines });
    }

    /// Appends `line` to the last record if that has the same `kind` and `scope`, or to a new one.
    #[inline]
    pub fn push_line(&mut self, kind: Kind, scope: &Scope, line: Line) {
        self.flush_blank_lines(scope);
        let is_same = |last: &&mut Record| {
            std::mem::discriminant(&last.kind) == std::mem::discriminant(&kind)
                && Scope::ptr_eq(&last.scope, scope)
                && last.origin == self.origin
                && self.current_cue.is_none_or(|(_, has_records)| has_records)
        };
        if let Some(last) = self.records.last_mut().filter(is_same) {
            return last.lines.push(line);
        }
        self.append_record(kind, scope, vec![line]);
    }

    /// The last line, if it is in `scope` and belongs to no typed record.
    pub fn get_last_line(&mut self, scope: &Scope) -> Option<&mut Line> {
        self.blank_count = 0;
        let last = self.records.last_mut().filter(|last| last.scope.key == scope.key)?;
        matches!(last.kind, Kind::Text | Kind::Verbatim).then(|| last.lines.last_mut())?
    }

    /// Attributes the next records to the test that the last word of `cue` may name.
    pub fn start_cued_output(&mut self, cue: &[u8]) {
        self.current_cue =
            Some((text::hash(text::split_fields(cue).next_back().unwrap_or_default()), false));
    }

    /// Ends the output of the latest cue. Returns whether there is any output that a test may own.
    #[inline]
    pub fn end_cued_output(&mut self) -> bool {
        self.current_cue = None;
        self.has_cued_output()
    }

    #[inline]
    pub fn has_cued_output(&self) -> bool {
        !self.cued_records.is_empty()
    }

    /// Removes and returns the output of the failed test `test_name`.
    pub fn take_cued_output(&mut self, test_name: &[u8]) -> Vec<Line> {
        let indices =
            self.cued_records.remove(&text::hash(test_name)).flatten().unwrap_or_default();
        indices
            .into_iter()
            .flat_map(|index| std::mem::take(&mut self.records[index].lines))
            .collect()
    }

    /// Leaves the output of a passed test in place, even if a test of that name fails later.
    pub fn release_cued_output(&mut self, test_name: &[u8]) {
        self.cued_records.remove(&text::hash(test_name));
    }

    pub fn take_records(&mut self) -> Vec<Record> {
        self.cued_records.clear();
        self.current_cue = None;
        let capacity = self.records.len();
        std::mem::replace(&mut self.records, Vec::with_capacity(capacity))
    }
}
