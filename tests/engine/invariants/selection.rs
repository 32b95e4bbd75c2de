//! Invariant 6: under a host limit, verdicts and distinct failures are selected first.

use std::collections::HashSet;

use proptest::prelude::*;
use proptest::sample::{Index, select};

use super::decoder::{check_visible, split_tokens};
use super::generators::{SEEDS, create_value, create_word, join_lines};
use super::{Invocation, OracleResult, assert_violation, check_cases, require};

/// The longest outputs that Claude Code does not truncate, in characters.
const FAILED_COMMAND_LIMIT: usize = 11_000;
const PASSED_COMMAND_LIMIT: usize = 30_000;

/// A runner's output templates. The placeholders are `{id}`, `{message}`, `{log}`, `{passed}` and
/// `{failed}`.
#[derive(Clone, Copy, Debug)]
struct RunnerFormat {
    command: &'static str,
    pass: &'static str,
    failure: &'static str,
    verdict: &'static str,
    /// The phrases of `verdict` that must be shown on one line.
    verdict_phrases: &'static [&'static str],
}

/// Each passing test prints a line with a word such as `error`, which is not a failure.
const FORMATS: &[RunnerFormat] = &[
    RunnerFormat {
        command: "go test -v ./...",
        pass: "=== RUN   TestShips_{id}\n{log}\n\
               --- PASS: TestShips_{id} (0.00s)",
        failure: "=== RUN   TestShips_{id}\n    post_test.go:41: {message}\n\
                  --- FAIL: TestShips_{id} (0.00s)",
        verdict: "FAIL\nFAIL\texample.com/post{passed}\t0.214s",
        verdict_phrases: &["FAIL", "post{passed}"],
    },
    RunnerFormat {
        command: "./build/post_tests",
        pass: "[ RUN      ] Ships.{id}\n{log}\n\
               [       OK ] Ships.{id} (0 ms)",
        failure: "[ RUN      ] Ships.{id}\npost_test.cc:41: Failure\n{message}\n\
                  [  FAILED  ] Ships.{id} (0 ms)",
        verdict: "[  PASSED  ] {passed} tests.\n\n {failed} FAILED TESTS",
        verdict_phrases: &["{failed} FAILED"],
    },
    RunnerFormat {
        command: "xcodebuild test -scheme Post",
        pass: "Test Case '-[PostTests test_{id}]' started.\n{log}\n\
               Test Case '-[PostTests test_{id}]' passed (0.001 seconds).",
        failure: "Test Case '-[PostTests test_{id}]' started.\n\
                  /srv/post/PostTests.swift:41: error: -[PostTests test_{id}] : {message}\n\
                  Test Case '-[PostTests test_{id}]' failed (0.002 seconds).",
        verdict: "\t Executed {passed} tests, with {failed} failures (0 unexpected) in 1.2 seconds",
        verdict_phrases: &["{passed} tests", "{failed} failures"],
    },
    RunnerFormat {
        command: "cargo test -- --nocapture --test-threads 1",
        pass: "test ships::{id} ... {log}\nok",
        failure: "test ships::{id} ... \nthread 'ships::{id}' panicked at src/post.rs:41:9:\n\
                  {message}\nFAILED",
        verdict: "\ntest result: FAILED. {passed} passed; {failed} failed; 0 ignored; 0 measured",
        verdict_phrases: &["{passed} passed", "{failed} failed"],
    },
    RunnerFormat {
        command: "verity run",
        pass: "PASS reports an error for {id} when {message}",
        failure: "FAIL ships {id}\n    {message}",
        verdict: "{passed} passed, {failed} failed",
        verdict_phrases: &["{passed} passed", "{failed} failed"],
    },
];

#[derive(Debug, Default)]
struct Expected {
    limit: usize,
    verdicts: Vec<Vec<String>>,
    /// The id and the message of each failure.
    failures: Vec<[String; 2]>,
    passing_ids: Vec<String>,
    /// Whether the failures alone may exceed `limit`, so that some may be omitted.
    may_omit_failures: bool,
}

fn check_selection(expected: &Expected, output: &str) -> OracleResult {
    let (length, limit) = (output.chars().count(), expected.limit);
    require!(length <= limit, "{length} characters exceed the limit of {limit}");
    check_visible(&expected.verdicts, output)?;
    let tokens: HashSet<_> = split_tokens(output).into_iter().collect();
    let (shown, omitted): (Vec<_>, Vec<_>) = (expected.failures.iter())
        .partition(|[id, message]| tokens.contains(id.as_str()) && output.contains(message));
    let Some(failure) = omitted.first() else { return Ok(()) };
    require!(expected.may_omit_failures && !shown.is_empty(), "the failure {failure:?} is omitted");
    let passing_id = expected.passing_ids.iter().find(|id| tokens.contains(id.as_str()));
    require!(passing_id.is_none(), "the passing test {passing_id:?} displaces {failure:?}");
    Ok(())
}

/// Returns the output of a run of `test_count` tests, and adds its ground truth to `expected`.
/// `run_index` keeps the words of different runs distinct.
fn format_run(
    format: RunnerFormat,
    (seed, run_index): (usize, usize),
    test_count: usize,
    failure_positions: &[Index],
    expected: &mut Expected,
) -> String {
    let failing: HashSet<_> = failure_positions.iter().map(|p| p.index(test_count)).collect();
    let mut lines = Vec::new();
    for index in 0..test_count {
        let [id, subject, verb, object] =
            [0, 1, 2, 3].map(|n| create_word(seed, 10_000 * run_index + 4 * index + n));
        let message =
            format!("{subject} {verb} the {object} of order {}", create_value(seed, index));
        let template = if failing.contains(&index) { format.failure } else { format.pass };
        // Vary the length and word order, so that the log lines share no template.
        let mut log_words = vec![subject, verb, object, "retrying".into(), "after".into()];
        log_words.truncate(2 + index % 4);
        let log_level = ["error", "error:", "failed", "exception", "warning:"][index % 5];
        log_words.insert(index % 3, log_level.into());
        let text = template.replace("{id}", &id).replace("{message}", &message);
        lines.push(text.replace("{log}", &log_words.join(" ")));
        if failing.contains(&index) {
            expected.failures.push([id, message]);
        } else {
            expected.passing_ids.push(id);
        }
    }
    let fill_counts = |template: &&str| {
        let text = template.replace("{passed}", &(test_count - failing.len()).to_string());
        text.replace("{failed}", &failing.len().to_string())
    };
    expected.verdicts.push(format.verdict_phrases.iter().map(fill_counts).collect());
    lines.push(fill_counts(&format.verdict));
    join_lines(lines)
}

fn create_case(
    command: String,
    input: String,
    exit_status: i32,
    expected: Expected,
) -> (Invocation, Expected) {
    let limit = if exit_status == 0 { PASSED_COMMAND_LIMIT } else { FAILED_COMMAND_LIMIT };
    let invocation = Invocation::new(command, input, exit_status);
    (Invocation { has_host_limit: true, ..invocation }, Expected { limit, ..expected })
}

fn generate_failure_positions() -> impl Strategy<Value = Vec<Index>> {
    prop::collection::vec(any::<Index>(), 1..5)
}

#[test]
fn every_verdict_and_distinct_failure_is_selected() {
    let run = (select(FORMATS), 200..300_usize, generate_failure_positions());
    let strategy = (SEEDS, prop::collection::vec(run, 1..=3), any::<bool>()).prop_map(
        |(seed, runs, has_labels)| {
            let (mut commands, mut input, mut expected) = <(Vec<_>, String, Expected)>::default();
            for (index, (format, test_count, positions)) in runs.into_iter().enumerate() {
                if has_labels {
                    commands.push(format!("echo '== suite {index} =='"));
                    input += &format!("== suite {index} ==\n");
                }
                commands.push(format.command.into());
                input += &format_run(format, (seed, index), test_count, &positions, &mut expected);
            }
            create_case(commands.join("; "), input, 1, expected)
        },
    );
    check_cases(16, strategy, check_selection);
}

#[test]
fn a_long_diff_or_search_does_not_displace_the_failures_of_a_later_command() {
    const LISTINGS: &[(&str, &str)] = &[
        (
            "grep -rn ship src",
            "src/@.rs:17:    let parcel = ship(order, \"@\", Priority::Standard);",
        ),
        (
            "git diff",
            "diff --git a/@.rs b/@.rs\n--- a/@.rs\n+++ b/@.rs\n@@ -1 +1 @@\n-let @ = ship(order);\n\
             +let @ = ship(order, Priority::Express);",
        ),
    ];
    let strategy = (SEEDS, select(LISTINGS), select(FORMATS), generate_failure_positions(), 0..2)
        .prop_map(|(seed, (listing_command, template), format, positions, exit_status)| {
            let format_item = |index: usize| {
                let word = create_word(seed, 50_000 + index);
                let parts: Vec<_> = template.split("@@").map(|p| p.replace('@', &word)).collect();
                parts.join("@@")
            };
            let mut expected = Expected::default();
            let input = join_lines((0..600).map(format_item))
                + &format_run(format, (seed, 0), 8, &positions, &mut expected);
            // The pipe makes the line's exit status 0 although tests fail.
            let pipe = if exit_status == 0 { " 2>&1 | tail -50" } else { "" };
            let command = format!("{listing_command}; {}{pipe}", format.command);
            create_case(command, input, exit_status, expected)
        });
    check_cases(16, strategy, check_selection);
}

#[test]
fn passing_tests_do_not_displace_failures_that_exceed_the_limit() {
    let positions = prop::collection::vec(any::<Index>(), 100..400);
    let strategy = (SEEDS, select(FORMATS), positions).prop_map(|(seed, format, positions)| {
        let mut expected = Expected { may_omit_failures: true, ..Expected::default() };
        let input = format_run(format, (seed, 0), 500, &positions, &mut expected);
        create_case(format.command.into(), input, 1, expected)
    });
    check_cases(16, strategy, check_selection);
}

#[test]
fn the_oracle_rejects_excess_length_omissions_and_displacement() {
    let mut expected = Expected {
        limit: 60,
        verdicts: vec![vec!["2 failed".into()]],
        failures: vec![["a".into(), "too low".into()], ["b".into(), "too high".into()]],
        passing_ids: vec!["c".into()],
        may_omit_failures: false,
    };
    let output = "FAIL a: too low\nFAIL b: too high\nPASS c\n2 failed\n";
    assert_eq!(check_selection(&expected, output), Ok(()));
    assert_violation(check_selection(&expected, &output.repeat(2)), "exceed the limit");
    assert_violation(check_selection(&expected, &output.replace("2 failed", "")), "no line shows");
    let truncated = output.replace("FAIL b: too high\n", "");
    assert_violation(check_selection(&expected, &truncated), "is omitted");
    expected.may_omit_failures = true;
    assert_violation(check_selection(&expected, &truncated), "displaces");
    assert_eq!(check_selection(&expected, &truncated.replace("PASS c\n", "")), Ok(()));
}
