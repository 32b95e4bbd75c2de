//! What the client, or the mod, sends to the hook.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::platform::get_env_path;

/// The most time that may pass between the end of a call and the start of its hook.
const MAX_HOOK_DELAY: Duration = Duration::from_secs(5);

/// The fields of all events. Those that start with `curt_` come from the mod.
#[derive(Deserialize)]
pub struct ClaudePayload<'a> {
    pub hook_event_name: Option<&'a str>,
    pub tool_name: Option<&'a str>,
    #[serde(default)]
    pub tool_use_id: &'a str,
    #[serde(borrow, default)]
    pub tool_input: BTreeMap<Cow<'a, str>, &'a RawValue>,
    pub tool_response: Option<Value>,
    /// The text that the model would read, in `ModSuccess` and `ModFailure`.
    #[serde(alias = "error")]
    pub result: Option<String>,
    #[serde(default)]
    duration_ms: f64,
    pub permission_mode: Option<&'a str>,
    #[serde(default)]
    pub session_id: &'a str,
    #[serde(default = "get_current_directory")]
    pub cwd: PathBuf,
    /// Present if the mod is the caller.
    pub curt_mod: Option<ModData>,
    /// Set by the mod for the settings hooks, which then leave the result to it.
    #[serde(default)]
    pub curt_done: bool,
    /// Present if the caller is not Claude Code. Cursor, Copilot and Codex can run its hooks under
    /// different permission rules. `curt doctor` sets `curt_trial`, so that its SessionStart event
    /// changes no installation.
    #[serde(
        rename = "cursor_version",
        alias = "timestamp",
        alias = "turn_id",
        alias = "curt_trial"
    )]
    pub foreign_marker: Option<IgnoredAny>,
}

/// What the mod has read from the client.
#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ModData {
    /// From the client's merged settings.
    pub sandbox: Value,
    pub bash_output_max_chars: Value,
    /// The deny and ask rules from every source. An older client does not give them.
    pub restricting_rules: Option<Vec<String>>,
    /// The number of other shell calls in the session that have no result yet.
    pub pending_call_count: Option<usize>,
    /// Whether the other PostToolUse hooks have already processed `tool_response`.
    pub is_after_hooks: bool,
    /// When the call began, in milliseconds since 1970.
    pub started_ms: Option<u64>,
}

fn get_current_directory() -> PathBuf {
    std::env::current_dir().unwrap_or_default()
}

impl ClaudePayload<'_> {
    pub fn get_line(&self) -> Option<String> {
        serde_json::from_str(self.tool_input.get("command")?.get()).ok()
    }

    pub fn is_shell(&self) -> bool {
        self.tool_name == Some("Bash") || self.is_powershell()
    }

    pub fn is_powershell(&self) -> bool {
        self.tool_name == Some("PowerShell")
    }

    /// Whether the call runs neither in the background nor outside the sandbox by request.
    pub fn has_default_options(&self) -> bool {
        let is_unset = |field| {
            self.tool_input.get(field).is_none_or(|value| matches!(value.get(), "false" | "null"))
        };
        is_unset("run_in_background") && is_unset("dangerouslyDisableSandbox")
    }

    /// The directory in which the session started.
    pub fn get_project_directory(&self) -> PathBuf {
        get_env_path("CLAUDE_PROJECT_DIR").unwrap_or_else(|| self.cwd.clone())
    }

    /// A time no later than the start of the call's shell.
    pub fn get_start_time(&self) -> Option<SystemTime> {
        match self.curt_mod.as_ref().and_then(|data| data.started_ms) {
            Some(millis) => SystemTime::UNIX_EPOCH.checked_add(Duration::from_millis(millis)),
            None => {
                let duration = Duration::try_from_secs_f64(self.duration_ms / 1000.0).ok()?;
                SystemTime::now().checked_sub(duration.checked_add(MAX_HOOK_DELAY)?)
            }
        }
    }
}
