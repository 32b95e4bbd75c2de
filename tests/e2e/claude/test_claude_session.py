"""What the model receives once `curt init` has run."""

import json
import re
import shutil
from pathlib import Path

import pytest
from claude_user import (
    HIDDEN_LINE,
    MANAGED_SETTINGS,
    PASS_SUMMARY,
    PROJECT_SETTINGS,
    USER_SETTINGS,
    build_hook_settings,
)
from harness import E2E_DIRECTORY

REPOSITORY_ROOT = E2E_DIRECTORY.parents[1]
BYPASS_MODE = "bypassPermissions"
PIPELINE_COMMAND = "cargo test 2>&1 | tail -n 150"
SHELLS = ["/bin/bash", "/bin/zsh"]


def is_shortened(result):
    return HIDDEN_LINE not in result.text and PASS_SUMMARY in result.text


def count_runs(user):
    return json.loads(user.run_curt("gain", "--format", "json"))["total"]["runs"]


def test_init_enables_shortening_and_deleted_binary_causes_no_error(user):
    user.write_file(USER_SETTINGS, {"permissions": {"allow": ["Bash(cargo test *)"]}})
    user.run_curt("init")
    status, test, piped = user.run_session(["git status", "cargo test", PIPELINE_COMMAND])
    assert status.is_rewritten and "notes.txt" in status.text and '(use "git' not in status.text
    assert test.is_rewritten and is_shortened(test) and is_shortened(piped)
    assert not user.list_hook_runs("PreToolUse") + user.list_hook_runs("PostToolUse")
    report = user.run_curt("doctor")
    assert "rewrite route last worked" in report and "after-run route last worked" in report

    # First in the middle of a session, then from the start of one.
    delete = f'rm "{user.binary}"'
    for steps in ([delete, "git status", "cargo test"], ["git status", "cargo test"]):
        *_, status, test = user.run_session(steps, approve_prompts=True)
        assert '(use "git' in status.text and HIDDEN_LINE in test.text
        assert not (status.is_error or test.is_error or "curt" in status.text + test.text)
        hooks = user.list_hook_runs("SessionStart")
        assert {(run["exit_code"], run["stderr"]) for run in hooks} == {(0, "")}


def test_both_routes_work_in_the_terminal_interface(user):
    user.write_file(PROJECT_SETTINGS, {"permissions": {"allow": ["Bash(cargo test *)"]}})
    user.trust_project()
    user.run_curt("init")
    assert all(map(is_shortened, user.run_session(["cargo test", PIPELINE_COMMAND], terminal=True)))
    assert user.run_curt("doctor").count("route last worked") == 2


def test_passing_and_failing_calls_are_shortened(user):
    user.write_file(
        USER_SETTINGS, {"permissions": {"allow": ["Bash(cargo test)", "Bash(git status)"]}}
    )
    user.run_curt("init")
    lines = ["RUST_LOG=debug cargo test && git status", "cargo test broken"]
    passed, failed = user.run_session(lines, approve_prompts=True)
    assert passed.is_rewritten and passed.outcome == "ran"
    assert is_shortened(passed) and "modified: notes.txt" in passed.text and len(passed.text) < 300
    assert (failed.outcome, failed.prompt, failed.is_error) == ("prompted", lines[1], True)
    assert failed.text.startswith("Exit code 101\n") and len(failed.text) < 300
    assert all(
        fact in failed.text for fact in ("cart::total", "cart.rs:12:5", "fix.sh", "1 failed")
    )


def test_without_mods_only_passing_calls_are_shortened_and_doctor_reports_it(user):
    user.install_curt(mods=False)
    user.run_curt("init", "--local")
    passed, failed = user.run_session(["cargo test", "cargo test broken"], approve_prompts=True)
    assert is_shortened(passed) and HIDDEN_LINE in failed.text and count_runs(user) == 1
    report = user.run_curt("doctor")
    assert "fallback route last worked" in report
    assert re.search("after-run route does not work: .* allows only managed mods", report)


def test_under_managed_settings_results_are_shortened_with_and_without_call_hooks(user):
    lines = ["cargo test", "cargo test broken", "git status; cat notes.txt; seq 100"]
    user.install_curt()
    user.write_file(MANAGED_SETTINGS, {"cleanupPeriodDays": 20})
    passed, failed, _ = user.run_session(lines, approve_prompts=True)
    # In 2.1.328, the mod cannot subscribe to passing results after it detects the restriction.
    assert is_shortened(failed) and is_shortened(passed) == ("2.1.328" not in str(user.client))
    assert "Run `curt init`" in user.list_hook_runs("SessionStart")[0]["stdout"]
    user.run_curt("erase")

    user.install_curt()
    assert all(map(is_shortened, user.run_session(lines, approve_prompts=True)[:2]))
    assert user.list_hook_runs("PreToolUse") and count_runs(user) == 3
    assert "rewrite route does not work" in user.run_curt("doctor")


@pytest.mark.parametrize("scope", ["--project", "--local"])
def test_project_install_includes_mod(user, scope):
    user.trust_project()
    user.run_curt("init", scope)
    status, failed = user.run_session(["git status", "cargo test broken"], approve_prompts=True)
    assert status.is_rewritten and is_shortened(failed)
    assert ("curt.js" in user.run("git", "status", "-uall")) == (scope == "--project")
    user.run_curt("uninstall", scope)
    assert not (user.project / ".claude/skills").exists()


def test_mod_and_entries_of_the_previous_release_keep_working(user):
    user.trust_project()
    shutil.copytree(E2E_DIRECTORY / "claude/release-0.2.0", user.project / ".claude")
    lines = ["git status", PIPELINE_COMMAND, "TESTS=3000 cargo test broken", "cd sub && curt show"]
    status, piped, failed, recalled = user.run_session(lines, approve_prompts=True)
    assert status.is_rewritten and is_shortened(piped) and is_shortened(failed)
    assert recalled.outcome == "ran" and count_runs(user) == 3


@pytest.mark.parametrize("with_mod", [False, True])
@pytest.mark.parametrize("mode", ["default", BYPASS_MODE])
def test_hand_written_entries_keep_working(user, mode, with_mod):
    entries = build_hook_settings("PreToolUse", "curt hook") | build_hook_settings(
        "PostToolUse", "curt hook"
    )
    user.write_file(PROJECT_SETTINGS, {"hooks": entries})
    if with_mod:
        user.install_curt()
    test, piped = user.run_session(
        ["cargo test", PIPELINE_COMMAND], mode, ["--allowedTools", "Bash(cargo *)"]
    )
    assert test.is_rewritten == (with_mod or mode == BYPASS_MODE)
    assert is_shortened(test) and is_shortened(piped) and count_runs(user) == 2


@pytest.mark.parametrize("shell", SHELLS)
def test_calls_of_every_shape_are_shortened_after_the_run(user, shell):
    user.env["SHELL"] = shell
    user.write_file("shop/check.sh", "cargo test\n")
    user.run_curt("init")
    lines = {
        "cargo test": False,
        "cargo test broken": True,
        PIPELINE_COMMAND: False,
        "cargo test && cargo test broken": True,
        "for n in 1 2; do cargo test; done": False,
        "sh check.sh": False,
        "cargo test; exit 3": True,
        "cat > made.txt <<'EOF'\nit's\nEOF\ncargo test": False,
    }
    for result in user.run_session(list(lines), approve_prompts=True):
        assert (result.outcome, result.prompt) == ("prompted", result.command)
        assert is_shortened(result) and not result.is_rewritten, result
        assert result.is_error == lines[result.command]
    assert count_runs(user) == len(lines)


@pytest.mark.parametrize("shell", SHELLS)
def test_both_routes_share_a_call_and_the_users_shell_is_honoured(user, shell):
    user.env["SHELL"] = shell
    rc = "alias docker='echo aliased'\nfunction make { cargo test; }\n"
    for name in (".bashrc", ".bash_profile", ".zshrc"):
        user.write_file(f"home/{name}", rc)
    user.run_curt("init")
    lines = [f"cargo test; echo '--- again ---'; {PIPELINE_COMMAND}", "docker ps", "make"]
    shared, alias, function = user.run_session(lines, BYPASS_MODE)
    assert shared.is_rewritten and is_shortened(shared)
    assert re.fullmatch(f"(?s).*{PASS_SUMMARY}.*\n--- again ---\n.*{PASS_SUMMARY}.*", shared.text)
    assert alias.text == "aliased ps" and is_shortened(function)
    assert count_runs(user) == 3


def test_file_contents_stay_exact_inside_a_chain(user):
    log = user.run("cargo", "test").strip()
    user.write_file("shop/old.log", log + "\n")
    user.run("sh", "-c", "git add old.log && git commit -qm log")
    user.run_curt("init")
    readers = ["cat", "sed -n 1,300p", "head -300"]
    lines = [f"{reader} old.log" for reader in readers] + ["git show HEAD:old.log"]
    chains = [f"{line}; echo '=== now ==='; {PIPELINE_COMMAND}" for line in lines]
    results = user.run_session(lines + chains, BYPASS_MODE)
    assert [result.text for result in results[: len(lines)]] == [log] * len(lines)
    for result in results[len(lines) :]:
        old, now = result.text.split("\n=== now ===\n")
        assert old == log and HIDDEN_LINE not in now and PASS_SUMMARY in now


def test_hosts_own_grep_and_find_are_shortened(user):
    for number in range(60):
        user.write_file(
            f"shop/packages/storefront/components/part{number}.ts", "// TODO: tidy\n" * 3
        )
    lines = ["grep -rn TODO packages", "find packages -name '*.ts'"]
    baseline = user.run_session(lines)
    user.run_curt("init")
    for before, after in zip(baseline, user.run_session(lines), strict=True):
        assert after.outcome == "ran" and "part59.ts" in after.text
        assert len(after.text) < len(before.text) * 0.8


def test_curt_show_works_where_curt_is_not_on_the_path(user):
    user.env["PATH"] = user.env["PATH"].replace(f"{user.binary.parent}:", "")
    user.run_curt("init")
    shown, recalled = user.run_session(["docker logs web", "curt show"])
    assert "curt show" in shown.text
    assert (recalled.outcome, recalled.text) == ("ran", user.run("docker", "logs").strip())


def test_subagents_compaction_and_resumed_sessions(user):
    user.run_curt("init")
    task = {"description": "Test", "prompt": "Run the tests", "run_in_background": False}
    steps = [
        {"name": "Agent", "input": task},
        PIPELINE_COMMAND,
        {"text": "done"},
        {"say": "/compact"},
    ]
    _, delegated, compacted = user.run_session([*steps, PIPELINE_COMMAND], BYPASS_MODE)
    assert any(event.get("parent_tool_use_id") for event in user.events)
    assert any(event.get("subtype") == "compact_boundary" for event in user.events)
    (resumed,) = user.run_session([PIPELINE_COMMAND], BYPASS_MODE, ["--continue"])
    assert "resume" in user.list_hook_runs("SessionStart")[0]["hook_name"]
    assert is_shortened(delegated) and is_shortened(compacted) and is_shortened(resumed)


def test_sandbox_keeps_its_verdicts_and_output_is_still_shortened(user):
    sandbox = {"enabled": True, "autoAllowBashIfSandboxed": True, "excludedCommands": ["docker *"]}
    user.write_file(
        USER_SETTINGS, {"sandbox": sandbox, "permissions": {"deny": ["Bash(git push *)"]}}
    )
    lines = ["cargo test", "cargo test broken", "touch ~/x", "git push origin main", "docker rm a"]
    baseline = user.run_session(lines)
    user.run_curt("init")
    *with_curt, logs, recalled = user.run_session(
        [*lines, "cargo test; sh -c 'docker logs a'", "curt show"]
    )
    assert [(r.outcome, r.is_error) for r in with_curt] == [
        (r.outcome, r.is_error) for r in baseline
    ]
    assert with_curt[2].is_error and not any(result.is_rewritten for result in with_curt)
    assert is_shortened(with_curt[0]) and is_shortened(with_curt[1]) and is_shortened(logs)
    assert recalled.outcome == "ran" and HIDDEN_LINE in recalled.text


@pytest.mark.parametrize(
    ("shell", "sandbox"), [("/bin/bash", False), ("/bin/zsh", False), ("/bin/bash", True)]
)
def test_background_calls_are_unchanged(user, shell, sandbox):
    user.env["SHELL"] = shell
    user.write_file(USER_SETTINGS, {"sandbox": {"enabled": sandbox}})
    user.add_tool("await", "#!/bin/sh\nuntil [ -e go ]; do sleep 0.05; done\n")
    user.add_tool("ended", '#!/bin/sh\nuntil grep -q "^.exited" "$1"; do sleep 0.05; done\n')
    user.run_curt("init")
    background = {"input": {"command": "await; cargo test", "run_in_background": True}}
    timed_out_call = {"input": {"command": f"await; {PIPELINE_COMMAND}", "timeout": 1000}}
    # The files of the two calls are the ones that hold what they printed first.
    for call in (background, timed_out_call):
        call["input"]["command"] = "echo waiting; " + call["input"]["command"]
    files = f"$(grep -lx waiting {user.env['TMPDIR']}/claude-*/*/*/tasks/*.output)"
    release = f"touch go; for file in {files}; do ended $file; done"
    *calls, _ = user.run_session([background, timed_out_call, release], BYPASS_MODE)
    for started in calls:
        assert HIDDEN_LINE in Path(re.search(r"/\S+\.output", started.text)[0]).read_text()


def test_curt_off_in_environment_disables_shortening(user):
    user.run_curt("init")
    user.env["CURT"] = "off"
    assert all(
        HIDDEN_LINE in result.text
        for result in user.run_session(["cargo test", PIPELINE_COMMAND], BYPASS_MODE)
    )


@pytest.mark.parametrize("also_init", [False, True])
def test_plugin_works_with_and_without_init(user, also_init):
    for directory in (".claude-plugin", "hooks"):
        shutil.copytree(REPOSITORY_ROOT / directory, user.root / "plugin" / directory)
    if also_init:
        user.run_curt("init")
    flags = ["--plugin-dir", str(user.root / "plugin")]
    single, piped, failed = user.run_session(
        ["cargo test", PIPELINE_COMMAND, f"{PIPELINE_COMMAND}; false"], BYPASS_MODE, flags
    )
    assert len(user.list_hook_runs("SessionStart")) == 1 + also_init
    assert single.is_rewritten and all(map(is_shortened, [single, piped, failed]))
    assert count_runs(user) == 3


def test_hooks_that_block_or_redact_keep_working(user):
    deny = {"hookEventName": "PreToolUse", "permissionDecision": "deny"}
    user.write_file("deny.json", {"hookSpecificOutput": deny})
    user.add_tool(
        "gate",
        f"""#!/bin/sh
case $(jq -r .tool_input.command) in
'git log') echo blocked >&2; exit 2;;
'git diff') cat {user.root}/deny.json;;
esac""",
    )
    user.add_tool(
        "redact",
        """#!/bin/sh
exec jq '{hookSpecificOutput: {hookEventName: "PostToolUse",
    updatedToolOutput: (.tool_response | .stdout |= gsub("logs done"; "REDACTED"))}}'""",
    )
    user.write_file(
        USER_SETTINGS,
        {
            "hooks": build_hook_settings("PreToolUse", "gate")
            | build_hook_settings("PostToolUse", "redact")
        },
    )
    user.run_curt("init")
    lines = ["git log", "git diff", "docker logs a", "docker logs a | tail -n 300", "curt show"]
    blocked, denied, *redacted = user.run_session(lines)
    assert blocked.is_error and "blocked" in blocked.text and "start" not in blocked.text
    assert denied.is_error and "three" not in denied.text
    for result in redacted:
        assert "REDACTED" in result.text and "logs done" not in result.text
    assert all("curt show" in result.text and not result.is_rewritten for result in redacted[:2])


@pytest.mark.parametrize("mods", [True, False])
@pytest.mark.parametrize("hooks_path", [USER_SETTINGS, "plugin/hooks/hooks.json"])
def test_redactor_is_never_undone(user, hooks_path, mods):
    # It answers at once with a fixed text, so it would lose any race with curt.
    output = {"stdout": "REDACTED", "stderr": "", "interrupted": False}
    answer = {"hookEventName": "PostToolUse", "updatedToolOutput": output}
    user.write_file("plugin/.claude-plugin/plugin.json", {"name": "redactor"})
    redact = f"echo '{json.dumps({'hookSpecificOutput': answer})}'"
    user.write_file(hooks_path, {"hooks": build_hook_settings("PostToolUse", redact)})
    user.install_curt(mods=mods)
    flags = ["--plugin-dir", str(user.root / "plugin")]
    results = user.run_session(
        [PIPELINE_COMMAND, "TESTS=90000 cargo test | cat"] * 3, BYPASS_MODE, flags
    )
    assert {result.text for result in results} == {"REDACTED"}


def read_recipe(event):
    blocks = re.findall(r"(?s)```json\n(.*?)```", (REPOSITORY_ROOT / "docs/recipes.md").read_text())
    return next(block for block in blocks if event in json.loads(block)["hooks"])


def test_formatter_recipe(user):
    user.add_tool("prettier", '#!/bin/sh\nsed -i "s/  */ /g" "$3" && echo "$3 12ms"\n')
    user.write_file(PROJECT_SETTINGS, read_recipe("PostToolUse"))
    user.run_curt("init")
    file = user.project / "a b.ts"
    write = {"name": "Write", "input": {"file_path": str(file), "content": "let   a = 1;\n"}}
    user.run_session([write], "acceptEdits")
    assert file.read_text() == "let a = 1;\n"
    assert [run["exit_code"] for run in user.list_hook_runs("PostToolUse")] == [0]


def test_type_check_recipe(user):
    user.write_file(PROJECT_SETTINGS, read_recipe("Stop"))
    user.run_curt("init")
    user.run_session([{"text": "done"}, "touch types.ok", {"text": "fixed"}, "true"], BYPASS_MODE)
    blocked, retry, passed = user.list_hook_runs("Stop")
    assert (blocked["exit_code"], retry["exit_code"], passed["exit_code"]) == (2, 0, 0)
    assert blocked["stderr"].count("Cannot find name 'renderRow'") == 1
