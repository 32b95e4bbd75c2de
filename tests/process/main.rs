//! Tests that run the binary as a real process, with a temporary home directory.
#![cfg(unix)]

mod backward_compatibility;
mod closed_reader;
mod custom_filters;
#[cfg(target_os = "linux")]
mod disk_space;
mod endurance;
mod filter_drafts;
mod manual;
mod preview;
mod runner;
mod store;

use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};

const CURT_BINARY: &str = env!("CARGO_BIN_EXE_curt");

/// Prints the output of `cargo test` for 40 passing tests.
const PASSING_TESTS_SCRIPT: &str =
    "i=0; while [ $i -lt 40 ]; do i=$((i+1)); echo \"test cart::case_$i ... ok\"; done";

struct TestEnvironment(tempfile::TempDir);

struct ShellOutput {
    status: i32,
    stdout: String,
    stderr: String,
}

impl TestEnvironment {
    fn new() -> Self {
        let environment = Self(tempfile::tempdir().unwrap());
        for directory in ["bin", "home", "tmp", "work"] {
            fs::create_dir(environment.resolve_path(directory)).unwrap();
        }
        std::os::unix::fs::symlink(CURT_BINARY, environment.resolve_path("bin/curt")).unwrap();
        environment
    }

    /// Creates an environment in which `cargo` runs the bash code `script`.
    fn with_cargo(script: &str) -> Self {
        let environment = Self::new();
        environment.install_tool("cargo", script);
        environment
    }

    fn resolve_path(&self, relative_path: &str) -> PathBuf {
        self.0.path().join(relative_path)
    }

    fn write_file(&self, relative_path: &str, text: impl AsRef<[u8]>) {
        fs::create_dir_all(self.resolve_path(relative_path).parent().unwrap()).unwrap();
        fs::write(self.resolve_path(relative_path), text).unwrap();
    }

    fn install_tool(&self, name: &str, script: &str) {
        // Write in a child process. A write descriptor in this process could leak into a parallel
        // test's child and cause ETXTBSY.
        let script = format!("#!/bin/bash\n{script}\n");
        let path = self.resolve_path("bin").join(name);
        Command::new("sh")
            .args(["-c", "printf %s \"$1\" > \"$2\"", "-", &script])
            .arg(&path)
            .status()
            .unwrap();
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    }

    fn create_shell_command(&self, line: &str) -> Command {
        let mut command = Command::new("bash");
        let path =
            format!("{}:{}", self.resolve_path("bin").display(), std::env::var("PATH").unwrap());
        command
            .args(["-c", line])
            .current_dir(self.resolve_path("work"))
            .stdin(Stdio::null())
            .env_clear();
        command
            .env("PATH", path)
            .env("HOME", self.resolve_path("home"))
            .env("TMPDIR", self.resolve_path("tmp"));
        command.env("CLAUDE_CODE_TMPDIR", self.resolve_path("tmp"));
        command.env("CURT_MANAGED_DIR", self.resolve_path("managed"));
        command
    }

    fn run_shell(&self, line: &str) -> ShellOutput {
        let output = self.create_shell_command(line).output().unwrap();
        let decode_utf8 = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        ShellOutput {
            status: output.status.code().unwrap(),
            stdout: decode_utf8(&output.stdout),
            stderr: decode_utf8(&output.stderr),
        }
    }

    /// Runs `line` and returns its stdout. Asserts exit status 0 and an empty stderr.
    fn get_stdout(&self, line: &str) -> String {
        let output = self.run_shell(line);
        assert_eq!((output.status, output.stderr.as_str()), (0, ""), "{line}\n{}", output.stdout);
        output.stdout
    }

    fn spawn_shell(&self, line: &str) -> (Child, BufReader<ChildStdout>) {
        let mut child = self
            .create_shell_command(line)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let stdout = BufReader::new(child.stdout.take().unwrap());
        (child, stdout)
    }
}

fn read_line(reader: &mut impl BufRead) -> String {
    let mut line = String::new();
    reader.read_line(&mut line).unwrap();
    line
}

/// Polls `get_value` until it returns `Some`. The timeout is far above any expected wait.
fn wait_until<T>(description: &str, mut get_value: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + Duration::from_secs(60);
    loop {
        if let Some(value) = get_value() {
            return value;
        }
        assert!(Instant::now() < deadline, "timed out waiting until {description}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

fn parse_marker_id(text: &str) -> &str {
    &text.rsplit_once("curt show ").expect(text).1[..5]
}

fn get_repository_root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}
