//! The failed tests of a runner that has no filter, or whose output was cut by `tail` or `grep`.

use super::reports::{Report, find_reports};
use crate::engine::grouping::find_runs;
use crate::engine::record::{self, Kind, Line, Recognized, Record, Role, Test};
use crate::engine::test_status::{HeaderStyle, find_header_style, is_progress_row, split_header};
use crate::engine::text;

const MIN_REPORT_COUNT: usize = 3;
const MIN_SUMMARY_LINES: usize = 10;
/// A one-line failure counts as a test only if its name has one of these. Any other may be a result.
const TEST_NAME_FRAGMENTS: &[&str] = &["::", "test", "Test", "spec", "Spec", " > ", "›"];

fn create_failure(record: &Record, header: &Line, lines: Vec<Line>) -> Record {
    let name = header.text.share(split_header(&header.text).0);
    record
        .derive_record(Kind::Failure(Test { name, is_recognized: true, ..Test::default() }), lines)
}

pub fn recognize_reports(record: &Record) -> Recognized {
    if !record.origin.may_hide || record.lines.len() < 2 * MIN_REPORT_COUNT {
        return Vec::new();
    }
    let texts = record::collect_texts(&record.lines);
    let reports =
        find_reports(&texts).into_iter().next().filter(|reports| reports.len() >= MIN_REPORT_COUNT);
    let mut end = 0;
    let convert_report = |report: Report| {
        // A header directly above may share this report, and must not be left above another one.
        let is_stacked = report.lines.start > end
            && find_header_style(texts[report.lines.start]).is_some_and(|style| {
                Some(style) == find_header_style(texts[report.lines.start - 1])
            });
        (report.lines.start >= end && !is_stacked).then_some(())?;
        let head_lines = report.find_head_lines(&texts);
        let is_separator = |line: &&&[u8]| text::is_blank(line) || is_progress_row(line);
        end = report.lines.end + texts[report.lines.end..].iter().take_while(is_separator).count();
        let get_line = |index: usize| {
            let role = if head_lines.contains(&index) { Role::Head } else { Role::Body };
            Line { role, ..record.lines[index].clone() }
        };
        let (range, header) =
            (report.lines.start..end, &record.lines[report.find_name_line(&texts)]);
        Some((range.clone(), create_failure(record, header, range.map(get_line).collect())))
    };
    reports.into_iter().flatten().filter_map(convert_report).collect()
}

/// Recognises a list of lines such as `FAILED tests/cart.py::sums - assert 1 == 2`.
pub fn recognize_summary_lines(record: &Record) -> Recognized {
    let lines = &record.lines;
    if !(record.origin.may_hide || record.origin.is_picked) || lines.len() < MIN_SUMMARY_LINES {
        return Vec::new();
    }
    let is_summary_line = |index: usize| {
        let line = &lines[index].text;
        let has_body = || {
            lines.get(index + 1).is_some_and(|next| {
                text::measure_indent(&next.text) > text::measure_indent(line)
                    && find_header_style(&next.text).is_none()
            })
        };
        // Without a message, nothing shows that two tests failed alike.
        let has_name_and_message = |(name, message): (&[u8], &[u8])| {
            !message.is_empty()
                && TEST_NAME_FRAGMENTS.iter().any(|fragment| text::contains(name, fragment))
        };
        matches!(find_header_style(line), Some(HeaderStyle::Symbol | HeaderStyle::Verdict { .. }))
            && has_name_and_message(split_header(line))
            && !has_body()
    };
    let flags: Vec<bool> = (0..lines.len()).map(is_summary_line).collect();
    (find_runs(&flags, |a, b| a == b)
        .filter(|range| flags[range.start] && range.len() >= MIN_SUMMARY_LINES))
    .flatten()
    .map(|index| {
        (index..index + 1, create_failure(record, &lines[index], vec![lines[index].clone()]))
    })
    .collect()
}
