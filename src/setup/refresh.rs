//! Updates the Claude Code installation to match this binary, at the start of a session.

use std::path::Path;

use super::installation::{self, Installation};
use super::installer::Installer;
use crate::config;
use crate::engine::hash;
use crate::host::definition::Scope;
use crate::host::location::{self, BinaryLocation};
use crate::host::registry::DEFAULT_HOST as CLAUDE;

/// Returns a warning for the user, once, if the mod is restricted and no settings hook replaces it.
pub fn refresh_install(project: &Path) -> Option<String> {
    let project = config::find_project_root(project);
    let mut installations = installation::list_installations(CLAUDE, project);
    for installation in &installations {
        update_installation(installation, project);
    }
    let inspection = (CLAUDE.inspect_setup)(project);
    installations.extend(inspection.plugin.clone().map(Installation::from_plugin));
    let warning = installation::describe_missing_call_hooks(&installations, &inspection)?;
    let key = format!("{:x}", hash(warning.as_bytes()));
    config::record_first_occurrence("warned", &key).then(|| format!("curt: {warning}."))
}

/// After an upgrade, the hooks may find this binary only by their slower search, and the mod may be
/// outdated. Committed project settings are never changed.
fn update_installation(installation: &Installation, project: &Path) -> Option<()> {
    let scope = installation.scope.filter(|scope| *scope != Scope::Project)?;
    let installer =
        Installer { host: CLAUDE, scope, project, dry_run: false, forces_call_hooks: false };
    let mut location: BinaryLocation = installation.location.clone();
    location.binary.as_ref()?;
    match location.find_existing_binary() {
        Some(binary) => location::is_this_binary(&binary).then_some(())?,
        None => {
            location.binary = Some(location::get_binary_path()?);
            installer.update_location(&location).ok()?;
        }
    }
    // A mod that the user has deleted is not written again.
    let (bridge, directory) = installer.find_bridge().ok()??;
    bridge.is_installed_in(&directory).then(|| installer.write_bridge(&location).ok().map(drop))?
}
