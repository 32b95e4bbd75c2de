//! Checks that the client would run curt's `read_file` call without a prompt. A denied read would
//! lose the output, so any setting that curt cannot read or interpret counts as blocking.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::client::{READ_TOOL, SHELL_TOOL, get_user_directory};
use crate::host::discovery::{
    SettingsSource, list_extensions, list_files, list_option_values, read_front_matter,
};
use crate::host::managed;
use crate::host::replacement::{as_json_list, is_curt_hook, may_match_pattern};
use crate::platform::{self, get_env_path};

/// Settings may name the read tool by its id or by its class.
const READ_TOOL_NAMES: [&str; 2] = [READ_TOOL, "ReadFileTool"];
/// The files of a settings directory or an extension that can restrict tools or add hooks.
const SETTINGS_FILES: [&str; 3] = ["settings.json", "gemini-extension.json", "hooks/hooks.json"];
/// The lists of tools that the client removes or prompts for.
const RESTRICTING_LISTS: [&str; 3] =
    ["/excludeTools", "/tools/exclude", "/tools/confirmationRequired"];
/// The settings that may name the read tool without restricting it, or are checked separately.
const UNRESTRICTING_KEYS: [&str; 7] =
    ["allowed", "allowedTools", "agents", "core", "coreTools", "hooks", "mcpServers"];

/// The error says why a read with these `arguments` might be blocked, for a client that was started
/// in `cwd` with `flags`.
pub fn check_read_allowed(cwd: &Path, arguments: &Value, flags: &[String]) -> Result<(), String> {
    let home = get_user_directory().ok_or("there is no home directory")?;
    let file = Path::new(arguments["file_path"].as_str().unwrap_or_default());
    if file.starts_with(cwd) {
        return Err(format!(
            "the project holds {}, so its ignore files apply there",
            home.display()
        ));
    }
    let mut directories =
        list_extensions(&home.join("extensions"), ".gemini-extension-install.json")?;
    directories.extend([home, cwd.join(".gemini")]);
    let system_directory = managed::get_directory(
        "/etc/gemini-cli",
        "/Library/Application Support/GeminiCli",
        r"C:\ProgramData\gemini-cli",
    );
    let mut policies: Vec<_> =
        directories.iter().chain([&system_directory]).map(|path| path.join("policies")).collect();
    let policy_options =
        list_option_values(flags, &["--policy", "--admin-policy", "--adminPolicy"]);
    for name in policy_options.into_iter().flat_map(|value| value.split(',')) {
        policies.push(resolve_policy_path(cwd, name.trim())?);
    }
    let files = directories
        .iter()
        .flat_map(|path| SETTINGS_FILES.map(|name| platform::join_path(path, name)));
    for path in files.chain(list_system_settings(&system_directory)) {
        let source = SettingsSource::read(&path)?;
        check_settings(&source)?;
        let keys = ["policyPaths", "adminPolicyPaths"];
        for name in keys.iter().flat_map(|key| as_json_list(&source.settings[key])) {
            let name =
                name.as_str().ok_or_else(|| source.describe("has an invalid policy path"))?;
            policies.push(resolve_policy_path(cwd, name)?);
        }
    }
    for directory in policies {
        for path in list_files(&directory, "toml")? {
            let policy = SettingsSource::read(&path)?;
            if may_block_read(&policy.settings, arguments) {
                return Err(policy.describe("restricts read_file"));
            }
        }
    }
    // The event does not say whether a subagent made the call.
    for directory in directories {
        for path in list_files(&directory.join("agents"), "md")? {
            if grants_shell_without_read(&read_front_matter(&path)?) {
                return Err(format!("{} grants {SHELL_TOOL} without {READ_TOOL}", path.display()));
            }
        }
    }
    Ok(())
}

fn check_settings(source: &SettingsSource) -> Result<(), String> {
    let settings = &source.settings;
    let has_other_hook = |event, tool| {
        source.list_handlers(event, &[tool]).map(|handlers| !handlers.into_iter().all(is_curt_hook))
    };
    let lacks_read = |list: &Value| {
        !list.is_null()
            && !as_json_list(list)
                .iter()
                .any(|name| READ_TOOL_NAMES.iter().any(|read| name == read))
    };
    let overrides = settings["agents"]["overrides"].as_object().into_iter().flatten();
    let mut agent_tools = overrides.map(|(_, agent)| &agent["tools"]);
    let mut restricted =
        RESTRICTING_LISTS.iter().filter_map(|key| settings.pointer(key)).flat_map(as_json_list);
    let reason = if settings["hooksConfig"]["enabled"] == false {
        "turns hooks off"
    } else if lacks_read(&settings["tools"]["core"]) || lacks_read(&settings["coreTools"]) {
        "leaves read_file out of tools.core"
    } else if restricted.any(may_select_read) || has_unknown_read_setting(settings) {
        "restricts read_file"
    } else if agent_tools.any(|tools| tools.to_string().contains(SHELL_TOOL) && lacks_read(tools)) {
        "grants a subagent run_shell_command without read_file"
    } else if settings["security"]["enableConseca"] == true {
        "has a model judge each call"
    } else if has_other_hook("BeforeTool", READ_TOOL)? || has_other_hook("AfterTool", READ_TOOL)? {
        "has another hook for read_file"
    } else if has_other_hook("AfterTool", SHELL_TOOL)? {
        // What that hook adds to the result would be lost with the result.
        "has another AfterTool hook for run_shell_command"
    } else {
        return Ok(());
    };
    Err(source.describe(reason))
}

/// Whether `selector` may cover the read tool. Only the name of another tool, with or without
/// arguments in parentheses, and a pattern with another tool's prefix, do not.
fn may_select_read(selector: &Value) -> bool {
    let Some(selector) = selector.as_str() else { return true };
    let name = selector.split('(').next().unwrap_or(selector).trim();
    let is_literal =
        |character: char| character.is_ascii_alphanumeric() || "_-".contains(character);
    match name.split_once(|character| !is_literal(character)) {
        Some((prefix, _)) => READ_TOOL_NAMES.iter().any(|read| read.starts_with(prefix)),
        None => name.is_empty() || READ_TOOL_NAMES.contains(&name),
    }
}

/// Whether a setting outside `UNRESTRICTING_KEYS` has the read tool as its key or its value.
fn has_unknown_read_setting(value: &Value) -> bool {
    let is_read = |text: &str| READ_TOOL_NAMES.contains(&text.split('(').next().unwrap_or(text));
    match value {
        Value::String(text) => is_read(text),
        Value::Array(values) => values.iter().any(has_unknown_read_setting),
        Value::Object(fields) => fields
            .iter()
            .filter(|(key, _)| !UNRESTRICTING_KEYS.contains(&key.as_str()))
            .any(|(key, value)| is_read(key) || has_unknown_read_setting(value)),
        _ => false,
    }
}

fn may_block_read(policy: &Value, arguments: &Value) -> bool {
    let arguments = arguments.to_string();
    let applies_to_read = |rule: &Value| {
        let tools = as_json_list(&rule["toolName"]);
        let is_for_other_tools =
            ["mcpName", "commandPrefix", "commandRegex"].iter().any(|key| !rule[key].is_null());
        (tools.is_empty() || tools.iter().any(may_select_read))
            && !is_for_other_tools
            && rule["argsPattern"]
                .as_str()
                .is_none_or(|pattern| may_match_pattern(pattern, &arguments))
    };
    // Besides `rule`, this covers `safety_checker` and any table that a later version adds.
    let rules = policy.as_object().into_iter().flatten().flat_map(|(_, rules)| as_json_list(rules));
    rules.filter(|rule| rule["decision"] != "allow").any(applies_to_read)
}

/// Whether a subagent's `front_matter` mentions the shell, and its `tools` do not list the read.
fn grants_shell_without_read(front_matter: &str) -> bool {
    let Some((_, rest)) = front_matter.split_once("\ntools:") else {
        // Without `tools` a subagent has every tool, but the key may be in another YAML syntax.
        return front_matter.contains("tools") && front_matter.contains(SHELL_TOOL);
    };
    let is_in_value =
        |(index, line): &(usize, &str)| *index == 0 || !line.starts_with(char::is_alphabetic);
    let lines = rest.lines().enumerate().take_while(is_in_value);
    let values = lines.map(|(_, line)| line.split('#').next().unwrap_or(line));
    let mut names = values.flat_map(|value| value.split([' ', ',', '[', ']', '"', '\'']));
    front_matter.contains(SHELL_TOOL) && !names.any(|name| name == READ_TOOL || name == "*")
}

fn resolve_policy_path(cwd: &Path, name: &str) -> Result<PathBuf, String> {
    let in_home = name.strip_prefix("~/").zip(std::env::home_dir());
    let path = in_home.map_or(cwd.join(name), |(rest, home)| home.join(rest));
    path.canonicalize().map_err(|_| format!("the policy {name} is not found"))
}

fn list_system_settings(system_directory: &Path) -> [PathBuf; 2] {
    let settings = get_env_path("GEMINI_CLI_SYSTEM_SETTINGS_PATH");
    let settings = settings.unwrap_or_else(|| system_directory.join("settings.json"));
    let defaults = get_env_path("GEMINI_CLI_SYSTEM_DEFAULTS_PATH");
    [defaults.unwrap_or_else(|| settings.with_file_name("system-defaults.json")), settings]
}
