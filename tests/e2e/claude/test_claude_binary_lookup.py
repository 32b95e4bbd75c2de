"""The hooks and the mod find curt when it is not on PATH, as in a desktop application."""

import shutil

from claude_user import HIDDEN_LINE, PASS_SUMMARY, USER_SETTINGS
from harness import E2E_DIRECTORY

LINES = ["cargo test", "cargo test broken | cat; false"]


def assert_works_with_minimal_path(user):
    original_path = user.env["PATH"]
    user.env["PATH"] = f"{user.root / 'bin'}:/usr/bin:/bin"
    calls = user.run_session(LINES, "bypassPermissions")
    user.env["PATH"] = original_path
    assert calls[0].is_rewritten and all(
        PASS_SUMMARY in c.text and HIDDEN_LINE not in c.text for c in calls
    )
    assert {run["exit_code"] for run in user.list_hook_runs("SessionStart")} == {0}


def install_behind_shim(user, version):
    """Move the binary as a version manager's upgrade does. The shim stays where it is."""
    moved = user.root / version / "curt"
    moved.parent.mkdir()
    user.binary = user.binary.rename(moved)
    user.write_file("dev's tools/curt", f'#!/bin/sh\n{moved} "$@"\n').chmod(0o755)


def test_upgrade_that_moves_the_binary_is_followed(user):
    install_behind_shim(user, "v1")
    user.run("curt", "init")
    install_behind_shim(user, "v2")
    assert_works_with_minimal_path(user)
    settings = (user.root / USER_SETTINGS).read_text()
    assert "v2/curt" in settings and "v1/curt" not in settings


def test_marketplace_plugin_works_and_passes_doctor_self_test(user):
    for directory in (".claude-plugin", "hooks"):
        shutil.copytree(E2E_DIRECTORY.parents[1] / directory, user.root / "market" / directory)
    offline = ["unshare", "--net", "--map-current-user", str(user.client), "plugin"]
    user.run(*offline, "marketplace", "add", str(user.root / "market"))
    user.run(*offline, "install", "curt@curt")
    (user.root / "home/.local/bin").mkdir(parents=True, exist_ok=True)
    (user.root / "home/.local/bin/curt").symlink_to(user.binary)
    assert_works_with_minimal_path(user)
    report = user.run_curt("doctor")
    assert "the plugin is enabled" in report and report.count("passes the self-test") == 2
