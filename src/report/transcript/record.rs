//! The fields of a transcript's line that curt reads.

use std::borrow::Cow;
use std::fmt;

use serde::de::value::SeqAccessDeserializer;
use serde::de::{Error, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct TranscriptRecord<'a> {
    #[serde(borrow)]
    pub r#type: Cow<'a, str>,
    pub uuid: Option<&'a RawValue>,
    #[serde(borrow)]
    pub timestamp: Cow<'a, str>,
    #[serde(borrow)]
    pub cwd: Cow<'a, str>,
    pub message: Option<ContentBlock<'a>>,
}

/// A message, or a part of one: a text, a tool call or its result.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ContentBlock<'a> {
    #[serde(borrow)]
    pub id: Cow<'a, str>,
    #[serde(borrow)]
    pub name: Cow<'a, str>,
    pub input: Option<&'a RawValue>,
    #[serde(borrow)]
    pub tool_use_id: Cow<'a, str>,
    pub is_error: Option<bool>,
    text: String,
    #[serde(borrow, deserialize_with = "deserialize_content")]
    pub content: Vec<ContentBlock<'a>>,
}

#[derive(Deserialize)]
pub struct ShellInput {
    pub command: String,
    pub run_in_background: Option<bool>,
}

impl ContentBlock<'_> {
    /// Its text and that of its parts, without images.
    pub fn into_text(self) -> String {
        let mut parts = self.content.into_iter().map(ContentBlock::into_text);
        let mut text =
            if self.text.is_empty() { parts.next().unwrap_or_default() } else { self.text };
        text.extend(parts);
        text
    }
}

/// Deserialises a string as a single block. An untagged enum would copy every string twice.
fn deserialize_content<'de: 'a, 'a, D: Deserializer<'de>>(
    input: D,
) -> Result<Vec<ContentBlock<'a>>, D::Error> {
    struct ContentVisitor;
    impl<'de> Visitor<'de> for ContentVisitor {
        type Value = Vec<ContentBlock<'de>>;

        fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
            out.write_str("a text or a list of blocks")
        }

        fn visit_str<E: Error>(self, text: &str) -> Result<Self::Value, E> {
            Ok(vec![ContentBlock { text: text.to_owned(), ..ContentBlock::default() }])
        }

        fn visit_unit<E: Error>(self) -> Result<Self::Value, E> {
            Ok(Vec::new())
        }

        fn visit_seq<S: SeqAccess<'de>>(self, blocks: S) -> Result<Self::Value, S::Error> {
            Vec::deserialize(SeqAccessDeserializer::new(blocks))
        }
    }
    input.deserialize_any(ContentVisitor)
}
