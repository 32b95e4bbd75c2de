//! The order in which candidates are chosen, and how much of the limit each priority may take.

use std::rc::Rc;

use super::candidates::{Candidate, CandidateList, RecordClass};
use super::similarity::{Similarity, measure_similarity};
use crate::engine::grouping::find_runs;
use crate::engine::record::Kind;
use crate::engine::test_status::{self, HeaderStyle, find_header_style};
use crate::engine::{location, severity, text};

/// A line is rare if at most this many have its template.
const MAX_RARE_COUNT: u32 = 3;
/// This many lines on each side of a rare failure line are its context.
const CONTEXT_LINES: usize = 2;
/// The last lines of this many failed steps of a CI log are shown.
const MAX_FAILED_STEPS: usize = 3;
/// A command's verdict is its last `VERDICT_LINES`, and any total among its last `TOTAL_SEARCH_LINES`.
const VERDICT_LINES: usize = 2;
const TOTAL_SEARCH_LINES: usize = 8;
/// This many lines at each end of a report are chosen before its other lines.
const REPORT_END_LINES: usize = 4;
/// At most this many lines before a test's verdict are attributed to that test.
const MAX_TEST_OUTPUT_LINES: usize = 6;

#[derive(Clone, Copy, PartialEq)]
enum Outcome {
    Passed,
    Failed,
}

/// What the reader wants from the output.
#[derive(Clone, Copy, PartialEq)]
pub enum Goal {
    /// Why the command failed.
    Cause,
    /// What happened. In the log of a failed job, that is how the failed step ended.
    Report,
    /// A diff, matches, paths or a document, from its start or from its outer levels.
    Answer,
}

/// From highest to lowest.
#[derive(Clone, Copy, Eq, Ord, PartialEq, PartialOrd)]
pub enum Priority {
    /// Each command's label and last lines, and the first failure.
    Verdict,
    Ending,
    Failure,
    /// The first lines after a part of an answer, such as the next commit's subject.
    Outline,
    Opening,
    /// A rare line with a failure keyword, and its context.
    Cause,
    Warning,
    /// A rare line that the host's own cut would show.
    NearEdge,
    Rare,
    /// The first line with each common template.
    Example,
    /// The rest of what the agent asked for.
    Answer,
    Repeated,
}

pub struct Ranking {
    /// The indices of the candidates, highest priority first.
    pub order: Vec<(Priority, usize)>,
    has_failure_record: bool,
    has_cause: bool,
    has_answer: bool,
}

impl Ranking {
    /// The percentage of the limit that the candidates with `priority` may take.
    pub fn get_share(&self, priority: Priority) -> usize {
        use Priority::*;
        match priority {
            Outline => 30,
            Cause | NearEdge | Rare if self.has_failure_record || self.has_answer => 10,
            Cause => 25,
            Example if self.has_failure_record || self.has_cause || self.has_answer => 4,
            Repeated if self.has_failure_record || self.has_cause => 0,
            _ => 100,
        }
    }
}

/// `limit` is the number of characters to choose, and `opening_bytes` those that are wanted from the start.
pub fn rank_candidates(
    list: &CandidateList,
    goal: Goal,
    limit: usize,
    opening_bytes: usize,
) -> Ranking {
    let candidates = &list.candidates;
    let get_class = |index: usize| candidates[index].owner.class;
    let outcomes = find_test_outcomes(candidates);
    let failures: Vec<bool> = (0..candidates.len())
        .map(|index| is_failure(candidates, index, outcomes[index], goal))
        .collect();
    let first_failure = failures.iter().position(|&is_failure| is_failure);
    let has_index = (0..candidates.len()).any(|index| get_class(index) == RecordClass::Indexed);
    let is_answer = |index: usize| {
        get_class(index) == RecordClass::Indexed
            || (goal == Goal::Answer
                && !has_index
                && (get_class(index) == RecordClass::Requested
                    || matches!(candidates[index].owner.record.kind, Kind::Verbatim)))
    };
    let is_exit_line =
        |&index: &usize| goal == Goal::Report && reports_exit_status(&candidates[index].line.text);
    let failed_steps: Vec<usize> =
        (0..candidates.len()).filter(is_exit_line).take(MAX_FAILED_STEPS).collect();
    // The start of a failed job's log is only its set-up.
    let opening_bytes = if failed_steps.is_empty() { opening_bytes.min(limit / 2) } else { 0 };
    let similarities = measure_similarity(candidates);
    let get_edge_distance = |index: usize| {
        candidates[index]
            .offset
            .min((list.total_bytes - candidates[index].offset).saturating_sub(1))
    };
    // Beside a failed test, a passed test and the lines that it printed are noise.
    let is_passed_test = |index: usize| {
        first_failure.is_some()
            && get_class(index) == RecordClass::Text
            && !failures[index]
            && outcomes[index] == Some(Outcome::Passed)
    };
    let is_cause = |index: usize| {
        similarities[index].is_failure
            && similarities[index].count <= MAX_RARE_COUNT
            && !is_answer(index)
            && !is_passed_test(index)
    };
    let classify = |index: usize| {
        let (candidate, Similarity { count, is_first, is_last, .. }) =
            (&candidates[index], similarities[index]);
        let is_outermost = if candidate.offset < list.total_bytes / 2 { is_first } else { is_last };
        let is_near_edge = get_edge_distance(index) < limit / 2 + 100;
        match get_class(index) {
            _ if is_answer(index) => Priority::Answer,
            _ if is_passed_test(index) => Priority::Repeated,
            _ if candidates.get(index + 1).map_or(0, |next| list.total_bytes - next.offset)
                < limit / 10 =>
            {
                Priority::Ending
            }
            _ if failures[index] && !candidate.is_piece => Priority::Failure,
            _ if candidate.offset < opening_bytes => Priority::Opening,
            _ if is_cause(index) => Priority::Cause,
            RecordClass::Warning => Priority::Warning,
            _ if is_near_edge && (count <= MAX_RARE_COUNT || is_outermost) => Priority::NearEdge,
            _ if count <= MAX_RARE_COUNT => Priority::Rare,
            _ if is_first => Priority::Example,
            RecordClass::Requested => Priority::Answer,
            _ => Priority::Repeated,
        }
    };
    // Each candidate's priority, and its distance from the line that it has that priority for.
    let mut priorities: Vec<(Priority, usize)> =
        (0..candidates.len()).map(|index| (classify(index), 0)).collect();
    let mut raise = |index: usize, priority: Priority, distance: usize| {
        priorities[index] = priorities[index].min((priority, distance))
    };
    let mut has_cause = false;
    for index in (0..candidates.len()).filter(|&index| is_cause(index)) {
        has_cause = true;
        for near in
            index.saturating_sub(CONTEXT_LINES)..candidates.len().min(index + CONTEXT_LINES + 1)
        {
            if candidates[near].line_number.abs_diff(candidates[index].line_number)
                <= CONTEXT_LINES as u64
                && !is_answer(near)
                && !is_passed_test(near)
            {
                raise(near, Priority::Cause, near.abs_diff(index));
            }
        }
    }
    for &exit in &failed_steps {
        let start_offset = candidates[exit].offset.saturating_sub(limit / 2 / failed_steps.len());
        let step = (0..=exit).rev().take_while(|&index| candidates[index].offset >= start_offset);
        step.for_each(|index| raise(index, Priority::Ending, exit - index));
    }
    for range in find_runs(candidates, |a, b| a.owner.command_key == b.owner.command_key) {
        let is_label =
            matches!(candidates[range.start].owner.record.kind, Kind::Raw) && range.start > 0;
        let last_lines = range
            .clone()
            .rev()
            .filter(|&index| candidates[index].ends_line && !candidates[index].line.is_blank());
        let verdict = (last_lines
            .take(TOTAL_SEARCH_LINES)
            .take_while(|&index| !is_answer(index))
            .enumerate())
        .filter(|&(position, index)| {
            position == 0
                || (position < VERDICT_LINES && !is_passed_test(index))
                || test_status::is_total(&candidates[index].line.text)
        });
        let verdict: Vec<_> = verdict.chain(is_label.then_some((0, range.start))).collect();
        verdict.into_iter().for_each(|(position, index)| raise(index, Priority::Verdict, position));
    }
    for range in find_runs(candidates, |a, b| {
        (a.owner.class == RecordClass::Indexed) == (b.owner.class == RecordClass::Indexed)
    }) {
        let lines = range
            .filter(|&index| has_index && !is_answer(index) && !candidates[index].line.is_blank());
        lines.take(2).for_each(|index| raise(index, Priority::Outline, 0));
    }
    first_failure.inspect(|&index| raise(index, Priority::Verdict, TOTAL_SEARCH_LINES));

    // A record is as rare as its rarest message line, so that distinct failures precede repeated ones.
    let mut rarities = vec![0; candidates.len()];
    // The middle of a long report follows the ends of all the others.
    let mut is_middle = vec![false; candidates.len()];
    for range in find_runs(candidates, |a, b| {
        Rc::ptr_eq(&a.owner, &b.owner)
            && matches!(a.owner.class, RecordClass::Failure | RecordClass::Warning)
    }) {
        let count = similarities[range.clone()]
            .iter()
            .map(|similarity| if similarity.is_first { 1 } else { similarity.count })
            .min();
        let count = if range.len() == 1 && priorities[range.start].0 > Priority::Warning {
            Some(similarities[range.start].count)
        } else {
            count
        };
        for index in range.start + REPORT_END_LINES..range.end.saturating_sub(REPORT_END_LINES) {
            is_middle[index] = priorities[index].0 == Priority::Failure;
        }
        rarities[range].fill(count.unwrap_or(1).ilog2() / 2);
    }
    let mut order: Vec<usize> = (0..candidates.len()).collect();
    order.sort_by_cached_key(|&index| {
        let (priority, Similarity { is_failure, .. }) = (priorities[index], similarities[index]);
        let position = match priority.0 {
            Priority::Answer if is_answer(index) => {
                (0, false, if has_index { (0, 0) } else { candidates[index].depth }, index)
            }
            Priority::Outline | Priority::Opening => (0, false, (0, 0), index),
            Priority::Failure | Priority::Warning => (rarities[index], false, (0, 0), index),
            Priority::NearEdge => (0, false, (0, get_edge_distance(index)), index),
            _ => (rarities[index], !is_failure, (0, get_edge_distance(index)), index),
        };
        (priority, is_middle[index], position)
    });
    Ranking {
        order: order.into_iter().map(|index| (priorities[index].0, index)).collect(),
        has_failure_record: first_failure.is_some(),
        has_cause: has_cause && goal == Goal::Cause,
        has_answer: (0..candidates.len()).any(is_answer),
    }
}

/// For each candidate, the outcome of the test that it belongs to, if a verdict after it gives that.
fn find_test_outcomes(candidates: &[Candidate]) -> Vec<Option<Outcome>> {
    let (mut outcomes, mut start) = (vec![None; candidates.len()], 0);
    for (index, candidate) in candidates.iter().enumerate() {
        let line = &candidate.line.text[..];
        if index > 0 && !candidates[index - 1].is_followed_by(candidate) {
            start = index;
        }
        let earliest = start.max(index.saturating_sub(MAX_TEST_OUTPUT_LINES));
        // A line such as `[ RUN ] name` starts a test.
        let find_run_line = || {
            (earliest..index).rfind(|&index| {
                find_header_style(&candidates[index].line.text) == Some(HeaderStyle::Run)
            })
        };
        if !matches!(candidate.owner.class, RecordClass::Text | RecordClass::Requested) {
            // The lines under a heading such as `=== RUN name` are the output of that test.
            let test = candidate.owner.record.get_test().filter(|test| !test.name.is_empty());
            let is_own_output = |&index: &usize| {
                let heading = &candidates[index].owner.record.scope.text;
                test.is_some_and(|test| text::contains_name(heading, &test.name))
            };
            for index in (earliest..index).filter(is_own_output) {
                outcomes[index] = Some(Outcome::Failed);
            }
            start = index + 1;
        } else if test_status::is_pass(line) {
            // Without a line that starts the test, only the previous line is known to be its output.
            outcomes[find_run_line().unwrap_or(start.max(index.saturating_sub(1)))..=index]
                .fill(Some(Outcome::Passed));
            start = index + 1;
        } else if is_failure_header(line) {
            // A verdict alone on its line follows the name and the output of its test.
            let is_unnamed = test_status::extract_test_name(line).is_empty();
            if let Some(first) = find_run_line().or(is_unnamed.then_some(earliest)) {
                outcomes[first..index].fill(Some(Outcome::Failed));
            }
            start = index + 1;
        }
    }
    outcomes
}

fn is_failure_header(line: &[u8]) -> bool {
    matches!(
        find_header_style(line),
        Some(HeaderStyle::Symbol | HeaderStyle::Verdict { is_uppercase: true })
    ) && !test_status::is_pass(line)
        && !severity::has_log_level(line)
}

/// Whether a candidate is in a failure's record, or is untyped text that reports a failure: a header such
/// as `FAIL name` with its message, or an error with a location.
fn is_failure(
    candidates: &[Candidate],
    index: usize,
    outcome: Option<Outcome>,
    goal: Goal,
) -> bool {
    let get_text = |index: usize| &candidates[index].line.text[..];
    let is_error = |line: &[u8]| {
        location::find_location(line)
            .is_some_and(|found| found.is_leading() && severity::is_failure(found.after))
    };
    let may_be_report = match candidates[index].owner.class {
        RecordClass::Failure => return true,
        RecordClass::Text => true,
        RecordClass::Requested => goal == Goal::Cause,
        RecordClass::Warning | RecordClass::Indexed => false,
    };
    let head = (index.saturating_sub(CONTEXT_LINES)..=index)
        .rfind(|&index| text::measure_indent(get_text(index)) == 0);
    may_be_report
        && (is_failure_header(get_text(index))
            || is_error(get_text(index))
            || head.is_some_and(|head| head < index && is_failure_header(get_text(head)))
            || outcome == Some(Outcome::Failed))
}

/// Whether `line` reports a failed step, as `##[error]Process completed with exit code 1.` does.
fn reports_exit_status(line: &[u8]) -> bool {
    let words: Vec<&[u8]> =
        if text::contains(line, "xit") { text::split_fields(line).collect() } else { Vec::new() };
    let is_status = |words: &[&[u8]]| {
        matches!(
            words,
            [b"exit" | b"Exit" | b"with", b"code" | b"code:" | b"status", [b'1'..=b'9', ..]]
        )
    };
    words.windows(3).any(is_status) && severity::is_failure(line)
}
