//! The options `--project` and `--since`, which the reports share.

use std::path::{Path, PathBuf};

use jiff::{Span, Timestamp, ZonedDateTime, civil};

use crate::config::find_project_root;

#[derive(clap::Args)]
pub struct ReportFilter {
    /// Count only the project at DIR, by default the current one
    #[arg(long, value_name = "DIR", num_args = 0..=1, default_missing_value = ".")]
    project: Option<PathBuf>,
    /// Count only since a date (2026-03-31), "today", or a time ago (12h, 7d, 2w, 1mo)
    #[arg(long, value_name = "WHEN", value_parser = parse_since)]
    pub since: Option<Timestamp>,
}

impl ReportFilter {
    pub fn resolve_project(&self) -> std::io::Result<Option<PathBuf>> {
        self.project.as_deref().map(resolve_project_root).transpose()
    }

    pub fn is_active(&self) -> bool {
        self.project.is_some() || self.since.is_some()
    }
}

/// Falls back to the absolute form of `directory`, so that a deleted project can be selected.
fn resolve_project_root(directory: &Path) -> std::io::Result<PathBuf> {
    match crate::platform::resolve_directory(directory) {
        Ok(directory) => Ok(find_project_root(&directory).to_owned()),
        Err(_) => std::path::absolute(directory),
    }
}

fn parse_since(text: &str) -> Result<Timestamp, &'static str> {
    let now = ZonedDateTime::now();
    let since = match text.trim() {
        "today" => now.start_of_day(),
        "yesterday" => now.yesterday().and_then(|day| day.start_of_day()),
        text => match (text.parse::<Timestamp>(), text.parse::<Span>()) {
            (Ok(instant), _) => return Ok(instant),
            (_, Ok(span)) => now.checked_sub(span.abs()),
            _ => text
                .parse()
                .and_then(|time: civil::DateTime| time.to_zoned_datetime(now.time_zone().clone())),
        },
    };
    since.map(|since| since.timestamp()).map_err(
        |_| "expected a date such as 2026-03-31, \"today\", or a time ago such as 12h or 7d",
    )
}
