//! Smoke tests of each subcommand that need no Unix shell. They also run on Windows and under Wine.

use std::fs;

use curt::host::registry::HOSTS;
use serde_json::{Value, json};

use crate::environment::{
    TestEnvironment, USER_SETTINGS, decode_utf8, format_passing_tests, get_binary_path,
    parse_marker_id,
};

/// Installs a fake `npm` on `PATH` that runs `unix_script`, or `windows_script` on Windows.
fn install_fake_npm(environment: &TestEnvironment, unix_script: &str, windows_script: &str) {
    // npm also installs the Unix script on Windows, where curt must not select it.
    environment.install_tool("npm", unix_script);
    environment.write_file("project/bin/npm.cmd", format!("@echo off\r\n{windows_script}\r\n"));
}

#[test]
fn run_resolves_npm_shortens_its_output_and_returns_its_exit_status() {
    let environment = TestEnvironment::new();
    environment.write_file("project/log", format_passing_tests(300));
    install_fake_npm(
        &environment,
        "cat log; echo problem >&2; exit 7",
        "type log\r\necho problem>&2\r\nexit /b 7",
    );
    for program in ["npm", "bin/npm"] {
        let output = environment.run_curt(&["run", program, "test"]);
        let shortened = decode_utf8(&output.stdout);
        assert!(shortened.contains("300 passed") && !shortened.contains("case_77"), "{output:?}");
        assert_eq!(
            (output.status.code(), decode_utf8(&output.stderr).trim()),
            (Some(7), "problem")
        );
        assert_eq!(
            environment.get_stdout(&["show", parse_marker_id(&shortened)]),
            format_passing_tests(300)
        );
    }
    assert_eq!(environment.run_curt(&["run", "no-such-tool"]).status.code(), Some(127));
}

#[test]
fn run_keeps_the_order_of_two_streams_in_one_file() {
    let environment = TestEnvironment::new();
    install_fake_npm(
        &environment,
        "echo one; echo two >&2; echo three",
        "echo one\r\necho two>&2\r\necho three",
    );
    let file = fs::File::create(environment.resolve_path("tmp/out")).unwrap();
    let mut command = environment.create_command(get_binary_path());
    command.args(["npm", "test"]).stderr(file.try_clone().unwrap()).stdout(file);
    assert!(command.status().unwrap().success());
    assert_eq!(
        environment.read_file("tmp/out").lines().collect::<Vec<_>>(),
        ["one", "two", "three"]
    );
}

#[test]
fn run_passes_arguments_verbatim() {
    let mut environment = TestEnvironment::new();
    let print_arguments = "echo [%1] [%2] [%3]";
    install_fake_npm(&environment, r#"printf '["%s"] ' "$@""#, print_arguments);
    let expected = r#"["two words"] ["a&b"] [""]"#;
    assert_eq!(environment.get_stdout(&["npm", "two words", "a&b", ""]).trim(), expected);
    environment.env.push(("CURT", "off".into()));
    assert_eq!(environment.get_stdout(&["npm", "two words", "a&b", ""]).trim(), expected);
}

#[test]
fn filter_accepts_crlf_and_windows_program_names() {
    let environment = TestEnvironment::new();
    let shorten_output = |line: &str, raw_output: &str| {
        let shortened = environment.pipe_to_curt(&["filter", "--command", line], raw_output);
        assert_eq!(environment.get_stdout(&["show"]), raw_output);
        shortened.replace(parse_marker_id(&shortened), "")
    };
    let unix_output = shorten_output("cargo test", &format_passing_tests(300));
    assert_eq!(
        shorten_output(
            r"'C:\Rust\cargo.EXE' test",
            &format_passing_tests(300).replace('\n', "\r\n")
        ),
        unix_output
    );
    let report: Value = serde_json::from_str(&environment.get_stdout(&[
        "gain",
        "--project",
        ".",
        "--format",
        "json",
    ]))
    .unwrap();
    assert_eq!((&report["total"]["runs"], &report["total"]["recalls"]), (&json!(2), &json!(2)));
    environment.get_stdout(&["erase"]);
    assert!(!environment.run_curt(&["show"]).status.success());
}

#[test]
fn each_host_installs_passes_the_self_test_and_uninstalls_cleanly() {
    for host in HOSTS {
        let environment = TestEnvironment::new();
        let add_host_flag = |words: &[&'static str]| [words, &["--host", host.name]].concat();
        if cfg!(windows) && !host.supports_windows {
            assert!(
                decode_utf8(&environment.run_curt(&add_host_flag(&["init"])).stderr)
                    .contains("not supported")
            );
            continue;
        }
        let run_explain = || environment.get_stdout(&add_host_flag(&["explain", "cargo test"]));
        assert!(run_explain().contains("After run  no\nBecause    curt is not registered"));
        for flags in [&[][..], &["--project"]] {
            assert!(
                environment
                    .get_stdout(&add_host_flag(&[&["init"], flags].concat()))
                    .starts_with("Registered")
            );
            assert!(
                environment
                    .get_stdout(&add_host_flag(&[&["init"], flags].concat()))
                    .contains("already")
            );
            let report = environment.get_stdout(&["doctor"]);
            assert!(
                report.contains(&format!(
                    "{}: the after-run route has not been used yet, but passes the self-test",
                    host.title
                )),
                "{report}"
            );
            assert!(run_explain().contains("After run  yes"), "{}", run_explain());
            assert!(
                environment
                    .get_stdout(&add_host_flag(&[&["uninstall"], flags].concat()))
                    .starts_with("Removed")
            );
        }
        assert!(
            environment.get_stdout(&["gain", "--format", "json"]).contains(r#""runs": 0"#),
            "the self-test was recorded in the ledger"
        );
        let files = walkdir::WalkDir::new(environment.resolve_path("")).into_iter().flatten();
        let mut files =
            files.filter(|file| file.file_type().is_file()).map(|file| file.into_path());
        assert_eq!(
            files.find(|path| !path.starts_with(environment.resolve_path("project/.git"))
                && !path.ends_with(".pruned")),
            None
        );
    }
}

#[test]
fn the_hook_command_uses_a_shell_only_on_unix() {
    let environment = TestEnvironment::new();
    environment.write_file(USER_SETTINGS, "{}\r\n");
    environment.get_stdout(&["init", "--call-hooks"]);
    let settings: Value = serde_json::from_str(&environment.read_file(USER_SETTINGS)).unwrap();
    let group = &settings["hooks"]["PostToolUse"][0];
    assert_eq!(group["matcher"], "Bash|PowerShell");
    let direct_hook = json!({"type": "command", "command": get_binary_path(), "args": ["hook"]});
    assert_eq!(group["hooks"][0] == direct_hook, cfg!(windows), "{group}");
    assert_eq!(environment.rewrite_with_hook("cargo test") == "cargo test", cfg!(windows));
    environment.get_stdout(&["uninstall"]);
    assert_eq!(environment.read_file(USER_SETTINGS), "{}\r\n");
}

#[test]
fn init_lists_other_installed_agents() {
    let environment = TestEnvironment::new();
    environment.write_file("home/.copilot/config.json", "{}");
    environment.install_tool("pi", "");
    environment.write_file("project/bin/pi.cmd", "");
    environment.get_stdout(&["init", "--host", "opencode"]);
    let init_output = environment.get_stdout(&["init"]);
    let found_hosts: Vec<_> =
        init_output.lines().filter_map(|line| line.strip_prefix("Also found ")).collect();
    let copilot = "Copilot CLI; `curt init --host copilot` sets it up.";
    assert_eq!(found_hosts, [copilot, "pi; `curt init --host pi` sets it up."]);
    assert!(!environment.get_stdout(&["init", "--host", "claude"]).contains("Also"));
}

#[test]
fn a_file_of_the_same_name_is_neither_changed_nor_deleted() {
    let environment = TestEnvironment::new();
    for (host, file) in
        [("pi", "home/.pi/agent/extensions/curt.js"), ("copilot", "home/.copilot/hooks/curt.json")]
    {
        environment.write_file(file, "{}");
        assert!(
            decode_utf8(&environment.run_curt(&["init", "--host", host]).stderr)
                .contains("not curt's own")
        );
        environment.get_stdout(&["uninstall", "--host", host]);
        assert_eq!(environment.read_file(file), "{}");
    }
}
