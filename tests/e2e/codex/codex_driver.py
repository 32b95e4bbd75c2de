"""Runs one session on Codex's app server, and approves every prompt.

A step is a shell line, or the arguments of `exec_command` or `write_stdin`. With `script`, each
is sent as a code-mode script.
"""

from __future__ import annotations

import json
import re
import subprocess
import threading
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from harness import SESSION_TIMEOUT_SECONDS, Call, Json, run_driver, start_mock_api

CONFIG = """\
model = "{model}"
model_provider = "mock"
analytics.enabled = false
# The sandbox would leave mount points such as .git there.
sandbox_workspace_write.exclude_slash_tmp = true
[features]
plugins = {plugins}
apps = false
[model_providers.mock]
name = "mock"
base_url = "{url}/v1"
wire_api = "responses"
[projects.{project}]
trust_level = "trusted"
{more}
"""


class MockModel:
    """Sends a batch of steps for each request, and collects the results."""

    def __init__(self, steps: list[Json], script: bool, batch: int) -> None:
        self.steps = steps
        self.script = script
        self.batch = batch
        self.results: list[str] = []
        self.tools: list[str] = []

    def build_response(self, request: Json) -> list[Json]:
        outputs = [item for item in request["input"] if item["type"].endswith("call_output")]
        for item in outputs[len(self.results) :]:
            output = item["output"]
            parts = [{"text": output}] if isinstance(output, str) else output
            self.results.append("".join(part["text"] for part in parts))
        if not outputs:
            self.tools = re.findall(r'"name": "(\w+)"', json.dumps(request))
        pending = range(len(self.results), len(self.steps))[: self.batch]
        text = {"type": "output_text", "text": "done"}
        done: Json = {"type": "message", "role": "assistant", "content": [text]}
        items = [self.build_item(index) for index in pending] or [done]
        return [
            {"type": "response.created", "response": {"id": "r"}},
            *({"type": "response.output_item.done", "item": item} for item in items),
            {"type": "response.completed", "response": {"id": "r"}},
        ]

    def build_item(self, index: int) -> Json:
        step, call = self.steps[index], {"call_id": f"call_{index}"}
        if self.script:
            code = f"text(await tools.exec_command({json.dumps(step)}))"
            return {**call, "type": "custom_tool_call", "name": "exec", "input": code}
        name = "exec_command"
        if "cmd" not in step:
            name = "write_stdin"
            step = {**step, "session_id": int(re.findall(r"session ID (\d+)", self.results[-1])[0])}
        return {**call, "type": "function_call", "name": name, "arguments": json.dumps(step)}


class JsonRpcClient:
    """Codex's JSON-RPC channel."""

    def __init__(self, process: subprocess.Popen[str]) -> None:
        self.process = process

    def send_message(self, **message: object) -> None:
        print(json.dumps(message), file=self.process.stdin, flush=True)

    def read_messages(self) -> Iterator[Json]:
        assert self.process.stdout
        return map(json.loads, self.process.stdout)

    def call_method(self, method: str, **params: object) -> Json:
        self.send_message(id=0, method=method, params=params)
        reply = next(message for message in self.read_messages() if "method" not in message)
        assert "result" in reply, reply
        result: Json = reply["result"]
        return result


def parse_call(step: Json, prompt_count: int, result: str) -> Call:
    status = re.search(r'Process exited with code (\d+)|"exit_code":(\d+)', result)
    code = int(status[1] or status[2]) if status else None
    return Call(
        step.get("cmd", ""), prompt_count, code is None and "Rejected" in result, code, result
    )


def run_headless(scenario: Json) -> None:
    """Run `codex exec`, which unlike the app server accepts `--profile`, but has no /hooks."""
    flags = [
        *scenario["flags"],
        "--sandbox",
        scenario["sandbox"],
        "--dangerously-bypass-hook-trust",
    ]
    subprocess.run(
        [scenario["client"], "exec", *flags, "go"],
        env=scenario["env"],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        timeout=SESSION_TIMEOUT_SECONDS,
        check=True,
    )


def run_session(scenario: Json) -> tuple[list[Call], Json]:
    steps = [{"cmd": step} if isinstance(step, str) else step for step in scenario["steps"]]
    model = MockModel(steps, scenario["script"], scenario.get("batch", 1))
    config = Path(scenario["env"]["HOME"], ".codex", "config.toml")
    project = json.dumps(str(Path.cwd()))
    url = start_mock_api(model.build_response)
    plugins = json.dumps("[plugins." in scenario["config"])
    fields = {"model": scenario["model"], "plugins": plugins, "more": scenario["config"]}
    config.write_text(CONFIG.format(url=url, project=project, **fields))
    if scenario["headless"]:
        run_headless(scenario)
        results = zip(steps, model.results, strict=True)
        return [parse_call(step, 0, result) for step, result in results], {}
    prompt_counts: Counter[int] = Counter()
    hook_errors, hook_messages = [], []
    with subprocess.Popen(
        [scenario["client"], *scenario["flags"], "app-server"],
        env=scenario["env"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as process:
        watchdog = threading.Timer(SESSION_TIMEOUT_SECONDS, process.kill)
        watchdog.daemon = True
        watchdog.start()
        client = JsonRpcClient(process)
        client.call_method("initialize", clientInfo={"name": "e2e", "version": "1"})
        client.send_message(method="initialized")
        # Trust every hook, as a user does with /hooks.
        hooks = client.call_method("hooks/list")["data"][0]["hooks"]
        trust = {hook["key"]: {"trusted_hash": hook["currentHash"]} for hook in hooks}
        edit = {"keyPath": "hooks.state", "value": trust, "mergeStrategy": "upsert"}
        client.call_method("config/batchWrite", edits=[edit], reloadUserConfig=True)
        policy = {"sandbox": scenario["sandbox"], "approvalPolicy": scenario["approval"]}
        thread = client.call_method("thread/start", **policy)["thread"]["id"]
        client.call_method("turn/start", threadId=thread, input=[{"type": "text", "text": "go"}])
        for message in client.read_messages():
            method = message["method"]
            if "id" in message:
                prompt_counts[len(model.results)] += 1
                client.send_message(id=message["id"], result={"decision": "accept"})
            elif method == "hook/completed" and message["params"]["run"]["status"] == "failed":
                hook_errors.append(message["params"]["run"]["entries"])
            elif method == "hook/completed":
                hook_messages += [entry["text"] for entry in message["params"]["run"]["entries"]]
            elif method == "turn/completed":
                break
        process.communicate()
    pairs = enumerate(zip(steps, model.results, strict=True))
    calls = [parse_call(step, prompt_counts[index], result) for index, (step, result) in pairs]
    return calls, {
        "hook_errors": hook_errors,
        "terminal_output": "\n".join(hook_messages),
        "tools": model.tools,
    }


if __name__ == "__main__":
    run_driver(run_session)
