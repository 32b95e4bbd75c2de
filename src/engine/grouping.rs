//! Helper functions for grouping and counting.

use std::hash::Hash;
use std::ops::Range;

use foldhash::HashMap;

use super::text;

/// Groups `items` by `get_key`. The groups are in the order of their first members.
pub fn group_by<T, K: Eq + Hash>(
    items: impl IntoIterator<Item = T>,
    mut get_key: impl FnMut(&T) -> K,
) -> Vec<Vec<T>> {
    let mut groups: Vec<Vec<T>> = Vec::new();
    let mut indices = HashMap::default();
    for item in items {
        let index = *indices.entry(get_key(&item)).or_insert(groups.len());
        if index == groups.len() {
            groups.push(Vec::new());
        }
        groups[index].push(item);
    }
    groups
}

pub fn count_occurrences<T: Eq + Hash>(items: impl IntoIterator<Item = T>) -> HashMap<T, usize> {
    let mut counts = HashMap::default();
    items.into_iter().for_each(|item| *counts.entry(item).or_default() += 1);
    counts
}

/// The index range of each chunk of `items.chunk_by(is_same_run)`.
pub fn find_runs<T>(
    items: &[T],
    is_same_run: impl FnMut(&T, &T) -> bool,
) -> impl Iterator<Item = Range<usize>> {
    let mut end = 0;
    items.chunk_by(is_same_run).map(move |run| {
        end += run.len();
        end - run.len()..end
    })
}

/// Counts values by their hashes. It is cleared at `MAX_ENTRIES`, so that memory stays bounded.
#[derive(Default)]
pub struct Counter(HashMap<u64, u32>);

impl Counter {
    const MAX_ENTRIES: usize = 28_000;

    pub fn get_count(&self, value: impl Hash) -> u32 {
        self.0.get(&text::hash(value)).copied().unwrap_or(0)
    }

    /// Returns the new count.
    pub fn increment(&mut self, value: impl Hash) -> u32 {
        if self.0.len() >= Self::MAX_ENTRIES {
            self.0.clear();
        }
        let count = self.0.entry(text::hash(value)).or_default();
        *count = count.saturating_add(1);
        *count
    }
}
