//! Counts the tokens of an output that reach the model. Text that the host would have truncated
//! does not count as saved.

use super::tokens::estimate_tokens;
use crate::limits::{Limit, Limits};

/// Enough bytes for the longest text that any host shows untruncated by default, at four bytes per
/// character.
const MAX_HEAD_BYTES: usize = 4 * 40_000 + 1;

/// Measures one stream as it passes, in bounded time and memory.
#[derive(Clone, Default)]
pub struct TokenMeter {
    head: Vec<u8>,
}

impl TokenMeter {
    pub fn feed(&mut self, bytes: &[u8]) {
        let remaining = MAX_HEAD_BYTES - self.head.len();
        self.head.extend_from_slice(&bytes[..bytes.len().min(remaining)]);
    }

    pub fn count_tokens(&self, limits: Limits, exit: Option<i32>) -> u64 {
        count_visible_tokens(&self.head, limits, exit)
    }
}

/// The estimated tokens that a host passes to the model from an output that starts with `text`. If
/// a host shows the end of a long output, a prefix of the same length approximates it.
pub fn count_visible_tokens(text: &[u8], limits: Limits, exit: Option<i32>) -> u64 {
    let Limit { max_chars, truncated_chars, .. } =
        limits.select(exit.is_some_and(|status| status != 0));
    let is_truncated = take_chars(text, max_chars).len() < text.len();
    estimate_tokens(if is_truncated { take_chars(text, truncated_chars) } else { text })
}

fn take_chars(text: &[u8], count: usize) -> &[u8] {
    if text.len() <= count {
        return text;
    }
    let mut starts = text.iter().enumerate().filter(|&(_, byte)| byte & 0xc0 != 0x80);
    &text[..starts.nth(count).map_or(text.len(), |(offset, _)| offset)]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn count_tokens(text: &str, limits: Limits, exit: i32) -> u64 {
        let mut meter = TokenMeter::default();
        text.as_bytes().chunks(7).for_each(|chunk| meter.feed(chunk));
        meter.count_tokens(limits, Some(exit))
    }

    fn repeat_line(count: usize) -> String {
        "test a ok\n".repeat(count)
    }

    #[test]
    fn truncated_output_is_not_counted() {
        let estimate_lines = |count| estimate_tokens(repeat_line(count).as_bytes());
        let claude = Limits::CLAUDE;
        assert_eq!(count_tokens(&repeat_line(3_000), claude, 0), estimate_lines(3_000));
        assert_eq!(count_tokens(&repeat_line(3_001), claude, 0), estimate_lines(200));
        assert_eq!(count_tokens(&repeat_line(1_098), claude, 1), estimate_lines(1_098));
        assert_eq!(count_tokens(&repeat_line(90_000), claude, 1), estimate_lines(1_000));
        assert_eq!(count_tokens(&repeat_line(90_000), Limits::NO_HOST, 0), estimate_lines(3_000));
    }

    #[test]
    fn limits_are_in_characters() {
        let text = "错误\n".repeat(10_000);
        assert_eq!(count_tokens(&text, Limits::CLAUDE, 0), estimate_tokens(text.as_bytes()));
    }
}
