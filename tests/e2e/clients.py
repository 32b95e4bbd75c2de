"""The pinned npm packages of the clients. Run as a script, it installs all of them."""

import fcntl
import platform
import subprocess
from pathlib import Path

CLIENTS_DIRECTORY = Path(__file__).resolve().parents[2] / "target" / "e2e"
# npm's name for this CPU architecture.
ARCH = {"x86_64": "x64", "aarch64": "arm64"}.get(platform.machine())
CLAUDE_VERSIONS = ["2.1.362", "2.1.328"]
# Maps a client's name to its package, its version, and a glob for its executable in node_modules,
# where `{}` is the package. Platform packages are used where a launcher package downloads more.
CLIENTS = {
    **{
        f"claude-{version}": (f"@anthropic-ai/claude-code-linux-{ARCH}", version, "{}/claude")
        for version in CLAUDE_VERSIONS
    },
    "cline": (f"@cline/cli-linux-{ARCH}", "3.0.76", "{}/bin/cline"),
    "codex": ("@openai/codex", "0.177.4", "{}-*/vendor/*/bin/codex"),
    "copilot": ("@github/copilot", "1.0.102", f"{{}}-linux-{ARCH}/copilot"),
    "gemini": ("@google/gemini-cli", "0.72.0", "{}/bundle/gemini.js"),
    "kilo": (f"@kilocode/cli-linux-{ARCH}", "7.11.6", "{}/bin/kilo"),
    # Some clients need a newer Node than distributions ship, as does NODE_COMPILE_CACHE.
    "node": (f"node-linux-{ARCH}", "22.24.0", "{}/bin/node"),
    "opencode": (f"opencode-linux-{ARCH}", "1.19.5", "{}/bin/opencode"),
    "opencode2": (f"@opencode/cli-linux-{ARCH}", "2.2.5", "{}/bin/opencode"),
    "pi": ("@earendil-works/pi-coding-agent", "1.12.0", "{}/dist/bundle/cli.js"),
    "qwen": ("@qwen-code/qwen-code", "0.35.1", "{}/cli-entry.js"),
}
# The scratch homes share V8's bytecode, so that each Node client compiles its source only once.
NODE_CACHE_ENV = {"NODE_COMPILE_CACHE": str(CLIENTS_DIRECTORY / "node" / "compile-cache")}


def install_client(name: str) -> Path:
    """Install `CLIENTS[name]` unless it is installed, and return the path of its executable."""
    package, version, executable_glob = CLIENTS[name]
    specifier = f"{package}@{version}"
    directory = CLIENTS_DIRECTORY / name
    directory.mkdir(parents=True, exist_ok=True)
    with (directory / "installed").open("a+") as stamp_file:
        fcntl.flock(stamp_file, fcntl.LOCK_EX)
        stamp_file.seek(0)
        if stamp_file.read() != specifier:
            flags = ["--no-audit", "--no-fund", "--ignore-scripts", "--prefix", str(directory)]
            subprocess.run(["npm", "install", *flags, specifier], check=True)
            stamp_file.truncate(0)
            stamp_file.write(specifier)
    (executable,) = (directory / "node_modules").glob(executable_glob.format(package))
    return executable


def build_node_command(name: str) -> list[str]:
    """Return the arguments that start `CLIENTS[name]`, a Node script, installing it if needed."""
    # Optimising the WebAssembly shell parser would take half of a Qwen session's CPU time.
    return [str(install_client("node")), "--liftoff-only", str(install_client(name))]


if __name__ == "__main__":
    for client_name in CLIENTS:
        install_client(client_name)
