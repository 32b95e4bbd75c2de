//! The filters that the build packed into the binary.

use regex_automata::dfa::dense;
use regex_automata::util::wire::AlignAs;

use super::pattern::Pattern;
use super::spec::{Filter, FilterHeader};

type ByteRange = (usize, usize);

static PACK: &AlignAs<[u8], u32> =
    &AlignAs { _align: [], bytes: *include_bytes!(concat!(env!("OUT_DIR"), "/filters.bin")) };
static PREFIX_TABLES: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/prefix_tables.bin"));
include!(concat!(env!("OUT_DIR"), "/filters.rs"));

fn get_text((start, end): ByteRange) -> &'static str {
    std::str::from_utf8(&PACK.bytes[start..end]).expect("packed as text")
}

fn unpack<T: serde::Deserialize<'static>>((start, end): ByteRange) -> T {
    postcard::from_bytes(&PACK.bytes[start..end]).expect("packed from the same type")
}

pub fn list_names() -> impl Iterator<Item = &'static str> {
    get_text(NAMES).split(' ')
}

pub fn get_filter(name: &str) -> Option<Filter> {
    find_ranges(name).map(|[packed, _]| unpack(packed))
}

pub fn get_source(name: &str) -> Option<&'static str> {
    find_ranges(name).map(|[_, source]| get_text(source))
}

/// The filters that have a command for this program.
pub fn list_headers(program: &str) -> impl Iterator<Item = FilterHeader> {
    get_text(find_filter_names(program)).split(' ').filter_map(get_header)
}

pub fn get_header(name: &str) -> Option<FilterHeader> {
    find_ranges(name).map(|[packed, _]| unpack(packed))
}

/// Each signature with the name of its filter.
pub fn list_signatures() -> Vec<(&'static str, Pattern)> {
    unpack(SIGNATURES)
}

/// The table that a `Prebuilt` points to.
pub(super) fn get_prefix_table(start: usize) -> &'static [u8; 256] {
    PREFIX_TABLES[start..].first_chunk().expect("packed as a table")
}

/// The DFA that a `Prebuilt` points to. It is used in place, so only the pages that a search
/// touches are ever read.
pub(super) fn load_dfa((start, end): ByteRange) -> dense::DFA<&'static [u32]> {
    // SAFETY: The build wrote these bytes with the same library, for this target. The checked
    // `from_bytes` would read every page of them. A test runs it on them all.
    let loaded = unsafe { dense::DFA::from_bytes_unchecked(&PACK.bytes[start..end]) };
    loaded.expect("packed as a DFA").0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_packed_dfa_is_valid() {
        for mut filter in list_names().flat_map(get_filter) {
            let mut signatures = std::mem::take(&mut filter.signatures);
            for pattern in filter.iter_line_patterns().chain(&mut signatures) {
                let (start, end) = pattern.prebuilt.as_ref().unwrap().dfa;
                let (_, length) = dense::DFA::from_bytes(&PACK.bytes[start..end]).unwrap();
                assert_eq!(length, end - start);
            }
        }
    }
}
