//! `curt show` needs no prompt for output that the agent was allowed to see when its call ran.

use std::path::Path;

use super::client::NAME;
use super::request::{Approval, CallRequest};
use super::settings::Settings;
use crate::host::location::is_this_binary;
use crate::host::registration;
use crate::platform::{find_on_path, get_env_path};
use crate::shell::{Redirect, Script, SimpleCommand, invocation};
use crate::store::raw::StoredRun;

/// A path could name any program, so only the bare name `curt` counts.
fn is_recall(command: &SimpleCommand) -> bool {
    invocation::get_recall_arguments(command).is_some()
        && command.get_name().is_some_and(|name| name == "curt")
}

fn list_recalls(script: &Script) -> Vec<&SimpleCommand> {
    script.commands.iter().filter(|command| is_recall(command)).collect()
}

/// The line with `true` in place of each `curt show`. The client's verdict on that line is its
/// verdict on all the other commands.
pub fn replace_recalls(line: &str, script: &Script) -> Option<String> {
    let recalls = list_recalls(script);
    let are_all_literal =
        !recalls.is_empty() && recalls.iter().all(|recall| has_only_literal_words(line, recall));
    are_all_literal.then(|| invocation::replace_commands(line, &recalls, "true"))?
}

/// An approval for a line that recalls only what this agent's calls in this project printed.
pub fn approve_recall(request: &CallRequest, line: &str, script: &Script) -> Option<Approval> {
    let other_commands = request.needs_approval().then(|| replace_recalls(line, script))??;
    let must_be_allowed = match only_selects_lines(line, script) {
        true => None,
        false => Some(request.verdict_source.map(|_| other_commands)?),
    };
    let changes_directory =
        script.commands.iter().any(|command| matches!(command.get_name(), Some("cd" | "pushd")));
    let is_agent_run = |recall: &&SimpleCommand| {
        shows_only_agent_runs(request, &recall.list_word_texts()[2..], changes_directory)
    };
    let is_safe = list_recalls(script).iter().all(is_agent_run)
        // The shell function `curt` runs this binary, but another curt on PATH prevents approval.
        && find_on_path("curt").is_none_or(|program| is_this_binary(&program) || is_launcher(request, &program));
    is_safe.then(|| Approval { must_be_allowed, ..Approval::default() })
}

/// Whether `program` is the shim or launcher that curt was set up through, or that its hook runs.
fn is_launcher(request: &CallRequest, program: &Path) -> bool {
    let settings = Settings::load_without_flags(request.project);
    let hooks = settings.sources.iter().flat_map(|(_, json)| {
        ["SessionStart", "PreToolUse"]
            .into_iter()
            .flat_map(|event| registration::list_hooks(json, event))
    });
    let mut locations = hooks.filter_map(registration::parse_location);
    locations.any(|location| {
        location.binary.is_none()
            || location.launcher.as_deref().map(AsRef::as_ref) == program.parent()
    }) || settings.find_curt_plugin().is_some()
        || get_env_path("CLAUDE_PLUGIN_ROOT").is_some()
}

/// Whether `command` has no assignments, and no word that the shell would expand.
fn has_only_literal_words(line: &str, command: &SimpleCommand) -> bool {
    let is_literal = |source: &str| {
        let strip_quotes = |quote| source.strip_prefix(quote)?.strip_suffix(quote);
        let is_bare = |byte: u8| byte.is_ascii_alphanumeric() || b"_-./:=,@%+".contains(&byte);
        (!source.starts_with('=') && source.bytes().all(|byte| is_bare(byte) || !byte.is_ascii()))
            || strip_quotes('\'').is_some_and(|inner| !inner.contains('\''))
            || strip_quotes('"').is_some_and(|inner| !inner.contains(['"', '$', '`']))
    };
    let mut sources = command.words.iter().map(|word| word.get_source(line));
    command.assignments.is_empty() && sources.all(|source| source.is_some_and(is_literal))
}

/// Whether `line` is one `curt show`, piped at most into `head`, `tail` or `grep`. That needs no
/// verdict, which the client gives neither without the mod nor in auto mode.
fn only_selects_lines(line: &str, script: &Script) -> bool {
    let is_number = |word: &&str| word.trim_start_matches(['-', '+']).parse::<u64>().is_ok();
    let is_flag = |word: &&str, letters: &str| {
        let rest = word.strip_prefix('-').filter(|rest| !rest.is_empty());
        rest.is_some_and(|rest| rest.chars().all(|c| letters.contains(c) || c.is_ascii_digit()))
    };
    let is_line_selector = |command: &SimpleCommand| match &command.list_word_texts()[..] {
        ["head" | "tail", flag, count] => ["-n", "-c"].contains(flag) && is_number(count),
        ["head" | "tail", flags @ ..] => flags.iter().all(|word| is_flag(word, "nc")),
        ["grep", flags @ .., pattern] => {
            let follows_count_flag =
                |index: usize| index > 0 && ["-A", "-B", "-C", "-m"].contains(&flags[index - 1]);
            let is_option = |(index, word)| {
                is_flag(word, "ABCEFcimnovw") || is_number(word) && follows_count_flag(index)
            };
            !pattern.starts_with('-') && flags.iter().enumerate().all(is_option)
        }
        _ => false,
    };
    let has_no_side_effects = |command: &SimpleCommand| {
        let keeps_output = |redirect: &Redirect| {
            matches!(redirect, Redirect::StderrToStdout | Redirect::StderrToNull)
        };
        has_only_literal_words(line, command) && command.redirects.iter().all(keeps_output)
    };
    let [first, rest @ ..] = &script.commands[..] else { return false };
    matches!(&script.pipelines[..], [pipeline] if pipeline.stages.len() == script.commands.len())
        && script.features == Default::default()
        && is_recall(first)
        && script.commands.iter().all(has_no_side_effects)
        && rest.iter().all(is_line_selector)
}

/// Whether `curt show` with these `arguments` prints only output of this agent's calls.
fn shows_only_agent_runs(
    request: &CallRequest,
    arguments: &[&str],
    changes_directory: bool,
) -> bool {
    let root = crate::config::find_project_root(request.cwd);
    let is_from_agent = |run: &StoredRun| run.header.host.as_deref() == Some(NAME);
    // Without an id the directory selects the runs, and after `cd` it may be in any repository.
    let are_all_from_agent = || {
        StoredRun::list_all()
            .all(|run| is_from_agent(&run) || !(changes_directory || run.belongs_to(root)))
    };
    if arguments == ["--list"] {
        // The list quotes the first line of each run.
        return are_all_from_agent();
    }
    let (mut id, mut arguments) = (None, arguments.iter());
    while let Some(&argument) = arguments.next() {
        match argument.split_once('=').map_or(argument, |(flag, _)| flag) {
            "--failure" | "--grep" | "--lines"
                if argument.contains('=') || arguments.next().is_some() => {}
            _ if id.is_none() => id = Some(argument),
            _ => return false,
        }
    }
    let is_agent_run = |run: StoredRun| {
        is_from_agent(&run)
            && (run.belongs_to(root) || Path::new(&run.header.project).starts_with(request.project))
    };
    StoredRun::find(id, request.cwd).is_some_and(is_agent_run)
        && (id.is_some() || !changes_directory || are_all_from_agent())
}
