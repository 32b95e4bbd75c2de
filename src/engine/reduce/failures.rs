//! Failed tests. When there are many, one example is shown for each cause and the others are listed.

use foldhash::HashMap;

use super::cause::{Cause, is_diff_line};
use super::failure_rows::{Example, Member, RowFormatter};
use super::test_names::{MIN_CASE_COUNT, SortedNames};
use crate::engine::grouping::{Counter, count_occurrences, group_by};
use crate::engine::record::{self, GroupKind, Kind, Line, Record, Role, Visibility};
use crate::engine::span::Span;
use crate::engine::test_status::is_progress_row;
use crate::engine::{location, scope, text};

/// Failures are listed if a command has this many, or if `MIN_GROUP_SIZE` have one cause.
const MIN_FAILURE_COUNT: usize = 10;
const MIN_GROUP_SIZE: usize = 7;
/// With more failures than this, names and examples are abbreviated.
const COMPACT_THRESHOLD: usize = 25;
/// Up to this many failures that may have a fault of their own are shown whole beside a group.
const MAX_EXCEPTIONS: usize = 5;
/// Further causes with one message template are listed together.
const MAX_CAUSES_PER_MESSAGE: usize = 12;
const MAX_COMPACT_VALUE_LINES: usize = 12;
const MAX_KNOWN_CAUSES: usize = 2000;

#[derive(Default)]
pub struct FailureReducer {
    /// By the key of the command's scope. Only those of the current batch are kept.
    commands: HashMap<u64, CommandState>,
    /// By command and `Cause::key`.
    causes: HashMap<(u64, u64), KnownCause>,
    /// By command and `Cause::message_key`.
    messages: HashMap<(u64, u64), KnownMessage>,
    has_hint: bool,
    /// The reports that have been shown, by scope, head and body.
    shown_reports: Counter,
    /// The reports that have a test location, by command, name, file and values.
    located_reports: Counter,
    listed_names: Vec<Span>,
}

#[derive(Default)]
struct CommandState {
    failure_count: usize,
    /// The bytes that ordinary values have taken.
    sample_bytes: usize,
    has_group: bool,
}

struct KnownCause {
    example: Example,
    exception_count: usize,
}

#[derive(Default)]
struct KnownMessage {
    /// The keys of the causes that are grouped on their own.
    cause_keys: Vec<u64>,
    has_example: bool,
}

/// What is printed at the position of a record.
enum Placement {
    /// The record, together with any others that have its body.
    Whole,
    Nothing,
    Replacement(Vec<Record>),
}

impl FailureReducer {
    /// Counts the failures of a batch in advance, so that the first ones are treated like the rest.
    pub fn count_failures(&mut self, records: &[Record]) {
        let Some(first) = records.first() else { return };
        self.commands.retain(|key, _| *key == scope::get_command(&first.scope).key);
        for record in records.iter().filter(|record| matches!(record.kind, Kind::Failure(_))) {
            self.commands
                .entry(scope::get_command(&record.scope).key)
                .or_default()
                .failure_count += 1;
        }
    }

    /// Reduces adjacent failures and mentions of one scope. `precedes_text` is whether lines that no
    /// rule matched follow them. Returns the names of the tests that are only listed.
    pub fn reduce_failures(
        &mut self,
        records: &[Record],
        precedes_text: bool,
        output: &mut Vec<Record>,
    ) -> Vec<Span> {
        if self.causes.len() > MAX_KNOWN_CAUSES {
            (self.causes, self.messages) = Default::default();
        }
        let command_key = scope::get_command(&records[0].scope).key;
        let failure_count =
            self.commands.entry(command_key).or_default().failure_count.max(records.len());
        let mut placements: Vec<Placement> = records.iter().map(|_| Placement::Whole).collect();
        if failure_count >= MIN_GROUP_SIZE
            && (records[0].origin.may_hide || records[0].origin.is_picked)
        {
            let members = analyze_members(records, precedes_text);
            for group in group_by(members, |member| self.register_cause(command_key, &member.cause))
            {
                self.place_group(group, records, (command_key, failure_count), &mut placements);
            }
        }
        let get_key = |&index: &usize| match (&placements[index], &records[index].kind) {
            (Placement::Whole, Kind::Failure(test) | Kind::Mention(test, _))
                if !test.is_recognized =>
            {
                let body = records[index]
                    .iter_body()
                    .next()
                    .map(|_| record::hash_lines(records[index].iter_body()));
                Ok((
                    body.is_some(),
                    body.unwrap_or_else(|| record::hash_lines(&records[index].lines)),
                ))
            }
            _ => Err(index),
        };
        for indices in group_by(0..records.len(), get_key) {
            match &mut placements[indices[0]] {
                Placement::Whole => output.push(self.merge_reports(
                    &indices.iter().map(|&index| &records[index]).collect::<Vec<_>>(),
                )),
                Placement::Replacement(replacement) => output.append(replacement),
                Placement::Nothing => {}
            }
        }
        std::mem::take(&mut self.listed_names)
    }

    /// Returns the key under which `cause` is grouped.
    fn register_cause(&mut self, command_key: u64, cause: &Cause) -> u64 {
        let message = self.messages.entry((command_key, cause.message_key)).or_default();
        if !message.cause_keys.contains(&cause.key) {
            if message.cause_keys.len() == MAX_CAUSES_PER_MESSAGE {
                return cause.message_key;
            }
            message.cause_keys.push(cause.key);
        }
        cause.key
    }

    /// Chooses the example and the listed members of a group with one cause.
    fn place_group(
        &mut self,
        mut group: Vec<Member>,
        records: &[Record],
        (command_key, failure_count): (u64, usize),
        placements: &mut [Placement],
    ) {
        remove_unusual_members(&mut group);
        let is_repeat = group.iter().fold(true, |is_repeat, Member { cause, .. }| {
            let location = cause.test_location.map(|found| found.file);
            let key = (command_key, cause.test_name, location, cause.hash_values());
            (location.is_some() && self.located_reports.increment(key) > 1) && is_repeat
        });
        let (key, message_key) =
            (self.register_cause(command_key, &group[0].cause), group[0].cause.message_key);
        let Some(message) = self.messages.get_mut(&(command_key, message_key)) else { return };
        let is_first_of_message = !std::mem::replace(&mut message.has_example, true);
        let is_compact = failure_count > COMPACT_THRESHOLD;
        let is_new = !self.causes.contains_key(&(command_key, key));
        // The example has the most common values, so that it is not a test with a fault of its own.
        let value_counts = count_occurrences(group.iter().map(|member| member.cause.hash_values()));
        let rank = |&position: &usize| {
            let member = &group[position];
            (!member.is_truncation, value_counts[&member.cause.hash_values()], member.is_case)
        };
        let example_position = (0..group.len()).rev().max_by_key(rank).unwrap_or(0);
        let known = self.causes.entry((command_key, key)).or_insert_with(|| KnownCause {
            example: Example::new(&group[example_position].cause),
            exception_count: 0,
        });

        // A few heads above one body are short already.
        let get_body_key = |member: &Member| record::hash_lines(records[member.index].iter_body());
        let is_stackable = |member: &Member| {
            let record = &records[member.index];
            record.iter_body().next().is_some()
                && record.get_test().is_some_and(|test| !test.is_recognized)
                && get_body_key(member) == get_body_key(&group[0])
        };
        let is_small = group.len() < MIN_CASE_COUNT
            || (group.len() <= MIN_FAILURE_COUNT && !is_compact && group.iter().all(is_stackable));
        let command = self.commands.entry(command_key).or_default();
        let should_abbreviate =
            is_compact && (!is_first_of_message || (command.has_group && !is_small));
        let get_example = |member: &Member| match should_abbreviate {
            true => abbreviate_report(&records[member.index], &member.cause),
            false => {
                let mut example = records[member.index].clone();
                while example
                    .lines
                    .pop_if(|last| last.is_blank() || is_progress_row(&last.text))
                    .is_some()
                {}
                example
            }
        };
        if (failure_count < MIN_FAILURE_COUNT && group.len() < MIN_GROUP_SIZE)
            || (is_new && is_small)
        {
            for member in group.iter().filter(|_| should_abbreviate) {
                placements[member.index] = Placement::Replacement(vec![get_example(member)]);
            }
            return;
        }
        // A test with its own values that is not one case of several may have a fault of its own.
        let example = is_new.then(|| group.remove(example_position));
        let is_exception = |member: &Member| {
            let values_key = member.cause.hash_values();
            !member.is_case
                && !member.is_truncation
                && values_key != known.example.values_key
                && value_counts[&values_key] < MIN_CASE_COUNT
        };
        let exception_count =
            known.exception_count + group.iter().filter(|member| is_exception(member)).count();
        group.retain(|member| exception_count > MAX_EXCEPTIONS || !is_exception(member));
        known.exception_count = exception_count;
        let Some(first) = group.first().filter(|_| group.len() > usize::from(is_new)) else {
            return;
        };

        let position =
            example.as_ref().map_or(first.index, |example| example.index.min(first.index));
        let had_hint = self.has_hint;
        let mut formatter = RowFormatter {
            example: &known.example,
            is_below_example: is_new,
            is_repeat,
            is_compact,
            is_message_ambiguous: message.cause_keys.len() > 1,
            sample_bytes: &mut command.sample_bytes,
            has_hint: &mut self.has_hint,
        };
        let rows = records[position]
            .derive_record(Kind::Group(GroupKind::Failures), formatter.format_members(&group));
        // Among few failures, a report is listed only if that shortens it.
        let report_lines = group.iter().flat_map(|member| &records[member.index].lines);
        if !is_new
            && !is_compact
            && record::count_bytes(&rows.lines) >= record::count_bytes(report_lines)
        {
            self.has_hint = had_hint;
            return;
        }
        command.has_group = true;
        self.listed_names.extend(group.iter().map(|member| member.cause.test_name.into()));
        group
            .iter()
            .chain(&example)
            .for_each(|member| placements[member.index] = Placement::Nothing);
        placements[position] =
            Placement::Replacement(example.iter().map(get_example).chain([rows]).collect());
    }

    /// Merges reports with one body: each distinct head, and then the body once.
    fn merge_reports(&mut self, reports: &[&Record]) -> Record {
        let first = reports[0];
        if first.get_test().is_some_and(|test| test.is_recognized) {
            return first.clone();
        }
        let body_key = record::hash_lines(first.iter_body());
        let heads =
            group_by(reports.iter().copied(), |report| record::hash_lines(report.iter_head()));
        let (mut lines, mut is_repeat) = (Vec::new(), !first.origin.is_rerun);
        for (index, same) in heads.iter().enumerate() {
            let head = same[0]
                .iter_head()
                .filter(|line| index == 0 || line.visibility != Visibility::Context);
            lines.extend(head.map(|line| copy_line(line, same.len())));
            if let Some(last) = lines.last_mut().filter(|_| same.len() > 1) {
                last.append_text(format!(" [{} times]", same.len()).as_bytes());
            }
            is_repeat &= self.shown_reports.increment((
                first.scope.key,
                record::hash_lines(same[0].iter_head()),
                body_key,
            )) > 1;
        }
        if heads.len() > 1 {
            lines.push(Line::build(
                format!("[shared by the {} above:]", heads.len()),
                Role::Body,
                0,
            ));
        }
        match (first.iter_body().next(), first.iter_body().nth(2)) {
            (Some(line), Some(_)) if is_repeat && first.origin.may_hide => {
                lines.push(Line::build([&line.text[..], b" [as above]"].concat(), Role::Body, 1));
            }
            _ => {
                let own_bodies =
                    reports.iter().filter(|report| record::count_sources(report.iter_body()) > 0);
                let (copy_count, owner) =
                    (own_bodies.clone().count(), own_bodies.clone().next().unwrap_or(&first));
                lines.extend(owner.iter_body().map(|line| copy_line(line, copy_count)));
            }
        }
        first.derive_record(first.kind.clone(), lines)
    }
}

/// `line` as the representative of `count` equal lines. Context lines are not compared.
fn copy_line(line: &Line, count: usize) -> Line {
    let count = if line.visibility == Visibility::Context { 1 } else { count as u32 };
    Line { source_count: line.source_count * count, ..line.clone() }
}

/// Gives a one-line failure whose message ends with `...` the cause of the longer messages that start
/// with the same text, if they have only one. pytest truncates its summary lines to 80 columns.
fn merge_truncated_causes(members: &mut [Member], records: &[Record]) {
    let mut messages: Vec<(&[u8], bool, usize)> = Vec::new();
    for (position, Member { index, cause, .. }) in members.iter().enumerate() {
        if records[*index].iter_body().next().is_none() {
            let prefix = cause.message.strip_suffix(b"...");
            messages.push((prefix.unwrap_or(cause.message), prefix.is_none(), position));
        }
    }
    // A message sorts directly before those that extend it, which are therefore merged first.
    messages.sort_unstable();
    let mut start = messages.len();
    for equal in messages.chunk_by(|a, b| (a.0, a.1) == (b.0, b.1)).rev() {
        let (prefix, is_complete, _) = equal[0];
        let following = &messages[start..];
        start -= equal.len();
        if is_complete || prefix.is_empty() {
            continue;
        }
        let mut longer = (following.iter().take_while(|(message, ..)| message.starts_with(prefix)))
            .map(|&(.., position)| &members[position].cause);
        let Some(first) = longer.next() else { continue };
        if longer.all(|cause| cause.key == first.key) {
            let (key, message_key, templates) =
                (first.key, first.message_key, first.templates.clone());
            for &(.., position) in equal {
                let Member { cause, is_truncation, .. } = &mut members[position];
                (cause.key, cause.message_key, cause.templates) =
                    (key, message_key, templates.clone());
                *is_truncation = true;
            }
        }
    }
}

/// The records that may be listed, with their causes.
fn analyze_members(records: &[Record], precedes_text: bool) -> Vec<Member<'_>> {
    let has_body = |record: &Record| record.iter_body().next().is_some();
    let lists_single_lines =
        records.iter().filter(|record| !has_body(record)).count() >= MIN_FAILURE_COUNT;
    let mut members = Vec::new();
    for (index, record) in records.iter().enumerate() {
        let Some(test) = record.get_test().filter(|_| has_body(record) || lists_single_lines)
        else {
            continue;
        };
        // A line that its rule does not match ends a record, so the last one may continue in the text
        // after it. It is complete if it has reached a location.
        let is_complete = !(precedes_text && index + 1 == records.len())
            || test.is_recognized
            || matches!(record.kind, Kind::Mention(..))
            || record.lines.iter().any(|line| location::find_location(&line.text).is_some());
        // A line that names only a file is as short as its row would be.
        let names_test = |cause: &Cause| {
            has_body(record)
                || !cause.test_location.is_some_and(|found| {
                    text::split_fields(cause.test_name).any(|word| word == found.file)
                })
        };
        members.extend(
            Cause::from_record(record, test)
                .filter(|cause| is_complete && names_test(cause))
                .map(|cause| Member { index, cause, is_case: false, is_truncation: false }),
        );
    }
    merge_truncated_causes(&mut members, records);
    // The cases of a parametrised test have similar names, or fail at the same line.
    let names = SortedNames::new(members.iter().map(|member| member.cause.test_name));
    let get_keys = |Member { cause, .. }: &Member| {
        let file = cause.test_location.map(|found| found.file);
        let line = cause.test_location.filter(|found| !found.line.is_empty());
        [
            Some(text::hash((cause.message_key, file, names.get_base_name(cause.test_name)))),
            line.map(|found| text::hash((cause.message_key, file, found.line, 0))),
        ]
    };
    let keys: Vec<_> = members.iter().map(get_keys).collect();
    let counts = count_occurrences(keys.iter().flatten().flatten());
    for (member, keys) in members.iter_mut().zip(&keys) {
        member.is_case = keys.iter().flatten().any(|key| counts[key] >= MIN_CASE_COUNT);
    }
    members
}

/// Removes the few members that have a message line which the others do not.
fn remove_unusual_members(group: &mut Vec<Member>) {
    let counts =
        count_occurrences(group.iter().flat_map(|member| member.cause.templates.iter().copied()));
    let is_unusual = |member: &Member| {
        member.cause.templates.iter().any(|template| counts[template] < MIN_CASE_COUNT)
    };
    let unusual_count = group.iter().filter(|member| is_unusual(member)).count();
    if unusual_count <= MAX_EXCEPTIONS && unusual_count < group.len() {
        group.retain(|member| !is_unusual(member));
    }
}

/// `report` with only its header, its failing source line, its values and the frame that threw.
fn abbreviate_report(report: &Record, cause: &Cause) -> Record {
    let frames = cause.frame.iter().chain(&cause.test_location).map(|found| found.line);
    let has_diff = cause.value_lines.iter().any(|line| is_diff_line(line));
    let mut value_lines =
        cause.value_lines.iter().copied().filter(|line| !has_diff || is_diff_line(line));
    let kept: Vec<&[u8]> = frames
        .chain(cause.source_line)
        .chain([cause.message])
        .chain(value_lines.by_ref().take(MAX_COMPACT_VALUE_LINES))
        .collect();
    let header = report.iter_head().next().map(|line| line.text.as_ptr());
    let is_kept = |line: &&Line| {
        let range = line.text.as_ptr_range();
        Some(range.start) == header
            || kept.iter().any(|part| range.contains(&part.as_ptr()))
            || (line.visibility != Visibility::Context
                && text::contains_name(&line.text, cause.test_name))
    };
    let mut lines: Vec<Line> = report.lines.iter().filter(is_kept).cloned().collect();
    if value_lines.next().is_some() {
        lines.push(Line::build(&b"..."[..], Role::Body, 0));
    }
    report.derive_record(report.kind.clone(), lines)
}
