//! Finds hooks and mods other than curt's. An unreadable source counts as a hook.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::plugins::{is_curt_plugin, list_plugin_roots, read_hooks};
use super::settings::Settings;
use crate::host::discovery::{list_entries, list_files, read_front_matter};
use crate::host::replacement::{
    as_json_list, is_curt_hook, list_matching_handlers, matches_tool, read_settings,
};

/// The events in which a mod can change a shell call's result.
const RESULT_EVENTS: [&str; 4] = ["tool.call", "tool.run", "PostToolUse", "session.append"];
/// Text by which a mod could subscribe to events without naming them: a glob or a negation in an
/// event's name, or an import of another file.
const INDIRECT_SUBSCRIPTIONS: [&str; 12] =
    ["*\"", "*'", "*`", "\"!", "'!", "`!", "\"./", "'./", "`./", "\"../", "'../", "`../"];

impl Settings {
    /// The source of another hook or mod that may change the result of a passing `tool` call.
    pub fn find_result_hook(&self, tool: &str) -> Option<PathBuf> {
        self.find_other_hook("PostToolUse", tool).or_else(|| self.find_result_mod())
    }

    /// The source of another mod that may change results. No settings hook can change a failure.
    pub fn find_result_mod(&self) -> Option<PathBuf> {
        self.find_other_mod(may_handle_results)
    }

    pub fn has_other_mod(&self) -> bool {
        self.find_other_mod(|_| true).is_some()
    }

    /// The source of a mod, other than curt's, with a module file that passes `predicate`.
    fn find_other_mod(&self, predicate: fn(&Path) -> bool) -> Option<PathBuf> {
        let has_module = |plugin: &&PathBuf| {
            let Some(hooks) = read_hooks(plugin) else { return true };
            hooks.modules.into_iter().any(|path| path.is_none_or(|path| predicate(&path)))
        };
        let mut others = self.list_plugins().iter().filter(|plugin| !is_curt_plugin(plugin));
        self.find_unreadable_source().or_else(|| others.find(has_module).cloned())
    }

    /// The source of another settings hook that `event` may start for `tool`.
    pub fn find_other_hook(&self, event: &str, tool: &str) -> Option<PathBuf> {
        let has_hook = |json: &Value| {
            // The client ignores the output of an asynchronous hook.
            list_matching_handlers(json, event, tool)
                .iter()
                .any(|hook| !is_curt_hook(hook) && hook["async"] != true)
        };
        let plugin_has_hook = |plugin: &&PathBuf| {
            read_hooks(plugin)
                .is_none_or(|hooks| hooks.sources.iter().any(|source| has_hook(&source.settings)))
        };
        let plugins = self.list_plugins();
        let mut directories = self.directories.iter().chain(plugins);
        self.find_unreadable_source()
            .or_else(|| self.find_source(has_hook).map(Path::to_owned))
            .or_else(|| plugins.iter().find(plugin_has_hook).cloned())
            .or_else(|| self.find_marketplace_hook(event))
            .or_else(|| directories.find_map(|path| find_front_matter_hook(path, event, tool)))
    }

    /// Whether an SDK program started the client. Its hooks are in no file.
    pub fn may_have_sdk_hooks(&self) -> bool {
        let entry_point = std::env::var("CLAUDE_CODE_ENTRYPOINT").unwrap_or_default();
        entry_point.starts_with("sdk-") && entry_point != "sdk-cli"
    }

    /// A marketplace that defines a hook for `event` in the entry of an enabled plugin.
    fn find_marketplace_hook(&self, event: &str) -> Option<PathBuf> {
        let enabled: Vec<_> = self.list_enabled_plugins().collect();
        let mut marketplaces: Vec<_> =
            enabled.iter().map(|(_, marketplace)| *marketplace).collect();
        marketplaces.sort_unstable();
        marketplaces.dedup();
        let has_hook = |path: &PathBuf| {
            // A catalogue can be large, so it is parsed only if it has such a key.
            let Ok(text) = std::fs::read_to_string(path) else { return path.exists() };
            let is_match = |entry: &Value| {
                enabled.iter().any(|(name, _)| entry["name"] == *name)
                    && entry["hooks"].to_string().contains(event)
            };
            text.contains(&format!("\"{event}\""))
                && read_settings(path)
                    .map_or(true, |json| as_json_list(&json["plugins"]).iter().any(is_match))
        };
        let roots: Vec<_> = list_plugin_roots().collect();
        let directories = marketplaces
            .iter()
            .flat_map(|name| roots.iter().map(move |root| root.join("marketplaces").join(name)));
        directories
            .map(|directory| directory.join(".claude-plugin/marketplace.json"))
            .find(has_hook)
    }
}

/// The client loads a module only if it spells its events as literals.
fn may_handle_results(module: &Path) -> bool {
    std::fs::read_to_string(module).map_or(true, |source| {
        RESULT_EVENTS.iter().chain(&INDIRECT_SUBSCRIPTIONS).any(|text| source.contains(text))
    })
}

/// The skill, agent or command file in `directory`, a `.claude` directory or a plugin, that may
/// have an `event` hook for `tool`. If a subdirectory cannot be listed, its path is returned.
fn find_front_matter_hook(directory: &Path, event: &str, tool: &str) -> Option<PathBuf> {
    let may_have_hook = |path: &PathBuf| {
        read_front_matter(path).map_or(true, |text| front_matter_has_hook(&text, event, tool))
    };
    ["skills", "agents", "commands"].into_iter().find_map(|name| {
        let subdirectory = directory.join(name);
        let files = match name {
            "skills" => list_entries(&subdirectory)
                .map(|skills| skills.iter().map(|skill| skill.join("SKILL.md")).collect()),
            _ => list_files(&subdirectory, "md"),
        };
        files.map_or(Some(subdirectory), |files| files.into_iter().find(may_have_hook))
    })
}

/// Whether the YAML `front_matter` names `event` and may have a group that matches `tool`.
fn front_matter_has_hook(front_matter: &str, event: &str, tool: &str) -> bool {
    let matchers = front_matter.lines().filter_map(|line| line.split_once("matcher:"));
    let matchers: Vec<_> =
        matchers.map(|(_, value)| value.trim().trim_matches(['"', '\''])).collect();
    // Each group has a `hooks` key, below the one at the top level.
    let each_group_has_matcher = front_matter.matches("hooks:").count() == matchers.len() + 1;
    front_matter.contains(&format!("{event}:"))
        && (!each_group_has_matcher || matchers.iter().any(|matcher| matches_tool(matcher, tool)))
        || front_matter.contains(&format!("\"{event}\""))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unsearchable_directory_counts_as_a_hook() {
        let directory = tempfile::tempdir().unwrap();
        let find_hook = || find_front_matter_hook(directory.path(), "PostToolUse", "Bash");
        let agents = directory.path().join("agents");
        std::fs::create_dir_all(agents.join("a/b")).unwrap();
        assert_eq!(find_hook(), None);
        std::fs::create_dir_all(agents.join("a/".repeat(10))).unwrap();
        assert_eq!(find_hook(), Some(agents));
    }
}
