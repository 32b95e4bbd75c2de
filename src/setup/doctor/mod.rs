//! The checks behind `curt doctor`.

mod environment;
mod registrations;
mod report;
mod routes;

use std::path::Path;

use super::installation;
use crate::config::{self, Config};
use crate::host::definition::Host;
use crate::host::registry;
use crate::project::Project;
pub use report::{DoctorReport, FindingSeverity};

/// Checks `host`, or else every host that curt is registered with, and then curt itself.
pub fn run_checks(host: Option<&'static Host>, project: &Path) -> DoctorReport {
    let mut hosts: Vec<_> = match host {
        Some(host) => vec![host],
        None => registry::HOSTS
            .iter()
            .filter(|host| installation::is_registered_with(host, project))
            .collect(),
    };
    if hosts.is_empty() {
        hosts.push(registry::DEFAULT_HOST);
    }
    let mut report = DoctorReport::default();
    let loaded_project = Config::load().map(|user_config| Project::load(project, &user_config));
    for host in hosts {
        let inspection = (host.inspect_setup)(project);
        let valid_installations =
            registrations::check_registrations(&mut report, host, project, &inspection);
        // Skip the self-test if the host would not run curt, as a pass would be misleading.
        let would_run = !valid_installations.is_empty()
            && inspection.blockers.is_empty()
            && !config::is_disabled_by_env();
        if let (Ok(Project { config, .. }), true) = (&loaded_project, would_run) {
            routes::check_routes(&mut report, host, config, &inspection, &valid_installations);
        }
    }
    environment::check_binary(&mut report);
    match loaded_project {
        Ok(project) => environment::check_files(&mut report, &project),
        Err(error) => report.add(
            FindingSeverity::Problem,
            format!("curt does nothing until its config is corrected or deleted: {error:#}"),
        ),
    }
    report
}
