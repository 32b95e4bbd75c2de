//! A unified diff. Each file gets one header line, and a generated file only its size. Every other
//! line of a hunk is kept byte for byte.

use super::parser::ShapeParser;
use crate::catalog::command::matches_glob;
use crate::engine::audit::Treatment;
use crate::engine::parse::policy::Policy;
use crate::engine::parse::sink::Sink;
use crate::engine::record::{ChangeKind, FileChange, Kind, Line, Role};
use crate::engine::scope::Scope;
use crate::engine::text;
use crate::engine::window::WindowEnd;

/// Header lines that only repeat the file's first line.
const REDUNDANT_HEADERS: &[&str] = &["index ", "--- ", "+++ ", "rename from ", "copy from "];
const INFORMATIVE_HEADERS: &[(&str, ChangeKind)] = &[
    ("new file ", ChangeKind::Added),
    ("copy to ", ChangeKind::Added),
    ("deleted ", ChangeKind::Deleted),
    ("rename to ", ChangeKind::Renamed),
    ("Binary files ", ChangeKind::Binary),
    ("old mode ", ChangeKind::Mode),
    ("new mode ", ChangeKind::Mode),
    ("similarity ", ChangeKind::Modified),
    ("dissimilarity ", ChangeKind::Modified),
];

pub struct DiffParser {
    generated_globs: Vec<String>,
    /// The file names in the commands. Such a file is shown even if it is generated.
    requested_names: Vec<String>,
    state: DiffState,
    /// The current file, with the counts and the lines that have not been emitted yet.
    file: FileChange,
    lines: Vec<Line>,
    is_generated: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum DiffState {
    Outside,
    Header,
    /// With the number of lines that remain on the old side and on the new side.
    Hunk(u64, u64),
}

enum DiffLine {
    File,
    Header,
    /// With the state after the line.
    Hunk(DiffState, Role),
}

/// The number of lines in a range such as `12,3` or `12`.
fn parse_range_length(range: &[u8]) -> Option<u64> {
    let rest = &range[text::count_digits(range)..];
    if rest.is_empty() { Some(1) } else { text::parse_number(rest.strip_prefix(b",")?) }
}

fn parse_hunk_header(line: &[u8]) -> Option<DiffState> {
    // A merge's hunk has a column for each parent, so its lines cannot be counted.
    if line.starts_with(b"@@@ ") {
        return Some(DiffState::Hunk(u64::MAX, u64::MAX));
    }
    let mut fields = line.strip_prefix(b"@@ -")?.splitn(3, |&byte| byte == b' ');
    let old_length = parse_range_length(fields.next()?)?;
    let new_length = parse_range_length(fields.next()?.strip_prefix(b"+")?)?;
    fields.next().map(|_| DiffState::Hunk(old_length, new_length))
}

/// The path in `a/PATH b/PATH`, if both are the same.
fn find_unchanged_path(paths: &[u8]) -> Option<&[u8]> {
    let (old, new) = paths.split_at(paths.len() / 2);
    match (old, new.strip_prefix(b" ")?) {
        (old, new) if old == new => Some(old),
        ([_, b'/', old @ ..], [_, b'/', new @ ..]) if old == new => Some(old),
        _ => None,
    }
}

fn find_change_kind(header: &[u8]) -> Option<ChangeKind> {
    let found =
        INFORMATIVE_HEADERS.iter().find(|(prefix, _)| header.starts_with(prefix.as_bytes()));
    found.map(|(_, change)| *change)
}

impl DiffParser {
    pub fn new(generated_globs: &[String], commands: &[Vec<String>]) -> Self {
        let names = commands.iter().flatten().filter_map(|word| word.rsplit('/').next());
        Self {
            generated_globs: generated_globs.to_vec(),
            requested_names: names.filter(|name| *name != "*").map(str::to_owned).collect(),
            state: DiffState::Outside,
            file: FileChange::default(),
            lines: Vec::new(),
            is_generated: false,
        }
    }

    #[inline]
    fn classify_line(&self, line: &[u8]) -> Option<DiffLine> {
        if let DiffState::Hunk(old, new) = self.state {
            let remaining = match line.first() {
                Some(b'+') => new.checked_sub(1).map(|new| (old, new)),
                Some(b'-') => old.checked_sub(1).map(|old| (old, new)),
                Some(b' ') | None => old.checked_sub(1).zip(new.checked_sub(1)),
                Some(b'\\') => Some((old, new)),
                _ => None,
            };
            if let Some((old, new)) = remaining {
                return Some(DiffLine::Hunk(DiffState::Hunk(old, new), Role::Body));
            }
        }
        let is_header =
            || text::starts_with_any(line, REDUNDANT_HEADERS) || find_change_kind(line).is_some();
        (line.starts_with(b"diff --git ").then_some(DiffLine::File))
            .or_else(|| Some(DiffLine::Hunk(parse_hunk_header(line)?, Role::Part)))
            .or_else(|| {
                (self.state == DiffState::Header && is_header()).then_some(DiffLine::Header)
            })
    }

    fn start_file(&mut self, mut line: Line) {
        self.state = DiffState::Header;
        let header = line.text.clone();
        let paths = &header["diff --git ".len()..];
        let new_path = || paths.rsplit(|&byte| byte == b' ').next()?.strip_prefix(b"b/");
        let unchanged_path = find_unchanged_path(paths);
        self.file.path = header.share(unchanged_path.or_else(new_path).unwrap_or(paths));
        if let Some(path) = unchanged_path {
            line.text = [b"diff ", path].concat().into();
            let (name, rooted_path) = (text::split_directory(path).1, [b"/", path].concat());
            self.is_generated =
                self.generated_globs.iter().any(|pattern| matches_glob(pattern, &rooted_path))
                    && !self.requested_names.iter().any(|pattern| matches_glob(pattern, name));
        }
        self.lines.push(line);
    }

    fn add_header(&mut self, line: Line, sink: &mut Sink) {
        let Some(change) = find_change_kind(&line.text) else {
            return sink.audit.set_treatment(|| Treatment::Dropped(None));
        };
        if matches!(self.file.change, ChangeKind::Modified | ChangeKind::Mode) {
            self.file.change = change;
        }
        let header = &line.text[..];
        let text = match (header, self.lines.first_mut()) {
            (_, Some(first)) if text::starts_with_any(header, &["rename to ", "copy to "]) => {
                let note: &[u8] =
                    if change == ChangeKind::Renamed { b" (rename)" } else { b" (copy)" };
                return first.join_line(&Line::build(note, Role::Head, 1));
            }
            (b"new file mode 100644" | b"deleted file mode 100644", _) => {
                &header[..header.len() - " mode 100644".len()]
            }
            _ if change == ChangeKind::Binary && header.ends_with(b" differ") => {
                b"Binary files differ"
            }
            _ => header,
        };
        self.lines.push(Line::new(line.text.share(text), Role::Body));
    }

    fn emit_file(&mut self, scope: &Scope, sink: &mut Sink) {
        let file @ FileChange { added_count, removed_count, .. } = self.file.clone();
        (self.file.added_count, self.file.removed_count) = (0, 0);
        self.file.path.detach();
        if self.is_generated && added_count + removed_count > 0 {
            let note = format!(" (+{added_count} -{removed_count} lines, hidden)");
            match self.lines.last_mut() {
                Some(last) => last.append_text(note.as_bytes()),
                None => self.lines.push(Line::build(note, Role::Body, 0)),
            }
        }
        if !self.lines.is_empty() {
            sink.push_record(Kind::Diff(file), scope, std::mem::take(&mut self.lines));
        }
    }
}

impl ShapeParser for DiffParser {
    fn accepts(&self, line: &[u8], policy: &Policy) -> bool {
        !policy.is_picked && self.classify_line(line).is_some()
    }

    fn push_line(&mut self, line: Line, policy: &Policy, scope: &Scope, sink: &mut Sink) {
        // Another command's lines could be read as the rest of a hunk, and must not be hidden.
        if !policy.trusts_context && self.is_generated {
            self.emit_file(scope, sink);
            self.is_generated = false;
        }
        match self.classify_line(&line.text) {
            Some(DiffLine::File) => {
                self.finish(scope, sink);
                self.start_file(line);
            }
            Some(DiffLine::Header) | None => self.add_header(line, sink),
            Some(DiffLine::Hunk(state, role)) => {
                self.state = state;
                self.file.added_count += u64::from(line.text.starts_with(b"+"));
                self.file.removed_count += u64::from(line.text.starts_with(b"-"));
                if self.is_generated {
                    sink.audit.stop();
                } else {
                    self.lines.push(Line { role, ..line });
                }
            }
        }
    }

    fn finish(&mut self, scope: &Scope, sink: &mut Sink) {
        self.emit_file(scope, sink);
        (self.state, self.file, self.is_generated) =
            (DiffState::Outside, FileChange::default(), false);
    }

    fn end_window(&mut self, end: WindowEnd, scope: &Scope, sink: &mut Sink) {
        if end == WindowEnd::Full && self.is_generated {
            self.lines.iter_mut().for_each(|line| line.text.detach());
        } else {
            self.emit_file(scope, sink);
        }
    }
}
