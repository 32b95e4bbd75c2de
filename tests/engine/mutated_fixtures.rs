//! No value is removed without a marker, and no line is shown in another scope. Both are checked on
//! every fixture, with values replaced and lines inserted. The oracles share no code with the engine.

use std::collections::HashSet;
use std::sync::LazyLock;

use curt::catalog::Catalog;
use curt::catalog::matcher::Matcher;
use curt::catalog::spec::Action;
use curt::engine::{TraceEntry, clean_text};
use curt::fixture::Fixture;
use curt::stream::replay_chunks;
use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use regex::Regex;

use crate::{read_all_fixtures, read_filter_fixtures};

const ROUND_COUNT: usize = 6;

/// Generates unique words and numbers that occur in no fixture.
struct ValueGenerator {
    random: TestRng,
    generated_count: u32,
}

impl ValueGenerator {
    fn new() -> Self {
        Self { random: TestRng::from_seed(RngAlgorithm::ChaCha, &[11; 32]), generated_count: 0 }
    }

    fn generate_index(&mut self, limit: usize) -> usize {
        self.random.next_u32() as usize % limit.max(1)
    }

    fn generate_number(&mut self) -> String {
        self.generated_count += 1;
        (70_000_000 + self.generated_count).to_string()
    }

    fn generate_word(&mut self) -> String {
        self.generate_number().bytes().map(|digit| char::from(digit - b'0' + b'q')).collect()
    }
}

fn split_clean_lines(fixture: &Fixture) -> Vec<String> {
    String::from_utf8_lossy(&clean_text(&fixture.output)).lines().map(str::to_owned).collect()
}

fn replay_lines(
    catalog: &Catalog,
    fixture: &Fixture,
    lines: &[String],
    exit: i32,
) -> (String, Vec<Option<TraceEntry>>) {
    let raw = lines.join("\n") + "\n";
    let (shown, outcome) =
        replay_chunks(catalog, fixture.build_plan(catalog), Some(exit), [raw.as_bytes()], true);
    (String::from_utf8_lossy(&shown).into_owned(), outcome.trace)
}

/// Returns the marker's count, and whether it counts hidden lines.
fn parse_marker(shown: &str) -> Option<(usize, bool)> {
    let words: Vec<&str> = shown.lines().last()?.strip_prefix("[curt: ")?.split(' ').collect();
    Some((words[0].parse().unwrap(), words[2] == "hidden;"))
}

static WORD: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\b(?:[a-z]+|\d+)\b").unwrap());

static GROUP_ROW: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\[\d+ more .*\](\n .*)*\n \S+:\d+.*\z").unwrap());

/// The verbs that start a progress line, as alternatives of a pattern.
const PROGRESS_VERBS: &str =
    "building|checking|compiling|downloaded|downloading|generating|progress|receiving";

/// The exceptions that `docs/output.md` lists.
fn is_excepted(line: &str, value: &str) -> bool {
    static LINES: LazyLock<Regex> = LazyLock::new(|| {
        let progress = format!(r"(?i)^[^a-z]*(?:[a-z]+[^a-z]+)?(?:{PROGRESS_VERBS})\b");
        Regex::new(&format!(r"{progress}|^index \S+\.\.|^total \d|^d[-rwx]{{9}}|^l[-rwx]{{9}}"))
            .unwrap()
    });
    let (before, after) = line.split_once(value).unwrap();
    let unit = after.trim_start_matches(|sign: char| sign.is_ascii_digit() || ". ".contains(sign));
    let is_duration = ["ms", "s", "µs", "m"].iter().any(|end| unit.starts_with(end));
    let is_link_count = line.starts_with('-') && before.split_whitespace().count() == 1;
    let unprefixed = line.split_once(": ").map_or(line, |(_, rest)| rest);
    is_duration
        || after.starts_with("%]")
        || is_link_count
        || LINES.is_match(line)
        || LINES.is_match(unprefixed)
}

#[test]
fn no_value_is_removed_without_a_marker_and_its_count_is_in_range() {
    let (catalog, mut generator, mut violations, mut removed_count) =
        (Catalog::default(), ValueGenerator::new(), Vec::new(), 0);
    for fixture in read_all_fixtures() {
        let original = split_clean_lines(&fixture);
        for round in 0..ROUND_COUNT {
            // A short excerpt is less likely to have a marker for another reason.
            let start = if round == 0 { 0 } else { generator.generate_index(original.len()) };
            let mut lines: Vec<String> =
                original.iter().skip(start).take([usize::MAX, 8, 25][round % 3]).cloned().collect();
            let mut values = Vec::new();
            for _ in 0..1 + lines.len() / 3 {
                let index = generator.generate_index(lines.len());
                let Some(mut line) = lines.get(index).cloned() else { continue };
                let words: Vec<_> = WORD.find_iter(&line).map(|word| word.range()).collect();
                let Some(word) = words.get(generator.generate_index(words.len())).cloned() else {
                    continue;
                };
                let is_number = line.as_bytes()[word.start].is_ascii_digit();
                let value =
                    if is_number { generator.generate_number() } else { generator.generate_word() };
                line.replace_range(word, &value);
                if generator.generate_index(2) == 0 {
                    lines[index] = line
                } else {
                    lines.insert(index, line)
                }
                values.push(value);
            }
            let (shown, _) = replay_lines(&catalog, &fixture, &lines, fixture.case.exit);
            let name = format!("{}/{} in round {round}", fixture.filter, fixture.name);
            let lost: Vec<(&String, &String)> = (values
                .iter()
                .filter(|value| !shown.contains(*value)))
            .filter_map(|value| Some((value, lines.iter().find(|line| line.contains(value))?)))
            .collect();
            removed_count += lost.len();
            match parse_marker(&shown) {
                None => violations.extend(
                    lost.iter()
                        .filter(|(value, line)| !is_excepted(line, value))
                        .map(|(value, line)| format!("{name}: {value} of {line:?}")),
                ),
                Some((count, _)) => {
                    // A line that is shown unchanged is neither hidden nor shortened.
                    let shown_lines: HashSet<&str> = shown.lines().collect();
                    let with_text = || lines.iter().filter(|line| !line.trim().is_empty());
                    let intact = with_text()
                        .filter(|line| shown_lines.contains(&line[..]))
                        .collect::<HashSet<_>>();
                    if count == 0 || count > with_text().count() - intact.len() {
                        violations.push(format!("{name}: {count} lines cannot be missing"));
                    }
                }
            }
        }
    }
    assert_eq!(violations, [""; 0]);
    assert!(removed_count > 1000, "only {removed_count} values were removed, expected over 1000");
}

#[test]
fn the_oracle_excuses_only_progress_lines() {
    assert!(is_excepted("   Compiling shop v0.1.0", "shop"));
    for line in ["warning: shop is unused", "Missing shop", "api: Skipping shop"] {
        assert!(!is_excepted(line, "shop"), "{line}");
    }
}

#[test]
fn the_marker_counts_exactly_the_lines_that_are_missing() {
    let (catalog, mut generator) = (Catalog::default(), ValueGenerator::new());
    for length in [40, 400, 4000, 40_000] {
        let lines: Vec<String> = (0..length)
            .map(|_| match (generator.generate_index(4), generator.generate_word()) {
                (0, word) => format!("   Compiling {word} v1.0.0"),
                (1, word) => format!("the job {word} is done"),
                (2, _) => String::new(),
                (_, word) => format!("test {word} ... ok"),
            })
            .collect();
        let raw = lines.join("\n") + "\n";
        for exit in [0, 101, 124] {
            let shown =
                curt::stream::replay(&catalog, "cargo test", Some(exit), raw.as_bytes()).shown;
            let shown = String::from_utf8(shown).unwrap();
            let shown_lines: HashSet<&str> = shown.lines().collect();
            let missing =
                lines.iter().filter(|line| !line.is_empty() && !shown_lines.contains(&line[..]));
            assert_eq!(
                parse_marker(&shown),
                Some((missing.count(), true)),
                "{length} lines, exit {exit}"
            );
        }
    }
}

fn get_rule(entry: &Option<TraceEntry>) -> Option<(&str, usize, Action)> {
    entry.as_ref().and_then(|entry| Some((&entry.filter[..], entry.rule?.0, entry.rule?.1)))
}

/// Returns similar lines that no rule matches, so that the output exceeds the host's limit.
fn generate_filler() -> impl Iterator<Item = String> {
    (0..260).map(|n| format!("filler {n} is here to use up the room that there is"))
}

#[test]
fn a_line_stays_under_its_own_heading_or_failure() {
    let (catalog, mut generator, mut violations, mut checked_count) =
        (Catalog::default(), ValueGenerator::new(), Vec::new(), 0);
    let has_no_tasks =
        |fixture: &Fixture| catalog.get_spec(&fixture.filter).unwrap().prefix.is_none();
    for fixture in read_filter_fixtures().into_iter().filter(has_no_tasks) {
        let mut lines = split_clean_lines(&fixture);
        let (_, trace) = replay_lines(&catalog, &fixture, &lines, 0);
        let owns = |&index: &usize| {
            use Action::*;
            let Some((filter, line, Heading | Cue | Failure | Place)) = get_rule(&trace[index])
            else {
                return false;
            };
            // A location with a line number belongs to the diagnostic above it.
            let is_location = matches!(get_rule(&trace[index]), Some((.., Place)));
            if is_location && lines[index].ends_with(|last: char| last.is_ascii_digit()) {
                return false;
            }
            let Some(next) = (index + 1..trace.len()).find(|&next| !lines[next].is_empty()) else {
                return false;
            };
            let mut rules = catalog.get_spec(filter).unwrap().rules.into_iter();
            let is_in_block =
                rules.find(|rule| rule.line == line).unwrap().block.is_none_or(|block| {
                    let matcher = Matcher::new(block.pattern);
                    lines[index + 1..=next]
                        .iter()
                        .all(|line| matcher.is_match(line.as_bytes()) == block.continues)
                });
            is_in_block && matches!(get_rule(&trace[next]), None | Some((.., Diagnostic)))
        };
        let owners: Vec<usize> = (0..trace.len().min(lines.len())).filter(owns).take(5).collect();
        // Replace words in each owner with tags where its rule still matches, and tag the next line.
        let mut pairs = Vec::new();
        for index in owners {
            let mut tags = Vec::new();
            for word in
                WORD.find_iter(&lines[index].clone()).collect::<Vec<_>>().into_iter().rev().take(6)
            {
                let (old, tag) = (lines[index].clone(), generator.generate_word());
                lines[index].replace_range(word.range(), &tag);
                if get_rule(&replay_lines(&catalog, &fixture, &lines, 0).1[index])
                    == get_rule(&trace[index])
                {
                    tags.push(tag)
                } else {
                    lines[index] = old
                }
            }
            let under = (index + 1..lines.len()).find(|&next| !lines[next].is_empty()).unwrap();
            let (old, value) = (lines[under].clone(), generator.generate_word());
            let last_word = WORD.find_iter(&old).last().map_or(old.len(), |word| word.end());
            lines[under].insert_str(last_word, &format!(" {value} fatal"));
            if tags.is_empty()
                || get_rule(&replay_lines(&catalog, &fixture, &lines, 0).1[under])
                    != get_rule(&trace[under])
            {
                lines[under] = old;
            } else {
                pairs.push((tags, value));
            }
        }
        // For selection, separate the line from its owner, and make it the only outlier in the middle.
        let mut padded: Vec<String> =
            (0..300).map(|_| [(); 4].map(|()| generator.generate_word()).join(" ")).collect();
        let distinct = padded.clone();
        for line in &lines {
            let value = pairs.iter().find(|(_, value)| line.contains(value));
            padded.extend(
                value
                    .iter()
                    .flat_map(|(_, value)| vec![line.replace(&format!(" {value} fatal"), ""); 4]),
            );
            padded.push(line.clone());
        }
        padded.extend(distinct.iter().map(|line| line.to_uppercase()));
        for (lines, variant) in
            [(&lines, "whole"), (&padded, "selected")].into_iter().filter(|_| !pairs.is_empty())
        {
            let (shown, _) = replay_lines(&catalog, &fixture, lines, 1);
            for (tags, value) in &pairs {
                let Some(index) = shown.find(value) else { continue };
                let above = &shown[..index];
                // A group's row has a file and a line number, which identify its function.
                if GROUP_ROW.is_match(above) {
                    continue;
                }
                let nearest =
                    pairs.iter().flat_map(|(tags, _)| tags).max_by_key(|tag| above.rfind(*tag));
                checked_count += 1;
                if !nearest.is_some_and(|tag| tags.contains(tag) && above.contains(tag)) {
                    violations
                        .push(format!("{}/{} {variant}: {value}", fixture.filter, fixture.name));
                }
            }
        }
    }
    assert_eq!(violations, [""; 0]);
    assert!(checked_count > 150, "only {checked_count} lines were checked");
}

#[test]
fn a_line_stays_under_its_own_task() {
    let (catalog, mut generator, mut violations, mut checked_count) =
        (Catalog::default(), ValueGenerator::new(), Vec::new(), 0);
    for fixture in read_filter_fixtures() {
        let Some(prefix) = catalog.get_spec(&fixture.filter).unwrap().prefix.map(Matcher::new)
        else {
            continue;
        };
        let split = |line: &str| {
            let groups =
                prefix.is_match(line.as_bytes()).then(|| prefix.capture_groups(line.as_bytes()))?;
            let parts = (1..=prefix.pattern.groups.len())
                .map(|index| groups.get(index))
                .filter(|part| !part.is_empty());
            let task = String::from_utf8(parts.collect::<Vec<_>>().join(&b' ')).unwrap();
            Some((line[..groups.get_span(0)?.1].to_owned(), task))
                .filter(|(_, task)| !task.is_empty())
        };
        let original = split_clean_lines(&fixture);
        let tasks: Vec<(String, String)> = original.iter().filter_map(|line| split(line)).collect();
        for round in (0..ROUND_COUNT).filter(|_| !tasks.is_empty()) {
            let (mut lines, mut added) = (original.clone(), Vec::new());
            for _ in 0..6 {
                let ((prefix, task), value) =
                    (&tasks[generator.generate_index(tasks.len())], generator.generate_word());
                lines.insert(
                    generator.generate_index(lines.len()),
                    format!("{} {value}", prefix.trim_end()),
                );
                added.push((task, value));
            }
            lines.extend(generate_filler().take(round % 2 * 260));
            let (shown, _) = replay_lines(&catalog, &fixture, &lines, 1);
            for (task, value) in added {
                let Some(index) = shown.lines().position(|line| line.contains(&value)) else {
                    continue;
                };
                let above: Vec<&str> = shown.lines().take(index + 1).collect();
                // A line that is shown raw has its prefix still.
                let owner = split(above[index]).map(|(_, task)| task).or_else(|| {
                    above
                        .iter()
                        .rfind(|line| tasks.iter().any(|(_, task)| task == *line))
                        .map(|line| line.to_string())
                });
                checked_count += 1;
                if owner.as_ref() != Some(task) {
                    violations.push(format!(
                        "{}/{}: {value} of {task} under {owner:?}",
                        fixture.filter, fixture.name
                    ));
                }
            }
        }
    }
    assert_eq!(violations, [""; 0]);
    assert!(checked_count > 300, "only {checked_count} lines were checked");
}
