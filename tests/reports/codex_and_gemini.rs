//! Tests of the Codex and Gemini adapters, using each client's payload format.

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::environment::{TestEnvironment, format_json_lines, format_passing_tests};

fn run_hook(environment: &TestEnvironment, host: &str, payload: &Value) -> Option<Value> {
    let output = environment.run_curt(&["hook", "--host", host], &payload.to_string());
    assert!(output.status.success() && output.stderr.is_empty());
    (!output.stdout.is_empty()).then(|| serde_json::from_slice(&output.stdout).unwrap())
}

fn get_tokens_saved(environment: &TestEnvironment) -> i64 {
    environment.get_json(&["gain"])["total"]["tokens_saved"].as_i64().unwrap()
}

fn create_codex_payload(environment: &TestEnvironment, line: &str, output: &str) -> Value {
    let item = json!({
        "id": "call_1", "exit_code": 3, "aggregated_output": output,
        "duration": {"secs": 2, "nanos": 0},
    });
    let record = json!({"payload": {"turn_id": "t1", "item": item}});
    json!({
        "hook_event_name": "PostToolUse", "tool_name": "Bash", "tool_use_id": "call_1",
        "turn_id": "t1", "cwd": environment.home.join("project"), "tool_input": {"command": line},
        "tool_response": output,
        "transcript_path": environment.write_file(".codex/sessions/one.jsonl", format_json_lines([record])),
    })
}

fn create_gemini_payload(environment: &TestEnvironment, line: &str, output: &str) -> Value {
    let content = format!(
        "<untrusted_context source=\"remote\">\nOutput: {}\nExit Code: 3\nProcess Group PGID: 7\n\
         </untrusted_context>",
        output.trim_end()
    );
    json!({
        "hook_event_name": "AfterTool", "tool_name": "run_shell_command", "session_id": "s1",
        "cwd": environment.home.join("project"), "tool_input": {"command": line},
        "tool_response": {"llmContent": content}, "timestamp": "2026-03-01T23:00:00.000Z",
        "transcript_path": environment.home.join(".gemini/tmp/project/chats/one.jsonl"),
    })
}

fn get_requested_file(reply: &Value) -> PathBuf {
    let request = &reply["hookSpecificOutput"]["tailToolCallRequest"];
    request["args"]["file_path"].as_str().unwrap().into()
}

#[test]
fn the_codex_reply_includes_the_exit_status() {
    let environment = TestEnvironment::new();
    let reply = run_hook(
        &environment,
        "codex",
        &create_codex_payload(&environment, "cargo test", &format_passing_tests(200)),
    )
    .unwrap();
    let result = reply["reason"].as_str().unwrap();
    assert!(result.starts_with("Wall time: 2.0 seconds\nProcess exited with code 3\nOutput:\n"));
    assert!(result.contains("200 passed") && !result.contains("case_120"));
    assert!(get_tokens_saved(&environment) > 1_000);
}

#[test]
fn codex_output_is_unchanged_when_the_exit_status_is_unknown() {
    let environment = TestEnvironment::new();
    for (key, value) in [("turn_id", json!("t2")), ("transcript_path", Value::Null)] {
        let mut payload =
            create_codex_payload(&environment, "cargo test", &format_passing_tests(200));
        payload[key] = value;
        assert_eq!(run_hook(&environment, "codex", &payload), None);
    }
}

#[test]
fn the_gemini_result_keeps_its_wrapper_in_an_owner_only_file() {
    use std::os::unix::fs::PermissionsExt;
    let environment = TestEnvironment::new();
    let reply = run_hook(
        &environment,
        "gemini",
        &create_gemini_payload(&environment, "cargo test", &format_passing_tests(200)),
    )
    .unwrap();
    let file = get_requested_file(&reply);
    assert!(file.starts_with(environment.home.join(".gemini/tmp/project/tool-outputs/session-s1")));
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o077, 0);
    let text = std::fs::read_to_string(file).unwrap();
    assert!(text.starts_with("\u{feff}<untrusted_context source=\"remote\">\nOutput: "));
    assert!(text.ends_with("\nExit Code: 3\nProcess Group PGID: 7\n</untrusted_context>"));
    assert!(text.contains("200 passed") && !text.contains("case_120"));
}

#[test]
fn gemini_output_is_unchanged_when_a_line_would_be_truncated() {
    let environment = TestEnvironment::new();
    let output = format_passing_tests(200) + &"word ".repeat(500);
    let line = "cargo test; echo; cat words";
    assert_eq!(
        run_hook(&environment, "gemini", &create_gemini_payload(&environment, line, &output)),
        None
    );
    assert_eq!(get_tokens_saved(&environment), 0);
}

#[test]
fn a_blocking_setting_is_reported_and_no_saving_is_recorded() {
    let format_hook_settings = |event: &str| {
        json!({"hooks": {event: [{"hooks": [{"type": "command", "command": "redact"}]}]}})
            .to_string()
    };
    let ask_policy = "[[rule]]\ntoolName = \"*\"\ndecision = \"ask_user\"\n";
    let inline_hook = "[[hooks.PostToolUse]]\nhooks = [{}]";
    let format_cloud_bundle = |contents: &str| {
        let layers = json!({"config_toml": {"enterprise_managed": [{"contents": contents}]}});
        json!({"signed_payload": {"bundle": layers}}).to_string()
    };
    let (cache_path, extension_path) =
        (".codex/cloud-config-bundle-cache.json", ".gemini/extensions/a/gemini-extension.json");
    let manifest_path = ".codex/plugins/cache/shop/guard/1.0/.codex-plugin/plugin.json";
    let blocking_settings = [
        ("codex", ".codex/work.config.toml", inline_hook.into()),
        ("codex", ".codex/agents/reviewer.toml", inline_hook.into()),
        ("codex", ".codex/config.toml", "[hooks.PostToolUse]\ncommand = 'redact'".into()),
        ("codex", ".codex/config.toml", "[[hooks.post_tool_use]]\nhooks = [{}]".into()),
        ("codex", ".codex/config.toml", "hooks = 'other.json'".into()),
        (
            "codex",
            manifest_path,
            format!(r#"{{"hooks": [{}]}}"#, format_hook_settings("PostToolUse")),
        ),
        ("codex", manifest_path, r#"{"hooks": "./missing.json"}"#.into()),
        ("codex", cache_path, format_cloud_bundle(inline_hook)),
        ("codex", cache_path, format_cloud_bundle("not TOML")),
        ("codex", cache_path, r#"{"encrypted": "abc"}"#.into()),
        ("gemini", extension_path, r#"{"excludeTools": ["read_file"]}"#.into()),
        ("gemini", extension_path, r#"{"excludeTools": ["ReadFileTool(*.txt)"]}"#.into()),
        ("gemini", extension_path, r#"{"excludeTools": ["read_*"]}"#.into()),
        ("gemini", extension_path, r#"{"excludeTools": {"all": true}}"#.into()),
        ("gemini", extension_path, r#"{"laterSetting": {"deny": ["read_file"]}}"#.into()),
        ("gemini", ".gemini/extensions/a/.gemini-extension-install.json", "{ broken".into()),
        ("gemini", "project/.gemini/settings.json", r#"{"tools": {"core": ["*"]}}"#.into()),
        ("gemini", "project/.gemini/settings.json", r#"{"hooks": {"AfterTool": {}}}"#.into()),
        (
            "gemini",
            ".gemini/agents/run.md",
            "---\ntools: [run_shell_command]\ndescription: has no read_file\n---\n".into(),
        ),
        ("codex", "project/.codex/hooks.json", format_hook_settings("PostToolUse")),
        (
            "codex",
            ".codex/plugins/cache/shop/guard/1.0/hooks/hooks.json",
            format_hook_settings("PostToolUse"),
        ),
        ("codex", "managed/requirements.toml", "[[hooks.PostToolUse]]\nhooks = [{}]".into()),
        (
            "gemini",
            "project/.gemini/settings.json",
            format!("\u{feff}// ours\r\n{}", format_hook_settings("AfterTool")),
        ),
        ("gemini", "project/.gemini/settings.json", "{ broken".into()),
        ("gemini", ".gemini/extensions/guard/hooks/hooks.json", format_hook_settings("BeforeTool")),
        ("gemini", "managed/policies/all.toml", ask_policy.into()),
        ("gemini", ".gemini/agents/run.md", "---\ntools:\n  - run_shell_command\n---\n".into()),
    ];
    for (host, path, text) in blocking_settings {
        let environment = TestEnvironment::new();
        environment.get_stdout(&["init", "--host", host]);
        environment.write_file(path, text);
        let create_payload =
            if host == "codex" { create_codex_payload } else { create_gemini_payload };
        let payload = create_payload(&environment, "cargo test", &format_passing_tests(200));
        assert_eq!(run_hook(&environment, host, &payload), None, "{path}");
        assert_eq!(get_tokens_saved(&environment), 0);
        assert!(
            environment.get_stdout(&["explain", "--host", host, "cargo test"]).contains(path),
            "{path}"
        );
        let doctor = environment.run_curt(&["doctor", "--host", host], "");
        assert!(String::from_utf8_lossy(&doctor.stdout).contains(path) && !doctor.status.success());
    }
}

#[test]
fn unrelated_settings_do_not_disable_shortening() {
    let cloud_bundle =
        r#"{"signed_payload": {"bundle": {"config_toml": [{"contents": "model = 'm'"}]}}}"#;
    let excluded_tools =
        r#"{"excludeTools": ["run_shell_command(rm -rf)", "mcp_*", "read_many_files"]}"#;
    for (host, path, text) in [
        ("codex", ".codex/cloud-config-bundle-cache.json", cloud_bundle),
        ("codex", ".codex/quiet.config.toml", "features.hooks = false"),
        ("codex", ".codex/plugins/cache/a/b/1/.codex-plugin/plugin.json", r#"{"name": "b"}"#),
        ("gemini", ".gemini/extensions/a/gemini-extension.json", excluded_tools),
        ("gemini", ".gemini/settings.json", r#"{"tools": {"allowed": ["read_file"]}}"#),
        ("gemini", ".gemini/agents/a.md", "---\ntools:\n- run_shell_command\n- read_file\n---\n"),
    ] {
        let environment = TestEnvironment::new();
        environment.write_file(path, text);
        let create_payload =
            if host == "codex" { create_codex_payload } else { create_gemini_payload };
        assert!(
            run_hook(
                &environment,
                host,
                &create_payload(&environment, "cargo test", &format_passing_tests(200))
            )
            .is_some(),
            "{path}"
        );
    }
}

/// A symlink loop is unreadable for every user, whereas root ignores permission bits.
#[test]
fn an_unreadable_directory_disables_shortening() {
    for (host, name) in [("codex", "plugins"), ("gemini", "extensions"), ("gemini", "policies")] {
        let environment = TestEnvironment::new();
        environment.get_stdout(&["init", "--host", host]);
        std::os::unix::fs::symlink(name, environment.home.join(format!(".{host}/{name}"))).unwrap();
        let create_payload =
            if host == "codex" { create_codex_payload } else { create_gemini_payload };
        assert_eq!(
            run_hook(
                &environment,
                host,
                &create_payload(&environment, "cargo test", &format_passing_tests(200))
            ),
            None
        );
    }
}

#[test]
fn codex_flags_are_read_through_an_intermediate_shell_process() {
    for (flag, is_shortened) in [("model='m'", true), ("hooks.PostToolUse=[{hooks=[{}]}]", false)] {
        let environment = TestEnvironment::new();
        let payload = create_codex_payload(&environment, "cargo test", &format_passing_tests(200));
        environment.write_file("project/payload", payload.to_string());
        let hook_command =
            format!("'{}' hook --host codex <payload; :", env!("CARGO_BIN_EXE_curt"));
        let client = environment.write_file("client", format!("sh -c \"{hook_command}\"; :\n"));
        let mut command = std::process::Command::new("/bin/sh");
        command
            .arg(client)
            .args(["-c", flag])
            .current_dir(environment.home.join("project"))
            .env_clear();
        let template = environment.create_command(&[]);
        command.envs(template.get_envs().filter_map(|(name, value)| Some((name, value?))));
        assert_eq!(!command.output().unwrap().stdout.is_empty(), is_shortened, "{flag}");
    }
}

#[test]
fn a_recall_counts_against_the_filter_that_hid_the_text() {
    let (environment, raw_output) = (TestEnvironment::new(), format_passing_tests(200));
    run_hook(
        &environment,
        "gemini",
        &create_gemini_payload(&environment, "cargo test", &raw_output),
    )
    .unwrap();
    assert_eq!(
        run_hook(
            &environment,
            "gemini",
            &create_gemini_payload(&environment, "cd . && curt show | head -300", &raw_output)
        ),
        None
    );
    let filters = &environment.get_json(&["gain", "--host", "gemini"])["by_filter"];
    assert_eq!(filters.as_array().unwrap().len(), 1);
    assert_eq!([&filters[0]["runs"], &filters[0]["recalls"]], [1, 1]);
}

#[test]
fn other_payloads_get_no_reply() {
    let environment = TestEnvironment::new();
    let raw_output = format_passing_tests(200);
    let mut background_payload = create_gemini_payload(&environment, "cargo test", &raw_output);
    background_payload["tool_response"]["llmContent"] =
        format!("Command is running in background.\n{raw_output}").into();
    let mut sandbox_payload = create_gemini_payload(&environment, "cargo test", &raw_output);
    sandbox_payload["tool_response"]["error"] = json!({"type": "sandbox_expansion_required"});
    for payload in [
        json!(null),
        json!({}),
        background_payload,
        sandbox_payload,
        create_codex_payload(&environment, "cargo test", &raw_output),
    ] {
        assert_eq!(run_hook(&environment, "gemini", &payload), None);
    }
    assert_eq!(
        run_hook(
            &environment,
            "codex",
            &create_gemini_payload(&environment, "cargo test", &raw_output)
        ),
        None
    );
}

#[test]
fn uninstall_restores_the_settings() {
    let environment = TestEnvironment::new();
    let original_settings = "{\n  // Mine.\n  \"ui\": { \"theme\": \"Dracula\" }\n}\n";
    let settings = environment.write_file(".gemini/settings.json", original_settings);
    for host in ["codex", "gemini"] {
        environment.get_stdout(&["init", "--host", host]);
        assert!(environment.get_stdout(&["doctor"]).contains("registered in"));
        environment.get_stdout(&["uninstall", "--host", host]);
    }
    assert_eq!(std::fs::read_to_string(settings).unwrap(), original_settings);
    assert!(!environment.home.join(".codex").exists());
}
