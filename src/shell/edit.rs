//! Edits a line by byte ranges.

use std::ops::Range;

/// Replaces each of `ranges` in `line` with `replacement`. They must be sorted and disjoint.
pub fn replace_ranges(line: &str, ranges: &[Range<usize>], replacement: &str) -> String {
    let (mut text, mut copied_end) = (String::new(), 0);
    for range in ranges {
        text += &line[copied_end..range.start];
        text += replacement;
        copied_end = range.end;
    }
    text + &line[copied_end..]
}
