//! What the rules may do to the lines of a section.

use crate::catalog::filter::Rule;
use crate::catalog::spec::Action;

pub struct Policy {
    /// False if there is no stored copy, or if `is_picked`.
    pub may_hide: bool,
    /// Whether the agent picked the lines with a pattern, and so asked for each of them.
    pub is_picked: bool,
    /// Whether filters are detected from the text. That may be wrong, so every change gets the marker.
    pub is_detected: bool,
    /// Whether commands of different kinds may have printed the lines.
    pub is_mixed: bool,
    /// False once `head` may have cut a command short, so that any line may be the next command's
    /// first. A line is then not hidden for the block or the state that it seems to continue.
    pub trusts_context: bool,
    /// Whether the lines may be from several runs of one tool.
    pub is_rerun: bool,
    /// Whether lines may hold file contents, as in a diff. Blank and repeated lines are then data.
    pub has_file_contents: bool,
}

impl Policy {
    /// The action that `rule` may take on its own line, or on a later line of its block.
    #[inline(always)]
    pub fn get_allowed_action(&self, rule: &Rule, is_own_line: bool) -> Action {
        use Action::*;
        let is_certain = self.trusts_context || (is_own_line && !rule.needs_state);
        let is_allowed = match rule.action {
            Path => true,
            _ if self.is_picked => false,
            Keep | Rewrite | Diagnostic | Place | Failure | Title => true,
            Trim => self.may_hide,
            Drop => is_certain,
            Count if self.is_rerun && rule.is_sum() => false,
            // The line that would end the heading may have been cut off.
            Heading if rule.block.is_some() && !self.trusts_context => false,
            Hide | Count | Once | Lead | Cue | Last | Leaf | Heading | Mention => {
                self.may_hide && is_certain
            }
        };
        if is_allowed { rule.action } else { Keep }
    }
}
