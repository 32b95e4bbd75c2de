//! Temporary home, project and managed-settings directories that isolate one test.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use serde_json::{Value, json};

pub const CURT_BINARY: &str = env!("CARGO_BIN_EXE_curt");
/// Returns the absolute path of the binary. Under Wine, `CURT_BINARY` has no drive letter.
pub fn get_binary_path() -> PathBuf {
    std::path::absolute(CURT_BINARY).unwrap()
}

pub const USER_SETTINGS: &str = "home/.claude/settings.json";

pub struct TestEnvironment {
    _temp_directory: tempfile::TempDir,
    root: PathBuf,
    pub env: Vec<(&'static str, String)>,
}

/// The effect of the hook's reply on a tool call.
#[derive(Debug, PartialEq, Eq, Clone, Copy)]
pub enum HookOutcome {
    NoOutput,
    /// The command is rewritten, and the host makes the permission decision.
    Rewritten,
    /// The command is rewritten and allowed.
    RewrittenAndAllowed,
    /// The command is allowed unchanged.
    Allowed,
}

pub fn decode_utf8(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

/// Returns the output of `cargo test` for `count` passing tests.
pub fn format_passing_tests(count: usize) -> String {
    let tests: String = (1..=count).map(|number| format!("test case_{number} ... ok\n")).collect();
    format!(
        "running {count} tests\n{tests}\ntest result: ok. {count} passed; 0 failed; 0 ignored\n"
    )
}

/// Returns the run id in the first marker of `text`.
pub fn parse_marker_id(text: &str) -> &str {
    let (_, rest) = text.split_once("curt show ").unwrap_or_else(|| panic!("no marker in {text}"));
    rest.split(']').next().unwrap()
}

/// Searches the test process's `PATH` for the program `name`.
pub fn find_program(name: &str) -> Option<PathBuf> {
    let path = std::env::var_os("PATH")?;
    std::env::split_paths(&path).map(|directory| directory.join(name)).find(|file| file.is_file())
}

impl TestEnvironment {
    pub fn new() -> Self {
        let directory = tempfile::tempdir().unwrap();
        // On macOS, the path of the temporary directory contains a symlink.
        let root = if cfg!(unix) {
            directory.path().canonicalize().unwrap()
        } else {
            directory.path().into()
        };
        for name in ["home", "managed", "project", "tmp"] {
            fs::create_dir(root.join(name)).unwrap();
        }
        let environment = Self { _temp_directory: directory, root, env: Vec::new() };
        if cfg!(unix) {
            environment.run_bash("git init -q --template=");
        }
        environment
    }

    pub fn resolve_path(&self, relative_path: &str) -> PathBuf {
        self.root.join(relative_path).components().collect()
    }

    pub fn write_file(&self, relative_path: &str, contents: impl AsRef<[u8]>) {
        let path = self.resolve_path(relative_path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
    }

    pub fn read_file(&self, relative_path: &str) -> String {
        fs::read_to_string(self.resolve_path(relative_path)).unwrap()
    }

    /// Writes a shell script called `name` to a directory on `PATH`.
    pub fn install_tool(&self, name: &str, body: &str) {
        self.write_script(&format!("project/bin/{name}"), body);
    }

    pub fn write_script(&self, relative_path: &str, body: &str) {
        self.write_file(relative_path, "");
        fs::remove_file(self.resolve_path(relative_path)).unwrap();
        curt::platform::write_script(
            &self.resolve_path(relative_path),
            &format!("#!/bin/sh\n{body}\n"),
        )
        .unwrap();
    }

    /// Creates a command with a cleared environment, isolated from the machine's agent settings.
    pub fn create_command(&self, program: impl AsRef<Path>) -> Command {
        let system_root = std::env::var_os("SystemRoot");
        let system_directories = match &system_root {
            Some(root) => vec![Path::new(root).join("system32")],
            None => vec![
                find_program("git").unwrap().with_file_name(""),
                "/usr/bin".into(),
                "/bin".into(),
            ],
        };
        let path = [self.resolve_path("project/bin")].into_iter().chain(system_directories);
        let mut command = Command::new(program.as_ref());
        command.env_clear();
        if let Some(root) = system_root {
            command
                .env("SystemRoot", root)
                .env("USERPROFILE", self.resolve_path("home"))
                .env("TMP", self.resolve_path("tmp"));
        }
        command
            .current_dir(self.resolve_path("project"))
            .env("PATH", std::env::join_paths(path).unwrap())
            .env("HOME", self.resolve_path("home"))
            .env("TMPDIR", self.resolve_path("tmp"))
            .env("CLAUDE_CODE_TMPDIR", self.resolve_path("tmp"))
            .env("CURT_MANAGED_DIR", self.resolve_path("managed"))
            .env("CLAUDE_PROJECT_DIR", self.resolve_path("project"))
            .env("GIT_CEILING_DIRECTORIES", &self.root)
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .envs(self.env.iter().cloned())
            .stdin(Stdio::null());
        command
    }

    pub fn run_curt(&self, args: &[&str]) -> Output {
        self.create_command(get_binary_path()).args(args).output().unwrap()
    }

    /// Runs curt with `args`, asserts that it succeeds, and returns its stdout.
    pub fn get_stdout(&self, args: &[&str]) -> String {
        let output = self.run_curt(args);
        assert!(output.status.success(), "{args:?}: {output:?}");
        decode_utf8(&output.stdout)
    }

    pub fn run_bash(&self, script: &str) -> String {
        let output = self.create_command("bash").args(["-ec", script]).output().unwrap();
        assert!(output.status.success(), "{script}: {output:?}");
        decode_utf8(&output.stdout)
    }

    /// Runs `command` with `payload` on stdin and returns its stdout. Asserts exit status 0 and an
    /// empty stderr.
    pub fn run_with_stdin(mut command: Command, payload: &[u8]) -> String {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        child.stdin.take().unwrap().write_all(payload).unwrap();
        let output = child.wait_with_output().unwrap();
        assert_eq!((output.status.code(), decode_utf8(&output.stderr).as_str()), (Some(0), ""));
        decode_utf8(&output.stdout)
    }

    pub fn run_hook(&self, payload: impl AsRef<[u8]>) -> String {
        self.pipe_to_curt(&["hook"], payload)
    }

    pub fn pipe_to_curt(&self, args: &[&str], input: impl AsRef<[u8]>) -> String {
        let mut command = self.create_command(get_binary_path());
        command.args(args);
        Self::run_with_stdin(command, input.as_ref())
    }

    pub fn create_payload(&self, mode: &str, line: &str) -> Value {
        json!({
            "session_id": "s1", "cwd": self.resolve_path("project"), "permission_mode": mode,
            "hook_event_name": "PreToolUse", "tool_name": "Bash", "tool_input": {"command": line},
            "tool_use_id": "call1",
        })
    }

    /// Sends a `ModRequest` for `line`. `mod_data` is the client state that the mod would attach.
    pub fn send_mod_request(&self, mode: &str, line: &str, mod_data: Value) -> Value {
        let mut payload = self.create_payload(mode, line);
        (payload["hook_event_name"], payload["curt_mod"]) = (json!("ModRequest"), mod_data);
        self.get_hook_reply(&payload)
    }

    /// Whether curt offers the mod a rewrite of `line`.
    pub fn offers_rewrite(&self, mode: &str, line: &str) -> bool {
        self.send_mod_request(mode, line, json!({}))["approval"]["command"].is_string()
    }

    /// Runs `line` with stdout in a client capture file, so that curt attributes it to the agent.
    pub fn run_as_agent(&self, line: &str) -> String {
        self.write_file("tmp/tasks/call.output", "");
        self.run_bash(&format!("exec >> ../tmp/tasks/call.output; {line}"));
        self.read_file("tmp/tasks/call.output")
    }

    pub fn get_hook_reply(&self, payload: &Value) -> Value {
        let reply = self.run_hook(payload.to_string());
        serde_json::from_str::<Value>(&reply).unwrap_or_default()["hookSpecificOutput"].clone()
    }

    /// Returns `line` as the hook rewrites it in bypassPermissions mode, or unchanged.
    pub fn rewrite_with_hook(&self, line: &str) -> String {
        let reply = self.get_hook_reply(&self.create_payload("bypassPermissions", line));
        reply["updatedInput"]["command"].as_str().unwrap_or(line).to_owned()
    }

    pub fn get_hook_outcome(&self, mode: &str, line: &str) -> HookOutcome {
        HookOutcome::from_reply(&self.get_hook_reply(&self.create_payload(mode, line)))
    }
}

impl HookOutcome {
    pub fn from_reply(reply: &Value) -> Self {
        match (reply["updatedInput"].is_object(), reply["permissionDecision"].as_str()) {
            (false, None) => Self::NoOutput,
            (true, None) => Self::Rewritten,
            (true, Some("allow")) => Self::RewrittenAndAllowed,
            (false, Some("allow")) => Self::Allowed,
            _ => panic!("unexpected permissionDecision in reply: {reply}"),
        }
    }
}
