//! The names of many tests: which of them are cases of one test, and a short list of them.

use crate::engine::clip::Boundaries;
use crate::engine::grouping::group_by;
use crate::engine::template::mask_values;
use crate::engine::{location, text};

/// This many names with a common prefix are cases of one test, and are abbreviated to that prefix.
pub const MIN_CASE_COUNT: usize = 3;
/// A list up to this length is not abbreviated.
const MAX_UNABBREVIATED_BYTES: usize = 90;
const MAX_LIST_BYTES: usize = 600;
const MAX_COMPACT_LIST_BYTES: usize = 160;
const MIN_PREFIX_BYTES: usize = 5;

pub struct SortedNames<'a>(Vec<&'a [u8]>);

impl<'a> SortedNames<'a> {
    pub fn new(names: impl Iterator<Item = &'a [u8]>) -> Self {
        let mut names: Vec<_> = names.collect();
        names.sort_unstable();
        Self(names)
    }

    /// Equal for the cases of one test: `adds[1-2]` and `adds[3-4]`, or `greets Ana` and `greets Bo`.
    pub fn get_base_name(&self, name: &[u8]) -> Vec<u8> {
        let parameters_start = name
            .iter()
            .position(|byte| b"[(".contains(byte))
            .filter(|&index| index > 0 && !name.ends_with(b"()"));
        let prefix = || {
            self.find_shared_prefixes(name, MIN_CASE_COUNT)
                .last()
                .filter(|prefix| prefix.len() * 2 >= name.len())
        };
        mask_values(parameters_start.map(|index| &name[..index]).or_else(prefix).unwrap_or(name))
    }

    /// The prefixes of `name` that end at a word boundary and that `min_count` names have.
    fn find_shared_prefixes<'b>(
        &self,
        name: &'b [u8],
        min_count: usize,
    ) -> impl Iterator<Item = &'b [u8]> {
        // A prefix must include more than the test's class and the word `test`.
        let path_length = name.iter().take_while(|byte| !b"[( ".contains(byte)).count();
        let start = name[..path_length]
            .iter()
            .rposition(|byte| b"#:".contains(byte))
            .map_or(0, |index| index + 1);
        let has_test_prefix =
            name[start..].get(..4).is_some_and(|word| word.eq_ignore_ascii_case(b"test"));
        let is_word_boundary = |&end: &usize| {
            b"_ /[(#".contains(&name[end - 1])
                || (name[end - 1].is_ascii_lowercase() && name[end].is_ascii_uppercase())
        };
        let ends = (start + 4 * usize::from(has_test_prefix) + MIN_PREFIX_BYTES..name.len())
            .filter(is_word_boundary);
        ends.map(|end| &name[..end]).take_while(move |prefix| {
            let first = self.0.partition_point(|other| other < prefix);
            self.0.get(first + min_count - 1).is_some_and(|other| other.starts_with(prefix))
        })
    }
}

/// `name` without a leading location or file, and without a remark that repeats it, as in
/// `test_sum (shop.CartTest.test_sum)`.
pub fn shorten_name(name: &[u8]) -> Vec<u8> {
    let file_end =
        memchr::memmem::find(name, b"::").filter(|&index| location::is_path(&name[..index]));
    let name = file_end.map_or(name, |index| &name[index + 2..]);
    let first = text::split_fields(name).next().unwrap_or_default();
    let is_remark =
        |field: &[u8]| field.starts_with(b"(") && field[..field.len() - 1].ends_with(first);
    let is_location =
        |field: &&[u8]| location::find_location(field).is_some() || *field == "›".as_bytes();
    let fields =
        name.split(|&byte| byte == b' ').skip_while(is_location).filter(|field| !is_remark(field));
    fields.collect::<Vec<_>>().join(&b' ')
}

/// Whether `name` may be abbreviated to its first `length` bytes. Only the test's own identifier may
/// be split inside a word. Parameters and subtest names are data, and are split at clip boundaries.
fn is_valid_prefix(name: &[u8], length: usize) -> bool {
    // The last byte of the prefix may be the delimiter that follows the identifier.
    let qualified = &name[..length - 1];
    let identifier_start = memchr::memmem::find(qualified, b"::").unwrap_or(0);
    let is_identifier = |byte: &u8| byte.is_ascii_alphanumeric() || b"_.:#\\".contains(byte);
    qualified[identifier_start..].iter().all(is_identifier)
        || Boundaries::new(name).any(|boundary| boundary.offset == length)
}

/// Joins `names`, with `prefix* (4)` for four that start alike. Without `is_compact`, only a long list
/// is abbreviated, and only to more than half of each name.
pub fn format_name_list<'a>(names: impl Iterator<Item = &'a [u8]>, is_compact: bool) -> Vec<u8> {
    let names: Vec<Vec<u8>> = names.map(shorten_name).collect();
    let is_short = names.iter().map(Vec::len).sum::<usize>() <= MAX_UNABBREVIATED_BYTES
        || (!is_compact && names.len() <= 2 * MIN_CASE_COUNT);
    let sorted = SortedNames::new(names.iter().map(Vec::as_slice));
    let get_prefix = |name: &&[u8]| {
        let prefix = sorted
            .find_shared_prefixes(name, if is_compact { 2 } else { MIN_CASE_COUNT })
            .filter(|prefix| !is_short && is_valid_prefix(name, prefix.len()))
            .last();
        prefix
            .filter(|prefix| is_compact || prefix.len() * 2 >= name.len())
            .unwrap_or(name)
            .to_vec()
    };
    let (mut list, mut remaining_count) = (Vec::new(), names.len());
    for group in group_by(names.iter().map(Vec::as_slice), get_prefix) {
        list.extend_from_slice(if list.is_empty() { b"" } else { b", " });
        if list.len() > if is_compact { MAX_COMPACT_LIST_BYTES } else { MAX_LIST_BYTES } {
            list.extend(format!("and {remaining_count} more").bytes());
            break;
        }
        let are_equal = group.iter().all(|name| *name == group[0]);
        list.extend(if are_equal {
            group[0].to_vec()
        } else {
            [&get_prefix(&group[0])[..], b"*"].concat()
        });
        if group.len() > 1 {
            list.extend(format!(" ({})", group.len()).bytes());
        }
        remaining_count -= group.len();
    }
    list
}
