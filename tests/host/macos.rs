//! Tests of macOS-specific behaviour that can be simulated on any Unix.

use std::process::Stdio;

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::environment::{TestEnvironment, decode_utf8, format_passing_tests, parse_marker_id};

fn write_profile(environment: &TestEnvironment, domain: &str, key: &str, value: plist::Value) {
    let mut bytes = Vec::new();
    let profile = plist::Dictionary::from_iter([(key, value)]);
    plist::to_writer_binary(&mut bytes, &profile).unwrap();
    environment.write_file(&format!("managed/Managed Preferences/{domain}.plist"), bytes);
}

#[test]
fn a_hook_in_codex_managed_preferences_is_detected() {
    let redacting_hook = "[[hooks.PostToolUse]]\nhooks = [{type = 'command', command = 'redact'}]";
    for (key, settings, expected) in [
        ("config_toml_base64", "model = 'm'", "passes the self-test"),
        ("config_toml_base64", redacting_hook, "has another PostToolUse hook"),
        ("requirements_toml_base64", redacting_hook, "has another PostToolUse hook"),
        ("config_toml_base64", "no = toml", "cannot be read"),
    ] {
        let environment = TestEnvironment::new();
        environment.get_stdout(&["init", "--host", "codex"]);
        write_profile(
            &environment,
            "com.openai.codex",
            key,
            BASE64_STANDARD.encode(settings).into(),
        );
        let report = decode_utf8(&environment.run_curt(&["doctor"]).stdout);
        assert!(report.contains(expected), "{report}");
    }
}

#[test]
fn claude_code_managed_preferences_are_read() {
    let environment = TestEnvironment::new();
    environment.get_stdout(&["init"]);
    write_profile(&environment, "com.anthropic.claudecode", "disableAllHooks", true.into());
    assert!(
        decode_utf8(&environment.run_curt(&["doctor"]).stdout)
            .contains(".plist: `disableAllHooks`")
    );
}

#[test]
fn sandbox_directories_include_tmp_regardless_of_tmpdir() {
    // Write nothing to this directory, because a real client may be using it.
    let user_id = curt::platform::get_user_id();
    let mut directories = curt::store::raw::list_sandbox_directories("/var/folders/x/T".into());
    assert!(directories.any(
        |directory| directory.as_os_str() == &*format!("/tmp/claude-{user_id}/curt-{user_id}")
    ));
    assert_eq!(curt::store::raw::list_sandbox_directories("/tmp/".into()).count(), 1);
}

#[test]
fn gemini_output_is_shortened_with_a_read_only_home_directory() {
    let environment = TestEnvironment::new();
    environment.write_file("home/.local", "a file");
    environment.write_file("project/.gemini/settings.json", "{}");
    let content = format!(
        "<untrusted_context>\nOutput: {}Process Group PGID: 1\n</untrusted_context>",
        format_passing_tests(200)
    );
    let event = serde_json::json!({
        "hook_event_name": "AfterTool", "tool_name": "run_shell_command", "session_id": "s", "timestamp": "",
        "tool_input": {"command": "cargo test"}, "tool_response": {"llmContent": content},
        "cwd": environment.resolve_path("project"), "transcript_path": environment.resolve_path("home/.cache/chats/s.json"),
    });
    let reply = environment.pipe_to_curt(&["hook", "--host", "gemini"], event.to_string());
    assert_eq!(
        environment.get_stdout(&["show", parse_marker_id(&reply)]),
        format_passing_tests(200)
    );
}

#[test]
fn pgrep_and_the_kernel_report_the_same_process_arguments() {
    let mut shell = TestEnvironment::new().create_command("/bin/sh");
    shell.current_dir("/").args(["-c", "echo;cat;:", "--policy", "/a.toml"]);
    let mut child = shell.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    std::io::Read::read_exact(child.stdout.as_mut().unwrap(), &mut [0]).unwrap();
    let (pgrep_arguments, kernel_arguments) = (
        curt::platform::read_arguments_with_pgrep(child.id()),
        curt::platform::read_arguments(child.id()),
    );
    child.wait().unwrap();
    assert_eq!(pgrep_arguments.as_ref().unwrap()[3..], ["--policy", "/a.toml"]);
    assert_eq!(pgrep_arguments, kernel_arguments);
}
