//! Identifies the hooks in a settings file: curt's, and those of conflicting tools.

use serde_json::Value;

use super::hook_command::HookCommand;
use super::location::BinaryLocation;

/// Tools whose hooks rewrite commands, with the command that removes each, where one is known.
const CONFLICTING_TOOLS: &[(&str, Option<&str>)] = &[
    ("lean-ctx", None),
    ("rtk", Some("rtk init -g --uninstall")),
    ("snip", None),
    ("squeez", None),
    ("sqz", None),
    ("tokenjuice", None),
    ("tokf", None),
];

/// The binary location in `hook`, if it is one of curt's.
pub fn parse_location(hook: &Value) -> Option<BinaryLocation> {
    HookCommand::from_settings(hook)?.parse_location()
}

/// The hooks that a settings file registers for an event.
pub fn list_hooks<'a>(
    settings: &'a Value,
    event: &str,
) -> impl Iterator<Item = &'a Value> + use<'a> {
    let list_elements = |list: &'a Value| list.as_array().into_iter().flatten();
    list_elements(&settings["hooks"][event]).flat_map(move |group| list_elements(&group["hooks"]))
}

/// Describes the conflict and its fix, if `hook` looks like another tool's rewriting hook. When two
/// hooks rewrite one call, the last to finish wins, and either one's approval applies to both.
pub fn describe_conflicting_hook(hook: &Value) -> Option<String> {
    let command = hook["command"].as_str()?;
    let has_word = |name: &str| {
        let is_word_boundary = |c: Option<char>| !c.is_some_and(|c| c.is_ascii_alphanumeric());
        command.match_indices(name).any(|(offset, _)| {
            is_word_boundary(command[..offset].chars().next_back())
                && is_word_boundary(command[offset + name.len()..].chars().next())
        })
    };
    let fix = match CONFLICTING_TOOLS.iter().find(|(name, _)| has_word(name)) {
        _ if parse_location(hook).is_some() => return None,
        Some((_, Some(uninstall_command))) => {
            format!("remove that entry or run `{uninstall_command}`")
        }
        None if !has_word("rewrite") && !has_word("updatedInput") => return None,
        _ => "remove that entry".to_owned(),
    };
    Some(format!(
        "the hook `{command}` seems to rewrite commands too, so curt rewrites none beside it. \
         To switch to curt, {fix}"
    ))
}
