//! Invariant 2: no group or reference spans two commands, loop iterations or headings.

use proptest::prelude::*;
use proptest::sample::select;

use super::decoder::{Entry, contains_phrase, decode_lines, split_marker};
use super::failure_reports::{FailedTest, Runner, generate_failed_tests};
use super::generators::{LOG_STYLES, format_log_line, join_lines};
use super::groups::check_failure_entries;
use super::{Invocation, OracleResult, assert_violation, check_cases, require};

const SCOPE_NAMES: [&str; 3] = ["pod-a", "pod-b", "pod-c"];
/// The level and message of each kind of log line.
const LOG_MESSAGES: [(&str, &str); 4] = [
    ("INFO", "lease renewed with the coordinator"),
    ("INFO", "snapshot written to the local volume"),
    ("WARN", "replica is lagging behind its leader"),
    ("ERROR", "upstream closed the connection"),
];

/// How the shell line produces the heading of each scope.
#[derive(Clone, Copy, Debug)]
enum Layout {
    EchoLabels,
    Loop,
    /// One command prints the headings itself.
    ToolHeadings,
}

#[derive(Debug)]
struct Scope<T> {
    heading: String,
    contents: T,
}

/// Creates an invocation that runs `command` once for each of `bodies`, with `@` replaced by the
/// scope's name. Each body is a scope's input text and its ground truth.
fn create_invocation<T>(
    layout: Layout,
    command: &str,
    bodies: Vec<(String, T)>,
) -> (Invocation, Vec<Scope<T>>) {
    let names = &SCOPE_NAMES[..bodies.len()];
    let format_heading = |name: &str| match layout {
        Layout::EchoLabels => format!("--- {name} ---"),
        Layout::Loop => format!("## {name}"),
        Layout::ToolHeadings => format!("==> {name} <=="),
    };
    let format_step =
        |name: &str| format!("echo \"{}\"; {}", format_heading(name), command.replace('@', name));
    let line = match layout {
        Layout::EchoLabels => names.iter().map(|n| format_step(n)).collect::<Vec<_>>().join("; "),
        Layout::Loop => format!("for p in {}; do {}; done", names.join(" "), format_step("$p")),
        Layout::ToolHeadings => "fleetctl logs --all".into(),
    };
    let (mut input, mut scopes) = (String::new(), Vec::new());
    for (name, (text, contents)) in names.iter().zip(bodies) {
        input += &format!("{}\n{text}", format_heading(name));
        scopes.push(Scope { heading: format_heading(name), contents });
    }
    (Invocation::new(line, input, 0), scopes)
}

/// Splits `output` at the headings, and applies `check_scope` to each part. The parts are decoded
/// separately, so a reference to another scope has no target.
fn check_scopes<T>(
    scopes: &[Scope<T>],
    output: &str,
    check_scope: impl Fn(&T, &[Entry]) -> OracleResult,
) -> OracleResult {
    let (mut lines, _) = split_marker(output)?;
    for Scope { heading, contents } in scopes.iter().rev() {
        let index = lines.iter().rposition(|line| line == heading);
        let section = lines.split_off(index.ok_or(format!("{heading:?} is missing"))?);
        decode_lines(&section[1..])
            .and_then(|entries| check_scope(contents, &entries))
            .map_err(|violation| format!("under {heading:?}: {violation}"))?;
    }
    Ok(())
}

/// Checks that the counts in `entries` add up to `lines`, in total and for each message.
fn check_line_counts(lines: &[String], entries: &[Entry]) -> OracleResult {
    for entry in entries.iter().filter(|entry| !entry.get_text().is_empty()) {
        let actual = lines.iter().filter(|line| contains_phrase(line, entry.get_text())).count();
        let claimed = if let Entry::Same(_, count) = entry { count + 1 } else { 1 };
        require!(claimed <= actual, "{entry:?} occurs {actual} times in this scope");
    }
    for (_, message) in LOG_MESSAGES {
        let actual = lines.iter().filter(|line| line.contains(message)).count();
        let matching = entries.iter().filter(|entry| entry.get_text().contains(message));
        let claimed: usize = matching.map(Entry::count_lines).sum();
        require!(claimed <= actual, "{message:?} is counted {claimed} times, not {actual}");
    }
    let total: usize = entries.iter().map(Entry::count_lines).sum();
    require!(total == lines.len(), "the counts add up to {total}, not {}", lines.len());
    Ok(())
}

fn check_log_scopes(scopes: &[Scope<Vec<String>>], output: &str) -> OracleResult {
    check_scopes(scopes, output, |lines, entries| check_line_counts(lines, entries))
}

fn check_log_layout(layout: Layout) {
    let message_index = prop_oneof![12 => Just(0), 3 => Just(1), 1 => Just(2), 2 => Just(3)];
    let bodies = prop::collection::vec(prop::collection::vec(message_index, 3..70), 2..=3);
    let command = select(&["kubectl logs @", "docker logs @", "fleetctl status @"][..]);
    // Without a style, lines have no timestamp. With `are_identical`, all scopes have one text.
    let style = prop::option::weighted(0.75, LOG_STYLES);
    let strategy = (bodies, command, style, prop::bool::weighted(0.25)).prop_map(
        |(bodies, command, style, are_identical)| {
            let format_line = |(index, message_index): (usize, &usize)| {
                let (level, message) = LOG_MESSAGES[*message_index];
                style.map_or(format!("{level} {message}"), |style| {
                    format_log_line(style, index, level, message)
                })
            };
            let create_body = |body: &Vec<usize>| {
                let body = if are_identical { &bodies[0] } else { body };
                let lines: Vec<_> = body.iter().enumerate().map(format_line).collect();
                (join_lines(&lines), lines)
            };
            create_invocation(layout, command, bodies.iter().map(create_body).collect())
        },
    );
    check_cases(64, strategy, |scopes, output| check_log_scopes(scopes, output));
}

#[test]
fn line_counts_add_up_under_each_echo_label() {
    check_log_layout(Layout::EchoLabels);
}

#[test]
fn line_counts_add_up_in_each_loop_iteration() {
    check_log_layout(Layout::Loop);
}

#[test]
fn line_counts_add_up_under_each_tool_heading() {
    check_log_layout(Layout::ToolHeadings);
}

#[test]
fn failures_are_grouped_within_their_own_command() {
    let layout = select(&[Layout::EchoLabels, Layout::Loop][..]);
    let runner = select(&[Runner::Go, Runner::Jest, Runner::Cargo, Runner::Unknown][..]);
    let strategy = (layout, runner, generate_failed_tests()).prop_map(|(layout, runner, tests)| {
        // The two halves share their causes and common values.
        let halves = tests.chunks(tests.len().div_ceil(2));
        let bodies = halves.map(|half| (runner.format_run(half, false), half.to_vec()));
        create_invocation(layout, &format!("TARGET=@ {}", runner.get_command()), bodies.collect())
    });
    check_cases(64, strategy, |scopes: &Vec<Scope<Vec<FailedTest>>>, output| {
        check_scopes(scopes, output, |tests, entries| check_failure_entries(tests, entries))
    });
}

#[test]
fn the_oracle_rejects_counts_and_references_that_cross_a_heading() {
    let message = LOG_MESSAGES[3].1;
    let create_scope = |heading: &str, line_count| Scope {
        heading: heading.into(),
        contents: (0..line_count).map(|index| format!("0{index} {message}")).collect(),
    };
    let scopes = [create_scope("A", 3), create_scope("B", 2)];
    let check = |output: &str| check_log_scopes(&scopes, &output.replace('@', message));
    assert_eq!(
        check("A\n00 @ [+2 similar]\nB\n00 @\n[+1 lines]\n[curt: 3 lines hidden]\n"),
        Ok(())
    );
    for (output, expected) in [
        ("A\n00 @ [+4 similar]\nB\n", "add up to 0, not 2"),
        ("A\n00 @ [+3 similar]\nB\n00 @\n01 @\n", "counted 4 times, not 3"),
        ("A\n00 @ [+2 same]\nB\n00 @\n01 @\n", "occurs 1 times"),
        ("A\n00 @ [+2 similar]\nB\n00 @\n02 @\n", "occurs 0 times"),
        ("A\n00 @\n01 @\n02 @\nB\n00 @\n[and 1 more lines as above]\n", "has no target"),
        ("A\n00 @ [+4 similar]\n", "\"B\" is missing"),
    ] {
        assert_violation(check(output), expected);
    }
}
