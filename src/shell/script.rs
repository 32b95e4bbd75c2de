//! A parsed line, independent of the parser library's types.

use std::ops::Range;

#[derive(Clone, Debug, PartialEq)]
pub struct Word {
    /// The word without its quoting, or its source text if it holds an expansion.
    pub text: String,
    /// Whether it holds no parameter, command, arithmetic or brace expansion.
    pub is_literal: bool,
    /// Its bytes in the line, where the parser's span matched the text there.
    pub span: Option<Range<usize>>,
}

impl Word {
    /// The word as it was typed.
    pub fn get_source<'a>(&self, line: &'a str) -> Option<&'a str> {
        line.get(self.span.clone()?)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Redirect {
    /// `2>&1`
    StderrToStdout,
    /// `2>/dev/null`
    StderrToNull,
    /// `>&2`, `>/dev/stderr` and the like: the agent still sees the output.
    StdoutVisible,
    /// stdout goes to a file or is closed.
    StdoutHidden,
    /// `<`, `<<` and `<<<`
    Input,
    Other,
}

/// A simple command outside any substitution.
#[derive(Clone, Debug, PartialEq)]
pub struct SimpleCommand {
    pub assignments: Vec<Word>,
    pub words: Vec<Word>,
    pub redirects: Vec<Redirect>,
    /// Whether its output goes only to the agent, with no pipe, redirect or function at any nesting
    /// level.
    pub is_direct: bool,
}

impl SimpleCommand {
    pub fn list_word_texts(&self) -> Vec<&str> {
        self.words.iter().map(|word| word.text.as_str()).collect()
    }

    pub fn get_name(&self) -> Option<&str> {
        self.words.first().map(|word| word.text.as_str())
    }

    /// The `NAME=value` words that it sets, as a prefix, through `env` or by `export`.
    pub fn list_assignments(&self) -> impl Iterator<Item = &str> {
        let has_assignment_operands = matches!(self.get_name(), Some("env" | "export" | "local"));
        let arguments = if has_assignment_operands { self.words.as_slice() } else { &[] };
        self.assignments.iter().chain(arguments).map(|word| word.text.as_str())
    }
}

/// A pipeline outside any substitution. Groups, conditionals and loops are flattened. When such a
/// compound is piped, the later stages are appended to each pipeline inside it.
#[derive(Clone, Debug, PartialEq)]
pub struct Pipeline {
    /// Indices into [`Script::commands`]; `None` is a compound that reads from the pipe.
    pub stages: Vec<Option<usize>>,
    /// False when the last stage's stdout goes to a file, so that only errors can show.
    pub is_printed: bool,
    /// Whether it is in a loop or a function, and so may run any number of times.
    pub may_repeat: bool,
}

/// The constructs that a line uses somewhere.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SyntaxFeatures {
    /// A background job: `&`, `coproc` or `>(...)`.
    pub has_job: bool,
    pub has_function: bool,
    pub has_heredoc: bool,
    /// A word or a redirect's target that expands to something other than `$?`.
    pub has_expansion: bool,
    /// Anything beyond simple commands joined by `&&`, `||`, `;`, newlines and pipes.
    pub has_compound: bool,
    /// curt's own guard. Only its `then` branch is described.
    pub has_guard: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Script {
    /// In source order.
    pub commands: Vec<SimpleCommand>,
    /// The commands inside those substitutions that mention curt.
    pub substituted_commands: Vec<SimpleCommand>,
    pub pipelines: Vec<Pipeline>,
    pub features: SyntaxFeatures,
}

impl Script {
    pub fn list_stages(&self, pipeline: &Pipeline) -> impl Iterator<Item = Option<&SimpleCommand>> {
        pipeline.stages.iter().map(|index| index.map(|index| &self.commands[index]))
    }

    /// The command that each printing pipeline starts with.
    pub fn list_output_sources(&self) -> impl Iterator<Item = &SimpleCommand> {
        let printing = self.pipelines.iter().filter(|pipeline| pipeline.is_printed);
        printing.filter_map(|pipeline| self.list_stages(pipeline).next()?)
    }

    /// Whether the line has a `NAME=value` assignment that satisfies `predicate`.
    pub fn has_assignment(&self, predicate: impl Fn(&str) -> bool) -> bool {
        self.commands.iter().flat_map(SimpleCommand::list_assignments).any(predicate)
    }

    pub fn disables_curt(&self) -> bool {
        self.has_assignment(|word| word == "CURT=off")
    }
}
