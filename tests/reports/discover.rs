//! Tests of `curt discover` on synthetic transcripts. `tests/e2e` covers transcripts that the
//! client writes.

use serde_json::{Value, json};

use crate::environment::{TestEnvironment, format_json_lines, format_passing_tests};

const TRANSCRIPT_PATH: &str = ".claude/projects/-srv-shop/one.jsonl";

fn create_tool_use(id: &str, tool: &str, command: &str) -> Value {
    let block = json!({"type": "tool_use", "id": id, "name": tool, "input": {"command": command}});
    json!({"type": "assistant", "uuid": format!("a-{id}"), "message": {"content": [block]}})
}

fn create_tool_result(id: &str, content: impl Into<Value>, is_error: bool) -> Value {
    let block = json!({
        "type": "tool_result", "tool_use_id": id, "content": content.into(), "is_error": is_error,
    });
    json!({"type": "user", "uuid": format!("u-{id}"), "message": {"content": [block]}})
}

fn format_call(id: &str, command: &str, output: &str) -> String {
    format_json_lines([
        create_tool_use(id, "Bash", command),
        create_tool_result(id, output.trim_end(), false),
    ])
}

fn run_discover(transcript: impl AsRef<[u8]>) -> Value {
    let environment = TestEnvironment::new();
    environment.write_file(TRANSCRIPT_PATH, transcript);
    environment.get_json(&["discover"])
}

fn list_unhandled_commands(report: &Value) -> Vec<&str> {
    let rows = report["unhandled"].as_array().unwrap();
    rows.iter().map(|row| row["command"].as_str().unwrap()).collect()
}

#[test]
fn only_bash_calls_that_ran_count() {
    let report = run_discover(format_json_lines([
        json!({"type": "user", "message": {"content": "Bash"}}),
        create_tool_use("1", "Bash", "frob"),
        create_tool_use("2", "Bash", "twiddle"),
        create_tool_use("3", "Bash", "denied"),
        create_tool_use("4", "Monitor", "other-tool"),
        create_tool_use("5", "Bash", "interrupted"),
        create_tool_result("4", "text", false),
        create_tool_result("3", "The user declined.", true),
        create_tool_result(
            "2",
            json!([{"type": "text", "text": "a longer answer in blocks"}]),
            false,
        ),
        create_tool_result("1", "Exit code 2\nbroken", true),
    ]));
    assert_eq!(list_unhandled_commands(&report), ["twiddle", "frob"]);
    assert_eq!(report["total"]["tokens_saved"], 0);
    assert_eq!(report["damaged_lines"], 0);
}

#[test]
fn unhandled_commands_are_listed_without_arguments_and_never_run() {
    let environment = TestEnvironment::new();
    let line = "cd /srv && TOKEN=hunter2 ./bin/frob --key hunter2 | head; touch ran";
    environment.write_file(
        TRANSCRIPT_PATH,
        format_call("1", line, "one two three") + &format_call("2", "git frob hunter2", "x"),
    );
    let report = environment.get_json(&["discover"]);
    assert_eq!(list_unhandled_commands(&report)[0], "frob");
    assert!(!report.to_string().contains("hunter2"));
    assert!(
        !environment.home.join("project/ran").exists() && !environment.home.join(".local").exists()
    );
}

#[test]
fn file_contents_are_not_listed_as_unhandled() {
    let report = run_discover(format_call("1", "cat notes.txt", &format_passing_tests(50)));
    assert_eq!(report["exact"], report["total"]);
    assert!(list_unhandled_commands(&report).is_empty());
}

#[test]
fn a_resumed_session_counts_once() {
    let environment = TestEnvironment::new();
    let first = format_call("1", "frob", "one");
    environment.write_file(TRANSCRIPT_PATH, &first);
    environment.write_file(
        ".claude/projects/-srv-shop/two.jsonl",
        first + &format_call("2", "frob", "two"),
    );
    environment.write_file(
        ".claude/projects/-srv-shop/unchanged-fork.jsonl",
        format_call("1", "frob", "one"),
    );
    let report = environment.get_json(&["discover"]);
    let counts = [&report["total"]["runs"], &report["repeated_calls"], &report["transcripts"]];
    assert_eq!(counts, [2, 2, 3]);
}

#[test]
fn corrupt_lines_are_skipped_and_line_endings_are_ignored() {
    let (first_call, second_call) = (
        format_call("1", "cargo test", &format_passing_tests(50)),
        format_call("2", "frob", "two"),
    );
    let clean_report = run_discover(format!("{first_call}{second_call}"));
    assert_eq!(
        run_discover(format!("\u{feff}{first_call}\n{second_call}").replace('\n', "\r\n")),
        clean_report
    );
    let oversized_line = format!("{{\"image\":\"{}\"}}\n", "A".repeat(9 << 20));
    let parts = [
        first_call.as_bytes(),
        b"\xff\0\n",
        &first_call.as_bytes()[..70],
        b"\n",
        oversized_line.as_bytes(),
    ];
    let corrupt_report = run_discover([&parts.concat(), second_call.as_bytes()].concat());
    assert_eq!(corrupt_report["total"], clean_report["total"]);
    assert_eq!(corrupt_report["damaged_lines"], 2);
}

#[test]
fn a_missing_or_empty_directory_is_reported() {
    let environment = TestEnvironment::new();
    assert!(environment.get_error_message(&["discover"]).contains(".claude/projects"));
    assert!(
        environment.get_error_message(&["discover", "absent"]).contains("absent: No such file")
    );
    assert!(
        environment.get_error_message(&["discover", "."]).contains("no transcripts (*.jsonl) in .")
    );
}

#[test]
fn a_saving_is_attributed_to_its_filter() {
    let environment = TestEnvironment::new();
    environment.write_file(
        TRANSCRIPT_PATH,
        format_call("1", "cd shop && cargo test 2>&1 | tail -300", &format_passing_tests(200)),
    );
    let report = environment.get_json(&["discover"]);
    assert!(report["by_filter"][0]["tokens_saved"].as_i64().unwrap() > 1_000, "{report}");
    assert_eq!(report["total"]["tokens_saved"], report["by_filter"][0]["tokens_saved"]);
    assert!(list_unhandled_commands(&report).is_empty());
    assert!(!environment.home.join(".local").exists());
}

#[test]
fn a_persisted_output_is_replayed_in_full_and_compared_with_its_preview() {
    let (environment, full_output) = (TestEnvironment::new(), format_passing_tests(5_000));
    let preview = format!(
        "<persisted-output>\nOutput too large (140KB). Full output saved to: /moved/b1.txt\n\n\
         Preview (first 2KB):\n{}\n...\n</persisted-output>",
        &full_output[..2_000]
    );
    environment.write_file(TRANSCRIPT_PATH, format_call("1", "cargo test", &preview));
    let get_tokens_saved =
        || environment.get_json(&["discover"])["total"]["tokens_saved"].as_i64().unwrap();
    assert_eq!(get_tokens_saved(), 0);
    environment.write_file(TRANSCRIPT_PATH.replace(".jsonl", "/tool-results/b1.txt"), full_output);
    assert!((300..800).contains(&get_tokens_saved()), "{}", get_tokens_saved());
}

#[test]
fn a_command_that_has_a_filter_is_never_listed_as_unhandled() {
    let lines = [
        "ls missing 2>/dev/null || echo none",
        "ls -la > files.txt",
        "grep -c a b | cut -d: -f2",
        "gh api repos/a/b --jq .name",
        "gh api repos/a/b | python3 -c 'print(1)'",
        "cd a && mv b c",
    ];
    let calls =
        lines.iter().enumerate().map(|(id, line)| format_call(&id.to_string(), line, "some text"));
    assert_eq!(list_unhandled_commands(&run_discover(calls.collect::<String>())), ["python"]);
}

#[test]
fn tokens_read_counts_prompts_and_all_tool_results_once() {
    let text = format_passing_tests(50);
    let other_records = format_json_lines([
        json!({"type": "user", "uuid": "p", "message": {"content": text.trim_end()}}),
        json!({"type": "assistant", "message": {"content": [{"type": "text", "text": "user"}]}}),
        create_tool_use("2", "Read", ""),
        create_tool_result(
            "2",
            json!([{"type": "text", "text": text.trim_end()}, {"type": "image"}]),
            false,
        ),
    ]);
    let report =
        run_discover(format_call("1", "cargo test", &text) + &other_records + &other_records);
    let shell_tokens = report["total"]["tokens_before"].as_u64().unwrap();
    assert_eq!(report["tokens_read"], 3 * shell_tokens);
}

#[test]
fn since_and_project_select_calls_by_timestamp_and_directory() {
    let environment = TestEnvironment::new();
    let format_call_at = |id: &str, directory: &str, time: &str| {
        let mut records = [create_tool_use(id, "Bash", id), create_tool_result(id, "text", false)];
        for record in &mut records {
            (record["cwd"], record["timestamp"]) =
                (json!(environment.home.join(directory)), json!(time));
        }
        format_json_lines(records)
    };
    let (old_time, new_time) = ("2020-01-01T10:00:00.000Z", "2020-03-01T10:00:00.000Z");
    let calls =
        [("a", "project", old_time), ("b", "project/web", new_time), ("c", "project-2", new_time)];
    environment.write_file(
        TRANSCRIPT_PATH,
        calls.map(|(id, directory, time)| format_call_at(id, directory, time)).concat(),
    );
    for (flags, expected_commands) in [
        (&["--project"][..], &["a", "b"][..]),
        (&["--since", "2020-02-01"], &["b", "c"]),
        (&["--project", "../project-2", "--since", "2020-02-01"], &["c"]),
    ] {
        std::fs::create_dir_all(environment.home.join("project-2")).unwrap();
        let report = environment.get_json(&[&["discover"], flags].concat());
        assert_eq!(list_unhandled_commands(&report), expected_commands);
        assert_eq!(report["tokens_read"], report["total"]["tokens_before"]);
    }
    assert_eq!(
        environment.get_stdout(&["discover", "--since", "1d"]),
        "Nothing in the transcripts matches.\n"
    );
}
