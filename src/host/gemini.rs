//! Gemini CLI: an AfterTool hook that has the client read the shortened result from a file.
//!
//! Both simpler mechanisms change permissions. The client applies its rules to a rewritten command
//! instead of the typed one. A denied result becomes an error, which the client does not scan for
//! untrusted text, so a command that copies such text would no longer prompt.

mod blocking_settings;
mod client;

use std::io::Write;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::{Value, json};

use super::HookContext;
use super::definition::{ExplainQuery, Inspection};
use super::discovery::read_client_arguments;
use super::replacement::{self, FinishedCall, replace_output};
use super::self_test::{self, SelfTest};
use crate::limits::{Limit, Limits};
use crate::project::Project;
use crate::store::ledger::{Consumer, Route};
pub use client::get_user_directory;
use client::{READ_TOOL, SHELL_TOOL};

pub const NAME: &str = "gemini";

/// The client truncates a longer shell result.
const MAX_RESULT_CHARS: usize = 40_000;
/// The budget leaves space for the client's text around the output.
pub const CONSUMER: Consumer = Consumer {
    host: NAME,
    limits: Limits::uniform(Limit {
        max_chars: MAX_RESULT_CHARS,
        truncated_chars: MAX_RESULT_CHARS,
        budget: Some(39_000),
    }),
};
/// `read_file` truncates longer lines, counted in UTF-16 code units.
const MAX_LINE_CHARS: usize = 2_000;
/// The number of output lines that the user sees in the terminal.
const MAX_DISPLAYED_LINES: usize = 20;

#[derive(Deserialize)]
struct GeminiPayload {
    hook_event_name: String,
    tool_name: String,
    /// Set on a call that a hook asked for.
    original_request_name: Option<String>,
    tool_input: GeminiToolInput,
    tool_response: GeminiToolResponse,
    session_id: String,
    timestamp: String,
    cwd: PathBuf,
    transcript_path: PathBuf,
}

#[derive(Deserialize)]
struct GeminiToolInput {
    command: String,
}

#[derive(Deserialize)]
struct GeminiToolResponse {
    #[serde(rename = "llmContent")]
    content: String,
    /// Set when the client itself failed, or wants to ask about the sandbox.
    error: Option<serde::de::IgnoredAny>,
}

pub fn handle_hook(HookContext { config, .. }: &HookContext, payload: &[u8]) -> Option<String> {
    let event: GeminiPayload = serde_json::from_slice(payload).ok()?;
    let is_ordinary_call =
        event.original_request_name.is_none() && event.tool_response.error.is_none();
    if event.hook_event_name != "AfterTool" || event.tool_name != SHELL_TOOL || !is_ordinary_call {
        return None;
    }
    let result = ResultParts::parse(&event.tool_response.content)?;
    // curt may be registered in both the project and the user settings.
    if event.cwd.join(".gemini/settings.json").exists() {
        replacement::claim_call(&format!("{} {:?}", event.timestamp, result.suffix))?;
    }
    let line = &event.tool_input.command;
    // The client trims the final newline, which the filters expect.
    let output = &format!("{}\n", result.output);
    let project = &Project::load(&event.cwd, config);
    let call = FinishedCall { consumer: CONSUMER, line, exit: Some(result.exit), output };
    if replacement::record_recall(project, &call) {
        return None;
    }
    replace_output(project, &call, |shown| build_read_response(&event, &result, shown.trim_end()))
}

pub fn explain_line(context: &HookContext, query: &ExplainQuery) -> Vec<(&'static str, String)> {
    let condition = "unless over 40,000 characters or a line of over 2,000 remain";
    replacement::explain_after_run(&context.config, query.line, condition)
}

pub fn inspect_setup(project: &Path) -> Inspection {
    replacement::build_inspection(find_default_blocking_setting(project))
}

pub fn test_route(self_test: &SelfTest, _: Route) -> anyhow::Result<()> {
    let (opening_tag, closing_tag) = ("<untrusted_context>\nOutput: ", "</untrusted_context>");
    let content = format!(
        "{opening_tag}{}Process Group PGID: 1\n{closing_tag}",
        self_test::build_sample_output()
    );
    self_test.expect_shortened(&json!({
        "hook_event_name": "AfterTool", "tool_name": SHELL_TOOL, "tool_input": {"command": self_test::SAMPLE_LINE},
        "tool_response": {"llmContent": content}, "session_id": "self-test", "timestamp": "",
        "cwd": self_test.get_project_directory(), "transcript_path": self_test.get_path("chats/self-test.json"),
    }))
}

/// The setting that would block `read_file` in a session started without flags.
fn find_default_blocking_setting(cwd: &Path) -> Option<String> {
    let file = get_user_directory()?.join("tmp/project/tool-outputs/session/curt.txt");
    blocking_settings::check_read_allowed(cwd, &json!({"file_path": file.to_string_lossy()}), &[])
        .err()
}

/// A finished command's result, split into the output and the client's text around it.
struct ResultParts<'a> {
    prefix: &'a str,
    output: &'a str,
    suffix: &'a str,
    exit: i32,
}

impl<'a> ResultParts<'a> {
    /// `None` for any other layout, such as that of a cancelled or background call.
    fn parse(content: &'a str) -> Option<Self> {
        let (tag, rest) = content.split_once('\n')?;
        let inner =
            rest.strip_prefix("Output: ").filter(|_| tag.starts_with("<untrusted_context"))?;
        let mut output = inner.strip_suffix("\n</untrusted_context>")?;
        let mut pop_field = |name: &str| {
            let (rest, last) = output.rsplit_once('\n')?;
            let value = last.strip_prefix(name)?;
            output = rest;
            Some(value)
        };
        pop_field("Process Group PGID: ")?;
        pop_field("Background PIDs: ");
        let signal = pop_field("Signal: ");
        let exit = match (pop_field("Exit Code: "), signal) {
            (Some(code), _) => code.parse().ok()?,
            (None, Some(_)) => 128,
            (None, None) => 0,
        };
        let prefix = &content[..content.len() - inner.len()];
        Some(Self { prefix, output, suffix: &inner[output.len()..], exit })
    }
}

fn build_read_response(event: &GeminiPayload, result: &ResultParts, shown: &str) -> Option<Value> {
    let text = [result.prefix, shown, result.suffix].concat();
    let line_fits = |line: &str| line.encode_utf16().count() <= MAX_LINE_CHARS;
    // Removing text could have formed a closing tag.
    let has_no_closing_tag = !shown.contains("</untrusted_context>");
    if text.encode_utf16().count() > MAX_RESULT_CHARS
        || !text.lines().all(line_fits)
        || !has_no_closing_tag
    {
        return None;
    }
    let directory = find_output_directory(event)?;
    std::fs::create_dir_all(&directory).ok()?;
    let mut file =
        tempfile::Builder::new().prefix("curt-").suffix(".txt").tempfile_in(directory).ok()?;
    let arguments = json!({"end_line": text.lines().count(), "file_path": file.path().to_str()?});
    blocking_settings::check_read_allowed(&event.cwd, &arguments, &read_client_arguments().ok()?)
        .ok()?;
    // With a byte order mark, which it drops, the client never takes the file for a binary one.
    file.write_all(format!("\u{feff}{text}").as_bytes()).ok()?;
    file.keep().ok()?;
    Some(json!({
        "hookSpecificOutput": {"tailToolCallRequest": {"name": READ_TOOL, "args": arguments}},
        "systemMessage": format_display_message(&event.tool_input.command, shown, result.exit),
    }))
}

/// The directory for this session's long outputs. The client may read files there, and deletes it
/// with the session.
fn find_output_directory(event: &GeminiPayload) -> Option<PathBuf> {
    let chats = event.transcript_path.ancestors().find(|directory| directory.ends_with("chats"))?;
    let is_id_char = |c: char| c.is_ascii_alphanumeric() || c == '-';
    let directory = format!("tool-outputs/session-{}", event.session_id);
    event.session_id.chars().all(is_id_char).then(|| Some(chats.parent()?.join(directory)))?
}

/// The client displays the `read_file` call instead of the command, so this message shows the user
/// `line` and the end of its output.
fn format_display_message(line: &str, shown: &str, exit: i32) -> String {
    let lines: Vec<_> = shown.lines().collect();
    let (earlier, last) = lines.split_at(lines.len().saturating_sub(MAX_DISPLAYED_LINES));
    let ellipsis = if earlier.is_empty() { "" } else { "…\n" };
    let status = if exit == 0 { String::new() } else { format!("\nExit Code: {exit}") };
    format!("$ {line}\n{ellipsis}{}{status}", last.join("\n"))
}
