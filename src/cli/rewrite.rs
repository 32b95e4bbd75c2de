//! `curt rewrite`.

use std::io::Write;
use std::process::ExitCode;

use crate::config::Config;
use crate::shell;

#[derive(clap::Args)]
#[command(
    after_help = r#"For hooks of your own. The new line falls back to the typed one where curt is missing
or the tool is an alias or a function. No permission rule is consulted.

Examples:
  curt rewrite 'cargo test && git status'
  line=$(curt rewrite "$typed") || line=$typed"#
)]
pub struct RewriteArgs {
    /// A bash line, as one argument
    #[arg(allow_hyphen_values = true)]
    line: String,
}

pub fn run(RewriteArgs { line }: RewriteArgs) -> anyhow::Result<ExitCode> {
    let cwd = std::env::current_dir()?;
    let rewrite = Config::load_if_enabled()
        .and_then(super::hook::build_context)
        .and_then(|context| context.rewrite_line(&line, &shell::parse(&line)?, &cwd, "").ok());
    let Some(rewrite) = rewrite else { return Ok(ExitCode::FAILURE) };
    writeln!(std::io::stdout(), "{rewrite}")?;
    Ok(ExitCode::SUCCESS)
}
