//! The reduce stage: it groups adjacent records of one kind, and removes noise from their lines.
//!
//! A group never extends past a record of another kind, because any line may be a heading.

mod cause;
mod diagnostics;
mod failure_rows;
mod failures;
mod listing;
mod logs;
mod matches;
mod mentions;
mod noise;
mod outliers;
mod paths;
mod tables;
mod test_names;
mod tree;

use std::mem::discriminant;

use super::grouping::Counter;
use super::record::{Kind, Record, Visibility};
use super::scope;
use super::span::Span;
use super::window::WindowEnd;
use failures::FailureReducer;
use logs::LogReducer;
use mentions::Mentions;

#[derive(Default)]
pub struct Reducer {
    failures: FailureReducer,
    mentions: Mentions,
    /// The tests of the current batch that are listed without their reports.
    listed_names: Vec<Span>,
    logs: LogReducer,
    /// The messages that the diagnostics reducer has shown.
    diagnostics: Counter,
    once_lines: Counter,
    /// The hash of the last table header that further rows may continue.
    table_header: Option<u64>,
}

impl Reducer {
    /// Reduces one batch of records. Without `is_thorough`, the slower reducers are skipped. The name
    /// of each structure that is shortened in untyped lines is appended to `found`.
    pub fn reduce_records(
        &mut self,
        records: Vec<Record>,
        end: WindowEnd,
        is_thorough: bool,
        found: &mut Vec<&'static str>,
    ) -> Vec<Record> {
        let mut output = Vec::with_capacity(records.len());
        self.failures.count_failures(&records);
        self.mentions.count_failures(&records);
        let mut remaining = records
            .into_iter()
            .filter(|record| !matches!(record.kind, Kind::Text) || !record.lines.is_empty())
            .peekable();
        let mut run = Vec::new();
        while let Some(first) = remaining.next() {
            run.push(first);
            while let Some(next) = remaining.next_if(|next| is_same_run(&run[0], next)) {
                run.push(next);
            }
            if !matches!(run[0].kind, Kind::LogEntry) {
                self.logs.flush(&mut output);
            }
            let next = remaining.peek();
            match run[0].kind {
                _ if run[0].is_report() => {
                    self.reduce_reports(&mut run, next, is_thorough, &mut output)
                }
                Kind::Path(_) => paths::reduce_paths(&run, &mut output),
                Kind::Matches(_) => matches::reduce_matches(&mut run, &mut output),
                Kind::FileEntry(_) => output.push(listing::reduce_listing(&run)),
                Kind::TreeNode(_) => output.push(tree::reduce_tree(&run)),
                Kind::Table(_) => output.extend(
                    run.iter()
                        .filter_map(|record| tables::reduce_table(record, &mut self.table_header)),
                ),
                Kind::LogEntry => {
                    let is_last = next.is_none_or(|next| {
                        scope::get_command(&next.scope).key != scope::get_command(&run[0].scope).key
                    });
                    self.logs.add_entries(
                        &mut run,
                        is_last,
                        next.is_none() && end == WindowEnd::Full,
                        &mut output,
                    )
                }
                _ => output.append(&mut run),
            }
            run.clear();
        }
        if end != WindowEnd::Full {
            self.logs.flush(&mut output);
        }
        mentions::hide_listed_names(&mut output, &std::mem::take(&mut self.listed_names));
        noise::remove_noise(&mut output, is_thorough, found);
        for record in &mut output {
            let key = record.scope.key;
            record.lines.retain(|line| {
                line.visibility != Visibility::Once
                    || self.once_lines.increment((key, &line.text[..])) == 1
            });
        }
        output
    }

    fn reduce_reports(
        &mut self,
        run: &mut Vec<Record>,
        next: Option<&Record>,
        is_thorough: bool,
        output: &mut Vec<Record>,
    ) {
        let is_diagnostic = |record: &Record| matches!(record.kind, Kind::Diagnostic(_));
        self.mentions.remove_redundant(run);
        if !is_thorough {
            return output.extend(run.drain(..).map(diagnostics::format_single));
        }
        // Grouping changes the order, and must not move a record into another scope's heading.
        let is_same_chunk =
            |first: &Record, second: &Record| match (is_diagnostic(first), is_diagnostic(second)) {
                (true, true) => first.scope.depth == second.scope.depth,
                (false, false) => first.scope.key == second.scope.key,
                _ => false,
            };
        let (run_length, mut end) = (run.len(), 0);
        for chunk in run.chunk_by(is_same_chunk) {
            end += chunk.len();
            if is_diagnostic(&chunk[0]) {
                diagnostics::reduce_diagnostics(chunk, &mut self.diagnostics, output);
            } else {
                let precedes_text =
                    end == run_length && next.is_some_and(|next| matches!(next.kind, Kind::Text));
                let listed_names = self.failures.reduce_failures(chunk, precedes_text, output);
                self.mentions.mark_listed(&listed_names, &chunk[0].scope);
                self.listed_names.extend(listed_names);
            }
        }
    }
}

#[inline]
fn is_same_run(first: &Record, next: &Record) -> bool {
    if first.is_report() {
        // A reducer takes the permission to hide lines from the first record.
        return next.is_report()
            && first.origin.may_hide == next.origin.may_hide
            && scope::get_task(&first.scope).key == scope::get_task(&next.scope).key;
    }
    discriminant(&first.kind) == discriminant(&next.kind) && first.scope.key == next.scope.key
}
