//! Shared code for hosts whose hook can replace an output after the run.

use std::io::{ErrorKind, Read, Seek, Write};
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::definition::Inspection;
use super::registration;
use crate::config::Config;
use crate::platform::{self, get_env_path};
use crate::project::Project;
use crate::shell::{self, invocation};
use crate::store::ledger::{Consumer, Route, TokenMeter};
use crate::store::raw::{self, StoredRun};
use crate::stream::{self, ShellCall};

/// A finished shell call, as a host reports it.
pub struct FinishedCall<'a> {
    pub consumer: Consumer,
    pub line: &'a str,
    pub exit: Option<i32>,
    pub output: &'a str,
}

/// Why the output of `line` is left unchanged after the run, if it is.
pub fn find_skip_reason(config: &Config, line: &str) -> Option<&'static str> {
    let disables_curt = || shell::parse(line).is_none_or(|script| script.disables_curt());
    match config.after_run {
        true => (line.contains("CURT=") && disables_curt()).then_some("it sets CURT=off"),
        false => Some("`after_run` is off in curt's config"),
    }
}

/// Shortens the output, and calls `build_response` to create the hook's response. If the host
/// cannot accept the text, `build_response` returns `None` and no saving is recorded.
pub fn replace_output(
    project: &Project,
    finished_call: &FinishedCall,
    build_response: impl FnOnce(&str) -> Option<Value>,
) -> Option<String> {
    let FinishedCall { consumer, line, exit, output } = *finished_call;
    find_skip_reason(&project.config, line).is_none().then_some(())?;
    let call = ShellCall {
        line,
        exit,
        reader: consumer,
        route: Route::AfterRun,
        is_cut: false,
        processed_ranges: &[],
    };
    Some(
        stream::shorten_output(project, &call, &mut output.as_bytes(), build_response)?.to_string(),
    )
}

/// Succeeds only for the first caller with `call_key`, so that only one of several registrations
/// shortens and records a call.
pub fn claim_call(call_key: &str) -> Option<()> {
    const MAX_RECORDED_CALLS: usize = 100;
    let mut options = platform::create_private_options();
    options.read(true).write(true).create(true);
    let mut file = raw::prepare_call_state_directories()
        .find_map(|directory| options.open(directory.join("answered")).ok())?;
    file.lock().ok()?;
    let mut calls = String::new();
    file.read_to_string(&mut calls).ok()?;
    if calls.lines().any(|claimed| claimed == call_key) {
        return None;
    }
    let latest: Vec<_> =
        [call_key].into_iter().chain(calls.lines()).take(MAX_RECORDED_CALLS).collect();
    file.set_len(0).and_then(|()| file.rewind()).ok()?;
    file.write_all(latest.join("\n").as_bytes()).ok()
}

/// Whether an agent started this process. Its hook then records the recall, because it sees the
/// output after any `| head`, and runs outside the sandbox.
pub fn hook_records_recalls() -> bool {
    let names = [
        "CLAUDE_CODE_SESSION_ID",
        "CLINE_CONNECTOR_CLI_LAUNCH",
        "CODEX_THREAD_ID",
        "COPILOT_AGENT_SESSION_ID",
        "GEMINI_CLI",
        "KILO_PID",
        "OPENCODE_PID",
        "OPENCODE_SESSION_ID",
        "PI_SESSION_ID",
        "QWEN_CODE_SESSION_ID",
    ];
    names.into_iter().any(|name| get_env_path(name).is_some())
}

/// The arguments of the line's first `curt show`, if it has one.
pub fn parse_recall_arguments(line: &str) -> Option<Vec<String>> {
    let script = invocation::may_call_curt(line).then(|| shell::parse(line))??;
    let arguments = script.list_output_sources().find_map(invocation::get_recall_arguments)?;
    Some(arguments.into_iter().map(str::to_owned).collect())
}

/// Records a line that calls `curt show` as a recall, and returns whether it is one.
pub fn record_recall(project: &Project, finished_call: &FinishedCall) -> bool {
    let Some(arguments) = parse_recall_arguments(finished_call.line) else { return false };
    let find_run = |id| StoredRun::find(id, &project.root);
    let find_latest = || arguments.iter().all(|word| word != "--list").then(|| find_run(None))?;
    let run = arguments.iter().find_map(|word| find_run(Some(word))).or_else(find_latest);
    let mut meter = TokenMeter::default();
    meter.feed(finished_call.output.as_bytes());
    stream::record_recall(project, run.as_ref(), &meter, finished_call.consumer);
    true
}

/// The rows for `curt explain`. `condition` says which outputs curt can shorten.
pub fn explain_after_run(
    config: &Config,
    line: &str,
    condition: &str,
) -> Vec<(&'static str, String)> {
    let after_run = match find_skip_reason(config, line) {
        Some(reason) => format!("no: {reason}"),
        None => format!("yes, {condition}"),
    };
    let rewrite = "no: only Claude Code can say beforehand that it allows a line";
    vec![("Rewrite", rewrite.to_owned()), ("After run", after_run)]
}

/// The `curt explain` condition for a host that truncates long output and saves a copy.
/// `conflicting_hook` is the file of another hook that receives results.
pub fn describe_long_output_handling(conflicting_hook: Option<PathBuf>) -> String {
    conflicting_hook.map_or("and from the host's copy if the output is long".into(), |path| {
        format!(
            "but only what the host shows of a long output, as {} may have changed that",
            path.display()
        )
    })
}

/// The `curt doctor` result for a `blocking_setting` that disables curt for every call.
pub fn build_inspection(blocking_setting: Option<String>) -> Inspection {
    let describe_blocker = |reason| {
        format!("{reason}, so curt leaves all output unchanged. Change that to let curt work")
    };
    Inspection {
        blockers: blocking_setting.map(describe_blocker).into_iter().collect(),
        ..Inspection::default()
    }
}

/// Reads a JSON or TOML settings file, or null if it is missing. An unreadable file may have any
/// setting, so callers treat the error as blocking.
pub fn read_settings(path: &Path) -> Result<Value, String> {
    let parse = |text: &str| match path.extension().is_some_and(|extension| extension == "toml") {
        true => anyhow::Ok(toml::from_str(text)?),
        // Most files are strict JSON, which `serde_json` parses faster.
        false => serde_json::from_str(text)
            .or_else(|_| Ok(jsonc_parser::parse_to_serde_value(text, &Default::default())?)),
    };
    match std::fs::read_to_string(path) {
        Err(error) if error.kind() == ErrorKind::NotFound || !path.exists() => Ok(Value::Null),
        text => text
            .map_err(anyhow::Error::from)
            .and_then(|text| parse(text.trim_start_matches('\u{feff}')))
            .map_err(|error| format!("{} cannot be read: {error}", path.display())),
    }
}

/// The handlers in `settings` that `event` may start for `tool`. A group in a form that curt does
/// not know counts as a handler that applies.
pub fn list_matching_handlers<'a>(settings: &'a Value, event: &str, tool: &str) -> Vec<&'a Value> {
    let applies = |group: &&Value| {
        group["matcher"].as_str().is_none_or(|matcher| matches_tool(matcher, tool))
    };
    let groups = as_json_list(&settings["hooks"][event]).iter().filter(applies);
    groups.flat_map(|group| as_json_list(group.get("hooks").unwrap_or(group))).collect()
}

/// Whether any host could take `matcher` to select `tool`: as a pattern, or as a list of names or
/// patterns that `|`, commas or spaces separate.
pub fn matches_tool(matcher: &str, tool: &str) -> bool {
    let is_separator = |c: char| c == '|' || c == ',' || c.is_whitespace();
    let is_name =
        |item: &str| item.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    let (matcher, tool) = (matcher.trim(), &tool.to_ascii_lowercase());
    let list: Vec<_> = matcher.split(is_separator).filter(|item| !item.is_empty()).collect();
    let matches_pattern = |pattern: &str| may_match_pattern(&format!("(?i){pattern}"), tool);
    // Names are compared without a regex, whose compilation would slow every call.
    list.is_empty()
        || matcher
            .split(|c: char| !c.is_alphanumeric() && c != '_')
            .any(|word| word.eq_ignore_ascii_case(tool))
        || list.iter().any(|item| is_name(item) && tool.contains(&item.to_ascii_lowercase()))
        || !list.iter().all(|item| is_name(item))
            && (matches_pattern(matcher)
                || !matcher.contains('(')
                    && list.iter().any(|item| *item == "*" || matches_pattern(item)))
}

pub fn is_curt_hook(handler: &Value) -> bool {
    registration::parse_location(handler).is_some()
}

/// Hosts use other regex dialects, so a `pattern` that does not compile counts as a match.
pub fn may_match_pattern(pattern: &str, text: &str) -> bool {
    let regex = regex::bytes::RegexBuilder::new(pattern).unicode(false).build();
    regex.ok().is_none_or(|regex| regex.is_match(text.as_bytes()))
}

/// The elements of an array, an empty slice for null, and a one-element slice for any other
/// `value`.
pub fn as_json_list(value: &Value) -> &[Value] {
    match value {
        Value::Null => &[],
        Value::Array(elements) => elements,
        scalar => std::slice::from_ref(scalar),
    }
}
