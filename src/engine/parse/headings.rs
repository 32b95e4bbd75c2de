//! The stack of open headings, and where each of them ends.

use std::rc::Rc;

use crate::catalog::filter::Block;
use crate::catalog::matcher::Haystack;
use crate::engine::scope::{Scope, ScopeKind, ScopeNode};
use crate::engine::text;

/// A heading below this depth is treated as an ordinary line.
const MAX_DEPTH: usize = 32;

pub struct HeadingStack {
    /// The task or the command that contains all of the headings.
    pub root: Scope,
    open: Vec<(Scope, EndCondition)>,
}

pub enum EndCondition {
    /// A line with less than `min_indent`, or a heading with at most `indent`. If `min_indent` is not
    /// set, the next line sets it: if that is blank or deeper, only deeper lines are under the heading.
    Indent { indent: usize, min_indent: Option<usize> },
    /// The next heading or the next removed line.
    Cue,
    /// A line that ends `block`. If its pattern has a group `name`, that must equal `name`.
    Until { block: Rc<Block>, name: Vec<u8> },
}

pub struct EndedHeading {
    pub scope: Scope,
    /// Whether the line has the heading's name, and so is its closing line.
    pub is_closing_line: bool,
    /// Whether a later heading is still open, as with parallel jobs. The owner of a line is then unknown.
    pub is_interleaved: bool,
}

impl HeadingStack {
    pub fn new(root: Scope) -> Self {
        Self { root, open: Vec::new() }
    }

    #[inline]
    pub fn get_scope(&self) -> &Scope {
        self.open.last().map_or(&self.root, |(scope, _)| scope)
    }

    pub fn is_empty(&self) -> bool {
        self.open.is_empty()
    }

    pub fn is_full(&self) -> bool {
        self.open.len() >= MAX_DEPTH
    }

    pub fn contains(&self, scope: &Scope) -> bool {
        self.open.iter().any(|(open, _)| Rc::ptr_eq(open, scope))
    }

    /// Ends the headings that a new one with `condition` replaces.
    pub fn pop_replaced(&mut self, condition: &EndCondition) {
        use EndCondition::{Cue, Indent, Until};
        let is_replaced = |old: &EndCondition| match (old, condition) {
            (Cue, _) | (Indent { .. }, Until { .. }) => true,
            (Indent { indent: old, .. }, Indent { indent: new, .. }) => old >= new,
            _ => false,
        };
        while self.open.pop_if(|(_, old)| is_replaced(old)).is_some() {}
    }

    pub fn push_heading(
        &mut self,
        text: &[u8],
        condition: EndCondition,
        line_number: u64,
    ) -> &Scope {
        let kind = if matches!(condition, EndCondition::Cue) {
            ScopeKind::Cue
        } else {
            ScopeKind::Heading
        };
        self.open
            .push((ScopeNode::new_child(self.get_scope(), kind, text, line_number), condition));
        self.get_scope()
    }

    /// Ends `scope` and the headings under it.
    pub fn pop_heading(&mut self, scope: &Scope) {
        let index = self.open.iter().position(|(open, _)| Rc::ptr_eq(open, scope));
        self.open.truncate(index.unwrap_or(self.open.len()));
    }

    #[inline]
    pub fn pop_cue(&mut self) {
        self.open.pop_if(|(_, condition)| matches!(condition, EndCondition::Cue));
    }

    pub fn clear(&mut self) {
        self.open.clear();
    }

    /// The outermost heading that the line ends. Of nested headings with one `until`, the innermost.
    #[inline(always)]
    pub fn find_ended(&mut self, haystack: &Haystack) -> Option<EndedHeading> {
        let (line, mut ended, mut has_open_block) = (haystack.line, None, false);
        for (scope, condition) in self.open.iter_mut().rev() {
            let end = |is_closing_line| EndedHeading {
                scope: scope.clone(),
                is_closing_line,
                is_interleaved: is_closing_line && has_open_block,
            };
            match condition {
                EndCondition::Indent { indent, min_indent } => {
                    let line_indent = text::measure_indent(line);
                    let is_blank = line_indent == line.len();
                    let default = *indent + usize::from(is_blank || line_indent > *indent);
                    if line_indent < *min_indent.get_or_insert(default) && !is_blank {
                        ended = Some(end(false));
                    }
                }
                EndCondition::Cue => {}
                EndCondition::Until { block, name } => {
                    if !block.contains_line(haystack) {
                        match block.matcher.pattern.find_group("name") {
                            None => return Some(end(false)),
                            group if block.matcher.capture_groups(line).get(group) == *name => {
                                return Some(end(true));
                            }
                            _ => {}
                        }
                    }
                    has_open_block = true;
                }
            }
        }
        ended
    }
}
