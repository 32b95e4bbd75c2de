//! Search results, with each path printed once above its lines.

use crate::engine::record::{GroupKind, Kind, Line, Record, Role};
use crate::engine::span::Span;
use crate::engine::text::find_common_directory;

/// The directory of all the files is printed once if it has this many bytes and saves `MIN_GAIN`.
const MIN_DIRECTORY_BYTES: usize = 12;
const MIN_GAIN: usize = 80;

fn get_path(record: &Record) -> Span {
    if let Kind::Matches(path) = &record.kind { path.clone() } else { Span::default() }
}

pub fn reduce_matches(run: &mut Vec<Record>, output: &mut Vec<Record>) {
    let paths: Vec<Span> = run.iter().map(get_path).collect();
    let common =
        paths.iter().map(|path| &path[..]).reduce(find_common_directory).unwrap_or_default();
    let is_worthwhile = run.len() >= 3
        && common.len() >= MIN_DIRECTORY_BYTES
        && common.len() * (run.len() - 1) >= MIN_GAIN;
    let (directory, role) =
        if is_worthwhile { (common, Role::Part) } else { (&common[..0], Role::Head) };
    for (index, (mut record, path)) in run.drain(..).zip(&paths).enumerate() {
        record.kind = Kind::Group(GroupKind::Matches(path.clone(), record.lines.len() as u64));
        // A search of one file prints no path, and its lines must not appear to be under this one.
        let has_heading = !path.is_empty()
            && record.lines.len() > 1
            && paths.get(index + 1).is_none_or(|next| !next.is_empty());
        for line in &mut record.lines {
            // Without a line number, the separator is all that distinguishes a line from a path.
            let is_numbered = line.text.get(path.len() + 1).is_some_and(u8::is_ascii_digit);
            let skipped =
                if has_heading { path.len() + usize::from(is_numbered) } else { directory.len() };
            if line.text.starts_with(path) {
                line.text = line.text.share(&line.text[skipped..]);
            }
            line.role = if has_heading { Role::Body } else { role };
        }
        if has_heading {
            record.lines.insert(0, Line::build(path.share(&path[directory.len()..]), role, 0));
        }
        if index == 0 && is_worthwhile {
            record.lines.insert(0, Line::build([b"in ", directory].concat(), Role::Head, 0));
        }
        output.push(record);
    }
}
