//! Tests that `curt explain` predicts how each command's output is processed.

use crate::environment::{TestEnvironment, format_passing_tests};

const USER_CONFIG: &str = "home/.config/curt/config.toml";

/// Returns the indented notes below `command` in `explanation`.
fn extract_notes(explanation: &str, command: &str) -> String {
    let mut lines = explanation.lines().map(|line| line.get(11..).unwrap_or_default());
    lines.find(|line| *line == command).unwrap_or_else(|| panic!("no {command} in {explanation}"));
    lines.take_while(|line| line.starts_with("  ")).collect()
}

#[test]
fn explain_reports_the_handling_of_each_command_and_its_reason() {
    let environment = TestEnvironment::new();
    environment.write_file(USER_CONFIG, "exclude_commands = ['make']\nexclude_filters = ['tsc']");
    for (line, command, expected_note) in [
        ("cd a && cargo test | tail", "cargo test | tail", "by the filter `cargo-test`"),
        ("cd a && cargo test | tail", "cd a", "kept"),
        ("cat a; echo ---; cargo test", "cat a", "exact: what `cat` prints"),
        ("cat a; echo ---; cargo test", "cargo test", "by the filter `cargo-test`"),
        ("cat a; cargo test", "cargo test", "cannot tell its output from that of `cat a`"),
        ("git status --porcelain", "git status --porcelain", "exact: with `--porcelain`"),
        ("git show HEAD:a.rs", "git show HEAD:a.rs", "exact: with `HEAD:a.rs`"),
        ("git log | jq .", "git log | jq .", "exact: what `jq` prints"),
        ("make all", "make all", "your config has `make` in `exclude_commands`"),
        ("npx tsc", "npx tsc", "your config has `tsc` in `exclude_filters`"),
        ("git diff > a.patch", "git diff", "goes to a file"),
        ("CURT=off ls; git status", "git status", "CURT=off"),
        ("docker logs -f web", "docker logs -f web", "only after it has ended"),
        ("jest --watchAll", "jest --watchAll", "only after it has ended"),
        ("jest --watchAll=false", "jest --watchAll=false", "`jest`  the general layer"),
        ("npm test", "npm test", "recognises in the output"),
        ("frob src", "frob src", "the general layer"),
        ("frob | grep x", "frob | grep x", "no line is hidden"),
        ("curt git status", "git status", "by the filter `git-status`"),
    ] {
        let explanation = environment.get_stdout(&["explain", line]);
        assert!(
            extract_notes(&explanation, command).contains(expected_note),
            "{line}\n{explanation}"
        );
    }
}

#[test]
fn a_command_is_reported_as_exact_only_if_its_output_is_unchanged() {
    let (environment, output) = (TestEnvironment::new(), format_passing_tests(100));
    environment.get_stdout(&["init"]);
    for line in [
        "cargo test",
        "cargo test --help",
        "cargo test | sed s/a/b/",
        "cargo test | sort; cat a",
        "cat a; echo running 100 tests; cargo test",
        "frob",
    ] {
        let explanation = environment.get_stdout(&["explain", line]);
        let is_changed =
            environment.pipe_to_curt(&["filter", "--command", line], &output) != output;
        assert_eq!(explanation.contains("general layer"), is_changed, "{explanation}");
        assert_eq!(explanation.contains("After run  yes"), is_changed, "{explanation}");
    }
}

#[test]
fn a_wrapped_command_is_shortened_even_in_a_line_that_reads_a_file() {
    let environment = TestEnvironment::new();
    environment.get_stdout(&["init"]);
    let explanation = environment.get_stdout(&["explain", "cargo test; cat a"]);
    assert!(
        extract_notes(&explanation, "cargo test").contains("by the filter `cargo-test`"),
        "{explanation}"
    );
    let explanation = environment.get_stdout(&["explain", "--mode", "plan", "cargo test; cat a"]);
    assert!(extract_notes(&explanation, "cargo test").contains("exact"), "{explanation}");
}

#[test]
fn explain_reports_the_filter_or_recogniser_that_matches_a_sample() {
    let environment = TestEnvironment::new();
    let diagnostics: String =
        (1..30).map(|n| format!("src/a.zig:{n}:5: warning: never used\n")).collect();
    for (line, sample, expected) in [
        ("frob", format_passing_tests(100), "the filter `cargo-test` takes 101 lines"),
        ("frob", diagnostics.clone(), "the general layer finds diagnostics"),
        ("frob", "done\n".into(), "too little to gain"),
        ("cat a", diagnostics, "nothing may change it"),
    ] {
        environment.write_file("project/sample.txt", sample);
        let explanation = environment.get_stdout(&["explain", line, "--sample", "sample.txt"]);
        assert!(explanation.contains(expected), "{explanation}");
    }
}
