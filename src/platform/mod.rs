//! All code that differs between Linux, macOS and Windows. No other module makes system calls
//! directly.
//!
//! `unix/` and `windows/` have the same functions. Linux and macOS share
//! their code, so that the tests on one exercise the other. The exceptions are in `unix/kernel.rs`.

#[cfg_attr(unix, path = "unix/mod.rs")]
#[cfg_attr(windows, path = "windows/mod.rs")]
mod system;

use std::path::{Path, PathBuf};

pub use system::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum System {
    Linux,
    MacOs,
    Windows,
}

/// Code that differs only in its data branches on this, and so is compiled on every system.
pub const SYSTEM: System = match (cfg!(windows), cfg!(target_os = "macos")) {
    (true, _) => System::Windows,
    (_, true) => System::MacOs,
    _ => System::Linux,
};

pub const IS_WINDOWS: bool = matches!(SYSTEM, System::Windows);

/// The type of an open file.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FileKind {
    Regular,
    /// A pipe, a socket or a terminal.
    Stream,
    /// A device such as `/dev/null`.
    Device,
}

/// A path from the environment. An empty value counts as none.
pub fn get_env_path(name: &str) -> Option<PathBuf> {
    std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// The path that a process in `directory` gets as its working directory. Windows does not resolve
/// symlinks in it.
pub fn resolve_directory(directory: &Path) -> std::io::Result<PathBuf> {
    if IS_WINDOWS { std::path::absolute(directory) } else { directory.canonicalize() }
}

/// Joins a path that is written with slashes, and gives it this system's separator throughout.
pub fn join_path(directory: &Path, relative: &str) -> PathBuf {
    if IS_WINDOWS {
        directory.join(relative).components().collect()
    } else {
        directory.join(relative)
    }
}

/// The directories in `PATH`.
pub fn list_path_directories() -> Vec<PathBuf> {
    std::env::var_os("PATH").iter().flat_map(std::env::split_paths).collect()
}

/// The program that a shell would run for a bare name.
pub fn find_on_path(name: impl AsRef<Path>) -> Option<PathBuf> {
    find_in_directories(list_path_directories(), name)
}

/// The executable `name` in the first of `directories` that has one.
pub fn find_in_directories(
    directories: impl IntoIterator<Item = PathBuf>,
    name: impl AsRef<Path>,
) -> Option<PathBuf> {
    directories.into_iter().find_map(|directory| find_executable(directory.join(&name)))
}

/// The parent of another process, from `/proc` where the system has it, and otherwise from `ps`.
pub fn find_parent_id(pid: u32) -> Option<u32> {
    let text = match std::fs::read_to_string(format!("/proc/{pid}/status")) {
        Ok(status) => status.lines().find_map(|line| line.strip_prefix("PPid:"))?.to_owned(),
        Err(_) => {
            let arguments = ["-o", "ppid=", "-p", &pid.to_string()];
            let output = std::process::Command::new("ps").args(arguments).output().ok()?;
            String::from_utf8(output.stdout).ok()?
        }
    };
    text.trim().parse().ok()
}

/// The arguments of process `pid` as `pgrep` lists them, split at whitespace. A macOS sandbox that
/// denies them to curt still allows `pgrep`. On Linux the flags differ in meaning, but give the
/// same output.
pub fn read_arguments_with_pgrep(pid: u32) -> Option<Vec<String>> {
    let listing =
        std::process::Command::new("pgrep").args(["-a", "-l", "-f", "."]).output().ok()?;
    let listing = String::from_utf8_lossy(&listing.stdout);
    // An argument may hold a line break, so the entry ends where another process's begins.
    let parse_pid = |line: &str| line.split_once(' ')?.0.parse::<u32>().ok();
    let mut lines = listing.lines().skip_while(|line| parse_pid(line) != Some(pid));
    let entry_lines =
        [lines.next()?].into_iter().chain(lines.take_while(|line| parse_pid(line).is_none()));
    Some(entry_lines.flat_map(str::split_whitespace).skip(1).map(str::to_owned).collect())
}
