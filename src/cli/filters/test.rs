//! `curt filters test`.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use crate::catalog::{Catalog, custom};
use crate::engine::{self, TraceEntry};
use crate::fixture::{Fixture, FixtureResult};
use crate::project::files;
use crate::store::ledger::estimate_tokens;

#[derive(clap::Args)]
pub struct TestFilterArgs {
    /// Only these filters, or FILTER/CASE for one fixture
    names: Vec<String>,
    /// The directory that holds filters/ and fixtures/; by default your own and this project's
    #[arg(long, value_name = "DIR")]
    dir: Option<PathBuf>,
    /// Print each line with the rule that took it, then the result
    #[arg(long)]
    lines: bool,
    /// Print each result
    #[arg(long)]
    show: bool,
    /// Print how often each rule fired, and not only those that never did
    #[arg(long)]
    rules: bool,
}

pub fn run(
    args: TestFilterArgs,
    mut catalog: Catalog,
    cwd: &Path,
    out: &mut impl Write,
) -> anyhow::Result<ExitCode> {
    let directories: Vec<PathBuf> = match &args.dir {
        Some(directory) => vec![directory.join("filters")],
        None => custom::get_user_directory()
            .into_iter()
            .chain([files::get_filters_directory(cwd)])
            .collect(),
    };
    let is_name_selected =
        |name: &str| args.names.is_empty() || args.names.iter().any(|selected| selected == name);
    let (mut fixtures, mut tested_filters, mut failure_count) = (Vec::new(), Vec::new(), 0);
    for directory in &directories {
        let files = custom::read_directory(directory);
        for file in files.iter().filter(|file| is_name_selected(&file.name)) {
            match file.get_filter() {
                Ok(_) => tested_filters.push((
                    file.name.clone(),
                    file.path.clone(),
                    file.list_rule_lines(),
                )),
                Err(error) => {
                    failure_count += 1;
                    writeln!(out, "{error}")?;
                }
            }
        }
        catalog.prepend_files(files);
        fixtures.extend(Fixture::read_all(&directory.with_file_name("fixtures"))?);
    }

    let mut match_counts: BTreeMap<(String, usize), u64> = BTreeMap::new();
    let (mut fixture_count, mut tokens_before, mut tokens_after) = (0, 0, 0);
    let is_selected = |fixture: &Fixture| {
        is_name_selected(&fixture.filter)
            || is_name_selected(&format!("{}/{}", fixture.filter, fixture.name))
    };
    fixtures.sort_by_key(|fixture| !is_selected(fixture));
    for fixture in &fixtures {
        // Unselected fixtures run only until every tested rule has matched.
        let has_matched = |name: &String, line: &usize| {
            !args.rules && match_counts.contains_key(&(name.clone(), *line))
        };
        if !is_selected(fixture)
            && tested_filters
                .iter()
                .all(|(name, _, lines)| lines.iter().all(|line| has_matched(name, line)))
        {
            break;
        }
        let result = fixture.check(&catalog, usize::MAX);
        for taken in result.trace.iter().flatten() {
            taken.rule.inspect(|(line, _)| {
                *match_counts.entry((taken.filter.clone(), *line)).or_default() += 1
            });
        }
        let name = format!("{}/{}", fixture.filter, fixture.name);
        if !is_selected(fixture) {
            continue;
        }
        let (raw_tokens, shown_tokens) =
            (estimate_tokens(&fixture.output), estimate_tokens(&result.shown));
        (fixture_count, tokens_before, tokens_after) =
            (fixture_count + 1, tokens_before + raw_tokens, tokens_after + shown_tokens);
        let (fact_count, missing_count) = (fixture.case.facts.len(), result.missing_facts.len());
        let fact_summary = match fact_count {
            0 if fixture.case.exact => "exact".to_owned(),
            _ => format!("{}/{fact_count} facts", fact_count.saturating_sub(missing_count)),
        };
        if fixture.case.has_assertions() {
            writeln!(out, "{name:44} {}, {fact_summary}", format_saving(raw_tokens, shown_tokens))?;
        } else {
            writeln!(out, "{name:44} {}", format_saving(raw_tokens, shown_tokens))?;
            writeln!(out, "  UNCHECKED: its case.toml lists no `facts` that must survive")?;
            failure_count += 1;
        }
        result.missing_facts.iter().try_for_each(|fact| writeln!(out, "  LOST {fact}"))?;
        failure_count += missing_count;
        if args.lines {
            print_lines(fixture, &result, out)?;
        }
        if args.lines || args.show {
            writeln!(out, "{}", String::from_utf8_lossy(&result.shown))?;
        }
    }
    for (name, path, lines) in &tested_filters {
        for line in lines {
            match match_counts.get(&(name.clone(), *line)) {
                Some(match_count) if args.rules => {
                    writeln!(out, "{}:{line}: took {match_count} lines", path.display())?
                }
                Some(_) => {}
                None => writeln!(out, "{}:{line}: no fixture exercises this rule", path.display())?,
            }
        }
    }
    anyhow::ensure!(
        fixture_count + failure_count > 0,
        "no such fixtures beside {}; `curt filters new` makes one, and --dir looks elsewhere",
        directories[0].display()
    );
    writeln!(
        out,
        "{:44} {}, estimated",
        format!("{fixture_count} in all"),
        format_saving(tokens_before, tokens_after)
    )?;
    Ok(if failure_count == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn format_saving(tokens_before: u64, tokens_after: u64) -> String {
    let saved = 100.0 * (tokens_before as f64 - tokens_after as f64) / tokens_before.max(1) as f64;
    format!("{tokens_before:6} -> {tokens_after:5} tokens, {saved:3.0}% saved")
}

fn print_lines(
    fixture: &Fixture,
    result: &FixtureResult,
    out: &mut impl Write,
) -> std::io::Result<()> {
    let plain_text = engine::clean_text(&fixture.output);
    for (line, taken) in String::from_utf8_lossy(&plain_text).lines().zip(&result.trace) {
        let rule_label = match taken {
            Some(TraceEntry { filter, rule: Some((line, action)) }) => {
                format!("{filter}:{line} {action:?}")
            }
            Some(TraceEntry { filter, rule: None }) => format!("{filter} shape"),
            None => String::new(),
        };
        writeln!(out, "{:>28} | {line}", rule_label.to_lowercase())?;
    }
    writeln!(out, "The agent reads:")
}
