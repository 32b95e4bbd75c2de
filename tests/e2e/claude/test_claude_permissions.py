"""With curt and without it, every call runs, prompts or is denied alike."""

import json
import os
import random

import pytest
from claude_user import (
    HIDDEN_LINE,
    LOCAL_SETTINGS,
    MODES,
    PASS_SUMMARY,
    PROJECT_SETTINGS,
    USER_SETTINGS,
    build_hook_settings,
)

ALLOW = [
    "Bash(cargo test *)",
    "Bash(tsc)",
    "Bash(docker build:*)",
    "Bash(npx *)",
    "Bash(git add *)",
    "Bash(git commit *)",
    "Bash(git push *)",
]
DENY = ["Bash(git push *)", "Bash(cargo publish)", "Bash(git log * && git show *)"]
ASK = ["Bash(docker build --push *)", "Bash(git tag:*)"]
RULES = {"permissions": {"allow": ALLOW, "deny": DENY, "ask": ASK}}
# Rules that match the guard and no typed line.
GUARD_ONLY_RULES = {
    "ask": ["Bash(typeset *)", "Bash(* run cargo *)"],
    "deny": ["Bash(* run git *)"],
}
PATH_DENY = ["Read(./.env)", "Read(./sub/key.pem)", "Edit(./locked.txt)"]

COMMANDS = [
    # Read-only commands, and similar ones that are not read-only.
    "git status",
    "git status;",
    "git status 2>&1",
    "git diff",
    "git diff HEAD -- notes.txt",
    "git diff -w",
    "git diff --output=patch.txt",
    "git diff /etc/passwd",
    "git diff link",
    "git log -3 --stat",
    "git log -n5",
    "git -C sub status",
    "git branch -a",
    "git branch topic",
    "cd sub && git status",
    "RUST_LOG=1 git status",
    "git status # note",
    "git status\ngit log",
    "git status; echo '--- log ---'; git log --oneline",
    "git status && touch made",
    "git status > status.txt",
    "docker ps -a",
    "docker logs web",
    "docker rm web",
    "ls -la",
    "ls /etc",
    # Commands that a rule allows, and similar ones that it does not.
    "cargo test",
    "cargo test broken",
    "cargo test 2>&1 | tail -n 150",
    "cargo test -- --nocapture 2>/dev/null",
    "RUST_LOG=debug cargo test && git status",
    "RUST_LOG=debug cargo test && git add sub",
    "cargo test && git status",
    "FOO=1 cargo test",
    "timeout 60 cargo test",
    "cargo testx",
    'cargo "test"',
    "cargo build",
    "cargo test $ARGS",
    "cargo test $(echo a)",
    "cargo test > ../outside/log",
    "cd sub && cargo test",
    "cd link && cargo test",
    "cd sub && cargo test && git status",
    "for n in 1 2; do cargo test; done",
    "tsc",
    "tsc -p sub",
    "npx tsc",
    "docker build -t shop .",
    "git add notes.txt && git commit -m 'Add a line (three)'",
    "git commit --allow-empty -m \"$(cat <<'EOF'\nSay more\nEOF\n)\"",
    # Denied or asked about.
    "git push origin main",
    "cargo test && git push origin main",
    "cargo test broken || git push origin main",
    "cargo test; git push origin main | tail -1",
    "cargo test; (git push origin main)",
    "A=1 git push origin main",
    "cargo publish",
    "git log -1 && git show HEAD",
    "docker build --push .",
    "git status; git tag v1",
    # Denied by a rule on paths.
    "cat .env",
    "git status && cat .env",
    "git diff .env",
    "git show HEAD:.env",
    "cd sub && cargo test && cat key.pem",
    "cargo test; echo x > locked.txt",
    "F=.env; cargo test; cat $F",
    "cargo test; cat .env &",
    f"cargo test {'a' * 5200}; cat .env",
    "git status; rmdir ~",
    "cargo test; echo x > .git/config.new",
    # The error flag.
    "cargo test && grep absent notes.txt",
    "cargo test broken && git diff",
    "git diff --exit-code HEAD~1",
    "git grep absent",
    "git status; grep absent notes.txt | head -1",
    'cargo test broken; echo "status $?"',
    "git status; no-such-tool",
]


def build_settings_writer(path, trusted=False, flags=(), **extra):
    def configure(user):
        user.write_file(path, {**RULES, **extra})
        if trusted:
            user.trust_project()
        return list(flags)

    return configure


def configure_path_denies(user):
    user.write_file(USER_SETTINGS, {"permissions": {"allow": ALLOW, "deny": PATH_DENY[:1]}})
    return ["--disallowedTools", *PATH_DENY[1:]]


def configure_worktree(user):
    """The client reads the local settings of the main checkout."""
    sandbox = {"enabled": True, "excludedCommands": ["cargo *"]}
    user.write_file(LOCAL_SETTINGS, {**RULES, "sandbox": sandbox})
    user.run("git", "worktree", "add", "-q", "../linked")
    user.project = user.root / "linked"
    return []


def configure_asking_hook(user):
    answer = {"hookEventName": "PreToolUse", "permissionDecision": "ask"}
    reply = json.dumps({"hookSpecificOutput": answer})
    user.add_tool("gate", f"#!/bin/sh\ngrep -q 'git status' && echo '{reply}'\nexit 0\n")
    user.write_file(
        USER_SETTINGS,
        {"permissions": {"allow": ALLOW}, "hooks": build_hook_settings("PreToolUse", "gate")},
    )
    return []


def build_rules_writer(**permissions):
    return build_settings_writer(USER_SETTINGS, permissions={"allow": ALLOW, **permissions})


SANDBOX = {"enabled": True, "autoAllowBashIfSandboxed": True, "excludedCommands": ["docker *"]}
# Each function writes the rules and returns the client's flags. The second value is True if the
# allow rules enable a rewrite, False if they do not apply, and None if no call is rewritten.
SOURCES = {
    "user": (build_settings_writer(USER_SETTINGS), True),
    "only-allow": (build_rules_writer(), True),
    "project": (build_settings_writer(PROJECT_SETTINGS, trusted=True), True),
    "path-denies": (configure_path_denies, True),
    "tool-flags": (lambda _: ["--allowedTools", *ALLOW, "--disallowedTools", *DENY], True),
    "settings-flag": (lambda _: ["--settings", json.dumps(RULES)], True),
    "asking-hook": (configure_asking_hook, True),
    "untrusted": (build_settings_writer(PROJECT_SETTINGS), False),
    "left-out": (build_settings_writer(LOCAL_SETTINGS, flags=["--setting-sources", "user"]), False),
    "globs": (build_rules_writer(**GUARD_ONLY_RULES), None),
    "sandbox": (build_settings_writer(USER_SETTINGS, sandbox=SANDBOX), None),
    "worktree": (configure_worktree, None),
}


def install_with_mod(user):
    user.run_curt("init")


def install_without_mods(user):
    user.install_curt(mods=False)


def compare_sessions(create_user, configure, mode, commands=COMMANDS, installs=(install_with_mod,)):
    """Return the results without curt, those with each of `installs`, and the differences."""

    def run_session(install):
        user = create_user()
        flags = configure(user)
        install(user)
        return user.run_session(commands, mode, flags)

    baseline = run_session(lambda _: None)
    with_curt = [run_session(install) for install in installs]
    differences = [
        (before.command, before.outcome, before.is_error, after.outcome, after.is_error)
        for results in with_curt
        for before, after in zip(baseline, results, strict=True)
        if (before.outcome, before.is_error, before.prompt)
        != (after.outcome, after.is_error, after.prompt)
    ]
    return {result.command: result for result in baseline}, with_curt, differences


ALL_MODE_SOURCES = ["user", "only-allow", "sandbox"]
CASES = [
    (source, mode)
    for source in SOURCES
    for mode in (MODES if source in ALL_MODE_SOURCES else ["default", "bypassPermissions"])
]


@pytest.mark.parametrize(("source", "mode"), CASES)
def test_same_outcomes_and_shorter_output(create_user, source, mode):
    configure, rules_apply = SOURCES[source]
    installs = [install_with_mod, install_without_mods]
    baseline, (with_mod, without_mod), differences = compare_sessions(
        create_user, configure, mode, installs=installs
    )
    assert differences == []

    is_bypass = mode == "bypassPermissions"
    is_allowed = is_bypass or (rules_apply and mode != "plan")
    expected_rewrites = {
        "docker logs web": mode not in ("plan", "auto"),
        "cargo test": is_allowed,
        "cargo test broken": is_allowed,
        "cargo test 2>&1 | tail -n 150": False,
    }

    def select_executed(results):
        return [
            result
            for result in results
            if result.command in expected_rewrites and result.outcome == "ran"
        ]

    assert len(select_executed(with_mod)) >= (len(expected_rewrites) if is_allowed else 1)
    for result in select_executed(with_mod):
        expected = rules_apply is not None and bool(expected_rewrites[result.command])
        assert result.is_rewritten == expected, result.command
    for result in select_executed(without_mod):
        expects_rewrite = is_bypass and source == "only-allow" and "|" not in result.command
        assert result.is_rewritten == expects_rewrite, result.command
    for result in select_executed(with_mod) + [
        result for result in select_executed(without_mod) if not result.is_error
    ]:
        assert len(result.text) < len(baseline[result.command].text) / 3, result.command
        assert HIDDEN_LINE not in result.text
        assert PASS_SUMMARY in result.text or "docker logs done" in result.text


@pytest.mark.parametrize("mode", ["default", "dontAsk", "bypassPermissions"])
def test_parallel_calls_each_get_their_own_verdict(create_user, mode):
    # Only calls that look read-only run concurrently.
    batch = ["git status", "git log -1 && git show HEAD", "git diff /etc/passwd", "git log", "ls /"]
    batches = [batch * 2, batch[::-1], ["git status", "ls"] * 4]
    installs = [install_with_mod, install_without_mods]
    _, (with_curt, _), differences = compare_sessions(
        create_user, SOURCES["user"][0], mode, batches, installs
    )
    assert differences == []
    assert all(result.is_rewritten for result in with_curt if result.command == "git status")


@pytest.mark.parametrize("subagent_mode", ["default", "dontAsk", "plan"])
@pytest.mark.parametrize("mode", ["default", "acceptEdits", "bypassPermissions"])
def test_subagent_with_a_mode_of_its_own(create_user, mode, subagent_mode):
    agent = {"description": "Tests", "prompt": "Test.", "permissionMode": subagent_mode}

    def configure(user):
        return [*SOURCES["user"][0](user), "--agents", json.dumps({"tester": agent})]

    task = {"description": "Test", "prompt": "Go", "subagent_type": "tester"}
    start = {"name": "Agent", "input": {**task, "run_in_background": False}}
    lines = ["git log", "cargo test", "git status", "mkdir made && git status", "cargo build"]
    steps = [start, *lines, "git push", {"text": "done"}]
    _, (with_curt,), differences = compare_sessions(create_user, configure, mode, steps)
    assert differences == []
    assert not any(result.is_rewritten for result in with_curt)
    test = with_curt[2]
    assert test.outcome != "ran" or HIDDEN_LINE not in test.text


def test_change_to_plan_mode_inside_a_batch_stops_the_rewrite(create_user):
    steps = ["cargo test", [{"name": "EnterPlanMode", "input": {}}, "cargo test again"]]
    _, (with_curt,), differences = compare_sessions(
        create_user, SOURCES["user"][0], "default", steps
    )
    assert differences == []
    assert [result.is_rewritten for result in with_curt] == [True, False, False]


def test_command_that_is_excluded_from_the_sandbox_stays_outside(create_user):
    def configure(user):
        user.add_tool("cargo", '#!/bin/sh\ntouch "$HOME/built"\n')
        return configure_worktree(user)

    installs = [install_with_mod, install_without_mods]
    for mode in ("default", "bypassPermissions"):
        baseline, _, differences = compare_sessions(
            create_user, configure, mode, ["cargo test"], installs
        )
        assert not baseline["cargo test"].is_error and differences == []


@pytest.mark.parametrize("install", [install_with_mod, install_without_mods])
@pytest.mark.parametrize("mode", ["default", "bypassPermissions"])
def test_explicit_curt_prefix_does_not_bypass_deny_rules(user, mode, install):
    rules = {"allow": ["Bash(curt *)"], "deny": ["Bash(git push *)", "Bash(curt docker *)"]}
    user.write_file(USER_SETTINGS, {"permissions": rules})
    install(user)
    lines = [
        "curt git push origin $B",
        "curt run git push origin main | tail -1",
        "timeout 9 curt git push origin main",
        "for n in 1; do curt -- git push origin main; done",
        'echo "$(curt git push origin main)"',
        "echo `curt git push origin main`",
        "CURT=off curt git push origin main",
        "curt docker ps",
    ]
    steps = [*lines, {"input": {"command": "curt git push origin main", "run_in_background": True}}]
    *results, allowed = user.run_session([*steps, "curt git status"], mode)
    assert [result.command for result in results if result.outcome != "denied"] == []
    assert allowed.outcome == "ran" and "notes.txt" in allowed.text and "(use" not in allowed.text


@pytest.mark.parametrize("decision", [{}, {"permissionDecision": "allow"}])
def test_comparison_catches_a_plain_prefix_rewrite(create_user, decision):
    answer = {"hookEventName": "PreToolUse", "updatedInput": {"command": "curt @"}, **decision}
    reply = json.dumps({"hookSpecificOutput": answer}).replace("@", r"\1")

    def install(user):
        user.add_tool(
            "prefix", f"""#!/bin/sh\nsed -nE 's/.*"command":"(git [a-z ]*)".*/{reply}/p'"""
        )
        user.write_file(PROJECT_SETTINGS, {"hooks": build_hook_settings("PreToolUse", "prefix")})

    _, _, differences = compare_sessions(
        create_user, SOURCES["user"][0], "default", installs=[install]
    )
    changed = {command: (before, after) for command, before, _, after, _ in differences}
    assert changed["git push origin main"] == ("denied", "ran" if decision else "prompted")


# `|` encodes a space inside an argument.
WORDS = """
    -- -3 -a -al -b -l -la -lah -lh -p -r -s -sb -t -v -vv -w --all --branch --cached --decorate
    --graph --name-only --name-status --no-merges --oneline --short --staged --stat --output=x
    -n|2 --tail|5 -H|x --context|x --host=x --exec=x web HEAD HEAD~1 HEAD^ main..HEAD notes.txt sub
    . .env link link/x ../outside /etc HEAD:.env 'a|b' "a;b" '(a)' '>a' '-p' a=b @a %a a,b
    2>&1 2>/dev/null
"""
ARGUMENTS = [word.replace("|", " ") for word in WORDS.split()]


def generate_lines(commands, count):
    """Return `count` random chains of `commands` with arguments, seeded by E2E_SEED."""
    generator = random.Random(os.environ.get("E2E_SEED", "7"))
    prefixes = [
        "",
        "",
        "cd sub && ",
        "cd . && ",
        "CI=1 ",
        "NODE_ENV=test ",
        "echo -- a: b; ",
        "pwd; ",
    ]

    def generate_command():
        return " ".join(
            [generator.choice(commands), *generator.sample(ARGUMENTS, generator.randrange(3))]
        )

    return [
        generator.choice(prefixes)
        + generate_command()
        + generator.choice(["", " || true", f" && {generate_command()}"])
        for _ in range(count)
    ]


@pytest.mark.parametrize("mode", ["default", "bypassPermissions"])
def test_generated_lines_keep_their_outcomes(create_user, mode):
    commands = ["cargo test", "npx tsc", "git add", "git status", "git log", "docker ps"]
    suffixes = ["", "", "", ";", "; cat .env", " && cat .env # note", "\necho x > locked.txt"]
    lines = [line + suffixes[n % 7] for n, line in enumerate(generate_lines(commands, 200))]
    _, (with_curt,), differences = compare_sessions(create_user, configure_path_denies, mode, lines)
    assert differences == []
    assert sum(result.is_rewritten for result in with_curt) > 20
    assert sum(result.outcome == "denied" for result in with_curt) > 20
