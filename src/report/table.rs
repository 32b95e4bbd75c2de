//! Rows of figures, as aligned text, CSV or JSON.

use std::io::{self, Write};

use clap::builder::styling::{AnsiColor, Style};
use serde_json::Value;

pub const HEADING_STYLE: Style = Style::new().bold();
const BAR_WIDTH: f64 = 24.0;

#[derive(Clone)]
pub enum Cell {
    Text(String),
    Count(i64),
    /// Text that is aligned like a number.
    RightAligned(String),
    /// A bar of the chart, from -1 to 1.
    Bar(f64),
}

impl From<&str> for Cell {
    fn from(text: &str) -> Self {
        Self::Text(text.to_owned())
    }
}

impl From<Cell> for Value {
    fn from(cell: Cell) -> Self {
        match cell {
            Cell::Count(count) => count.into(),
            Cell::Text(text) | Cell::RightAligned(text) if !text.is_empty() => text.into(),
            _ => Self::Null,
        }
    }
}

pub fn format_count(value: impl TryInto<i64>) -> Cell {
    Cell::Count(value.try_into().unwrap_or(i64::MAX))
}

/// Rounded down, so that 100% is never claimed while something was shown.
pub fn format_percent(part: i64, total: u64) -> Cell {
    let percentage = (i128::from(part) * 100).checked_div(total.into());
    Cell::RightAligned(percentage.map(|percentage| format!("{percentage}%")).unwrap_or_default())
}

/// `3 runs`, `1 run`.
pub fn pluralize(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", format_count(number).to_text(), if number == 1 { "" } else { "s" })
}

impl Cell {
    pub fn to_text(&self) -> String {
        match self {
            // Names come from paths and transcripts, so control characters are escaped.
            Self::Text(text) | Self::RightAligned(text) => text
                .chars()
                .map(|c| if c.is_control() { c.escape_default().to_string() } else { c.into() })
                .collect(),
            Self::Count(count) => {
                let digits = count.unsigned_abs().to_string();
                let groups = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy);
                let sign = if *count < 0 { "-" } else { "" };
                format!("{sign}{}", groups.collect::<Vec<_>>().join(","))
            }
            Self::Bar(size) => {
                let block = if *size < 0.0 { "░" } else { "█" };
                block.repeat((size.abs() * BAR_WIDTH).ceil() as usize)
            }
        }
    }

    fn to_csv(&self) -> String {
        match self {
            Self::Count(count) => count.to_string(),
            // A spreadsheet would run such a cell as a formula.
            Self::Text(text) if text.trim_start().starts_with(['=', '+', '-', '@']) => {
                format!("'{text}")
            }
            Self::Text(text) => text.clone(),
            other => other.to_text(),
        }
    }

    fn is_right_aligned(&self) -> bool {
        matches!(self, Self::Count(_) | Self::RightAligned(_))
    }

    fn get_style(&self) -> Style {
        match *self {
            Self::Count(..0) => AnsiColor::Red.on_default(),
            Self::Bar(size) if size < 0.0 => AnsiColor::Red.on_default(),
            Self::Bar(_) => AnsiColor::Green.on_default(),
            _ => Style::new(),
        }
    }
}

pub struct ReportTable {
    header: Vec<String>,
    rows: Vec<Vec<Cell>>,
}

impl ReportTable {
    pub fn new<'a>(header: impl IntoIterator<Item = &'a str>) -> Self {
        Self { header: header.into_iter().map(str::to_owned).collect(), rows: Vec::new() }
    }

    pub fn push(&mut self, row: impl IntoIterator<Item = Cell>) {
        self.rows.push(row.into_iter().collect());
    }

    /// Always writes colour codes. The stream `out` removes them if colour is disabled.
    pub fn write_text(&self, out: &mut dyn Write) -> io::Result<()> {
        let header = self.header.iter().map(|name| (name.clone(), HEADING_STYLE)).collect();
        let mut lines: Vec<Vec<_>> = if self.header.is_empty() { vec![] } else { vec![header] };
        let style_row =
            |row: &Vec<Cell>| row.iter().map(|cell| (cell.to_text(), cell.get_style())).collect();
        lines.extend(self.rows.iter().map(style_row));
        let measure_column = |column: usize| {
            let texts = lines.iter().filter_map(|line| line.get(column));
            let width = texts.map(|(text, _)| text.chars().count()).max().unwrap_or(0);
            let mut cells = self.rows.iter().filter_map(|row| row.get(column));
            (width, cells.any(Cell::is_right_aligned))
        };
        let columns: Vec<_> =
            (0..lines.iter().map(Vec::len).max().unwrap_or(0)).map(measure_column).collect();
        for line in &lines {
            // Padding is written only before text, so that no line ends in spaces.
            let mut pending_spaces = 0;
            for ((text, style), &(width, is_right_aligned)) in line.iter().zip(&columns) {
                let padding = width - text.chars().count();
                let (left_padding, right_padding) =
                    if is_right_aligned { (padding, 0) } else { (0, padding) };
                pending_spaces += left_padding;
                if !text.is_empty() {
                    write!(out, "{:pending_spaces$}{style}{text}{style:#}", "")?;
                    pending_spaces = 0;
                }
                pending_spaces += right_padding + 2;
            }
            writeln!(out)?;
        }
        Ok(())
    }

    pub fn write_csv(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut csv = csv::Writer::from_writer(Vec::new());
        csv.write_record(&self.header)?;
        for row in &self.rows {
            csv.write_record(row.iter().map(Cell::to_csv))?;
        }
        out.write_all(&csv.into_inner().map_err(|error| error.into_error())?)
    }

    /// An object for each row, with the header as its keys.
    pub fn into_json(self) -> Value {
        let to_object = |row: Vec<Cell>| self.header.iter().zip(row).collect::<Value>();
        self.rows.into_iter().map(to_object).collect()
    }
}
