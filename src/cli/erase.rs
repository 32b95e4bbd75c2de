//! `curt erase`.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use crate::config;
use crate::store::{ledger, raw};

const EXAMPLES: &str = "\
Deletes raw output, statistics and the record of trusted projects. Your config, your own
filters and the hooks stay; `curt uninstall` removes the hooks.

Examples:
  curt erase                 Everything that curt has stored
  curt erase --output        Only raw output, after a command printed a secret
  curt erase --dry-run       List what would go";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct EraseArgs {
    /// Delete only the raw output behind `curt show`
    #[arg(long)]
    output: bool,
    /// List what would be deleted, and delete nothing
    #[arg(long)]
    dry_run: bool,
}

/// The files and directories that hold stored data, or with `only_output` just raw output.
pub fn list_stored_paths(only_output: bool) -> Vec<PathBuf> {
    let mut paths = raw::list_all_directories();
    if !only_output {
        // A symlink's target may hold unrelated files, so only the ledger's files are deleted
        // there.
        paths.extend(config::get_state_directory().filter(|directory| !directory.is_symlink()));
        paths.extend(ledger::list_files());
    }
    keep_outermost_paths(paths)
}

pub fn run(args: EraseArgs) -> anyhow::Result<ExitCode> {
    let paths = list_stored_paths(args.output);
    let (mut report, mut status) = (String::new(), ExitCode::SUCCESS);
    for path in &paths {
        if args.dry_run {
            report += &format!("Would delete {}\n", path.display());
        } else if let Err(error) = remove_path(path) {
            eprintln!("curt: cannot delete {}: {error}", path.display());
            status = ExitCode::FAILURE;
        } else {
            report += &format!("Deleted {}\n", path.display());
        }
    }
    if paths.is_empty() {
        report += "Nothing is stored.\n";
    }
    std::io::stdout().write_all(report.as_bytes())?;
    Ok(status)
}

/// The `paths` that exist and have no ancestor among the others.
fn keep_outermost_paths(mut paths: Vec<PathBuf>) -> Vec<PathBuf> {
    paths.retain(|path| path.symlink_metadata().is_ok());
    paths.sort();
    paths.dedup_by(|path, ancestor| path.starts_with(ancestor));
    paths
}

fn remove_path(path: &Path) -> std::io::Result<()> {
    if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) }
}
