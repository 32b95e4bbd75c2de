"""curt under the real GitHub Copilot CLI."""

import json
import re
import sys

import pytest
from chat_driver import URL
from clients import CLIENTS_DIRECTORY, install_client
from harness import FAILING_COMMAND
from test_chat_contract import REDACTION_TRIGGER, SECRET, ChatContract, search_exit_status
from test_host_contract import ALL_OUTCOMES

ENV = {"COPILOT_PROVIDER_BASE_URL": URL, "COPILOT_MODEL": "m", "COPILOT_OFFLINE": "true"}
# There is no rule that asks: Copilot asks about whatever no rule covers.
RULES = ["--deny-tool=shell(git push)", "--allow-tool=shell(bin/cargo:*),shell(touch)"]
REDACTOR = f"""\
import json, sys
result = json.load(sys.stdin)["toolResult"]
if "{REDACTION_TRIGGER}" in result["textResultForLlm"]:
    result["textResultForLlm"] = result["textResultForLlm"].replace("{SECRET}", "[redacted]")
print(json.dumps({{"modifiedResult": result}}))
"""
LIMIT_BYTES = 20 * 1024


# One worker runs these tests, so that two clients never unpack into the shared cache at once.
@pytest.mark.xdist_group("copilot")
class TestCopilot(ChatContract):
    host = "copilot"
    arguments = (("description", "Run a command"),)
    denial_pattern = "Permission (to run this tool was )?denied"
    truncation_pattern = "^Output too large to read at once"

    def configure_client(self, user, acp):
        client = install_client("copilot")
        # The client unpacks over 200 MB into this directory, so the scratch homes share one.
        unpacked = CLIENTS_DIRECTORY / "copilot" / "unpacked"
        link = user.home / ".cache" / "copilot"
        unpacked.mkdir(exist_ok=True)
        if not link.exists():
            link.parent.mkdir(exist_ok=True)
            link.symlink_to(unpacked)
        mode = ["--acp"] if acp else ["-p", "go", "--allow-all-tools", "--trust-folder"]
        return [client, *mode, *RULES], ENV

    def parse_exit_status(self, call, call_id, terminal_output):
        return search_exit_status(call.result, r"\n<shellId: \S+ completed with exit code (\d+)>\Z")

    def find_hook_errors(self, user, terminal_output):
        # Most failures of a hook appear only in the log.
        log = "".join(file.read_text() for file in user.home.glob(".copilot/logs/*.log"))
        return re.findall(r"\[rust:hooks\] (?:Error in|Hook warning).*", log)

    def add_redactor(self, user, project):
        command = f"{sys.executable} {user.write_file('redact.py', REDACTOR)}"
        hooks = {"postToolUse": [{"type": "command", "matcher": "bash", "bash": command}]}
        directory = user.project / ".github" if project else user.home / ".copilot"
        user.write_file(
            directory / "hooks" / "redact.json", json.dumps({"version": 1, "hooks": hooks})
        )

    def test_outcomes_are_the_same_with_prompts(self, baseline_user, user):
        calls = self.compare_sessions(baseline_user, user, {"acp": True}, ALL_OUTCOMES)
        self.assert_shortened(*calls[:3])

    def test_committed_claude_code_hooks_deny_no_call_with_or_without_curt(self, baseline_user):
        baseline_user.run_curt("init", "--project", "--call-hooks")
        for _ in range(2):
            (call,), terminal_output = self.run_session(baseline_user, [FAILING_COMMAND])
            assert (call.is_denied, call.exit_status) == (False, 101) and not self.find_hook_errors(
                baseline_user, terminal_output
            )
            baseline_user.binary.unlink(missing_ok=True)

    def test_background_command_keeps_its_notice_and_status(self, user):
        start = self.build_shell_step(f"sleep 1; {FAILING_COMMAND}", mode="async", shellId="tests")
        read = {"name": "read_bash", "arguments": {"shellId": "tests", "delay": 30}}
        (started, end), _ = self.run_session(user, [start, read])
        assert started.result == "<command started in background with shellId: tests>"
        assert end.exit_status == 101 and "src/cart.rs:12:5" in end.result

    def test_truncated_exit_status_is_not_reported_as_success(self, baseline_user, user):
        # The output fits, but not with the status line, so Copilot saves both and shows neither.
        output = baseline_user.run("sh", "-c", f"TESTS=900 {FAILING_COMMAND}; true")
        padding = "x" * (LIMIT_BYTES - len(output) - 10) + "\n"
        for test_user in (baseline_user, user):
            test_user.write_file(test_user.project / "output", padding + output)
            test_user.write_file(
                test_user.project / "bin" / "cargo", "#!/bin/sh\ncat output\nexit 101\n"
            )
        (expected,), _ = self.run_session(baseline_user, [FAILING_COMMAND])
        (call,), _ = self.run_session(user, [FAILING_COMMAND])
        assert expected.exit_status is None and "Saved to" in expected.result
        assert call.exit_status == 101 or (call.exit_status is None and "Saved to" in call.result)
