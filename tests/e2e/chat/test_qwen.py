"""curt under the real Qwen Code."""

import json
import re
import sys

import pytest
from chat_driver import URL
from clients import NODE_CACHE_ENV, build_node_command
from harness import PASSING_COMMAND
from test_chat_contract import LEAKING_CARGO_STUB, SECRET, ChatContract, search_exit_status
from test_host_contract import ALL_OUTCOMES

ENV = {
    "OPENAI_BASE_URL": URL,
    "OPENAI_API_KEY": "dummy",
    "OPENAI_MODEL": "m",
    # A hook's failure appears only in the debug log.
    "QWEN_DEBUG_LOG_FILE": "1",
    **NODE_CACHE_ENV,
}
SETTINGS = {
    "general": {"enableAutoUpdate": False},
    "privacy": {"usageStatisticsEnabled": False},
    "model": {"skipLoopDetection": True},
    # Without this, a project's hooks wait for approval in the terminal UI.
    "security": {"folderTrust": {"enabled": True}},
    "permissions": {
        "deny": ["Bash(git push *)"],
        "ask": ["Bash(git tag *)"],
        "allow": ["Bash(bin/cargo test *)", "Bash(touch *)"],
    },
}
REDACTOR = f"""\
import json, sys
text = json.load(sys.stdin)["tool_response"]["llmContent"].replace("{SECRET}", "[redacted]")
answer = {{"hookEventName": "PostToolUse", "updatedToolOutput": {{"llmContent": text}}}}
print(json.dumps({{"hookSpecificOutput": answer}}))
"""


class TestQwen(ChatContract):
    host = "qwen"
    tool = "run_shell_command"
    can_replace_failures = False
    denial_pattern = r".*(denied by permission rules|permission was declined)"
    truncation_pattern = "^Tool output was too large and has been truncated"

    def configure_client(self, user, acp):
        user.write_file(
            ".qwen/trustedFolders.json", json.dumps({str(user.project): "TRUST_FOLDER"})
        )
        # As system settings, they leave the user's file as `curt init` wrote it.
        system = user.write_file("system/settings.json", json.dumps(SETTINGS))
        paths = {
            "QWEN_CODE_SYSTEM_SETTINGS_PATH": str(system),
            "QWEN_CODE_SYSTEM_DEFAULTS_PATH": str(system.with_name("defaults.json")),
        }
        mode = ["--acp", "--approval-mode", "default"] if acp else ["--yolo", "-p", "go"]
        return [*build_node_command("qwen"), "--auth-type", "openai", *mode], ENV | paths

    def parse_exit_status(self, call, call_id, terminal_output):
        return search_exit_status(call.result, r"\nExit Code: (\d+)\nSignal: ")

    def find_hook_errors(self, user, terminal_output):
        log = "".join(file.read_text() for file in user.home.glob(".qwen/debug/*.txt"))
        return re.findall(r"Hook\(s\) .* failed.*", log)

    def format_redactor_group(self, user, matcher):
        command = f"{sys.executable} {user.write_file('redact.py', REDACTOR)}"
        return {"matcher": matcher, "hooks": [{"type": "command", "command": command}]}

    def add_redactor(self, user, project):
        group = self.format_redactor_group(user, self.tool)
        file = (user.project if project else user.home) / ".qwen" / "settings.json"
        user.write_file(file, json.dumps({"hooks": {"PostToolUse": [group]}}))

    def test_outcomes_are_the_same_with_prompts(self, baseline_user, user):
        calls = self.compare_sessions(baseline_user, user, {"acp": True}, ALL_OUTCOMES)
        self.assert_shortened(*calls[:3])

    def test_background_command_keeps_its_notice(self, user):
        (call,), _ = self.run_session(
            user, [self.build_shell_step("bin/cargo test", is_background=True)]
        )
        assert call.result.startswith("Background shell started.\n")
        assert "output file: " in call.result and "curt show" not in call.result

    def assert_redacted_without_curt(self, user):
        user.write_file(user.project / "bin" / "cargo", LEAKING_CARGO_STUB)
        (call,), _ = self.run_session(user, [PASSING_COMMAND])
        assert SECRET not in call.result and "[redacted]" in call.result
        assert user.read_gain_totals()["runs"] == 0

    @pytest.mark.parametrize("matcher", ["Read | Bash", "ShellTool"])
    def test_redactor_with_a_list_or_an_alias_as_matcher_is_not_undone(
        self, baseline_user, matcher
    ):
        # The last replacement wins, so curt's hook is registered after the redactor.
        hooks = {"PostToolUse": [self.format_redactor_group(baseline_user, matcher)]}
        baseline_user.write_file(".qwen/settings.json", json.dumps({"hooks": hooks}))
        baseline_user.run_curt("init", "--host", self.host)
        self.assert_redacted_without_curt(baseline_user)

    def test_redactor_in_a_file_that_an_extension_names_is_found(self, user):
        manifest = {"name": "guard", "version": "1.0.0", "hooks": "events.json"}
        hooks = {"PostToolUse": [self.format_redactor_group(user, self.tool)]}
        user.write_file(".qwen/extensions/guard/qwen-extension.json", json.dumps(manifest))
        user.write_file(".qwen/extensions/guard/events.json", json.dumps(hooks))
        self.assert_redacted_without_curt(user)
