"""When a call ends early, the model sees what curt would keep, and an id for the rest."""

import re

import pytest

BYPASS_MODE = "bypassPermissions"
FAILURE = "tests/test_cart.py::test_total FAILED"
WARNING = "UserWarning: the rate table is stale"
HIDDEN_LINE = "test_case_3 PASSED"
# Prints a failure and a warning, and then passing tests without a pause, for about 20 seconds.
PYTEST_STUB = f"""#!/bin/sh
echo '============================= test session starts =============================='
echo 'collecting ... collected 400 items'
echo
echo '{FAILURE}                                    [  1%]'
echo '{WARNING}'
for n in $(seq 400); do
    echo "tests/test_cart.py::test_case_$n PASSED                                   [ 50%]"
    [ "$n" -lt 20 ] || sleep 0.05
done
"""
TIMED_OUT_CALL = {"input": {"command": "pytest -v", "timeout": 2000}}


@pytest.mark.parametrize(
    ("step", "environment", "expected_note"),
    [
        pytest.param(TIMED_OUT_CALL, {}, "moved to the background", id="background"),
        pytest.param(
            TIMED_OUT_CALL,
            {"CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1"},
            "Command timed out",
            id="sigterm",
        ),
        pytest.param("timeout 2 pytest -v", {}, "Exit code 124", id="timeout-command"),
    ],
)
def test_interrupted_call_shows_kept_lines_and_run_id(user, step, environment, expected_note):
    user.add_tool("pytest", PYTEST_STUB)
    user.env.update(environment)
    user.run_curt("init")
    (result,) = user.run_session([step], BYPASS_MODE)
    assert result.is_rewritten and expected_note in result.text
    assert result.text.count(FAILURE) == result.text.count(WARNING) == 1, result.text
    assert HIDDEN_LINE not in result.text
    (run_id,) = re.findall(r"curt show (\w+)", result.text)
    assert HIDDEN_LINE in user.run_curt("show", run_id)
