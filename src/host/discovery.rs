//! Finds a host's other hooks, and fails closed. Each error names a source that is unreadable or
//! has an unknown shape. Such a source may have any hook, so callers leave the output unchanged.

use std::fs::File;
use std::io::{ErrorKind, Read};
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::hook_command;
use super::replacement::{as_json_list, list_matching_handlers, read_settings};
use crate::platform;

/// The files in which a host looks for a plugin's hooks, relative to the plugin's directory.
pub struct PluginLayout {
    pub manifests: &'static [&'static str],
    /// The hook files that are loaded without being named in a manifest.
    pub default_hook_files: &'static [&'static str],
}

/// The layouts of all hosts together, as most hosts also load each other's plugins.
pub const ANY_PLUGIN_LAYOUT: PluginLayout = PluginLayout {
    manifests: &[
        "plugin.json",
        "qwen-extension.json",
        ".claude-plugin/plugin.json",
        ".codex-plugin/plugin.json",
        ".cursor-plugin/plugin.json",
        ".github/plugin/plugin.json",
        ".plugin/plugin.json",
        ".qwen-plugin/plugin.json",
    ],
    default_hook_files: &["hooks/hooks.json", "hooks.json"],
};
/// How much of a Markdown file is searched for the end of its front matter.
const MAX_FRONT_MATTER_BYTES: usize = 16 << 10;
/// Deeper nesting is treated as a cycle of symbolic links.
const MAX_DEPTH: usize = 8;

/// Settings that may register hooks.
pub struct SettingsSource {
    /// The file or flag that they come from, for messages.
    pub origin: String,
    /// An object, or null for a missing file.
    pub settings: Value,
}

impl SettingsSource {
    pub fn read(path: &Path) -> Result<Self, String> {
        let settings = if is_present(path)? { read_settings(path)? } else { Value::Null };
        let source = Self { origin: path.display().to_string(), settings };
        let is_known = source.settings.is_object() || source.settings.is_null();
        if is_known { Ok(source) } else { Err(source.describe("is not an object")) }
    }

    /// A message that starts with the origin and continues with `predicate`.
    pub fn describe(&self, predicate: &str) -> String {
        format!("{} {predicate}", self.origin)
    }

    /// The handlers that `event` may start for a tool with these `tool_names`, each listed once.
    pub fn list_handlers(&self, event: &str, tool_names: &[&str]) -> Result<Vec<&Value>, String> {
        if !has_known_shape(&self.settings["hooks"], event) {
            return Err(self.describe(&format!("has {event} hooks of an unknown shape")));
        }
        let mut matching: Vec<&Value> = Vec::new();
        for handler in
            tool_names.iter().flat_map(|tool| list_matching_handlers(&self.settings, event, tool))
        {
            if !matching.iter().any(|listed| std::ptr::eq(*listed, handler)) {
                matching.push(handler);
            }
        }
        Ok(matching)
    }
}

/// Whether `hooks` lists `event`, if at all, under that exact name and as matcher groups.
fn has_known_shape(hooks: &Value, event: &str) -> bool {
    let is_group = |group: &Value| {
        group["hooks"].is_array() && (group["matcher"].is_null() || group["matcher"].is_string())
    };
    let is_known = |(name, groups): (&String, &Value)| {
        !is_same_event(name, event)
            || (name == event && groups.as_array().is_some_and(|list| list.iter().all(is_group)))
    };
    hooks.is_null() || hooks.as_object().is_some_and(|events| events.iter().all(is_known))
}

/// Whether `name` is `event` in any of the spellings `PostToolUse`, `postToolUse`, `post_tool_use`.
pub fn is_same_event(name: &str, event: &str) -> bool {
    name.replace(['_', '-'], "").eq_ignore_ascii_case(event)
}

fn describe_io_error(path: &Path, error: &std::io::Error) -> String {
    format!("{} cannot be read: {error}", path.display())
}

/// `Ok(None)` where `result` failed only because `path` does not exist.
fn allow_missing<T>(path: &Path, result: std::io::Result<T>) -> Result<Option<T>, String> {
    match result {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(None)
        }
        result => result.map(Some).map_err(|error| describe_io_error(path, &error)),
    }
}

/// Unlike `Path::exists`, this does not take an inaccessible path for a missing one.
pub fn is_present(path: &Path) -> Result<bool, String> {
    Ok(allow_missing(path, path.metadata())?.is_some())
}

/// The text of a file, which is empty if the file is missing.
pub fn read_text(path: &Path) -> Result<String, String> {
    let bytes = allow_missing(path, std::fs::read(path))?.unwrap_or_default();
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// The YAML front matter of a Markdown file, which is empty if the file is missing or has none.
/// Fails if it does not end within `MAX_FRONT_MATTER_BYTES`.
pub fn read_front_matter(path: &Path) -> Result<String, String> {
    let mut head = Vec::new();
    let read_head = |file: File| file.take(MAX_FRONT_MATTER_BYTES as u64).read_to_end(&mut head);
    allow_missing(path, File::open(path).and_then(read_head))?;
    let text = String::from_utf8_lossy(&head);
    let body = text.trim_start_matches('\u{feff}').trim_start().strip_prefix("---");
    let Some(body) = body else { return Ok(String::new()) };
    match body.split_once("\n---") {
        Some((front_matter, _)) => Ok(front_matter.to_owned()),
        None if head.len() < MAX_FRONT_MATTER_BYTES => Ok(body.to_owned()),
        None => Err(format!(
            "{} has over {MAX_FRONT_MATTER_BYTES} bytes of front matter",
            path.display()
        )),
    }
}

/// The sorted entries of `directory`. There are none if it is missing or is a file.
pub fn list_entries(directory: &Path) -> Result<Vec<PathBuf>, String> {
    let entries = allow_missing(directory, std::fs::read_dir(directory))?.into_iter().flatten();
    let paths: Result<Vec<_>, _> = entries.map(|entry| entry.map(|entry| entry.path())).collect();
    let mut paths = paths.map_err(|error| describe_io_error(directory, &error))?;
    paths.sort();
    Ok(paths)
}

/// The paths exactly `depth` levels below `directory`.
pub fn list_paths_at_depth(directory: &Path, depth: usize) -> Result<Vec<PathBuf>, String> {
    (0..depth).try_fold(vec![directory.to_owned()], |parents, _| {
        let entries: Result<Vec<_>, _> = parents.iter().map(|path| list_entries(path)).collect();
        Ok(entries?.concat())
    })
}

/// `path` itself and the paths at any depth below it, as far as they have this `extension`.
pub fn list_files(path: &Path, extension: &str) -> Result<Vec<PathBuf>, String> {
    let (mut files, mut level) = (Vec::new(), vec![path.to_owned()]);
    for _ in 0..MAX_DEPTH {
        let (matching, others): (Vec<_>, Vec<_>) =
            level.into_iter().partition(|path| path.extension() == Some(extension.as_ref()));
        files.extend(matching);
        level =
            others.iter().map(|path| list_entries(path)).collect::<Result<Vec<_>, _>>()?.concat();
    }
    match level.first() {
        Some(path) => Err(format!("{} is nested too deeply to be searched", path.display())),
        None => Ok(files),
    }
}

/// The extensions installed in `directory`, and the targets of those that `metadata_file` marks as
/// links.
pub fn list_extensions(directory: &Path, metadata_file: &str) -> Result<Vec<PathBuf>, String> {
    let mut extensions = Vec::new();
    for extension in list_entries(directory)? {
        let metadata = SettingsSource::read(&extension.join(metadata_file))?;
        if metadata.settings["type"] == "link" {
            let target = metadata.settings["source"].as_str();
            extensions.push(target.ok_or_else(|| metadata.describe("has no `source`"))?.into());
        }
        extensions.push(extension);
    }
    Ok(extensions)
}

/// The hooks and mods that a plugin declares.
#[derive(Default)]
pub struct PluginHooks {
    /// Each has its events under `hooks`.
    pub sources: Vec<SettingsSource>,
    /// The files listed under `modules`. `None` for an entry that is not a path.
    pub modules: Vec<Option<PathBuf>>,
}

impl PluginHooks {
    /// Adds `source`, whose `modules` are relative to `base_directory`.
    fn add_source(&mut self, mut source: SettingsSource, base_directory: &Path) {
        let settings = &mut source.settings;
        let names = as_json_list(&settings["modules"]).iter();
        self.modules.extend(names.map(|name| Some(base_directory.join(name.as_str()?))));
        if settings.get("hooks").is_none() {
            *settings = json!({"hooks": settings.take()});
        }
        self.sources.push(source);
    }

    fn add_file(&mut self, path: &Path) -> Result<(), String> {
        let source = SettingsSource::read(path)?;
        if !source.settings.is_null() {
            self.add_source(source, &path.with_file_name(""));
        }
        Ok(())
    }
}

/// Reads the plugin in `directory`: the default hook files of `layout`, and whatever a manifest's
/// `hooks` names or contains inline.
pub fn read_plugin_hooks(directory: &Path, layout: &PluginLayout) -> Result<PluginHooks, String> {
    let mut hooks = PluginHooks::default();
    for name in layout.default_hook_files {
        hooks.add_file(&platform::join_path(directory, name))?;
    }
    for name in layout.manifests {
        let manifest = SettingsSource::read(&platform::join_path(directory, name))?;
        // A portable manifest has one section for each host under `extensions`.
        let sections = manifest.settings["extensions"].as_object().into_iter().flatten();
        let sections = sections.map(|(_, section)| section).chain([&manifest.settings]);
        for declaration in sections.flat_map(|section| as_json_list(&section["hooks"])) {
            match declaration {
                Value::Object(_) => {
                    let (origin, settings) = (manifest.origin.clone(), declaration.clone());
                    hooks.add_source(SettingsSource { origin, settings }, directory);
                }
                Value::String(file) if directory.join(file).is_file() => {
                    hooks
                        .add_file(&platform::join_path(directory, file.trim_start_matches("./")))?;
                }
                _ => return Err(manifest.describe("declares `hooks` that cannot be read")),
            }
        }
    }
    Ok(hooks)
}

/// The command line of the host that started this hook.
pub fn read_client_arguments() -> Result<Vec<String>, String> {
    let read =
        |pid| platform::read_arguments(pid).or_else(|| platform::read_arguments_with_pgrep(pid));
    // The parent is a shell, and not the host, if it did not `exec` a hand-written hook.
    let is_hook_shell = |arguments: &[String]| {
        let command = arguments.iter().take(3).position(|word| word == "-c" || word == "-lc");
        let is_shell = arguments.first().is_some_and(|program| program.ends_with("sh"));
        is_shell
            && command.is_some_and(|index| arguments[index..].join(" ").contains(" hook --host"))
    };
    let arguments = hook_command::get_client_pid().and_then(|pid| match read(pid)? {
        arguments if is_hook_shell(&arguments) => read(platform::find_parent_id(pid)?),
        arguments => Some(arguments),
    });
    arguments.ok_or_else(|| "the agent's command line cannot be read".to_owned())
}

/// The values of the options with these `names`, as `--name value`, `--name=value` or `-nvalue`.
pub fn list_option_values<'a>(arguments: &'a [String], names: &[&str]) -> Vec<&'a str> {
    let find_value = |index: usize, name: &str| match arguments[index].strip_prefix(name)? {
        "" => arguments.get(index + 1).map(String::as_str),
        rest => rest.strip_prefix('=').or((!name.starts_with("--")).then_some(rest)),
    };
    let indices = 0..arguments.len();
    indices.filter_map(|index| names.iter().find_map(|name| find_value(index, name))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn option_values_are_found_in_every_syntax() {
        let arguments = "codex -c a=1 -cb=2 -c=c=3 --config d=4 --config=e=5 --configure f -c";
        let arguments: Vec<_> = arguments.split(' ').map(str::to_owned).collect();
        let expected = ["a=1", "b=2", "c=3", "d=4", "e=5"];
        assert_eq!(list_option_values(&arguments, &["-c", "--config"]), expected);
    }

    #[test]
    fn front_matter_must_end_within_the_read_limit() {
        let directory = tempfile::tempdir().unwrap();
        let (path, padding) = (directory.path().join("a.md"), "x".repeat(MAX_FRONT_MATTER_BYTES));
        assert_eq!(read_front_matter(&path).unwrap(), "");
        std::fs::write(&path, format!("---\nname: a\n---\n{padding}")).unwrap();
        assert_eq!(read_front_matter(&path).unwrap(), "\nname: a");
        std::fs::write(&path, format!("---\nname: {padding}\nhooks: {{}}\n---\n")).unwrap();
        assert!(read_front_matter(&path).is_err());
    }

    #[test]
    fn plugin_modules_are_relative_to_the_declaring_file() {
        let directory = tempfile::tempdir().unwrap();
        let plugin = directory.path();
        std::fs::create_dir(plugin.join("hooks")).unwrap();
        std::fs::write(plugin.join("hooks/hooks.json"), r#"{"modules": ["a.js", 1]}"#).unwrap();
        std::fs::write(plugin.join("plugin.json"), r#"{"hooks": {"modules": "b.js"}}"#).unwrap();
        let expected = [Some(plugin.join("hooks/a.js")), None, Some(plugin.join("b.js"))];
        assert_eq!(read_plugin_hooks(plugin, &ANY_PLUGIN_LAYOUT).unwrap().modules, expected);
    }
}
