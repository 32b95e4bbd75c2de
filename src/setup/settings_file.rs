//! Adds curt's entries to a host's settings file, and removes them.
//!
//! Uninstalling also removes the containers that become empty, up to the file and its directory. A
//! container that was empty before installation must stay, so the entry names it in a comment.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use jsonc_parser::ast::Value;
use jsonc_parser::common::Ranged;
use jsonc_parser::{CollectOptions, ParseOptions};
use serde::Serialize;

use super::json_edit::{self, Container};
use crate::host::definition::{HookEvent, HookSettings};
use crate::host::hook_command::HookCommand;

const KEEP_COMMENT_PREFIX: &str = "# uninstall keeps the empty ";
/// The name of the directory in that comment. Existing settings files have this spelling.
const DIRECTORY_LEVEL: &str = "folder";
/// A host that accepts comments strips them and then parses strict JSON.
const JSON_WITH_COMMENTS: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_loose_object_property_names: false,
    allow_trailing_commas: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

#[derive(Serialize)]
struct MatcherGroup<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    matcher: Option<&'a str>,
    hooks: [HookEntry<'a>; 1],
}

#[derive(Serialize)]
struct HookEntry<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<&'a str>,
    r#type: &'a str,
    command: &'a str,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    args: &'a [String],
}

/// A settings file, edited in memory until it is saved.
pub struct SettingsFile {
    hooks: &'static HookSettings,
    /// The file itself, behind any symbolic links.
    target: PathBuf,
    bom: &'static str,
    /// `None` means that the file does not exist, here and in `saved_text`.
    text: Option<String>,
    saved_text: Option<String>,
    keeps_directory: bool,
}

/// One of curt's hooks, and its position in the file.
struct RegisteredHook<'a> {
    group_index: usize,
    hook_index: usize,
    command: &'a Value<'a>,
    hook_command: HookCommand,
    /// The comment that names the container to keep on uninstall.
    keep_comment: Option<String>,
    matcher: Option<&'a str>,
}

/// The index and value of the last member called `name`, which is the one that the hosts' parsers
/// use.
fn find_member<'a>(object: &'a Value<'a>, name: &str) -> Option<(usize, &'a Value<'a>)> {
    let members = &object.as_object()?.properties;
    let index = members.iter().rposition(|member| member.name.as_str() == name)?;
    Some((index, &members[index].value))
}

fn find_at_path<'a>(root: &'a Value<'a>, path: &[&str]) -> Option<&'a Value<'a>> {
    path.iter().try_fold(root, |value, name| Some(find_member(value, name)?.1))
}

fn list_elements<'a>(list: Option<&'a Value<'a>>) -> &'a [Value<'a>] {
    list.and_then(Value::as_array).map_or(&[], |list| &list.elements)
}

fn as_string<'a>(value: &'a Value<'a>) -> Option<&'a str> {
    Some(&value.as_string_lit()?.value)
}

fn find_registered_hook<'a>(root: &'a Value<'a>, event: &str) -> Option<RegisteredHook<'a>> {
    let groups = list_elements(find_at_path(root, &["hooks", event]));
    groups.iter().enumerate().find_map(|(group_index, group)| {
        let matcher = find_at_path(group, &["matcher"]).and_then(as_string);
        let hooks = list_elements(find_at_path(group, &["hooks"]));
        hooks.iter().enumerate().find_map(|(hook_index, hook)| {
            let command = find_at_path(hook, &["command"])?;
            let args = list_elements(find_at_path(hook, &["args"]));
            let args = args.iter().filter_map(as_string).map(str::to_owned).collect();
            let hook_command = HookCommand { command: as_string(command)?.to_owned(), args };
            let (hook_command, keep_comment) = hook_command.split_comment(KEEP_COMMENT_PREFIX);
            hook_command.parse_location()?;
            Some(RegisteredHook {
                group_index,
                hook_index,
                command,
                hook_command,
                keep_comment,
                matcher,
            })
        })
    })
}

fn get_line_number(text: &str, offset: usize) -> usize {
    text[..offset].matches('\n').count() + 1
}

impl SettingsFile {
    /// Fails, naming the line, if the host could not read the file.
    pub fn open(hooks: &'static HookSettings, path: &Path) -> Result<Self> {
        let target = follow_links(path);
        let (bom, text) = match fs::read(&target) {
            Err(error) if error.kind() == ErrorKind::NotFound => ("", None),
            bytes => {
                let text = String::from_utf8(bytes?).context("it is not saved as UTF-8")?;
                let bom = if text.starts_with('\u{feff}') { "\u{feff}" } else { "" };
                (bom, Some(text[bom.len()..].to_owned()))
            }
        };
        let file =
            Self { hooks, target, bom, saved_text: text.clone(), text, keeps_directory: false };
        file.parse_json()?;
        Ok(file)
    }

    pub fn text(&self) -> &str {
        self.text.as_deref().unwrap_or_default()
    }

    /// The settings as a value; null for a missing or blank file.
    pub fn parse_json(&self) -> Result<serde_json::Value> {
        if self.hooks.allows_comments || self.text().trim().is_empty() {
            Ok(jsonc_parser::parse_to_serde_value(self.text(), &JSON_WITH_COMMENTS)?)
        } else {
            Ok(serde_json::from_str(self.text())?)
        }
    }

    pub fn is_changed(&self) -> bool {
        self.text != self.saved_text
    }

    fn parse_ast(&self) -> Result<Option<Value<'_>>> {
        let (collect, options) = (CollectOptions::default(), ParseOptions::default());
        Ok(jsonc_parser::parse_to_ast(self.text(), &collect, &options)?.value)
    }

    /// Sets the command of curt's entries to `hook_command`, and changes nothing else.
    pub fn update_command(&mut self, hook_command: &HookCommand) -> Result<()> {
        for event in self.hooks.events {
            let Some(root) = self.parse_ast()? else { break };
            let registered = find_registered_hook(&root, event.name)
                .filter(|registered| registered.hook_command.args == hook_command.args);
            if let Some(registered) =
                registered.filter(|registered| registered.hook_command != *hook_command)
            {
                let HookCommand { command, .. } =
                    hook_command.clone().with_comment(registered.keep_comment);
                self.text =
                    Some(json_edit::replace_string(self.text(), registered.command, &command));
            }
        }
        Ok(())
    }

    /// Registers `hook_command` for exactly `events`, updating any existing entries.
    pub fn add_hooks(&mut self, hook_command: &HookCommand, events: &[&HookEvent]) -> Result<()> {
        // If the entries have other events, matchers or arguments, all of them are rewritten.
        let is_outdated = |root: Value| {
            self.hooks.events.iter().any(|event| {
                let is_expected = events.iter().any(|expected| expected.name == event.name);
                find_registered_hook(&root, event.name).map_or(is_expected, |registered| {
                    !is_expected
                        || registered.matcher != event.matcher
                        || registered.hook_command.args != hook_command.args
                })
            })
        };
        if self.parse_ast()?.is_some_and(is_outdated) {
            self.remove_hooks()?;
        }
        self.update_command(hook_command)?;
        let directory = self.target.parent().and_then(|directory| directory.read_dir().ok());
        let mut empty_level = match &self.text {
            Some(_) => self.parse_ast()?.is_none().then_some("file"),
            None if self.keeps_directory => Some(DIRECTORY_LEVEL),
            None => {
                directory.and_then(|mut files| files.next().is_none().then_some(DIRECTORY_LEVEL))
            }
        };
        let mut is_created = self.parse_ast()?.is_none();
        if is_created {
            self.text =
                Some(["{}", json_edit::detect_line_ending(self.text()), self.text()].concat());
        }
        for event in events {
            self.add_event(
                event,
                hook_command,
                empty_level.take(),
                std::mem::take(&mut is_created),
            )?;
        }
        Ok(())
    }

    /// Adds the hook for `event`, creating missing containers. `empty_level` names a container that
    /// was empty before installation, and `is_created` says whether curt created the root object.
    fn add_event(
        &mut self,
        event: &HookEvent,
        hook_command: &HookCommand,
        mut empty_level: Option<&str>,
        mut is_created: bool,
    ) -> Result<()> {
        let path = ["hooks", event.name];
        for (depth, level) in ["object", "hooks", "list"].into_iter().enumerate() {
            let (text, root) =
                (self.text(), self.parse_ast()?.context("the settings text is empty")?);
            let value = find_at_path(&root, &path[..depth])
                .context("the edited JSON has an unexpected structure")?;
            let is_list = level == "list";
            let Some(container) =
                Container::from_value(value).filter(|_| value.as_array().is_some() == is_list)
            else {
                let kind = if is_list { "a list" } else { "an object" };
                bail!("expected {kind} at line {}", get_line_number(text, value.start()));
            };
            if container.len() == 0 && !is_created {
                empty_level = Some(level);
            }
            let new_text = if find_registered_hook(&root, event.name).is_some() {
                return Ok(());
            } else if is_list {
                let HookCommand { command, args } = &hook_command.clone().with_comment(
                    empty_level.map(|kept_level| format!("{KEEP_COMMENT_PREFIX}{kept_level}")),
                );
                let name = self.hooks.has_hook_names.then_some("curt");
                let hooks = [HookEntry { name, r#type: "command", command, args }];
                container.append(text, None, &MatcherGroup { matcher: event.matcher, hooks })
            } else if find_member(value, path[depth]).is_none() {
                let empty = if depth == 0 { serde_json::json!({}) } else { serde_json::json!([]) };
                is_created = true;
                container.append(text, Some(path[depth]), &empty)
            } else {
                continue;
            };
            self.text = Some(new_text);
        }
        Ok(())
    }

    /// Removes curt's entries, and the containers that become empty.
    pub fn remove_hooks(&mut self) -> Result<()> {
        let mut kept_levels = Vec::new();
        for event in self.hooks.events.iter().rev() {
            let previous_count = kept_levels.len();
            while let Some(level) = self.remove_hook(event.name)? {
                kept_levels.push(level);
            }
            if kept_levels.len() > previous_count
                && !kept_levels[previous_count..].iter().any(|kept| kept == "list")
            {
                self.remove_if_empty(&["hooks"], event.name)?;
            }
        }
        let is_kept = |level: &str| kept_levels.iter().any(|kept| kept == level);
        if kept_levels.is_empty() || is_kept("hooks") {
            return Ok(());
        }
        self.remove_if_empty(&[], "hooks")?;
        if let Some(rest) = self.text().strip_prefix("{}").filter(|_| !is_kept("object")) {
            let rest = rest.strip_prefix(json_edit::detect_line_ending(rest)).unwrap_or(rest);
            let should_delete = rest.trim().is_empty() && !is_kept("file");
            self.text = (!should_delete).then(|| rest.to_owned());
        }
        self.keeps_directory = is_kept(DIRECTORY_LEVEL);
        Ok(())
    }

    /// Removes one of curt's hooks for `event`, and its group if that has no other hook. Returns
    /// the container that its comment says to keep.
    fn remove_hook(&mut self, event: &str) -> Result<Option<String>> {
        let Some(root) = self.parse_ast()? else { return Ok(None) };
        let Some(registered) = find_registered_hook(&root, event) else { return Ok(None) };
        let groups = find_at_path(&root, &["hooks", event]);
        let hooks = find_at_path(&list_elements(groups)[registered.group_index], &["hooks"]);
        let (list, index) = if list_elements(hooks).len() > 1 {
            (hooks, registered.hook_index)
        } else {
            (groups, registered.group_index)
        };
        let list = list
            .and_then(Container::from_value)
            .context("the edited JSON has an unexpected structure")?;
        let keep_comment = registered
            .keep_comment
            .map(|keep_comment| keep_comment[KEEP_COMMENT_PREFIX.len()..].to_owned())
            .unwrap_or_default();
        self.text = Some(list.remove(self.text(), index));
        Ok(Some(keep_comment))
    }

    /// Removes the member `name` of the object at `path` if it is empty.
    fn remove_if_empty(&mut self, path: &[&str], name: &str) -> Result<()> {
        let pruned = self.parse_ast()?.and_then(|root| {
            let parent = find_at_path(&root, path)?;
            let (index, value) = find_member(parent, name)?;
            Container::from_value(value).filter(|inner| inner.len() == 0)?;
            Some(Container::from_value(parent)?.remove(self.text(), index))
        });
        self.text = pruned.or(self.text.take());
        Ok(())
    }

    /// Replaces the file atomically, so that the host never reads a partial file.
    pub fn save(&self) -> Result<()> {
        let directory = self.target.parent().context("it has no parent directory")?;
        let old_metadata = fs::metadata(&self.target).ok();
        ensure!(
            !old_metadata
                .as_ref()
                .is_some_and(|old_metadata| old_metadata.permissions().readonly()),
            "it is read-only"
        );
        let Some(text) = &self.text else {
            fs::remove_file(&self.target)?;
            if !self.keeps_directory {
                // Removes the directory only if it is empty.
                let _ = fs::remove_dir(directory);
            }
            return Ok(());
        };
        self.parse_json().context("the edit would make it invalid JSON")?;
        fs::create_dir_all(directory)?;
        // A new file gets the usual permissions, and not those of a temporary one.
        let mut file =
            tempfile::Builder::new().make_in(directory, |path| File::create_new(path))?;
        if let Some(old_metadata) = old_metadata {
            file.as_file().set_permissions(old_metadata.permissions())?;
            crate::platform::copy_owner(file.as_file(), &old_metadata);
        }
        write!(file, "{}{text}", self.bom)?;
        file.as_file().sync_all()?;
        file.persist(&self.target)?;
        Ok(())
    }
}

/// Unlike `canonicalize`, this also follows a link whose target does not exist yet.
fn follow_links(path: &Path) -> PathBuf {
    let follow = |path: &PathBuf| Some(path.parent()?.join(path.read_link().ok()?));
    std::iter::successors(Some(path.to_owned()), follow).take(40).last().unwrap_or_default()
}
