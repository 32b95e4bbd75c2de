//! Grouping of failed tests and diagnostics by cause, for known and unknown runners.

use curt::engine::find_named_reports;

use crate::{generate_lines, shorten_output};

/// Formats a report from a test's number, name, file and message, and the frame that threw.
type ReportFormat = fn(usize, &str, &str, &str, &str) -> String;

/// Each runner's command and format. The header is before the report or after it.
const RUNNERS: [(&str, ReportFormat); 6] = [
    ("novelty", |index, name, file, message, frame| {
        format!("{index}) {name}\n{message}\n\n{frame}\n{file}:{index}\n")
    }),
    ("novelty", |index, name, file, message, frame| {
        format!("  ✗ {name} (2ms)\n    {message}\n      at {frame}\n      at {file}:{index}")
    }),
    ("novelty", |index, name, file, message, frame| {
        format!("{message}\n    at {frame}\n    at {file}:{index}\nFAILED {name}")
    }),
    ("novelty", |index, name, file, message, frame| {
        format!("{}\n{name}\n{0}\n{file}:{index}\n{frame}\n{message}\n", "-".repeat(40))
    }),
    ("go test", |index, name, file, message, frame| {
        format!(
            "--- FAIL: {name} (0.00s)\n    {message}\n        at {frame}\n        at {file}:{index}"
        )
    }),
    ("npx jest", |index, name, file, message, frame| {
        format!(
            "  ● {name}\n\n    {message}\n\n      at f ({frame}:1)\n      at g ({file}:{index}:1)\n"
        )
    }),
];

const ERROR_MESSAGE: &str = "KeyError: no rate for the region";

fn create_test_name(index: usize) -> String {
    format!(
        "prices_the_parcel_{}",
        char::from(b'a' + index as u8 % 26).to_string().repeat(1 + index / 26)
    )
}

/// Formats `count` failures in three files. The one at index 17 has `message` and `frame`.
fn format_run(format_report: ReportFormat, count: usize, message: &str, frame: &str) -> String {
    let file = |index: usize| {
        ["test/cart_test.qx", "test/tax_test.qx", "test/till_test.qx"][index * 3 / count]
    };
    let report = |index| match index {
        17 => format_report(index + 1, &create_test_name(index), file(index), message, frame),
        _ => format_report(
            index + 1,
            &create_test_name(index),
            file(index),
            ERROR_MESSAGE,
            "src/price.qx:4",
        ),
    };
    format!("starting\n\n{}\n{count} tests, all broken\n", generate_lines(count, report))
}

#[test]
fn a_cause_is_shown_once_and_every_file_is_listed() {
    for (command, format_report) in RUNNERS {
        let text = shorten_output(
            command,
            1,
            &format_run(format_report, 45, ERROR_MESSAGE, "src/price.qx:4"),
        );
        assert_eq!(
            (text.matches(ERROR_MESSAGE).count(), text.matches("src/price.qx:4").count()),
            (1, 1),
            "{text}"
        );
        assert!(
            text.contains("[44 more with this error") && text.contains("45 tests, all broken"),
            "{text}"
        );
        for row in [
            "cart_test.qx:2-15 prices_the_parcel_* (14)",
            "tax_test.qx:16-30 ",
            "till_test.qx:31-45 ",
        ] {
            assert!(text.contains(row), "{row} in {text}");
        }
    }
}

#[test]
fn a_failure_with_another_cause_keeps_its_report_and_name() {
    let others =
        [("TypeError: a total is no number", "src/price.qx:4"), (ERROR_MESSAGE, "src/rates.qx:9")];
    for (command, format_report) in RUNNERS {
        for (message, frame) in others {
            let text = shorten_output(command, 1, &format_run(format_report, 45, message, frame));
            let own = text.rsplit_once("prices_the_parcel_*").unwrap().1;
            assert!(
                [message, frame, "prices_the_parcel_r", "tax_test.qx:18"]
                    .iter()
                    .all(|part| own.contains(part)),
                "{text}"
            );
            assert_eq!(own.matches("prices_the_parcel_").count(), 1, "{text}");
            assert!(text.contains("[43 more with this error"), "{text}");
        }
    }
}

#[test]
fn six_failures_are_not_grouped() {
    for (command, format_report) in RUNNERS {
        let text = shorten_output(command, 1, &format_run(format_report, 6, "", ""));
        assert!(
            (0..6).all(|index| text.contains(&create_test_name(index))) && !text.contains(" more "),
            "{text}"
        );
    }
}

#[test]
fn an_unparametrised_test_with_other_values_is_not_grouped() {
    let report = |name: String, index: usize| {
        format!(
            "FAIL {name}\n  expected {index} but got {}\n  at test/sum_test.qx:{}\n",
            index * 3,
            if name == "rounds" { 12 } else { 7 }
        )
    };
    let raw = generate_lines(40, |index| {
        report(if index == 20 { "rounds".into() } else { format!("adds[{index}]") }, 100 + index)
    });
    let text = shorten_output("novelty", 1, &raw);
    assert!(text.contains("FAIL rounds\n  expected 120 but got 360\n"), "{text}");
    assert!(text.contains("[38 more like this, with other values"), "{text}");
    assert!(text.contains(" test/sum_test.qx:7 adds[1]: expected 101 but got 303\n"), "{text}");
}

#[test]
fn a_report_lookup_returns_only_the_named_report() {
    for (_, format_report) in RUNNERS {
        let raw =
            format_run(format_report, 45, "TypeError: a total is no number", "src/rates.qx:9");
        let lines: Vec<&[u8]> = raw.lines().map(str::as_bytes).collect();
        let [report] = &find_named_reports(create_test_name(17).as_bytes(), &lines)[..] else {
            panic!("{raw}")
        };
        let report = String::from_utf8(lines[report.clone()].join(&b'\n')).unwrap();
        assert!(
            report.contains("a total is no number") && report.contains("src/rates.qx:9"),
            "{report}"
        );
        assert!(!report.contains(ERROR_MESSAGE), "{report}");
    }
}

#[test]
fn one_message_with_different_details_is_different_causes() {
    let error = |index: usize| {
        let symbol = if index == 9 { "class Tax" } else { "method due()" };
        format!(
            "Cart.java:{index}: error: cannot find symbol\n    call({index});\n    ^\n  symbol:   {symbol}\n  location: class Cart"
        )
    };
    let text = shorten_output("javac Cart.java", 1, &generate_lines(20, error));
    assert!(text.contains(" Cart.java:9\n    call(9);\n  symbol:   class Tax"), "{text}");
    assert!(text.contains("[18 more] Cart.java:1,2,3,4,5,6,7,8,10,11,"), "{text}");
}

#[test]
fn grouped_diagnostics_stay_under_their_make_directory() {
    let errors = |directory: &str| {
        let error = |index| {
            format!(
                "util.c:{index}:5: error: ‘struct buf’ has no member named ‘pos’\n{index:>5} | b->pos = {index};"
            )
        };
        format!(
            "make[1]: Entering directory '/{directory}'\n{}make[1]: Leaving directory '/{directory}'\n",
            generate_lines(9, error)
        )
    };
    let text = shorten_output("make -k", 2, &(errors("shop") + &errors("till")));
    for directory in ["shop", "till"] {
        let inside = text.split(&format!("directory '/{directory}'")).nth(1).unwrap();
        assert!(inside.contains("[8 more] util.c:1,2,3,4,5,6,7,8"), "{text}");
    }
}

#[test]
fn a_listed_test_is_not_named_again_but_keeps_its_output() {
    let case = |index: usize| format!("TestSum/with_{}", create_test_name(index));
    let runs = generate_lines(12, |index| {
        format!("=== RUN   {}\n    sum_test.go:9: no rate", case(index))
    });
    let verdicts = generate_lines(12, |index| format!("    --- FAIL: {} (0.00s)", case(index)));
    let prints =
        generate_lines(4, |index| format!("stdout of {}\nweighed {index} kg", case(index + 1)));
    let text = shorten_output(
        "go test -v",
        1,
        &format!("{runs}--- FAIL: TestSum (0.00s)\n{verdicts}FAIL\n{prints}"),
    );
    assert_eq!(text.matches("--- FAIL: TestSum/").count(), 1, "{text}");
    assert!(text.contains("[11 more with this error") && text.contains(&prints), "{text}");
}

#[test]
fn an_unparametrised_test_after_a_group_keeps_its_report() {
    let report = |name: &str, index: usize| {
        format!("--- FAIL: {name} (0.00s)\n    sum_test.go:{}: got {index}, want 0\n", name.len())
    };
    let table: String = (10..22).map(|index| report(&format!("TestSum/{index}"), index)).collect();
    let text = shorten_output(
        "go test",
        1,
        &format!("{table}FAIL\tshop/sum\t0.01s\n{}", report("TestRoundsHalfUp", 7)),
    );
    assert!(
        text.contains("--- FAIL: TestRoundsHalfUp\n    sum_test.go:16: got 7, want 0\n"),
        "{text}"
    );
}

#[test]
fn a_verdict_inside_a_report_does_not_separate_it_from_its_name() {
    let format_report: ReportFormat = |index, name, file, message, frame| {
        format!("case {name}\nFAILED with\n  {message}\n  at {frame}\n  at {file}:{index}")
    };
    let text = shorten_output(
        "novelty",
        1,
        &format_run(format_report, 30, "TypeError: a total is no number", "src/rates.qx:9"),
    );
    assert!(text.contains("case prices_the_parcel_r\nFAILED with\n  TypeError"), "{text}");
}

#[test]
fn a_record_that_its_filter_ends_early_keeps_its_header() {
    let report = |index| {
        format!(
            "  {index}) sums case {index}:\n\n      Error: the values differ\n\nleft is {index}\n"
        )
    };
    let text = shorten_output(
        "mocha",
        1,
        &format!("  0 passing (7ms)\n  30 failing\n\n{}", generate_lines(30, report)),
    );
    assert!((0..30).all(|index| text.contains(&format!("sums case {index}:"))), "{text}");
}

#[test]
fn an_assertion_in_a_helper_keeps_its_values() {
    let report = |index: usize| {
        let (name, expected) =
            if index == 20 { ("rounds".into(), 777) } else { (format!("adds[{index}]"), index) };
        format!(
            "FAIL {name}\n  Expected equal values\n  want: {expected}\n  at support/check.qx:3\n  at test/sum_test.qx:{}\n",
            name.len()
        )
    };
    let text = shorten_output("novelty", 1, &generate_lines(40, report));
    assert!(text.contains("FAIL rounds\n  Expected equal values\n  want: 777\n"), "{text}");
}

#[test]
fn a_later_location_list_repeats_its_detail() {
    let errors = |file: &str, symbol: &str| {
        generate_lines(7, |index| {
            format!(
                "{file}:{index}: error: cannot find symbol\n    call({index});\n    ^\n  symbol: {symbol}"
            )
        })
    };
    let raw = [
        errors("A.java", "class Tax"),
        errors("B.java", "class Rate"),
        errors("C.java", "class Tax"),
    ];
    let text = shorten_output("javac A.java", 1, &raw.join("next module\n"));
    assert!(text.contains(" symbol: class Tax\n [7 more] C.java:0,1,2,3,4,5,6\n"), "{text}");
}

/// A pytest report of an error that `function` raised at `line`, when `caller` called it.
fn format_pytest_report(index: usize, caller: usize, (function, line): (&str, usize)) -> String {
    let (name, separator) = (format!("test_{}", create_test_name(index)), "_ ".repeat(40));
    format!(
        "{:_^80}\n\n    def {name}():\n>       handle_{caller}()\n\ntests/test_cart.py:{}: \n\
         {separator}\nshop/views.py:{}: in handle_{caller}\n    {function}(region)\n{separator}\n\n    \
         def {function}(region):\n>       return RATES[region]\nE       KeyError: 'north'\n\n\
         shop/rates.py:{line}: KeyError\n",
        format!(" {name} "),
        10 + 4 * index,
        20 + 7 * caller,
    )
}

fn shorten_pytest_reports(reports: &str) -> String {
    shorten_output("pytest -q", 1, &format!("{:=^80}\n{reports}27 failed in 0.41s\n", " FAILURES "))
}

#[test]
fn one_error_reached_through_nine_callers_is_one_cause() {
    let reports =
        generate_lines(27, |index| format_pytest_report(index, index % 9, ("get_rate", 4)));
    let text = shorten_pytest_reports(&reports);
    assert_eq!(text.matches("KeyError: 'north'").count(), 1, "{text}");
    assert!(text.contains("[26 more with this error"), "{text}");
}

#[test]
fn one_message_raised_by_two_functions_is_two_causes() {
    let frames = [("get_rate", 4), ("get_duty", 31)];
    let reports = generate_lines(27, |index| format_pytest_report(index, 0, frames[index % 2]));
    let text = shorten_pytest_reports(&reports);
    let expected = ["rates.py:4", "[13 more with this", "rates.py:31", "[12 more with this"];
    let offsets = expected.map(|part| text.find(part).unwrap_or_else(|| panic!("{part}: {text}")));
    assert!(offsets.is_sorted(), "{text}");
}

#[test]
fn a_report_lookup_under_stacked_headers_returns_the_error_of_that_test() {
    let stack = |names: [&str; 3], error: &str, line: usize| {
        let headers = names.map(|name| format!(" FAIL  test/cart.test.ts > cart > {name}\n"));
        format!("{}{error}\n ❯ total src/cart.ts:{line}:9\n\n", headers.concat())
    };
    let stacks = [
        (["adds", "removes", "empties"], "TypeError: total is not a function", 4),
        (["rounds", "splits", "merges"], "RangeError: the rate is negative", 12),
        (["saves", "loads", "expires"], "Error: the store is closed", 30),
    ];
    let raw = stacks.map(|(names, error, line)| stack(names, error, line)).concat();
    let lines: Vec<&[u8]> = raw.lines().map(str::as_bytes).collect();
    for (names, own_error, _) in stacks {
        for name in names {
            let ranges = find_named_reports(name.as_bytes(), &lines);
            let report: Vec<_> =
                ranges.into_iter().flat_map(|range| &lines[range]).copied().collect();
            let report = String::from_utf8(report.join(&b'\n')).unwrap();
            for (_, error, _) in stacks {
                assert_eq!(report.contains(error), error == own_error, "{name}: {report}");
            }
        }
    }
}

#[test]
fn tests_that_a_summary_reports_again_are_not_counted_as_more() {
    let reports = |prefix: &str| {
        generate_lines(12, |index| {
            format!(
                "{prefix} Test_{} (0.00s)\n    cart_test.go:{index}: {ERROR_MESSAGE}",
                create_test_name(index)
            )
        })
    };
    let raw = format!("{}FAIL shop\n{}", reports("--- FAIL:"), reports("=== FAIL: shop"));
    let text = shorten_output("gotestsum", 1, &raw);
    assert!(text.contains("[11 more with this error"), "{text}");
    assert!(text.contains(&format!("[12 again with: {ERROR_MESSAGE}]")), "{text}");
}

#[test]
fn a_passed_test_that_prints_an_error_is_not_grouped_as_a_failure() {
    let raw = generate_lines(12, |index| {
        let name = create_test_name(index);
        format!(
            "[ RUN      ] Cart.{name}\nerror: no rate, retrying\n[       OK ] Cart.{name} (0 ms)"
        )
    });
    let text = shorten_output("novelty", 0, &raw);
    assert!(!text.contains("more with"), "{text}");
}

#[test]
fn one_message_truncated_to_different_lengths_is_not_listed_as_other_values() {
    let raw = generate_lines(30, |index| {
        let name = format!("test_sums[{}]", "x".repeat(1 + index % 12));
        let line = format!(
            "FAILED tests/test_cart.py::{name} - sqlite3.OperationalError: no such table: carts"
        );
        format!("{line:.77}...")
    });
    let text = shorten_output("pytest -q | grep FAILED", 0, &raw);
    assert!(text.contains("[29 more like this;") && !text.contains("other values"), "{text}");
}

#[test]
fn a_truncated_message_that_two_causes_start_with_joins_neither() {
    let messages = ["OSError: the disk is full", "OSError: the peer has gone", "OSError: the..."];
    let raw = generate_lines(30, |index| {
        format!("FAILED tests/test_cart.py::test_sums[{index}] - {}", messages[index % 3])
    });
    let text = shorten_output("pytest -q | grep FAILED", 0, &raw);
    assert!(messages.iter().all(|message| text.contains(message)), "{text}");
    assert_eq!(text.matches("[9 more ").count(), 3, "{text}");
}
