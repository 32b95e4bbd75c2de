//! `curt gain`.

use std::io::Write;
use std::process::ExitCode;

use super::report_filter::ReportFilter;
use crate::config::Config;
use crate::host::definition::Host;
use crate::report::ReportFormat;
use crate::report::gain::{GainReport, GroupBy, LedgerFilter};
use crate::report::table::pluralize;

const EXAMPLES: &str = "\
Figures are estimated tokens of command output. The baseline is what the agent's host would have
shown, and whatever was read back with `curt show` is subtracted.

Examples:
  curt gain                          Totals, filters and the last days
  curt gain --project --since 7d     This project, this week
  curt gain --history                The last 20 runs
  curt gain --by day --format csv    One row a day, for a spreadsheet";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct GainArgs {
    #[command(flatten)]
    report_filter: ReportFilter,
    /// Count only one agent's runs
    #[arg(long, value_name = "NAME", value_parser = super::hook::build_host_parser())]
    host: Option<&'static Host>,
    /// Print one table in full
    #[arg(long, value_name = "GROUP", conflicts_with = "history")]
    by: Option<GroupBy>,
    /// List the last N runs, by default 20
    #[arg(long, value_name = "N", num_args = 0..=1, default_missing_value = "20")]
    history: Option<usize>,
    /// How to print the report
    #[arg(long, value_enum, default_value_t)]
    format: ReportFormat,
}

pub fn run(args: GainArgs) -> anyhow::Result<ExitCode> {
    let is_filtered = args.report_filter.is_active() || args.host.is_some();
    let (project, since) = (args.report_filter.resolve_project()?, args.report_filter.since);
    let filter = LedgerFilter { project, host: args.host.map(|host| host.name), since };
    let report = GainReport::read(&filter, args.history.unwrap_or(0))?;
    let mut out = args.format.open_stdout();
    if report.is_empty() && args.format == ReportFormat::Text {
        writeln!(out, "{}", explain_empty_report(is_filtered))?;
    } else if args.history.is_some() {
        report.write_history(&mut out, args.format)?;
    } else {
        report.write(&mut out, args.format, args.by)?;
    }
    out.flush()?;
    if report.malformed_line_count() > 0 {
        eprintln!(
            "curt: skipped {} of the ledger",
            pluralize(report.malformed_line_count(), "damaged line")
        );
    }
    Ok(ExitCode::SUCCESS)
}

fn explain_empty_report(is_filtered: bool) -> &'static str {
    if Config::load().is_ok_and(|config| !config.ledger) {
        "No runs are recorded: config.toml has `ledger = false`."
    } else if is_filtered {
        "No recorded run matches."
    } else {
        "No runs are recorded yet. `curt doctor` checks the set-up, and `curt discover` shows\n\
         what past sessions would have saved."
    }
}
