//! The files that `curt init` generates. A bridge is JavaScript that runs inside a host and relays
//! JSON to and from `curt hook`.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::hook_command::HookCommand;
use super::location::BinaryLocation;

/// The prefix of the line in a bridge that lists the commands that start curt.
const LAUNCH_LINE_PREFIX: &str = "const CURT = ";
const SHARED_IMPORT: &str = r#"import { callCurt } from "./plugin.js";"#;

/// A file that registers curt and holds nothing else.
pub struct StandaloneFile {
    /// Generates the contents from the location of the binary and the arguments after `curt`.
    pub render: fn(&BinaryLocation, &[&str]) -> String,
    /// Parses the contents into commands, in fallback order. A file that is not curt's has none.
    pub parse_commands: fn(&str) -> Vec<HookCommand>,
}

pub const OPENCODE_PLUGIN: StandaloneFile = StandaloneFile {
    render: |location, args| {
        bundle_modules(include_str!("../../hooks/opencode.js"), location, args)
    },
    parse_commands,
};

pub const PI_EXTENSION: StandaloneFile = StandaloneFile {
    render: |location, args| bundle_modules(include_str!("../../hooks/pi.js"), location, args),
    parse_commands,
};

pub const CLINE_PLUGIN: StandaloneFile = StandaloneFile {
    render: |location, args| bundle_modules(include_str!("../../hooks/cline.js"), location, args),
    parse_commands,
};

/// Inlines the shared module into `entry_module`. A host would load a second file as another
/// plugin, and some hosts call every named export.
fn bundle_modules(entry_module: &str, location: &BinaryLocation, args: &[&str]) -> String {
    let shared = include_str!("../../hooks/plugin.js").replace("\nexport ", "\n");
    insert_commands(&entry_module.replace(SHARED_IMPORT, shared.trim_end()), location, args)
}

/// Returns `code` with its `LAUNCH_LINE_PREFIX` line generated for `location` and `args`.
fn insert_commands(code: &str, location: &BinaryLocation, args: &[&str]) -> String {
    let commands = HookCommand::for_bridge(location, args);
    let words: serde_json::Value = commands.iter().map(HookCommand::to_argv).collect();
    let render_line = |line: &str| match line.starts_with(LAUNCH_LINE_PREFIX) {
        true => format!("{LAUNCH_LINE_PREFIX}{words};\n"),
        false => format!("{line}\n"),
    };
    code.lines().map(render_line).collect()
}

/// The commands in a bridge's `code`, in fallback order.
pub fn parse_commands(code: &str) -> Vec<HookCommand> {
    let list =
        code.lines().find_map(|line| line.strip_prefix(LAUNCH_LINE_PREFIX)?.strip_suffix(';'));
    let list: Vec<Vec<String>> = serde_json::from_str(list.unwrap_or_default()).unwrap_or_default();
    list.iter().filter_map(|words| HookCommand::from_argv(words)).collect()
}

/// The binary of the first of `commands`, and the launcher directory of the last.
pub fn find_location(commands: &[HookCommand]) -> Option<BinaryLocation> {
    let launcher = commands.last()?.parse_location()?.launcher;
    Some(BinaryLocation { launcher, ..commands.first()?.parse_location()? })
}

/// Whether the file at `path` equals `text`, ignoring line endings and a byte order mark.
pub fn has_contents(path: &Path, text: &str) -> bool {
    let is_same =
        |contents: String| contents.trim_start_matches('\u{feff}').lines().eq(text.lines());
    fs::read_to_string(path).is_ok_and(is_same)
}

/// A bridge of several files, such as Claude Code's mod.
pub struct Bridge {
    /// Its directory, relative to that of the settings file.
    pub directory: &'static str,
    /// The path and contents of each file. The first file identifies the directory as curt's.
    pub files: &'static [(&'static str, &'static str)],
}

impl Bridge {
    pub fn get_directory(&self, settings: &Path) -> PathBuf {
        crate::platform::join_path(&settings.with_file_name(""), self.directory)
    }

    pub fn is_installed_in(&self, directory: &Path) -> bool {
        let (path, text) = self.files[0];
        has_contents(&directory.join(path), text)
    }

    /// The commands of the bridge installed in `directory`.
    pub fn read_commands(&self, directory: &Path) -> Vec<HookCommand> {
        let texts =
            self.files.iter().flat_map(|(path, _)| fs::read_to_string(directory.join(path)));
        texts.flat_map(|text| parse_commands(&text)).collect()
    }

    /// The files that are missing or differ.
    pub fn list_outdated_files(
        &self,
        directory: &Path,
        location: &BinaryLocation,
    ) -> Vec<(PathBuf, String)> {
        let render_file = |(path, text): &(&str, &str)| {
            (directory.join(path), insert_commands(text, location, &["hook"]))
        };
        self.files
            .iter()
            .map(render_file)
            .filter(|(path, text)| !has_contents(path, text))
            .collect()
    }

    /// Returns whether any file changes. Unless `is_shared`, git ignores all of `directory`.
    pub fn write(
        &self,
        directory: &Path,
        location: &BinaryLocation,
        is_shared: bool,
        dry_run: bool,
    ) -> Result<bool> {
        let is_writable = !directory.exists() || self.is_installed_in(directory);
        ensure!(
            is_writable,
            "{} is not curt's own. Move it, then run this again",
            directory.display()
        );
        let mut files = self.list_outdated_files(directory, location);
        // The host writes its type declarations beside a bridge.
        let gitignore = if is_shared { "/.claude-plugin/types\n/tsconfig.json\n" } else { "*\n" };
        if !has_contents(&directory.join(".gitignore"), gitignore) {
            files.push((directory.join(".gitignore"), gitignore.into()));
        }
        for (path, text) in files.iter().filter(|_| !dry_run) {
            let creation = fs::create_dir_all(path.parent().unwrap_or(directory));
            creation
                .and_then(|()| fs::write(path, text))
                .with_context(|| path.display().to_string())?;
        }
        Ok(!files.is_empty())
    }

    /// Returns whether there is anything to remove.
    pub fn remove(&self, directory: &Path, dry_run: bool) -> Result<bool> {
        let is_installed = self.is_installed_in(directory);
        if is_installed && !dry_run {
            fs::remove_dir_all(directory).with_context(|| directory.display().to_string())?;
            // Removes the parent directory only if it is empty.
            let _ = directory.parent().map(fs::remove_dir);
        }
        Ok(is_installed)
    }
}
