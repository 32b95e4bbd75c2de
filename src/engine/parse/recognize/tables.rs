//! Tables with bars or with an uppercase header, and the results of SQL clients.

use crate::engine::record::{Kind, Line, Recognized, Record, Table, TableStyle};
use crate::engine::{excerpt, text};

const MIN_ROW_COUNT: usize = 3;
/// Each run of padding costs about a token. A table with fewer runs is not worth changing.
const MIN_PADDING_RUNS: usize = 8;
const MAX_ROW_BYTES: usize = 2000;

#[derive(Clone, Copy, PartialEq)]
enum RowClass {
    Other,
    /// A line such as `+----+----+`.
    Rule,
    /// With the number of its bars.
    Cells(usize),
}

fn is_bar(character: char) -> bool {
    matches!(character, '|' | '│' | '┃' | '║' | '┆')
}

fn classify_row(line: &[u8]) -> RowClass {
    let Some(line) = str::from_utf8(line).ok().filter(|line| line.len() <= MAX_ROW_BYTES) else {
        return RowClass::Other;
    };
    let is_rule = line.len() > 8
        && line.chars().all(|character| character != '^' && excerpt::is_drawing_char(character))
        && !line.contains("    ");
    // A bar inside quotes is part of a value.
    let has_quoted_bar =
        || text::find_quoted_strings(line.as_bytes()).any(|range| line[range].contains(is_bar));
    match line.matches(is_bar).count() {
        _ if is_rule => RowClass::Rule,
        bar_count if bar_count == 0 || has_quoted_bar() => RowClass::Other,
        bar_count => RowClass::Cells(bar_count),
    }
}

/// Recognises the rows under a header of uppercase words, as `ps` prints them. Only the last column
/// may contain spaces.
pub fn recognize_padded(record: &Record) -> Recognized {
    let is_title = |field: &[u8]| {
        field.iter().all(|&byte| byte.is_ascii_uppercase() || b"%-_/".contains(&byte))
    };
    let (lines, mut recognized, mut start) = (&record.lines, Vec::new(), 0);
    while start + MIN_ROW_COUNT < lines.len() && !record.origin.is_script {
        let header = &lines[start].text;
        let titles: Vec<&[u8]> =
            text::split_fields(header).take_while(|field| is_title(field)).collect();
        let mut rows = Vec::new();
        if let [_, _, _, .., last_title] = titles[..]
            && header.trim_ascii_end().ends_with(last_title)
        {
            let last_start = header.trim_ascii_end().len() - last_title.len();
            let split_row = |line: &Line| {
                let (fields, last) = line
                    .text
                    .split_at_checked(last_start)
                    .filter(|(fields, _)| fields.ends_with(b" "))?;
                let cells: Vec<_> = text::split_fields(fields)
                    .chain([last])
                    .map(|cell| line.text.share(cell))
                    .collect();
                (cells.len() == titles.len() && text::find_quoted_strings(fields).next().is_none())
                    .then_some(cells)
            };
            rows.extend(lines[start..].iter().map_while(split_row));
        }
        let range = start..start + rows.len().max(1);
        if rows.len() > MIN_ROW_COUNT {
            let table = Table {
                rows,
                style: TableStyle::Words,
                is_continuation: false,
                has_omitted_columns: false,
                rule_count: 0,
            };
            recognized.push((
                range.clone(),
                record.derive_record(Kind::Table(Box::new(table)), Vec::new()),
            ));
        }
        start = range.end;
    }
    recognized
}

pub fn recognize_barred(record: &Record) -> Recognized {
    if record.origin.is_script {
        return Vec::new();
    }
    let classes: Vec<RowClass> = record.lines.iter().map(|line| classify_row(&line.text)).collect();
    let (mut recognized, mut start) = (Vec::new(), 0);
    while start < classes.len() {
        let length = match classes[start..].iter().take(3).find(|class| **class != RowClass::Rule) {
            Some(first @ RowClass::Cells(2..)) => classes[start..]
                .iter()
                .take_while(|class| *class == first || **class == RowClass::Rule)
                .count(),
            _ => 1,
        };
        let range = start..start + length;
        let table = parse_table(&record.lines[range.clone()], &classes[range.clone()]);
        recognized.extend(table.map(|kind| (range, record.derive_record(kind, Vec::new()))));
        start += length;
    }
    recognized
}

/// Recognises indented rows under a rule that is as wide as the titles above it. They are the answer
/// to a query, even if they look like a log or like diagnostics.
pub fn recognize_query_results(record: &Record) -> Recognized {
    let is_header = |titles: &[u8], rule: &[u8]| {
        rule.starts_with(b"---")
            && titles.starts_with(b" ")
            && rule.iter().all(|byte| b"-+".contains(byte))
            && bytecount::num_chars(titles) == rule.len()
    };
    let (lines, mut recognized, mut start) = (&record.lines, Vec::new(), 0);
    while start + 1 < lines.len() {
        if !is_header(&lines[start].text, &lines[start + 1].text) {
            start += 1;
            continue;
        }
        let row_count =
            lines[start + 2..].iter().take_while(|row| row.text.starts_with(b" ")).count();
        let rows = &lines[start..start + 2 + row_count];
        let classes: Vec<RowClass> = rows.iter().map(|row| classify_row(&row.text)).collect();
        let is_regular = !record.origin.is_script
            && matches!(classes[0], RowClass::Cells(_))
            && classes[2..].iter().all(|class| *class == classes[0]);
        let result = match is_regular.then(|| parse_table(rows, &classes)).flatten() {
            Some(table) => record.derive_record(table, Vec::new()),
            None => record.derive_record(Kind::Verbatim, rows.to_vec()),
        };
        recognized.push((start..start + rows.len(), result));
        start += rows.len();
    }
    recognized
}

/// Returns `None` without a rule, because the bars may then be code or a graph of commits.
fn parse_table(lines: &[Line], classes: &[RowClass]) -> Option<Kind> {
    classes.contains(&RowClass::Rule).then_some(())?;
    let rows = || {
        lines
            .iter()
            .zip(classes)
            .filter(|(_, class)| **class != RowClass::Rule)
            .map(|(line, _)| line)
    };
    let count_padding = |row: &Line| {
        row.text.windows(3).filter(|bytes| bytes[0] != b' ' && bytes[1..] == *b"  ").count()
    };
    (rows().count() >= MIN_ROW_COUNT
        && rows().map(count_padding).sum::<usize>() >= MIN_PADDING_RUNS)
        .then_some(())?;
    let split_cells = |row: &Line| {
        let text = str::from_utf8(&row.text).unwrap_or_default();
        let inner = text.trim().strip_prefix(is_bar).and_then(|inner| inner.strip_suffix(is_bar));
        inner.unwrap_or(text).split(is_bar).map(|cell| row.text.share(cell.as_bytes())).collect()
    };
    Some(Kind::Table(Box::new(Table {
        rows: rows().map(split_cells).collect(),
        style: TableStyle::Bars,
        is_continuation: false,
        has_omitted_columns: false,
        rule_count: (lines.len() - rows().count()) as u32,
    })))
}
