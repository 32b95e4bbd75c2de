//! Tests that hooks locate the binary after an upgrade, through a shim, and with a minimal `PATH`.

use std::fs;

use serde_json::Value;

use crate::environment::{CURT_BINARY, HookOutcome, TestEnvironment, USER_SETTINGS, decode_utf8};

const MOD_PATH: &str = "home/.claude/skills/curt/hooks/curt.js";

/// Installs a version as a version manager does, with a shim that is on the user's `PATH`.
fn install_version(environment: &TestEnvironment, version: &str) -> String {
    let _ = fs::remove_dir_all(environment.resolve_path("tmp/versions"));
    let binary = environment.resolve_path(&format!("tmp/versions/{version}/curt"));
    let quoted_path = shell_words::quote(binary.to_str().unwrap());
    // Copy in a child process. A write descriptor in this process could leak into a parallel test's
    // child and cause ETXTBSY.
    environment.run_bash(&format!(
        "mkdir -p \"$(dirname {quoted_path})\"; cp '{CURT_BINARY}' {quoted_path}"
    ));
    environment.install_tool("curt", &format!("{quoted_path} \"$@\""));
    binary.display().to_string()
}

/// Runs the hook command in `settings` with `payload` on stdin and a desktop application's minimal
/// `PATH`.
fn run_registered_hook(environment: &TestEnvironment, settings: &str, payload: &str) -> String {
    let settings: Value = serde_json::from_str(settings).unwrap();
    let line = settings["hooks"]["SessionStart"][0]["hooks"][0]["command"].as_str().unwrap();
    environment.write_file("tmp/payload", payload);
    let mut shell = environment.create_command("/bin/sh");
    shell
        .args(["-c", line])
        .env("PATH", "/usr/bin:/bin")
        .env("CLAUDE_ENV_FILE", environment.resolve_path("tmp/env"));
    let output = shell
        .stdin(fs::File::open(environment.resolve_path("tmp/payload")).unwrap())
        .output()
        .unwrap();
    assert_eq!((output.status.code(), decode_utf8(&output.stderr).as_str()), (Some(0), ""));
    decode_utf8(&output.stdout)
}

#[test]
fn hooks_use_the_native_binary_path_and_update_it_after_an_upgrade() {
    let environment = TestEnvironment::new();
    let call_payload = environment.create_payload("bypassPermissions", "git status").to_string();
    let send_payload = |payload: &str| {
        run_registered_hook(&environment, &environment.read_file(USER_SETTINGS), payload)
    };
    let old_binary = install_version(&environment, "1.0");
    environment.run_bash("curt init; curt doctor");
    assert!(environment.read_file(USER_SETTINGS).contains(&format!("exec {old_binary} hook")));

    let new_binary = install_version(&environment, "2.0");
    assert!(send_payload(&call_payload).contains(&format!("{new_binary} run git status")));
    assert!(environment.run_bash("curt doctor").contains("which has moved"));
    send_payload(r#"{"hook_event_name": "SessionStart"}"#);
    for file in [USER_SETTINGS, MOD_PATH] {
        assert!(
            environment.read_file(file).contains(&new_binary)
                && !environment.read_file(file).contains(&old_binary),
            "{file}"
        );
    }
    assert!(environment.run_bash("curt init").contains("already"));

    // The shim remains after the last version is removed, and exits with an error.
    fs::remove_dir_all(environment.resolve_path("tmp/versions")).unwrap();
    assert_eq!(send_payload(&call_payload), "");
    assert!(environment.get_stdout(&["explain", "git status"]).contains("Rewrite    no"));
    environment.get_stdout(&["uninstall"]);
    assert!(!environment.resolve_path(USER_SETTINGS).exists());
}

#[test]
fn a_recall_through_the_users_shim_is_approved_and_through_another_program_is_not() {
    let environment = TestEnvironment::new();
    install_version(&environment, "1.0");
    environment.run_as_agent("seq -f 'GET /health 200 in %gms' 500 | curt filter log");
    assert_eq!(environment.get_hook_outcome("default", "curt show"), HookOutcome::NoOutput);
    environment.run_bash("curt init");
    assert_eq!(environment.get_hook_outcome("default", "curt show"), HookOutcome::Allowed);
}

#[test]
fn the_plugin_finds_curt_in_standard_install_directories() {
    for directory in [".local/bin", ".cargo/bin"] {
        let environment = TestEnvironment::new();
        let call_payload =
            environment.create_payload("bypassPermissions", "git status").to_string();
        environment
            .run_bash(&format!("mkdir -p ~/{directory}; ln -s '{CURT_BINARY}' ~/{directory}/curt"));
        let reply = run_registered_hook(
            &environment,
            include_str!("../../hooks/hooks.json"),
            &call_payload,
        );
        assert!(reply.contains(&format!("{directory}/curt run git status")), "{reply}");
    }
}

#[test]
fn session_start_updates_an_outdated_mod() {
    let environment = TestEnvironment::new();
    environment.get_stdout(&["init"]);
    let current_source = environment.read_file(MOD_PATH);
    environment.write_file(MOD_PATH, "const CURT = \"curt\";\n");
    run_registered_hook(
        &environment,
        &environment.read_file(USER_SETTINGS),
        r#"{"hook_event_name": "SessionStart"}"#,
    );
    assert_eq!(environment.read_file(MOD_PATH), current_source);
}
