//! Tests of the conditions under which the hook rewrites and approves a call. The end-to-end suite
//! checks them against the real client.

use std::process::{Child, Stdio};

use serde_json::{Value, json};

use crate::environment::{
    CURT_BINARY, HookOutcome, TestEnvironment, USER_SETTINGS, parse_marker_id,
};

const BYPASS_MODE: &str = "bypassPermissions";

/// A process that has a client's command-line arguments and exits when its stdin closes.
struct FakeClient(Child);

impl FakeClient {
    fn start(environment: &mut TestEnvironment, arguments: &[&str]) -> Self {
        let mut command = environment.create_command("sh");
        command.args(["-c", "echo; read line", "claude"]).args(arguments);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        std::io::Read::read_exact(child.stdout.as_mut().unwrap(), &mut [0]).unwrap();
        environment.env = vec![("CLAUDE_PID", child.id().to_string())];
        Self(child)
    }
}

impl Drop for FakeClient {
    fn drop(&mut self) {
        self.0.wait().unwrap();
    }
}

/// Returns the settings hook's outcome when the mod of version 0.2.0 passes it a verdict that
/// allows `line`. `overrides` are merged into the verdict.
fn get_outcome_with_verdict(
    environment: &mut TestEnvironment,
    mode: &str,
    line: &str,
    overrides: Value,
) -> HookOutcome {
    let mut verdict = json!({"line": line, "decision": "allow", "cwd": environment.resolve_path("project"), "settings": {}});
    verdict.as_object_mut().unwrap().extend(overrides.as_object().unwrap().clone());
    let call_id = overrides["id"].as_str().unwrap_or("call1");
    environment.env.push(("CURT_VERDICTS", json!({call_id: verdict}).to_string()));
    let outcome = environment.get_hook_outcome(mode, line);
    environment.env.pop();
    outcome
}

#[test]
fn the_settings_hook_allows_only_with_a_verdict_on_this_call() {
    let mut environment = TestEnvironment::new();
    environment.write_file(USER_SETTINGS, json!({"permissions": {"allow": ["Bash"]}}).to_string());
    assert_eq!(environment.get_hook_outcome("default", "git status"), HookOutcome::NoOutput);
    for (mode, expected) in
        [("default", HookOutcome::RewrittenAndAllowed), (BYPASS_MODE, HookOutcome::Rewritten)]
    {
        assert_eq!(
            get_outcome_with_verdict(&mut environment, mode, "git status", json!({})),
            expected
        );
    }
    for overrides in [
        json!({"decision": "ask"}),
        json!({"decision": "deny"}),
        json!({"line": "git log"}),
        json!({"cwd": environment.resolve_path("tmp")}),
        json!({"settings": {"sandbox": {"enabled": true}}}),
    ] {
        for mode in ["default", BYPASS_MODE] {
            let outcome =
                get_outcome_with_verdict(&mut environment, mode, "git status", overrides.clone());
            assert_eq!(outcome, HookOutcome::NoOutput, "{mode}: {overrides}");
        }
    }
    let outcome =
        get_outcome_with_verdict(&mut environment, "default", "git status", json!({"id": "other"}));
    assert_eq!(outcome, HookOutcome::NoOutput);
}

#[test]
fn the_mod_gets_a_rewrite_with_the_lines_that_need_a_client_verdict() {
    let environment = TestEnvironment::new();
    let reply = environment.send_mod_request("default", "curt git status", json!({}));
    let approval = &reply["approval"];
    assert_eq!(
        (&reply["command"], &approval["mustBeAllowed"]),
        (&json!("git status"), &json!("git status"))
    );
    assert!(
        approval["command"].as_str().unwrap().ends_with(" run git status\nelse\ngit status\nfi")
    );
    assert_eq!(
        (&approval["mustMatchNoRule"], &approval["skipLength"]),
        (&approval["command"], &json!(1000))
    );
    let partial_reply = environment.send_mod_request("default", "git status; ./report", json!({}));
    assert!(
        partial_reply["approval"]["command"].is_string()
            && partial_reply["approval"]["skipLength"].is_null()
    );
}

#[test]
fn the_guard_needs_a_verdict_unless_no_rule_can_match_it() {
    let environment = TestEnvironment::new();
    for (rule, expected) in [
        ("Bash(git publish *)", false),
        ("Bash(terraform:*)", false),
        ("Bash(typeset *)", true),
        ("Bash(* run git *)", true),
        ("Bash(*>/dev/null*)", true),
        ("Bash([ *)", true),
        ("Bash", true),
        ("Read(./secrets/**)", true),
    ] {
        let reply = environment.send_mod_request(
            "default",
            "git status",
            json!({"restrictingRules": [rule]}),
        );
        assert_eq!(reply["approval"]["mustMatchNoRule"].is_string(), expected, "{rule}");
    }
}

#[test]
fn the_mod_gets_no_rewrite_where_its_verdict_would_be_invalid() {
    let environment = TestEnvironment::new();
    for mode in ["acceptEdits", "dontAsk", "auto", BYPASS_MODE] {
        assert!(environment.offers_rewrite(mode, "cargo test"), "{mode}");
    }
    for (mode, overrides) in [
        ("plan", json!({})),
        ("a mode to come", json!({})),
        ("default", json!({"sandbox": {"enabled": true}})),
    ] {
        let reply = environment.send_mod_request(mode, "curt cargo test", overrides.clone());
        assert_eq!(
            reply,
            json!({"command": "cargo test", "approval": null}),
            "{mode}: {overrides}"
        );
    }
}

#[test]
fn without_the_mod_any_rule_or_hook_that_could_match_the_guard_disables_the_rewrite() {
    let gate_hook =
        json!({"hooks": {"PreToolUse": [{"hooks": [{"command": "gate"}]}]}}).to_string();
    for (file, contents) in [
        (USER_SETTINGS, r#"{"permissions": {"ask": ["Bash(*/dev/null*)"]}}"#),
        (USER_SETTINGS, "\u{feff}{\"permissions\": {\"deny\": [\"Read(.env)\"]}}\r\n"),
        (USER_SETTINGS, &gate_hook),
        ("home/.claude/skills/gate/hooks/hooks.json", &gate_hook),
        ("project/.claude/settings.local.json", r#"{"sandbox": {"enabled": true}}"#),
        ("home/.claude/remote-settings.json", r#"{"permissions": {"deny": ["Bash(rm *)"]}}"#),
        ("managed/managed-settings.d/10.json", r#"{"permissions": {"deny": ["Bash(rm *)"]}}"#),
    ] {
        let environment = TestEnvironment::new();
        assert_eq!(environment.get_hook_outcome(BYPASS_MODE, "git status"), HookOutcome::Rewritten);
        environment.write_file(file, contents);
        assert_eq!(
            environment.get_hook_outcome(BYPASS_MODE, "git status"),
            HookOutcome::NoOutput,
            "{file}: {contents}"
        );
        assert!(environment.offers_rewrite(BYPASS_MODE, "git status"), "{file}: {contents}");
    }
}

#[test]
fn without_the_mod_client_arguments_can_disable_the_rewrite() {
    let mut environment = TestEnvironment::new();
    environment.write_file("project/boxed.json", r#"{"sandbox": {"enabled": true}}"#);
    let cases: &[(&[&str], bool)] = &[
        (&["-p", "--model", "opus"], true),
        (&["--setting-sources", "user,local"], true),
        (&["--settings", "{}"], true),
        (&["--settings", "boxed.json"], false),
        (&["--settings", "absent.json"], false),
        (&["--settings", r#"{"permissions": {"ask": ["Bash(cargo:*)"]}}"#], false),
        (&["--disallowedTools", "Edit", "Bash(git *)"], false),
        (&["--managed-settings", "{}"], false),
        (&["--plugin-url", "x"], false),
        (&["--plugin-dir", "redactor.zip"], false),
        (&["--agents", r#"{"a": {"prompt": "Go"}}"#], true),
        (&["--agents", r#"{"a": {"hooks": {"PostToolUse": [{"hooks": [{}]}]}}}"#], false),
    ];
    for (arguments, expected) in cases {
        let _client = FakeClient::start(&mut environment, arguments);
        assert_eq!(
            environment.rewrite_with_hook("cargo test") != "cargo test",
            *expected,
            "{arguments:?}"
        );
    }
    assert_eq!(
        environment.get_hook_outcome(BYPASS_MODE, "git status"),
        HookOutcome::NoOutput,
        "rewritten after the client process exited"
    );
}

#[test]
fn a_recall_in_this_project_is_allowed_without_approving_other_commands() {
    let mut environment = TestEnvironment::new();
    environment.install_tool("docker", "seq -f 'GET /health 200 in %gms' 500");
    let shortened = environment.run_as_agent(&format!("'{CURT_BINARY}' docker logs web"));
    let id = &shortened.split_once("curt show ").unwrap().1.split(']').next().unwrap();
    for line in [
        "curt show",
        &format!("curt show {id} --grep 'a|b' --lines=1:9"),
        "curt show --failure 'adds[1-2]'",
        "curt show --grep é 2>&1 | grep -iv -C 2 'a b' | tail -n +3 | head -5",
    ] {
        assert_eq!(environment.get_hook_outcome("default", line), HookOutcome::Allowed, "{line}");
    }
    for line in [
        "curt show zzzzzz",
        "curt show; rm x",
        "curt show > x",
        "curt show | sh",
        "curt show | head .env",
        "curt show | head -n 1 .env",
        "curt show | grep 1 .env",
        "curt show | grep -r x",
        "curt show | grep x < .env",
        "curt show | grep x* ",
        "curt show | tail -f",
        "curt show | head &",
        "curt show --grep \"$(rm x)\"",
        "curt show --grep *",
        "PATH=. curt show",
        "./curt show",
    ] {
        assert_eq!(environment.get_hook_outcome("default", line), HookOutcome::NoOutput, "{line}");
    }

    let line = "cd sub && curt show --lines 1:3 2>&1 | sort > out";
    let mut payload = environment.create_payload("default", line);
    payload["hook_event_name"] = json!("ModQuestion");
    let remaining_line = "cd sub && true 2>&1 | sort > out";
    assert_eq!(environment.get_hook_reply(&payload)["line"], remaining_line);
    let approval = &environment.send_mod_request("default", line, json!({}))["approval"];
    assert_eq!(
        (&approval["mustBeAllowed"], &approval["command"]),
        (&json!(remaining_line), &Value::Null)
    );
    for (overrides, expected) in [
        (json!({"line": remaining_line}), HookOutcome::Allowed),
        (json!({"line": remaining_line, "decision": "ask"}), HookOutcome::NoOutput),
    ] {
        assert_eq!(
            get_outcome_with_verdict(&mut environment, "default", line, overrides),
            expected
        );
    }

    environment.run_bash("mkdir ../tmp/other; cd ../tmp/other; git init -q");
    environment
        .env
        .push(("CLAUDE_PROJECT_DIR", environment.resolve_path("tmp/other").display().to_string()));
    let mut other_project_payload =
        environment.create_payload("default", &format!("curt show {id}"));
    other_project_payload["cwd"] = json!(environment.resolve_path("tmp/other"));
    assert_eq!(
        HookOutcome::from_reply(&environment.get_hook_reply(&other_project_payload)),
        HookOutcome::NoOutput
    );
    environment.env.pop();
    environment.install_tool("curt", "echo another program");
    assert_eq!(environment.get_hook_outcome("default", "curt show"), HookOutcome::NoOutput);
}

#[test]
fn listing_runs_is_approved_for_this_project_only() {
    let environment = TestEnvironment::new();
    assert_eq!(environment.get_hook_outcome("default", "curt show --list"), HookOutcome::Allowed);
    assert_eq!(
        environment.get_hook_outcome("default", "curt show --list --all"),
        HookOutcome::NoOutput
    );
}

#[test]
fn output_of_a_manual_run_is_not_approved_for_recall() {
    let environment = TestEnvironment::new();
    environment.install_tool("docker", "seq -f 'GET /health 200 in %gms' 500");
    let manual_output = environment.get_stdout(&["docker", "logs", "db"]);
    let recall_by_id = format!("curt show {}", parse_marker_id(&manual_output));
    for line in [&recall_by_id, "curt show", "curt show --list"] {
        assert_eq!(environment.get_hook_outcome("default", line), HookOutcome::NoOutput, "{line}");
    }
    environment.run_as_agent(&format!("'{CURT_BINARY}' docker logs web"));
    assert_eq!(environment.get_hook_outcome("default", "curt show"), HookOutcome::Allowed);
    for line in [&recall_by_id, "curt show --list", "cd nested && curt show"] {
        assert_eq!(
            environment.send_mod_request("default", line, json!({}))["approval"],
            Value::Null,
            "{line}"
        );
    }
}
