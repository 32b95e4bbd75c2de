//! Cline CLI: a plugin whose `afterTool` hook replaces the results of `run_commands`. One call may
//! run several commands, and has one result for each.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::{Value, json};

use super::definition::{ExplainQuery, Inspection};
use super::discovery::{list_option_values, read_client_arguments};
use super::plugins::{Plugin, PluginApi, PluginKind, describe_later_conflict};
use super::result::{ShellResult, Truncation};
use super::self_test::{self, SelfTest};
use super::{HookContext, replacement};
use crate::config::find_project_root;
use crate::limits::{Limit, Limits};
use crate::platform::{IS_WINDOWS, get_env_path};
use crate::store::ledger::{Consumer, Route};

pub const NAME: &str = "cline";
/// Cline removes the middle of a longer result before the model sees it, and keeps no copy.
const MAX_RESULT_CHARS: usize = 8_000;
pub const CONSUMER: Consumer = Consumer {
    host: NAME,
    limits: Limits::uniform(Limit {
        max_chars: MAX_RESULT_CHARS,
        truncated_chars: MAX_RESULT_CHARS,
        budget: Some(MAX_RESULT_CHARS),
    }),
};

const API: PluginApi = PluginApi { result_hooks: &["afterTool"], package_prefixes: &["@cline/"] };
/// Where `cline plugin install` puts plugins. It sorts before curt's file.
const INSTALL_DIRECTORY: &str = "_installed";
/// The prefix of the line that replaces the middle of an output of over 48,000 characters.
const TRUNCATION_NOTICE: &str = "\n[... output truncated: ";
const BACKGROUND_NOTICE: &str = "\n[Command completed with background processes still running";
const DETACHED_NOTICE: &str = "[Command is still running";
/// Follows the first 200 characters of a longer command in `CommandResult::query`.
const QUERY_TRUNCATION_NOTICE: &str = " ... [command truncated: ";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ClinePayload {
    id: String,
    started_at: String,
    input: Value,
    output: Vec<CommandResult>,
    cwd: PathBuf,
    workspace: Option<PathBuf>,
}

#[derive(Deserialize)]
struct CommandResult {
    query: String,
    result: String,
    success: bool,
}

/// `$CLINE_DIR`, or else `~/.cline`.
pub fn get_user_directory() -> Option<PathBuf> {
    get_env_path("CLINE_DIR").or_else(|| Some(std::env::home_dir()?.join(".cline")))
}

pub fn handle_hook(context: &HookContext, payload: &[u8]) -> Option<String> {
    let event: ClinePayload = serde_json::from_slice(payload).ok()?;
    let arguments = read_client_arguments().ok()?;
    let config_option = list_option_values(&arguments, &["--config"]).pop();
    let user_directory =
        config_option.map(|path| event.cwd.join(path)).or_else(get_user_directory)?;
    let plugins = list_plugins(event.workspace.as_ref().unwrap_or(&event.cwd), &user_directory);
    describe_later_conflict(&plugins).is_none().then_some(())?;
    if plugins.iter().filter(|plugin| plugin.kind == PluginKind::Curt).count() > 1 {
        replacement::claim_call(&format!("{} {}", event.started_at, event.id))?;
    }
    let texts: Vec<_> =
        event.output.iter().map(|entry| shorten_result(context, &event, entry)).collect();
    texts.iter().any(Option::is_some).then(|| json!({"texts": texts}).to_string())
}

/// `None` also for a command that timed out, was killed, or continues in the background.
fn shorten_result(
    context: &HookContext,
    event: &ClinePayload,
    entry: &CommandResult,
) -> Option<String> {
    let text = &entry.result;
    let (exit, start) = if entry.success {
        (0, 0)
    } else {
        let (status, _) = text.split_once("]\n")?;
        (status.strip_prefix("[Command exited with code ")?.parse().ok()?, status.len() + 2)
    };
    if text.contains(BACKGROUND_NOTICE) || text.starts_with(DETACHED_NOTICE) {
        return None;
    }
    let (prefix, output) = text.split_at(start);
    let notice = output
        .find(TRUNCATION_NOTICE)
        .and_then(|index| output[index + 1..].split_inclusive('\n').next());
    let result = ShellResult {
        consumer: CONSUMER,
        line: find_command(&event.input, &entry.query)?,
        is_powershell: IS_WINDOWS,
        cwd: &event.cwd,
        exit: Some(exit),
        prefix,
        suffix: "",
        output,
        truncation: notice.map(|notice| Truncation { notice, path: "", full_output: None }),
    };
    let configured = std::env::var("CLINE_MESSAGE_BUILDER_MAX_TOOL_RESULT_CHARS").ok();
    let max_chars =
        configured.and_then(|value| value.trim().parse().ok()).filter(|chars| *chars > 0);
    result.shorten_to_fit(&context.config, max_chars.unwrap_or(MAX_RESULT_CHARS))
}

/// The full command for `query`. If Cline has truncated `query`, exactly one string in `input` must
/// start with the remaining prefix.
fn find_command<'a>(input: &'a Value, query: &'a str) -> Option<&'a str> {
    let Some((prefix, _)) = query.rsplit_once(QUERY_TRUNCATION_NOTICE) else { return Some(query) };
    let commands = replacement::as_json_list(input.get("commands").unwrap_or(input));
    let mut matching =
        commands.iter().filter_map(Value::as_str).filter(|line| line.starts_with(prefix));
    let command = matching.next()?;
    // Cline joins the entries of a here-document that is split over several of them.
    let is_unambiguous =
        matching.next().is_none() && !(commands.len() > 1 && command.contains("<<"));
    is_unambiguous.then_some(command)
}

/// The plugins in the order in which Cline runs them.
fn list_plugins(workspace: &Path, user_directory: &Path) -> Vec<Plugin> {
    let documents =
        std::env::home_dir().map(|home| home.join("Documents").join("Cline").join("Plugins"));
    let mut directories =
        vec![workspace.join(".cline").join("plugins"), user_directory.join("plugins")];
    directories.dedup();
    let list_directory = |directory: PathBuf| {
        let mut plugins = API.list_directory(&directory);
        plugins.sort_by_key(|plugin| !Path::new(&plugin.origin).ends_with(INSTALL_DIRECTORY));
        plugins
    };
    directories.into_iter().chain(documents).flat_map(list_directory).collect()
}

pub fn explain_line(context: &HookContext, query: &ExplainQuery) -> Vec<(&'static str, String)> {
    let condition = "unless it times out or continues in the background";
    replacement::explain_after_run(&context.config, query.line, condition)
}

pub fn inspect_setup(project: &Path) -> Inspection {
    let plugins =
        list_plugins(find_project_root(project), &get_user_directory().unwrap_or_default());
    replacement::build_inspection(describe_later_conflict(&plugins))
}

pub fn test_route(self_test: &SelfTest, _: Route) -> anyhow::Result<()> {
    self_test.expect_shortened(&json!({
        "id": "self-test", "startedAt": "", "input": {"commands": [self_test::SAMPLE_LINE]}, "cwd": self_test.get_project_directory(),
        "output": [{"query": self_test::SAMPLE_LINE, "result": self_test::build_sample_output(), "success": true}],
    }))
}
