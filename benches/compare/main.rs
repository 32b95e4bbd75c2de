//! Compares whole processes: curt, a baseline, and `rtk` and `tokf` if they are on `PATH`.
//! `cargo bench --bench compare -- [start|short|pipe|filters|growth|memory|commands|NAME]...` selects benchmarks or filters.

mod commands;
mod harness;
mod input;

use std::fs;
use std::path::Path;

use curt::fixture::Fixture;
use harness::{Candidate, Harness, is_on_path};

const CURT_PROGRAM: &str = "curt";
const COMMAND_LINE: &str = "cargo test && git status";

fn main() {
    let selected: Vec<String> =
        std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let is_selected =
        |name: &str| selected.is_empty() || selected.iter().any(|argument| argument == name);
    let fixtures =
        Fixture::read_all(&Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures")).unwrap();
    let harness = Harness::new();
    // Benchmark a copy, as an install would be. The linker's output file has a different page cache
    // layout.
    fs::copy(env!("CARGO_BIN_EXE_curt"), harness.resolve_path("bin/curt")).unwrap();
    for peer in ["rtk", "tokf"].into_iter().filter(|peer| is_on_path(peer)) {
        print!("{}", harness.run_shell(&format!("{peer} --version")));
    }
    if is_selected("start") {
        benchmark_startup(&harness);
    }
    if is_selected("short") {
        benchmark_short_outputs(&harness, &fixtures);
    }
    if is_selected("pipe") {
        benchmark_pipes(&harness, &fixtures);
    }
    let groups = fixtures.chunk_by(|a, b| a.filter == b.filter);
    benchmark_filters(
        &harness,
        groups.filter(|cases| is_selected("filters") || is_selected(&cases[0].filter)),
    );
    if is_selected("growth") {
        benchmark_scaling(&harness);
    }
    if is_selected("commands") {
        commands::benchmark_subcommands(&fixtures);
    }
    if is_selected("memory") {
        benchmark_memory(&harness);
    }
}

/// Builds a Rust program that does nothing, and returns its path.
fn build_empty_program(harness: &Harness) -> String {
    harness.write_file("empty.rs", "fn main() {}");
    let mut rustc = std::process::Command::new("rustc");
    assert!(
        rustc
            .arg("-O")
            .arg(harness.resolve_path("empty.rs"))
            .arg("-o")
            .arg(harness.resolve_path("empty"))
            .status()
            .unwrap()
            .success()
    );
    harness.resolve_path("empty").display().to_string()
}

/// Creates a typical home directory and project, with permission rules in three settings files.
fn create_user_files(harness: &Harness) {
    let create_rules =
        |tool: &str| (0..40).map(|n| format!("Bash({tool}{n} run:*)")).collect::<Vec<_>>();
    let create_settings = |tool: &str| {
        let allow = [create_rules(tool), vec!["Bash(cargo test:*)".into()]].concat();
        serde_json::json!({"permissions": {"allow": allow, "deny": ["Bash(git push:*)", "Read(./.env)"]}})
    };
    harness.write_file("home/.claude/settings.json", create_settings("user").to_string());
    harness.write_file("work/.claude/settings.json", create_settings("team").to_string());
    harness.write_file("work/.claude/settings.local.json", create_settings("mine").to_string());
    harness.run_shell(&format!(
        "git init -q; mkdir src; for n in 1 2 3 4 5 6 7 8; do echo $n > src/$n.rs; done; git add src
         git -c user.name=Dev -c user.email=dev@example.com commit -qm Start; echo more | tee -a src/[1-4].rs
         {CURT_PROGRAM} init"
    ));
    let mut payload = serde_json::json!({
        "session_id": "bench", "transcript_path": harness.resolve_path("home/t.jsonl"), "cwd": harness.resolve_path("work"),
        "permission_mode": "default", "hook_event_name": "PreToolUse", "tool_name": "Bash",
        "tool_input": {"command": COMMAND_LINE, "description": "Run the tests"}, "tool_use_id": "toolu_1",
    });
    harness.write_file("call.json", payload.to_string());
    payload["hook_event_name"] = "ModRequest".into();
    payload["curt_mod"] = serde_json::json!({});
    harness.write_file("mod-call.json", payload.to_string());
}

fn benchmark_startup(harness: &Harness) {
    create_user_files(harness);
    let empty_program = build_empty_program(harness);
    let create_hook_candidate =
        |name, argv: &[&str]| Candidate::new(name, argv).with_stdin_file("call.json");
    let hook_candidates = [
        create_hook_candidate("baseline", &[&empty_program]),
        Candidate::new("curt", &[CURT_PROGRAM, "hook"])
            .with_stdin_file("mod-call.json")
            .with_expected_output("mustBeAllowed"),
        create_hook_candidate("rtk", &["rtk", "hook", "claude"]),
        create_hook_candidate("tokf", &["tokf", "hook", "handle"]),
    ];
    harness.compare_times("Hook, one && line", 400, &hook_candidates);
    let status_candidates = [
        Candidate::new("baseline", &["git", "status"]),
        Candidate::new("process", &[&empty_program]),
        Candidate::new("curt", &[CURT_PROGRAM, "run", "git", "status"])
            .with_expected_output("src/: 1.rs"),
        Candidate::new("rtk", &["rtk", "git", "status"]),
        Candidate::new("tokf", &["tokf", "run", "git", "status"]),
    ];
    harness.compare_times("git status", 400, &status_candidates);

    let report: String =
        (1..=8).map(|n| format!("order {n}: 3 items, paid, shipped on Monday\n")).collect();
    for (title, line, stdout, expected) in [
        ("shortened", "git status | head -20", harness.run_shell("git status"), "src/: 1.rs"),
        ("left as it is", "./report.sh", report, ""),
    ] {
        write_result(harness, line, "ModSuccess", ("result", stdout.into()));
        let create_after_run_candidate =
            |name, argv: &[&str]| Candidate::new(name, argv).with_stdin_file("result.json");
        let candidates = [
            create_after_run_candidate("baseline", &[&empty_program]),
            create_after_run_candidate("curt", &[CURT_PROGRAM, "hook"])
                .with_expected_output(expected),
        ];
        harness.compare_times(&format!("After-run step, short output {title}"), 400, &candidates);
    }
}

/// Writes `result.json`, the payload that the mod sends for a successful call.
fn write_result(
    harness: &Harness,
    line: &str,
    event: &str,
    (field, value): (&str, serde_json::Value),
) {
    let payload = serde_json::json!({
        "hook_event_name": event, "tool_name": "Bash", "tool_input": {"command": line},
        field: value, "cwd": harness.resolve_path("work"), "curt_mod": {},
    });
    harness.write_file("result.json", payload.to_string());
}

/// Compares `curt filter` on each fixture with an empty process.
fn benchmark_short_outputs(harness: &Harness, fixtures: &[Fixture]) {
    let empty_program = build_empty_program(harness);
    let mut ratios: Vec<(f64, String)> = Vec::new();
    for Fixture { filter, name, case, output } in fixtures {
        harness.write_file("short.txt", output);
        let argv =
            [CURT_PROGRAM, "filter", "--command", &case.command, "--exit", &case.exit.to_string()];
        let candidates =
            [Candidate::new("baseline", &[&empty_program]), Candidate::new("curt", &argv)];
        let times = harness.measure_medians(
            11,
            &candidates.map(|candidate| candidate.with_stdin_file("short.txt")),
        );
        ratios.push((times[1] / times[0], format!("{filter}/{name}")));
        // Thousands of stored runs would slow down later benchmarks.
        harness.run_shell("curt erase --output");
    }
    ratios.sort_by(|a, b| a.0.total_cmp(&b.0));
    for (title, percentile) in [("Median", 50), ("90th percentile", 90), ("Slowest", 100)] {
        let (ratio, name) = &ratios[(ratios.len() - 1) * percentile / 100];
        println!("{title} fixture: {ratio:.2}x an empty process ({name})");
    }
}

fn create_pipe_candidates(file: &'static str) -> Vec<Candidate> {
    let create_candidate = |name, argv: &[&str]| Candidate::new(name, argv).with_stdin_pipe(file);
    vec![
        create_candidate("baseline", &["wc", "-l"]),
        create_candidate("grep", &["grep", "-vc", "^test .* ok$"]),
        create_candidate("curt", &[CURT_PROGRAM, "filter", "cargo-test"])
            .with_expected_output("passed"),
        create_candidate("curt, by text", &[CURT_PROGRAM, "filter"]).with_expected_output("passed"),
        create_candidate("rtk", &["rtk", "pipe", "-f", "cargo-test"]),
    ]
}

fn benchmark_pipes(harness: &Harness, fixtures: &[Fixture]) {
    harness.write_file("tests.txt", input::generate_cargo_test_output(8 << 20));
    harness.compare_times(
        "8 MB of cargo test, all passing",
        30,
        &create_pipe_candidates("tests.txt"),
    );
    let cases: Vec<_> =
        fixtures.iter().filter(|case| case.case.command.starts_with("cargo test")).collect();
    harness.write_file("tests.txt", input::generate_varied_output(&cases, 8 << 20));
    harness.compare_times(
        "8 MB of cargo test, as in the fixtures",
        30,
        &create_pipe_candidates("tests.txt"),
    );
    harness.write_file("prose.txt", input::generate_prose(50 << 20));
    let baseline =
        Candidate::new("baseline", &["grep", "-vc", "error"]).with_stdin_file("prose.txt");
    let curt = Candidate::new("curt", &[CURT_PROGRAM, "filter"]).with_stdin_file("prose.txt");
    harness.compare_times("50 MB with no structure", 5, &[baseline, curt]);
}

fn benchmark_filters<'a>(harness: &Harness, groups: impl Iterator<Item = &'a [Fixture]>) {
    for cases in groups {
        let cases: Vec<&Fixture> = cases.iter().filter(|fixture| !fixture.case.exact).collect();
        let Some(first) = cases.first() else { continue };
        let text = input::generate_varied_output(&cases, 50 << 20);
        harness.write_file("small.txt", &text[..text.len() / 10]);
        harness.write_file("large.txt", text);
        let create_candidate = |name, file| {
            Candidate::new(name, &[CURT_PROGRAM, "filter", &first.filter]).with_stdin_file(file)
        };
        let baseline =
            Candidate::new("baseline", &["grep", "-vc", "error"]).with_stdin_file("large.txt");
        harness.compare_times(
            &format!("50 MB, {}", first.filter),
            5,
            &[
                baseline,
                create_candidate("curt", "large.txt"),
                create_candidate("10% input", "small.txt"),
            ],
        );
    }
}

fn benchmark_scaling(harness: &Harness) {
    for (filter, template) in [
        ("find", "./src/@/@.rs"),
        ("tsc", "a.ts(1,1): error TS2304: Cannot find name '@'."),
        ("log", "12:00:00 INFO @ happened"),
    ] {
        harness.write_file("small.txt", input::generate_distinct_lines(template, 100_000));
        harness.write_file("large.txt", input::generate_distinct_lines(template, 1_000_000));
        let create_candidate = |name, file| {
            Candidate::new(name, &[CURT_PROGRAM, "filter", filter]).with_stdin_file(file)
        };
        harness.compare_times(
            &format!("A million distinct lines, {filter}"),
            9,
            &[create_candidate("10% input", "small.txt"), create_candidate("curt", "large.txt")],
        );
    }
}

fn benchmark_memory(harness: &Harness) {
    for megabytes in [200, 1000] {
        harness.write_file("tests.txt", input::generate_cargo_test_output(8 << 20));
        harness.run_shell(&format!(
            "for n in $(seq {}); do cat ../tests.txt; done > ../huge.txt",
            megabytes / 8
        ));
        let create_candidate =
            |name, argv: &[&str]| Candidate::new(name, argv).with_stdin_file("huge.txt");
        harness.write_file("bin/cargo", "#!/bin/sh\nexec cat ../huge.txt\n");
        harness.run_shell("chmod +x ../bin/cargo");
        let persisted_response = serde_json::json!({"stdout": "", "persistedOutputPath": harness.resolve_path("huge.txt")});
        write_result(harness, "cargo test", "PostToolUse", ("tool_response", persisted_response));
        let mut candidates = vec![
            create_candidate("curt filter", &[CURT_PROGRAM, "filter"])
                .with_expected_output("passed"),
            create_candidate("curt run", &[CURT_PROGRAM, "run", "cargo", "test"])
                .with_expected_output("passed"),
            Candidate::new("after-run", &[CURT_PROGRAM, "hook"])
                .with_stdin_file("result.json")
                .with_expected_output("[curt: "),
        ];
        if megabytes == 200 {
            candidates.extend([
                create_candidate("rtk", &["rtk", "cargo", "test"]),
                create_candidate("tokf", &["tokf", "run", "cargo", "test"]),
            ]);
        }
        harness.compare_memory(&format!("{megabytes} MB of cargo test"), &candidates);
    }
}
