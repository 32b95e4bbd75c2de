//! How a host finds the curt binary, also after an upgrade.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::platform::{self, find_executable, find_in_directories};

/// After `curt hook`, makes it print the path of the native binary.
pub const WHERE_FLAG: &str = "--where";

/// Where installers and version managers put commands. A desktop application has none of them in
/// its `PATH`.
pub const INSTALL_DIRECTORIES: [&str; 7] = [
    "~/.local/bin",
    "~/.cargo/bin",
    "~/.local/share/mise/shims",
    "~/.asdf/shims",
    "~/.volta/bin",
    "/opt/homebrew/bin",
    "/usr/local/bin",
];

/// The default finds curt by name only, as a committed file requires.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct BinaryLocation {
    /// The absolute path of the native binary, which is tried first.
    pub binary: Option<String>,
    /// The directory of the symlink, shim or launcher through which the user runs curt. It stays
    /// valid when an upgrade moves the binary.
    pub launcher: Option<String>,
}

impl BinaryLocation {
    /// The location of this binary. It runs each other `curt` on `PATH` to resolve shims.
    pub fn detect_current() -> Option<Self> {
        let binary = get_binary_path()?;
        let mut directories = platform::list_path_directories()
            .into_iter()
            .filter(|directory| directory.is_absolute());
        let is_launcher =
            |program: PathBuf| program != Path::new(&binary) && resolves_to_this_binary(&program);
        let launcher = directories
            .find(|directory| find_executable(directory.join("curt")).is_some_and(is_launcher));
        let launcher = launcher.and_then(|directory| directory.into_os_string().into_string().ok());
        Some(Self { binary: Some(binary), launcher })
    }

    /// The path in `binary`, if it is an executable file.
    pub fn find_existing_binary(&self) -> Option<PathBuf> {
        find_executable(self.binary.as_ref()?.into())
    }

    /// The first `curt` in `launcher`, `PATH` and `INSTALL_DIRECTORIES`.
    pub fn search_path(&self) -> Option<PathBuf> {
        let launcher = self.launcher.iter().map(PathBuf::from);
        find_in_directories(
            launcher.chain(platform::list_path_directories()).chain(list_install_directories()),
            "curt",
        )
    }

    /// Whether a search finds `curt` with no more than the system's `PATH`.
    pub fn is_found_without_path() -> bool {
        find_in_directories(list_install_directories().chain(["/usr/bin".into()]), "curt").is_some()
    }
}

fn list_install_directories() -> impl Iterator<Item = PathBuf> {
    let home = std::env::home_dir().unwrap_or_default();
    let directories =
        INSTALL_DIRECTORIES.map(|directory| home.join(directory.trim_start_matches("~/")));
    directories.into_iter().filter(|_| !platform::IS_WINDOWS)
}

pub fn is_this_binary(file: &Path) -> bool {
    let Ok(current_exe) = std::env::current_exe() else { return false };
    current_exe == file
        || matches!((current_exe.canonicalize(), file.canonicalize()), (Ok(a), Ok(b)) if a == b)
}

/// Runs `program`, which may be a shim, and returns the binary path that it reports. The path is
/// empty for version 0.1.0, and `None` means that no curt ran.
pub fn query_binary_path(program: &Path) -> Option<PathBuf> {
    let output =
        Command::new(program).args(["hook", WHERE_FLAG]).stdin(Stdio::null()).output().ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().into())
}

/// Whether a program is this binary or starts it.
pub fn resolves_to_this_binary(program: &Path) -> bool {
    is_this_binary(program)
        || query_binary_path(program).is_some_and(|binary| is_this_binary(&binary))
}

/// The absolute path of this binary. Package managers link to a directory that changes with each
/// version, so the invoked path is preferred to the resolved one.
pub fn get_binary_path() -> Option<String> {
    let is_usable = |path: &PathBuf| path.is_absolute() && is_this_binary(path);
    let invoked_path = std::env::args_os().next().map(PathBuf::from).filter(is_usable);
    let path = invoked_path
        .or_else(|| platform::find_on_path("curt").filter(is_usable))
        .or_else(|| std::env::current_exe().ok())?;
    path.into_os_string().into_string().ok()
}
