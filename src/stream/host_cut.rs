//! What the host would show of the raw output, which is the upper limit for what curt shows.

use crate::limits::{self, Limit, Limits};
use crate::store::ledger::estimate_tokens;

/// The estimate may be this many percent too low, and the marker needs this many tokens.
const ESTIMATE_ERROR_PERCENT: u64 = 8;
const MARKER_TOKENS: u64 = 20;

/// The length and the two ends of a raw output.
pub struct HostCut {
    pub limits: Limits,
    /// Counted until it exceeds the limits.
    pub character_count: usize,
    head: Vec<u8>,
    tail: Vec<u8>,
}

impl HostCut {
    pub fn new(limits: Limits) -> Self {
        Self { limits, character_count: 0, head: Vec::new(), tail: Vec::new() }
    }

    pub fn add_bytes(&mut self, bytes: &[u8]) {
        let Limits { passed, failed } = self.limits;
        if self.character_count <= passed.max_chars.max(failed.max_chars) {
            self.character_count += limits::count_chars(bytes);
        }
        // A character has up to three bytes in most scripts.
        let max_bytes = 3 * passed.truncated_chars.max(failed.truncated_chars);
        self.head.extend_from_slice(
            &bytes[..bytes.len().min(max_bytes - self.head.len().min(max_bytes))],
        );
        self.tail.extend_from_slice(&bytes[bytes.len().saturating_sub(max_bytes / 2)..]);
        if self.tail.len() > max_bytes {
            self.tail.drain(..self.tail.len() - max_bytes / 2);
        }
    }

    /// The tokens that curt may show without the marker. A host shows either the start or both ends.
    pub fn get_max_tokens(&self, limit: Limit) -> u64 {
        if limit.budget.is_some_and(|room| room >= limit.max_chars) {
            return u64::MAX;
        }
        let count_bytes = |text: &[u8], character_count: usize| {
            (character_count * text.len() / limits::count_chars(text).max(1)).min(text.len())
        };
        let estimate_head = |character_count| {
            estimate_tokens(&self.head[..count_bytes(&self.head, character_count)])
        };
        let tail =
            &self.tail[self.tail.len() - count_bytes(&self.tail, limit.truncated_chars / 2)..];
        let token_count = estimate_head(limit.truncated_chars)
            .min(estimate_head(limit.truncated_chars / 2) + estimate_tokens(tail));
        (token_count * (100 - ESTIMATE_ERROR_PERCENT) / 100).saturating_sub(MARKER_TOKENS)
    }
}
