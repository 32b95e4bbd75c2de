"""Runs one session on Gemini CLI, headless or in its terminal UI, and approves every prompt.

A step is a shell line.
"""

from __future__ import annotations

import fcntl
import json
import os
import pty
import re
import select
import signal
import struct
import subprocess
import termios
import time
from collections import Counter
from pathlib import Path

from clients import NODE_CACHE_ENV
from harness import SESSION_TIMEOUT_SECONDS, Call, Json, run_driver, start_mock_api

SETTINGS: Json = {
    "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
    "privacy": {"usageStatisticsEnabled": False},
    "model": {"name": "gemini-2.5-pro", "disableLoopDetection": True},
}
ANSI_ESCAPE = re.compile(r"\x1b\[[0-9;?]*[a-zA-Z]")
IDLE_TIMEOUT_SECONDS = 0.3


class MockModel:
    """Sends a batch of steps for each request, and collects the results."""

    def __init__(self, steps: list[str], batch: int) -> None:
        self.steps = steps
        self.batch = batch
        self.results: list[Json] = []
        self.is_done = False

    def build_response(self, request: Json) -> list[Json]:
        parts: list[Json] = []
        if request.get("tools"):
            latest = [part.get("functionResponse") for part in request["contents"][-1]["parts"]]
            # Parallel calls are answered in the order in which they end.
            in_order = sorted(filter(None, latest), key=lambda result: result["id"])
            self.results += [result["response"] for result in in_order]
            self.is_done = len(self.results) == len(self.steps)
            for index, step in list(enumerate(self.steps))[len(self.results) :][: self.batch]:
                call = {
                    "id": f"call_{index:03}",
                    "name": "run_shell_command",
                    "args": {"command": step},
                }
                parts.append({"functionCall": call})
        content = {"role": "model", "parts": parts or [{"text": "done"}]}
        return [{"candidates": [{"content": content, "finishReason": "STOP"}]}]


def run_in_terminal(
    argv: list[str], env: Json, model: MockModel, prompt_log: Path
) -> tuple[Counter[int], str]:
    """Run the client on a pseudo-terminal. A hook appends a line to `prompt_log` per prompt."""
    master_fd, slave_fd = pty.openpty()
    fcntl.ioctl(slave_fd, termios.TIOCSWINSZ, struct.pack("4H", 60, 160, 0, 0))
    prompt_counts: Counter[int] = Counter()
    terminal_output, answered_offset = b"", 0
    deadline = time.monotonic() + SESSION_TIMEOUT_SECONDS
    with subprocess.Popen(
        argv, env=env, stdin=slave_fd, stdout=slave_fd, stderr=slave_fd, start_new_session=True
    ) as client:
        while client.poll() is None and time.monotonic() < deadline:
            if select.select([master_fd], [], [], IDLE_TIMEOUT_SECONDS)[0]:
                terminal_output += os.read(master_fd, 65536)
            elif model.is_done:
                break
            elif b"Allow once" in terminal_output[answered_offset:]:
                logged_count = len(prompt_log.read_text().splitlines())
                if new_prompt_count := logged_count - prompt_counts.total():
                    prompt_counts[len(model.results)] += new_prompt_count
                answered_offset = len(terminal_output)
                os.write(master_fd, b"\r")
        # The client relaunches as a child process.
        os.killpg(client.pid, signal.SIGKILL)
    return prompt_counts, ANSI_ESCAPE.sub("", terminal_output.decode(errors="replace"))


def parse_call(command: str, prompt_count: int, response: Json) -> Call:
    if "error" in response:
        return Call(command, prompt_count, True, None, response["error"])
    status = re.search(r"\nExit Code: (\d+)\n", response["output"])
    return Call(command, prompt_count, False, int(status[1]) if status else 0, response["output"])


def run_session(scenario: Json) -> tuple[list[Call], Json]:
    model = MockModel(scenario["steps"], scenario.get("batch", 1))
    home = Path(scenario["env"]["HOME"])
    prompt_log = home / "prompts.log"
    prompt_log.write_text("")
    (home / ".gemini/trustedFolders.json").write_text(json.dumps({os.getcwd(): "TRUST_FOLDER"}))
    file = home / ".gemini/settings.json"
    settings = json.loads(file.read_text()) if file.exists() else {}
    notification_hook = {"type": "command", "command": f"echo >> '{prompt_log}'"}
    settings.setdefault("hooks", {})["Notification"] = [{"hooks": [notification_hook]}]
    auth = {"selectedType": "gemini-api-key"}
    security = {"security": {"auth": auth, "toolSandboxing": scenario["sandbox"]}}
    file.write_text(json.dumps(settings | SETTINGS | security | scenario["settings"]))
    env = {
        **scenario["env"],
        **NODE_CACHE_ENV,
        "TERM": "xterm-256color",
        "GEMINI_API_KEY": "dummy",
        "GOOGLE_GEMINI_BASE_URL": start_mock_api(model.build_response),
        "GEMINI_CLI_SYSTEM_SETTINGS_PATH": str(home / "system" / "settings.json"),
    }
    argv = [*scenario["argv"], *scenario["flags"]]
    argv += ["--approval-mode", scenario["mode"]]
    prompt_counts: Counter[int] = Counter()
    if scenario["terminal"]:
        prompt_counts, terminal_output = run_in_terminal(
            [*argv, "-i", "go"], env, model, prompt_log
        )
    else:
        client = subprocess.run(
            [*argv, "-p", "go"],
            env=env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            check=False,
            text=True,
            timeout=SESSION_TIMEOUT_SECONDS,
        )
        terminal_output = client.stderr
        # Scripts read the answer from stdout, so a hook must add nothing there.
        assert client.stdout.strip() == "done", client
    assert model.is_done, terminal_output[-3000:]
    pairs = enumerate(zip(scenario["steps"], model.results, strict=True))
    calls = [parse_call(step, prompt_counts[index], result) for index, (step, result) in pairs]
    hook_errors = re.findall(r"(?i)hook.*(?:failed|error).*", terminal_output)
    return calls, {"hook_errors": hook_errors, "terminal_output": terminal_output}


if __name__ == "__main__":
    run_driver(run_session)
