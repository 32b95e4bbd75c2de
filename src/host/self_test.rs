//! The self-test of `curt doctor`. It runs the registered commands on a sample call, as a host
//! would. They write only to a temporary directory.

use std::fs::{self, File};
use std::io::{self, Seek, Write};
use std::path::PathBuf;
use std::process::{Command, ExitStatus};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use super::hook_command::HookCommand;
use crate::config::DIRECTORIES_VARIABLE;

/// The command line of the sample call. A self-test that executes it provides a stub program.
pub const SAMPLE_LINE: &str = "./cargo test";
/// A line of the sample output that a working route hides.
const HIDDEN_LINE: &str = "test case_77 ... ok";
const TIMEOUT: Duration = Duration::from_secs(10);

/// The output of the sample call. It exceeds Claude Code's limit for failures.
pub fn build_sample_output() -> String {
    let tests: String = (1..=600).map(|number| format!("test case_{number} ... ok\n")).collect();
    format!("running 600 tests\n{tests}\ntest result: ok. 600 passed; 0 failed; 0 ignored\n")
}

pub struct SelfTest<'a> {
    directory: tempfile::TempDir,
    /// The commands of the hook and of the host's bridge, in fallback order.
    pub hook_commands: &'a [HookCommand],
    pub bridge_commands: &'a [HookCommand],
}

impl<'a> SelfTest<'a> {
    pub fn new(
        hook_commands: &'a [HookCommand],
        bridge_commands: &'a [HookCommand],
    ) -> Result<Self> {
        let directory =
            tempfile::tempdir().context("cannot create a temporary directory for the self-test")?;
        fs::create_dir(directory.path().join("project"))?;
        Ok(Self { directory, hook_commands, bridge_commands })
    }

    pub fn get_path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    pub fn get_project_directory(&self) -> PathBuf {
        self.get_path("project")
    }

    /// A command that has curt's default config, and an empty store.
    pub fn build_command(&self, words: &[&str]) -> Result<Command> {
        let directories = std::env::join_paths([self.get_path("config"), self.get_path("state")])?;
        let mut command = Command::new(words[0]);
        command
            .args(&words[1..])
            .current_dir(self.get_project_directory())
            .env(DIRECTORIES_VARIABLE, directories);
        for name in ["TMPDIR", "TMP", "CLAUDE_CODE_TMPDIR"] {
            command.env(name, self.directory.path());
        }
        command
            .env("CLAUDE_PROJECT_DIR", self.get_project_directory())
            .env("CLAUDE_CODE_SESSION_ID", "self-test");
        Ok(command)
    }

    /// Runs `command` with `input` on stdin, and with stdout and stderr in the file `output_name`.
    pub fn run_command(
        &self,
        mut command: Command,
        input: &str,
        output_name: &str,
    ) -> io::Result<(ExitStatus, String)> {
        let (mut stdin, path) =
            (tempfile::tempfile_in(self.directory.path())?, self.get_path(output_name));
        stdin.write_all(input.as_bytes()).and_then(|()| stdin.rewind())?;
        fs::create_dir_all(path.parent().unwrap_or(&path)).and_then(|()| fs::write(&path, ""))?;
        let stdout = File::options().append(true).open(&path)?;
        let mut child = command.stdin(stdin).stderr(stdout.try_clone()?).stdout(stdout).spawn()?;
        let start = Instant::now();
        loop {
            match child.try_wait()? {
                Some(status) => {
                    return Ok((status, String::from_utf8_lossy(&fs::read(path)?).into()));
                }
                None if start.elapsed() > TIMEOUT => child.kill()?,
                None => std::thread::sleep(Duration::from_micros(200)),
            }
        }
    }

    /// Sends `payload` to the first of `hook_commands` that starts, with `variables` added to its
    /// environment, and returns the response.
    pub fn send_payload(
        &self,
        hook_commands: &[HookCommand],
        payload: &Value,
        variables: &[(&str, &str)],
    ) -> Result<String> {
        let mut last_error = anyhow::anyhow!("nothing is registered");
        for hook_command in hook_commands {
            let mut command = self.build_command(&hook_command.to_argv())?;
            command.envs(variables.iter().copied());
            match self.run_command(command, &payload.to_string(), "response") {
                Ok((status, response)) if status.success() => return Ok(response),
                Ok((status, response)) => {
                    bail!("the hook ends with {status}: {}", format_excerpt(&response))
                }
                Err(error) => {
                    last_error = anyhow::anyhow!("`{hook_command}` cannot be started: {error}")
                }
            }
        }
        Err(last_error)
    }

    /// Sends `payload`, which has the sample output, and fails unless the response shortens it.
    pub fn expect_shortened(&self, payload: &Value) -> Result<()> {
        self.check_response(&self.send_payload(self.hook_commands, payload, &[])?)
    }

    pub fn check_response(&self, response: &str) -> Result<()> {
        ensure!(!response.trim().is_empty(), "the hook gives no answer");
        ensure!(
            serde_json::from_str::<Value>(response).is_ok(),
            "the hook's response is not JSON: {}",
            format_excerpt(response)
        );
        self.check_shortened(response)
    }

    /// Fails unless `text` is the shortened sample output, and `curt show` restores `HIDDEN_LINE`.
    pub fn check_shortened(&self, text: &str) -> Result<()> {
        let id = text.split_once("curt show ").and_then(|(_, rest)| rest.split(']').next());
        let id = id.filter(|_| text.contains("600 passed") && !text.contains(HIDDEN_LINE));
        let id =
            id.with_context(|| format!("the output is not shortened: {}", format_excerpt(text)))?;
        let current_exe = std::env::current_exe()?;
        let (_, shown) = self.run_command(
            self.build_command(&[&current_exe.to_string_lossy(), "show", id])?,
            "",
            "shown",
        )?;
        ensure!(
            shown.contains(HIDDEN_LINE),
            "`curt show` does not restore the hidden lines: {}",
            format_excerpt(&shown)
        );
        Ok(())
    }
}

/// The first line of `text`, truncated for an error message.
pub fn format_excerpt(text: &str) -> String {
    text.trim().lines().next().unwrap_or("nothing is printed").chars().take(200).collect()
}
