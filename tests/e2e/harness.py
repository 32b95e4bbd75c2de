"""Shared test harness: a scratch user, a mock model API and the commands to compare.

A driver is a script that runs one session in a private network namespace, with a scratch home
and an empty environment. It reads a JSON scenario from stdin and prints the calls as JSON.
"""

from __future__ import annotations

import ctypes
import fcntl
import json
import os
import shutil
import socket
import struct
import subprocess
import sys
import threading
from collections.abc import Callable
from dataclasses import asdict, dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

Json = dict[str, Any]

E2E_DIRECTORY = Path(__file__).resolve().parent
SESSION_TIMEOUT_SECONDS = 240
SIOCSIFFLAGS, IFF_UP = 0x8914, 1
PR_CAP_AMBIENT, PR_CAP_AMBIENT_CLEAR_ALL = 47, 4

# The project has a stub for cargo, so that the output is the same on every machine.
# It sleeps EXIT_DELAY seconds before it exits, for clients that stop reading at process exit.
PASSING_COMMAND = "bin/cargo test"
FAILING_COMMAND = "bin/cargo test broken"
PIPELINE_COMMAND = "bin/cargo test | tail -n 100"
CARGO_STUB = """#!/bin/sh
[ -z "$EXIT_DELAY" ] || trap 'sleep "$EXIT_DELAY"' EXIT
echo "running ${TESTS:=200} tests"
seq -f 'test case_%g ... ok' "$TESTS"
if [ "$2" = broken ]; then
    cat <<END
test cart::total ... FAILED

failures:

---- cart::total stdout ----

thread 'cart::total' panicked at src/cart.rs:12:5:
see https://example.com/fix.sh

failures:
    cart::total

test result: FAILED. $TESTS passed; 1 failed; 0 ignored; 0 measured; 0 filtered out
END
    exit 101
fi
printf '\\ntest result: ok. %s passed; 0 failed; 0 ignored; 0 measured; 0 filtered out\\n' "$TESTS"
"""

# Every suite denies `git push`, asks about `git tag`, and allows `bin/cargo test` and `touch`.
COMMANDS = [
    PASSING_COMMAND,
    FAILING_COMMAND,
    PIPELINE_COMMAND,
    "bin/cargo build 2>&1 | head",
    "TESTS=50 bin/cargo test",
    "bin/cargo test > log.txt",
    "bin/cargo test && git push origin main",
    "bin/cargo test; git tag later",
    "timeout 60 bin/cargo test",
    "git status",
    "git status --porcelain",
    "git log --stat",
    "git diff",
    "git -C . status",
    "git push origin main",
    "git status && git push origin main",
    "git push origin main | tail -n 3",
    "git tag v1",
    "git commit --allow-empty -m empty",
    "ls -la",
    "cat notes.txt",
    "grep -rn absent notes.txt",
    "echo one; echo two >&2; exit 3",
    "echo $(git rev-parse --abbrev-ref HEAD)",
    "for name in a b; do git status; done",
    "touch made",
    "touch ../outside",
    "mkdir ../beside",
    "rm -rf made",
    "no-such-tool",
]


@dataclass
class Call:
    """One shell call. `prompt_count` is the number of permission prompts that it caused."""

    command: str
    prompt_count: int
    is_denied: bool
    exit_status: int | None
    result: str

    def get_outcome(self) -> tuple[str, str, int, int | None]:
        kind = "denied" if self.is_denied else "prompted" if self.prompt_count else "ran"
        return self.command, kind, self.prompt_count, self.exit_status


class User:
    """A scratch home with a project, and a copy of curt that can be deleted."""

    def __init__(self, root: Path) -> None:
        self.home = root / "home"
        self.project = root / "work" / "shop"
        self.binary = root / "my tools" / "curt"
        for directory in (self.home, self.project, self.binary.parent):
            directory.mkdir(parents=True)
        shutil.copy(os.environ["CURT_BIN"], self.binary)
        self.env = {
            "HOME": str(self.home),
            "PATH": f"{self.binary.parent}:/usr/local/bin:/usr/bin:/bin",
            "SHELL": "/bin/bash",
            # Past 4 KB, Gemini's terminal can lose the end of a quick command's output.
            "TESTS": "150",
            "CURT_MANAGED_DIR": str(root / "managed"),
        }
        self.write_file(".profile", f"PATH='{self.env['PATH']}'\n")
        self.write_file(".gitconfig", "[user]\nname = Dev\nemail = dev@example.com\n")
        self.write_file(self.project / "bin" / "cargo", CARGO_STUB).chmod(0o755)
        notes = self.write_file(self.project / "notes.txt", "one\n")
        init_command = "git init -qb main && git add . && git commit -qm start"
        remote_command = "git init -q --bare .git/remote && git remote add origin .git/remote"
        self.run("sh", "-c", f"{init_command} && {remote_command}")
        notes.write_text("test case_1 ... ok\n" * 100)

    def write_file(self, path: str | Path, text: str) -> Path:
        file = self.home / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
        return file

    def run(self, *argv: str) -> str:
        return subprocess.check_output(argv, cwd=self.project, env=self.env, text=True)

    def run_curt(self, *args: str) -> str:
        return self.run(str(self.binary), *args)

    def read_gain_totals(self, *args: str) -> Json:
        total: Json = json.loads(self.run_curt("gain", "--format", "json", *args))["total"]
        return total

    def list_side_effects(self) -> list[str]:
        """Return the file names in the project and its parent directory, and the git refs."""
        files = [path.name for path in (*self.project.iterdir(), *self.project.parent.iterdir())]
        refs = self.run("git", "for-each-ref", "--format=%(refname)").split()
        # Cline names the refs of its checkpoints after the session.
        return sorted(files) + [ref for ref in refs if not ref.startswith("refs/cline/")]

    def run_session(self, driver: Path, scenario: Json) -> tuple[list[Call], Json]:
        """Run `driver` on `scenario`. Return the calls and the other fields of its report."""
        user_namespace_flags = [] if os.geteuid() == 0 else ["--map-current-user", "--keep-caps"]
        report_json = subprocess.check_output(
            ["unshare", "--net", *user_namespace_flags, sys.executable, str(driver)],
            input=json.dumps({**scenario, "env": self.env}),
            cwd=self.project,
            env={"PATH": os.environ["PATH"], "PYTHONPATH": str(E2E_DIRECTORY)},
            text=True,
        )
        report = json.loads(report_json)
        return [Call(**call) for call in report.pop("calls")], report


def start_mock_api(build_events: Callable[[Json], list[Json]], port: int = 0) -> str:
    """Start a loopback server that streams the result of `build_events`, and return its URL."""

    class RequestHandler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            events = build_events(request)
            body = "".join(f"data: {json.dumps(event)}\n\n" for event in events).encode()
            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, format: str, *args: Any) -> None:
            pass

    server = ThreadingHTTPServer(("127.0.0.1", port), RequestHandler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}"


def run_driver(run_session: Callable[[Json], tuple[list[Call], Json]]) -> None:
    """Bring up loopback, call `run_session` with the scenario from stdin, and print the report."""
    with socket.socket() as sock:
        fcntl.ioctl(sock, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
    # The capabilities were only for bringing loopback up; the client must not inherit them.
    zero = ctypes.c_ulong(0)
    ctypes.CDLL(None).prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_CLEAR_ALL, zero, zero, zero)
    calls, report = run_session(json.load(sys.stdin))
    print(json.dumps({"calls": [asdict(call) for call in calls], **report}))
