//! `curt completions`.

use std::io::Write;
use std::process::ExitCode;

const EXAMPLES: &str = "\
Examples:
  echo 'source <(curt completions bash)' >> ~/.bashrc
  echo 'source <(curt completions zsh)' >> ~/.zshrc      (after compinit)
  curt completions fish > ~/.config/fish/completions/curt.fish";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct CompletionsArgs {
    /// The shell to write the script for
    shell: Shell,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Shell {
    Bash,
    Zsh,
    Fish,
}

pub fn run(args: CompletionsArgs, cli_command: clap::Command) -> anyhow::Result<ExitCode> {
    let shell = match args.shell {
        Shell::Bash => clap_complete::Shell::Bash,
        Shell::Zsh => clap_complete::Shell::Zsh,
        Shell::Fish => clap_complete::Shell::Fish,
    };
    // The generator includes hidden subcommands and panics on a closed pipe, so it gets only the
    // public subcommands and writes to a buffer.
    let public_subcommands =
        cli_command.get_subcommands().filter(|command| !command.is_hide_set()).cloned();
    let mut command = clap::Command::new("curt")
        .version(env!("CARGO_PKG_VERSION"))
        .subcommands(public_subcommands);
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command, "curt", &mut script);
    std::io::stdout().write_all(&script)?;
    Ok(ExitCode::SUCCESS)
}
