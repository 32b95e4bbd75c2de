//! Runs of lines that add little: repeats, passed tests, library frames, recursion and captured logs.
//! The first line of a run is kept, with a count of the others.

use std::ops::Range;

use super::logs::{Entry, reduce_entries};
use crate::engine::grouping::find_runs;
use crate::engine::log_entry::find_leveled_entries;
use crate::engine::record::{GroupKind, Kind, Line, Record, Role};
use crate::engine::template::mask_values;
use crate::engine::test_status::{is_pass, is_total};
use crate::engine::{location, text};

/// Repeats of a line are counted if they take this many bytes.
const MIN_REPEATED_BYTES: usize = 100;
const MIN_PASS_COUNT: usize = 8;
/// The longest cycle of functions that is detected as a recursion.
const MAX_CYCLE_LENGTH: usize = 4;

/// Ranges of lines in ascending order, each with its replacement.
type Edits = Vec<(Range<usize>, Vec<Line>)>;
type FindEdits = fn(&[Line]) -> Edits;

pub fn remove_noise(records: &mut [Record], is_thorough: bool, found: &mut Vec<&'static str>) {
    let has_tests = is_thorough && has_passed_tests(records);
    for record in
        records.iter_mut().filter(|record| record.origin.may_hide && record.lines.len() > 2)
    {
        let is_text = matches!(record.kind, Kind::Text);
        let is_report = matches!(
            record.kind,
            Kind::Failure(_)
                | Kind::Diagnostic(_)
                | Kind::LogEntry
                | Kind::Group(GroupKind::Diagnostics)
        );
        let passes: [(_, bool, FindEdits); _] = [
            ("repeated lines", is_text, find_repeats),
            ("stack traces", is_thorough && (is_text || is_report), find_trace_noise),
            ("passed tests", has_tests && is_text && record.origin.is_unknown, find_passes),
            ("a log", is_thorough && matches!(record.kind, Kind::Failure(_)), find_captured_logs),
        ];
        for (name, _, find_edits) in passes.into_iter().filter(|(_, is_enabled, _)| *is_enabled) {
            let edits = find_edits(&record.lines);
            if !edits.is_empty() {
                record.lines = apply_edits(std::mem::take(&mut record.lines), edits);
                found.push(name);
            }
        }
    }
}

fn apply_edits(lines: Vec<Line>, edits: Edits) -> Vec<Line> {
    let (mut lines, mut output, mut end) = (lines.into_iter(), Vec::new(), 0);
    for (range, replacement) in edits {
        output.extend(lines.by_ref().take(range.start - end));
        lines.by_ref().take(range.len()).for_each(drop);
        output.extend(replacement);
        end = range.end;
    }
    output.extend(lines);
    output
}

fn count_run(lines: &[Line], range: Range<usize>, description: &str) -> (Range<usize>, Vec<Line>) {
    let mut first = lines[range.start].clone();
    first.append_text(format!(" [+{} {description}]", range.len() - 1).as_bytes());
    (range, vec![first])
}

fn find_repeats(lines: &[Line]) -> Edits {
    let is_long = |range: &Range<usize>| {
        range.len() > 1
            && !lines[range.start].is_blank()
            && (range.len() - 1) * (lines[range.start].text.len() + 1) >= MIN_REPEATED_BYTES
    };
    let runs = find_runs(lines, |first, second| text::is_equal(&first.text, &second.text));
    runs.filter(is_long).map(|range| count_run(lines, range, "same")).collect()
}

/// Whether there are many passed tests and a total. Without one, such lines may be a checklist.
fn has_passed_tests(records: &[Record]) -> bool {
    let texts = || records.iter().filter(|record| matches!(record.kind, Kind::Text));
    let unknown_lines =
        texts().filter(|record| record.origin.is_unknown).flat_map(|record| &record.lines);
    unknown_lines.filter(|line| is_pass(&line.text)).nth(MIN_PASS_COUNT - 1).is_some()
        && texts()
            .flat_map(|record| &record.lines)
            .rev()
            .any(|line| is_total(&line.text) && !is_pass(&line.text))
}

fn find_passes(lines: &[Line]) -> Edits {
    let is_skipped = |line: &[u8]| {
        ["SKIP", "SKIPPED", "skip", "skipped", "TODO"]
            .iter()
            .any(|word| text::contains_name(line, word.as_bytes()))
    };
    let flags: Vec<bool> =
        lines.iter().map(|line| is_pass(&line.text) && !is_skipped(&line.text)).collect();
    let runs =
        find_runs(&flags, |a, b| a == b).filter(|range| flags[range.start] && range.len() > 2);
    runs.map(|range| count_run(lines, range, "similar")).collect()
}

/// Finds the log that a runner captured from a failed test.
fn find_captured_logs(lines: &[Line]) -> Edits {
    let ranges = find_leveled_entries(lines).unwrap_or_default();
    let reduce_run = |run: &[(Range<usize>, bool)]| {
        let entries = run.iter().map(|(range, _)| Entry::new(lines[range.clone()].to_vec()));
        let reduced = reduce_entries(entries.collect(), 1).into_iter().flat_map(Entry::into_lines);
        (run[0].0.start..run[run.len() - 1].0.end, reduced.collect())
    };
    ranges.chunk_by(|a, b| a.1 == b.1).filter(|run| run[0].1).map(reduce_run).collect()
}

/// Finds the middle of a recursion, and runs of library frames.
fn find_trace_noise(lines: &[Line]) -> Edits {
    let frames: Vec<_> = lines.iter().map(|line| parse_frame(&line.text)).collect();
    let (mut edits, mut start) = (Edits::new(), 0);
    while start < lines.len() {
        let library_count =
            frames[start..].iter().take_while(|frame| matches!(frame, Some((_, true)))).count();
        let recursion = (1..=MAX_CYCLE_LENGTH).find_map(|cycle| {
            let pairs = frames[start..].iter().zip(frames.get(start + cycle..)?);
            let repeat_count =
                pairs.take_while(|(first, second)| first.is_some() && first == second).count();
            (repeat_count >= 5 * cycle).then_some((cycle, repeat_count + cycle))
        });
        if library_count > 2 {
            edits.push(count_run(lines, start..start + library_count, "library frames"));
            start += library_count;
        } else if let Some((cycle, length)) = recursion {
            // The first two cycles and the last show how the arguments change.
            let hidden = start + 2 * cycle..start + length - cycle;
            let indent = &lines[start].text[..text::measure_indent(&lines[start].text)];
            let note =
                [indent, format!("[{} more frames like these]", hidden.len()).as_bytes()].concat();
            edits.push((hidden, vec![Line::build(note, Role::Body, 0)]));
            start += length;
        } else {
            start += 1;
        }
    }
    edits
}

/// For a stack frame, a hash that is equal for its repeats, and whether it is in a library.
fn parse_frame(line: &[u8]) -> Option<(u64, bool)> {
    let content = line.trim_ascii_start();
    let has_frame_prefix = text::starts_with_any(content, &["at ", "by ", "from ", "#"]);
    (has_frame_prefix || content.len() < line.len()).then_some(())?;
    let found = location::find_location(line)?;
    // Any other text after a location is a message.
    let has_no_message =
        found.after.len() < 2 || text::starts_with_any(found.after, &[":in ", ": in "]);
    (has_frame_prefix || (has_no_message && text::split_fields(found.before).count() <= 3)).then(
        || (text::hash((mask_values(found.before), found.file, found.line)), found.is_library()),
    )
}
