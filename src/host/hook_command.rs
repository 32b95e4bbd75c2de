//! Builds and parses the commands by which a host starts `curt hook`.

use std::fmt;

use serde_json::Value;

use super::location::{BinaryLocation, INSTALL_DIRECTORIES};
use crate::platform::{self, IS_WINDOWS};
use crate::shell::invocation::is_curt;

/// The default value of `--host`.
pub const DEFAULT_HOST_NAME: &str = "claude";
const SHELL_ARGV: [&str; 2] = ["/bin/sh", "-c"];
/// Holds the host's process id if the host is not curt's parent.
const CLIENT_VARIABLE: &str = "CURT_CLIENT";
/// The prefix of the `PATH` search in a command for `sh`.
const SEARCH_PREFIX: &str = "PATH=";
/// The text around a line for `sh` that makes it valid PowerShell too. `sh` reads the backquotes as
/// an empty substitution, and `#>` as the start of a comment. PowerShell reads `<#` to `#>` as a
/// comment, and runs the rest.
const PORTABLE_PREFIX: &str = "echo `# <#` >/dev/null; ";
const POWERSHELL_SEPARATOR: &str = "; exit 0 #> >$null; ";

/// A line for `sh`, or else a program and its arguments, which the host starts with no shell.
#[derive(Clone, Debug, PartialEq)]
pub struct HookCommand {
    pub command: String,
    /// Empty if `command` is a line for `sh`.
    pub args: Vec<String>,
}

impl HookCommand {
    /// The hook for this system. `args` follow `curt` and need no quoting.
    pub fn for_current_system(location: &BinaryLocation, args: &[&str]) -> Self {
        if IS_WINDOWS { Self::for_exec(location, args) } else { Self::for_sh(location, args) }
    }

    /// A line that succeeds in `sh` and in PowerShell, with or without curt. A project's settings
    /// also reach other systems and other agents, and Copilot CLI denies a call whose hook fails.
    pub fn for_any_shell(location: &BinaryLocation, args: &[&str]) -> Self {
        // A path is in single quotes if it has these characters, which would end the comment.
        let sh_line = Self::for_sh(location, args).command.replace("#>", "#''>");
        let powershell_line =
            format!("try {{ curt {} 2>$null }} catch {{}}; exit 0", args.join(" "));
        let command = [PORTABLE_PREFIX, &sh_line, POWERSHELL_SEPARATOR, &powershell_line].concat();
        Self { command, args: Vec::new() }
    }

    /// The part that `sh` runs, if the command is in the form that `for_any_shell` writes.
    pub fn get_sh_line(&self) -> Option<&str> {
        Some(self.command.strip_prefix(PORTABLE_PREFIX)?.split_once(POWERSHELL_SEPARATOR)?.0)
    }

    /// The commands for a bridge, in fallback order.
    pub fn for_bridge(location: &BinaryLocation, args: &[&str]) -> Vec<Self> {
        let search = if IS_WINDOWS { &BinaryLocation::default() } else { location };
        vec![Self::for_exec(location, args), Self::for_current_system(search, args)]
    }

    pub fn for_exec(location: &BinaryLocation, args: &[&str]) -> Self {
        let command = location.binary.as_deref().unwrap_or("curt").to_owned();
        Self { command, args: args.iter().map(|&arg| arg.to_owned()).collect() }
    }

    /// A line that runs `location.binary`, or else searches for curt, and is silent if it finds
    /// none.
    pub fn for_sh(location: &BinaryLocation, args: &[&str]) -> Self {
        let words = args.join(" ");
        // If the binary exists, this needs only builtins, and the shell `exec`s curt.
        let exec_clause = location.binary.as_deref().map(shell_words::quote);
        let exec_clause =
            exec_clause.map(|curt| format!("[ ! -x {curt} ] || exec {curt} {words}; "));
        let launcher = location.launcher.as_deref().map(shell_words::quote);
        // A shim for an uninstalled version fails, which must not fail the call.
        let command = format!(
            "{}{SEARCH_PREFIX}{}\"$PATH\":{} {CLIENT_VARIABLE}=$PPID curt {words} 2>/dev/null || :",
            exec_clause.unwrap_or_default(),
            launcher.map(|directory| directory + ":").unwrap_or_default(),
            INSTALL_DIRECTORIES.join(":"),
        );
        Self { command, args: Vec::new() }
    }

    /// Reads a `hook` entry of a host's settings. Copilot uses the keys `bash` and `exec`.
    pub fn from_settings(hook: &Value) -> Option<Self> {
        let command = ["command", "bash", "exec"].iter().find_map(|key| hook[key].as_str())?;
        let args = hook["args"].as_array().into_iter().flatten().filter_map(Value::as_str);
        Some(Self { command: command.to_owned(), args: args.map(str::to_owned).collect() })
    }

    /// The inverse of `to_argv`.
    pub fn from_argv(words: &[String]) -> Option<Self> {
        let (command, args) = match words {
            [shell, _, line] if shell == SHELL_ARGV[0] => (line, &[][..]),
            words => words.split_first()?,
        };
        Some(Self { command: command.clone(), args: args.to_vec() })
    }

    /// The program and its arguments.
    pub fn to_argv(&self) -> Vec<&str> {
        let shell = SHELL_ARGV.into_iter().filter(|_| self.args.is_empty());
        shell.chain([&self.command].into_iter().chain(&self.args).map(String::as_str)).collect()
    }

    /// Whether the command searches for curt if its binary is missing or not specified.
    pub fn has_path_search(&self) -> bool {
        self.command.contains(CLIENT_VARIABLE)
            || self.parse_location().is_some_and(|location| location.binary.is_none())
    }

    /// Splits off a trailing comment that starts with `prefix`. Without a shell, it is the last
    /// argument.
    pub fn split_comment(mut self, prefix: &str) -> (Self, Option<String>) {
        let comment = match self.command.rfind(&format!(" {prefix}")) {
            Some(offset) => Some(self.command.split_off(offset).trim_start().to_owned()),
            None => self.args.pop_if(|last| last.starts_with(prefix)),
        };
        (self, comment)
    }

    pub fn with_comment(mut self, comment: Option<String>) -> Self {
        match comment {
            Some(comment) if self.args.is_empty() => self.command += &format!(" {comment}"),
            comment => self.args.extend(comment),
        }
        self
    }

    /// The location of curt, if the command does nothing but call `curt hook`. `None` for a user's
    /// script that also runs other commands.
    pub fn parse_location(&self) -> Option<BinaryLocation> {
        let get_binary =
            |program: &str| Some(program.to_owned()).filter(|program| program != "curt");
        let to_location = |program| BinaryLocation { binary: get_binary(program), launcher: None };
        let command = self.get_sh_line().unwrap_or(&self.command);
        if !self.args.is_empty() {
            let args: Vec<_> = self.args.iter().map(String::as_str).collect();
            return (command.contains("curt") && is_hook_invocation(&args))
                .then(|| to_location(command));
        } else if !command.contains(" hook") {
            return None;
        }
        let (first_clause, search) = match command.rsplit_once(&format!("; {SEARCH_PREFIX}")) {
            Some((first_clause, search)) => (first_clause, Some(search)),
            None => {
                command.strip_prefix(SEARCH_PREFIX).map_or((command, None), |rest| ("", Some(rest)))
            }
        };
        let first_clause = shell_words::split(first_clause).ok()?;
        let mut location = match &first_clause.iter().map(String::as_str).collect::<Vec<_>>()[..] {
            [] if search.is_some() => BinaryLocation::default(),
            ["[", "!", "-x", tested_path, "]", "||", "exec", program, args @ ..]
                if tested_path == program
                    && program.contains("curt")
                    && is_hook_invocation(args) =>
            {
                to_location(program)
            }
            // The first pattern is the form that version 0.1.0 wrote for a bare name.
            ["!", "command", "-v", "curt", _, "||", "exec", program, args @ ..]
            | [program, args @ ..]
                if is_curt(program) && is_hook_invocation(args) =>
            {
                to_location(program)
            }
            _ => return None,
        };
        if let Some(search) = search {
            let words = shell_words::split(search).ok()?;
            let words: Vec<_> = words.iter().map(String::as_str).collect();
            let [path, _, "curt", ref args @ .., "2>/dev/null", "||", ":"] = words[..] else {
                return None;
            };
            is_hook_invocation(args).then_some(())?;
            location.launcher =
                path.rsplit_once(":$PATH").map(|(directory, _)| directory.to_owned());
        }
        Some(location)
    }
}

impl fmt::Display for HookCommand {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.command)?;
        self.args.iter().try_for_each(|arg| write!(out, " {arg}"))
    }
}

fn is_hook_invocation(args: &[&str]) -> bool {
    matches!(args, ["hook", rest @ ..] if parse_host_name(rest).is_some())
}

/// The host name in `words`, the arguments after `curt hook`.
pub fn parse_host_name<'a>(words: &[&'a str]) -> Option<&'a str> {
    match words {
        [rest @ .., comment] if comment.starts_with('#') => parse_host_name(rest),
        [] => Some(DEFAULT_HOST_NAME),
        ["--host", name] => Some(name),
        [flag] => flag.strip_prefix("--host="),
        _ => None,
    }
}

/// The process id of the host that started this hook.
pub fn get_client_pid() -> Option<u32> {
    let from_variable = std::env::var(CLIENT_VARIABLE).ok().and_then(|pid| pid.parse().ok());
    from_variable.or_else(platform::get_parent_id)
}
