//! Inserts `curt run` before each command of a line that matches a filter.

use super::edit::replace_ranges;
use super::guard;
use super::parse::parse;
use super::script::{Script, SimpleCommand, Word};
use crate::catalog::{Catalog, FilterChoice};

/// These may invalidate the guard's checks, by changing aliases, functions, descriptors or limits.
const SHELL_STATE_BUILTINS: &[&str] =
    &[".", "alias", "builtin", "enable", "eval", "exec", "hash", "source", "ulimit"];
/// Launchers that only a shell can run, or that would run the tool as another user.
const UNWRAPPABLE_LAUNCHERS: &[&str] = &["command", "doas", "nocorrect", "noglob", "sudo", "time"];
/// Variables that would change how curt itself starts, or where it keeps the raw output.
const CURT_AFFECTING_VARIABLES: &[&str] = &["DYLD_", "HOME=", "LD_", "TMPDIR=", "XDG_"];

pub struct Rewriter<'a> {
    /// The absolute path of the binary, as a shell word.
    pub binary_path: &'a str,
    /// Assignments to put before it, each followed by a space.
    pub variables: &'a str,
    pub catalog: &'a Catalog,
}

impl Rewriter<'_> {
    /// The guarded line. `script` is the parsed `line`. The error says why it stays as it is.
    pub fn rewrite_line(&self, line: &str, script: &Script) -> Result<String, &'static str> {
        let (mut ranges, mut tools, mut first_error) = (Vec::new(), Vec::new(), None);
        for (index, command) in script.commands.iter().enumerate() {
            let Some(choice) = self.catalog.choose_filter(&command.list_word_texts()) else {
                continue;
            };
            match self.find_insertion_point(command, &choice, index + 1 == script.commands.len()) {
                Ok((start, tool)) => {
                    ranges.push(start..start);
                    tools.extend((!tools.contains(&tool)).then_some(tool));
                }
                Err(reason) => first_error = first_error.or(Some(reason)),
            }
        }
        if ranges.is_empty() {
            return Err(first_error.unwrap_or("no command has a filter"));
        }
        check_rewritable(line, script)?;
        let rewritten_line =
            replace_ranges(line, &ranges, &format!("{}{} run ", self.variables, self.binary_path));
        let guarded = guard::wrap_in_guard(self.binary_path, &tools, &rewritten_line, line);
        // An unterminated heredoc or subscript would consume the rest of the guard.
        let may_be_open = script.features.has_heredoc || line.contains('[');
        if may_be_open
            && !parse(&guarded).is_some_and(|guarded_script| guarded_script.features.has_guard)
        {
            return Err("it leaves a heredoc or a bracket open");
        }
        Ok(guarded)
    }

    /// The offset at which to insert `curt run` in `command`, and the tool's name. The error says
    /// why the command cannot be wrapped.
    fn find_insertion_point<'c>(
        &self,
        command: &'c SimpleCommand,
        choice: &FilterChoice,
        is_last: bool,
    ) -> Result<(usize, &'c str), &'static str> {
        if choice.exact.is_some() {
            Err("the output stays exact")
        } else if !command.is_direct {
            Err("the output goes into a pipe or a file")
        } else if choice.is_interactive {
            Err("the command may watch, follow or ask")
        } else if choice.is_rewritable && !is_last && choice.detects_filters {
            Err("the command runs scripts, which may leave a server that prints later")
        } else {
            let can_run = |tool: &&Word| {
                choice.is_rewritable
                    && tool.is_literal
                    && is_safe_alias_operand(&tool.text)
                    && !UNWRAPPABLE_LAUNCHERS.contains(&&*tool.text)
            };
            let tool = command.words.first().filter(can_run);
            tool.and_then(|tool| Some((tool.span.as_ref()?.start, &*tool.text)))
                .ok_or("the command has to be started by the shell itself")
        }
    }
}

/// A regex, valid in JavaScript too, that matches every line which calls curt or may be rewritten:
/// one with a program of `catalog` that is not plainly followed by a pipe.
pub fn build_prefilter(catalog: &Catalog) -> String {
    let programs: Vec<_> =
        catalog.list_rewritable_programs().iter().map(|program| regex::escape(program)).collect();
    let (program, arguments) = (programs.join("|"), "(?:[^A-Za-z|][^|]*?)?");
    // After a quote, an escape or a comment sign, a later `|` may be text.
    format!(r#"curt|(?:^|[^A-Za-z])(?:{program}){arguments}(?:$|\|\||&&|[;\n'"\\#])"#)
}

/// Whether `name` needs no quotes after `alias`, and is neither an option nor a definition there.
fn is_safe_alias_operand(name: &str) -> bool {
    !name.is_empty()
        && !name.starts_with(['-', '+'])
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-./+".contains(&byte))
}

fn check_rewritable(line: &str, script: &Script) -> Result<(), &'static str> {
    let changes_shell_state = |command: &SimpleCommand| match command.list_word_texts()[..] {
        ["command", flag, ..] => !matches!(flag, "-v" | "-V"),
        [name, ..] => SHELL_STATE_BUILTINS.contains(&name) || !command.words[0].is_literal,
        [] => false,
    };
    if script.features.has_guard {
        Err("it is rewritten already")
    } else if script.disables_curt() {
        Err("it sets CURT=off")
    } else if script.features.has_job {
        Err("it starts a background job")
    } else if script.commands.iter().any(|command| command.get_name() == Some("sleep")) {
        Err("it waits, perhaps for the output of something that a tool leaves running")
    } else if script.features.has_function || script.commands.iter().any(changes_shell_state) {
        Err("it may change what a command's name means or where output goes")
    } else if script
        .has_assignment(|word| CURT_AFFECTING_VARIABLES.iter().any(|name| word.starts_with(name)))
    {
        Err("it sets a variable that would act on curt too")
    } else if line.ends_with('\\') || line.contains(|c: char| c.is_control() && !"\n\t".contains(c))
    {
        Err("it holds a control character or ends in a backslash")
    } else {
        Ok(())
    }
}
