//! `ls -l`, with the mode and the owners once for the entries that share them, and the date once for
//! a row of names. Link counts and the sizes of directories are omitted.

use crate::engine::record::{FileEntry, GroupKind, Kind, Line, Record, Role};
use crate::engine::text::{self, find_common_directory};

const MAX_NAMES_PER_ROW: usize = 20;

fn get_ownership(entry: &FileEntry) -> [&[u8]; 3] {
    entry.ownership.each_ref().map(|field| &field[..])
}

pub fn reduce_listing(run: &[Record]) -> Record {
    let mut entries: Vec<&FileEntry> = run
        .iter()
        .filter_map(|record| match &record.kind {
            Kind::FileEntry(entry) => Some(&**entry),
            _ => None,
        })
        .collect();
    let has_parent_entry = matches!(entries[..], [first, second, ..] if *first.name == *b"." && *second.name == *b"..");
    if has_parent_entry {
        entries.remove(1);
    }
    if !entries[0].is_sorted {
        entries.sort_by(|a, b| get_ownership(b).cmp(&get_ownership(a)));
    }
    let directories = entries.iter().map(|entry| text::split_directory(&entry.name).0);
    let directory = directories
        .reduce(find_common_directory)
        .filter(|common| entries.len() > 2 && common.len() > 8 && !common.contains(&b'>'));
    let mut lines = Vec::from_iter(
        directory.map(|directory| Line::build([directory, b":"].concat(), Role::Head, 0)),
    );
    for group in entries.chunk_by(|a, b| get_ownership(a) == get_ownership(b)) {
        format_group(group, directory.map_or(0, <[u8]>::len), &mut lines);
    }
    lines.last_mut().into_iter().for_each(|last| last.source_count += u32::from(has_parent_entry));
    run[0].derive_record(Kind::Group(GroupKind::Rows), lines)
}

/// Formats entries that have the same mode and owners, without the first `prefix_length` bytes of their names.
fn format_group(group: &[&FileEntry], prefix_length: usize, lines: &mut Vec<Line>) {
    let (file_type, mut role) =
        (group[0].ownership[0][0], if prefix_length > 0 { Role::Part } else { Role::Head });
    let (is_file, is_link) = (file_type == b'-', file_type == b'l');
    let rows = group.chunk_by(|a, b| *a.date == *b.date && !is_link);
    let rows: Vec<_> = rows.flat_map(|row| row.chunks(MAX_NAMES_PER_ROW)).collect();
    let mut line = get_ownership(group[0]).join(&b' ');
    if rows.len() > 1 {
        lines.push(Line::build(
            std::mem::take(&mut line),
            std::mem::replace(&mut role, Role::Part),
            0,
        ));
    }
    for row in rows {
        for word in text::split_fields(&row[0].date) {
            line.push(b' ');
            line.extend_from_slice(word);
        }
        for (index, entry) in row.iter().enumerate() {
            line.extend_from_slice(if index > 0 && is_file { b", " } else { b" " });
            if is_link {
                line.extend_from_slice(&entry.name[prefix_length..]);
            } else {
                text::push_name(&mut line, &entry.name[prefix_length..]);
            }
            if is_file {
                line.push(b' ');
                line.extend_from_slice(&entry.size);
            }
        }
        lines.push(Line::build(std::mem::take(&mut line), role, row.len() as u32));
    }
}
