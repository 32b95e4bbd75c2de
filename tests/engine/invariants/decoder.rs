//! A parser for the documented output notations.

use super::{OracleResult, assert_violation, require};

/// A printed line and the hidden lines that it stands for.
#[derive(Clone, Debug, PartialEq)]
pub enum Entry {
    Line(String),
    /// `TEXT [+N same]`
    Same(String, usize),
    /// `TEXT [+N similar]`
    Similar(String, usize),
    /// `[+N lines]`
    Gap(usize),
}

impl Entry {
    pub fn parse(line: &str) -> Self {
        if let Some((text, count)) = split_count(line, " [+", " same]") {
            Self::Same(text.into(), count)
        } else if let Some((text, count)) = split_count(line, " [+", " similar]") {
            Self::Similar(text.into(), count)
        } else if let Some(("", count)) = split_count(line.trim(), "[+", " lines]")
            .or_else(|| split_count(line.trim(), "[+", " line]"))
        {
            Self::Gap(count)
        } else {
            Self::Line(line.into())
        }
    }

    pub fn get_text(&self) -> &str {
        match self {
            Self::Line(text) | Self::Same(text, _) | Self::Similar(text, _) => text,
            Self::Gap(_) => "",
        }
    }

    /// Returns the number of input lines that the entry stands for.
    pub fn count_lines(&self) -> usize {
        match self {
            Self::Line(_) => 1,
            Self::Same(_, count) | Self::Similar(_, count) => count + 1,
            Self::Gap(count) => *count,
        }
    }
}

/// Splits a `line` of the form `{text}{prefix}{count}{suffix}` into `text` and `count`.
fn split_count<'a>(line: &'a str, prefix: &str, suffix: &str) -> Option<(&'a str, usize)> {
    let (text, count) = line.strip_suffix(suffix)?.rsplit_once(prefix)?;
    Some((text, count.parse().ok()?))
}

/// Returns the lines of `output` before its marker, and whether it has a marker.
pub fn split_marker(output: &str) -> Result<(Vec<&str>, bool), String> {
    let mut lines: Vec<&str> = output.lines().collect();
    let has_marker = lines.pop_if(|line| line.starts_with("[curt: ")).is_some();
    require!(!lines.iter().any(|line| line.starts_with("[curt: ")), "a marker is not last");
    Ok((lines, has_marker))
}

/// Splits `text` into its runs of letters and digits.
pub fn split_tokens(text: &str) -> Vec<&str> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|token| !token.is_empty()).collect()
}

/// Returns whether the tokens of `phrase` occur consecutively in `text`.
pub fn contains_phrase(text: &str, phrase: &str) -> bool {
    let tokens = split_tokens(phrase);
    text.contains(tokens[0]) && split_tokens(text).windows(tokens.len()).any(|run| run == tokens)
}

/// Expands directory aliases and headings, path rows and block references, and parses the counts.
pub fn decode_lines(lines: &[&str]) -> Result<Vec<Entry>, String> {
    let (mut decoded, mut alias) = (Vec::<String>::new(), "…/");
    // The directory headings in force, outermost first. Each indents its rows by one space.
    let mut headings = Vec::<String>::new();
    for (index, line) in lines.iter().enumerate() {
        if let Some(directory) = line.strip_prefix("[…/ is ").and_then(|s| s.strip_suffix(']')) {
            alias = directory;
            continue;
        }
        let measure_indent = |line: &str| line.len() - line.trim_start_matches(' ').len();
        let indent = measure_indent(line);
        headings.truncate(indent);
        let line = line[headings.len()..].replace("…/", alias);
        let has_rows = lines.get(index + 1).is_some_and(|next| measure_indent(next) == indent + 1);
        if line.ends_with('/') && !line.contains(' ') && has_rows {
            headings.push(line);
            continue;
        }
        let prefix = headings.concat();
        if let Some((text, count)) = split_count(&line, "[and ", " more lines as above]") {
            if !text.trim().is_empty() {
                decoded.push(text.trim_end().into());
            }
            expand_reference(&mut decoded, count)?;
        } else if let Some((directory, names)) = line.split_once("/: ") {
            decoded.extend(
                split_names(names).iter().map(|name| format!("{prefix}{directory}/{name}")),
            );
        } else if !prefix.is_empty() && !line.contains('/') {
            decoded.extend(split_names(&line).iter().map(|name| format!("{prefix}{name}")));
        } else {
            decoded.push(prefix + &line);
        }
    }
    Ok(decoded.iter().map(|line| Entry::parse(line)).collect())
}

/// Splits `names` at spaces. A name in quotes may contain spaces.
fn split_names(mut names: &str) -> Vec<&str> {
    let mut result = Vec::new();
    while let Some(first) = names.chars().next() {
        let quoted = ['"', '\''].contains(&first).then(|| names[1..].split_once(first)).flatten();
        let (name, remainder) = quoted.or_else(|| names.split_once(' ')).unwrap_or((names, ""));
        result.push(name);
        names = remainder.trim_start();
    }
    result
}

/// Appends the `count` lines that followed an earlier copy of the last line of `decoded`. If the
/// only copies have another indentation, the lines are reindented by the difference.
fn expand_reference(decoded: &mut Vec<String>, count: usize) -> OracleResult {
    let (anchor, earlier) = decoded.split_last().ok_or("a reference has no target")?;
    let get_indent = |line: &str| line[..line.len() - line.trim_start().len()].to_owned();
    let has_exact_copy = earlier.contains(anchor);
    let mut blocks = Vec::new();
    for (index, line) in earlier.iter().enumerate() {
        if line == anchor || !has_exact_copy && line.trim_start() == anchor.trim_start() {
            // The source may overlap the lines being appended, if a block repeats consecutively.
            let block = decoded[index + 1..].iter().cycle().take(count);
            let (mut old_indent, mut new_indent) = (get_indent(line), get_indent(anchor));
            while !old_indent.is_empty() && old_indent.chars().last() == new_indent.chars().last() {
                old_indent.pop();
                new_indent.pop();
            }
            let reindent = |line: &String| line.replacen(&old_indent, &new_indent, 1);
            blocks.push(block.map(reindent).collect::<Vec<_>>());
        }
    }
    blocks.dedup();
    require!(!blocks.is_empty(), "the reference after {anchor:?} has no target");
    require!(blocks.len() == 1, "the reference after {anchor:?} is ambiguous");
    decoded.append(&mut blocks[0]);
    Ok(())
}

/// Checks that for each item of `expected`, one decoded line of `output` has all of its phrases.
pub fn check_visible(expected: &[Vec<String>], output: &str) -> OracleResult {
    let entries = decode_lines(&split_marker(output)?.0)?;
    for phrases in expected {
        let has_all = |entry: &Entry| phrases.iter().all(|p| contains_phrase(entry.get_text(), p));
        require!(entries.iter().any(has_all), "no line shows {phrases:?}");
    }
    Ok(())
}

#[test]
fn every_notation_is_decoded() {
    let output = "[…/ is /srv/app/]\nadd …/lib/: a 'b c'\nx\n y\n  x\n[and 1 more lines as above]\n\
                  p [+2 same]\nq [+3 similar]\n[+4 lines]\n[curt: 9 lines hidden]\n";
    let (lines, has_marker) = split_marker(output).unwrap();
    let plain = ["add /srv/app/lib/a", "add /srv/app/lib/b c", "x", " y", "  x", "   y"];
    let counted = [Entry::Same("p".into(), 2), Entry::Similar("q".into(), 3), Entry::Gap(4)];
    let expected = [&plain.map(|line| Entry::Line(line.into()))[..], &counted].concat();
    assert_eq!((decode_lines(&lines), has_marker), (Ok(expected), true));
}

#[test]
fn directory_headings_are_decoded() {
    let lines = ["/srv/", " a/: b c", " d/", "  e/f", "  g h", " i", "j/k"];
    let paths = ["/srv/a/b", "/srv/a/c", "/srv/d/e/f", "/srv/d/g", "/srv/d/h", "/srv/i", "j/k"];
    assert_eq!(decode_lines(&lines), Ok(paths.map(|path| Entry::Line(path.into())).to_vec()));
}

#[test]
fn invalid_references_and_misplaced_markers_are_rejected() {
    for (output, expected) in [
        ("a\nb\n[and 1 more lines as above]\n", "has no target"),
        ("a\nb\na\nc\na\n[and 1 more lines as above]\n", "is ambiguous"),
        ("[curt: 1 line hidden]\na\n", "a marker is not last"),
    ] {
        assert_violation(check_visible(&[], output), expected);
    }
}
