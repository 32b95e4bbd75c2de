//! Splitting any runner's output into the reports of its failed tests.

use std::ops::Range;

use foldhash::HashSet;
use memchr::memmem;

use super::headers::{find_headers, find_rule_style, is_horizontal_rule};
use crate::engine::grouping::count_occurrences;
use crate::engine::template::mask_values;
use crate::engine::test_status::{
    HeaderStyle, extract_test_name, find_header_style, is_pass, is_progress_row,
};
use crate::engine::{location, severity, text};

const MAX_STYLES: usize = 24;
/// `curt show --failure` prints up to this many lines after a report that may belong to it.
const MAX_TRAILING_LINES: usize = 60;

pub struct Report {
    pub lines: Range<usize>,
    header: usize,
    /// Where the next report starts, or `MAX_TRAILING_LINES` after this one.
    limit: usize,
}

impl Report {
    /// The index of the line with the test's name. A header such as `3) Error:` is followed by it.
    pub fn find_name_line(&self, lines: &[&[u8]]) -> usize {
        let first_word = text::split_fields(extract_test_name(lines[self.header])).next();
        let has_name = first_word.is_some_and(|word| !location::is_path(word));
        self.header + usize::from(!has_name && self.lines.contains(&(self.header + 1)))
    }

    /// The indices of the lines that name the test.
    pub fn find_head_lines(&self, lines: &[&[u8]]) -> Vec<usize> {
        let closing_lines =
            self.lines.clone().filter(|&index| is_closing_line(lines[index], lines[self.header]));
        [self.header, self.find_name_line(lines)].into_iter().chain(closing_lines).collect()
    }
}

/// The reports under each header style, the most likely style first.
pub fn find_reports(lines: &[&[u8]]) -> Vec<Vec<Report>> {
    let split = |(style, headers): (HeaderStyle, Vec<usize>)| match style {
        HeaderStyle::Outline => {
            headers.into_iter().filter_map(|header| find_indented_report(lines, header)).collect()
        }
        _ => split_reports(lines, &headers),
    };
    let mut candidates: Vec<Vec<Report>> =
        find_headers(lines).into_iter().take(MAX_STYLES).map(split).collect();
    // A message may look like a header too, but the real header comes before it.
    let max_count = candidates.iter().map(Vec::len).max().unwrap_or(0);
    candidates.sort_by_key(|reports| reports.len() * 4 < max_count * 3);
    candidates
}

/// The end of the lines that are indented under `lines[header]`.
fn find_indented_end(lines: &[&[u8]], header: usize) -> usize {
    let indent = text::measure_indent(lines[header]);
    let is_under = |index: &usize| {
        text::is_blank(lines[*index]) || text::measure_indent(lines[*index]) > indent
    };
    let indented = (header + 1..lines.len()).take_while(is_under);
    indented.filter(|&index| !text::is_blank(lines[index])).last().unwrap_or(header) + 1
}

/// Any text may be an outline, so a report in one needs both a failure keyword and a location.
fn find_indented_report(lines: &[&[u8]], header: usize) -> Option<Report> {
    let end = find_indented_end(lines, header);
    let is_next_header = |index: &usize| {
        matches!(
            find_header_style(lines[*index]),
            Some(HeaderStyle::Numbered(_) | HeaderStyle::Symbol)
        )
    };
    let end = (header + 1..end).find(is_next_header).unwrap_or(end);
    let body = &lines[header + 1..end];
    (body.iter().any(|line| severity::is_failure(line))
        && body.iter().any(|line| location::find_location(line).is_some()))
    .then_some(Report { lines: header..end, header, limit: end })
}

/// The template of the first field, which corresponding lines of all the reports have in common.
fn get_line_type(line: &[u8]) -> Vec<u8> {
    let first = text::split_fields(line).next().unwrap_or_default();
    if location::find_location(first).is_some() { b"location".to_vec() } else { mask_values(first) }
}

/// Whether `line` has the verdict on the test that a header such as `[ RUN ] name` announced.
fn is_closing_line(line: &[u8], header: &[u8]) -> bool {
    text::contains(header, "RUN")
        && find_header_style(header) == Some(HeaderStyle::Run)
        && find_header_style(line).is_some()
        && text::contains_name(line, extract_test_name(header))
}

/// Whether `line` reports that the test passed which a header such as `[ RUN ] name` announced.
fn is_passing_verdict(line: &[u8], header: &[u8]) -> bool {
    text::contains(header, "RUN")
        && is_pass(line)
        && find_header_style(header) == Some(HeaderStyle::Run)
        && text::contains_name(line, extract_test_name(header))
}

fn is_evidence(line: &[u8]) -> bool {
    severity::is_failure(line) || location::find_location(line).is_some()
}

/// Whether the runner names each test after its report, which has about `report_length` lines. The
/// first header then has a report above it, and the last has none below.
fn are_headers_trailing(lines: &[&[u8]], headers: &[usize], report_length: usize) -> bool {
    let (first, last) = (headers[0], headers[headers.len() - 1]);
    let style = find_header_style(lines[first]);
    let find_evidence = |range: Range<usize>| {
        let lines = lines[range].iter().take(400);
        lines
            .filter(|line| is_evidence(line) && find_header_style(line) != style)
            .map(|line| mask_values(line))
    };
    let common_evidence: HashSet<_> = find_evidence(first..last).collect();
    let has_report = |range| find_evidence(range).any(|line| common_evidence.contains(&line));
    // In a fragment, both ends may have a report. A blank line then shows where a report ends.
    let ends_paragraph = || {
        text::is_blank(lines[first + 1])
            && !text::is_blank(lines[first - 1])
            && !is_horizontal_rule(lines[first - 1])
    };
    has_report(first.saturating_sub(report_length)..first)
        && (!has_report(last + 1..lines.len().min(last + 1 + report_length)) || ends_paragraph())
}

fn split_reports(lines: &[&[u8]], headers: &[usize]) -> Vec<Report> {
    let collect_types = |pair: &[usize]| -> HashSet<_> {
        lines[pair[0] + 1..pair[1]].iter().take(100).map(|line| get_line_type(line)).collect()
    };
    let type_counts = count_occurrences(headers.windows(2).flat_map(collect_types));
    let is_common = |line: &[u8]| {
        type_counts
            .get(&get_line_type(line))
            .is_some_and(|count| *count > 1 && count * 5 >= headers.len())
    };
    let report_length = headers.get(1).map_or(0, |second| second - headers[0] - 1);
    let is_trailing = are_headers_trailing(lines, headers, report_length);
    // If a common line precedes the first header and none like it follows the last, each header is in
    // the middle of its report. Splitting there would give a report another test's name.
    let above = lines[..headers[0]].iter().rev().take(3).find(|line| !text::is_blank(line));
    let after = lines[headers[headers.len() - 1]..].iter().take(2 * report_length + 2);
    let starts_report = |above: &&[u8]| {
        is_common(above)
            && !is_pass(above)
            && above.iter().any(u8::is_ascii_alphabetic)
            && !is_progress_row(above)
            && !after.clone().any(|line| get_line_type(line) == get_line_type(above))
    };
    if !is_trailing && above.is_some_and(starts_report) {
        return Vec::new();
    }
    let create_report = |(position, &header): (usize, &usize)| {
        let next_header = headers.get(position + 1).copied();
        let is_in_report = |&index: &usize| {
            let line = lines[index];
            let is_indented =
                !is_trailing && text::measure_indent(line) > text::measure_indent(lines[header]);
            // An uncommon line may be a message if it is near the header, or if it lies between two
            // headers and has a failure keyword.
            let is_attached = || !text::is_blank(lines[index - 1]);
            let is_near = !is_trailing && index <= header + 2 && is_attached();
            let is_between =
                if is_trailing { position > 0 } else { next_header.is_some() && is_attached() };
            text::is_blank(line)
                || (!is_pass(line)
                    && (is_indented
                        || is_near
                        || (is_between && severity::is_failure(line))
                        || is_common(line)))
        };
        let has_text = |index: &usize| !text::is_blank(lines[*index]);
        let (range, limit) = if is_trailing {
            let first = position
                .checked_sub(1)
                .map_or(header.saturating_sub(report_length), |previous| headers[previous] + 1);
            let start = (first..header).rev().take_while(is_in_report).filter(has_text).last();
            (start.unwrap_or(header)..header + 1, header + 1)
        } else {
            let find_start =
                |header: usize| header - usize::from(find_rule_style(lines, header).is_some());
            let next_start = next_header.map_or(lines.len(), find_start);
            let last = (header + 1..next_start)
                .take_while(is_in_report)
                .filter(has_text)
                .last()
                .unwrap_or(header);
            let end = (header + 1..last)
                .find(|&index| is_closing_line(lines[index], lines[header]))
                .unwrap_or(last)
                + 1;
            (
                find_start(header)..end,
                next_header.unwrap_or(lines.len()).min(end + MAX_TRAILING_LINES),
            )
        };
        let has_evidence = range.clone().any(|index| index != header && is_evidence(lines[index]));
        // A test that passes may print a line with a failure keyword too.
        let has_passed = lines[header + 1..next_header.unwrap_or(lines.len())]
            .iter()
            .any(|line| is_passing_verdict(line, lines[header]));
        (has_evidence && !has_passed).then_some(Report { lines: range, header, limit })
    };
    headers.iter().enumerate().filter_map(create_report).collect()
}

/// The line ranges of the reports of the tests called `name`, for `curt show --failure`. If there are
/// none, each line with that name, and the lines that are indented under it.
pub fn find_named_reports(name: &[u8], lines: &[&[u8]]) -> Vec<Range<usize>> {
    // A list may give a test as `file::Class::test`, while its report has only the last part.
    let last_part = memmem::rfind(name, b"::").map_or(name, |index| &name[index + 2..]);
    let has_substring = |line: &[u8]| memmem::find(line, name).is_some();
    let has_all_words = |text: &[&[u8]]| {
        text::split_fields(name).all(|word| text.iter().any(|line| text::contains_name(line, word)))
    };
    let predicates: [&dyn Fn(usize) -> bool; 4] = [
        &|index| text::contains_name(lines[index], name),
        &|index| text::contains_name(lines[index], last_part),
        &|index| has_substring(lines[index]),
        &|index| has_all_words(&lines[index..lines.len().min(index + 3)]),
    ];
    let candidates = find_reports(lines);
    let find_matching = |predicate: &dyn Fn(usize) -> bool| {
        let select = |reports: &Vec<Report>| -> Vec<_> {
            let find_range = |report: &Report| {
                let stack = find_stacked_headers(lines, report);
                let mut head_lines = (stack..report.header).chain(report.find_head_lines(lines));
                head_lines.any(predicate).then(|| stack.min(report.lines.start)..report.limit)
            };
            reports.iter().filter_map(find_range).collect()
        };
        candidates.iter().map(select).find(|ranges| !ranges.is_empty())
    };
    predicates.into_iter().find_map(find_matching).unwrap_or_else(|| {
        let mut end = 0;
        let find_block = |header: usize| {
            (header >= end && has_substring(lines[header])).then(|| {
                end = find_indented_end(lines, header);
                header..end
            })
        };
        (0..lines.len()).filter_map(find_block).collect()
    })
}

/// The index of the first of the headers that are stacked directly above that of `report`. They share
/// its body, unless that is indented under its own header.
fn find_stacked_headers(lines: &[&[u8]], report: &Report) -> usize {
    let header = lines[report.header];
    let get_form = |line| (find_header_style(line), text::measure_indent(line));
    let next = lines[report.header + 1..report.lines.end].iter().find(|line| !text::is_blank(line));
    if get_form(header).0.is_none()
        || next.is_none_or(|next| text::measure_indent(next) > text::measure_indent(header))
    {
        return report.header;
    }
    report.header
        - lines[..report.header]
            .iter()
            .rev()
            .take_while(|line| get_form(line) == get_form(header))
            .count()
}
