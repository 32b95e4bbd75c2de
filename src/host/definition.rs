//! The definition of an agent, from which the installer, the hook and `curt doctor` work.

use std::path::{Path, PathBuf};

use super::HookContext;
use super::bridge::{Bridge, StandaloneFile};
use super::hook_command::DEFAULT_HOST_NAME;
use super::self_test::SelfTest;
use crate::limits::Limits;
use crate::store::ledger::Route;

pub struct Host {
    /// The value of `--host`, the name in the ledger, and the command that starts the host.
    pub name: &'static str,
    pub title: &'static str,
    pub supports_windows: bool,
    /// The directory of the user's settings.
    pub get_user_directory: fn() -> Option<PathBuf>,
    /// The directory of a project's settings, relative to the project.
    pub project_directory: &'static str,
    /// The file that registers curt, relative to either directory.
    pub settings_file: &'static str,
    /// The name of the project's uncommitted settings file, if the host has one.
    pub local_file: Option<&'static str>,
    pub install_method: InstallMethod,
    /// Returns the host's output limits under the settings of the given project.
    pub get_limits: fn(&Path) -> Limits,
    /// The routes by which its output reaches curt.
    pub routes: &'static [Route],
    /// What the user has to do once `curt init` has run.
    pub next_step: &'static str,
    /// Returns the response to a hook's payload, if there is one.
    pub handle_hook: fn(&HookContext, payload: &[u8]) -> Option<String>,
    /// Describes how a line would be handled, as pairs of label and text.
    pub explain_line: fn(&HookContext, &ExplainQuery) -> Vec<(&'static str, String)>,
    /// Runs the host-specific checks for the project in the given directory.
    pub inspect_setup: fn(&Path) -> Inspection,
    /// Simulates the host on one of its routes. The error describes the failure.
    pub test_route: fn(&SelfTest, Route) -> anyhow::Result<()>,
}

/// How curt is registered with a host.
pub enum InstallMethod {
    /// Entries in a settings file that also has other settings.
    Hooks(HookSettings),
    /// A file that curt generates entirely.
    File(StandaloneFile),
}

pub struct HookSettings {
    /// Whether the host accepts comments in its settings.
    pub allows_comments: bool,
    /// Whether a hook has a name, which the host shows in place of its command.
    pub has_hook_names: bool,
    pub events: &'static [HookEvent],
    /// curt's code that runs inside the host.
    pub bridge: Option<&'static Bridge>,
}

impl HookSettings {
    /// Whether `event` fires for each tool call, and the bridge normally handles it instead.
    pub fn is_call_hook(&self, event: &HookEvent) -> bool {
        self.bridge.is_some() && event.matcher.is_some()
    }

    /// The events to register.
    pub fn list_events(&self, with_call_hooks: bool) -> Vec<&'static HookEvent> {
        self.events.iter().filter(|event| with_call_hooks || !self.is_call_hook(event)).collect()
    }
}

pub struct HookEvent {
    pub name: &'static str,
    pub matcher: Option<&'static str>,
}

impl HookEvent {
    /// The first tool that the matcher names. SessionStart has none, and is matched on its cause.
    pub fn get_first_tool(&self) -> &'static str {
        let tools = self.matcher.unwrap_or("startup").trim_matches(['^', '$']);
        tools.split('|').next().unwrap_or(tools)
    }
}

pub struct ExplainQuery<'a> {
    pub line: &'a str,
    pub cwd: &'a Path,
    /// The permission mode, where the user named one.
    pub mode: Option<&'a str>,
}

#[derive(Default)]
pub struct Inspection {
    /// The settings file or directory that enables curt's plugin, if there is one.
    pub plugin: Option<PathBuf>,
    /// The setting that keeps tool calls from the host's bridge, so that they need settings hooks.
    pub bridge_restriction: Option<String>,
    /// The settings that disable curt for every call, each with its fix.
    pub blockers: Vec<String>,
    /// The problems that limit what curt can shorten, each with its fix.
    pub problems: Vec<String>,
    /// The routes that cannot work here, each with the reason.
    pub blocked_routes: Vec<(Route, String)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    User,
    Project,
    Local,
}

impl Scope {
    pub const ALL: [Self; 3] = [Self::User, Self::Project, Self::Local];
}

impl Host {
    /// `None` if the host has no such file or the user no home directory.
    pub fn get_settings_path(&self, scope: Scope, project: &Path) -> Option<PathBuf> {
        let (directory, file) = match scope {
            Scope::User => ((self.get_user_directory)()?, self.settings_file),
            Scope::Project => (project.join(self.project_directory), self.settings_file),
            Scope::Local => (project.join(self.project_directory), self.local_file?),
        };
        Some(crate::platform::join_path(&directory, file))
    }

    /// The arguments after `curt` in this host's hook.
    pub fn list_hook_args(&self) -> Vec<&'static str> {
        let flags = ["--host", self.name].into_iter().filter(|_| self.name != DEFAULT_HOST_NAME);
        ["hook"].into_iter().chain(flags).collect()
    }

    /// The flags that select this host and `scope`, each after a space.
    pub fn format_flags(&self, scope: Scope) -> String {
        let scope = match scope {
            Scope::User => "",
            Scope::Project => " --project",
            Scope::Local => " --local",
        };
        if self.name == DEFAULT_HOST_NAME {
            scope.into()
        } else {
            format!(" --host {}{scope}", self.name)
        }
    }
}
