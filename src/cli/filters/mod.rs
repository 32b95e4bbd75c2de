//! `curt filters`.

mod new;
mod test;

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Context;

use crate::catalog::{Catalog, builtin};
use crate::config::Config;
use crate::project::Project;
use crate::project::files::ProjectFiles;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  curt filters list
  curt filters show cargo-test
  deploy status > sample.txt; curt filters new 'deploy status' --sample sample.txt
  curt filters test deploy-status --lines")]
pub struct FiltersArgs {
    #[command(subcommand)]
    action: FiltersAction,
}

#[derive(clap::Subcommand)]
enum FiltersAction {
    /// List the filters in force and the commands they serve
    List {
        /// Print a Markdown table
        #[arg(long)]
        markdown: bool,
    },
    /// Print a filter's file
    Show { name: String },
    /// Start a filter and its first fixture from a command and a sample of its output
    New(new::NewFilterArgs),
    /// Run filters on their fixtures: tokens, facts, and what each rule took
    Test(test::TestFilterArgs),
    /// Use the config and filters in this project's .curt directory, as they are now
    Trust,
    /// Stop using them, here and wherever else the same files are
    Untrust,
}

pub fn run(args: FiltersArgs) -> anyhow::Result<ExitCode> {
    let cwd = std::env::current_dir()?;
    let project = Project::load(&cwd, &Config::load()?);
    let catalog = &project.catalog;
    let mut out = io::stdout().lock();
    match args.action {
        FiltersAction::List { markdown } => {
            write_filter_list(catalog, markdown, &mut out)?;
            project.list_problems().iter().for_each(|problem| eprintln!("curt: {problem}"));
        }
        FiltersAction::Show { name } => {
            let file = catalog.list_custom_files().iter().find(|file| file.name == name);
            let text =
                file.and_then(|file| file.text.as_deref().ok()).or(builtin::get_source(&name));
            let describe_missing =
                || format!("no filter is called `{name}`; `curt filters list` has the names");
            out.write_all(text.with_context(describe_missing)?.as_bytes())?;
        }
        FiltersAction::New(args) => new::run(args, project.catalog, &cwd, &mut out)?,
        FiltersAction::Test(args) => return test::run(args, project.catalog, &cwd, &mut out),
        FiltersAction::Trust => {
            let project_files = ProjectFiles::read(&project.root);
            project_files.grant_trust()?;
            project_files
                .list_files()
                .try_for_each(|file| writeln!(out, "trusted {}", file.path.display()))?;
            project_files.list_problems().iter().for_each(|problem| eprintln!("curt: {problem}"));
        }
        FiltersAction::Untrust => {
            let was_trusted = ProjectFiles::read(&project.root).revoke_trust()?;
            let outcome = if was_trusted { "is no longer trusted" } else { "was not trusted" };
            writeln!(out, "{} {outcome}", project.root.join(".curt").display())?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn write_filter_list(catalog: &Catalog, markdown: bool, out: &mut impl Write) -> io::Result<()> {
    if markdown {
        writeln!(out, "| Filter | Commands | What it does |\n|---|---|---|")?;
    }
    for filter in catalog.list_names().into_iter().filter_map(|name| catalog.get_spec(name)) {
        let (name, commands) = (&filter.header.name, &filter.header.commands);
        let quote = if markdown { "`" } else { "" };
        let mut triggers: Vec<String> =
            commands.iter().map(|command| format!("{quote}{command}{quote}")).collect();
        if !filter.signatures.is_empty() {
            triggers.push("found by its output".to_owned());
        } else if triggers.is_empty() {
            triggers.push("part of other filters".to_owned());
        }
        let triggers = triggers.join(", ");
        match catalog.find_custom_file(name) {
            _ if markdown => writeln!(
                out,
                "| {name} | {triggers} | {} |",
                filter.description.replace('|', "\\|")
            )?,
            Some(file) => writeln!(out, "{name:18} {triggers} ({})", file.path.display())?,
            None => writeln!(out, "{name:18} {triggers}")?,
        }
    }
    Ok(())
}
