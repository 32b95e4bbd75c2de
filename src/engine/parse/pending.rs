//! Lines that are shown or hidden depending on the next line. The actions `lead`, `cue`, `last`,
//! `leaf`, `heading` and `place` create them, and differ only in their rows of one table.

use crate::catalog::spec::Action::{self, Cue, Heading, Last, Lead, Leaf, Place};
use crate::engine::record::Line;
use crate::engine::scope::Scope;
use crate::engine::text;

pub struct PendingLine {
    pub action: Action,
    pub content: PendingContent,
    /// How many lines with this action stay as context when they are hidden.
    pub context_length: usize,
}

pub enum PendingContent {
    Line(Line),
    /// It is printed with any record under it, and is pending only in case there is none.
    Heading {
        scope: Scope,
        is_failure: bool,
    },
}

#[derive(Clone, Copy)]
pub enum NextLine<'a> {
    Shown(&'a [u8]),
    Removed,
    Pending(Action, &'a [u8]),
    EndOfRecord,
    /// The window has ended.
    None,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Decision {
    Wait,
    Show,
    Hide,
}

impl PendingLine {
    /// `contains_next` is whether this is a heading that `next` is under.
    pub fn decide(&self, next: NextLine, contains_next: bool) -> Decision {
        let is_deeper = |next| match &self.content {
            PendingContent::Line(line) => {
                text::measure_indent(next) > text::measure_indent(&line.text)
            }
            PendingContent::Heading { .. } => false,
        };
        let is_failure = matches!(self.content, PendingContent::Heading { is_failure: true, .. });
        match (self.action, next) {
            (_, NextLine::Removed) if is_failure && contains_next => Decision::Wait,
            (Heading, NextLine::Removed) if contains_next => Decision::Hide,
            (Lead | Cue, NextLine::Removed | NextLine::Pending(Cue, _)) => Decision::Hide,
            (Last, NextLine::Pending(Last, _)) => Decision::Hide,
            (Leaf, NextLine::Shown(line) | NextLine::Pending(_, line)) if is_deeper(line) => {
                Decision::Hide
            }
            (Lead, NextLine::Pending(Lead, _) | NextLine::EndOfRecord) => Decision::Wait,
            (Leaf, NextLine::Removed) => Decision::Wait,
            (Cue | Heading | Place, NextLine::Pending(..)) if contains_next => Decision::Wait,
            // The renderer prints it with the next line.
            (Cue | Heading | Place, NextLine::Shown(_)) if contains_next => Decision::Hide,
            _ => Decision::Show,
        }
    }
}
