//! Finding the first of many patterns that matches a line, without trying most of them.

use std::cell::{Cell, OnceCell};

use aho_corasick::{AhoCorasick, AhoCorasickKind};

use super::matcher::{Haystack, Matcher};
use super::pattern::Pattern;

/// Lines after which building an index costs less than it saves.
const MIN_INDEXED_LINES: u32 = 400;
/// With more unanchored patterns than this, one search for all their needles is cheaper.
const MAX_SEPARATE_SEARCHES: u32 = 6;

/// How many bytes of a line's prefix an index covers.
const INDEXED_BYTES: usize = 4;

/// Patterns in order of precedence.
pub struct PatternSet {
    pub matchers: Vec<Matcher>,
    line_count: Cell<u32>,
    /// One for every 64 patterns.
    indexes: OnceCell<Vec<PrefixIndex>>,
}

/// Tells which of up to 64 patterns may match a line. Each pattern is one bit.
struct PrefixIndex {
    /// For each byte of a line's prefix and each value of it, the patterns that allow it.
    allowed: [[u64; 256]; INDEXED_BYTES],
    unanchored: u64,
    has_many_unanchored: bool,
    needles: OnceCell<Option<AhoCorasick>>,
}

impl PrefixIndex {
    fn new(matchers: &[Matcher]) -> Self {
        let mut built = Self {
            allowed: [[0; _]; _],
            unanchored: 0,
            has_many_unanchored: false,
            needles: OnceCell::new(),
        };
        for (bit, matcher) in matchers.iter().enumerate() {
            built.unanchored |= u64::from(matcher.is_unanchored()) << bit;
            for (index, allowed) in built.allowed.iter_mut().enumerate() {
                for (patterns, entry) in allowed.iter_mut().zip(matcher.prefix_table) {
                    *patterns |= u64::from(entry >> index & 1) << bit;
                }
            }
        }
        built.has_many_unanchored = built.unanchored.count_ones() > MAX_SEPARATE_SEARCHES;
        built
    }

    #[inline(always)]
    fn find_candidates(&self, matchers: &[Matcher], haystack: &Haystack, enabled: u64) -> u64 {
        let each = self.allowed.iter().enumerate();
        let mask = each.fold(enabled, |mask, (index, allowed)| {
            mask & allowed[haystack.get_prefix_byte(index)]
        });
        if self.has_many_unanchored {
            self.remove_unanchored_misses(mask, matchers, haystack.line)
        } else {
            mask
        }
    }

    #[inline(never)]
    fn remove_unanchored_misses(&self, mask: u64, matchers: &[Matcher], line: &[u8]) -> u64 {
        let are_many = (mask & self.unanchored).count_ones() > MAX_SEPARATE_SEARCHES;
        if are_many && !self.has_needle(matchers, line) { mask & !self.unanchored } else { mask }
    }

    fn has_needle(&self, matchers: &[Matcher], line: &[u8]) -> bool {
        let unanchored = matchers.iter().take(64).filter(|matcher| matcher.is_unanchored());
        let needles = unanchored.flat_map(|matcher| &matcher.pattern.needles);
        let build = || AhoCorasick::builder().kind(Some(AhoCorasickKind::DFA)).build(needles).ok();
        self.needles.get_or_init(build).as_ref().is_none_or(|needles| needles.is_match(line))
    }
}

/// Some of a set's patterns: pattern 70 is bit 6 of the second number.
#[derive(Clone, Default)]
pub struct PatternMask(Vec<u64>);

impl FromIterator<bool> for PatternMask {
    fn from_iter<I: IntoIterator<Item = bool>>(enabled: I) -> Self {
        let mut numbers = Vec::new();
        for (index, is_enabled) in enabled.into_iter().enumerate() {
            numbers.resize(index / 64 + 1, 0);
            numbers[index / 64] |= u64::from(is_enabled) << (index % 64);
        }
        Self(numbers)
    }
}

impl PatternSet {
    pub fn new(patterns: impl IntoIterator<Item = Pattern>) -> Self {
        let matchers = patterns.into_iter().map(Matcher::new).collect();
        Self { matchers, line_count: Cell::new(0), indexes: OnceCell::new() }
    }

    /// The first of the `enabled` patterns that matches the line and that `accept` agrees to.
    #[inline(always)]
    pub fn find(
        &self,
        haystack: &Haystack,
        enabled: &PatternMask,
        mut accept: impl FnMut(usize) -> bool,
    ) -> Option<usize> {
        let indexes = self.indexes.get().or_else(|| self.count_line());
        for (number, &enabled) in enabled.0.iter().enumerate() {
            let matchers = &self.matchers[64 * number..];
            let mut candidates = indexes.map_or(enabled, |indexes| {
                indexes[number].find_candidates(matchers, haystack, enabled)
            });
            while candidates != 0 {
                let bit = candidates.trailing_zeros() as usize;
                if matchers[bit].matches_haystack(haystack) && accept(64 * number + bit) {
                    return Some(64 * number + bit);
                }
                candidates &= candidates - 1;
            }
        }
        None
    }

    #[cold]
    fn count_line(&self) -> Option<&Vec<PrefixIndex>> {
        let build = || self.matchers.chunks(64).map(PrefixIndex::new).collect();
        (self.line_count.replace(self.line_count.get() + 1) == MIN_INDEXED_LINES)
            .then(|| self.indexes.get_or_init(build))
    }
}
