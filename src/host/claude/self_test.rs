//! The self-test of each route for Claude Code.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::host::self_test::{self, SAMPLE_LINE, SelfTest};
use crate::platform::{self, IS_WINDOWS, find_on_path, get_env_path};
use crate::store::ledger::Route;

/// The exit code of the stub tool, which the shell must report unchanged.
const STUB_EXIT_CODE: i32 = 7;

pub fn test_route(self_test: &SelfTest, route: Route) -> Result<()> {
    let build_event = |name: &str, fields: Value| {
        let mut event = json!({
            "hook_event_name": name, "session_id": "self-test", "tool_name": "Bash", "tool_use_id": name,
            "tool_input": {"command": SAMPLE_LINE}, "cwd": self_test.get_project_directory(),
        });
        for (key, value) in fields.as_object().into_iter().flatten() {
            event[key] = value.clone();
        }
        event
    };
    let request_decision = || {
        let call = build_event("ModRequest", json!({"permission_mode": "default", "curt_mod": {}}));
        self_test.send_payload(self_test.bridge_commands, &call, &[])
    };
    match route {
        Route::Run => {
            let response: Value = serde_json::from_str(&request_decision()?).unwrap_or_default();
            let line = response["hookSpecificOutput"]["approval"]["command"].as_str();
            let shown = run_in_shell(self_test, line.context("the hook does not rewrite a line")?)?;
            self_test.check_shortened(&shown).context("the rewritten line runs")
        }
        Route::AfterRun => {
            let mut output = self_test::build_sample_output();
            // The client truncates a long failure, so only the trap's copy is complete.
            if !IS_WINDOWS {
                request_decision()?;
                output = run_in_shell(self_test, SAMPLE_LINE)?;
                output = format!("{:.500}\n... [9 characters truncated] ...\n", output);
            }
            let fields =
                json!({"result": format!("Exit code {STUB_EXIT_CODE}\n{output}"), "curt_mod": {}});
            let response = self_test.send_payload(
                self_test.bridge_commands,
                &build_event("ModFailure", fields),
                &[],
            )?;
            self_test.check_response(&response).context("for a long failure from the mod")
        }
        _ => self_test.expect_shortened(&build_event(
            "PostToolUse",
            json!({"tool_response": {"stdout": self_test::build_sample_output()}}),
        )),
    }
}

/// Runs a line as the client does: in the user's shell, after the code that SessionStart gives.
fn run_in_shell(self_test: &SelfTest, line: &str) -> Result<String> {
    let setup_code = self_test.get_path("session.sh");
    let start_event = json!({"hook_event_name": "SessionStart", "curt_trial": true});
    self_test.send_payload(
        self_test.hook_commands,
        &start_event,
        &[("CLAUDE_ENV_FILE", &setup_code.to_string_lossy())],
    )?;
    let setup_code =
        std::fs::read_to_string(setup_code).context("the SessionStart hook does nothing")?;
    let stub_script = format!(
        "#!/bin/sh\nprintf %s '{}'\nexit {STUB_EXIT_CODE}\n",
        self_test::build_sample_output()
    );
    platform::write_script(&self_test.get_project_directory().join("cargo"), &stub_script)?;
    let shell = find_shell().context("neither bash nor zsh is installed")?;
    // The client runs more commands after the line, so the shell must not `exec` the last one.
    let script = format!("{setup_code}\neval {} && :", shell_words::quote(line));
    let command = self_test.build_command(&[&shell.to_string_lossy(), "-c", &script])?;
    let (status, output) = self_test.run_command(command, "", "tasks/self-test.output")?;
    let (shell, excerpt) = (shell.display(), self_test::format_excerpt(&output));
    ensure!(
        status.code() == Some(STUB_EXIT_CODE),
        "in {shell} a line ends with {status} and not {STUB_EXIT_CODE}: {excerpt}"
    );
    Ok(output)
}

/// The client uses the user's shell if that is bash or zsh.
fn find_shell() -> Option<PathBuf> {
    let configured = ["CLAUDE_CODE_SHELL", "SHELL"].into_iter().filter_map(get_env_path);
    let mut shells = configured.filter(|shell| shell.ends_with("bash") || shell.ends_with("zsh"));
    shells.find_map(find_on_path).or_else(|| find_on_path("zsh")).or_else(|| find_on_path("bash"))
}
