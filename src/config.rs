//! The user's `config.toml`, the `CURT` environment variable and curt's directories.

use std::path::{Path, PathBuf};

use anyhow::Context;
use etcetera::BaseStrategy;
use serde::Deserialize;

#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// Commands whose output is never changed, as word prefixes such as `"git log"`.
    pub exclude_commands: Vec<String>,
    /// Filters that are never used, by name.
    pub exclude_filters: Vec<String>,
    /// If not empty, only the output of these commands may be changed.
    pub only_commands: Vec<String>,
    /// Whether the hook rewrites commands.
    pub rewrite: bool,
    /// Whether output is shortened after the run.
    pub after_run: bool,
    /// Whether raw output is kept. Without it no content is hidden.
    pub store: bool,
    /// Whether statistics are kept.
    pub ledger: bool,
    pub keep_hours: u32,
    pub keep_megabytes: u32,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            exclude_commands: Vec::new(),
            exclude_filters: Vec::new(),
            only_commands: Vec::new(),
            rewrite: true,
            after_run: true,
            store: true,
            ledger: true,
            keep_hours: 24,
            keep_megabytes: 256,
        }
    }
}

impl Config {
    pub fn get_path() -> Option<PathBuf> {
        Some(get_config_directory()?.join("config.toml"))
    }

    /// Reads the config file. A missing one gives the defaults.
    pub fn load() -> anyhow::Result<Self> {
        let Some(path) = Self::get_path().filter(|path| path.exists()) else {
            return Ok(Self::default());
        };
        let read = || anyhow::Ok(toml::from_str(&std::fs::read_to_string(&path)?)?);
        read().with_context(|| path.display().to_string())
    }

    /// The fallback for an invalid config file. The user's exclusions are unknown, so nothing is
    /// shortened. Valid `keep_*` lines still apply, so that stored output expires.
    pub fn load_disabled() -> Self {
        let text = Self::get_path().and_then(|path| std::fs::read_to_string(path).ok());
        let is_retention_setting =
            |line: &&str| line.contains("keep_") && toml::from_str::<Self>(line).is_ok();
        let lines: Vec<_> =
            text.iter().flat_map(|text| text.lines()).filter(is_retention_setting).collect();
        let retention: Self = toml::from_str(&lines.join("\n")).unwrap_or_default();
        Self { rewrite: false, after_run: false, store: false, ledger: false, ..retention }
    }

    /// Whether raw output is stored, without which no content is hidden.
    pub fn keeps_output(&self) -> bool {
        self.store && self.keep_hours > 0 && self.keep_megabytes > 0
    }

    pub fn load_or_disabled() -> Self {
        Self::load().unwrap_or_else(|_| Self::load_disabled())
    }

    /// The config for a hook, or `None` if `CURT=off` is set.
    pub fn load_if_enabled() -> Option<Self> {
        (!is_disabled_by_env()).then(Self::load_or_disabled)
    }
}

pub fn is_disabled_by_env() -> bool {
    std::env::var_os("CURT").is_some_and(|value| value == "off")
}

/// Lists the config directory and the state directory in `PATH` syntax. A hook sets it on each curt
/// command that it gives to the shell, because the shell's `HOME` may differ.
pub const DIRECTORIES_VARIABLE: &str = "CURT_FOLDERS";

/// The value for [`DIRECTORIES_VARIABLE`].
pub fn join_directories() -> Option<String> {
    std::env::join_paths([get_config_directory()?, get_state_directory()?]).ok()?.into_string().ok()
}

fn get_directory_override(index: usize) -> Option<PathBuf> {
    std::env::split_paths(&std::env::var_os(DIRECTORIES_VARIABLE)?).nth(index)
}

fn get_xdg_base() -> Option<etcetera::base_strategy::Xdg> {
    etcetera::base_strategy::Xdg::new().ok()
}

/// `$XDG_CONFIG_HOME`, or else `~/.config`, on every system.
pub fn get_xdg_config_home() -> Option<PathBuf> {
    Some(get_xdg_base()?.config_dir())
}

pub fn get_config_directory() -> Option<PathBuf> {
    get_directory_override(0)
        .or_else(|| Some(crate::platform::join_path(&get_xdg_config_home()?, "curt")))
}

/// `$XDG_STATE_HOME/curt`, on every system.
pub fn get_state_directory() -> Option<PathBuf> {
    get_directory_override(1)
        .or_else(|| Some(crate::platform::join_path(&get_xdg_base()?.state_dir()?, "curt")))
}

/// Records `name` in the state subdirectory `kind`, and returns true if it was not there yet.
pub fn record_first_occurrence(kind: &str, name: &str) -> bool {
    get_state_directory().map(|state| state.join(kind)).is_some_and(|directory| {
        let creation = crate::platform::create_private_directory(&directory);
        creation.and_then(|()| std::fs::create_dir(directory.join(name))).is_ok()
    })
}

/// The root of the repository that contains `directory`, or else `directory` itself.
pub fn find_project_root(directory: &Path) -> &Path {
    // `.git` is a file in a worktree. Some sandboxes create an empty `.git` directory.
    let is_repository = |git_path: PathBuf| {
        git_path
            .metadata()
            .is_ok_and(|metadata| metadata.is_file() || git_path.join("HEAD").exists())
    };
    directory
        .ancestors()
        .find(|directory| is_repository(directory.join(".git")))
        .unwrap_or(directory)
}
