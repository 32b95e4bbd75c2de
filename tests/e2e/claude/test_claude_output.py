"""Long outputs, the text that the client adds to an output, and recall."""

import base64
import json
import random
import re
import struct
import zlib
from pathlib import Path

import pytest
from claude_user import HIDDEN_LINE, PASS_SUMMARY, USER_SETTINGS, build_hook_settings

BYPASS_MODE = "bypassPermissions"
RANDOM_LINES_COMMAND = "tr -dc a-z </dev/urandom | fold -w 60 | head -n {}"
DEPLOY_STUB = f"""#!/bin/sh
{RANDOM_LINES_COMMAND.format(900)}; echo 'error: no key'
{RANDOM_LINES_COMMAND.format(900)}; echo 'gave up'; exit 1
"""


def assert_shows_cause_and_end(failed, max_length=10_100):
    assert failed.is_error and len(failed.text) < max_length and "truncated" not in failed.text
    assert all(part in failed.text for part in ("error: no key", "gave up", "curt show")), failed


@pytest.mark.parametrize("sandbox", [False, True])
@pytest.mark.parametrize("shell", ["/bin/bash", "/bin/zsh"])
def test_long_failure_shows_its_cause_and_its_end(user, shell, sandbox):
    user.env["SHELL"] = shell
    user.write_file(USER_SETTINGS, {"sandbox": {"enabled": sandbox}})
    user.add_tool("deploy", DEPLOY_STUB)
    user.add_tool("cargo", DEPLOY_STUB)
    user.run_curt("init")
    moved = "export HOME=$PWD XDG_STATE_HOME=$PWD/state TMPDIR=$PWD"
    lines = ["deploy", "cargo build", "set -eu; deploy", f"{moved}; deploy"]
    *failures, recalled = user.run_session(
        [*lines, f"{moved}; curt show --grep 'no key'"], BYPASS_MODE
    )
    for failed in failures:
        assert_shows_cause_and_end(failed)
    assert recalled.text == "901:error: no key"
    assert not list(user.project.rglob("*curt*"))


def test_parallel_failures_with_common_prefix_keep_their_own_endings(user):
    user.run_curt("init")
    names = ["gone", "gone1", "gone12", "lost"]
    results = user.run_session([[f"seq 20000; ls {name}" for name in names]])
    for name, result in zip(names, results, strict=True):
        assert f"cannot access '{name}'" in result.text


@pytest.mark.parametrize("shell", ["/bin/bash", "/bin/zsh"])
def test_other_exit_traps_still_run(user, shell):
    user.env["SHELL"] = shell
    user.add_tool("deploy", DEPLOY_STUB)
    trap_command = """echo "trap 'echo earlier \\$? >> trapped' EXIT" >> "$CLAUDE_ENV_FILE" """
    user.write_file(USER_SETTINGS, {"hooks": build_hook_settings("SessionStart", trap_command, "")})
    user.run_curt("init")
    steps = ["deploy", "exec >> log; cargo test; false", "trap 'echo mine' EXIT; false"]
    failed, _, own_trap = user.run_session(steps, BYPASS_MODE)
    assert_shows_cause_and_end(failed)
    assert (user.project / "trapped").read_text().startswith("earlier 1\nearlier 1\n")
    assert HIDDEN_LINE in (user.project / "log").read_text() and "mine" in own_trap.text


@pytest.mark.parametrize(
    ("settings", "env", "pass_limit", "failure_limit"),
    [
        ({}, {}, 30_000, 10_900),
        ({"bashOutputMaxChars": 60_000}, {}, 60_000, 10_900),
        ({"bashOutputMaxChars": 5_000}, {"BASH_MAX_OUTPUT_LENGTH": "2000"}, 5_000, 5_000),
        ({}, {"BASH_MAX_OUTPUT_LENGTH": "3000"}, 3_000, 3_000),
    ],
)
def test_limits_follow_the_clients_settings(user, settings, env, pass_limit, failure_limit):
    # `cargo build SIZE STATUS` prints that many characters, which no filter can shorten.
    script = f"#!/bin/sh\n{RANDOM_LINES_COMMAND.format('$(($2 / 61))')}; echo 'gave up'; exit $3\n"
    user.add_tool("cargo", script)
    user.env |= env
    user.run_curt("init")
    flags = ["--settings", json.dumps(settings)]
    for template in ["cargo build {} {}", "(cargo build {} {})"]:
        sizes = [
            (pass_limit - 70, 0),
            (failure_limit - 70, 1),
            (pass_limit + 500, 0),
            (failure_limit + 500, 1),
        ]
        lines = [template.format(*size) for size in sizes] + [
            template.format(pass_limit - 70, 1) + " || :"
        ]
        passed, failed, long_pass, long_failure, ignored_failure = user.run_session(
            lines, BYPASS_MODE, flags
        )
        assert passed.is_rewritten == template.startswith("cargo")
        assert not any("[curt" in result.text for result in (passed, failed, ignored_failure))
        assert len(passed.text) > pass_limit - 200 and len(failed.text) > failure_limit - 200
        assert (
            len(long_pass.text) <= min(pass_limit, 4_000)
            and len(long_failure.text) <= failure_limit + 12
        )
        assert all("gave up\n[curt: " in result.text for result in (long_pass, long_failure))


@pytest.mark.parametrize("mods", [True, False])
def test_long_passing_output_is_shortened_and_saved_copy_is_unchanged(user, mods):
    user.run("sh", "-c", "mkdir big; seq -f 'big/report-number-%g.txt' 900 | xargs touch")
    user.write_file("shop/notes.txt", "".join(f"line {n} {n * n:040}\n" for n in range(2000)))
    user.install_curt(mods=mods)
    listing, diff, read = user.run_session(["ls -la big", "git diff", "cat notes.txt"])
    assert len(listing.text) <= 4_000 and "curt show" in listing.text
    assert "report-number-1.txt" in listing.text and "report-number-99.txt" in listing.text
    full = Path(re.search(r"saved to: (\S+)", listing.text)[1])
    assert full.read_text() == user.run("ls", "-la", "big")
    assert len(diff.text) <= 4_000 and "@@ -1 +1,2000 @@" in diff.text and "curt show" in diff.text
    assert read.text.startswith("<persisted-output>") and "curt:" not in read.text


def build_png(side_length):
    def build_chunk(kind, data):
        body = kind + data
        return struct.pack(">I", len(data)) + body + struct.pack(">I", zlib.crc32(body))

    generator = random.Random(1)
    rows = b"".join(b"\0" + generator.randbytes(side_length * 3) for _ in range(side_length))
    header = build_chunk(b"IHDR", struct.pack(">IIBBBBB", side_length, side_length, 8, 2, 0, 0, 0))
    return (
        b"\x89PNG\r\n\x1a\n"
        + header
        + build_chunk(b"IDAT", zlib.compress(rows))
        + build_chunk(b"IEND", b"")
    )


def test_images_of_any_size_stay_images(user):
    user.add_tool("make", '#!/bin/sh\ncat "$1.txt"\n')
    for side_length in (8, 200, 700):
        user.write_file(
            f"shop/{side_length}.txt",
            f"data:image/png;base64,{base64.b64encode(build_png(side_length)).decode()}",
        )
    user.run_curt("init")
    lines = [
        template.format(side_length)
        for side_length in (8, 200, 700)
        for template in ("make {}", "make {} | cat")
    ]
    results = user.run_session(lines, BYPASS_MODE)
    assert [(r.is_image, r.is_rewritten) for r in results] == [(True, True), (True, False)] * 3


def test_client_notices_are_kept(user):
    del user.env["CLAUDE_BASH_MAINTAIN_PROJECT_WORKING_DIR"]
    user.env["CLAUDE_CODE_DISABLE_BACKGROUND_TASKS"] = "1"
    user.run_curt("init")
    timed_out_call = {"input": {"command": "cargo test; sleep 20", "timeout": 500}}
    moved, killed = user.run_session(
        ["cd / && cargo test | cat", timed_out_call], approve_prompts=True
    )
    assert PASS_SUMMARY in moved.text and HIDDEN_LINE not in moved.text + killed.text
    assert moved.text.endswith(f"]\nShell cwd was reset to {user.project}")
    assert killed.text.startswith("Exit code 143\nCommand timed out after ")


@pytest.mark.parametrize("mods", [True, False])
def test_recall_needs_no_prompt_and_approves_no_other_command(user, mods):
    user.install_curt(mods=mods)
    (shown,) = user.run_session(["docker logs web"])
    show = re.search(r"curt show \w+", shown.text)[0]
    always_allowed = [
        show,
        f"{show} | head -3",
        f"{show} 2>&1 | grep -n -A 1 'in 7ms'",
        f"{show} 2>&1",
    ]
    allowed_by_mod = [f"cd sub && {show}", f"{show} | sort | uniq -c; git status"]
    unsafe_lines = [
        f"{show} > copy.txt",
        f"{show} | sh",
        f"{show}; touch made",
        f"{show} | grep x /etc/passwd",
        f"{show} | grep -f /etc/passwd x",
        f'{show} --grep "$(touch made)"',
        f"PATH=. {show}",
        f"{show} && curt erase",
    ]
    for mode, refusal_outcome in [("default", "prompted"), ("dontAsk", "denied")]:
        for result in user.run_session(always_allowed + allowed_by_mod + unsafe_lines, mode):
            should_run = result.command in (
                always_allowed + allowed_by_mod if mods else always_allowed
            )
            assert result.outcome == ("ran" if should_run else refusal_outcome), result.command
            assert not should_run or "GET /health" in result.text
    assert all(result.outcome == "ran" for result in user.run_session(always_allowed, "auto"))


def test_recall_counts_what_the_model_read(user):
    user.run_curt("init")
    user.run_session(["docker logs web", "curt show | head -20"])
    total = json.loads(user.run_curt("gain", "--format", "json"))["total"]
    assert (total["runs"], total["recalls"]) == (1, 1) and total["tokens_saved"] > 2000
