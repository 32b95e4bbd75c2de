//! A finished call of a host that accepts a replacement for the result. The host's adapter splits
//! the result, and this module reassembles it around the shortened output.

use std::borrow::Cow;
use std::io::Read;
use std::path::Path;

use super::replacement::{FinishedCall, find_skip_reason, record_recall};
use crate::config::Config;
use crate::limits::{Limit, Limits, MIN_BUDGET_CHARS, count_chars};
use crate::project::Project;
use crate::shell;
use crate::store::ledger::{Consumer, Route};
use crate::stream::{self, ShellCall};

pub struct ShellResult<'a> {
    pub consumer: Consumer,
    pub line: &'a str,
    pub is_powershell: bool,
    pub cwd: &'a Path,
    pub exit: Option<i32>,
    /// The host's text before and after the output.
    pub prefix: &'a str,
    pub suffix: &'a str,
    /// The output as the host shows it.
    pub output: &'a str,
    /// Set if the host has truncated `output`.
    pub truncation: Option<Truncation<'a>>,
}

pub struct Truncation<'a> {
    /// The host's truncation notice, which is kept unless curt shortens `full_output`.
    pub notice: &'a str,
    /// The file in which the host has saved the full output.
    pub path: &'a str,
    /// The contents of that file, if reading it cannot undo another hook's changes.
    pub full_output: Option<Box<dyn Read + 'a>>,
}

impl ShellResult<'_> {
    /// The new result, or `None` if it stays as it is or would be longer than `max_bytes`.
    pub fn shorten(self, config: &Config, max_bytes: usize) -> Option<String> {
        self.shorten_within(config, max_bytes, usize::MAX)
    }

    /// As `shorten`, for a host that truncates a result to `max_chars` after its hooks have run.
    pub fn shorten_to_fit(self, config: &Config, max_chars: usize) -> Option<String> {
        self.shorten_within(config, usize::MAX, max_chars)
    }

    fn shorten_within(self, config: &Config, max_bytes: usize, max_chars: usize) -> Option<String> {
        let Self { consumer, cwd, exit, prefix, suffix, output, .. } = self;
        let line = &*if self.is_powershell {
            Cow::Owned(shell::powershell::to_bash_line(self.line))
        } else {
            Cow::Borrowed(self.line)
        };
        let project = &Project::load(cwd, config);
        find_skip_reason(&project.config, line).is_none().then_some(())?;
        if record_recall(project, &FinishedCall { consumer, line, exit, output }) {
            return None;
        }
        // Some hosts trim the final newline, which the filters expect.
        let missing_newline = if output.ends_with('\n') { "" } else { "\n" };
        let open_shown_output = || Box::new(output.as_bytes().chain(missing_newline.as_bytes()));
        // The length of `output` is better evidence of the host's limit than its settings.
        let shown_chars = count_chars(output.as_bytes()) + missing_newline.len();
        let mut limit =
            Limit { max_chars: shown_chars, truncated_chars: shown_chars, budget: None };
        let (line, notice, mut raw): (_, _, Box<dyn Read>) = match self.truncation {
            None => (line.to_owned(), String::new(), open_shown_output()),
            Some(Truncation { full_output: Some(full_output), path, .. }) => {
                let full_output_budget =
                    consumer.limits.select(exit != Some(0)).budget.unwrap_or(0).max(shown_chars);
                limit = Limit {
                    max_chars: full_output_budget,
                    truncated_chars: shown_chars,
                    budget: Some(full_output_budget),
                };
                (line.to_owned(), format!("Full output saved to: {path}\n"), full_output)
            }
            Some(Truncation { notice, .. }) => {
                (to_fragment_line(line), notice.to_owned(), open_shown_output())
            }
        };
        let is_truncated = limit.budget.is_some();
        let budget = max_chars.saturating_sub(prefix.len() + notice.len() + suffix.len());
        if budget < shown_chars {
            limit = Limit {
                max_chars: budget,
                truncated_chars: budget,
                budget: Some(budget.max(MIN_BUDGET_CHARS)),
            };
        }
        let consumer = Consumer { limits: Limits::uniform(limit), ..consumer };
        let call = ShellCall {
            line: &line,
            exit,
            reader: consumer,
            route: Route::AfterRun,
            is_cut: is_truncated,
            processed_ranges: &[],
        };
        stream::shorten_output(project, &call, &mut raw, |shortened| {
            let fits = count_chars(shortened.as_bytes()) <= limit.max_chars;
            let shortened = shortened.strip_suffix(missing_newline).unwrap_or(shortened);
            // A notice in the middle of the output is repeated only if curt has hidden it.
            let notice = if shortened.contains(&notice) { "" } else { &notice };
            let text = [prefix, notice, shortened, suffix].concat();
            (fits && text.len() <= max_bytes).then_some(text)
        })
    }
}

/// Wraps `line` in a pipe to `tail`, so that filters treat its output as a fragment.
pub fn to_fragment_line(line: &str) -> String {
    format!("{{ {line}\n}} | tail")
}
