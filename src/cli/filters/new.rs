//! `curt filters new`.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};

use crate::catalog::Catalog;
use crate::catalog::custom::{self, CustomFilterFile};
use crate::cli::sample;
use crate::draft::FilterDraft;
use crate::draft::file_name::{find_windows_violation, is_case_collision};
use crate::engine::plan::{Part, Plan};
use crate::fixture::FixtureCase;
use crate::project::files;
use crate::store::ledger::estimate_tokens;
use crate::{platform, shell, stream};

/// A filter is recommended only if it saves at least this many tokens on the sample.
const MIN_SAVED_TOKENS: u64 = 30;
const NO_COMMAND_MESSAGE: &str = "give a tool or a script, such as 'deploy status'";

#[derive(clap::Args)]
pub struct NewFilterArgs {
    /// The command as it is typed, such as 'deploy status --all'; it is not run
    command: String,
    /// A file with its output; by default stdin
    #[arg(long, value_name = "FILE")]
    sample: Option<PathBuf>,
    /// The exit status that went with the sample
    #[arg(long, value_name = "N", default_value_t = 0)]
    exit: i32,
    /// The filter's name; by default made from the command
    #[arg(long)]
    name: Option<String>,
    /// Write to this project's .curt directory instead of your config directory
    #[arg(long)]
    project: bool,
}

pub fn run(
    args: NewFilterArgs,
    mut catalog: Catalog,
    cwd: &Path,
    out: &mut impl Write,
) -> anyhow::Result<()> {
    let words = find_tool_words(&args.command, &catalog)?;
    let words: Vec<&str> = words.iter().map(String::as_str).collect();
    let sample = sample::read_sample(args.sample.as_deref())?;
    let draft = FilterDraft::new(&words, &sample, &catalog, cwd);
    let draft = draft.context(NO_COMMAND_MESSAGE)?;
    let is_name_char = |c: char| c.is_alphanumeric() || "-_".contains(c);
    let name = args.name.clone().unwrap_or_else(|| {
        let words =
            draft.command.split(|c| !is_name_char(c)).map(|word| word.trim_start_matches('-'));
        words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-")
    });
    let is_valid_name =
        !name.is_empty() && !name.starts_with('-') && name.chars().all(is_name_char);
    ensure!(is_valid_name, "`{name}` cannot name a file; give --name");
    if let Some(violation) = find_windows_violation(&name) {
        bail!("`{name}` {violation}; give --name");
    }

    let directory = if args.project {
        Some(files::get_filters_directory(cwd))
    } else {
        custom::get_user_directory()
    };
    let directory = directory.context("no home directory to keep the filter in")?;
    let path = directory.join(format!("{name}.toml"));
    ensure!(!path.exists(), "{} exists already; edit it, or give --name", path.display());
    let fixture = directory.with_file_name("fixtures").join(&name).join("sample");
    let colliding = find_case_collision(&path).or_else(|| find_case_collision(fixture.parent()?));
    if let Some(existing) = colliding {
        bail!("`{name}` differs from {} only by case; give --name", existing.display());
    }
    platform::create_private_directory(&fixture)?;
    fs::create_dir_all(&directory)?;
    fs::write(fixture.join("output.txt"), &sample)?;
    fs::write(fixture.join("case.toml"), format_case_file(&args, &draft)?)?;
    fs::write(&path, draft.format_file(&name, false))?;

    let count_shown_tokens = |catalog: &Catalog| {
        let plan = Plan::from_line(&args.command, catalog);
        estimate_tokens(&stream::replay_chunks(catalog, plan, None, [&sample[..]], false).0)
    };
    let (raw_tokens, current_tokens) = (estimate_tokens(&sample), count_shown_tokens(&catalog));
    let current_handler = match catalog.choose_filter(&words) {
        Some(choice) => format!("The filter `{}`", choice.filter),
        None => "The general layer".to_owned(),
    };
    catalog.prepend_files(vec![CustomFilterFile::new(
        name.clone(),
        path.clone(),
        Ok(draft.format_file(&name, true)),
    )]);
    let draft_tokens = count_shown_tokens(&catalog);
    writeln!(
        out,
        "The sample has about {raw_tokens} tokens, and curt shows {current_tokens} of them today."
    )?;
    if draft_tokens + (raw_tokens / 10).max(MIN_SAVED_TOKENS) <= current_tokens {
        writeln!(out, "With the suggested rules it would show {draft_tokens}.")?;
    } else if current_tokens + MIN_SAVED_TOKENS <= raw_tokens {
        writeln!(out, "{current_handler} already does the job, so you may not need a filter.")?;
    } else if draft.count_suggestions() == 0 {
        writeln!(out, "No routine lines repeat in it, so no rule is suggested.")?;
    } else {
        writeln!(out, "The suggested rules would save little on it.")?;
    }
    writeln!(out, "\nTo go on with a filter for `{}`:", draft.command)?;
    writeln!(out, "1. Uncomment or write rules in {}", path.display())?;
    writeln!(
        out,
        "2. List the facts that must survive in {}",
        fixture.join("case.toml").display()
    )?;
    writeln!(out, "3. Run `curt filters test {name} --lines`")?;
    if args.project {
        writeln!(
            out,
            "4. Check the sample for secrets before you commit it, and run `curt filters trust`"
        )?;
    }
    Ok(())
}

/// An existing sibling of `path` whose name differs from that of `path` only by case.
fn find_case_collision(path: &Path) -> Option<PathBuf> {
    let name = path.file_name()?.to_str()?;
    let mut siblings = fs::read_dir(path.parent()?).ok()?.flatten();
    let sibling =
        siblings.find(|entry| is_case_collision(name, &entry.file_name().to_string_lossy()));
    sibling.map(|entry| entry.path())
}

/// The words of the line's last command whose output a filter may shorten.
fn find_tool_words(line: &str, catalog: &Catalog) -> anyhow::Result<Vec<String>> {
    let script = shell::parse(line).unwrap_or_default();
    let build_part = |pipeline| Part::from_pipeline(pipeline, &script, catalog);
    let parts: Vec<_> = script.pipelines.iter().map(build_part).collect();
    let tool =
        parts.iter().rev().filter(|part| part.may_change()).find_map(|part| part.commands.first());
    // A filter for `cat` would shorten every file that the agent reads.
    match (tool, parts.iter().find_map(|part| part.exact.as_ref())) {
        (Some(words), _) => Ok(words.clone()),
        (None, Some(reason)) => bail!("this output stays exact, so it takes no filter: {reason}"),
        (None, None) => bail!(NO_COMMAND_MESSAGE),
    }
}

/// Formats a `case.toml` without facts, and with suggested ones in a comment.
fn format_case_file(args: &NewFilterArgs, draft: &FilterDraft) -> anyhow::Result<String> {
    let case =
        FixtureCase { command: args.command.clone(), exit: args.exit, ..FixtureCase::default() };
    let mut text = toml::to_string(&case)?;
    text += "# A fact is a piece of text that the agent must still see, such as:\n";
    text += &format!("# facts = {}\n", toml::Value::from(draft.suggested_facts.clone()));
    Ok(text)
}
