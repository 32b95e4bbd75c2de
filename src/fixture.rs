//! Recorded outputs, and the facts that must remain after shortening. Each is a directory
//! `fixtures/FILTER/CASE/` with `output.txt` and `case.toml`.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Context;
use serde::{Deserialize, Serialize};

use crate::catalog::Catalog;
use crate::engine::plan::Plan;
use crate::engine::{self, TraceEntry};
use crate::stream;

#[derive(Default, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct FixtureCase {
    pub command: String,
    #[serde(default)]
    pub exit: i32,
    /// The tool's name and version.
    pub tool: Option<String>,
    /// The source of the output.
    pub origin: Option<String>,
    /// Substrings that the shortened output must contain, ignoring differences in whitespace.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub facts: Vec<String>,
    /// Whether the output must stay byte for byte.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub exact: bool,
}

impl FixtureCase {
    /// Whether the case sets `exact` or has a non-blank fact.
    pub fn has_assertions(&self) -> bool {
        self.exact || self.facts.iter().any(|fact| !fact.trim().is_empty())
    }
}

pub struct Fixture {
    /// The name of the directory that the case is in.
    pub filter: String,
    pub name: String,
    pub case: FixtureCase,
    pub output: Vec<u8>,
}

pub struct FixtureResult {
    pub shown: Vec<u8>,
    /// The rule that matched each line of the output.
    pub trace: Vec<Option<TraceEntry>>,
    pub missing_facts: Vec<String>,
}

fn list_subdirectories(parent: &Path) -> Vec<(String, PathBuf)> {
    let entries = fs::read_dir(parent).into_iter().flatten().flatten();
    let named_paths =
        entries.map(|entry| (entry.file_name().to_string_lossy().into_owned(), entry.path()));
    let mut directories: Vec<_> = named_paths.filter(|(_, path)| path.is_dir()).collect();
    directories.sort();
    directories
}

fn normalize_whitespace(text: &[u8]) -> String {
    String::from_utf8_lossy(&engine::clean_text(text))
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ")
}

impl Fixture {
    /// Reads every fixture below `root`, sorted by filter and name.
    pub fn read_all(root: &Path) -> anyhow::Result<Vec<Self>> {
        let mut fixtures = Vec::new();
        for (filter, directory) in list_subdirectories(root) {
            for (name, directory) in list_subdirectories(&directory) {
                let (case, output) = (directory.join("case.toml"), directory.join("output.txt"));
                let parse = || anyhow::Ok(toml::from_str(&fs::read_to_string(&case)?)?);
                fixtures.push(Self {
                    filter: filter.clone(),
                    name,
                    case: parse().with_context(|| case.display().to_string())?,
                    output: fs::read(&output).with_context(|| output.display().to_string())?,
                });
            }
        }
        Ok(fixtures)
    }

    pub fn build_plan(&self, catalog: &Catalog) -> Plan {
        Plan::from_line(&self.case.command, catalog)
    }

    /// Shortens the output in chunks of `chunk_size` bytes, and checks the case's assertions.
    pub fn check(&self, catalog: &Catalog, chunk_size: usize) -> FixtureResult {
        let (exit, chunks) = (Some(self.case.exit), self.output.chunks(chunk_size));
        let (shown, outcome) =
            stream::replay_chunks(catalog, self.build_plan(catalog), exit, chunks, true);
        let visible = normalize_whitespace(&shown);
        let missing_facts = self
            .case
            .facts
            .iter()
            .filter(|fact| !visible.contains(&normalize_whitespace(fact.as_bytes())));
        let mut missing_facts: Vec<String> = missing_facts.cloned().collect();
        if self.case.exact && shown != self.output {
            missing_facts.push("(must stay byte for byte)".to_owned());
        }
        FixtureResult { shown, trace: outcome.trace, missing_facts }
    }
}
