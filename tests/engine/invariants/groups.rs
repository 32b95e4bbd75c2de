//! Invariant 1: a group states only what holds for every member.

use std::collections::BTreeSet;

use proptest::prelude::*;

use super::decoder::{Entry, contains_phrase, decode_lines, split_marker, split_tokens};
use super::failure_reports::{CAUSES, FailedTest, Runner, generate_failed_tests};
use super::{Invocation, OracleResult, assert_violation, check_property, require};

/// A value is common if at least this many tests with one cause have it.
const MIN_COMMON_COUNT: usize = 7;

/// The causes and values that some text attributes to tests.
#[derive(Clone, Default)]
struct Claim<'a> {
    causes: Vec<usize>,
    values: Vec<&'a str>,
}

impl<'a> Claim<'a> {
    fn parse(text: &'a str) -> Self {
        let is_value = |token: &&str| token.len() == 5 && token.parse::<u32>().is_ok();
        Self {
            causes: (0..CAUSES.len()).filter(|&cause| text.contains(CAUSES[cause].1)).collect(),
            values: split_tokens(text).into_iter().filter(is_value).collect(),
        }
    }

    fn is_true_of(&self, test: &FailedTest) -> bool {
        self.causes.iter().all(|cause| *cause == test.cause)
            && self.values.iter().all(|value| *value == test.value)
    }
}

/// Parses the title of a group into its member count and its description.
fn parse_group_title(text: &str) -> Option<(usize, &str)> {
    let (count, description) = text.trim_start().strip_prefix('[')?.split_once(" more ")?;
    Some((count.parse().ok()?, description))
}

/// Returns what `description` claims of a group's members. `example` is the last test shown.
fn parse_group_claim<'a>(
    description: &'a str,
    example: Option<&'a FailedTest>,
    tests: &'a [FailedTest],
) -> Option<Claim<'a>> {
    if let Some(values) = description.strip_prefix("with: ") {
        return Some(Claim::parse(values)).filter(|claim| claim.causes.len() == 1);
    }
    let is_identical = description.starts_with("with this error");
    let example = if is_identical || description.starts_with("like this") {
        example?
    } else {
        let tokens = split_tokens(description.strip_prefix("like ")?);
        tests.iter().find(|test| tokens.contains(&&*test.id))?
    };
    let values = if is_identical { vec![example.value.as_str()] } else { vec![] };
    Some(Claim { causes: vec![example.cause], values })
}

/// Returns whether `text` can be a row of a group. Jest indents its report headings too.
fn is_group_row(text: &str) -> bool {
    text.starts_with([' ', '\t']) && !text.trim().is_empty() && !text.trim().starts_with('●')
}

/// Returns the sum of the counts that `row` gives as `(N)`.
fn sum_row_counts(row: &str) -> usize {
    row.split('(').skip(1).filter_map(|part| part.split_once(')')?.0.parse::<usize>().ok()).sum()
}

/// Checks the causes, values and counts in `entries` against `tests`.
pub fn check_failure_entries(tests: &[FailedTest], entries: &[Entry]) -> OracleResult {
    // The test whose report is being read, and the claim of the group whose rows are being read.
    let (mut example, mut group) = (None::<&FailedTest>, None::<Claim>);
    // The tests whose message is printed outside a group, and those with a multi-line report.
    let (mut printed_ids, mut reported_ids) = (BTreeSet::new(), BTreeSet::new());
    // The tests named since the last message. Stacked headings share the message below them.
    let mut stacked_tests = Vec::<&FailedTest>::new();
    let mut is_body_shared = false;
    let mut grouped_counts = [0; CAUSES.len()];
    for entry in entries {
        let text = entry.get_text();
        if let Some(count) = text.strip_prefix("[shared by the ") {
            let count: usize = count.trim_end_matches(" above:]").parse().map_err(|_| text)?;
            require!(count == stacked_tests.len(), "{text:?} follows {stacked_tests:?}");
            is_body_shared = true;
            continue;
        }
        if let Some((count, description)) = parse_group_title(text) {
            let claim = parse_group_claim(description, example, tests)
                .ok_or(format!("{text:?} refers to no example"))?;
            let actual = tests.iter().filter(|test| claim.is_true_of(test)).count() - 1;
            require!(count <= actual, "{text:?} is true of only {actual} other tests");
            grouped_counts[claim.causes[0]] += count;
            group = Some(claim);
            continue;
        }
        group = group.filter(|_| is_group_row(text));
        let (tokens, claim) = (split_tokens(text), Claim::parse(text));
        let mut named: Vec<_> = tests.iter().filter(|test| tokens.contains(&&*test.id)).collect();
        let hidden_count = entry.count_lines().saturating_sub(1);
        let is_true_of = |test: &FailedTest| {
            claim.is_true_of(test) && group.as_ref().is_none_or(|group| group.is_true_of(test))
        };
        let mut candidates: Vec<_> = tests.iter().filter(|test| is_true_of(test)).collect();
        let mut claimed_count = 0;
        if group.is_some() {
            if tests.iter().any(|test| tokens.contains(&test.file_stem)) {
                candidates.retain(|test| tokens.contains(&test.file_stem));
            }
            // A row that lists several values and no test is not a claim about one set of tests.
            if !named.is_empty() || claim.values.len() <= 1 {
                claimed_count = named.len().max(sum_row_counts(text)) + hidden_count;
            }
        } else {
            example = named.last().copied().or(example);
            stacked_tests.extend(&named);
            stacked_tests.dedup_by_key(|test| &test.id);
            let is_report_body = named.is_empty();
            if is_report_body {
                named.extend(example);
                named.extend(stacked_tests.iter().filter(|_| is_body_shared));
            }
            if let Some(&cause) = claim.causes.first() {
                printed_ids.extend(named.iter().map(|test| &test.id));
                reported_ids.extend(named.iter().filter(|_| is_report_body).map(|test| &test.id));
                if stacked_tests.iter().all(|test| claim.is_true_of(test)) {
                    printed_ids.extend(stacked_tests.iter().map(|test| &test.id));
                }
                stacked_tests.clear();
                is_body_shared = false;
                grouped_counts[cause] += hidden_count;
                claimed_count = 1 + hidden_count;
            }
        }
        for test in named {
            let is_candidate = candidates.iter().any(|candidate| candidate.id == test.id);
            require!(is_candidate, "{text:?} is false of {test:?}");
        }
        let actual = candidates.len();
        require!(claimed_count <= actual, "{entry:?} is true of only {actual} tests");
    }
    for (cause, grouped_count) in grouped_counts.into_iter().enumerate() {
        let members: Vec<_> = tests.iter().filter(|test| test.cause == cause).collect();
        let count_in = |ids: &BTreeSet<_>| members.iter().filter(|t| ids.contains(&t.id)).count();
        let (actual, message) = (members.len(), CAUSES[cause].1);
        require!(actual == 0 || count_in(&printed_ids) > 0, "{message:?} has no example");
        // A one-line summary of a test may repeat a member of a group, so the total is a range.
        let total =
            grouped_count + count_in(&reported_ids)..=grouped_count + count_in(&printed_ids);
        require!(total.contains(&actual), "{message:?} is counted {total:?} times, not {actual}");
    }
    check_files_and_rare_values(tests, entries)
}

fn check_files_and_rare_values(tests: &[FailedTest], entries: &[Entry]) -> OracleResult {
    let is_shown = |phrase| entries.iter().any(|entry| contains_phrase(entry.get_text(), phrase));
    let count_value = |value: &str| tests.iter().filter(|test| test.value == value).count();
    for test in tests {
        require!(is_shown(test.file_stem), "the file of {test:?} is not named");
        let has_common_value = tests.iter().any(|other| {
            other.cause == test.cause && count_value(&other.value) >= MIN_COMMON_COUNT
        });
        let is_rare = has_common_value && count_value(&test.value) <= 2;
        require!(!is_rare || is_shown(&test.value), "the rare value of {test:?} is not shown");
    }
    Ok(())
}

fn check_failures(tests: &[FailedTest], output: &str) -> OracleResult {
    check_failure_entries(tests, &decode_lines(&split_marker(output)?.0)?)
}

fn check_runner(runner: Runner) {
    let strategy = (generate_failed_tests(), any::<bool>()).prop_map(|(tests, is_parametrised)| {
        let input = runner.format_run(&tests, is_parametrised);
        (Invocation::new(runner.get_command(), input, runner.get_exit_status()), tests)
    });
    check_property(strategy, |tests, output| check_failures(tests, output));
}

#[test]
fn pytest_groups_are_true_of_every_member() {
    check_runner(Runner::Pytest);
}

#[test]
fn pytest_summary_groups_are_true_of_every_member() {
    check_runner(Runner::PytestSummary);
}

#[test]
fn jest_groups_are_true_of_every_member() {
    check_runner(Runner::Jest);
}

#[test]
fn go_test_groups_are_true_of_every_member() {
    check_runner(Runner::Go);
}

#[test]
fn cargo_test_groups_are_true_of_every_member() {
    check_runner(Runner::Cargo);
}

#[test]
fn unittest_groups_are_true_of_every_member() {
    check_runner(Runner::Unittest);
}

#[test]
fn unknown_runner_groups_are_true_of_every_member() {
    check_runner(Runner::Unknown);
}

#[test]
fn the_oracle_rejects_false_values_counts_and_omissions() {
    let create_test = |index: usize| FailedTest {
        id: format!("t{index}"),
        file_stem: if index == 7 { "routes" } else { "parcels" },
        cause: 0,
        value: if index == 8 { "40300" } else { "50000" }.into(),
    };
    let tests: Vec<_> = (0..9).map(create_test).collect();
    let output = "FAIL t0 parcels.py\nparcel weight should be 200 but was 50000\n\
                  [7 more with this error; see below]\n parcels.py t* (6)\n routes.py t7\n\
                  [1 more like this, with other values; see below]\n parcels.py t8: 40300\n\
                  [curt: 16 lines hidden]\n";
    assert_eq!(check_failures(&tests, output), Ok(()));
    for (original, replacement, expected) in [
        ("was 50000", "was 40300", "is false of"),
        ("[7 more", "[8 more", "true of only 7 other tests"),
        ("[7 more", "[6 more", "is counted 8..=8 times, not 9"),
        ("t* (6)", "t8", "is false of"),
        ("t* (6)", "t* (8)", "true of only 7 tests"),
        ("routes.py t7", "parcels.py t7", "is false of"),
        ("t8: 40300", "t8: 50000", "is false of"),
        ("t8: 40300", "t8: 40300 [+3 similar]", "true of only 1 tests"),
        ("t8: 40300", "t8", "the rare value"),
        ("with this error", "with: parcel weight should be 200 but was 40300", "true of only 0"),
        ("like this", "like t9", "refers to no example"),
        ("parcels.py\nparcel", "parcels.py\n[shared by the 2 above:]\nparcel", "follows"),
        ("FAIL t0 parcels.py\n", "FAIL t8\nFAIL t0\n[shared by the 2 above:]\n", "is false of"),
        (" routes.py t7\n", "", "is not named"),
        ("parcel weight should be 200 but was", "no tariff is defined for zone", "is false of"),
        ("parcel weight should be 200 but was", "", "has no example"),
    ] {
        assert_violation(check_failures(&tests, &output.replace(original, replacement)), expected);
    }
}
