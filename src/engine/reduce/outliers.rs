//! Partitioning the members of a group by their values, so that a rare value is not hidden.

use crate::engine::text;

/// A field with at most this many distinct values is a category, such as a status or a host.
const MAX_CATEGORIES: usize = 4;
/// So is one with up to this many, if two thirds of its values are equal.
const MAX_DOMINATED_CATEGORIES: usize = 12;
/// A number with this many more digits than the median is an outlier.
const MIN_EXTRA_DIGITS: usize = 2;

/// A class for each value of one field. A category's values are their own classes. Other values
/// differ in class only by being zero, negative or unusually large.
pub fn classify_values(values: &[&[u8]]) -> Vec<u64> {
    let mut counts: Vec<(&[u8], usize)> = Vec::new();
    for &value in values {
        match counts.iter().position(|(known, _)| text::is_equal(known, value)) {
            Some(index) => counts[index].1 += 1,
            None if counts.len() > MAX_DOMINATED_CATEGORIES => return classify_magnitudes(values),
            None => counts.push((value, 1)),
        }
    }
    let max_count = counts.iter().map(|(_, count)| *count).max().unwrap_or(0);
    let is_category = (counts.len() <= MAX_CATEGORIES && counts.len() * 2 <= values.len())
        || max_count * 3 >= values.len() * 2;
    if is_category { values.iter().map(text::hash).collect() } else { classify_magnitudes(values) }
}

pub fn classify_magnitudes(values: &[&[u8]]) -> Vec<u64> {
    let count_digits =
        |value: &[u8]| text::count_digits(value.strip_prefix(b"-").unwrap_or(value)).min(31);
    let mut histogram = [0; 32];
    values.iter().for_each(|value| histogram[count_digits(value)] += 1);
    let mut total = 0;
    let median = histogram.iter().position(|count| {
        total += count;
        total * 2 >= values.len()
    });
    // A number may have a unit, but only a hash has digits after a letter.
    let is_number = |value: &&[u8]| {
        value
            .iter()
            .skip_while(|byte| !byte.is_ascii_alphabetic())
            .all(|byte| !byte.is_ascii_digit())
    };
    let are_numbers = values.iter().all(is_number);
    let classify = |value: &&[u8]| {
        let is_large = are_numbers
            && median.is_some_and(|median| {
                median > 0 && count_digits(value) >= median + MIN_EXTRA_DIGITS
            });
        let is_negative = matches!(value, [b'-', b'0'..=b'9', ..]);
        u64::from(is_large) | u64::from(is_negative) << 1 | u64::from(*value == b"0") << 2
    };
    values.iter().map(classify).collect()
}
