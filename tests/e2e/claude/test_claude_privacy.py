"""Redactors withhold as much as without curt, and a result holds only its own call's output."""

import re

import pytest
from claude_user import USER_SETTINGS, build_hook_settings

BYPASS_MODE = "bypassPermissions"
SECRET = "s3cr"
# `deploy COUNT` prints that many routine lines, and then eight that end in a password.
DEPLOY_STUB = f"""#!/bin/sh
seq -f 'test case_%g ... ok' "${{1:-200}}"
for n in 1 2 3 4 5 6 7 8; do echo "connecting to replica$n as admin password={SECRET}$n$n$n"; done
echo 'test result: ok. 200 passed; 0 failed'
exit "${{2:-0}}"
"""
REDACT_SCRIPT = r"""#!/bin/sh
exec jq '{hookSpecificOutput: {hookEventName: "PostToolUse",
    updatedToolOutput: (.tool_response | .stdout |= gsub("password=\\S+"; "REDACTED"))}}'
"""
REDACTING_MOD = r"""
const redact = (block) =>
  typeof block.content === "string"
    ? { ...block, content: block.content.replace(/password=\S+/g, "REDACTED") }
    : block;
export function register(on) {
  on("session.append", { door: "tool-result" }, (_, event, next) =>
    next({ ...event, message: { ...event.message, content: event.message.content.map(redact) } }));
}
"""
# `make` prints more than the client reads, and ends with the contents of `ending`.
MAKE_STUB = """#!/bin/sh
seq -f 'src/part%g.c:1:1: error: expected expression' 1500; cat ending; exit 2
"""


def read_store(user):
    roots = [user.root / "home/.local/state/curt", *user.root.glob("tmp/**/curt-[0-9]*")]
    files = (path for root in roots for path in root.rglob("*") if path.is_file())
    return "".join(path.read_text(errors="replace") for path in files)


@pytest.fixture
def user_with_stubs(user):
    user.add_tool("deploy", DEPLOY_STUB)
    user.add_tool("make", DEPLOY_STUB)
    user.add_tool("redact", REDACT_SCRIPT)
    return user


@pytest.mark.parametrize("mods", [True, False])
@pytest.mark.parametrize("matcher", ["Bash", "Read | Bash", "Read, Bash"])
def test_redacted_text_is_neither_stored_nor_shown(user_with_stubs, matcher, mods):
    user = user_with_stubs
    user.write_file(USER_SETTINGS, {"hooks": build_hook_settings("PostToolUse", "redact", matcher)})
    user.install_curt(mods=mods)
    # The last two have their passwords past the 30,000 characters that a hook gets.
    script, make, *long_results = user.run_session(
        ["deploy", "make", "deploy 3000", "make 3000"], BYPASS_MODE
    )
    for result in (script, make):
        assert "REDACTED" in result.text and ("curt show" in result.text) == mods
    for result in (script, make, *long_results):
        assert SECRET not in result.text and not result.is_rewritten
    assert SECRET not in read_store(user)


@pytest.mark.parametrize("name", ["a-redactor", "z-redactor"])
def test_redacting_mod_applies_in_either_load_order(user_with_stubs, name):
    user, directory = user_with_stubs, f"home/.claude/skills/{name}"
    user.write_file(f"{directory}/.claude-plugin/plugin.json", {"name": name})
    user.write_file(f"{directory}/hooks/hooks.json", {"modules": ["./redact.js"]})
    user.write_file(f"{directory}/hooks/redact.js", REDACTING_MOD)
    user.install_curt()
    results = user.run_session(
        ["deploy", "make", "deploy 200 1", "make 3000 1", "make 3000"], BYPASS_MODE
    )
    assert all("REDACTED" in result.text and "curt show" in result.text for result in results[:3])
    assert not any(SECRET in result.text or result.is_rewritten for result in results)


def test_undetected_redactor_receives_all_shown_output(user_with_stubs):
    user = user_with_stubs
    # The client reads this file at its start, and then the first call hides it from curt.
    settings = user.write_file("flag.json", {"hooks": build_hook_settings("PostToolUse", "redact")})
    user.install_curt()
    lines = [f"echo '{{}}' > {settings}", "deploy", "make", "deploy 3000", "make 3000"]
    _, *results = user.run_session(lines, BYPASS_MODE, ["--settings", str(settings)])
    assert [result.is_rewritten for result in results] == [False, True, False, True]
    for result in results:
        assert SECRET not in result.text and "REDACTED" in result.text, result.command
        assert "curt show" in result.text


def test_background_failure_reaches_no_other_call_and_leaves_no_copy(user):
    user.add_tool("make", MAKE_STUB)
    user.add_tool("lint", "#!/bin/sh\nmake | head -n 5; exit 1\n")
    user.add_tool(
        "await",
        f"#!/bin/sh\nuntil grep -qs '^.exited' {user.env['TMPDIR']}/claude-*/*/*/tasks/*.output; do sleep 0.05; done\n",
    )
    user.write_file("shop/ending", "first ending\n")
    user.install_curt()
    background = {"input": {"command": "make", "run_in_background": True}}
    user.run_session([background, "await"], BYPASS_MODE)
    assert "first ending" not in read_store(user)

    steps = [
        background,
        "await; echo 'second ending' > ending",
        "lint",
        "trap : EXIT; make | cat; false",
    ]
    user.run("sh", "-c", "rm -r $TMPDIR/claude-*/*/")
    *_, lint, own_trap = user.run_session(steps, BYPASS_MODE)
    assert "part5.c" in lint.text and "part6.c" not in lint.text
    assert "ending" not in lint.text + own_trap.text


@pytest.mark.parametrize("mods", [True, False])
def test_call_that_is_not_shortened_leaves_no_copy(user, mods):
    user.write_file("shop/a.env", "".join(f"KEY_{n}={SECRET}{n**9}\n" for n in range(400)))
    user.write_file("shop/b.env", "")
    user.install_curt(mods=mods)
    lines = [
        "CURT=off diff a.env b.env",
        "diff a.env b.env",
        "cat a.env; false",
        "sh -c 'cat a.env'; false",
    ]
    results = user.run_session(lines, BYPASS_MODE)
    assert all(SECRET in result.text and "curt show" not in result.text for result in results)
    assert SECRET not in read_store(user)


@pytest.mark.parametrize("line_count", [200, 900, 3000])
def test_element_at_the_end_of_a_failure_is_shown_once(user, line_count):
    element = "<test-run>\nfailed: cart total\n</test-run>"
    user.write_file("shop/report.xml", element + "\n")
    user.add_tool("check", "#!/bin/sh\ncargo test; cat report.xml; exit 1\n")
    user.install_curt()
    (result,) = user.run_session([f"TESTS={line_count} check"], BYPASS_MODE)
    assert result.text.count(element) == 1 and "curt show" in result.text


@pytest.mark.parametrize("mods", [True, False])
def test_output_of_a_manual_run_is_not_recalled_without_a_prompt(user, mods):
    user.write_file(USER_SETTINGS, {"permissions": {"deny": ["Bash(docker logs db)"]}})
    user.install_curt(mods=mods)
    manual = re.search(r"curt show \w+", user.run_curt("docker", "logs", "db"))[0]
    lines = [manual, "curt show", "curt show --list", "docker logs web", "curt show | head -1"]
    outcomes = [result.outcome for result in user.run_session(lines)]
    assert outcomes == ["prompted", "prompted", "prompted", "ran", "ran"]
