//! Suggests rules for a sample. No suggested rule hides a line that looks like a diagnostic.

use regex::Regex;
use toml::Value;

use super::line_groups::{self, LineGroup};
use super::word_patterns;
use crate::engine;

const MAX_SUGGESTIONS: usize = 8;
const MAX_LINE_BYTES: usize = 500;
const MAX_EXAMPLE_CHARS: usize = 70;
/// Common formats of a source location before a message.
const LOCATION_PATTERNS: [&str; 3] = [
    r"^(?<file>[^\s:]+\.[A-Za-z]\w*):(?<line>\d+):(?<col>\d+):? ",
    r"^(?<file>[^\s:]+\.[A-Za-z]\w*):(?<line>\d+):? ",
    r"^(?<file>[^\s(]+\.[A-Za-z]\w*)\((?<line>\d+),(?<col>\d+)\): ",
];

pub struct RuleSuggestion {
    /// As TOML.
    pub rule: String,
    /// The number of sample lines that the rule matches.
    pub line_count: usize,
    pub example: String,
}

pub struct SampleLine<'a> {
    text: &'a str,
    /// Whether it has an error word or a source location, is a source excerpt, or is indented under
    /// such a line.
    is_diagnostic: bool,
}

/// Classifies the non-blank lines of `sample`.
pub fn classify_lines(sample: &str) -> Vec<SampleLine<'_>> {
    let (mut diagnostic_indent, mut is_in_diff) = (None, false);
    let mut classify = |text: &str| {
        let indent = text.len() - text.trim_start().len();
        is_in_diff = text.starts_with("@@ -") || (is_in_diff && text.starts_with([' ', '+', '-']));
        if diagnostic_indent.is_none_or(|parent_indent| indent <= parent_indent) {
            let is_diagnostic = engine::is_failure_or_warning(text.as_bytes())
                || engine::find_location(text.as_bytes()).is_some()
                || is_source_excerpt(text)
                || text.split_ascii_whitespace().any(word_patterns::is_warning_word);
            diagnostic_indent = is_diagnostic.then_some(indent);
        }
        is_in_diff || diagnostic_indent.is_some()
    };
    let lines = sample.lines().filter(|line| !line.trim().is_empty());
    lines.map(|text| SampleLine { text, is_diagnostic: classify(text) }).collect()
}

/// Whether `line` is a numbered source line, an annotation under one, or a stack frame.
fn is_source_excerpt(line: &str) -> bool {
    let text = line.trim_start_matches(|c: char| c.is_ascii_digit() || " \t>=".contains(c));
    ["| ", "│", ": ", "at "].iter().any(|start| text.starts_with(start))
}

fn format_example(line: &str) -> String {
    line.trim().replace(char::is_control, " ").chars().take(MAX_EXAMPLE_CHARS).collect()
}

/// The first line with an error word, and the last line.
pub fn suggest_facts(lines: &[SampleLine]) -> Vec<String> {
    let first_error = lines.iter().find(|line| engine::is_failure_or_warning(line.text.as_bytes()));
    let mut facts: Vec<_> =
        first_error.into_iter().chain(lines.last()).map(|line| format_example(line.text)).collect();
    facts.dedup();
    facts
}

pub fn suggest_rules(lines: &[SampleLine]) -> Vec<RuleSuggestion> {
    let is_readable = |text: &&str| {
        text.len() <= MAX_LINE_BYTES
            && !text.contains(|c: char| c == '\u{fffd}' || (c.is_control() && c != '\t'))
    };
    let noise_lines = lines.iter().filter(|line| !line.is_diagnostic).map(|line| line.text);
    let groups = line_groups::group_lines(noise_lines.filter(is_readable));
    let diagnostics = LOCATION_PATTERNS
        .iter()
        .filter_map(|location_pattern| suggest_diagnostic_rule(location_pattern, lines));
    let removals = groups
        .iter()
        .take(4 * MAX_SUGGESTIONS)
        .filter_map(|group| suggest_removal_rule(group, lines));
    diagnostics.chain(removals).take(MAX_SUGGESTIONS).collect()
}

/// A rule that groups the lines matching `location_pattern` by message, if there are at least
/// three.
fn suggest_diagnostic_rule(location_pattern: &str, lines: &[SampleLine]) -> Option<RuleSuggestion> {
    let regex = Regex::new(location_pattern).ok()?;
    let matching_indices: Vec<_> =
        (0..lines.len()).filter(|&index| regex.is_match(lines[index].text)).collect();
    let [first, _, _, ..] = matching_indices[..] else { return None };
    let is_indented = |line: &SampleLine| line.text.starts_with([' ', '\t']);
    let has_body =
        matching_indices.iter().any(|index| lines.get(index + 1).is_some_and(is_indented));
    let body = if has_body { r", while = '^\s'" } else { "" };
    Some(RuleSuggestion {
        rule: format!("{{ diagnostic = {}, to = ''{body} }}", Value::from(location_pattern)),
        line_count: matching_indices.len(),
        example: format_example(lines[first].text),
    })
}

/// A rule that counts or hides the lines of `group`.
fn suggest_removal_rule(group: &LineGroup, lines: &[SampleLine]) -> Option<RuleSuggestion> {
    let pattern = group.build_line_pattern();
    let regex = Regex::new(&pattern).ok()?;
    matches_only_noise(&regex, lines).then_some(())?;
    let pattern = Value::from(pattern);
    let rule = if group.has_distinct_items() {
        // In the `to` template, a `$` would refer to a capture group.
        let words = group.list_constant_words().map(|word| word.filter(|word| !word.contains('$')));
        let template_words: Vec<_> = words.map(|word| word.unwrap_or("*")).collect();
        let template = Value::from(format!("{} (${{n}} lines)", template_words.join(" ")));
        format!("{{ count = {pattern}, to = {template} }}")
    } else {
        format!("{{ hide = {pattern} }}")
    };
    Some(RuleSuggestion {
        rule,
        line_count: group.lines.len(),
        example: format_example(group.lines[0]),
    })
}

/// Whether no line that matches `pattern` is a diagnostic, and fewer than half are next to one.
fn matches_only_noise(pattern: &Regex, lines: &[SampleLine]) -> bool {
    let matching_indices: Vec<_> =
        (0..lines.len()).filter(|&index| pattern.is_match(lines[index].text)).collect();
    let is_diagnostic = |index: usize| lines.get(index).is_some_and(|line| line.is_diagnostic);
    let next_to_diagnostics = matching_indices
        .iter()
        .filter(|&&index| is_diagnostic(index.wrapping_sub(1)) || is_diagnostic(index + 1));
    // Identical lines are progress output if they are consecutive, and otherwise a message.
    let has_distinct_texts =
        matching_indices.windows(2).any(|pair| lines[pair[0]].text != lines[pair[1]].text);
    let is_consecutive = matching_indices.windows(2).any(|pair| pair[0] + 1 == pair[1]);
    !matching_indices.iter().any(|&index| is_diagnostic(index))
        && 2 * next_to_diagnostics.count() < matching_indices.len()
        && (has_distinct_texts || is_consecutive)
}
