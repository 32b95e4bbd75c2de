"""Two colleagues follow docs/teams.md with one repository, and one of them has no curt."""

import json
import re
import shutil

import pytest
from claude_user import HIDDEN_LINE, PASS_SUMMARY, PROJECT_SETTINGS
from harness import E2E_DIRECTORY

REPOSITORY_ROOT = E2E_DIRECTORY.parents[1]
LINES = ["cargo test", "cargo test broken | cat; false", "docker logs web"]
BYPASS_MODE = "bypassPermissions"


def read_code_blocks(page, language):
    return re.findall(
        rf"(?s)```{language}\n(.*?)```", (REPOSITORY_ROOT / "docs" / page).read_text()
    )


def copy_shared_files(colleague, owner):
    for directory in (".claude", ".curt"):
        files = owner.run("git", "ls-files", directory).splitlines()
        for file in files:
            colleague.write_file(f"shop/{file}", (owner.project / file).read_text())
    colleague.trust_project()


def install_plugin(user, marketplace):
    (user.root / "bin/claude").symlink_to(user.client)
    script = f"CURT_REPOSITORY={marketplace}\n" + read_code_blocks("teams.md", "sh")[0]
    user.run("unshare", "--net", "--map-current-user", "sh", "-ec", script)


@pytest.mark.parametrize("install_method", ["init", "plugin"])
def test_shared_settings_work_with_and_without_curt(create_user, install_method):
    owner, colleague = create_user(), create_user()
    owner.trust_project()
    marketplace = owner.root / "market"
    owner.root.chmod(0o755)
    for directory in (".claude-plugin", "hooks"):
        shutil.copytree(REPOSITORY_ROOT / directory, marketplace / directory)
    if install_method == "init":
        owner.run_curt("init", "--project")
    else:
        install_plugin(owner, marketplace)
    settings = json.loads((owner.root / PROJECT_SETTINGS).read_text())
    settings.setdefault("hooks", {}).update(
        json.loads(read_code_blocks("recipes.md", "json")[1])["hooks"]
    )
    owner.write_file(PROJECT_SETTINGS, settings)
    owner.write_file("shop/.curt/config.toml", 'exclude_commands = ["docker logs"]\n')
    owner.run_curt("filters", "trust")
    owner.run("sh", "-ec", "touch types.ok; git add .claude .curt; git commit -qm 'Set up curt'")
    *tests, log = owner.run_session(LINES, BYPASS_MODE)
    assert all(PASS_SUMMARY in call.text and HIDDEN_LINE not in call.text for call in tests)
    assert log.text.count("GET /health") == 400

    copy_shared_files(colleague, owner)
    colleague.write_file("shop/types.ok", "")
    colleague.binary.unlink()
    if install_method == "plugin":
        install_plugin(colleague, marketplace)
    assert all(HIDDEN_LINE in call.text for call in colleague.run_session(LINES, BYPASS_MODE)[:2])
    runs = [event for event in colleague.events if event.get("subtype") == "hook_response"]
    assert {run["hook_event"] for run in runs} >= {"SessionStart", "Stop"}
    assert {(run["exit_code"], run["stdout"], run["stderr"]) for run in runs} == {(0, "", "")}


def is_notice_shown(user):
    """Whether the terminal output has the trust notice, in which spaces are cursor movements."""
    (terminal_output,) = user.events
    return "curtfilterstrust" in re.sub(r"\x1b\[[\d;?]*[A-Za-z]|\s", "", terminal_output["text"])


def test_terminal_shows_untrusted_files_notice_once_per_version(user):
    user.write_file(PROJECT_SETTINGS, {"permissions": {"allow": ["Bash"]}})
    user.write_file("shop/.curt/config.toml", 'exclude_commands = ["cargo"]\n')
    user.add_tool("pull", "#!/bin/sh\necho 'store = false' >> .curt/config.toml\n")
    user.trust_project()
    user.run_curt("init")
    for first_command, expects_notice in [("true", True), ("true", False), ("pull", True)]:
        # The last call gives the terminal time to draw.
        _, call, _ = user.run_session([first_command, "cargo test", "sleep 2"], terminal=True)
        assert "[curt:" in call.text and "trust" not in call.text
        assert is_notice_shown(user) == expects_notice
