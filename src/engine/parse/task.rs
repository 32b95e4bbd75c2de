//! The rule evaluator: it finds the rule or the shape that takes a line, and applies it.

use super::builder::Builder;
use super::headings::EndCondition;
use super::policy::Policy;
use super::rule_set::{RuleId, RuleSet};
use super::shapes::{self, ShapeParser};
use super::sink::Sink;
use super::steps::Start;
use crate::catalog::filter::{FilterState, Rule};
use crate::catalog::matcher::{Groups, Haystack};
use crate::catalog::spec::{Action, TemplatePart};
use crate::engine::audit::Treatment;
use crate::engine::record::{Kind, Line, Location, PathEntry, Role, Test, Visibility};
use crate::engine::scope::Scope;
use crate::engine::window::WindowEnd;
use crate::engine::{clip, severity, test_status, text};

/// A list that a colon introduces is protected from the rules for this many lines.
const MAX_LIST_ITEMS: usize = 10;

/// What took a line.
#[derive(Clone, Copy)]
pub struct LineMatch {
    pub filter: usize,
    /// `None` for the filter's shape.
    pub rule: Option<usize>,
    pub is_removed: bool,
}

/// One stream of lines. A runner that prefixes its lines has one task for each prefix.
pub struct Task {
    /// The state of this task in each filter of the `RuleSet`.
    filters: Vec<(FilterState, Option<Box<dyn ShapeParser>>)>,
    /// The rule whose action applies to the next lines.
    block_rule: Option<RuleId>,
    /// The rule that started the open record.
    record_rule: Option<RuleId>,
    /// The filter whose shape took the last line, and the scope of that line.
    active_shape: Option<(usize, Scope)>,
    builder: Builder,
    /// The number of the last line of a list that an unmatched line introduced with a colon, the number
    /// of items so far, and their rule.
    introduced_list: (u64, usize, Option<RuleId>),
    buffer: Vec<u8>,
}

impl Task {
    pub fn new(scope: Scope) -> Self {
        Self {
            filters: Vec::new(),
            block_rule: None,
            record_rule: None,
            active_shape: None,
            builder: Builder::new(scope),
            introduced_list: (0, MAX_LIST_ITEMS, None),
            buffer: Vec::new(),
        }
    }

    pub fn get_name(&self) -> &[u8] {
        &self.builder.headings.root.text
    }

    /// Whether a new task would treat the next line in the same way.
    pub fn is_idle(&self) -> bool {
        self.block_rule.or(self.record_rule).is_none()
            && self.active_shape.is_none()
            && self.builder.is_empty()
            && self.builder.headings.is_empty()
            && self.filters.iter().all(|(state, _)| state.is_initial())
    }

    #[inline]
    pub fn parse_line(
        &mut self,
        line: &[u8],
        rules: &RuleSet,
        sink: &mut Sink,
    ) -> Option<LineMatch> {
        let haystack = Haystack::new(line);
        if self.filters.len() < rules.filters.len() {
            self.filters.resize_with(rules.filters.len(), Default::default);
            self.builder.has_file_contents = rules.policy.has_file_contents;
        }
        if self.record_rule.take_if(|id| !rules.is_in_block(*id, &haystack)).is_some() {
            self.block_rule = None;
            self.finish_shape(sink);
            self.builder.close_record(sink);
        }
        if let Some(ended) = self.builder.headings.find_ended(&haystack)
            && !self.is_program_output(&ended.scope, &haystack, rules)
        {
            self.finish_shape(sink);
            if self.builder.end_heading(ended, line, sink) {
                return None;
            }
        }
        self.block_rule.take_if(|id| !rules.is_in_block(*id, &haystack));
        if let Some(id) = self.block_rule {
            return Some(self.apply_rule(id, line, false, rules, sink));
        }
        // The filter with an open record or an active shape has precedence.
        let active = self
            .active_shape
            .as_ref()
            .map(|(filter, _)| *filter)
            .or(self.record_rule.map(|id| id.filter));
        let others = rules.order.iter().copied().filter(|&filter| Some(filter) != active);
        for filter in active.into_iter().chain(others) {
            if let Some(rule) =
                rules.filters[filter].find_rule(&haystack, &mut self.filters[filter].0)
            {
                return Some(self.apply_rule(RuleId { filter, rule }, line, true, rules, sink));
            }
            if rules.filters[filter].shape.is_some()
                && self.try_shape(filter, sink.create_line(line), rules, sink)
            {
                return Some(LineMatch { filter, rule: None, is_removed: false });
            }
        }
        if rules.policy.has_file_contents && text::is_blank(line) && !line.is_empty() {
            self.builder.yield_to_shape(line, sink);
            sink.push_line(
                Kind::Verbatim,
                self.builder.headings.get_scope(),
                sink.create_line(line),
            );
        } else {
            self.builder.show_unmatched_line(sink.create_line(line), sink);
        }
        let length = if line.ends_with(b":") { 0 } else { MAX_LIST_ITEMS };
        self.introduced_list = (sink.line_number, length, None);
        None
    }

    pub fn end_window(&mut self, end: WindowEnd, sink: &mut Sink) {
        if let Some((filter, scope)) = &self.active_shape
            && let Some(shape) = &mut self.filters[*filter].1
        {
            shape.end_window(end, scope, sink);
        }
        self.builder.end_window(end, sink);
    }

    /// Whether the line is a test's own output. That is not indented, whichever suite prints it, so it
    /// does not end an indented `heading`.
    #[inline(never)]
    fn is_program_output(&self, heading: &Scope, haystack: &Haystack, rules: &RuleSet) -> bool {
        let mut filters = rules.filters.iter().zip(&self.filters);
        text::measure_indent(&heading.text) > 0
            && text::measure_indent(haystack.line) == 0
            && filters.all(|(filter, (state, _))| filter.peek_rule(haystack, state).is_none())
    }

    /// Whether the rule `id`, which has just hidden a line, would change no state by hiding the next.
    #[inline]
    pub fn starts_hidden_run(&self, id: RuleId, rules: &RuleSet) -> bool {
        let rule = rules.get_rule(id);
        rule.action == Action::Hide
            && rule.context == 0
            && rule.block.is_none()
            && rule.named_groups.name.is_none()
            && !rule.starts_step()
            && !rules.selects_tests()
            && rules.order[0] == id.filter
            && self.record_rule.is_none()
            && self.active_shape.is_none()
            && !self.builder.has_pending_lines()
    }

    /// Whether the rule `id` also hides `line`, and nothing else reacts to that line.
    #[inline(always)]
    pub fn continues_hidden_run(&mut self, id: RuleId, line: &[u8], rules: &RuleSet) -> bool {
        let haystack = Haystack::new(line);
        rules.filters[id.filter].peek_rule(&haystack, &self.filters[id.filter].0) == Some(id.rule)
            && !haystack.is_blank()
            && self.builder.headings.find_ended(&haystack).is_none()
    }

    /// Applies a rule to its own line, or to a later line of its block.
    #[inline(always)]
    fn apply_rule(
        &mut self,
        id: RuleId,
        line: &[u8],
        is_own_line: bool,
        rules: &RuleSet,
        sink: &mut Sink,
    ) -> LineMatch {
        use Action::*;
        let rule = rules.get_rule(id);
        let mut action = rules.policy.get_allowed_action(rule, is_own_line);
        let is_protected = matches!(action, Drop | Hide | Count)
            && is_own_line
            && (self.is_protected(id, line, rules)
                || (action != Drop
                    && rule.block.is_none()
                    && self.extend_introduced_list(id, sink.line_number)));
        // In a block or a record, the keyword is more likely part of an excerpt. The audit marks that line.
        let is_standalone_drop = action == Drop && is_own_line && !self.builder.has_open_record();
        if is_protected || (is_standalone_drop && has_unexpected_keyword(line, rule)) {
            action = Keep;
        }
        let is_selected = rules.selects_tests()
            && matches!(action, Drop | Hide | Count)
            && is_own_line
            && rules.take_selected_test(line);
        if is_selected {
            action = Keep;
        }
        // In a report, a cue is a part of the test's output.
        let may_be_start =
            matches!(action, Drop | Hide) || (action == Cue && !self.builder.has_open_record());
        if is_own_line && may_be_start && rule.starts_step() {
            self.add_start(rule, line, sink);
        }
        match action {
            Hide if rule.context > 0 => {
                self.builder.remove_context_line(sink.create_line(line), rule.context, sink)
            }
            Drop | Hide if text::is_blank(line) => {
                self.builder.remove_blank_line(sink);
                self.builder.clear_context();
            }
            Drop => {
                sink.audit.set_treatment(|| Treatment::Dropped(Some(rule.wording.clone())));
                if line.ends_with(b":") && rule.block.is_none() {
                    self.builder.remove_label(line, sink);
                } else {
                    self.builder.remove_line(false, sink);
                }
            }
            Count if is_own_line => self.count_line(id, line, rules, sink),
            Hide | Count => {
                sink.audit.stop();
                self.builder.remove_line(true, sink);
            }
            // The line that starts the block is still pending.
            Cue | Last if !is_own_line => {}
            Keep if is_selected => {
                // The cue before the line, such as `=== RUN`, is hidden as if the line were.
                self.builder.remove_line(false, sink);
                self.keep_line(rule, test_status::strip_duration(line), true, sink)
            }
            Keep => self.keep_line(rule, line, is_own_line, sink),
            _ => self.transform_line(id, line, is_own_line, rules, sink),
        }
        if is_own_line && rule.named_groups.test.is_some() && sink.end_cued_output() {
            sink.release_cued_output(rules.capture_groups(id, line).get(rule.named_groups.test));
        }
        if is_own_line && rule.starts_record() {
            self.record_rule = rule.block.as_ref().map(|_| id);
        } else if is_own_line
            && rule.block.is_some()
            && rule.action != Heading
            && !is_protected
            && !is_selected
        {
            self.block_rule = Some(id);
        }
        LineMatch {
            filter: id.filter,
            rule: Some(id.rule),
            is_removed: matches!(action, Drop | Hide | Count),
        }
    }

    /// Whether the line names something that the agent asked for or that failed, or names the passed
    /// test that printed the line before it.
    #[inline(always)]
    fn is_protected(&self, id: RuleId, line: &[u8], rules: &RuleSet) -> bool {
        let named_groups = &rules.get_rule(id).named_groups;
        let is_requested = || {
            let name = rules.capture_groups(id, line).get(named_groups.name);
            rules.has_argument(name) || self.builder.has_name_in_scope(name)
        };
        (named_groups.test.is_some() && self.builder.follows_unmatched_line())
            || (named_groups.name.is_some() && is_requested())
    }

    /// Returns whether the line is an item of the list that a line such as `got:` introduced. It is then
    /// part of that message, whatever it resembles.
    #[inline(always)]
    fn extend_introduced_list(&mut self, id: RuleId, line_number: u64) -> bool {
        let (last_number, length, rule) = &mut self.introduced_list;
        let is_item = line_number == *last_number + 1
            && *length < MAX_LIST_ITEMS
            && *rule.get_or_insert(id) == id;
        if is_item {
            (*last_number, *length) = (line_number, *length + 1);
        }
        is_item
    }

    #[inline(never)]
    fn add_start(&self, rule: &Rule, line: &[u8], sink: &mut Sink) {
        sink.steps.add_start(Start {
            line: sink.window.share(line),
            line_number: sink.line_number,
            scope: self.builder.headings.root.clone(),
            wording: rule.wording.clone(),
            following: sink.window.share(&sink.window[sink.line_end..]),
        });
    }

    /// Shows a line unchanged, because of its rule or because the policy allows nothing else.
    fn keep_line(&mut self, rule: &Rule, line: &[u8], is_own_line: bool, sink: &mut Sink) {
        self.finish_shape(sink);
        if rule.starts_record() {
            self.builder.close_record(sink);
        }
        if rule.join && is_own_line && rule.action == Action::Keep {
            self.builder.join_line(sink.create_line(line), sink);
        } else {
            self.builder.show_line(sink.create_line(line), sink);
        }
    }

    #[inline(never)]
    fn count_line(&mut self, id: RuleId, line: &[u8], rules: &RuleSet, sink: &mut Sink) {
        let rule = rules.get_rule(id);
        let Some(template) = &rule.template else { return };
        sink.audit.set_treatment(|| Treatment::Reformatted(Some(rule.wording.clone())));
        let has_groups = template.iter().any(|piece| matches!(piece, TemplatePart::Group(_)));
        let groups = if has_groups { rules.capture_groups(id, line) } else { Groups::none(line) };
        self.builder.count_line(template, &groups, sink);
    }

    /// Applies an action that may show the line, in the form that the rule gives it.
    #[inline(never)]
    fn transform_line(
        &mut self,
        id: RuleId,
        line: &[u8],
        is_own_line: bool,
        rules: &RuleSet,
        sink: &mut Sink,
    ) {
        use Action::*;
        let rule = rules.get_rule(id);
        let groups = &if is_own_line { rules.capture_groups(id, line) } else { Groups::none(line) };
        let (named_groups, mut buffer) = (&rule.named_groups, std::mem::take(&mut self.buffer));
        let text = rule.rewrite_line(groups, &mut buffer);
        let is_shortened = rule.action == Trim && !std::ptr::eq(text, line);
        let window = sink.window.clone();
        let create_line = || Line { is_shortened, ..Line::new(window.share(text), Role::Head) };
        let get_group = |index: Option<usize>| window.share(groups.get(index));
        let get_location = || {
            let [file, line, column] = named_groups.location.map(get_group);
            Location { file, line, column }
        };
        let should_join = rule.join && is_own_line;
        sink.audit.set_treatment(|| Treatment::Reformatted(Some(rule.wording.clone())));
        let is_for_shape = matches!(rule.action, Rewrite | Trim)
            && !should_join
            && rules.filters[id.filter].shape.is_some();
        if !(is_for_shape && self.try_shape(id.filter, create_line(), rules, sink)) {
            self.finish_shape(sink);
            let builder = &mut self.builder;
            match rule.action {
                Rewrite | Trim if should_join => builder.join_line(create_line(), sink),
                Once => {
                    builder.show_line(Line { visibility: Visibility::Once, ..create_line() }, sink)
                }
                Lead | Last | Leaf => {
                    builder.add_pending_line(rule.action, create_line(), rule.context, sink)
                }
                Cue => builder.open_heading(Cue, text, EndCondition::Cue, sink),
                Heading => {
                    let condition = match &rule.block {
                        Some(block) => EndCondition::Until {
                            block: block.clone(),
                            name: groups.get(named_groups.name).to_vec(),
                        },
                        None => EndCondition::Indent {
                            indent: text::measure_indent(line),
                            min_indent: None,
                        },
                    };
                    builder.open_heading(Heading, text, condition, sink);
                }
                Path => match parse_path(rule, groups, text, &rules.policy, sink) {
                    Some(path) => builder.add_path(path, line, sink),
                    None => builder.show_unmatched_line(sink.create_line(line), sink),
                },
                Place => builder.set_location(get_location(), line, sink),
                Title => builder.add_title(
                    get_group(named_groups.name),
                    create_line(),
                    should_join,
                    sink,
                ),
                Diagnostic | Failure | Mention => {
                    let get_test = || Test {
                        name: get_group(named_groups.name),
                        id: get_group(named_groups.id),
                        is_recognized: false,
                    };
                    let kind = match rule.action {
                        Diagnostic => Kind::Diagnostic(get_location()),
                        Failure => Kind::Failure(get_test()),
                        _ => Kind::Mention(get_test(), id.rule),
                    };
                    let is_in_block = self.record_rule == Some(id);
                    builder.open_record(kind, create_line(), is_in_block, sink);
                    if rule.block.is_none() {
                        builder.close_record(sink);
                    }
                }
                _ => builder.show_line(create_line(), sink),
            }
        }
        self.buffer = buffer;
    }

    /// Offers `line` to the shape of the filter at `index`, and returns whether that took it.
    #[inline(never)]
    fn try_shape(&mut self, index: usize, line: Line, rules: &RuleSet, sink: &mut Sink) -> bool {
        let (filter, policy) = (&rules.filters[index], &rules.policy);
        let Some(kind) = filter.shape else { return false };
        let among = filter.among.as_ref().filter(|_| policy.is_mixed);
        let create_shape = || shapes::create_parser(kind, &filter.omit, &rules.commands, policy);
        let is_accepted = filter
            .only
            .iter()
            .chain(among)
            .all(|pattern| pattern.is_match(&line.text))
            && self.filters[index].1.get_or_insert_with(create_shape).accepts(&line.text, policy);
        let is_active = self.active_shape.as_ref().is_some_and(|(active, _)| *active == index);
        if !(is_accepted && is_active) {
            self.finish_shape(sink);
        }
        if is_accepted && !is_active {
            self.builder.yield_to_shape(&line.text, sink);
            self.active_shape = Some((index, self.builder.headings.get_scope().clone()));
        }
        if let (Some((_, scope)), Some(shape)) = (&self.active_shape, &mut self.filters[index].1) {
            shape.push_line(line, policy, scope, sink);
        }
        is_accepted
    }

    /// Makes the active shape emit what it holds, because a line of another kind follows.
    #[inline]
    fn finish_shape(&mut self, sink: &mut Sink) {
        if let Some((filter, scope)) = self.active_shape.take()
            && let Some(shape) = &mut self.filters[filter].1
        {
            shape.finish(&scope, sink);
        }
    }
}

/// Whether `line` has a failure or warning keyword that the pattern of `rule` does not spell out.
#[inline]
fn has_unexpected_keyword(line: &[u8], rule: &Rule) -> bool {
    severity::find_keywords(line)
        .any(|(word, _)| memchr::memmem::find(rule.wording.as_bytes(), word).is_none())
}

/// Returns `None` if the match may be another command's text, or is a token that must not be split.
fn parse_path(
    rule: &Rule,
    groups: &Groups,
    rewritten: &[u8],
    policy: &Policy,
    sink: &Sink,
) -> Option<PathEntry> {
    let named_groups = &rule.named_groups;
    let path =
        if named_groups.path.is_some() { groups.get(named_groups.path) } else { groups.line };
    let (directory, name) = match groups.get(named_groups.name) {
        [] => text::split_directory(path),
        name => (path, name),
    };
    let note = if rule.template.is_some() { rewritten } else { groups.get(named_groups.note) };
    let tag = groups.get(named_groups.tag);
    let may_be_prose = policy.is_mixed && tag.is_empty() && path.contains(&b' ');
    // `key: value` can match a rule for `tag: path`.
    let may_be_value = (policy.is_mixed || policy.is_detected)
        && tag.contains(&b':')
        && !path.iter().any(|byte| b"./".contains(byte));
    let is_splittable = directory.is_empty() || clip::is_splittable_path(path);
    (is_splittable && !may_be_prose && !may_be_value).then(|| {
        let [tag, directory, name, note] =
            [tag, directory, name, note].map(|part| sink.window.share(part));
        PathEntry { tag, directory, name, note, needs_commas: policy.is_mixed }
    })
}
