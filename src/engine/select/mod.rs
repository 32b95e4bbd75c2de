//! The select stage: it chooses the records that fit the host's limit. The host itself cuts by
//! position, which can lose both the cause of a failure and the verdict.

mod candidates;
mod choice;
mod index;
mod priority;
mod similarity;

use std::rc::Rc;

use super::record::{Kind, Line, Record, Role};
use super::render::{RenderedOutput, Renderer};
use super::scope;
use crate::limits::count_chars;
use candidates::{Candidate, CandidateList, RecordClass};
use choice::choose_candidates;
use index::{Index, Totals};
pub use priority::Goal;
use priority::rank_candidates;

const MAX_INDEX_BYTES: usize = 8000;
const MAX_INDEXES: usize = 8;
/// When the candidates take this much memory, only those with the highest priority are kept.
const MAX_CANDIDATE_BYTES: usize = 512 << 10;
const MAX_ATTEMPTS: u8 = 12;

#[derive(Clone, Copy)]
pub struct Budget {
    pub max_characters: usize,
    /// The bytes at the start of the output that take precedence over other untyped text.
    pub opening_bytes: usize,
    pub goal: Goal,
}

pub struct Selector {
    budget: Budget,
    list: CandidateList,
    indexes: Vec<CommandIndex>,
}

struct CommandIndex {
    command_key: u64,
    index: Index,
    /// The number of lines that it describes.
    line_count: usize,
}

impl Selector {
    pub fn new(budget: Budget) -> Self {
        Self { budget, list: CandidateList::new(budget.max_characters), indexes: Vec::new() }
    }

    pub fn add_records(&mut self, records: Vec<Record>) {
        for record in records {
            let command_key = scope::get_command(&record.scope).key;
            if let Some((path, totals)) = Totals::from_kind(&record.kind) {
                if self.indexes.len() < MAX_INDEXES
                    && self.indexes.last().is_none_or(|last| last.command_key != command_key)
                {
                    self.indexes.push(CommandIndex {
                        command_key,
                        index: Index::default(),
                        line_count: 0,
                    });
                }
                if let Some(last) =
                    self.indexes.last_mut().filter(|last| last.command_key == command_key)
                {
                    last.index.add_entry(path, totals);
                    last.line_count += record.lines.len();
                }
            }
            self.list.add_record(record, command_key);
            if self.list.size > MAX_CANDIDATE_BYTES + 8 * self.budget.max_characters {
                // More is kept than fits, because later lines can change what is rare.
                let Budget { max_characters, opening_bytes, goal } = self.budget;
                let ranking = rank_candidates(&self.list, goal, 3 * max_characters, opening_bytes);
                let is_chosen = choose_candidates(
                    &self.list.candidates,
                    &ranking,
                    3 * max_characters,
                    3 * max_characters,
                );
                self.list.retain_chosen(&is_chosen);
            }
        }
    }

    /// Renders the chosen records. `measure_excess` returns the ratio of a text's tokens to their
    /// limit, which only the verdicts may exceed. Also returns the number of lines in `Raw` records.
    pub fn finish(mut self, measure_excess: impl Fn(&[u8]) -> f64) -> (RenderedOutput, u64) {
        self.list.finish_raw_line();
        let Budget { max_characters, opening_bytes, goal } = self.budget;
        let (mut limit, mut verdict_limit, mut output) =
            (max_characters, max_characters, RenderedOutput::default());
        for attempt in 0..MAX_ATTEMPTS {
            let max_index_bytes = (limit / 2).min(MAX_INDEX_BYTES) / self.indexes.len().max(1);
            let indexes: Vec<_> =
                self.indexes.iter().map(|command| command.index.format(max_index_bytes)).collect();
            let index_bytes: usize = indexes.iter().map(Vec::len).sum();
            let ranking = rank_candidates(&self.list, goal, limit, opening_bytes);
            let is_chosen = choose_candidates(
                &self.list.candidates,
                &ranking,
                limit.saturating_sub(index_bytes),
                verdict_limit.saturating_sub(index_bytes),
            );
            let chosen: Vec<&Candidate> = self
                .list
                .candidates
                .iter()
                .zip(is_chosen)
                .filter_map(|(candidate, is_chosen)| is_chosen.then_some(candidate))
                .collect();
            let previous_length = std::mem::take(&mut output).text.len();
            Renderer::new(2 + attempt).render_abbreviated(
                &self.build_records(&chosen, indexes),
                &mut output,
                &mut Vec::new(),
            );
            let length = count_chars(&output.text);
            let excess = (length as f64 / max_characters as f64).max(measure_excess(&output.text));
            if excess <= 1.0 || (length <= max_characters && output.text.len() == previous_length) {
                break;
            }
            limit = (limit.min(length + length / 8) as f64 / excess * 0.97) as usize;
            verdict_limit = if length > max_characters { limit } else { verdict_limit };
        }
        (output, self.list.raw_line_count)
    }

    /// The records that `chosen` are part of, with `...` for each gap and each incomplete answer's index.
    fn build_records(&self, chosen: &[&Candidate], mut indexes: Vec<Vec<u8>>) -> Vec<Record> {
        let create_raw = |near: &Candidate, text: &[u8]| {
            near.owner.record.derive_record(Kind::Raw, vec![Line::build(text, Role::Head, 0)])
        };
        let (mut records, mut previous) = (Vec::<Record>::new(), None::<&Candidate>);
        for pieces in chosen.chunk_by(|a, b| a.line_number == b.line_number) {
            let (first, record_count) = (pieces[0], records.len());
            let is_raw = matches!(first.owner.record.kind, Kind::Raw);
            if let Some(position) = self
                .indexes
                .iter()
                .position(|command| command.command_key == first.owner.command_key)
                .filter(|_| !is_raw)
                && let text @ [_, ..] = &std::mem::take(&mut indexes[position])[..]
            {
                let is_described = |candidate: &&&Candidate| {
                    candidate.owner.class == RecordClass::Indexed
                        && candidate.owner.command_key == first.owner.command_key
                        && candidate.ends_line
                };
                records.extend(
                    (chosen.iter().filter(is_described).count()
                        < self.indexes[position].line_count)
                        .then(|| create_raw(first, text)),
                );
            }
            if first.line_number != previous.map_or(0, |previous| previous.line_number) + 1 {
                records.push(create_raw(first, b"...\n"));
            }
            if records.len() > record_count
                || previous.is_none_or(|previous| !Rc::ptr_eq(&previous.owner, &first.owner))
            {
                let kind = if is_raw { Kind::Verbatim } else { first.owner.record.kind.clone() };
                records.push(first.owner.record.derive_record(kind, Vec::new()));
            }
            records
                .last_mut()
                .into_iter()
                .for_each(|record| record.lines.push(join_pieces(pieces)));
            previous = Some(first);
        }
        if let Some(last) = previous.filter(|last| last.line_number < self.list.line_count) {
            records.push(create_raw(last, b"...\n"));
        }
        records
    }
}

/// The chosen pieces of one line, with ` ... ` for the others.
fn join_pieces(pieces: &[&Candidate]) -> Line {
    let (first, last) = (pieces[0], pieces[pieces.len() - 1]);
    let mut text = if first.starts_line { Vec::new() } else { b"... ".to_vec() };
    let mut is_whole = first.starts_line && last.ends_line;
    text.extend_from_slice(&first.line.text);
    for pair in pieces.windows(2) {
        let is_adjacent = pair[0].is_followed_by(pair[1]);
        text.extend_from_slice(if is_adjacent { b"" } else { b" ... " });
        text.extend_from_slice(&pair[1].line.text);
        is_whole &= is_adjacent;
    }
    text.extend_from_slice(if last.ends_line { b"" } else { b" ..." });
    Line { text: text.into(), is_shortened: first.line.is_shortened || !is_whole, ..first.line }
}
