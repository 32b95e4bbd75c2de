//! Tests of `curt init` and `curt uninstall`.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::{Value, json};

use crate::environment::{CURT_BINARY, TestEnvironment, USER_SETTINGS, decode_utf8};

const SETTINGS_WITH_OTHER_HOOKS: &str = r#"{
    "model": "opus",
    "hooks": {
        "PreToolUse": [
            {"matcher": "Bash", "hooks": [{"type": "command", "command": "log.sh && curt hook"}]}
        ],
        "Stop": []
    },
    "env": {"NAME": "\u00e9 é", "N": 1.50}
}
"#;

fn parse_json(text: &str) -> Value {
    serde_json::from_str(text.trim_start_matches('\u{feff}')).unwrap()
}

fn get_last_hook_command(settings: &Value, event: &str) -> String {
    let group = settings["hooks"][event].as_array().unwrap().last().unwrap();
    group["hooks"][0]["command"].as_str().unwrap().to_owned()
}

#[test]
fn init_is_idempotent_and_uninstall_restores_every_byte() {
    let windows_settings = format!(
        "\u{feff}{}",
        SETTINGS_WITH_OTHER_HOOKS.replace("    ", "\t").replace('\n', "\r\n")
    );
    for original in [
        SETTINGS_WITH_OTHER_HOOKS,
        &windows_settings,
        "",
        "\r\n ",
        "{}",
        "{ }\n",
        "{\n}\n",
        r#"{"model":"opus"}"#,
        r#"{"hooks":{}}"#,
        r#"{"hooks": {"SessionStart": [ ], "PreToolUse": []}}"#,
        r#"{"hooks": 1, "hooks": {"Stop": []}}"#,
    ] {
        let environment = TestEnvironment::new();
        environment.write_file(USER_SETTINGS, original);
        environment.get_stdout(&["init"]);
        environment.get_stdout(&["init", "--call-hooks"]);
        let installed_settings = environment.read_file(USER_SETTINGS);
        for event in ["PreToolUse", "PostToolUse", "SessionStart"] {
            assert!(
                get_last_hook_command(&parse_json(&installed_settings), event)
                    .contains(CURT_BINARY),
                "{installed_settings}"
            );
        }
        assert!(environment.get_stdout(&["init", "--call-hooks"]).contains("already"));
        assert_eq!(environment.read_file(USER_SETTINGS), installed_settings);
        environment.get_stdout(&["init"]);
        environment.get_stdout(&["uninstall"]);
        assert_eq!(environment.read_file(USER_SETTINGS), original);
        assert!(environment.get_stdout(&["uninstall"]).contains("not registered"));
        assert_eq!(environment.read_file(USER_SETTINGS), original);
    }
}

#[test]
fn inserted_lines_use_the_existing_indentation_and_line_endings() {
    let environment = TestEnvironment::new();
    environment.write_file(USER_SETTINGS, "\u{feff}{\r\n\t\"model\": \"opus\"\r\n}\r\n");
    environment.get_stdout(&["init"]);
    let written = environment.read_file(USER_SETTINGS);
    assert!(
        written
            .starts_with("\u{feff}{\r\n\t\"model\": \"opus\",\r\n\t\"hooks\": {\r\n\t\t\"Session")
    );
    assert_eq!(written.matches('\n').count(), written.matches("\r\n").count());
    assert!(!written.contains("\n "), "{written}");
}

#[test]
fn uninstall_removes_only_what_init_created() {
    let environment = TestEnvironment::new();
    for (flag, file) in [("--project", "settings.json"), ("--local", "settings.local.json")] {
        environment.get_stdout(&["init", flag]);
        assert!(environment.resolve_path("project/.claude").join(file).exists());
        assert!(
            environment.get_stdout(&["uninstall"]).contains(&format!("`curt uninstall {flag}`"))
        );
        environment.get_stdout(&["uninstall", flag]);
        assert!(!environment.resolve_path("project/.claude").exists());
    }
    fs::create_dir(environment.resolve_path("home/.claude")).unwrap();
    environment.get_stdout(&["init"]);
    environment.get_stdout(&["uninstall"]);
    assert_eq!(environment.resolve_path("home/.claude").read_dir().unwrap().count(), 0);
}

#[test]
fn edits_made_since_init_survive_uninstall() {
    let environment = TestEnvironment::new();
    environment.get_stdout(&["init", "--call-hooks"]);
    let mut settings = parse_json(&environment.read_file(USER_SETTINGS));
    let other_hook = json!({"type": "command", "command": "mine.sh"});
    settings["hooks"]["PreToolUse"][0]["hooks"].as_array_mut().unwrap().push(other_hook.clone());
    settings["model"] = json!("opus");
    environment.write_file(USER_SETTINGS, format!("{settings:#}"));
    environment.get_stdout(&["uninstall"]);
    let hooks = json!({"PreToolUse": [{"matcher": "Bash|PowerShell", "hooks": [other_hook]}]});
    assert_eq!(
        parse_json(&environment.read_file(USER_SETTINGS)),
        json!({"model": "opus", "hooks": hooks})
    );
}

#[test]
fn an_invalid_settings_file_is_unchanged_and_its_line_number_is_reported() {
    let environment = TestEnvironment::new();
    for (invalid_settings, expected_error) in [
        (&b"{\n\"a\": 1,\n}"[..], "line 3"),
        (b"{\n// note\n}", "line 2"),
        (b"{\n\"hooks\": []}", "an object at line 2"),
        (b"{\"hooks\": {\n\n\"SessionStart\": 1}}", "a list at line 3"),
        (b"[]", "an object at line 1"),
        (b"\xff\xfe{\0}\0", "UTF-8"),
    ] {
        environment.write_file(USER_SETTINGS, invalid_settings);
        let output = environment.run_curt(&["init"]);
        let message = decode_utf8(&output.stderr);
        assert!(!output.status.success() && message.contains(expected_error), "{message}");
        assert!(message.contains("settings.json"), "{message}");
        assert_eq!(fs::read(environment.resolve_path(USER_SETTINGS)).unwrap(), invalid_settings);
    }
}

#[test]
fn init_respects_symlinks_file_modes_and_the_config_directory() {
    let mut environment = TestEnvironment::new();
    environment
        .env
        .push(("CLAUDE_CONFIG_DIR", environment.resolve_path("tmp").display().to_string()));
    environment.write_file("home/dotfiles/claude.json", "{}\n");
    let (target, link) = (
        environment.resolve_path("home/dotfiles/claude.json"),
        environment.resolve_path("tmp/settings.json"),
    );
    fs::set_permissions(&target, fs::Permissions::from_mode(0o640)).unwrap();
    symlink("../home/dotfiles/claude.json", &link).unwrap();
    assert!(environment.get_stdout(&["init", "--dry-run"]).contains("SessionStart: "));
    assert_eq!(fs::read_to_string(&target).unwrap(), "{}\n");
    environment.get_stdout(&["init"]);
    assert!(link.is_symlink() && fs::read_to_string(&target).unwrap().contains("SessionStart"));
    assert_eq!(target.metadata().unwrap().permissions().mode() & 0o777, 0o640);
    assert!(!environment.resolve_path("home/.claude").exists());
}

#[test]
fn the_registered_command_handles_special_characters_and_a_missing_binary() {
    for (flags, file) in
        [(&[][..], USER_SETTINGS), (&["--local"], "project/.claude/settings.local.json")]
    {
        let environment = TestEnvironment::new();
        let special_directory = environment.resolve_path("tmp/it's a \"$dir\" #> `b`");
        fs::create_dir(&special_directory).unwrap();
        symlink(CURT_BINARY, special_directory.join("curt")).unwrap();
        assert!(
            environment
                .create_command(special_directory.join("curt"))
                .arg("init")
                .args(flags)
                .output()
                .unwrap()
                .status
                .success()
        );
        let mut shell = environment.create_command("sh");
        shell.args([
            "-c",
            &get_last_hook_command(&parse_json(&environment.read_file(file)), "SessionStart"),
        ]);
        environment.write_file(
            "tmp/payload",
            environment.create_payload("bypassPermissions", "git status").to_string(),
        );
        let mut run_hook = || {
            shell
                .stdin(fs::File::open(environment.resolve_path("tmp/payload")).unwrap())
                .output()
                .unwrap()
        };
        assert!(decode_utf8(&run_hook().stdout).contains("updatedInput"));
        fs::remove_file(special_directory.join("curt")).unwrap();
        let output = run_hook();
        assert!(output.status.success() && output.stdout.is_empty() && output.stderr.is_empty());

        environment.get_stdout(&[&["init"], flags].concat());
        let settings = parse_json(&environment.read_file(file));
        assert_eq!(settings["hooks"]["SessionStart"].as_array().unwrap().len(), 1);
        assert!(get_last_hook_command(&settings, "SessionStart").contains(CURT_BINARY));
    }
}

#[test]
fn settings_with_comments_must_otherwise_be_strict_json() {
    let environment = TestEnvironment::new();
    let file = "home/.gemini/settings.json";
    for invalid_settings in
        ["{\n\"a\": 1,\n}", "{\na: 1}", "{\n'a': 1}", "{\"a\": 1\n\"b\": 2}", "{\n\"a\": 0x1}"]
    {
        environment.write_file(file, invalid_settings);
        let output = environment.run_curt(&["init", "--host", "gemini"]);
        assert!(
            !output.status.success() && decode_utf8(&output.stderr).contains("line "),
            "{output:?}"
        );
        assert_eq!(environment.read_file(file), invalid_settings);
    }
    environment.write_file(file, "{\n// note\n\"a\": 1 /* too */\n}");
    assert!(environment.get_stdout(&["init", "--host", "gemini"]).starts_with("Registered"));
}

#[test]
fn project_settings_and_the_plugin_find_curt_by_name() {
    let environment = TestEnvironment::new();
    fs::create_dir(environment.resolve_path("project/bin")).unwrap();
    symlink(CURT_BINARY, environment.resolve_path("project/bin/curt")).unwrap();
    environment.get_stdout(&["init", "--project"]);
    let written = parse_json(&environment.read_file("project/.claude/settings.json"));
    assert_eq!(written["hooks"], parse_json(include_str!("../../hooks/hooks.json"))["hooks"]);
    let mod_source = environment.read_file("project/.claude/skills/curt/hooks/curt.js");
    assert_eq!(mod_source, include_str!("../../hooks/curt.js"));
    let manifest = parse_json(include_str!("../../.claude-plugin/plugin.json"));
    assert_eq!(manifest["version"], env!("CARGO_PKG_VERSION"));
}

#[test]
fn the_mod_has_the_binary_path_and_is_shared_by_project_and_local_installs() {
    let environment = TestEnvironment::new();
    let mod_path = "project/.claude/skills/curt/hooks/curt.js";
    environment.get_stdout(&["init", "--local", "--dry-run"]);
    assert!(!environment.resolve_path("project/.claude").exists());
    environment.get_stdout(&["init", "--local"]);
    assert!(
        environment
            .read_file(mod_path)
            .contains(&format!("const CURT = [[{},", json!(CURT_BINARY)))
    );
    assert!(!environment.run_bash("git status -uall").contains("skills"));
    environment.get_stdout(&["init", "--project"]);
    environment.get_stdout(&["uninstall", "--local"]);
    assert!(environment.run_bash("git status -uall").contains("curt.js"));
    environment.get_stdout(&["uninstall", "--project"]);
    assert!(!environment.resolve_path("project/.claude/skills").exists());
}

#[test]
fn a_skill_of_the_same_name_is_neither_changed_nor_deleted() {
    let environment = TestEnvironment::new();
    environment.write_file("home/.claude/skills/curt/SKILL.md", "Be brief.");
    assert!(
        decode_utf8(&environment.run_curt(&["init"]).stderr)
            .contains("skills/curt is not curt's own")
    );
    environment.get_stdout(&["uninstall"]);
    assert_eq!(environment.run_bash("ls -A ~/.claude/skills/curt"), "SKILL.md\n");
}

#[test]
fn uninstall_reports_remaining_stored_data() {
    let environment = TestEnvironment::new();
    environment.get_stdout(&["init"]);
    assert!(!environment.get_stdout(&["uninstall", "--dry-run"]).contains("erase"));
    environment.get_stdout(&["run", "git", "status"]);
    let uninstall_output = environment.get_stdout(&["uninstall"]);
    assert!(
        uninstall_output.ends_with(".local/state/curt\n`curt erase` deletes them.\n"),
        "{uninstall_output}"
    );
}

#[test]
fn init_replaces_the_entries_of_the_first_release() {
    let environment = TestEnvironment::new();
    let command = format!("[ ! -x {CURT_BINARY} ] || exec {CURT_BINARY} hook");
    let hooks = json!([{"type": "command", "command": command}]);
    let events = json!({"PreToolUse": [{"matcher": "Bash", "hooks": hooks}], "SessionStart": [{"hooks": hooks}]});
    environment.write_file(USER_SETTINGS, json!({"hooks": events, "model": "opus"}).to_string());
    assert!(decode_utf8(&environment.run_curt(&["doctor"]).stdout).contains("Run `curt init`"));
    environment.get_stdout(&["init"]);
    assert!(environment.run_curt(&["doctor"]).status.success());
    environment.get_stdout(&["uninstall"]);
    assert_eq!(environment.read_file(USER_SETTINGS), r#"{"model":"opus"}"#);
}
