//! Agents that call curt: their events, limits and settings.

pub mod bridge;
pub mod claude;
pub mod cline;
pub mod codex;
pub mod copilot;
pub mod definition;
pub mod discovery;
pub mod gemini;
pub mod hook_command;
pub mod location;
pub mod managed;
pub mod opencode;
pub mod pi;
pub mod plugins;
pub mod qwen;
pub mod registration;
pub mod registry;
pub mod replacement;
pub mod result;
pub mod self_test;
pub mod trust_notice;

use std::path::Path;

use crate::config::{self, Config};
use crate::project::Project;
use crate::shell::{self, Rewriter, Script};

/// The configuration and callbacks that a host's adapter needs.
pub struct HookContext {
    pub config: Config,
    /// The absolute path of this binary, as a shell word.
    pub binary_path: String,
    /// Distinguishes a subcommand, as in `curt show`, from a tool, as in `curt git`.
    pub is_subcommand: fn(&str) -> bool,
    /// Updates the installation for the given project to this binary, and returns a warning for the
    /// user.
    pub refresh_install: fn(&Path) -> Option<String>,
}

impl HookContext {
    /// The guarded line, with `variables` set for curt. `script` is the parsed `line`. The error
    /// says why the line stays as it is.
    pub fn rewrite_line(
        &self,
        line: &str,
        script: &Script,
        cwd: &Path,
        variables: &str,
    ) -> Result<String, &'static str> {
        let Project { config, catalog, .. } = &Project::load(cwd, &self.config);
        if !config.rewrite {
            return Err("`rewrite` is off in curt's config");
        }
        Rewriter { binary_path: &self.binary_path, variables, catalog }.rewrite_line(line, script)
    }

    /// `line` without `curt` before its tools, or `None` if it has no such prefix.
    pub fn strip_curt_prefixes(&self, line: &str) -> Option<String> {
        let script = shell::invocation::may_call_curt(line).then(|| shell::parse(line))??;
        shell::invocation::strip_curt_prefixes(line, &script, self.is_subcommand)
    }

    /// Shell code that gives the next command this process's config and state directories.
    pub fn format_directories_assignment(&self) -> String {
        let assign = |directories| {
            format!("{}={} ", config::DIRECTORIES_VARIABLE, shell_words::quote(directories))
        };
        config::join_directories().as_deref().map(assign).unwrap_or_default()
    }
}
