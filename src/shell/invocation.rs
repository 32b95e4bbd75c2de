//! Recognises the invocations of curt in a line.

use std::ops::Range;

use super::edit::replace_ranges;
use super::script::{Script, SimpleCommand, Word};
use crate::catalog::command;

/// Launchers that run their operand exactly as the shell would.
const TRANSPARENT_LAUNCHERS: &[&str] =
    &["command", "env", "nice", "nohup", "stdbuf", "sudo", "time", "timeout", "xargs"];

/// Whether `text` may invoke curt. This is a fast check that lets most lines skip parsing.
pub fn may_call_curt(text: &str) -> bool {
    text.contains("curt")
}

/// Whether a word names curt, with a path or without.
pub fn is_curt(word: &str) -> bool {
    command::get_executable_name(word) == "curt"
}

/// The arguments of a command that is `curt show`.
pub fn get_recall_arguments(command: &SimpleCommand) -> Option<Vec<&str>> {
    match &command.list_word_texts()[..] {
        [program, "show", arguments @ ..] if is_curt(program) => Some(arguments.to_vec()),
        _ => None,
    }
}

/// `line` without any `curt`, `curt run` or `curt --` before a tool, or `None` if it has none.
/// `is_subcommand` distinguishes `curt show` from `curt git`.
pub fn strip_curt_prefixes(
    line: &str,
    script: &Script,
    is_subcommand: fn(&str) -> bool,
) -> Option<String> {
    let commands = script.commands.iter().chain(&script.substituted_commands);
    let words = commands.flat_map(|command| find_curt_prefix(command, is_subcommand));
    let extend_over_blanks = |span: Range<usize>| {
        span.start..line.len() - line[span.end..].trim_start_matches([' ', '\t']).len()
    };
    let mut ranges: Vec<_> =
        words.filter_map(|word| word.span.clone()).map(extend_over_blanks).collect();
    ranges.sort_by_key(|range| range.start);
    ranges.dedup_by(|later, earlier| later.start < earlier.end);
    (!ranges.is_empty()).then(|| replace_ranges(line, &ranges, ""))
}

/// The words of `command` that wrap a tool in curt, such as `curt run`.
fn find_curt_prefix(command: &SimpleCommand, is_subcommand: fn(&str) -> bool) -> &[Word] {
    let words = command.list_word_texts();
    let mut layers =
        command::Command::unwrap_launchers(words.strip_prefix(&["exec"]).unwrap_or(&words));
    let Some(first) = layers.find(|layer| !TRANSPARENT_LAUNCHERS.contains(&layer.program)) else {
        return &[];
    };
    let start = words.len() - first.args.len() - 1;
    let is_tool = |index: usize| !words[index].starts_with('-');
    let mut end = start;
    while is_curt(words[end]) {
        end += match words[end + 1..] {
            ["run", "--", _, ..] => 3,
            ["run" | "--", _, ..] if is_tool(end + 2) => 2,
            [name, ..] if is_tool(end + 1) && command.words[end + 1].is_literal => {
                if is_subcommand(name) { break } else { 1 }
            }
            _ => break,
        };
    }
    &command.words[start..end]
}

/// Replaces the words of each of `commands`, which are in source order, with `replacement`.
pub fn replace_commands(
    line: &str,
    commands: &[&SimpleCommand],
    replacement: &str,
) -> Option<String> {
    let get_span = |command: &&SimpleCommand| {
        let spans: Option<Vec<_>> = command.words.iter().map(|word| word.span.clone()).collect();
        let spans = spans?;
        // A redirect between two words would be removed with them.
        let is_adjacent =
            |pair: &[Range<usize>]| line[pair[0].end..pair[1].start].trim().is_empty();
        spans.windows(2).all(is_adjacent).then_some(spans.first()?.start..spans.last()?.end)
    };
    let ranges: Option<Vec<_>> = commands.iter().map(get_span).collect();
    Some(replace_ranges(line, &ranges?, replacement))
}
