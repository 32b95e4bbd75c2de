//! The report of `curt discover`, as text, JSON or CSV.

use std::cmp::Reverse;
use std::io::{self, Write};

use serde_json::json;

use super::DiscoveryReport;
use crate::report::table::{Cell, HEADING_STYLE, ReportTable, format_count, pluralize};
use crate::report::totals::build_totals_table;
use crate::report::{ReportFormat, TokenTotals, UNIT, write_json};

impl DiscoveryReport {
    /// `max_rows` limits the rows of each table in the text form.
    pub fn write(
        &self,
        out: &mut dyn Write,
        format: ReportFormat,
        max_rows: usize,
    ) -> io::Result<()> {
        let filters = self.filters.list_sorted(|totals| Reverse(totals.compute_saved_tokens()));
        let unhandled = self.unhandled.list_sorted(|totals| Reverse(totals.tokens_after));
        match format {
            ReportFormat::Text => {
                self.write_totals(out)?;
                write_rows(out, "filter", &filters, max_rows)?;
                write_rows(out, "command with no filter", &unhandled, max_rows)?;
                if !unhandled.is_empty() {
                    let advice = "`curt filters new` tells whether a filter would save more.";
                    writeln!(
                        out,
                        "\nThe general layer shortens the commands with no filter. {advice}"
                    )?;
                }
                Ok(())
            }
            ReportFormat::Json => write_json(
                out,
                &json!({
                    "unit": UNIT,
                    "transcripts": self.transcript_count,
                    "damaged_lines": self.malformed_line_count,
                    "repeated_calls": self.duplicate_call_count,
                    "total": self.total.to_json(),
                    "tokens_read": self.count_read_tokens(),
                    "exact": self.exact.to_json(),
                    "by_filter": build_totals_table("filter", &filters).into_json(),
                    "unhandled": build_totals_table("command", &unhandled).into_json(),
                }),
            ),
            ReportFormat::Csv => {
                let mut table =
                    ReportTable::new(["kind", "name"].into_iter().chain(TokenTotals::FIELDS));
                for (kind, rows) in [
                    ("filter", filters),
                    ("unhandled", unhandled),
                    ("exact", vec![("", self.exact)]),
                    (
                        "other",
                        vec![(
                            "",
                            TokenTotals {
                                tokens_before: self.other_tokens,
                                tokens_after: self.other_tokens,
                                ..TokenTotals::default()
                            },
                        )],
                    ),
                ] {
                    for (name, totals) in rows {
                        table.push([kind.into(), name.into()].into_iter().chain(totals.to_cells()));
                    }
                }
                table.write_csv(out)
            }
        }
    }

    /// The tokens of the prompts and of all tool results.
    fn count_read_tokens(&self) -> u64 {
        self.total.tokens_before + self.other_tokens
    }

    fn write_totals(&self, out: &mut dyn Write) -> io::Result<()> {
        let total = self.total;
        let (calls, files) = (
            pluralize(total.run_count, "Bash call"),
            pluralize(self.transcript_count, "transcript"),
        );
        writeln!(
            out,
            "{HEADING_STYLE}Command output in estimated tokens{HEADING_STYLE:#}, {calls} in {files}"
        )?;
        for (number, noun) in [
            (self.malformed_line_count, "damaged line"),
            (self.duplicate_call_count, "repeated call"),
        ] {
            if number > 0 {
                writeln!(out, "Skipped {}", pluralize(number, noun))?;
            }
        }
        let mut table = ReportTable::new([]);
        let percentage = format!(
            "{} of that output, less any calls of curt show",
            total.format_saved_percent().to_text()
        );
        table.push([
            "Before".into(),
            format_count(total.tokens_before),
            "what the agent was shown".into(),
        ]);
        table.push([
            "After".into(),
            format_count(total.tokens_after),
            "what curt would have shown".into(),
        ]);
        table.push([
            "Saved".into(),
            format_count(total.compute_saved_tokens()),
            Cell::Text(percentage),
        ]);
        let exact = "file contents, requested formats and other output that stays as it is";
        table.push(["Exact".into(), format_count(self.exact.tokens_before), exact.into()]);
        let percentage =
            total.compute_saved_tokens() as f64 * 100.0 / self.count_read_tokens().max(1) as f64;
        let description =
            format!("prompts and the results of all tools; the saving is {percentage:.1}% of it");
        table.push([
            "All read".into(),
            format_count(self.count_read_tokens()),
            Cell::Text(description),
        ]);
        writeln!(out)?;
        if total.tokens_before == 0 { Ok(()) } else { table.write_text(out) }
    }
}

/// Writes the first `max_rows` rows, if there are any.
fn write_rows(
    out: &mut dyn Write,
    title: &str,
    rows: &[(&str, TokenTotals)],
    max_rows: usize,
) -> io::Result<()> {
    if rows.is_empty() || max_rows == 0 {
        return Ok(());
    }
    let mut table = ReportTable::new([title, "calls", "before", "after", "saved"]);
    for &(name, totals) in rows.iter().take(max_rows) {
        let name = if name.is_empty() { "(other)" } else { name };
        let [calls, before, after, _, _, saved] = totals.to_cells();
        table.push([name.into(), calls, before, after, saved, totals.format_saved_percent()]);
    }
    writeln!(out)?;
    table.write_text(out)
}
