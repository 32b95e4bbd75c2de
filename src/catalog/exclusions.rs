//! The commands and filters that a config file excludes.

use super::command::Command;
use crate::config::Config;

pub struct Exclusions {
    /// Names the file in a message.
    pub origin: &'static str,
    commands: Vec<String>,
    pub filters: Vec<String>,
    only_commands: Vec<String>,
}

impl Exclusions {
    pub fn new(config: &Config, origin: &'static str) -> Self {
        Self {
            origin,
            commands: config.exclude_commands.clone(),
            filters: config.exclude_filters.clone(),
            only_commands: config.only_commands.clone(),
        }
    }

    /// The reason why the command is excluded, if it is.
    pub fn check_command(&self, words: &[&str]) -> Option<String> {
        let is_match = |entry: &&String| {
            Command::unwrap_launchers(words).any(|layer| layer.match_entry(entry).is_some())
        };
        if let Some(entry) = self.commands.iter().find(is_match) {
            return Some(format!("{} has `{entry}` in `exclude_commands`", self.origin));
        }
        let is_unlisted = !self.only_commands.is_empty()
            && !self.only_commands.iter().any(|entry| is_match(&entry));
        is_unlisted.then(|| format!("{} does not have it in `only_commands`", self.origin))
    }

    pub fn check_filter(&self, name: &str) -> Option<String> {
        let is_excluded = self.filters.iter().any(|excluded| excluded == name);
        is_excluded.then(|| format!("{} has `{name}` in `exclude_filters`", self.origin))
    }
}
