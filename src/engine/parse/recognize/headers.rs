//! The lines that may be the headers of failed tests' reports.

use foldhash::HashSet;

use crate::engine::grouping::group_by;
use crate::engine::test_status::{HeaderStyle, extract_test_name, find_header_style};
use crate::engine::text;

/// Each header style with the indices of its lines, in the order of their first. `Outline` is the
/// weakest evidence, and comes last.
pub fn find_headers(lines: &[&[u8]]) -> Vec<(HeaderStyle, Vec<usize>)> {
    let mut failed_names = HashSet::default();
    let classify_line = |index: usize| {
        let line = Some(lines[index]).filter(|line| !text::is_blank(line))?;
        let own_style =
            find_header_style(line).inspect(|_| _ = failed_names.insert(extract_test_name(line)));
        let find_outline = || {
            let next = lines[index + 1..].iter().take(2).find(|next| !text::is_blank(next))?;
            (text::measure_indent(next) > text::measure_indent(line))
                .then_some(HeaderStyle::Outline)
        };
        let style = (find_rule_style(lines, index).or(own_style))
            .or_else(|| failed_names.contains(line.trim_ascii()).then_some(HeaderStyle::Name))
            .or_else(find_outline)?;
        // Numbers are often right-aligned.
        let ignores_indent = matches!(style, HeaderStyle::Numbered(_) | HeaderStyle::UnderRule(_));
        Some((style, if ignores_indent { 0 } else { text::measure_indent(line) }, index))
    };
    let mut groups = group_by((0..lines.len()).filter_map(classify_line), |(style, indent, _)| {
        (*style, *indent)
    });
    groups.sort_by_key(|group| group[0].0 == HeaderStyle::Outline);
    groups
        .into_iter()
        .map(|group| (group[0].0, group.iter().map(|(.., index)| *index).collect()))
        .collect()
}

pub fn is_horizontal_rule(line: &[u8]) -> bool {
    line.len() >= 20 && b"-=_*".contains(&line[0]) && line.iter().all(|byte| *byte == line[0])
}

/// The style of a header under a horizontal rule. A line under a second rule is the body.
pub fn find_rule_style(lines: &[&[u8]], index: usize) -> Option<HeaderStyle> {
    let rule = lines[..index].last().filter(|above| is_horizontal_rule(above))?;
    let is_name = |line| extract_test_name(line).len() > 3;
    let follows_header =
        index >= 3 && is_horizontal_rule(lines[index - 3]) && is_name(lines[index - 2]);
    (is_name(lines[index]) && !follows_header).then_some(HeaderStyle::UnderRule(rule[0]))
}
