//! Finds curt's registrations with a host, and the defects of each.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::settings_file::SettingsFile;
use crate::host::bridge::{StandaloneFile, find_location, has_contents};
use crate::host::definition::{HookEvent, HookSettings, Host, Inspection, InstallMethod, Scope};
use crate::host::hook_command::HookCommand;
use crate::host::location::{BinaryLocation, is_this_binary, query_binary_path};
use crate::host::registration;
use crate::host::replacement::list_matching_handlers;

#[derive(Default)]
pub struct Installation {
    /// `None` for the plugin.
    pub scope: Option<Scope>,
    /// The file that registers curt.
    pub path: PathBuf,
    pub location: BinaryLocation,
    /// The commands of the hook and of its bridge, in fallback order.
    pub hook_commands: Vec<HookCommand>,
    pub bridge_commands: Vec<HookCommand>,
    /// How it differs from what `curt init` writes.
    pub defect: Option<String>,
    /// Whether the settings have all, or any, of the per-call hooks that replace the bridge.
    pub has_all_call_hooks: bool,
    pub has_any_call_hook: bool,
}

/// The host's files that apply in `project`, each once.
pub fn list_settings_files(host: &Host, project: &Path) -> Vec<(Scope, PathBuf)> {
    let locate = |scope| Some((scope, host.get_settings_path(scope, project)?));
    let mut files: Vec<_> = Scope::ALL.into_iter().filter_map(locate).collect();
    files.dedup_by(|later, earlier| later.1 == earlier.1);
    files
}

/// The registrations with `host` that apply in `project`.
pub fn list_installations(host: &'static Host, project: &Path) -> Vec<Installation> {
    let files = list_settings_files(host, project).into_iter();
    files.filter_map(|(scope, path)| Installation::read(host, scope, path).ok()?).collect()
}

/// Whether the host runs curt in `project`, by its settings or as a plugin.
pub fn is_registered_with(host: &'static Host, project: &Path) -> bool {
    !list_installations(host, project).is_empty() || (host.inspect_setup)(project).plugin.is_some()
}

/// Why the host would not run curt at all in `project`, with the fix.
pub fn find_blocker(host: &'static Host, project: &Path) -> Option<String> {
    let Inspection { plugin, blockers, .. } = (host.inspect_setup)(project);
    let mut installations = list_installations(host, project);
    installations.extend(plugin.map(Installation::from_plugin));
    let fix = format!("Run `curt init{}`", host.format_flags(Scope::User));
    match installations.first() {
        None => Some(format!("curt is not registered with {}. {fix}", host.title)),
        Some(first)
            if !installations
                .iter()
                .any(|installation| installation.resolve_binary().is_some()) =>
        {
            Some(format!("the hook in {} does not find curt. {fix}", first.path.display()))
        }
        _ => blockers.into_iter().next(),
    }
}

/// The problem and its fix, if the bridge cannot handle calls and none of `installations` has
/// per-call settings hooks.
pub fn describe_missing_call_hooks(
    installations: &[Installation],
    inspection: &Inspection,
) -> Option<String> {
    let is_missing = !installations.is_empty()
        && !installations.iter().any(|installation| installation.has_all_call_hooks);
    let cause = inspection.bridge_restriction.as_ref().filter(|_| is_missing)?;
    Some(format!("{cause}, so curt needs a settings hook on each call. Run `curt init`"))
}

impl Installation {
    /// Fails if the host could not read the file.
    pub fn read(host: &'static Host, scope: Scope, path: PathBuf) -> Result<Option<Self>> {
        match &host.install_method {
            InstallMethod::Hooks(hooks) => Self::from_settings(hooks, scope, path),
            InstallMethod::File(file) => Ok(Self::from_standalone_file(host, file, scope, path)),
        }
    }

    /// Claude Code's plugin, which has the commands that a shared settings file gets.
    pub fn from_plugin(path: PathBuf) -> Self {
        let location = BinaryLocation::default();
        let (hook_commands, bridge_commands) = (
            vec![HookCommand::for_current_system(&location, &["hook"])],
            HookCommand::for_bridge(&location, &["hook"]),
        );
        Self { path, location, hook_commands, bridge_commands, ..Self::default() }
    }

    fn from_standalone_file(
        host: &Host,
        file: &StandaloneFile,
        scope: Scope,
        path: PathBuf,
    ) -> Option<Self> {
        let hook_commands = (file.parse_commands)(&std::fs::read_to_string(&path).ok()?);
        let location = find_location(&hook_commands)?;
        let is_current = has_contents(&path, &(file.render)(&location, &host.list_hook_args()));
        let defect = (!is_current).then(|| "is out of date or was edited".to_owned());
        Some(Self { scope: Some(scope), path, location, hook_commands, defect, ..Self::default() })
    }

    fn from_settings(
        hooks: &'static HookSettings,
        scope: Scope,
        path: PathBuf,
    ) -> Result<Option<Self>> {
        let json = SettingsFile::open(hooks, &path)?.parse_json()?;
        let entries =
            hooks.events.iter().flat_map(|event| registration::list_hooks(&json, event.name));
        let Some((command, location)) =
            entries.filter_map(HookCommand::from_settings).find_map(|command| {
                command.parse_location().map(|parsed_location| (command, parsed_location))
            })
        else {
            return Ok(None);
        };
        let is_this_registration = |hook: &&serde_json::Value| {
            hook["async"] != true && registration::parse_location(hook).as_ref() == Some(&location)
        };
        let is_registered = |event: &&HookEvent| {
            list_matching_handlers(&json, event.name, event.get_first_tool())
                .iter()
                .any(is_this_registration)
        };
        let missing = hooks.list_events(false).into_iter().find(|event| !is_registered(event));
        let list_call_events = || hooks.events.iter().filter(|event| hooks.is_call_hook(event));
        let has_all_call_hooks = list_call_events().all(|event| is_registered(&event));
        let has_any_call_hook = list_call_events().any(|event| is_registered(&event));
        let (mut defect, mut bridge_commands) =
            (missing.map(|event| format!("lacks the {} hook", event.name)), Vec::new());
        if let Some(bridge) = hooks.bridge {
            // A project's two settings files share one bridge, which may name curt either way.
            let directory = bridge.get_directory(&path);
            bridge_commands = bridge.read_commands(&directory);
            if !find_location(&bridge_commands).is_some_and(|bridge_location| {
                bridge.list_outdated_files(&directory, &bridge_location).is_empty()
            }) {
                let directory = directory.display();
                defect.get_or_insert(format!(
                    "needs the mod in {directory}, which is missing or out of date"
                ));
            }
        }
        let (scope, hook_commands) = (Some(scope), vec![command]);
        Ok(Some(Self {
            scope,
            path,
            location,
            hook_commands,
            bridge_commands,
            defect,
            has_all_call_hooks,
            has_any_call_hook,
        }))
    }

    /// The binary that the hook runs, after resolving any shim.
    pub fn resolve_binary(&self) -> Option<PathBuf> {
        let search = || {
            self.hook_commands
                .iter()
                .any(HookCommand::has_path_search)
                .then(|| self.location.search_path())?
        };
        let program = self.location.find_existing_binary().or_else(search)?;
        // A cloned project may name any program, so only one that the user has chosen is started.
        let is_user_chosen = self.scope == Some(Scope::User)
            || BinaryLocation::default().search_path().as_ref() == Some(&program);
        if is_this_binary(&program) || !is_user_chosen {
            return Some(program);
        }
        query_binary_path(&program)
            .map(|reported_path| if reported_path.is_file() { reported_path } else { program })
    }
}
