//! Search results, as `PATH:12:text` or `PATH-12-text`.

use memchr::{memchr, memmem};

use super::parser::ShapeParser;
use crate::engine::parse::policy::Policy;
use crate::engine::parse::sink::Sink;
use crate::engine::record::{self, Kind, Line};
use crate::engine::scope::Scope;
use crate::engine::{clip, location, text};

/// A longer line may be minified code or data, and is then clipped.
const MAX_LINE_BYTES: usize = 1000;
/// The bytes that a clipped line keeps on each side of a hit.
const CONTEXT_BYTES: usize = 120;
const MAX_HITS: usize = 5;

pub struct MatchesParser {
    /// The literal parts of the search pattern, in lowercase, to find the hits in a long line.
    literals: Vec<String>,
    /// The prefixes of the paths that the commands search, if those are known.
    searched_prefixes: Option<Vec<String>>,
    may_hide: bool,
    lines: Vec<Line>,
}

/// The path of `PATH:12:text` or `PATH:text`.
fn parse_match_path(line: &[u8]) -> Option<&[u8]> {
    let (path, rest) = line.split_at(memchr(b':', &line[..line.len().min(400)])?);
    let digit_count = text::count_digits(&rest[1..]);
    let is_numbered = digit_count > 0 && rest.get(digit_count + 1) == Some(&b':');
    let is_plausible = path.iter().any(|&byte| byte == b'/' || byte == b'.')
        && path.first().is_some_and(|byte| !byte.is_ascii_whitespace())
        && !rest.starts_with(b"://")
        && !matches!(path.get(text::count_digits(path)), Some(b'-') if path.contains(&b' '))
        && clip::is_splittable_path(path)
        // Without a line number, `db.password: value` must not be read as a file and its text.
        && (is_numbered || (!path.contains(&b' ') && location::is_path(path)));
    is_plausible.then_some(path)
}

fn starts_with_path(line: &[u8], path: &[u8]) -> bool {
    line.starts_with(path) && matches!(line.get(path.len()), Some(b':' | b'-'))
}

/// The path and the length of the run of one file at the start of `lines`. A context line's path is
/// ambiguous, because paths contain dashes too, so it is taken from a match that follows.
fn find_file_run<'a>(lines: &[&'a [u8]]) -> Option<(&'a [u8], usize)> {
    if text::count_digits(lines[0]) > 0 && lines[0].get(text::count_digits(lines[0])) == Some(&b':')
    {
        return None;
    }
    let mut candidates = lines.iter().take(60).filter_map(|line| parse_match_path(line));
    let first_path = parse_match_path(lines[0]);
    let is_context_of =
        |path: &&[u8]| starts_with_path(lines[0], path) && lines[0][path.len()] == b'-';
    let has_line_number = |path: &[u8]| text::count_digits(&lines[0][path.len() + 1..]) > 0;
    let path = match first_path {
        Some(path) if has_line_number(path) => path,
        _ => candidates.find(is_context_of).or(first_path)?,
    };
    // `a.rs-old:1:x` is another file's match, not this one's context.
    let is_in_run = |line: &[u8]| {
        starts_with_path(line, path)
            && (line[path.len()] == b':'
                || !has_line_number(path)
                || text::count_digits(&line[path.len() + 1..]) > 0)
    };
    let count = lines.iter().take_while(|line| is_in_run(line) || **line == b"--").count();
    Some((path, count.max(1)))
}

fn is_search_program(word: &str) -> bool {
    word.ends_with("grep") || matches!(word.rsplit('/').next(), Some("rg" | "ag"))
}

/// The prefixes of the paths that a command searches, or `None` if they could be any.
fn find_searched_prefixes(words: &[String]) -> Option<Vec<String>> {
    let index = words.iter().position(|word| is_search_program(word))?;
    let arguments = &words[index + 1..];
    let is_flag = |word: &String| word.starts_with('-');
    let has_short_flag = |letters: &[char]| {
        arguments
            .iter()
            .any(|word| is_flag(word) && !word.starts_with("--") && word.contains(letters))
    };
    // The last word is a path unless it is the pattern or a flag's value.
    let ends_with_path = matches!(arguments, [.., before, last] if !is_flag(before) && !is_flag(last))
        && !matches!(arguments, [.., flag, value, _] if is_flag(flag) && takes_value(flag, value));
    let has_external_paths =
        words[..index].iter().any(|word| ["xargs", "find", "git"].contains(&&word[..]));
    let is_plain_grep = words[index].ends_with("grep") && !has_short_flag(&['r', 'R']);
    let is_recursive =
        arguments.iter().any(|word| word.starts_with("--") && word.contains("recurs"));
    (!has_external_paths && (ends_with_path || (is_plain_grep && !is_recursive))).then_some(())?;
    let get_prefix = |word: &String| {
        let literal =
            word.split(['*', '?', '[', '{', '$', '~', '`', '"', '\'']).next().unwrap_or_default();
        literal.trim_start_matches("./").trim_end_matches('.').to_owned()
    };
    let operands = arguments.iter().filter(|word| !is_flag(word)).skip(1);
    Some(if has_short_flag(&['h']) { Vec::new() } else { operands.map(get_prefix).collect() })
}

/// Whether a word that follows a flag is likely its value, as in `-A 3` or `-t rust`.
fn takes_value(flag: &str, word: &str) -> bool {
    word.parse::<u32>().is_ok()
        || flag.starts_with("--")
        || flag.ends_with(['g', 't', 'T', 'e', 'f'])
}

/// The start of `line` and the text around each of the sorted offsets in `hits`, each extended to
/// the nearest boundaries, with `...` for the rest.
fn clip_around_hits(line: &[u8], hits: &[usize]) -> Vec<u8> {
    let mut boundaries = clip::Boundaries::new(line);
    let mut copied = clip::find_prefix_length(line, CONTEXT_BYTES);
    let mut output = line[..copied].to_vec();
    for &hit in hits {
        let (mut start, end) = (copied, (hit + CONTEXT_BYTES).min(line.len()));
        if end <= copied {
            continue;
        }
        let mut fragment_end = line.len();
        for boundary in boundaries.by_ref() {
            if boundary.offset >= end {
                fragment_end = boundary.offset;
                break;
            }
            // A start at least `CONTEXT_BYTES` bytes before the hit is best, but a closer one will do.
            let is_better =
                boundary.offset + CONTEXT_BYTES <= hit || start + 2 * CONTEXT_BYTES < hit;
            if boundary.is_start && is_better && (copied + 6..=hit).contains(&boundary.offset) {
                start = boundary.offset;
            }
        }
        output.extend_from_slice(if start > copied { b" ... " } else { b"" });
        output.extend_from_slice(&line[start..fragment_end]);
        copied = fragment_end;
    }
    output.extend_from_slice(if copied + 4 < line.len() { b" ..." } else { &line[copied..] });
    output
}

impl MatchesParser {
    pub fn new(commands: &[Vec<String>], may_hide: bool) -> Self {
        let arguments = commands.iter().flat_map(|words| words.iter().skip(1));
        let patterns = arguments.filter(|word| !word.starts_with('-'));
        let literals =
            patterns.flat_map(|word| word.split(|character| "\\|()[]{}.*+?^$".contains(character)));
        let searches =
            commands.iter().filter(|words| words.iter().any(|word| is_search_program(word)));
        let prefixes: Option<Vec<_>> =
            searches.map(|words| find_searched_prefixes(words)).collect();
        Self {
            literals: literals
                .filter(|literal| literal.len() > 2)
                .map(str::to_ascii_lowercase)
                .collect(),
            searched_prefixes: prefixes.filter(|all| !all.is_empty()).map(|all| all.concat()),
            may_hide,
            lines: Vec::new(),
        }
    }

    /// `line`, clipped after its `path_length` first bytes if it is minified.
    fn clip_minified(&self, line: &Line, path_length: usize) -> Line {
        // Prose has long lines too, but it has a space every few letters.
        let is_dense = || bytecount::count(&line.text, b' ') < line.text.len() / 12;
        if line.text.len() <= MAX_LINE_BYTES
            || !self.may_hide
            || !(is_dense() || line.text.len() > 20 * MAX_LINE_BYTES)
        {
            return line.clone();
        }
        let (path, rest) = line.text.split_at(path_length + usize::from(path_length > 0));
        let lowercase = rest.to_ascii_lowercase();
        let find_hits = |literal| memmem::find_iter(&lowercase, literal).take(MAX_HITS);
        let mut hits: Vec<usize> = self.literals.iter().flat_map(find_hits).collect();
        hits.sort_unstable();
        hits.truncate(MAX_HITS);
        let text = [path, &clip_around_hits(rest, &hits)].concat();
        Line { is_shortened: text.len() < line.text.len(), text: text.into(), ..line.clone() }
    }

    /// Whether a search could have printed `path`. If not, it is the start of a matched line, as in a
    /// log of compiler errors.
    fn is_searched(&self, path: &[u8]) -> bool {
        let path = path.strip_prefix(b"./").unwrap_or(path);
        let has_prefix = |prefix: &String| path.starts_with(prefix.as_bytes());
        self.searched_prefixes.as_ref().is_none_or(|prefixes| prefixes.iter().any(has_prefix))
    }
}

impl ShapeParser for MatchesParser {
    fn accepts(&self, line: &[u8], _: &Policy) -> bool {
        let first_word = &line[..memchr(b' ', line).unwrap_or(line.len())];
        // `a.ts(14,7): error` is a compiler's line.
        let may_be_path = memchr::memchr2(b'/', b'.', first_word).is_some()
            && !(first_word.ends_with(b"):") && bytecount::count(first_word, b':') == 1);
        line.len() > MAX_LINE_BYTES
            || line.first().is_some_and(u8::is_ascii_digit)
            || (line == b"--" && !self.lines.is_empty())
            || (may_be_path && memchr::memchr2(b':', b'-', line).is_some())
    }

    fn push_line(&mut self, line: Line, _: &Policy, _: &Scope, _: &mut Sink) {
        self.lines.push(line);
    }

    fn finish(&mut self, scope: &Scope, sink: &mut Sink) {
        let (texts, mut start) = (record::collect_texts(&self.lines), 0);
        while start < texts.len() {
            let run = find_file_run(&texts[start..]).filter(|(path, _)| self.is_searched(path));
            let (path, length) = run.unwrap_or((b"", 1));
            let lines = self.lines[start..start + length]
                .iter()
                .map(|line| self.clip_minified(line, path.len()));
            let is_pathless = |last: &&mut record::Record| {
                start > 0
                    && path.is_empty()
                    && matches!(&last.kind, Kind::Matches(file) if file.is_empty())
            };
            match sink.records.last_mut().filter(is_pathless) {
                Some(last) => last.lines.extend(lines),
                None => {
                    sink.push_record(Kind::Matches(sink.window.share(path)), scope, lines.collect())
                }
            }
            start += length;
        }
        self.lines.clear();
    }
}
