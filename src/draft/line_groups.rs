//! Groups the noise lines of a sample by a pattern that matches the whole line.
//!
//! Numbers, paths and ids become wildcards. Other words stay literal, because another run could
//! print `failed` at that position. The exception is the name of a package or a passed test.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};

use super::word_patterns;

const MIN_GROUP_SIZE: usize = 5;
const MAX_WORD_COUNT: usize = 40;
const ANY_WORD: &str = r"\S+";

pub struct LineGroup<'a> {
    /// A pattern for each word.
    word_patterns: Vec<String>,
    pub lines: Vec<&'a str>,
}

/// The groups with at least `MIN_GROUP_SIZE` lines, the largest first.
pub fn group_lines<'a>(lines: impl Iterator<Item = &'a str>) -> Vec<LineGroup<'a>> {
    let mut lines_by_pattern: HashMap<Vec<String>, Vec<&str>> = HashMap::default();
    for line in lines {
        let words: Vec<_> = line.split_ascii_whitespace().collect();
        if words.len() <= MAX_WORD_COUNT {
            let name_index = find_name_index(&words);
            let build_pattern = |(index, word)| {
                if name_index == Some(index) {
                    ANY_WORD.into()
                } else {
                    word_patterns::build_word_pattern(word)
                }
            };
            lines_by_pattern
                .entry(words.into_iter().enumerate().map(build_pattern).collect())
                .or_default()
                .push(line);
        }
    }
    let common = lines_by_pattern.into_iter().filter(|(_, lines)| lines.len() >= MIN_GROUP_SIZE);
    let mut groups: Vec<_> = common
        .map(|(word_patterns, lines)| LineGroup { word_patterns, lines }.specialize_patterns())
        .collect();
    // Lines without a constant word are requested data, such as a list of files.
    groups.retain(|group| {
        group.lines.len() >= MIN_GROUP_SIZE
            && group.list_constant_words().flatten().any(is_message_word)
    });
    groups.sort_by_key(|group| (Reverse(group.lines.len()), group.lines[0]));
    groups
}

fn is_message_word(word: &str) -> bool {
    word.contains(char::is_alphabetic) || word_patterns::is_success_word(word)
}

/// The index of the package or test name in `Compiling serde v1.0.3` or `test sums ... ok`.
fn find_name_index(words: &[&str]) -> Option<usize> {
    let is_name = |index: &usize| words[*index].contains(char::is_alphabetic);
    if let Some(version_index) = words.iter().position(|word| word_patterns::is_version(word)) {
        return version_index.checked_sub(1).filter(|index| *index > 0).filter(is_name);
    }
    let pass_index = words.iter().position(|word| word_patterns::is_success_word(word))?;
    (0..pass_index).rev().find(is_name).or_else(|| (pass_index + 1..words.len()).find(is_name))
}

fn get_word(line: &str, index: usize) -> &str {
    line.split_ascii_whitespace().nth(index).unwrap_or_default()
}

impl<'a> LineGroup<'a> {
    /// Replaces the wildcard for a name or status code with its most common value, if that value
    /// dominates, and removes the lines with other values.
    fn specialize_patterns(mut self) -> Self {
        for index in 0..self.word_patterns.len() {
            let is_name = self.word_patterns[index] == ANY_WORD;
            let is_total = index > 0 && self.word_patterns[index - 1] == "of";
            if is_total
                || !(is_name || word_patterns::may_be_status_code(get_word(self.lines[0], index)))
            {
                continue;
            }
            let mut value_counts: BTreeMap<&str, usize> = BTreeMap::new();
            self.lines
                .iter()
                .for_each(|line| *value_counts.entry(get_word(line, index)).or_default() += 1);
            let Some((&most_common, &count)) =
                value_counts.iter().rev().max_by_key(|(_, count)| **count)
            else {
                continue;
            };
            let is_low_cardinality =
                value_counts.len() <= 4 && self.lines.len() >= 3 * value_counts.len();
            if is_low_cardinality || 2 * count > self.lines.len() {
                self.word_patterns[index] = word_patterns::escape_literal(most_common);
                self.lines.retain(|line| get_word(line, index) == most_common);
            }
        }
        self
    }

    /// Each word that is literal in the pattern, and `None` for each wildcard.
    pub fn list_constant_words(&self) -> impl Iterator<Item = Option<&'a str>> {
        let words = self.lines[0].split_ascii_whitespace().zip(&self.word_patterns);
        words.map(|(word, pattern)| {
            (word_patterns::escape_literal(word) == *pattern).then_some(word)
        })
    }

    /// Whether the lines report distinct items, as opposed to the progress of one operation.
    pub fn has_distinct_items(&self) -> bool {
        let strip_numbers =
            |line: &&str| line.replace(|c: char| c.is_ascii_digit() || c == ' ', "");
        self.list_constant_words().flatten().any(word_patterns::is_success_word)
            || self.lines.iter().map(strip_numbers).collect::<HashSet<_>>().len() > 1
    }

    pub fn build_line_pattern(&self) -> String {
        let has_line = |predicate: fn(&str) -> bool| self.lines.iter().any(|line| predicate(line));
        let is_padded = has_line(|line| line.trim_ascii().contains("  ") || line.contains('\t'));
        let is_indented = |line: &str| line.starts_with([' ', '\t']);
        let indent = match self.lines.iter().filter(|line| is_indented(line)).count() {
            0 => "",
            count if count == self.lines.len() => r"\s+",
            _ => r"\s*",
        };
        let suffix = if has_line(|line| line.ends_with([' ', '\t'])) { r"\s*" } else { "" };
        format!(
            "^{indent}{}{suffix}$",
            self.word_patterns.join(if is_padded { r"\s+" } else { " " })
        )
    }
}
