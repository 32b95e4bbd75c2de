//! The first stage: it collects input into windows, which the other stages process one at a time.

use super::span::Span;

/// A window ends at the first newline after this many bytes, so that output does not depend on
/// read sizes.
pub const WINDOW_BYTES: usize = 128 << 10;
/// A window with no such newline ends here, in the middle of a line.
const MAX_WINDOW_BYTES: usize = 1280 << 10;

/// Why a window ended. It determines what the stages may hold back for the next one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum WindowEnd {
    /// More input is ready. An open record, a count and a log continue in the next window.
    Full,
    /// The tool is quiet. Everything is rendered, unless there are only counts.
    Quiet,
    /// Everything is rendered, because the caller may show the raw input instead.
    Flush,
    /// The tool has been quiet for long, or was stopped. Everything is rendered, and so are the
    /// last line and the unfinished steps, even if a rule removed them.
    Stalled,
    /// The command's output is complete.
    End,
}

#[derive(Default)]
pub struct Window {
    bytes: Vec<u8>,
}

impl Window {
    /// Moves bytes from the start of `input` into the window, and returns whether it is full.
    pub fn fill(&mut self, input: &mut &[u8]) -> bool {
        let limit = input.len().min(MAX_WINDOW_BYTES - self.bytes.len());
        let search_start = WINDOW_BYTES.saturating_sub(self.bytes.len()).min(limit);
        let newline = memchr::memchr(b'\n', &input[search_start..limit]);
        let length = newline.map_or(limit, |index| search_start + index + 1);
        self.bytes.extend_from_slice(&input[..length]);
        *input = &input[length..];
        newline.is_some() || self.bytes.len() == MAX_WINDOW_BYTES
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn take_bytes(&mut self) -> Span {
        std::mem::take(&mut self.bytes).into()
    }

    /// Reuses the allocation of a processed window, unless a record still refers to it.
    pub fn recycle_buffer(&mut self, processed: Span) {
        let capacity = processed.len().min(WINDOW_BYTES) + 4096;
        self.bytes = processed.into_buffer().unwrap_or_else(|| Vec::with_capacity(capacity));
        self.bytes.clear();
    }
}
