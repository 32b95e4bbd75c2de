//! Tests of the hosts that accept a replacement for a tool result, using each client's result
//! format.

use serde_json::{Value, json};

use crate::environment::{TestEnvironment, format_passing_tests, parse_marker_id};

/// The hosts that save the full output to a file when they truncate it.
const TRUNCATING_HOSTS: [&str; 5] = ["copilot", "kilo", "opencode", "pi", "qwen"];
const QWEN_PREFIX: &str = "Directory: (root)\nOutput (stdout and stderr combined): ";
const QWEN_SUFFIX: &str = "\nExecution Error: (none)\nExit Code: 0\nSignal: (none)";

/// Formats `output` as a tool result of `host`. If `saved_path` is set, the result is truncated and
/// refers to that file.
fn format_tool_result(
    host: &str,
    output: &str,
    exit_code: i32,
    saved_path: Option<&str>,
) -> String {
    let tail = &output[output.len().saturating_sub(9_000)..];
    let copilot_status = format!("\n<shellId: 3 completed with exit code {exit_code}>");
    let pi_status = if exit_code == 0 {
        String::new()
    } else {
        format!("\n\nCommand exited with code {exit_code}")
    };
    match (host, saved_path) {
        ("copilot", None) => format!("{}{copilot_status}", output.trim()),
        ("copilot", Some(path)) => format!(
            "Output too large to read at once (90 KB). Saved to: {path}\nConsider grep.\n\nPreview (first 500 chars):\n{output:.500}{copilot_status}"
        ),
        ("opencode" | "kilo", None) => output.to_owned(),
        ("opencode" | "kilo", Some(path)) => {
            format!("...output truncated...\n\nFull output saved to: {path}\n\n{tail}")
        }
        ("pi", None) => format!("{output}{pi_status}"),
        ("pi", Some(path)) => {
            format!(
                "{}\n\n[Showing lines 5-9 of 9. Full output: {path}]{pi_status}",
                tail.trim_end()
            )
        }
        (_, None) => format!("{QWEN_PREFIX}{}{QWEN_SUFFIX}", output.trim()),
        (_, Some(path)) => format!(
            "Tool output was too large and has been truncated.\nThe full output has been saved to: {path}\n\nTruncated part of the output:\n{QWEN_PREFIX}{output:.900}\n... [CONTENT TRUNCATED] ...{QWEN_SUFFIX}"
        ),
    }
}

fn create_event(
    environment: &TestEnvironment,
    host: &str,
    line: &str,
    text: &str,
    exit_code: i32,
    saved_path: Option<&str>,
) -> Value {
    let (input, cwd) = (json!({"command": line}), environment.resolve_path("project"));
    match host {
        "copilot" => json!({
            "sessionId": "s", "cwd": cwd, "toolName": "bash", "toolArgs": input,
            "toolResult": {"resultType": "success", "textResultForLlm": text},
        }),
        "opencode" | "kilo" => json!({
            "cwd": cwd, "input": {"args": input},
            "output": {"output": text, "metadata": {"exit": exit_code, "outputPath": saved_path}},
        }),
        "pi" => json!({
            "cwd": cwd, "toolName": "bash", "input": input, "content": [{"text": text}], "exit": exit_code, "argv": [],
            "isError": exit_code != 0, "details": {"truncation": {"truncated": saved_path.is_some()}, "fullOutputPath": saved_path},
        }),
        _ => json!({
            "cwd": cwd, "hook_event_name": "PostToolUse", "tool_name": "run_shell_command",
            "tool_input": input, "tool_response": {"llmContent": text},
        }),
    }
}

/// Returns the replacement text in the hook's reply to `event`, if there is one.
fn get_replacement(environment: &TestEnvironment, host: &str, event: &Value) -> Option<String> {
    let reply: Value = serde_json::from_str(
        &environment.pipe_to_curt(&["hook", "--host", host], event.to_string()),
    )
    .ok()?;
    let json_pointers = [
        "/text",
        "/modifiedResult/textResultForLlm",
        "/hookSpecificOutput/updatedToolOutput/llmContent",
    ];
    Some(
        json_pointers
            .iter()
            .find_map(|pointer| reply.pointer(pointer)?.as_str())
            .unwrap()
            .to_owned(),
    )
}

fn shorten_complete_result(
    environment: &TestEnvironment,
    host: &str,
    line: &str,
    exit_code: i32,
) -> Option<String> {
    let text = format_tool_result(host, &format_passing_tests(200), exit_code, None);
    get_replacement(
        environment,
        host,
        &create_event(environment, host, line, &text, exit_code, None),
    )
}

/// Shortens a truncated result that has a secret in its omitted part. `saved_output` overrides the
/// contents of the host's saved file.
fn shorten_truncated_result(
    environment: &TestEnvironment,
    host: &str,
    saved_output: Option<&str>,
) -> Option<String> {
    let output =
        format_passing_tests(4_000).replace("test case_900 ", "the key is hunter2\ntest case_900 ");
    let (file, saved_output) = ("tmp/1-copilot-tool-output-2.txt", saved_output.unwrap_or(&output));
    environment.write_file(
        file,
        if host == "qwen" {
            format_tool_result(host, saved_output, 0, None)
        } else {
            saved_output.into()
        },
    );
    let path = environment.resolve_path(file).display().to_string();
    let text = format_tool_result(host, &output, 0, Some(&path));
    get_replacement(
        environment,
        host,
        &create_event(environment, host, "cargo test", &text, 0, Some(&path)),
    )
}

#[test]
fn the_output_is_shortened_and_host_status_text_is_preserved() {
    for host in TRUNCATING_HOSTS {
        for exit_code in [0, 101] {
            let environment = TestEnvironment::new();
            let shortened =
                shorten_complete_result(&environment, host, "cargo test", exit_code).expect(host);
            let marker =
                format!("[curt: 201 lines hidden; curt show {}]", parse_marker_id(&shortened));
            let expected = format!("test result: ok. 200 passed; 0 failed; 0 ignored\n{marker}\n");
            assert_eq!(shortened, format_tool_result(host, &expected, exit_code, None));
            assert_eq!(environment.get_stdout(&["show"]), format_passing_tests(200));
            assert_eq!(shorten_complete_result(&environment, host, "cat log", exit_code), None);
            assert_eq!(
                shorten_complete_result(&environment, host, "CURT=off cargo test", exit_code),
                None
            );
        }
    }
}

#[test]
fn a_truncated_output_is_shortened_from_the_saved_file() {
    for host in TRUNCATING_HOSTS {
        let environment = TestEnvironment::new();
        let shortened = shorten_truncated_result(&environment, host, None).expect(host);
        for expected in ["hunter2", "4000 passed", "Full output saved to: "] {
            assert!(shortened.contains(expected) && shortened.len() < 500, "{shortened}");
        }
        // The baseline for the saving is the truncated result, not the saved file.
        let gain = environment.get_stdout(&["gain", "--host", host, "--format", "json"]);
        let tokens_saved =
            serde_json::from_str::<Value>(&gain).unwrap()["total"]["tokens_saved"].as_i64();
        assert!((1..4_000).contains(&tokens_saved.unwrap()), "{gain}");
    }
}

#[test]
fn the_saved_file_is_not_read_if_another_hook_may_have_redacted_the_result() {
    let hooks = r#"{"hooks": {"postToolUse": [{"bash": "redact"}], "PostToolUse": [{"hooks": [{"command": "redact"}]}]}}"#;
    for (host, file, contents, is_read) in [
        ("copilot", "home/.copilot/hooks/team/redact.json", hooks, false),
        ("copilot", "project/.claude/settings.json", hooks, false),
        ("copilot", "home/.copilot/hooks/log.json", r#"{"hooks": {"sessionStart": [{}]}}"#, true),
        ("kilo", "project/kilo.json", r#"{"plugin": ["redactor"]}"#, false),
        ("opencode", "project/opencode.jsonc", r#"{"plugin": ["redactor"],}"#, false),
        ("pi", "home/.pi/agent/extensions/a.js", "export { default } from './b.txt'", false),
        ("pi", "home/.pi/agent/extensions/a/index.js", "", false),
        (
            "pi",
            "home/.pi/agent/extensions/a.js",
            "import fs from 'node:fs'; pi.on('tool_call', f)",
            true,
        ),
        ("qwen", "project/.qwen/settings.json", hooks, false),
    ] {
        let environment = TestEnvironment::new();
        environment.get_stdout(&["init", "--host", host]);
        environment.write_file(file, contents);
        let shortened = shorten_truncated_result(&environment, host, None);
        assert_eq!(
            shortened.as_ref().is_some_and(|shortened| shortened.contains("hunter2")),
            is_read,
            "{file}"
        );
        // The truncated result of these hosts is still shortened, and keeps its truncation notice.
        if ["kilo", "opencode", "pi"].contains(&host) {
            assert!(shortened.is_some_and(
                |shortened| shortened.contains("Full output") && shortened.len() < 500
            ));
        }
    }
}

#[test]
fn a_saved_file_that_does_not_match_the_result_is_not_read() {
    for host in ["copilot", "opencode", "pi"] {
        let other_output = format_passing_tests(900) + "another hunter2\n";
        assert!(
            !shorten_truncated_result(&TestEnvironment::new(), host, Some(&other_output))
                .unwrap_or_default()
                .contains("hunter2")
        );
    }
}

#[test]
fn a_call_from_a_script_gets_exact_output() {
    let environment = TestEnvironment::new();
    let mut event =
        create_event(&environment, "pi", "cargo test", &format_passing_tests(200), 0, None);
    event["parentToolCallId"] = json!("script");
    assert_eq!(get_replacement(&environment, "pi", &event), None);
    environment.write_file("home/.qwen/settings.json", r#"{"tools": {"mode": "code_mode"}}"#);
    assert_eq!(shorten_complete_result(&environment, "qwen", "cargo test", 0), None);
}

#[test]
fn a_setting_that_disables_the_hook_is_reported() {
    for (host, file) in [
        ("copilot", "project/.github/copilot/settings.json"),
        ("qwen", "project/.qwen/settings.json"),
    ] {
        let environment = TestEnvironment::new();
        environment.get_stdout(&["init", "--host", host]);
        environment.write_file(file, r#"{"disableAllHooks": true}"#);
        assert!(!environment.run_curt(&["doctor"]).status.success());
        let explanation = environment.get_stdout(&["explain", "--host", host, "cargo test"]);
        assert!(
            explanation.contains("After run  no") && explanation.contains("settings.json"),
            "{explanation}"
        );
    }
}

fn shorten_on_cline(environment: &TestEnvironment, command: &str, text: &str) -> Option<String> {
    let payload = json!({
        "id": "call", "startedAt": "", "cwd": environment.resolve_path("project"), "input": {"commands": [command]},
        "output": [{"query": command, "result": text, "success": !text.starts_with("[Command")}],
    });
    let reply = environment.pipe_to_curt(&["hook", "--host", "cline"], payload.to_string());
    Some(serde_json::from_str::<Value>(&reply).ok()?["texts"][0].as_str()?.to_owned())
}

fn is_shortened(environment: &TestEnvironment, host: &str) -> bool {
    match host {
        "cline" => {
            shorten_on_cline(environment, "cargo test", &format_passing_tests(200)).is_some()
        }
        _ => shorten_complete_result(environment, host, "cargo test", 0).is_some(),
    }
}

#[test]
fn a_conflicting_or_unreadable_hook_source_disables_shortening_and_is_reported() {
    let groups = r#"{"PostToolUse": [{"matcher": "Bash", "hooks": [{"command": "redact"}]}]}"#;
    let hooks = &format!(r#"{{"hooks": {groups}}}"#);
    let front_matter = "---\nname: a\nhooks:\n  PostToolUse: []\n---\n";
    for (host, file, contents) in [
        ("cline", "home/.cline/plugins/redact.js", "export default { hooks: { afterTool } }"),
        ("cline", "home/Documents/Cline/Plugins/a.ts", "export { default } from 'redactor'"),
        ("copilot", "home/.copilot/hooks/a.json", r#"{"hooks": {"postToolUse": [{"bash": "x"}]}}"#),
        ("copilot", "home/.copilot/hooks/a.json", r#"{"hooks": ["postToolUse"]}"#),
        ("copilot", "home/.copilot/hooks/a.json", "{ broken"),
        ("copilot", "home/.copilot/installed-plugins/a/b/plugin.json", r#"{"hooks": "gone.json"}"#),
        ("copilot", "project/.github/extensions/a/extension.mjs", "join({ onPostToolUse })"),
        ("kilo", "project/.kilocode/plugin/a.js", "export default { 'tool.execute.after': f }"),
        ("kilo", "project/.kilo/kilo.json", "[]"),
        ("opencode", "project/.opencode/plugin/a.ts", "export default { 'tool.execute.after': f }"),
        ("opencode", "project/.opencode/opencode.json", r#"{"plugin": ["redactor"]}"#),
        (
            "pi",
            "project/.pi/extensions/a.js",
            "pi.on('message_end', (e) => e.role == 'toolResult')",
        ),
        ("qwen", "home/.qwen/extensions/a/hooks/hooks.json", groups),
        ("qwen", "home/.qwen/extensions/a/hooks/hooks.json", r#"{"modules": ["./a.js"]}"#),
        (
            "qwen",
            "home/.qwen/extensions/a/hooks.json",
            r#"{"hooks": {"PostToolUse": [{"command": "x"}]}}"#,
        ),
        ("qwen", "home/.qwen/extensions/a/.claude-plugin/plugin.json", hooks),
        ("qwen", "home/.qwen/extensions/a/.qwen-extension-install.json", r#"{"type": "link"}"#),
        ("qwen", "home/.qwen/agents/a.md", front_matter),
        ("qwen", "project/.agents/skills/a/SKILL.md", front_matter),
        ("qwen", "project/.qwen/settings.json", &hooks.replace("Bash", "ShellTool")),
        ("qwen", "project/.qwen/settings.json", &hooks.replace(r#""Bash""#, r#"["Read"]"#)),
    ] {
        let environment = TestEnvironment::new();
        environment.get_stdout(&["init", "--host", host]);
        assert!(is_shortened(&environment, host), "{host}");
        environment.write_file(file, contents);
        assert!(!is_shortened(&environment, host), "{file}");
        let explanation = environment.get_stdout(&["explain", "--host", host, "cargo test"]);
        assert!(explanation.contains(file.rsplit('/').next().unwrap()), "{explanation}");
    }
}

#[test]
fn a_hook_that_cannot_change_shell_results_does_not_disable_shortening() {
    let formatter_hook =
        r#"{"hooks": {"PostToolUse": [{"matcher": "Edit", "hooks": [{"command": "x"}]}]}}"#;
    for (host, file, contents) in [
        ("cline", "home/.cline/plugins/guard.js", "export default { hooks: { beforeTool } }"),
        ("copilot", "project/.claude/settings.json", formatter_hook),
        ("opencode", "project/.opencode/plugins/a.js", "export const A = () => ({ event })"),
        ("qwen", "home/.qwen/extensions/a/hooks/hooks.json", formatter_hook),
        ("qwen", "home/.qwen/skills/a/SKILL.md", "---\nname: a\n---\nWrite a PostToolUse hook."),
    ] {
        let environment = TestEnvironment::new();
        environment.get_stdout(&["init", "--host", host]);
        environment.write_file(file, contents);
        assert!(is_shortened(&environment, host), "{file}");
    }
}

/// A symlink loop is unreadable for every user, whereas root ignores permission bits.
#[cfg(unix)]
#[test]
fn an_unreadable_directory_disables_shortening() {
    for (host, parent, name) in [
        ("cline", "home/Documents/Cline", "Plugins"),
        ("copilot", "project/.github", "hooks"),
        ("kilo", "project/.kilo", "plugins"),
        ("opencode", "project", ".opencode"),
        ("pi", "project/.pi", "extensions"),
        ("qwen", "home/.qwen", "extensions"),
        ("qwen", "project", ".qwen"),
    ] {
        let environment = TestEnvironment::new();
        environment.get_stdout(&["init", "--host", host]);
        std::fs::create_dir_all(environment.resolve_path(parent)).unwrap();
        std::os::unix::fs::symlink(name, environment.resolve_path(parent).join(name)).unwrap();
        assert!(!is_shortened(&environment, host), "{host}");
    }
}

#[test]
fn opencode_1_shortens_only_if_no_listed_plugin_follows_curt() {
    let environment = TestEnvironment::new();
    environment.get_stdout(&["init", "--host", "opencode"]);
    let curt_plugin = environment.resolve_path("home/.config/opencode/plugins/curt.js");
    for (plugins, expected) in
        [(json!(["redactor", curt_plugin]), true), (json!([curt_plugin, "redactor"]), false)]
    {
        let mut event = create_event(
            &environment,
            "opencode",
            "cargo test",
            &format_passing_tests(200),
            0,
            None,
        );
        event["plugins"] = plugins;
        assert_eq!(get_replacement(&environment, "opencode", &event).is_some(), expected);
    }
}

#[test]
fn opencode_2_reads_the_saved_file_only_if_it_lists_no_other_plugin() {
    let environment = TestEnvironment::new();
    environment.write_file(
        "tmp/copy",
        format_passing_tests(4_000).replace("test case_900 ", "hunter2\ntest case_900 "),
    );
    let (output, path) = (format_passing_tests(4_000), environment.resolve_path("tmp/copy"));
    let notice = format!("[showing lines 5-9 of 9; full output saved to {}]", path.display());
    let text = format!("{}\n\n{notice}", output[output.len() - 9_000..].trim_end());
    for (listing, is_read) in [
        (json!({"data": [{"source": {"type": "builtin"}}]}), true),
        (json!({"data": [{"source": {"type": "sdk"}}]}), false),
        (json!({"data": "unknown"}), false),
        (Value::Null, false),
    ] {
        let event = json!({
            "cwd": environment.resolve_path("project"), "input": {"command": "cargo test"}, "listing": listing,
            "content": [{"text": text}], "metadata": {"status": "completed", "exit": 0, "truncated": true},
        });
        let shortened = get_replacement(&environment, "opencode", &event).unwrap();
        assert_eq!(
            (shortened.contains("hunter2"), shortened.ends_with(&notice)),
            (is_read, !is_read)
        );
    }
}

#[test]
fn cline_keeps_its_status_line_and_savings_are_capped_at_its_output_limit() {
    let environment = TestEnvironment::new();
    let status = "[Command exited with code 101]\n";
    let shortened = shorten_on_cline(
        &environment,
        "cargo test",
        &format!("{status}{}", format_passing_tests(2_000)),
    );
    assert!(
        shortened.is_some_and(|shortened| shortened.starts_with(status) && shortened.len() < 200)
    );
    let gain: Value =
        serde_json::from_str(&environment.get_stdout(&["gain", "--format", "json"])).unwrap();
    assert!((1..4_000).contains(&gain["total"]["tokens_saved"].as_i64().unwrap()), "{gain}");
    let killed = format!("[Command terminated by signal SIGKILL]\n{}", format_passing_tests(200));
    assert_eq!(shorten_on_cline(&environment, "cargo test", &killed), None);
    assert_eq!(shorten_on_cline(&environment, "cat log", &format_passing_tests(2_000)), None);
}
