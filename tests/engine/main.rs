//! The engine and the built-in filters, without a process.

mod failure_groups;
mod filter_language;
mod fixtures;
mod harness;
mod host_limit;
mod invariants;
mod mutated_fixtures;
mod plans;
mod portable_paths;
mod properties;
mod recognizers;
mod redaction;
mod shapes;
mod snapshots;
mod structure;

use curt::catalog::Catalog;
use curt::stream::replay;

/// Returns the text that the agent reads if `command` prints `raw` and exits with `exit_status`.
fn shorten_output(command: &str, exit_status: i32, raw: &str) -> String {
    String::from_utf8(replay(&Catalog::default(), command, Some(exit_status), raw.as_bytes()).shown)
        .unwrap()
}

/// Returns `count` lines, each formatted from its index.
fn generate_lines(count: usize, format_line: impl Fn(usize) -> String) -> String {
    (0..count).map(|index| format_line(index) + "\n").collect()
}

fn generate_compile_lines(count: usize) -> String {
    generate_lines(count, |index| format!("   Compiling crate{index} v1.0.{index}"))
}

fn get_fixture_directory() -> std::path::PathBuf {
    std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures")
}

fn read_filter_fixtures() -> Vec<curt::fixture::Fixture> {
    curt::fixture::Fixture::read_all(&get_fixture_directory()).unwrap()
}

/// The directory of the fixtures for tools that have no filter.
fn get_unfiltered_directory() -> std::path::PathBuf {
    std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/engine/unfiltered")
}

/// Reads the fixtures of the filters, and those of the tools that have no filter.
fn read_all_fixtures() -> Vec<curt::fixture::Fixture> {
    let unfiltered = curt::fixture::Fixture::read_all(&get_unfiltered_directory()).unwrap();
    read_filter_fixtures().into_iter().chain(unfiltered).collect()
}
