//! A temporary home directory and a cleared environment that isolate one test.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use serde_json::Value;

pub const LEDGER_PATH: &str = ".local/state/curt/ledger.jsonl";

pub struct TestEnvironment {
    _temp_directory: tempfile::TempDir,
    pub home: PathBuf,
}

impl TestEnvironment {
    pub fn new() -> Self {
        let temp_directory = tempfile::tempdir().unwrap();
        let home = temp_directory.path().canonicalize().unwrap();
        for directory in ["project/.git", "tmp"] {
            fs::create_dir_all(home.join(directory)).unwrap();
        }
        fs::write(home.join("project/.git/HEAD"), "ref: refs/heads/main\n").unwrap();
        Self { _temp_directory: temp_directory, home }
    }

    pub fn write_file(&self, path: impl AsRef<Path>, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.home.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, contents).unwrap();
        path
    }

    pub fn create_command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_curt"));
        command.args(args).current_dir(self.home.join("project")).env_clear();
        command.env("HOME", &self.home).env("TMPDIR", self.home.join("tmp")).env("TZ", "UTC");
        command.env("CLAUDE_CODE_TMPDIR", self.home.join("tmp"));
        command.env("PATH", "/usr/bin:/bin").env("CURT_MANAGED_DIR", self.home.join("managed"));
        command
    }

    pub fn run_curt(&self, args: &[&str], input: &str) -> Output {
        let mut command = self.create_command(args);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let mut stdin = child.stdin.take().unwrap();
        std::thread::scope(|scope| {
            scope.spawn(move || stdin.write_all(input.as_bytes()));
            child.wait_with_output().unwrap()
        })
    }

    /// Runs curt with `args`, asserts that it succeeds, and returns its stdout.
    pub fn get_stdout(&self, args: &[&str]) -> String {
        let output = self.run_curt(args, "");
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    pub fn get_json(&self, args: &[&str]) -> Value {
        serde_json::from_str(&self.get_stdout(&[args, &["--format", "json"]].concat())).unwrap()
    }

    /// Runs curt with `args`, asserts that it fails, and returns its stderr.
    pub fn get_error_message(&self, args: &[&str]) -> String {
        let output = self.run_curt(args, "");
        assert!(!output.status.success());
        String::from_utf8(output.stderr).unwrap()
    }
}

pub fn format_json_lines(records: impl IntoIterator<Item = Value>) -> String {
    records.into_iter().map(|record| format!("{record}\n")).collect()
}

/// Returns the output of `cargo test` for `count` passing tests.
pub fn format_passing_tests(count: usize) -> String {
    let tests: String = (0..count).map(|n| format!("test cart::case_{n} ... ok\n")).collect();
    format!(
        "running {count} tests\n{tests}\ntest result: ok. {count} passed; 0 failed; 0 ignored; \
         0 measured; 0 filtered out; finished in 0.01s\n"
    )
}
