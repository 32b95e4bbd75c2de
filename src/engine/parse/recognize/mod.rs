//! The recognisers: parsers for structures that any tool may print. Each one looks at a `Text`
//! record, and turns some ranges of its lines into typed records.

mod contents;
mod diagnostics;
mod failures;
mod headers;
mod logs;
mod paths;
pub mod reports;
mod tables;

use std::ops::Range;

use crate::engine::record::{Kind, Recognized, Record};

type Recognizer = fn(&Record) -> Recognized;

/// Runs every recogniser, and appends the name of each structure that one finds to `found`.
pub fn recognize_records(mut records: Vec<Record>, found: &mut Vec<&'static str>) -> Vec<Record> {
    let mut quoted_code = contents::QuotedCode::default();
    apply_recognizer(&mut records, |record| quoted_code.recognize(record));
    apply_recognizer(&mut records, tables::recognize_query_results);
    contents::protect_source_code(&mut records);
    let recognizers: [(_, Recognizer); _] = [
        ("a log", logs::recognize),
        ("diagnostics", diagnostics::recognize),
        ("failed tests", failures::recognize_reports),
        ("lists of paths", paths::recognize),
        ("tables", tables::recognize_barred),
        ("tables", tables::recognize_padded),
    ];
    for (name, recognize) in recognizers {
        found.extend(apply_recognizer(&mut records, recognize).then_some(name));
    }
    // Beside reports, such lines only name their tests again, and the reducer hides them.
    if !records.iter().any(|record| matches!(record.kind, Kind::Failure(_))) {
        found.extend(
            apply_recognizer(&mut records, failures::recognize_summary_lines)
                .then_some("failed tests"),
        );
    }
    records
}

/// Returns whether `recognize` found anything.
fn apply_recognizer(
    records: &mut Vec<Record>,
    mut recognize: impl FnMut(&Record) -> Recognized,
) -> bool {
    let texts = records.iter().enumerate().filter(|(_, record)| matches!(record.kind, Kind::Text));
    let results: Vec<_> = (texts.map(|(index, record)| (index, recognize(record))))
        .filter(|(_, recognized)| !recognized.is_empty())
        .collect();
    if results.is_empty() {
        return false;
    }
    let mut results = results.into_iter().peekable();
    for (index, record) in std::mem::take(records).into_iter().enumerate() {
        let Some((_, recognized)) = results.next_if(|(next, _)| *next == index) else {
            records.push(record);
            continue;
        };
        let get_text = |range: Range<usize>| {
            (!range.is_empty())
                .then(|| record.derive_record(Kind::Text, record.lines[range].to_vec()))
        };
        let mut end = 0;
        for (range, typed) in recognized {
            records.extend(get_text(std::mem::replace(&mut end, range.end)..range.start));
            records.push(typed);
        }
        records.extend(get_text(end..record.lines.len()));
    }
    true
}
