//! Computes and prints the reports of `curt gain` and `curt discover`.

pub mod discover;
pub mod gain;
mod progress;
pub mod table;
mod totals;
pub mod transcript;

use std::io::{self, BufWriter, Write};

use anstream::{AutoStream, ColorChoice};

use totals::{GroupedTotals, TokenTotals};

/// How a report is printed.
#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
pub enum ReportFormat {
    #[default]
    Text,
    Json,
    Csv,
}

impl ReportFormat {
    /// Text keeps its colour codes only on a terminal that supports them. JSON and CSV are written
    /// unchanged.
    pub fn open_stdout(self) -> impl Write {
        let colour = if self == Self::Text { ColorChoice::Auto } else { ColorChoice::AlwaysAnsi };
        BufWriter::new(AutoStream::new(io::stdout().lock(), colour))
    }
}

/// The `unit` field of every JSON report.
const UNIT: &str = "estimated tokens of command output";

fn write_json(out: &mut dyn Write, report: &serde_json::Value) -> io::Result<()> {
    writeln!(out, "{report:#}")
}
