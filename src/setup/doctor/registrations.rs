//! Checks that curt is registered with a host, and that each registration runs this binary.

use std::path::Path;

use super::report::{DoctorReport, FindingSeverity};
use crate::host::bridge::find_location;
use crate::host::definition::{Host, Inspection, Scope};
use crate::host::hook_command::HookCommand;
use crate::host::location::{BinaryLocation, is_this_binary};
use crate::platform::IS_WINDOWS;
use crate::setup::installation::{self, Installation};

/// Reports on each registration, and returns the valid ones.
pub fn check_registrations(
    report: &mut DoctorReport,
    host: &'static Host,
    project: &Path,
    inspection: &Inspection,
) -> Vec<Installation> {
    let title = host.title;
    let mut installations: Vec<_> =
        inspection.plugin.clone().map(Installation::from_plugin).into_iter().collect();
    for (scope, path) in installation::list_settings_files(host, project) {
        match Installation::read(host, scope, path.clone()) {
            Ok(installation) => installations.extend(installation),
            Err(error) => {
                let text =
                    format!("{title} cannot read {}: {error:#}. Correct the file", path.display());
                report.add(FindingSeverity::Problem, text);
            }
        }
    }
    if installations.is_empty() {
        let flags = host.format_flags(Scope::User);
        report.add(
            FindingSeverity::Problem,
            format!("{title}: not registered. Run `curt init{flags}`"),
        );
    }
    installations.retain(|installation| check_installation(report, host, installation));
    check_call_hooks(report, host, &installations, inspection);
    for problem in inspection.blockers.iter().chain(&inspection.problems) {
        report.add(FindingSeverity::Problem, problem);
    }
    installations
}

/// Reports per-call settings hooks that are missing where the bridge cannot handle calls, or that
/// only add latency where it can.
fn check_call_hooks(
    report: &mut DoctorReport,
    host: &Host,
    installations: &[Installation],
    inspection: &Inspection,
) {
    if let Some(problem) = installation::describe_missing_call_hooks(installations, inspection) {
        report.add(FindingSeverity::Problem, format!("{}: {problem}", host.title));
    }
    for installation in installations.iter().filter(|installation| {
        installation.has_any_call_hook && inspection.bridge_restriction.is_none()
    }) {
        let (path, flags) = (
            installation.path.display(),
            host.format_flags(installation.scope.unwrap_or(Scope::User)),
        );
        let text = format!(
            "{}: {path} starts a hook on each call, although no setting restricts the mod. \
             `curt init{flags}` removes it, which makes calls faster",
            host.title
        );
        report.add(FindingSeverity::Note, text);
    }
}

/// Returns whether `installation` is valid.
fn check_installation(report: &mut DoctorReport, host: &Host, installation: &Installation) -> bool {
    let (title, path) = (host.title, installation.path.display());
    let format_init_advice = |scope: Option<Scope>| {
        format!("Run `curt init{}`", host.format_flags(scope.unwrap_or(Scope::User)))
    };
    let (subject, state) = match installation.scope {
        Some(_) => (path.to_string(), "registered"),
        None => (format!("the plugin in {path}"), "the plugin is enabled"),
    };
    if let Some(error) = find_error(installation) {
        let fix = installation
            .scope
            .map_or("Put this curt first on PATH".into(), |scope| format_init_advice(Some(scope)));
        report.add(FindingSeverity::Problem, format!("{title}: {subject} {error}. {fix}"));
        return false;
    }
    report.add(FindingSeverity::Ok, format!("{title}: {state} in {path}"));
    if let Some(warning) = find_warning(installation).filter(|_| !IS_WINDOWS) {
        // A registration without a binary path is shared, so the fix is a user-scope registration.
        let fix = format_init_advice(
            installation.scope.filter(|_| installation.location.binary.is_some()),
        );
        report.add(FindingSeverity::Note, format!("{title}: {subject} {warning}. {fix}"));
    }
    true
}

/// The error that prevents `installation` from running this binary correctly.
fn find_error(installation: &Installation) -> Option<String> {
    let Some(program) = installation.resolve_binary() else {
        let configured = installation.location.binary.as_deref();
        return Some(configured.map_or("does not find curt".into(), |configured| {
            format!("names {configured}, which is not there")
        }));
    };
    let is_other_location = |configured: BinaryLocation| {
        configured != installation.location && configured != BinaryLocation::default()
    };
    match &installation.defect {
        _ if !is_this_binary(&program) => Some(format!("runs another curt, {}", program.display())),
        None if find_location(&installation.bridge_commands).is_some_and(is_other_location) => {
            Some("has a mod that names another curt".into())
        }
        defect => defect.clone(),
    }
}

/// Why a working `installation` may fail after an upgrade or with another `PATH`.
fn find_warning(installation: &Installation) -> Option<String> {
    match &installation.location.binary {
        Some(missing_path) if installation.location.find_existing_binary().is_none() => {
            Some(format!("names {missing_path}, which has moved, and has to search for curt"))
        }
        Some(_) if !installation.hook_commands.iter().any(HookCommand::has_path_search) => {
            Some("would lose curt if an upgrade moved it".into())
        }
        None if !BinaryLocation::is_found_without_path() => {
            Some("finds curt only through your PATH, which a desktop application lacks".into())
        }
        _ => None,
    }
}
