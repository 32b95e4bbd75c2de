"""A rewritten tool behaves as if curt were not there."""

import re
import shutil

import pytest
from claude_user import HIDDEN_LINE, PASS_SUMMARY, USER_SETTINGS, build_hook_settings

BYPASS_MODE = "bypassPermissions"
VERBOSE_SCRIPT = (
    'for (let n = 0; n < 1300; n++) console.log(n, Math.random().toString(36).padEnd(65, "x"));'
)


def test_node_loses_nothing_on_exit_and_breaks_no_parallel_make(user):
    node = shutil.which("node")
    user.write_file("shop/loud.js", f'{VERBOSE_SCRIPT} console.log("the end"); process.exit(0);')
    user.write_file("shop/idle.js", 'console.log("started"); setTimeout(() => {}, 300);')
    user.write_file(
        "shop/Makefile", f"all: a b\na:\n\t@{node} idle.js\nb:\n\t@sleep 0.15; seq 900000\n"
    )
    user.add_tool("cargo", f"#!/bin/sh\nexec {node} loud.js\n")
    user.run_curt("init")
    verbose, recalled, *builds = user.run_session(
        ["cargo build", "curt show | wc -l"] + ["make -j2"] * 4, BYPASS_MODE
    )
    assert verbose.is_rewritten and "the end" in verbose.text and recalled.text == "1301"
    assert all(build.is_rewritten and not build.is_error for build in builds)


@pytest.mark.parametrize("shell", ["/bin/bash", "/bin/zsh"])
def test_tool_sees_the_same_program_descriptors_and_environment(create_user, shell):
    report = """#!/bin/bash
echo "$0 $_"; stat -L -c %F /dev/stdout /dev/stderr; ls /proc/self/fd | xargs
env | cut -d= -f1 | grep -v '^CLAUDE_' | sort | xargs
"""
    texts = []
    for with_curt in (False, True):
        user = create_user()
        user.env["SHELL"] = shell
        user.add_tool("cargo", report)
        user.write_file("home/tools/cargo", report).chmod(0o755)
        if with_curt:
            user.run_curt("init")
        results = user.run_session(
            ["cargo build", 'PATH="~/tools:$PATH"; cargo build'], BYPASS_MODE
        )
        user.env["PATH"] = "~/tools:" + user.env["PATH"]
        results += user.run_session(["cargo build"], BYPASS_MODE)
        assert results[0].is_rewritten == results[2].is_rewritten == with_curt
        texts.append([result.text.replace(str(user.root), "") for result in results])
    assert texts[0] == texts[1]


def test_progress_note_is_shown_only_after_timeout(user):
    loop = 'for n in $(seq "$2"); do echo "test case_$n ... ok"; sleep 0.02; done'
    user.add_tool("cargo", f"#!/bin/sh\n{loop}\necho 'test result: ok. 50 passed; 0 failed'\n")
    user.run_curt("init")
    timed_out_call = {"input": {"command": "cargo test 250", "timeout": 2000}}
    finished, stopped = user.run_session(["cargo test 50", timed_out_call], BYPASS_MODE)
    assert finished.is_rewritten and finished.text.startswith("test result: ok. 50 passed")
    assert stopped.is_rewritten and "moved to the background" in stopped.text
    assert int(re.search(r"test case_(\d+) \.\.\. ok", stopped.text)[1]) > 10


def test_store_directory_ignores_session_environment_changes(user):
    export_command = f"echo 'export XDG_STATE_HOME={user.project}/state' >> \"$CLAUDE_ENV_FILE\""
    user.write_file(
        USER_SETTINGS, {"hooks": build_hook_settings("SessionStart", export_command, "")}
    )
    user.run_curt("init")
    for line in ["cargo test", "export HOME=$PWD/home; cargo test"]:
        (shown,) = user.run_session([line], BYPASS_MODE)
        (recalled,) = user.run_session([re.search(r"curt show \w+", shown.text)[0]])
        assert (
            PASS_SUMMARY in shown.text
            and recalled.outcome == "ran"
            and HIDDEN_LINE in recalled.text
        )
    assert not list(user.project.rglob("curt"))
