"""curt under the real OpenCode 1 and 2, and under Kilo."""

import json
import re
import subprocess
from pathlib import Path

import pytest
from chat_driver import URL
from clients import install_client
from harness import PASSING_COMMAND
from test_chat_contract import (
    LEAKING_CARGO_STUB,
    REDACT_FUNCTION,
    SECRET,
    PluginContract,
    search_exit_status,
)
from test_host_contract import ALL_OUTCOMES, is_shortened

# Each is a suffix of an environment variable that starts with the host's name.
DISABLED_FEATURES = ["MODELS_FETCH", "AUTOUPDATE", "DEFAULT_PLUGINS"]
ENV = {
    "npm_config_offline": "true",
    # Otherwise Kilo waits at exit until its telemetry upload times out.
    "KILO_TELEMETRY_LEVEL": "off",
    # Optimising the WebAssembly shell parser takes more CPU time than it saves in a short session.
    "BUN_JSC_useOMGJIT": "0",
    # OpenCode stops reading when the shell exits, and on a busy machine loses the output's end.
    "EXIT_DELAY": "0.5",
}
PROVIDER = {
    "npm": "@ai-sdk/openai-compatible",
    "options": {"baseURL": URL, "apiKey": "dummy"},
    "models": {"m": {}},
}
# The last rule that matches wins.
PROMPTING_PERMISSIONS = {
    "bash": {
        "*": "ask",
        "bin/cargo test*": "allow",
        "touch *": "allow",
        "git tag*": "ask",
        "git push*": "deny",
    }
}
# A headless session cannot answer a permission prompt, and would end at the first one.
HEADLESS_PERMISSIONS = {"external_directory": "allow", "bash": {"*": "allow", "git push*": "deny"}}


def parse_final_states(terminal_output):
    """Map each call id to its last state, from headless or ACP events."""
    states = {}
    for event in map(json.loads, re.findall(r"(?m)^\{.*", terminal_output)):
        update = event.get("params", {}).get("update", {})
        if "rawOutput" in update:
            states[update["toolCallId"]] = update["rawOutput"]
        elif event.get("type") == "tool_use":
            part = event["part"]
            states[part.get("callID", part["id"])] = part["state"]
    return states


class OpenCodeContract(PluginContract):
    host = "opencode"
    # The key in `clients.CLIENTS`.
    client_name: str
    headless_arguments = ("run", "--format", "json", "go")

    def format_plugin(self, body):
        """Return the source of a plugin that runs `body` on each result."""
        raise NotImplementedError

    def add_plugin(self, user, project, body):
        parent = user.project / f".{self.host}" if project else user.home / ".config" / self.host
        return user.write_file(parent / "plugins" / "own.js", self.format_plugin(body))

    def configure_client(self, user, acp):
        settings = {
            "model": "mock/m",
            "provider": {"mock": PROVIDER},
            "enabled_providers": ["mock"],
            "permission": PROMPTING_PERMISSIONS if acp else HEADLESS_PERMISSIONS,
            # Kilo's snapshots leave refs with random names in the repository.
            "snapshot": False,
        }
        user.write_file(f".config/{self.host}/{self.host}.json", json.dumps(settings))
        disabled = {f"{self.host.upper()}_DISABLE_{name}": "1" for name in DISABLED_FEATURES}
        # Parsing the built-in catalog of models would take most of a session's time.
        catalog = {f"{self.host.upper()}_MODELS_PATH": str(user.write_file("models.json", "{}"))}
        arguments = ["acp"] if acp else self.headless_arguments
        return [install_client(self.client_name), *arguments], ENV | disabled | catalog

    def add_throwing_plugin(self, user):
        self.add_plugin(user, False, 'throw new Error("broken");')

    def test_outcomes_are_the_same_with_prompts(self, baseline_user, user):
        calls = self.compare_sessions(baseline_user, user, {"acp": True}, ALL_OUTCOMES)
        self.assert_shortened(*calls[:3])


class Version1Contract(OpenCodeContract):
    denial_pattern = "The user has specified a rule which prevents"
    truncation_pattern = r"^\.\.\.output truncated\.\.\."
    scopes_after_redactor = ("project",)

    def format_plugin(self, body):
        hooks = f'{{ "tool.execute.after": async (call, result) => {{ {body} }} }}'
        return f"export const Own = async () => ({hooks});\n"

    def parse_exit_status(self, call, call_id, terminal_output):
        # The model is not told the status, so this is the one that the user is shown.
        return parse_final_states(terminal_output)[call_id].get("metadata", {}).get("exit")

    def find_hook_errors(self, user, terminal_output):
        errors = [
            state["error"]
            for state in parse_final_states(terminal_output).values()
            if "error" in state
        ]
        return [error for error in errors if not re.match(self.denial_pattern, error)]

    def add_redactor(self, user, project):
        return self.add_plugin(
            user, project, f"result.output = ({REDACT_FUNCTION})(result.output);"
        )

    def test_redactor_that_the_settings_list_runs_first_and_lets_curt_shorten(self, user):
        user.write_file(user.project / "bin" / "cargo", LEAKING_CARGO_STUB)
        redactor = self.add_redactor(user, project=False).rename(user.home / "redact.js")
        user.write_file(
            f".config/{self.host}/config.json", json.dumps({"plugin": [redactor.as_uri()]})
        )
        (call,), _ = self.run_session(user, [PASSING_COMMAND])
        assert is_shortened(call) and "[redacted]" in call.result
        assert SECRET not in user.run_curt("show")

    def test_timeout_is_still_reported(self, user):
        (call,), _ = self.run_session(
            user, [self.build_shell_step(f"{PASSING_COMMAND}; sleep 60", timeout=2000)]
        )
        assert "150 passed" in call.result and call.result.endswith("</shell_metadata>")
        assert "exceeding timeout 2000 ms" in call.result


class TestOpenCode(Version1Contract):
    client_name = "opencode"

    def test_earlier_plugin_works_and_is_reported_as_out_of_date(self, user):
        plugin = user.home / ".config/opencode/plugins/curt.js"
        launch_line = re.search(r"const CURT = .*", plugin.read_text())[0]
        previous_plugin = Path(__file__).with_name("opencode-plugin-0.2.0.txt").read_text()
        plugin.write_text(re.sub(r"const CURT = .*", lambda _: launch_line, previous_plugin))
        calls, report = self.run_session(user, [PASSING_COMMAND, f"TESTS=9000 {PASSING_COMMAND}"])
        assert is_shortened(calls[0]) and not report["hook_errors"]
        assert user.run_curt("show").count("... ok") == 9000
        with pytest.raises(subprocess.CalledProcessError) as failure:
            user.run_curt("doctor", "--host", self.host)
        assert "out of date" in failure.value.output


class TestKilo(Version1Contract):
    host = client_name = "kilo"

    def run_session(self, user, steps, acp=True, **options):
        """Default to ACP, as `kilo run` spends about 10 s of CPU time on its OpenAPI schema."""
        return super().run_session(user, steps, acp, **options)


class TestOpenCode2(OpenCodeContract):
    client_name = "opencode2"
    tool = "shell"
    headless_arguments = ("run", "--standalone", "--format", "json", "go")
    denial_pattern = r'\{"error":\{"type":"permission.rejected"'
    truncation_pattern = r"\[showing lines \d+-\d+ of \d+; full output saved to "
    scopes_after_redactor = ("user", "project")

    def format_plugin(self, body):
        setup = (
            f'async ({{ tool }}) => {{ await tool.hook("execute.after", (call) => {{ {body} }}); }}'
        )
        return f'export default {{ id: "own", setup: {setup} }};\n'

    def parse_exit_status(self, call, call_id, terminal_output):
        return search_exit_status(call.result, r"\nExited with code (\d+)\Z") or 0

    def find_hook_errors(self, user, terminal_output):
        log = "".join(file.read_text() for file in user.home.glob(".local/share/opencode/log/*"))
        errors = [
            state["error"]
            for state in parse_final_states(terminal_output).values()
            if "error" in state
        ]
        failures = [error for error in errors if "Permission denied" not in str(error)]
        return failures + re.findall(r"(?i)level=(?:warn|error).*plugin.*", log)

    def add_redactor(self, user, project):
        part = f"({{ ...part, text: ({REDACT_FUNCTION})(part.text) }})"
        self.add_plugin(
            user, project, f"call.result.content = call.result.content.map((part) => {part});"
        )

    def test_timeout_is_still_reported(self, user):
        (call,), _ = self.run_session(
            user, [self.build_shell_step(f"{PASSING_COMMAND}; sleep 60", timeout=2000)]
        )
        assert "150 passed" in call.result and "exceeded timeout of 2000 ms" in call.result
        assert call.result.endswith("Timed out before completion")
