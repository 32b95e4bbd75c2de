//! A tree that is drawn with box characters.

use super::parser::ShapeParser;
use crate::engine::parse::policy::Policy;
use crate::engine::parse::sink::Sink;
use crate::engine::record::{Kind, Line};
use crate::engine::scope::Scope;

pub struct TreeParser;

/// The width of the drawing before a node, and the node's name.
fn split_node(line: &[u8]) -> Option<(usize, &[u8])> {
    let (mut rest, mut width, mut has_branch) = (line, 0, false);
    loop {
        let length = match rest {
            [b'|' | b'`' | b'+', b'-', b'-', b' ', name @ ..] => return Some((width + 4, name)),
            [b' ', name @ ..] if has_branch => return Some((width + 1, name)),
            [0xE2, 0x94, 0x9C | 0x94 | 0x80 | 0xAC | 0x82, ..] => 3,
            [0xC2, 0xA0, ..] => 2,
            [b' ' | b'|', ..] => 1,
            _ => return None,
        };
        has_branch |= length == 3 && rest[2] != 0x82;
        (rest, width) = (&rest[length..], width + 1);
    }
}

impl ShapeParser for TreeParser {
    fn accepts(&self, line: &[u8], policy: &Policy) -> bool {
        !policy.is_picked && split_node(line).is_some_and(|(_, name)| !name.is_empty())
    }

    fn push_line(&mut self, line: Line, _: &Policy, scope: &Scope, sink: &mut Sink) {
        let Some((width, name)) = split_node(&line.text) else { return };
        let text = line.text.share(name);
        sink.push_record(Kind::TreeNode(width), scope, vec![Line { text, ..line }]);
    }
}
