//! Diagnostics with one message: the message once, and then each location.

use foldhash::HashSet;

use crate::engine::excerpt::{self, LineClass};
use crate::engine::grouping::{Counter, count_occurrences, group_by};
use crate::engine::record::{self, GroupKind, Kind, Line, Location, Record, Role, Visibility};
use crate::engine::scope::Scope;
use crate::engine::{location, text};

/// Up to this many locations of one message are printed with their columns.
const MAX_FULL_LOCATIONS: usize = 4;
/// From this many occurrences of a message on, only an example keeps its source and its notes.
const MIN_LISTED_COUNT: u32 = 6;
/// Diagnostics whose later notes have more variants than this are listed together.
const MAX_DETAIL_VARIANTS: usize = 3;

#[derive(Clone, Copy)]
struct Diagnostic<'a> {
    record: &'a Record,
    location: &'a Location,
}

impl<'a> Diagnostic<'a> {
    fn get_body(&self) -> &'a [Line] {
        &self.record.lines[self.record.iter_head().count()..]
    }

    fn count_head_sources(&self) -> u32 {
        record::count_sources(self.record.iter_head())
    }

    /// The scope that it must share with the rest of its group. The innermost heading, such as its
    /// function, can be printed beside its location instead.
    fn get_group_scope(&self) -> &'a Scope {
        let scope = &self.record.scope;
        scope
            .parent
            .as_ref()
            .filter(|_| scope.is_heading() && !self.location.file.is_empty())
            .unwrap_or(scope)
    }

    /// The scope that a bare location needs. A heading such as `a.c: In function ‘f’:` adds nothing to
    /// the file and the line, but a directory or a project does.
    fn get_required_scope(&self) -> &'a Scope {
        let scope = &self.record.scope;
        let names_file = || {
            scope.text.split(|&byte| byte == b':').next().is_some_and(location::has_file_extension)
        };
        scope.parent.as_ref().filter(|_| scope.is_heading() && names_file()).unwrap_or(scope)
    }

    /// The labels and notes in the body. They may be all that distinguishes two causes, as
    /// `symbol: class Cart` does under javac's `cannot find symbol`.
    fn find_details(&self) -> Vec<&'a [u8]> {
        let lines = self.get_body().iter().filter(|line| line.visibility == Visibility::Always);
        let classes =
            excerpt::classify_lines(&lines.map(|line| &line.text[..]).collect::<Vec<_>>());
        let get_detail = |(index, class)| match class {
            // A filter may have removed the underline that marked the first line as source.
            LineClass::Message(content, None) if index > 0 || !excerpt::may_be_code(content) => {
                Some(excerpt::strip_drawing(content))
            }
            _ => None,
        };
        // A suggested edit starts with its line number.
        let is_edit = |detail: &&[u8]| {
            matches!(detail[text::count_digits(detail)..], [b' ', b'+' | b'-' | b'~', ..])
        };
        classes
            .into_iter()
            .enumerate()
            .filter_map(get_detail)
            .filter(|detail| !is_edit(detail))
            .collect()
    }
}

/// Puts the location of a diagnostic before its message. Any other record is returned unchanged.
pub fn format_single(mut record: Record) -> Record {
    if let (Kind::Diagnostic(location), Some(first)) = (&record.kind, record.lines.first_mut())
        && !(location.file.is_empty() && location.line.is_empty())
    {
        // Without a file, a heading has named it.
        let (prefix, separator): (&[u8], &[u8]) =
            if location.file.is_empty() { (b" ", b" ") } else { (b"", b": ") };
        let mut text = Vec::with_capacity(location.file.len() + first.text.len() + 20);
        text.extend_from_slice(prefix);
        location.push_to(&mut text);
        text.extend_from_slice(separator);
        text.extend_from_slice(&first.text);
        first.text = text.into();
    }
    record
}

/// `message_counts` has the messages that earlier calls have shown.
pub fn reduce_diagnostics(
    records: &[Record],
    message_counts: &mut Counter,
    output: &mut Vec<Record>,
) {
    let diagnostics = records.iter().filter_map(|record| match &record.kind {
        Kind::Diagnostic(location) => Some(Diagnostic { record, location }),
        _ => None,
    });
    let get_key = |diagnostic: &Diagnostic| {
        let Location { file, line, .. } = diagnostic.location;
        // Without a file before each body, different bodies would run together.
        let body = file.is_empty().then(|| record::hash_lines(diagnostic.get_body()));
        text::hash((
            diagnostic.get_group_scope().key,
            diagnostic.record.get_title(),
            body,
            line.is_empty(),
        ))
    };
    for group in group_by(diagnostics, get_key) {
        match &group[..] {
            [single] => output.push(format_single(single.record.clone())),
            [first, ..] if first.location.file.is_empty() => {
                output.push(format_without_file(&group))
            }
            _ => format_with_files(&group, message_counts, output),
        }
    }
}

fn format_without_file(group: &[Diagnostic]) -> Record {
    let message = group[0].record.get_title();
    let head = if group[0].location.line.is_empty() {
        let text = [message, format!(" [{} times]", group.len()).as_bytes()].concat();
        Line::build(text, Role::Head, group.iter().map(Diagnostic::count_head_sources).sum())
    } else {
        let mut line = format_line_numbers(b" ", group, Role::Head);
        line.append_text(&[b" ", message].concat());
        line
    };
    let mut lines = vec![head];
    push_shared_body(group, &mut lines);
    group[0].record.derive_record(Kind::Group(GroupKind::Diagnostics), lines)
}

fn format_with_files(group: &[Diagnostic], message_counts: &mut Counter, output: &mut Vec<Record>) {
    let first = group[0];
    let may_list = first.record.origin.may_hide
        && group.iter().all(|diagnostic| {
            diagnostic.get_required_scope().key == first.get_required_scope().key
        });
    let outer_scope = if may_list { first.get_required_scope() } else { first.get_group_scope() };
    let has_one_scope =
        group.iter().all(|diagnostic| diagnostic.record.scope.key == first.record.scope.key);
    let message_key = (outer_scope.key, first.record.get_title());
    let has_bodies = group.iter().any(|diagnostic| !diagnostic.get_body().is_empty());
    let count = group
        .iter()
        .filter(|_| may_list && has_bodies)
        .map(|_| message_counts.increment(message_key))
        .max();
    let mut partitions =
        group_by(group.iter().copied(), |diagnostic| record::hash_lines(diagnostic.get_body()));
    let is_common = count.is_some_and(|count| {
        count >= MIN_LISTED_COUNT && (count as usize > group.len() || partitions.len() > 1)
    });
    let mut emit = |scope: &Scope, mut lines: Vec<Line>| {
        lines.insert(0, Line::build(first.record.lines[0].text.clone(), Role::Head, 0));
        let record = first.record.derive_record(Kind::Group(GroupKind::Diagnostics), lines);
        output.push(Record { scope: scope.clone(), ..record });
    };
    let scope = if has_one_scope { &first.record.scope } else { outer_scope };
    if !is_common {
        // Locations without a body go last, or they would appear to share the next one.
        partitions.sort_by_key(|partition| partition[0].get_body().is_empty());
        let mut lines = Vec::new();
        for partition in &partitions {
            let has_context =
                partition[0].get_body().iter().any(|line| line.visibility == Visibility::Context);
            let (shown, listed) =
                partition.split_at(if may_list && has_context { 1 } else { partition.len() });
            push_locations(shown, scope, &mut lines);
            push_shared_body(shown, &mut lines);
            push_listed(listed, shown, "", &mut lines);
        }
        return emit(scope, lines);
    }
    let with_details = group.iter().map(|diagnostic| (*diagnostic, diagnostic.find_details()));
    for similar in group_by(with_details, |(_, details)| details.first().copied()) {
        let has_other_details = count_occurrences(similar.iter().map(|(_, details)| details)).len()
            > MAX_DETAIL_VARIANTS;
        for partition in
            group_by(similar, |(_, details)| (!has_other_details).then(|| details.clone()))
        {
            let (details, mut lines) = (&partition[0].1, Vec::new());
            let needs_example = message_counts.increment((message_key, details.first())) == 1;
            let members: Vec<_> = partition.iter().map(|(diagnostic, _)| *diagnostic).collect();
            let (shown, listed) = members.split_at(usize::from(needs_example));
            if needs_example {
                push_locations(shown, scope, &mut lines);
                push_shared_body(shown, &mut lines);
            } else {
                let shared = details.iter().take(if has_other_details { 1 } else { usize::MAX });
                lines.extend(
                    shared.map(|detail| Line::build([b" ", *detail].concat(), Role::Body, 0)),
                );
            }
            push_listed(
                listed,
                shown,
                if has_other_details { ", with other notes" } else { "" },
                &mut lines,
            );
            emit(if needs_example { scope } else { outer_scope }, lines);
        }
    }
}

/// Appends a line for each file. A heading inside `scope` is printed after its locations.
fn push_locations(diagnostics: &[Diagnostic], scope: &Scope, lines: &mut Vec<Line>) {
    let is_same_row = |a: &Diagnostic, b: &Diagnostic| {
        *a.location.file == *b.location.file && a.record.scope.key == b.record.scope.key
    };
    for row in diagnostics.chunk_by(is_same_row) {
        let Diagnostic { record, location } = row[0];
        let role = if lines.is_empty() { Role::Body } else { Role::Part };
        let mut line = if diagnostics.len() <= MAX_FULL_LOCATIONS || location.line.is_empty() {
            let mut text = Vec::new();
            for diagnostic in row {
                text.push(b' ');
                diagnostic.location.push_to(&mut text);
            }
            Line::build(text, role, row.iter().map(Diagnostic::count_head_sources).sum())
        } else {
            format_line_numbers(&[b" ", &location.file[..], b":"].concat(), row, role)
        };
        if record.scope.key != scope.key {
            // `a.c: In function ‘f’:` need not repeat the file.
            let heading = &record.scope.text[..];
            let heading = heading
                .strip_prefix(&location.file[..])
                .and_then(|rest| rest.strip_prefix(b": "))
                .unwrap_or(heading);
            line.append_text(
                &[b" (", heading.strip_suffix(b":").unwrap_or(heading), b")"].concat(),
            );
        }
        lines.push(line);
    }
}

/// `prefix` and then `3,8,21`. The columns are omitted if lines may be hidden.
fn format_line_numbers(prefix: &[u8], diagnostics: &[Diagnostic], role: Role) -> Line {
    let (mut text, may_hide) = (prefix.to_vec(), diagnostics[0].record.origin.may_hide);
    let differ_only_in_column = |a: &Diagnostic, b: &Diagnostic| {
        may_hide && *a.location.line == *b.location.line && *a.location.column != *b.location.column
    };
    for (index, same_line) in diagnostics.chunk_by(differ_only_in_column).enumerate() {
        let Location { line, column, .. } = same_line[0].location;
        text.extend((index > 0).then_some(b','));
        text.extend_from_slice(line);
        if !may_hide && !column.is_empty() {
            text.push(b':');
            text.extend_from_slice(column);
        }
    }
    let is_shortened =
        may_hide && diagnostics.iter().any(|diagnostic| !diagnostic.location.column.is_empty());
    Line {
        is_shortened,
        ..Line::build(text, role, diagnostics.iter().map(Diagnostic::count_head_sources).sum())
    }
}

/// Appends the body of the first diagnostic, which the others have too.
fn push_shared_body(diagnostics: &[Diagnostic], lines: &mut Vec<Line>) {
    lines.extend(diagnostics[0].get_body().iter().map(|line| {
        let copy_count =
            if line.visibility == Visibility::Context { 1 } else { diagnostics.len() as u32 };
        Line { source_count: line.source_count * copy_count, ..line.clone() }
    }));
}

/// Appends `FILE:3,8,21` for each file of `listed`, whose bodies are hidden.
fn push_listed(listed: &[Diagnostic], shown: &[Diagnostic], remark: &str, lines: &mut Vec<Line>) {
    // Swift repeats a diagnostic for each file of a batch. Without a column, two equal reports may be
    // about different parts of the line.
    let get_identity = |diagnostic: &Diagnostic| {
        (diagnostic.location.compute_key(), record::hash_lines(diagnostic.get_body()))
    };
    let mut identities: HashSet<_> = shown.iter().map(get_identity).collect();
    let is_new = |diagnostic: &&Diagnostic| {
        diagnostic.location.column.is_empty() || identities.insert(get_identity(diagnostic))
    };
    let listed: Vec<&Diagnostic> = listed.iter().filter(is_new).collect();
    // An error inside a macro has one location for every use. The last location in its body is the use.
    let is_in_macro = listed.len() > 1
        && listed[0].location.compute_key() == listed[listed.len() - 1].location.compute_key();
    let sites = listed.iter().map(|diagnostic| {
        let mut uses =
            diagnostic.get_body().iter().filter_map(|line| location::find_location(&line.text));
        let is_shared =
            is_in_macro && diagnostic.location.compute_key() == listed[0].location.compute_key();
        let last_use = is_shared
            .then(|| uses.rfind(|found| found.is_leading() && !found.is_library()))
            .flatten();
        let Location { file, line, .. } = diagnostic.location;
        (
            last_use.map_or((&file[..], &line[..]), |found| (found.file, found.line)),
            diagnostic.count_head_sources(),
        )
    });
    for (index, row) in group_by(sites, |((file, _), _)| *file).into_iter().enumerate() {
        let mut distinct = HashSet::default();
        let numbers: Vec<&[u8]> = row
            .iter()
            .map(|((_, line), _)| *line)
            .filter(|line| !line.is_empty() && distinct.insert(*line))
            .collect();
        let title =
            if index == 0 { format!(" [{} more{remark}]", listed.len()) } else { String::new() };
        let colon: &[u8] = if numbers.is_empty() { b"" } else { b":" };
        let text = [title.as_bytes(), b" ", row[0].0.0, colon, &numbers.join(&b',')].concat();
        lines.push(Line {
            is_shortened: true,
            ..Line::build(text, Role::Part, row.iter().map(|(_, count)| count).sum())
        });
    }
}
