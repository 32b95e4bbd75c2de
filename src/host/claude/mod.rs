//! Claude Code. A line that the client allows is rewritten (`before_run`), and every other result
//! is shortened after the call (`after_run`). The mod in `hooks/curt.js` sends both events to `curt
//! hook`. Settings hooks do so only if the mod cannot.

mod after_run;
mod before_run;
pub mod capture;
mod client;
pub mod failure_copy;
mod inspection;
mod other_hooks;
mod payload;
mod plugins;
mod recall;
mod reply;
mod request;
mod result_text;
mod self_test;
mod session_flags;
mod settings;
mod trap;

use std::path::Path;

use serde_json::json;

use super::HookContext;
use super::trust_notice::add_trust_notice;
use crate::limits::Limits;
use crate::platform::{IS_WINDOWS, get_env_path};
pub use client::{LIMIT_VARIABLE, MOD, MODES, NAME, get_config_directory, get_run_consumer};
pub use inspection::{explain_line, inspect_setup};
use payload::ClaudePayload;
pub use self_test::test_route;
use session_flags::SessionFlag;
use settings::Settings;

pub fn handle_hook(context: &HookContext, bytes: &[u8]) -> Option<String> {
    let payload = &serde_json::from_slice::<ClaudePayload>(bytes).ok()?;
    let event = payload.hook_event_name.unwrap_or("PreToolUse");
    // Before a call, this variable is the only evidence of the mod of version 0.2.0.
    if payload.curt_mod.is_some() || get_env_path("CURT_VERDICTS").is_some() {
        SessionFlag::ModLoaded(payload.session_id).set();
    }
    let (field, value) = match event {
        "SessionStart" if payload.foreign_marker.is_some() => {
            return start_session(context, payload);
        }
        "SessionStart" => {
            return add_trust_notice(start_session(context, payload), &payload.cwd);
        }
        "ModStart" => ("sessionInfo", reply::describe_session(context, payload)),
        _ if !payload.is_shell() || payload.foreign_marker.is_some() => return None,
        // A pull or a checkout may have changed the project's files since the session began.
        "PreToolUse" => {
            return add_trust_notice(reply::reply_to_client(context, payload), &payload.cwd);
        }
        "ModRequest" => {
            return add_trust_notice(reply::reply_to_mod(context, payload), &payload.cwd);
        }
        "ModQuestion" => ("line", reply::get_line_to_check(context, &payload.get_line()?).into()),
        "PostToolUse" => ("updatedToolOutput", after_run::shorten_response(context, payload)?),
        "ModSuccess" | "ModFailure" => {
            let is_error = event == "ModFailure";
            ("updatedToolOutput", after_run::shorten_result(context, payload, is_error)?.into())
        }
        _ => return None,
    };
    Some(json!({"hookSpecificOutput": {"hookEventName": event, field: value}}).to_string())
}

fn start_session(context: &HookContext, payload: &ClaudePayload) -> Option<String> {
    crate::store::raw::expire_runs(&context.config);
    // A session may be resumed with mods off.
    SessionFlag::ModLoaded(payload.session_id).clear();
    let project = &payload.get_project_directory();
    if !IS_WINDOWS {
        trap::install_trap(context, &get_env_path("CLAUDE_ENV_FILE")?).ok()?;
    }
    let warning =
        payload.foreign_marker.is_none().then(|| (context.refresh_install)(project))??;
    Some(json!({"systemMessage": warning}).to_string())
}

pub fn get_limits(project: &Path) -> Limits {
    client::get_consumer(Settings::load_without_flags(project).get_max_chars()).limits
}
