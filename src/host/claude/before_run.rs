//! Decides on a call before it runs. The client evaluates permissions on the rewritten text only,
//! so a line is rewritten only if that cannot change whether it is allowed, prompts or is denied.

use std::cell::LazyCell;
use std::path::{Component, Path};

use super::client::LIMIT_VARIABLE;
use super::recall;
use super::request::{Approval, CallRequest, Decision};
use super::settings::{NOT_ON_WINDOWS, Settings};
use crate::engine::plan::NON_ERROR_EXIT_COMMANDS;
use crate::host::HookContext;
use crate::limits::MIN_BUDGET_CHARS;
use crate::platform::IS_WINDOWS;
use crate::shell::{self, Script, SimpleCommand};

/// The client does not analyse a line of over 10,000 characters or very many commands, which
/// changes its verdict. The guard more than doubles both counts.
const MAX_GUARDED_BYTES: usize = 8_000;
const MAX_COMMANDS: usize = 10;

pub fn decide_bash(context: &HookContext, request: &CallRequest) -> Decision {
    // The client would apply the rules for `curt` to `curt git push`, so it gets `git push`.
    let unwrapped_line = context.strip_curt_prefixes(request.line);
    if unwrapped_line.is_some()
        && Settings::load(request.project).may_restrict_curt_in(request.line)
    {
        let approval = Err("a deny or ask rule on curt itself may apply");
        return Decision { unwrapped_line: None, approval };
    }
    let approval =
        approve_line(context, request, unwrapped_line.as_deref().unwrap_or(request.line));
    Decision { unwrapped_line, approval }
}

/// A PowerShell line is never rewritten. A single `curt show` is approved if bash would parse it
/// in the same way.
pub fn decide_powershell(request: &CallRequest) -> Decision {
    let line = request.line;
    let is_portable =
        line.starts_with("curt show") && line.is_ascii() && !line.contains(['"', '>']);
    let script = is_portable.then(|| shell::parse(line)).flatten();
    let script = script.filter(|script| script.commands.len() == 1);
    let request = &CallRequest { verdict_source: None, ..*request };
    let approval = script.and_then(|script| recall::approve_recall(request, line, &script));
    Decision { unwrapped_line: None, approval: approval.ok_or("it is a PowerShell line") }
}

fn require_condition(condition: bool, reason: &'static str) -> Result<(), &'static str> {
    if condition { Ok(()) } else { Err(reason) }
}

fn approve_line(
    context: &HookContext,
    request: &CallRequest,
    line: &str,
) -> Result<Approval, &'static str> {
    require_condition(
        request.has_default_options,
        "it runs in the background or outside the sandbox",
    )?;
    require_condition(line.len() <= MAX_GUARDED_BYTES / 2, "the line is too long")?;
    let script = shell::parse(line).ok_or("it is not valid bash, or is nested too deeply")?;
    if let Some(approval) = recall::approve_recall(request, line, &script) {
        return Ok(approval);
    }
    check_mode(request, &script)?;
    check_script(request, &script)?;
    // Most lines have no command to rewrite, and then no settings need to be read.
    let settings = LazyCell::new(|| Settings::load(request.project));
    let mut variables = context.format_directories_assignment();
    let max_chars = request.verdict_source.map(|data| data.bash_output_max_chars.as_u64());
    if let Some(limit) = max_chars.unwrap_or_else(|| settings.get_max_chars()) {
        variables += &format!("{LIMIT_VARIABLE}={limit} ");
    }
    let guarded = context.rewrite_line(line, &script, request.cwd, &variables)?;
    settings.find_rewrite_blocker(request.verdict_source).map_or(Ok(()), Err)?;
    require_condition(
        guarded.len() <= MAX_GUARDED_BYTES && script.commands.len() <= MAX_COMMANDS,
        "the line is too long",
    )?;
    let printing_commands =
        script.commands.iter().filter(|command| !matches!(command.get_name(), Some("cd" | "echo")));
    let is_fully_wrapped = guarded.matches(&format!("{} run ", context.binary_path)).count()
        >= printing_commands.count();
    // The verdict on the guard is the slowest step of a call, so it is required only if a rule,
    // setting or mod may restrict the guard.
    let rules = request.verdict_source.and_then(|data| data.restricting_rules.as_ref());
    let may_be_restricted = rules
        .is_none_or(|rules| rules.iter().any(|rule| may_match_line(rule, &guarded)))
        || settings.blocks_outside_reads()
        || settings.has_other_mod();
    Ok(Approval {
        must_be_allowed: request.verdict_source.map(|_| line.to_owned()),
        must_match_no_rule: may_be_restricted.then(|| guarded.clone()),
        command: Some(guarded),
        skip_length: is_fully_wrapped.then_some(MIN_BUDGET_CHARS),
    })
}

/// False only for a `Bash(...)` rule that has a word which `line` lacks. The client resolves the
/// paths in other rules, so their text proves nothing.
fn may_match_line(rule: &str, line: &str) -> bool {
    let (rule, line) = (rule.to_ascii_lowercase(), line.to_ascii_lowercase());
    // The client compares words after removing quotes and escapes.
    let line = line.replace(['\'', '"', '\\'], "");
    rule.strip_prefix("bash(").is_none_or(|pattern| {
        pattern.split(|c: char| !c.is_ascii_alphabetic()).all(|word| line.contains(word))
    })
}

fn check_mode(request: &CallRequest, script: &Script) -> Result<(), &'static str> {
    let has_verdict = request.verdict_source.is_some();
    match request.mode {
        None | Some("bypassPermissions") => {
            let has_removal = |command: &SimpleCommand| {
                command.list_word_texts().iter().any(|word| is_removal(word))
            };
            require_condition(
                has_verdict || !script.commands.iter().any(has_removal),
                "the client asks about some removals in every mode",
            )
        }
        Some("default" | "manual" | "acceptEdits" | "dontAsk" | "auto") => {
            require_condition(has_verdict, "only the mod can ask whether the client allows it")
        }
        Some(_) => Err("in this mode the client would check a rewritten line again"),
    }
}

fn check_script(request: &CallRequest, script: &Script) -> Result<(), &'static str> {
    require_condition(!IS_WINDOWS, NOT_ON_WINDOWS)?;
    let features = script.features;
    require_condition(!features.has_guard, "it is rewritten already")?;
    require_condition(
        !(features.has_compound
            || features.has_expansion
            || features.has_heredoc
            || features.has_job),
        "the client could judge a variable, substitution, heredoc, job or block otherwise in the guard",
    )?;
    require_condition(
        !may_have_non_error_exit(request, script),
        "the client excuses its exit status 1 only as typed",
    )?;
    require_condition(
        request.cwd.starts_with(request.project) && !is_host_worktree(request.cwd),
        "it runs in one of the client's worktrees or outside the project",
    )
}

fn is_removal(word: &str) -> bool {
    matches!(word.rsplit('/').next(), Some("rm" | "rmdir"))
}

fn is_host_worktree(cwd: &Path) -> bool {
    cwd.ancestors().any(|directory| directory.ends_with(".claude/worktrees"))
}

/// Whether the client may treat exit code 1 of `script` as success. Inside the guard it would not.
fn may_have_non_error_exit(request: &CallRequest, script: &Script) -> bool {
    let has_non_error_exit = |command: &SimpleCommand| match command.list_word_texts()[..] {
        ["git", ref words @ ..] if words.contains(&"diff") => {
            script.commands.len() > 1 || diff_may_exit_1(request.cwd, words)
        }
        ["git", ref words @ ..] => words.contains(&"grep"),
        [name, ..] => NON_ERROR_EXIT_COMMANDS.contains(&name),
        [] => false,
    };
    let last_stages =
        script.pipelines.last().into_iter().flat_map(|pipeline| pipeline.stages.iter().flatten());
    last_stages.map(|&index| &script.commands[index]).any(has_non_error_exit)
}

/// `git diff` exits with 1 on differences if a flag such as `--exit-code` is set, or if it compares
/// files that are not both in a repository.
fn diff_may_exit_1(cwd: &Path, words: &[&str]) -> bool {
    let enables_exit_code = |word: &&str| {
        ["--exi", "--qu", "--no-i", "--ch", "~", "/"].iter().any(|start| word.starts_with(start))
            || Path::new(word).components().any(|part| part == Component::ParentDir)
    };
    let has_two_operands = words.iter().filter(|word| !word.starts_with('-')).count() > 2;
    words.iter().any(enables_exit_code)
        || has_two_operands && !crate::config::find_project_root(cwd).join(".git").exists()
}
