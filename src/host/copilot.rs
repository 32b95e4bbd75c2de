//! GitHub Copilot CLI: a `postToolUse` hook in a standalone file. Hooks run in sequence, in an
//! order that curt cannot choose, so any other hook on shell results disables curt's.

use std::fs::File;
use std::io::{Read, Seek};
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::{Value, json};

use super::bridge::StandaloneFile;
use super::definition::{ExplainQuery, Inspection};
use super::discovery::{
    ANY_PLUGIN_LAYOUT, SettingsSource, is_same_event, list_entries, list_files, list_option_values,
    list_paths_at_depth, read_client_arguments, read_plugin_hooks,
};
use super::hook_command::HookCommand;
use super::plugins::{PluginApi, find_conflict};
use super::replacement::{self, as_json_list, is_curt_hook, read_settings};
use super::result::{ShellResult, Truncation};
use super::self_test::{self, SelfTest};
use super::{HookContext, managed};
use crate::config::find_project_root;
use crate::limits::{Limit, Limits};
use crate::platform::get_env_path;
use crate::store::ledger::{Consumer, Route};

pub const NAME: &str = "copilot";
/// Of an output of over 20 KB, Copilot shows a preview.
const SUCCESS_LIMIT: Limit =
    Limit { max_chars: 20_480, truncated_chars: PREVIEW_CHARS, budget: Some(4_000) };
const PREVIEW_CHARS: usize = 500;
pub const CONSUMER: Consumer = Consumer {
    host: NAME,
    limits: Limits {
        passed: SUCCESS_LIMIT,
        failed: Limit { budget: Some(10_000), ..SUCCESS_LIMIT },
    },
};

/// The names by which a matcher can select a shell tool.
const SHELL_NAMES: [&str; 5] = ["bash", "powershell", "shell", "Bash", "PowerShell"];
const EXTENSION_API: PluginApi =
    PluginApi { result_hooks: &["onPostToolUse"], package_prefixes: &["@github/copilot-sdk"] };

pub const HOOK_FILE_PATH: &str = "hooks/curt.json";
pub const HOOK_FILE: StandaloneFile = StandaloneFile {
    render: |location, args| {
        let mut hook = match HookCommand::for_current_system(location, args) {
            HookCommand { command, args } if args.is_empty() => json!({"bash": command}),
            HookCommand { command, args } => json!({"exec": command, "args": args}),
        };
        (hook["type"], hook["matcher"]) = ("command".into(), "bash|powershell".into());
        format!("{:#}\n", json!({"version": 1, "hooks": {"postToolUse": [hook]}}))
    },
    parse_commands: |text| {
        let json: Value =
            serde_json::from_str(text.trim_start_matches('\u{feff}')).unwrap_or_default();
        let is_only_event = json["hooks"].as_object().is_some_and(|events| events.len() == 1);
        match as_json_list(&json["hooks"]["postToolUse"]) {
            [hook] if is_only_event => HookCommand::from_settings(hook).into_iter().collect(),
            _ => Vec::new(),
        }
    },
};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct CopilotPayload {
    session_id: String,
    tool_name: String,
    tool_args: CopilotToolArgs,
    tool_result: CopilotToolResult,
    cwd: PathBuf,
}

#[derive(Deserialize)]
struct CopilotToolArgs {
    command: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct CopilotToolResult {
    result_type: String,
    text_result_for_llm: String,
}

/// `$COPILOT_HOME`, or else `~/.copilot`.
pub fn get_user_directory() -> Option<PathBuf> {
    get_env_path("COPILOT_HOME").or_else(|| Some(std::env::home_dir()?.join(".copilot")))
}

pub fn handle_hook(context: &HookContext, payload: &[u8]) -> Option<String> {
    let event: CopilotPayload = serde_json::from_slice(payload).ok()?;
    let CopilotToolResult { result_type, text_result_for_llm: text } = &event.tool_result;
    ["bash", "powershell"].contains(&event.tool_name.as_str()).then_some(())?;
    // A call that is still running has a different suffix, and is left unchanged.
    let (mut output, suffix) = text.split_at(text.rfind("\n<shellId: ")?);
    let exit =
        suffix.rsplit_once(" completed with exit code ")?.1.strip_suffix('>')?.parse().ok()?;
    check_other_hooks(&event.cwd, &read_client_arguments().ok()?).ok()?;
    // curt may be registered for both the project and the user.
    let directories =
        [find_project_root(&event.cwd).join(".github"), get_user_directory().unwrap_or_default()];
    if directories.iter().all(|directory| directory.join(HOOK_FILE_PATH).exists()) {
        let call = (&event.session_id, &event.tool_args.command, suffix);
        replacement::claim_call(&format!(
            "{:x}",
            crate::engine::hash(format!("{call:?}").as_bytes())
        ))?;
    }
    let mut truncation = None;
    if let Some(notice) = output.strip_prefix("Output too large to read at once (") {
        let path = notice.split_once("). Saved to: ")?.1.lines().next()?;
        output = notice.split_once(" chars):\n")?.1;
        truncation = Some(Truncation {
            notice: "",
            path,
            full_output: Some(open_copy_starting_with(path.as_ref(), output)?),
        });
    }
    let result = ShellResult {
        consumer: CONSUMER,
        line: &event.tool_args.command,
        is_powershell: event.tool_name == "powershell",
        cwd: &event.cwd,
        exit: Some(exit),
        prefix: "",
        suffix,
        output,
        truncation,
    };
    let text = result.shorten(&context.config, usize::MAX)?;
    Some(
        json!({"modifiedResult": {"resultType": result_type, "textResultForLlm": text}})
            .to_string(),
    )
}

/// Opens Copilot's copy of an output. A command could print the same notice about any file, so
/// `path` must follow Copilot's naming, and the file must start with a full `preview`.
fn open_copy_starting_with(path: &Path, preview: &str) -> Option<Box<dyn Read>> {
    let is_copy = path.file_name()?.to_str()?.contains("-copilot-tool-output-")
        && path.symlink_metadata().ok()?.is_file();
    let (mut file, mut head) = (is_copy.then(|| File::open(path).ok())??, Vec::new());
    file.by_ref().take(64 << 10).read_to_end(&mut head).and_then(|_| file.rewind()).ok()?;
    let preview = preview.trim().trim_end_matches(char::REPLACEMENT_CHARACTER);
    let head = String::from_utf8_lossy(&head);
    (preview.len() > PREVIEW_CHARS / 2 && head.trim_start().starts_with(preview))
        .then(|| Box::new(file) as _)
}

/// Fails if a client in `cwd` with these `arguments` may have another hook on shell results. An
/// earlier one may have redacted the preview and not the copy, and a later one may need lines that
/// curt would hide.
fn check_other_hooks(cwd: &Path, arguments: &[String]) -> Result<(), String> {
    let home_option = list_option_values(arguments, &["--config-dir"]).pop();
    let home =
        home_option.map(|path| cwd.join(path)).or_else(get_user_directory).unwrap_or_default();
    let system_directory = managed::get_directory(
        "/etc/github-copilot",
        "/etc/github-copilot",
        r"C:\ProgramData\GitHub\Copilot",
    );
    let root = find_project_root(cwd);
    let projects: Vec<_> = cwd.ancestors().take_while(|path| path.starts_with(root)).collect();
    let mut files = list_files(&system_directory, "json")?;
    files.extend(["settings.json", "config.json"].map(|name| home.join(name)));
    files.extend(projects.iter().flat_map(|project| list_project_settings(project)));
    for directory in projects.iter().map(|project| project.join(".github")).chain([home.clone()]) {
        files.extend(list_files(&directory.join("hooks"), "json")?);
        let extensions = list_entries(&directory.join("extensions"))?;
        let modules: Vec<_> = (extensions.iter().filter(|path| !path.is_file()))
            .map(|path| EXTENSION_API.classify_plugin(&path.join("extension.mjs")))
            .collect();
        if let Some(origin) = find_conflict(&modules) {
            return Err(format!("{origin} may have a hook for shell results"));
        }
    }
    let mut sources =
        files.iter().map(|path| SettingsSource::read(path)).collect::<Result<Vec<_>, _>>()?;
    let installed = home.join("installed-plugins");
    let mut plugins = [list_entries(&installed)?, list_paths_at_depth(&installed, 2)?].concat();
    for name in list_option_values(arguments, &["--plugin-dir"]) {
        let path = Some(cwd.join(name)).filter(|path| path.is_dir());
        plugins.push(path.ok_or(format!("the plugin directory {name} is not found"))?);
    }
    for plugin in plugins {
        sources.extend(read_plugin_hooks(&plugin, &ANY_PLUGIN_LAYOUT)?.sources);
    }
    match sources.iter().find(|source| may_have_other_hook(&source.settings["hooks"])) {
        Some(source) => Err(source.describe("has another postToolUse hook for the shell")),
        None => Ok(()),
    }
}

/// An entry of `hooks` is a handler, or a group of them as in Claude Code. Either has a `matcher`.
fn may_have_other_hook(hooks: &Value) -> bool {
    let Some(events) = hooks.as_object() else { return !hooks.is_null() };
    let is_other = |entry: &Value| {
        let group = json!({"matcher": entry["matcher"], "hooks": as_json_list(entry.get("hooks").unwrap_or(entry))});
        let source = SettingsSource {
            origin: String::new(),
            settings: json!({"hooks": {"event": [group]}}),
        };
        !source
            .list_handlers("event", &SHELL_NAMES)
            .is_ok_and(|handlers| handlers.into_iter().all(is_curt_hook))
    };
    let result_events = events.iter().filter(|(name, _)| is_same_event(name, "postToolUse"));
    result_events.flat_map(|(_, entries)| as_json_list(entries)).any(is_other)
}

pub fn explain_line(context: &HookContext, query: &ExplainQuery) -> Vec<(&'static str, String)> {
    replacement::explain_after_run(
        &context.config,
        query.line,
        &replacement::describe_long_output_handling(None),
    )
}

/// `disableAllHooks` affects curt's file only if it is in a project's settings.
pub fn inspect_setup(project: &Path) -> Inspection {
    let disables_hooks =
        |path: &PathBuf| read_settings(path).is_ok_and(|json| json["disableAllHooks"] == true);
    let disabling_path = list_project_settings(project).find(disables_hooks);
    let disabled = disabling_path.map(|path| format!("{} has `disableAllHooks`", path.display()));
    replacement::build_inspection(disabled.or_else(|| check_other_hooks(project, &[]).err()))
}

/// Copilot also reads Claude Code's project settings.
fn list_project_settings(root: &Path) -> impl Iterator<Item = PathBuf> {
    let directories = [root.join(".github/copilot"), root.join(".claude")].into_iter();
    directories.flat_map(|directory| {
        ["settings.json", "settings.local.json"].map(|name| directory.join(name))
    })
}

pub fn test_route(self_test: &SelfTest, _: Route) -> anyhow::Result<()> {
    let text =
        format!("{}<shellId: 0 completed with exit code 0>", self_test::build_sample_output());
    self_test.expect_shortened(&json!({
        "sessionId": "self-test", "toolName": "bash", "toolArgs": {"command": self_test::SAMPLE_LINE},
        "toolResult": {"resultType": "success", "textResultForLlm": text}, "cwd": self_test.get_project_directory(),
    }))
}
