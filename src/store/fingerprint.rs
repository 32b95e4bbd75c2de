//! Fingerprints of what curt printed during a call. The after-run step uses them to find those
//! lines, so that it neither shortens nor counts them again.
//!
//! A fingerprint has hashes and no text. It is computed per line and ignores blank lines, because
//! the host trims the output and replaces invalid UTF-8.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::raw;
use crate::engine::hash;

/// Only this many leading bytes of a line are hashed.
const HASHED_PREFIX_BYTES: usize = 256;
/// How much of the end of a session's file is read. It holds about a hundred fingerprints.
const RECENT_BYTES: u64 = 16 << 10;
/// The limit on concurrent partial matches, for an output that repeats a fingerprint's first line.
const MAX_CANDIDATES: usize = 10_000;

/// A part of a call's output that curt printed.
pub struct ProcessedRange {
    pub range: Range<u64>,
    /// The number of bytes that curt removed from the raw output.
    pub removed_bytes: usize,
    fingerprint_id: u64,
}

/// A line of a session's file.
#[derive(Deserialize, Serialize)]
enum FingerprintEntry {
    Printed(Fingerprint),
    /// The fingerprint matched the output of `call`, so it does not apply to a later call with the
    /// same output.
    Used {
        #[serde(rename = "receipt")]
        fingerprint_id: u64,
        call: String,
    },
}

#[derive(Default, Deserialize, Serialize)]
pub struct Fingerprint {
    /// Microseconds since 1970, which also serve as the fingerprint's id.
    time: u64,
    /// The hash of the first line, and the sum of the hashes of all.
    #[serde(rename = "first")]
    first_line_hash: u64,
    #[serde(rename = "sum")]
    hash_sum: u64,
    #[serde(rename = "lines")]
    line_count: u64,
    #[serde(rename = "removed")]
    removed_bytes: usize,
    #[serde(skip)]
    hasher: LineHasher,
}

/// Hashes the lines of a text that arrives in pieces.
#[derive(Default)]
struct LineHasher {
    line_prefix: Vec<u8>,
    offset: u64,
}

impl LineHasher {
    /// Gives `visit` the hash of each line that is not blank, and the offset at which it ends.
    fn feed(&mut self, bytes: &[u8], mut visit: impl FnMut(u64, u64)) {
        let mut segment_start = 0;
        for end in memchr::memchr_iter(b'\n', bytes) {
            self.extend_prefix(&bytes[segment_start..end]);
            segment_start = end + 1;
            let hash = |line: &[u8]| (!line.is_empty()).then(|| hash(line));
            let hash = match self.line_prefix.trim_ascii() {
                line if line.is_ascii() => hash(line),
                line => hash(String::from_utf8_lossy(line).as_bytes()),
            };
            hash.into_iter().for_each(|hash| visit(hash, self.offset + segment_start as u64));
            self.line_prefix.clear();
        }
        self.extend_prefix(&bytes[segment_start..]);
        self.offset += bytes.len() as u64;
    }

    fn extend_prefix(&mut self, bytes: &[u8]) {
        self.line_prefix.extend_from_slice(
            &bytes[..bytes.len().min(HASHED_PREFIX_BYTES - self.line_prefix.len())],
        );
    }
}

fn get_session_path(directory: &Path, session_id: &str) -> PathBuf {
    directory.join(format!("{:x}.receipts", hash(session_id.as_bytes())))
}

fn get_time_micros() -> u64 {
    jiff::Timestamp::now().as_microsecond().unsigned_abs()
}

/// Errors are ignored. The lines are then processed twice, which loses no content.
fn append_entries(session_id: &str, entries: impl Iterator<Item = FingerprintEntry>) {
    let lines = entries.flat_map(|entry| serde_json::to_string(&entry));
    let text: String = lines.map(|line| line + "\n").collect();
    let append_text = |directory: PathBuf| {
        let mut options = crate::platform::create_private_options();
        let file = options.append(true).create(true);
        file.open(get_session_path(&directory, session_id))?.write_all(text.as_bytes())
    };
    if !text.is_empty() {
        raw::prepare_call_state_directories().map(append_text).find(Result::is_ok);
    }
}

impl Fingerprint {
    pub fn feed(&mut self, printed: &[u8]) {
        self.hasher.feed(printed, |hash, _| {
            self.first_line_hash = if self.line_count == 0 { hash } else { self.first_line_hash };
            (self.hash_sum, self.line_count) =
                (self.hash_sum.wrapping_add(hash), self.line_count + 1);
        });
    }

    pub fn save(mut self, session_id: &str, removed_bytes: usize) {
        self.feed(b"\n");
        (self.time, self.removed_bytes) = (get_time_micros(), removed_bytes);
        append_entries(
            session_id,
            (self.line_count > 0).then_some(FingerprintEntry::Printed(self)).into_iter(),
        );
    }
}

/// The ranges of `output` that curt printed. The call began at most `max_age` ago.
pub fn claim_processed_ranges(
    session_id: &str,
    call_id: &str,
    max_age: Duration,
    output: impl Read,
) -> io::Result<Vec<ProcessedRange>> {
    let read = |directory: PathBuf| {
        let (mut file, mut text) =
            (File::open(get_session_path(&directory, session_id))?, String::new());
        file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(RECENT_BYTES)))?;
        file.read_to_string(&mut text).map(|_| text)
    };
    let text: String = raw::list_call_state_directories().flat_map(read).collect();
    let min_time = get_time_micros().saturating_sub(max_age.as_micros() as u64);
    let (mut fingerprints, mut used_ids) = (Vec::new(), Vec::new());
    for entry in text.lines().rev().flat_map(serde_json::from_str) {
        match entry {
            FingerprintEntry::Printed(fingerprint) if fingerprint.time >= min_time => {
                fingerprints.push(fingerprint)
            }
            FingerprintEntry::Used { fingerprint_id, call: other_call }
                if other_call != call_id =>
            {
                used_ids.push(fingerprint_id)
            }
            _ => {}
        }
    }
    fingerprints.retain(|fingerprint| !used_ids.contains(&fingerprint.time));
    let ranges = find_processed_ranges(&fingerprints, output)?;
    append_entries(
        session_id,
        ranges.iter().map(|processed| FingerprintEntry::Used {
            fingerprint_id: processed.fingerprint_id,
            call: call_id.into(),
        }),
    );
    Ok(ranges)
}

/// The ranges of `output` that match `fingerprints`, in order. A range includes the blank lines
/// before it, and those at the end of `output`.
fn find_processed_ranges(
    fingerprints: &[Fingerprint],
    mut output: impl Read,
) -> io::Result<Vec<ProcessedRange>> {
    let mut ranges: Vec<ProcessedRange> = Vec::new();
    if fingerprints.is_empty() {
        return Ok(ranges);
    }
    // For each line number, the ranges that could end there, each with its expected `hash_sum`.
    let mut candidates: HashMap<u64, Vec<(u64, ProcessedRange)>> = HashMap::new();
    let (mut line_count, mut hash_sum, mut line_start) = (0, 0_u64, 0);
    let mut visit = |hash: u64, end: u64| {
        for fingerprint in
            fingerprints.iter().filter(|fingerprint| fingerprint.first_line_hash == hash)
        {
            if candidates.len() < MAX_CANDIDATES {
                let processed = ProcessedRange {
                    range: line_start..line_start,
                    removed_bytes: fingerprint.removed_bytes,
                    fingerprint_id: fingerprint.time,
                };
                let ending_here =
                    candidates.entry(line_count + fingerprint.line_count).or_default();
                ending_here.push((hash_sum.wrapping_add(fingerprint.hash_sum), processed));
            }
        }
        (line_count, hash_sum, line_start) = (line_count + 1, hash_sum.wrapping_add(hash), end);
        let ending_here =
            (!candidates.is_empty()).then(|| candidates.remove(&line_count)).flatten();
        if let Some((_, processed)) =
            ending_here.into_iter().flatten().find(|(expected_sum, _)| *expected_sum == hash_sum)
        {
            // A shorter fingerprint may have matched inside this one.
            while ranges.pop_if(|inner| inner.range.start >= processed.range.start).is_some() {}
            let previous_end = ranges.last().map_or(0, |last| last.range.end);
            ranges.push(ProcessedRange {
                range: processed.range.start.max(previous_end)..end,
                ..processed
            });
        }
    };
    let (mut hasher, mut buffer) = (LineHasher::default(), vec![0; 64 << 10]);
    while let count @ 1.. = output.read(&mut buffer)? {
        hasher.feed(&buffer[..count], &mut visit);
    }
    hasher.feed(b"\n", &mut visit);
    if let Some(last) = ranges.last_mut().filter(|last| last.range.end == line_start) {
        last.range.end = u64::MAX;
    }
    Ok(ranges)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn create_fingerprint(printed: &[u8]) -> Fingerprint {
        let mut fingerprint = Fingerprint::default();
        printed.chunks(3).chain([&b"\n"[..]]).for_each(|chunk| fingerprint.feed(chunk));
        fingerprint
    }

    fn find_texts(printed: &[&[u8]], output: &str) -> Vec<String> {
        let fingerprints: Vec<_> = printed.iter().copied().map(create_fingerprint).collect();
        let get_text = |ProcessedRange { range, .. }| {
            output[range.start as usize..output.len().min(range.end as usize)].to_owned()
        };
        find_processed_ranges(&fingerprints, output.as_bytes())
            .unwrap()
            .into_iter()
            .map(get_text)
            .collect()
    }

    #[test]
    fn matching_ignores_blank_lines_and_utf8_repair() {
        let printed: &[u8] = b"\n\n  caf\xe9\n\nend\n";
        assert_eq!(find_texts(&[printed], "  caf\u{fffd}\n\nend"), ["  caf\u{fffd}\n\nend"]);
        assert_eq!(find_texts(&[b"a\nb\n"], "a\na\nb\nx\na\nb\n\n"), ["a\nb\n", "a\nb\n\n"]);
        assert_eq!(find_texts(&[b"b\n", b"a\nb\nc\n"], "a\nb\nc\nd\n"), ["a\nb\nc\n"]);
    }

    #[test]
    fn matching_first_line_is_not_sufficient() {
        assert!(
            find_texts(&[b"On branch main\nclean\n"], "On branch main\nhint\nclean\n").is_empty()
        );
    }
}
