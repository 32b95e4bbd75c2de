//! Past Bash calls, replayed through the filters. Nothing is run and nothing is stored.

mod command_name;
mod print;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, mpsc};

use super::progress::Progress;
use super::transcript::{TranscriptCall, TranscriptFilter, TranscriptItem, TranscriptReader};
use super::{GroupedTotals, TokenTotals};
use crate::catalog::Catalog;
use crate::config::Config;
use crate::limits::Limits;
use crate::project::Project;
use crate::store::ledger::{count_visible_tokens, estimate_tokens};
use crate::stream;

/// Calls go to the replaying threads in batches of about this size.
const BATCH_BYTES: usize = 256 << 10;
const MAX_THREADS: usize = 8;
/// A saved output larger than this is counted as unchanged.
const MAX_SAVED_OUTPUT_BYTES: u64 = 8 << 20;
/// Commands beyond this many distinct names are counted under the empty name.
const MAX_COMMAND_NAMES: usize = 20_000;

#[derive(Default)]
pub struct DiscoveryReport {
    total: TokenTotals,
    filters: GroupedTotals,
    /// Calls with a command that no filter lists, and in which none was recognised, by command.
    unhandled: GroupedTotals,
    /// File contents and machine-readable formats, which no filter may change.
    exact: TokenTotals,
    /// The tokens of the prompts and of other tools' results.
    other_tokens: u64,
    /// The number of transcripts with a record in the selected project and period.
    transcript_count: u64,
    malformed_line_count: u64,
    duplicate_call_count: u64,
    /// Files that could not be read to the end.
    pub unreadable_files: Vec<(PathBuf, io::Error)>,
}

impl DiscoveryReport {
    /// One thread reads `files` in order, and the others replay what it finds.
    pub fn replay_transcripts(
        files: &[PathBuf],
        filter: &TranscriptFilter,
        config: &Config,
        cwd: &Path,
    ) -> Self {
        let thread_count =
            std::thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS);
        let (sender, receiver) = mpsc::sync_channel::<Vec<TranscriptCall>>(thread_count * 2);
        // The workers own the receiver, so that the reader does not block if they all panic.
        let receivers = std::iter::repeat_n(Arc::new(Mutex::new(receiver)), thread_count);
        std::thread::scope(|scope| {
            let spawn_worker = |receiver: Arc<Mutex<mpsc::Receiver<Vec<TranscriptCall>>>>| {
                scope.spawn(move || {
                    let (catalog, mut report) =
                        (Project::load(cwd, config).catalog, Self::default());
                    let batches = std::iter::from_fn(|| receiver.lock().ok()?.recv().ok());
                    batches.flatten().for_each(|call| report.replay_call(&catalog, call));
                    report
                })
            };
            let workers: Vec<_> = receivers.map(spawn_worker).collect();
            let mut merged = Self::read_transcripts(files, filter, sender);
            for worker in workers {
                let report = worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
                merged.total.add(report.total);
                merged.exact.add(report.exact);
                merged.filters.merge(report.filters);
                merged.unhandled.merge(report.unhandled);
            }
            merged
        })
    }

    pub fn is_empty(&self) -> bool {
        self.transcript_count == 0
    }

    fn read_transcripts(
        files: &[PathBuf],
        filter: &TranscriptFilter,
        sender: mpsc::SyncSender<Vec<TranscriptCall>>,
    ) -> Self {
        let get_file_size = |path: &PathBuf| path.metadata().map_or(0, |metadata| metadata.len());
        let mut progress = Progress::new(files.iter().map(get_file_size).sum());
        let (mut reader, mut report) = (TranscriptReader::new(filter), Self::default());
        let (mut batch, mut batch_bytes) = (Vec::new(), 0);
        for path in files {
            let on_item = |item: TranscriptItem| match item {
                // Estimating the tokens costs less than passing the text to another thread.
                TranscriptItem::Other(text) => {
                    report.other_tokens += estimate_tokens(text.as_bytes())
                }
                TranscriptItem::Call(call) => {
                    batch_bytes += size_of_val(&call) + call.command.len() + call.output.len();
                    batch.push(call);
                    if batch_bytes >= BATCH_BYTES {
                        batch_bytes = 0;
                        let _ = sender.send(std::mem::take(&mut batch));
                    }
                }
            };
            match reader.read_file(path, |length| progress.advance(length), on_item) {
                Ok(is_selected) => report.transcript_count += u64::from(is_selected),
                Err(error) => report.unreadable_files.push((path.clone(), error)),
            }
        }
        let _ = sender.send(batch);
        Self {
            malformed_line_count: reader.malformed_line_count,
            duplicate_call_count: reader.duplicate_call_count,
            ..report
        }
    }

    fn replay_call(&mut self, catalog: &Catalog, call: TranscriptCall) {
        let tokens_before = estimate_tokens(call.output.as_bytes());
        let mut totals = TokenTotals {
            run_count: 1,
            tokens_before,
            tokens_after: tokens_before,
            ..TokenTotals::default()
        };
        let raw = match &call.saved_output_path {
            Some(path) => read_saved_output(path),
            // The host trims the final newline, which the filters would have seen.
            None => Some((call.output + "\n").into_bytes()),
        };
        let raw = raw.unwrap_or_default();
        let replay = stream::replay(catalog, &call.command, Some(call.exit), &raw);
        if replay.shown != raw {
            let shown = replay.shown.trim_ascii_end();
            totals.tokens_after = count_visible_tokens(shown, Limits::CLAUDE, Some(call.exit));
        }
        self.total.add(totals);
        match (replay.filter, replay.unknown) {
            (Some(filter_name), _) => self.filters.add(&filter_name, totals),
            (None, Some(words)) => {
                let is_below_limit = self.unhandled.count_groups() < MAX_COMMAND_NAMES;
                let name = is_below_limit.then(|| command_name::format_command_name(&words));
                self.unhandled.add(&name.unwrap_or_default(), totals);
            }
            // Besides requested text, this is what commands such as `cd` and `mv` print.
            (None, None) => self.exact.add(totals),
        }
    }
}

fn read_saved_output(path: &Path) -> Option<Vec<u8>> {
    let metadata = path.metadata().ok()?;
    (metadata.is_file() && metadata.len() <= MAX_SAVED_OUTPUT_BYTES)
        .then(|| std::fs::read(path).ok())?
}
