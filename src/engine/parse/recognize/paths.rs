//! A list of paths, each of which may follow a short tag such as `inflating: `.

use crate::engine::grouping::find_runs;
use crate::engine::record::{Kind, PathEntry, Recognized, Record};
use crate::engine::span::Span;
use crate::engine::{clip, location, text};

const MIN_PATH_COUNT: usize = 6;
const MAX_TAG_BYTES: usize = 24;

/// The tag, the directory and the name in `line`.
fn split_path_line(line: &[u8]) -> Option<[&[u8]; 3]> {
    let line = line.trim_ascii_end();
    let (tag, path) =
        line.split_at(memchr::memrchr2(b' ', b'\t', line).map_or(0, |index| index + 1));
    let is_path = tag.len() <= MAX_TAG_BYTES
        && text::split_fields(tag).count() <= 2
        && path.contains(&b'/')
        && !path.iter().any(|byte| b":=,\"'()<>{}".contains(byte))
        && clip::is_splittable_path(path);
    let (directory, name) = text::split_directory(path);
    is_path.then_some([tag, directory, name])
}

pub fn recognize(record: &Record) -> Recognized {
    if record.origin.is_script || record.lines.len() < MIN_PATH_COUNT {
        return Vec::new();
    }
    let lines = record.lines.iter();
    let paths: Vec<_> =
        lines.map(|line| split_path_line(&line.text).filter(|_| line.source_count == 1)).collect();
    let mut recognized = Vec::new();
    for range in find_runs(&paths, |a, b| a.is_some() && b.is_some())
        .filter(|range| range.len() >= MIN_PATH_COUNT)
    {
        let run: Vec<[&[u8]; 3]> = paths[range.clone()].iter().flatten().copied().collect();
        // Words with slashes count as paths only if some have an extension. A list in which few
        // neighbours share a directory has nothing to gain.
        if !run.iter().any(|[.., name]| location::has_file_extension(name))
            || run.chunk_by(|a, b| a[..2] == b[..2]).count() * 2 > run.len()
        {
            continue;
        }
        for (index, parts) in range.zip(run) {
            let [tag, directory, name] = parts.map(|part| record.lines[index].text.share(part));
            let path =
                PathEntry { tag, directory, name, note: Span::default(), needs_commas: true };
            recognized.push((index..index + 1, record.derive_record(Kind::Path(path), Vec::new())));
        }
    }
    recognized
}
