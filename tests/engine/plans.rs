//! The plan of a command line: which filters and edits apply to each part of its output.

use crate::{generate_compile_lines, generate_lines, shorten_output};

#[test]
fn requested_contents_and_formats_stay_byte_for_byte() {
    let raw = generate_compile_lines(30) + "\x1b[1mbold\x1b[0m\r\n\n\n";
    for line in [
        "cat build.log",
        "sed -n 1,80p build.log",
        "cd app && head -50 build.log | grep Comp",
        "git show HEAD:build.log",
        "git cat-file -p 1234abc",
        "jq -r .log run.json",
        "cargo build && cat build.log",
        "cargo build --message-format=short",
        "git status --porcelain",
        "ssh box 'cd app; cat build.log'",
        "docker exec web cat build.log",
        "find . -name '*.log' -exec cat {} +",
        "ls *.log | xargs cat",
        "for f in *.log; do echo \"$f\"; cat \"$f\"; done",
        "cargo build; echo \"$(cat build.log)\"",
        "cargo build; printf '%s\\n' \"`sed 1d build.log`\"",
        "log=$(<build.log); cargo build; echo \"${log}\"",
        "cargo build; while read -r row; do echo \"$row\"; done < build.log",
        "CURT=off cargo build",
        "curt show kvtmr | head -40",
        "cargo build 'unclosed",
    ] {
        assert_eq!(shorten_output(line, 0, &raw), raw, "{line}");
    }
}

#[test]
fn commands_that_print_no_file_do_not_protect_the_rest() {
    for first in [
        "echo \"at $(date), $((1 + 1)) of $total\"",
        "sed -i s/a/b/ x.rs",
        "cat > x.rs <<E\nx\nE\ntrue",
        "rustc --version",
        "cd app",
    ] {
        assert_eq!(
            shorten_output(
                &format!("{first} && cargo build"),
                0,
                &(generate_compile_lines(20) + "end\n")
            ),
            "end\n",
            "{first}"
        );
    }
}

#[test]
fn labels_give_each_command_its_own_treatment() {
    let log = generate_compile_lines(20);
    let raw = format!("{log}--- saved ---\n{log}--- again ---\n{log}done\n");
    let line =
        "cargo build; echo '--- saved ---'; cat build.log; echo '--- again ---'; cargo build";
    assert_eq!(shorten_output(line, 0, &raw), format!("--- saved ---\n{log}--- again ---\ndone\n"));
}

#[test]
fn a_label_that_cannot_be_trusted_protects_the_file() {
    let log = generate_compile_lines(20);
    let in_the_file = format!("---\n{log}---\n{log}");
    assert_eq!(shorten_output("cat notes.md; echo ---; cargo build", 0, &in_the_file), in_the_file);
    let skipped = format!("{log}{log}");
    assert_eq!(shorten_output("cargo build && echo built; cat build.log", 0, &skipped), skipped);
    let unterminated = format!("{log}no newline===\n{log}");
    assert_eq!(
        shorten_output("cargo build; echo ===; cat build.log", 0, &unterminated),
        unterminated
    );
}

#[test]
fn a_line_range_that_sed_selects_is_shortened() {
    let raw = generate_compile_lines(30) + "error: no\n";
    assert_eq!(shorten_output("cargo build 2>&1 | sed -n '/crate0/,$p'", 0, &raw), "error: no\n");
    assert!(shorten_output("cargo build 2>&1 | sed -n '/r/p'", 0, &raw).contains("crate17"));
    for script in ["'s/a/b/'", "-n 's/a/b/p'"] {
        assert_eq!(shorten_output(&format!("cargo build 2>&1 | sed {script}"), 0, &raw), raw);
    }
}

#[test]
fn lines_picked_by_grep_are_not_hidden() {
    let raw = generate_lines(30, |index| format!("test parser::case_{index} ... ok"));
    let picked = shorten_output("cargo test 2>&1 | grep parser", 0, &raw);
    assert!((0..30).all(|index| picked.contains(&format!("parser::case_{index}"))), "{picked}");
    assert!(!picked.contains("[curt: "), "{picked}");
    assert_eq!(
        shorten_output("cargo test 2>&1 | tail -30", 0, &raw),
        "test parser::case_29 ... ok\n[curt: 29 lines hidden; curt show kvtmr]\n"
    );
}

#[test]
fn no_filter_touches_a_line_that_was_picked() {
    let catalog = curt::catalog::Catalog::default();
    for fixture in crate::read_filter_fixtures() {
        let line = format!("{{ {}\n}} | grep -i e", fixture.case.command);
        let raw = curt::engine::clean_text(&fixture.output);
        let shown = curt::stream::replay(&catalog, &line, None, &raw).shown;
        let shown = String::from_utf8_lossy(&shown);
        // Ten or more summary lines of failed tests are grouped even if they were picked.
        let is_summary_line = |line: &&[u8]| {
            (line.starts_with(b"FAILED ") || line.starts_with(b"ERROR "))
                && line.windows(2).any(|pair| pair == b"::")
        };
        if raw.split(|&byte| byte == b'\n').filter(is_summary_line).count() >= 10 {
            continue;
        }
        assert!(!shown.contains(" hidden; curt show "), "{}/{}", fixture.filter, fixture.name);
    }
}

fn generate_passed_run(count: usize) -> String {
    generate_lines(count, |index| format!("test parser::case_{index} ... ok"))
        + &format!(
            "test result: ok. {count} passed; 0 failed; 0 ignored; 0 measured; 0 filtered out\n"
        )
}

#[test]
fn passed_tests_are_hidden_after_a_command_piped_to_head() {
    let text = shorten_output(
        "git status -s | head -1; cargo test",
        0,
        &(" M a.rs\n".to_owned() + &generate_passed_run(30)),
    );
    assert!(text.starts_with(" M a.rs\ntest result: ok. 30 passed;"), "{text}");
}

#[test]
fn totals_are_summed_within_a_run_and_not_across_runs() {
    let raw = generate_passed_run(30) + &generate_passed_run(12);
    assert!(
        shorten_output("cargo build && cargo test", 0, &raw)
            .starts_with("test result: ok. 42 passed;")
    );
    for line in [
        "cargo test -p a; cargo test -p b",
        "for p in a b; do cargo test -p $p; done",
        "./test-a.sh && ./test-b.sh",
    ] {
        let text = shorten_output(line, 0, &raw);
        assert!(text.contains(" 30 passed;") && text.contains(" 12 passed;"), "{line}: {text}");
        assert!(!text.contains("case_"), "{line}: {text}");
    }
}

#[test]
fn a_log_is_still_folded_beside_another_command() {
    let log = generate_lines(200, |index| {
        format!("web-1  | 12:00:{:02} GET /health 200 in {index}ms", index % 60)
    });
    let rows = generate_lines(30, |index| format!("order {index} is open"));
    let text = shorten_output("docker compose logs; ./orders.sh", 0, &format!("{log}{rows}"));
    assert!(text.contains(&rows) && text.matches("/health").count() < 10, "{text}");
}

#[test]
fn an_unknown_command_loses_more_than_colour_only_with_a_marker() {
    let prose = generate_lines(40, |index| {
        format!(
            "\x1b[1mparagraph\x1b[0m {index} of some report that has no noise and goes on and on and on about nothing much at all, as reports do, for many words and then many more words than anyone asked for"
        )
    });
    assert_eq!(
        shorten_output("./report.sh", 0, &prose),
        prose.replace("\x1b[1m", "").replace("\x1b[0m", "")
    );
    assert_eq!(
        shorten_output("./build.sh", 0, &(generate_compile_lines(30) + "done\n")),
        "done\n[curt: 30 lines hidden; curt show kvtmr]\n"
    );
    assert_eq!(
        shorten_output("./poll.sh", 0, &("still waiting for the server\n".repeat(50) + "up\n")),
        "still waiting for the server [+49 same]\nup\n[curt: 49 lines hidden; curt show kvtmr]\n"
    );
    let redrawn = (0..=100).map(|index| format!("\rfetching {index}%")).collect::<String>() + "\n";
    assert_eq!(
        shorten_output("./fetch.sh", 0, &redrawn),
        "fetching 100%\n[curt: 1 line shortened; curt show kvtmr]\n"
    );
}

fn generate_long_failure() -> String {
    let steps = |from: usize| {
        generate_lines(3000, |index| format!("step {} of the migration went well", from + index))
    };
    steps(0)
        + "ValueError: column `tenant` is missing\n  in orders.sql\n"
        + &steps(3000)
        + "gave up after 2 tries\n"
}

#[test]
fn a_long_failure_shows_its_cause_and_its_real_ending_within_the_limit() {
    let text = shorten_output("./migrate.sh", 1, &generate_long_failure());
    assert!(text.len() <= 10_000, "{}", text.len());
    assert!(text.starts_with("step 0 of"));
    assert!(text.contains("step 2999 of the migration went well\nValueError: column `tenant` is missing\n  in orders.sql\n"));
    assert!(text.contains("gave up after 2 tries\n[curt: "));
    let hidden =
        6003 - text.lines().filter(|line| *line != "..." && !line.starts_with("[curt")).count();
    assert!(text.ends_with(&format!("[curt: {hidden} lines hidden; curt show kvtmr]\n")));
}

#[test]
fn a_repeated_cause_does_not_displace_another() {
    let repeated_errors =
        generate_lines(2000, |index| format!("error: request {index} was refused"));
    let text = shorten_output(
        "./load.sh",
        1,
        &format!("{repeated_errors}fatal: the disk is full\n{repeated_errors}"),
    );
    assert!(text.len() <= 10_000 && text.contains("fatal: the disk is full"));
}

#[test]
fn the_failure_limit_applies_only_to_failed_commands() {
    let raw = generate_long_failure();
    for (line, exit) in [
        ("./migrate.sh", 0),
        ("./migrate.sh; test -f done", 1),
        ("./migrate.sh --json", 1),
        ("cat a b", 1),
    ] {
        assert!(shorten_output(line, exit, &raw) == raw, "{line}");
    }
}

#[test]
fn a_stopped_tool_shows_its_last_line_even_if_it_is_noise() {
    assert_eq!(
        shorten_output("timeout 9 cargo build", 124, &generate_compile_lines(30)),
        "   Compiling crate29 v1.0.29\n"
    );
}

#[test]
fn an_output_is_attributed_to_the_filter_that_matched_it() {
    for (line, filter) in [("cargo test", "cargo-test"), ("make", "cargo-build")] {
        let replay = curt::stream::replay(
            &Default::default(),
            line,
            Some(0),
            generate_compile_lines(20).as_bytes(),
        );
        assert_eq!(replay.filter.as_deref(), Some(filter));
    }
}
