//! Property tests on excerpts of the fixtures, which are shuffled and corrupted.

use curt::catalog::matcher::{Groups, Haystack, Matcher};
use curt::catalog::pattern::Pattern;
use curt::catalog::set::PatternSet;
use curt::catalog::{Catalog, builtin};
use curt::engine::WindowEnd;
use curt::engine::plan::Plan;
use curt::stream::replay_chunks;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::harness::{run_whole, run_windows};
use crate::{read_all_fixtures, read_filter_fixtures};

fn create_runner() -> TestRunner {
    TestRunner::new(Config {
        cases: 1500,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..Config::default()
    })
}

fn check_generated_inputs(check: impl Fn(&Catalog, Plan, &[u8], usize)) {
    let (catalog, fixtures) = (Catalog::default(), read_all_fixtures());
    let corruption = prop_oneof![
        Just(vec![]),
        prop::collection::vec(any::<u8>(), 0..6),
        Just(b"\r\x1b[".to_vec())
    ];
    let piece = (any::<Index>(), 0..600_usize, corruption);
    let names = select(builtin::list_names().collect::<Vec<_>>());
    let input = (
        any::<Index>(),
        prop::option::weighted(0.3, names),
        prop::collection::vec(piece, 0..8),
        1..40_usize,
    );
    let result = create_runner().run(&input, |(fixture, name, pieces, chunk)| {
        let fixture = fixture.get(&fixtures);
        let mut raw = Vec::new();
        for (start, length, corruption) in pieces {
            raw.extend(
                fixture.output.iter().skip(start.index(fixture.output.len() + 1)).take(length),
            );
            raw.extend(corruption);
        }
        check(
            &catalog,
            name.map_or_else(|| fixture.build_plan(&catalog), Plan::from_filter),
            &raw,
            chunk,
        );
        Ok(())
    });
    result.unwrap();
}

#[test]
fn output_never_grows() {
    check_generated_inputs(|catalog, plan, raw, chunk| {
        let (shown, _) =
            replay_chunks(catalog, plan, Some(chunk as i32 % 2), raw.chunks(chunk), false);
        assert!(shown.len() <= raw.len());
    });
}

/// Calls the engine directly, because the stream catches panics.
#[test]
fn no_input_and_no_window_boundary_causes_a_panic() {
    check_generated_inputs(|catalog, plan, raw, chunk| {
        let line_count = raw.split(|&byte| byte == b'\n').count() as u64;
        for (_, loss) in [
            run_whole(catalog, &plan, raw),
            run_windows(catalog, &plan, raw, chunk, WindowEnd::Full),
            run_windows(catalog, &plan, raw, chunk * 9, WindowEnd::Quiet),
        ] {
            assert!(loss.hidden_count <= line_count);
        }
    });
}

#[test]
fn read_sizes_do_not_change_output_that_spans_windows() {
    let catalog = Catalog::default();
    let raw = crate::generate_lines(60_000, |n| {
        format!("src/file{}.ts({n},1): error TS2304: Cannot find name 'x{}'.", n / 50, n % 9)
    });
    let run = |chunk| {
        replay_chunks(
            &catalog,
            Plan::from_filter("tsc"),
            Some(0),
            raw.as_bytes().chunks(chunk),
            false,
        )
        .0
    };
    let whole = run(usize::MAX);
    assert!(whole.len() < raw.len() / 2 && run(4093) == whole && run(65_536) == whole);
}

fn assert_agrees_with_regex<'a>(pattern: &Pattern, lines: impl Iterator<Item = &'a [u8]>) {
    let regex = regex::bytes::RegexBuilder::new(&pattern.source).unicode(false).build().unwrap();
    let (matcher, set) = (Matcher::new(pattern.clone()), PatternSet::new([pattern.clone()]));
    let enabled_mask = [true].into_iter().collect();
    for line in lines {
        let spans = |groups: Groups| {
            (0..=pattern.groups.len()).map(|index| groups.get_span(index)).collect()
        };
        let actual: Option<Vec<_>> =
            matcher.is_match(line).then(|| spans(matcher.capture_groups(line)));
        let expected = regex.captures(line).map(|all| {
            all.iter()
                .map(|group| group.map(|group| (group.start(), group.end())))
                .collect::<Vec<_>>()
        });
        assert_eq!(actual, expected, "{} on {:?}", pattern.source, String::from_utf8_lossy(line));
        assert_eq!(
            set.find(&Haystack::new(line), &enabled_mask, |_| true).is_some(),
            expected.is_some()
        );
    }
}

/// Enough lines go through each set for it to build its index.
#[test]
fn no_prefilter_changes_what_a_built_in_pattern_matches() {
    let fixtures = read_filter_fixtures();
    for name in builtin::list_names() {
        let own = fixtures.iter().filter(|fixture| fixture.filter == name);
        let text: Vec<u8> =
            own.flat_map(|fixture| curt::engine::clean_text(&fixture.output)).collect();
        let lines = || text.split(|&byte| byte == b'\n').cycle().take(500);
        let mut filter = builtin::get_filter(name).unwrap();
        let mut signatures = std::mem::take(&mut filter.signatures);
        for pattern in filter.iter_line_patterns().chain(&mut signatures) {
            assert_agrees_with_regex(pattern, lines());
        }
    }
}

#[test]
fn no_prefilter_changes_what_any_pattern_matches() {
    let atoms = select(vec![
        "a", "b", "ab", " ", ".", "[ab]", "[^a]", r"\s", r"\b", "^", "$", "é", "é|ü", "",
    ]);
    let source = atoms.prop_map(str::to_owned).prop_recursive(3, 10, 3, |inner| {
        let repeats = select(vec!["", "*", "+", "?", "*?", "+?", "??", "{2}", "{1,2}"]);
        prop_oneof![
            (inner.clone(), select(vec!["", "?:"]), repeats)
                .prop_map(|(a, kind, n)| format!("({kind}{a}){n}")),
            (inner.clone(), inner.clone()).prop_map(|(a, b)| format!("(?:{a}|{b})")),
            prop::collection::vec(inner, 2..4).prop_map(|parts| parts.concat()),
        ]
    });
    let lines =
        prop::collection::vec(prop::collection::vec(select(vec!["a", "b", " ", "é"]), 0..7), 12);
    let result = create_runner().run(&(source, lines), |(source, lines)| {
        let lines: Vec<String> = lines.iter().map(|line| line.concat()).collect();
        if let Ok(pattern) = Pattern::parse(&source) {
            assert_agrees_with_regex(&pattern, lines.iter().map(String::as_bytes));
        }
        Ok(())
    });
    result.unwrap();
}

/// Tracing makes the parser take each line on its own, instead of skipping runs of hidden lines.
#[test]
fn skipping_hidden_runs_does_not_change_the_output() {
    check_generated_inputs(|catalog, plan, raw, _| {
        // An output of up to 100 bytes is parsed only if it is traced.
        let raw = [raw, &[b'-'; 101]].concat();
        let replay =
            |is_traced| replay_chunks(catalog, plan.clone(), None, [&raw[..]], is_traced).0;
        assert_eq!(String::from_utf8_lossy(&replay(false)), String::from_utf8_lossy(&replay(true)));
    });
}
