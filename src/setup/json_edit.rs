//! Appends a member to JSON text, or removes one. The two are exact inverses, and preserve all
//! other bytes.

use std::ops::Range;

use jsonc_parser::ast::Value;
use jsonc_parser::common::Ranged;
use serde::Serialize;
use serde_json::ser::{PrettyFormatter, Serializer};

/// An object or an array, as byte ranges of the text.
pub struct Container {
    range: Range<usize>,
    members: Vec<Range<usize>>,
}

fn get_range(node: &impl Ranged) -> Range<usize> {
    node.start()..node.end()
}

/// The indentation of the line that contains `offset`.
fn get_indent(text: &str, offset: usize) -> &str {
    let line = &text[text[..offset].rfind('\n').map_or(0, |end| end + 1)..offset];
    &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
}

pub fn detect_line_ending(text: &str) -> &'static str {
    if text.contains("\r\n") { "\r\n" } else { "\n" }
}

impl Container {
    pub fn from_value(value: &Value) -> Option<Self> {
        let members = match value {
            Value::Object(object) => object.properties.iter().map(get_range).collect(),
            Value::Array(array) => array.elements.iter().map(get_range).collect(),
            _ => return None,
        };
        Some(Self { range: get_range(value), members })
    }

    pub fn len(&self) -> usize {
        self.members.len()
    }

    /// The text with `value` as the last member, laid out like its surroundings.
    pub fn append(&self, text: &str, key: Option<&str>, value: &impl Serialize) -> String {
        let newline = detect_line_ending(text);
        let indented = text.lines().filter(|line| line.trim_start().starts_with('"'));
        let indent_unit = indented
            .map(|line| get_indent(line, line.len()))
            .find(|indent_unit| !indent_unit.is_empty());
        let indent_unit = indent_unit.unwrap_or("  ");
        let outer_indent = get_indent(text, self.range.start);
        let member_prefix = match self.members.first() {
            Some(first) if text[self.range.start..first.start].contains('\n') => {
                format!("{newline}{}", get_indent(text, first.start))
            }
            Some(_) => String::new(),
            None => format!("{newline}{outer_indent}{indent_unit}"),
        };
        let indent_unit = if member_prefix.is_empty() { "" } else { indent_unit };
        let mut json = Vec::new();
        let formatter = PrettyFormatter::with_indent(indent_unit.as_bytes());
        let result = value.serialize(&mut Serializer::with_formatter(&mut json, formatter));
        result.expect("hook entries have string keys");
        let key = key.map(|key| format!("\"{key}\": ")).unwrap_or_default();
        let member = key + &String::from_utf8_lossy(&json).replace('\n', &member_prefix);
        let (offset, addition) = match self.members.last() {
            Some(last) => (last.end, format!(",{member_prefix}{member}")),
            None => {
                (self.range.start + 1, format!("{member_prefix}{member}{newline}{outer_indent}"))
            }
        };
        [&text[..offset], &addition, &text[offset..]].concat()
    }

    /// The text without the member at `index`.
    pub fn remove(&self, text: &str, index: usize) -> String {
        let member = &self.members[index];
        let removed_range = if index > 0 {
            self.members[index - 1].end..member.end
        } else if let Some(next) = self.members.get(1) {
            member.start..next.start
        } else {
            let closing = [detect_line_ending(text), get_indent(text, self.range.start)].concat();
            let has_closing_indent = text[member.end..].starts_with(&closing);
            self.range.start + 1..member.end + if has_closing_indent { closing.len() } else { 0 }
        };
        [&text[..removed_range.start], &text[removed_range.end..]].concat()
    }
}

pub fn replace_string(text: &str, old: &Value, new: &str) -> String {
    [&text[..old.start()], &serde_json::Value::from(new).to_string(), &text[old.end()..]].concat()
}
