//! A tree as indentation, with adjacent leaves on one line.

use crate::engine::record::{GroupKind, Kind, Line, Record, Role};

const MAX_ROW_BYTES: usize = 300;

pub fn reduce_tree(run: &[Record]) -> Record {
    let get_width =
        |record: &Record| if let Kind::TreeNode(width) = record.kind { width } else { 0 };
    // Each row with the width of its nodes, or `None` if no other node may join it.
    let mut rows: Vec<(Vec<u8>, Line, Option<usize>)> = Vec::new();
    for (index, record) in run.iter().enumerate() {
        let (width, node) = (get_width(record), &record.lines[0]);
        let is_alone = run.get(index + 1).is_some_and(|next| get_width(next) > width)
            || node.text.contains(&b',');
        match rows.last_mut() {
            Some((text, line, row_width))
                if !is_alone && *row_width == Some(width) && text.len() <= MAX_ROW_BYTES =>
            {
                text.extend_from_slice(b", ");
                text.extend_from_slice(&node.text);
                line.source_count += 1;
                line.is_shortened |= node.is_shortened;
            }
            _ => rows.push((
                [&vec![b' '; width / 2], &node.text[..]].concat(),
                node.clone(),
                Some(width).filter(|_| !is_alone),
            )),
        }
    }
    let lines = rows.into_iter().map(|(text, line, _)| Line {
        text: text.into(),
        role: Role::Head,
        ..line
    });
    run[0].derive_record(Kind::Group(GroupKind::Rows), lines.collect())
}
