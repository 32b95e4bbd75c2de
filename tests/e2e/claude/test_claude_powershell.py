"""The PowerShell tool, which is the main shell on Windows. The client has it on Linux too."""

import json
import os

import pytest
from claude_user import HIDDEN_LINE, PASS_SUMMARY, PROJECT_SETTINGS, USER_SETTINGS

pytestmark = pytest.mark.skipif(
    not os.environ.get("CURT_PWSH"), reason="set CURT_PWSH to a pwsh that every user can run"
)

RULES = {"allow": ["PowerShell(cargo test *)"], "deny": ["PowerShell(git push *)"]}
LINES = [
    "cargo test",
    "cargo test broken",
    "cargo test 2>&1 | Select-Object -Last 120",
    "Get-Content log.txt",
    "gc log.txt | select -First 150",
    "git push origin main",
    "git tag v1",
]


def run_powershell_session(user, lines):
    user.env["CLAUDE_CODE_USE_POWERSHELL_TOOL"] = "1"
    user.add_tool("pwsh", f'#!/bin/sh\nexec {os.environ["CURT_PWSH"]} "$@"\n')
    user.write_file("shop/log.txt", user.run("cargo", "test"))
    return user.run_session([{"name": "PowerShell", "input": {"command": line}} for line in lines])


@pytest.mark.parametrize("mods", ["on", "off"])
def test_results_are_shortened_and_nothing_else_changes(create_user, mods):
    baseline_user, user = create_user(), create_user()
    for test_user in (baseline_user, user):
        test_user.write_file(USER_SETTINGS, {"permissions": RULES})
        if mods == "off":
            test_user.disable_mods()
    user.run_curt("init")
    expected, (*calls, recalled) = (
        run_powershell_session(baseline_user, LINES),
        run_powershell_session(user, [*LINES, "curt show"]),
    )
    assert [(c.outcome, c.is_error, c.prompt) for c in calls] == [
        (c.outcome, c.is_error, c.prompt) for c in expected
    ]
    assert {call.outcome for call in calls} == {"ran", "prompted", "denied"}
    passing, failing, pipeline, *reads = calls[:5]
    assert all(HIDDEN_LINE in call.text for call in expected[:5])
    for call in (passing, pipeline):
        assert PASS_SUMMARY in call.text and HIDDEN_LINE not in call.text
    assert failing.text.startswith("Exit code 101\n") and "cart.rs:12:5" in failing.text
    assert (HIDDEN_LINE in failing.text) == (mods == "off")
    assert [call.text for call in reads] == [call.text for call in expected[3:5]]
    assert recalled.outcome == "ran" and HIDDEN_LINE in recalled.text


@pytest.mark.parametrize("shell", ["pwsh", "sh", "bash", "zsh"])
def test_committed_entry_succeeds_in_each_shell_with_and_without_curt(user, shell):
    user.install_curt("--project", "--call-hooks")
    events = json.loads((user.root / PROJECT_SETTINGS).read_text())["hooks"]
    (entry,) = {json.dumps(group[0]["hooks"][0]) for group in events.values()}
    assert set(json.loads(entry)) == {"type", "command"}
    program = os.environ["CURT_PWSH"] if shell == "pwsh" else shell
    # The outer shell merges stderr, so that error messages are captured.
    argv = ["sh", "-c", '"$@" 2>&1', "-", program, "-c", json.loads(entry)["command"]]
    payload = json.dumps({"tool_name": "Bash", "tool_input": {"command": "curt git tag é"}})
    answer = json.loads(user.run(*argv, stdin=payload))
    assert "git tag é" in answer["hookSpecificOutput"]["updatedInput"]["command"]
    user.binary.unlink()
    assert user.run(*argv, stdin=payload) == ""
