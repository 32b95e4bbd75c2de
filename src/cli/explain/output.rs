//! Describes how curt treats the output of each command in a line.

use std::collections::BTreeMap;

use crate::catalog::command::Command;
use crate::catalog::custom::CustomFilterFile;
use crate::engine::plan::{self, Part, Plan};
use crate::project::Project;
use crate::project::files::ProjectFiles;
use crate::report::table::pluralize;
use crate::shell::{self, Pipeline, Script, Word};
use crate::store::ledger::estimate_tokens;
use crate::stream;

const MAX_NAME_CHARS: usize = 70;

/// A pipeline, and its part of the plan without regard to the other pipelines.
struct PipelineInfo {
    name: String,
    is_printed: bool,
    part: Part,
    /// Whether it prints a literal text that marks the start of the next pipeline's output.
    is_label: bool,
    /// Whether the hook wraps it in `curt run`, which separates its output from the others'.
    is_wrapped: bool,
}

/// Returns each pipeline of `line`, followed by indented notes on how its output is treated.
/// `rewritten` is the hook's rewrite of `line`.
pub fn describe_pipelines(line: &str, rewritten: Option<&str>, project: &Project) -> Vec<String> {
    let Some(script) = shell::parse(line) else {
        return vec![
            "exact: the line is not valid bash, or is too long or too deeply nested".into(),
        ];
    };
    let rewritten = rewritten.and_then(shell::parse).unwrap_or_default();
    let is_wrapped = |index: usize| {
        let first = rewritten.list_stages(rewritten.pipelines.get(index)?).next()??;
        first.get_name().filter(|name| shell::invocation::is_curt(name))
    };
    let build_info = |(index, pipeline): (usize, &Pipeline)| PipelineInfo {
        is_wrapped: is_wrapped(index).is_some(),
        name: format_pipeline(line, pipeline, &script),
        is_printed: pipeline.is_printed,
        part: Part::from_pipeline(pipeline, &script, &project.catalog),
        is_label: pipeline.is_printed && plan::find_label(pipeline, &script).is_some(),
    };
    let infos: Vec<_> = script.pipelines.iter().enumerate().map(build_info).collect();
    let untrusted = ProjectFiles::read(&project.root).into_untrusted_filters();
    let mut descriptions = Vec::new();
    // Between two labels, curt cannot tell which command printed a line.
    for group in infos.chunk_by(|_, next| !next.is_label) {
        let exact_pipeline = group.iter().find(|info| info.is_printed && info.part.exact.is_some());
        for info in group {
            let mut notes = match (&info.part.exact, exact_pipeline) {
                _ if !info.is_printed => vec!["not shown: it goes to a file".into()],
                _ if script.disables_curt() => vec!["exact: the line sets CURT=off".into()],
                _ if info.is_label => vec!["kept: it marks where the next output starts".into()],
                (Some(reason), _) => vec![format!("exact: {reason}")],
                _ if !info.part.may_change() => vec!["kept: it prints little or nothing".into()],
                (None, Some(other)) if !info.is_wrapped => vec![
                    format!("exact: curt cannot tell its output from that of `{}`", other.name),
                    "an `echo` of a fixed text between the two would mark the boundary".into(),
                ],
                (None, _) => describe_shortening(&info.part, project),
            };
            notes.extend(describe_untrusted_filter(&info.part, &untrusted));
            descriptions.push(info.name.clone());
            descriptions.extend(notes.iter().map(|note| format!("  {note}")));
        }
    }
    descriptions
}

/// The source text of `pipeline` on one line, truncated to `MAX_NAME_CHARS`.
fn format_pipeline(line: &str, pipeline: &Pipeline, script: &Script) -> String {
    let get_source_text = |word: &Word| word.get_source(line).unwrap_or(&word.text).to_owned();
    let format_stage = |stage: Option<&shell::SimpleCommand>| {
        let Some(stage) = stage else { return "...".to_owned() };
        stage
            .assignments
            .iter()
            .chain(&stage.words)
            .map(get_source_text)
            .collect::<Vec<_>>()
            .join(" ")
    };
    let name = script.list_stages(pipeline).map(format_stage).collect::<Vec<_>>().join(" | ");
    let name = name.replace(char::is_control, " ");
    match name.char_indices().nth(MAX_NAME_CHARS) {
        Some((end, _)) => format!("{}...", &name[..end]),
        None => name,
    }
}

/// The words of the command that produces the output of `part`.
fn get_source_words(part: &Part) -> Vec<&str> {
    part.commands.first().into_iter().flatten().map(String::as_str).collect()
}

/// Describes the filter and the restrictions that apply to a `part` that is not exact.
fn describe_shortening(part: &Part, Project { config, catalog, .. }: &Project) -> Vec<String> {
    const SIGNATURE_NOTE: &str = "each tool that curt recognises in the output gets its own filter";
    let words = get_source_words(part);
    let mut notes = Vec::new();
    match catalog.choose_filter(&words) {
        Some(choice) => {
            let name = &choice.filter;
            let file =
                catalog.find_custom_file(name).map(|file| format!(" ({})", file.path.display()));
            notes.push(format!("shortened by the filter `{name}`{}", file.unwrap_or_default()));
            notes.extend(choice.detects_filters.then(|| SIGNATURE_NOTE.into()));
            if choice.is_interactive {
                notes.push("only after it has ended, as it may watch, follow or ask".into());
            }
        }
        None => {
            let program =
                Command::unwrap_launchers(&words).last().map_or("it", |command| command.program);
            notes.push(format!("no filter lists this use of `{program}` in its commands"));
            notes.push(SIGNATURE_NOTE.into());
        }
    }
    notes.push(String::from(match part {
        _ if !config.keeps_output() => "no line is hidden, as the config keeps no raw output",
        Part { is_picked: true, .. } => "no line is hidden, as a pattern has picked each one",
        Part { is_script: true, .. } => {
            "the general layer takes diagnostics, tests, traces and logs; the script's results stay"
        }
        Part { unknown: None, .. } => "the general layer takes the lines that no filter does",
        _ => "the general layer takes diagnostics, tests, traces, logs, tables and repeats",
    }));
    notes
}

/// Names the `untrusted` project filter that matches the command of `part`, if there is one.
fn describe_untrusted_filter(part: &Part, untrusted: &[CustomFilterFile]) -> Option<String> {
    let words = get_source_words(part);
    let command = Command::unwrap_launchers(&words).last()?;
    let matches_command = |file: &&CustomFilterFile| {
        let mut entries = file.get_filter().iter().flat_map(|filter| &filter.header.commands);
        entries.any(|entry| command.match_entry(entry).is_some())
    };
    let file = untrusted.iter().find(matches_command)?;
    Some(format!("the project's filter `{}` is not used, as it is not trusted", file.name))
}

/// Describes which filters match the lines of `sample`, and the tokens saved.
pub fn describe_sample(
    line: &str,
    sample: &[u8],
    Project { config, catalog, .. }: &Project,
) -> Vec<String> {
    if !config.keeps_output() {
        return vec![
            "not tried: the config keeps no raw output, so no line would be hidden".into(),
        ];
    }
    let plan = Plan::from_line(line, catalog);
    let reason =
        if plan.is_exact() { "nothing may change it" } else { "there is too little to gain" };
    let (shown, outcome) = stream::replay_chunks(catalog, plan, None, [sample], true);
    if shown == sample {
        return vec![format!("stays as it is: {reason}")];
    }
    let mut filters: BTreeMap<&str, u64> = BTreeMap::new();
    outcome
        .trace
        .iter()
        .flatten()
        .for_each(|taken| *filters.entry(&taken.filter).or_default() += 1);
    let describe_count =
        |(name, line_count)| format!("the filter `{name}` takes {}", pluralize(line_count, "line"));
    let mut descriptions: Vec<_> = filters.into_iter().map(describe_count).collect();
    if !outcome.structures.is_empty() {
        descriptions.push(format!("the general layer finds {}", outcome.structures.join(", ")));
    }
    descriptions.push(format!(
        "about {} tokens become {}",
        estimate_tokens(sample),
        estimate_tokens(&shown)
    ));
    descriptions
}
