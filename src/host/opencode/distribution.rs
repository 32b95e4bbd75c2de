//! The names and directories in which OpenCode and its fork Kilo differ.

use std::path::{Path, PathBuf};

use crate::host::managed;
use crate::host::plugins::{Plugin, PluginApi, PluginKind, find_configured};
use crate::limits::{Limit, Limits};
use crate::platform::get_env_path;
use crate::store::ledger::Consumer;

pub const OPENCODE_API: PluginApi = PluginApi {
    // The first is a part of version 1's `tool.execute.after`. The second can wrap a tool.
    result_hooks: &["execute.after", "tool.transform"],
    package_prefixes: &["@opencode-ai/", "@opencode/", "@kilocode/"],
};

pub struct Distribution {
    /// The host's name, which is also that of its configuration directories.
    pub name: &'static str,
    /// The prefix of its environment variables.
    variable_prefix: &'static str,
    project_directories: &'static [&'static str],
    /// The names of its settings files, without the extension.
    settings_stems: &'static [&'static str],
}

pub const OPENCODE: Distribution = Distribution {
    name: "opencode",
    variable_prefix: "OPENCODE",
    project_directories: &[".opencode"],
    settings_stems: &["opencode"],
};

pub const KILO: Distribution = Distribution {
    name: "kilo",
    variable_prefix: "KILO",
    project_directories: &[".kilo", ".kilocode"],
    settings_stems: &["kilo", "opencode"],
};

impl Distribution {
    /// By default the host shows the last 50 KB, or 2,000 lines if those are less.
    pub fn get_consumer(&self) -> Consumer {
        let limit = Limit { max_chars: 51_200, truncated_chars: 51_200, budget: Some(4_000) };
        Consumer { host: self.name, limits: Limits::uniform(limit) }
    }

    /// The directory of that name in `$XDG_CONFIG_HOME`, or else in `~/.config`.
    pub fn get_user_directory(&self) -> Option<PathBuf> {
        Some(crate::config::get_xdg_config_home()?.join(self.name))
    }

    pub fn format_variable(&self, suffix: &str) -> String {
        format!("{}_{suffix}", self.variable_prefix)
    }

    /// The plugins that the files for `cwd` configure, in version 1's order. Where that order is
    /// not certain, curt's is listed before the others.
    pub fn list_plugins(&self, cwd: &Path) -> Vec<Plugin> {
        let read_variable = |suffix| get_env_path(&self.format_variable(suffix));
        let find_listed = |path: PathBuf| find_configured(&path, &["plugin", "plugins"]);
        let list_settings = |directory: &Path| -> Vec<PathBuf> {
            let stems = self.settings_stems.iter().map(|stem| directory.join(stem));
            stems
                .flat_map(|stem| ["json", "jsonc"].map(|extension| stem.with_extension(extension)))
                .collect()
        };
        let list_files = |directory: &Path| {
            ["plugins", "plugin"]
                .map(|name| OPENCODE_API.list_directory(&directory.join(name)))
                .into_iter()
        };
        let user_directory = self.get_user_directory().unwrap_or_default();
        let settings = cwd.ancestors().chain([&*user_directory]).flat_map(list_settings);
        let settings =
            settings.chain([user_directory.join("config.json")]).chain(read_variable("CONFIG"));
        let mut plugins: Vec<_> = settings.filter_map(find_listed).collect();
        plugins.extend(list_files(&user_directory).flatten());

        let system_directory = managed::get_directory(
            &format!("/etc/{}", self.name),
            &format!("/Library/Application Support/{}", self.name),
            &format!(r"C:\ProgramData\{}", self.name),
        );
        let parents = cwd.ancestors().map(Path::to_owned).chain(std::env::home_dir());
        let directories = parents
            .flat_map(|parent| self.project_directories.iter().map(move |name| parent.join(name)));
        let mut later_plugins = Vec::new();
        for directory in directories.chain(read_variable("CONFIG_DIR")).chain([system_directory]) {
            later_plugins.extend(list_settings(&directory).into_iter().filter_map(find_listed));
            later_plugins.extend(list_files(&directory).flatten());
        }
        if read_variable("CONFIG_CONTENT")
            .is_some_and(|json| json.to_string_lossy().contains("plugin"))
        {
            later_plugins.push(Plugin::opaque(self.format_variable("CONFIG_CONTENT")));
        }
        later_plugins.sort_by_key(|plugin| plugin.kind != PluginKind::Curt);
        plugins.extend(later_plugins);
        plugins
    }
}
