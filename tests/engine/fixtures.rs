//! Checks that apply to every fixture.

use std::collections::BTreeSet;

use curt::catalog::{Catalog, builtin};
use curt::engine::WindowEnd;
use curt::engine::plan::Plan;
use curt::fixture::{Fixture, FixtureCase};
use curt::stream::replay_chunks;

use crate::harness::{run_whole, run_windows};
use crate::{read_all_fixtures, read_filter_fixtures};

#[test]
fn every_fact_is_kept_and_no_output_grows() {
    let (catalog, tokenizer) = (Catalog::default(), tiktoken_rs::o200k_base().unwrap());
    let tokens = |text: &[u8]| tokenizer.encode_ordinary(&String::from_utf8_lossy(text)).len();
    let mut violations = Vec::new();
    for fixture in read_all_fixtures() {
        let name = format!("{}/{}", fixture.filter, fixture.name);
        let verdict = fixture.check(&catalog, usize::MAX);
        violations.extend(verdict.missing_facts.iter().map(|fact| format!("{name} lost {fact:?}")));
        if verdict.shown != fixture.output
            && (verdict.shown.len() > fixture.output.len()
                || tokens(&verdict.shown) > tokens(&fixture.output))
        {
            violations.push(format!("{name} grew"));
        }
        if fixture.case.origin.is_none() || fixture.case.tool.is_none() {
            violations.push(format!("{name} has no `origin` or `tool`"));
        }
        if !fixture.case.has_assertions() {
            violations.push(format!("{name} has no facts"));
        }
    }
    assert_eq!(violations, [""; 0]);
}

/// The stream collects reads into windows, so the input must be longer than one.
#[test]
fn read_sizes_do_not_change_the_text() {
    let catalog = Catalog::default();
    for fixture in
        read_all_fixtures().iter().filter(|fixture| !fixture.output.is_empty()).step_by(40)
    {
        let raw = fixture.output.repeat(1 + (140 << 10) / fixture.output.len());
        let replay = |read_size| {
            let plan = fixture.build_plan(&catalog);
            replay_chunks(&catalog, plan, None, raw.chunks(read_size), false).0
        };
        assert!(replay(7) == replay(usize::MAX), "{}/{}", fixture.filter, fixture.name);
    }
}

/// Groups end with their window, so the text may differ, but only by showing more.
#[test]
fn windows_that_split_lines_and_records_lose_no_word_of_a_fact() {
    let (catalog, mut violations) = (Catalog::default(), Vec::new());
    for fixture in read_all_fixtures() {
        let plan = fixture.build_plan(&catalog);
        let raw = String::from_utf8_lossy(&fixture.output);
        let whole = run_whole(&catalog, &plan, &fixture.output).0;
        let whole = String::from_utf8_lossy(&whole);
        for window_length in [3, 200] {
            let (text, _) =
                run_windows(&catalog, &plan, &fixture.output, window_length, WindowEnd::Full);
            let text = String::from_utf8_lossy(&text);
            let words = fixture.case.facts.iter().flat_map(|fact| {
                fact.split(|character: char| !character.is_alphabetic() && character != '_')
            });
            let is_lost =
                |word: &&str| raw.contains(word) && whole.contains(word) && !text.contains(word);
            let describe = |word| format!("{}/{}: {word}", fixture.filter, fixture.name);
            violations.extend(words.filter(is_lost).map(describe));
        }
    }
    assert_eq!(violations, [""; 0]);
}

#[test]
fn every_filter_has_fixtures_and_every_rule_fires_in_one() {
    let catalog = Catalog::default();
    let (mut fired, mut recorded) = (BTreeSet::new(), BTreeSet::new());
    for fixture in read_filter_fixtures() {
        let trace = fixture.check(&catalog, usize::MAX).trace.into_iter().flatten();
        fired.extend(trace.filter_map(|entry| Some((entry.filter, entry.rule?.0))));
        recorded.insert(fixture.filter);
    }
    let mut violations = Vec::new();
    for name in builtin::list_names() {
        if !recorded.remove(name) {
            violations.push(format!("fixtures/{name} is missing"));
        }
        let rules = builtin::get_filter(name).unwrap().rules.into_iter();
        let unused = rules.filter(|rule| !fired.contains(&(name.to_owned(), rule.line)));
        violations.extend(unused.map(|rule| format!("filters/{name}.toml:{}", rule.line)));
    }
    violations.extend(recorded.iter().map(|name| format!("filters/{name}.toml is missing")));
    assert_eq!(violations, [""; 0]);
}

#[test]
fn crlf_line_ends_keep_every_fact() {
    let catalog = Catalog::default();
    for mut fixture in read_all_fixtures().into_iter().filter(|fixture| !fixture.case.exact) {
        fixture.output =
            fixture.output.split(|&byte| byte == b'\n').collect::<Vec<_>>().join(&b"\r\n"[..]);
        assert_eq!(
            fixture.check(&catalog, usize::MAX).missing_facts,
            [""; 0],
            "{}/{}",
            fixture.filter,
            fixture.name
        );
    }
}

#[test]
fn no_signature_matches_source_code_or_prose() {
    let (catalog, root) = (Catalog::default(), std::path::Path::new(env!("CARGO_MANIFEST_DIR")));
    let mut files = 0;
    for directory in ["src", "filters"] {
        for entry in walkdir::WalkDir::new(root.join(directory)).into_iter().flatten() {
            let Ok(text) = std::fs::read(entry.path()) else { continue };
            let (shown, _) = replay_chunks(&catalog, Plan::unknown(), Some(0), [&text[..]], false);
            assert!(shown == text, "{}", entry.path().display());
            files += 1;
        }
    }
    assert!(files > 100);
}

#[test]
fn the_next_commands_lines_are_kept_for_any_line_limit_of_head() {
    let catalog = Catalog::default();
    let reports =
        ["   120 zeta\n    77 yota\n", "    zeta = 4\n12 yota left\n", "zeta = 4\n  yota\n\n"];
    let mut violations = BTreeSet::new();
    for fixture in read_filter_fixtures().iter().filter(|fixture| !fixture.case.exact) {
        let ends = memchr::memchr_iter(b'\n', &fixture.output).take(60);
        for ((count, end), report) in (1..).zip(ends).zip(reports.iter().cycle()) {
            // Output of other commands before the cut one moves the cut down.
            let line = format!("{} | head -{}; ./report", fixture.case.command, count - count % 2);
            let text = [&fixture.output[..=end], report.as_bytes()].concat();
            let plan = Plan::from_line(&line, &catalog);
            let (shown, _) = run_whole(&catalog, &plan, &text);
            let shown = String::from_utf8_lossy(&shown);
            if !(shown.contains("zeta") && shown.contains("yota")) {
                violations.insert(format!("{}/{} at {count}", fixture.filter, fixture.name));
            }
        }
    }
    assert_eq!(violations, BTreeSet::new());
}

#[test]
fn a_filter_removes_no_fact_of_the_next_command() {
    let (catalog, fixtures) = (Catalog::default(), read_filter_fixtures());
    let mut violations = BTreeSet::new();
    for name in ["journalctl/last-lines", "log/compose-logs", "docker-list/ps-all", "gcc/errors"] {
        let first =
            fixtures.iter().find(|fixture| format!("{}/{}", fixture.filter, fixture.name) == name);
        let first = first.unwrap();
        for next in fixtures.iter().filter(|next| next.filter != first.filter && !next.case.exact) {
            let command = format!("{}\n{}", first.case.command, next.case.command);
            let both = Fixture {
                filter: String::new(),
                name: String::new(),
                case: FixtureCase {
                    command,
                    facts: next.case.facts.clone(),
                    ..FixtureCase::default()
                },
                output: [&first.output[..], &next.output].concat(),
            };
            // A fact may quote the shortened form, whose layout depends on the adjacent command.
            let verdict = both.check(&catalog, usize::MAX);
            let [raw, shown] =
                [&both.output, &verdict.shown].map(|text| String::from_utf8_lossy(text));
            let words = verdict
                .missing_facts
                .iter()
                .flat_map(|fact| fact.split(|c: char| !c.is_alphanumeric()));
            let lost_words =
                words.filter(|word| word.len() > 2 && raw.contains(word) && !shown.contains(word));
            violations.extend(
                lost_words
                    .map(|word| format!("{word} of {}/{} after {name}", next.filter, next.name)),
            );
        }
    }
    assert_eq!(violations, BTreeSet::new());
}

/// Returns `text` with backslashes and drive letters in its paths.
fn convert_to_windows_paths(text: &str) -> String {
    static PATH: std::sync::LazyLock<regex::Regex> = std::sync::LazyLock::new(|| {
        // An absolute path, or a file in a directory, that is not part of a URL.
        let paths = r"/[\w.@-]+(?:/[\w.@-]+)+/?|(?:[\w.@-]+/)+[\w.-]*\.[a-z]+\b";
        regex::Regex::new(&format!(r#"(^|[\s("'`=\[])({paths})"#)).unwrap()
    });
    let replace = |found: &regex::Captures| {
        let path = found[2].replace("/lib/python3.11/", "/Python311/Lib/").replace('/', r"\");
        format!("{}{}{path}", &found[1], if path.starts_with('\\') { "C:" } else { "" })
    };
    PATH.replace_all(text, replace).into_owned()
}

#[test]
fn windows_paths_keep_every_fact_and_traces_are_shortened_as_well() {
    let catalog = Catalog::default();
    let (mut with_slashes, mut with_backslashes) = (0, 0);
    for mut fixture in read_all_fixtures().into_iter().filter(|fixture| !fixture.case.exact) {
        let original_length = fixture.check(&catalog, usize::MAX).shown.len();
        let output = convert_to_windows_paths(&String::from_utf8_lossy(&fixture.output));
        let facts = fixture.case.facts.iter().map(|fact| convert_to_windows_paths(fact));
        let facts: Vec<_> = facts.filter(|fact| output.contains(fact)).collect();
        (fixture.output, fixture.case.facts) = (output.into(), facts);
        let mut verdict = fixture.check(&catalog, usize::MAX);
        // The same location may be shown from a `file://` link, which has slashes everywhere.
        let shown = String::from_utf8_lossy(&verdict.shown);
        verdict.missing_facts.retain(|fact| !shown.contains(&fact.replace('\\', "/")));
        assert_eq!(verdict.missing_facts, [""; 0], "{}/{}\n{shown}", fixture.filter, fixture.name);
        if ["eslint", "jest", "node-trace", "pytest", "python-trace"].contains(&&*fixture.filter) {
            (with_slashes, with_backslashes) =
                (with_slashes + original_length, with_backslashes + shown.len());
        }
    }
    assert!(with_backslashes * 100 < with_slashes * 105, "{with_slashes} {with_backslashes}");
}
