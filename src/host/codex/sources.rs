//! Every configuration layer from which Codex loads hooks.

use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use crate::config::find_project_root;
use crate::host::discovery::{
    ANY_PLUGIN_LAYOUT, SettingsSource, list_entries, list_files, list_option_values,
    list_paths_at_depth, read_plugin_hooks, read_text,
};
use crate::host::managed;
use crate::host::replacement::is_curt_hook;
use crate::platform::get_env_path;

const EVENT: &str = "PostToolUse";
const LAYER_FILES: [&str; 4] =
    ["hooks.json", "config.toml", "managed_config.toml", "requirements.toml"];
/// Codex's copies of the layers that a workspace administrator manages in the cloud.
const CLOUD_CACHES: [&str; 2] = ["cloud-config-bundle-cache.json", "cloud-requirements-cache.json"];

/// `$CODEX_HOME`, or else `~/.codex`.
pub fn get_user_directory() -> Option<PathBuf> {
    get_env_path("CODEX_HOME").or_else(|| Some(std::env::home_dir()?.join(".codex")))
}

/// The number of curt's registrations for a client in `cwd` with `arguments`, or the reason to
/// leave output unchanged. Codex joins the feedback of all hooks, so curt's would restore what a
/// redacting hook removed.
pub fn count_registrations(cwd: &Path, arguments: &[String]) -> Result<usize, String> {
    let home = get_user_directory().ok_or("there is no home directory")?;
    let directories = list_layer_directories(cwd, &home)?;
    let files = directories.iter().flat_map(|path| LAYER_FILES.map(|name| path.join(name)));
    let mut sources =
        files.map(|path| SettingsSource::read(&path)).collect::<Result<Vec<_>, _>>()?;
    sources.extend(read_managed_preferences()?);
    for name in CLOUD_CACHES {
        sources.extend(read_cloud_layers(&home.join(name))?);
    }
    if let Some(source) =
        sources.iter().find(|source| source.settings["features"]["hooks"] == false)
    {
        return Err(source.describe("turns hooks off"));
    }
    sources.extend(parse_overrides(arguments)?);
    // The event names neither the profile nor the subagent's role, so all of them count.
    for path in list_conditional_layers(&home, &directories, &sources)? {
        sources.push(SettingsSource::read(&path)?);
    }
    for plugin in list_paths_at_depth(&home.join("plugins/cache"), 3)? {
        sources.extend(read_plugin_hooks(&plugin, &ANY_PLUGIN_LAYOUT)?.sources);
    }
    let mut count = 0;
    for source in &sources {
        let handlers = source.list_handlers(EVENT, &["Bash"])?;
        if handlers.iter().any(|handler| !is_curt_hook(handler) && handler["async"] != true) {
            return Err(source.describe("has another PostToolUse hook for Bash"));
        }
        count += handlers.into_iter().filter(|handler| is_curt_hook(handler)).count();
    }
    Ok(count)
}

fn list_layer_directories(cwd: &Path, home: &Path) -> Result<Vec<PathBuf>, String> {
    // `project_root_markers` can put the project's root above the repository's.
    let mut projects: Vec<_> = cwd.ancestors().map(Path::to_owned).collect();
    let root = find_project_root(cwd);
    if let Some(checkout) = find_main_checkout(root)? {
        let subdirectories = cwd.strip_prefix(root).unwrap_or(Path::new("")).ancestors();
        projects.extend(subdirectories.map(|subdirectory| checkout.join(subdirectory)));
    }
    projects.retain(|project| Some(project) != std::env::home_dir().as_ref());
    let managed =
        managed::get_directory("/etc/codex", "/etc/codex", r"C:\ProgramData\OpenAI\Codex");
    let mut directories: Vec<_> = projects.iter().map(|project| project.join(".codex")).collect();
    directories.extend([home.to_owned(), managed]);
    directories.sort();
    directories.dedup();
    Ok(directories)
}

/// The checkout that `root` is a linked worktree of. Codex loads that one's hooks.
fn find_main_checkout(root: &Path) -> Result<Option<PathBuf>, String> {
    let link = root.join(".git");
    let text = if link.is_file() { read_text(&link)? } else { String::new() };
    let git_directory = text.strip_prefix("gitdir:").map(|path| root.join(path.trim()));
    let worktrees = git_directory.as_deref().and_then(Path::parent);
    let checkout = worktrees.filter(|path| path.ends_with("worktrees"));
    Ok(checkout.and_then(|path| path.ancestors().nth(2)).map(Path::to_owned))
}

/// The files of all profiles and subagent roles, which apply only when they are selected.
fn list_conditional_layers(
    home: &Path,
    directories: &[PathBuf],
    sources: &[SettingsSource],
) -> Result<Vec<PathBuf>, String> {
    let mut files = list_entries(home)?;
    files.retain(|path| path.to_string_lossy().ends_with(".config.toml"));
    for directory in directories {
        files.extend(list_files(&directory.join("agents"), "toml")?);
    }
    for source in sources {
        let roles = source.settings["agents"].as_object().into_iter().flatten();
        for name in roles.filter_map(|(_, role)| role["config_file"].as_str()) {
            let in_home = name.strip_prefix("~/").zip(std::env::home_dir());
            let relative_to_source = Path::new(&source.origin).with_file_name("").join(name);
            let path = in_home.map_or(relative_to_source, |(rest, home)| home.join(rest));
            if !path.is_file() {
                return Err(source.describe(&format!("names {name}, which is not found")));
            }
            files.push(path);
        }
    }
    Ok(files)
}

/// The `-c key=value` flags. Codex takes a value that is not TOML as a string.
fn parse_overrides(arguments: &[String]) -> Result<Vec<SettingsSource>, String> {
    let mut sources = Vec::new();
    for text in list_option_values(arguments, &["-c", "--config"]) {
        let key = text.split('=').next().unwrap_or(text);
        let origin = format!("the flag `-c {key}`");
        match toml::from_str(text) {
            Ok(settings) => sources.push(SettingsSource { origin, settings }),
            Err(_) if key.contains("hooks") || key.contains("config_file") => {
                return Err(format!("{origin} cannot be parsed"));
            }
            Err(_) => {}
        }
    }
    Ok(sources)
}

/// The layers in a cache of cloud-managed configuration, which has each as TOML in a `contents`.
fn read_cloud_layers(path: &Path) -> Result<Vec<SettingsSource>, String> {
    let cache = SettingsSource::read(path)?;
    let describe_unknown = || cache.describe("has cloud-managed configuration of an unknown shape");
    if !cache.settings.is_null() && !cache.settings["signed_payload"].is_object() {
        return Err(describe_unknown());
    }
    let (mut layers, mut pending) = (Vec::new(), vec![("", &cache.settings)]);
    while let Some((key, value)) = pending.pop() {
        match value {
            Value::String(text) if key == "contents" => {
                let settings = toml::from_str(text).map_err(|_| describe_unknown())?;
                layers.push(SettingsSource { origin: cache.origin.clone(), settings });
            }
            _ if key == "hooks" => return Err(describe_unknown()),
            Value::String(text) if text.contains(EVENT) => return Err(describe_unknown()),
            Value::Array(values) => pending.extend(values.iter().map(|value| (key, value))),
            Value::Object(fields) => {
                pending.extend(fields.iter().map(|(key, value)| (&**key, value)))
            }
            _ => {}
        }
    }
    Ok(layers)
}

/// The layers in macOS configuration profiles, which hold them as TOML in base64.
fn read_managed_preferences() -> Result<Vec<SettingsSource>, String> {
    let decode = |value: &Value| {
        let text: String = value.as_str()?.split_whitespace().collect();
        toml::from_slice(&BASE64_STANDARD.decode(text).ok()?).ok()
    };
    let mut sources = Vec::new();
    for (path, profile) in managed::read_preferences("com.openai.codex")? {
        for key in ["config_toml_base64", "requirements_toml_base64"] {
            let Some(value) = profile.get(key) else { continue };
            let origin = path.display().to_string();
            let settings = decode(value).ok_or(format!("{key} in {origin} cannot be read"))?;
            sources.push(SettingsSource { origin, settings });
        }
    }
    Ok(sources)
}
