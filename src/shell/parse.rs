//! Parses a line into a [`Script`]. This is the only file that uses the parser library, rable.

use std::ops::Range;

use rable::{ListOperator, Node, NodeKind};

use super::script::{Pipeline, Redirect, Script, SimpleCommand, Word};

/// The maximum length of one argument on Linux, and so of a line for `sh -c`.
pub const MAX_LINE_BYTES: usize = 128 * 1024;
const MAX_COMMANDS: usize = 400;
/// rable's time is cubic in the depth of substitutions.
const MAX_DEPTH: usize = 24;
/// Quoted brackets can hide nesting depth, so the total of substitutions is limited too.
const MAX_SUBSTITUTIONS: usize = 64;
/// From each `{` rable scans the rest of the word, and at each byte all its quotes and expansions.
const MAX_BRACE_STEPS: usize = 1 << 30;
/// rable recurses without a limit in arithmetic, tests and `${`. Each level consumes a
/// non-alphanumeric byte, so a stack proportional to their count cannot overflow.
const STACK_BYTES_PER_SYMBOL: usize = if cfg!(debug_assertions) { 48 * 1024 } else { 8 * 1024 };
/// How much of the calling thread's stack the parser may use.
const CALLER_STACK_BYTES: usize = 1024 * 1024;

/// `None` if the line is not valid bash or is past the limits on size and nesting.
pub fn parse(line: &str) -> Option<Script> {
    if line.len() > MAX_LINE_BYTES || !is_within_nesting_limits(line) {
        return None;
    }
    // Blanks count too, because keywords nest without punctuation: `if if if`, `time time`.
    let symbols = line.bytes().filter(|byte| byte.is_ascii() && !byte.is_ascii_alphanumeric());
    let stack_bytes = symbols.count() * STACK_BYTES_PER_SYMBOL;
    if stack_bytes <= CALLER_STACK_BYTES {
        return build_script(line);
    }
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(stack_bytes + CALLER_STACK_BYTES);
        thread.spawn_scoped(scope, || build_script(line)).ok()?.join().ok()?
    })
}

fn is_within_nesting_limits(line: &str) -> bool {
    let (mut depth, mut substitutions, mut previous) = (0_usize, 0, 0);
    for byte in line.bytes() {
        match byte {
            b'(' | b'{' => depth += 1,
            b')' | b'}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        substitutions += usize::from(byte == b'(' && b"$<>".contains(&previous));
        if depth > MAX_DEPTH || substitutions > MAX_SUBSTITUTIONS {
            return false;
        }
        previous = byte;
    }
    let count = |symbols: &[u8]| line.bytes().filter(|byte| symbols.contains(byte)).count();
    (count(b"{") * count(b"$`\\'\"")).saturating_mul(line.len()) <= MAX_BRACE_STEPS
}

fn build_script(line: &str) -> Option<Script> {
    let nodes = rable::parse(line, false).ok()?;
    let mut builder = ScriptBuilder::new(line);
    let root_context = OutputContext { is_direct: true, is_printed: true, may_repeat: false };
    match nodes.as_slice() {
        [Node { kind: NodeKind::If { then_body, .. }, .. }]
            if super::guard::starts_with_guard(line) =>
        {
            builder.script.features.has_guard = true;
            builder.visit_node(then_body, root_context)?;
        }
        nodes => nodes.iter().try_for_each(|node| builder.visit_node(node, root_context))?,
    }
    Some(builder.script)
}

/// How the enclosing constructs affect a command's output.
#[derive(Clone, Copy)]
struct OutputContext {
    is_direct: bool,
    is_printed: bool,
    may_repeat: bool,
}

impl OutputContext {
    fn apply_redirects(mut self, redirects: &[Redirect]) -> Self {
        for redirect in redirects {
            self.is_printed &= *redirect != Redirect::StdoutHidden;
            self.is_direct &= !matches!(
                redirect,
                Redirect::StdoutHidden | Redirect::StdoutVisible | Redirect::Other
            );
        }
        self
    }
}

struct ScriptBuilder<'a> {
    line: &'a str,
    /// The byte offset of each character, as rable counts characters. `None` for ASCII.
    offsets: Option<Vec<usize>>,
    script: Script,
}

impl<'a> ScriptBuilder<'a> {
    fn new(line: &'a str) -> Self {
        let offsets =
            (!line.is_ascii()).then(|| line.char_indices().map(|(offset, _)| offset).collect());
        Self { line, offsets, script: Script::default() }
    }

    fn visit_node(&mut self, node: &Node, context: OutputContext) -> Option<()> {
        let loop_context = OutputContext { may_repeat: true, ..context };
        match &node.kind {
            NodeKind::Command { .. } => self.visit_pipeline(std::slice::from_ref(node), context),
            NodeKind::Pipeline { commands, .. } => self.visit_pipeline(commands, context),
            NodeKind::List { items } => items.iter().try_for_each(|item| {
                self.script.features.has_job |= item.operator == Some(ListOperator::Background);
                self.visit_node(&item.command, context)
            }),
            NodeKind::Empty | NodeKind::Comment { .. } => Some(()),
            NodeKind::Negation { pipeline } | NodeKind::Time { pipeline, .. } => {
                self.visit_compound([&**pipeline], &[], context)
            }
            NodeKind::Subshell { body, redirects } | NodeKind::BraceGroup { body, redirects } => {
                self.visit_compound([&**body], redirects, context)
            }
            NodeKind::If { condition, then_body, else_body, redirects } => {
                let parts = [&**condition, &**then_body].into_iter().chain(else_body.as_deref());
                self.visit_compound(parts, redirects, context)
            }
            NodeKind::Case { word, patterns, redirects } => {
                self.convert_word(word);
                self.visit_compound(
                    patterns.iter().filter_map(|arm| arm.body.as_ref()),
                    redirects,
                    context,
                )
            }
            NodeKind::While { condition, body, redirects }
            | NodeKind::Until { condition, body, redirects } => {
                self.visit_compound([&**condition, &**body], redirects, loop_context)
            }
            NodeKind::For { words, body, redirects, .. }
            | NodeKind::Select { words, body, redirects, .. } => {
                words.iter().flatten().for_each(|word| drop(self.convert_word(word)));
                self.visit_compound([&**body], redirects, loop_context)
            }
            NodeKind::ForArith { body, redirects, .. } => {
                self.visit_compound([&**body], redirects, loop_context)
            }
            NodeKind::Function { body, .. } => {
                self.script.features.has_function = true;
                self.visit_compound(
                    [&**body],
                    &[],
                    OutputContext { is_direct: false, ..loop_context },
                )
            }
            NodeKind::Coproc { command, .. } => {
                self.script.features.has_job = true;
                self.visit_compound(
                    [&**command],
                    &[],
                    OutputContext { is_direct: false, is_printed: false, ..context },
                )
            }
            NodeKind::ConditionalExpr { redirects, .. }
            | NodeKind::ArithmeticCommand { redirects, .. } => {
                self.visit_compound([], redirects, context)
            }
            _ => None,
        }
    }

    fn visit_compound<'n>(
        &mut self,
        parts: impl IntoIterator<Item = &'n Node>,
        redirects: &[Node],
        context: OutputContext,
    ) -> Option<()> {
        self.script.features.has_compound = true;
        let context = context.apply_redirects(&self.convert_redirects(redirects));
        parts.into_iter().try_for_each(|part| self.visit_node(part, context))
    }

    /// Appends each stage to every pipeline that began in an earlier element of `stages`.
    fn visit_pipeline(&mut self, stages: &[Node], context: OutputContext) -> Option<()> {
        let context =
            OutputContext { is_direct: context.is_direct && stages.len() == 1, ..context };
        let first_pipeline = self.script.pipelines.len();
        for (stage_index, stage) in stages.iter().enumerate() {
            let command = self.convert_command(stage, context);
            let index = command.is_some().then_some(self.script.commands.len());
            let is_printed = command.as_ref().map_or(context.is_printed, |command| {
                !command.words.is_empty() && context.apply_redirects(&command.redirects).is_printed
            });
            if stage_index == 0 && index.is_some() {
                self.script.pipelines.push(Pipeline {
                    stages: vec![],
                    is_printed,
                    may_repeat: context.may_repeat,
                });
            }
            for pipeline in &mut self.script.pipelines[first_pipeline..] {
                pipeline.stages.push(index);
                pipeline.is_printed = is_printed;
            }
            match command {
                Some(command) => self.script.commands.push(command),
                None => self.visit_node(stage, context)?,
            }
            if self.script.commands.len().max(stage_index) > MAX_COMMANDS {
                return None;
            }
        }
        Some(())
    }

    fn convert_command(&mut self, node: &Node, context: OutputContext) -> Option<SimpleCommand> {
        let NodeKind::Command { assignments, words, redirects } = &node.kind else { return None };
        let redirects = self.convert_redirects(redirects);
        Some(SimpleCommand {
            assignments: assignments.iter().map(|node| self.convert_word(node)).collect(),
            words: words.iter().map(|node| self.convert_word(node)).collect(),
            is_direct: context.apply_redirects(&redirects).is_direct,
            redirects,
        })
    }

    fn convert_word(&mut self, node: &Node) -> Word {
        let NodeKind::Word { value, parts, .. } = &node.kind else {
            return Word { text: String::new(), is_literal: false, span: None };
        };
        self.script.features.has_job |= value.starts_with(">(");
        let unquoted = parts.iter().all(is_literal).then(|| unquote_word(value)).flatten();
        self.script.features.has_expansion |=
            unquoted.is_none() && !parts.iter().all(is_literal_or_exit_status);
        let span = self.find_span(node.span.start, value);
        // rable gives no span for the words of a `for` or the target of a redirect.
        let find_unique_span = || {
            let start =
                self.line.find(value).filter(|&offset| Some(offset) == self.line.rfind(value))?;
            Some(start..start + value.len())
        };
        if super::invocation::may_call_curt(value)
            && unquoted.is_none()
            && let Some(span) = &span.clone().or_else(find_unique_span)
        {
            let expansions = parts.iter().filter(|part| !is_literal(part));
            expansions.take(MAX_SUBSTITUTIONS).for_each(|part| self.visit_substitution(part, span));
        }
        Word {
            is_literal: unquoted.is_some(),
            text: unquoted.unwrap_or_else(|| value.clone()),
            span,
        }
    }

    /// Records the commands of the substitution `part` in the word at `word_span`. rable's spans
    /// are relative to the substitution's start, which it does not report, so each opening is
    /// tried.
    fn visit_substitution(&mut self, part: &Node, word_span: &Range<usize>) {
        let (NodeKind::CommandSubstitution { command, .. }
        | NodeKind::ProcessSubstitution { command, .. }) = &part.kind
        else {
            return;
        };
        let text = &self.line[word_span.clone()];
        let is_opening = |offset: &usize| {
            text[*offset..].starts_with('`') || text[..*offset].ends_with(['$', '<', '>'])
        };
        let openings = text.match_indices(['(', '`']).map(|(offset, _)| offset).filter(is_opening);
        for offset in openings.take(MAX_SUBSTITUTIONS) {
            let mut inner = ScriptBuilder::new(&text[offset + 1..]);
            inner.visit_node(
                command,
                OutputContext { is_direct: false, is_printed: false, may_repeat: false },
            );
            let Script { mut commands, substituted_commands, .. } = inner.script;
            if commands.iter().flat_map(|command| &command.words).all(|word| word.span.is_some()) {
                commands.extend(substituted_commands);
                let words = commands.iter_mut().flat_map(|command| &mut command.words);
                for span in words.flat_map(|word| &mut word.span) {
                    *span = span.start + word_span.start + offset + 1
                        ..span.end + word_span.start + offset + 1;
                }
                self.script.substituted_commands.extend(commands);
            }
        }
    }

    fn find_span(&self, char_index: usize, text: &str) -> Option<Range<usize>> {
        let start =
            self.offsets.as_ref().map_or(Some(&char_index), |offsets| offsets.get(char_index))?;
        self.line.get(*start..)?.starts_with(text).then(|| *start..start + text.len())
    }

    fn convert_redirects(&mut self, nodes: &[Node]) -> Vec<Redirect> {
        nodes.iter().map(|node| self.convert_redirect(node)).collect()
    }

    fn convert_redirect(&mut self, node: &Node) -> Redirect {
        let NodeKind::Redirect { op, target, fd, varfd } = &node.kind else {
            self.script.features.has_heredoc = true;
            return Redirect::Input;
        };
        let target = self.convert_word(target).text;
        match (*fd, op.as_str(), target.as_str()) {
            _ if varfd.is_some() => Redirect::Other,
            (-1 | 0, "<" | "<<<", _) => Redirect::Input,
            (2, ">&", "1") => Redirect::StderrToStdout,
            (2, ">", "/dev/null") => Redirect::StderrToNull,
            (-1 | 1, ">&", "1" | "2") | (-1 | 1, ">" | ">>", "/dev/stdout" | "/dev/stderr") => {
                Redirect::StdoutVisible
            }
            (-1 | 1, op, _) if !op.starts_with('<') => Redirect::StdoutHidden,
            _ => Redirect::Other,
        }
    }
}

/// rable reports a substitution that it cannot parse as literal text.
fn is_literal(part: &Node) -> bool {
    matches!(&part.kind, NodeKind::WordLiteral { value }
        if !["$(", "<(", ">("].iter().any(|opening| value.starts_with(opening)))
}

fn is_literal_or_exit_status(part: &Node) -> bool {
    is_literal(part)
        || matches!(&part.kind, NodeKind::ParamExpansion { param, op: None, .. } if param == "?")
}

fn unquote_word(word: &str) -> Option<String> {
    if !word.contains(['\'', '"', '\\']) {
        return Some(word.to_owned());
    }
    let [text] = <[String; 1]>::try_from(shell_words::split(word).ok()?).ok()?;
    Some(text)
}
