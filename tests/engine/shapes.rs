//! The shape parsers: diffs, matches, paths, listings, logs, JSON and tables.

use crate::{generate_compile_lines, generate_lines, shorten_output};

fn format_diff_header(path: &str) -> String {
    format!(
        "diff --git a/{path} b/{path}\nindex 1111111..2222222 100644\n--- a/{path}\n+++ b/{path}\n"
    )
}

#[test]
fn hunk_lines_that_resemble_headers_are_unchanged() {
    let hunk = "--- a comment\n+++ b/counter\n \n+\n+\n+\n+\n-crlf\r\n+\x1b[1m is bold\n src/a.rs | 2 +-\n\\ No newline at end of file\n";
    let raw = format!("{}@@ -3,4 +3,8 @@ fn main\n{hunk}", format_diff_header("src/my query.sql"));
    assert_eq!(
        shorten_output("git diff", 0, &raw),
        format!("diff src/my query.sql\n@@ -3,4 +3,8 @@ fn main\n{hunk}")
    );
}

#[test]
fn a_hunk_is_unchanged_across_the_line_limit_of_head() {
    let hunk = generate_compile_lines(30) + "-old\n+new\n";
    let raw = format!("{}@@ -1,31 +1,31 @@\n{hunk}", format_diff_header("build.log"));
    let text = shorten_output("cargo build | head -10; git diff", 0, &raw);
    assert_eq!(text, format!("diff build.log\n@@ -1,31 +1,31 @@\n{hunk}"));
}

#[test]
fn a_lock_file_diff_is_hidden_up_to_its_end_unless_it_was_named() {
    let added = generate_lines(40, |index| format!("+package-{index} = 1"));
    let raw = format!(
        "{}@@ -0,0 +1,40 @@\n{added}+ not the diff's\n",
        format_diff_header("web/yarn.lock")
    );
    assert_eq!(
        shorten_output("git diff", 0, &raw),
        "diff web/yarn.lock (+40 -0 lines, hidden)\n+ not the diff's\n[curt: 44 lines hidden; curt show kvtmr]\n"
    );
    assert!(shorten_output("git diff web/yarn.lock", 0, &raw).contains(&added));
}

#[test]
fn matches_are_never_put_under_another_files_path() {
    let raw = "src/app-2-b/main.rs-7-let a = 1;\nsrc/app-2-b/main.rs:8:find(a.b:c);\nsrc/app-2-b/main.rs-9-x.y:3:z\nsrc/app-2-b/main.rs-old:1:find\n";
    assert_eq!(
        shorten_output("grep -rn -C1 find .", 0, raw),
        "src/app-2-b/main.rs\n7-let a = 1;\n8:find(a.b:c);\n9-x.y:3:z\nsrc/app-2-b/main.rs-old:1:find\n"
    );
    let mixed = generate_lines(9, |index| format!("src/orders/handlers.rs:{index}:find"))
        + "12:from the other file\n";
    assert_eq!(shorten_output("grep -rn find src; grep -n other b.rs", 0, &mixed), mixed);
}

#[test]
fn paths_keep_their_order_and_names_with_spaces_stay_apart() {
    let raw = "/srv/www/site/assets/img/b.png\n/srv/www/site/assets/img/a.png\n/srv/www/site/assets/img/old logo.png\n\
               /srv/www/site/assets/css/z.css\n/srv/www/site/assets/app.js\n/srv/www/site/assets/js/cart.js\n";
    assert_eq!(
        shorten_output("find /srv -type f", 0, raw),
        "/srv/www/site/assets/\n img/: b.png a.png \"old logo.png\"\n css/z.css\n app.js\n js/cart.js\n"
    );
}

#[test]
fn a_listing_keeps_the_order_that_was_asked_for() {
    let raw = generate_lines(6, |index| {
        format!(
            "{}rw-r--r-- 1 dev dev 10 Jan  2 09:0{index} name{index}",
            ["-", "d"][index / 2 % 2]
        )
    });
    for line in ["ls -lt", "/bin/ls -l . -S", "ls -l | sort -k8"] {
        let text = shorten_output(line, 0, &raw);
        let offsets: Vec<usize> =
            (0..6).map(|index| text.find(&format!("name{index}")).unwrap()).collect();
        assert!(text.len() < raw.len() && offsets.is_sorted(), "{text}");
    }
}

#[test]
fn a_log_keeps_rare_statuses_durations_and_traces() {
    let request = |index: usize, status: u32, ms: usize| {
        format!("12:00:{:02} INFO GET /orders/{index} status={status} took {ms}ms", index % 60)
    };
    let routine = generate_lines(200, |index| request(index, 200, index));
    let trace = |line: u32| {
        format!(
            "api | Traceback (most recent call last):\napi |   File \"/app/jobs.py\", line {line}, in run\n"
        )
    };
    let rare = [
        request(7, 500, 3) + "\n",
        request(8, 200, 48_120) + "\n",
        "worker exited with code 137\n".into(),
        trace(99),
    ];
    let raw = [
        routine.clone(),
        "worker exited with code 0\n".repeat(9),
        trace(12).repeat(9),
        rare.concat(),
        routine,
    ]
    .concat();
    let text = shorten_output("docker logs api", 0, &raw);
    assert!(rare.iter().all(|entry| text.contains(entry)), "{text}");
    assert!(text.starts_with(&(request(0, 200, 0) + " [+395 similar]\n")), "{text}");
    assert!(
        text.contains(&(request(199, 200, 199) + "\n[curt: ")) && text.lines().count() < 25,
        "{text}"
    );
}

#[test]
fn a_log_keeps_an_unusual_value_wherever_it_is_and_the_ids_of_errors() {
    for (common, outlier) in
        [("rejected=0", "rejected=17"), ("replicas=3", "replicas=1"), ("GET /health", "GET /admin")]
    {
        for position in [0, 1, 2, 50] {
            let raw = generate_lines(100, |index| {
                format!(
                    "10:{:02}:00 INFO run {} {}",
                    index % 60,
                    index + 1,
                    if index == position { outlier } else { common }
                )
            });
            let text = shorten_output("docker logs sync", 0, &raw);
            assert!(
                text.contains(outlier) && text.contains(common) && text.lines().count() < 10,
                "{text}"
            );
        }
    }
    let errors = generate_lines(30, |index| {
        format!("10:00:{index:02} ERROR charge failed for order A-{}", 1000 + index)
    });
    let text = shorten_output("docker logs pay", 0, &errors);
    assert_eq!(text, errors);
    let errors = generate_lines(300, |index| {
        format!("10:00:00 ERROR charge failed for order A-{}", 1000 + index)
    });
    let text = shorten_output("docker logs pay", 0, &errors);
    assert!(text.len() < errors.len() / 5 && text.contains(" with other values]\n"), "{text}");
    assert!((1000..1030).all(|id| text.contains(&format!("for order A-{id}"))), "{text}");
}

#[test]
fn a_path_in_a_matched_line_is_not_taken_for_the_file_that_was_searched() {
    let raw = generate_lines(9, |index| format!("src/orders/handlers.rs:{index}: failed"));
    for line in [
        "grep failed ci.log",
        "grep -n failed -i ci.log",
        "rg failed logs/ci.log",
        "grep -rh failed src",
    ] {
        assert_eq!(shorten_output(line, 0, &raw), raw, "{line}");
    }
    for line in [
        "grep -n failed src/*/*.rs",
        "grep -rn failed",
        "rg -t rust failed",
        "rg failed ./src",
        "grep -n failed \"$root/a.rs\" b.rs",
        "git grep failed",
        "grep -rn failed .",
    ] {
        assert!(shorten_output(line, 0, &raw).starts_with("src/orders/handlers.rs\n"), "{line}");
    }
}

#[test]
fn listed_names_with_spaces_are_unambiguous() {
    let catalog = curt::catalog::Catalog::default();
    for (line, expected) in
        [("ls", "\"api guide\" api guide\n"), ("ls; git status", "api guide\napi, guide\n")]
    {
        let plan = curt::engine::plan::Plan::from_line(line, &catalog);
        let (text, _) = crate::harness::run_whole(&catalog, &plan, b"api guide\napi\nguide\n");
        assert_eq!(String::from_utf8(text).unwrap(), expected);
    }
}

#[test]
fn a_dropped_line_adds_a_marker_only_if_it_has_a_value() {
    let status = |hint: &str| {
        format!("On branch main\n{}", format!("Untracked files:\n  ({hint})\n\tnew.rs\n").repeat(9))
    };
    let stock = shorten_output(
        "git status",
        0,
        &status(r#"use "git add <file>..." to include in what will be committed"#),
    );
    assert!(!stock.contains("git add") && !stock.contains("[curt"), "{stock}");
    let other = shorten_output(
        "git status",
        0,
        &status("use git prune to remove the 4000 loose objects of this store"),
    );
    assert!(other.ends_with("[curt: 9 lines hidden; curt show kvtmr]\n"), "{other}");
}

#[test]
fn json_stays_valid_and_keeps_the_spelling_of_its_numbers() {
    let links = generate_lines(9, |index| {
        format!("  \"link{index}_url\": \"https://api.github.com/{index}\",")
    });
    let raw = format!(
        "{{\n  \"z\": 1.50,\n{links}  \"a\": [\n    12345678901234567890123,\n    \"\\u00e9 \\\"_url\\\": \"\n  ]\n}}\n"
    );
    assert_eq!(
        shorten_output("gh api user", 0, &raw),
        "{\"z\": 1.50, \"a\": [12345678901234567890123, \"\\u00e9 \\\"_url\\\": \"]}\n\
         [curt: 9 lines shortened; curt show kvtmr]\n"
    );
    let cut = &raw[..raw.len() - 20];
    assert_eq!(shorten_output("gh api user | head -c 500", 0, cut), cut);
}

#[test]
fn a_table_counts_characters_and_leaves_other_lines_alone() {
    let rows = generate_lines(5, |index| {
        format!("c{index}             \"sérve…\"        Up {index} hours        bridge")
    });
    let raw = format!(
        "CONTAINER ID   COMMAND         STATUS            NETWORK\n{rows}WARNING: the daemon is about to restart\n"
    );
    let rows = generate_lines(5, |index| format!("c{index}\tUp {index} hours"));
    let text = shorten_output("docker ps", 0, &raw.repeat(4));
    assert!(text.starts_with(&format!("CONTAINER ID\tSTATUS\n{rows}all: NETWORK=bridge\nWARNING: the daemon is about to restart\n")), "{text}");
}

#[test]
fn a_misaligned_row_does_not_repeat_the_header() {
    let rows = generate_lines(20, |index| {
        format!("c{index:<24}{:<27}net{index}", format!("Up {index} hours"))
    });
    let header = "CONTAINER ID             STATUS                     NETWORK\n";
    let rows = rows.replace("c10 ", "a-name-that-overflows-its-column ");
    let text = shorten_output("docker ps", 0, &format!("{header}{rows}"));
    assert!(text.starts_with("CONTAINER ID\tSTATUS\tNETWORK\nc0\tUp 0 hours\tnet0\n"), "{text}");
    assert_eq!((text.matches("STATUS").count(), text.lines().count()), (1, 21), "{text}");
}

#[test]
fn one_cause_is_shown_once_with_every_test_and_location() {
    let failures = generate_lines(6, |index| {
        format!(
            "---- case_{index} stdout ----\n\nthread 'case_{index}' panicked at tests/db.rs:{index}:5:\nconnection refused\n"
        )
    });
    let heads =
        generate_lines(6, |index| format!("FAILED case_{index} panicked at tests/db.rs:{index}:5"));
    assert_eq!(
        shorten_output("cargo test", 101, &format!("failures:\n\n{failures}")),
        heads
            + "[shared by the 6 above:]\nconnection refused\n[curt: 1 line hidden; curt show kvtmr]\n"
    );
}

#[test]
fn a_failure_that_is_only_mentioned_still_shows() {
    let text = shorten_output(
        "cargo test | head",
        0,
        &(generate_compile_lines(20) + "test slow ... FAILED\n"),
    );
    assert_eq!(text, "test slow ... FAILED\n");
}

#[test]
fn output_after_invalid_utf8_is_kept() {
    let raw = [generate_compile_lines(20).as_bytes(), b"caf\xe9 \0 \xff\r\nerror: missing libfrob"]
        .concat();
    let replay = curt::stream::replay(&Default::default(), "cargo build", Some(101), &raw);
    assert_eq!(replay.shown, b"caf\xe9 \0 \xff\nerror: missing libfrob");
}

#[test]
fn a_huge_line_keeps_its_ends_and_counts_once() {
    let (start, end) = (["aaaa"; 200].join(" "), ["zzzz"; 190].join(" "));
    let raw = format!("{start} {}, {end}\nerror: after it\n", "m".repeat(3 << 20));
    assert_eq!(
        shorten_output("cargo build", 0, &raw),
        format!("{start} ... {end}\nerror: after it\n[curt: 1 line shortened; curt show kvtmr]\n")
    );
}

#[test]
fn a_log_keeps_its_only_negative_value() {
    let raw = generate_lines(40, |index| {
        let delta = if index == 17 { -12 } else { 10 + index as i32 };
        format!("2027-01-04T10:00:{index:02}Z INFO stock adjusted delta={delta}")
    });
    for command in ["docker logs stock", "kubectl logs stock-0", "stockd --once"] {
        let text = shorten_output(command, 0, &raw);
        assert!(text.contains("delta=-12\n") && text.contains(" similar]"), "{command}: {text}");
    }
}

#[test]
fn a_failed_docker_build_shows_the_package_that_pip_was_installing() {
    let finished = generate_lines(12, |index| {
        format!(
            "#8 1.{index} Collecting part{index}\n#8 1.{index}   Downloading part{index}-1.0-py3-none-any.whl (12 kB)"
        )
    });
    let raw = format!(
        "#8 [4/5] RUN pip install -r requirements.txt\n{finished}\
         #8 3.1 Collecting psycopg2==2.9.9 (from -r requirements.txt (line 13))\n\
         #8 3.2   Downloading psycopg2-2.9.9.tar.gz (384 kB)\n\
         #8 3.4   Preparing metadata (setup.py): started\n\
         #8 3.7   Preparing metadata (setup.py): finished with status 'error'\n\
         #8 3.7   error: subprocess-exited-with-error\n\
         #8 3.7       Error: pg_config executable not found.\n\
         #8 ERROR: process \"/bin/sh -c pip install -r requirements.txt\" did not complete successfully: exit code: 1\n"
    );
    let text = shorten_output("docker build .", 1, &raw);
    assert!(text.contains("psycopg2") && !text.contains("part3"), "{text}");
}
