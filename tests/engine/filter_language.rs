//! The filter language, tested with custom filter files.

use curt::catalog::Catalog;
use curt::catalog::custom::CustomFilterFile;
use curt::catalog::spec::Filter;
use curt::engine::plan::Plan;
use curt::engine::{Engine, WindowEnd};

use crate::harness::run_whole;

fn apply_filter(filter: &str, raw: &str) -> String {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("own.toml");
    std::fs::write(&path, filter).unwrap();
    let mut catalog = Catalog::default();
    catalog.prepend_files(CustomFilterFile::read(path).into_iter().collect());
    assert_eq!(catalog.list_problems(), [""; 0]);
    let (shown, _) = run_whole(&catalog, &Plan::from_filter("own"), raw.as_bytes());
    String::from_utf8(shown).unwrap()
}

#[test]
fn errors_name_the_line_and_the_cause() {
    for (text, expected) in [
        ("commands = []\ncomands = []", "2: unknown field `comands`"),
        ("rules = [\n{ drop = 'a' },\n{ drop = '(' },\n]", "3: bad pattern '(': unclosed group"),
        ("\nsignatures = ['[✓]']", "2: bad pattern '[✓]'"),
        ("[[rules]]\ndorp = 'a'", "1: unknown action `dorp`"),
        ("rules = [{ rewrite = 'a' }]", "1: `rewrite` needs `to`"),
        ("rules = [{ rewrite = '(a)', to = '$2' }]", "1: `to` names `2`"),
        ("rules = [{ drop = 'a', keep = 'b' }]", "1: a rule needs one action"),
        ("rules = [{ heading = 'a', while = 'b' }]", "1: `heading` takes `until`"),
        ("rules = [{ drop = 'a', context = 2 }]", "1: `context` goes with `hide` or `last`"),
        (
            "rules = [\n{ keep = 'a', enter = 'body' },\n{ hide = 'b', in = '|boddy' },\n]",
            "3: no rule enters the state `boddy`",
        ),
        ("commands = []\nonly = '^a'", "2: `only`, `among` and `omit` need a `shape`"),
        ("\n\nomit = ['SIZE']", "3: `only`, `among` and `omit` need a `shape`"),
        ("rules = [{ mention = 'a' }]", "1: `mention` needs a group `(?<name>...)`"),
    ] {
        let error = Filter::parse("own", text).and_then(Filter::validate).unwrap_err();
        assert!(error.starts_with(expected), "{error}");
    }
}

#[test]
fn a_file_that_extends_may_use_the_states_and_the_shape_of_the_built_in() {
    let directory = tempfile::tempdir().unwrap();
    for (name, text) in
        [("pytest", "rules = [{ hide = '^x', in = 'prints' }]"), ("git-diff", "omit = ['*.snap']")]
    {
        let path = directory.path().join(format!("{name}.toml"));
        std::fs::write(&path, format!("extend = true\n{text}")).unwrap();
        assert_eq!(CustomFilterFile::read(path).unwrap().get_filter().as_ref().err(), None);
    }
}

#[test]
fn a_heading_with_until_nests_and_is_closed_by_its_name() {
    let filter = r"rules = [{ heading = '^in (?<name>\w+)', until = '^out (?<name>\w+)' }, { hide = '^ok' }]";
    let raw = "in a\nin b\nok\nout b\nin c\nbad 1\nout c\nbad 2\nout a\nin d\nout d\nend\n";
    assert_eq!(apply_filter(filter, raw), "in a\nin c\nbad 1\nout c\nbad 2\nout a\nend\n");
    // Once jobs overlap, every such line stays.
    assert_eq!(
        apply_filter(filter, "in a\nin b\nout a\nbad\nout b\n"),
        "in a\nin b\nout a\n\nbad\nout b\n"
    );
}

#[test]
fn a_heading_that_was_shown_raw_is_still_closed() {
    let catalog = Catalog::default();
    let mut engine = Engine::new(&catalog, Plan::from_filter("make"), true);
    engine.parser.preview(b"");
    engine.process_window(&b"make[1]: Entering directory '/a'\n"[..].into(), WindowEnd::Flush);
    engine.take_output();
    engine.reject_output();
    let rest = b"make[1]: Leaving directory '/a'\nno rule for b\n";
    engine.process_window(&rest[..].into(), WindowEnd::End);
    assert!(engine.take_output().0.text.ends_with(b"Leaving directory '/a'\nno rule for b\n"));
}

#[test]
fn failures_with_one_cause_keep_their_own_headings() {
    let filter = "rules = [{ heading = '^suite ', until = '^suite ' }, { failure = '^fail ', while = '^ ' }]";
    let raw = "suite a\nfail 1\n no db\nfail 2\n off by one\nsuite b\nfail 3\n no db\n";
    assert_eq!(apply_filter(filter, raw), raw);
}

#[test]
fn only_the_first_failure_of_a_cause_shows_context_lines() {
    let filter =
        r"rules = [{ failure = '^fail ', while = '^[ >]' }, { hide = '^ \d', context = 2 }]";
    let raw = "fail a\n 1\n 2\n 3\n> throw\n 5\nfail b\n 7\n> throw\n";
    assert_eq!(
        apply_filter(filter, raw),
        "fail a\nfail b\n[shared by the 2 above:]\n 2\n 3\n> throw\n"
    );
}

#[test]
fn a_passed_test_with_output_is_kept_and_other_gaps_are_marked() {
    let filter = r"rules = [{ hide = '^ok (?<test>.*)' }, { hide = '^@@' }, { drop = '^--' }]";
    let raw = "ok 1\nsaving\nok 2\nok 3\n-a\n@@\n+b\n--\nend\n";
    assert_eq!(apply_filter(filter, raw), "saving\nok 2\n-a\n...\n+b\nend\n");
}

#[test]
fn nothing_is_joined_to_a_line_across_a_removed_one() {
    let filter = "rules = [{ hide = '^lib' }, { rewrite = '^  at', to = ' at', join = true }]";
    assert_eq!(apply_filter(filter, "own\n  at a.rs\nlib\n  at b.rs\n"), "own at a.rs\n at b.rs\n");
}

#[test]
fn one_failure_removes_one_mention_and_takes_its_id() {
    let filter = r"rules = [
        { failure = '^report (?<name>\w+)', while = '^ ' },
        { mention = '^x (?<name>\w+)' },
        { mention = '^rerun (?<id>\S+::(?<name>\w+))' },
    ]";
    assert_eq!(
        apply_filter(filter, "x sums\nx sums\nreport sums\n 1 != 2\n"),
        "x sums\nreport sums\n 1 != 2\n"
    );
    assert_eq!(
        apply_filter(filter, "report sums\n no\nrerun a.py::sums - no\n"),
        "report a.py::sums\n no\n"
    );
    assert_eq!(
        apply_filter(
            filter,
            "report sums\n no\nreport sums\n oh\nrerun a.py::sums - no\nrerun b.py::sums - oh\n"
        ),
        "report sums\n no\nreport sums\n oh\nrerun a.py::sums\nrerun b.py::sums\n"
    );
}

#[test]
fn diagnostics_without_a_file_are_grouped_only_with_equal_bodies() {
    let filter = "rules = [{ diagnostic = '^error: ', while = '^ ' }]";
    let raw = "error: link\n no libz\nerror: link\n no libm\nerror: link\n no libz\n";
    assert_eq!(
        apply_filter(filter, raw),
        "error: link [2 times]\n no libz\nerror: link\n no libm\n"
    );
}

#[test]
fn a_filter_file_may_have_a_bom_and_crlf() {
    let filter = "\u{feff}rules = [\r\n\t{ drop = '^größe' },\r\n]\r\n";
    assert_eq!(apply_filter(filter, "größe 1\nrest\n"), "rest\n");
}

#[test]
fn count_sums_numbers_and_groups_by_words() {
    let filter = r"rules = [{ count = '^copied (\d+) files to (\w+)', to = '$1 to $2 in ${n}' }]";
    let raw = "copied 2 files to a\ncopied 5 files to b\ncopied 3 files to a\ndone\n";
    assert_eq!(apply_filter(filter, raw), "5 to a in 2\ncopied 5 files to b\ndone\n");
}

#[test]
fn a_lead_is_shown_only_if_the_next_line_is() {
    let filter = "rules = [{ lead = '^fn ' }, { hide = '^ lib' }]";
    assert_eq!(
        apply_filter(filter, "fn a\n lib.c\nfn b\n mine.c\nfn c\n"),
        "fn b\n mine.c\nfn c\n"
    );
}

#[test]
fn only_the_latest_cue_and_the_last_of_a_run_show() {
    let filter = "rules = [{ cue = '^run' }, { last = '^lib', while = '^ ' }, { hide = '^pass' }]";
    assert_eq!(apply_filter(filter, "run a\nrun b\nlog\nrun c\npass\n"), "run b\nlog\n");
    assert_eq!(
        apply_filter(filter, "lib a\n code\nlib b\n code\npass\nlib c\nend\n"),
        "lib b\nlib c\nend\n"
    );
}

#[test]
fn a_heading_is_hidden_only_if_all_its_lines_are() {
    let filter = r"rules = [{ hide = '^ +ok' }, { keep = '^ +bad' }, { heading = '^  +\w' }]";
    let raw = "  cart\n    ok 1\n  stray words\n  tax\n    rates\n      ok 2\n    sums\n      bad 3\n  last\n    ok 4\n";
    assert_eq!(apply_filter(filter, raw), "  stray words\n  tax\n    sums\n      bad 3\n");
}

/// Format 1 had `retract`, which also hid the earlier failures of a name.
#[test]
fn a_file_with_retract_loads_and_hides_only_the_line_itself() {
    let filter = r"rules = [
        { failure = '^RUN (?<name>\w+)', while = '^ ' },
        { retract = '^PASS (?<name>\w+)' },
    ]";
    assert_eq!(apply_filter(filter, "RUN a\n log a\nPASS a\nend\n"), "RUN a\n log a\nend\n");
}

#[test]
fn interleaved_tasks_keep_their_own_state() {
    let filter = r"prefix = '^(\w+): '
        rules = [{ hide = '^stack', while = '^ ' }]";
    let raw = "api: stack\nweb: building\nweb:  step\napi:  frame\napi: failed\nall done\n";
    assert_eq!(apply_filter(filter, raw), "web\nbuilding\n step\napi\nfailed\n\nall done\n");
}

#[test]
fn a_rule_can_require_a_match_count_and_a_state() {
    let filter =
        "rules = [{ keep = '^list', enter = 'rows' }, { hide = '^row', in = 'rows', after = 1 }]";
    assert_eq!(apply_filter(filter, "row 0\nlist\nrow 1\nrow 2\n"), "row 0\nlist\nrow 1\n");
}

#[test]
fn a_pattern_with_exponential_backtracking_terminates() {
    let filter = "rules = [{ drop = '^(?:a+)+b' }, { rewrite = '^(?:a|ab)*(c)', to = '$1' }]";
    let (hard, deep) = ("a".repeat(80), "ab".repeat(5000));
    assert_eq!(
        apply_filter(filter, &format!("{hard}\nab{hard}\n{hard}c!\n")),
        format!("{hard}\nc!\n")
    );
    assert_eq!(apply_filter(&filter.replace("+b", "+z"), &format!("{deep}c\n")), "c\n");
}

#[test]
fn prefilters_never_stop_a_match() {
    let lines = ["", "  ", "\tb", "ab", " ab", "xaby", "B", "a|b", "é"];
    for pattern in [
        r"^\s*$",
        r"^ *a?b",
        r"^(?:a|\s)+b",
        r"(?i)^b",
        r"a\|b|^$",
        r"^[^a]",
        r"^.{0,2}b",
        r"(?:ab)*y",
        "^(?:é|a)",
        r"\bab",
    ] {
        let regex = regex::bytes::RegexBuilder::new(pattern).unicode(false).build().unwrap();
        let filter = format!(
            "rules = [{{ drop = 'qq1' }}, {{ drop = 'qq2' }}, {{ drop = 'qq3' }}, {{ drop = '{pattern}' }}]"
        );
        // After 500 lines, the pattern set has built its index.
        for before in [0, 500] {
            for line in lines {
                let text = apply_filter(&filter, &format!("{}{line}\n", "qq1\n".repeat(before)));
                let kept_blank = line.trim().is_empty() && before > 0;
                assert!(
                    kept_blank || text.is_empty() == regex.is_match(line.as_bytes()),
                    "{pattern} on {line:?}"
                );
            }
        }
    }
}

#[test]
fn drop_keeps_a_line_with_a_failure_keyword_that_its_pattern_lacks() {
    let raw = "Uploading a.js\nUploading failed: 403 token expired\nUploading b.js\n";
    // The step before the failure is shown too.
    let expected = "Uploading a.js\nUploading failed: 403 token expired\n";
    assert_eq!(apply_filter("rules = [{ drop = '^Uploading' }]", raw), expected);
}
