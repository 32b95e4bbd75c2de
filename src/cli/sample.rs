//! A recorded output that the user gives to a command.

use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::path::Path;

use anyhow::{Context, ensure};

const MAX_SAMPLE_BYTES: u64 = 8 << 20;

/// Reads the file at `path`, or stdin if `path` is `None`.
pub fn read_sample(path: Option<&Path>) -> anyhow::Result<Vec<u8>> {
    let source: Box<dyn Read> = match path {
        Some(path) => Box::new(File::open(path).with_context(|| path.display().to_string())?),
        None if io::stdin().is_terminal() => {
            anyhow::bail!("pipe the output in, or give --sample FILE")
        }
        None => Box::new(io::stdin()),
    };
    let mut sample = Vec::new();
    source.take(MAX_SAMPLE_BYTES + 1).read_to_end(&mut sample)?;
    ensure!(sample.len() as u64 <= MAX_SAMPLE_BYTES, "the sample is larger than 8 MB");
    ensure!(!sample.is_empty(), "the sample is empty; if the tool prints to stderr, add 2>&1");
    Ok(sample)
}
