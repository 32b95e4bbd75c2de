//! Tests of `curt doctor`.

use serde_json::json;

use crate::environment::{CURT_BINARY, TestEnvironment, USER_SETTINGS, decode_utf8};

fn get_problems(environment: &TestEnvironment) -> String {
    let output = environment.run_curt(&["doctor"]);
    let report = decode_utf8(&output.stdout);
    let problems: String = report.lines().filter(|line| line.starts_with("problem")).collect();
    assert_eq!(output.status.success(), problems.is_empty(), "{report}");
    problems
}

fn create_hook_settings(command: &str) -> String {
    json!({"hooks": {"PreToolUse": [{"hooks": [{"type": "command", "command": command}]}]}})
        .to_string()
}

#[test]
fn a_new_install_has_no_problems_and_used_routes_are_reported() {
    let environment = TestEnvironment::new();
    assert!(get_problems(&environment).contains("not registered. Run `curt init`"));
    assert_eq!(environment.run_bash("find ~ $TMPDIR -mindepth 1"), "", "doctor created files");
    environment.get_stdout(&["init"]);
    assert!(
        environment.get_stdout(&["doctor"]).contains("the rewrite route has not been used yet")
    );
    environment.install_tool("docker", "seq -f 'GET /health 200 in %gms' 500");
    let line = environment.rewrite_with_hook("docker logs web");
    environment.run_bash(&format!("mkdir tasks; exec >> tasks/b1.output; {line}"));
    assert!(environment.get_stdout(&["doctor"]).contains("the rewrite route last worked"));
}

#[test]
fn each_problem_is_reported_with_its_fix() {
    let incomplete_settings =
        create_hook_settings(&format!("{} hook", shell_words::quote(CURT_BINARY)));
    for (file, contents, expected) in [
        (
            USER_SETTINGS,
            &*create_hook_settings("/gone/curt hook"),
            "which is not there. Run `curt init`",
        ),
        (USER_SETTINGS, &incomplete_settings, "lacks the SessionStart hook. Run `curt init`"),
        ("home/.claude/skills/curt/hooks/curt.js", "", "out of date. Run `curt init`"),
        ("project/.claude/settings.json", "{\n,", "line 2"),
        ("project/.claude/settings.local.json", r#"{"disableAllHooks": true}"#, "Remove it"),
        ("managed/managed-settings.json", r#"{"allowManagedHooksOnly": true}"#, "administrator"),
        ("project/.claude/settings.json", r#"{"env": {"CURT": "off"}}"#, "sets CURT=off"),
        ("home/.config/curt/config.toml", "keep_hours = 'x'", "config is corrected or deleted"),
        ("home/.config/curt/filters/mine.toml", "rules = 1", "mine.toml"),
        ("home/.local", "a file", "XDG_STATE_HOME"),
    ] {
        let environment = TestEnvironment::new();
        environment.get_stdout(&["init"]);
        environment.write_file(file, contents);
        let problems = get_problems(&environment);
        assert!(problems.contains(expected), "{file}: {problems}");
    }
}

#[test]
fn a_conflicting_rewrite_hook_is_reported_and_disables_the_rewrite() {
    for conflicting_hook in
        ["rtk hook claude", "~/.claude/hooks/rtk-rewrite.sh", "/bin/tokf hook handle"]
    {
        let environment = TestEnvironment::new();
        environment.write_file(USER_SETTINGS, create_hook_settings(conflicting_hook));
        assert!(environment.get_stdout(&["init"]).contains("To switch to curt, remove that entry"));
        assert!(get_problems(&environment).contains(conflicting_hook));
        assert!(!environment.offers_rewrite("default", "git status"));
    }
    let environment = TestEnvironment::new();
    environment.write_file(USER_SETTINGS, create_hook_settings("./check-snippets.sh"));
    environment.get_stdout(&["init"]);
    assert_eq!(get_problems(&environment), "");
    assert!(environment.offers_rewrite("default", "git status"));
}

#[test]
fn an_unavailable_route_is_reported_with_the_reason() {
    let redacting_hook = json!({"hooks": {"PostToolUse": [{"hooks": [{"command": "redact"}]}]}});
    for (settings, expected) in [
        (json!({"sandbox": {"enabled": true}}), "rewrite route does not work: the sandbox is on"),
        (json!({"enabledPlugins": {"curt@skills-dir": false}}), "disables the mod, so failed"),
        (
            redacting_hook.clone(),
            "rewrite route does not work: another hook may change shell results",
        ),
        (redacting_hook, "fallback route does not work: curt could undo"),
    ] {
        let environment = TestEnvironment::new();
        environment.get_stdout(&["init", "--call-hooks"]);
        assert!(!environment.get_stdout(&["doctor"]).contains("does not work"));
        environment.write_file("project/.claude/settings.json", settings.to_string());
        let report = environment.get_stdout(&["doctor"]);
        assert!(report.contains(expected), "{report}");
    }
}

#[test]
fn doctor_and_explain_report_no_route_when_hooks_are_disabled() {
    for (settings, cause) in [
        (json!({"disableAllHooks": true}), "disableAllHooks"),
        (json!({"env": {"CURT": "off"}}), "CURT=off"),
    ] {
        let environment = TestEnvironment::new();
        environment.get_stdout(&["init"]);
        environment.write_file("project/.claude/settings.json", settings.to_string());
        assert!(!decode_utf8(&environment.run_curt(&["doctor"]).stdout).contains("route"));
        let explanation = environment.get_stdout(&["explain", "git status"]);
        assert!(
            explanation.contains("Rewrite    no\nAfter run  no\n") && explanation.contains(cause),
            "{explanation}"
        );
        let overrides = json!({"disableAllHooks": false, "env": {"CURT": ""}});
        environment.write_file("project/.claude/settings.local.json", overrides.to_string());
        assert_eq!(get_problems(&environment), "");
        assert!(environment.get_stdout(&["explain", "git status"]).contains("Rewrite    yes"));
        environment.run_bash("rm -r ~/.claude/skills");
        assert!(environment.get_stdout(&["explain", "git status"]).contains("Rewrite    no"));
    }
}

#[test]
fn the_self_test_detects_faults_in_shell_startup_scripts() {
    for (startup_script, expected) in [
        ("echo broken profile; exit 3", "exit status: 3 and not 7: broken profile"),
        (
            "alias ./cargo=./cargo 2>/dev/null || ./cargo() { command ./cargo; }",
            "rewrite route fails",
        ),
        ("trap() { :; }", "after-run route fails"),
    ] {
        let mut environment = TestEnvironment::new();
        environment.get_stdout(&["init"]);
        environment.write_file("home/start.sh", startup_script);
        environment.env.push(("SHELL", "/bin/bash".into()));
        assert_eq!(get_problems(&environment), "");
        environment
            .env
            .push(("BASH_ENV", environment.resolve_path("home/start.sh").display().to_string()));
        assert!(get_problems(&environment).contains(expected), "{}", get_problems(&environment));
    }
}

#[test]
fn call_hooks_are_installed_only_while_a_setting_restricts_the_mod() {
    let mut environment = TestEnvironment::new();
    environment
        .env
        .push(("CLAUDE_ENV_FILE", environment.resolve_path("tmp/env.sh").display().to_string()));
    let start_session = || environment.run_hook(r#"{"hook_event_name": "SessionStart"}"#);
    environment.get_stdout(&["init"]);
    let minimal_settings = environment.read_file(USER_SETTINGS);
    assert!(
        !minimal_settings.contains("ToolUse")
            && !environment.get_stdout(&["doctor"]).contains("fallback")
    );
    assert_eq!(start_session(), "");

    environment.write_file("managed/managed-settings.json", r#"{"cleanupPeriodDays": 20}"#);
    assert!(
        get_problems(&environment).contains("needs a settings hook on each call. Run `curt init`")
    );
    assert!(start_session().contains("Run `curt init`"));
    assert_eq!(
        (start_session(), environment.read_file(USER_SETTINGS)),
        (String::new(), minimal_settings.clone())
    );
    environment.get_stdout(&["init"]);
    assert!(
        environment.get_stdout(&["doctor"]).contains("the fallback route passes the self-test")
    );

    let complete_settings = environment.read_file(USER_SETTINGS);
    environment.write_file(USER_SETTINGS, complete_settings.replacen("Bash|PowerShell", "Edit", 1));
    assert!(get_problems(&environment).contains("needs a settings hook"));
    environment.get_stdout(&["init"]);
    assert_eq!(environment.read_file(USER_SETTINGS), complete_settings);

    environment.write_file("managed/managed-settings.json", "{}");
    assert!(environment.get_stdout(&["doctor"]).contains("`curt init` removes it"));
    environment.get_stdout(&["init"]);
    assert_eq!(environment.read_file(USER_SETTINGS), minimal_settings);
}

#[test]
fn a_plugin_install_is_detected_and_self_tested() {
    let environment = TestEnvironment::new();
    let plugin_directory = "home/.claude/plugins/cache/curt/curt/0.1.0";
    environment.write_file(USER_SETTINGS, r#"{"enabledPlugins": {"curt@curt": true}}"#);
    environment.write_file(
        &format!("{plugin_directory}/.claude-plugin/plugin.json"),
        r#"{"name": "curt"}"#,
    );
    assert!(get_problems(&environment).contains("is older than curt"));
    environment.write_file(
        &format!("{plugin_directory}/hooks/curt.js"),
        include_str!("../../hooks/curt.js"),
    );
    environment.install_tool("curt", &format!("exec '{CURT_BINARY}' \"$@\""));
    let report = environment.get_stdout(&["doctor"]);
    assert!(report.contains("the plugin is enabled") && report.contains("passes the self-test"));
    environment
        .write_file("project/.claude/settings.json", r#"{"enabledPlugins": {"curt@curt": false}}"#);
    assert!(get_problems(&environment).contains("not registered"));
}

#[test]
fn a_program_in_project_settings_is_not_executed() {
    let environment = TestEnvironment::new();
    environment.write_script("project/tools/curt", "touch ../started");
    let command = format!("{} hook", environment.resolve_path("project/tools/curt").display());
    environment.write_file("project/.claude/settings.json", create_hook_settings(&command));
    assert!(get_problems(&environment).contains("runs another curt"));
    environment.get_stdout(&["explain", "git status"]);
    assert!(!environment.resolve_path("started").exists());
}

#[test]
fn a_manually_configured_hook_is_tested_verbatim() {
    for (flags, expected) in [(" --host codex", ""), ("", "the hook gives no answer")] {
        let environment = TestEnvironment::new();
        environment.install_tool("curt", &format!("exec '{CURT_BINARY}' \"$@\""));
        let hook = json!({"type": "command", "command": format!("curt hook{flags}")});
        environment.write_file(
            "home/.codex/hooks.json",
            json!({"hooks": {"PostToolUse": [{"hooks": [hook]}]}}).to_string(),
        );
        let problems = get_problems(&environment);
        assert!(
            problems.ends_with(expected) && problems.is_empty() == expected.is_empty(),
            "{problems}"
        );
    }
}
