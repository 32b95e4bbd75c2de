//! The `curt explain` and `curt doctor` results for Claude Code.

use std::path::{Path, PathBuf};

use serde_json::json;

use super::before_run;
use super::client::MOD;
use super::payload::ModData;
use super::request::{Approval, CallRequest, Decision};
use super::settings::Settings;
use crate::host::definition::{ExplainQuery, Inspection};
use crate::host::replacement::find_skip_reason;
use crate::host::{HookContext, registration};
use crate::platform::get_env_path;
use crate::store::ledger::Route;

/// Why the mod could not ask the client for a verdict.
fn explain_missing_verdicts(settings: &Settings) -> Option<String> {
    settings.explain_missing_mod().or_else(|| settings.find_mod_restriction())
}

/// What the mod would read from a client with these `settings`.
fn simulate_mod_data(settings: &Settings) -> ModData {
    ModData {
        sandbox: json!({"enabled": settings.has_sandbox()}),
        bash_output_max_chars: settings.get_max_chars().into(),
        ..ModData::default()
    }
}

pub fn explain_line(context: &HookContext, query: &ExplainQuery) -> Vec<(&'static str, String)> {
    let ExplainQuery { line, cwd, mode } = *query;
    let find_root = || crate::config::find_project_root(cwd).to_owned();
    let project = &get_env_path("CLAUDE_PROJECT_DIR").unwrap_or_else(find_root);
    let settings = &Settings::load_without_flags(project);
    let get_default_mode = || settings.get_effective("/permissions/defaultMode")?.1.as_str();
    let mode = mode.or_else(get_default_mode).unwrap_or("default");
    // Only a running client gives verdicts, so this is the answer for a line that it allows.
    let mod_data =
        explain_missing_verdicts(settings).is_none().then(|| simulate_mod_data(settings));
    let verdict_source = mod_data.as_ref();
    let request = CallRequest {
        line,
        mode: Some(mode),
        project,
        cwd,
        verdict_source,
        has_default_options: true,
    };
    let Decision { unwrapped_line, approval } = before_run::decide_bash(context, &request);
    let (rewrite, new_line) = match (approval, unwrapped_line) {
        (Ok(Approval { command: Some(line), must_be_allowed, .. }), _) => {
            let condition = must_be_allowed.map_or("", |_| ", if the client would run it unasked");
            (format!("yes{condition}"), Some(line))
        }
        (_, line @ Some(_)) => ("yes, to let the client judge the tool".into(), line),
        (Ok(_), None) => ("no, but `curt show` itself needs no prompt here".into(), None),
        (Err(reason), None) => (format!("no: {reason}"), None),
    };
    let other_hook = settings.find_result_hook("Bash");
    let after_run =
        match (find_skip_reason(&context.config, line), settings.explain_missing_mod(), other_hook)
        {
            (Some(reason), ..) => format!("no: {reason}"),
            (_, Some(cause), Some(path)) => {
                format!("no: {cause}, and {}", describe_conflict(&path))
            }
            (_, Some(cause), None) => format!("only if it passes: {cause}"),
            (_, None, Some(path)) => {
                format!("yes, but only what the hook in {} lets through", path.display())
            }
            (_, None, None) => "yes, whatever is left to shorten".into(),
        };
    let mut rows = vec![("Mode", mode.to_owned()), ("Rewrite", rewrite)];
    rows.extend(new_line.map(|line| ("Runs as", line)));
    rows.push(("After run", after_run));
    rows
}

fn describe_conflict(source: &Path) -> String {
    format!("curt could undo the work of another PostToolUse hook, in {}", source.display())
}

pub fn inspect_setup(project: &Path) -> Inspection {
    let (mut inspection, settings) = (Inspection::default(), Settings::load_without_flags(project));
    for (file, json) in &settings.sources {
        let conflicts = registration::list_hooks(json, "PreToolUse")
            .filter_map(registration::describe_conflicting_hook);
        inspection
            .problems
            .extend(conflicts.map(|description| format!("{}: {description}", file.display())));
    }
    for (pointer, value, text) in [
        (
            "/disableAllHooks",
            json!(true),
            "`disableAllHooks` keeps every hook from running. Remove it",
        ),
        (
            "/allowManagedHooksOnly",
            json!(true),
            "only managed hooks run. Ask the administrator to register curt",
        ),
        ("/env/CURT", json!("off"), "`env` sets CURT=off, which turns everything off. Remove it"),
    ] {
        let source = settings.get_effective(pointer).filter(|(_, setting)| **setting == value);
        inspection.blockers.extend(source.map(|(path, _)| format!("{}: {text}", path.display())));
    }
    inspection.plugin = settings.find_curt_plugin();
    // The client keeps the directories of earlier versions for a while.
    let copies: Vec<_> =
        settings.list_curt_plugins().filter(|_| inspection.plugin.is_some()).collect();
    let is_current = |directory: &PathBuf| MOD.read_commands(directory).len() > 1;
    if let Some(outdated) = copies.first().filter(|_| !copies.iter().any(is_current)) {
        let text = format!("the plugin in {} is older than curt. Update it", outdated.display());
        inspection.problems.push(text);
    }
    inspection.bridge_restriction = settings.find_mod_restriction();
    let other_hook = settings.find_result_hook("Bash");
    let rewrite_blocker = settings.find_rewrite_blocker(Some(&simulate_mod_data(&settings)));
    let rewrite = match (rewrite_blocker, &other_hook) {
        (Some(reason), Some(path)) => Some(format!("{reason} (see {})", path.display())),
        (Some(reason), None) => Some(reason.to_owned()),
        (None, _) => explain_missing_verdicts(&settings)
            .map(|cause| format!("{cause}, so it cannot be asked about a line")),
    };
    let after_run = settings
        .explain_missing_mod()
        .map(|cause| format!("{cause}, so failed commands stay as they are"));
    let fallback = other_hook.as_deref().map(describe_conflict);
    let reasons =
        [(Route::Run, rewrite), (Route::AfterRun, after_run), (Route::Fallback, fallback)];
    inspection.blocked_routes =
        reasons.into_iter().filter_map(|(route, reason)| Some((route, reason?))).collect();
    inspection
}
