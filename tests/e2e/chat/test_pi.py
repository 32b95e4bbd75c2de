"""curt under the real pi."""

import json
import re

from chat_driver import URL
from clients import NODE_CACHE_ENV, build_node_command
from harness import PASSING_COMMAND
from test_chat_contract import REDACT_FUNCTION, PluginContract, search_exit_status

PROVIDER = {"baseUrl": URL, "api": "openai-completions", "apiKey": "dummy", "models": [{"id": "m"}]}
# pi has no permission rules. Its users write an extension such as this one.
DENY_EXTENSION = """\
pi.on("tool_call", ({ input }) =>
  input.command?.includes("git push") ? { block: true, reason: "Forbidden" } : undefined);
"""
# It returns a result only when it redacts something, which makes it hardest for curt to detect.
REDACTOR = f"""\
pi.on("tool_result", ({{ content: [{{ text }}] }}) => {{
  const clean = ({REDACT_FUNCTION})(text);
  return clean === text ? undefined : {{ content: [{{ type: "text", text: clean }}] }};
}});
"""
# A tool that calls the shell and reads the result itself, as a codemode script does.
COUNT_TOOL_EXTENSION = f"""\
pi.registerTool({{
  name: "count",
  label: "count",
  description: "Counts the tests that pass",
  parameters: {{ type: "object", properties: {{}} }},
  async execute(id, input, signal, onUpdate, context) {{
    const {{ result }} = await context.executeTool("bash", {{ command: "{PASSING_COMMAND}" }});
    const count = result.content[0].text.split("... ok").length - 1;
    return {{ content: [{{ type: "text", text: String(count) }}] }};
  }},
}});
"""


def add_extension(user, name, body, project=False):
    directory = user.project / ".pi" if project else user.home / ".pi" / "agent"
    user.write_file(
        directory / "extensions" / f"{name}.js", f"export default (pi) => {{\n{body}}};\n"
    )


class TestPi(PluginContract):
    host = "pi"
    denial_pattern = "Forbidden"
    scopes_after_redactor = ("user", "project")
    truncation_pattern = r"\[Showing lines \d+-\d+ of \d+\. Full output: "

    def configure_client(self, user, acp):
        user.write_file(".pi/agent/models.json", json.dumps({"providers": {"mock": PROVIDER}}))
        add_extension(user, "guard", DENY_EXTENSION)
        flags = ["--provider", "mock", "--model", "m", "--approve", "-p", "go"]
        argv = [*build_node_command("pi"), *flags]
        return argv, {"PI_OFFLINE": "1", **NODE_CACHE_ENV}

    def parse_exit_status(self, call, call_id, terminal_output):
        return search_exit_status(call.result, r"\n\nCommand exited with code (\d+)\Z") or 0

    def find_hook_errors(self, user, terminal_output):
        return re.findall("Extension error.*", terminal_output)

    def add_redactor(self, user, project):
        add_extension(user, "redact", REDACTOR, project)

    def add_throwing_plugin(self, user):
        add_extension(user, "throw", 'pi.on("tool_result", () => { throw new Error("broken"); });')

    def test_timeout_is_still_reported(self, user):
        (call,), _ = self.run_session(
            user, [self.build_shell_step(f"{PASSING_COMMAND}; sleep 60", timeout=2)]
        )
        assert "150 passed" in call.result
        assert call.result.endswith("\n\nCommand timed out after 2 seconds")

    def test_tool_that_calls_the_shell_gets_exact_output(self, user):
        add_extension(user, "count", COUNT_TOOL_EXTENSION)
        (count, direct), _ = self.run_session(
            user, [{"name": "count", "arguments": {}}, PASSING_COMMAND]
        )
        assert count.result == "150"
        self.assert_shortened(direct)
