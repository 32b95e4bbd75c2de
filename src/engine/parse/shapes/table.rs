//! A padded table with an uppercase header.

use super::parser::ShapeParser;
use crate::engine::parse::policy::Policy;
use crate::engine::parse::sink::Sink;
use crate::engine::record::{Kind, Line, Table, TableStyle};
use crate::engine::scope::Scope;
use crate::engine::span::Span;
use crate::engine::text;

pub struct TableParser {
    omitted_titles: Vec<String>,
    columns: Vec<Column>,
    /// Whether a record with the current header has been emitted.
    is_header_emitted: bool,
    rows: Vec<Vec<Span>>,
}

struct Column {
    title: Span,
    /// The character offset at which it starts.
    start: usize,
    is_omitted: bool,
}

/// The offset of each title in `line`, if that is a header.
fn find_title_offsets(line: &[u8]) -> Option<Vec<usize>> {
    let is_allowed = |byte: &u8| byte.is_ascii_uppercase() || b" -_()/%.".contains(byte);
    (line.first()?.is_ascii_uppercase() && line.iter().all(is_allowed)).then_some(())?;
    let starts_title =
        |&index: &usize| line[index] != b' ' && (index == 0 || line[..index].ends_with(b"  "));
    Some((0..line.len()).filter(starts_title).collect::<Vec<_>>())
        .filter(|offsets| offsets.len() > 1)
}

impl TableParser {
    pub fn new(omitted_titles: &[String]) -> Self {
        Self {
            omitted_titles: omitted_titles.to_vec(),
            columns: Vec::new(),
            is_header_emitted: true,
            rows: Vec::new(),
        }
    }

    /// Calls `add_cell` for each cell of `line`. Returns false if it is not aligned with the header.
    fn split_row<'a>(&self, line: &'a [u8], mut add_cell: impl FnMut(&Column, &'a [u8])) -> bool {
        let mut start = 0;
        for (index, pair) in self.columns.windows(2).enumerate() {
            let width = pair[1].start - pair[0].start;
            let mut end = (start + width).min(line.len());
            if !line[start..end].is_ascii() {
                let mut characters =
                    (start..line.len()).filter(|&offset| line[offset] & 0xC0 != 0x80);
                end = characters.nth(width).unwrap_or(line.len());
            }
            if if end == line.len() { index == 0 } else { !line[..end].ends_with(b"  ") } {
                return false;
            }
            add_cell(&pair[0], line[std::mem::replace(&mut start, end)..end].trim_ascii());
        }
        self.columns.last().inspect(|last| add_cell(last, line[start..].trim_ascii())).is_some()
    }
}

impl ShapeParser for TableParser {
    fn accepts(&self, line: &[u8], _: &Policy) -> bool {
        find_title_offsets(line).is_some()
            || (text::measure_indent(line) == 0 && self.split_row(line, |_, _| {}))
    }

    fn push_line(&mut self, line: Line, _: &Policy, scope: &Scope, sink: &mut Sink) {
        let Some(offsets) = find_title_offsets(&line.text) else {
            let mut cells = Vec::with_capacity(self.columns.len());
            self.split_row(&line.text, |column, cell| {
                cells.extend((!column.is_omitted).then(|| line.text.share(cell)))
            });
            return self.rows.push(cells);
        };
        self.finish(scope, sink);
        let ends = offsets.iter().copied().skip(1).chain([line.text.len()]);
        let create_column = |(&start, end): (&usize, usize)| {
            let title = line.text[start..end].trim_ascii();
            let is_omitted = self.omitted_titles.iter().any(|omitted| omitted.as_bytes() == title);
            Column { title: title.into(), start, is_omitted }
        };
        self.columns = offsets.iter().zip(ends).map(create_column).collect();
        self.is_header_emitted = false;
    }

    fn finish(&mut self, scope: &Scope, sink: &mut Sink) {
        let is_continuation = std::mem::replace(&mut self.is_header_emitted, true);
        if self.rows.is_empty() && is_continuation {
            return;
        }
        let shown_columns = self.columns.iter().filter(|column| !column.is_omitted);
        let header: Vec<_> = shown_columns.map(|column| column.title.clone()).collect();
        let has_omitted_columns = header.len() < self.columns.len();
        let rows = std::iter::once(header).chain(self.rows.drain(..)).collect();
        let table = Table {
            rows,
            style: TableStyle::Padding,
            is_continuation,
            has_omitted_columns,
            rule_count: 0,
        };
        sink.push_record(Kind::Table(Box::new(table)), scope, Vec::new());
    }
}
