//! Tests of the preview in the client's capture file while a tool runs.

use std::fs;
use std::io::Write;
use std::process::Child;

use crate::{PASSING_TESTS_SCRIPT, TestEnvironment, parse_marker_id, wait_until};

const CAPTURE_FILE: &str = "work/tasks/a.output";
const FAILURE_LINE: &str = "tests/test_cart.py::test_total FAILED";
const WARNING_LINE: &str = "UserWarning: the rate table is stale";

/// Starts `line` with its output in a capture file, as Claude Code does.
fn spawn_captured(environment: &TestEnvironment, line: &str) -> Child {
    environment.spawn_shell(&format!("mkdir -p tasks; exec >> tasks/a.output 2>&1; {line}")).0
}

fn read_capture(environment: &TestEnvironment) -> String {
    fs::read_to_string(environment.resolve_path(CAPTURE_FILE)).unwrap_or_default()
}

fn wait_for_capture(environment: &TestEnvironment, expected: &str) -> String {
    wait_until(&format!("the capture file has `{expected}`"), || {
        Some(read_capture(environment)).filter(|text| text.contains(expected))
    })
}

/// Closes the tool's stdin, waits for it, and returns the capture file.
fn finish_run(environment: &TestEnvironment, mut child: Child) -> String {
    drop(child.stdin.take());
    child.wait().unwrap();
    read_capture(environment)
}

/// Installs a `pytest` that prints a failure and a warning, and then passing tests until its stdin
/// closes.
fn create_streaming_pytest() -> TestEnvironment {
    let environment = TestEnvironment::new();
    environment.install_tool(
        "pytest",
        &format!(
            "echo '{FAILURE_LINE} [  1%]'; echo '{WARNING_LINE}'
             seq -f 'tests/test_cart.py::test_early_%g PASSED [  2%%]' 20
             while read -r -t 0.02 _; [ $? -gt 128 ]; do
                 echo \"tests/test_cart.py::test_case_$((++n)) PASSED [ 50%]\"
             done"
        ),
    );
    environment
}

#[test]
fn kept_lines_and_the_run_id_stay_visible_during_continuous_output() {
    for line in ["curt run pytest -v", "pytest -v | curt filter pytest"] {
        let environment = create_streaming_pytest();
        let child = spawn_captured(&environment, line);
        let shortened = wait_for_capture(&environment, "; curt show ");
        let stored = environment.get_stdout(&format!("curt show {}", parse_marker_id(&shortened)));
        assert!(stored.contains("test_early_7 PASSED") && !shortened.contains("test_early_7"));
        // This wait includes the flush at 3 s, where final text replaces the preview.
        wait_until("200 tests have passed", || {
            let shortened = read_capture(&environment);
            assert!(
                [FAILURE_LINE, WARNING_LINE, "curt show "]
                    .iter()
                    .all(|part| shortened.contains(part)),
                "{shortened}"
            );
            let last_case = shortened.rsplit_once("test_case_")?.1.split(' ').next()?;
            (last_case.parse::<u32>().ok()? >= 200).then_some(())
        });
        let shortened = finish_run(&environment, child);
        assert_eq!(shortened.matches(FAILURE_LINE).count(), 1, "{shortened}");
        assert!(
            !shortened.contains("still running") && shortened.lines().count() == 3,
            "{shortened}"
        );
    }
}

#[test]
fn kept_lines_and_an_id_survive_a_signal_to_curt() {
    for signal in ["TERM", "KILL"] {
        let environment = create_streaming_pytest();
        let mut child = spawn_captured(&environment, "exec curt run pytest -v");
        let _stdin = child.stdin.take();
        wait_for_capture(&environment, "; curt show ");
        environment.get_stdout(&format!("kill -{signal} {}", child.id()));
        let shortened = finish_run(&environment, child);
        assert!(
            shortened.matches(FAILURE_LINE).count() == 1 && shortened.contains(WARNING_LINE),
            "{shortened}"
        );
        assert!(
            environment
                .get_stdout(&format!("curt show {}", parse_marker_id(&shortened)))
                .contains("test_early_7")
        );
    }
}

#[test]
fn previews_do_not_change_the_final_output() {
    let get_final_output = |delay: &str| {
        let environment = TestEnvironment::with_cargo(&format!(
            "for n in $(seq 12); do
                 printf 'test cart::case_%s ... ' $n; sleep {delay}; echo ok
             done; echo 'error: bad'"
        ));
        let shortened =
            finish_run(&environment, spawn_captured(&environment, "curt run cargo test"));
        shortened.replace(parse_marker_id(&shortened), "ID")
    };
    assert_eq!(get_final_output("0.04"), get_final_output("0"));
}

#[test]
fn the_preview_ends_in_the_latest_line_and_final_text_replaces_it() {
    let environment = TestEnvironment::with_cargo(&format!(
        "{PASSING_TESTS_SCRIPT}; read -r _; echo 'error: bad'"
    ));
    let child = spawn_captured(&environment, "echo before; curt run cargo test");
    let shortened = wait_for_capture(&environment, "case_40");
    let id = parse_marker_id(&shortened);
    assert_eq!(
        shortened,
        format!(
            "before\ntest cart::case_40 ... ok\n[curt: still running; 39 lines hidden; curt show {id}]\n"
        )
    );
    assert_eq!(
        finish_run(&environment, child),
        format!("before\nerror: bad\n[curt: 40 lines hidden; curt show {id}]\n")
    );
}

#[test]
fn an_error_is_previewed_during_continuous_output() {
    let environment = TestEnvironment::with_cargo(
        "echo 'error: stuck'; yes 'test cart::case_1 ... ok' & read -r _; kill $!",
    );
    let mut child = spawn_captured(&environment, "exec curt run cargo test");
    let shortened = wait_for_capture(&environment, "still running");
    child.kill().unwrap();
    assert!(shortened.starts_with("error: stuck\n"), "{shortened}");
    finish_run(&environment, child);
}

#[test]
fn the_preview_hides_nothing_without_a_writable_store() {
    let environment = TestEnvironment::with_cargo(&format!("{PASSING_TESTS_SCRIPT}; read -r _"));
    let child = spawn_captured(&environment, "HOME=/dev/null TMPDIR=/dev/null curt run cargo test");
    assert_eq!(
        wait_for_capture(&environment, "case_40"),
        environment.get_stdout(PASSING_TESTS_SCRIPT)
    );
    assert_eq!(finish_run(&environment, child), environment.get_stdout(PASSING_TESTS_SCRIPT));
}

#[test]
fn text_from_another_writer_is_kept_and_no_preview_remains() {
    let append_server_line = |environment: &TestEnvironment| {
        let mut file =
            fs::File::options().append(true).open(environment.resolve_path(CAPTURE_FILE)).unwrap();
        file.write_all(b"from a server\n").unwrap();
    };
    // The other process writes either before or after the first preview.
    for prefix in ["echo 'from a server' >> tasks/a.output;", ""] {
        let environment = TestEnvironment::with_cargo(&format!(
            "{prefix} {PASSING_TESTS_SCRIPT}; read -r _; echo 'error: bad'"
        ));
        let child = spawn_captured(&environment, "curt run cargo test");
        let shortened = wait_for_capture(&environment, "; curt show ");
        if prefix.is_empty() {
            append_server_line(&environment);
        }
        assert_eq!(
            finish_run(&environment, child),
            format!(
                "from a server\nerror: bad\n[curt: 40 lines hidden; curt show {}]\n",
                parse_marker_id(&shortened)
            )
        );
    }
}
