//! The engine's data model. Every parser produces these records, and every later stage reads them.

use super::scope::Scope;
use super::span::Span;
use super::text;

#[derive(Clone)]
pub struct Record {
    pub kind: Kind,
    pub scope: Scope,
    pub origin: Origin,
    pub lines: Vec<Line>,
}

#[derive(Clone)]
pub enum Kind {
    /// Lines that no parser has classified.
    Text,
    /// Lines that no stage may change, such as file contents.
    Verbatim,
    /// Input that bypasses the parsers. Its one `Line` holds any number of lines with their newlines.
    Raw,
    /// A message about a location. The first line is the message.
    Diagnostic(Location),
    /// The report of a failed test.
    Failure(Test),
    /// A line that only names a failed test. The number identifies the rule, because a runner may
    /// print several such lines for one test.
    Mention(Test, usize),
    /// The changes to one file, or the part of them that one window holds.
    Diff(FileChange),
    /// Consecutive search results in the file with this path, which may be empty.
    Matches(Span),
    /// An entry of a list of paths. It has no lines.
    Path(PathEntry),
    /// A row of `ls -l`. It has no lines.
    FileEntry(Box<FileEntry>),
    /// A node of a drawn tree, with the column of its name. The line is the name.
    TreeNode(usize),
    /// It has no lines.
    Table(Box<Table>),
    /// A line of a log, with its continuation lines.
    LogEntry,
    /// The result of a `count` rule. It appears only under headings that are printed anyway.
    Count,
    /// The line that closes the record's scope. It is printed only if the heading was.
    HeadingEnd,
    /// It has no lines, and makes the renderer print the headings of its scope.
    Heading,
    /// What a reducer made of several records, which all had this kind.
    Group(GroupKind),
}

#[derive(Clone)]
pub enum GroupKind {
    Failures,
    Diagnostics,
    /// With a directory and the number of its entries.
    Paths(Span, u64),
    /// With a file and the number of its lines.
    Matches(Span, u64),
    /// Rows of a table, a listing or a tree.
    Rows,
}

/// What is known about the command that printed a record, which limits the edits to it.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Origin {
    /// Whether lines may be hidden. It is false if there is no stored copy, if a pattern picked the
    /// lines, or if `head` may have cut the command short.
    pub may_hide: bool,
    /// Whether a pattern picked the lines, but there is a stored copy.
    pub is_picked: bool,
    /// Whether a program without a filter may have printed the lines.
    pub is_unknown: bool,
    /// Whether a script printed the lines, in a layout that the agent may have chosen.
    pub is_script: bool,
    /// Whether a runner's prefixes were removed from the lines, as in a CI log.
    pub is_prefixed: bool,
    /// Whether the scope may hold several runs of one tool, with no label between them.
    pub is_rerun: bool,
}

#[derive(Clone)]
pub struct Line {
    pub text: Span,
    /// The number of non-blank input lines that this line shows. Text that curt adds has 0.
    pub source_count: u32,
    pub role: Role,
    pub visibility: Visibility,
    /// Whether those input lines have lost a part.
    pub is_shortened: bool,
}

/// How a line depends on those before it in its record.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Head,
    /// It needs the head, as a hunk needs the name of its file.
    Part,
    /// It continues the line above.
    Body,
}

#[derive(Clone, Copy, Hash, PartialEq)]
pub enum Visibility {
    Always,
    /// Shown only the first time that it occurs in its scope.
    Once,
    /// Shown only in the example of a group.
    Context,
}

/// Any of the parts may be empty.
#[derive(Clone, Default)]
pub struct Location {
    pub file: Span,
    pub line: Span,
    pub column: Span,
}

#[derive(Clone, Default)]
pub struct Test {
    pub name: Span,
    /// The text that runs the test again, if the runner printed it.
    pub id: Span,
    /// Whether the lines are in their original order, in which the head may follow the report.
    pub is_recognized: bool,
}

#[derive(Clone, Default)]
pub struct FileChange {
    pub path: Span,
    pub change: ChangeKind,
    pub added_count: u64,
    pub removed_count: u64,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum ChangeKind {
    #[default]
    Modified,
    Added,
    Deleted,
    Renamed,
    Binary,
    Mode,
}

#[derive(Clone)]
pub struct PathEntry {
    /// The text before the path, such as a status letter.
    pub tag: Span,
    pub directory: Span,
    pub name: Span,
    /// The text after the name, such as a size.
    pub note: Span,
    /// Whether other commands' lines may surround it. A row of bare names then needs commas.
    pub needs_commas: bool,
}

#[derive(Clone)]
pub struct FileEntry {
    /// The mode, the user and the group.
    pub ownership: [Span; 3],
    pub size: Span,
    pub date: Span,
    pub name: Span,
    /// Whether the command sorted the entries, so that their order must be kept.
    pub is_sorted: bool,
}

#[derive(Clone)]
pub struct Table {
    /// The header, and then the other rows.
    pub rows: Vec<Vec<Span>>,
    pub style: TableStyle,
    /// Whether an earlier record had the same header.
    pub is_continuation: bool,
    pub has_omitted_columns: bool,
    /// The number of horizontal rules that the input had.
    pub rule_count: u32,
}

/// What separated the cells in the input.
#[derive(Clone, Copy)]
pub enum TableStyle {
    Bars,
    /// Two or more spaces. A cell may be empty or contain spaces.
    Padding,
    /// Any whitespace. Each cell but the last is one word.
    Words,
}

impl Line {
    /// A line that shows one input line.
    #[inline]
    pub fn new(text: Span, role: Role) -> Self {
        let source_count = u32::from(!text::is_blank(&text));
        Self { text, source_count, role, visibility: Visibility::Always, is_shortened: false }
    }

    /// A line that a stage has built from `source_count` input lines.
    pub fn build(text: impl Into<Span>, role: Role, source_count: u32) -> Self {
        let visibility = Visibility::Always;
        Self { text: text.into(), source_count, role, visibility, is_shortened: false }
    }

    pub fn is_blank(&self) -> bool {
        text::is_blank(&self.text)
    }

    pub fn append_text(&mut self, suffix: &[u8]) {
        self.text = [&self.text, suffix].concat().into();
    }

    /// Appends `other` to this line, which then shows its input lines too.
    pub fn join_line(&mut self, other: &Self) {
        self.append_text(&other.text);
        self.source_count += other.source_count;
        self.is_shortened |= other.is_shortened;
    }
}

impl Record {
    /// A record with the scope and the origin of `self`.
    pub fn derive_record(&self, kind: Kind, lines: Vec<Line>) -> Self {
        Self { kind, scope: self.scope.clone(), origin: self.origin, lines }
    }

    pub fn iter_head(&self) -> impl Iterator<Item = &Line> {
        self.lines.iter().filter(|line| line.role == Role::Head)
    }

    pub fn iter_body(&self) -> impl Iterator<Item = &Line> {
        self.lines.iter().filter(|line| line.role != Role::Head)
    }

    /// The text of the first head line.
    pub fn get_title(&self) -> &[u8] {
        self.iter_head().next().map_or(&[], |line| &line.text)
    }

    pub fn get_test(&self) -> Option<&Test> {
        match &self.kind {
            Kind::Failure(test) | Kind::Mention(test, _) => Some(test),
            _ => None,
        }
    }

    /// Whether the reducer groups it with adjacent diagnostics and failures.
    pub fn is_report(&self) -> bool {
        matches!(self.kind, Kind::Diagnostic(_) | Kind::Failure(_) | Kind::Mention(..))
    }

    /// Copies the record's text out of its window. See [`Span::detach`].
    pub fn detach(&mut self) {
        self.lines.iter_mut().for_each(|line| line.text.detach());
        self.kind.detach();
    }
}

impl Kind {
    /// Copies the names and paths out of their window.
    pub fn detach(&mut self) {
        match self {
            Kind::Diagnostic(Location { file, line, column }) => {
                [file, line, column].into_iter().for_each(Span::detach)
            }
            Kind::Failure(test) | Kind::Mention(test, _) => {
                [&mut test.name, &mut test.id].into_iter().for_each(Span::detach)
            }
            Kind::Diff(FileChange { path, .. })
            | Kind::Group(GroupKind::Paths(path, _) | GroupKind::Matches(path, _)) => path.detach(),
            // The other kinds with spans do not outlive the reduce stage.
            _ => {}
        }
    }
}

impl Location {
    /// Appends `file:line:column`, without the parts that are empty.
    pub fn push_to(&self, output: &mut Vec<u8>) {
        let parts = [&self.file, &self.line, &self.column].into_iter();
        for (index, part) in parts.filter(|part| !part.is_empty()).enumerate() {
            output.extend((index > 0).then_some(b':'));
            output.extend_from_slice(part);
        }
    }

    pub fn compute_key(&self) -> u64 {
        text::hash([&self.file[..], &self.line, &self.column])
    }
}

pub fn count_sources<'a>(lines: impl IntoIterator<Item = &'a Line>) -> u32 {
    lines.into_iter().map(|line| line.source_count).sum()
}

/// The length of `lines` with their newlines.
pub fn count_bytes<'a>(lines: impl IntoIterator<Item = &'a Line>) -> usize {
    lines.into_iter().map(|line| line.text.len() + 1).sum()
}

pub fn collect_texts(lines: &[Line]) -> Vec<&[u8]> {
    lines.iter().map(|line| &line.text[..]).collect()
}

/// A hash that is equal for lines that differ only in their context lines.
pub fn hash_lines<'a>(lines: impl IntoIterator<Item = &'a Line>) -> u64 {
    let lines = lines.into_iter().filter(|line| line.visibility != Visibility::Context);
    lines.fold(0, |hash, line| text::hash((hash, &line.text[..])))
}

/// A recogniser's result: records, each with the range of lines that it replaces, in ascending order.
pub type Recognized = Vec<(std::ops::Range<usize>, Record)>;
