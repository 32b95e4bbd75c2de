//! `curt run`.

use std::ffi::OsString;
use std::process::ExitCode;

#[derive(clap::Args)]
#[command(after_help = "\
Nothing after the tool's name is parsed, and `run` may be left out.

Examples:
  curt run cargo test --workspace
  curt git log -5")]
pub struct RunArgs {
    /// The tool and its arguments
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

pub fn run(args: RunArgs) -> ExitCode {
    crate::run::run_command(&args.command)
}
