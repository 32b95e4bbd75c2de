//! Tests of the hook protocol, and of rewrites that need no approval.

use serde_json::json;

use crate::environment::{CURT_BINARY, HookOutcome, TestEnvironment, USER_SETTINGS, decode_utf8};

const BYPASS_MODE: &str = "bypassPermissions";

/// Returns the `then` and `else` branches of `guarded`, with `@` replacing each inserted prefix.
fn split_guard_branches(guarded: &str) -> (String, String) {
    let (_, body) = guarded.split_once("; then\n").unwrap_or_else(|| panic!("no guard: {guarded}"));
    let (then_branch, else_branch) =
        body.strip_suffix("\nfi").unwrap().split_once("\nelse\n").unwrap();
    let prefix_pattern =
        format!(r"(CURT_FOLDERS=\S+ )?{} run ", regex::escape(&shell_words::quote(CURT_BINARY)));
    (
        regex::Regex::new(&prefix_pattern).unwrap().replace_all(then_branch, "@").into(),
        else_branch.to_owned(),
    )
}

#[test]
fn curt_run_is_inserted_before_commands_with_unredirected_output() {
    let environment = TestEnvironment::new();
    for annotated in [
        "RUST_LOG=debug @cargo test && @git status",
        "cd x && @cargo build 2>&1 || @git -C x status # git log",
        "echo 'é git status'; @git log\n@npx tsc --noEmit",
        "git diff > p; git log | wc -l; cargo build 2> e; @git status",
        "make && @git status && @make test",
        "@timeout 60 cargo test; sudo docker ps",
    ] {
        let original = annotated.replace('@', "");
        assert_eq!(
            split_guard_branches(&environment.rewrite_with_hook(&original)),
            (annotated.to_owned(), original)
        );
    }
}

#[test]
fn the_mod_prefilter_matches_every_rewritable_line_and_few_others() {
    let environment = TestEnvironment::new();
    environment.write_file("home/.config/curt/filters/ship.toml", "commands = ['./ship.sh now']\n");
    let reply = environment.get_hook_reply(&json!({"hook_event_name": "ModStart", "curt_mod": {}}));
    let prefilter =
        regex::Regex::new(reply["sessionInfo"]["linePattern"].as_str().unwrap()).unwrap();
    let programs = [
        "./ship.sh now",
        "/usr/bin/git log",
        "A=1 npx tsc@5",
        "python3.12 -m pytest",
        "g++-13 a.cc",
    ];
    for program in programs {
        for suffix in
            ["", " || :", " 'a|b'", " a\\|b", " # a | b", "; a | b", "\na | b", " && a | b"]
        {
            let line = &format!("{program}{suffix}");
            assert!(
                environment.offers_rewrite("default", line) && prefilter.is_match(line),
                "{line}"
            );
        }
        assert!(!prefilter.is_match(&format!("{program} 2>&1 | tail -n 5")), "{program}");
    }
    assert!(prefilter.is_match("curt show | head"));
    assert!(
        !["cat notes.txt", "sed -n '1,9p' digit.rs"].iter().any(|line| prefilter.is_match(line))
    );
}

#[test]
fn curt_rewrite_also_handles_compound_commands_and_heredocs() {
    let environment = TestEnvironment::new();
    for annotated in [
        "for c in a b; do @cargo test -p $c; done; { git log; } > log; x=$(git status)",
        "@git commit -m \"$(cat <<'EOF'\ngit status\nEOF\n)\"",
        "cat > f <<EOF\ngit status\nEOF\nif ! @cargo build; then (@git status); fi",
    ] {
        let original = annotated.replace('@', "");
        let rewritten = environment.get_stdout(&["rewrite", &original]);
        assert_eq!(
            split_guard_branches(rewritten.trim_end()),
            (annotated.to_owned(), original.clone())
        );
        assert_eq!(
            environment.get_hook_outcome(BYPASS_MODE, &original),
            HookOutcome::NoOutput,
            "{original}"
        );
    }
}

#[test]
fn lines_are_not_rewritten_if_their_behaviour_could_change() {
    let environment = TestEnvironment::new();
    assert!(
        !environment
            .run_curt(&["rewrite", &environment.rewrite_with_hook("git status")])
            .status
            .success()
    );
    for line in [
        "echo hi",
        "git status 'open",
        "git status \\",
        "git status; cat <<EOF\nnever closed",
        "git status\r\n",
        "cargo build &",
        "cargo build; sleep 2",
        "git() { :; }; git status",
        "source env.sh && cargo test",
        "exec > log; git status",
        "command git status",
        "$run; git status",
        "CURT=off git status",
        "export CURT=off; git status",
        "HOME=/x git status",
        "LD_PRELOAD=x cargo test",
        "curt show abcd",
        "curt --version",
    ] {
        let output = environment.run_curt(&["rewrite", line]);
        assert_eq!(
            (output.status.code(), decode_utf8(&output.stdout)),
            (Some(1), String::new()),
            "{line}"
        );
        assert_eq!(
            environment.get_hook_outcome(BYPASS_MODE, line),
            HookOutcome::NoOutput,
            "{line}"
        );
    }
}

#[test]
fn lines_with_a_non_error_exit_status_are_not_rewritten() {
    let environment = TestEnvironment::new();
    for line in [
        "cargo test && grep x a",
        "cargo test; grep x a | head -1",
        "git status && [ -f a ]",
        "git diff --quiet",
        "git -C a diff --exit-code",
        "git diff a ../b",
        "cargo test && git diff",
    ] {
        assert_eq!(
            environment.get_hook_outcome(BYPASS_MODE, line),
            HookOutcome::NoOutput,
            "{line}"
        );
    }
    assert_eq!(
        environment.get_hook_outcome(BYPASS_MODE, "git diff HEAD~1"),
        HookOutcome::Rewritten
    );
    assert_eq!(
        environment.get_hook_outcome(BYPASS_MODE, "grep x a; git status"),
        HookOutcome::Rewritten
    );
}

#[test]
fn an_explicit_curt_prefix_is_removed_so_that_permission_rules_match_the_tool() {
    let environment = TestEnvironment::new();
    let get_checked_command = |line: &str| {
        let reply = environment.get_hook_reply(&environment.create_payload("default", line));
        assert!(reply["permissionDecision"].is_null(), "{line}");
        reply["updatedInput"]["command"].as_str().unwrap_or(line).to_owned()
    };
    let removed_span = regex::Regex::new("<[^>]*>").unwrap();
    for annotated in [
        "<curt >git push origin $B",
        "A=1 </opt/curt run -- >git push | <curt -- >tail -1",
        "<curt  curt run >git push &",
        "<curt >2>&1 git push",
        "timeout 9 nice <curt run >$TOOL push",
        "for x in `<curt >git log` \"`<curt >git push`\" '`curt git push`'; do exec <curt >git push; done",
        "case $(<curt >git push) in *) ;; esac",
        "if true; then <'curt' >git push; fi",
        "echo é \"$(<curt >git push) $(echo $(<curt >git push))\" '$(curt git push)'",
        "git commit -m \"$(cat <<'EOF'\n$(curt git status)\nEOF\n)\"",
        "curt show; curt gain; curt --version; curt run --help; npx curt x; echo curt git",
    ] {
        let annotated = annotated.replace("<<", "\u{1}").replace("2>&", "\u{2}");
        let restore_operators = |text: &str| text.replace('\u{1}', "<<").replace('\u{2}', "2>&");
        let unwrapped = removed_span.replace_all(&annotated, "");
        assert_eq!(
            get_checked_command(&restore_operators(&annotated.replace(['<', '>'], ""))),
            restore_operators(&unwrapped)
        );
    }
    assert_eq!(
        split_guard_branches(&environment.rewrite_with_hook("curt git push")),
        ("@git push".into(), "git push".into())
    );
    environment.write_file("home/.config/curt/config.toml", "broken");
    assert_eq!(get_checked_command("curt git push"), "git push");
    let rules = json!({"permissions": {"deny": ["Bash(curt docker:*)"]}});
    environment.write_file(USER_SETTINGS, rules.to_string());
    assert_eq!(
        [get_checked_command("curt docker ps"), get_checked_command("curt git log")],
        ["curt docker ps", "git log"]
    );
}

#[test]
fn every_other_input_field_is_returned() {
    let environment = TestEnvironment::new();
    let mut payload = environment.create_payload(BYPASS_MODE, "git status");
    payload["tool_input"]["timeout"] = json!(9_007_199_254_740_993_u64);
    payload["tool_input"]["description"] = json!("a \"b\"\n é");
    payload["tool_input"]["run_in_background"] = json!(false);
    payload["tool_input"]["new"] = json!({"a": [null]});
    let mut updated_input = environment.get_hook_reply(&payload)["updatedInput"].clone();
    updated_input["command"] = json!("git status");
    assert_eq!(updated_input, payload["tool_input"]);
}

#[test]
fn other_events_tools_and_hosts_get_no_reply() {
    let environment = TestEnvironment::new();
    let worktree = environment.resolve_path("project/.claude/worktrees/a");
    for (field, value) in [
        ("hook_event_name", json!("PostToolUse")),
        ("tool_name", json!("Shell")),
        ("cursor_version", json!("3.1")),
        ("timestamp", json!(1_700_000_000)),
        ("cwd", json!(worktree)),
        ("cwd", json!(environment.resolve_path("tmp"))),
        ("tool_input", json!({"command": "git status", "run_in_background": true})),
        ("tool_input", json!({"command": "git status", "dangerouslyDisableSandbox": true})),
        ("tool_input", json!({"command": ["git", "status"]})),
        ("tool_input", json!(null)),
    ] {
        let mut payload = environment.create_payload(BYPASS_MODE, "git status");
        payload[field] = value;
        assert_eq!(environment.run_hook(payload.to_string()), "", "{payload}");
    }
    let payload_without_mode = json!({"tool_name": "Bash", "tool_input": {"command": "git push"}});
    assert_eq!(
        HookOutcome::from_reply(&environment.get_hook_reply(&payload_without_mode)),
        HookOutcome::Rewritten
    );
}

#[test]
fn invalid_input_and_arguments_produce_no_output() {
    let environment = TestEnvironment::new();
    let valid_payload = environment.create_payload(BYPASS_MODE, "git status").to_string();
    let encode_payload =
        |line: String| environment.create_payload(BYPASS_MODE, &line).to_string().into_bytes();
    for payload in [
        Vec::new(),
        b"{\"tool_name\":".to_vec(),
        b"\xff\xfe[]".to_vec(),
        "[".repeat(100_000).into_bytes(),
        format!("\u{feff}{valid_payload}").into_bytes(),
        encode_payload(format!("git log {}", "a".repeat(10_000_000))),
        encode_payload(format!("git log {}", "$(".repeat(10_000))),
        encode_payload(format!("git log {}", "$(".repeat(1_000))),
    ] {
        assert_eq!(environment.run_hook(payload), "");
    }
    for args in [&["hook", "--bogus"][..], &["hook", "--host"], &["hook", "--host", "nobody"]] {
        let mut command = environment.create_command(CURT_BINARY);
        command.args(args);
        assert_eq!(TestEnvironment::run_with_stdin(command, valid_payload.as_bytes()), "");
    }
}

#[test]
fn settings_and_an_invalid_config_disable_the_rewrite() {
    let mut environment = TestEnvironment::new();
    for config in ["rewrite = false", "rewrite = "] {
        environment.write_file("home/.config/curt/config.toml", config);
        assert_eq!(environment.get_hook_outcome(BYPASS_MODE, "git status"), HookOutcome::NoOutput);
    }
    environment.write_file("home/.config/curt/config.toml", "");
    assert_eq!(environment.get_hook_outcome(BYPASS_MODE, "git status"), HookOutcome::Rewritten);
    environment.env.push(("CURT", "off".into()));
    assert_eq!(environment.get_hook_outcome(BYPASS_MODE, "git status"), HookOutcome::NoOutput);
}

#[test]
fn explain_prints_the_rewritten_line_or_the_reason_for_no_rewrite() {
    let environment = TestEnvironment::new();
    environment.get_stdout(&["init", "--local"]);
    let explanation = environment.get_stdout(&["explain", "git status | head"]);
    assert!(
        explanation.contains("no: the output goes into a pipe")
            && explanation.contains("After run  yes"),
        "{explanation}"
    );
    assert!(explanation.contains("up to 30000 characters"), "{explanation}");
    environment.write_file(USER_SETTINGS, r#"{"bashOutputMaxChars": 5000}"#);
    assert!(
        environment.get_stdout(&["explain", "ls"]).contains("up to 5000 characters, or 5000 if")
    );
    let explanation = environment.get_stdout(&["explain", "--mode", BYPASS_MODE, "cargo test"]);
    assert!(
        explanation.contains("Rewrite    yes") && explanation.contains(" run cargo test"),
        "{explanation}"
    );
    assert!(
        environment
            .get_stdout(&["explain", "CURT=off ls"])
            .contains("After run  no: it sets CURT=off")
    );
}
