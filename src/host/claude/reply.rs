//! The replies to a call that has not run yet: one for the mod, and one for the settings hook.

use std::collections::HashMap;
use std::path::PathBuf;

use serde::Deserialize;
use serde_json::value::to_raw_value;
use serde_json::{Value, json};

use super::payload::{ClaudePayload, ModData};
use super::request::{CallRequest, Decision};
use super::settings::Settings;
use super::{before_run, recall};
use crate::host::HookContext;
use crate::project::Project;
use crate::shell;

/// The client's verdict on one line. The mod of version 0.2.0 passes it to the settings hook in
/// `CURT_VERDICTS`, by call id.
#[derive(Deserialize)]
struct PermissionVerdict {
    line: String,
    decision: String,
    cwd: PathBuf,
    settings: ModData,
}

fn decide_call(
    context: &HookContext,
    payload: &ClaudePayload,
    mode: Option<&str>,
    verdict_source: Option<&ModData>,
) -> Option<Decision> {
    let request = &CallRequest {
        line: &payload.get_line()?,
        mode,
        project: &payload.get_project_directory(),
        cwd: &payload.cwd,
        verdict_source,
        has_default_options: payload.has_default_options(),
    };
    Some(match payload.is_powershell() {
        true => before_run::decide_powershell(request),
        false => before_run::decide_bash(context, request),
    })
}

/// The session information that the mod requests before the first call.
pub fn describe_session(context: &HookContext, payload: &ClaudePayload) -> Value {
    let catalog = &Project::load(&payload.cwd, &context.config).catalog;
    json!({
        "linePattern": shell::build_prefilter(catalog),
        "hasResultMod": Settings::load(&payload.get_project_directory()).find_result_mod().is_some(),
    })
}

/// The mod gets the decision with its conditions, and asks the client for the verdicts.
pub fn reply_to_mod(context: &HookContext, payload: &ClaudePayload) -> Option<String> {
    // An unknown mode needs approval, and allows no rewrite.
    let mode = payload.permission_mode.or(Some("unknown"));
    let Decision { unwrapped_line, approval } =
        decide_call(context, payload, mode, Some(payload.curt_mod.as_ref()?))?;
    let reply = json!({"command": unwrapped_line, "approval": approval.ok()});
    Some(json!({"hookSpecificOutput": reply}).to_string())
}

/// The settings hook cannot ask the client, so it approves a call only if no verdict is missing.
pub fn reply_to_client(context: &HookContext, payload: &ClaudePayload) -> Option<String> {
    let verdicts = std::env::var("CURT_VERDICTS").unwrap_or_default();
    let verdicts: HashMap<String, PermissionVerdict> =
        serde_json::from_str(&verdicts).unwrap_or_default();
    let verdict = verdicts.get(payload.tool_use_id);
    let is_allowed = |line: &String| {
        verdict.is_some_and(|verdict| {
            verdict.line == *line && verdict.cwd == payload.cwd && verdict.decision == "allow"
        })
    };
    let mode = payload.permission_mode;
    let Decision { unwrapped_line, approval } =
        decide_call(context, payload, mode, verdict.map(|verdict| &verdict.settings))?;
    let approval = approval.ok().filter(|approval| approval.must_be_allowed.iter().all(is_allowed));
    let mut fields = String::new();
    if approval.is_some() && !matches!(mode, None | Some("bypassPermissions")) {
        fields += r#","permissionDecision":"allow""#;
    }
    if let Some(line) = approval.and_then(|approval| approval.command).or(unwrapped_line) {
        // `updatedInput` replaces the whole input, so the other fields are returned unchanged.
        let (mut input, command) = (payload.tool_input.clone(), to_raw_value(&line).ok()?);
        input.insert("command".into(), &command);
        fields += &format!(r#","updatedInput":{}"#, serde_json::to_string(&input).ok()?);
    }
    (!fields.is_empty())
        .then(|| format!(r#"{{"hookSpecificOutput":{{"hookEventName":"PreToolUse"{fields}}}}}"#))
}

/// The line for which the mod of version 0.2.0 is to get a verdict, if `typed_line` calls curt.
pub fn get_line_to_check(context: &HookContext, typed_line: &str) -> String {
    let line = context.strip_curt_prefixes(typed_line).unwrap_or_else(|| typed_line.to_owned());
    shell::parse(&line).and_then(|script| recall::replace_recalls(&line, &script)).unwrap_or(line)
}
