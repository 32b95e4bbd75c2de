//! Qwen Code: a PostToolUse hook that gives a new text for a result. A failed command goes to
//! another event, which cannot.

use std::io::Cursor;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::{Value, json};

use super::definition::{ExplainQuery, Inspection};
use super::discovery::{
    ANY_PLUGIN_LAYOUT, SettingsSource, list_entries, list_extensions, list_files,
    read_front_matter, read_plugin_hooks,
};
use super::replacement::{self, as_json_list, is_curt_hook};
use super::result::{ShellResult, Truncation};
use super::self_test::{self, SelfTest};
use super::{HookContext, managed};
use crate::limits::{Limit, Limits};
use crate::platform::{IS_WINDOWS, get_env_path};
use crate::store::ledger::{Consumer, Route};

pub const NAME: &str = "qwen";
pub const CONSUMER: Consumer = Consumer {
    host: NAME,
    limits: Limits::uniform(Limit {
        max_chars: 30_000,
        truncated_chars: 4_000,
        budget: Some(4_000),
    }),
};

const SHELL_TOOL: &str = "run_shell_command";
/// The names by which a matcher can select the shell tool.
const SHELL_NAMES: [&str; 4] = [SHELL_TOOL, "Bash", "Shell", "ShellTool"];
const OUTPUT_PREFIX: &str = "\nOutput (stdout and stderr combined): ";
const OUTPUT_SUFFIX: &str = "\nExecution Error: ";
const TRUNCATION_NOTICE: &str =
    "Tool output was too large and has been truncated.\nThe full output has been saved to: ";
/// Qwen Code truncates a longer replacement to a preview.
const MAX_RESULT_BYTES: usize = 25_000;

#[derive(Deserialize)]
struct QwenPayload {
    hook_event_name: String,
    tool_name: String,
    tool_input: QwenToolInput,
    tool_response: QwenToolResponse,
    cwd: PathBuf,
}

#[derive(Deserialize)]
struct QwenToolInput {
    command: String,
    directory: Option<PathBuf>,
}

#[derive(Deserialize)]
struct QwenToolResponse {
    #[serde(rename = "llmContent")]
    content: String,
}

/// `$QWEN_HOME`, or else `~/.qwen`.
pub fn get_user_directory() -> Option<PathBuf> {
    get_env_path("QWEN_HOME").or_else(|| Some(std::env::home_dir()?.join(".qwen")))
}

pub fn handle_hook(context: &HookContext, payload: &[u8]) -> Option<String> {
    let event: QwenPayload = serde_json::from_slice(payload).ok()?;
    (event.hook_event_name == "PostToolUse" && event.tool_name == SHELL_TOOL).then_some(())?;
    if count_registrations(&event.cwd).ok()? > 1 {
        replacement::claim_call(&format!("{:x}", crate::engine::hash(payload)))?;
    }
    let (mut prefix, output, suffix) = split_response(&event.tool_response.content)?;
    let mut truncation = None;
    if let Some(notice) = prefix.strip_prefix(TRUNCATION_NOTICE) {
        let path = notice.lines().next()?;
        prefix = notice.split_once("\nTruncated part of the output:\n")?.1;
        // The saved copy has the same prefix and suffix around the output.
        let full_output = split_response(&std::fs::read_to_string(path).ok()?)?.1.to_owned() + "\n";
        truncation = Some(Truncation {
            notice: "",
            path,
            full_output: Some(Box::new(Cursor::new(full_output))),
        });
    }
    let result = ShellResult {
        consumer: CONSUMER,
        line: &event.tool_input.command,
        is_powershell: IS_WINDOWS,
        cwd: event.tool_input.directory.as_ref().unwrap_or(&event.cwd),
        exit: suffix.split_once("\nExit Code: ")?.1.lines().next()?.parse().ok(),
        prefix,
        suffix,
        output,
        truncation,
    };
    let output = json!({"llmContent": result.shorten(&context.config, MAX_RESULT_BYTES)?});
    Some(json!({"hookSpecificOutput": {"hookEventName": "PostToolUse", "updatedToolOutput": output}}).to_string())
}

/// Splits `text` into prefix, output and suffix.
fn split_response(text: &str) -> Option<(&str, &str, &str)> {
    let (prefix, rest) = text.split_at(text.find(OUTPUT_PREFIX)? + OUTPUT_PREFIX.len());
    let (output, suffix) = rest.split_at(rest.rfind(OUTPUT_SUFFIX)?);
    Some((prefix, output, suffix))
}

/// The number of curt's registrations for `cwd`, or the reason to leave output unchanged. Hooks run
/// concurrently and one replacement wins, so curt's could undo that of a redacting hook.
fn count_registrations(cwd: &Path) -> Result<usize, String> {
    let home = get_user_directory().unwrap_or_default();
    let system_directory = managed::get_directory(
        "/etc/qwen-code",
        "/Library/Application Support/QwenCode",
        r"C:\ProgramData\qwen-code",
    );
    let variables = [
        "QWEN_CODE_SYSTEM_SETTINGS_PATH",
        "QWEN_CODE_SYSTEM_DEFAULTS_PATH",
        "QWEN_MANAGED_HOOK_CONFIG",
    ];
    let mut directories = vec![home, cwd.join(".qwen"), system_directory.clone()];
    directories.dedup();
    let files = (directories.iter().map(|directory| directory.join("settings.json")))
        .chain([system_directory.join("system-defaults.json")])
        .chain(variables.into_iter().filter_map(get_env_path));
    let mut sources =
        files.map(|path| SettingsSource::read(&path)).collect::<Result<Vec<_>, _>>()?;
    for directory in directories.clone() {
        for extension in
            list_extensions(&directory.join("extensions"), ".qwen-extension-install.json")?
        {
            sources.extend(read_plugin_hooks(&extension, &ANY_PLUGIN_LAYOUT)?.sources);
            directories.push(extension);
        }
    }
    let parents = std::env::home_dir().into_iter().chain([cwd.to_owned()]);
    directories.extend(parents.map(|parent| parent.join(".agents")));
    directories.iter().try_for_each(|directory| check_front_matter(directory))?;
    let mut count = 0;
    for source in &sources {
        if let Some(reason) = find_blocking_setting(&source.settings) {
            return Err(source.describe(reason));
        }
        let handlers = source.list_handlers("PostToolUse", &SHELL_NAMES)?;
        if handlers.iter().any(|handler| !is_curt_hook(handler) && handler["async"] != true) {
            return Err(source.describe("has another PostToolUse hook for the shell"));
        }
        count += handlers.len();
    }
    Ok(count)
}

/// Fails if a subagent or a skill in `directory` declares a PostToolUse hook. The event does not
/// say which of them are active.
fn check_front_matter(directory: &Path) -> Result<(), String> {
    let skills =
        list_entries(&directory.join("skills"))?.into_iter().map(|path| path.join("SKILL.md"));
    for path in list_files(&directory.join("agents"), "md")?.into_iter().chain(skills) {
        if read_front_matter(&path)?.contains("PostToolUse") {
            return Err(format!("{} has a PostToolUse hook", path.display()));
        }
    }
    Ok(())
}

fn find_blocking_setting(settings: &Value) -> Option<&'static str> {
    let (tools, hooks) = (&settings["tools"], &settings["hooks"]);
    if settings["disableAllHooks"] == true
        || as_json_list(&hooks["disabled"]).contains(&"curt".into())
    {
        Some("turns the hook off")
    } else if settings["env"]["CURT"] == "off" {
        Some("sets CURT=off")
    } else if tools["mode"] == "code_mode"
        || tools["mode"] == "repl"
        || tools["codeModeOnly"] == true
    {
        Some("has scripts run the commands, which need exact output")
    } else {
        let has_mod =
            [settings, hooks].iter().any(|value| !as_json_list(&value["modules"]).is_empty());
        has_mod.then_some("has a mod, which may change results after curt")
    }
}

pub fn explain_line(context: &HookContext, query: &ExplainQuery) -> Vec<(&'static str, String)> {
    replacement::explain_after_run(&context.config, query.line, "but only if it passes")
}

pub fn inspect_setup(project: &Path) -> Inspection {
    replacement::build_inspection(count_registrations(project).err())
}

pub fn test_route(self_test: &SelfTest, _: Route) -> anyhow::Result<()> {
    let content = format!(
        "{OUTPUT_PREFIX}{}{OUTPUT_SUFFIX}(none)\nExit Code: 0",
        self_test::build_sample_output()
    );
    self_test.expect_shortened(&json!({
        "hook_event_name": "PostToolUse", "tool_name": SHELL_TOOL, "tool_input": {"command": self_test::SAMPLE_LINE},
        "tool_response": {"llmContent": content}, "cwd": self_test.get_project_directory(),
    }))
}
