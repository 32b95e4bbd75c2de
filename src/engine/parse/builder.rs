//! Assembling the lines of one task into records, in order and in their scopes.

use std::collections::VecDeque;
use std::rc::Rc;

use super::counts::Counts;
use super::headings::{EndCondition, EndedHeading, HeadingStack};
use super::open_record::OpenRecord;
use super::pending::{Decision, NextLine, PendingContent, PendingLine};
use super::sink::Sink;
use crate::catalog::matcher::Groups;
use crate::catalog::spec::{Action, TemplatePart};
use crate::engine::record::{Kind, Line, Location, PathEntry, Record, Role, Visibility};
use crate::engine::scope::{self, Scope};
use crate::engine::span::Span;
use crate::engine::window::WindowEnd;
use crate::engine::{severity, text};

const MAX_PENDING_LINES: usize = 200;
const MAX_HELD_RECORDS: usize = 4096;

pub struct Builder {
    pub headings: HeadingStack,
    /// Whether a line outside any record may be from a file.
    pub has_file_contents: bool,
    pending: Vec<PendingLine>,
    /// Hidden lines that are shown if the next line is.
    context: VecDeque<Line>,
    open: Option<OpenRecord>,
    previous: PreviousLine,
    has_shown_failure: bool,
    /// Reports and paths wait here for the task's next line of another kind. They then reach the
    /// reducer side by side, even if other tasks print in between.
    held: Vec<Record>,
    counts: Counts,
    /// Whether the first counted line came before the first held record.
    are_counts_first: bool,
}

/// What became of the last non-blank lines.
#[derive(Clone, Copy, PartialEq)]
enum PreviousLine {
    Removed,
    Matched,
    /// It was shown, and no rule matched it.
    Unmatched,
    RemovedAfterUnmatched {
        was_content: bool,
    },
}

impl Builder {
    pub fn new(root: Scope) -> Self {
        Self {
            headings: HeadingStack::new(root),
            has_file_contents: false,
            pending: Vec::new(),
            context: VecDeque::new(),
            open: None,
            previous: PreviousLine::Removed,
            has_shown_failure: false,
            held: Vec::new(),
            counts: Counts::default(),
            are_counts_first: false,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.open.is_none() && self.pending.is_empty() && !self.is_holding()
    }

    fn is_holding(&self) -> bool {
        !self.held.is_empty() || !self.counts.is_empty()
    }

    pub fn has_pending_lines(&self) -> bool {
        !self.pending.is_empty()
    }

    pub fn has_open_record(&self) -> bool {
        self.open.is_some()
    }

    pub fn follows_unmatched_line(&self) -> bool {
        self.previous == PreviousLine::Unmatched
    }

    /// Whether `name` is in a heading or in the head of the open record.
    pub fn has_name_in_scope(&self, name: &[u8]) -> bool {
        scope::iter_ancestors(self.headings.get_scope())
            .any(|scope| text::contains_name(&scope.text, name))
            || self.open.as_ref().is_some_and(|open| open.has_name_in_head(name))
    }

    fn add_blank_line(&mut self, sink: &mut Sink) {
        if let Some(open) = &mut self.open {
            open.add_blank_line();
        } else if self.is_empty() {
            sink.add_blank_line();
        }
    }

    pub fn show_line(&mut self, mut line: Line, sink: &mut Sink) {
        if line.is_blank() {
            return self.add_blank_line(sink);
        }
        if line.visibility == Visibility::Once && self.open.is_none() {
            if sink.once_lines.increment((self.headings.get_scope().key, &line.text[..])) > 1 {
                return self.remove_line(true, sink);
            }
            line.visibility = Visibility::Always;
        }
        self.show_interrupted_steps(&line.text, sink);
        self.resolve_pending(NextLine::Shown(&line.text), sink);
        let is_once = line.visibility == Visibility::Once;
        self.flush_context(if is_once { Visibility::Once } else { Visibility::Context }, sink);
        self.append_line(line, sink);
        self.previous = PreviousLine::Matched;
    }

    /// Shows a line that no rule matched. If content was hidden between two such lines, `...`
    /// separates them.
    #[inline]
    pub fn show_unmatched_line(&mut self, line: Line, sink: &mut Sink) {
        if line.is_blank() {
            return self.add_blank_line(sink);
        }
        let has_gap = self.previous == PreviousLine::RemovedAfterUnmatched { was_content: true }
            && self.pending.is_empty()
            && self.context.is_empty()
            && (self.open.is_some() || !self.is_holding());
        self.show_interrupted_steps(&line.text, sink);
        self.prepare_shown_line(&line.text, sink);
        if has_gap {
            self.append_line(Line::build(&b"..."[..], Role::Head, 0), sink);
        }
        self.append_line(line, sink);
        self.previous = PreviousLine::Unmatched;
    }

    /// If `line` is the first to report a failure, and has no record or heading, shows the hidden starts
    /// of the steps before it.
    #[inline]
    fn show_interrupted_steps(&mut self, line: &[u8], sink: &mut Sink) {
        if self.has_shown_failure || !sink.steps.has_recent_start() || !severity::is_failure(line) {
            return;
        }
        self.has_shown_failure = true;
        if self.open.is_none() && self.headings.is_empty() && self.context.is_empty() {
            for start in
                sink.steps.take_interrupted(&self.headings.root, sink.window.len() - sink.line_end)
            {
                sink.audit.remove_line(start.line_number);
                self.append_line(Line::new(start.line, Role::Head), sink);
            }
        }
    }

    /// Appends `line` to the previous line. If that was removed, `line` is shown on its own.
    pub fn join_line(&mut self, line: Line, sink: &mut Sink) {
        self.resolve_pending(NextLine::Shown(&line.text), sink);
        self.flush_context(Visibility::Context, sink);
        let is_adjacent = matches!(self.previous, PreviousLine::Matched | PreviousLine::Unmatched);
        if let Some(open) = self.open.as_mut().filter(|_| is_adjacent) {
            open.join_last_line(line);
        } else if is_adjacent
            && !self.is_holding()
            && let Some(last) = sink.get_last_line(self.headings.get_scope())
            && last.text.len() < 1 << 16
        {
            last.join_line(&line);
        } else {
            self.show_line(line, sink);
        }
        self.previous = PreviousLine::Matched;
    }

    #[inline(always)]
    pub fn remove_blank_line(&mut self, sink: &mut Sink) {
        if !self.pending.is_empty() {
            self.skip_blank_lines(sink);
            self.resolve_each_pending(NextLine::Removed, sink);
        }
        self.skip_blank_lines(sink);
    }

    /// Removes a line. `is_content` is false for decoration.
    #[inline(always)]
    pub fn remove_line(&mut self, is_content: bool, sink: &mut Sink) {
        self.record_removal(is_content, sink);
        self.clear_context();
    }

    #[inline(always)]
    pub fn clear_context(&mut self) {
        if !self.context.is_empty() {
            self.context.clear();
        }
    }

    /// Removes `line`, unless it is one of the last `context_length` before a shown line.
    pub fn remove_context_line(&mut self, line: Line, context_length: usize, sink: &mut Sink) {
        self.record_removal(true, sink);
        self.add_context(line, context_length);
    }

    /// Removes a line such as `failures:`. It is shown after all if an indented line under it would
    /// otherwise appear to continue the line above.
    pub fn remove_label(&mut self, label: &[u8], sink: &mut Sink) {
        let follows_shown_line =
            matches!(self.previous, PreviousLine::Matched | PreviousLine::Unmatched);
        self.remove_line(false, sink);
        if follows_shown_line && self.open.is_none() && !self.headings.is_full() {
            let indent = text::measure_indent(label);
            let condition = EndCondition::Indent { indent, min_indent: Some(indent + 1) };
            self.headings.push_heading(label, condition, sink.line_number);
        }
    }

    pub fn count_line(&mut self, template: &Rc<[TemplatePart]>, groups: &Groups, sink: &mut Sink) {
        self.remove_line(true, sink);
        if self.open.as_mut().is_some_and(|open| open.try_count(template, groups)) {
            return;
        }
        if self.counts.is_full() || self.held.last().is_some_and(|last| !last.is_report()) {
            self.flush_held(sink);
        }
        self.are_counts_first |= !self.is_holding();
        self.counts.add_line(template, groups, self.headings.get_scope());
    }

    /// Takes a line of a `lead`, `last` or `leaf` rule.
    pub fn add_pending_line(
        &mut self,
        action: Action,
        line: Line,
        context_length: usize,
        sink: &mut Sink,
    ) {
        let is_full = self.pending.len() >= MAX_PENDING_LINES;
        self.resolve_pending(
            if is_full { NextLine::None } else { NextLine::Pending(action, &line.text) },
            sink,
        );
        self.pending.push(PendingLine {
            action,
            content: PendingContent::Line(line),
            context_length,
        });
    }

    /// Takes a `heading`, `cue` or `place`. With an `until`, it is shown only if a line under it is,
    /// or if it reports a failure.
    pub fn open_heading(
        &mut self,
        action: Action,
        line: &[u8],
        condition: EndCondition,
        sink: &mut Sink,
    ) {
        if self.open.is_some() || self.headings.is_full() {
            return self.add_pending_line(action, sink.create_line(line), 0, sink);
        }
        self.headings.pop_replaced(&condition);
        self.resolve_pending(NextLine::Pending(action, line), sink);
        // In lowercase, a keyword is more likely to be part of a suite's name.
        let is_failure = action != Action::Cue
            && severity::find_keywords(line)
                .any(|(word, _)| word.iter().all(u8::is_ascii_uppercase));
        let is_pending = is_failure || !matches!(condition, EndCondition::Until { .. });
        let scope = self.headings.push_heading(line.trim_ascii_end(), condition, sink.line_number);
        if action == Action::Cue {
            sink.start_cued_output(line);
        }
        if is_pending {
            let content = PendingContent::Heading { scope: scope.clone(), is_failure };
            self.pending.push(PendingLine { action, content, context_length: 0 });
        }
        self.clear_context();
        self.previous = PreviousLine::Matched;
        sink.skip_blank_lines();
    }

    /// Ends a heading at `line`, and returns whether that consumed the line.
    pub fn end_heading(&mut self, ended: EndedHeading, line: &[u8], sink: &mut Sink) -> bool {
        if ended.is_interleaved {
            self.show_line(sink.create_line(line), sink);
            self.headings.clear();
            return true;
        }
        if ended.is_closing_line {
            self.close_record(sink);
            self.resolve_pending(NextLine::None, sink);
            if !self.held.is_empty() {
                self.flush_held(sink);
            }
            sink.skip_blank_lines();
            sink.push_record(Kind::HeadingEnd, &ended.scope, vec![sink.create_line(line)]);
            self.previous = PreviousLine::Removed;
        }
        self.headings.pop_heading(&ended.scope);
        ended.is_closing_line
    }

    pub fn add_path(&mut self, path: PathEntry, line: &[u8], sink: &mut Sink) {
        self.prepare_shown_line(line, sink);
        if self.open.is_some() {
            return self.append_line(sink.create_line(line), sink);
        }
        if !self.counts.is_empty() || self.held.len() >= MAX_HELD_RECORDS {
            self.flush_held(sink);
        }
        self.held.push(self.create_record(Kind::Path(path), sink));
    }

    /// Sets the location of the open diagnostic. Without one, a file name is the heading of the next.
    pub fn set_location(&mut self, location: Location, line: &[u8], sink: &mut Sink) {
        if self.open.is_none() && location.line.is_empty() {
            let condition =
                EndCondition::Indent { indent: text::measure_indent(line), min_indent: None };
            self.open_heading(Action::Place, &location.file, condition, sink);
        } else if !self.open.as_mut().is_some_and(|open| open.try_set_location(location)) {
            self.show_line(sink.create_line(line), sink);
        }
    }

    fn create_record(&self, kind: Kind, sink: &Sink) -> Record {
        Record {
            kind,
            scope: self.headings.get_scope().clone(),
            origin: sink.origin,
            lines: Vec::new(),
        }
    }

    /// `is_in_block` is whether `header` lies in the block of the record that is open.
    pub fn open_record(&mut self, kind: Kind, header: Line, is_in_block: bool, sink: &mut Sink) {
        let is_stacked = |open: &mut OpenRecord| {
            is_in_block
                && matches!(kind, Kind::Failure(_))
                && open.is_failure()
                && !open.has_body()
                && !open.is_full()
        };
        let stacked = self.open.take_if(is_stacked).map(OpenRecord::into_stack).unwrap_or_default();
        self.close_record(sink);
        self.clear_context();
        // A runner may print a test's output under a cue, and its verdict only afterwards.
        let has_cued_output = sink.end_cued_output();
        let output = match &kind {
            Kind::Failure(test) if has_cued_output => sink.take_cued_output(&test.name),
            _ => Vec::new(),
        };
        if has_cued_output && matches!(kind, Kind::Failure(_)) && self.pending.is_empty() {
            self.headings.pop_cue();
        }
        self.prepare_shown_line(&header.text, sink);
        sink.skip_blank_lines();
        let mut open = OpenRecord::new(self.create_record(kind, sink), header, stacked);
        output.into_iter().for_each(|line| open.push_body_line(line));
        self.has_shown_failure |= open.is_failure();
        self.open = Some(open);
    }

    /// Adds `line` to the head of the open failure.
    pub fn add_title(&mut self, test_name: Span, line: Line, should_join: bool, sink: &mut Sink) {
        self.resolve_pending(NextLine::Shown(&line.text), sink);
        let Some(open) = self.open.as_mut().filter(|open| open.is_failure() && !open.is_full())
        else {
            return self.show_line(line, sink);
        };
        if should_join {
            open.join_head(line);
        } else {
            let context =
                self.context.drain(..).map(|line| Line { visibility: Visibility::Context, ..line });
            context.chain([line]).for_each(|line| open.push_head_line(line));
        }
        if !test_name.is_empty() {
            open.set_test_name(test_name);
        }
        self.clear_context();
        // The line has moved, so nothing can be joined to it.
        self.previous = PreviousLine::Removed;
    }

    #[inline]
    pub fn close_record(&mut self, sink: &mut Sink) {
        if self.open.is_some() {
            self.resolve_pending(NextLine::EndOfRecord, sink);
        }
        if let Some(open) = self.open.take() {
            if self.held.len() >= MAX_HELD_RECORDS {
                self.flush_held(sink);
            }
            open.close(&mut self.held);
            self.previous = PreviousLine::Removed;
        }
    }

    /// Appends everything that is held to `sink`, because a shape's records come next.
    pub fn yield_to_shape(&mut self, line: &[u8], sink: &mut Sink) {
        self.close_record(sink);
        self.prepare_shown_line(line, sink);
        self.flush_held(sink);
    }

    pub fn end_window(&mut self, end: WindowEnd, sink: &mut Sink) {
        if end == WindowEnd::Full {
            self.open.iter_mut().for_each(OpenRecord::detach);
            let pending =
                self.pending.iter_mut().filter_map(|pending| match &mut pending.content {
                    PendingContent::Line(line) => Some(line),
                    PendingContent::Heading { .. } => None,
                });
            pending.chain(&mut self.context).for_each(|line| line.text.detach());
        } else {
            self.close_record(sink);
            self.resolve_pending(NextLine::None, sink);
            self.clear_context();
        }
        if !self.held.is_empty() || !matches!(end, WindowEnd::Full | WindowEnd::Quiet) {
            self.flush_held(sink);
        }
        // The headings show how far a tool got that has printed nothing under them.
        let scope = self.headings.get_scope();
        if end == WindowEnd::Stalled && scope.is_heading() && scope.printed_by.get() == 0 {
            sink.push_record(Kind::Heading, scope, Vec::new());
        }
    }

    #[inline(always)]
    fn record_removal(&mut self, is_content: bool, sink: &mut Sink) {
        self.remove_blank_line(sink);
        self.headings.pop_cue();
        self.previous = match self.previous {
            PreviousLine::Unmatched
            | PreviousLine::RemovedAfterUnmatched { was_content: false } => {
                PreviousLine::RemovedAfterUnmatched { was_content: is_content }
            }
            PreviousLine::RemovedAfterUnmatched { was_content: true } => self.previous,
            PreviousLine::Matched | PreviousLine::Removed => PreviousLine::Removed,
        };
    }

    #[inline(always)]
    fn skip_blank_lines(&mut self, sink: &mut Sink) {
        self.open.iter_mut().for_each(OpenRecord::skip_blank_lines);
        sink.skip_blank_lines();
    }

    fn add_context(&mut self, line: Line, max_length: usize) {
        if !line.is_blank() {
            self.context.push_back(line);
            self.context.drain(..self.context.len().saturating_sub(max_length));
        }
    }

    /// Appends the pending lines and the context that must precede `line`.
    #[inline]
    fn prepare_shown_line(&mut self, line: &[u8], sink: &mut Sink) {
        self.resolve_pending(NextLine::Shown(line), sink);
        self.flush_context(Visibility::Context, sink);
        self.previous = PreviousLine::Matched;
        sink.steps.set_last_shown(sink.line_number);
    }

    #[inline]
    fn flush_context(&mut self, visibility: Visibility, sink: &mut Sink) {
        while let Some(line) = self.context.pop_front() {
            self.append_line(Line { visibility, ..line }, sink);
            self.previous = PreviousLine::Matched;
        }
    }

    #[inline]
    fn resolve_pending(&mut self, next: NextLine, sink: &mut Sink) {
        if !self.pending.is_empty() {
            self.resolve_each_pending(next, sink);
        }
    }

    fn resolve_each_pending(&mut self, next: NextLine, sink: &mut Sink) {
        let mut pending = std::mem::take(&mut self.pending);
        pending.retain(|pending| {
            let contains_next = matches!(&pending.content, PendingContent::Heading { scope, .. } if self.headings.contains(scope));
            let decision = pending.decide(next, contains_next);
            match (decision, &pending.content) {
                (Decision::Show, PendingContent::Heading { scope, .. }) => {
                    self.flush_held(sink);
                    sink.push_record(Kind::Heading, scope, Vec::new());
                }
                (Decision::Show, PendingContent::Line(line)) => {
                    self.flush_context(Visibility::Context, sink);
                    self.append_line(line.clone(), sink);
                    self.previous = PreviousLine::Matched;
                }
                (Decision::Hide, PendingContent::Line(line)) if pending.context_length > 0 => {
                    self.add_context(line.clone(), pending.context_length);
                }
                _ => {}
            }
            decision == Decision::Wait
        });
        self.pending = pending;
    }

    /// Appends `line` to the open record, or else to `sink`.
    #[inline]
    fn append_line(&mut self, line: Line, sink: &mut Sink) {
        sink.steps.set_last_shown(sink.line_number);
        // A heading is printed with the line, so it is not a hidden start.
        sink.steps.remove_start(self.headings.get_scope().line_number);
        let Some(open) = &mut self.open else {
            self.flush_held(sink);
            let kind = if self.has_file_contents { Kind::Verbatim } else { Kind::Text };
            let line = Line { visibility: Visibility::Always, ..line };
            return sink.push_line(kind, self.headings.get_scope(), line);
        };
        open.push_body_line(line);
        if let Some(full) = self.open.take_if(|open| open.is_full()) {
            full.close(&mut self.held);
        }
    }

    #[inline]
    fn flush_held(&mut self, sink: &mut Sink) {
        if !self.is_holding() {
            return;
        }
        sink.flush_blank_lines(&self.headings.root);
        if !std::mem::take(&mut self.are_counts_first) {
            sink.records.append(&mut self.held);
        }
        self.counts.drain().for_each(|(kind, scope, lines)| sink.push_count(kind, &scope, lines));
        sink.records.append(&mut self.held);
    }
}
