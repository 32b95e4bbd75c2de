//! `curt man`: one page for all subcommands, made from the same text as `--help`.

use std::io::{self, Write};
use std::process::ExitCode;

use clap::Command;
use clap_mangen::Man;
use clap_mangen::roff::{Roff, bold, roman};

const EXAMPLES: &str = "\
Examples:
  curt man > ~/.local/share/man/man1/curt.1";

const ENVIRONMENT: [(&str, &str); 3] = [
    ("CURT", "Set to off, in the environment or as a prefix on a line, to turn curt off."),
    ("NO_COLOR", "Turns colour off."),
    ("XDG_CONFIG_HOME, XDG_STATE_HOME", "Replace ~/.config and ~/.local/state below."),
];

const FILES: [(&str, &str); 4] = [
    ("~/.config/curt/config.toml", "Settings."),
    ("~/.config/curt/filters/", "Your own filters."),
    (".curt/filters/", "A project's filters, used after curt filters trust."),
    ("~/.local/state/curt/", "Raw output for curt show, and the ledger for curt gain."),
];

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct ManArgs {}

pub fn run(_args: ManArgs, cli_command: Command) -> anyhow::Result<ExitCode> {
    let mut root_command = cli_command.disable_help_subcommand(true);
    root_command.build();
    let out = &mut io::stdout().lock();
    let man = Man::new(root_command.clone());
    man.render_title(out)?;
    man.render_name_section(out)?;
    man.render_synopsis_section(out)?;
    man.render_description_section(out)?;
    write_examples(&root_command, out)?;
    man.render_options_section(out)?;
    Roff::new().control("SH", ["COMMANDS"]).to_writer(out)?;
    write_commands(&root_command, out)?;
    for (heading, terms) in [("ENVIRONMENT", &ENVIRONMENT[..]), ("FILES", &FILES)] {
        let mut roff = Roff::new();
        roff.control("SH", [heading]);
        for (term, meaning) in terms {
            roff.control("TP", []).text([bold(*term)]).text([roman(*meaning)]);
        }
        roff.to_writer(out)?;
    }
    Ok(ExitCode::SUCCESS)
}

fn write_commands(parent: &Command, out: &mut dyn Write) -> io::Result<()> {
    for command in parent.get_subcommands().filter(|command| !command.is_hide_set()) {
        let usage = command.clone().render_usage().to_string();
        let usage = usage.lines().next().unwrap_or_default().trim_start_matches("Usage: ");
        let about = command.get_long_about().or(command.get_about());
        let mut roff = Roff::new();
        roff.control("SS", [usage])
            .text([roman(about.map(ToString::to_string).unwrap_or_default())]);
        roff.to_writer(out)?;
        let mut options = Vec::new();
        let without_help = command.clone().mut_args(|arg| match arg.get_id().as_str() {
            "help" => arg.hide(true),
            _ => arg,
        });
        Man::new(without_help).render_options_section(&mut options)?;
        // A section heading would end the list of commands.
        let lines = options.split_inclusive(|byte| *byte == b'\n');
        lines.filter(|line| !line.starts_with(b".SH")).try_for_each(|line| out.write_all(line))?;
        write_examples(command, out)?;
        write_commands(command, out)?;
    }
    Ok(())
}

fn write_examples(command: &Command, out: &mut dyn Write) -> io::Result<()> {
    let Some(text) = command.get_after_long_help().or(command.get_after_help()) else {
        return Ok(());
    };
    let mut roff = Roff::new();
    for paragraph in text.to_string().split("\n\n") {
        // Paragraphs with indented lines are preformatted, and roff fills the others.
        let fill = if paragraph.contains("\n  ") { "nf" } else { "fi" };
        roff.control("PP", []).control(fill, []).text([roman(paragraph)]).control("fi", []);
    }
    roff.to_writer(out)
}
