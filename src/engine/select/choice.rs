//! Choosing whole records in order of priority, each with the lines and headings that it depends on.

use std::ops::Range;
use std::rc::Rc;

use foldhash::HashSet;

use super::candidates::{Candidate, RecordClass};
use super::priority::{Priority, Ranking};
use crate::engine::grouping::find_runs;
use crate::engine::record::{Kind, Role};
use crate::engine::scope;
use crate::limits::count_chars;

/// The length of the `...` line that marks a gap.
const GAP_LENGTH: usize = 4;

struct Choice<'a> {
    candidates: &'a [Candidate],
    parents: Vec<Option<usize>>,
    is_chosen: Vec<bool>,
    /// The keys of the scopes whose headings are counted in `length`.
    scope_keys: HashSet<u64>,
    length: usize,
}

/// For each candidate, whether it is chosen. Verdicts may take up to `verdict_limit` characters, and
/// anything else is chosen only while the total is within `limit`.
pub fn choose_candidates(
    candidates: &[Candidate],
    ranking: &Ranking,
    limit: usize,
    verdict_limit: usize,
) -> Vec<bool> {
    let (mut choice, units) = (Choice::new(candidates), find_units(candidates, verdict_limit / 6));
    for same_priority in ranking.order.chunk_by(|a, b| a.0 == b.0) {
        let priority = same_priority[0].0;
        let limit = match priority {
            Priority::Verdict => verdict_limit,
            _ => limit.min(choice.length + limit * ranking.get_share(priority) / 100),
        };
        for &(_, index) in same_priority {
            // A failure is shown whole or not at all, unless it is the first.
            let is_divisible = candidates[index].owner.class != RecordClass::Failure
                || priority == Priority::Verdict;
            let fits = choice.try_add(units[index].clone(), limit)
                || (is_divisible && choice.try_add(index..index + 1, limit));
            if !fits && (priority == Priority::Answer || choice.length + 40 > limit) {
                break;
            }
        }
    }
    let Choice { mut is_chosen, scope_keys, .. } = choice;
    for (index, candidate) in candidates.iter().enumerate().skip(1) {
        let record = &candidate.owner.record;
        let is_closing_line =
            matches!(record.kind, Kind::HeadingEnd) && scope_keys.contains(&record.scope.key);
        // A blank line is shorter than a gap.
        let fills_gap = candidate.line.text.is_empty()
            && is_chosen[index - 1]
            && is_chosen.get(index + 1) == Some(&true);
        is_chosen[index] |= is_closing_line || fills_gap;
    }
    is_chosen
}

/// For each candidate, the candidates that are chosen together with it: a report, or a line with its
/// continuation lines. In a unit of more than `max_bytes`, each one stands alone.
fn find_units(candidates: &[Candidate], max_bytes: usize) -> Vec<Range<usize>> {
    let is_same_unit = |first: &Candidate, next: &Candidate| {
        let is_report = first.owner.record.is_report();
        Rc::ptr_eq(&first.owner, &next.owner)
            && first.is_followed_by(next)
            && (is_report || next.line.role == Role::Body)
    };
    let mut units = Vec::with_capacity(candidates.len());
    for range in find_runs(candidates, is_same_unit) {
        let unit = &candidates[range.clone()];
        let length: usize = unit.iter().map(|candidate| candidate.line.text.len() + 1).sum();
        let is_split = length > max_bytes || unit.iter().any(|candidate| candidate.is_piece);
        units.extend(
            range.clone().map(|index| if is_split { index..index + 1 } else { range.clone() }),
        );
    }
    units
}

impl<'a> Choice<'a> {
    fn new(candidates: &'a [Candidate]) -> Self {
        let (mut parents, mut ancestors) =
            (Vec::with_capacity(candidates.len()), Vec::<usize>::new());
        // An untyped line that ends with a colon is the heading of the reports directly below it.
        let mut heading = None::<usize>;
        for (index, candidate) in candidates.iter().enumerate() {
            let is_report =
                matches!(candidate.owner.class, RecordClass::Failure | RecordClass::Warning);
            heading.take_if(|heading| {
                !is_report
                    || candidates[*heading].owner.record.scope.key
                        != candidate.owner.record.scope.key
            });
            let is_ancestor = |other: &Candidate| {
                other.depth < candidate.depth
                    && other.owner.record.scope.key == candidate.owner.record.scope.key
            };
            while ancestors.pop_if(|other| !is_ancestor(&candidates[*other])).is_some() {}
            parents.push(ancestors.last().copied().or(heading));
            if candidate.owner.class == RecordClass::Text && candidate.line.text.ends_with(b":") {
                heading = Some(index);
            }
            ancestors.push(index);
        }
        Self {
            candidates,
            parents,
            is_chosen: vec![false; candidates.len()],
            scope_keys: HashSet::default(),
            length: GAP_LENGTH,
        }
    }

    /// Chooses `range` and everything that it depends on, unless that exceeds `limit`.
    fn try_add(&mut self, range: Range<usize>, limit: usize) -> bool {
        let (mut added, previous_length) = (Vec::new(), self.length);
        let scopes = scope::iter_ancestors(&self.candidates[range.start].owner.record.scope);
        let new_scopes: Vec<_> =
            scopes.take_while(|scope| !self.scope_keys.contains(&scope.key)).collect();
        self.length += new_scopes.iter().map(|scope| count_chars(&scope.text) + 1).sum::<usize>();
        for index in range {
            let mut next = Some(index);
            while let Some(index) =
                next.filter(|&index| !self.is_chosen[index] && self.length <= limit)
            {
                self.add_candidate(index);
                added.push(index);
                next = self.parents[index];
            }
        }
        let fits = self.length <= limit || self.length == previous_length;
        if fits {
            self.scope_keys.extend(new_scopes.iter().map(|scope| scope.key));
        } else {
            added.into_iter().for_each(|index| self.is_chosen[index] = false);
            self.length = previous_length;
        }
        fits
    }

    /// An isolated candidate adds a gap, and one between two chosen candidates removes one.
    fn add_candidate(&mut self, index: usize) {
        let candidates = self.candidates;
        let is_joined = |first: usize, neighbour: usize| {
            self.is_chosen.get(neighbour) == Some(&true)
                && candidates[first].is_followed_by(&candidates[first + 1])
        };
        let neighbour_count = usize::from(index > 0 && is_joined(index - 1, index - 1))
            + usize::from(is_joined(index, index + 1));
        let gap_length = GAP_LENGTH * if candidates[index].is_piece { 2 } else { 1 };
        self.length = self.length + count_chars(&candidates[index].line.text) + 1 + gap_length
            - neighbour_count * GAP_LENGTH;
        self.is_chosen[index] = true;
    }
}
