//! A log in the output of a command that was not asked for one. Only its log levels identify it,
//! because rows of data may have timestamps too.

use crate::engine::grouping::find_runs;
use crate::engine::log_entry::{create_entry, find_leveled_entries, is_continuation, is_heading};
use crate::engine::record::{self, Kind, Recognized, Record};

/// This many bytes from one step of a CI job are a log, with or without levels.
const MIN_STEP_BYTES: usize = 16 << 10;

pub fn recognize(record: &Record) -> Recognized {
    let lines = &record.lines;
    let ranges = if !record.origin.may_hide {
        Vec::new()
    } else if record.origin.is_prefixed && record::count_bytes(lines) >= MIN_STEP_BYTES {
        let entries = find_runs(lines, |first, next| is_continuation(&next.text, &first.text));
        entries.map(|range| (range.clone(), !is_heading(&lines[range.start].text))).collect()
    } else {
        find_leveled_entries(lines).unwrap_or_default()
    };
    (ranges.into_iter().filter(|(_, is_entry)| *is_entry))
        .map(|(range, _)| {
            (range.clone(), record.derive_record(Kind::LogEntry, create_entry(&lines[range])))
        })
        .collect()
}
