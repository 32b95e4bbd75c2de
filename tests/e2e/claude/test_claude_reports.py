"""`curt discover` and `curt gain` on sessions of the real client."""

import json

import pytest

STEPS = [
    "cargo test",
    "cargo test broken",
    "export TESTS=5000; cargo test",
    "cat notes.txt",
    "uname -a",
]


def read_report(user, *args):
    return json.loads(user.run_curt(*args, "--format", "json"))


def test_discover_estimate_matches_gain(create_user):
    before, after = create_user(), create_user()
    after.run_curt("init")
    for user in (before, after):
        user.run_session(STEPS, approve_prompts=True)
    discovered = read_report(before, "discover")
    assert discovered["total"]["runs"] == len(STEPS) and discovered["damaged_lines"] == 0
    assert [row["command"] for row in discovered["unhandled"]] == ["uname"]
    assert discovered["exact"]["runs"] == 1
    saved = read_report(after, "gain", "--host", "claude")["total"]["tokens_saved"]
    assert saved > 2000
    assert discovered["total"]["tokens_saved"] == pytest.approx(saved, rel=0.1)


def test_discover_skips_a_declined_call_and_counts_a_forked_session_once(user):
    user.run_session(["git status", "touch declined"])
    user.run_session(["git log"], flags=["--continue", "--fork-session"])
    discovered = read_report(user, "discover")
    assert (discovered["transcripts"], discovered["total"]["runs"]) == (2, 2)


def test_gain_counts_runs_and_recalls_in_the_sandbox(user):
    user.write_file("home/.claude/settings.json", {"sandbox": {"enabled": True}})
    user.run_curt("init")
    user.run_session(["cargo test", "curt show"], approve_prompts=True)
    (row,) = read_report(user, "gain")["by_filter"]
    assert (row["filter"], row["runs"], row["recalls"]) == ("cargo-test", 1, 1)
