//! One output, shortened: the engine together with the raw store and the ledger.

mod host_cut;
mod processor;
mod raw_copy;
mod replay;
mod writer;

use std::io::{self, Read, Write};

use crate::engine::plan::Plan;
use crate::project::Project;
use crate::store::fingerprint::ProcessedRange;
use crate::store::ledger::{self, Consumer, LedgerEvent, Route, TokenMeter};
use crate::store::raw::{self, StoredRun};
pub use processor::{Outcome, Snapshot, Stream};
pub use raw_copy::RawCopy;
pub use replay::{Replay, replay, replay_chunks};

/// More than any host shows, and so all that the ledger needs of an output that stays as it is.
const READ_AHEAD_BYTES: u64 = 192 << 10;
const MAX_SHOWN_BYTES: usize = 1280 << 10;

/// A shell line that has finished.
pub struct ShellCall<'a> {
    pub line: &'a str,
    pub exit: Option<i32>,
    pub reader: Consumer,
    pub route: Route,
    /// Whether the host is known to show only a part of the output, however short it is.
    pub is_cut: bool,
    /// The parts of the output that curt already printed while the line ran, in order.
    pub processed_ranges: &'a [ProcessedRange],
}

/// Shortens the output, has `deliver` turn the text into the host's answer, and records the run.
/// `None` means that the output stays as it is: there is no gain, or the host cannot carry the text.
pub fn shorten_output<T>(
    project: &Project,
    call: &ShellCall,
    raw: &mut dyn Read,
    deliver: impl FnOnce(&str) -> Option<T>,
) -> Option<T> {
    let mut shown = BoundedBuffer(Vec::new());
    let mut outcome = process_call(project, call, raw, &mut shown).ok()?;
    let answer = outcome.changed.then(|| deliver(&String::from_utf8_lossy(&shown.0))).flatten();
    if answer.is_none() {
        outcome.shown = outcome.raw.clone();
        outcome.id.take().inspect(|id| raw::delete_run(id));
    }
    // The labels between runs that are counted already are not a separate run.
    if call.processed_ranges.is_empty() || outcome.raw_bytes > processor::MAX_TRIVIAL_BYTES as u64 {
        record_run(project, &outcome, call.route, call.reader, call.exit);
    }
    answer
}

/// Collects text, and fails once it has more than any host accepts.
struct BoundedBuffer(Vec<u8>);

impl Write for BoundedBuffer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.0.len() > MAX_SHOWN_BYTES {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn process_call(
    Project { root, config, catalog }: &Project,
    call: &ShellCall,
    raw: &mut dyn Read,
    shown: &mut dyn Write,
) -> io::Result<Outcome> {
    let mut buffer = Vec::new();
    raw.take(READ_AHEAD_BYTES).read_to_end(&mut buffer)?;
    let is_tiny = processor::is_trivial(&buffer) && call.processed_ranges.is_empty();
    let plan = if is_tiny { Plan::exact() } else { Plan::from_line(call.line, catalog) };
    let is_complete =
        plan.is_requested() || (plan.is_exact() && !plan.is_failure_status(call.exit));
    let copy = RawCopy::new(config, root, call.reader);
    let mut stream = Stream::new(catalog, plan, call.reader.limits, copy, shown);
    stream.set_exit_status(call.exit);
    stream.add_unseen_characters(
        call.processed_ranges.iter().map(|processed| processed.removed_bytes).sum(),
    );
    if call.is_cut {
        stream.add_unseen_characters(call.reader.limits.passed.max_chars);
    }
    if !call.processed_ranges.is_empty() {
        stream.preview(&buffer);
    }
    let mut offset = 0;
    while !buffer.is_empty() {
        let mut rest = &buffer[..];
        while !rest.is_empty() {
            let next = call
                .processed_ranges
                .iter()
                .map(|processed| &processed.range)
                .find(|range| range.end > offset);
            let is_processed = next.is_some_and(|range| range.start <= offset);
            let until =
                next.map_or(u64::MAX, |range| if is_processed { range.end } else { range.start });
            let chunk;
            (chunk, rest) = rest.split_at((until - offset).min(rest.len() as u64) as usize);
            if is_processed {
                stream.pass_through(chunk)?
            } else {
                stream.feed(chunk)?
            }
            offset += chunk.len() as u64;
        }
        buffer.clear();
        if !is_complete {
            raw.take(64 << 10).read_to_end(&mut buffer)?;
        }
    }
    stream.finish(call.exit)
}

/// Records a stream in the ledger, and lets old raw copies expire.
pub fn record_run(
    Project { root: project, config, .. }: &Project,
    outcome: &Outcome,
    route: Route,
    reader: Consumer,
    exit: Option<i32>,
) {
    raw::expire_runs(config);
    if config.ledger && outcome.raw_bytes > 0 {
        let (filter, id) = (outcome.filter.as_deref(), outcome.id.as_deref());
        let (raw, shown) = (&outcome.raw, &outcome.shown);
        ledger::record_event(&LedgerEvent {
            route,
            consumer: reader,
            project,
            filter,
            exit,
            id,
            raw,
            shown,
        });
    }
}

/// Records what `curt show` printed in the ledger, against the filter that hid it.
pub fn record_recall(
    project: &Project,
    run: Option<&StoredRun>,
    shown: &TokenMeter,
    reader: Consumer,
) {
    if project.config.ledger {
        ledger::record_event(&LedgerEvent {
            route: Route::Recall,
            consumer: reader,
            project: &project.root,
            filter: run.and_then(|run| run.header.filter.as_deref()),
            exit: Some(0),
            id: run.map(|run| run.id.as_str()),
            raw: &TokenMeter::default(),
            shown,
        });
    }
}
