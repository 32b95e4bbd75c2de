//! The output of one or more commands, with no label that shows which of them printed a line.

use std::rc::Rc;

use super::policy::Policy;
use super::rule_set::{RuleId, RuleSet};
use super::sink::Sink;
use super::task::{LineMatch, Task};
use crate::catalog::Catalog;
use crate::catalog::filter::Filter;
use crate::catalog::matcher::Haystack;
use crate::catalog::set::PatternMask;
use crate::catalog::spec::{Action, ShapeKind};
use crate::engine::audit::Treatment;
use crate::engine::plan::Part;
use crate::engine::record::Origin;
use crate::engine::scope::{Scope, ScopeKind, ScopeNode};
use crate::engine::terminal::{self, CleaningMode};
use crate::engine::text;
use crate::engine::window::WindowEnd;

/// Every line up to this one is checked for signatures. That costs more than the rules do, so only
/// every `SIGNATURE_INTERVAL`th unmatched line is checked afterwards.
const FULLY_CHECKED_LINES: u64 = 5000;
const SIGNATURE_INTERVAL: u64 = 7;
const MAX_PAUSED_TASKS: usize = 6;

pub struct Section {
    pub rules: RuleSet,
    /// The number of filters in `rules.order` that the commands chose. Detected filters follow them,
    /// the latest first.
    chosen_count: usize,
    pub detects_filters: bool,
    /// The signatures of the filters that are not active yet.
    inactive_signatures: Option<PatternMask>,
    pub cleaning_mode: CleaningMode,
    /// The line at which `Policy::trusts_context` ends.
    first_uncertain_line: Option<u64>,
    is_script: bool,
    has_stored_copy: bool,
    line_count: u64,
    previewed_count: u64,
    was_unmatched: bool,
    /// The filters that have a prefix, by precedence.
    prefix_filters: Vec<Rc<Filter>>,
    prefix_wording: Option<Rc<str>>,
    /// The groups of the current line's prefixes.
    task_name: Vec<u8>,
    command: Scope,
    task: Task,
    /// Tasks that are not idle, the most recent last.
    paused_tasks: Vec<Task>,
}

impl Section {
    pub fn new(part: &Part, catalog: &Catalog, has_stored_copy: bool, command: &Scope) -> Self {
        let is_unknown = part.unknown.is_some();
        let policy = Policy {
            may_hide: has_stored_copy && !part.is_picked,
            is_picked: part.is_picked,
            is_detected: is_unknown,
            is_mixed: part.filters.len() + usize::from(is_unknown) > 1,
            trusts_context: true,
            is_rerun: part.is_rerun,
            has_file_contents: false,
        };
        let mut section = Self {
            rules: RuleSet::new(part.commands.clone(), policy),
            chosen_count: 0,
            detects_filters: is_unknown,
            inactive_signatures: None,
            cleaning_mode: CleaningMode::All,
            first_uncertain_line: part.first_uncertain_line,
            is_script: part.is_script,
            has_stored_copy,
            line_count: 0,
            previewed_count: 0,
            was_unmatched: false,
            prefix_filters: Vec::new(),
            prefix_wording: None,
            task_name: Vec::new(),
            command: command.clone(),
            task: Task::new(command.clone()),
            paused_tasks: Vec::new(),
        };
        for name in &part.filters {
            section.activate_filter(name, catalog, section.rules.order.len(), &mut Vec::new());
        }
        // A shape that accepts any line goes after the filters that recognise their own lines.
        let RuleSet { filters, order, policy, .. } = &mut section.rules;
        order.sort_by_key(|&index| policy.is_mixed && filters[index].among.is_some());
        section.chosen_count = section.rules.order.len();
        section
    }

    /// Starts a new command scope, in which no rule has any state.
    pub fn start_command(&mut self, command: &Scope) {
        (self.command, self.task) = (command.clone(), Task::new(command.clone()));
        self.paused_tasks.clear();
    }

    /// Inserts a filter and those that it includes at `position` of the order.
    fn activate_filter(
        &mut self,
        name: &str,
        catalog: &Catalog,
        position: usize,
        visited: &mut Vec<String>,
    ) {
        if visited.iter().any(|other| other == name) {
            return;
        }
        let Some(filter) = catalog.load_filter(name) else { return };
        self.detects_filters |= filter.detect;
        let has_contents = matches!(filter.shape, Some(ShapeKind::Diff | ShapeKind::Matches));
        if has_contents && (self.cleaning_mode == CleaningMode::All || self.chosen_count == 0) {
            self.cleaning_mode = CleaningMode::ColourOnly;
        } else if filter.prefix.is_some()
            && filter.detect
            && self.cleaning_mode == CleaningMode::All
        {
            self.cleaning_mode = CleaningMode::CaretNotation;
        }
        let RuleSet { filters, order, policy, .. } = &mut self.rules;
        policy.has_file_contents = self.cleaning_mode == CleaningMode::ColourOnly;
        let index = filters.iter().position(|filter| filter.name == name).unwrap_or_else(|| {
            filters.push(filter.clone());
            filters.len() - 1
        });
        let target = position + visited.len();
        visited.push(name.to_owned());
        match order.iter().position(|&other| other == index) {
            Some(current) if current > target => order[target..=current].rotate_right(1),
            Some(_) => {}
            None => order.insert(target.min(order.len()), index),
        }
        filter
            .include
            .iter()
            .for_each(|name| self.activate_filter(name, catalog, position, visited));
        let ordered = self.rules.order.iter().map(|&index| &self.rules.filters[index]);
        self.prefix_filters = ordered.filter(|filter| filter.prefix.is_some()).cloned().collect();
        let prefixes = self.prefix_filters.iter().flat_map(|filter| &filter.prefix);
        self.prefix_wording =
            Some(prefixes.map(|prefix| &prefix.pattern.wording[..]).collect::<String>().into());
    }

    /// Whether the commands print an answer that is read from its start: a diff, matches or paths.
    pub fn is_answer(&self) -> bool {
        use ShapeKind::{Diff, Json, Listing, Matches, Tree};
        let is_answer = |filter: &Rc<Filter>| {
            matches!(filter.shape, Some(Diff | Json | Matches | Tree))
                || filter.rules.iter().any(|rule| rule.action == Action::Path)
        };
        // `ls -ltr` has the newest entries at its end.
        let is_listing = |filter: &Rc<Filter>| filter.shape == Some(Listing);
        let filters = &self.rules.filters;
        !self.detects_filters && filters.iter().any(is_answer) && !filters.iter().any(is_listing)
    }

    /// Activates the filters whose signatures match `line`. One of them may remove a prefix, and so
    /// expose another's signature.
    #[inline(never)]
    fn detect_filters(&mut self, line: &[u8], catalog: &Catalog) {
        let signatures = catalog.get_signatures();
        loop {
            let (content, filter_count) = (self.strip_prefixes(line), self.rules.filters.len());
            let inactive = self.inactive_signatures.get_or_insert_with(|| {
                let is_active =
                    |name: &str| self.rules.filters.iter().any(|filter| filter.name == name);
                signatures.names.iter().map(|name| !is_active(name)).collect()
            });
            let Some(index) = signatures.patterns.find(&Haystack::new(content), inactive, |_| true)
            else {
                return;
            };
            self.activate_filter(
                &signatures.names[index],
                catalog,
                self.chosen_count,
                &mut Vec::new(),
            );
            self.inactive_signatures = None;
            if self.rules.filters.len() == filter_count {
                return;
            }
        }
    }

    /// Checks a line for signatures in advance, so that a filter also applies to the lines before it.
    pub fn preview_line(&mut self, raw: &[u8], catalog: &Catalog) {
        if self.detects_filters {
            self.detect_filters(
                terminal::clean_line(raw, self.cleaning_mode, &mut Vec::new()),
                catalog,
            );
            self.previewed_count += 1;
        }
    }

    #[inline]
    pub fn parse_line(
        &mut self,
        line: &[u8],
        was_redrawn: bool,
        catalog: &Catalog,
        sink: &mut Sink,
    ) -> Option<LineMatch> {
        if self.line_count == 0 || self.first_uncertain_line == Some(self.line_count) {
            if self.line_count > 0 {
                self.end_window(WindowEnd::Flush, sink);
            }
            self.rules.policy.trusts_context = self.first_uncertain_line != Some(self.line_count);
            sink.origin = self.get_origin();
        }
        self.line_count += 1;
        if self.detects_filters
            && self.line_count > self.previewed_count
            && (self.line_count <= FULLY_CHECKED_LINES
                || (self.was_unmatched && self.line_count.is_multiple_of(SIGNATURE_INTERVAL)))
        {
            self.detect_filters(line, catalog);
            sink.origin = self.get_origin();
        }
        let content =
            if self.prefix_filters.is_empty() { line } else { self.enter_task(line, sink) };
        sink.line_number += u64::from(!text::is_blank(content));
        if sink.audit.is_active() {
            self.audit_line(line, content, was_redrawn, sink);
        }
        let line_match = self.task.parse_line(content, &self.rules, sink);
        self.was_unmatched = line_match.is_none();
        if self.rules.policy.is_detected && line_match.is_some() && !content.is_empty() {
            sink.audit.set_treatment(|| Treatment::Exact);
        }
        line_match
    }

    /// Skips the lines at the start of `text` that are hidden by the same rule as the line of
    /// `line_match`. This has the effect of `parse_line` on each. Returns the lines that it skipped.
    #[inline(never)]
    pub fn skip_hidden_run<'a>(
        &mut self,
        line_match: LineMatch,
        text: &'a [u8],
        sink: &mut Sink,
    ) -> &'a [u8] {
        let Some(rule) = line_match.rule else { return &[] };
        let id = RuleId { filter: line_match.filter, rule };
        let needs_each_line = !self.prefix_filters.is_empty()
            || self.first_uncertain_line.is_some()
            || (self.detects_filters && self.line_count < FULLY_CHECKED_LINES)
            || sink.audit.is_active()
            || sink.has_cued_output();
        if needs_each_line || !self.task.starts_hidden_run(id, &self.rules) {
            return &[];
        }
        let (mut length, mut count) = (0, 0);
        for line in text::split_lines(text) {
            if !self.task.continues_hidden_run(id, line, &self.rules) {
                break;
            }
            (length, count) = (length + line.len() + 1, count + 1);
        }
        self.line_count += count;
        sink.line_number += count;
        &text[..length]
    }

    fn audit_line(&self, line: &[u8], content: &[u8], was_redrawn: bool, sink: &mut Sink) {
        let prefix = &line[..line.len() - content.len()];
        if self.rules.policy.is_detected && (was_redrawn || !prefix.is_empty()) {
            return sink.audit.stop();
        }
        for (part, wording) in [(prefix, &self.prefix_wording), (content, &None)] {
            if !part.is_empty() {
                let treatment = Treatment::Reformatted(wording.clone());
                sink.audit.add_line(sink.line_number, sink.window.share(part), treatment);
            }
        }
    }

    fn get_origin(&self) -> Origin {
        let policy = &self.rules.policy;
        Origin {
            may_hide: policy.may_hide && policy.trusts_context,
            is_picked: policy.is_picked && self.has_stored_copy,
            is_unknown: self.detects_filters,
            is_script: self.is_script,
            is_prefixed: !self.prefix_filters.is_empty(),
            is_rerun: policy.is_rerun,
        }
    }

    /// Returns `line` without its prefixes, and sets `task_name`.
    fn strip_prefixes<'a>(&mut self, mut line: &'a [u8]) -> &'a [u8] {
        self.task_name.clear();
        for prefix in self.prefix_filters.iter().flat_map(|filter| &filter.prefix) {
            if !prefix.is_match(line) {
                continue;
            }
            let groups = prefix.capture_groups(line);
            let Some((0, end)) = groups.get_span(0) else { continue };
            for group in (1..=prefix.pattern.groups.len()).map(|index| groups.get(index)) {
                self.task_name
                    .extend((!group.is_empty() && !self.task_name.is_empty()).then_some(b' '));
                self.task_name.extend_from_slice(group);
            }
            line = &line[end..];
        }
        line
    }

    /// Switches to the task that the prefix of `line` names, and returns the rest of the line.
    #[inline(never)]
    fn enter_task<'a>(&mut self, line: &'a [u8], sink: &mut Sink) -> &'a [u8] {
        let content = self.strip_prefixes(line);
        let name = &self.task_name[..];
        // An empty line has no prefix, and belongs to the current task.
        if line.is_empty() || text::is_equal(name, self.task.get_name()) {
            return content;
        }
        sink.skip_blank_lines();
        let next =
            match self.paused_tasks.iter().position(|task| text::is_equal(task.get_name(), name)) {
                Some(index) => self.paused_tasks.remove(index),
                None if name.is_empty() => Task::new(self.command.clone()),
                None => Task::new(ScopeNode::new_child(&self.command, ScopeKind::Task, name, 0)),
            };
        let previous = std::mem::replace(&mut self.task, next);
        self.paused_tasks.extend(Some(previous).filter(|task| !task.is_idle()));
        if self.paused_tasks.len() > MAX_PAUSED_TASKS {
            self.paused_tasks.remove(0).end_window(WindowEnd::End, sink);
        }
        // A line without a prefix is the runner's own, and may summarise its tasks.
        if name.is_empty() {
            self.paused_tasks.iter_mut().for_each(|task| task.end_window(WindowEnd::Flush, sink));
        }
        content
    }

    pub fn end_window(&mut self, end: WindowEnd, sink: &mut Sink) {
        let tasks = self.paused_tasks.iter_mut().chain([&mut self.task]);
        tasks.for_each(|task| task.end_window(end, sink));
    }
}
