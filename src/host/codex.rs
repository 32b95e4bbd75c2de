//! Codex CLI: a PostToolUse hook whose feedback replaces a command's result.
//!
//! The command is never rewritten, because Codex applies its rules to the rewritten text only. In
//! curt's guard a forbidden command would run, and an allowed one would be sandboxed.

mod rollout;
mod sources;

use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::json;

use super::HookContext;
use super::definition::{ExplainQuery, Inspection};
use super::discovery::read_client_arguments;
use super::replacement::{self, FinishedCall, replace_output};
use super::self_test::{self, SelfTest};
use crate::limits::{Limit, Limits};
use crate::project::Project;
use crate::store::ledger::{Consumer, Route};
use sources::count_registrations;
pub use sources::get_user_directory;

pub const NAME: &str = "codex";
/// Codex truncates a longer output before the hook sees it.
pub const CONSUMER: Consumer = Consumer {
    host: NAME,
    limits: Limits::uniform(Limit { max_chars: 40_000, truncated_chars: 40_000, budget: None }),
};
pub const NEXT_STEP: &str = "\
Start Codex and trust the hook in /hooks.
Most of its models run commands from scripts (code mode), which curt cannot reach. To let them
call the shell directly, add this to Codex's config.toml:
  [features.code_mode]
  direct_only_tool_namespaces = [\"functions\"]";

/// Codex removes the middle of longer feedback.
const MAX_FEEDBACK_BYTES: usize = 10_000;
/// The prefix of an output that Codex has already truncated.
const TRUNCATION_WARNING: &str = "Warning: truncated output (original token count: ";
const TRUNCATION_MARK_SUFFIX: &str = " truncated…";

#[derive(Deserialize)]
struct CodexPayload {
    hook_event_name: String,
    tool_name: String,
    tool_use_id: String,
    tool_input: CodexToolInput,
    tool_response: String,
    turn_id: String,
    cwd: PathBuf,
    transcript_path: PathBuf,
}

#[derive(Deserialize)]
struct CodexToolInput {
    command: String,
}

pub fn handle_hook(HookContext { config, .. }: &HookContext, payload: &[u8]) -> Option<String> {
    let event: CodexPayload = serde_json::from_slice(payload).ok()?;
    if event.hook_event_name != "PostToolUse" || event.tool_name != "Bash" {
        return None;
    }
    if count_registrations(&event.cwd, &read_client_arguments().ok()?).ok()? > 1 {
        replacement::claim_call(&format!("{} {}", event.turn_id, event.tool_use_id))?;
    }
    let (line, output) = (&event.tool_input.command, &event.tool_response);
    let project = &Project::load(&event.cwd, config);
    let original_call = FinishedCall { consumer: CONSUMER, line, exit: None, output };
    // In code mode the result goes to the model's script, and feedback is ignored.
    if replacement::record_recall(project, &original_call) || event.tool_use_id.starts_with("exec-")
    {
        return None;
    }
    // Feedback replaces the exit status too, and the event does not give it.
    let record =
        rollout::find_command_record(&event.transcript_path, &event.turn_id, &event.tool_use_id)?;
    let (warning, output, truncation_mark) = split_response(output)?;
    // If part of the output was truncated or already streamed, filters get a fragment.
    let fragment = super::result::to_fragment_line(line);
    let line = if record.aggregated_output == output { line } else { &fragment };
    let call =
        FinishedCall { line, exit: Some(record.exit_code), output: &output, ..original_call };
    replace_output(project, &call, |shown| {
        let (seconds, exit) = (record.duration.as_secs_f64(), record.exit_code);
        let result = format!(
            "Wall time: {seconds:.1} seconds\nProcess exited with code {exit}\nOutput:\n{warning}{shown}"
        );
        let fits = result.len() <= MAX_FEEDBACK_BYTES && shown.contains(truncation_mark);
        // `continue: false` replaces only the result, and does not end the turn.
        fits.then(|| json!({"continue": false, "stopReason": "curt shortened the output", "reason": result}))
    })
}

pub fn explain_line(context: &HookContext, query: &ExplainQuery) -> Vec<(&'static str, String)> {
    let condition = "unless a script in code mode makes the call or over 10,000 bytes remain";
    replacement::explain_after_run(&context.config, query.line, condition)
}

pub fn inspect_setup(project: &Path) -> Inspection {
    replacement::build_inspection(count_registrations(project, &[]).err())
}

pub fn test_route(self_test: &SelfTest, _: Route) -> anyhow::Result<()> {
    let (output, session) = (self_test::build_sample_output(), self_test.get_path("session.jsonl"));
    let record = json!({
        "id": "call", "exit_code": 0, "duration": {"secs": 1, "nanos": 0}, "aggregated_output": output,
    });
    std::fs::write(&session, json!({"payload": {"turn_id": "turn", "item": record}}).to_string())?;
    self_test.expect_shortened(&json!({
        "hook_event_name": "PostToolUse", "tool_name": "Bash", "tool_use_id": "call",
        "tool_input": {"command": self_test::SAMPLE_LINE}, "tool_response": output, "turn_id": "turn",
        "cwd": self_test.get_project_directory(), "transcript_path": session,
    }))
}

/// Splits `response` into Codex's truncation warning, the output and the truncation mark. The mark
/// gets its own line, so that no rule drops it with the adjacent text.
fn split_response(response: &str) -> Option<(&str, String, &str)> {
    if !response.starts_with(TRUNCATION_WARNING) {
        return Some(("", response.to_owned(), ""));
    }
    let (warning, output) = response.split_at(response.find("\n\n")? + 2);
    let suffix_offsets = output.match_indices(TRUNCATION_MARK_SUFFIX).map(|(offset, _)| offset);
    let end = suffix_offsets.min_by_key(|offset| offset.abs_diff(output.len() / 2))?;
    let mark = output[..end].rfind('…')?..end + TRUNCATION_MARK_SUFFIX.len();
    let (head, tail) = (&output[..mark.start], &output[mark.end..]);
    let mark = &output[mark];
    Some((warning, format!("{head}\n{mark}\n{tail}"), mark))
}
