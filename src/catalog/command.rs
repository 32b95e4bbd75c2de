//! Reading a command's words: launchers, subcommands and flags.

/// A program that runs the rest of its words.
struct Launcher {
    words: &'static str,
    /// Its flags that take a value as the next word.
    value_flags: &'static str,
    /// How many plain words it takes before the command.
    operand_count: usize,
    /// Whether the command comes only after `--`, behind any number of plain words.
    needs_dashes: bool,
    /// Whether the command runs as another user or somewhere else, where curt must not go.
    is_remote: bool,
}

const fn local_launcher(words: &'static str, value_flags: &'static str) -> Launcher {
    Launcher { words, value_flags, operand_count: 0, needs_dashes: false, is_remote: false }
}

const CONDA_VALUE_FLAGS: &str = "-n --name -p --prefix --cwd";
const MISE_VALUE_FLAGS: &str = "-C --cd -E --env -j --jobs";
const PNPM_VALUE_FLAGS: &str = "--filter -F -C --dir";

const LAUNCHERS: &[Launcher] = &[
    local_launcher("bun x", ""),
    local_launcher("bundle exec", ""),
    local_launcher("bunx", "-p --package"),
    local_launcher("composer exec", ""),
    local_launcher("conda run", CONDA_VALUE_FLAGS),
    local_launcher("coverage run", "--source --rcfile"),
    local_launcher("env", "-u -C --unset --chdir"),
    local_launcher("fvm", ""),
    local_launcher("hatch run", ""),
    local_launcher("mamba run", CONDA_VALUE_FLAGS),
    local_launcher("micromamba run", CONDA_VALUE_FLAGS),
    local_launcher("nice", "-n"),
    local_launcher("nohup", ""),
    local_launcher("npm exec", "-p --package -w --workspace --prefix"),
    local_launcher("npx", "-p --package -w --workspace --prefix"),
    local_launcher("pdm run", ""),
    local_launcher("pipenv run", ""),
    local_launcher("pipx run", "--spec"),
    local_launcher("pnpm dlx", PNPM_VALUE_FLAGS),
    local_launcher("pnpm exec", PNPM_VALUE_FLAGS),
    local_launcher("poetry run", "-C --directory"),
    local_launcher("python -m", ""),
    local_launcher("stdbuf", "-i -o -e"),
    local_launcher(
        "uv run",
        "--with --extra --group --project --directory --python -p --package --env-file",
    ),
    local_launcher("uvx", "--from --with --python -p"),
    local_launcher("xcrun", "-sdk --sdk -toolchain --toolchain"),
    local_launcher("yarn dlx", "-p"),
    local_launcher("yarn exec", ""),
    Launcher { needs_dashes: true, ..local_launcher("mise exec", MISE_VALUE_FLAGS) },
    Launcher { needs_dashes: true, ..local_launcher("mise x", MISE_VALUE_FLAGS) },
    Launcher { operand_count: 1, ..local_launcher("rustup run", "") },
    Launcher { operand_count: 1, ..local_launcher("timeout", "-s -k --signal --kill-after") },
    Launcher { is_remote: true, ..local_launcher("command", "") },
    Launcher { is_remote: true, ..local_launcher("time", "-f -o") },
    Launcher { is_remote: true, ..local_launcher("sudo", "-u -g") },
    Launcher { is_remote: true, ..local_launcher("xargs", "-I -n -P -L -d") },
    Launcher {
        is_remote: true,
        operand_count: 1,
        ..local_launcher("docker exec", "-e -u -w --env --user --workdir")
    },
];

/// Flags that pick a format or ask for a text, whatever the tool.
const FORMAT_FLAGS: &[&str] = &["--json", "--porcelain", "--format", "--help", "--version"];
/// Globs for the values of `--format` that are ways to print: names, templates and lists of fields.
const FORMAT_GLOBS: &[&str] = &[
    "*json*",
    "*JSON*",
    "*yaml*",
    "*xml*",
    "*csv*",
    "*tsv*",
    "toml",
    "sarif",
    "junit",
    "checkstyle",
    "tap",
    "html",
    "markdown",
    "md",
    "raw",
    "plain",
    "text",
    "table*",
    "value*",
    "dot",
    "env",
    "github*",
    "gitlab",
    "*{*",
    "*%*",
    "*$*",
    "*(*",
    "*:*",
    "*,*,*,*,*",
];

/// A command, or what a launcher in it runs.
#[derive(Clone, Copy, Debug)]
pub struct Command<'a> {
    pub program: &'a str,
    pub args: &'a [&'a str],
    pub is_remote: bool,
}

/// A program's name without its directory, and without the extension that it has on Windows.
pub fn get_executable_name(word: &str) -> &str {
    let name = word.rsplit(['/', '\\']).next().unwrap_or(word);
    let is_program = |end: &str| ["exe", "cmd", "bat"].iter().any(|e| e.eq_ignore_ascii_case(end));
    name.rsplit_once('.').filter(|(_, end)| is_program(end)).map_or(name, |(stem, _)| stem)
}

/// `.venv/bin/python3.12` is `python`, and `tsc@5` is `tsc`.
pub(super) fn normalize_program(word: &str) -> &str {
    let name = get_executable_name(word);
    let name = name.split_once('@').map_or(name, |(name, _)| name);
    match name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.' || c == '-') {
        bare @ ("python" | "pip" | "gcc" | "g++" | "clang" | "clang++") => bare,
        _ => name,
    }
}

impl<'a> Command<'a> {
    /// The command as typed, then what each launcher in it runs, the innermost last.
    pub fn unwrap_launchers(words: &'a [&'a str]) -> impl Iterator<Item = Self> {
        std::iter::successors(Self::new(words, false), |outer| {
            LAUNCHERS
                .iter()
                .find_map(|launcher| outer.strip_launcher(launcher))
                .or(outer.find_exec_command())
        })
    }

    fn new(words: &'a [&'a str], is_remote: bool) -> Option<Self> {
        words.split_first().map(|(first, args)| Self {
            program: normalize_program(first),
            args,
            is_remote,
        })
    }

    /// The command after `find ... -exec`, if there is just one.
    fn find_exec_command(&self) -> Option<Self> {
        let mut parts = self.args.split(|word| self.program == "find" && *word == "-exec");
        let (_, words, None) = (parts.next()?, parts.next()?, parts.next()) else { return None };
        Self::new(words, true)
    }

    fn strip_launcher(&self, launcher: &Launcher) -> Option<Self> {
        launcher.words.starts_with(self.program).then_some(())?;
        let mut expected = launcher.words.split(' ').peekable();
        expected.next_if_eq(&self.program)?;
        let (mut rest, mut operand_count) = (self.args, launcher.operand_count);
        while let [word, tail @ ..] = rest {
            if expected.next_if_eq(word).is_some() {
                rest = tail;
            } else if launcher.needs_dashes && expected.peek().is_none() {
                rest = &rest[rest.iter().position(|word| *word == "--")? + 1..];
                break;
            } else if launcher.value_flags.split(' ').any(|flag| flag == *word) {
                rest = tail.get(1..)?;
            } else if word.starts_with('-') || word.contains('=') {
                rest = tail;
            } else if expected.peek().is_some() {
                return None;
            } else if operand_count > 0 {
                (rest, operand_count) = (tail, operand_count - 1);
            } else {
                break;
            }
        }
        Self::new(rest, self.is_remote || launcher.is_remote)
    }

    /// How well a filter's `commands` entry matches: more words win, then an earlier subcommand.
    ///
    /// No tool's flags are declared. A word after a flag may be its value or the subcommand, so
    /// both readings are tried.
    pub fn match_entry(&self, entry: &str) -> Option<(usize, isize)> {
        entry.contains(self.program).then_some(())?;
        let mut expected_words = entry.split_whitespace();
        if normalize_program(expected_words.next()?) != self.program {
            return None;
        }
        let (mut words, mut next) = (1, 0);
        for expected in expected_words {
            words += 1;
            if expected.starts_with('-') {
                self.has_argument(expected).then_some(())?;
                continue;
            }
            let mut after_flag = false;
            loop {
                let word = *self.args.get(next)?;
                next += 1;
                if matches_glob(expected, word) && !word.starts_with('-') {
                    break;
                }
                let flag = word.starts_with(['-', '+']);
                (flag || after_flag).then_some(())?;
                after_flag = flag && !word.contains('=');
            }
        }
        Some((words, -(next as isize)))
    }

    /// The first of `entries` that an argument matches. For a glob it is that argument.
    pub fn find_any<'e>(&self, entries: &'e [impl AsRef<str>]) -> Option<&'e str>
    where
        'a: 'e,
    {
        entries.iter().map(AsRef::as_ref).find_map(|entry| {
            self.find_argument(entry)
                .map(|argument| if entry.contains('*') { argument } else { entry })
        })
    }

    /// The flag that picks a format, if there is one.
    pub fn find_format_flag(&self) -> Option<&'a str> {
        self.find_any(FORMAT_FLAGS)
    }

    /// As `find_format_flag`, for a program that curt does not know. Its `--format` may be about the
    /// files that it writes, as in `tsup --format esm,cjs`, so the value has to tell.
    pub fn find_explicit_format_flag(&self) -> Option<&'static str> {
        let has_value = |value: &&str| self.has_argument(&format!("--format {value}"));
        (FORMAT_FLAGS.iter().copied()).find(|flag| {
            self.has_argument(flag) && (*flag != "--format" || FORMAT_GLOBS.iter().any(has_value))
        })
    }

    /// Whether an argument matches `--flag`, `-f`, `--flag VALUE` or a glob, however it is spelled.
    pub fn has_argument(&self, entry: &str) -> bool {
        self.find_argument(entry).is_some()
    }

    fn find_argument(&self, entry: &str) -> Option<&'a str> {
        let (flag, value) = entry.split_once(' ').map_or((entry, None), |(f, v)| (f, Some(v)));
        let letter = flag.strip_prefix('-').filter(|letter| letter.len() == 1);
        let found = self.args.iter().enumerate().find(|&(index, arg)| {
            if !flag.starts_with('-') {
                return !arg.starts_with('-') && matches_glob(flag, arg);
            }
            let (name, attached) = arg.split_once('=').map_or((*arg, None), |(n, v)| (n, Some(v)));
            match value {
                None => {
                    let cluster = name.strip_prefix('-').filter(|rest| !rest.starts_with('-'));
                    matches_glob(flag, name)
                        || letter.zip(cluster).is_some_and(|(l, c)| c.contains(l))
                }
                Some(value) if name == flag => attached
                    .or(self.args.get(index + 1).copied())
                    .is_some_and(|v| matches_glob(value, v)),
                Some(value) => {
                    letter.and(arg.strip_prefix(flag)).is_some_and(|v| matches_glob(value, v))
                }
            }
        });
        found.map(|(_, arg)| *arg)
    }
}

/// The reason that an output stays exact because of this argument.
pub fn describe_format_request(argument: &str) -> String {
    format!("with `{argument}` it prints a document or a requested format")
}

/// Whether `text` matches a pattern in which `*` stands for anything.
pub fn matches_glob(pattern: impl AsRef<[u8]>, text: impl AsRef<[u8]>) -> bool {
    let mut parts = pattern.as_ref().split(|&byte| byte == b'*');
    let Some(mut rest) = text.as_ref().strip_prefix(parts.next().unwrap_or_default()) else {
        return false;
    };
    let Some(last) = parts.next_back() else { return rest.is_empty() };
    for part in parts {
        match memchr::memmem::find(rest, part) {
            Some(index) => rest = &rest[index + part.len()..],
            None => return false,
        }
    }
    rest.ends_with(last)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check_command<T>(line: &str, check: impl Fn(Command) -> T) -> T {
        let words: Vec<&str> = line.split(' ').collect();
        check(Command::unwrap_launchers(&words).last().unwrap())
    }

    #[test]
    fn launchers_are_unwrapped() {
        for (line, program, is_remote) in [
            ("env -u A B=1 timeout -k 2 60 npx -y tsc@5 --noEmit", "tsc", false),
            ("uv run --with x .venv/bin/python3.12 -m pytest -q", "pytest", false),
            ("pnpm --filter web exec vitest run", "vitest", false),
            ("pnpm --filter web test", "pnpm", false),
            ("rustup run --install nightly cargo test", "cargo", false),
            ("mise exec node@22 python -- npx jest", "jest", false),
            ("conda run -n shop --no-capture-output pytest", "pytest", false),
            ("xcrun --sdk macosx swift build", "swift", false),
            ("mise -C web x -- tsc", "tsc", false),
            ("mise exec node@22 -c jest", "mise", false),
            ("python script.py -m pytest", "python", false),
            ("sudo -u ci docker exec -it web cargo test", "cargo", true),
        ] {
            assert_eq!(
                check_command(line, |c| (c.program.to_owned(), c.is_remote)),
                (program.into(), is_remote)
            );
        }
    }

    #[test]
    fn a_subcommand_is_found_behind_global_flags_only() {
        let match_entry = |line, entry| check_command(line, |command| command.match_entry(entry));
        assert!(match_entry("git -C app --no-pager status", "git status").is_some());
        assert!(match_entry("cargo +nightly test", "cargo test").is_some());
        assert!(match_entry("docker compose -f a.yml logs", "docker compose logs").is_some());
        assert!(match_entry("git commit -m status", "git status").is_none());
        let line = "git --no-pager commit -m log";
        assert!(match_entry(line, "git commit") > match_entry(line, "git log"));
    }

    #[test]
    fn flags_match_in_every_spelling() {
        for line in ["k -o yaml", "k -oyaml", "k -o=yaml"] {
            assert!(check_command(line, |command| command.has_argument("-o yaml")), "{line}");
        }
        assert!(!check_command("k -o wide", |command| command.has_argument("-o yaml")));
        assert!(check_command("git status -sz", |command| command.has_argument("-z")));
        assert!(!check_command("git log --fuzzy", |command| command.has_argument("-z")));
        assert!(check_command("git show HEAD:a.rs", |command| command.has_argument("*:*")));
        assert!(!check_command("git show --date=format:%Y", |command| command.has_argument("*:*")));
    }
}
