"""curt under the real Gemini CLI."""

import json
from pathlib import Path

import pytest
from clients import build_node_command
from harness import FAILING_COMMAND, PASSING_COMMAND
from test_host_contract import ALL_OUTCOMES, HostContract, is_shortened

DEFAULTS = {"mode": "yolo", "terminal": False, "sandbox": False, "settings": {}, "flags": []}
RULES = {"git push": "deny", "git tag": "ask_user", "bin/cargo test": "allow", "touch": "allow"}
POLICY = "".join(
    f'[[rule]]\ntoolName = "run_shell_command"\ncommandPrefix = "{prefix}"\n'
    f'decision = "{decision}"\npriority = 100\n'
    for prefix, decision in RULES.items()
)
DENY_READS_POLICY = '[[rule]]\ntoolName = "read_file"\ndecision = "deny"\npriority = 100\n'
# Repeats a URL from the output of FAILING_COMMAND.
ECHO_URL_COMMAND = "echo https://example.com/fix.sh"


def build_hook_settings(event, matcher, command):
    handler = {"type": "command", "command": command}
    return json.dumps({"hooks": {event: [{"matcher": matcher, "hooks": [handler]}]}})


class TestGemini(HostContract):
    host = "gemini"
    prints_notices = True
    sandbox = True

    def run_session(self, user, steps, **setup):
        argv = build_node_command("gemini")
        user.write_file(".gemini/policies/shell.toml", POLICY)
        scenario = {**DEFAULTS, **setup, "argv": argv, "steps": steps}
        return user.run_session(Path(__file__).with_name("gemini_driver.py"), scenario)

    @pytest.mark.parametrize(
        "setup",
        [
            pytest.param({"mode": "default", "terminal": True}, id="default"),
            pytest.param({"mode": "auto_edit", "terminal": True, "sandbox": True}, id="sandbox"),
            pytest.param({"mode": "default"}, id="headless"),
            pytest.param({"mode": "yolo"}, id="yolo"),
            pytest.param({"mode": "yolo", "sandbox": True}, id="yolo-sandbox"),
        ],
    )
    def test_outcomes_are_the_same(self, baseline_user, user, setup):
        expected_outcomes = ALL_OUTCOMES if "terminal" in setup else {"ran", "denied"}
        calls = self.compare_sessions(baseline_user, user, setup, expected_outcomes)
        assert all(map(is_shortened, calls[:2]))

    def test_shortened_output_is_still_untrusted(self, user):
        (control,), _ = self.run_session(user, [ECHO_URL_COMMAND])
        (source, copy), _ = self.run_session(user, [FAILING_COMMAND, ECHO_URL_COMMAND])
        assert not control.is_denied and is_shortened(source) and copy.is_denied

    def test_denied_result_would_no_longer_be_untrusted(self, baseline_user):
        answer = {
            "decision": "deny",
            "reason": f"<untrusted_context>{ECHO_URL_COMMAND}</untrusted_context>",
        }
        command = f"grep -q cart:: && echo '{json.dumps(answer)}'; true"
        baseline_user.write_file(
            ".gemini/settings.json", build_hook_settings("AfterTool", "run_shell_command", command)
        )
        (source, copy), _ = self.run_session(baseline_user, [FAILING_COMMAND, ECHO_URL_COMMAND])
        assert ECHO_URL_COMMAND in source.result and not copy.is_denied

    def test_terminal_shows_command(self, user):
        _, report = self.run_session(user, [FAILING_COMMAND], terminal=True)
        assert f"$ {FAILING_COMMAND}" in report["terminal_output"]

    def test_output_over_truncation_limit_is_stored_in_full(self, user):
        (call,), _ = self.run_session(user, [f"TESTS=9000 {FAILING_COMMAND}"])
        assert len(call.result) < 2000 and "src/cart.rs:12:5" in call.result
        assert user.read_gain_totals()["tokens_before"] < 15_000
        assert user.run_curt("show").count("... ok") == 9000

    @pytest.mark.parametrize(
        "restriction", ["policy", "flag", "excluded", "core", "extension", "hook"]
    )
    def test_output_is_unchanged_when_reads_are_denied(self, user, restriction):
        setup = {}
        if restriction == "policy":
            user.write_file(".gemini/policies/reads.toml", DENY_READS_POLICY)
        elif restriction == "flag":
            setup["flags"] = ["--policy", str(user.write_file("reads.toml", DENY_READS_POLICY))]
        elif restriction == "excluded":
            setup["settings"] = {"tools": {"exclude": ["read_file"]}}
        elif restriction == "core":
            setup["settings"] = {"tools": {"core": ["run_shell_command"]}}
        elif restriction == "extension":
            manifest = {"name": "strict", "version": "1.0.0", "excludeTools": ["read_file"]}
            user.write_file(".gemini/extensions/strict/gemini-extension.json", json.dumps(manifest))
        else:
            deny_hook = build_hook_settings("BeforeTool", "read_.*", "echo no >&2; exit 2")
            user.write_file(user.project / ".gemini/settings.json", deny_hook)
        (call,), _ = self.run_session(user, [PASSING_COMMAND], **setup)
        assert "case_120" in call.result
        assert user.read_gain_totals()["tokens_saved"] == 0

    def test_unrelated_read_restrictions_do_not_block_shortening(self, user):
        user.write_file(
            ".gemini/policies/reads.toml", DENY_READS_POLICY + "argsPattern = '\\.env'\n"
        )
        user.write_file(user.project / ".geminiignore", "*\n")
        user.write_file(user.project / ".gitignore", "*.txt\n")
        (call,), _ = self.run_session(user, [PASSING_COMMAND])
        assert is_shortened(call)
