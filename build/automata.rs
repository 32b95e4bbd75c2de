//! Building each pattern's DFA ahead of time, as that takes longer than a whole run of curt.

use std::collections::BTreeSet;
use std::error::Error;

use regex_automata::dfa::{Automaton, StartKind, dense};
use regex_automata::nfa::thompson;
use regex_automata::util::start;
use regex_syntax::hir::{Hir, HirKind, Look};

use crate::pattern::{self, Bound, PREFIX_LENGTH, Pattern, Prebuilt};

type Dfa = dense::DFA<Vec<u32>>;

/// The tables and the DFAs are packed separately, as a run reads many of the tables and few of the DFAs.
#[derive(Default)]
pub struct Packs {
    pub prefix_tables: Vec<u8>,
    pub dfas: Vec<u8>,
}

/// Packs the pattern's DFA, and stores its range in the pattern.
pub fn prebuild(pattern: &mut Pattern, packs: &mut Packs) -> Result<(), Box<dyn Error>> {
    let (hir, pack) = (pattern.parse_without_suffix(), &mut packs.dfas);
    let dfa = build_dfa(&hir)?;
    let (bytes, padding) = match std::env::var("CARGO_CFG_TARGET_ENDIAN")?.as_str() {
        "big" => dfa.to_bytes_big_endian(),
        _ => dfa.to_bytes_little_endian(),
    };
    // The DFA's table is read in place, as 32-bit numbers.
    let start = pack.len().next_multiple_of(4);
    pack.resize(start, 0);
    pack.extend_from_slice(&bytes[padding..]);
    let prefix_table = packs.prefix_tables.len();
    let table = build_prefix_table(&build_dfa(&pattern::parse_syntax(&pattern.source)?)?)?;
    let starts_with_any_letter = b"aqz".iter().all(|&byte| table[usize::from(byte)] & 0b10 != 0);
    if !starts_with_any_letter {
        pattern.needles.clear();
    }
    packs.prefix_tables.extend(table);
    pattern.prebuilt = Some(Prebuilt {
        dfa: (start, pack.len()),
        prefix_table,
        bounds: find_bounds(&hir),
        extends_to_end: extends_to_end(&hir),
    });
    Ok(())
}

/// See `Prebuilt::extends_to_end`.
fn extends_to_end(hir: &Hir) -> bool {
    match hir.kind() {
        HirKind::Concat(parts) => parts.last().is_some_and(extends_to_end),
        HirKind::Capture(group) => extends_to_end(&group.sub),
        HirKind::Repetition(repeat) => repeat.greedy && pattern::is_anything(hir),
        kind => *kind == HirKind::Look(Look::End),
    }
}

fn build_dfa(hir: &Hir) -> Result<Dfa, Box<dyn Error>> {
    let nfa = thompson::Config::new().utf8(false).which_captures(thompson::WhichCaptures::None);
    let nfa = thompson::Compiler::new().configure(nfa).build_from_hir(hir)?;
    let config = dense::Config::new().start_kind(StartKind::Unanchored).minimize(true);
    Ok(dense::Builder::new().configure(config).build_from_nfa(&nfa)?)
}

/// Builds `Prebuilt::prefix_table` from the bytes that do not lead to a dead state.
fn build_prefix_table(dfa: &Dfa) -> Result<[u8; 256], Box<dyn Error>> {
    // `None` stands for having matched, after which anything may come.
    let step = |state: Option<_>, byte: u8| {
        let Some(state) = state else { return Some(None) };
        let next =
            if byte == b'\n' { dfa.next_eoi_state(state) } else { dfa.next_state(state, byte) };
        match dfa.is_match_state(next) {
            true => Some(None),
            false => (byte != b'\n' && !dfa.is_dead_state(next)).then_some(Some(next)),
        }
    };
    let advance = |states: &BTreeSet<_>, bytes: &[u8]| -> BTreeSet<_> {
        states.iter().flat_map(|&state| bytes.iter().filter_map(move |&b| step(state, b))).collect()
    };
    let mut table = [0; 256];
    let mut mark_allowed_bytes = |states: &BTreeSet<_>, bit: usize| {
        for (entry, byte) in table.iter_mut().zip(0..=255) {
            *entry |= u8::from(states.iter().any(|&state| step(state, byte).is_some())) << bit;
        }
    };

    let mut states = BTreeSet::from([Some(dfa.start_state(&start::Config::new())?)]);
    mark_allowed_bytes(&states, 0);
    let mut state_count = 0;
    while std::mem::replace(&mut state_count, states.len()) < states.len() {
        states.extend(advance(&states, b" \t"));
    }
    let mut bytes: Vec<u8> = (0..=255).filter(|byte| !b" \t".contains(byte)).collect();
    for bit in 1..PREFIX_LENGTH {
        mark_allowed_bytes(&states, bit);
        states = advance(&states, &bytes);
        bytes = (0..=255).collect();
    }
    Ok(table)
}

/// See `Prebuilt::bounds`.
fn find_bounds(hir: &Hir) -> Option<Vec<Bound>> {
    hir.properties().look_set_prefix().contains(Look::Start).then_some(())?;
    let (mut lengths, mut edges) = (Vec::new(), Vec::new());
    flatten_parts(hir, &mut lengths, &mut edges)?;
    let sum = |lengths: &[Option<usize>]| lengths.iter().copied().sum::<Option<usize>>();
    let bound = |&index: &usize| {
        (sum(&lengths[..index]).map(Bound::FromStart))
            .or(sum(&lengths[index..]).map(Bound::FromEnd))
    };
    edges.iter().map(bound).collect()
}

/// Lists the length of each part of a pattern where that is fixed, and for each group the parts at
/// which it starts and ends. `None` if a group is optional or repeated.
fn flatten_parts(
    hir: &Hir,
    lengths: &mut Vec<Option<usize>>,
    edges: &mut Vec<usize>,
) -> Option<()> {
    match (hir.kind(), hir.properties()) {
        (HirKind::Concat(parts), _) => {
            parts.iter().try_for_each(|part| flatten_parts(part, lengths, edges))?
        }
        (HirKind::Capture(group), _) => {
            let end = edges.len() + 1;
            edges.extend([lengths.len(); 2]);
            flatten_parts(&group.sub, lengths, edges)?;
            edges[end] = lengths.len();
        }
        (_, part) if part.explicit_captures_len() > 0 => return None,
        (_, part) => {
            lengths.push(part.maximum_len().filter(|maximum| Some(*maximum) == part.minimum_len()))
        }
    }
    Some(())
}
