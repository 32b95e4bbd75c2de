"""Times whole Bash calls on the real client: with no hook, with curt, and with each peer on PATH.

    cargo build --release && python3 tests/e2e/claude/benchmark.py

The sessions run side by side and take turns, one call each. A call's time runs from the end of the
scripted reply to the request that holds its result.
"""

from __future__ import annotations

import os
import shutil
import statistics
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1]))

from claude_user import USER_SETTINGS, User, build_hook_settings, copy_client
from clients import CLAUDE_VERSIONS
from harness import E2E_DIRECTORY

LINES = ["git status", "cargo test", "cargo test | tail -n 150", "cat notes.txt"]
CALL_COUNT, WARMUP_CALL_COUNT = 110, 10
# RTK's rewritten lines need a rule of their own.
FLAGS = ["--allowedTools", "Bash(cargo test *)", "Bash(rtk *)"]
PEERS = {"rtk": "rtk hook claude", "tokf": "tokf hook handle"}

Setup = Callable[[User], object]


def build_peer_setup(program: str, command: str) -> Setup:
    def setup(user: User) -> None:
        shutil.copy(program, user.root / "bin")
        user.write_file(USER_SETTINGS, {"hooks": build_hook_settings("PreToolUse", command)})

    return setup


def install_beside_deny_rule(user: User) -> None:
    """With a rule on paths, the mod also needs the client's verdict on the guard."""
    user.write_file(USER_SETTINGS, {"permissions": {"deny": ["Read(./.env)"]}})
    user.install_curt()


def measure_median_latencies(client: Path, setups: list[Setup], line: str) -> list[float]:
    """Return the median latency of `line` in milliseconds for each of `setups`."""
    with tempfile.TemporaryDirectory(prefix="curt-") as directory:
        root = Path(directory)
        root.chmod(0o755)
        pipes = [root / f"turn{index}" for index in range(len(setups))]
        for pipe in pipes:
            os.mkfifo(pipe)
        pipe_descriptors = [os.open(pipe, os.O_RDWR) for pipe in pipes]
        os.write(pipe_descriptors[0], b".")

        def measure_session(index: int) -> float:
            (root / str(index)).mkdir()
            user = User(root / str(index), client)
            del user.env["CLAUDE_ENV_FILE"]
            setups[index](user)
            token_pipes = [pipes[index], pipes[(index + 1) % len(pipes)]]
            results = user.run_session([line] * CALL_COUNT, flags=FLAGS, token_pipes=token_pipes)[
                WARMUP_CALL_COUNT:
            ]
            assert all(result.outcome == "ran" and not result.is_error for result in results)
            return 1000 * statistics.median(r.latency_seconds for r in results if r.latency_seconds)

        with ThreadPoolExecutor(len(setups)) as pool:
            return list(pool.map(measure_session, range(len(setups))))


def format_times(added_ms: dict[str, float]) -> str:
    return "; ".join(f"{name} {time:+.1f}" for name, time in added_ms.items())


def main() -> None:
    os.environ.setdefault("CURT_BIN", str(E2E_DIRECTORY.parents[1] / "target/release/curt"))
    setups: dict[str, Setup] = {
        "no hook": lambda _: None,
        "curt": lambda user: user.install_curt(),
        "curt, Read rule": install_beside_deny_rule,
        "curt, mods off": lambda user: user.install_curt(mods=False),
    }
    for name, command in PEERS.items():
        if program := shutil.which(name):
            setups[name] = build_peer_setup(program, command)
    with tempfile.TemporaryDirectory(prefix="curt-") as directory:
        client = copy_client(CLAUDE_VERSIONS[0], Path(directory))
        totals = dict.fromkeys(list(setups)[1:], 0.0)
        for line in sys.argv[1:] or LINES:
            baseline, *times = measure_median_latencies(client, list(setups.values()), line)
            added = {name: time - baseline for name, time in zip(totals, times, strict=True)}
            totals = {name: totals[name] + added[name] for name in totals}
            print(f"{line}: no hook {baseline:.1f} ms;", format_times(added), flush=True)
        print("sum:", format_times(totals))


if __name__ == "__main__":
    main()
