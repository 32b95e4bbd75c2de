//! The output of a command that prints a log.

use super::parser::ShapeParser;
use crate::engine::log_entry::{find_timestamp, is_continuation, is_heading};
use crate::engine::parse::policy::Policy;
use crate::engine::parse::sink::Sink;
use crate::engine::record::{Kind, Line, Role};
use crate::engine::scope::Scope;
use crate::engine::severity;

const MAX_ENTRY_LINES: usize = 400;

#[derive(Default)]
pub struct LogParser {
    /// The timestamp of the last entry that had one, if several commands may print the log.
    last_timestamp: Vec<u8>,
}

impl ShapeParser for LogParser {
    fn accepts(&self, line: &[u8], policy: &Policy) -> bool {
        // Between timestamped entries of several runs, any other line may be a label.
        let may_be_label = || {
            !self.last_timestamp.is_empty()
                && find_timestamp(line).is_none()
                && !is_continuation(line, &[])
                && !severity::has_log_level(line)
        };
        policy.may_hide && !is_heading(line) && !may_be_label()
    }

    fn push_line(&mut self, line: Line, policy: &Policy, scope: &Scope, sink: &mut Sink) {
        if let Some(last) = sink.records.last_mut()
            && matches!(last.kind, Kind::LogEntry)
            && last.scope.key == scope.key
            && last.lines.len() < MAX_ENTRY_LINES
            && is_continuation(&line.text, &last.lines[0].text)
        {
            return last.lines.push(Line { role: Role::Body, ..line });
        }
        if let Some(range) = policy.is_rerun.then(|| find_timestamp(&line.text)).flatten() {
            // An earlier timestamp starts the next command's log. An empty record ends the groups.
            if line.text[range.clone()] < self.last_timestamp[..] {
                sink.push_record(Kind::Verbatim, scope, Vec::new());
            }
            line.text[range].clone_into(&mut self.last_timestamp);
        }
        sink.push_record(Kind::LogEntry, scope, vec![line]);
    }
}
