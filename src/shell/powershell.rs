//! Parses a PowerShell line only as far as needed to identify the programs that produce its output.
//!
//! The result is an equivalent bash line, so that one planner serves both shells. That line is only
//! analysed, never run.

use std::iter::Peekable;
use std::str::Chars;

/// A program name that matches no filter.
const UNKNOWN_PROGRAM: &str = "cmdlet";
/// A program that prints files. It is not `cat`, which after a pipe only forwards its input.
const FILE_READER_PROGRAM: &str = "bat";

/// PowerShell's built-in commands in lower case, by the Unix program with equivalent output. `ls`
/// and similar names are aliases there, and no filter recognises their output.
const CMDLETS: &[(&str, &[&str])] = &[
    (FILE_READER_PROGRAM, &["cat", "format-hex", "gc", "get-content", "import-csv", "type"]),
    ("cat", &["oh", "out-host", "out-string", "tee", "tee-object"]),
    ("cd", &["cd", "chdir", "pop-location", "push-location", "set-location", "sl"]),
    ("echo", &["echo", "write", "write-host", "write-output"]),
    ("grep", &["findstr", "select-string", "sls"]),
    ("tail", &["select", "select-object"]),
    ("jq", &["convertto-csv", "convertto-json", "convertto-xml"]),
    (UNKNOWN_PROGRAM, &["diff", "dir", "find", "ls", "ps", "tree"]),
];

enum Token {
    Word(String),
    /// `|`, or what ends a statement.
    Operator(&'static str),
}

struct Lexer<'a> {
    rest: Peekable<Chars<'a>>,
    tokens: Vec<Token>,
    /// Whether the commands print in source order: there is no variable, block or bracket.
    is_sequential: bool,
    /// Whether a quote is never closed, which means that the line was parsed incorrectly.
    has_unclosed_quote: bool,
}

impl Lexer<'_> {
    fn tokenize(&mut self) {
        while let Some(&next) = self.rest.peek() {
            match next {
                '#' => while self.rest.next_if(|c| *c != '\n').is_some() {},
                '|' | '&' | ';' | '\n' | '(' | ')' | '{' | '}' => {
                    self.rest.next();
                    self.is_sequential &= !"(){}".contains(next);
                    let is_doubled = "|&".contains(next) && self.rest.next_if_eq(&next).is_some();
                    let is_pipe = next == '|' && !is_doubled;
                    // A lone `&` calls the command after it, which then opens a statement.
                    self.tokens.push(Token::Operator(if is_pipe { "|" } else { ";" }));
                }
                _ if next.is_whitespace() => _ = self.rest.next(),
                _ => self.read_word(),
            }
        }
    }

    fn read_word(&mut self) {
        let (mut word, mut quote) = (String::new(), None);
        while let Some(&next) = self.rest.peek() {
            let is_merge_redirect = next == '&' && word.ends_with('>');
            if quote.is_none()
                && !is_merge_redirect
                && (next.is_whitespace() || "|&;(){}".contains(next))
            {
                break;
            }
            self.rest.next();
            match (next, quote) {
                // A here-string ends at a line that starts with its quote and `@`.
                ('\'' | '"', None) if word.ends_with('@') => {
                    let end = format!("\n{next}@");
                    while !word.ends_with(&end) && self.rest.peek().is_some() {
                        word.extend(self.rest.next());
                    }
                    self.has_unclosed_quote |= !word.ends_with(&end);
                }
                ('\'' | '"', None) => quote = Some(next),
                (_, Some(open)) if next == open => quote = None,
                ('`', None | Some('"')) => {
                    self.rest.next_if_eq(&'\r');
                    word.extend(self.rest.next().filter(|escaped| *escaped != '\n'));
                }
                _ => word.push(next),
            }
        }
        self.has_unclosed_quote |= quote.is_some();
        let lowercase = word.to_lowercase();
        self.is_sequential &=
            !word.contains('$') || lowercase.starts_with("$env:") || lowercase.ends_with("$null");
        self.tokens.extend((!word.is_empty()).then_some(Token::Word(word)));
    }
}

/// The Unix equivalent of the PowerShell command `name`.
fn find_unix_equivalent(name: &str) -> Option<&'static str> {
    let name = name.to_lowercase();
    // A cmdlet's name may follow that of its module.
    let in_module =
        name.strip_prefix("microsoft.powershell.").and_then(|rest| rest.split_once('\\'));
    let name = in_module.map_or(&*name, |(_, name)| name);
    let entry = CMDLETS.iter().find(|(_, names)| names.contains(&name));
    // `[IO.File]::ReadAllText`
    entry.map(|(program, _)| *program).or(name.contains("::read").then_some(FILE_READER_PROGRAM))
}

/// Whether `name` is `Get-Content`, one of its aliases, or a similar command.
pub fn is_file_reader(name: &str) -> bool {
    find_unix_equivalent(name) == Some(FILE_READER_PROGRAM)
}

/// Whether a word holds a `$( )` that reads a file.
fn expands_to_file(word: &str) -> bool {
    word.split("$(")
        .skip(1)
        .flat_map(|code| code.split([' ', '(', ')', '|', ';']))
        .any(is_file_reader)
}

/// The words of the command in a statement such as `$x = COMMAND` or `return COMMAND`. What is put
/// into a variable may be printed later, so it counts as printed.
fn extract_command_words<'a>(words: &[&'a str]) -> Vec<&'a str> {
    let is_assignment = |word: &&str| word.contains('=') || *word == "in";
    let mut inner = match words.iter().position(is_assignment) {
        _ if [".", "return"].contains(&words[0]) => words[1..].to_vec(),
        Some(index) if words[0].starts_with(['$', '[']) => {
            let attached = words[index].split_once('=').map_or("", |(_, rest)| rest);
            [attached]
                .iter()
                .filter(|word| !word.is_empty())
                .chain(&words[index + 1..])
                .copied()
                .collect()
        }
        _ => words.to_vec(),
    };
    inner.extend(inner.is_empty().then_some(UNKNOWN_PROGRAM));
    inner
}

fn to_bash_word(word: &str) -> String {
    let quote = |text: &str| format!("'{}'", text.replace('\'', r"'\''"));
    let is_name = |name: &str| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    match word {
        "2>&1" | "*>&1" => "2>&1".into(),
        ">" | ">>" | "*>" | "2>" => word.trim_start_matches('*').into(),
        _ if word.eq_ignore_ascii_case("2>$null") => "2>/dev/null".into(),
        // A bash line may be read here too, whose `NAME=value` must stay an assignment.
        _ => match word.split_once('=').filter(|(name, _)| is_name(name)) {
            Some((name, value)) => format!("{name}={}", quote(value)),
            None => quote(word),
        },
    }
}

/// One statement, or one stage of a pipeline, as a bash command.
fn to_bash_command(words: &[&str], is_sequential: bool) -> String {
    let joined = words.concat().to_lowercase();
    if joined == "$env:curt=off" {
        return "export CURT=off".into();
    } else if words.iter().any(|word| expands_to_file(word)) {
        return FILE_READER_PROGRAM.into();
    } else if is_sequential && joined.starts_with("$env:") && joined.contains('=') {
        return "true".into();
    }
    let words = extract_command_words(words);
    let find_flag = |flag: &str| words.iter().position(|word| word.eq_ignore_ascii_case(flag));
    let name = match find_unix_equivalent(words[0]) {
        Some("tail") => {
            let line_count =
                find_flag("-First").and_then(|index| words.get(index + 1)?.parse::<u64>().ok());
            return line_count.map_or("tail".into(), |count| format!("head -n {count}"));
        }
        // An `echo` separates outputs only if the commands print in source order.
        Some("echo") if !is_sequential => UNKNOWN_PROGRAM,
        Some("grep") if find_flag("-NotMatch").is_some() => "cat",
        Some(program) => program,
        None => words[0],
    };
    [name].iter().chain(&words[1..]).map(|word| to_bash_word(word)).collect::<Vec<_>>().join(" ")
}

/// A bash line with the same kinds of output as the PowerShell `line`. A line that is too long or
/// has an unclosed quote is treated as printing a file.
pub fn to_bash_line(line: &str) -> String {
    if line.len() > super::parse::MAX_LINE_BYTES {
        return FILE_READER_PROGRAM.into();
    }
    let mut lexer = Lexer {
        rest: line.chars().peekable(),
        tokens: Vec::new(),
        is_sequential: true,
        has_unclosed_quote: false,
    };
    lexer.tokenize();
    if lexer.has_unclosed_quote {
        return FILE_READER_PROGRAM.into();
    }
    let (mut bash, mut words, mut pending_operator) = (String::new(), Vec::new(), "");
    for token in lexer.tokens.iter().chain([&Token::Operator(";")]) {
        match token {
            Token::Word(word) => words.push(word.as_str()),
            // A pipe continues across a line break or a closing bracket.
            Token::Operator(operator) if words.is_empty() => {
                pending_operator =
                    if *operator == "|" && !bash.is_empty() { "|" } else { pending_operator };
            }
            Token::Operator(operator) => {
                bash += &format!(
                    "{pending_operator} {} ",
                    to_bash_command(&words, lexer.is_sequential)
                );
                (pending_operator, words) = (operator, Vec::new());
            }
        }
    }
    bash.trim().to_owned()
}
