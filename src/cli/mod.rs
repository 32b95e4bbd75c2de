//! The command line: one file per subcommand.

mod completions;
mod discover;
mod doctor;
mod erase;
mod explain;
mod filter;
mod filters;
mod finish;
mod gain;
mod hook;
mod init;
mod man;
mod report_filter;
mod rewrite;
mod run;
mod sample;
mod show;
mod uninstall;

use std::ffi::OsString;
use std::io::IsTerminal;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

const EXAMPLES: &str = "\
Examples:
  curt init                       Set up Claude Code; from then on nothing needs typing
  curt git status                 Run a tool and shorten its output
  cargo test 2>&1 | curt filter   Shorten a pipe
  curt show                       Print the last raw output that a marker pointed to
  curt -- show                    Run a tool that is named like a subcommand

CURT=off, in the environment or before a command, turns everything off.";

/// Shortens the shell output that a coding agent reads
#[derive(Parser)]
#[command(name = "curt", version, after_help = EXAMPLES)]
#[command(override_usage = "curt <COMMAND>\n       curt TOOL [ARGS]...")]
enum Cli {
    /// Run a tool and shorten its output
    Run(run::RunArgs),
    /// Shorten what arrives on stdin
    Filter(filter::FilterArgs),
    /// Print the raw output of a run
    Show(show::ShowArgs),
    /// Register curt's hooks with an agent
    Init(init::InitArgs),
    /// Remove curt's hooks
    Uninstall(uninstall::UninstallArgs),
    /// Check the set-up and name the fix for each problem
    Doctor(doctor::DoctorArgs),
    /// Say what would happen to a shell line here, and why
    Explain(explain::ExplainArgs),
    /// Print a shell line with curt inserted, or exit 1
    Rewrite(rewrite::RewriteArgs),
    /// Show what was saved
    Gain(gain::GainArgs),
    /// Show what past transcripts would have saved
    Discover(discover::DiscoverArgs),
    /// List, read, write and test filters
    Filters(filters::FiltersArgs),
    /// Delete stored output and statistics
    Erase(erase::EraseArgs),
    /// Print a completion script
    Completions(completions::CompletionsArgs),
    /// Print the man page
    Man(man::ManArgs),
    /// Answer an agent's hook event on stdin
    Hook(hook::HookArgs),
    /// Leave a copy of a failed call's output for the mod
    #[command(hide = true)]
    Finish(finish::FinishArgs),
}

pub fn main() -> ExitCode {
    let args: Vec<OsString> = std::env::args_os().collect();
    crate::platform::handle_file_size_signal();
    // Hosts call these two on every command, and a usage error there would block the call.
    match args.get(1).and_then(|word| word.to_str()) {
        Some("hook") if !std::io::stdin().is_terminal() && !has_help_flag(&args) => {
            hook::run_without_clap(&args[2..]);
            return ExitCode::SUCCESS;
        }
        Some("finish") => {
            finish::run_without_clap(&args[2..]);
            return ExitCode::SUCCESS;
        }
        Some("run") if args.len() > 2 && !args[2].as_encoded_bytes().starts_with(b"-") => {
            return crate::run::run_command(&args[2..]);
        }
        Some("--") if args.len() > 2 => return crate::run::run_command(&args[2..]),
        Some(word) if word.starts_with('-') || word == "help" || Cli::has_subcommand(word) => {}
        _ if args.len() > 1 => return run_tool(&args[1..]),
        _ => {}
    }
    run_subcommand(args)
}

/// Not inlined, because the hook would pay a page fault for each page of its large stack frame.
#[inline(never)]
fn run_subcommand(args: Vec<OsString>) -> ExitCode {
    let result = match Cli::parse_from(args) {
        Cli::Run(args) => Ok(run::run(args)),
        Cli::Filter(args) => filter::run(args),
        Cli::Show(args) => show::run(args),
        Cli::Filters(args) => filters::run(args),
        Cli::Init(args) => init::run(args),
        Cli::Uninstall(args) => uninstall::run(args),
        Cli::Doctor(args) => doctor::run(args),
        Cli::Explain(args) => explain::run(args),
        Cli::Rewrite(args) => rewrite::run(args),
        Cli::Gain(args) => gain::run(args),
        Cli::Discover(args) => discover::run(args),
        Cli::Erase(args) => erase::run(args),
        Cli::Completions(args) => completions::run(args, Cli::command()),
        Cli::Man(args) => man::run(args, Cli::command()),
        Cli::Hook(args) => hook::run(args),
        Cli::Finish(args) => finish::run(args),
    };
    result.unwrap_or_else(|error| {
        if is_broken_pipe(&error) {
            return ExitCode::SUCCESS;
        }
        eprintln!("curt: {error:#}");
        ExitCode::FAILURE
    })
}

/// Runs `curt TOOL`. If the tool is not found, suggests a subcommand with a similar name.
fn run_tool(words: &[OsString]) -> ExitCode {
    let status = crate::run::run_command(words);
    if status == ExitCode::from(127)
        && let Err(error) = Cli::command().try_get_matches_from(["curt".as_ref(), &*words[0]])
        && let Some(similar) = error.get(clap::error::ContextKind::SuggestedSubcommand)
    {
        let suggestions = similar.to_string();
        eprintln!("Did you mean `curt {}`?", suggestions.rsplit(", ").next().unwrap_or_default());
    }
    status
}

fn has_help_flag(args: &[OsString]) -> bool {
    args.iter().any(|word| word == "--help" || word == "-h")
}

fn is_broken_pipe(error: &anyhow::Error) -> bool {
    error
        .chain()
        .filter_map(|cause| cause.downcast_ref::<std::io::Error>())
        .any(|cause| cause.kind() == std::io::ErrorKind::BrokenPipe)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn subcommand_names_match_the_parser() {
        let mut command = Cli::command();
        command.build();
        let names: Vec<_> = command.get_subcommands().map(clap::Command::get_name).collect();
        assert_eq!(names, hook::SUBCOMMAND_NAMES);
    }
}
