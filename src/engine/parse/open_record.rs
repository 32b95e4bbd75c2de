//! A diagnostic or a failure whose lines are still arriving.

use std::rc::Rc;

use super::counts::Counts;
use super::sink::MAX_BLANK_LINES;
use crate::catalog::matcher::Groups;
use crate::catalog::spec::TemplatePart;
use crate::engine::record::{Kind, Line, Location, Record, Role, Visibility};
use crate::engine::span::Span;
use crate::engine::{scope, text};

/// A record is closed when its lines take this much memory.
const MAX_RECORD_BYTES: usize = 600 << 10;

pub struct OpenRecord {
    /// Its head lines come first.
    record: Record,
    head_length: usize,
    /// Failures whose headers are stacked directly above this one, and that share its body.
    stacked: Vec<Record>,
    /// Input lines that the record shows without a line of their own, such as its location.
    merged_count: u32,
    size: usize,
    /// Lines that were counted after the last line of the body.
    counts: Counts,
    /// The blank lines after the last line of the body. `None` at its start and after a removed line.
    blank_count: Option<usize>,
}

impl OpenRecord {
    pub fn new(record: Record, header: Line, stacked: Vec<Record>) -> Self {
        let (counts, size) = (Counts::default(), stacked.len() * size_of::<Record>());
        let mut open = Self {
            record,
            head_length: 0,
            stacked,
            merged_count: 0,
            size,
            counts,
            blank_count: None,
        };
        // A rule may leave nothing of the first line.
        if header.is_blank() {
            open.merged_count = 1;
        } else {
            open.push_head_line(header);
        }
        open
    }

    pub fn is_full(&self) -> bool {
        self.size > MAX_RECORD_BYTES
    }

    pub fn is_failure(&self) -> bool {
        matches!(self.record.kind, Kind::Failure(_))
    }

    pub fn has_body(&self) -> bool {
        self.record.lines.len() > self.head_length
    }

    pub fn has_name_in_head(&self, name: &[u8]) -> bool {
        self.record.iter_head().any(|line| text::contains_name(&line.text, name))
    }

    pub fn add_blank_line(&mut self) {
        self.blank_count = self.blank_count.map(|count| count + 1);
    }

    #[inline]
    pub fn skip_blank_lines(&mut self) {
        self.blank_count = None;
    }

    pub fn push_head_line(&mut self, line: Line) {
        self.size += size_of::<Line>() + line.text.len();
        self.record.lines.insert(self.head_length, Line { role: Role::Head, ..line });
        self.head_length += 1;
    }

    #[inline]
    pub fn push_body_line(&mut self, line: Line) {
        self.flush_counts();
        let blank_count = self.blank_count.replace(0).unwrap_or(0).min(MAX_BLANK_LINES);
        self.size += (blank_count + 1) * size_of::<Line>() + line.text.len();
        (0..blank_count)
            .for_each(|_| self.record.lines.push(Line::new(Span::default(), Role::Body)));
        self.record.lines.push(Line { role: Role::Body, ..line });
    }

    pub fn join_last_line(&mut self, line: Line) {
        match self.record.lines.last_mut() {
            Some(last) => {
                last.join_line(&line);
                self.size += last.text.len();
            }
            None => self.push_head_line(line),
        }
    }

    /// Appends `line` to the last head line, unless the head has that text already.
    pub fn join_head(&mut self, line: Line) {
        match self.head_length.checked_sub(1) {
            _ if self.has_name_in_head(line.text.trim_ascii()) => self.merged_count += 1,
            Some(last) => {
                self.record.lines[last].join_line(&line);
                self.size += self.record.lines[last].text.len();
            }
            None => self.push_head_line(line),
        }
    }

    /// Returns false if there are too many different counts already.
    pub fn try_count(&mut self, template: &Rc<[TemplatePart]>, groups: &Groups) -> bool {
        let task = scope::get_task(&self.record.scope);
        (!self.counts.is_full()).then(|| self.counts.add_line(template, groups, task)).is_some()
    }

    /// Returns false unless this is a diagnostic that has neither a location nor a body yet.
    pub fn try_set_location(&mut self, new_location: Location) -> bool {
        let has_body = self.has_body();
        let Kind::Diagnostic(location) = &mut self.record.kind else { return false };
        let is_accepted = location.file.is_empty() && !has_body;
        if is_accepted {
            (*location, self.merged_count) = (new_location, self.merged_count + 1);
        }
        is_accepted
    }

    pub fn set_test_name(&mut self, name: Span) {
        if let Kind::Failure(test) = &mut self.record.kind {
            test.name = name;
        }
    }

    pub fn detach(&mut self) {
        self.stacked.iter_mut().chain([&mut self.record]).for_each(Record::detach);
    }

    /// The headers so far, for a failure that is stacked below them.
    pub fn into_stack(mut self) -> Vec<Record> {
        self.stacked.push(self.record);
        self.stacked
    }

    pub fn close(mut self, output: &mut Vec<Record>) {
        self.flush_counts();
        if let Some(first) =
            self.record.lines.iter_mut().find(|line| line.visibility != Visibility::Context)
        {
            first.source_count += self.merged_count;
        }
        // A copy of a long body for each of many headers would take too much memory.
        if self.size * self.stacked.len() > 4 * MAX_RECORD_BYTES {
            self.record.lines.splice(..0, self.stacked.drain(..).flat_map(|record| record.lines));
        }
        for mut record in self.stacked {
            let copy_line = |line: &Line| Line { source_count: 0, ..line.clone() };
            record.lines.extend(self.record.iter_body().map(copy_line));
            output.push(record);
        }
        output.push(self.record);
    }

    #[inline]
    fn flush_counts(&mut self) {
        if !self.counts.is_empty() {
            let lines = self.counts.drain().flat_map(|(.., lines)| lines);
            self.record.lines.extend(lines.map(|line| Line { role: Role::Body, ..line }));
        }
    }
}
