//! `curt init`.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, ensure};

use crate::host::definition::{Host, Inspection, InstallMethod, Scope};
use crate::host::location::{BinaryLocation, resolves_to_this_binary};
use crate::host::registry;
use crate::platform::{IS_WINDOWS, find_on_path};
use crate::project::files::ProjectFiles;
use crate::setup::installation;
use crate::setup::installer::Installer;

#[derive(clap::Args)]
#[command(
    after_help = "Only curt's own hooks and its mod are written, and no permission rule. Running it again is harmless.

Examples:
  curt init              For you, in every project
  curt init --project    For everyone who works on this project and has curt
  curt init --host pi    For another agent than Claude Code
  curt init --dry-run    Show what would be registered"
)]
pub struct InitArgs {
    #[command(flatten)]
    target: InstallTarget,
    /// Register Claude Code's per-call hooks even if no setting keeps the mod from running
    #[arg(long)]
    call_hooks: bool,
}

/// The settings file to edit.
#[derive(clap::Args)]
pub struct InstallTarget {
    /// Use the project's shared settings, not the user's
    #[arg(long, conflicts_with = "local")]
    project: bool,
    /// Use your own settings for this project, which git is told to ignore
    #[arg(long)]
    local: bool,
    /// Say what would change, and change nothing
    #[arg(long)]
    pub dry_run: bool,
    /// The agent [default: claude]
    #[arg(long, value_name = "NAME", value_parser = super::hook::build_host_parser())]
    host: Option<&'static Host>,
}

impl InstallTarget {
    fn get_scope(&self) -> Scope {
        match (self.project, self.local) {
            (true, _) => Scope::Project,
            (_, true) => Scope::Local,
            _ => Scope::User,
        }
    }

    pub fn create_installer<'a>(&self, project: &'a Path) -> Installer<'a> {
        Installer {
            host: self.host.unwrap_or(registry::DEFAULT_HOST),
            scope: self.get_scope(),
            project,
            dry_run: self.dry_run,
            forces_call_hooks: false,
        }
    }
}

/// The root of the repository that contains the current directory, or else that directory.
pub fn find_project_root() -> std::io::Result<PathBuf> {
    Ok(crate::config::find_project_root(&std::env::current_dir()?).to_owned())
}

pub fn run(InitArgs { target, call_hooks }: InitArgs) -> anyhow::Result<ExitCode> {
    let (project, mut out) = (find_project_root()?, std::io::stdout().lock());
    let installer =
        Installer { forces_call_hooks: call_hooks, ..target.create_installer(&project) };
    let host = installer.host;
    ensure!(
        host.supports_windows || !IS_WINDOWS,
        "{} is not supported on Windows, only under WSL",
        host.title
    );
    // A committed file gets an absolute path only if `PATH` does not resolve to this binary.
    let is_shared = target.get_scope() == Scope::Project;
    let uses_bare_name =
        is_shared && find_on_path("curt").is_some_and(|program| resolves_to_this_binary(&program));
    let location = if uses_bare_name {
        Some(BinaryLocation::default())
    } else {
        BinaryLocation::detect_current()
    };
    let location = location.context("the path of curt is not UTF-8")?;
    let (is_changed, path) = (installer.register(&location)?, installer.get_settings_path()?);
    let mut path = path.display().to_string();
    if let Some((_, directory)) = installer.find_bridge()? {
        path += &format!(", with its mod in {}", directory.display());
    }
    if !is_changed {
        writeln!(out, "curt is already registered in {path}")?;
    } else if target.dry_run {
        writeln!(out, "Would register curt in {path}")?;
        let hook_command = installer.get_hook_command(&location);
        match &host.install_method {
            InstallMethod::Hooks(hooks) => installer
                .list_events(hooks)
                .iter()
                .try_for_each(|event| writeln!(out, "  {}: {hook_command}", event.name))?,
            InstallMethod::File(_) => writeln!(out, "  {hook_command}")?,
        }
    } else {
        writeln!(out, "Registered curt in {path}\n{}", host.next_step)?;
        if target.get_scope() != Scope::User {
            writeln!(out, "The agent may first ask you to trust this project.")?;
        }
    }
    if is_shared && !uses_bare_name {
        writeln!(
            out,
            "Note: curt is not on PATH, so the entry holds a path that only works here."
        )?;
    }
    let Inspection { blockers, problems, .. } = (host.inspect_setup)(&project);
    for problem in
        blockers.iter().chain(&problems).chain(&ProjectFiles::read(&project).describe_untrusted())
    {
        writeln!(out, "Warning: {problem}.")?;
    }
    let other_hosts =
        registry::HOSTS.iter().filter(|other| target.host.is_none() && other.name != host.name);
    for other in other_hosts
        .filter(|other| is_in_use(other) && !installation::is_registered_with(other, &project))
    {
        let scope = Some(target.get_scope())
            .filter(|scope| other.get_settings_path(*scope, &project).is_some());
        let flags = other.format_flags(scope.unwrap_or(Scope::User));
        writeln!(out, "Also found {}; `curt init{flags}` sets it up.", other.title)?;
    }
    Ok(ExitCode::SUCCESS)
}

/// Whether `host` is supported on this system, and is on `PATH` or has a user directory.
fn is_in_use(host: &Host) -> bool {
    let has_run = (host.get_user_directory)().is_some_and(|directory| directory.is_dir());
    (host.supports_windows || !IS_WINDOWS) && (has_run || find_on_path(host.name).is_some())
}
