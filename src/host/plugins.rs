//! The other plugins of a host that runs JavaScript ones in sequence on each result.
//!
//! A plugin that runs before curt's may have removed secrets that the host's copy of a long output
//! still has, so curt then does not read that copy. A plugin that runs after curt's may need lines
//! that curt would hide in order to recognise a secret, so curt then leaves the result unchanged.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use super::bridge::{find_location, parse_commands};
use super::discovery::{SettingsSource, list_entries};
use super::replacement::as_json_list;

const CODE_EXTENSIONS: [&str; 8] = ["js", "jsx", "mjs", "cjs", "ts", "tsx", "mts", "cts"];

/// The parts of a host's plugin API that tell whether a plugin can change a result.
pub struct PluginApi {
    /// The names of the hooks that receive a result.
    pub result_hooks: &'static [&'static str],
    /// The prefixes of the host's own packages, which a plugin may import.
    pub package_prefixes: &'static [&'static str],
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum PluginKind {
    Curt,
    /// It names a result hook, or curt cannot inspect all of its code.
    MayChangeResults,
    Unrelated,
}

pub struct Plugin {
    /// Its file or package, or the settings file that lists it.
    pub origin: String,
    pub kind: PluginKind,
}

impl Plugin {
    /// A plugin whose code curt cannot inspect.
    pub fn opaque(origin: impl Into<String>) -> Self {
        Self { origin: origin.into(), kind: PluginKind::MayChangeResults }
    }
}

impl PluginApi {
    /// Only a single file that names no result hook and imports no third-party code is unrelated.
    pub fn classify_plugin(&self, path: &Path) -> Plugin {
        let code = path.is_absolute().then(|| std::fs::read_to_string(path).ok()).flatten();
        let kind = match code {
            Some(code) if find_location(&parse_commands(&code)).is_some() => PluginKind::Curt,
            Some(code) if is_code(path) && !self.may_receive_results(&code) => {
                PluginKind::Unrelated
            }
            _ => PluginKind::MayChangeResults,
        };
        Plugin { origin: path.display().to_string(), kind }
    }

    /// The plugins in `directory`. curt's is first, because hosts differ in how they order them.
    pub fn list_directory(&self, directory: &Path) -> Vec<Plugin> {
        let entries = match list_entries(directory) {
            Ok(entries) => entries,
            Err(_) => return vec![Plugin::opaque(directory.display().to_string())],
        };
        let is_plugin =
            |path: &&PathBuf| is_code(path) || !path.is_file() || path.ends_with("package.json");
        let mut plugins: Vec<_> =
            entries.iter().filter(is_plugin).map(|path| self.classify_plugin(path)).collect();
        plugins.sort_by_key(|plugin| plugin.kind != PluginKind::Curt);
        plugins
    }

    fn may_receive_results(&self, code: &str) -> bool {
        let is_first_party = |specifier: &str| {
            self.package_prefixes
                .iter()
                .chain(&["node:"])
                .any(|prefix| specifier.starts_with(prefix))
        };
        let imports_third_party = |keyword: &str| {
            let mut operands = code.split(keyword).skip(1).map(str::trim_start);
            operands.any(|operand| match operand.strip_prefix(['"', '\'', '`']) {
                Some(specifier) => !is_first_party(specifier),
                None => keyword.ends_with('('),
            })
        };
        self.result_hooks.iter().any(|hook| code.contains(hook))
            || ["from", "import", "import(", "require("].into_iter().any(imports_third_party)
    }
}

fn is_code(path: &Path) -> bool {
    path.extension()
        .is_some_and(|extension| CODE_EXTENSIONS.iter().any(|known| extension == *known))
}

/// An opaque plugin if the settings at `path` list any under `keys`, or cannot be read.
pub fn find_configured(path: &Path, keys: &[&str]) -> Option<Plugin> {
    let is_empty = |source: SettingsSource| {
        keys.iter().all(|key| as_json_list(&source.settings[key]).is_empty())
    };
    (!SettingsSource::read(path).is_ok_and(is_empty))
        .then(|| Plugin::opaque(path.display().to_string()))
}

/// The origin of the first of `plugins` that may change results.
pub fn find_conflict(plugins: &[Plugin]) -> Option<&str> {
    let conflict = plugins.iter().find(|plugin| plugin.kind == PluginKind::MayChangeResults);
    conflict.map(|plugin| plugin.origin.as_str())
}

/// Why curt must leave results unchanged, given `plugins` in execution order. If curt's is not
/// among them, any of them may run after it.
pub fn describe_later_conflict(plugins: &[Plugin]) -> Option<String> {
    let index = plugins.iter().position(|plugin| plugin.kind == PluginKind::Curt).unwrap_or(0);
    find_conflict(&plugins[index..]).map(|origin| format!("{origin} may change results after curt"))
}

/// Opens the host's copy of an output at `path`, if it ends with `shown`.
pub fn open_copy_ending_in(path: &str, shown: &str) -> Option<Box<dyn Read>> {
    let mut file = File::open(path).ok()?;
    // `shown` has replacement characters for invalid UTF-8, so it is never shorter than its source.
    let tail_offset = file.metadata().ok()?.len().saturating_sub(shown.len() as u64 + 16);
    let mut tail = Vec::new();
    file.seek(SeekFrom::Start(tail_offset)).and_then(|_| file.read_to_end(&mut tail)).ok()?;
    let shown = shown.trim_start_matches(char::REPLACEMENT_CHARACTER).trim_end();
    String::from_utf8_lossy(&tail).trim_end().ends_with(shown).then_some(())?;
    file.rewind().ok().map(|()| Box::new(file) as _)
}
