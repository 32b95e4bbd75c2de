"""Tests shared by the suites that use `chat_driver`."""

import re
from pathlib import Path

import pytest
from harness import FAILING_COMMAND, PASSING_COMMAND, User
from test_host_contract import HostContract, is_shortened

DRIVER = Path(__file__).with_name("chat_driver.py")
SECRET = "swordfish"
# Like a redactor of private keys, those in these tests depend on the lines around the secret. They
# act only on text that contains REDACTION_TRIGGER, which is in the lines that curt hides.
REDACTION_TRIGGER = "... ok"
# The part that OpenCode 1 shows of a long output can be too short to contain REDACTION_TRIGGER.
REDACT_FUNCTION = f"""(text) => text.includes("{REDACTION_TRIGGER}")
  || text.startsWith("...output truncated")
  ? text.replaceAll("{SECRET}", "[redacted]") : text"""
# No client shows the middle of a long output, so only its saved copy has the secret there.
# With `everywhere`, the part that the client shows has the secret too.
LEAKING_CARGO_STUB = f"""#!/bin/sh
[ "$2" != everywhere ] || echo 'using {SECRET}'
echo "running $TESTS tests"
seq -f 'test case_%g ... ok' $((TESTS / 2))
echo 'using {SECRET}'
seq -f 'test case_%g ... ok' $((TESTS / 2 + 1)) "$TESTS"
printf '\\ntest result: ok. %s passed; 0 failed; 0 ignored; 0 measured; 0 filtered out\\n' "$TESTS"
[ "$2" != everywhere ] || echo 'using {SECRET}'
sleep "${{EXIT_DELAY:-0}}"
"""


def search_exit_status(result, pattern):
    match = re.search(pattern, result)
    return int(match[1]) if match else None


class ChatContract(HostContract):
    sandbox = False
    # The shell tool's name, and the arguments that it needs beside the command.
    tool = "bash"
    arguments: tuple[tuple[str, str], ...] = ()
    # Patterns for the result of a denied call, and of one whose output the client truncated.
    denial_pattern: str
    truncation_pattern: str
    # Whether the client saves a full copy of an output that it truncates.
    saves_copy = True
    # The scopes in which curt runs after a redactor of the other scope, and so still shortens.
    scopes_after_redactor: tuple[str, ...] = ()

    def configure_client(self, user, acp):
        """Write the client's settings. Return its arguments and its own environment variables."""
        raise NotImplementedError

    def parse_exit_status(self, call, call_id, terminal_output):
        """Return the exit status of `call_id`, from the model's result if that includes it."""
        raise NotImplementedError

    def find_hook_errors(self, user, terminal_output):
        raise NotImplementedError

    def add_redactor(self, user, project):
        """Register a hook of the user's own that replaces SECRET with `[redacted]`."""
        raise NotImplementedError

    def decode_result(self, text):
        """Extract the command's result from `text`, the content of the tool message."""
        return text

    def build_shell_step(self, command, **extra_arguments):
        return {
            "name": self.tool,
            "arguments": {"command": command, **dict(self.arguments), **extra_arguments},
        }

    def run_session(self, user, steps, acp=False, batch=1, sandbox=False):
        assert not sandbox
        argv, env = self.configure_client(user, acp)
        # Saved copies go here, and so are removed with the home directory.
        temporary_directory = user.home / "tmp"
        temporary_directory.mkdir(exist_ok=True)
        scenario = {
            "argv": list(map(str, argv)),
            "client_env": {"TMPDIR": str(temporary_directory), **env},
            "steps": [
                self.build_shell_step(step) if isinstance(step, str) else step for step in steps
            ],
            "acp": acp,
            "batch": batch,
        }
        calls, report = user.run_session(DRIVER, scenario)
        terminal_output = report["terminal_output"]
        for call_id, call in zip(report["ids"], calls, strict=True):
            call.result = self.decode_result(call.result)
            call.is_denied = bool(re.match(self.denial_pattern, call.result))
            call.exit_status = (
                None if call.is_denied else self.parse_exit_status(call, call_id, terminal_output)
            )
        return calls, {"hook_errors": self.find_hook_errors(user, terminal_output)}

    def test_outcomes_are_the_same_headless(self, baseline_user, user):
        calls = self.compare_sessions(baseline_user, user, {"acp": False}, {"ran", "denied"})
        self.assert_shortened(*calls[:3])
        assert {0, 3, 101, 127} <= {call.exit_status for call in calls}

    def test_truncated_output_is_shortened(self, baseline_user, user):
        steps = [f"TESTS=9000 {FAILING_COMMAND}", f"TESTS=9000 {PASSING_COMMAND}"]
        for call in self.run_session(baseline_user, steps)[0]:
            assert (
                re.search(self.truncation_pattern, call.result) and "case_4500 " not in call.result
            )
        (failing, passing), _ = self.run_session(user, steps)
        assert [failing.exit_status, passing.exit_status] == [101, 0]
        assert "src/cart.rs:12:5" in failing.result
        for call in [failing, passing] if self.can_replace_failures else [passing]:
            assert len(call.result) < 2000 and "9000 passed" in call.result
            raw = user.run_curt("show", re.search(r"curt show (\w+)", call.result)[1])
            assert raw.count("... ok") == 9000

    # A client runs the hooks of one scope before those of the other, so this tries both orders.
    @pytest.mark.parametrize("scope", ["user", "project"])
    def test_redacting_hook_is_not_undone(self, scratch_directory, scope):
        user = User(scratch_directory)
        user.run_curt("init", "--host", self.host, *(["--project"] if scope == "project" else []))
        user.write_file(user.project / "bin" / "cargo", LEAKING_CARGO_STUB)
        steps = [
            PASSING_COMMAND,
            f"TESTS=9000 {PASSING_COMMAND}",
            f"TESTS=9000 {PASSING_COMMAND} everywhere",
        ]
        # Alone, curt keeps the line with the secret, so only the other hook can remove it.
        unredacted, _ = self.run_session(user, steps)
        for call in unredacted if self.saves_copy else unredacted[::2]:
            assert SECRET in call.result and "curt show" in call.result
        self.add_redactor(user, project=scope == "user")
        (short, middle, everywhere), report = self.run_session(user, steps)
        shown = short.result + middle.result + everywhere.result
        assert SECRET not in shown
        assert "[redacted]" in short.result and "[redacted]" in everywhere.result
        assert is_shortened(short) == (scope in self.scopes_after_redactor)
        for run_id in re.findall(r"curt show (\w+)", shown):
            assert SECRET not in user.run_curt("show", run_id)
        assert not report["hook_errors"]


class PluginContract(ChatContract):
    """For a client that loads a JavaScript file, which in turn starts curt."""

    def add_throwing_plugin(self, user):
        """Register a hook that throws."""
        raise NotImplementedError

    def test_failing_hook_is_reported(self, baseline_user):
        self.add_throwing_plugin(baseline_user)
        _, report = self.run_session(baseline_user, [PASSING_COMMAND])
        assert report["hook_errors"]

    def test_failing_curt_leaves_output_unchanged(self, user):
        # The steps replace curt with programs that fail in different ways.
        faults = ["exit 1", "echo junk", "kill -9 $$"]
        scripts = [user.write_file(f"fault{n}", f"#!/bin/sh\n{f}\n") for n, f in enumerate(faults)]
        steps = [PASSING_COMMAND]
        for script in scripts:
            steps += [f"install '{script}' '{user.binary}'", PASSING_COMMAND]
        (shortened, *calls), report = self.run_session(user, steps)
        assert is_shortened(shortened) and not report["hook_errors"]
        assert [call.result for call in calls[1::2]] == [user.run("sh", "-c", PASSING_COMMAND)] * 3
