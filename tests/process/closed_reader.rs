//! Tests of unbounded output and of readers that exit early.

use crate::TestEnvironment;

const INFINITE_TESTS_SCRIPT: &str = "exec yes 'test cart::case_1 ... ok'";

/// Creates an environment in which `cargo` runs `cargo_script`. It has a `with-timeout` wrapper,
/// because macOS has no `timeout`.
fn create_environment(cargo_script: &str) -> TestEnvironment {
    let environment = TestEnvironment::with_cargo(cargo_script);
    environment.install_tool("with-timeout", r#"exec perl -e 'alarm 60; exec @ARGV' "$@""#);
    environment
}

#[test]
fn unbounded_output_reaches_head_and_ends_with_sigpipe() {
    let environment = create_environment("");
    let shortened =
        environment.get_stdout("with-timeout curt run yes | head -1; echo ${PIPESTATUS[0]}");
    assert!(shortened.starts_with('y') && shortened.ends_with("\n141\n"), "{shortened}");
    let shortened =
        environment.get_stdout("yes | with-timeout curt filter | head -1; echo ${PIPESTATUS[@]}");
    assert!(shortened.starts_with('y') && shortened.ends_with("\n141 0 0\n"), "{shortened}");
}

#[test]
fn head_gets_a_line_even_if_every_line_is_hidden() {
    let environment = create_environment(INFINITE_TESTS_SCRIPT);
    assert_eq!(
        environment.get_stdout("with-timeout curt run cargo test | head -1; echo ${PIPESTATUS[0]}"),
        "test cart::case_1 ... ok\n141\n"
    );
}

#[test]
fn a_buffered_error_is_flushed_during_continuous_output_on_either_stream() {
    for redirect in ["", ">&2"] {
        let environment = create_environment(&format!(
            "echo 'error: stuck'; yes 'test cart::case_1 ... ok' {redirect} &
             trap 'kill $!' EXIT; until [ -s seen ]; do sleep 0.05; done"
        ));
        let line = "set -o pipefail; with-timeout curt run cargo test 2> >(cat >/dev/null) | { head -1 >seen; cat; }";
        assert_eq!(environment.run_shell(line).status, 0, "{redirect}");
        assert_eq!(environment.get_stdout("cat seen"), "error: stuck\n");
    }
}

#[test]
fn a_closed_reader_propagates_to_the_tool_while_curt_has_nothing_to_write() {
    let environment =
        create_environment("while :; do echo 'test cart::case_1 ... ok'; sleep 0.01; done");
    assert_eq!(
        environment.get_stdout("with-timeout curt run cargo test | true; echo ${PIPESTATUS[0]}"),
        "141\n"
    );
    assert_eq!(
        environment.get_stdout(
            "cargo test | with-timeout curt filter cargo-test | true; echo ${PIPESTATUS[@]}"
        ),
        "141 0 0\n"
    );
}

#[test]
fn a_closed_reader_does_not_terminate_a_tool_that_has_stopped_writing() {
    let environment = create_environment("echo 'error: bad'; sleep 1.5; echo late >&2; exit 3");
    let output = environment.run_shell("curt run cargo test | head -1; echo ${PIPESTATUS[0]}");
    assert_eq!((output.stdout.as_str(), output.stderr.as_str()), ("error: bad\n3\n", "late\n"));
}
