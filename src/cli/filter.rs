//! `curt filter`.

use std::io;
use std::process::ExitCode;

use crate::engine::plan::Plan;
use crate::run::Runner;

#[derive(clap::Args)]
#[command(after_help = "\
With neither a name nor a command, the tool is recognised from the text.

Examples:
  cargo test 2>&1 | curt filter
  curt filter log < server.log
  curt filter --command 'git status && git diff' --exit 0 < recorded.txt")]
pub struct FilterArgs {
    /// A filter from `curt filters list`
    name: Option<String>,
    /// The shell line that printed the text
    #[arg(long, value_name = "LINE", conflicts_with = "name", allow_hyphen_values = true)]
    command: Option<String>,
    /// Its exit status; with it, a long output is fitted into what the agent is shown
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    exit: Option<i32>,
}

pub fn run(args: FilterArgs) -> anyhow::Result<ExitCode> {
    let Some(runner) = Runner::load() else {
        io::copy(&mut io::stdin(), &mut io::stdout())?;
        return Ok(ExitCode::SUCCESS);
    };
    let plan = match (&args.name, &args.command) {
        (Some(name), _) if runner.project.catalog.list_names().contains(name.as_str()) => {
            Plan::from_filter(name)
        }
        (Some(name), _) => {
            // stdin may be the only copy of the text, so it is passed through unchanged.
            eprintln!("curt: no filter is called `{name}`; `curt filters list` has the names");
            Plan::exact()
        }
        (_, Some(line)) => Plan::from_line(line, &runner.project.catalog),
        _ => Plan::unknown(),
    };
    runner.filter_stdin(plan, args.exit)?;
    Ok(ExitCode::SUCCESS)
}
