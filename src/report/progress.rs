//! A progress line for reading transcripts, drawn only if stderr is a terminal.

use std::io::IsTerminal;
use std::time::{Duration, Instant};

const REDRAW_INTERVAL: Duration = Duration::from_millis(100);

pub struct Progress {
    total_bytes: u64,
    read_bytes: u64,
    /// When the line was last drawn. `None` if stderr is not a terminal.
    last_draw: Option<Instant>,
    width: usize,
}

impl Progress {
    pub fn new(total_bytes: u64) -> Self {
        let last_draw = std::io::stderr().is_terminal().then(Instant::now);
        Self { total_bytes, read_bytes: 0, last_draw, width: 0 }
    }

    pub fn advance(&mut self, bytes: usize) {
        self.read_bytes += bytes as u64;
        if self
            .last_draw
            .is_some_and(|last_draw| self.width == 0 || last_draw.elapsed() >= REDRAW_INTERVAL)
        {
            let display_total = self.total_bytes.max(self.read_bytes).max(1);
            let (percent, megabytes) =
                (self.read_bytes * 100 / display_total, display_total.div_ceil(1_000_000));
            let line = format!("Replaying transcripts: {percent}% of {megabytes} MB");
            eprint!("\r{line}");
            (self.last_draw, self.width) = (Some(Instant::now()), line.len());
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if self.width > 0 {
            eprint!("\r{:1$}\r", "", self.width);
        }
    }
}
