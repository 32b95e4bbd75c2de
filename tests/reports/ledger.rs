//! Tests of the ledger entries that real runs write.

use std::os::unix::fs::PermissionsExt;

use crate::environment::{LEDGER_PATH, TestEnvironment, format_passing_tests};

fn run_filter(environment: &TestEnvironment, line: &str, output: &str) -> String {
    let result = environment.run_curt(&["filter", "--command", line, "--exit", "0"], output);
    assert!(result.status.success() && result.stderr.is_empty());
    String::from_utf8(result.stdout).unwrap()
}

#[test]
fn parallel_runs_are_all_recorded_privately_and_without_arguments() {
    let environment = TestEnvironment::new();
    std::thread::scope(|scope| {
        for _ in 0..64 {
            scope.spawn(|| {
                run_filter(&environment, "cargo test hunter2", &format_passing_tests(100))
            });
        }
    });
    let path = environment.home.join(LEDGER_PATH);
    assert_eq!(environment.get_json(&["gain", "--project"])["total"]["runs"], 64);
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0);
    assert!(!std::fs::read_to_string(path).unwrap().contains("hunter2"));
}

#[test]
fn a_full_recall_makes_the_filter_saving_negative() {
    let environment = TestEnvironment::new();
    run_filter(&environment, "cargo test", &format_passing_tests(100));
    let get_tokens_saved =
        || environment.get_json(&["gain"])["by_filter"][0]["tokens_saved"].as_i64().unwrap();
    assert!(get_tokens_saved() > 500);
    environment.get_stdout(&["show"]);
    assert!(get_tokens_saved() < 0);
}

#[test]
fn savings_are_capped_at_the_host_output_limit() {
    let environment = TestEnvironment::new();
    run_filter(&environment, "cargo test", &format_passing_tests(100_000));
    let tokens_before = environment.get_json(&["gain"])["total"]["tokens_before"].as_u64().unwrap();
    assert!((5_000..15_000).contains(&tokens_before), "{tokens_before}");
}

#[test]
fn sandboxed_runs_are_counted_and_erased_from_outside_the_sandbox() {
    let environment = TestEnvironment::new();
    let sandbox =
        environment.home.join(format!("tmp/claude-{}", rustix::process::getuid().as_raw()));
    std::fs::create_dir(&sandbox).unwrap();
    let unwritable_home = environment.write_file("file", "");
    let mut sandboxed_command = environment.create_command(&["filter", "--command", "cargo test"]);
    sandboxed_command.env("HOME", unwritable_home).env("TMPDIR", &sandbox);
    let output =
        std::fs::File::open(environment.write_file("output", format_passing_tests(100))).unwrap();
    assert!(sandboxed_command.stdin(output).output().unwrap().status.success());
    assert_eq!(environment.get_json(&["gain"])["total"]["runs"], 1);
    environment.get_stdout(&["erase"]);
    assert_eq!(std::fs::read_dir(sandbox).unwrap().count(), 0);
}

#[test]
fn an_unwritable_ledger_does_not_affect_a_run_and_doctor_reports_it() {
    let environment = TestEnvironment::new();
    environment.write_file(format!("{LEDGER_PATH}/in-the-way"), "");
    assert!(
        run_filter(&environment, "cargo test", &format_passing_tests(100)).contains("100 passed")
    );
    assert!(
        String::from_utf8_lossy(&environment.run_curt(&["doctor"], "").stdout)
            .contains("ledger.jsonl")
    );
}
