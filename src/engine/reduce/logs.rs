//! Log entries with one template are counted under the first of them. Entries are first partitioned
//! by their values, so that rare values, failures and warnings are shown.

use super::outliers::{classify_magnitudes, classify_values};
use crate::engine::grouping::{count_occurrences, group_by};
use crate::engine::log_entry::find_timestamp;
use crate::engine::record::{self, Kind, Line, Record};
use crate::engine::{severity, template, text};

/// A partition with at most this many entries is shown whole.
const MAX_RARE_COUNT: u32 = 3;
/// The last entries of a log are shown whole, and so is the last one of a long run within other output.
const ENDING_LENGTH: usize = 4;
const MIN_LONG_RUN: usize = 30;
const MAX_FIELDS: usize = 16;
/// A category that would raise a template's partitions above this number does not split them.
const MAX_PARTITIONS: usize = 16;
/// The bytes of entries with distinct values that are shown for one failure or warning.
const MAX_DISTINCT_BYTES: usize = 2000;
/// Reduced entries up to this size wait for the next window, so that their counts continue.
const MAX_HELD_BYTES: usize = 32 << 10;

pub struct Entry {
    lines: Vec<Line>,
    /// The number of input entries that it represents.
    count: u32,
    /// Whether it is a failure or a warning that represents some with other values.
    has_other_values: bool,
}

#[derive(Default)]
pub struct LogReducer {
    entries: Vec<Entry>,
    /// A record without lines that has the scope and the origin of `entries`.
    prototype: Option<Record>,
    ending_length: usize,
}

impl LogReducer {
    /// `is_last` is whether the command prints nothing more in this window, and `may_continue` whether
    /// the run may continue in the next.
    pub fn add_entries(
        &mut self,
        run: &mut Vec<Record>,
        is_last: bool,
        may_continue: bool,
        output: &mut Vec<Record>,
    ) {
        if self.prototype.as_ref().is_some_and(|prototype| prototype.scope.key != run[0].scope.key)
        {
            self.flush(output);
        }
        self.prototype = Some(run[0].derive_record(Kind::LogEntry, Vec::new()));
        self.ending_length =
            if is_last { ENDING_LENGTH } else { usize::from(run.len() >= MIN_LONG_RUN) };
        self.entries.extend(run.drain(..).map(|record| Entry::new(record.lines)));
        self.entries = reduce_entries(std::mem::take(&mut self.entries), self.ending_length);
        if may_continue
            && record::count_bytes(self.entries.iter().flat_map(|entry| &entry.lines))
                <= MAX_HELD_BYTES
        {
            self.entries
                .iter_mut()
                .flat_map(|entry| &mut entry.lines)
                .for_each(|line| line.text.detach());
        } else {
            self.flush(output);
        }
    }

    #[inline]
    pub fn flush(&mut self, output: &mut Vec<Record>) {
        if let Some(prototype) = self.prototype.take() {
            output.extend(
                self.entries
                    .drain(..)
                    .map(|entry| prototype.derive_record(Kind::LogEntry, entry.into_lines())),
            );
        }
    }
}

impl Entry {
    pub fn new(lines: Vec<Line>) -> Self {
        Self { lines, count: 1, has_other_values: false }
    }

    pub fn into_lines(mut self) -> Vec<Line> {
        if self.count > 1 {
            let description = if self.has_other_values { "with other values" } else { "similar" };
            self.lines[0].append_text(format!(" [+{} {description}]", self.count - 1).as_bytes());
        }
        self.lines
    }
}

/// Merges each partition of `entries` into its first member. The last `ending_length` are kept.
pub fn reduce_entries(mut entries: Vec<Entry>, ending_length: usize) -> Vec<Entry> {
    let length = entries.len().saturating_sub(ending_length);
    if length < 2 {
        return entries;
    }
    for (members, has_other_values) in partition_entries(&entries[..length]) {
        let count =
            members.iter().fold(0_u32, |sum, &index| sum.saturating_add(entries[index].count));
        if count > MAX_RARE_COUNT || has_other_values {
            let has_other_values =
                has_other_values || members.iter().any(|&index| entries[index].has_other_values);
            members.iter().for_each(|&index| entries[index].count = 0);
            (entries[members[0]].count, entries[members[0]].has_other_values) =
                (count, has_other_values);
        }
    }
    entries.retain(|entry| entry.count > 0);
    entries
}

/// The indices in each partition, and whether it merges failures or warnings with different values.
fn partition_entries(entries: &[Entry]) -> Vec<(Vec<usize>, bool)> {
    let (mut values, mut template) = (Vec::new(), Vec::new());
    let mut parsed = Vec::with_capacity(entries.len());
    for (index, entry) in entries.iter().enumerate() {
        let start = values.len();
        template.clear();
        let is_server_error = entry
            .lines
            .iter()
            .fold(false, |found, line| parse_line(&line.text, &mut template, &mut values) | found);
        parsed.push((text::hash(&template), index, start..values.len(), is_server_error));
    }
    let mut partitions = Vec::new();
    for group in group_by(parsed, |(key, ..)| *key).into_iter().filter(|group| group.len() > 1) {
        let (_, first, first_values, is_server_error) = &group[0];
        let is_severe = *is_server_error
            || entries[*first].lines.iter().any(|line| severity::is_failure_or_warning(&line.text));
        let mut keys = vec![0; group.len()];
        for field in 0..first_values.len().min(if is_severe { usize::MAX } else { MAX_FIELDS }) {
            let column: Vec<&[u8]> =
                group.iter().map(|(_, _, range, _)| values[range.start + field]).collect();
            keys = refine_keys(&keys, &column, is_severe);
        }
        let indices = group.iter().map(|(_, index, ..)| *index);
        let (mut shown_bytes, mut remainder) = (0, Vec::new());
        for partition in group_by(indices.zip(keys), |(_, key)| *key) {
            let members: Vec<usize> = partition.into_iter().map(|(index, _)| index).collect();
            shown_bytes += record::count_bytes(&entries[members[0]].lines);
            if is_severe
                && shown_bytes > MAX_DISTINCT_BYTES
                && partitions.len() > MAX_RARE_COUNT as usize
            {
                remainder.push(members);
            } else {
                partitions.push((members, false));
            }
        }
        let has_other_values = remainder.len() > 1;
        partitions.extend((!remainder.is_empty()).then(|| (remainder.concat(), has_other_values)));
    }
    partitions
}

/// Combines `keys` with the class of each value in `column`.
fn refine_keys(keys: &[u64], column: &[&[u8]], is_severe: bool) -> Vec<u64> {
    let combine = |classes: Vec<u64>| {
        keys.iter().zip(classes).map(|(key, class)| key.rotate_left(5) ^ class).collect::<Vec<_>>()
    };
    if column[0].ends_with(b"s") && column[0][0].is_ascii_digit() {
        // A duration matters only if it is unusually long.
        return combine(classify_magnitudes(column));
    } else if is_severe {
        return combine(column.iter().map(text::hash).collect());
    }
    let refined = combine(classify_values(column));
    let runs = refined.chunk_by(|a, b| a == b).map(|run| run[0]);
    if count_occurrences(runs).len() <= MAX_PARTITIONS {
        refined
    } else {
        combine(classify_magnitudes(column))
    }
}

/// Appends the fixed words of `line` to `template`, and its numbers, ids and paths to `values`.
/// Returns whether it has an HTTP status of 500 or more.
fn parse_line<'a>(line: &'a [u8], template: &mut Vec<u8>, values: &mut Vec<&'a [u8]>) -> bool {
    let timestamp = find_timestamp(line).unwrap_or_default();
    // The text before a bar, or a bracket before the timestamp, names the source, as in `api-2 | `.
    let bar = memchr::memchr(b'|', &line[..line.len().min(48)])
        .filter(|&bar| timestamp.is_empty() || bar < timestamp.start);
    let bracket = || {
        memchr::memchr(b']', &line[..timestamp.start])
            .filter(|_| line.starts_with(b"[") && line[1].is_ascii_alphabetic())
    };
    let source_end = bar.or_else(bracket).unwrap_or(0);
    let (mut previous, mut is_server_error) = (&line[..0], false);
    for token in
        template::tokenize(line).filter(|token| !timestamp.contains(&(token.range.end - 1)))
    {
        let word = &line[token.range.clone()];
        if !(token.has_digit || token.has_slash) || word == b"0" || token.range.end <= source_end {
            template.extend_from_slice(word);
        } else if word.len() <= 3 && names_status(previous) {
            // 200 and 201 are the same outcome, and 200 and 500 are not.
            is_server_error |= matches!(word, [b'5', _, _]);
            template.extend_from_slice(if matches!(word, [b'2' | b'3', _, _]) {
                b"2"
            } else {
                word
            });
        } else {
            template.push(b'#');
            values.push(word);
        }
        template.push(b' ');
        previous = word;
    }
    is_server_error
}

/// Whether the number after `word` is a status or an exit code.
fn names_status(word: &[u8]) -> bool {
    let suffixes: [&[u8]; _] = [b"tatus", b"ode", b"level", b"signal", b"exit"];
    word.starts_with(b"HTTP/")
        || word.starts_with(b"/")
        || suffixes.iter().any(|suffix| word.ends_with(suffix))
}
