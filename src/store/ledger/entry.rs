//! One line of the ledger.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

pub const VERSION: u32 = 1;

/// The prefix of every line. JSON escapes quotes inside strings, so it occurs nowhere else.
const LINE_PREFIX: &[u8] = b"{\"v\":";

/// How an output reached curt.
#[derive(Clone, Copy, Debug, Deserialize, Eq, Hash, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Route {
    Run,
    AfterRun,
    /// Claude Code's PostToolUse hook, which replaces the mod if mods are disabled.
    Fallback,
    Pipe,
    /// A `curt show`, counted against the filter that hid the text.
    Recall,
}

/// One run or recall, or an aggregate of several old ones.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct LedgerEntry<'a> {
    #[serde(rename = "v")]
    pub version: u32,
    /// Seconds since 1970. An aggregate has the time of its latest event.
    pub time: i64,
    pub route: Route,
    /// Empty when unknown, like the next three.
    #[serde(borrow, default, skip_serializing_if = "str::is_empty")]
    pub host: Cow<'a, str>,
    #[serde(borrow, default, skip_serializing_if = "str::is_empty")]
    pub project: Cow<'a, str>,
    #[serde(borrow, default, skip_serializing_if = "str::is_empty")]
    pub filter: Cow<'a, str>,
    #[serde(borrow, default, skip_serializing_if = "str::is_empty")]
    pub id: Cow<'a, str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exit: Option<i32>,
    /// Estimated tokens that the host would have shown without curt.
    #[serde(rename = "raw")]
    pub raw_tokens: u64,
    /// Estimated tokens that it showed.
    #[serde(rename = "shown")]
    pub shown_tokens: u64,
    /// The number of events, if this is an aggregate.
    #[serde(rename = "sum", skip_serializing_if = "Option::is_none")]
    pub aggregated_count: Option<u64>,
    /// Whether this is an aggregate of several days.
    #[serde(rename = "undated", default, skip_serializing_if = "std::ops::Not::not")]
    pub is_undated: bool,
}

impl<'a> LedgerEntry<'a> {
    /// `None` for a damaged line, or one in another version of the format.
    pub fn parse(line: &'a [u8]) -> Option<Self> {
        let parse = |text| serde_json::from_slice::<Self>(text).ok();
        // A partial write on a full disk has no newline, so the next entry shares its line.
        let entry =
            parse(line).or_else(|| parse(&line[memchr::memmem::rfind(line, LINE_PREFIX)?..]))?;
        let is_valid = entry.version == VERSION && jiff::Timestamp::from_second(entry.time).is_ok();
        is_valid.then_some(entry)
    }

    pub fn to_line(&self) -> serde_json::Result<Vec<u8>> {
        let mut line = serde_json::to_vec(self)?;
        line.push(b'\n');
        Ok(line)
    }

    pub fn count_events(&self) -> u64 {
        self.aggregated_count.unwrap_or(1)
    }

    pub fn get_timestamp(&self) -> jiff::Timestamp {
        jiff::Timestamp::from_second(self.time).unwrap_or_default()
    }

    pub fn into_owned(self) -> LedgerEntry<'static> {
        let to_owned = |text: Cow<str>| Cow::Owned(text.into_owned());
        LedgerEntry {
            host: to_owned(self.host),
            project: to_owned(self.project),
            filter: to_owned(self.filter),
            id: to_owned(self.id),
            ..self
        }
    }
}
