//! OpenCode and its fork Kilo: a plugin that gets each result, and assigns a new text to it.
//! Kilo has the plugin API of OpenCode 1.

mod distribution;

use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::{Value, json};

use super::definition::{ExplainQuery, Inspection};
use super::plugins::{Plugin, describe_later_conflict, find_conflict, open_copy_ending_in};
use super::result::{ShellResult, Truncation};
use super::self_test::{self, SelfTest};
use super::{HookContext, replacement, trust_notice};
use crate::platform::{IS_WINDOWS, get_env_path};
use crate::store::ledger::Route;
use distribution::OPENCODE_API;
pub use distribution::{Distribution, KILO, OPENCODE};

#[derive(Deserialize)]
struct PayloadV1 {
    input: InputV1,
    output: OutputV1,
    /// The paths and package names of the loaded plugins, in the order in which they run.
    plugins: Option<Vec<PathBuf>>,
    cwd: PathBuf,
}

#[derive(Deserialize)]
struct InputV1 {
    args: OpenCodeToolArgs,
}

#[derive(Deserialize)]
struct OutputV1 {
    output: String,
    metadata: ResultMetadata,
}

#[derive(Deserialize)]
struct PayloadV2 {
    input: OpenCodeToolArgs,
    /// The output, followed by the host's notes on the exit status.
    content: Vec<OpenCodeTextBlock>,
    metadata: ResultMetadata,
    /// The host's list of the loaded plugins. curt's hook runs after all of theirs.
    #[serde(default)]
    listing: Value,
    cwd: PathBuf,
}

#[derive(Deserialize)]
struct OpenCodeTextBlock {
    text: String,
}

#[derive(Deserialize)]
struct OpenCodeToolArgs {
    command: String,
    workdir: Option<PathBuf>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ResultMetadata {
    /// `None` for a call that timed out or was stopped.
    exit: Option<i32>,
    truncated: bool,
    /// Only in version 1.
    output_path: Option<String>,
    /// Only in version 2.
    status: String,
    timeout: bool,
}

/// A result's text, split into the fields of the same names in `ShellResult`.
struct OutputParts<'a> {
    output: &'a str,
    suffix: &'a str,
    truncation: Option<Truncation<'a>>,
}

impl Distribution {
    pub fn handle_hook(&self, context: &HookContext, payload: &[u8]) -> Option<String> {
        if let Ok(event) = serde_json::from_slice::<PayloadV2>(payload) {
            // Version 2 gives a plugin no way to show the notice.
            let parts = split_result_v2(&event)?;
            return self.shorten_result(
                context,
                &event.input,
                &event.cwd,
                event.metadata.exit,
                parts,
            );
        }
        trust_notice::add_trust_notice_for_cwd(self.handle_hook_v1(context, payload))
    }

    fn handle_hook_v1(&self, context: &HookContext, payload: &[u8]) -> Option<String> {
        let PayloadV1 { input, output, plugins, cwd } = serde_json::from_slice(payload).ok()?;
        let plugins = match plugins {
            Some(paths) => paths.iter().map(|path| OPENCODE_API.classify_plugin(path)).collect(),
            None => self.list_plugins(&cwd),
        };
        describe_later_conflict(&plugins).is_none().then_some(())?;
        let parts = split_result_v1(&output, &plugins)?;
        self.shorten_result(context, &input.args, &cwd, output.metadata.exit, parts)
    }

    fn shorten_result(
        &self,
        context: &HookContext,
        arguments: &OpenCodeToolArgs,
        cwd: &Path,
        exit: Option<i32>,
        OutputParts { output, suffix, truncation }: OutputParts,
    ) -> Option<String> {
        let result = ShellResult {
            consumer: self.get_consumer(),
            line: &arguments.command,
            // The event does not name the shell. A plain bash line means the same in PowerShell.
            is_powershell: IS_WINDOWS,
            cwd: &arguments.workdir.as_ref().map_or(cwd.to_owned(), |workdir| cwd.join(workdir)),
            exit,
            prefix: "",
            suffix,
            output,
            truncation,
        };
        Some(json!({"text": result.shorten(&context.config, usize::MAX)?}).to_string())
    }

    pub fn explain_line(
        &self,
        context: &HookContext,
        query: &ExplainQuery,
    ) -> Vec<(&'static str, String)> {
        let plugins = self.list_plugins(query.cwd);
        let condition = match describe_later_conflict(&plugins) {
            Some(conflict) => format!("but only on OpenCode 2, as {conflict} on version 1"),
            None => replacement::describe_long_output_handling(
                find_conflict(&plugins).map(PathBuf::from),
            ),
        };
        replacement::explain_after_run(&context.config, query.line, &condition)
    }

    pub fn inspect_setup(&self, project: &Path) -> Inspection {
        let variable = self.format_variable("PURE");
        let disabled = get_env_path(&variable).map(|_| format!("{variable} turns plugins off"));
        let conflict = describe_later_conflict(&self.list_plugins(project));
        if self.name != OPENCODE.name {
            return replacement::build_inspection(disabled.or(conflict));
        }
        // Both versions read the same files, so the version in use is unknown.
        let describe = |conflict| {
            format!(
                "on OpenCode 1, {conflict}, so curt leaves all output unchanged there. \
                 List that plugin in the user's opencode.json to make it run first"
            )
        };
        let problems = conflict.map(describe).into_iter().collect();
        Inspection { problems, ..replacement::build_inspection(disabled) }
    }
}

fn split_result_v1<'a>(result: &'a OutputV1, plugins: &[Plugin]) -> Option<OutputParts<'a>> {
    let text = &result.output;
    let note_offset =
        text.rfind("\n\n<shell_metadata>\n").filter(|_| text.ends_with("</shell_metadata>"));
    let (shown, suffix) = text.split_at(note_offset.unwrap_or(text.len()));
    let Some(path) = &result.metadata.output_path else {
        return Some(OutputParts { output: shown, suffix, truncation: None });
    };
    let output = shown.split_once(&format!("{path}\n\n"))?.1;
    let full_output = find_conflict(plugins).is_none().then(|| open_copy_ending_in(path, output));
    let notice = &shown[..shown.len() - output.len()];
    Some(OutputParts {
        output,
        suffix,
        truncation: Some(Truncation { notice, path, full_output: full_output.flatten() }),
    })
}

/// `None` for a call that is still running, or whose notes another plugin has changed.
fn split_result_v2(event: &PayloadV2) -> Option<OutputParts<'_>> {
    let (text, metadata) = (&event.content.first()?.text, &event.metadata);
    (metadata.status == "completed").then_some(())?;
    let end =
        if metadata.timeout { text.rfind("\n\nCommand exceeded timeout")? } else { text.len() };
    let (shown, suffix) = text.split_at(end);
    if !metadata.truncated {
        return Some(OutputParts { output: shown, suffix, truncation: None });
    }
    let (output, notice) = shown.split_at(shown.rfind("\n\n[showing lines ")?);
    let path = notice.split_once("; full output saved to ")?.1.strip_suffix(']')?;
    let has_no_conflict =
        parse_listing(&event.listing).is_some_and(|plugins| find_conflict(&plugins).is_none());
    let full_output = has_no_conflict.then(|| open_copy_ending_in(path, output)).flatten();
    let suffix = if full_output.is_some() { suffix } else { &text[output.len()..] };
    Some(OutputParts {
        output,
        suffix,
        truncation: Some(Truncation { notice: "", path, full_output }),
    })
}

/// The plugins in version 2's `listing` that are not built in. `None` for an unknown shape.
fn parse_listing(listing: &Value) -> Option<Vec<Plugin>> {
    let entries = listing.get("data").unwrap_or(listing).as_array()?;
    let sources = entries.iter().map(|entry| &entry["source"]);
    let classify = |source: &Value| match source["path"].as_str() {
        Some(path) if source["type"] == "local" => OPENCODE_API.classify_plugin(path.as_ref()),
        _ => Plugin::opaque(source.to_string()),
    };
    Some(sources.filter(|source| source["type"] != "builtin").map(classify).collect())
}

/// Sends the sample call in the layouts of both versions.
pub fn test_route(self_test: &SelfTest, _: Route) -> anyhow::Result<()> {
    self_test.expect_shortened(&json!({
        "input": {"args": {"command": self_test::SAMPLE_LINE}}, "plugins": [], "cwd": self_test.get_project_directory(),
        "output": {"output": self_test::build_sample_output(), "metadata": {"exit": 0}},
    }))?;
    self_test.expect_shortened(&json!({
        "input": {"command": self_test::SAMPLE_LINE}, "content": [{"text": self_test::build_sample_output()}],
        "metadata": {"status": "completed", "exit": 0}, "cwd": self_test.get_project_directory(),
    }))
}
