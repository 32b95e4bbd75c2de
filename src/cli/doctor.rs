//! `curt doctor`.

use std::io::Write;
use std::process::ExitCode;

use crate::host::definition::Host;
use crate::setup::doctor::{self, DoctorReport, FindingSeverity};

#[derive(clap::Args)]
#[command(
    after_help = "Checks the settings, runs the registered hooks on a sample call, in your shell where the agent
would use it, and tries the store. Changes no setting or statistic. Exits with 1 on a problem.

Examples:
  curt doctor
  curt doctor --host claude"
)]
pub struct DoctorArgs {
    /// The agent to check [default: each one that curt is registered with]
    #[arg(long, value_name = "NAME", value_parser = super::hook::build_host_parser())]
    host: Option<&'static Host>,
}

pub fn run(args: DoctorArgs) -> anyhow::Result<ExitCode> {
    let DoctorReport { findings } =
        doctor::run_checks(args.host, &super::init::find_project_root()?);
    let mut out = std::io::stdout().lock();
    for (severity, text) in &findings {
        let label = match severity {
            FindingSeverity::Ok => "ok",
            FindingSeverity::Note => "note",
            FindingSeverity::Problem => "problem",
        };
        writeln!(out, "{label:<9}{}", text.trim_end().replace('\n', "\n         "))?;
    }
    let is_healthy = findings.iter().all(|(severity, _)| *severity != FindingSeverity::Problem);
    Ok(if is_healthy { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
