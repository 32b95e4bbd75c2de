//! The filters that apply to a section, and what its commands asked for.

use std::cell::Cell;
use std::rc::Rc;

use super::policy::Policy;
use crate::catalog::filter::{Filter, Rule};
use crate::catalog::matcher::{Groups, Haystack};
use crate::engine::{test_status, text};

const TEST_SELECTION_FLAGS: &[&str] = &[
    "-run",
    "--run",
    "-k",
    "-t",
    "-g",
    "--grep",
    "--filter",
    "--tests",
    "--name",
    "--testNamePattern",
];
/// Up to this many passed tests are shown because a command selected them by name.
const MAX_SELECTED_TESTS: u32 = 30;

pub struct RuleSet {
    pub filters: Vec<Rc<Filter>>,
    /// Indices into `filters`, by precedence.
    pub order: Vec<usize>,
    /// The words of each command that may have printed the lines.
    pub commands: Vec<Vec<String>>,
    pub policy: Policy,
    /// The words of the patterns with which the commands select tests, as in `-run TestCart`.
    test_patterns: Vec<String>,
    selected_test_count: Cell<u32>,
}

#[derive(Clone, Copy, PartialEq)]
pub struct RuleId {
    pub filter: usize,
    pub rule: usize,
}

impl RuleSet {
    pub fn new(commands: Vec<Vec<String>>, policy: Policy) -> Self {
        let test_patterns = commands.iter().flat_map(|words| find_test_patterns(words)).collect();
        let (filters, order, selected_test_count) = Default::default();
        Self { filters, order, commands, policy, test_patterns, selected_test_count }
    }

    pub fn get_rule(&self, id: RuleId) -> &Rule {
        &self.filters[id.filter].rules[id.rule]
    }

    /// The groups of a line that the rule has matched, if the rule uses any.
    pub fn capture_groups<'a>(&self, id: RuleId, line: &'a [u8]) -> Groups<'a> {
        let matcher = &self.filters[id.filter].patterns.matchers[id.rule];
        let uses_groups =
            self.get_rule(id).template.is_some() || !matcher.pattern.groups.is_empty();
        if uses_groups { matcher.capture_groups(line) } else { Groups::none(line) }
    }

    #[inline]
    pub fn is_in_block(&self, id: RuleId, haystack: &Haystack) -> bool {
        self.get_rule(id).block.as_ref().is_some_and(|block| block.contains_line(haystack))
    }

    /// Whether `name` is in a command's arguments. Package managers print `Flask_Login` as
    /// `flask-login`, so case and those two separators are ignored.
    pub fn has_argument(&self, name: &[u8]) -> bool {
        let normalize_byte =
            |byte: &u8| if *byte == b'_' { b'-' } else { byte.to_ascii_lowercase() };
        let normalize = |text: &[u8]| text.iter().map(normalize_byte).collect::<Vec<u8>>();
        (self.commands.iter().flat_map(|words| words.iter().skip(1)))
            .filter(|word| word.len() >= name.len())
            .any(|word| text::contains_name(&normalize(word.as_bytes()), &normalize(name)))
    }

    #[inline]
    pub fn selects_tests(&self) -> bool {
        !self.test_patterns.is_empty() && self.selected_test_count.get() < MAX_SELECTED_TESTS
    }

    /// Returns whether `line` reports a passed test that a command selected, and counts it if so.
    pub fn take_selected_test(&self, line: &[u8]) -> bool {
        // A subtest, as in `TestCart/empty`, is not selected by its parent's name.
        let name = line.rsplit(|&byte| byte == b'/').next().unwrap_or(line);
        let is_selected = self.test_patterns.iter().any(|pattern| text::contains(name, pattern))
            && test_status::is_pass(line);
        self.selected_test_count.update(|count| count + u32::from(is_selected));
        is_selected
    }
}

/// The words of the names and patterns with which a command selects tests.
fn find_test_patterns(words: &[String]) -> impl Iterator<Item = String> {
    // `cargo test` takes its pattern as an operand.
    let takes_operand = words.first().is_some_and(|program| program == "cargo");
    let is_runner = |word: &String| word.contains("test") || word.contains("jest");
    let patterns = words.windows(2).enumerate().filter_map(move |(index, pair)| {
        match pair[1].split_once('=') {
            Some((flag, pattern)) if TEST_SELECTION_FLAGS.contains(&flag) => Some(pattern),
            // For a task runner, `-t` selects targets.
            _ if pair[0] == "-t" && !words[..index].iter().any(is_runner) => None,
            _ if TEST_SELECTION_FLAGS.contains(&&pair[0][..]) => Some(&pair[1][..]),
            _ if pair[1].contains("::") => pair[1].rsplit("::").find(|part| !part.is_empty()),
            _ => (takes_operand
                && index > 0
                && !pair[1].starts_with('-')
                && (!pair[0].starts_with('-') || ["--", "--lib"].contains(&&pair[0][..])))
            .then_some(&pair[1][..]),
        }
    });
    let words = patterns.flat_map(|pattern| {
        pattern.split(|character: char| !character.is_alphanumeric() && character != '_')
    });
    words
        .filter(|word| word.len() > 3 && !["test", "tests", "Test"].contains(word))
        .map(str::to_owned)
}
