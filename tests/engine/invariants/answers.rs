//! Invariant 4: requested results are not noise, and no failure or warning is hidden unmarked.

use proptest::prelude::*;
use proptest::sample::{Index, select};

use super::decoder::{Entry, check_visible, decode_lines, split_marker};
use super::generators::{
    LOG_STYLES, SEEDS, create_value, create_word, format_log_line, format_time, join_lines,
};
use super::{Invocation, OracleResult, assert_violation, check_property, require};

const LOG_COMMANDS: &[&str] = &["docker logs depot", "kubectl logs depot-0", "depotd --once"];
/// Text that reports a failure or a warning, to follow the first word of a progress line.
const PROBLEM_TEXTS: &[&str] = &[
    "failed: 403 token expired",
    "failed",
    "FAILED after 3 attempts",
    "error: checksum mismatch",
    "chunk 9 ERROR",
    "warning: certificate expires tomorrow",
    "stopped with a fatal signal",
    "bundle.tar: permission denied",
    "aborted, connection refused",
];

/// Generates rows from a `(command, header, template)` of `formats`, and checks that each row's
/// `{word}` and `{value}` stay on one line.
fn check_rows_stay(formats: &'static [(&str, &str, &str)]) {
    let strategy = (SEEDS, select(formats), 20..120_usize).prop_map(
        |(seed, (command, header, template), row_count)| {
            let (mut input, mut expected) = (header.to_owned(), Vec::new());
            for index in 0..row_count {
                let fields =
                    [("{word}", create_word(seed, index)), ("{value}", create_value(seed, index))];
                let mut row = template.replace("{time}", &format_time(index));
                row = row.replace("{index}", &(index + 1).to_string());
                let mut phrases = Vec::new();
                for (placeholder, text) in fields.into_iter().filter(|f| template.contains(f.0)) {
                    row = row.replace(placeholder, &text);
                    phrases.push(text);
                }
                input += &(row + "\n");
                expected.push(phrases);
            }
            (Invocation::new(command, input, 0), expected)
        },
    );
    check_property(strategy, |expected, output| check_visible(expected, output));
}

#[test]
fn query_rows_with_timestamps_stay() {
    check_rows_stay(&[
        (
            "psql -c 'select * from refunds'",
            " id | created_at | state | cents\n----+----+----+----\n",
            " {index} | 2026-05-11 {time} | settled | {value}",
        ),
        (
            "mysql depot -e 'select * from scans'",
            "id\tscanned_at\tgate\tgrams\n",
            "{index}\t2026-05-11 {time}\tnorth\t{value}",
        ),
        ("sqlite3 depot.db 'select * from scans'", "", "2026-05-11 {time}|north|{value}"),
        ("python3 totals.py", "", "2026-05-11 {time} parcels={index} grams={value}"),
        ("metricsctl query depth", "", "2026-05-11T{time}Z queue depth {value}"),
        ("aws s3 ls s3://depot/", "", "2026-05-11 {time}      {value} {word}.csv"),
        ("stat -c '%y %U %n' data/*", "", "2026-05-11 {time}.000000000 +0000 dev data/{word}.db"),
    ]);
}

#[test]
fn search_matches_stay() {
    const LOG_MATCH: &str = "2026-05-11T{time}Z INFO parcel {value} was delivered";
    check_rows_stay(&[
        ("grep delivered depot.log", "", LOG_MATCH),
        ("zgrep delivered depot.log.2.gz", "", LOG_MATCH),
        ("docker logs depot 2>&1 | grep delivered", "", LOG_MATCH),
        ("ssh depot1 'grep delivered /var/log/depot.log'", "", LOG_MATCH),
        ("rg -n delivered logs", "", "logs/a.log:{index}:{time} INFO parcel {value} delivered"),
        ("grep -rn LIMIT src", "", "src/limits.rs:{index}:const LIMIT_{index}: u32 = {value};"),
        ("git grep -n retry", "", "src/jobs/{word}.py:{index}:    retry(times=3)"),
        ("cargo test 2>&1 | grep ships", "", "test ships::to_{word} ... ok"),
    ]);
}

#[test]
fn tests_requested_by_name_stay() {
    // The command, an argument, the separator of arguments, a test's output, and the summary.
    const FORMATS: &[[&str; 5]] = &[
        [
            "go test -v -run '@' .",
            "TestShips_@",
            "|",
            "=== RUN   TestShips_@\n--- PASS: TestShips_@ (0.00s)",
            "PASS\nok  \texample.com/post\t0.004s",
        ],
        [
            "pytest -v @",
            "tests/test_post.py::test_@",
            " ",
            "tests/test_post.py::test_@ PASSED                        [ 50%]",
            "\n============ # passed in 0.05s ============",
        ],
        [
            "cargo test -- @",
            "ships_@",
            " ",
            "test tests::ships_@ ... ok",
            "\ntest result: ok. # passed; 0 failed; 0 ignored; 0 measured; 31 filtered out",
        ],
    ];
    let strategy = (SEEDS, select(FORMATS), 2..14_usize).prop_map(|(seed, format, test_count)| {
        let [command, argument, separator, result, summary] = format;
        let ids: Vec<_> = (0..test_count).map(|index| create_word(seed, index)).collect();
        let arguments: Vec<_> = ids.iter().map(|id| argument.replace('@', id)).collect();
        let results = ids.iter().map(|id| result.replace('@', id));
        let input = join_lines(results.chain([summary.replace('#', &test_count.to_string())]));
        let invocation =
            Invocation::new(command.replace('@', &arguments.join(separator)), input, 0);
        (invocation, ids.into_iter().map(|id| vec![id]).collect::<Vec<_>>())
    });
    check_property(strategy, |expected, output| check_visible(expected, output));
}

fn check_shown_or_marked(problem_line: &str, output: &str) -> OracleResult {
    let (_, has_marker) = split_marker(output)?;
    if has_marker { Ok(()) } else { check_visible(&[vec![problem_line.into()]], output) }
}

/// Inserts one failure or warning among progress lines with the same first word. `formats` has
/// the command and the progress line's template.
fn check_problem_lines(formats: &'static [(&str, &str)], user_filter: Option<&'static str>) {
    let strategy = (select(formats), select(PROBLEM_TEXTS), 10..60_usize, any::<Index>(), 0..2)
        .prop_map(|((command, template), text, line_count, position, exit_status)| {
            let format_line = |index: usize| template.replace('@', &index.to_string());
            let mut lines: Vec<_> = (1..=line_count).map(format_line).collect();
            let indent = template.len() - template.trim_start().len();
            let first_word = &template[..indent + template[indent..].find(' ').unwrap()];
            let problem_line = format!("{first_word} {text}");
            lines.insert(position.index(line_count), problem_line.clone());
            let invocation = Invocation::new(command, join_lines(lines) + "done\n", exit_status);
            (Invocation { user_filter, ..invocation }, problem_line)
        });
    check_property(strategy, |line, output| check_shown_or_marked(line, output));
}

#[test]
fn a_user_drop_rule_does_not_hide_a_failure_without_a_marker() {
    check_problem_lines(
        &[
            ("shipit push", "Uploading chunk @ of the bundle"),
            ("shipit", "Uploading dist/part@.js"),
        ],
        Some("commands = ['shipit']\nrules = [{ drop = '^Uploading' }]\n"),
    );
}

#[test]
fn a_failure_that_starts_like_a_progress_line_is_not_hidden_without_a_marker() {
    const FORMATS: &[(&str, &str)] = &[
        ("cargo build", "   Compiling part@ v1.0.@"),
        ("cargo build", "    Checking part@ v1.0.@"),
        ("cargo fetch", " Downloading crates ..."),
        ("pip install -r requirements.txt", "Collecting part@"),
        ("pip install -r requirements.txt", "  Downloading part@-1.0-py3-none-any.whl (12 kB)"),
        ("apt-get install -y part", "Unpacking part@ (1.@-1) ..."),
        ("mvn package", "Downloading from central: https://repo.example/part@.pom"),
        ("git clone https://git.example/post", "Receiving objects:  @% (@/100)"),
        ("bundle install", "Fetching part@ 1.0.@"),
        ("shipit push", "Syncing shard @ of 60"),
    ];
    check_problem_lines(FORMATS, None);
}

#[test]
fn the_only_negative_value_in_a_log_stays() {
    let template = select(
        &["stock level adjusted by @ units", "reconciled batch delta=@", "clock offset is @ ms"][..],
    );
    let strategy =
        (SEEDS, select(LOG_COMMANDS), LOG_STYLES, template, 20..150_usize, any::<Index>())
            .prop_map(|(seed, command, style, template, line_count, position)| {
                let negative_index = position.index(line_count);
                let format_value = |index| {
                    let sign = if index == negative_index { "-" } else { "" };
                    format!("{sign}{}", create_value(seed, index))
                };
                let lines = (0..line_count).map(|index| {
                    let message = template.replace('@', &format_value(index));
                    format_log_line(style, index, "INFO", &message)
                });
                (Invocation::new(command, join_lines(lines), 0), format_value(negative_index))
            });
    check_property(strategy, |value, output| check_value_shown(value, output));
}

fn check_value_shown(value: &str, output: &str) -> OracleResult {
    require!(output.contains(value), "{value} is not shown");
    Ok(())
}

/// Checks that a line with one of `messages` is not counted more often than it is in `messages`.
fn check_problem_counts(messages: &[String], output: &str) -> OracleResult {
    let (lines, has_marker) = split_marker(output)?;
    let entries = decode_lines(&lines)?;
    for message in messages {
        let actual = messages.iter().filter(|other| *other == message).count();
        let matching = entries.iter().filter(|entry| entry.get_text().contains(message));
        let claimed: usize = matching.map(Entry::count_lines).sum();
        require!(claimed <= actual, "{message:?} is counted {claimed} times, not {actual}");
        require!(claimed == actual || has_marker, "{message:?} is hidden without a marker");
    }
    Ok(())
}

#[test]
fn failures_with_different_values_are_not_counted_as_similar() {
    let problem = select(
        &[
            ("ERROR", "charge for account @ was rejected"),
            ("WARN", "gateway answered with code @"),
            ("INFO", "export of order @ failed"),
            ("INFO", "access denied for user @"),
        ][..],
    );
    // `None` is a routine line, and `Some` is the index of a problem line's value.
    let values = prop::collection::vec(prop::option::weighted(0.3, 0..12_usize), 40..160);
    let strategy = (SEEDS, select(LOG_COMMANDS), LOG_STYLES, problem, values).prop_map(
        |(seed, command, style, (level, template), values)| {
            let (mut lines, mut messages) = (Vec::new(), Vec::new());
            for (index, value_index) in values.into_iter().enumerate() {
                let message = value_index.map(|n| template.replace('@', &create_value(seed, n)));
                lines.push(match &message {
                    Some(message) => format_log_line(style, index, level, message),
                    None => format_log_line(style, index, "INFO", "lease renewed"),
                });
                messages.extend(message);
            }
            (Invocation::new(command, join_lines(lines), 0), messages)
        },
    );
    check_property(strategy, |messages, output| check_problem_counts(messages, output));
}

#[test]
fn the_oracles_reject_hidden_answers_and_unmarked_failures() {
    let rows = [vec!["north".into(), "17".into()], vec!["south".into(), "18".into()]];
    assert_eq!(check_visible(&rows, "north | 17\nsouth | 18\n"), Ok(()));
    for output in ["north 17 [+1 similar]\n[curt: 1 line hidden]\n", "north 18\nsouth 17\n"] {
        assert_violation(check_visible(&rows, output), "no line shows");
    }

    for output in ["Uploading failed\n", "done\n[curt: 1 line hidden]\n"] {
        assert_eq!(check_shown_or_marked("Uploading failed", output), Ok(()));
    }
    assert_violation(check_shown_or_marked("Uploading failed", "done\n"), "no line shows");

    assert_violation(check_value_shown("-12", "delta=12 [+27 similar]\n"), "is not shown");

    let messages = ["code 500", "code 500", "code 403"].map(String::from);
    assert_eq!(check_problem_counts(&messages, "code 500 [+1 same]\ncode 403\n"), Ok(()));
    assert_violation(check_problem_counts(&messages, "code 500 [+2 similar]\n"), "counted 3 times");
    assert_violation(check_problem_counts(&messages, "code 500 [+1 same]\n"), "without a marker");
}
