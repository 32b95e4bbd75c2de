//! A long directory that many paths start with is printed once, and then written as `…/`.

use std::ops::Range;

use foldhash::HashMap;

use crate::engine::grouping::{count_occurrences, group_by};
use crate::engine::record::{GroupKind, Kind, Record};
use crate::engine::{clip, location, scope, text};

const ALIAS: &str = "…";
const MIN_DIRECTORY_BYTES: usize = 14;
const MIN_GAIN_BYTES: usize = 130;
/// A project's own part of a path starts at one of these, or else at the last directory. That part
/// is kept, so that it can be pasted, unless it has `MIN_PROJECT_PREFIX_BYTES`.
const PROJECT_DIRECTORIES: &[&str] = &[
    "app", "apps", "cmd", "crates", "include", "internal", "lib", "packages", "pkg", "spec", "src",
    "test", "tests",
];
const MIN_PROJECT_PREFIX_BYTES: usize = 28;

pub struct DirectoryAlias {
    directory: Vec<u8>,
    alias: String,
    is_defined: bool,
    /// The last offset in the output at which the definition can be inserted.
    definition_offset: Option<usize>,
}

fn is_delimiter(byte: &u8) -> bool {
    b" \t\"'`([{<,;".contains(byte)
}

fn get_separator(path: &[u8]) -> u8 {
    if path.get(1) == Some(&b':') { b'\\' } else { b'/' }
}

fn is_absolute(path: &[u8]) -> bool {
    path.starts_with(b"/") || get_separator(path) == b'\\'
}

/// Each path in `line`, with its range. The range includes a `file://` scheme and the path does not.
fn find_paths(line: &[u8]) -> Vec<(Range<usize>, &[u8])> {
    let (mut paths, mut offset) = (Vec::new(), 0);
    if memchr::memchr2(b'/', b'\\', line).is_none() {
        return paths;
    }
    // Set by `=` or `://`. The rest of that word is a value or a URL.
    let mut is_in_value = false;
    let quoted: Vec<_> = text::find_quoted_strings(line).collect();
    for token in line.split(is_delimiter) {
        let range = offset..offset + token.len();
        offset = range.end + 1;
        let path = token.strip_prefix(b"file://").unwrap_or(token);
        // Without a drive letter, a backslash is more often an escape than a separator.
        let drive_length =
            if matches!(path, [b'A'..=b'Z' | b'a'..=b'z', b':', b'\\', ..]) { 2 } else { 0 };
        let colon = memchr::memchr(b':', &path[drive_length..]);
        is_in_value |= path.contains(&b'=') || text::contains(path, "://");
        let path = &path[..colon.map_or(path.len(), |index| drive_length + index)];
        // A relative path needs a file extension, which a closing bracket may follow.
        let name = path.rsplit(|&byte| byte == b'/').next().unwrap_or_default();
        let name = name.split(|byte| b")]}>".contains(byte)).next().unwrap_or_default();
        if !is_in_value
            && !quoted.iter().any(|string| string.contains(&range.start))
            && (is_absolute(path) || location::has_file_extension(name))
            && clip::is_splittable_path(path)
        {
            paths.push((range.clone(), path));
        }
        is_in_value &= !matches!(line.get(range.end), Some(b' ' | b'\t'));
    }
    paths
}

/// The directory of each path in `line`.
fn find_directories(line: &[u8]) -> impl Iterator<Item = &[u8]> {
    find_paths(line)
        .into_iter()
        .map(|(_, path)| {
            &path[..memchr::memrchr(get_separator(path), path).map_or(0, |slash| slash + 1)]
        })
        .filter(|directory| (MIN_DIRECTORY_BYTES..400).contains(&directory.len()))
}

/// The prefixes of `directory` that may get an alias.
fn find_prefixes(directory: &[u8]) -> impl Iterator<Item = &[u8]> {
    let slash = get_separator(directory);
    let ends = move || memchr::memchr_iter(slash, directory).map(|index| index + 1);
    let starts_project_part = |end: &usize| {
        PROJECT_DIRECTORIES.iter().any(|name| {
            directory[*end..]
                .strip_prefix(name.as_bytes())
                .is_some_and(|rest| rest.starts_with(&[slash]))
        })
    };
    let project_start = if is_absolute(directory) {
        let last = ends().rev().nth(1).unwrap_or(0);
        ends().filter(|&end| end >= MIN_DIRECTORY_BYTES).find(starts_project_part).unwrap_or(last)
    } else {
        0
    };
    ends()
        .filter(move |&end| {
            end >= MIN_DIRECTORY_BYTES
                && (end <= project_start || end >= project_start + MIN_PROJECT_PREFIX_BYTES)
        })
        .map(|end| &directory[..end])
}

fn may_abbreviate(record: &Record) -> bool {
    match record.kind {
        Kind::Text => !record.origin.is_script,
        Kind::Raw | Kind::Verbatim | Kind::Diff(_) => false,
        Kind::Group(ref kind) => matches!(kind, GroupKind::Failures | GroupKind::Diagnostics),
        _ => true,
    }
}

impl DirectoryAlias {
    /// The alias that saves most in `records`, if any saves enough.
    pub fn find_best(records: &[Record]) -> Option<Self> {
        let candidates = || records.iter().filter(|record| may_abbreviate(record));
        let scopes = group_by(
            candidates().flat_map(|record| scope::iter_ancestors(&record.scope)),
            |scope| scope.key,
        );
        let lines = candidates().flat_map(|record| &record.lines).map(|line| &line.text[..]);
        let lines = lines.chain(scopes.iter().map(|same| &same[0].text[..]));
        let mut gains = HashMap::<&[u8], usize>::default();
        for (directory, count) in count_occurrences(lines.flat_map(find_directories)) {
            for prefix in find_prefixes(directory) {
                *gains.entry(prefix).or_default() += count * (prefix.len() - ALIAS.len() - 1);
            }
        }
        // A relative path can be pasted as it is, and may be a test's name, so it needs a larger gain.
        let gains = gains.into_iter().map(|(prefix, gain)| {
            (gain.saturating_sub(prefix.len()) / if is_absolute(prefix) { 1 } else { 4 }, prefix)
        });
        let (_, directory) = gains.max().filter(|(gain, _)| *gain >= MIN_GAIN_BYTES)?;
        let alias = format!("{ALIAS}{}", char::from(get_separator(directory)));
        let is_in_use = records
            .iter()
            .flat_map(|record| &record.lines)
            .any(|line| text::contains(&line.text, &alias));
        (!is_in_use).then(|| Self {
            directory: directory.to_vec(),
            alias,
            is_defined: false,
            definition_offset: None,
        })
    }

    /// Appends `line` of `record`. The definition is inserted before the last unindented line so far
    /// for which `is_independent` was true.
    pub fn push_line(
        &mut self,
        line: &[u8],
        record: &Record,
        is_independent: bool,
        output: &mut Vec<u8>,
    ) {
        if (is_independent && text::measure_indent(line) == 0) || self.definition_offset.is_none() {
            self.definition_offset = Some(output.len());
        }
        let mut copied = 0;
        for (range, path) in if may_abbreviate(record) { find_paths(line) } else { Vec::new() } {
            if path.starts_with(&self.directory) {
                output.extend_from_slice(&line[copied..range.start]);
                output.extend_from_slice(self.alias.as_bytes());
                let scheme_length =
                    if line[range.start..].starts_with(b"file://") { "file://".len() } else { 0 };
                copied = range.start + scheme_length + self.directory.len();
            }
        }
        text::push_line(output, &line[copied..]);
        if let Some(offset) = self.definition_offset.filter(|_| copied > 0 && !self.is_defined) {
            output.splice(
                offset..offset,
                [b"[", self.alias.as_bytes(), b" is ", &self.directory, b"]\n"].concat(),
            );
            self.is_defined = true;
        }
    }
}
