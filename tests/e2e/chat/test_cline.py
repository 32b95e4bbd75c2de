"""curt under the real Cline CLI."""

import json
import re

from chat_driver import URL
from clients import install_client
from harness import FAILING_COMMAND, PASSING_COMMAND
from test_chat_contract import LEAKING_CARGO_STUB, REDACT_FUNCTION, SECRET, PluginContract
from test_host_contract import ALL_OUTCOMES, is_shortened

PROVIDER = "openai-compatible"
ENV = {
    "CLINE_NO_AUTO_UPDATE": "1",
    "CLINE_TELEMETRY_DISABLED": "1",
    "CLINE_SESSION_BACKEND_MODE": "local",
    "CLINE_PROVIDER": PROVIDER,
    "CLINE_MODEL": "m",
    "CLINE_API_KEY": "dummy",
    # Cline drops a plugin that takes over 4 s to load, as one can on a busy machine.
    "CLINE_PLUGIN_IMPORT_TIMEOUT_MS": "60000",
}
PROVIDER_SETTINGS = {
    "settings": {"provider": PROVIDER, "apiKey": "dummy", "model": "m", "baseUrl": URL},
    "updatedAt": "2026-01-01T00:00:00.000Z",
    "tokenSource": "manual",
}
# Cline has no rules for single commands. Its users write a plugin such as this one.
DENY_PLUGIN = """\
beforeTool: ({ input }) =>
  JSON.stringify(input).includes("git push") ? { skip: true, reason: "Forbidden" } : undefined"""
REDACTOR = f"""\
afterTool({{ result }}) {{
  const output = result.output.map((e) => ({{ ...e, result: ({REDACT_FUNCTION})(e.result) }}));
  return {{ result: {{ ...result, output }} }};
}}"""


def add_plugin(user, name, hooks, project=False):
    directory = (user.project if project else user.home) / ".cline" / "plugins"
    fields = f'name: "{name}", manifest: {{ capabilities: ["hooks"] }}, hooks: {{ {hooks} }}'
    user.write_file(directory / f"{name}.js", f"export default {{ {fields} }};\n")


class TestCline(PluginContract):
    host = "cline"
    denial_pattern = "Forbidden"
    saves_copy = False
    env = ENV
    scopes_after_redactor = ("user",)

    def configure_client(self, user, acp):
        providers = {"version": 1, "providers": {PROVIDER: PROVIDER_SETTINGS}}
        settings = json.dumps({**providers, "lastUsedProvider": PROVIDER})
        user.write_file(".cline/data/settings/providers.json", settings)
        add_plugin(user, "guard", DENY_PLUGIN)
        # Without `--retries`, three denials in a row end the session.
        headless = ["--json", "--act", "--auto-approve", "true", "--retries", "30", "go on"]
        mode = ["--acp"] if acp else headless
        return [install_client("cline"), *mode], self.env

    def build_shell_step(self, *commands):
        return {"name": "run_commands", "arguments": {"commands": commands}}

    def decode_result(self, text):
        result = json.loads(text)
        if isinstance(result, dict):
            return result["error"]
        return "\0".join(entry["result"] for entry in result)

    def parse_exit_status(self, call, call_id, terminal_output):
        status = re.match(r"\[Command exited with code (\d+)\]\n", call.result)
        return int(status[1]) if status else 0

    def find_hook_errors(self, user, terminal_output):
        return re.findall(r'"message":"Plugin .*', terminal_output)

    def add_redactor(self, user, project):
        add_plugin(user, "redact", REDACTOR, project)

    def add_throwing_plugin(self, user):
        add_plugin(user, "throw", 'afterTool() { throw new Error("broken"); }')

    def test_outcomes_are_the_same_with_prompts(self, baseline_user, user):
        calls = self.compare_sessions(baseline_user, user, {"acp": True}, ALL_OUTCOMES - {"ran"})
        self.assert_shortened(*calls[:3])

    def test_truncated_output_is_shortened(self, user):
        """Cline keeps no copy, so curt shortens the start and the end, and keeps the notice."""
        (call,), _ = self.run_session(user, [f"TESTS=9000 {FAILING_COMMAND}"])
        assert call.exit_status == 101 and len(call.result) < 2000
        assert call.result.count("[... output truncated: ") == 1
        assert "src/cart.rs:12:5" in call.result and "9000 passed" in call.result

    def test_each_command_of_a_call_gets_its_own_result(self, user):
        long_command = f"{PASSING_COMMAND} {'x' * 300}"
        step = self.build_shell_step(
            FAILING_COMMAND, "cat notes.txt", long_command, f"{long_command}y > log"
        )
        (call,), _ = self.run_session(user, [step])
        failing, read, ambiguous, redirected = call.result.split("\0")
        assert failing.startswith("[Command exited with code 101]\n") and "case_120" not in failing
        assert read == (user.project / "notes.txt").read_text()
        assert "case_120" in ambiguous and redirected == ""

    def test_command_that_the_result_abbreviates_is_shortened(self, user):
        (call,), _ = self.run_session(user, [f"{PASSING_COMMAND} {'x' * 300}"])
        assert is_shortened(call)

    def test_installed_redactor_runs_first_and_lets_curt_shorten(self, user):
        user.write_file(user.project / "bin" / "cargo", LEAKING_CARGO_STUB)
        add_plugin(user, "_installed/local/redact", REDACTOR)
        (call,), _ = self.run_session(user, [PASSING_COMMAND])
        assert is_shortened(call) and "[redacted]" in call.result
        assert SECRET not in user.run_curt("show")

    def test_session_in_the_hub_daemon_is_shortened(self, user):
        self.env = ENV | {"CLINE_SESSION_BACKEND_MODE": "hub"}
        (passing, failing), report = self.run_session(user, [PASSING_COMMAND, FAILING_COMMAND])
        self.assert_shortened(passing, failing)
        assert not report["hook_errors"]
