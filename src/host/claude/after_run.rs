//! Shortens the result of a finished call, and preserves the client's text around the output.

use std::cell::LazyCell;
use std::fs::File;
use std::io::{BufRead, BufReader, Cursor, Read, Seek, SeekFrom};

use serde_json::Value;

use super::client::get_consumer;
use super::failure_copy::{self, get_typed_line};
use super::payload::ClaudePayload;
use super::result_text::{ResultText, find_background_task, split_at_truncation};
use super::settings::Settings;
use crate::host::HookContext;
use crate::host::replacement::{
    FinishedCall, claim_call, find_skip_reason, parse_recall_arguments, record_recall,
};
use crate::limits::{self, Limit, Limits};
use crate::project::Project;
use crate::shell::powershell;
use crate::store::fingerprint::{self, Fingerprint};
use crate::store::ledger::{Consumer, Route};
use crate::stream::{self, ShellCall};

/// With any of these fields set, `stdout` is not the text of a finished call.
const NON_TEXT_FIELDS: [&str; 5] =
    ["isImage", "interrupted", "backgroundTaskId", "structuredContent", "unsavedOutputNote"];
/// The client reads at most 150,000 characters of an output.
const MAX_BYTES_READ_BY_CLIENT: u64 = 600_000;

trait SeekableText: BufRead + Seek {}
impl<T: BufRead + Seek> SeekableText for T {}

/// A call's output, and how the client presents it.
struct CallOutput {
    text: Box<dyn SeekableText>,
    /// Whether the client shows only a part of `text`.
    is_truncated: bool,
    exit_code: i32,
    /// The length of the client's text around the output.
    framing_length: usize,
    /// The client's `bashOutputMaxChars`.
    max_chars: Option<u64>,
    route: Route,
}

struct ShortenedOutput {
    text: String,
    /// Whether the input was entirely raw output, with no part printed by `curt run`.
    is_from_raw_output: bool,
}

/// The new `tool_response` of a passing call, in PostToolUse.
pub fn shorten_response(context: &HookContext, payload: &ClaudePayload) -> Option<Value> {
    let response = payload.tool_response.as_ref()?;
    // The client treats some non-zero exit codes as success, and such a call may have left a copy.
    drop(failure_copy::collect_copies(context, payload, response["backgroundTaskId"].as_str()));
    let is_set = |field: &&str| !matches!(response[field], Value::Null | Value::Bool(false));
    if payload.curt_done || NON_TEXT_FIELDS.iter().any(is_set) {
        return None;
    }
    let settings = LazyCell::new(|| Settings::load(&payload.get_project_directory()));
    // No other hook sees the file at `saved_path`, so reading it always needs the conflict check.
    let saved_path = response["persistedOutputPath"].as_str();
    let is_after_hooks = payload.curt_mod.as_ref().is_some_and(|data| data.is_after_hooks);
    if (saved_path.is_some() || !is_after_hooks)
        && settings.find_result_hook(payload.tool_name?).is_some()
    {
        return None;
    }
    let stdout = response["stdout"].as_str()?;
    let (route, max_chars) = match &payload.curt_mod {
        Some(data) => (Route::AfterRun, data.bash_output_max_chars.as_u64()),
        None => {
            (!settings.may_have_sdk_hooks()).then(|| claim_result(context, payload, stdout))??;
            (Route::Fallback, settings.get_max_chars())
        }
    };
    let text = match saved_path {
        None => wrap_text(stdout),
        Some(path) => {
            let mut file = BufReader::new(File::open(path).ok()?);
            let is_head = response["stdoutHoldsOutputEnd"] != true;
            (!is_head || matches_shown_output(&read_head(&mut file)?, stdout)).then_some(())?;
            Box::new(file)
        }
    };
    let path_note =
        saved_path.map_or(String::new(), |path| format!("Full output saved to: {path}\n"));
    let framing_length = path_note.len() + response["stderr"].as_str().map_or(0, str::len);
    let is_truncated = saved_path.is_some();
    let output = CallOutput { text, is_truncated, exit_code: 0, framing_length, max_chars, route };
    let shortened = shorten_output(context, payload, output)?;
    // Where `curt run` printed into the client's file, that file is not the full output.
    let path_note = if shortened.is_from_raw_output { &path_note } else { "" };
    let stdout = [path_note, &shortened.text].concat();
    record_shortened_text(payload, &stdout);
    let mut fields = response.as_object()?.clone();
    fields.retain(|name, _| !name.starts_with("persistedOutput") && name != "stdoutHoldsOutputEnd");
    fields.insert("stdout".into(), stdout.into());
    Some(fields.into())
}

/// The new text of a result that the client is about to store, after all PostToolUse hooks.
pub fn shorten_result(
    context: &HookContext,
    payload: &ClaudePayload,
    is_error: bool,
) -> Option<String> {
    let text = payload.result.as_deref()?;
    let background_task = find_background_task(text).filter(|_| !is_error);
    let copy = failure_copy::collect_copies(context, payload, background_task);
    let result = ResultText::parse(text, is_error).filter(|_| background_task.is_none())?;
    // Another mod may have redacted the result, and has not seen the part that only the copy holds.
    let has_no_other_mod =
        || Settings::load(&payload.get_project_directory()).find_result_mod().is_none();
    let from_copy = copy.filter(|_| is_error && has_no_other_mod()).and_then(|mut copy| {
        let file_head = read_head(&mut copy)?;
        let split =
            result.list_splits().find(|(shown, _)| matches_shown_output(&file_head, shown))?;
        Some((split, Some(copy)))
    });
    let ((shown, notes), copy) =
        from_copy.or_else(|| Some((result.list_splits().last()?, None)))?;
    let is_truncated = is_error && split_at_truncation(shown).is_some();
    let text = match copy {
        Some(copy) => Box::new(copy),
        None if is_truncated => return None,
        None => wrap_text(shown),
    };
    claim_result(context, payload, shown)?;
    let output = CallOutput {
        text,
        is_truncated,
        exit_code: result.exit_code,
        framing_length: notes.len(),
        max_chars: payload.curt_mod.as_ref()?.bash_output_max_chars.as_u64(),
        route: Route::AfterRun,
    };
    let shortened = shorten_output(context, payload, output)?;
    record_shortened_text(payload, &shortened.text);
    Some([result.prefix, &shortened.text, notes].concat())
}

/// Succeeds once for each result, as curt may be registered both as a mod and in several files.
fn claim_result(context: &HookContext, payload: &ClaudePayload, output: &str) -> Option<()> {
    if payload.tool_use_id.is_empty() {
        return Some(());
    }
    let line = get_typed_line(context, &payload.get_line()?);
    let key = [payload.session_id, payload.tool_use_id, &line, output.trim()].join("\0");
    claim_call(&format!("{:x}", crate::engine::hash(key.as_bytes())))
}

/// Lets another registration of curt recognise `text` as shortened already.
fn record_shortened_text(payload: &ClaudePayload, text: &str) {
    let mut fingerprint = Fingerprint::default();
    fingerprint.feed(text.as_bytes());
    fingerprint.save(payload.session_id, 0);
}

fn shorten_output(
    context: &HookContext,
    payload: &ClaudePayload,
    mut output: CallOutput,
) -> Option<ShortenedOutput> {
    let line = &get_bash_line(context, payload)?;
    let project = &Project::load(&payload.cwd, &context.config);
    find_skip_reason(&project.config, line).is_none().then_some(())?;

    let (text, max_age) =
        (&mut output.text, payload.get_start_time()?.elapsed().unwrap_or_default());
    let start_offset = text.stream_position().ok()?;
    let processed_ranges = &fingerprint::claim_processed_ranges(
        payload.session_id,
        payload.tool_use_id,
        max_age,
        &mut *text,
    )
    .ok()?;
    let length = (text.seek(SeekFrom::End(0)).ok()? - start_offset) as usize;
    text.seek(SeekFrom::Start(start_offset)).ok()?;

    let consumer = get_consumer(output.max_chars);
    // Use the client's classification as success or failure, and not that of the plan.
    let client_limit = consumer.limits.select(output.exit_code != 0);
    let is_processed =
        matches!(&processed_ranges[..], [processed] if processed.range == (0..u64::MAX));
    let fits = length
        <= client_limit.budget.unwrap_or(client_limit.max_chars).max(limits::MIN_BUDGET_CHARS);
    if is_processed && fits && !output.is_truncated {
        return None;
    }
    let limit = adjust_limit(client_limit, &output, length);
    let consumer = Consumer { limits: Limits::uniform(limit), ..consumer };
    let (exit, is_truncated) = (Some(output.exit_code), output.is_truncated);
    // A `curt show` that printed straight to the client has recorded itself.
    if processed_ranges.is_empty() && parse_recall_arguments(line).is_some() {
        let mut recalled = Vec::new();
        output.text.take(limit.max_chars as u64 + 1).read_to_end(&mut recalled).ok()?;
        let output = &String::from_utf8_lossy(&recalled);
        record_recall(project, &FinishedCall { consumer, line, exit, output });
        return None;
    }
    let call = ShellCall {
        line,
        exit,
        reader: consumer,
        route: output.route,
        is_cut: is_truncated,
        processed_ranges,
    };
    let max_length =
        if is_truncated { limit.budget.unwrap_or(limit.truncated_chars) } else { limit.max_chars };
    stream::shorten_output(project, &call, &mut output.text, |text| {
        (limits::count_chars(text.as_bytes()) <= max_length).then(|| ShortenedOutput {
            text: text.trim_end().to_owned(),
            is_from_raw_output: processed_ranges.is_empty(),
        })
    })
}

/// The bash equivalent of the executed line, without `curt` before its tools.
fn get_bash_line(context: &HookContext, payload: &ClaudePayload) -> Option<String> {
    let line = payload.get_line()?;
    // In PowerShell, a typed `curt TOOL` has run unchanged.
    Some(match payload.is_powershell() {
        true => powershell::to_bash_line(&line),
        false => context.strip_curt_prefixes(&line).unwrap_or(line),
    })
}

/// The client's `limit`, as it applies to this `output` of `length` bytes.
fn adjust_limit(limit: Limit, output: &CallOutput, length: usize) -> Limit {
    // The client did not truncate this output, so its actual limit is at least `length`.
    let is_untruncated = output.exit_code == 0 && !output.is_truncated;
    Limit {
        max_chars: if is_untruncated { limit.max_chars.max(length) } else { limit.max_chars },
        budget: limit.budget.map(|budget| budget.saturating_sub(output.framing_length)),
        ..limit
    }
}

/// Restores the final newline, which the client trims and the filters expect.
fn wrap_text(text: &str) -> Box<dyn SeekableText> {
    Box::new(Cursor::new(format!("{text}\n")))
}

/// The part of `file` that the client may have read. The file's position does not change.
fn read_head(file: &mut BufReader<File>) -> Option<String> {
    let mut bytes = Vec::new();
    let count = file.by_ref().take(MAX_BYTES_READ_BY_CLIENT).read_to_end(&mut bytes).ok()?;
    file.seek_relative(-(count as i64)).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

/// Whether the client could have derived `shown` from an output that begins with `file_head`. If a
/// redacting hook has changed `shown`, reading the file would undo the redaction.
fn matches_shown_output(file_head: &str, shown: &str) -> bool {
    // The client may truncate inside a character.
    let is_padding = |c: char| c.is_whitespace() || c == char::REPLACEMENT_CHARACTER;
    let (head, tail) = split_at_truncation(shown).unwrap_or((shown, ""));
    let rest = file_head.trim_start_matches(is_padding).strip_prefix(head.trim_matches(is_padding));
    rest.is_some_and(|rest| rest.contains(tail.trim_matches(is_padding)))
}
