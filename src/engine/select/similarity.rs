//! How many other candidates each one resembles. A cause is found by being unlike the rest, whatever
//! its words: `totals differ` stands out among a hundred `matches fine`.
//!
//! A candidate's template is its common words, with one placeholder for each run of other words.

use foldhash::HashMap;

use super::candidates::Candidate;
use crate::engine::grouping::count_occurrences;
use crate::engine::{severity, template, text};

/// A word is common if it occurs at least this often.
const MIN_COMMON_COUNT: u32 = 4;
const PLACEHOLDER: usize = usize::MAX;

#[derive(Clone, Copy)]
pub struct Similarity {
    /// The number of candidates with its template, including itself.
    pub count: u32,
    /// Whether it is the first of those, and whether it is the last.
    pub is_first: bool,
    pub is_last: bool,
    pub is_failure: bool,
}

struct WordStatistics {
    count: u32,
    has_digit: bool,
}

pub fn measure_similarity(candidates: &[Candidate]) -> Vec<Similarity> {
    let (mut statistics, mut word_ids) =
        (Vec::<WordStatistics>::new(), HashMap::<&[u8], usize>::default());
    let (mut words, mut offsets) = (Vec::new(), vec![0]);
    for text in candidates.iter().map(|candidate| &candidate.line.text) {
        for token in template::tokenize(text) {
            let id = *word_ids.entry(&text[token.range]).or_insert(statistics.len());
            if id == statistics.len() {
                statistics.push(WordStatistics { count: 0, has_digit: token.has_digit });
            }
            statistics[id].count += 1;
            words.push(id);
        }
        offsets.push(words.len());
    }
    let get_words = |index: usize| &words[offsets[index]..offsets[index + 1]];
    let create_unique = |candidate: &Candidate| Similarity {
        count: 1,
        is_first: true,
        is_last: true,
        is_failure: severity::is_failure(&candidate.line.text),
    };
    let mut similarities: Vec<Similarity> = candidates.iter().map(create_unique).collect();

    // A piece starts anywhere in its line, so it is compared by each pair of neighbours in its template.
    let (mut occurrences, mut features) =
        (HashMap::<u64, (u32, usize, usize)>::default(), Vec::new());
    let (mut template, mut counts) = (Vec::new(), Vec::new());
    for (index, candidate) in candidates.iter().enumerate() {
        fill_template(get_words(index), &statistics, &mut template, &mut counts);
        let (start, is_failure) = (features.len(), similarities[index].is_failure);
        match &template[..] {
            [PLACEHOLDER] => {}
            [_, _, ..] if candidate.is_piece => features
                .extend(template.windows(2).map(|pair| (index, text::hash((pair, is_failure))))),
            _ => features.push((index, text::hash((&template, is_failure)))),
        }
        for (_, feature) in &features[start..] {
            let (count, _, last) = occurrences.entry(*feature).or_insert((0, index, index));
            (*count, *last) = (*count + 1, index);
        }
    }
    for own in features.chunk_by(|a, b| a.0 == b.0) {
        let (count, first, last) =
            own.iter().map(|(_, feature)| occurrences[feature]).min().unwrap_or_default();
        let index = own[0].0;
        similarities[index] = Similarity {
            count,
            is_first: first == index,
            is_last: last == index,
            ..similarities[index]
        };
    }
    mark_differences(candidates, &mut similarities, get_words);
    similarities
}

/// `counts` is a buffer.
fn fill_template(
    words: &[usize],
    statistics: &[WordStatistics],
    template: &mut Vec<usize>,
    counts: &mut Vec<u32>,
) {
    // Compared with the other words of its line, a name from a small set is not common, and a number
    // is common only if it hardly ever changes.
    counts.clear();
    counts.extend(
        words
            .iter()
            .map(|&id| &statistics[id])
            .filter(|word| !word.has_digit)
            .map(|word| word.count),
    );
    counts.sort_unstable();
    let median = counts.get(counts.len() / 2).copied().unwrap_or(0);
    let maximum = words.iter().map(|&id| statistics[id].count).max().unwrap_or(0);
    template.clear();
    for &id in words {
        let threshold = if statistics[id].has_digit { maximum / 2 } else { median / 2 };
        if statistics[id].count >= threshold.max(MIN_COMMON_COUNT) {
            template.push(id);
        } else if template.last() != Some(&PLACEHOLDER) {
            template.push(PLACEHOLDER);
        }
    }
}

/// Two nearly equal long lines, such as the two values of an assertion, matter only where they differ.
/// That is where a pair of adjacent words occurs in no other piece.
fn mark_differences<'a>(
    candidates: &[Candidate],
    similarities: &mut [Similarity],
    get_words: impl Fn(usize) -> &'a [usize],
) {
    let pieces: Vec<usize> =
        (0..candidates.len()).filter(|&index| candidates[index].is_piece).collect();
    let lines = || pieces.chunk_by(|&a, &b| candidates[a].line_number == candidates[b].line_number);
    let find_pairs = |line: &[usize]| {
        let words: Vec<_> = line
            .iter()
            .flat_map(|&index| get_words(index).iter().map(move |&id| (index, id)))
            .collect();
        words.windows(2).map(|pair| (pair[1].0, (pair[0].1, pair[1].1))).collect::<Vec<_>>()
    };
    let pair_counts = count_occurrences(lines().flat_map(find_pairs).map(|(_, pair)| pair));
    for line in lines() {
        let unique_pairs = find_pairs(line).into_iter().filter(|(_, pair)| pair_counts[pair] == 1);
        let mut differing: Vec<usize> = unique_pairs.map(|(index, _)| index).collect();
        differing.dedup();
        for &index in line.iter().filter(|_| differing.len() * 3 < line.len()) {
            let differs = differing.binary_search(&index).is_ok();
            let count = if differs { 1 } else { similarities[index].count.max(MIN_COMMON_COUNT) };
            similarities[index] =
                Similarity { count, is_first: differs, is_last: differs, is_failure: differs };
        }
    }
}
