//! A table without its padding and its rules.

use crate::engine::record::{GroupKind, Kind, Line, Record, Role, Table, TableStyle};
use crate::engine::span::Span;
use crate::engine::text;

/// A column with one value in more than this many rows is printed once, after the table.
const MAX_REPEATED_CELLS: usize = 3;

/// `last_header` is the hash of the last header that was printed, if more rows may follow it.
pub fn reduce_table(record: &Record, last_header: &mut Option<u64>) -> Option<Record> {
    let Kind::Table(table) = &record.kind else { return None };
    let mut lines = match table.style {
        TableStyle::Bars => format_barred(table),
        TableStyle::Padding => format_padded(table, last_header),
        TableStyle::Words => {
            let join_cells =
                |row: &Vec<Span>| row.iter().map(|cell| &cell[..]).collect::<Vec<_>>().join(&b' ');
            let roles = std::iter::once(Role::Head).chain(std::iter::repeat(Role::Part));
            table
                .rows
                .iter()
                .zip(roles)
                .map(|(row, role)| Line::build(join_cells(row), role, 1))
                .collect()
        }
    };
    for line in &mut lines {
        line.is_shortened = table.has_omitted_columns;
    }
    lines.first_mut()?.source_count += table.rule_count;
    Some(record.derive_record(Kind::Group(GroupKind::Rows), lines))
}

fn format_padded(table: &Table, last_header: &mut Option<u64>) -> Vec<Line> {
    let (header, rows) = (&table.rows[0], &table.rows[1..]);
    let is_constant = |&column: &usize| {
        column > 0
            && rows.len() > MAX_REPEATED_CELLS
            && rows.iter().all(|row| text::is_equal(&row[column], &rows[0][column]))
    };
    let (constant, varying): (Vec<usize>, Vec<usize>) = (0..header.len()).partition(is_constant);
    let join_cells = |row: &[Span]| {
        varying.iter().map(|&column| &row[column][..]).collect::<Vec<_>>().join(&b'\t')
    };
    let (titles, mut lines) = (join_cells(header), Vec::new());
    let previous = std::mem::replace(last_header, constant.is_empty().then(|| text::hash(&titles)));
    if !(table.is_continuation && previous.is_some() && previous == *last_header) {
        lines.push(Line::build(titles, Role::Head, u32::from(!table.is_continuation)));
    }
    lines.extend(rows.iter().map(|row| Line::build(join_cells(row), Role::Part, 1)));
    if !constant.is_empty() {
        let pairs: Vec<_> = constant
            .iter()
            .map(|&column| [&header[column][..], &rows[0][column]].join(&b'='))
            .collect();
        lines.push(Line::build([b"all: ", &pairs.join(&b", "[..])[..]].concat(), Role::Part, 0));
    }
    lines
}

fn format_barred(table: &Table) -> Vec<Line> {
    let margins: Vec<_> =
        (0..table.rows[0].len()).map(|column| find_margin(&table.rows[1..], column)).collect();
    let format_row = |(index, row): (usize, &Vec<Span>)| {
        // One space stays on each padded side of a bar, so that no words are joined or split.
        let format_cell = |(column, cell): (usize, &Span)| {
            let margin = margins.get(column).copied().flatten().filter(|_| index > 0);
            let content = margin
                .and_then(|margin| cell.trim_ascii_end().get(margin..))
                .unwrap_or(cell.trim_ascii());
            let left: &[u8] = if column > 0 && cell.starts_with(b" ") { b" " } else { b"" };
            let right: &[u8] = if cell.ends_with(b" ") && !content.is_empty() { b" " } else { b"" };
            [left, content, right].concat()
        };
        let text = row.iter().enumerate().map(format_cell).collect::<Vec<_>>().join(&b'|');
        Line::build(text.trim_ascii_end(), if index == 0 { Role::Head } else { Role::Part }, 1)
    };
    table.rows.iter().enumerate().map(format_row).collect()
}

/// The offset at which the text of a left-aligned column starts. Further indentation may draw a tree.
/// Returns `None` for a column that is centred or right-aligned.
fn find_margin(rows: &[Vec<Span>], column: usize) -> Option<usize> {
    let cells = rows.iter().filter_map(|row| row.get(column)).filter(|cell| !text::is_blank(cell));
    let extents: Vec<(usize, usize)> = cells
        .map(|cell| (text::measure_indent(cell), bytecount::num_chars(cell.trim_ascii_end())))
        .collect();
    let measure_spread = |measure: fn(&(usize, usize)) -> usize| {
        Some(extents.iter().map(measure).max()? - extents.iter().map(measure).min()?)
    };
    let is_left_aligned =
        measure_spread(|(_, end)| *end)? > 0 && measure_spread(|(start, end)| start + end)? > 1;
    extents.iter().map(|(start, _)| *start).min().filter(|_| is_left_aligned)
}
