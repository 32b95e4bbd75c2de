//! `curt discover`.

use std::collections::BTreeSet;
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, ensure};

use super::report_filter::ReportFilter;
use crate::config::Config;
use crate::report::ReportFormat;
use crate::report::discover::DiscoveryReport;
use crate::report::transcript::TranscriptFilter;

const EXAMPLES: &str = "\
Replays the Bash calls in Claude Code transcripts through the filters. It runs nothing, stores
nothing, and needs no `curt init`.

Examples:
  curt discover                        Every session of this user
  curt discover --project --since 7d   This project, this week
  curt discover session.jsonl          One transcript, or a directory of them
  curt discover --format json          For scripts";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct DiscoverArgs {
    /// Transcripts, or directories to search for *.jsonl [default: Claude Code's projects directory]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    report_filter: ReportFilter,
    /// Rows in each table of the text report
    #[arg(long, value_name = "N", default_value_t = 15)]
    top: usize,
    /// How to print the report
    #[arg(long, value_enum, default_value_t)]
    format: ReportFormat,
}

pub fn run(args: DiscoverArgs) -> anyhow::Result<ExitCode> {
    let roots = if args.paths.is_empty() { vec![get_default_directory()?] } else { args.paths };
    let files = list_transcripts(&roots)?;
    let filter = TranscriptFilter {
        project: args.report_filter.resolve_project()?,
        since: args.report_filter.since,
    };
    let cwd = filter.project.clone().map_or_else(std::env::current_dir, Ok)?;
    let discovery = DiscoveryReport::replay_transcripts(&files, &filter, &Config::load()?, &cwd);
    for (path, error) in &discovery.unreadable_files {
        eprintln!("curt: {}: {error}", path.display());
    }
    ensure!(discovery.unreadable_files.len() < files.len(), "no transcript could be read");
    let mut out = args.format.open_stdout();
    if discovery.is_empty() && args.format == ReportFormat::Text {
        writeln!(out, "Nothing in the transcripts matches.")?;
    } else {
        discovery.write(&mut out, args.format, args.top)?;
    }
    out.flush()?;
    Ok(ExitCode::SUCCESS)
}

fn get_default_directory() -> anyhow::Result<PathBuf> {
    let config_directory = crate::host::claude::get_config_directory();
    let directory = config_directory
        .context("no home directory; name the transcripts to read")?
        .join("projects");
    ensure!(directory.exists(), "no transcripts in {}; name the ones to read", directory.display());
    Ok(directory)
}

/// Lists each file in `roots`, whatever its extension, and the `*.jsonl` files below each directory
/// in `roots`, without duplicates.
fn list_transcripts(roots: &[PathBuf]) -> anyhow::Result<Vec<PathBuf>> {
    let mut files = BTreeSet::new();
    for root in roots {
        // A pipe such as /dev/stdin has no canonical path.
        let is_directory = root.metadata().with_context(|| root.display().to_string())?.is_dir();
        let canonical_root = root.canonicalize().unwrap_or_else(|_| root.clone());
        if !is_directory {
            files.insert(canonical_root);
            continue;
        }
        let mut has_transcript = false;
        for entry in walkdir::WalkDir::new(canonical_root) {
            match entry.map(walkdir::DirEntry::into_path) {
                Ok(path)
                    if path.extension().is_some_and(|extension| extension == "jsonl")
                        && path.is_file() =>
                {
                    has_transcript = true;
                    files.insert(path);
                }
                Ok(_) => {}
                Err(error) => eprintln!("curt: {error}"),
            }
        }
        ensure!(has_transcript, "no transcripts (*.jsonl) in {}", root.display());
    }
    Ok(files.into_iter().collect())
}
