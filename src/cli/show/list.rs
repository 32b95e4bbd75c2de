//! `curt show --list`.

use std::io::{self, BufRead, Seek, Write};
use std::path::Path;

use jiff::Timestamp;
use jiff::tz::TimeZone;

use crate::engine;
use crate::report::ReportFormat;
use crate::report::table::{Cell, ReportTable, format_count, pluralize};
use crate::store::raw::StoredRun;

const MAX_PREVIEW_CHARS: usize = 60;

/// Lists the stored runs of `project`, or of all projects if it is `None`.
pub fn print_runs(project: Option<&Path>) -> io::Result<()> {
    let project_column = project.is_none().then_some("project");
    let mut table = ReportTable::new(
        ["id", "time", "filter", "bytes"].into_iter().chain(project_column).chain(["starts with"]),
    );
    let (time_zone, mut listed_count, mut other_project_count) = (TimeZone::system(), 0, 0);
    for mut run in StoredRun::list_all() {
        if project.is_some_and(|project| !run.belongs_to(project)) {
            other_project_count += 1;
            continue;
        }
        listed_count += 1;
        let metadata = run.output.get_ref().metadata()?;
        let time = Timestamp::try_from(metadata.modified()?).unwrap_or_default();
        let time = time_zone.to_datetime(time).strftime("%Y-%m-%d %H:%M").to_string();
        let bytes = format_count(metadata.len().saturating_sub(run.output.stream_position()?));
        let filter = run.header.filter.as_deref().unwrap_or_default().into();
        let project_column = project_column.map(|_| run.header.project.as_str().into());
        let cells = [run.id.as_str().into(), Cell::Text(time), filter, bytes];
        table.push(
            cells.into_iter().chain(project_column).chain([Cell::Text(read_preview(&mut run)?)]),
        );
    }
    let mut out = ReportFormat::Text.open_stdout();
    match listed_count {
        0 if project.is_some() => writeln!(out, "No output of this project is stored.")?,
        0 => writeln!(out, "No output is stored.")?,
        _ => table.write_text(&mut out)?,
    }
    if other_project_count > 0 {
        writeln!(out, "`--all` adds {} of other projects.", pluralize(other_project_count, "run"))?;
    }
    out.flush()
}

/// The first line of `run` with an alphanumeric character, truncated to `MAX_PREVIEW_CHARS`.
fn read_preview(run: &mut StoredRun) -> io::Result<String> {
    let buffer = run.output.fill_buf()?;
    let text = engine::clean_text(&buffer[..buffer.len().min(1024)]);
    let text = String::from_utf8_lossy(&text);
    let line = text.lines().map(str::trim).find(|line| line.contains(char::is_alphanumeric));
    Ok(line.unwrap_or_default().replace('\t', " ").chars().take(MAX_PREVIEW_CHARS).collect())
}
