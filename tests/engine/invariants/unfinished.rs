//! Invariant 5: a step or test that starts and never finishes is shown.

use std::ops::Range;

use proptest::prelude::*;
use proptest::sample::{Index, select};

use super::decoder::{contains_phrase, decode_lines, split_marker};
use super::generators::{SEEDS, create_word};
use super::{Invocation, OracleResult, assert_violation, check_cases, require};

/// A tool's output for one step. In `start` and `end`, `@` is the step's name and `$` its number.
#[derive(Clone, Copy, Debug)]
struct StepFormat {
    command: &'static str,
    start: &'static str,
    end: &'static str,
    /// A word that occurs in `end` and not in `start`.
    end_word: &'static str,
    /// Whether other steps can start or end while one is running.
    is_concurrent: bool,
}

const fn create_format(fields: [&'static str; 4], is_concurrent: bool) -> StepFormat {
    let [command, start, end, end_word] = fields;
    StepFormat { command, start, end, end_word, is_concurrent }
}

const TEST_FORMATS: &[StepFormat] = &[
    create_format(
        ["go test -v ./...", "=== RUN   TestShips_@\n", "--- PASS: TestShips_@ (0.01s)\n", "PASS"],
        true,
    ),
    create_format(
        [
            "swift test",
            "◇ Test ships_@() started.\n",
            "✔ Test ships_@() passed after 0.002 seconds.\n",
            "passed",
        ],
        true,
    ),
    create_format(
        [
            "ctest -j8",
            "      Start $: ships_@\n",
            "$/900 Test #$: ships_@ ..........   Passed    0.01 sec\n",
            "Passed",
        ],
        true,
    ),
    create_format(
        ["./build/post_tests", "[ RUN      ] Ships.@\n", "[       OK ] Ships.@ (1 ms)\n", "OK"],
        false,
    ),
    create_format(["cargo test -- --test-threads 1", "test ships::@ ... ", "ok\n", "ok"], false),
    create_format(["pytest -v", "tests/test_post.py::test_@ ", "PASSED [ 50%]\n", "PASSED"], false),
];

const STEP_FORMATS: &[StepFormat] = &[
    create_format(
        [
            "docker compose up -d",
            " Container post-@-1  Starting\n",
            " Container post-@-1  Started\n",
            "Started",
        ],
        true,
    ),
    create_format(["docker build .", "#$ [@ 2/2] RUN make\n", "#$ DONE 0.4s\n", "DONE"], true),
    create_format(
        [
            "pulumi up --yes",
            " +  aws:sqs:Queue @ creating (0s) \n",
            " +  aws:sqs:Queue @ created (2s) \n",
            "created",
        ],
        true,
    ),
    create_format(
        [
            "terraform apply -auto-approve",
            "aws_sqs_queue.@: Creating...\n",
            "aws_sqs_queue.@: Creation complete after 2s [id=q$]\n",
            "complete",
        ],
        true,
    ),
    create_format(
        ["batchctl run", "Starting job @\n", "Finished job @ in 12ms\n", "Finished"],
        true,
    ),
    create_format(
        [
            "batchctl run",
            "09:14:02 INFO task @ started\n",
            "09:14:03 INFO task @ finished\n",
            "finished",
        ],
        true,
    ),
];

#[derive(Debug)]
struct UnfinishedSteps {
    names: Vec<String>,
    end_word: &'static str,
}

fn check_unfinished(expected: &UnfinishedSteps, output: &str) -> OracleResult {
    let entries = decode_lines(&split_marker(output)?.0)?;
    for name in &expected.names {
        let lines = entries.iter().map(|entry| entry.get_text());
        let lines: Vec<_> = lines.filter(|line| contains_phrase(line, name)).collect();
        require!(!lines.is_empty(), "the unfinished step {name} is not shown");
        let is_finished = lines.iter().any(|line| contains_phrase(line, expected.end_word));
        require!(!is_finished, "the unfinished step {name} is shown as finished");
    }
    Ok(())
}

/// Generates runs that are killed or crash. Steps start in batches of `batch_size`, and then end.
fn generate_runs(
    formats: &'static [StepFormat],
    step_counts: Range<usize>,
) -> impl Strategy<Value = (Invocation, UnfinishedSteps)> {
    let positions = prop::collection::vec(any::<Index>(), 1..3);
    let termination = select(&[(124, ""), (137, "Killed\n"), (139, "Segmentation fault\n")][..]);
    (SEEDS, select(formats), step_counts, 1..12_usize, positions, termination).prop_map(
        |(seed, format, step_count, batch_size, positions, (exit_status, last_line))| {
            let (batch_size, unfinished) = match format.is_concurrent {
                true => (batch_size, positions.iter().map(|p| p.index(step_count)).collect()),
                false => (1, vec![step_count - 1]),
            };
            let format_step = |template: &str, index: usize| {
                template
                    .replace('@', &create_word(seed, index))
                    .replace('$', &(index + 1).to_string())
            };
            let mut input = String::new();
            for batch in (0..step_count).collect::<Vec<_>>().chunks(batch_size) {
                input.extend(batch.iter().map(|&index| format_step(format.start, index)));
                let finished = batch.iter().filter(|index| !unfinished.contains(index));
                input.extend(finished.map(|&index| format_step(format.end, index)));
            }
            let invocation = Invocation::new(format.command, input + last_line, exit_status);
            let names = unfinished.iter().map(|&index| create_word(seed, index)).collect();
            (
                Invocation { has_host_limit: true, ..invocation },
                UnfinishedSteps { names, end_word: format.end_word },
            )
        },
    )
}

#[test]
fn an_unfinished_test_is_shown() {
    check_cases(128, generate_runs(TEST_FORMATS, 8..70), check_unfinished);
}

#[test]
fn an_unfinished_step_is_shown() {
    check_cases(128, generate_runs(STEP_FORMATS, 8..70), check_unfinished);
}

#[test]
fn an_unfinished_test_is_shown_in_output_above_the_host_limit() {
    check_cases(32, generate_runs(TEST_FORMATS, 400..700), check_unfinished);
}

#[test]
fn the_oracle_rejects_a_hidden_or_falsely_finished_step() {
    let expected = UnfinishedSteps { names: vec!["beta".into()], end_word: "done" };
    assert_eq!(check_unfinished(&expected, "alpha done\nbeta started\n"), Ok(()));
    assert_violation(check_unfinished(&expected, "alpha started [+1 similar]\n"), "is not shown");
    assert_violation(check_unfinished(&expected, "alpha, beta done\n"), "shown as finished");
}
