//! Tests of the after-run step, with real shells started as Claude Code starts them.

use std::cell::Cell;
use std::fs::{self, OpenOptions};
use std::path::Path;

use serde_json::{Value, json};

use crate::environment::{CURT_BINARY, TestEnvironment, find_program, format_passing_tests};

const ENV_FILE: &str = "tmp/hook.sh";
const COPIES_DIRECTORY: &str = "home/.local/state/curt/runs/calls";
const LOGS_COMMAND: &str = "docker logs web";
const MARKER_TEXT: &str = "curt show ";

struct Session {
    environment: TestEnvironment,
    shell: &'static str,
    /// The output of `LOGS_COMMAND`. Its error message is beyond the client's read limit.
    raw_output: String,
    call_count: Cell<u32>,
}

/// Creates sessions for bash, for the bash 3.2 code path, and for zsh if it is installed.
fn create_sessions() -> impl Iterator<Item = Session> {
    let shells = [("bash", ""), ("bash", "BASH_VERSION=3.2.57"), ("zsh", "")];
    shells.into_iter().filter(|(shell, _)| find_program(shell).is_some()).map(
        |(shell, env_file_prefix)| {
            let mut environment = TestEnvironment::new();
            environment.env.push(("CLAUDE_CODE_SESSION_ID", "s1".into()));
            environment.install_tool(
                "docker",
                "seq -f 'GET /health 200 in %gms' ${LINES:-2000}; echo 'FATAL no disk' >&2; exit 3",
            );
            environment.write_file(ENV_FILE, env_file_prefix);
            let raw_output = environment.run_bash("docker 2>&1 || :");
            let session = Session { raw_output, environment, shell, call_count: Cell::new(0) };
            session.send_session_start(CURT_BINARY.as_ref());
            session.environment.send_mod_request("default", LOGS_COMMAND, json!({}));
            session
        },
    )
}

fn create_bash_session() -> Session {
    create_sessions().next().unwrap()
}

/// Formats and truncates a failed call's `output` as the client does.
fn format_failure(status: i32, output: &str) -> String {
    let text = format!("Exit code {status}\n{}", output[..output.len().min(30_000)].trim_end());
    if text.len() <= 11_000 {
        return text;
    }
    let (head, tail) = (&text[..5_000], &text[text.len() - 5_000..]);
    format!("{head}\n\n... [{} characters truncated] ...\n\n{tail}", text.len() - 10_000)
}

impl Session {
    fn send_session_start(&self, curt: &Path) {
        let mut command = self.environment.create_command(curt);
        command.arg("hook").env("CLAUDE_ENV_FILE", self.environment.resolve_path(ENV_FILE));
        assert_eq!(
            TestEnvironment::run_with_stdin(command, br#"{"hook_event_name": "SessionStart"}"#),
            ""
        );
    }

    /// Runs `line` after `ENV_FILE`, with stdout and stderr appended to a new capture file.
    fn run_line(&self, line: &str) -> (i32, String) {
        self.call_count.set(self.call_count.get() + 1);
        let capture_path = &format!("tmp/tasks/b{}.output", self.call_count.get());
        self.environment.write_file(capture_path, "");
        let file = OpenOptions::new()
            .append(true)
            .open(self.environment.resolve_path(capture_path))
            .unwrap();
        let mut shell = self.environment.create_command(find_program(self.shell).unwrap());
        let script =
            format!("{}\neval {}", self.environment.read_file(ENV_FILE), shell_words::quote(line));
        let status = shell.args(["-c", &script]).stdout(file.try_clone().unwrap()).stderr(file);
        (status.status().unwrap().code().unwrap(), self.environment.read_file(capture_path))
    }

    /// Returns the hook's `updatedToolOutput` for `event`. `fields` are merged into the payload.
    fn get_replacement(&self, event: &str, line: &str, fields: Value) -> Value {
        let mut payload = self.environment.create_payload("default", line);
        payload["hook_event_name"] = json!(event);
        payload["tool_use_id"] = json!(self.call_count.get().to_string());
        payload["duration_ms"] = json!(60_000);
        payload.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        self.environment.get_hook_reply(&payload)["updatedToolOutput"].clone()
    }

    fn shorten_failure(&self, line: &str, error: &str) -> String {
        let replacement =
            self.get_replacement("ModFailure", line, json!({"result": error, "curt_mod": {}}));
        replacement.as_str().unwrap_or(error).to_owned()
    }

    /// Runs the failing `line` and returns the tool result after the hook has processed it.
    fn run_and_shorten(&self, line: &str) -> String {
        let (status, output) = self.run_line(line);
        self.shorten_failure(line, &format_failure(status, &output))
    }

    fn assert_shortens(&self, line: &str, status: i32) -> String {
        let shortened = self.run_and_shorten(line);
        let is_short = shortened.len() < 2_000 && shortened.contains(MARKER_TEXT);
        let has_status_and_error =
            shortened.starts_with(&format!("Exit code {status}\n")) && shortened.contains("FATAL");
        assert!(is_short && has_status_and_error, "{}: {line}: {shortened}", self.shell);
        shortened
    }

    /// Returns the concatenated output in the temporary copies of failed calls.
    fn read_copies(&self) -> String {
        self.environment
            .run_bash(&format!("cat ../{COPIES_DIRECTORY}/????? 2>/dev/null | grep -v '^{{' || :"))
    }

    fn get_run_count(&self) -> Value {
        let gain = self.environment.get_stdout(&["gain", "--format", "json"]);
        serde_json::from_str::<Value>(&gain).unwrap()["total"]["runs"].clone()
    }
}

#[test]
fn the_exit_trap_preserves_behaviour_and_its_copy_restores_truncated_output() {
    for session in create_sessions() {
        assert_eq!(session.run_line("docker logs db"), (3, session.raw_output.clone()));
        session.assert_shortens(LOGS_COMMAND, 3);
        let (_, recalled) = session.run_line("curt show");
        assert_eq!(recalled, session.raw_output);
        let response = json!({"tool_response": {"stdout": recalled}});
        assert_eq!(session.get_replacement("PostToolUse", "curt show", response), Value::Null);
        session.assert_shortens("set -eu; docker logs web || exit 7", 7);
        session.assert_shortens("(docker logs web; exit 4); exit 5", 5);
        session
            .assert_shortens("export HOME=$PWD XDG_STATE_HOME=$PWD TMPDIR=$PWD; docker logs a", 3);
        assert_eq!(
            session.environment.run_bash("ls . ../tmp"),
            ".:\nbin\n\n../tmp:\nhook.sh\ntasks\n"
        );
    }
}

#[test]
fn a_failure_is_copied_even_if_the_command_deleted_its_working_directory() {
    for session in create_sessions() {
        session.run_line(&format!("mkdir gone; cd gone; rmdir ../gone; {LOGS_COMMAND}"));
        assert!(session.read_copies().ends_with(&session.raw_output), "{}", session.shell);
    }
}

#[test]
fn only_a_long_failure_in_the_capture_file_is_copied() {
    for session in create_sessions() {
        session.environment.write_file("project/notes", &session.raw_output);
        for line in [
            "docker logs a; true",
            "LINES=9 docker logs a",
            "exec >> log; docker logs a",
            "CURT=off docker logs a",
            "cat notes; false",
            "diff notes /dev/null",
        ] {
            session.run_line(line);
        }
        session.environment.write_file("home/.config/curt/config.toml", "store = false");
        session.run_line(LOGS_COMMAND);
        assert_eq!(session.read_copies(), "", "{}", session.shell);
    }
}

#[test]
fn a_copy_that_differs_from_the_tool_result_is_not_used() {
    let session = create_bash_session();
    let redacted =
        format_failure(3, &session.run_line(LOGS_COMMAND).1).replace("in 7ms", "REDACTED");
    assert_eq!(session.shorten_failure(LOGS_COMMAND, &redacted), redacted);
}

#[test]
fn ambiguous_copies_from_two_runs_of_one_line_are_not_used() {
    let session = create_bash_session();
    let line = "docker logs web; deploy";
    let errors = ["short", "much longer"].map(|last_line| {
        session.environment.install_tool("deploy", &format!("echo {last_line}; exit 3"));
        format_failure(3, &session.run_line(line).1)
    });
    for error in errors {
        assert_eq!(session.shorten_failure(line, &error), error);
        assert_eq!(session.read_copies(), "");
    }
}

#[test]
fn without_the_mod_no_copy_is_made() {
    for session in create_sessions() {
        session.environment.run_hook(r#"{"hook_event_name": "SessionStart", "session_id": "s1"}"#);
        assert_eq!(session.run_line(LOGS_COMMAND), (3, session.raw_output.clone()));
        assert_eq!(session.read_copies(), "");
    }
}

#[test]
fn an_output_that_the_host_would_reject_is_not_stored() {
    let environment = TestEnvironment::new();
    // The output hides enough lines to be stored, but the result exceeds Qwen Code's size limit.
    let distinct_lines: String = (1..1500_u64)
        .step_by(2)
        .map(|n| format!("{:x} {:o}\n", n.wrapping_pow(33), n.wrapping_pow(31)))
        .collect();
    for (extra, expected_count) in [(distinct_lines.as_str(), 0), ("", 1)] {
        let output = format_passing_tests(40) + extra;
        let content = format!(
            "\nOutput (stdout and stderr combined): {output}\nExecution Error: (none)\nExit Code: 0"
        );
        let payload = json!({
            "hook_event_name": "PostToolUse", "tool_name": "run_shell_command", "cwd": environment.resolve_path("project"),
            "tool_input": {"command": "cargo test"}, "tool_response": {"llmContent": content},
        });
        let reply = environment.pipe_to_curt(&["hook", "--host", "qwen"], payload.to_string());
        let stored_count =
            curt::store::raw::list_runs(&environment.resolve_path("home/.local/state/curt/runs"))
                .len();
        assert_eq!((reply.lines().count(), stored_count), (expected_count, expected_count));
    }
}

#[test]
fn a_copy_is_not_used_for_another_line_or_a_later_call() {
    let session = create_bash_session();
    let error = format_failure(3, &session.run_line(LOGS_COMMAND).1);
    for line in ["docker logs", "docker logs web; false", &format!("trap : EXIT; {LOGS_COMMAND}")] {
        assert_eq!(session.shorten_failure(line, &error), error, "{line}");
    }
    let later_start_ms = std::time::UNIX_EPOCH.elapsed().unwrap().as_millis() as u64 + 1_000;
    let fields = json!({"result": error, "curt_mod": {"startedMs": later_start_ms}});
    assert_eq!(session.get_replacement("ModFailure", LOGS_COMMAND, fields), Value::Null);
    assert!(session.shorten_failure(LOGS_COMMAND, &error).contains("FATAL"));
}

#[test]
fn every_result_event_deletes_stale_copies() {
    let notice = "Command running in background with ID: b1. Output is being written to: /t/tasks/b1.output.";
    let persisted_response = json!({"stdout": "GET", "persistedOutputPath": "/gone"});
    for (event, line, fields) in [
        ("ModSuccess", LOGS_COMMAND, json!({"result": "REDACTED", "curt_mod": {}})),
        ("ModSuccess", "other", json!({"result": "x", "curt_mod": {"pendingCallCount": 0}})),
        ("ModSuccess", LOGS_COMMAND, json!({"result": notice, "curt_mod": {}})),
        ("PostToolUse", LOGS_COMMAND, json!({"tool_response": persisted_response, "curt_mod": {}})),
    ] {
        let session = create_bash_session();
        session.run_line(LOGS_COMMAND);
        assert_eq!(session.read_copies(), session.raw_output);
        assert_eq!(session.get_replacement(event, line, fields.clone()), Value::Null);
        assert_eq!(session.read_copies(), "", "{fields}");
    }
    let session = create_bash_session();
    session.get_replacement("ModSuccess", LOGS_COMMAND, json!({"result": notice, "curt_mod": {}}));
    session.run_line(LOGS_COMMAND);
    assert_eq!(session.read_copies(), "", "a failed background task left a copy");
}

#[test]
fn an_xml_element_in_the_output_appears_once_and_the_client_note_is_preserved() {
    let session = create_bash_session();
    let (element, note) =
        ("<test-run>\n1 failed\n</test-run>", "\n<sandbox_violations>\nx\n</sandbox_violations>");
    for line_count in [99, 300, 800] {
        let line = &format!("LINES={line_count} docker logs a; echo '{element}'; exit 3");
        let shortened =
            session.shorten_failure(line, &(format_failure(3, &session.run_line(line).1) + note));
        assert!(shortened.contains(MARKER_TEXT) && shortened.ends_with(note), "{shortened}");
        assert_eq!(shortened.matches(element).count(), 1, "{shortened}");
    }
}

#[test]
fn an_existing_exit_trap_still_runs_and_receives_the_status() {
    for session in create_sessions() {
        let env_script = session.environment.read_file(ENV_FILE);
        session
            .environment
            .write_file(ENV_FILE, format!("trap 'echo \"it'\\''s $?\" # note' EXIT\n{env_script}"));
        assert!(session.assert_shortens(LOGS_COMMAND, 3).contains("it's 3"), "{}", session.shell);
        assert_eq!(session.run_line("set -e; false"), (1, "it's 1\n".into()));
        assert_eq!(session.run_line("true"), (0, "it's 0\n".into()));
        assert_eq!(session.run_line("trap 'echo mine' EXIT; exit 2"), (2, "mine\n".into()));
    }
}

#[test]
fn client_status_text_is_preserved() {
    let session = create_bash_session();
    let output = session.run_line("LINES=99 docker logs web").1;
    let (prefix, suffix) = (
        "Exit code 143\nCommand timed out after 2m 0s\n",
        "\n<sandbox_violations>\ndeny file-write\n</sandbox_violations>",
    );
    let shortened =
        session.shorten_failure(LOGS_COMMAND, &[prefix, output.trim_end(), suffix].concat());
    assert!(
        shortened.starts_with(prefix) && shortened.ends_with(&format!("]{suffix}")),
        "{shortened}"
    );
    let denial = format!("Permission to use Bash has been denied.\n{output}");
    assert_eq!(session.shorten_failure(LOGS_COMMAND, &denial), denial);

    session.call_count.set(2);
    let cwd_reset_output = format!("{output}Shell cwd was reset to /srv");
    let shortened = session.get_replacement(
        "ModSuccess",
        LOGS_COMMAND,
        json!({"result": cwd_reset_output, "curt_mod": {}}),
    );
    assert!(shortened.as_str().unwrap().ends_with("]\nShell cwd was reset to /srv"), "{shortened}");

    session.call_count.set(3);
    let send_with_field = |field: &str, value: Value| {
        let response = json!({"stdout": output, field: value});
        session.get_replacement("PostToolUse", LOGS_COMMAND, json!({"tool_response": response}))
    };
    assert_eq!(
        send_with_field("stderr", json!("\nShell cwd was reset"))["stderr"],
        "\nShell cwd was reset"
    );
    for (field, value) in [("isImage", json!(true)), ("backgroundTaskId", json!("b1"))] {
        assert_eq!(send_with_field(field, value), Value::Null);
    }
}

#[test]
fn every_opt_out_disables_the_after_run_step() {
    let mut session = create_bash_session();
    let is_unshortened =
        |session: &Session, line| !session.run_and_shorten(line).contains(MARKER_TEXT);
    assert!(is_unshortened(&session, "CURT=off docker logs web"));
    assert!(is_unshortened(&session, "export CURT=off; docker logs web"));
    for config in ["after_run = false", "after_run = "] {
        session.environment.write_file("home/.config/curt/config.toml", config);
        assert!(is_unshortened(&session, LOGS_COMMAND));
    }
    session.environment.write_file("home/.config/curt/config.toml", "");
    assert!(!is_unshortened(&session, LOGS_COMMAND));
    session.environment.env.push(("CURT", "off".into()));
    assert!(is_unshortened(&session, LOGS_COMMAND));
}

#[test]
fn nothing_is_shortened_or_counted_twice() {
    for session in create_sessions() {
        session.send_session_start(CURT_BINARY.as_ref());
        let unwrapped_result = session.assert_shortens(LOGS_COMMAND, 3);
        assert_eq!(session.shorten_failure(LOGS_COMMAND, &unwrapped_result), unwrapped_result);
        let rewritten =
            session.assert_shortens(&session.environment.rewrite_with_hook(LOGS_COMMAND), 3);
        assert_eq!(
            (rewritten.len(), rewritten.matches(MARKER_TEXT).count()),
            (unwrapped_result.len(), 1)
        );
        assert_eq!(session.get_run_count(), 2);

        let partly_rewritten = session
            .environment
            .rewrite_with_hook("docker logs a; docker logs b 2>&1 | tail -400; docker logs c");
        assert_eq!(partly_rewritten.matches(" run docker").count(), 2);
        let shortened = session.assert_shortens(&partly_rewritten, 3);
        assert_eq!(
            (shortened.matches(MARKER_TEXT).count(), shortened.matches("FATAL").count()),
            (3, 3),
            "{shortened}"
        );
        assert_eq!(session.get_run_count(), 5);

        session.environment.install_tool("make", &format!("{CURT_BINARY} docker logs web"));
        assert_eq!(session.assert_shortens("make", 3).matches(MARKER_TEXT).count(), 1);
        assert_eq!(session.get_run_count(), 6);
    }
}

#[test]
fn a_tool_shadowed_by_a_function_is_shortened_by_the_after_run_step() {
    for session in create_sessions() {
        let env_script = session.environment.read_file(ENV_FILE);
        session
            .environment
            .write_file(ENV_FILE, format!("docker() {{ command docker \"$@\"; }}\n{env_script}"));
        let guarded = session.environment.rewrite_with_hook(LOGS_COMMAND);
        assert_eq!(
            session.run_line(&session.environment.rewrite_with_hook("docker logs db")).1,
            session.raw_output
        );
        session.assert_shortens(&guarded, 3);
    }
}

#[test]
fn a_call_survives_special_characters_in_the_binary_path_and_a_crashing_or_missing_binary() {
    for session in create_sessions() {
        let special_directory =
            session.environment.resolve_path("tmp/it's \"$(a)\" `b`\n\\!%CURT%");
        fs::create_dir(&special_directory).unwrap();
        std::os::unix::fs::symlink(CURT_BINARY, special_directory.join("curt")).unwrap();
        session.environment.write_file(ENV_FILE, "");
        session.send_session_start(&special_directory.join("curt"));
        session.assert_shortens(LOGS_COMMAND, 3);
        fs::remove_file(special_directory.join("curt")).unwrap();
        assert_eq!(session.run_line(LOGS_COMMAND), (3, session.raw_output.clone()));
        session.environment.install_tool("crash", "echo noise >&2; kill -KILL $$");
        fs::rename(
            session.environment.resolve_path("project/bin/crash"),
            special_directory.join("curt"),
        )
        .unwrap();
        assert_eq!(session.run_line(LOGS_COMMAND), (3, session.raw_output.clone()));
    }
}
