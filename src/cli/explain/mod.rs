//! `curt explain`.

mod output;

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;

use super::hook;
use crate::config::{self, Config};
use crate::engine::plan::Plan;
use crate::host::claude::MODES;
use crate::host::definition::{ExplainQuery, Host};
use crate::host::registry;
use crate::limits::Limits;
use crate::project::Project;
use crate::setup::installation;

#[derive(clap::Args)]
#[command(after_help = "Nothing is run. The answer is for the current directory and its settings.

Examples:
  curt explain 'cargo test && git status'
  curt explain --mode bypassPermissions 'npx tsc --noEmit | head -40'
  curt explain './deploy.sh' --sample deploy.log")]
pub struct ExplainArgs {
    /// A bash line, as one argument
    line: String,
    /// The permission mode [default: the one in the settings]
    #[arg(long, value_parser = MODES)]
    mode: Option<String>,
    /// The agent that would run the line
    #[arg(long, value_name = "NAME", value_parser = hook::build_host_parser(), default_value = registry::DEFAULT_HOST.name)]
    host: &'static Host,
    /// A file with the line's output, to see what recognises it
    #[arg(long, value_name = "FILE")]
    sample: Option<PathBuf>,
}

pub fn run(ExplainArgs { line, mode, host, sample }: ExplainArgs) -> anyhow::Result<ExitCode> {
    let mut out = std::io::stdout().lock();
    let config = Config::load().context("curt does nothing while its config is broken")?;
    if config::is_disabled_by_env() {
        writeln!(out, "Nothing: CURT=off is set")?;
        return Ok(ExitCode::SUCCESS);
    }
    let cwd = &std::env::current_dir()?;
    let project = Project::load(cwd, &config);
    let context =
        hook::build_context(project.config.clone()).context("the path of curt is not UTF-8")?;
    let mut rows = match installation::find_blocker(host, &project.root) {
        Some(blocker) => {
            vec![("Rewrite", "no".into()), ("After run", "no".into()), ("Because", blocker)]
        }
        None => {
            (host.explain_line)(&context, &ExplainQuery { line: &line, cwd, mode: mode.as_deref() })
        }
    };
    let unwrapped_line = &context.strip_curt_prefixes(&line).unwrap_or(line);
    let rewritten = rows.iter().find(|(label, _)| *label == "Runs as").map(|(_, line)| &line[..]);
    rows.insert(
        0,
        ("Output", output::describe_pipelines(unwrapped_line, rewritten, &project).join("\n")),
    );
    let after_run =
        rows.iter_mut().find(|(label, text)| *label == "After run" && !text.starts_with("no"));
    if let Some((_, text)) =
        after_run.filter(|_| Plan::from_line(unwrapped_line, &project.catalog).is_requested())
    {
        *text = "no: the output stays exact".into();
    }
    if let Some(file) = sample {
        let sample = super::sample::read_sample(Some(&file))?;
        rows.insert(
            1,
            ("Sample", output::describe_sample(unwrapped_line, &sample, &project).join("\n")),
        );
    }
    let Limits { passed, failed } = (host.get_limits)(&project.root);
    let (passed, failed) = (passed.max_chars, failed.max_chars);
    rows.push((
        "Limits",
        format!("nothing is cut up to {passed} characters, or {failed} if it fails"),
    ));
    rows.extend(project.list_problems().into_iter().map(|problem| ("Warning", problem)));
    for (label, text) in rows {
        for (index, line) in text.lines().enumerate() {
            writeln!(out, "{:<11}{line}", if index == 0 { label } else { "" })?;
        }
    }
    Ok(ExitCode::SUCCESS)
}
