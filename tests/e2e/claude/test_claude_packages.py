"""The wheel and the npm packages, installed by a user who has no Rust and no checkout."""

import json
import os
import re
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest
from claude_user import HIDDEN_LINE, PASS_SUMMARY, UID, USER_SETTINGS, copy_client
from clients import CLAUDE_VERSIONS

pytestmark = [
    pytest.mark.skipif(
        not os.environ.get("CURT_PACKAGES"),
        reason="run packaging/build-local, and set CURT_PACKAGES to the full path of target/packages",
    ),
    # One worker runs these tests, so that the `installers` fixture is built once.
    pytest.mark.xdist_group("packages"),
]

INSTALLERS = ["uv==0.13.8", "pipx==1.18.4"]
# The system's Python, because the one that runs the tests may be in a home that others cannot read.
PYTHON = "/usr/bin/python3"
INSTALL_COMMANDS = {
    "uv": f"uv tool install --offline --python {PYTHON} *.whl",
    "pipx": "pipx install --backend pip --skip-maintenance --pip-args=--no-index *.whl",
    "npm": "npm install -g --offline --prefix ~/.local ./*.tgz",
}
SYSTEM_PROGRAMS = ["bash", "cat", "env", "git", "grep", "seq", "sh", "sleep"]


@pytest.fixture(scope="module")
def client():
    with tempfile.TemporaryDirectory(prefix="curt-client-") as directory:
        yield copy_client(CLAUDE_VERSIONS[0], Path(directory))


@pytest.fixture(scope="module")
def installers():
    """A directory with uv, pipx, npm, and the Python and Node that they run on."""
    with tempfile.TemporaryDirectory(prefix="curt-installers-") as directory:
        Path(directory).chmod(0o755)
        programs = Path(directory, "bin")
        subprocess.run([PYTHON, "-m", "venv", directory], check=True)
        subprocess.run([programs / "pip", "install", "--quiet", *INSTALLERS], check=True)
        for name in ("node", "npm"):
            (programs / name).symlink_to(shutil.which(name))
        yield programs


@pytest.fixture
def user(user, installers):
    """A user whose only curt is in the downloaded packages. Their `cargo` is the stub."""
    user.binary.unlink()
    user.binary = user.root / "home/.local/bin/curt"
    shutil.copytree(os.environ["CURT_PACKAGES"], user.root / "downloads")
    for name in SYSTEM_PROGRAMS:
        (user.root / "bin" / name).symlink_to(shutil.which(name))
    user.env["PATH"] = f"{user.root / 'bin'}:{installers}:{user.binary.parent}"
    return user


def install_package(user, command):
    user.run("bash", "-c", f"cd ../downloads && {command}")
    shutil.rmtree(user.root / "downloads")


def start_launcher(user, *args):
    """Start the installed command, with pipes and no terminal."""
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    return subprocess.Popen(
        [user.binary, *args], cwd=user.project, env=user.env, user=UID, group=UID, **pipes
    )


@pytest.mark.parametrize("installer", INSTALL_COMMANDS)
def test_hooks_run_native_binary_and_shorten_output(user, installer):
    install_package(user, INSTALL_COMMANDS[installer])
    user.write_file(USER_SETTINGS, {"permissions": {"allow": ["Bash(cargo test *)"]}})
    user.run("curt", "init")

    hooks = json.loads((user.root / USER_SETTINGS).read_text())["hooks"]
    lines = [hook["command"] for event in hooks.values() for row in event for hook in row["hooks"]]
    assert lines
    for line in lines:
        program = re.search(r"\|\| exec (\S+) hook", line)[1]
        assert Path(program).read_bytes()[:4] == b"\x7fELF"

    # An agent that an editor starts may have neither Node, Python nor curt on its PATH.
    user.env["PATH"] = str(user.root / "bin")
    passed, failed = user.run_session(["cargo test", "cargo test broken"])
    assert passed.is_rewritten and PASS_SUMMARY in passed.text and HIDDEN_LINE not in passed.text
    assert failed.text.startswith("Exit code 101\n") and HIDDEN_LINE not in failed.text
    assert "cart.rs:12:5" in failed.text
    (recalled,) = user.run_session([re.search(r"curt show \w+", failed.text)[0]])
    assert (
        recalled.outcome == "ran"
        and HIDDEN_LINE in recalled.text
        and "cart::total" in recalled.text
    )


@pytest.mark.parametrize("installer", INSTALL_COMMANDS)
def test_launcher_on_path_is_recognised_as_same_installation(user, installer):
    install_package(user, INSTALL_COMMANDS[installer])
    user.run("curt", "init")
    _, recalled = user.run_session(["docker logs web", "curt show"])
    assert (recalled.outcome, recalled.text) == ("ran", user.run("docker", "logs").strip())
    assert "another curt" not in user.run("curt", "doctor")


def test_launcher_forwards_arguments_stdin_and_exit_status(user):
    install_package(user, INSTALL_COMMANDS["npm"])
    user.add_tool("report", "#!/bin/sh\nprintf '<%s>' \"$@\"; cat; exit 7\n")
    launcher = start_launcher(user, "run", "report", "", "two words", "$HOME", "--version", "é")
    output, errors = launcher.communicate(b"input\n", timeout=30)
    assert output.decode() == "<><two words><$HOME><--version><é>input\n"
    assert (launcher.returncode, errors) == (7, b"")


@pytest.mark.parametrize("name", ["INT", "TERM", "HUP"])
def test_signal_to_the_launcher_reaches_the_tool(user, name):
    install_package(user, INSTALL_COMMANDS["npm"])
    wait = "echo ready; for _ in $(seq 200); do sleep 0.1; done"
    user.add_tool("serve", f"#!/bin/sh\ntrap 'exit 9' {name}\n{wait}\n")
    with start_launcher(user, "run", "serve") as launcher:
        assert launcher.stdout.readline() == b"ready\n"
        launcher.send_signal(signal.Signals[f"SIG{name}"])
        assert launcher.wait(timeout=30) == 9


@pytest.mark.parametrize("name", ["TERM", "KILL", "PIPE", "XFSZ"])
def test_launcher_ends_by_the_signal_that_ended_the_tool(user, name):
    install_package(user, INSTALL_COMMANDS["npm"])
    user.add_tool("crash", f"#!/bin/sh\nkill -{name} $$\n")
    with start_launcher(user, "run", "crash") as launcher:
        assert launcher.wait(timeout=30) == -signal.Signals[f"SIG{name}"]


def test_launcher_names_the_package_that_is_missing(user):
    install_package(user, "npm install -g --offline --prefix ~/.local ./curt-[0-9]*.tgz")
    launcher = start_launcher(user, "--version")
    output, errors = launcher.communicate(timeout=30)
    assert (launcher.returncode, output) == (127, b"")
    assert re.match(rb"curt: the npm package curt-linux-\w+, .* is not installed", errors)
