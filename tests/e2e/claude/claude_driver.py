"""Runs one Claude Code session against a mock Messages API. See `harness.run_driver`."""

from __future__ import annotations

import json
import os
import select
import signal
import subprocess
import threading
import time
from collections import deque
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from harness import SESSION_TIMEOUT_SECONDS, Call, Json, run_driver

HEADLESS_ARGUMENTS = [
    *("-p", "--verbose", "--include-hook-events", "--permission-prompt-tool", "stdio"),
    *("--input-format", "stream-json", "--output-format", "stream-json"),
]
# Delay before a timed reply, as the previous client uses the CPU briefly after its request.
SETTLE_SECONDS = 0.02


class MockApi(ThreadingHTTPServer):
    """Answers each request with the next scripted reply, which is a list of blocks, and keeps the
    tool results."""

    def __init__(self, replies: list[list[Json]], token_pipes: list[str]) -> None:
        super().__init__(("127.0.0.1", 0), RequestHandler)
        self.replies = deque(replies)
        self.results: dict[str, Json] = {}
        # For each call, the time from the end of the reply to the request with its result.
        self.latency_seconds: dict[str, float] = {}
        self.response_time = self.request_time = 0.0
        # Sessions that are timed side by side pass a token through named pipes, so that only one
        # makes a call at a time: the pipe to wait on, and that of the next session.
        self.token_pipes = [os.open(pipe, os.O_RDWR) for pipe in token_pipes]
        self.has_token = False
        self.request_count = 0
        self.is_paused = False
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def build_response(self, request: Json) -> list[Json]:
        self.request_count += 1
        for message in request.get("messages", []):
            for block in message["content"] if isinstance(message["content"], list) else []:
                if block["type"] == "tool_result":
                    self.results.setdefault(block["tool_use_id"], block)
                    self.latency_seconds.setdefault(
                        block["tool_use_id"], self.request_time - self.response_time
                    )
        if self.has_token and request.get("tools"):
            os.write(self.token_pipes[1], b".")
        # Side queries offer no tools.
        ready = self.replies and self.replies[0][0]["type"] != "say" and not self.is_paused
        if ready and request.get("tools"):
            if self.token_pipes:
                self.has_token = bool(os.read(self.token_pipes[0], 1))
                time.sleep(SETTLE_SECONDS)
            return self.replies.popleft()
        return [{"type": "text", "text": "done"}]

    def pop_user_message(self) -> str | None:
        """Return the next user message. The client also ends a turn after repeated denials."""
        self.is_paused = bool(self.replies) and self.replies[0][0]["type"] == "say"
        if self.is_paused:
            return str(self.replies.popleft()[0]["text"])
        return "go" if self.replies else None


def build_stream_events(message: Json) -> list[Json]:
    empty_message: Json = {**message, "content": [], "stop_reason": None}
    events: list[Json] = [{"type": "message_start", "message": empty_message}]
    for index, block in enumerate(message["content"]):
        if block["type"] == "tool_use":
            start, stop = {**block, "input": {}}, "tool_use"
            delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
        else:
            start, stop = {**block, "text": ""}, "end_turn"
            delta = {"type": "text_delta", "text": block["text"]}
        events += [
            {"type": "content_block_start", "index": index, "content_block": start},
            {"type": "content_block_delta", "index": index, "delta": delta},
            {"type": "content_block_stop", "index": index},
        ]
    final_delta = {
        "type": "message_delta",
        "delta": {"stop_reason": stop},
        "usage": message["usage"],
    }
    return [*events, final_delta, {"type": "message_stop"}]


class RequestHandler(BaseHTTPRequestHandler):
    server: MockApi

    def do_POST(self) -> None:
        self.server.request_time = time.perf_counter()
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.path.partition("?")[0] != "/v1/messages":
            self.send_error(404)
            return
        request = json.loads(body)
        blocks = self.server.build_response(request)
        message = {
            "id": f"msg_{os.getpid()}_{self.server.request_count}",
            "type": "message",
            "role": "assistant",
            "model": request["model"],
            "content": blocks,
            "stop_reason": "end_turn",
            "usage": {"input_tokens": 1, "output_tokens": 1},
        }
        content_type, text = "application/json", json.dumps(message)
        if request.get("stream"):
            content_type, events = "text/event-stream", build_stream_events(message)
            text = "".join(f"event: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in events)
        self.send_response(200)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.server.response_time = time.perf_counter()
        self.wfile.write(text.encode())

    def log_message(self, format: str, *args: object) -> None:
        pass


def start_client(
    scenario: Json, api: MockApi, mode_arguments: list[str], stdio: int
) -> subprocess.Popen[str]:
    uid, port = scenario["uid"], api.server_port
    return subprocess.Popen(
        [scenario["client"], *mode_arguments, *scenario["flags"]],
        env={
            **scenario["env"],
            "ANTHROPIC_API_KEY": "dummy",
            "ANTHROPIC_BASE_URL": f"http://127.0.0.1:{port}",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "DISABLE_AUTOUPDATER": "1",
        },
        stdin=stdio,
        stdout=stdio,
        encoding="utf-8",
        user=uid,
        group=uid,
        extra_groups=None if uid is None else [],
        start_new_session=True,
    )


def run_headless(client: subprocess.Popen[str], api: MockApi, approve_prompts: bool) -> list[Json]:
    """Send each user message and answer each permission prompt. Return the client's events."""
    stdin, stdout = client.stdin, client.stdout
    assert stdin and stdout

    def send_message(message: Json) -> None:
        if not stdin.closed:
            print(json.dumps(message), file=stdin, flush=True)

    def send_user_message() -> None:
        if user_message := api.pop_user_message():
            send_message({"type": "user", "message": {"role": "user", "content": user_message}})
        else:
            stdin.close()

    events = []
    send_user_message()
    for event in map(json.loads, stdout):
        events.append(event)
        if event["type"] == "control_request":
            reply = {"behavior": "deny", "message": "The user declined."}
            if approve_prompts:
                reply = {"behavior": "allow", "updatedInput": event["request"]["input"]}
            response = {"subtype": "success", "request_id": event["request_id"], "response": reply}
            send_message({"type": "control_response", "response": response})
        elif event["type"] == "user" and isinstance(event["message"]["content"], list):
            for block in event["message"]["content"]:
                if block["type"] == "tool_result" and not api.replies:
                    api.results.setdefault(block["tool_use_id"], block)
        elif event["type"] == "result":
            send_user_message()
    return events


def run_in_terminal(
    client: subprocess.Popen[str], api: MockApi, master_fd: int, call_count: int
) -> list[Json]:
    """Read the terminal's output until `call_count` calls have a result."""
    output = b""
    while len(api.results) < call_count and client.poll() is None:
        if select.select([master_fd], [], [], 0.1)[0]:
            output += os.read(master_fd, 1 << 16)
    client.kill()
    return [{"type": "screen", "text": output.decode(errors="replace")}]


def run_session(scenario: Json) -> tuple[list[Call], Json]:
    api = MockApi(scenario["replies"], scenario["token_pipes"])
    master_fd, terminal = os.openpty() if scenario["terminal"] else (None, subprocess.PIPE)
    client = start_client(scenario, api, ["go"] if master_fd else HEADLESS_ARGUMENTS, terminal)
    watchdog = threading.Timer(SESSION_TIMEOUT_SECONDS, os.killpg, (client.pid, signal.SIGKILL))
    watchdog.start()
    try:
        if master_fd:
            events = run_in_terminal(client, api, master_fd, len(scenario["replies"]))
        else:
            events = run_headless(client, api, scenario["approve_prompts"])
    except BaseException:
        client.terminate()
        raise
    finally:
        client.wait()
        watchdog.cancel()
    return [], {"results": api.results, "latency_seconds": api.latency_seconds, "events": events}


if __name__ == "__main__":
    run_driver(run_session)
