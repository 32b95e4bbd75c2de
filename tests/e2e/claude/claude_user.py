"""A scratch user of Claude Code: a home, a project with stub tools, and a copy of curt."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from clients import install_client
from harness import CARGO_STUB, E2E_DIRECTORY, Json

MODES = ["default", "acceptEdits", "plan", "auto", "dontAsk", "bypassPermissions"]
# The client refuses bypassPermissions to root, so root runs it as `nobody`.
UID = 65534 if os.geteuid() == 0 else None

USER_SETTINGS = "home/.claude/settings.json"
PROJECT_SETTINGS = "shop/.claude/settings.json"
LOCAL_SETTINGS = "shop/.claude/settings.local.json"
MANAGED_SETTINGS = "managed/managed-settings.json"
# The client reads managed settings only in /etc, so each session mounts an overlay on /etc.
MOUNT_ETC_OVERLAY = 'mount -t overlay etc -o "lowerdir=$0:/etc" /etc && exec "$@"'

# A line of `cargo test` that only unshortened output holds, and part of the summary.
HIDDEN_LINE = "case_117 ... ok"
PASS_SUMMARY = "0 passed; "

TOOL_STUBS = {
    "cargo": CARGO_STUB,
    "docker": """#!/bin/sh
[ "$1" = logs ] && seq -f 'GET /health 200 in %gms' 400
echo "docker $1 done"
""",
    "tsc": """#!/bin/sh
[ -e types.ok ] && exit 0
seq -f "src/a.ts(%g,7): error TS2304: Cannot find name 'renderRow'." 40
exit 2
""",
    "npx": '#!/bin/sh\nexec "$@"\n',
}

# Code that the client runs before each line. It logs the script, which shows a rewrite.
# The log is in the one directory that the sandbox lets a command write to.
LOG_SCRIPT = """printf '%s\\0' "${BASH_EXECUTION_STRING-${ZSH_EXECUTION_STRING-}}" >> '{log}'\n"""

REPOSITORY_SETUP_SCRIPT = """
git init -qb main; mkdir -p sub; ln -s ../outside link
echo KEY=1 > .env; echo key > sub/key.pem; echo one > notes.txt; echo two > sub/more.txt
git add .env sub notes.txt; git commit -qm start; echo three >> notes.txt
git init -q --bare ../remote; git remote add origin ../remote
"""


Step = str | Json


@dataclass
class Result:
    """One tool call, with its permission outcome and the result that the model received."""

    command: str | None
    outcome: str
    is_error: bool
    text: str
    prompt: str | None
    is_rewritten: bool
    is_image: bool
    latency_seconds: float | None


def build_content_block(step: Step) -> Json:
    """A step is a Bash line, `{"input": ...}` with an optional `"name"`, `{"text": ...}` for the
    end of a turn, or `{"say": ...}` for what the user types."""
    spec: Json = {"input": {"command": step}} if isinstance(step, str) else step
    if "input" in spec:
        return {"type": "tool_use", "id": f"toolu_{uuid.uuid4().hex}", "name": "Bash", **spec}
    return {"type": "say", "text": spec["say"]} if "say" in spec else {"type": "text", **spec}


def build_hook_settings(event: str, command: str, matcher: str = "Bash") -> Json:
    return {event: [{"matcher": matcher, "hooks": [{"type": "command", "command": command}]}]}


def copy_client(version: str, directory: Path) -> Path:
    """Copy client `version` into `directory`, where an unprivileged user can run it."""
    directory.chmod(0o755)
    return Path(shutil.copy(install_client(f"claude-{version}"), directory))


class User:
    def __init__(self, root: Path, client: Path) -> None:
        self.root, self.client = root, client
        self.project = root / "shop"
        self.binary = root / "dev's tools" / "curt"
        self.events: list[Json] = []
        self.env = {
            "HOME": str(root / "home"),
            "TMPDIR": str(root / "tmp"),
            "CURT_MANAGED_DIR": str(root / "managed"),
            "PATH": f"{root / 'bin'}:{self.binary.parent}:/usr/local/bin:/usr/bin:/bin",
            "SHELL": "/bin/bash",
            "CLAUDE_BASH_MAINTAIN_PROJECT_WORKING_DIR": "1",
        }
        for directory in (
            self.project,
            self.binary.parent,
            root / "tmp",
            root / "outside",
            root / "etc",
        ):
            directory.mkdir()
        (root / "etc" / "claude-code").symlink_to(root / "managed")
        shutil.copy(os.environ["CURT_BIN"], self.binary)
        self.write_file("home/.gitconfig", "[user]\nname = Dev\nemail = dev@example.com\n")
        for name, script in TOOL_STUBS.items():
            self.add_tool(name, script)
        self.run("sh", "-ec", REPOSITORY_SETUP_SCRIPT)
        self.script_log = root / "tmp" / f"claude-{UID or os.geteuid()}" / "scripts"
        self.script_log.parent.mkdir(mode=0o700)
        logger = self.write_file("log-script.sh", LOG_SCRIPT.replace("{log}", str(self.script_log)))
        self.env["CLAUDE_ENV_FILE"] = str(logger)

    def write_file(self, path: str, contents: str | Json) -> Path:
        file = self.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(contents if isinstance(contents, str) else json.dumps(contents))
        return file

    def add_tool(self, name: str, script: str) -> None:
        self.write_file(f"bin/{name}", script).chmod(0o755)

    def disable_mods(self) -> None:
        policy = {"cc-plugin-sec-default@builtin": {"options": {"allowManagedModsOnly": True}}}
        self.write_file(MANAGED_SETTINGS, {"pluginConfigs": policy})

    def install_curt(self, *flags: str, mods: bool = True) -> None:
        """Run `curt init`, on a machine that has mods on or off."""
        if not mods:
            self.disable_mods()
        self.run_curt("init", *flags)

    def trust_project(self) -> None:
        accepted = {"hasTrustDialogAccepted": True}
        onboarded = {
            "hasCompletedOnboarding": True,
            "customApiKeyResponses": {"approved": ["dummy"]},
        }
        self.write_file(
            "home/.claude.json", {"projects": {str(self.project): accepted}, **onboarded}
        )

    def chown_files(self) -> None:
        if UID is not None:
            subprocess.run(["chown", "-hR", f"{UID}:{UID}", self.root], check=True)

    def run(self, *argv: str, stdin: str = "") -> str:
        self.chown_files()
        return subprocess.check_output(
            argv, cwd=self.project, env=self.env, text=True, input=stdin, user=UID, group=UID
        )

    def run_curt(self, *args: str, stdin: str = "") -> str:
        return self.run(str(self.binary), *args, stdin=stdin)

    def run_session(
        self,
        steps: Sequence[Step | list[Step]],
        mode: str = "default",
        flags: Sequence[str] = (),
        approve_prompts: bool = False,
        terminal: bool = False,
        token_pipes: Sequence[Path] = (),
    ) -> list[Result]:
        """Run one session in a private network namespace. Every prompt is approved if
        `approve_prompts`, and otherwise declined. An inner list of `steps` is one batch."""
        self.script_log.write_text("")
        self.chown_files()
        groups = (step if isinstance(step, list) else [step] for step in steps)
        replies = [[build_content_block(step) for step in group] for group in groups]
        scenario = {
            "client": str(self.client),
            "flags": ["--permission-mode", mode, *flags],
            "env": self.env,
            "uid": UID,
            "replies": replies,
            "approve_prompts": approve_prompts,
            "terminal": terminal,
            "token_pipes": [str(pipe) for pipe in token_pipes],
        }
        user_namespace_flags = ["--map-current-user", "--keep-caps"] if UID is None else []
        unshare_command = ["unshare", "--net", "--mount", *user_namespace_flags]
        driver = Path(__file__).with_name("claude_driver.py")
        etc_overlay_command = ["sh", "-c", MOUNT_ETC_OVERLAY, str(self.root / "etc")]
        report_json = subprocess.check_output(
            [*unshare_command, *etc_overlay_command, sys.executable, "-B", str(driver)],
            input=json.dumps(scenario),
            cwd=self.project,
            env={"PATH": os.environ["PATH"], "PYTHONPATH": str(E2E_DIRECTORY)},
            text=True,
        )
        report = json.loads(report_json)
        self.events = report["events"]
        calls = [block for reply in replies for block in reply if block["type"] == "tool_use"]
        return [self.build_result(call, report) for call in calls]

    def list_hook_runs(self, event: str) -> list[Json]:
        """Return the `hook_response` events of the last session for the hook event `event`."""
        runs = (e for e in self.events if e.get("subtype") == "hook_response")
        return [run for run in runs if run["hook_event"] == event]

    def build_result(self, call: Json, report: Json) -> Result:
        command, result = call["input"].get("command"), report["results"][call["id"]]
        requests = (e["request"] for e in self.events if e["type"] == "control_request")
        prompt = next((r["input"] for r in requests if r["tool_use_id"] == call["id"]), None)
        denials = (d for e in self.events for d in e.get("permission_denials", []))
        is_denied = any(denial["tool_use_id"] == call["id"] for denial in denials)
        text = result.get("content", "")
        is_image = isinstance(text, list) and text[0]["type"] == "image"
        if isinstance(text, list):
            text = "\n".join(part.get("text", "") for part in text)
        branch = f"\nelse\n{command}\nfi".replace("'", """'"'"'""")
        return Result(
            command=command,
            outcome="prompted" if prompt else "denied" if is_denied else "ran",
            is_error=result.get("is_error", False),
            text=text,
            prompt=prompt and prompt.get("command"),
            is_rewritten=branch in self.script_log.read_text(),
            is_image=is_image,
            latency_seconds=report["latency_seconds"].get(call["id"]),
        )
