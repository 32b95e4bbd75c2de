//! Matching a line against one pattern with `regex-automata`.
//!
//! Building an automaton takes far longer than searching a line, so each is built on first need.
//! A built-in pattern comes with a DFA that tells whether a line matches. It needs a second
//! automaton only to find the groups of a line that did, and not always for that.

use std::cell::{OnceCell, RefCell};

use memchr::memmem::Finder;
use regex_automata::dfa::{Automaton, dense};
use regex_automata::util::primitives::NonMaxUsize;
use regex_automata::{Input, meta};

use super::builtin;
use super::pattern::{Bound, MAX_GROUPS, PREFIX_LENGTH, Pattern, Prebuilt};

pub struct Matcher {
    pub pattern: Pattern,
    /// See `Prebuilt::prefix_table`. A custom pattern allows every byte.
    pub(super) prefix_table: &'static [u8; 256],
    finders: OnceCell<Vec<Finder<'static>>>,
    dfa: OnceCell<Box<dense::DFA<&'static [u32]>>>,
    /// `None` for a pattern past the library's size limit, which then matches nothing.
    regex: OnceCell<Option<Box<Searcher>>>,
}

type Searcher = (meta::Regex, RefCell<meta::Cache>);

/// A line, and the bytes of it that `Prebuilt::prefix_table` covers.
pub struct Haystack<'a> {
    pub line: &'a [u8],
    prefix: u64,
}

/// Where a pattern and its groups matched in a line.
pub struct Groups<'a> {
    pub line: &'a [u8],
    slots: [Option<NonMaxUsize>; 2 * (MAX_GROUPS + 1)],
}

impl<'a> Haystack<'a> {
    #[inline]
    pub fn new(line: &'a [u8]) -> Self {
        let indent = line.iter().take_while(|&&byte| byte == b' ' || byte == b'\t').count();
        let rest = &line[indent..];
        let rest = rest.first_chunk().copied().unwrap_or_else(|| {
            std::array::from_fn(|index| rest.get(index).copied().unwrap_or(b'\n'))
        });
        let first = line.first().copied().unwrap_or(b'\n');
        Self { line, prefix: u64::from_le_bytes(rest) << 8 | u64::from(first) }
    }

    #[inline]
    pub fn is_blank(&self) -> bool {
        self.get_prefix_byte(1) == usize::from(b'\n')
    }

    /// One of the `PREFIX_LENGTH` bytes.
    #[inline]
    pub(super) fn get_prefix_byte(&self, index: usize) -> usize {
        usize::from((self.prefix >> (8 * index)) as u8)
    }
}

impl<'a> Groups<'a> {
    /// No group has taken part.
    pub fn none(line: &'a [u8]) -> Self {
        Self { line, slots: Default::default() }
    }

    pub fn get_span(&self, index: usize) -> Option<(usize, usize)> {
        Some((self.slots[2 * index]?.get(), self.slots[2 * index + 1]?.get()))
    }

    /// The text of a group; empty if there is none or it took no part.
    pub fn get(&self, index: impl Into<Option<usize>>) -> &'a [u8] {
        let span = index.into().and_then(|index| self.get_span(index));
        span.map_or(&self.line[..0], |(start, end)| &self.line[start..end])
    }
}

impl Matcher {
    pub fn new(pattern: Pattern) -> Self {
        let prefix_table = pattern
            .prebuilt
            .as_ref()
            .map_or(&[!0; 256], |built| builtin::get_prefix_table(built.prefix_table));
        let (finders, dfa, regex) = Default::default();
        Self { pattern, prefix_table, finders, dfa, regex }
    }

    /// Whether the prefix table is not selective, as for `^\S+ PASSED`, so that the needles are searched for.
    pub(super) fn is_unanchored(&self) -> bool {
        !self.pattern.needles.is_empty()
    }

    #[inline]
    pub fn is_match(&self, line: &[u8]) -> bool {
        self.matches_haystack(&Haystack::new(line))
    }

    #[inline(always)]
    pub fn matches_haystack(&self, haystack: &Haystack) -> bool {
        let Some(start) = self.strip_suffix(haystack.line) else { return false };
        if let Some(text) = &self.pattern.literal_prefix {
            return start.starts_with(text);
        }
        (0..PREFIX_LENGTH)
            .all(|index| self.prefix_table[haystack.get_prefix_byte(index)] >> index & 1 == 1)
            && self.search(haystack.line, start)
    }

    #[inline(never)]
    fn search(&self, line: &[u8], start: &[u8]) -> bool {
        if self.is_unanchored() && !self.has_needle(line) {
            return false;
        }
        let Some(prebuilt) = &self.pattern.prebuilt else { return self.find(start, &mut []) };
        self.find_match_end(prebuilt, Input::new(start).earliest(true)).is_some()
    }

    /// The groups of a line that is known to match.
    pub fn capture_groups<'a>(&self, line: &'a [u8]) -> Groups<'a> {
        let mut groups = Groups::none(line);
        let slots = &mut groups.slots[..2 * (self.pattern.groups.len() + 1)];
        let Some(start) = self.strip_suffix(line) else { return groups };
        if let Some(prebuilt @ Prebuilt { bounds: Some(bounds), .. }) = &self.pattern.prebuilt
            && let Some(end) = (prebuilt.extends_to_end.then_some(start.len()))
                .or_else(|| self.find_match_end(prebuilt, Input::new(start)))
        {
            let all = [Bound::FromStart(0), Bound::FromEnd(0)].iter().chain(bounds);
            for (slot, bound) in slots.iter_mut().zip(all) {
                *slot = NonMaxUsize::new(match *bound {
                    Bound::FromStart(length) => length,
                    Bound::FromEnd(length) => end - length,
                });
            }
        } else {
            self.find(start, slots);
        }
        slots[1] = slots[1].and_then(|end| NonMaxUsize::new(end.get() + self.pattern.suffix.len()));
        groups
    }

    #[inline]
    fn find_match_end(&self, prebuilt: &Prebuilt, input: Input) -> Option<usize> {
        let dfa = self.dfa.get_or_init(|| Box::new(builtin::load_dfa(prebuilt.dfa)));
        Some(dfa.try_search_fwd(&input).ok()??.offset())
    }

    #[inline]
    fn strip_suffix<'a>(&self, line: &'a [u8]) -> Option<&'a [u8]> {
        match self.pattern.suffix.last() {
            None => Some(line),
            last if last == line.last() => line.strip_suffix(&self.pattern.suffix[..]),
            _ => None,
        }
    }

    fn has_needle(&self, line: &[u8]) -> bool {
        let build =
            || self.pattern.needles.iter().map(|needle| Finder::new(needle).into_owned()).collect();
        self.finders.get_or_init(build).iter().any(|finder| finder.find(line).is_some())
    }

    fn find(&self, start: &[u8], slots: &mut [Option<NonMaxUsize>]) -> bool {
        let build = || {
            // Where a DFA has answered already, engines that only test for a match are not needed.
            let lacks_dfa = self.pattern.prebuilt.is_none();
            let config = meta::Config::new().utf8_empty(false).auto_prefilter(false);
            let config = config.hybrid(lacks_dfa).hybrid_cache_capacity(256 << 10);
            let hir = self.pattern.parse_without_suffix();
            let regex = meta::Builder::new().configure(config).build_from_hir(&hir).ok()?;
            let cache = RefCell::new(regex.create_cache());
            Some(Box::new((regex, cache)))
        };
        self.regex.get_or_init(build).as_deref().is_some_and(|(regex, cache)| {
            regex.search_slots_with(&mut cache.borrow_mut(), &Input::new(start), slots).is_some()
        })
    }
}
