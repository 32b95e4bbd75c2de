//! From a shell line to what may be done with each part of its output.

use crate::catalog::command::{Command, describe_format_request, matches_glob};
use crate::catalog::{Catalog, FilterChoice};
use crate::shell::{self, Pipeline, Script, Word};

use super::text;

/// Programs that print nothing but their errors, or a word or two.
const QUIET_PROGRAMS: &[&str] = &[
    ".", ":", "[", "[[", "break", "cd", "chmod", "continue", "cp", "date", "echo", "exit",
    "export", "false", "kill", "ln", "mkdir", "mv", "pkill", "popd", "printf", "pushd", "pwd",
    "read", "rm", "rmdir", "set", "sleep", "source", "test", "touch", "trap", "true", "unset",
    "wait", "which",
];

/// Programs that print what files hold.
const FILE_READER_PROGRAMS: &[&str] = &[
    "awk", "base64", "bat", "batcat", "bzcat", "cat", "column", "comm", "cut", "dd", "expand",
    "fmt", "fold", "gawk", "gunzip", "head", "hexdump", "iconv", "jq", "less", "more", "nl", "od",
    "paste", "perl", "pr", "rev", "sed", "sort", "strings", "tac", "tail", "tee", "tr", "uniq",
    "xmllint", "xxd", "xzcat", "yq", "zcat",
];

pub const INTERPRETERS: &[&str] = &[
    "Rscript", "bash", "bun", "lua", "node", "php", "python", "ruby", "sh", "ts-node", "tsx", "zsh",
];

/// Programs that pass on some of their input's lines unchanged.
const LINE_FILTER_PROGRAMS: &[&str] =
    &["cat", "head", "less", "more", "sort", "tail", "tee", "uniq"];
const SEARCH_PROGRAMS: &[&str] = &[
    "ack", "ag", "bzgrep", "egrep", "fgrep", "grep", "rg", "ugrep", "xzgrep", "zegrep", "zfgrep",
    "zgrep", "zstdgrep",
];
/// Programs that run a command from their arguments.
const RELAY_PROGRAMS: &[&str] =
    &["bash", "docker", "kubectl", "podman", "sh", "ssh", "tar", "wsl", "zsh"];

/// Commands whose exit status 1 is an answer, which the host does not count as a failure.
pub const NON_ERROR_EXIT_COMMANDS: &[&str] =
    &["[", "diff", "egrep", "fgrep", "find", "git diff", "git grep", "grep", "rg", "test"];

const MAX_ROUND_LABEL_BYTES: usize = 300;

/// The output up to the next label.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Part {
    /// The line, printed by a literal `echo`, at which the part starts.
    pub label: Vec<u8>,
    /// Why not a byte may change, as when it may hold file contents or a requested format.
    pub exact: Option<String>,
    pub filters: Vec<String>,
    /// It may hold the output of a program that no filter serves. These are the first one's words.
    pub unknown: Option<Vec<String>>,
    /// It may hold the output of a script, which may be one that the agent wrote.
    pub is_script: bool,
    /// Its lines were picked by a pattern, so each was asked for.
    pub is_picked: bool,
    /// The words of each of its commands.
    pub commands: Vec<Vec<String>>,
    /// After how many lines its last command may be cut off, in the middle of anything.
    min_cut_line: Option<u64>,
    /// After how many lines such a cut may have another command's output right behind it.
    pub first_uncertain_line: Option<u64>,
    /// It may hold more than one run of the same tool.
    pub is_rerun: bool,
    /// Globs for the lines that an `echo` with a variable, or one in a loop, prints.
    pub round_labels: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Plan {
    pub parts: Vec<Part>,
    /// Whether exit status 1 means "none found" or "they differ".
    has_non_error_exit: bool,
}

impl Part {
    /// Whether a filter or a recogniser may change it.
    pub fn may_change(&self) -> bool {
        self.exact.is_none() && (self.unknown.is_some() || !self.filters.is_empty())
    }

    /// Whether `line` is a label that starts another command, or another round of a loop.
    #[inline]
    pub fn starts_round(&self, line: &[u8]) -> bool {
        !self.round_labels.is_empty()
            && line.len() <= MAX_ROUND_LABEL_BYTES
            && self.round_labels.iter().any(|pattern| matches_glob(pattern, line))
    }

    fn merge(&mut self, other: Part) {
        self.round_labels.extend(other.round_labels);
        self.exact = self.exact.take().or(other.exact);
        self.is_rerun |= other.is_rerun || (self.unknown.is_some() && other.unknown.is_some());
        self.unknown = self.unknown.take().or(other.unknown);
        self.is_script |= other.is_script;
        self.is_picked |= other.is_picked;
        self.commands.extend(other.commands);
        self.first_uncertain_line =
            [self.first_uncertain_line, self.min_cut_line, other.first_uncertain_line]
                .into_iter()
                .flatten()
                .min();
        self.min_cut_line = other.min_cut_line;
        for filter in other.filters {
            if self.filters.contains(&filter) {
                self.is_rerun = true;
            } else {
                self.filters.push(filter);
            }
        }
    }

    fn exact(reason: impl Into<String>) -> Self {
        Self { exact: Some(reason.into()), ..Self::default() }
    }

    fn unknown() -> Self {
        Self { unknown: Some(Vec::new()), ..Self::default() }
    }

    fn from_command(words: &[&str], catalog: &Catalog) -> Self {
        let Some(command) = Command::unwrap_launchers(words).last() else { return Self::unknown() };
        let commands = vec![words.iter().map(|&word| word.to_owned()).collect()];
        match catalog.choose_filter(words) {
            _ if command.args == ["--version"] => Self::default(),
            Some(FilterChoice { exact: Some(reason), .. }) => Self::exact(reason),
            Some(FilterChoice { filter, .. }) => {
                // A user's filter for a script knows some of its lines, and the rest are results.
                let is_script =
                    runs_script(&command) && catalog.find_custom_file(&filter).is_some();
                Self { filters: vec![filter], commands, is_script, ..Self::default() }
            }
            None if QUIET_PROGRAMS.contains(&command.program) || edits_in_place(&command) => {
                Self::default()
            }
            None => match catalog.find_exclusion(words).or_else(|| find_exact_reason(&command)) {
                Some(reason) => Self::exact(reason),
                None => {
                    let (unknown, is_script) = (commands.first().cloned(), runs_script(&command));
                    Self {
                        unknown,
                        commands,
                        is_script,
                        is_picked: is_search(&command),
                        ..Self::default()
                    }
                }
            },
        }
    }

    pub fn from_pipeline(pipeline: &Pipeline, script: &Script, catalog: &Catalog) -> Self {
        let mut part = Self::default();
        for (index, stage) in script.list_stages(pipeline).enumerate() {
            let words = stage.map(shell::SimpleCommand::list_word_texts).unwrap_or_default();
            let command = Command::unwrap_launchers(&words).last();
            let reads_pipe = index > 0 && command.is_some_and(|command| !command.is_remote);
            match command {
                Some(command) if reads_pipe && is_line_filter(&command) => {
                    part.commands.push(vec![command.program.into()]);
                    // One pattern picks lines as `grep` does.
                    part.is_picked |= parse_sed_address(&command)
                        .is_some_and(|address| address.starts_with('/') && !address.contains("/,"));
                    part.min_cut_line =
                        find_min_cut_line(&command).or(part.min_cut_line.map(|_| 0));
                }
                Some(command) if reads_pipe && SEARCH_PROGRAMS.contains(&command.program) => {
                    part.is_picked |= !command.has_argument("-v");
                }
                // Whatever a program makes of file contents may still be file contents.
                _ if part.exact.is_some() => {}
                Some(command) if ["echo", "printf"].contains(&command.program) => {
                    part =
                        Self::from_echo(stage.map_or(&[], |stage| &stage.words), script, catalog);
                }
                _ => part = Self::from_command(&words, catalog),
            }
            let assignments = stage.iter().flat_map(|stage| &stage.assignments);
            if assignments.into_iter().any(|word| word.text == "CURT=off") {
                part.exact = Some("it sets CURT=off".into());
            }
        }
        part.round_labels.extend(find_round_label(pipeline, script));
        part.is_rerun = pipeline.may_repeat && part.may_change();
        part.first_uncertain_line = part.min_cut_line.filter(|_| pipeline.may_repeat);
        part
    }

    /// What `echo "$(cat notes.md)"` prints is what the substitution did, also by way of a variable.
    fn from_echo(words: &[Word], script: &Script, catalog: &Catalog) -> Self {
        let expanded = || words.iter().filter(|word| !word.is_literal).map(|word| &word.text[..]);
        let is_used = |name: &str| {
            expanded().any(|word| {
                word.contains(&format!("${name}")) || word.contains(&format!("${{{name}"))
            })
        };
        let assigned = script.commands.iter().flat_map(shell::SimpleCommand::list_assignments);
        let values =
            assigned.filter_map(|word| word.split_once('=')).filter(|(name, _)| is_used(name));
        let mut is_exact = false;
        for inner in expanded().chain(values.map(|(_, value)| value)).flat_map(find_substitutions) {
            let reads_file = inner.trim_start().starts_with('<');
            is_exact |= reads_file || Plan::from_line(inner, catalog).has_exact();
        }
        // `while read line; do echo "$line"; done < notes.md`
        let reads = script.commands.iter().filter(|command| command.get_name() == Some("read"));
        is_exact |= reads.flat_map(|read| &read.words[1..]).any(|name| is_used(&name.text));
        if is_exact { Self::exact("what it echoes may be from a file") } else { Self::default() }
    }
}

/// The commands between `$(` and its `)`, or between backticks, in a word.
fn find_substitutions(word: &str) -> Vec<&str> {
    let mut all: Vec<&str> = word.split('`').skip(1).step_by(2).collect();
    let mut rest = word;
    while let Some((_, inner)) = rest.split_once("$(") {
        let mut depth = 1;
        let end = inner.find(|character| {
            depth += i32::from(character == '(') - i32::from(character == ')');
            depth == 0
        });
        // `$((` opens arithmetic.
        all.extend(inner.get(..end.unwrap_or(inner.len())).filter(|inner| !inner.starts_with('(')));
        rest = &inner[end.unwrap_or(inner.len())..];
    }
    all
}

fn is_line_filter(command: &Command) -> bool {
    LINE_FILTER_PROGRAMS.contains(&command.program) || parse_sed_address(command).is_some()
}

/// The address of a `sed -n` that only prints some lines, such as `10,50` or `/FAIL/,$`.
fn parse_sed_address<'a>(command: &Command<'a>) -> Option<&'a str> {
    let ("sed", ["-n", script]) = (command.program, command.args) else { return None };
    // Between two slashes stands a pattern, and outside them only numbers and operators may.
    let is_range = |part: &str| part.bytes().all(|byte| b"0123456789,;$p+".contains(&byte));
    script.strip_suffix('p').filter(|address| address.split('/').step_by(2).all(is_range))
}

/// The least number of lines that a line filter passes on before it leaves out the end of its input.
fn find_min_cut_line(command: &Command) -> Option<u64> {
    match (command.program, command.args) {
        ("head", []) => Some(10),
        ("head", ["-n", count]) => count.parse().ok().or(Some(0)),
        ("head", [count]) => count.trim_start_matches(['-', 'n']).parse().ok().or(Some(0)),
        ("head" | "sed", _) => Some(0),
        _ => None,
    }
}

fn runs_script(command: &Command) -> bool {
    INTERPRETERS.contains(&command.program)
        || [".sh", ".py", ".js", ".mjs", ".ts", ".rb", ".pl"]
            .iter()
            .any(|end| command.program.ends_with(end))
}

fn edits_in_place(command: &Command) -> bool {
    ["sed", "perl"].contains(&command.program)
        && ["-i*", "-pi*", "-Ei*", "--in-place"].iter().any(|flag| command.has_argument(flag))
}

/// Why the output of a command with no filter was asked for as it is, if it was.
fn find_exact_reason(command: &Command) -> Option<String> {
    let program = command.program;
    match command.find_explicit_format_flag() {
        Some(flag) => Some(describe_format_request(flag)),
        None if shell::invocation::is_curt(program) => Some("it is curt's own output".into()),
        None => prints_file(command).then(|| format!("what `{program}` prints may be from a file")),
    }
}

/// The words in a command's arguments, which may be a shell line.
fn split_arguments<'a>(command: &Command<'a>) -> impl Iterator<Item = &'a str> {
    command.args.iter().flat_map(|argument| argument.split([' ', ';', '\n', '&', '(', '|']))
}

/// Whether the command picks lines with a pattern, here or through `ssh`, `kubectl exec` or `sh -c`.
fn is_search(command: &Command) -> bool {
    SEARCH_PROGRAMS.contains(&command.program)
        || (RELAY_PROGRAMS.contains(&command.program)
            && split_arguments(command).any(|word| SEARCH_PROGRAMS.contains(&word)))
}

/// Whether the command prints a file, here or through `ssh`, `kubectl exec` or `sh -c`.
fn prints_file(command: &Command) -> bool {
    let is_windows_shell = ["cmd", "powershell", "pwsh"].contains(&command.program);
    let mut inner = split_arguments(command);
    let readers = ["cat", "head", "jq", "sed", "tail", "-O", "-xOf", "-xzOf"];
    FILE_READER_PROGRAMS.contains(&command.program)
        || ["git cat-file", "unzip -p", "unzip -c"]
            .iter()
            .any(|entry| command.match_entry(entry).is_some())
        || (RELAY_PROGRAMS.contains(&command.program) && inner.any(|word| readers.contains(&word)))
        || (is_windows_shell && inner.any(shell::powershell::is_file_reader))
}

/// The line that a literal `echo` prints, if it is sure to print it as typed.
pub fn find_label(pipeline: &Pipeline, script: &Script) -> Option<Vec<u8>> {
    let command = script.list_stages(pipeline).next()?.filter(|_| pipeline.stages.len() == 1)?;
    let text = match &command.list_word_texts()[..] {
        ["echo", "-e", rest @ ..] | ["echo", rest @ ..] if rest.first() != Some(&"-n") => {
            rest.join(" ")
        }
        ["printf", text] if !text.contains('%') && text.ends_with("\\n") => (*text).to_owned(),
        _ => return None,
    };
    // Whether `\n` is expanded depends on the shell. Where it is not, the label is never found.
    let line =
        text.split("\\n").flat_map(str::lines).filter(|line| !line.trim().is_empty()).last()?;
    let is_literal = command.words.iter().all(|word| word.is_literal);
    (is_literal && !pipeline.may_repeat).then(|| line.as_bytes().to_vec())
}

/// A glob for the line that an `echo` prints, if that starts or ends with fixed text.
fn find_round_label(pipeline: &Pipeline, script: &Script) -> Option<String> {
    let command = script.list_stages(pipeline).next()?.filter(|_| pipeline.stages.len() == 1)?;
    let ["echo", arguments @ ..] = &command.list_word_texts()[..] else { return None };
    let text = arguments.strip_prefix(&["-e"]).unwrap_or(arguments).join(" ").replace('"', "");
    let line = text.split("\\n").filter(|line| !line.trim().is_empty()).last()?;
    // Everything from the first expansion to the end of the last one is variable.
    let Some(start) = line.find(['$', '`', '*']) else { return Some(line.to_owned()) };
    let last = &line[line.rfind(['$', '`', '*', ')', '}'])? + 1..];
    let (prefix, suffix) = (
        &line[..start],
        last.trim_start_matches(|character: char| character.is_alphanumeric() || character == '_'),
    );
    (prefix.trim().len() + suffix.trim().len() >= 2).then(|| format!("{prefix}*{suffix}"))
}

impl Plan {
    fn from_part(part: Part) -> Self {
        Self { parts: vec![part], has_non_error_exit: false }
    }

    /// For text of unknown origin.
    pub fn unknown() -> Self {
        Self::from_part(Part::unknown())
    }

    pub fn exact() -> Self {
        Self::from_part(Part::exact("curt has no plan for it"))
    }

    pub fn from_filter(name: &str) -> Self {
        Self::from_part(Part { filters: vec![name.to_owned()], ..Part::default() })
    }

    pub fn from_command(words: &[&str], catalog: &Catalog) -> Self {
        Self {
            has_non_error_exit: has_non_error_exit(words),
            ..Self::from_part(Part::from_command(words, catalog))
        }
    }

    pub fn from_line(line: &str, catalog: &Catalog) -> Self {
        let Some(script) = shell::parse(line) else { return Self::exact() };
        let mut plan = Self::from_part(Part::default());
        for pipeline in script.pipelines.iter().filter(|pipeline| pipeline.is_printed) {
            let last = script.list_stages(pipeline).last().flatten();
            plan.has_non_error_exit =
                last.is_some_and(|last| has_non_error_exit(&last.list_word_texts()));
            if let Some(label) = find_label(pipeline, &script) {
                plan.parts.push(Part { label, ..Part::default() });
            } else {
                let index = plan.parts.len() - 1;
                plan.parts[index].merge(Part::from_pipeline(pipeline, &script, catalog));
            }
        }
        plan
    }

    /// Whether no part of the output may change.
    pub fn is_exact(&self) -> bool {
        !self.parts.iter().any(Part::may_change)
    }

    /// Whether all of the output was asked for as it is.
    pub fn is_requested(&self) -> bool {
        self.is_exact() && self.has_exact()
    }

    pub fn has_exact(&self) -> bool {
        self.parts.iter().any(|part| part.exact.is_some())
    }

    /// Whether the exit status is that of the only command.
    pub fn is_single_command(&self) -> bool {
        matches!(&self.parts[..], [part] if part.commands.len() == 1 && !part.is_picked && !part.is_rerun)
    }

    /// Whether the host would show this exit status as a failure.
    pub fn is_failure_status(&self, exit: Option<i32>) -> bool {
        exit.is_some_and(|exit| exit != 0 && !(exit == 1 && self.has_non_error_exit))
    }

    /// Keeps the labels that `output` holds exactly as often as the line prints them. Any other
    /// was skipped, or stands in a file too, and so marks no boundary that can be trusted.
    pub fn confirm_labels(&mut self, output: &[u8]) {
        let labels: Vec<Vec<u8>> = self.parts.iter().map(|part| part.label.clone()).collect();
        let mut parts: Vec<Part> = Vec::new();
        for part in self.parts.drain(..) {
            let printed = labels.iter().filter(|label| **label == part.label).count();
            let found = || text::split_lines(output).filter(|line| *line == part.label).count();
            match parts.last_mut() {
                Some(last) if printed != found() => last.merge(part),
                _ => parts.push(part),
            }
        }
        self.parts = parts;
    }
}

fn has_non_error_exit(words: &[&str]) -> bool {
    let command = Command::unwrap_launchers(words).next();
    command.is_some_and(|command| {
        NON_ERROR_EXIT_COMMANDS.iter().any(|entry| command.match_entry(entry).is_some())
    })
}
