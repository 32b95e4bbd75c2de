"""The tests that every host but Claude Code must pass. Each suite subclasses `HostContract`."""

import re
import tempfile
from pathlib import Path

import pytest
from harness import COMMANDS, FAILING_COMMAND, PASSING_COMMAND, PIPELINE_COMMAND, User

ALL_OUTCOMES = {"ran", "prompted", "denied"}


def is_shortened(call):
    return "case_120" not in call.result and "150 passed" in call.result


class HostContract:
    host: str
    # The value of the `sandbox` option that denies writes to the home directory,
    # or False where the suite sets up no sandbox.
    sandbox: str | bool
    # Whether the client lets a hook replace the result of a command that failed.
    can_replace_failures = True
    # Whether the client prints a hook's message to the user in headless mode.
    prints_notices = False

    def run_session(self, user, steps, **setup):
        """Return the calls, and a report whose `hook_errors` are those shown to the user."""
        raise NotImplementedError

    @pytest.fixture
    def scratch_directory(self):
        # Sandboxes let commands write to /tmp, so a home there would hide what they forbid.
        with tempfile.TemporaryDirectory(dir="/var/tmp", prefix="curt-e2e-") as directory:
            yield Path(directory)

    @pytest.fixture
    def baseline_user(self, scratch_directory):
        """A user who has not run `curt init`."""
        return User(scratch_directory / "baseline")

    @pytest.fixture
    def user(self, scratch_directory):
        user = User(scratch_directory / "user")
        user.run_curt("init", "--host", self.host)
        return user

    def assert_shortened(self, *calls):
        """Without `can_replace_failures`, the output of a failed call must be unchanged."""
        for call in calls:
            if self.can_replace_failures or call.exit_status == 0:
                assert is_shortened(call), call
            else:
                assert "case_120" in call.result and "150 passed" in call.result, call

    def compare_sessions(self, baseline_user, user, setup, expected_outcomes):
        expected, _ = self.run_session(baseline_user, COMMANDS, **setup)
        calls, report = self.run_session(user, COMMANDS, **setup)
        assert [call.get_outcome() for call in calls] == [call.get_outcome() for call in expected]
        assert {call.get_outcome()[1] for call in calls} == expected_outcomes
        assert user.list_side_effects() == baseline_user.list_side_effects()
        assert "refs/remotes/origin/main" not in user.list_side_effects()
        assert not report["hook_errors"]
        assert "case_120" in expected[0].result
        return calls

    def test_passing_failing_and_piped_calls_are_shortened(self, user):
        steps = [PASSING_COMMAND, FAILING_COMMAND, PIPELINE_COMMAND, "cat notes.txt"]
        (passing, failing, pipeline, read), _ = self.run_session(user, steps)
        self.assert_shortened(passing, failing, pipeline)
        assert [passing.exit_status, failing.exit_status, pipeline.exit_status] == [0, 101, 0]
        assert "src/cart.rs:12:5" in failing.result
        assert (user.project / "notes.txt").read_text() in read.result
        gain = user.read_gain_totals("--host", self.host)
        expected_run_count, min_tokens_saved = (4, 1500) if self.can_replace_failures else (3, 1000)
        assert gain["runs"] == expected_run_count and gain["tokens_saved"] > min_tokens_saved
        assert "last worked" in user.run_curt("doctor", "--host", self.host)

    def test_parallel_calls_each_get_their_own_result(self, user):
        steps = [f"{PASSING_COMMAND} {'broken' if n % 2 else 'passing'} {n}" for n in range(8)]
        calls, _ = self.run_session(user, steps, batch=8)
        self.assert_shortened(*calls)
        assert [call.exit_status for call in calls] == [0, 101] * 4
        assert ["FAILED" in call.result for call in calls] == [False, True] * 4

    def test_show_prints_raw_output_and_reduces_savings(self, user):
        (run, show), _ = self.run_session(
            user, [PASSING_COMMAND, "curt show"], sandbox=self.sandbox
        )
        raw = user.run("sh", "-c", PASSING_COMMAND)
        assert raw.strip() in show.result
        gain = user.read_gain_totals("--host", self.host)
        assert gain["recalls"] == 1 and gain["tokens_saved"] <= 0
        assert user.run_curt("show", re.search(r"curt show (\w+)", run.result)[1]).startswith(raw)

    def test_binary_that_has_moved_is_found(self, user):
        (user.home / ".local/bin").mkdir(parents=True, exist_ok=True)
        user.binary.rename(user.home / ".local/bin/curt")
        (call,), report = self.run_session(user, [PASSING_COMMAND])
        assert is_shortened(call) and not report["hook_errors"]

    def test_missing_binary_causes_no_hook_error(self, user):
        user.binary.unlink()
        (call,), report = self.run_session(user, [PASSING_COMMAND])
        assert "case_120" in call.result and "curt" not in call.result
        assert not report["hook_errors"]

    def test_failing_hook_is_reported(self, user):
        user.binary.write_text("#!/bin/sh\nexit 1\n")
        _, report = self.run_session(user, [PASSING_COMMAND])
        assert report["hook_errors"]

    def test_curt_off_and_uninstall_leave_output_unchanged(self, user):
        (disabled,), _ = self.run_session(user, [f"CURT=off {PASSING_COMMAND}"])
        user.run_curt("uninstall", "--host", self.host)
        (uninstalled,), _ = self.run_session(user, [PASSING_COMMAND])
        assert "case_120" in disabled.result and "case_120" in uninstalled.result

    def test_untrusted_files_notice_goes_to_user_only(self, user):
        user.write_file(user.project / ".curt/config.toml", "exclude_commands = ['cargo']\n")
        calls, report = self.run_session(user, [PASSING_COMMAND, PASSING_COMMAND])
        assert all(is_shortened(call) and "filters trust" not in call.result for call in calls)
        assert not report["hook_errors"]
        assert not self.prints_notices or report["terminal_output"].count("curt filters trust") == 1

    def test_duplicate_registration_shortens_once(self, user):
        user.run_curt("init", "--host", self.host, "--project")
        (call,), _ = self.run_session(user, [PASSING_COMMAND])
        assert is_shortened(call) and call.result.count("150 passed") == 1
        assert user.read_gain_totals()["runs"] == 1
