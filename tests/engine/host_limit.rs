//! Selection of output that exceeds the host's limit.

use crate::{generate_lines, shorten_output};

/// Returns a meaningless word that is unique for each `index`.
fn create_word(index: usize) -> String {
    format!("{:07}", index * 7919 % 9_999_991)
        .bytes()
        .map(|digit| char::from(digit - b'0' + b'g'))
        .collect()
}

fn shorten_script_failure(raw: &str) -> String {
    shorten_failure("./check.sh", raw)
}

/// Shortens the output of a failed `command`, and asserts that it is within the limit.
fn shorten_failure(command: &str, raw: &str) -> String {
    let text = shorten_output(command, 1, raw);
    assert!(text.chars().count() <= 10_000, "{} characters", text.chars().count());
    text
}

#[test]
fn an_outlier_line_is_selected_at_any_position_without_a_keyword() {
    type LineFormat = fn(usize) -> String;
    let kinds: [(LineFormat, &str); 5] = [
        (
            |index| format!("{} {} matches fine", create_word(index), create_word(index + 9000)),
            "alpha beta totals differ",
        ),
        (
            |index| format!("warning: could not load plugin {}", create_word(index)),
            "the ledger is off by one",
        ),
        (
            |index| format!("link.exe /ERRORREPORT:QUEUE /OUT:{}.dll", create_word(index)),
            "47 != 48",
        ),
        (
            |index| {
                format!(
                    "12:{:02}:{:02} batch {index} ok=200 rejected=0",
                    index / 60 % 60,
                    index % 60
                )
            },
            "12:07:00 batch 7 ok=183 rejected=17",
        ),
        (
            |index| format!("{{\"name\": \"{}\", \"ok\": true}}", create_word(index)),
            "{\"name\": \"tax\", \"ok\": false}",
        ),
    ];
    for (format_common_line, outlier) in kinds {
        for (before, after) in [(100, 600), (700, 700), (600, 100), (30_000, 30_000)] {
            let raw = generate_lines(before, format_common_line)
                + outlier
                + "\n"
                + &generate_lines(after, |index| format_common_line(before + index));
            // A script's lines reach the select stage unchanged, and another program's are reduced first.
            for line in ["./check.sh", "audit"] {
                assert!(
                    shorten_failure(line, &raw).contains(outlier),
                    "{line}: {outlier} after {before} lines"
                );
            }
        }
    }
}

#[test]
fn both_ends_and_a_failure_line_are_selected_among_unique_lines() {
    let prose = |from: usize| {
        generate_lines(600, |index| [1, 2, 3].map(|k| create_word(from + 3 * index + k)).join(" "))
    };
    let (first, last) = (prose(0), prose(5000));
    let text = shorten_script_failure(&format!("{first}TypeError: total is no number\n{last}"));
    assert!(text.contains("TypeError: total is no number"));
    assert!(
        text.starts_with(&first[..4000]) && text.contains(&last[last.len() - 4000..]),
        "{text}"
    );
}

#[test]
fn a_repeated_line_that_the_host_would_show_is_selected_among_unique_lines() {
    let prose = |from: usize, lines| {
        generate_lines(lines, |index| {
            [1, 2, 3].map(|k| create_word(from + 3 * index + k)).join(" ")
        })
    };
    let retries = generate_lines(5, |index| format!("attempt {index}: the ledger is locked"));
    for (before, after) in [(150, 900), (900, 150)] {
        let raw = prose(0, before) + &retries + &prose(5000, after);
        assert!(
            shorten_script_failure(&raw).contains("the ledger is locked"),
            "after {before} lines"
        );
    }
}

#[test]
fn a_diagnostic_keeps_its_file_and_errors_have_priority_over_warnings() {
    let raw = generate_lines(200, |index| {
        let file = format!("/srv/shop/mod_{index}.py");
        let error = format!(
            "\n  {file}:58:9 - error: \"total_{index}\" is not defined (reportUndefinedVariable)"
        );
        format!(
            "{file}\n  {file}:3:5 - warning: Import \"ext{index}\" could not be resolved (reportMissingImports){}",
            if index % 30 == 20 { &error } else { "" }
        )
    });
    let (text, mut file) = (shorten_output("pyright", 1, &raw), "");
    assert_eq!(text.matches(" error: ").count(), 6);
    for line in text.lines() {
        let number = |text: &str| text.chars().filter(char::is_ascii_digit).collect::<String>();
        match line.split('"').nth(1) {
            Some(name) => assert_eq!(number(name), number(file), "{line}"),
            None if line.ends_with(".py") => file = line,
            None => {}
        }
    }
}

#[test]
fn a_failed_test_is_kept_whole_or_not_at_all() {
    let raw = generate_lines(300, |index| {
        format!(
            "---- case_{index} stdout ----\nthread 'case_{index}' panicked at a.rs:{index}:1:\nno {}\n  left: {index}\n right: -{index}\n",
            create_word(index)
        )
    });
    let text = shorten_output("cargo test", 101, &format!("failures:\n\n{raw}"));
    let kept = (0..300).filter(|index| {
        let parts = [
            format!("FAILED case_{index} "),
            format!("left: {index}\n"),
            format!("right: -{index}\n"),
        ];
        let found = parts.iter().filter(|part| text.contains(*part)).count();
        assert!(found % 3 == 0, "case {index} in {text}");
        found == 3
    });
    assert!((80..300).contains(&kept.count()));
}

#[test]
fn a_selected_directory_heading_keeps_its_closing_line() {
    let work = |name: &str, from| {
        generate_lines(300, |index| format!("checked {name} unit {}", from + index))
    };
    let raw = format!(
        "{}make[1]: Entering directory '/srv/lib'\n{}the schema is stale\n{}make[1]: Leaving directory '/srv/lib'\n{}",
        work("a", 0),
        work("a", 300),
        work("a", 600),
        work("a", 900),
    );
    let text = shorten_output("make", 2, &raw);
    let offsets = ["Entering", "is stale", "Leaving"].map(|word| text.find(word).unwrap());
    assert!(offsets.is_sorted() && text.len() <= 10_000);
}

#[test]
fn two_long_values_are_clipped_around_their_difference() {
    for (item, outlier) in
        [(create_word as fn(usize) -> String, "changed"), (|index| (index % 7).to_string(), "9")]
    {
        let list = |outlier: &str| {
            (0..4000)
                .map(|index| if index == 2500 { outlier.to_owned() } else { item(index) })
                .collect::<Vec<_>>()
                .join(", ")
        };
        let text = shorten_script_failure(&format!(
            "assertion failed\n  left: [{}]\n right: [{}]\n",
            list("wanted"),
            list(outlier)
        ));
        for value in ["wanted", outlier] {
            assert!(
                text.contains(&format!("{}, {value}, ", item(2499)))
                    || text.contains(&format!(" {value}, {}", item(2501))),
                "{text}"
            );
        }
        assert!(
            text.contains("\n right: [")
                && text.ends_with("[curt: 2 lines shortened; curt show kvtmr]\n")
        );
    }
}

#[test]
fn a_long_line_keeps_its_outlier_fragment() {
    for position in [40, 1000, 1960] {
        let item = |index| match index == position {
            true => r#"{"name": "tax", "ok": false, "note": "quota exceeded"}"#.to_owned(),
            false => {
                format!(
                    r#"{{"name": "{}", "ok": true, "note": "{}"}}"#,
                    create_word(index),
                    create_word(index + 3000)
                )
            }
        };
        let text = shorten_script_failure(&format!(
            "[{}]\n",
            (0..2000).map(item).collect::<Vec<_>>().join(", ")
        ));
        assert!(text.contains("quota exceeded"), "at {position}");
    }
}

#[test]
fn a_diff_past_the_limit_starts_with_an_index_of_its_files() {
    let file = |path: String, lines: usize| {
        format!(
            "diff --git a/{path} b/{path}\n@@ -1 +1,{lines} @@\n-old\n{}",
            generate_lines(lines, |index| format!("+{}", create_word(index)))
        )
    };
    let many: String =
        (0..900).map(|index| file(format!("vendor/lib/{}.c", create_word(index)), 2)).collect();
    let text = shorten_output(
        "git diff",
        0,
        &(file("README.md".into(), 5000) + &many + &file("src/tax.rs".into(), 7)),
    );
    let index = "[Too long to show whole. In all: 902 files, +6807 -902]\nREADME.md +5000 -1\n\
                 src/tax.rs +7 -1\nvendor/lib/ 900 files, +1800 -900\n[It starts:]\ndiff README.md\n";
    assert!(text.starts_with(index) && text.len() <= 4000, "{text}");
}

#[test]
fn matches_and_paths_past_the_limit_are_counted_by_path() {
    let matches = generate_lines(3000, |index| {
        format!("src/{}.rs:{index}:let {} = 1;", ["cart", "tax"][index / 2000], create_word(index))
    });
    assert!(
        shorten_output("grep -rn let src", 0, &matches)
            .contains("in src/]\ncart.rs 2000 lines\ntax.rs 1000 lines\n")
    );
    // There are more directories than the index has entries.
    let paths = generate_lines(30_000, |index| {
        format!("./{}/{}/a", ["lib", "node_modules"][usize::from(index >= 5)], create_word(index))
    });
    let text = shorten_output("find .", 0, &paths);
    assert!(
        text.contains("In all: 30000 entries") && text.contains("\nnode_modules/ 29995 entries\n"),
        "{text}"
    );
}

#[test]
fn a_tree_past_the_limit_shows_its_outer_levels() {
    let branch = |index| {
        format!(
            "├── top{index}\n│   └── inner\n{}",
            generate_lines(400, |k| format!("│       ├── {}", create_word(k)))
        )
    };
    let text = shorten_output("tree", 0, &(0..20).map(branch).collect::<String>());
    assert!((0..20).all(|index| text.contains(&format!("top{index}\n"))), "{text}");
}

#[test]
fn a_long_ci_log_shows_how_its_failing_step_ended() {
    let prose = |from: usize| {
        generate_lines(1500, |index| {
            (0..2 + index % 5).map(|k| create_word(from + 7 * index + k) + " ").collect()
        })
    };
    let ending =
        generate_lines(12, |index| format!("{} then {}", create_word(index), "on ".repeat(index)));
    let log = format!(
        "{}{ending}##[error]Process completed with exit code 2.\n{}",
        prose(100),
        prose(50_000)
    );
    let raw: String = log
        .lines()
        .map(|line| format!("test\tUNKNOWN STEP\t2027-01-01T08:00:18.0000000Z {line}\n"))
        .collect();
    let text = shorten_output("gh run view 7 --log-failed", 0, &raw);
    assert!(
        text.contains(&format!("{ending}##[error]Process completed")) && text.len() <= 4000,
        "{text}"
    );
}

#[test]
fn a_diff_index_has_change_kinds_and_later_commits_and_commands_are_shown() {
    let format_file = |path: &str, mode: &str, hunk: String| {
        format!("diff --git a/{path} b/{path}\n{mode}--- a/{path}\n+++ b/{path}\n{hunk}")
    };
    let format_commit = |digit: &str, subject: &str| {
        format!(
            "commit {}\nAuthor: Dev <dev@example.com>\nDate:   Sat Jan 2 14:10:00 2027 +0000\n\n    {subject}\n\n",
            digit.repeat(40)
        )
    };
    let added_lines = generate_lines(5000, |index| format!("+{}", create_word(index)));
    let raw = [
        format_commit("a", "Import the tariffs"),
        format_file(
            "tariffs.txt",
            "new file mode 100644\n",
            format!("@@ -0,0 +1,5000 @@\n{added_lines}"),
        ),
        format_commit("b", "Remove the old tariffs"),
        format_file("old.txt", "deleted file mode 100644\n", "@@ -1 +0,0 @@\n-flat\n".into()),
        "--- status ---\n?? notes.txt\n".into(),
    ];
    let text =
        shorten_output("git log -p -2; echo '--- status ---'; git status -s", 0, &raw.concat());
    assert!(text.len() <= 4000, "{text}");
    for expected in [
        "\ntariffs.txt new, +5000 -0\n",
        "\nold.txt deleted, +0 -1\n",
        "Import the tariffs",
        "Remove the old tariffs",
        "--- status ---\n?? notes.txt\n",
    ] {
        assert!(text.contains(expected), "{expected} in {text}");
    }
}

#[test]
fn selection_stops_far_below_the_limit_once_a_mass_failure_is_shown() {
    let progress = generate_lines(3000, |index| {
        format!("seeded table {} with {index} rows", create_word(index))
    });
    let reports = generate_lines(150, |index| {
        format!(
            "{index}) Cart::sums_{}\nKeyError: no rate for the region\n\nsrc/price.qx:4\ntest/cart_test.qx:{index}\n",
            create_word(index)
        )
    });
    let text =
        shorten_failure("novelty", &format!("{progress}\n{reports}150 tests, 150 failures\n"));
    for expected in ["KeyError: no rate for the region", "[149 more with", "150 failures"] {
        assert!(text.contains(expected), "{expected} in {text}");
    }
    assert!(text.len() < 3000, "{text}");
}

#[test]
fn a_very_long_report_does_not_displace_a_later_one() {
    let notes = generate_lines(400, |index| {
        format!("cart.cpp:{index}:7: note: candidate {}", create_word(index))
    });
    let raw = ["operator<<", "operator<", "operator=="]
        .map(|name| format!("cart.cpp:11:4: error: no match for ‘{name}’\n{notes}"));
    let text = shorten_failure("g++ cart.cpp", &raw.concat());
    assert_eq!(text.matches("error: no match").count(), 3, "{text}");
}
