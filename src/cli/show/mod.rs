//! `curt show`.

mod list;

use std::io::{self, BufRead, BufWriter, Write};
use std::ops::RangeInclusive;
use std::process::ExitCode;

use anyhow::Context;
use regex::Regex;

use crate::config::{Config, find_project_root};
use crate::host::replacement::hook_records_recalls;
use crate::project::Project;
use crate::run::output::{Output, OutputKind};
use crate::store::ledger::TokenMeter;
use crate::store::raw::{self, StoredRun};
use crate::{engine, stream};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  curt show kvtmr
  curt show kvtmr --grep 'panic|FAILED'
  curt show kvtmr --failure test_total
  curt show --lines 120:160
  curt show --list")]
pub struct ShowArgs {
    /// The id in a marker; by default this project's last
    id: Option<String>,
    /// Only the lines that match, with their numbers and without colour
    #[arg(long, value_name = "RE", value_parser = Regex::new, allow_hyphen_values = true)]
    grep: Option<Regex>,
    /// Only these lines, counted from 1; either end may be left out
    #[arg(long, value_name = "A:B", value_parser = parse_line_range)]
    lines: Option<RangeInclusive<u64>>,
    /// Only the report of each failed test that has this in its name, without colour
    #[arg(long, value_name = "NAME", conflicts_with_all = ["grep", "lines"], allow_hyphen_values = true, value_parser = clap::builder::NonEmptyStringValueParser::new())]
    failure: Option<String>,
    /// List this project's stored runs, the newest first
    #[arg(long, conflicts_with_all = ["id", "grep", "lines", "failure"])]
    list: bool,
    /// List those of every project
    #[arg(long, requires = "list")]
    all: bool,
}

fn parse_line_range(text: &str) -> anyhow::Result<RangeInclusive<u64>> {
    let (first, last) = text.split_once(':').unwrap_or((text, text));
    let parse_bound =
        |text: &str, default| if text.is_empty() { Ok(default) } else { text.parse() };
    let range = parse_bound(first, 1)?..=parse_bound(last, u64::MAX)?;
    anyhow::ensure!(!range.is_empty(), "the first line comes after the last");
    Ok(range)
}

pub fn run(args: ShowArgs) -> anyhow::Result<ExitCode> {
    let config = Config::load_or_disabled();
    raw::expire_runs(&config);
    let cwd = std::env::current_dir()?;
    if args.list {
        list::print_runs((!args.all).then(|| find_project_root(&cwd)))?;
        return Ok(ExitCode::SUCCESS);
    }
    let mut run = StoredRun::find(args.id.as_deref(), &cwd).with_context(|| match &args.id {
        Some(id) => format!(
            "no output is stored as `{id}`; it may have expired. `curt show --list` has the ids"
        ),
        None => "no output of this project is stored".to_owned(),
    })?;
    let (output, mut meter) = (Output::stdout()?, TokenMeter::default());
    let print_result = match &args.failure {
        Some(name) => print_failure(&mut run, name, &output, &mut meter),
        None => print_lines(&mut run, &args, &output, &mut meter),
    };
    if output.kind == OutputKind::Capture || !hook_records_recalls() {
        stream::record_recall(
            &Project::load(&cwd, &config),
            Some(&run),
            &meter,
            output.get_consumer().0,
        );
    }
    let line_count = print_result?;
    output.close(0)?;
    if output.written_bytes() == 0 {
        let range_suffix = if args.lines.is_some() { " in that range" } else { "" };
        let pattern = args.grep.map(|grep| grep.to_string()).or(args.failure);
        let predicate = pattern.map_or("is".to_owned(), |pattern| format!("matches `{pattern}`"));
        eprintln!(
            "curt: no line of `{}` {predicate}{range_suffix}; {line_count} lines were read",
            run.id
        );
    }
    Ok(ExitCode::SUCCESS)
}

/// Prints the failure reports of the tests that match `name`, and returns the line count of `run`.
fn print_failure(
    run: &mut StoredRun,
    name: &str,
    mut out: &Output,
    meter: &mut TokenMeter,
) -> io::Result<u64> {
    let mut raw = Vec::new();
    io::Read::read_to_end(&mut run.output, &mut raw)?;
    let text = engine::clean_text(&raw);
    let lines: Vec<&[u8]> = text.split(|&byte| byte == b'\n').collect();
    // A summary abbreviates names with a common prefix as `prefix*`.
    for report in
        engine::find_named_reports(name.strip_suffix('*').unwrap_or(name).as_bytes(), &lines)
    {
        let report = [lines[report].join(&b'\n').trim_ascii_end(), b"\n"].concat();
        meter.feed(&report);
        out.write_all(&report)?;
    }
    Ok(lines.len() as u64 - u64::from(text.ends_with(b"\n")))
}

/// Prints the lines of `run` that `args` select, and returns the number of lines read.
fn print_lines(
    run: &mut StoredRun,
    args: &ShowArgs,
    output: &Output,
    meter: &mut TokenMeter,
) -> io::Result<u64> {
    let mut out = BufWriter::with_capacity(64 << 10, output);
    let lines = args.lines.clone().unwrap_or(1..=u64::MAX);
    let (mut line_count, mut line, mut scratch) = (0, Vec::new(), Vec::new());
    // `--grep` needs whole lines, or it could print a value without its key. The store limits their
    // length.
    let max_read_bytes = if args.grep.is_some() { u64::MAX } else { 1 << 20 };
    while line_count < *lines.end() {
        line.clear();
        if io::Read::take(&mut run.output, max_read_bytes).read_until(b'\n', &mut line)? == 0 {
            break;
        }
        let line_number = line_count + 1;
        line_count += u64::from(line.ends_with(b"\n"));
        if line_number < *lines.start() {
            continue;
        }
        if let Some(grep) = &args.grep {
            let text = line.strip_suffix(b"\n").unwrap_or(&line);
            let text =
                engine::strip_escapes(text.strip_suffix(b"\r").unwrap_or(text), &mut scratch);
            if !grep.is_match(&String::from_utf8_lossy(text)) {
                continue;
            }
            line = [format!("{line_number}:").as_bytes(), text, b"\n"].concat();
        }
        meter.feed(&line);
        out.write_all(&line)?;
    }
    out.flush().map(|()| line_count)
}
