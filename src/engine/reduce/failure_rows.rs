//! The rows that list failures with one cause: ` FILE:LINES NAMES`, and `: VALUES` if every test in
//! the row has those values.

use std::collections::BTreeSet;

use foldhash::HashSet;

use super::cause::{Cause, is_truncated};
use super::outliers::classify_values;
use super::test_names::{MIN_CASE_COUNT, format_name_list, shorten_name};
use crate::engine::grouping::{count_occurrences, group_by};
use crate::engine::location::LocationMatch;
use crate::engine::record::{self, Line, Role};
use crate::engine::{clip, template, text};

/// The values of a row are clipped to about this length.
const MAX_VALUE_BYTES: usize = 160;
/// More line numbers in one file are printed as a range.
const MAX_LINE_NUMBERS: usize = 5;
/// With at most this many distinct values, each of which several tests have, all are shown.
const MAX_SHARED_VALUES: usize = 5;
/// Otherwise, this many outliers and shared values are shown.
const MAX_NOTABLE_PARTITIONS: usize = 8;
/// Ordinary values are shown until their rows take this many bytes in one command's output.
const MAX_SAMPLE_BYTES: usize = 300;
const MAX_FIELDS: usize = 12;

pub struct Member<'a> {
    /// Its index among the records that are reduced together.
    pub index: usize,
    pub cause: Cause<'a>,
    /// Whether it is one of several cases of a parametrised test.
    pub is_case: bool,
    /// Whether its message is truncated, and it has taken the cause of a longer one.
    pub is_truncation: bool,
}

/// What is remembered of a failure that was shown whole.
pub struct Example {
    name: Vec<u8>,
    values: Vec<u8>,
    /// ` at FILE:LINE` for the frame that threw.
    frame: Vec<u8>,
    value_hashes: HashSet<u64>,
    pub values_key: u64,
    /// False if the message is missing or truncated, so that equal text does not prove equal errors.
    is_complete: bool,
}

impl Example {
    pub fn new(cause: &Cause) -> Self {
        Self {
            name: shorten_name(cause.test_name),
            values: format_values(&cause.value_lines),
            frame: format_frame(cause),
            value_hashes: cause.value_lines.iter().map(text::hash).collect(),
            values_key: cause.hash_values(),
            is_complete: !cause.message.is_empty()
                && (cause.value_lines.len() != 1 || !is_truncated(cause.message)),
        }
    }

    /// Whether `cause` has this example's values as far as both go. A runner that truncates its
    /// lines to one width leaves a different length of the message after each test's name.
    fn matches_truncated(&self, cause: &Cause) -> bool {
        let [line] = cause.value_lines[..] else { return false };
        let is_prefix = |truncated: &[u8], other: &[u8]| {
            truncated.strip_suffix(b"...").is_some_and(|prefix| other.starts_with(prefix))
        };
        is_prefix(line, &self.values) || is_prefix(&self.values, line)
    }
}

fn format_frame(cause: &Cause) -> Vec<u8> {
    let format = |frame: LocationMatch| {
        [b" at ", text::split_directory(frame.file).1, b":", frame.line].concat()
    };
    cause.frame.map(format).unwrap_or_default()
}

pub struct RowFormatter<'a> {
    pub example: &'a Example,
    /// Whether the example is directly above the rows.
    pub is_below_example: bool,
    /// Whether every member was reported before, as in the summary that repeats a runner's reports.
    pub is_repeat: bool,
    /// Whether another cause has the same message.
    pub is_message_ambiguous: bool,
    /// Whether names are abbreviated as far as possible, and ordinary values are only sampled.
    pub is_compact: bool,
    /// The bytes that ordinary values have taken.
    pub sample_bytes: &'a mut usize,
    /// Set once a title has said how to print a report.
    pub has_hint: &'a mut bool,
}

impl RowFormatter<'_> {
    /// Lists first the members with the example's values, and then the others.
    pub fn format_members(&mut self, members: &[Member]) -> Vec<Line> {
        let is_equal = |member: &&Member| member.cause.hash_values() == self.example.values_key;
        let (same, other): (Vec<&Member>, Vec<&Member>) = members
            .iter()
            .partition(|member| is_equal(member) || self.example.matches_truncated(&member.cause));
        let (mut lines, Example { name, values, frame, is_complete, .. }) =
            (Vec::new(), self.example);
        let subject = if self.is_below_example { b"this" } else { &name[..] };
        if !same.is_empty() {
            let title = match self.is_below_example {
                _ if !is_complete || !same.iter().all(is_equal) => [b"like ", subject].concat(),
                true => b"with this error".to_vec(),
                false => [
                    &b"with: "[..],
                    &values[..],
                    if self.is_message_ambiguous { &frame[..] } else { &[] },
                ]
                .concat(),
            };
            lines.push(self.format_title(same.len(), &title));
            self.push_rows(&same, &[], &mut lines);
        }
        if !other.is_empty() {
            lines.push(
                self.format_title(
                    other.len(),
                    &[b"like ", subject, b", with other values"].concat(),
                ),
            );
            self.push_partitions(&other, members, &mut lines);
        }
        lines
    }

    fn format_title(&mut self, count: usize, description: &[u8]) -> Line {
        // If the output has only the tests' names, there is no report to print.
        let lacks_reports = self.example.values.is_empty();
        let hint: &[u8] = if lacks_reports || std::mem::replace(self.has_hint, true) {
            b""
        } else {
            b"; curt show --failure NAME prints one"
        };
        let adverb = if self.is_repeat { "again" } else { "more" };
        Line::build(
            [format!("[{count} {adverb} ").as_bytes(), description, hint, b"]"].concat(),
            Role::Head,
            0,
        )
    }

    /// Appends rows with values for some partitions of `members`, the rarest first, and then the rest.
    fn push_partitions(&mut self, members: &[&Member], group: &[Member], lines: &mut Vec<Line>) {
        let outliers = find_outliers(group);
        let is_outlier = |partition: &Vec<&Member>| {
            partition.iter().any(|member| outliers.contains(&member.index))
        };
        let messages_vary =
            group.iter().any(|member| member.cause.message != group[0].cause.message);
        let (example_values, is_compact) = (&self.example.value_hashes, self.is_compact);
        let get_values = |member: &Member| {
            let cause = &member.cause;
            format_values(&cause.find_new_values(example_values, is_compact, messages_vary))
        };
        let mut partitions = group_by(members.iter().copied(), |member| get_values(member));
        let are_values_shared =
            partitions.len() <= MAX_SHARED_VALUES && partitions.len() * 2 <= group.len();
        let is_notable = |partition: &Vec<&Member>| {
            are_values_shared
                || (partition.len() > 2 && partition.len() * 5 >= group.len())
                || (!partition[0].is_case && partition.len() < MIN_CASE_COUNT)
                || is_outlier(partition)
        };
        partitions.sort_by_cached_key(|partition| {
            (!is_outlier(partition), !is_notable(partition), partition.len())
        });
        let mut rest = Vec::new();
        for (index, partition) in partitions.into_iter().enumerate() {
            let is_required =
                !self.is_compact || (is_notable(&partition) && index < MAX_NOTABLE_PARTITIONS);
            if !is_required && *self.sample_bytes >= MAX_SAMPLE_BYTES {
                rest.extend(partition);
                continue;
            }
            let values = get_values(partition[0]);
            let first_row = lines.len();
            self.push_rows(&partition, &values, lines);
            if !is_required {
                *self.sample_bytes += record::count_bytes(&lines[first_row..]);
            }
        }
        rest.sort_by_key(|member| member.index);
        self.push_rows(&rest, &[], lines);
    }

    /// Appends a row for each file. Every member has `values`.
    fn push_rows(&self, members: &[&Member], values: &[u8], lines: &mut Vec<Line>) {
        // A test in a source file, such as a Rust unit test, is located only by the frame that threw.
        let located = members.iter().map(|Member { cause, .. }| {
            let own_frame = || cause.frame.filter(|_| format_frame(cause) != self.example.frame);
            (cause.test_location.or_else(own_frame), cause.test_name)
        });
        for row in group_by(located, |(location, _)| location.map(|found| found.file)) {
            let names = format_name_list(row.iter().map(|(_, name)| *name), self.is_compact);
            let locations: Vec<_> = row.iter().filter_map(|(location, _)| *location).collect();
            let separator: &[u8] = if values.is_empty() { b"" } else { b": " };
            lines.push(Line::build(
                [&format_locations(&locations), &names, separator, values].concat(),
                Role::Part,
                0,
            ));
        }
    }
}

/// The indices of the members that, in some field, have a rare value where most have the same.
fn find_outliers(group: &[Member]) -> HashSet<usize> {
    let get_fields = |member: &'_ Member<'_>| {
        member
            .cause
            .value_lines
            .iter()
            .flat_map(|line| template::find_values(line))
            .take(MAX_FIELDS)
            .map(<[u8]>::to_vec)
            .collect()
    };
    let fields: Vec<Vec<Vec<u8>>> = group.iter().map(get_fields).collect();
    let mut outliers = HashSet::default();
    for field in 0..fields.iter().map(Vec::len).max().unwrap_or(0) {
        let classes = classify_values(
            &fields
                .iter()
                .map(|values| values.get(field).map_or(&[][..], Vec::as_slice))
                .collect::<Vec<_>>(),
        );
        let counts = count_occurrences(&classes);
        if counts.values().any(|&count| count >= 4 && count * 3 >= group.len()) {
            outliers.extend(
                group
                    .iter()
                    .zip(&classes)
                    .filter(|(_, class)| counts[class] <= 2)
                    .map(|(member, _)| member.index),
            );
        }
    }
    outliers
}

/// Formats `locations`, which are in one file.
fn format_locations(locations: &[LocationMatch]) -> Vec<u8> {
    let Some(found) = locations.first() else { return b" ".to_vec() };
    let numbers: BTreeSet<u64> =
        locations.iter().filter_map(|found| text::parse_number(found.line)).collect();
    let numbers = match &numbers.iter().map(u64::to_string).collect::<Vec<_>>()[..] {
        [] => String::new(),
        [first, .., last] if numbers.len() > MAX_LINE_NUMBERS => {
            format!(":{first}-{last}")
        }
        all => format!(":{}", all.join(",")),
    };
    [b" ", found.file, numbers.as_bytes(), b" "].concat()
}

fn format_values(lines: &[&[u8]]) -> Vec<u8> {
    let mut output = Vec::new();
    // pytest starts each line of an error with `E`.
    for (index, line) in
        lines.iter().map(|line| line.strip_prefix(b"E ").unwrap_or(line).trim_ascii()).enumerate()
    {
        if index >= 2 && output.len() + line.len() > MAX_VALUE_BYTES {
            output.extend_from_slice(b" ...");
            break;
        }
        output.extend_from_slice(if index == 0 { b"" } else { b" | " });
        clip::push_clipped(
            &mut output,
            &text::collapse_whitespace(line),
            MAX_VALUE_BYTES / 2,
            MAX_VALUE_BYTES / 2,
        );
    }
    output
}
