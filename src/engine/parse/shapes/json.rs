//! JSON without its indentation and without the members that the filter omits. The result is valid
//! JSON with the same order, strings and numbers. Text that does not parse is unchanged.

use memchr::memchr2;
use serde::de::IgnoredAny;

use super::parser::ShapeParser;
use crate::catalog::command::matches_glob;
use crate::engine::parse::policy::Policy;
use crate::engine::parse::sink::Sink;
use crate::engine::record::{Kind, Line, Role};
use crate::engine::scope::Scope;
use crate::engine::span::Span;
use crate::engine::text;
use crate::engine::window::WindowEnd;

const MAX_DOCUMENT_BYTES: usize = 1 << 20;
const MAX_DEPTH: usize = 64;

pub struct JsonParser {
    /// Globs on `parent.key`, and whether each omits or keeps. The last that matches decides.
    keys: Vec<(String, bool)>,
    /// Globs on a key and on its value, for members that are omitted only with such a value.
    values: Vec<(String, String)>,
    /// A cache of the result of `keys`, by the hash of a path.
    omitted_paths: foldhash::HashMap<u64, Option<bool>>,
    document: Vec<u8>,
}

/// Copies valid JSON without its whitespace.
struct Compactor<'a> {
    rest: &'a [u8],
    output: Vec<u8>,
}

impl<'a> Compactor<'a> {
    fn peek_byte(&mut self) -> Option<u8> {
        self.rest = self.rest.trim_ascii_start();
        self.rest.first().copied()
    }

    /// Writes one space if the input has whitespace here. A redactor may expect the space in
    /// `"key": "value"`, and without the one after a comma `\S+` would consume the next key.
    fn copy_space(&mut self) {
        self.output
            .extend(self.rest.first().filter(|byte| byte.is_ascii_whitespace()).map(|_| b' '));
    }

    /// Copies the next string, number, word or bracket.
    fn copy_token(&mut self) -> Option<&'a [u8]> {
        let mut end = 1;
        match self.peek_byte()? {
            b'"' => loop {
                end += memchr2(b'"', b'\\', self.rest.get(end..)?)? + 1;
                if self.rest[end - 1] == b'"' {
                    break;
                }
                end += 1;
            },
            b'{' | b'}' | b'[' | b']' | b':' | b',' => {}
            _ => {
                end = self
                    .rest
                    .iter()
                    .take_while(|byte| byte.is_ascii_alphanumeric() || b"+-.".contains(byte))
                    .count()
            }
        }
        let token = self.rest.split_off(..end)?;
        self.output.extend_from_slice(token);
        Some(token)
    }

    fn copy_value(&mut self, json: &mut JsonParser, parent: &[u8], depth: usize) -> Option<()> {
        let opening @ (b"{" | b"[") = self.copy_token().filter(|_| depth < MAX_DEPTH)? else {
            return Some(());
        };
        while !matches!(self.peek_byte()?, b'}' | b']') {
            if opening == b"[" {
                self.copy_value(json, parent, depth + 1)?;
            } else if !self.copy_member(json, parent, depth)? {
                self.peek_byte()?;
                self.rest = self.rest.strip_prefix(b",").unwrap_or(self.rest);
                continue;
            }
            if self.peek_byte()? == b',' {
                self.copy_token()?;
                self.copy_space();
            }
        }
        self.output.pop_if(|last| *last == b' ');
        self.output.pop_if(|last| *last == b',');
        self.copy_token().map(drop)
    }

    /// Copies a member unless it is omitted, and returns whether it was copied.
    fn copy_member(&mut self, json: &mut JsonParser, parent: &[u8], depth: usize) -> Option<bool> {
        let start = self.output.len();
        let key = self.copy_token()?;
        let key = key.get(1..key.len() - 1)?;
        self.copy_space();
        self.copy_token()?;
        self.copy_space();
        let value_start = self.output.len();
        self.copy_value(json, key, depth + 1)?;
        let has_value = |(keys, values): &(String, String)| {
            matches_glob(values, &self.output[value_start..])
                && (keys.is_empty() || matches_glob(keys, key))
        };
        let is_omitted =
            json.find_key_rule(parent, key).unwrap_or_else(|| json.values.iter().any(has_value));
        if is_omitted {
            self.output.truncate(start);
        }
        Some(!is_omitted)
    }
}

impl JsonParser {
    pub fn new(omit: &[String]) -> Self {
        let key =
            |entry: &String| (entry.trim_start_matches('!').to_owned(), !entry.starts_with('!'));
        let values = omit.iter().filter_map(|entry| entry.split_once('='));
        Self {
            keys: omit.iter().filter(|entry| !entry.contains('=')).map(key).collect(),
            values: values.map(|(key, value)| (key.to_owned(), value.to_owned())).collect(),
            omitted_paths: Default::default(),
            document: Vec::new(),
        }
    }

    /// Whether the member is omitted, if an entry of `keys` matches it.
    fn find_key_rule(&mut self, parent: &[u8], key: &[u8]) -> Option<bool> {
        if self.omitted_paths.len() > 10_000 {
            self.omitted_paths.clear();
        }
        *self.omitted_paths.entry(text::hash((parent, key))).or_insert_with(|| {
            let path = [parent, b".", key].concat();
            self.keys
                .iter()
                .rfind(|(pattern, _)| matches_glob(pattern, &path))
                .map(|(_, is_omitted)| *is_omitted)
        })
    }

    fn compact_documents(&mut self, text: &[u8]) -> Option<Vec<u8>> {
        // `gh api --paginate` prints one array after another.
        let documents = serde_json::Deserializer::from_slice(text).into_iter::<IgnoredAny>();
        documents.collect::<Result<Vec<_>, _>>().ok()?;
        let mut compactor = Compactor { rest: text, output: Vec::with_capacity(text.len()) };
        while let Some(first) = compactor.peek_byte() {
            matches!(first, b'{' | b'[').then_some(())?;
            compactor.copy_value(self, b"", 0)?;
        }
        Some(compactor.output)
    }
}

impl ShapeParser for JsonParser {
    fn accepts(&self, line: &[u8], policy: &Policy) -> bool {
        !policy.is_picked
            && (!self.document.is_empty() || matches!(line.first(), Some(b'{' | b'[')))
    }

    fn push_line(&mut self, line: Line, _: &Policy, scope: &Scope, sink: &mut Sink) {
        text::push_line(&mut self.document, &line.text);
        // Only the first and the last line of a document are not indented.
        let continues = matches!(&line.text[..], [b' ' | b'\t', ..] | b"{" | b"[");
        if !continues || self.document.len() > MAX_DOCUMENT_BYTES {
            self.finish(scope, sink);
        }
    }

    fn finish(&mut self, scope: &Scope, sink: &mut Sink) {
        if self.document.is_empty() {
            return;
        }
        let document = Span::from(std::mem::take(&mut self.document));
        let lines =
            text::split_lines(&document).map(|line| Line::new(document.share(line), Role::Head));
        let lines = match self.compact_documents(&document) {
            Some(compact) => {
                vec![Line::build(compact, Role::Head, lines.map(|line| line.source_count).sum())]
            }
            None => lines.collect(),
        };
        sink.push_record(Kind::Verbatim, scope, lines);
    }

    fn end_window(&mut self, end: WindowEnd, scope: &Scope, sink: &mut Sink) {
        if end != WindowEnd::Full {
            self.finish(scope, sink);
        }
    }
}
