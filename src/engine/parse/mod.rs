//! The parse stage: it assigns lines to commands, and builds typed records from them.
//!
//! A filter's rules and shapes see one line at a time. The recognisers in `recognize` then see the
//! runs of lines that no filter has classified. Both produce the same kinds of record.

mod builder;
mod counts;
mod headings;
mod open_record;
mod pending;
mod policy;
pub mod recognize;
mod rule_set;
mod section;
mod shapes;
mod sink;
mod steps;
mod task;

use memchr::{memchr, memchr3};

use super::audit::Audit;
use super::plan::Plan;
use super::record::{Kind, Line, Record, Role};
use super::scope::{Scope, ScopeNode};
use super::span::Span;
use super::terminal::{self, CleaningMode};
use super::window::WindowEnd;
use super::{clip, text};
use crate::catalog::Catalog;
use crate::catalog::spec::Action;
use section::Section;
use sink::Sink;
use steps::Steps;
use task::LineMatch;

/// Signatures are searched for in this many bytes before any line is parsed.
const PREVIEW_BYTES: usize = 64 << 10;
/// Of a longer line, only about `CLIPPED_END_BYTES` at each end are shown.
const MAX_LINE_BYTES: usize = 1 << 20;
const CLIPPED_END_BYTES: usize = 1000;
/// The bytes retained at each end of such a line, so that `clip` sees both quotes of any string
/// that overlaps the part shown.
const RETAINED_BYTES: usize = 2 * CLIPPED_END_BYTES + clip::MAX_QUOTED_BYTES;
/// `parse_lines` returns when it has this many records, which bounds memory on very short lines.
const MAX_BATCH_RECORDS: usize = 4096;

/// The rule or the shape that took a line, for `curt filters test`.
#[derive(Clone, Debug)]
pub struct TraceEntry {
    pub filter: String,
    /// The rule's line in its file and its action, or `None` for the filter's shape.
    pub rule: Option<(usize, Action)>,
}

pub struct Parser<'a> {
    catalog: &'a Catalog,
    pub plan: Plan,
    has_stored_copy: bool,
    /// One for each part of the plan, or `None` if its bytes must stay exact.
    sections: Vec<Option<Section>>,
    section_index: usize,
    command: Scope,
    command_count: u64,
    /// Whether the shell line is one command that is known to have succeeded.
    pub has_succeeded: bool,
    /// The start of a line that continues in the next window, and whether it has lost its middle.
    partial_line: Vec<u8>,
    is_partial_clipped: bool,
    /// Whether the start of the current line has been emitted, so that its rest follows unparsed.
    is_mid_line: bool,
    /// The last non-blank line, if a rule removed it.
    last_removed: Span,
    /// Lines that are shown after the audit may have counted them as decoration.
    pub restored_count: u64,
    buffer: Vec<u8>,
    first_filter: Option<String>,
    /// One entry for each line, if tracing is on.
    pub trace: Option<Vec<Option<TraceEntry>>>,
    sink: Sink,
}

impl<'a> Parser<'a> {
    pub fn new(catalog: &'a Catalog, plan: Plan, has_stored_copy: bool) -> Self {
        Self {
            catalog,
            plan,
            has_stored_copy,
            sections: Vec::new(),
            section_index: 0,
            command: ScopeNode::new_command(0),
            command_count: 0,
            has_succeeded: false,
            partial_line: Vec::new(),
            is_partial_clipped: false,
            is_mid_line: false,
            last_removed: Span::default(),
            restored_count: 0,
            buffer: Vec::new(),
            first_filter: None,
            trace: None,
            sink: Sink::new(Audit::new(!has_stored_copy)),
        }
    }

    /// Finds labels and signatures in the start of the output. It must precede `parse_lines`.
    pub fn preview(&mut self, start: &[u8]) {
        self.plan.confirm_labels(start);
        let parts = self.plan.parts.iter();
        self.sections = parts
            .map(|part| {
                part.may_change()
                    .then(|| Section::new(part, self.catalog, self.has_stored_copy, &self.command))
            })
            .collect();
        let detects_filters = self.sections.iter().flatten().any(|section| section.detects_filters);
        let length = if detects_filters { start.len().min(PREVIEW_BYTES) } else { 0 };
        for line in text::split_lines(&start[..length]) {
            if self.is_label(line) {
                self.section_index += 1;
            } else if let Some(section) = &mut self.sections[self.section_index] {
                section.preview_line(line, self.catalog);
            }
        }
        self.section_index = 0;
    }

    /// The filter that the output is attributed to.
    pub fn get_filter_name(&self) -> Option<&str> {
        let changeable = || self.plan.parts.iter().filter(|part| part.may_change());
        let chosen = || changeable().find_map(|part| part.filters.first());
        self.first_filter.as_ref().or_else(chosen).map(String::as_str)
    }

    pub fn is_answer(&self) -> bool {
        self.sections.iter().flatten().all(Section::is_answer)
    }

    pub fn may_have_file_contents(&self) -> bool {
        let has_contents = |section: &Section| section.cleaning_mode == CleaningMode::ColourOnly;
        self.plan.has_exact() || self.sections.iter().flatten().any(has_contents)
    }

    /// The number of non-blank lines parsed so far.
    pub fn get_line_count(&self) -> u64 {
        self.sink.line_number
    }

    pub fn get_audit(&mut self) -> &mut Audit {
        &mut self.sink.audit
    }

    pub fn take_records(&mut self) -> Vec<Record> {
        self.sink.take_records()
    }

    /// Parses `window` from `start`. Returns the offset at which to continue, if the batch is full.
    pub fn parse_lines(&mut self, window: &Span, mut start: usize) -> Option<usize> {
        self.sink.window = window.clone();
        let bytes = &window[..];
        if !self.partial_line.is_empty() || self.is_mid_line {
            let end = memchr(b'\n', bytes);
            self.extend_partial_line(&bytes[..end.unwrap_or(bytes.len())]);
            start = end? + 1;
            self.sink.line_end = start;
            self.finish_partial_line();
        }
        // One search finds the next line that needs cleaning, which most lines do not.
        let find_control = |from: usize| {
            memchr3(0x1b, b'\r', b'^', &bytes[from..]).map_or(bytes.len(), |index| from + index)
        };
        let (mut next_control, mut last_removed) = (find_control(start), None);
        let find_ends =
            |from: usize| memchr::memchr_iter(b'\n', &bytes[from..]).map(move |index| from + index);
        let mut ends = find_ends(start);
        while let Some(end) = ends.next() {
            if self.is_rest_exact() || self.sink.records.len() >= MAX_BATCH_RECORDS {
                break;
            }
            let mut line = &bytes[std::mem::replace(&mut start, end + 1)..end];
            let is_plain = next_control > end;
            if !is_plain {
                next_control = find_control(start);
            }
            self.sink.line_end = start;
            if line.len() > MAX_LINE_BYTES {
                self.extend_partial_line(line);
                self.finish_partial_line();
                last_removed = None;
            } else if let Some(removal) = self.parse_line(line, is_plain) {
                let run = removal.map_or(&[][..], |removal| {
                    self.skip_hidden_run(removal, &bytes[start..next_control])
                });
                if let Some((_, lines)) = run.split_last() {
                    line = &lines[memchr::memrchr(b'\n', lines).map_or(0, |index| index + 1)..];
                    start += run.len();
                    ends = find_ends(start);
                }
                last_removed = Some(if removal.is_some() { line } else { &[] });
            }
        }
        last_removed.inspect(|line| self.last_removed = (*line).into());
        if self.is_rest_exact() {
            self.push_raw(&bytes[start..]);
        } else if memchr(b'\n', &bytes[start..]).is_some() {
            return Some(start);
        } else {
            self.extend_partial_line(&bytes[start..]);
        }
        None
    }

    /// As `Section::skip_hidden_run`, unless a line may be a label or has to be traced.
    #[inline]
    fn skip_hidden_run<'b>(&mut self, removal: LineMatch, text: &'b [u8]) -> &'b [u8] {
        let has_labels = self.section_index + 1 < self.sections.len()
            || !self.plan.parts[self.section_index].round_labels.is_empty();
        let section = self.sections[self.section_index].as_mut();
        (section.filter(|_| !has_labels && self.trace.is_none()))
            .map_or(&[], |section| section.skip_hidden_run(removal, text, &mut self.sink))
    }

    /// Returns `None` if the line is blank, and otherwise the match of the rule that removed it, if any.
    #[inline(always)]
    fn parse_line(&mut self, raw: &[u8], is_plain: bool) -> Option<Option<LineMatch>> {
        #[cfg(test)]
        assert!(raw != b"a line that breaks the engine");
        let is_label = self.is_label(raw);
        let starts_command = is_label || self.plan.parts[self.section_index].starts_round(raw);
        let Some(section) = self.sections[self.section_index].as_mut().filter(|_| !starts_command)
        else {
            self.pass_line(raw, is_label, starts_command);
            return Some(None);
        };
        let line = if is_plain {
            raw
        } else {
            terminal::clean_line(raw, section.cleaning_mode, &mut self.buffer)
        };
        let was_redrawn = line.len() < raw.len() && raw.trim_ascii().contains(&b'\r');
        let previous_number = self.sink.line_number;
        let line_match = section.parse_line(line, was_redrawn, self.catalog, &mut self.sink);
        if self.trace.is_some() || (self.first_filter.is_none() && line_match.is_some()) {
            self.record_match(line_match);
        }
        (self.sink.line_number > previous_number)
            .then(|| line_match.filter(|line_match| line_match.is_removed))
    }

    /// Emits a label or a line of an exact part.
    #[inline(never)]
    fn pass_line(&mut self, raw: &[u8], is_label: bool, starts_command: bool) {
        if starts_command {
            self.end_section(WindowEnd::End);
            self.section_index += usize::from(is_label);
            self.start_command();
        }
        self.trace.iter_mut().for_each(|trace| trace.push(None));
        self.push_raw(raw);
        self.push_raw(b"\n");
    }

    fn start_command(&mut self) {
        self.command_count += 1;
        self.command = ScopeNode::new_command(self.command_count);
        self.sink.steps = Steps::default();
        self.sections[self.section_index]
            .iter_mut()
            .for_each(|section| section.start_command(&self.command));
    }

    fn push_raw(&mut self, bytes: &[u8]) {
        if !bytes.is_empty() {
            let line = Line::build(self.sink.window.share(bytes), Role::Head, 0);
            self.sink.push_line(Kind::Raw, &self.command, line);
        }
    }

    #[inline]
    fn is_label(&self, line: &[u8]) -> bool {
        self.plan.parts.get(self.section_index + 1).is_some_and(|next| next.label == line)
    }

    #[inline]
    fn is_rest_exact(&self) -> bool {
        self.section_index + 1 == self.sections.len() && self.sections[self.section_index].is_none()
    }

    fn extend_partial_line(&mut self, bytes: &[u8]) {
        if self.is_mid_line {
            return self.push_raw(bytes);
        }
        self.partial_line.extend_from_slice(bytes);
        if self.partial_line.len() > MAX_LINE_BYTES {
            if !self.has_stored_copy || self.sections[self.section_index].is_none() {
                return self.emit_partial_line();
            }
            self.partial_line.drain(RETAINED_BYTES..self.partial_line.len() - RETAINED_BYTES);
            self.is_partial_clipped = true;
        }
    }

    fn take_partial_line(&mut self) -> Vec<u8> {
        let mut line = std::mem::take(&mut self.partial_line);
        if std::mem::take(&mut self.is_partial_clipped) {
            let unclipped = std::mem::take(&mut line);
            clip::push_clipped(&mut line, &unclipped, CLIPPED_END_BYTES, CLIPPED_END_BYTES);
            self.sink.audit.stop();
        }
        line
    }

    fn finish_partial_line(&mut self) {
        if std::mem::take(&mut self.is_mid_line) {
            return self.push_raw(b"\n");
        }
        let line = self.take_partial_line();
        if let Some(removal) = self.parse_line(&line, false) {
            self.last_removed = if removal.is_some() { line.into() } else { Span::default() };
        }
    }

    /// Emits an unfinished line, which may be a prompt, after all the lines before it.
    fn emit_partial_line(&mut self) {
        self.end_section(WindowEnd::Flush);
        let (line, mut buffer) = (self.take_partial_line(), Vec::new());
        match self.sections[self.section_index] {
            Some(_) => {
                self.push_raw(terminal::clean_line(&line, CleaningMode::ColourOnly, &mut buffer))
            }
            None => self.push_raw(&line),
        }
        (self.is_mid_line, self.last_removed) = (true, Span::default());
    }

    /// Emits what `end` does not allow to be held. Returns whether the last line had no newline.
    pub fn end_window(&mut self, end: WindowEnd) -> bool {
        // A line that will be clipped has to wait for its end.
        let may_wait =
            end == WindowEnd::Full || (self.is_partial_clipped && end == WindowEnd::Flush);
        let has_partial_line = !self.partial_line.is_empty() && !may_wait;
        self.sink.line_end = self.sink.window.len();
        if has_partial_line && end == WindowEnd::End {
            self.finish_partial_line();
        } else if has_partial_line {
            self.emit_partial_line();
        }
        self.end_section(end);
        if end == WindowEnd::Stalled && !self.last_removed.is_empty() {
            self.restore_last_line();
        }
        self.sink.window = Span::default();
        has_partial_line && end == WindowEnd::End
    }

    fn end_section(&mut self, end: WindowEnd) {
        let Some(section) = &mut self.sections[self.section_index] else { return };
        let sink = &mut self.sink;
        section.end_window(end, sink);
        if end == WindowEnd::Full {
            return sink.steps.skip_window();
        }
        sink.flush_blank_lines(&self.command);
        if self.has_succeeded {
            return sink.steps.skip_window();
        }
        sink.steps.remove_finished(&sink.window);
        if !matches!(end, WindowEnd::End | WindowEnd::Stalled) || self.is_mid_line {
            return;
        }
        for (index, start) in
            sink.steps.take_unfinished(end == WindowEnd::Stalled).into_iter().enumerate()
        {
            if index == 0 {
                let title = &b"[started, and not mentioned again:]"[..];
                sink.push_line(Kind::Text, &start.scope, Line::build(title, Role::Head, 0));
            }
            if start.line_number == sink.line_number {
                self.last_removed = Span::default();
            }
            self.restored_count += u64::from(!sink.audit.remove_line(start.line_number));
            sink.push_line(Kind::Text, &start.scope, Line::new(start.line, Role::Body));
        }
    }

    /// Shows the last line although a rule removed it, because it tells where the tool is stuck.
    fn restore_last_line(&mut self) {
        let (removed, mut line) = (std::mem::take(&mut self.last_removed), Vec::new());
        let removed = terminal::clean_line(&removed, CleaningMode::All, &mut self.buffer);
        clip::push_clipped(&mut line, removed, CLIPPED_END_BYTES, CLIPPED_END_BYTES);
        let last_line = self.sink.records.last().and_then(|record| record.lines.last());
        if last_line.is_none_or(|last| last.text[..] != line) {
            self.restored_count += u64::from(!self.sink.audit.remove_line(self.sink.line_number));
            self.sink.push_record(
                Kind::Verbatim,
                &self.command,
                vec![Line::new(line.into(), Role::Head)],
            );
        }
    }

    /// Records that the input so far was shown raw, so that none of it needs to be restored.
    pub fn forget_removed_lines(&mut self) {
        (self.last_removed, self.sink.steps) = Default::default();
    }

    /// Follows the labels in `bytes`, which bypass the engine and end the current line.
    pub fn skip_bytes(&mut self, bytes: &[u8]) {
        for line in text::split_lines(bytes) {
            self.section_index += usize::from(self.is_label(line));
        }
        self.start_command();
        (self.is_mid_line, self.last_removed) = (false, Span::default());
    }

    #[cold]
    fn record_match(&mut self, line_match: Option<LineMatch>) {
        let Some(section) = &self.sections[self.section_index] else { return };
        let entry = line_match.map(|line_match| {
            let filter = &section.rules.filters[line_match.filter];
            let rule =
                line_match.rule.map(|index| (filter.rules[index].line, filter.rules[index].action));
            TraceEntry { filter: filter.name.clone(), rule }
        });
        if let (None, Some(entry)) = (&self.first_filter, &entry) {
            // An included filter is attributed to the one that includes it, and a detected one to itself.
            let name = if section.detects_filters {
                &entry.filter
            } else {
                &section.rules.filters[0].name
            };
            self.first_filter = Some(name.clone());
        }
        self.trace.iter_mut().for_each(|trace| trace.push(entry.clone()));
    }
}
