//! Derives a filter's `commands` entry from a typed command: the program and its subcommand,
//! without operands.

use std::path::Path;

use crate::catalog::command::Command;
use crate::catalog::spec::Filter;
use crate::engine::plan::INTERPRETERS;

/// Directory names that count as operands even if they do not exist in `cwd`.
const COMMON_SOURCE_DIRECTORIES: &[&str] = &["app", "lib", "src", "tests"];

pub fn choose_command_pattern(
    words: &[&str],
    current_filter: Option<&Filter>,
    sample: &str,
    cwd: &Path,
) -> Option<String> {
    let command = Command::unwrap_launchers(words).last()?;
    let is_word = |word: &&str| {
        word.starts_with(char::is_alphabetic)
            && word.chars().all(|c| c.is_alphanumeric() || "-_:".contains(c))
    };
    let is_target = |word: &str| {
        COMMON_SOURCE_DIRECTORIES.contains(&word)
            || cwd.join(word).exists()
            || is_path_component(word, sample)
    };
    let mut args = command.args.iter().copied();
    let depth = if command.args.first() == Some(&"run") { 2 } else { 1 };
    let subcommand: Vec<&str> = match current_filter {
        // The word after `make` or `npm run` names a script, even if a directory has that name too.
        Some(filter) if filter.header.detect => args.take(depth).take_while(is_word).collect(),
        Some(filter) => {
            let entries = filter.header.commands.iter();
            return entries.max_by_key(|entry| command.match_entry(entry)).cloned();
        }
        // A filter for `python` alone would match every script.
        None if INTERPRETERS.contains(&command.program) => {
            vec![args.find(|word| !word.starts_with('-')).filter(|word| !word.contains(' '))?]
        }
        None => args.take(depth).take_while(|word| is_word(word) && !is_target(word)).collect(),
    };
    Some([&[command.program][..], &subcommand].concat().join(" "))
}

/// Whether `directory` is a directory component of a path in `sample`.
fn is_path_component(directory: &str, sample: &str) -> bool {
    let paths =
        sample.split([' ', '\t', '\n', '"', '\'', '(']).filter(|word| !word.contains("://"));
    paths.flat_map(|path| path.rsplit(['/', '\\']).skip(1)).any(|component| component == directory)
}
