//! Seeded black-box property tests, with one module for each invariant of the engine.
//!
//! Each generator records the ground truth of its input, and each oracle compares the output with
//! that record. The oracles share no logic, word list or pattern with `src/`. Each has unit tests
//! that give it a true output and false ones.

mod decoder;
mod failure_reports;
mod generators;

mod answers;
mod groups;
mod reversibility;
mod scopes;
mod selection;
mod unfinished;

use curt::catalog::Catalog;
use curt::catalog::custom::CustomFilterFile;
use curt::engine::plan::Plan;
use curt::stream::{replay, replay_chunks};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestError, TestRunner};

const CASE_COUNT: u32 = 96;
/// No default host limit applies to an input of at most this size.
const SHORT_INPUT_BYTES: usize = 10_000;

/// `Err` describes how an output violates an invariant.
type OracleResult = Result<(), String>;

/// One shell call, as the engine receives it.
#[derive(Clone, Debug, Default)]
struct Invocation {
    command: String,
    input: String,
    exit_status: i32,
    /// Whether Claude Code's default output limits apply.
    has_host_limit: bool,
    /// The TOML source of a user's filter.
    user_filter: Option<&'static str>,
}

impl Invocation {
    fn new(command: impl Into<String>, input: String, exit_status: i32) -> Self {
        Self { command: command.into(), input, exit_status, ..Self::default() }
    }
}

/// Returns the text that the agent reads. No other function in these tests calls into `src/`.
fn run_engine(invocation: &Invocation) -> String {
    let Invocation { command, input, exit_status, has_host_limit, user_filter } = invocation;
    let mut catalog = Catalog::default();
    if let Some(source) = user_filter {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("user.toml");
        std::fs::write(&path, source).unwrap();
        catalog.prepend_files(CustomFilterFile::read(path).into_iter().collect());
        assert_eq!(catalog.list_problems(), [""; 0]);
    }
    // An exit status enables the host limit, so omit it if `input` is long enough to reach that.
    let output = if *has_host_limit || input.len() <= SHORT_INPUT_BYTES {
        replay(&catalog, command, Some(*exit_status), input.as_bytes()).shown
    } else {
        replay_chunks(&catalog, Plan::from_line(command, &catalog), None, [input.as_bytes()], false)
            .0
    };
    String::from_utf8(output).unwrap()
}

/// Asserts that `oracle` accepts the engine's output for `case_count` cases. `strategy` generates
/// an invocation with its ground truth.
fn check_cases<T: std::fmt::Debug>(
    case_count: u32,
    strategy: impl Strategy<Value = (Invocation, T)>,
    oracle: impl Fn(&T, &str) -> OracleResult,
) {
    let mut runner = TestRunner::new(Config {
        cases: case_count,
        max_shrink_iters: case_count,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..Config::default()
    });
    let result = runner.run(&strategy, |(invocation, expected)| {
        // The input is a true output, unless it exceeds a host limit.
        if !invocation.has_host_limit || invocation.input.len() <= SHORT_INPUT_BYTES {
            oracle(&expected, &invocation.input).expect("the oracle rejected the unchanged input");
        }
        oracle(&expected, &run_engine(&invocation)).map_err(TestCaseError::fail)
    });
    if let Err(TestError::Fail(violation, (invocation, _))) = &result {
        let Invocation { command, input, exit_status, .. } = invocation;
        let output = run_engine(invocation);
        panic!(
            "{violation}\n$ {command} (exit {exit_status})\n\
             --- input\n{input:.12000}\n--- output\n{output}"
        );
    }
    result.unwrap();
}

/// Calls `check_cases` with `CASE_COUNT`.
fn check_property<T: std::fmt::Debug>(
    strategy: impl Strategy<Value = (Invocation, T)>,
    oracle: impl Fn(&T, &str) -> OracleResult,
) {
    check_cases(CASE_COUNT, strategy, oracle);
}

/// Returns `Err` with the formatted message unless the condition holds.
macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        let is_satisfied: bool = $condition;
        if !is_satisfied {
            return Err(format!($($message)+));
        }
    };
}
use require;

/// Asserts that `result` is a violation whose description contains `expected`.
#[track_caller]
fn assert_violation(result: OracleResult, expected: &str) {
    let violation = result.expect_err("the oracle accepted a false output");
    assert!(violation.contains(expected), "expected {expected:?} in {violation:?}");
}
