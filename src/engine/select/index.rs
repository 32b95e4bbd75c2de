//! The index of an answer that is too long to show, so that the agent can ask for a part of it.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use crate::engine::record::{ChangeKind, GroupKind, Kind};
use crate::engine::text;

/// With this many entries, the deepest are merged into their directories.
const MAX_ENTRIES: usize = 8000;
const MAX_PATH_BYTES: usize = 200;
/// The entry for the paths that have none of their own.
const OTHERS: &[u8] = b"(others)";
const CHANGE_NAMES: [(ChangeKind, &str); 5] = [
    (ChangeKind::Added, "new"),
    (ChangeKind::Deleted, "deleted"),
    (ChangeKind::Renamed, "renamed"),
    (ChangeKind::Binary, "binary"),
    (ChangeKind::Mode, "mode changed"),
];

#[derive(Default)]
pub struct Index {
    totals: BTreeMap<Vec<u8>, Totals>,
    /// Paths are cut to this many components, once there have been too many.
    max_depth: Option<usize>,
}

#[derive(Clone, Copy, Default)]
pub struct Totals {
    files: u64,
    added_lines: u64,
    removed_lines: u64,
    matched_lines: u64,
    entries: u64,
    /// The number of files with each change in `CHANGE_NAMES`.
    changes: [u32; 5],
}

/// A file, or a directory with everything in it.
struct IndexNode<'a> {
    path: &'a [u8],
    entries: &'a [(Vec<u8>, Totals)],
}

impl Totals {
    /// The path and the totals of a record that belongs in an index.
    pub fn from_kind(kind: &Kind) -> Option<(&[u8], Self)> {
        let (path, totals) = match kind {
            Kind::Diff(file) => {
                let changes = CHANGE_NAMES.map(|(change, _)| u32::from(change == file.change));
                (
                    &file.path,
                    Self {
                        files: 1,
                        added_lines: file.added_count,
                        removed_lines: file.removed_count,
                        changes,
                        ..Self::default()
                    },
                )
            }
            Kind::Group(GroupKind::Matches(path, count)) => {
                (path, Self { files: 1, matched_lines: *count, ..Self::default() })
            }
            Kind::Group(GroupKind::Paths(path, count)) => {
                (path, Self { entries: *count, ..Self::default() })
            }
            _ => return None,
        };
        (!path.is_empty()).then_some((&path[..], totals))
    }

    fn get_weight(&self) -> u64 {
        self.added_lines + self.removed_lines + self.matched_lines + self.entries
    }

    fn add(&mut self, other: Self) {
        self.files += other.files;
        self.added_lines += other.added_lines;
        self.removed_lines += other.removed_lines;
        self.matched_lines += other.matched_lines;
        self.entries += other.entries;
        self.changes = std::array::from_fn(|index| self.changes[index] + other.changes[index]);
    }

    /// `14 files, 2 new, +300 -20`, `deleted, +0 -2`, `3 lines` or `80 entries`.
    fn describe(&self) -> Vec<u8> {
        let format_count = |count: u64, singular: &str, plural: &str| {
            format!("{count} {}", if count == 1 { singular } else { plural })
        };
        let mut parts = Vec::from_iter((self.files > 1).then(|| format!("{} files", self.files)));
        for ((_, name), count) in
            CHANGE_NAMES.iter().zip(self.changes).filter(|(_, count)| *count > 0)
        {
            parts.push(if self.files > 1 { format!("{count} {name}") } else { (*name).to_owned() });
        }
        parts.extend((self.entries > 0).then(|| format_count(self.entries, "entry", "entries")));
        parts.extend(
            (self.matched_lines > 0).then(|| format_count(self.matched_lines, "line", "lines")),
        );
        let is_diff = self.added_lines + self.removed_lines > 0 || parts.is_empty();
        parts.extend(is_diff.then(|| format!("+{} -{}", self.added_lines, self.removed_lines)));
        parts.join(", ").into_bytes()
    }
}

impl Index {
    pub fn add_entry(&mut self, path: &[u8], mut totals: Totals) {
        let slash = self.max_depth.and_then(|depth| memchr::memchr_iter(b'/', path).nth(depth));
        let mut path = &path[..slash.map_or(path.len(), |slash| slash + 1)];
        match self.totals.get(path) {
            // The same file occurs again in a later commit or a later window.
            Some(known) if !path.ends_with(b"/") && path != OTHERS => {
                totals.files = 0;
                totals.changes = std::array::from_fn(|index| {
                    totals.changes[index].saturating_sub(known.changes[index])
                });
            }
            None if path.len() > MAX_PATH_BYTES || self.totals.len() >= MAX_ENTRIES => {
                path = OTHERS
            }
            _ => {}
        }
        self.totals.entry(path.to_vec()).or_default().add(totals);
        if self.totals.len() == MAX_ENTRIES && self.max_depth != Some(0) {
            let get_depth = |path: &Vec<u8>| bytecount::count(text::split_directory(path).0, b'/');
            self.max_depth =
                self.totals.keys().map(get_depth).max().map(|depth| depth.saturating_sub(1));
            for (path, totals) in std::mem::take(&mut self.totals) {
                self.add_entry(&path, totals);
            }
        }
    }

    /// The index in at most `max_bytes`. Directories are expanded while it fits, the largest first.
    /// It is empty for a single file.
    pub fn format(&self, max_bytes: usize) -> Vec<u8> {
        let entries: Vec<_> =
            self.totals.iter().map(|(path, totals)| (path.clone(), *totals)).collect();
        let [first, .., last] = &entries[..] else { return Vec::new() };
        let root =
            IndexNode { path: text::find_common_directory(&first.0, &last.0), entries: &entries };
        let preposition: &[u8] = if root.path.is_empty() { b"" } else { b", in " };
        let title = [
            b"[Too long to show whole. In all: ",
            &root.sum_totals().describe()[..],
            preposition,
            root.path,
            b"]\n",
        ]
        .concat();
        let format_node = |node: &IndexNode| {
            let name = if node.path == root.path { b"./" } else { &node.path[root.path.len()..] };
            [name, b" ", &node.sum_totals().describe(), b"\n"].concat()
        };
        let measure =
            |nodes: &[IndexNode]| nodes.iter().map(|node| format_node(node).len()).sum::<usize>();
        let (mut expandable, mut listed, mut remainder) =
            (root.get_children(), Vec::new(), Vec::new());
        let mut length = title.len() + measure(&expandable);
        if length > max_bytes {
            // A deleted or new file is listed before a larger one that was only modified.
            expandable.sort_by_cached_key(|node| {
                let totals = node.sum_totals();
                (totals.changes == [0; 5], Reverse(totals.get_weight()))
            });
            let mut available = max_bytes.saturating_sub(title.len() + 60);
            let fits = |node: &&IndexNode| {
                available
                    .checked_sub(format_node(node).len())
                    .map(|rest| available = rest)
                    .is_some()
            };
            let omitted = expandable.split_off(expandable.iter().take_while(fits).count());
            let mut totals = Totals::default();
            omitted.iter().for_each(|node| totals.add(node.sum_totals()));
            remainder =
                [format!("and {} more: ", omitted.len()).as_bytes(), &totals.describe(), b"\n"]
                    .concat();
            listed = std::mem::take(&mut expandable);
        }
        while let Some(largest) =
            (0..expandable.len()).max_by_key(|&index| expandable[index].sum_totals().get_weight())
        {
            let node = expandable.swap_remove(largest);
            let children = if node.entries.len() > 1 { node.get_children() } else { Vec::new() };
            let expanded_length = length + measure(&children) - format_node(&node).len();
            if children.is_empty() || expanded_length > max_bytes {
                listed.push(node);
            } else {
                length = expanded_length;
                expandable.extend(children);
            }
        }
        listed.sort_by_key(|node| node.path);
        [
            title,
            listed.iter().flat_map(format_node).collect(),
            remainder,
            b"[It starts:]\n".to_vec(),
        ]
        .concat()
    }
}

impl<'a> IndexNode<'a> {
    /// A chain of directories with one child each is one node.
    fn get_children(&self) -> Vec<Self> {
        let get_child_name = |path: &'a [u8]| {
            let rest = &path[self.path.len()..];
            &rest[..memchr::memchr(b'/', rest).map_or(rest.len(), |slash| slash + 1)]
        };
        let create_node = |entries: &'a [(Vec<u8>, Totals)]| match entries {
            [first, .., last] => {
                Self { path: text::find_common_directory(&first.0, &last.0), entries }
            }
            _ => Self { path: &entries[0].0, entries },
        };
        let entries: &'a [(Vec<u8>, Totals)] = self.entries;
        let (mut children, mut rest) = (Vec::new(), entries);
        while let Some((first, _)) = rest.first() {
            let count = rest
                .iter()
                .take_while(|(path, _)| get_child_name(path) == get_child_name(first))
                .count();
            children.extend(rest.split_off(..count).map(create_node));
        }
        children
    }

    fn sum_totals(&self) -> Totals {
        let mut sum = Totals::default();
        self.entries.iter().for_each(|(_, totals)| sum.add(*totals));
        sum
    }
}
