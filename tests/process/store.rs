//! Tests of the raw output store and `curt show`.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use curt::store::raw::RunHeader;

use crate::{PASSING_TESTS_SCRIPT, TestEnvironment, parse_marker_id};

const RUNS_DIRECTORY: &str = "home/.local/state/curt/runs";

#[test]
fn show_returns_all_or_part_of_the_raw_bytes() {
    let environment = TestEnvironment::with_cargo(&format!(
        "{PASSING_TESTS_SCRIPT}; printf '\\033[1mbold\\r\\n'"
    ));
    let (raw_output, shortened) =
        (environment.get_stdout("cargo test"), environment.get_stdout("curt cargo test"));
    let id = parse_marker_id(&shortened);
    assert_eq!(environment.get_stdout(&format!("curt show {id}")), raw_output);
    assert_eq!(environment.get_stdout("curt show"), raw_output);
    assert_eq!(
        environment.get_stdout("curt show --grep 'e_17 '"),
        "17:test cart::case_17 ... ok\n"
    );
    assert_eq!(
        environment.get_stdout("curt show --lines 2:3"),
        "test cart::case_2 ... ok\ntest cart::case_3 ... ok\n"
    );
    for line in ["curt show bbbbb", "curt show ../../x", "cd ../tmp; curt show"] {
        assert!(environment.run_shell(line).stderr.starts_with("curt: no output"), "{line}");
    }
}

#[test]
fn show_prints_a_failure_that_the_summary_only_lists() {
    let report = "printf -- '---- sums_%s stdout ----\\nweighed %s\\nError: no rate\\n\\n' $n $n";
    let environment = TestEnvironment::with_cargo(&format!(
        "echo failures:; for n in $(seq 40); do {report}; done"
    ));
    assert!(!environment.get_stdout("curt cargo test").contains("weighed 30\n"));
    let report = "---- sums_30 stdout ----\nweighed 30\nError: no rate\n";
    assert_eq!(environment.get_stdout("curt show --failure sums_30"), report);
    assert_eq!(
        environment.get_stdout("curt show --failure 'sums_*'").matches("no rate").count(),
        40
    );
    assert!(
        environment.run_shell("curt show --failure rounds").stderr.contains("matches `rounds`")
    );
}

#[test]
fn grep_matches_decoded_text_without_escape_codes_and_reports_no_match() {
    let environment = TestEnvironment::with_cargo(&format!(
        "{PASSING_TESTS_SCRIPT}; printf '\\033[31mÉchec\\033[0m: caf\\351 été\\r\\n'"
    ));
    environment.get_stdout("curt cargo test");
    for pattern in ["^Échec: caf. été$", "[èé]t[èé]", "(?i)échec", r"^\w{5}:", r"\p{Lu}c"] {
        let matches = environment.get_stdout(&format!("curt show --grep '{pattern}'"));
        assert_eq!(matches, "41:Échec: caf\u{fffd} été\n", "{pattern}");
    }
    let output = environment.run_shell("curt show --grep 31m");
    assert!(
        output.stdout.is_empty() && output.stderr.contains("matches `31m`"),
        "{}",
        output.stderr
    );
}

#[test]
fn output_expires_despite_an_invalid_config_or_future_timestamps() {
    let backdate_script = "TZ=UTC0 touch -t $(TZ=UTC2 date +%Y%m%d%H%M) * .pruned";
    for corruption_script in [
        &format!("printf 'keep_hours = 1\\n[[' > ~/.config/curt/config.toml; {backdate_script}"),
        "touch -t 202001010000 *; touch -t 209901010000 .pruned",
        "touch -t 209901010000 * .pruned",
    ] {
        let environment = TestEnvironment::with_cargo(PASSING_TESTS_SCRIPT);
        environment.get_stdout(&format!(
            "mkdir -p ~/.config/curt; curt cargo test; cd ../{RUNS_DIRECTORY}; {corruption_script}"
        ));
        assert_eq!(
            environment.get_stdout(&format!("echo | curt filter; ls ../{RUNS_DIRECTORY}")),
            "\n",
            "{corruption_script}"
        );
    }
}

#[test]
fn stored_files_are_owner_only_and_contain_no_arguments() {
    let environment = TestEnvironment::with_cargo(PASSING_TESTS_SCRIPT);
    environment.get_stdout("umask 0; curt cargo test --token hunter2");
    let entries: Vec<_> = walkdir::WalkDir::new(environment.resolve_path("home/.local/state/curt"))
        .into_iter()
        .flatten()
        .collect();
    assert!(entries.len() > 3);
    for entry in entries {
        assert_eq!(
            fs::metadata(entry.path()).unwrap().permissions().mode() & 0o077,
            0,
            "{}",
            entry.path().display()
        );
        assert!(!fs::read_to_string(entry.path()).unwrap_or_default().contains("hunter2"));
    }
}

#[test]
fn with_the_store_disabled_only_noise_is_removed() {
    let environment = TestEnvironment::with_cargo(&format!(
        "yes '   Compiling serde v1.0.0' | head -20; {PASSING_TESTS_SCRIPT}"
    ));
    environment.write_file("home/.config/curt/config.toml", "store = false\n");
    assert_eq!(
        environment.get_stdout("curt cargo test"),
        environment.get_stdout(PASSING_TESTS_SCRIPT)
    );
    assert!(!environment.resolve_path(RUNS_DIRECTORY).exists());
}

#[test]
fn the_store_falls_back_to_the_temporary_directory_without_a_home() {
    let environment = TestEnvironment::with_cargo(PASSING_TESTS_SCRIPT);
    let shortened = environment.get_stdout("HOME=/dev/null curt cargo test");
    assert_eq!(
        environment
            .get_stdout(&format!("HOME=/dev/null curt show {}", parse_marker_id(&shortened))),
        environment.get_stdout(PASSING_TESTS_SCRIPT)
    );
}

#[test]
fn output_passes_through_if_storage_is_unavailable_or_curt_is_disabled() {
    let raw_output = TestEnvironment::new().get_stdout(PASSING_TESTS_SCRIPT);
    for setup in [
        "export HOME=/dev/null TMPDIR=/dev/null",
        // Every file write fails, as on a full disk.
        "ulimit -f 0",
        "mkdir -p ~/.local/state/curt; touch ~/.local/state/curt/runs; export TMPDIR=/dev/null",
        "mkdir -p ~/.config/curt; echo '[[' > ~/.config/curt/config.toml",
        "mkdir -p ~/.config/curt; echo 'exclude_commands = [\"cargo test\"]' > ~/.config/curt/config.toml",
        "mkdir -p ~/.config/curt; echo 'exclude_filters = [\"cargo-test\"]' > ~/.config/curt/config.toml",
        "export CURT=off",
    ] {
        let output = TestEnvironment::with_cargo(&format!("{PASSING_TESTS_SCRIPT}; exit 4"))
            .run_shell(&format!("{setup}; curt cargo test"));
        assert_eq!(
            (output.status, &output.stdout, output.stderr.as_str()),
            (4, &raw_output, ""),
            "{setup}"
        );
    }
}

#[test]
fn a_corrupt_store_and_ledger_do_not_affect_a_run() {
    let environment = TestEnvironment::with_cargo(PASSING_TESTS_SCRIPT);
    environment.get_stdout("curt cargo test; find ~/.local/state -type f | while read -r f; do head -c 999 /dev/urandom > $f; done");
    let shortened = environment.get_stdout("curt cargo test");
    assert_eq!(
        environment.get_stdout(&format!("curt show {}", parse_marker_id(&shortened))),
        environment.get_stdout(PASSING_TESTS_SCRIPT)
    );
}

#[test]
fn a_disk_that_fills_during_a_run_stops_hiding_and_the_marker_reports_it() {
    let environment = TestEnvironment::with_cargo("seq -f 'test case_%.0f ... ok' 200000");
    let shortened = environment.get_stdout("ulimit -f 2048; curt cargo test");
    assert!(
        shortened.contains("test case_200000 ... ok\n[curt: ")
            && shortened.ends_with(" has only the start]\n")
    );
    let stored_output = environment.get_stdout("curt show").lines().count();
    let first_shown = shortened.lines().find(|line| line.starts_with("test case_")).unwrap();
    assert!(first_shown[10..first_shown.len() - 7].parse::<usize>().unwrap() <= stored_output + 1);
}

#[test]
fn above_the_size_limit_the_marker_reports_a_partial_copy() {
    let environment = TestEnvironment::with_cargo("seq -f 'test case_%.0f ... ok' 200000");
    environment.write_file("home/.config/curt/config.toml", "keep_megabytes = 2\n");
    assert!(
        environment
            .get_stdout("curt cargo test")
            .ends_with(" has only the first 1 MB and the end]\n")
    );
    let stored_output = environment.get_stdout("curt show");
    assert!(
        stored_output.starts_with("test case_1 ") && stored_output.contains(" bytes not kept]\n")
    );
    assert!(stored_output.ends_with("test case_200000 ... ok\n"));
}

#[test]
fn the_store_is_bounded_by_size_and_age() {
    let environment = TestEnvironment::with_cargo("seq -f 'test case_%.0f ... ok' 15000");
    environment.write_file("home/.config/curt/config.toml", "keep_megabytes = 1\n");
    let shortened = environment.get_stdout("for i in 1 2 3 4 5 6; do curt cargo test; done");
    let sizes = fs::read_dir(environment.resolve_path(RUNS_DIRECTORY))
        .unwrap()
        .map(|entry| entry.unwrap().metadata().unwrap().len());
    assert!((1..=1 << 20).contains(&sizes.sum::<u64>()));
    let show_command = format!("curt show {} --lines 1", parse_marker_id(&shortened));
    assert_eq!(environment.get_stdout(&show_command), "test case_1 ... ok\n");
    environment.get_stdout(&format!(
        "find ../{RUNS_DIRECTORY} -type f -exec touch -t 202001010000 {{}} +; echo hi | curt filter"
    ));
    assert_eq!(environment.get_stdout(&format!("ls ../{RUNS_DIRECTORY}")), "");
}

#[test]
fn parallel_runs_are_each_recalled_and_counted() {
    let environment =
        TestEnvironment::with_cargo(&format!("{PASSING_TESTS_SCRIPT}; echo \"run $2\""));
    environment.get_stdout("for i in $(seq 64); do curt cargo test $i > $i.txt & done; wait");
    for run in 1..=64 {
        let shortened =
            fs::read_to_string(environment.resolve_path(&format!("work/{run}.txt"))).unwrap();
        assert_eq!(
            environment
                .get_stdout(&format!("curt show {} --lines 41", parse_marker_id(&shortened))),
            format!("run {run}\n")
        );
    }
    assert_eq!(
        environment.get_stdout("cat ~/.local/state/curt/ledger*.jsonl | grep -c '\"run\"'"),
        "64\n"
    );
}

#[test]
fn the_list_shows_runs_of_this_project_newest_first() {
    let environment =
        TestEnvironment::with_cargo(&format!("echo \"run $2\"; {PASSING_TESTS_SCRIPT}"));
    assert!(environment.get_stdout("curt show --list").starts_with("No output"));
    let ids = ["curt cargo test one", "curt cargo test two", "cd ../tmp; curt cargo test far"]
        .map(|line| parse_marker_id(&environment.get_stdout(line)).to_owned());
    environment
        .get_stdout(&format!("touch -t $(date +%Y%m%d)0000 ~/.local/state/curt/runs/{}", ids[0]));
    let list = environment.get_stdout("curt show --list");
    let [_, second_row, first_row, footer] = list.lines().collect::<Vec<_>>()[..] else {
        panic!("{list}")
    };
    assert!(
        second_row.starts_with(&ids[1])
            && second_row.contains("cargo-test")
            && second_row.ends_with("run two")
    );
    assert!(first_row.starts_with(&ids[0]) && footer.contains("1 run of other projects"), "{list}");
    assert!(environment.get_stdout("curt show --list --all").contains(&ids[2]));
}

#[test]
fn the_header_records_a_host_only_for_agent_calls() {
    let environment = TestEnvironment::with_cargo(PASSING_TESTS_SCRIPT);
    let response =
        serde_json::json!({"stdout": environment.get_stdout(PASSING_TESTS_SCRIPT), "stderr": ""});
    let event = serde_json::json!({
        "hook_event_name": "PostToolUse", "tool_name": "Bash", "cwd": environment.resolve_path("work"),
        "session_id": "s", "tool_use_id": "toolu_1", "transcript_path": "",
        "tool_input": {"command": "cargo test"}, "tool_response": response,
    });
    environment.write_file("work/event.json", event.to_string());
    environment.get_stdout("mkdir tasks");
    for (line, expected_host) in [
        ("curt cargo test", None),
        ("curt cargo test >> log; cat log", None),
        ("cargo test | curt filter", None),
        ("curt cargo test >> tasks/a.output; cat tasks/a.output", Some("claude")),
        ("cargo test | curt filter >> tasks/b.output; cat tasks/b.output", Some("claude")),
        ("CLAUDE_PID=$$ CLAUDE_PROJECT_DIR=$PWD curt hook < event.json; true", Some("claude")),
    ] {
        let path = environment
            .resolve_path(RUNS_DIRECTORY)
            .join(parse_marker_id(&environment.get_stdout(line)));
        let stored_output = fs::read_to_string(path).unwrap();
        let header: RunHeader =
            serde_json::from_str(stored_output.lines().next().unwrap()).unwrap();
        assert_eq!(header.host.as_deref(), expected_host, "{line}");
    }
    let old_header = r#"{"version":1,"project":"/srv","filter":null}"#;
    assert_eq!(serde_json::from_str::<RunHeader>(old_header).unwrap().host, None);
}
