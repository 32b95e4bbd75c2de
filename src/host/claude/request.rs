//! A line that the agent wants to run, and curt's decision on it.

use std::path::Path;

use serde::Serialize;

use super::payload::ModData;

pub struct CallRequest<'a> {
    pub line: &'a str,
    /// The calling agent's permission mode. `None` if the caller is no known client.
    pub mode: Option<&'a str>,
    /// The directory in which the session started.
    pub project: &'a Path,
    pub cwd: &'a Path,
    /// Present if the mod can get a verdict from the client that holds for this call.
    pub verdict_source: Option<&'a ModData>,
    /// False for a call in the background or outside the sandbox, which is never approved.
    pub has_default_options: bool,
}

impl CallRequest<'_> {
    pub fn needs_approval(&self) -> bool {
        !matches!(self.mode, None | Some("bypassPermissions"))
    }
}

pub struct Decision {
    /// The typed line without `curt` before its tools. It runs unless `approval` replaces it.
    pub unwrapped_line: Option<String>,
    /// The error says why curt neither rewrites nor approves the call.
    pub approval: Result<Approval, &'static str>,
}

/// Lets a call run without a prompt, if the client's verdicts meet the conditions.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Approval {
    /// The rewritten line, if there is one.
    pub command: Option<String>,
    /// A line for which the client's verdict has to be `allow`.
    pub must_be_allowed: Option<String>,
    /// A line that no rule, setting or plugin may restrict.
    pub must_match_no_rule: Option<String>,
    /// A result of up to this many characters does not have to be sent to curt.
    pub skip_length: Option<usize>,
}
