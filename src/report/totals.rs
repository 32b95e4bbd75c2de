//! Token counts, summed and grouped.

use serde_json::Value;

use super::table::{Cell, ReportTable, format_count, format_percent};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct TokenTotals {
    pub run_count: u64,
    /// The tokens that the host would have shown without curt.
    pub tokens_before: u64,
    pub tokens_after: u64,
    /// Calls of `curt show`.
    pub recall_count: u64,
    /// The tokens that those calls printed.
    pub tokens_recalled: u64,
}

impl TokenTotals {
    /// The CSV columns and JSON keys for the result of `to_cells`.
    pub const FIELDS: [&str; 6] =
        ["runs", "tokens_before", "tokens_after", "recalls", "tokens_recalled", "tokens_saved"];

    pub fn add(&mut self, other: Self) {
        self.run_count = self.run_count.saturating_add(other.run_count);
        self.tokens_before = self.tokens_before.saturating_add(other.tokens_before);
        self.tokens_after = self.tokens_after.saturating_add(other.tokens_after);
        self.recall_count = self.recall_count.saturating_add(other.recall_count);
        self.tokens_recalled = self.tokens_recalled.saturating_add(other.tokens_recalled);
    }

    /// Negative if curt cost more tokens than it saved.
    pub fn compute_saved_tokens(&self) -> i64 {
        0_i64
            .saturating_add_unsigned(self.tokens_before)
            .saturating_sub_unsigned(self.tokens_after)
            .saturating_sub_unsigned(self.tokens_recalled)
    }

    /// The saving as a percentage of `tokens_before`.
    pub fn format_saved_percent(&self) -> Cell {
        format_percent(self.compute_saved_tokens(), self.tokens_before)
    }

    pub fn to_cells(self) -> [Cell; 6] {
        let Self { run_count, tokens_before, tokens_after, recall_count, tokens_recalled } = self;
        let saved = format_count(self.compute_saved_tokens());
        [
            format_count(run_count),
            format_count(tokens_before),
            format_count(tokens_after),
            format_count(recall_count),
            format_count(tokens_recalled),
            saved,
        ]
    }

    pub fn to_json(self) -> Value {
        Self::FIELDS.into_iter().zip(self.to_cells().map(Value::from)).collect()
    }
}

/// Totals by name. Entries without a name are under the empty string.
#[derive(Default)]
pub struct GroupedTotals(foldhash::HashMap<String, TokenTotals>);

impl GroupedTotals {
    pub fn add(&mut self, name: &str, totals: TokenTotals) {
        match self.0.get_mut(name) {
            Some(sum) => sum.add(totals),
            None => _ = self.0.insert(name.to_owned(), totals),
        }
    }

    pub fn merge(&mut self, other: Self) {
        other.0.into_iter().for_each(|(name, totals)| self.0.entry(name).or_default().add(totals));
    }

    pub fn count_groups(&self) -> usize {
        self.0.len()
    }

    /// In ascending order of `key`, then of name.
    pub fn list_sorted<K: Ord>(&self, key: impl Fn(&TokenTotals) -> K) -> Vec<(&str, TokenTotals)> {
        let mut rows: Vec<_> =
            self.0.iter().map(|(name, totals)| (name.as_str(), *totals)).collect();
        rows.sort_by_key(|&(name, totals)| (key(&totals), name));
        rows
    }
}

/// A table of `rows` with every field, for CSV and JSON. `label` is the header of the name column.
pub fn build_totals_table(label: &str, rows: &[(&str, TokenTotals)]) -> ReportTable {
    let mut table = ReportTable::new([label].into_iter().chain(TokenTotals::FIELDS));
    for (name, totals) in rows {
        table.push([Cell::from(*name)].into_iter().chain(totals.to_cells()));
    }
    table
}
