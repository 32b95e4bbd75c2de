//! pi: an extension that gets each result, and returns a new text for it.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::definition::{ExplainQuery, Inspection};
use super::discovery::{list_entries, read_text};
use super::plugins::{Plugin, PluginApi, find_configured, find_conflict, open_copy_ending_in};
use super::result::{ShellResult, Truncation};
use super::self_test::{self, SelfTest};
use super::{HookContext, replacement};
use crate::limits::{Limit, Limits};
use crate::platform::get_env_path;
use crate::store::ledger::{Consumer, Route};

pub const NAME: &str = "pi";
/// pi shows the last 50 KB, or 2,000 lines if those are less.
pub const CONSUMER: Consumer = Consumer {
    host: NAME,
    limits: Limits::uniform(Limit {
        max_chars: 51_200,
        truncated_chars: 51_200,
        budget: Some(4_000),
    }),
};

/// The event at which curt's extension replaces a result. It follows the other two result hooks.
const REPLACEMENT_EVENT: &str = "message_end";
const API: PluginApi = PluginApi {
    result_hooks: &["tool_result", "tool_execution_end", REPLACEMENT_EVENT],
    package_prefixes: &["@earendil-works/pi-"],
};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PiPayload {
    tool_name: String,
    /// Set where a script made the call, and will parse its result.
    parent_tool_call_id: Option<IgnoredAny>,
    input: PiToolInput,
    content: [PiTextBlock; 1],
    is_error: bool,
    #[serde(default)]
    details: Value,
    exit: Option<i32>,
    cwd: PathBuf,
    argv: Option<Vec<String>>,
}

#[derive(Deserialize)]
struct PiToolInput {
    command: String,
}

#[derive(Deserialize)]
struct PiTextBlock {
    text: String,
}

/// `$PI_CODING_AGENT_DIR`, or else `~/.pi/agent`.
pub fn get_user_directory() -> Option<PathBuf> {
    get_env_path("PI_CODING_AGENT_DIR")
        .or_else(|| Some(std::env::home_dir()?.join(".pi").join("agent")))
}

pub fn handle_hook(context: &HookContext, payload: &[u8]) -> Option<String> {
    let event: PiPayload = serde_json::from_slice(payload).ok()?;
    event.parent_tool_call_id.is_none().then_some(())?;
    check_later_extensions(&event.cwd).ok()?;
    // The output may be followed by one paragraph on its truncation and one on the failure.
    let text = &event.content[0].text;
    let end = if event.is_error { text.rfind("\n\nCommand ")? } else { text.len() };
    let (mut output, mut suffix) = text.split_at(end);
    let mut truncation = None;
    if event.details["truncation"]["truncated"] == true {
        let (shown, path) =
            (&output[..output.rfind("\n\n[Showing ")?], event.details["fullOutputPath"].as_str());
        let is_extension_flag = |word: &String| word == "-e" || word.starts_with("--extension");
        let may_read = event.argv.as_ref().is_some_and(|argv| !argv.iter().any(is_extension_flag))
            && find_conflict(&list_extensions(&event.cwd)).is_none();
        let full_output =
            path.filter(|_| may_read).and_then(|path| open_copy_ending_in(path, shown));
        (output, suffix) =
            (shown, if full_output.is_some() { suffix } else { &text[shown.len()..] });
        truncation = Some(Truncation { notice: "", path: path.unwrap_or_default(), full_output });
    }
    let result = ShellResult {
        consumer: CONSUMER,
        line: &event.input.command,
        is_powershell: event.tool_name == "powershell",
        cwd: &event.cwd,
        // The exit code is lost when another extension changes the result.
        exit: event.exit.or(Some(event.is_error.into())),
        prefix: "",
        suffix,
        output,
        truncation,
    };
    Some(json!({"text": result.shorten(&context.config, usize::MAX)?}).to_string())
}

fn list_settings_directories(cwd: &Path) -> impl Iterator<Item = PathBuf> {
    get_user_directory().into_iter().chain([cwd.join(".pi")])
}

fn list_extensions(cwd: &Path) -> Vec<Plugin> {
    let list_directory = |directory: PathBuf| {
        let listed = find_configured(&directory.join("settings.json"), &["extensions", "packages"]);
        API.list_directory(&directory.join("extensions")).into_iter().chain(listed)
    };
    list_settings_directories(cwd).flat_map(list_directory).collect()
}

/// Fails if another extension may replace tool results at `REPLACEMENT_EVENT`, and so after curt.
fn check_later_extensions(cwd: &Path) -> Result<(), String> {
    for directory in list_settings_directories(cwd) {
        for path in
            list_entries(&directory.join("extensions"))?.iter().filter(|path| !path.is_dir())
        {
            let code = read_text(path)?;
            let handles_results = code.contains(REPLACEMENT_EVENT) && code.contains("toolResult");
            if handles_results && find_conflict(&[API.classify_plugin(path)]).is_some() {
                return Err(format!("{} may change results after curt", path.display()));
            }
        }
    }
    Ok(())
}

pub fn explain_line(context: &HookContext, query: &ExplainQuery) -> Vec<(&'static str, String)> {
    let condition = replacement::describe_long_output_handling(
        find_conflict(&list_extensions(query.cwd)).map(PathBuf::from),
    );
    replacement::explain_after_run(&context.config, query.line, &condition)
}

pub fn inspect_setup(project: &Path) -> Inspection {
    replacement::build_inspection(check_later_extensions(project).err())
}

pub fn test_route(self_test: &SelfTest, _: Route) -> anyhow::Result<()> {
    self_test.expect_shortened(&json!({
        "toolName": "bash", "input": {"command": self_test::SAMPLE_LINE}, "isError": false,
        "content": [{"text": self_test::build_sample_output()}], "cwd": self_test.get_project_directory(),
    }))
}
