//! Drafts a filter from a command and a sample of its output. The suggested rules are commented
//! out, for the author to enable.

mod command_pattern;
pub mod file_name;
mod line_groups;
mod suggestions;
mod word_patterns;

use std::fmt::Write;
use std::path::Path;

use toml::Value;

use crate::catalog::spec::Filter;
use crate::catalog::{Catalog, builtin};
use crate::engine;
use suggestions::RuleSuggestion;

pub struct FilterDraft {
    /// The filter's entry in `commands`.
    pub command: String,
    /// The existing filter that matches the command.
    current_filter: Option<Filter>,
    suggestions: Vec<RuleSuggestion>,
    /// Lines of the sample that are likely to be facts.
    pub suggested_facts: Vec<String>,
}

impl FilterDraft {
    /// `None` if `words` name no tool or script.
    pub fn new(words: &[&str], sample: &[u8], catalog: &Catalog, cwd: &Path) -> Option<Self> {
        let sample = String::from_utf8_lossy(&engine::clean_text(sample)).into_owned();
        let sample = sample.trim_start_matches('\u{feff}');
        let current_filter =
            catalog.choose_filter(words).and_then(|choice| catalog.get_spec(&choice.filter));
        let lines = suggestions::classify_lines(sample);
        Some(Self {
            command: command_pattern::choose_command_pattern(
                words,
                current_filter.as_ref(),
                sample,
                cwd,
            )?,
            current_filter,
            suggestions: suggestions::suggest_rules(&lines),
            suggested_facts: suggestions::suggest_facts(&lines),
        })
    }

    pub fn count_suggestions(&self) -> usize {
        self.suggestions.len()
    }

    /// Formats the TOML of a filter called `name`. Its rules are commented out unless `is_active`.
    pub fn format_file(&self, name: &str, is_active: bool) -> String {
        let mut text = format!("commands = [{}]\n", Value::from(&*self.command));
        text += &self.format_inherited_keys(name);
        text += "\n# The first rule that matches a line takes it, and a line that none matches stays.\n";
        text +=
            "# Each suggested rule matches whole lines of one shape. Remove the `#` to use it.\n";
        text += "rules = [\n";
        for RuleSuggestion { rule, line_count, example } in &self.suggestions {
            let comment_prefix = if is_active { "" } else { "# " };
            let _ =
                writeln!(text, "  # {line_count} lines like: {example}\n  {comment_prefix}{rule},");
        }
        text + "]\n"
    }

    /// Formats the keys that preserve the behaviour of `current_filter`, which the new filter
    /// replaces.
    fn format_inherited_keys(&self, name: &str) -> String {
        if builtin::get_source(name).is_some() {
            return "extend = true  # adds to the built-in filter of this name\n".into();
        }
        let Some(filter) = &self.current_filter else {
            return "detect = true  # other tools in its output keep their filters\n".into();
        };
        let mut text = format!("include = [{}]\n", Value::from(&*filter.header.name));
        for (key, list) in [("exact", &filter.header.exact), ("follow", &filter.header.follow)] {
            if !list.is_empty() {
                let _ = writeln!(text, "{key} = {}", Value::from(list.clone()));
            }
        }
        text + if filter.header.rewrite { "" } else { "rewrite = false\n" }
    }
}
