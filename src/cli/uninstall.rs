//! `curt uninstall`.

use std::io::Write;
use std::process::ExitCode;

use super::init::{InstallTarget, find_project_root};
use crate::host::registry;
use crate::setup::installation::{self, Installation};

#[derive(clap::Args)]
#[command(
    after_help = "The settings file goes back to what it was before `curt init`, byte for byte, apart from
edits made since, and the mod is deleted. `curt erase` deletes stored output and statistics.

Examples:
  curt uninstall
  curt uninstall --project --dry-run"
)]
pub struct UninstallArgs {
    #[command(flatten)]
    target: InstallTarget,
}

pub fn run(UninstallArgs { target }: UninstallArgs) -> anyhow::Result<ExitCode> {
    let mut out = std::io::stdout().lock();
    let project = find_project_root()?;
    let installer = target.create_installer(&project);
    let (is_changed, settings_path) = (installer.unregister()?, installer.get_settings_path()?);
    let outcome = match (is_changed, target.dry_run) {
        (false, _) => "curt is not registered in",
        (true, true) => "Would remove curt from",
        (true, false) => "Removed curt from",
    };
    writeln!(out, "{outcome} {}", settings_path.display())?;
    for host in registry::HOSTS {
        for Installation { scope, path, .. } in installation::list_installations(host, &project) {
            if let Some(scope) = scope.filter(|_| path != settings_path) {
                let (path, flags) = (path.display(), host.format_flags(scope));
                writeln!(out, "It is still in {path}; `curt uninstall{flags}` removes that.")?;
            }
        }
        if let Some(path) = (host.inspect_setup)(&project).plugin {
            writeln!(out, "The plugin is still enabled in {}.", path.display())?;
        }
    }
    let stored_paths = super::erase::list_stored_paths(false);
    if !stored_paths.is_empty() {
        writeln!(out, "Stored output and statistics are left, and expire only while curt runs:")?;
        stored_paths.iter().try_for_each(|path| writeln!(out, "  {}", path.display()))?;
        writeln!(out, "`curt erase` deletes them.")?;
    }
    Ok(ExitCode::SUCCESS)
}
