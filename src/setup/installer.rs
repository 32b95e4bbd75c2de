//! Registers curt with a host in one scope, and unregisters it. A registration is either hooks with
//! an optional bridge, or a standalone file.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::git_exclude::{self, GitExclusion};
use super::installation::{self, Installation};
use super::settings_file::SettingsFile;
use crate::host::bridge::{Bridge, has_contents};
use crate::host::definition::{HookEvent, HookSettings, Host, InstallMethod, Scope};
use crate::host::hook_command::{DEFAULT_HOST_NAME, HookCommand};
use crate::host::location::BinaryLocation;
use crate::platform::IS_WINDOWS;

pub struct Installer<'a> {
    pub host: &'static Host,
    pub scope: Scope,
    pub project: &'a Path,
    pub dry_run: bool,
    /// Whether to register the per-call hooks even if no setting restricts the bridge.
    pub forces_call_hooks: bool,
}

impl Installer<'_> {
    pub fn get_settings_path(&self) -> Result<PathBuf> {
        self.host.get_settings_path(self.scope, self.project).with_context(|| match self.scope {
            Scope::User => "there is no home directory".to_owned(),
            _ => format!("{} has no local settings; use --project", self.host.title),
        })
    }

    /// The hook command for the settings file.
    pub fn get_hook_command(&self, location: &BinaryLocation) -> HookCommand {
        // On Windows, only Claude Code is known to run a hook's line in Git Bash or PowerShell.
        let is_portable = self.scope != Scope::User
            && matches!(self.host.install_method, InstallMethod::Hooks(_))
            && (!IS_WINDOWS || self.host.name == DEFAULT_HOST_NAME);
        let create =
            if is_portable { HookCommand::for_any_shell } else { HookCommand::for_current_system };
        create(location, &self.host.list_hook_args())
    }

    /// The events that need a settings hook on this machine.
    pub fn list_events(&self, hooks: &HookSettings) -> Vec<&'static HookEvent> {
        let is_restricted = || (self.host.inspect_setup)(self.project).bridge_restriction.is_some();
        hooks.list_events(self.forces_call_hooks || is_restricted())
    }

    /// Returns whether any file changes, as do `update_location` and `unregister`.
    pub fn register(&self, location: &BinaryLocation) -> Result<bool> {
        let (args, path) = (self.host.list_hook_args(), self.get_settings_path()?);
        match &self.host.install_method {
            InstallMethod::Hooks(hooks) => {
                if let Some(file) = self.get_local_file() {
                    git_exclude::ensure_untracked(self.project, &file)?;
                }
                let is_changed = self.edit_settings(hooks, |file| {
                    file.add_hooks(&self.get_hook_command(location), &self.list_events(hooks))
                })?;
                Ok(self.set_git_exclusion(true)? | self.write_bridge(location)? | is_changed)
            }
            InstallMethod::File(file) => {
                let is_writable = !path.exists() || self.has_standalone_file()?;
                ensure!(
                    is_writable,
                    "{} is not curt's own. Move it, then run this again",
                    path.display()
                );
                let text = (file.render)(location, &args);
                let is_changed = !has_contents(&path, &text);
                if is_changed && !self.dry_run {
                    let creation = fs::create_dir_all(path.parent().unwrap_or(&path));
                    creation
                        .and_then(|()| fs::write(&path, text))
                        .with_context(|| path.display().to_string())?;
                }
                Ok(is_changed)
            }
        }
    }

    /// Changes the existing hooks to use `location`, and adds none.
    pub fn update_location(&self, location: &BinaryLocation) -> Result<bool> {
        let InstallMethod::Hooks(hooks) = &self.host.install_method else { return Ok(false) };
        self.edit_settings(hooks, |file| file.update_command(&self.get_hook_command(location)))
    }

    pub fn write_bridge(&self, location: &BinaryLocation) -> Result<bool> {
        let Some((bridge, directory)) = self.find_bridge()? else { return Ok(false) };
        // A bridge that the project shares must not get a path of this machine.
        let is_owned_by_project = self.scope == Scope::Local
            && self.has_sibling_registration()
            && bridge.is_installed_in(&directory);
        Ok(!is_owned_by_project
            && bridge.write(&directory, location, self.scope == Scope::Project, self.dry_run)?)
    }

    pub fn unregister(&self) -> Result<bool> {
        let InstallMethod::Hooks(hooks) = &self.host.install_method else {
            return self.remove_standalone_file();
        };
        let mut is_changed = false;
        if let Some((bridge, directory)) =
            self.find_bridge()?.filter(|_| !self.has_sibling_registration())
        {
            is_changed = bridge.remove(&directory, self.dry_run)?;
        }
        Ok(self.edit_settings(hooks, SettingsFile::remove_hooks)?
            | self.set_git_exclusion(false)?
            | is_changed)
    }

    /// The settings file relative to the project's root, if `scope` is `Local`.
    fn get_local_file(&self) -> Option<String> {
        let file = self.host.local_file.filter(|_| self.scope == Scope::Local)?;
        Some(format!("{}/{file}", self.host.project_directory))
    }

    fn set_git_exclusion(&self, is_excluded: bool) -> Result<bool> {
        let exclusion =
            self.get_local_file().and_then(|file| GitExclusion::for_file(self.project, &file));
        exclusion.map_or(Ok(false), |exclusion| exclusion.set_excluded(is_excluded, self.dry_run))
    }

    fn has_standalone_file(&self) -> Result<bool> {
        Ok(Installation::read(self.host, self.scope, self.get_settings_path()?)?.is_some())
    }

    fn remove_standalone_file(&self) -> Result<bool> {
        let (is_installed, path) = (self.has_standalone_file()?, self.get_settings_path()?);
        if is_installed && !self.dry_run {
            fs::remove_file(&path).with_context(|| path.display().to_string())?;
            // Also remove the two parent directories if they are now empty.
            let _ = path.ancestors().skip(1).take(2).try_for_each(fs::remove_dir);
        }
        Ok(is_installed)
    }

    pub fn find_bridge(&self) -> Result<Option<(&'static Bridge, PathBuf)>> {
        let InstallMethod::Hooks(HookSettings { bridge: Some(bridge), .. }) =
            self.host.install_method
        else {
            return Ok(None);
        };
        Ok(Some((bridge, bridge.get_directory(&self.get_settings_path()?))))
    }

    /// Whether curt is also registered in the other settings file of the same directory.
    fn has_sibling_registration(&self) -> bool {
        let Ok(settings_path) = self.get_settings_path() else { return false };
        let mut installations =
            installation::list_installations(self.host, self.project).into_iter();
        installations.any(|Installation { path, .. }| {
            path != settings_path && path.parent() == settings_path.parent()
        })
    }

    fn edit_settings(
        &self,
        hooks: &'static HookSettings,
        change: impl FnOnce(&mut SettingsFile) -> Result<()>,
    ) -> Result<bool> {
        let path = self.get_settings_path()?;
        let is_changed = SettingsFile::open(hooks, &path).and_then(|mut file| {
            change(&mut file)?;
            if file.is_changed() && !self.dry_run {
                file.save()?;
            }
            Ok(file.is_changed())
        });
        is_changed.with_context(|| format!("{} is left as it was", path.display()))
    }
}
