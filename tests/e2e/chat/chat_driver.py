"""Runs one session on any client that can use OpenAI's chat completions as its model.

A step is a tool's `name` and `arguments`. The client runs headless, or with `acp` as an editor
would run it, over the Agent Client Protocol. In that mode the driver approves every prompt.
"""

from __future__ import annotations

import contextlib
import ctypes
import json
import os
import signal
import subprocess
import tempfile
import threading
from collections import Counter
from pathlib import Path
from typing import IO

from harness import SESSION_TIMEOUT_SECONDS, Call, Json, run_driver, start_mock_api

# The network namespace is private, so a suite can name the port in the client's settings.
PORT = 8400
URL = f"http://127.0.0.1:{PORT}/v1"
PR_SET_CHILD_SUBREAPER = 36


class MockModel:
    """Sends a batch of steps for each request, and collects the results by call id."""

    def __init__(self, steps: list[Json], batch: int) -> None:
        self.steps = {f"call_{index:03}": step for index, step in enumerate(steps)}
        self.batch = batch
        self.results: dict[str, str] = {}

    def build_response(self, request: Json) -> list[Json]:
        for message in request["messages"]:
            if message["role"] == "tool":
                content = message["content"]
                parts = [{"text": content}] if isinstance(content, str) else content
                text = "".join(part["text"] for part in parts)
                # Clients prune old results later on. Keep the first version.
                self.results.setdefault(message["tool_call_id"], text)
        # A request without tools asks for something else, such as the session's title.
        pending = [
            call_id
            for call_id in self.steps
            if call_id not in self.results and request.get("tools")
        ]
        calls = [
            self.build_tool_call(index, call_id)
            for index, call_id in enumerate(pending[: self.batch])
        ]
        delta = {"role": "assistant", **({"tool_calls": calls} if calls else {"content": "done"})}
        end: Json = {"delta": {}, "finish_reason": "tool_calls" if calls else "stop"}
        chunk = {"id": "c", "object": "chat.completion.chunk", "created": 0, "model": "m"}
        return [{**chunk, "choices": [{"index": 0, **part}]} for part in ({"delta": delta}, end)]

    def build_tool_call(self, index: int, call_id: str) -> Json:
        step = self.steps[call_id]
        function = {"name": step["name"], "arguments": json.dumps(step["arguments"])}
        return {"index": index, "id": call_id, "type": "function", "function": function}


class AcpClient:
    """The editor side of the Agent Client Protocol."""

    def __init__(
        self, client: subprocess.Popen[str], model: MockModel, terminal_output: IO[str]
    ) -> None:
        self.client = client
        self.model = model
        self.terminal_output = terminal_output
        self.prompt_counts: Counter[int] = Counter()

    def send_message(self, **message: object) -> None:
        print(json.dumps({"jsonrpc": "2.0", **message}), file=self.client.stdin, flush=True)

    def call_method(self, method: str, **params: object) -> Json:
        assert self.client.stdout
        self.send_message(id=method, method=method, params=params)
        for line in self.client.stdout:
            self.terminal_output.write(line)
            message = json.loads(line)
            if "method" not in message:
                assert "result" in message, message
                result: Json = message["result"]
                return result
            if message["method"] == "session/request_permission":
                self.prompt_counts[len(self.model.results)] += 1
                options = {item["kind"]: item["optionId"] for item in message["params"]["options"]}
                outcome = {"outcome": "selected", "optionId": options["allow_once"]}
                self.send_message(id=message["id"], result={"outcome": outcome})
            elif "id" in message:
                self.send_message(
                    id=message["id"], error={"code": -32601, "message": "Method not found"}
                )
        raise EOFError(f"The client exited before responding to {method}")

    def run_prompt(self) -> Counter[int]:
        self.call_method("initialize", protocolVersion=1, clientCapabilities={})
        session = self.call_method("session/new", cwd=os.getcwd(), mcpServers=[])["sessionId"]
        self.call_method(
            "session/prompt", sessionId=session, prompt=[{"type": "text", "text": "go"}]
        )
        return self.prompt_counts


def kill_process_group(client: subprocess.Popen[str]) -> None:
    """Kill the process group of `client`, as some clients relaunch as a child process."""
    with contextlib.suppress(ProcessLookupError):
        os.killpg(client.pid, signal.SIGKILL)


def list_children() -> list[int]:
    children = []
    for status in Path("/proc").glob("[0-9]*/status"):
        with contextlib.suppress(OSError):
            if f"\nPPid:\t{os.getpid()}\n" in status.read_text():
                children.append(int(status.parent.name))
    return children


def kill_orphans() -> None:
    """Kill the daemons that the client detached, which this process adopts as a subreaper."""
    while children := list_children():
        for pid in children:
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)


def run_session(scenario: Json) -> tuple[list[Call], Json]:
    """Return each result as raw text. The suite parses the exit status and denials from it."""
    model = MockModel(scenario["steps"], scenario.get("batch", 1))
    start_mock_api(model.build_response, PORT)
    acp = scenario.get("acp", False)
    prompt_counts: Counter[int] = Counter()
    with (
        tempfile.TemporaryFile("a+", errors="replace") as output_file,
        subprocess.Popen(
            scenario["argv"],
            env=scenario["env"] | scenario["client_env"],
            stdin=subprocess.PIPE if acp else subprocess.DEVNULL,
            stdout=subprocess.PIPE if acp else output_file,
            stderr=output_file,
            text=True,
            start_new_session=True,
        ) as client,
    ):
        watchdog = threading.Timer(SESSION_TIMEOUT_SECONDS, kill_process_group, [client])
        watchdog.daemon = True
        watchdog.start()
        try:
            if acp:
                prompt_counts = AcpClient(client, model, output_file).run_prompt()
            else:
                client.wait()
        finally:
            kill_process_group(client)
        output_file.seek(0)
        terminal_output = output_file.read()
    assert model.results.keys() == model.steps.keys(), terminal_output[-3000:]
    calls = [
        Call(
            step["arguments"].get("command", ""),
            prompt_counts[index],
            False,
            None,
            model.results[call_id],
        )
        for index, (call_id, step) in enumerate(model.steps.items())
    ]
    return calls, {"ids": list(model.steps), "terminal_output": terminal_output}


if __name__ == "__main__":
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0)))
    try:
        run_driver(run_session)
    finally:
        kill_orphans()
