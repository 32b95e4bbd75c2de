//! The ledger, summed by filter, day, project and host.

use std::cmp::Reverse;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use jiff::tz::TimeZone;
use serde_json::json;

use super::table::{Cell, HEADING_STYLE, ReportTable, format_count, pluralize};
use super::totals::build_totals_table;
use super::{GroupedTotals, ReportFormat, TokenTotals, UNIT, write_json};
use crate::store::ledger::{self, LedgerEntry, Route};

/// Rows of each table in the overview.
const OVERVIEW_ROWS: usize = 14;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum GroupBy {
    Filter,
    Day,
    Project,
    Host,
}

impl GroupBy {
    const ALL: [Self; 4] = [Self::Filter, Self::Day, Self::Project, Self::Host];

    /// The column header, and the row label for entries without a value.
    fn get_labels(self) -> (&'static str, &'static str) {
        match self {
            Self::Filter => ("filter", "(no filter)"),
            Self::Day => ("day", "(earlier)"),
            Self::Project => ("project", "(other)"),
            Self::Host => ("host", "(no agent)"),
        }
    }
}

/// Selects the ledger entries to report.
pub struct LedgerFilter {
    /// A directory, including its subdirectories.
    pub project: Option<PathBuf>,
    pub host: Option<&'static str>,
    pub since: Option<jiff::Timestamp>,
}

impl LedgerFilter {
    fn matches(&self, entry: &LedgerEntry) -> bool {
        let project = Path::new(entry.project.as_ref());
        self.project.as_ref().is_none_or(|root| project.starts_with(root))
            && self.host.is_none_or(|host| entry.host == host)
            && self.since.is_none_or(|since| !entry.is_undated && entry.time >= since.as_second())
    }
}

pub struct GainReport {
    total: TokenTotals,
    /// In the order of `GroupBy::ALL`.
    groups: [GroupedTotals; 4],
    history_entries: Vec<LedgerEntry<'static>>,
    malformed_line_count: u64,
    time_zone: TimeZone,
}

fn to_totals(entry: &LedgerEntry) -> TokenTotals {
    let zero = TokenTotals::default();
    match entry.route {
        Route::Recall => TokenTotals {
            recall_count: entry.count_events(),
            tokens_recalled: entry.shown_tokens,
            ..zero
        },
        _ => TokenTotals {
            run_count: entry.count_events(),
            tokens_before: entry.raw_tokens,
            tokens_after: entry.shown_tokens,
            ..zero
        },
    }
}

impl GainReport {
    /// Sums the selected entries, and keeps the last `history_length` of them.
    pub fn read(filter: &LedgerFilter, history_length: usize) -> io::Result<Self> {
        let time_zone = TimeZone::system();
        let (mut total, mut groups) = (TokenTotals::default(), <[GroupedTotals; 4]>::default());
        let mut history_entries = Vec::new();
        let malformed_line_count = ledger::read_entries(|entry| {
            if !filter.matches(&entry) {
                return;
            }
            let day =
                (!entry.is_undated).then(|| time_zone.to_datetime(entry.get_timestamp()).date());
            let day = day.map(|day| day.to_string()).unwrap_or_default();
            let names = [&*entry.filter, &day, &entry.project, &entry.host];
            let totals = to_totals(&entry);
            total.add(totals);
            groups.iter_mut().zip(names).for_each(|(group, name)| group.add(name, totals));
            if history_length > 0 && entry.aggregated_count.is_none() {
                history_entries.push(entry.into_owned());
            }
        })?;
        // A sandbox keeps a ledger of its own, which is read last.
        history_entries.sort_by_key(|entry| entry.time);
        history_entries.drain(..history_entries.len().saturating_sub(history_length));
        Ok(Self { total, groups, history_entries, malformed_line_count, time_zone })
    }

    pub fn is_empty(&self) -> bool {
        self.total == TokenTotals::default()
    }

    pub fn malformed_line_count(&self) -> u64 {
        self.malformed_line_count
    }

    fn list_rows(&self, group_by: GroupBy) -> Vec<(&str, TokenTotals)> {
        let groups = &self.groups[group_by as usize];
        match group_by {
            GroupBy::Day => groups.list_sorted(|_| ()),
            _ => groups.list_sorted(|totals| Reverse(totals.compute_saved_tokens())),
        }
    }

    /// The overview, or with `group_by` that one table in full.
    pub fn write(
        &self,
        out: &mut dyn Write,
        format: ReportFormat,
        group_by: Option<GroupBy>,
    ) -> io::Result<()> {
        let build_table = |group_by: GroupBy| {
            build_totals_table(group_by.get_labels().0, &self.list_rows(group_by))
        };
        match (format, group_by) {
            (ReportFormat::Csv, _) => {
                build_table(group_by.unwrap_or(GroupBy::Filter)).write_csv(out)
            }
            (ReportFormat::Json, _) => {
                let mut report = json!({ "unit": UNIT, "total": self.total.to_json() });
                for grouping in GroupBy::ALL
                    .into_iter()
                    .filter(|grouping| group_by.is_none_or(|group_by| group_by == *grouping))
                {
                    report[format!("by_{}", grouping.get_labels().0)] =
                        build_table(grouping).into_json();
                }
                write_json(out, &report)
            }
            (ReportFormat::Text, Some(group_by)) => {
                self.write_totals(out)?;
                write_group(out, group_by, &self.list_rows(group_by))
            }
            (ReportFormat::Text, None) => self.write_overview(out),
        }
    }

    fn write_totals(&self, out: &mut dyn Write) -> io::Result<()> {
        let total = self.total;
        let runs = pluralize(total.run_count, "run");
        writeln!(
            out,
            "{HEADING_STYLE}Command output in estimated tokens{HEADING_STYLE:#}, {runs}\n"
        )?;
        let mut table = ReportTable::new([]);
        let recalls = format!("in {} of curt show", pluralize(total.recall_count, "call"));
        let baseline = "what the agent would have been shown without curt";
        table.push(["Before".into(), format_count(total.tokens_before), baseline.into()]);
        table.push(["After".into(), format_count(total.tokens_after)]);
        table.push(["Recalled".into(), format_count(total.tokens_recalled), Cell::Text(recalls)]);
        table.push([
            "Saved".into(),
            format_count(total.compute_saved_tokens()),
            Cell::Text(total.format_saved_percent().to_text()),
        ]);
        table.write_text(out)
    }

    fn write_overview(&self, out: &mut dyn Write) -> io::Result<()> {
        self.write_totals(out)?;
        for group_by in [GroupBy::Filter, GroupBy::Host, GroupBy::Day] {
            let mut rows = self.list_rows(group_by);
            let row_count = rows.len();
            match group_by {
                GroupBy::Host if row_count < 2 => continue,
                GroupBy::Day => drop(rows.drain(..row_count.saturating_sub(OVERVIEW_ROWS))),
                // A filter with a negative saving sorts last, and must still be shown.
                _ => rows = keep_top_and_negative_rows(rows),
            }
            write_group(out, group_by, &rows)?;
            if rows.len() < row_count {
                writeln!(
                    out,
                    "and {} more: curt gain --by {}",
                    row_count - rows.len(),
                    group_by.get_labels().0
                )?;
            }
        }
        Ok(())
    }

    pub fn write_history(&self, out: &mut dyn Write, format: ReportFormat) -> io::Result<()> {
        let is_text = format == ReportFormat::Text;
        let count_columns = match is_text {
            true => ["before", "after", "saved"],
            false => ["tokens_before", "tokens_after", "tokens_saved"],
        };
        let names = ["time", "route", "host", "filter", "exit"];
        let mut table =
            ReportTable::new(names.into_iter().chain(count_columns).chain(["id", "project"]));
        for entry in &self.history_entries {
            let time = entry.get_timestamp().to_zoned_datetime(self.time_zone.clone());
            table.push([
                Cell::Text(time.strftime(if is_text { "%F %T" } else { "%FT%T%:z" }).to_string()),
                json!(entry.route).as_str().unwrap_or_default().into(),
                entry.host.as_ref().into(),
                entry.filter.as_ref().into(),
                entry.exit.map_or("".into(), format_count),
                format_count(entry.raw_tokens),
                format_count(entry.shown_tokens),
                format_count(to_totals(entry).compute_saved_tokens()),
                entry.id.as_ref().into(),
                entry.project.as_ref().into(),
            ]);
        }
        match format {
            ReportFormat::Text => {
                writeln!(
                    out,
                    "{HEADING_STYLE}Command output in estimated tokens{HEADING_STYLE:#}\n"
                )?;
                table.write_text(out)
            }
            ReportFormat::Json => {
                write_json(out, &json!({ "unit": UNIT, "history": table.into_json() }))
            }
            ReportFormat::Csv => table.write_csv(out),
        }
    }
}

fn keep_top_and_negative_rows(rows: Vec<(&str, TokenTotals)>) -> Vec<(&str, TokenTotals)> {
    let ranked = rows.into_iter().enumerate();
    let kept = ranked
        .filter(|(rank, (_, totals))| *rank < OVERVIEW_ROWS || totals.compute_saved_tokens() < 0);
    kept.map(|(_, row)| row).collect()
}

fn write_group(
    out: &mut dyn Write,
    group_by: GroupBy,
    rows: &[(&str, TokenTotals)],
) -> io::Result<()> {
    let (label, unnamed) = group_by.get_labels();
    let mut table = ReportTable::new(match group_by {
        GroupBy::Day => vec![label, "runs", "saved"],
        _ => vec![label, "runs", "before", "after", "recalls", "recalled", "saved"],
    });
    let max_saved = rows
        .iter()
        .map(|(_, totals)| totals.compute_saved_tokens().unsigned_abs())
        .max()
        .unwrap_or(0);
    for &(name, totals) in rows {
        let mut row = vec![Cell::from(if name.is_empty() { unnamed } else { name })];
        if group_by == GroupBy::Day {
            let bar = Cell::Bar(totals.compute_saved_tokens() as f64 / max_saved.max(1) as f64);
            row.extend([
                format_count(totals.run_count),
                format_count(totals.compute_saved_tokens()),
                totals.format_saved_percent(),
                bar,
            ]);
        } else {
            row.extend(totals.to_cells().into_iter().chain([totals.format_saved_percent()]));
        }
        table.push(row);
    }
    writeln!(out)?;
    table.write_text(out)
}
