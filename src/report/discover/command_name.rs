//! The name of a command in a report. Arguments are omitted, because users share the report and
//! arguments can contain secrets.

use crate::catalog::command::Command;

const SUBCOMMAND_PROGRAMS: &[&str] = &[
    "bun",
    "cargo",
    "docker",
    "dotnet",
    "git",
    "go",
    "helm",
    "kubectl",
    "npm",
    "pip",
    "pnpm",
    "terraform",
    "uv",
    "yarn",
];
/// These have two levels of subcommands, as in `gh pr merge`.
const NESTED_SUBCOMMAND_PROGRAMS: &[&str] = &["aws", "az", "gcloud", "gh", "glab"];
const MAX_NAME_CHARS: usize = 40;

/// The program behind any launchers, with its subcommand.
pub fn format_command_name(words: &[String]) -> String {
    let words: Vec<&str> = words.iter().map(String::as_str).collect();
    let Some(Command { program, args, .. }) = Command::unwrap_launchers(&words).last() else {
        return String::new();
    };
    let depth = usize::from(SUBCOMMAND_PROGRAMS.contains(&program))
        + 2 * usize::from(NESTED_SUBCOMMAND_PROGRAMS.contains(&program));
    let is_subcommand = |word: &&&str| {
        word.starts_with(char::is_alphabetic)
            && word.chars().all(|c| c.is_alphanumeric() || c == '-')
    };
    let program = program.trim_matches(['"', '\'']);
    let words: Vec<_> = [&program]
        .into_iter()
        .chain(args.iter().take(depth).take_while(is_subcommand))
        .copied()
        .collect();
    words.join(" ").chars().take(MAX_NAME_CHARS).collect()
}
