//! Tests of project config and filters, their trust records, and local installs that git ignores.

use serde_json::{Value, json};

use crate::environment::{
    CURT_BINARY, HookOutcome, TestEnvironment, decode_utf8, format_passing_tests,
};

const PROJECT_CONFIG: &str = "project/.curt/config.toml";
const USER_CONFIG: &str = "home/.config/curt/config.toml";
const PROJECT_FILTER: &str = "project/.curt/filters/deploy.toml";
const EXCLUDE_CARGO_TEST: &str = "exclude_commands = ['cargo test']\n";
const COMMIT_SCRIPT: &str =
    "git add -A; git -c user.name=Dev -c user.email=dev@example.com commit -qm step";

fn is_shortened(environment: &TestEnvironment, line: &str) -> bool {
    environment.pipe_to_curt(&["filter", "--command", line], format_passing_tests(100))
        != format_passing_tests(100)
}

fn create_trusted_project(config: &str) -> TestEnvironment {
    let environment = TestEnvironment::new();
    environment.write_file(PROJECT_CONFIG, config);
    environment.get_stdout(&["filters", "trust"]);
    environment
}

/// Returns the hook's PostToolUse reply for a passing `cargo test`.
fn get_after_run_reply(environment: &TestEnvironment) -> Value {
    let mut payload = environment.create_payload("default", "cargo test");
    payload["hook_event_name"] = json!("PostToolUse");
    payload["tool_response"] = json!({"stdout": format_passing_tests(100), "stderr": ""});
    payload["curt_mod"] = json!({});
    environment.get_hook_reply(&payload)
}

#[test]
fn project_exclusions_apply_on_every_route_while_trusted() {
    let environment = TestEnvironment::new();
    environment.install_tool("cargo", "seq -f 'test case_%g ... ok' 100");
    let get_active_routes = || {
        [
            is_shortened(&environment, "cargo test"),
            environment.get_hook_outcome("bypassPermissions", "cargo test")
                == HookOutcome::Rewritten,
            !get_after_run_reply(&environment).is_null(),
            environment.get_stdout(&["cargo", "test"]).contains("[curt:"),
        ]
    };
    environment.write_file(
        PROJECT_CONFIG,
        format!("\u{feff}{}", EXCLUDE_CARGO_TEST.replace('\n', "\r\n")),
    );
    assert_eq!(get_active_routes(), [true; 4]);
    environment.get_stdout(&["filters", "trust"]);
    assert_eq!(get_active_routes(), [false; 4]);
    assert!(
        environment.get_stdout(&["explain", "cargo test"]).contains("the project's config has")
    );
    // Adding an untrusted filter does not disable the trusted exclusions.
    environment.write_file(PROJECT_FILTER, "commands = ['deploy']");
    assert_eq!(get_active_routes(), [false; 4]);
    environment.get_stdout(&["filters", "untrust"]);
    assert_eq!(get_active_routes(), [true; 4]);
}

#[test]
fn a_project_cannot_enable_what_the_user_has_disabled() {
    let environment = create_trusted_project(
        "store = true\nledger = true\nexclude_commands = []\nkeep_hours = 9000",
    );
    environment
        .write_file(USER_CONFIG, "store = false\nledger = false\nexclude_commands = ['frob']");
    assert!(
        !environment
            .pipe_to_curt(&["filter", "cargo-test"], format_passing_tests(100))
            .contains("curt show")
    );
    assert!(!is_shortened(&environment, "frob"));
    let state_directory = environment.resolve_path("home/.local/state/curt");
    assert!(
        !state_directory.join("runs").exists() && !state_directory.join("ledger.jsonl").exists()
    );
    assert!(
        decode_utf8(&environment.run_curt(&["filters", "list"]).stderr).contains("`keep_hours`")
    );
}

#[test]
fn a_project_can_disable_the_store_and_the_ledger() {
    let environment = create_trusted_project("store = false\nledger = false");
    assert!(
        !environment
            .pipe_to_curt(&["filter", "cargo-test"], format_passing_tests(100))
            .contains("curt show")
    );
    assert!(!get_after_run_reply(&environment).to_string().contains("curt show"));
    assert!(environment.get_stdout(&["show", "--list", "--all"]).contains("No output"));
    assert!(!environment.resolve_path("home/.local/state/curt/ledger.jsonl").exists());
}

#[test]
fn a_command_must_match_every_only_commands_list() {
    let environment = create_trusted_project("only_commands = ['cargo', './ci/check.sh']");
    for (line, expected) in [
        ("cd a && timeout 9 cargo test | tail -200", true),
        ("ci/check.sh", true),
        ("make test", false),
        ("frob", false),
        ("frob; cargo test", false),
    ] {
        assert_eq!(is_shortened(&environment, line), expected, "{line}");
    }
    environment.write_file(USER_CONFIG, "only_commands = ['cargo test', 'make']");
    let lines = ["cargo test", "make test", "ci/check.sh"];
    assert_eq!(lines.map(|line| is_shortened(&environment, line)), [true, false, false]);
}

#[test]
fn trust_is_keyed_by_content_across_worktrees_and_versions() {
    let environment = create_trusted_project(EXCLUDE_CARGO_TEST);
    environment.run_bash(&format!("{COMMIT_SCRIPT}; git worktree add -q ../other"));
    let run_in_worktree =
        |line: &str| environment.run_bash(&format!("cd ../other; '{CURT_BINARY}' {line}"));
    assert!(run_in_worktree("explain 'cargo test'").contains("`exclude_commands`"));
    environment.write_file(PROJECT_CONFIG, "exclude_commands = ['cargo']");
    assert!(is_shortened(&environment, "cargo test"));
    environment.get_stdout(&["filters", "trust"]);
    assert!(run_in_worktree("explain 'cargo test'").contains("`exclude_commands`"));
    // `untrust` also revokes the earlier version, which was trusted in this directory.
    assert!(environment.get_stdout(&["filters", "untrust"]).contains("no longer trusted"));
    assert!(run_in_worktree("explain 'cargo test'").contains("not trusted"));
    assert!(environment.get_stdout(&["filters", "untrust"]).contains("was not trusted"));
}

#[test]
fn an_invalid_config_is_not_trusted_and_its_line_number_is_reported() {
    let environment = TestEnvironment::new();
    environment.write_file(PROJECT_CONFIG, "store = false\nexclude = ['make']");
    let output = environment.run_curt(&["filters", "trust"]);
    assert!(
        !output.status.success() && decode_utf8(&output.stderr).contains("line 2"),
        "{output:?}"
    );
    assert!(is_shortened(&environment, "cargo test"));
}

#[test]
fn the_user_is_notified_once_per_untrusted_version() {
    let environment = TestEnvironment::new();
    let start_event =
        json!({"hook_event_name": "SessionStart", "cwd": environment.resolve_path("project")});
    let call_event = environment.create_payload("bypassPermissions", "cargo test");
    let shows_trust_notice =
        |payload: &Value| environment.run_hook(payload.to_string()).contains("curt filters trust");
    assert!(!shows_trust_notice(&start_event));
    environment.write_file(PROJECT_FILTER, "commands = ['deploy']");
    assert_eq!(
        [&start_event, &start_event, &call_event].map(shows_trust_notice),
        [true, false, false]
    );
    let explanation = environment.get_stdout(&["explain", "deploy"]);
    assert!(
        explanation.contains("filter `deploy` is not used")
            && explanation.contains("curt filters trust")
    );
    environment.write_file(PROJECT_CONFIG, EXCLUDE_CARGO_TEST);
    let reply: Value = serde_json::from_str(&environment.run_hook(call_event.to_string())).unwrap();
    assert!(reply["systemMessage"].as_str().unwrap().contains("config and filters"));
    assert_eq!(HookOutcome::from_reply(&reply["hookSpecificOutput"]), HookOutcome::Rewritten);
    environment.get_stdout(&["filters", "trust"]);
    environment.write_file(PROJECT_CONFIG, "");
    environment.get_stdout(&["filters", "untrust"]);
    assert!(!shows_trust_notice(&start_event));
}

#[test]
fn a_local_install_leaves_git_status_clean_in_every_worktree() {
    let environment = TestEnvironment::new();
    environment.write_file("project/.git/info/exclude", "*.tmp");
    environment.run_bash(&format!("touch a; {COMMIT_SCRIPT}; git worktree add -q ../other"));
    let run_in_both_worktrees =
        |line: &str| environment.run_bash(&format!("{line}; cd ../other; {line}"));
    run_in_both_worktrees(&format!("'{CURT_BINARY}' init --local"));
    assert!(environment.get_stdout(&["init", "--local"]).contains("already registered"));
    assert_eq!(run_in_both_worktrees("touch a.tmp; git status --porcelain"), "");
    environment.get_stdout(&["uninstall", "--local"]);
    assert_eq!(run_in_both_worktrees("git status --porcelain"), "");
    run_in_both_worktrees(&format!("'{CURT_BINARY}' uninstall --local"));
    assert_eq!(environment.read_file("project/.git/info/exclude"), "*.tmp");
}

#[test]
fn a_local_settings_file_tracked_by_git_is_not_modified() {
    let environment = TestEnvironment::new();
    environment.write_file("project/.claude/settings.local.json", "{}");
    environment.run_bash(COMMIT_SCRIPT);
    assert!(
        decode_utf8(&environment.run_curt(&["init", "--local"]).stderr).contains("git rm --cached")
    );
    assert_eq!(environment.run_bash("git status --porcelain"), "");
}
