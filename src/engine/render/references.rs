//! A block of lines that was printed before in the same scope is replaced by its first line.

use std::borrow::Cow;

use foldhash::HashMap;

use crate::engine::log_entry::is_heading;
use crate::engine::record::{self, GroupKind, Kind, Line, Record};
use crate::engine::text;

const MIN_BLOCK_LINES: usize = 4;
const MIN_GAIN_BYTES: usize = 150;
/// A first line with fewer letters, such as `}`, does not identify a block.
const MIN_LETTER_COUNT: usize = 8;

/// Splits `line` after its indentation, which includes the `E` with which pytest marks an error.
fn split_margin(line: &[u8]) -> (&[u8], &[u8]) {
    let marker_length = usize::from(line.starts_with(b"E  "));
    line.split_at(marker_length + text::measure_indent(&line[marker_length..]))
}

/// The number of lines at the start of `block` that equal those of `earlier`, apart from one change of margin.
fn count_equal_lines(block: &[Line], earlier: &[Line]) -> usize {
    let (margin, earlier_margin) =
        (split_margin(&block[0].text).0, split_margin(&earlier[0].text).0);
    let is_equal = |(line, earlier): &(&Line, &Line)| match (
        line.text.strip_prefix(margin),
        earlier.text.strip_prefix(earlier_margin),
    ) {
        (Some(content), Some(earlier_content)) => text::is_equal(content, earlier_content),
        _ => split_margin(&line.text).1.is_empty() && split_margin(&earlier.text).1.is_empty(),
    };
    let length = block.iter().zip(earlier).take_while(is_equal).count();
    block[..length].iter().rposition(|line| !line.is_blank()).map_or(0, |last| last + 1)
}

pub fn replace_repeated_blocks(records: &[Record]) -> Cow<'_, [Record]> {
    // For each text in a scope: the record and the line of its first occurrence, and the number of lines
    // from there that every occurrence has had. A longer reference would be ambiguous.
    let mut occurrences: HashMap<u64, (usize, usize, usize)> = HashMap::default();
    let mut output = Cow::Borrowed(records);
    for (record_index, record) in records.iter().enumerate() {
        let may_change = match record.kind {
            Kind::Text => !record.origin.is_script,
            Kind::Failure(_) | Kind::Mention(..) | Kind::Diagnostic(_) | Kind::LogEntry => true,
            Kind::Group(GroupKind::Diagnostics) => true,
            _ => continue,
        };
        let (mut references, mut index) = (Vec::new(), 0);
        while let Some(line) = record.lines.get(index) {
            if matches!(record.kind, Kind::Text) && is_heading(&line.text) {
                occurrences.clear();
            }
            let get_key = |line: &Line| text::hash((record.scope.key, split_margin(&line.text).1));
            let mut length = 1;
            let (earlier_record, start, max_length) =
                occurrences.entry(get_key(line)).or_insert((record_index, index, usize::MAX));
            if (*earlier_record, *start) != (record_index, index) {
                let end = if *earlier_record == record_index {
                    index
                } else {
                    records[*earlier_record].lines.len()
                };
                let earlier = &records[*earlier_record].lines
                    [*start..end.min(start.saturating_add(*max_length))];
                *max_length = if earlier.is_empty() {
                    0
                } else {
                    count_equal_lines(&record.lines[index..], earlier)
                };
                let block = &record.lines[index..index + *max_length];
                if may_change
                    && block.len() >= MIN_BLOCK_LINES
                    && record::count_bytes(&block[1..]) >= MIN_GAIN_BYTES
                    && line.text.iter().filter(|byte| byte.is_ascii_alphabetic()).count()
                        >= MIN_LETTER_COUNT
                {
                    length = block.len();
                    references.push(index..index + length);
                    for (offset, line) in block.iter().enumerate() {
                        occurrences.entry(get_key(line)).and_modify(|(.., max_length)| {
                            *max_length = (*max_length).min(length - offset)
                        });
                    }
                }
            }
            index += length;
        }
        for range in references.into_iter().rev() {
            let block = &record.lines[range.clone()];
            let mut line = Line { source_count: record::count_sources(block), ..block[0].clone() };
            line.is_shortened = block.iter().any(|line| line.is_shortened);
            line.append_text(format!(" [and {} more lines as above]", block.len() - 1).as_bytes());
            output.to_mut()[record_index].lines.splice(range, [line]);
        }
    }
    output
}
