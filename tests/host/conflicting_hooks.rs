//! Tests for detecting other Claude Code hooks and mods that may change a shell call's result.

use serde_json::{Value, json};

use crate::environment::{TestEnvironment, USER_SETTINGS, format_passing_tests};

const PLUGIN_DIRECTORY: &str = "home/.claude/plugins/cache/shop/on/1.0";

fn create_hook_settings(matcher: impl Into<Value>) -> String {
    let group = json!({"matcher": matcher.into(), "hooks": [{"command": "redact"}]});
    json!({"hooks": {"PostToolUse": [group]}}).to_string()
}

/// Returns whether curt detects a conflict given `files`. Asserts that a conflict disables both the
/// rewrite and the PostToolUse reply, and that results which the mod sends after all hooks are
/// still shortened.
fn detects_conflict(files: &[(&str, &str)]) -> bool {
    let environment = TestEnvironment::new();
    let plugins = json!({"enabledPlugins": {"on@shop": true, "off@shop": false}});
    environment.write_file("project/.claude/settings.json", plugins.to_string());
    files.iter().for_each(|(path, contents)| environment.write_file(path, contents));
    let is_shortened = |event: &str, fields: Value| {
        let mut payload = environment.create_payload("default", "cargo test");
        (payload["hook_event_name"], payload["tool_use_id"]) = (json!(event), json!(event));
        payload.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        !environment.get_hook_reply(&payload)["updatedToolOutput"].is_null()
    };
    let response = json!({"stdout": format_passing_tests(200)});
    let has_fallback = is_shortened("PostToolUse", json!({"tool_response": response}));
    let is_rewritten = environment.offers_rewrite("default", "cargo test");
    assert_eq!(has_fallback, is_rewritten, "{files:?}");
    let after_hooks = json!({"tool_response": response, "curt_mod": {"isAfterHooks": true}});
    assert!(is_shortened("PostToolUse", after_hooks), "{files:?}");
    assert!(
        is_shortened("ModSuccess", json!({"result": format_passing_tests(200), "curt_mod": {}})),
        "{files:?}"
    );
    !is_rewritten
}

#[test]
fn any_matcher_that_may_select_the_shell_is_a_conflict() {
    let shell_matchers = [
        "",
        " ",
        "*",
        "Bash|Read",
        "Read | Bash",
        "Read, Bash",
        "Read,Bash ",
        "Read Bash",
        "bash",
        "^Bash$",
        "Read, Ba.*",
        "Read | *",
        "(Read|Ba)sh",
        "Bash(git *)",
        "(?!Edit)",
    ];
    for matcher in shell_matchers.map(Value::from).into_iter().chain([json!(["Bash"]), json!(1)]) {
        assert!(
            detects_conflict(&[(USER_SETTINGS, &create_hook_settings(matcher.clone()))]),
            "{matcher}"
        );
    }
    for matcher in ["Edit|Write", "Edit | Write", "Edit, Write", "mcp__.*", "^(Edit|Write)$"] {
        assert!(!detects_conflict(&[(USER_SETTINGS, &create_hook_settings(matcher))]), "{matcher}");
    }
}

#[test]
fn every_hook_source_is_searched_and_an_unreadable_one_is_a_conflict() {
    let hook = &create_hook_settings("Bash");
    let events = serde_json::from_str::<Value>(hook).unwrap()["hooks"].clone();
    let manifest = &format!("{PLUGIN_DIRECTORY}/.claude-plugin/plugin.json");
    let plugin_hooks = &format!("{PLUGIN_DIRECTORY}/hooks/hooks.json");
    let format_marketplace =
        |name| json!({"plugins": [{"name": name, "hooks": events}]}).to_string();
    let marketplace_path = "home/.claude/plugins/marketplaces/shop/.claude-plugin/marketplace.json";
    let format_front_matter = |matcher| {
        format!("---\r\nhooks:\r\n  PostToolUse:\r\n    - {matcher}\r\n      hooks: []\r\n---\r\n")
    };
    for (path, contents, expected) in [
        ("managed/managed-settings.json", &**hook, true),
        ("managed/managed-settings.json", "{", true),
        (USER_SETTINGS, "{\"hooks\": ", true),
        (USER_SETTINGS, r#"{"hooks": {"PostToolUse": [{"command": "redact"}]}}"#, true),
        (USER_SETTINGS, r#"{"hooks": {"PostToolUse": [{"hooks": [{"async": true}]}]}}"#, false),
        (plugin_hooks, hook, true),
        (plugin_hooks, "{", true),
        ("home/.claude/plugins/cache/shop/off/1.0/hooks/hooks.json", hook, false),
        (manifest, hook, true),
        (manifest, &json!({"hooks": [events]}).to_string(), true),
        (marketplace_path, &format_marketplace("on"), true),
        (marketplace_path, &format_marketplace("off"), false),
        ("project/.claude/skills/a/.claude-plugin/plugin.json", hook, true),
        ("project/.claude/skills/a/SKILL.md", &format_front_matter("matcher: \"Bash\""), true),
        ("project/.claude/skills/a/SKILL.md", &format_front_matter("matcher: Edit"), false),
        ("project/.claude/skills/a/SKILL.md", "---\nname: a\n---\nPostToolUse: a topic", false),
        ("home/.claude/agents/team/a.md", &format_front_matter("once: true"), true),
    ] {
        assert_eq!(detects_conflict(&[(path, contents)]), expected, "{path}: {contents}");
    }
    let named_file = &format!("{PLUGIN_DIRECTORY}/config/mine.json");
    assert!(detects_conflict(&[
        (manifest, r#"{"hooks": "./config/mine.json"}"#),
        (named_file, hook)
    ]));
}

#[test]
fn a_mod_is_a_conflict_unless_its_source_subscribes_to_no_result_event() {
    let config = (&*format!("{PLUGIN_DIRECTORY}/hooks/hooks.json"), r#"{"modules": ["./a.js"]}"#);
    assert!(detects_conflict(&[config]));
    for (source, expected) in [
        (r#"on("session.append", {}, redact)"#, true),
        ("on('classic.*', redact)", true),
        (r#"export { register } from "./b.js""#, true),
        (r#"on("ui.render", { site: "StatusLine" }, draw)"#, false),
    ] {
        let module = (&*format!("{PLUGIN_DIRECTORY}/hooks/a.js"), source);
        assert_eq!(detects_conflict(&[config, module]), expected, "{source}");
    }
}

#[test]
fn another_mod_or_a_read_restriction_requires_a_verdict_on_the_guard() {
    let read_restriction = r#"{"permissions": {"blockReadsOutsideWorkingDirectories": true}}"#;
    let modules = ("home/.claude/skills/a/hooks/hooks.json", r#"{"modules": ["./a.js"]}"#);
    for ((path, contents), expected) in [
        ((USER_SETTINGS, "{}"), true),
        ((USER_SETTINGS, read_restriction), false),
        (modules, false),
    ] {
        let environment = TestEnvironment::new();
        environment.write_file("home/.claude/skills/a/hooks/a.js", r#"on("tool.check", judge)"#);
        environment.write_file(path, contents);
        let reply =
            environment.send_mod_request("default", "cargo test", json!({"restrictingRules": []}));
        assert_eq!(reply["approval"]["mustMatchNoRule"].is_null(), expected, "{contents}");
    }
}

#[test]
fn the_settings_hook_does_not_change_results_under_an_sdk_entry_point() {
    let mut environment = TestEnvironment::new();
    let mut payload = environment.create_payload("default", "cargo test");
    payload["hook_event_name"] = json!("PostToolUse");
    payload["tool_response"] = json!({"stdout": format_passing_tests(200)});
    for (entry_point, expected) in [("sdk-py", false), ("sdk-cli", true)] {
        environment.env = vec![("CLAUDE_CODE_ENTRYPOINT", entry_point.into())];
        assert_eq!(environment.get_hook_reply(&payload).is_object(), expected, "{entry_point}");
    }
}
