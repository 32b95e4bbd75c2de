//! Finds the client's plugins, and determines whether it loads curt's mod.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::client::{MOD, get_config_directory};
use super::settings::{PluginSearch, Settings};
use crate::host::discovery::{
    PluginHooks, PluginLayout, is_present, list_paths_at_depth, read_plugin_hooks,
};
use crate::host::replacement::{as_json_list, read_settings};
use crate::platform::get_env_path;

const MANIFEST: &str = ".claude-plugin/plugin.json";
const PLUGIN_LAYOUT: PluginLayout =
    PluginLayout { manifests: &[MANIFEST], default_hook_files: &["hooks/hooks.json"] };

/// The hooks and mods of `plugin`. `None` if they cannot be read, as in an archive.
pub fn read_hooks(plugin: &Path) -> Option<PluginHooks> {
    let is_archive = plugin.extension().is_some_and(|extension| extension == "zip");
    (!is_archive).then(|| read_plugin_hooks(plugin, &PLUGIN_LAYOUT).ok())?
}

pub fn is_curt_plugin(plugin: &Path) -> bool {
    read_settings(&plugin.join(MANIFEST)).is_ok_and(|manifest| manifest["name"] == "curt")
}

/// The directories in which the client keeps marketplaces and installed plugins.
pub fn list_plugin_roots() -> impl Iterator<Item = PathBuf> {
    let default_root = get_config_directory().map(|directory| directory.join("plugins"));
    let root_variables = ["CLAUDE_CODE_PLUGIN_CACHE_DIR", "CLAUDE_CODE_PLUGIN_SEED_DIR"];
    default_root.into_iter().chain(root_variables.into_iter().flat_map(split_path_variable))
}

fn split_path_variable(name: &str) -> Vec<PathBuf> {
    get_env_path(name).iter().flat_map(std::env::split_paths).collect()
}

impl Settings {
    /// The name and marketplace of each plugin that any source enables.
    pub fn list_enabled_plugins(&self) -> impl Iterator<Item = (&str, &str)> {
        let plugin_maps =
            self.sources.iter().flat_map(|(_, json)| json["enabledPlugins"].as_object());
        let enabled = plugin_maps.flatten().filter(|(_, enabled)| **enabled != false);
        enabled.filter_map(|(id, _)| id.rsplit_once('@'))
    }

    /// The directories of the plugins that the client may have loaded.
    pub fn list_plugins(&self) -> &[PathBuf] {
        &self.get_plugin_search().directories
    }

    /// A settings source or plugin directory that could not be read, and so may have any hook.
    pub fn find_unreadable_source(&self) -> Option<PathBuf> {
        self.unreadable_source
            .clone()
            .or_else(|| self.get_plugin_search().unlistable_directory.clone())
    }

    fn get_plugin_search(&self) -> &PluginSearch {
        self.plugins.get_or_init(|| self.search_plugins())
    }

    fn search_plugins(&self) -> PluginSearch {
        let (mut plugins, mut unlistable_directory) = (Vec::new(), None);
        let mut list_paths = |directory: PathBuf, depth| {
            list_paths_at_depth(&directory, depth).unwrap_or_else(|_| {
                unlistable_directory = Some(directory);
                Vec::new()
            })
        };
        for root in list_plugin_roots().filter(|root| is_present(root) != Ok(false)) {
            let records = read_settings(&root.join("installed_plugins.json")).unwrap_or_default();
            for (name, marketplace) in self.list_enabled_plugins() {
                plugins.extend(list_paths(root.join("cache").join(marketplace).join(name), 1));
                let installs = as_json_list(&records["plugins"][format!("{name}@{marketplace}")]);
                let paths = installs.iter().filter_map(|record| record["installPath"].as_str());
                plugins.extend(paths.map(PathBuf::from));
            }
            plugins.extend((1..=2).flat_map(|depth| list_paths(root.join("synced"), depth)));
        }
        for directory in &self.directories {
            plugins.extend(list_paths(directory.join("skills"), 1));
        }
        let variable_paths = split_path_variable("CLAUDE_CODE_PLUGIN_DIRS");
        for path in variable_paths.into_iter().chain(self.plugin_paths.iter().cloned()) {
            // A path from a flag or a variable may contain several plugins.
            let children = list_paths(path.clone(), 1).into_iter();
            plugins.extend(children.filter(|child| is_present(&child.join(MANIFEST)) != Ok(false)));
            plugins.push(path);
        }
        plugins.sort();
        plugins.dedup();
        PluginSearch { directories: plugins, unlistable_directory }
    }

    /// The directories of curt's plugin, from a marketplace or a flag. `curt init` writes none.
    pub fn list_curt_plugins(&self) -> impl Iterator<Item = PathBuf> {
        self.list_plugins()
            .iter()
            .filter(|directory| is_curt_plugin(directory) && !MOD.is_installed_in(directory))
            .cloned()
    }

    /// The settings file that enables curt's plugin, or else the directory that it is loaded from.
    pub fn find_curt_plugin(&self) -> Option<PathBuf> {
        let plugin_maps =
            self.sources.iter().flat_map(|(_, json)| json["enabledPlugins"].as_object());
        let ids = plugin_maps.flat_map(|plugins| plugins.keys());
        let ids: Vec<_> =
            ids.filter(|id| id.starts_with("curt@") && *id != "curt@skills-dir").collect();
        let mut effective_values =
            ids.iter().filter_map(|id| self.get_effective(&format!("/enabledPlugins/{id}")));
        match effective_values.find(|(_, enabled)| **enabled == true) {
            Some((path, _)) => Some(path.to_owned()),
            None => self.list_curt_plugins().next().filter(|_| ids.is_empty()),
        }
    }

    /// Why the client would not load the mod.
    pub fn explain_missing_mod(&self) -> Option<String> {
        let is_installed = self.find_curt_plugin().is_some()
            || self
                .directories
                .iter()
                .any(|directory| MOD.is_installed_in(&directory.join(MOD.directory)));
        self.find_mod_disabler().or((!is_installed).then(|| "the mod is not installed".into()))
    }

    /// The setting that keeps the client from loading the mod.
    fn find_mod_disabler(&self) -> Option<String> {
        let forbids_user_mods = |json: &Value| {
            let security_config = &json["pluginConfigs"]["cc-plugin-sec-default@builtin"];
            security_config["options"]["allowManagedModsOnly"] == true
        };
        let disables_mod = |json: &Value| json["enabledPlugins"]["curt@skills-dir"] == false;
        let forbidden =
            self.find_source(forbids_user_mods).map(|path| (path, "allows only managed mods"));
        let disabler =
            forbidden.or_else(|| Some((self.find_source(disables_mod)?, "disables the mod")));
        disabler.map(|(path, effect)| format!("{} {effect}", path.display()))
    }

    /// The setting that keeps PreToolUse and PostToolUse from the mod. Under managed settings a
    /// user's mod sees only the rows of the conversation.
    pub fn find_mod_restriction(&self) -> Option<String> {
        let describe = |path: &Path| format!("{} puts the client under management", path.display());
        self.find_mod_disabler().or_else(|| self.find_managed_source().map(describe))
    }
}
