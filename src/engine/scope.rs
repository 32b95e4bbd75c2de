//! What a record belongs to: a command, and then its task and headings.

use std::cell::Cell;
use std::rc::Rc;

use super::text;

/// The innermost scope of a record. The renderer prints a heading before the first line under it.
pub type Scope = Rc<ScopeNode>;

#[derive(Clone, Copy, PartialEq)]
pub enum ScopeKind {
    /// The root: one command, or one round of a loop. It has no text.
    Command,
    /// The lines with one prefix.
    Task,
    Heading,
    /// A heading for the next few lines only, whose end is not marked in the output.
    Cue,
}

pub struct ScopeNode {
    pub kind: ScopeKind,
    pub text: Box<[u8]>,
    pub parent: Option<Scope>,
    /// 0 for a command.
    pub depth: u8,
    /// Equal for scopes of one command whose headings all have the same text.
    pub key: u64,
    /// The number of the heading's input line, or 0 if it has none.
    pub line_number: u64,
    /// The id of the last renderer that printed the heading, or 0.
    pub printed_by: Cell<u8>,
}

impl ScopeNode {
    pub fn new_command(index: u64) -> Scope {
        Rc::new(Self {
            kind: ScopeKind::Command,
            text: Box::default(),
            parent: None,
            depth: 0,
            key: text::hash(index),
            line_number: 0,
            printed_by: Cell::new(0),
        })
    }

    pub fn new_child(parent: &Scope, kind: ScopeKind, text: &[u8], line_number: u64) -> Scope {
        Rc::new(Self {
            kind,
            text: text.into(),
            parent: Some(parent.clone()),
            depth: parent.depth.saturating_add(1),
            key: text::hash((parent.key, text)),
            line_number,
            printed_by: Cell::new(0),
        })
    }

    pub fn is_heading(&self) -> bool {
        matches!(self.kind, ScopeKind::Heading | ScopeKind::Cue)
    }
}

/// `scope`, and then each scope around it.
pub fn iter_ancestors(scope: &Scope) -> impl Iterator<Item = &Scope> {
    std::iter::successors(Some(scope), |scope| scope.parent.as_ref())
}

pub fn get_command(scope: &Scope) -> &Scope {
    iter_ancestors(scope).last().unwrap_or(scope)
}

/// The task of `scope`, or its command if it has none.
pub fn get_task(scope: &Scope) -> &Scope {
    iter_ancestors(scope).find(|scope| !scope.is_heading()).unwrap_or(scope)
}

/// The innermost scope that contains both. Returns `None` for scopes of different commands.
pub fn find_common_ancestor<'a>(first: &'a Scope, second: &Scope) -> Option<&'a Scope> {
    iter_ancestors(first).find(|outer| iter_ancestors(second).any(|other| other.key == outer.key))
}
