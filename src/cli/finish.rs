//! `curt finish`, which only the `EXIT` trap installed at SessionStart calls.

use std::ffi::OsString;
use std::process::ExitCode;

use super::hook::{build_context, run_silently};
use crate::config::Config;
use crate::host::claude::failure_copy::write_copy;

#[derive(clap::Args)]
pub struct FinishArgs {
    /// The shell's exit status and script
    words: Vec<OsString>,
}

pub fn run(args: FinishArgs) -> anyhow::Result<ExitCode> {
    run_without_clap(&args.words);
    Ok(ExitCode::SUCCESS)
}

/// The trap's entry point. `args` are the arguments after `finish`. It never fails.
pub fn run_without_clap(args: &[OsString]) {
    if let [status, script] = args {
        run_silently(|| {
            let exit_code = status.to_str()?.parse().ok()?;
            write_copy(
                &build_context(Config::load_if_enabled()?)?,
                exit_code,
                &script.to_string_lossy(),
            )
        });
    }
}
