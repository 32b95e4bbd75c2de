//! A checked regular expression, and the literal texts in it. `build/` compiles this file too.

use regex_syntax::hir::{Dot, Hir, HirKind, Look};
use serde::{Deserialize, Serialize};

pub const MAX_GROUPS: usize = 11;
/// How many bytes of a line `Prebuilt::prefix_table` covers.
pub const PREFIX_LENGTH: usize = 8;

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Pattern {
    pub source: String,
    /// The names of groups 1 and up; empty for a group without one.
    pub groups: Vec<String>,
    /// One of these is in every matching line. Empty when no such text is known, or when the
    /// prefix table is selective enough.
    pub needles: Vec<Vec<u8>>,
    /// What every matching line ends with, such as ` ok` for `^test .* ok$`. It is compared as
    /// text, and automata see only the line before it. They then need not guess where `.*` ends.
    pub suffix: Vec<u8>,
    /// What a matching line starts with, if that and `suffix` are all that the pattern asks for.
    /// `^Uploading` and `^test .* ok$` are such patterns, and need no automaton.
    pub literal_prefix: Option<Vec<u8>>,
    /// The words that the pattern spells out. In a line that it matches, they are the tool's fixed
    /// wording, and all other words are values.
    pub wording: String,
    /// Set by the build for the built-in filters.
    pub prebuilt: Option<Prebuilt>,
}

/// What the build has precomputed. The numbers are offsets into the binary's packed filters.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Prebuilt {
    pub dfa: (usize, usize),
    /// A table of how a matching line can start, with an entry for each value of a byte. Bit 0 says
    /// that the line's first byte can have that value, and bits 1 to 7 say it of the seven bytes
    /// after its indentation. A newline stands for the end of the line.
    pub prefix_table: usize,
    /// The start and the end of each group, if they follow from where the match ends. They do in
    /// `^test (.*) failed`, and do not in `^(\w+) (.*)`.
    pub bounds: Option<Vec<Bound>>,
    /// Whether every match ends where the line or its suffix does.
    pub extends_to_end: bool,
}

#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
pub enum Bound {
    FromStart(usize),
    FromEnd(usize),
}

impl Pattern {
    pub fn parse(source: &str) -> Result<Self, String> {
        let whole = parse_syntax(source)?;
        let mut groups = Vec::new();
        collect_group_names(&whole, &mut groups);
        if groups.len() > MAX_GROUPS {
            return Err(format!(
                "bad pattern '{source}': more than {MAX_GROUPS} groups; write (?:...) for those not needed"
            ));
        }
        let mut wording = Vec::new();
        push_literals(&whole, &mut wording);
        let (needles, (before_suffix, suffix)) = (find_needles(&whole), split_suffix(whole));
        Ok(Self {
            source: source.to_owned(),
            groups,
            needles,
            suffix,
            literal_prefix: find_literal_prefix(&before_suffix),
            wording: String::from_utf8_lossy(&wording).into_owned(),
            prebuilt: None,
        })
    }

    pub fn find_group(&self, name: &str) -> Option<usize> {
        self.groups.iter().position(|group| group == name).map(|index| index + 1)
    }

    /// The pattern for what comes before `suffix`.
    pub fn parse_without_suffix(&self) -> Hir {
        parse_syntax(&self.source).map_or_else(|_| Hir::fail(), |whole| split_suffix(whole).0)
    }
}

pub fn parse_syntax(source: &str) -> Result<Hir, String> {
    let mut parser = regex_syntax::ParserBuilder::new().unicode(false).utf8(false).build();
    parser.parse(source).map_err(|error| {
        let cause = match &error {
            regex_syntax::Error::Parse(error) => error.kind().to_string(),
            regex_syntax::Error::Translate(error) => {
                format!("{}; patterns work on bytes, so write (?:a|b) for [ab]", error.kind())
            }
            _ => error.to_string(),
        };
        format!("bad pattern '{source}': {cause}")
    })
}

fn collect_group_names(hir: &Hir, names: &mut Vec<String>) {
    if let HirKind::Capture(group) = hir.kind() {
        names.resize(group.index as usize - 1, String::new());
        names.push(group.name.as_deref().unwrap_or_default().to_owned());
    }
    hir.kind().subs().iter().for_each(|sub| collect_group_names(sub, names));
}

fn split_suffix(hir: Hir) -> (Hir, Vec<u8>) {
    // `\b` or `$` before the suffix would see the end of a line where there is none.
    let looks_ahead = |part: &Hir| !part.properties().look_set().remove(Look::Start).is_empty();
    if let HirKind::Concat(parts) = hir.kind()
        && let [before @ .., last, end] = &parts[..]
        && let (HirKind::Literal(text), HirKind::Look(Look::End)) = (last.kind(), end.kind())
        && !before.iter().any(looks_ahead)
    {
        return (Hir::concat(before.iter().chain([end]).cloned().collect()), text.0.to_vec());
    }
    (hir, Vec::new())
}

/// Whether `hir` is `.*`, with or without a group around it.
pub fn is_anything(hir: &Hir) -> bool {
    let hir = if let HirKind::Capture(group) = hir.kind() { &group.sub } else { hir };
    matches!(hir.kind(), HirKind::Repetition(repeat)
        if (repeat.min, repeat.max) == (0, None) && *repeat.sub == Hir::dot(Dot::AnyByteExceptLF))
}

fn find_literal_prefix(hir: &Hir) -> Option<Vec<u8>> {
    let HirKind::Concat(parts) = hir.kind() else { return None };
    let [start, text, rest @ ..] = &parts[..] else { return None };
    let is_open = match rest {
        [] => true,
        [any] => is_anything(any),
        [any, end] => is_anything(any) && *end == Hir::look(Look::End),
        _ => false,
    };
    match text.kind() {
        HirKind::Literal(text) if is_open && *start == Hir::look(Look::Start) => {
            Some(text.0.to_vec())
        }
        _ => None,
    }
}

fn push_literals(hir: &Hir, out: &mut Vec<u8>) {
    if let HirKind::Literal(text) = hir.kind() {
        out.extend_from_slice(&text.0);
        out.push(b' ');
    }
    hir.kind().subs().iter().for_each(|sub| push_literals(sub, out));
}

fn find_needles(hir: &Hir) -> Vec<Vec<u8>> {
    match hir.kind() {
        HirKind::Literal(text) => vec![text.0.to_vec()],
        HirKind::Capture(group) => find_needles(&group.sub),
        HirKind::Repetition(repeat) if repeat.min > 0 => find_needles(&repeat.sub),
        HirKind::Concat(parts) => {
            // Spaces are everywhere, so they say little about a line.
            let rarity = |needle: &Vec<u8>| needle.len() + 2 * needle.trim_ascii().len();
            let weakest = |set: &Vec<Vec<u8>>| set.iter().map(rarity).min();
            parts.iter().rev().map(find_needles).max_by_key(weakest).unwrap_or_default()
        }
        HirKind::Alternation(branches) => {
            let sets: Vec<_> = branches.iter().map(find_needles).collect();
            if sets.iter().any(Vec::is_empty) { Vec::new() } else { sets.concat() }
        }
        _ => Vec::new(),
    }
}
