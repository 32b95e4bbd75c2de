//! Reads the client's settings. They are used only to find reasons to leave a call unchanged, so
//! curt reads every file that the client might have loaded, and evaluates no permission rule.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::client::get_config_directory;
use super::payload::ModData;
use crate::config::find_project_root;
use crate::host::discovery::list_entries;
use crate::host::replacement::{as_json_list, read_settings};
use crate::host::{hook_command, managed, registration};
use crate::platform::{self, get_env_path};

/// With any of these variables set, the client has a sandbox or settings that no file shows.
const IMPLICIT_SETTINGS_VARIABLES: &[&str] =
    &["CLAUDE_CODE_RESTRICTED", "CLAUDE_CODE_SUBPROCESS_ENV_SCRUB", "CLAUDE_JOB_DIR"];

pub const NOT_ON_WINDOWS: &str = "no line is rewritten on Windows";

/// The result of searching for the plugins that the client may have loaded.
#[derive(Default)]
pub struct PluginSearch {
    pub directories: Vec<PathBuf>,
    /// A directory that may contain more plugins, and that could not be listed.
    pub unlistable_directory: Option<PathBuf>,
}

#[derive(Default)]
pub struct Settings {
    /// In ascending order of precedence.
    pub sources: Vec<(PathBuf, Value)>,
    /// The number of `sources` that are not managed. The managed ones come last.
    unmanaged_count: usize,
    /// The `.claude` directories of the user, the project and `--add-dir`.
    pub directories: Vec<PathBuf>,
    /// The values of `--disallowedTools` and of `--plugin-dir`.
    disallowed_tools: Vec<String>,
    pub plugin_paths: Vec<PathBuf>,
    /// The cached result of `get_plugin_search`.
    pub plugins: OnceCell<PluginSearch>,
    /// A source that the client may have loaded and that curt could not read.
    pub unreadable_source: Option<PathBuf>,
}

impl Settings {
    /// The settings of the client that started this process.
    pub fn load(project: &Path) -> Self {
        let client_pid = std::env::var("CLAUDE_PID").ok().and_then(|pid| pid.parse().ok());
        Self::read_all(project, client_pid.or_else(hook_command::get_client_pid))
    }

    /// The settings of a session that is started with no flags.
    pub fn load_without_flags(project: &Path) -> Self {
        Self::read_all(project, None)
    }

    fn read_all(project: &Path, client_pid: Option<u32>) -> Self {
        let (config, root) = (get_config_directory(), find_project_root(project));
        let projects = [Some(project.to_owned()), Some(root.to_owned()), find_main_checkout(root)];
        let projects = projects.into_iter().flatten().map(|directory| directory.join(".claude"));
        let mut directories: Vec<_> = config.clone().into_iter().chain(projects).collect();
        directories.dedup();
        let mut settings = Self { directories: directories.clone(), ..Self::default() };
        for directory in directories {
            settings.read_file(directory.join("settings.json"));
            settings.read_file(directory.join("settings.local.json"));
        }
        if client_pid.is_some_and(|pid| settings.read_arguments(pid, project).is_none()) {
            settings.unreadable_source = Some("the client's command line".into());
        }
        settings.unmanaged_count = settings.sources.len();
        if settings.read_managed(config).is_none() {
            settings.unreadable_source = Some("the managed settings".into());
        }
        let policy_helper = settings.find_source(|json| !json["policyHelper"].is_null());
        settings.unreadable_source =
            policy_helper.map(Path::to_owned).or(settings.unreadable_source);
        settings
    }

    fn read_file(&mut self, path: PathBuf) {
        match read_settings(&path) {
            Ok(Value::Null) => {}
            Ok(json) => self.sources.push((path, json)),
            Err(_) => self.unreadable_source = Some(path),
        }
    }

    fn read_managed(&mut self, config: Option<PathBuf>) -> Option<()> {
        let directory = managed::get_directory(
            "/etc/claude-code",
            "/Library/Application Support/ClaudeCode",
            r"C:\Program Files\ClaudeCode",
        );
        self.read_file(directory.join("managed-settings.json"));
        let is_json =
            |path: &PathBuf| path.extension().is_some_and(|extension| extension == "json");
        let drop_in_directory = directory.join("managed-settings.d");
        match list_entries(&drop_in_directory) {
            Ok(paths) => paths.into_iter().filter(is_json).for_each(|path| self.read_file(path)),
            Err(_) => self.unreadable_source = Some(drop_in_directory),
        }
        // The client's copy of what an organisation manages from its server.
        self.read_file(config?.join("remote-settings.json"));
        let path_variables =
            ["CLAUDE_CODE_MANAGED_SETTINGS_PATH", "CLAUDE_CODE_REMOTE_SETTINGS_PATH"];
        path_variables.into_iter().filter_map(get_env_path).for_each(|path| self.read_file(path));
        self.sources.extend(managed::read_preferences("com.anthropic.claudecode").ok()?);
        for policy in managed::read_policies("ClaudeCode", "Settings") {
            self.sources.push(("the registry".into(), serde_json::from_str(&policy).ok()?));
        }
        Some(())
    }

    /// `None` if the arguments cannot be read or name settings in a way that curt does not know.
    fn read_arguments(&mut self, client_pid: u32, project: &Path) -> Option<()> {
        let arguments = platform::read_arguments(client_pid)?;
        // A process that sets its title leaves only blanks where its arguments were.
        if arguments[1..].iter().all(String::is_empty) && arguments.last()?.is_empty() {
            return None;
        }
        for (index, argument) in arguments.iter().enumerate() {
            let Some(flag) = argument.strip_prefix("--") else { continue };
            let (flag, inline_value) =
                flag.split_once('=').map_or((flag, None), |(name, value)| (name, Some(value)));
            let following = arguments[index + 1..].iter().map(String::as_str);
            let mut values =
                inline_value.into_iter().chain(following.take_while(|word| !word.starts_with('-')));
            match flag {
                "settings" => match values.next()? {
                    text if text.trim_start().starts_with('{') => {
                        self.sources.push(("--settings".into(), serde_json::from_str(text).ok()?));
                    }
                    // A pipe, as from `<(...)`, has been consumed by the client or would block.
                    path => self.read_file(Some(project.join(path)).filter(|path| path.is_file())?),
                },
                "disallowedTools" | "disallowed-tools" => {
                    self.disallowed_tools.extend(values.map(str::to_owned));
                }
                "plugin-dir" => {
                    self.plugin_paths.extend(values.map(|directory| project.join(directory)))
                }
                "add-dir" => {
                    self.directories
                        .extend(values.map(|directory| project.join(directory).join(".claude")));
                }
                "agents" => {
                    let agents: Value = serde_json::from_str(values.next()?).ok()?;
                    let hooks = agents.as_object()?.values().map(|agent| &agent["hooks"]);
                    let to_source = |hooks| ("--agents".into(), json!({"hooks": hooks}));
                    self.sources.extend(hooks.map(to_source));
                }
                "setting-sources" => {}
                "restricted" | "safe-mode" | "worktree" => return None,
                _ if flag.contains(' ') => {}
                _ if flag.contains("setting") || flag.contains("plugin") => return None,
                _ => {}
            }
        }
        Some(())
    }

    /// The first managed source that is not empty.
    pub fn find_managed_source(&self) -> Option<&Path> {
        let is_empty = |json: &Value| json.as_object().is_none_or(serde_json::Map::is_empty);
        let mut managed = self.sources[self.unmanaged_count..].iter();
        managed.find(|(_, json)| !is_empty(json)).map(|(path, _)| path.as_path())
    }

    /// The first source whose settings satisfy `predicate`.
    pub fn find_source(&self, predicate: impl Fn(&Value) -> bool) -> Option<&Path> {
        self.sources.iter().find(|(_, json)| predicate(json)).map(|(path, _)| path.as_path())
    }

    /// The value with the highest precedence at the JSON `pointer`, and its source.
    pub fn get_effective(&self, pointer: &str) -> Option<(&Path, &Value)> {
        self.sources.iter().rev().find_map(|(path, json)| Some((&**path, json.pointer(pointer)?)))
    }

    /// The value of `bashOutputMaxChars`, if it is set.
    pub fn get_max_chars(&self) -> Option<u64> {
        self.get_effective("/bashOutputMaxChars")?.1.as_u64()
    }

    pub fn has_sandbox(&self) -> bool {
        self.find_source(|json| json["sandbox"]["enabled"] == true).is_some()
    }

    pub fn blocks_outside_reads(&self) -> bool {
        self.find_source(|json| json["permissions"]["blockReadsOutsideWorkingDirectories"] == true)
            .is_some()
    }

    /// The reason why no line may be rewritten in this session. `mod_data` is present if the mod
    /// can query the client, and has the client's merged settings.
    pub fn find_rewrite_blocker(&self, mod_data: Option<&ModData>) -> Option<&'static str> {
        let has_rewriting_hook = |json: &Value| {
            registration::list_hooks(json, "PreToolUse")
                .any(|hook| registration::describe_conflicting_hook(hook).is_some())
        };
        if platform::IS_WINDOWS {
            Some(NOT_ON_WINDOWS)
        } else if mod_data
            .map_or_else(|| self.has_sandbox(), |data| data.sandbox["enabled"] == true)
            || IMPLICIT_SETTINGS_VARIABLES.iter().any(|name| get_env_path(name).is_some())
        {
            Some("the sandbox is on, and decides by the command's text")
        } else if self.find_source(has_rewriting_hook).is_some() {
            Some("another hook rewrites commands; `curt doctor` says how to switch")
        } else if self.find_result_hook("Bash").is_some() {
            Some("another hook may change shell results, and has to see them first")
        } else if mod_data.is_none()
            && (self.list_restrictions().next().is_some()
                || self.blocks_outside_reads()
                || self.find_other_hook("PreToolUse", "Bash").is_some())
        {
            Some("a rule or a hook could judge the guard, and only the mod can ask whether it does")
        } else {
            None
        }
    }

    fn list_restrictions(&self) -> impl Iterator<Item = &str> {
        let lists = self.sources.iter().flat_map(|(_, json)| {
            ["deny", "ask"].into_iter().flat_map(|list| as_json_list(&json["permissions"][list]))
        });
        lists.filter_map(Value::as_str).chain(self.disallowed_tools.iter().map(String::as_str))
    }

    /// Whether a deny or ask rule has a fragment that contains `curt` and occurs in `line`.
    pub fn may_restrict_curt_in(&self, line: &str) -> bool {
        let mut fragments =
            self.list_restrictions().flat_map(|rule| rule.split(['(', ')', '*', ':']));
        fragments.any(|fragment| fragment.contains("curt") && line.contains(fragment.trim()))
    }
}

/// The checkout that a linked worktree belongs to. The client reads its local settings too.
fn find_main_checkout(worktree: &Path) -> Option<PathBuf> {
    let link_path = Some(worktree.join(".git")).filter(|path| path.is_file())?;
    let link = std::fs::read_to_string(link_path).ok()?;
    let git_directory = worktree.join(link.strip_prefix("gitdir:")?.trim());
    Some(
        git_directory
            .ancestors()
            .find(|directory| directory.ends_with(".git"))?
            .parent()?
            .to_owned(),
    )
}
