//! Generates failed tests with known causes and values, and formats them as each runner does.

use proptest::prelude::*;
use proptest::sample::Index;

use super::generators::{SEEDS, create_value, create_word};

/// The exception type, message and throwing function of each cause. A value follows the message.
pub const CAUSES: [(&str, &str, &str); 3] = [
    ("AssertionError", "parcel weight should be 200 but was", "weigh"),
    ("LookupError", "no tariff is defined for zone", "find_tariff"),
    ("OverflowError", "the queue cannot hold an item of size", "enqueue"),
];
const FILE_STEMS: [&str; 4] = ["parcels", "routes", "depots", "drivers"];

#[derive(Clone, Debug)]
pub struct FailedTest {
    /// A word that occurs only in this test's name.
    pub id: String,
    /// A word that occurs only in the name of this test's file.
    pub file_stem: &'static str,
    /// An index into `CAUSES`.
    pub cause: usize,
    /// A five-digit number. No other number in a report has five digits.
    pub value: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Runner {
    Pytest,
    /// The short summary that `| tail` or `| grep FAILED` leaves of pytest's output.
    PytestSummary,
    Jest,
    Go,
    Cargo,
    Unittest,
    Unknown,
}

/// Generates tests that are sorted by file. Most have cause 0 and one common value. A few have
/// another cause, a rare value or both, and in some runs all values differ.
pub fn generate_failed_tests() -> impl Strategy<Value = Vec<FailedTest>> {
    let outliers = prop::collection::vec((any::<Index>(), 0..CAUSES.len(), 1..4_usize), 0..5);
    (SEEDS, 8..48_usize, 1..=FILE_STEMS.len(), 0..5, outliers).prop_map(
        |(seed, test_count, file_count, distribution, outliers)| {
            let create_test = |index: usize| {
                let (cause, value_index) = match distribution {
                    0 => (0, 100 + index),
                    1 => (0, 10 * (index % 2)),
                    2 => (index % 2, 10 * (index % 2)),
                    _ => (0, 0),
                };
                FailedTest {
                    id: create_word(seed, index),
                    file_stem: FILE_STEMS[index * file_count / test_count],
                    cause,
                    value: create_value(seed, value_index),
                }
            };
            let mut tests: Vec<_> = (0..test_count).map(create_test).collect();
            for (index, cause, value_index) in outliers {
                let test = index.get_mut(&mut tests);
                (test.cause, test.value) = (cause, create_value(seed, 10 * cause + value_index));
            }
            tests
        },
    )
}

impl Runner {
    pub fn get_command(self) -> &'static str {
        match self {
            Self::Pytest => "pytest -q",
            Self::PytestSummary => "pytest -q 2>&1 | tail -60",
            Self::Jest => "npx jest",
            Self::Go => "go test ./...",
            Self::Cargo => "cargo test",
            Self::Unittest => "python -m unittest",
            Self::Unknown => "verity run",
        }
    }

    pub fn get_exit_status(self) -> i32 {
        match self {
            Self::PytestSummary => 0,
            Self::Cargo => 101,
            _ => 1,
        }
    }

    /// Returns the output for `tests`. With `is_parametrised`, the tests in a file are cases of one
    /// function, and so have the same line number.
    pub fn format_run(self, tests: &[FailedTest], is_parametrised: bool) -> String {
        let (mut reports, mut index_rows, mut status_rows) = <(String, String, String)>::default();
        for (index, test) in tests.iter().enumerate() {
            let FailedTest { id, file_stem: stem, cause, value } = test;
            let (exception, text, function) = CAUSES[*cause];
            let message = format!("{text} {value}");
            let line = if is_parametrised { 12 } else { 12 + 6 * index };
            let source_line = 20 + 30 * cause;
            let format_name = |base: &str, open: &str, close: &str| match is_parametrised {
                true => format!("{base}{open}{id}{close}"),
                false => format!("{base}_{id}"),
            };
            match self {
                Self::Pytest | Self::PytestSummary => {
                    let name = format_name("test_ships", "[", "]");
                    let definition = name.split('[').next().unwrap();
                    reports += &format!(
                        "{:_^80}\n\n    def {definition}(order):\n>       {function}(order)\n\n\
                         tests/test_{stem}.py:{line}: \n{}\n\n    def {function}(order):\n\
                         >       raise {exception}(describe(order))\nE       {exception}: {message}\n\n\
                         app/core.py:{source_line}: {exception}\n",
                        format!(" {name} "),
                        "_ ".repeat(40),
                    );
                    index_rows +=
                        &format!("FAILED tests/test_{stem}.py::{name} - {exception}: {message}\n");
                }
                Self::Jest => {
                    if index == 0 || tests[index - 1].file_stem != *stem {
                        reports += &format!("FAIL test/{stem}.test.js\n");
                    }
                    reports += &format!(
                        "  ● shipping › {}\n\n    {exception}: {message}\n\n      \
                         at {function} (src/core.js:{source_line}:11)\n      \
                         at Object.<anonymous> (test/{stem}.test.js:{line}:5)\n\n",
                        format_name("ships", " to ", ""),
                    );
                }
                Self::Go => {
                    let name = format_name("TestShips", "/", "");
                    reports += &format!(
                        "--- FAIL: {name} (0.00s)\n    {stem}_test.go:{line}: {message}\n"
                    );
                }
                Self::Cargo => {
                    let name = format_name("tests::ships", "::case_", "");
                    // Without a backtrace, only a panic in the test itself names the test's file.
                    reports += &format!(
                        "---- {name} stdout ----\n\n\
                         thread '{name}' panicked at src/{stem}.rs:{line}:9:\n{message}\n\n"
                    );
                    status_rows += &format!("test {name} ... FAILED\n");
                    index_rows += &format!("    {name}\n");
                }
                Self::Unittest => {
                    let (name, parameters) = match is_parametrised {
                        true => ("test_ships".into(), format!(" (city='{id}')")),
                        false => (format!("test_ships_{id}"), String::new()),
                    };
                    reports += &format!(
                        "{}\n{}: {name} (tests.test_{stem}.Shipping.{name}){parameters}\n{}\n\
                         Traceback (most recent call last):\n  \
                         File \"/srv/post/tests/test_{stem}.py\", line {line}, in {name}\n    \
                         {function}(order)\n  \
                         File \"/srv/post/app/core.py\", line {source_line}, in {function}\n    \
                         raise {exception}(describe(order))\n{exception}: {message}\n\n",
                        "=".repeat(70),
                        if *cause == 0 { "FAIL" } else { "ERROR" },
                        "-".repeat(70),
                    );
                }
                Self::Unknown => {
                    reports += &format!(
                        "{}) Shipping::{}\n{exception}: {message}\n\n\
                         lib/core.vy:{source_line}\nspec/{stem}.vy:{line}\n\n",
                        index + 1,
                        format_name("ships", " with data set \"", "\""),
                    );
                }
            }
        }
        let count = tests.len();
        let progress = "F".repeat(count);
        match self {
            Self::Pytest => format!(
                "{progress:<73}[100%]\n{:=^80}\n{reports}{:=^80}\n{index_rows}{count} failed in 0.41s\n",
                " FAILURES ", " short test summary info "
            ),
            Self::PytestSummary => format!("{index_rows}{count} failed in 0.41s\n"),
            Self::Jest => format!("{reports}Tests:       {count} failed, {count} total\n"),
            Self::Go => format!("{reports}FAIL\nFAIL\texample.com/post\t0.012s\nFAIL\n"),
            Self::Cargo => format!(
                "running {count} tests\n{status_rows}\nfailures:\n\n{reports}\nfailures:\n{index_rows}\n\
                 test result: FAILED. 0 passed; {count} failed; 0 ignored; 0 measured; \
                 0 filtered out; finished in 0.02s\n"
            ),
            Self::Unittest => format!(
                "{progress}\n{reports}{}\nRan {count} tests in 0.031s\n\nFAILED (failures={count})\n",
                "-".repeat(70)
            ),
            Self::Unknown => format!("{reports}{count} checks, {count} failures\n"),
        }
    }
}
