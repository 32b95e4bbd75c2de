//! Starts a program as a shell would, and propagates its exit status.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, ExitStatus, Stdio};

use rustix::process::{Pid, Resource, Rlimit, WaitOptions};

use super::files::find_executable;
use crate::platform::{find_on_path, get_env_path};

pub fn get_parent_id() -> Option<u32> {
    Some(std::os::unix::process::parent_id())
}

/// The command that the user's shell would start for `name`.
pub fn build_command(name: &OsStr) -> Command {
    let path = find_program(name).unwrap_or_else(|| name.into());
    let mut command;
    if let Some(bash) = find_user_bash().filter(|_| is_script_without_shebang(&path)) {
        command = Command::new(bash);
        command.arg(&path);
    } else {
        command = Command::new(&path);
        command.arg0(name);
    }
    // Shells set `_` to the program that they start.
    if std::env::var_os("_").is_some() {
        command.env("_", path);
    }
    command
}

/// `$SHELL` if it is bash, and `bash` if it is unset.
fn find_user_bash() -> Option<PathBuf> {
    Some(get_env_path("SHELL").unwrap_or_else(|| "bash".into()))
        .filter(|shell| shell.ends_with("bash"))
}

fn find_program(name: &OsStr) -> Option<PathBuf> {
    if name.as_bytes().contains(&b'/') {
        return None;
    }
    // Only bash expands a `~` in PATH to the home directory.
    let has_tilde = std::env::split_paths(&std::env::var_os("PATH")?)
        .any(|directory| directory.as_os_str().as_bytes().starts_with(b"~"));
    let Some(bash) = find_user_bash().filter(|_| has_tilde) else { return find_on_path(name) };
    let mut lookup = Command::new(find_on_path(&bash).or_else(|| find_on_path("/bin/bash"))?);
    lookup.args(["--norc", "-c", r#"type -P -- "$0""#]).arg(name).env_remove("BASH_ENV");
    let mut stdout = lookup.stdin(Stdio::null()).output().ok()?.stdout;
    stdout.pop()?;
    Some(OsString::from_vec(stdout).into())
}

/// Whether `path` is a script with no `#!` line. Bash interprets such a script itself, whereas
/// `execvp` would use `sh`.
fn is_script_without_shebang(path: &Path) -> bool {
    let mut head = Vec::new();
    path.parent().is_some_and(|directory| directory != Path::new(""))
        && find_executable(path.into()).is_some()
        && File::open(path).and_then(|file| file.take(80).read_to_end(&mut head)).is_ok()
        && !head.starts_with(b"#!")
        && !head.contains(&0)
}

/// Runs `compute` in a forked copy of this process, whose changes to memory are discarded. The
/// result is incomplete if that copy panics or is killed.
pub fn run_in_fork(compute: impl FnOnce() -> Vec<u8>) -> Option<Vec<u8>> {
    let (mut reader, mut writer) = io::pipe().ok()?;
    // SAFETY: curt has one thread, and the child ends in `_exit` without unwinding into the caller.
    let pid = match unsafe { libc::fork() } {
        0 => {
            drop(reader);
            let _ = catch_unwind(AssertUnwindSafe(|| writer.write_all(&compute())));
            unsafe { libc::_exit(0) }
        }
        pid @ 1.. => Pid::from_raw(pid),
        _ => return None,
    };
    drop(writer);
    let mut result = Vec::new();
    let is_read = reader.read_to_end(&mut result).is_ok();
    drop(reader);
    let _ = rustix::io::retry_on_intr(|| rustix::process::waitpid(pid, WaitOptions::empty()));
    is_read.then_some(result)
}

/// Replaces this process with `command`, and returns only on failure.
pub fn exec_command(mut command: Command) -> io::Result<ExitStatus> {
    Err(command.exec())
}

/// The exit code, or 128 plus the signal number, as a shell reports it.
pub fn get_exit_code(status: ExitStatus) -> i32 {
    status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1)
}

/// Exits with `status`. Raising the same signal lets the shell print "Killed", or stop a loop.
pub fn propagate_exit_status(status: ExitStatus) -> ExitCode {
    if let Some(signal) = status.signal() {
        let _ = rustix::process::setrlimit(
            Resource::Core,
            Rlimit { current: Some(0), maximum: Some(0) },
        );
        let _ = signal_hook::low_level::emulate_default_handler(signal);
    }
    ExitCode::from(get_exit_code(status) as u8)
}
