//! A filter in working form: its states numbered, and its patterns ready to match.

use std::cell::OnceCell;
use std::rc::Rc;

use super::matcher::{Groups, Haystack, Matcher};
use super::set::{PatternMask, PatternSet};
use super::spec::{self, Action, ShapeKind, TemplatePart};

pub struct Filter {
    pub name: String,
    pub detect: bool,
    pub include: Vec<String>,
    pub prefix: Option<Matcher>,
    pub shape: Option<ShapeKind>,
    pub only: Option<Matcher>,
    pub among: Option<Matcher>,
    pub omit: Vec<String>,
    pub rules: Vec<Rule>,
    /// Each rule's own pattern.
    pub patterns: PatternSet,
    /// For each state, the rules that apply in it.
    states: Vec<PatternMask>,
}

pub struct Rule {
    pub action: Action,
    /// Where the rule stands in its file.
    pub line: usize,
    pub template: Option<Rc<[TemplatePart]>>,
    pub named_groups: NamedGroups,
    pub block: Option<Rc<Block>>,
    /// Whether it applies only after an earlier line has set a state.
    pub needs_state: bool,
    pub join: bool,
    pub context: usize,
    /// The words that its patterns spell out.
    pub wording: Rc<str>,
    starts_step: OnceCell<bool>,
    enter: Option<usize>,
    after: u32,
}

/// The numbers of the groups whose names mean something to an action.
pub struct NamedGroups {
    pub name: Option<usize>,
    pub id: Option<usize>,
    pub test: Option<usize>,
    /// `file`, `line` and `col`.
    pub location: [Option<usize>; 3],
    pub tag: Option<usize>,
    pub path: Option<usize>,
    pub note: Option<usize>,
}

/// The lines after a rule's own that belong to it.
pub struct Block {
    pub matcher: Matcher,
    /// True for `while`, false for `until`.
    continues: bool,
}

impl Block {
    #[inline(always)]
    pub fn contains_line(&self, haystack: &Haystack) -> bool {
        self.matcher.matches_haystack(haystack) == self.continues
    }
}

/// The state of one task in a filter.
#[derive(Clone, Default)]
pub struct FilterState {
    /// The state's number; 0 is the one without a name.
    number: usize,
    /// How often each rule with `after` has skipped a line.
    skipped_counts: Vec<u32>,
}

impl FilterState {
    pub fn is_initial(&self) -> bool {
        self.number == 0
    }
}

impl Rule {
    fn new(spec: spec::Rule, states: &[String]) -> (Self, super::pattern::Pattern) {
        let mut pattern = spec.pattern;
        let mut wording = std::mem::take(&mut pattern.wording);
        wording.extend(spec.block.iter().map(|block| block.pattern.wording.as_str()));
        let group = |name| pattern.find_group(name);
        let block = |block: spec::Block| {
            Rc::new(Block { matcher: Matcher::new(block.pattern), continues: block.continues })
        };
        let rule = Self {
            action: spec.action,
            line: spec.line,
            template: spec.to.map(Rc::from),
            named_groups: NamedGroups {
                name: group("name"),
                id: group("id"),
                test: group("test"),
                location: ["file", "line", "col"].map(group),
                tag: group("tag"),
                path: group("path"),
                note: group("note"),
            },
            block: spec.block.map(block),
            needs_state: !spec.within.is_empty() && !spec.within.contains(&String::new()),
            join: spec.join,
            context: spec.context,
            wording: wording.into(),
            starts_step: OnceCell::new(),
            enter: states.iter().position(|state| Some(state) == spec.enter.as_ref()),
            after: spec.after,
        };
        (rule, pattern)
    }

    /// The line with its match replaced by the template, unless that would make it longer.
    pub fn rewrite_line<'a>(&self, groups: &Groups<'a>, out: &'a mut Vec<u8>) -> &'a [u8] {
        let line = groups.line;
        let (Some(template), Some((start, end))) = (&self.template, groups.get_span(0)) else {
            return line;
        };
        out.clear();
        out.extend_from_slice(&line[..start]);
        for piece in template.iter() {
            match piece {
                TemplatePart::Text(text) => out.extend_from_slice(text.as_bytes()),
                TemplatePart::Group(index) => out.extend_from_slice(groups.get(*index)),
                TemplatePart::LineCount => {}
            }
        }
        out.extend_from_slice(&line[end..]);
        if out.len() > line.len() || out == line { line } else { out }
    }

    /// Whether its lines may announce the start of a step.
    #[inline]
    pub fn starts_step(&self) -> bool {
        *self.starts_step.get_or_init(|| {
            self.wording
                .as_bytes()
                .split(|byte| !byte.is_ascii_alphabetic())
                .any(super::steps::is_start_word)
        })
    }

    pub fn starts_record(&self) -> bool {
        matches!(self.action, Action::Diagnostic | Action::Failure | Action::Mention)
    }

    /// Whether the rule adds up the tool's own figures, and does not just count lines.
    pub fn is_sum(&self) -> bool {
        self.action == Action::Count
            && !self.template.as_ref().is_some_and(|to| to.contains(&TemplatePart::LineCount))
    }
}

impl Filter {
    pub fn new(spec: spec::Filter) -> Self {
        let mut names: Vec<String> = spec.iter_states().map(str::to_owned).collect();
        names.sort_unstable();
        names.dedup();
        let create_mask = |state: &String| {
            spec.rules
                .iter()
                .map(|rule| rule.within.is_empty() || rule.within.contains(state))
                .collect()
        };
        let states = names.iter().map(create_mask).collect();
        let (rules, patterns): (_, Vec<_>) =
            spec.rules.into_iter().map(|rule| Rule::new(rule, &names)).unzip();
        Self {
            name: spec.header.name,
            detect: spec.header.detect,
            include: spec.include,
            prefix: spec.prefix.map(Matcher::new),
            shape: spec.shape,
            only: spec.only.map(Matcher::new),
            among: spec.among.map(Matcher::new),
            omit: spec.omit,
            rules,
            patterns: PatternSet::new(patterns),
            states,
        }
    }

    /// The first rule that takes the line. The filter moves to the state that the rule enters.
    #[inline]
    pub fn find_rule(&self, haystack: &Haystack, state: &mut FilterState) -> Option<usize> {
        let is_ready = |index: usize| {
            let after = self.rules[index].after;
            after == 0 || {
                state.skipped_counts.resize(self.rules.len(), 0);
                state.skipped_counts[index] = state.skipped_counts[index].saturating_add(1);
                state.skipped_counts[index] > after
            }
        };
        let index = self.patterns.find(haystack, &self.states[state.number], is_ready)?;
        state.number = self.rules[index].enter.unwrap_or(state.number);
        Some(index)
    }

    /// The first rule whose pattern matches the line. Unlike `find_rule`, it does not change `state`.
    #[inline(always)]
    pub fn peek_rule(&self, haystack: &Haystack, state: &FilterState) -> Option<usize> {
        self.patterns.find(haystack, &self.states[state.number], |_| true)
    }
}
