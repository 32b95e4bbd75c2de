//! A list of paths, with each directory printed once. The order is kept.

use crate::engine::record::{GroupKind, Kind, Line, PathEntry, Record, Role};
use crate::engine::text::{self, find_common_directory};

/// A row of names ends after this many bytes, so that the select stage can cut between rows.
const MAX_ROW_BYTES: usize = 400;
/// A common directory becomes a heading if that saves this many bytes.
const MIN_HEADING_GAIN: usize = 48;
const MAX_HEADING_DEPTH: usize = 3;

/// Consecutive paths with one tag and one directory.
type Row<'a> = &'a [&'a PathEntry];

pub fn reduce_paths(run: &[Record], output: &mut Vec<Record>) {
    let paths: Vec<&PathEntry> = run
        .iter()
        .filter_map(|record| match &record.kind {
            Kind::Path(path) => Some(path),
            _ => None,
        })
        .collect();
    let is_same_row = |a: &&PathEntry, b: &&PathEntry| {
        text::is_equal(&a.directory, &b.directory) && text::is_equal(&a.tag, &b.tag)
    };
    let mut lines = Vec::new();
    format_rows(
        &paths.chunk_by(is_same_row).collect::<Vec<_>>(),
        0,
        0,
        &mut lines,
        &mut |row, lines| {
            let kind = Kind::Group(GroupKind::Paths(row[0].directory.clone(), row.len() as u64));
            output.push(run[0].derive_record(kind, lines));
        },
    );
}

/// Formats `rows`, indented by `depth`, without the `prefix_length` bytes that a heading has given.
/// `lines` has the headings that precede the next row.
fn format_rows(
    mut rows: &[Row],
    prefix_length: usize,
    depth: usize,
    lines: &mut Vec<Line>,
    emit: &mut impl FnMut(Row, Vec<Line>),
) {
    let (indent, role) = (&b"   "[..depth], if depth == 0 { Role::Head } else { Role::Part });
    while let Some(&first) = rows.first() {
        let heading =
            (depth < MAX_HEADING_DEPTH).then(|| find_best_heading(rows, prefix_length)).flatten();
        let (heading_end, row_count) = heading.unwrap_or((0, 1));
        if heading.is_some() {
            lines.push(Line::build(
                [indent, &first[0].directory[prefix_length..heading_end]].concat(),
                role,
                0,
            ));
            format_rows(&rows[..row_count], heading_end, depth + 1, lines, emit);
        } else {
            format_row(first, prefix_length, indent, |text, count| {
                lines.push(Line::build(text, role, count))
            });
            emit(first, std::mem::take(lines));
        }
        rows = &rows[row_count..];
    }
}

/// The length of the directory that saves most as a heading of the first rows, and their number.
fn find_best_heading(rows: &[Row], prefix_length: usize) -> Option<(usize, usize)> {
    let (mut best, mut best_gain) = (None, MIN_HEADING_GAIN);
    let mut common = &rows[0][0].directory[prefix_length..];
    for (index, row) in rows.iter().enumerate().skip(1).take(300) {
        common = find_common_directory(common, &row[0].directory[prefix_length..]);
        if common.len() < 8 || !row[0].tag.is_empty() || !rows[0][0].tag.is_empty() {
            break;
        }
        if (common.len() - 4) * index > best_gain {
            (best, best_gain) =
                (Some((prefix_length + common.len(), index + 1)), (common.len() - 4) * index);
        }
    }
    best
}

/// Calls `emit` with each line of `row` and the number of names in it.
fn format_row(row: Row, prefix_length: usize, indent: &[u8], mut emit: impl FnMut(&[u8], u32)) {
    let directory = &row[0].directory[prefix_length..];
    let separator: &[u8] = match directory {
        _ if row.len() == 1 => b"",
        [] => b"",
        // The names are lines of a file, as in `cart.go:12`.
        [.., b':'] => b" ",
        _ => b": ",
    };
    let mut line = [indent, &row[0].tag, directory, separator].concat();
    let (names_start, mut name_count) = (line.len(), 0);
    let needs_commas = names_start == 0 && row[0].needs_commas;
    for (index, path) in row.iter().enumerate() {
        if name_count > 0 {
            let has_note = !path.note.is_empty() || !row[index - 1].note.is_empty();
            line.extend_from_slice(if has_note || needs_commas { b", " } else { b" " });
        }
        if separator.is_empty() && !directory.is_empty() {
            line.extend_from_slice(&path.name);
        } else {
            text::push_name(&mut line, &path.name);
        }
        if !text::is_blank(&path.note) {
            line.push(b' ');
            line.extend_from_slice(&path.note);
        }
        name_count += 1;
        if line.len() - names_start >= MAX_ROW_BYTES || index + 1 == row.len() {
            emit(&line, std::mem::take(&mut name_count));
            line.truncate(names_start);
        }
    }
}
