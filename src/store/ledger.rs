//! The log of runs for `curt gain`. It has sizes and filter names, and never a command's arguments.

mod aggregate;
mod entry;
mod files;
mod meter;
mod tokens;

use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::raw;
use crate::limits::Limits;
pub use entry::{LedgerEntry, Route};
use files::Ledger;
pub use meter::{TokenMeter, count_visible_tokens};
pub use tokens::estimate_tokens;

/// The host that receives an output, whose limits determine how much of it is counted.
#[derive(Clone, Copy)]
pub struct Consumer {
    /// The name of the host. It is empty where none is known.
    pub host: &'static str,
    pub limits: Limits,
}

impl Consumer {
    pub const UNKNOWN: Self = Self { host: "", limits: Limits::NO_HOST };
}

pub struct LedgerEvent<'a> {
    pub route: Route,
    pub consumer: Consumer,
    pub project: &'a Path,
    pub filter: Option<&'a str>,
    pub exit: Option<i32>,
    /// The id of the raw copy, if one was kept.
    pub id: Option<&'a str>,
    /// Empty for a recall.
    pub raw: &'a TokenMeter,
    pub shown: &'a TokenMeter,
}

fn open_ledger() -> Option<Ledger> {
    crate::config::get_state_directory().map(Ledger::new)
}

/// The store `directories` that are for sandboxes, in which the home directory is read-only.
fn select_sandbox_directories(directories: Vec<PathBuf>) -> impl Iterator<Item = PathBuf> {
    let state_directory = crate::config::get_state_directory();
    let is_sandbox_directory =
        move |directory: &PathBuf| directory.parent() != state_directory.as_deref();
    directories.into_iter().filter(is_sandbox_directory)
}

/// Appends `event`. Errors are ignored, so that statistics never affect a command.
pub fn record_event(event: &LedgerEvent) {
    let entry = LedgerEntry {
        version: entry::VERSION,
        time: jiff::Timestamp::now().as_second(),
        route: event.route,
        host: event.consumer.host.into(),
        project: event.project.to_string_lossy(),
        filter: event.filter.unwrap_or_default().into(),
        id: event.id.unwrap_or_default().into(),
        exit: event.exit,
        raw_tokens: event.raw.count_tokens(event.consumer.limits, event.exit),
        shown_tokens: event.shown.count_tokens(event.consumer.limits, event.exit),
        aggregated_count: None,
        is_undated: false,
    };
    if open_ledger().is_none_or(|ledger| ledger.append(&entry).is_err()) {
        let _ = select_sandbox_directories(raw::list_write_directories())
            .find(|directory| raw::prepare_directory(directory))
            .map(|directory| Ledger::new(directory).append(&entry));
    }
}

/// Visits every entry, each ledger's oldest first, and returns how many lines could not be read.
pub fn read_entries(mut visit: impl FnMut(LedgerEntry)) -> io::Result<u64> {
    let sandbox_ledgers = select_sandbox_directories(raw::list_all_directories())
        .filter(|directory| crate::platform::is_owned_directory(directory))
        .map(Ledger::new);
    let read_ledger = |ledger: Ledger| {
        let add_path =
            |error| io::Error::other(format!("{}: {error}", ledger.get_path().display()));
        ledger.read_entries(&mut visit).map_err(add_path)
    };
    open_ledger().into_iter().chain(sandbox_ledgers).map(read_ledger).sum()
}

/// Every file that the ledger may have in the state directory.
pub fn list_files() -> Vec<PathBuf> {
    open_ledger().into_iter().flat_map(|ledger| ledger.list_files()).collect()
}

/// The time of the last entry for `route`, from `host` or, if that is `None`, from any host.
pub fn find_last_use(route: Route, host: Option<&str>) -> Option<SystemTime> {
    let mut latest_time = None;
    let visit = |entry: LedgerEntry| {
        if entry.route == route && host.is_none_or(|host| entry.host == host) {
            latest_time = latest_time.max(u64::try_from(entry.time).ok());
        }
    };
    read_entries(visit).ok()?;
    Some(SystemTime::UNIX_EPOCH + Duration::from_secs(latest_time?))
}

/// The problems with writing or reading the ledger, each with its fix.
pub fn list_problems() -> Vec<String> {
    let Some(path) = open_ledger().map(|ledger| ledger.get_path()) else {
        return vec!["statistics are not kept: set HOME or XDG_STATE_HOME".to_owned()];
    };
    let mut problems = Vec::new();
    if let Err(error) = super::check_writable(&path) {
        problems.push(format!(
            "statistics last only as long as temporary files: {}: {error}; make it writable or set XDG_STATE_HOME",
            path.display()
        ));
    }
    match read_entries(|_| {}) {
        Ok(0) => {}
        Ok(line_count) => problems.push(format!(
            "`curt gain` skips {line_count} damaged line(s) of {}; `curt erase` resets the ledger",
            path.display()
        )),
        Err(error) => problems.push(format!("cannot read {error}; `curt erase` resets the ledger")),
    }
    problems
}
