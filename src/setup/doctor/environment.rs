//! The checks of curt itself: the binary, the config, the filters and the store.

use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use super::report::{DoctorReport, FindingSeverity};
use crate::config::{self, Config};
use crate::host::location::resolves_to_this_binary;
use crate::platform::find_on_path;
use crate::project::Project;
use crate::project::files::ProjectFiles;
use crate::store::ledger;
use crate::store::raw::{self, StoredRun};

pub fn check_binary(report: &mut DoctorReport) {
    let version = env!("CARGO_PKG_VERSION");
    match find_on_path("curt") {
        Some(path) if resolves_to_this_binary(&path) => {
            report
                .add(FindingSeverity::Ok, format!("curt {version} is on PATH: {}", path.display()));
        }
        Some(path) => report.add(
            FindingSeverity::Problem,
            format!("PATH finds another curt first, {}. Remove one of the two", path.display()),
        ),
        None => report.add(
            FindingSeverity::Note,
            format!("curt {version} is not on PATH. Add its directory to call it by name"),
        ),
    }
    if config::is_disabled_by_env() {
        report
            .add(FindingSeverity::Problem, "CURT=off is set, which turns everything off. Unset it");
    }
}

pub fn check_files(report: &mut DoctorReport, project: &Project) {
    let Project { root, config, .. } = project;
    match Config::get_path().filter(|path| path.exists()) {
        Some(path) => report.add(FindingSeverity::Ok, format!("config: {}", path.display())),
        None => report.add(FindingSeverity::Ok, "config: the defaults"),
    }
    if let Some(file) = ProjectFiles::read(root).retain_trusted().config {
        report.add(FindingSeverity::Ok, format!("the project's config: {}", file.path.display()));
    }
    report.add_problems_or_ok(project.list_problems(), "filters: all load");
    let store_result = config.store.then(|| test_store(config, root));
    match store_result {
        None => report.add(FindingSeverity::Note, "store: off, so no content is hidden"),
        Some(Some(directory)) if Some(&directory) == raw::list_write_directories().first() => {
            report.add(
                FindingSeverity::Ok,
                format!("store: a sample was kept and read back in {}", directory.display()),
            );
        }
        Some(fallback) => {
            let effect = fallback.map_or("no content is hidden".to_owned(), |directory| {
                format!("raw output goes to {}", directory.display())
            });
            let fix = "Make it writable, free some space or set XDG_STATE_HOME";
            let text = format!(
                "store: curt's state directory is read-only or its disk is full, so {effect}. {fix}"
            );
            report.add(FindingSeverity::Problem, text);
        }
    }
    if config.ledger {
        report.add_problems_or_ok(ledger::list_problems(), "statistics: no problems");
    }
}

/// Stores a sample, reads it back as `curt show` would and deletes it. Returns the directory.
fn test_store(config: &Config, project: &Path) -> Option<PathBuf> {
    const SAMPLE: &str = "A sample from `curt doctor`\n";
    let store_directories = raw::list_write_directories();
    let directories =
        store_directories.iter().flat_map(|store_directory| store_directory.ancestors());
    let new_directories: Vec<_> = directories.filter(|directory| !directory.exists()).collect();
    let (mut copy, mut contents) = (raw::RunWriter::create(config, project, None)?, String::new());
    let write_result = copy.write_all(SAMPLE.as_bytes()).ok();
    let run = write_result.and_then(|()| StoredRun::find(Some(&copy.id), project));
    let is_read = run.is_some_and(|mut run| run.output.read_to_string(&mut contents).is_ok());
    copy.discard();
    let directory =
        copy.get_directory().filter(|_| is_read && contents == SAMPLE).map(Path::to_owned);
    // Windows cannot delete a directory while a file in it is open.
    drop(copy);
    new_directories.into_iter().for_each(|directory| _ = std::fs::remove_dir(directory));
    directory
}
