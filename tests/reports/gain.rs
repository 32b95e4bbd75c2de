//! Tests of `curt gain`.

use serde_json::{Value, json};

use crate::environment::{LEDGER_PATH, TestEnvironment, format_json_lines};

/// 2026-03-01, 23:00 UTC.
const BASE_TIMESTAMP: i64 = 1_772_406_000;

fn create_entry(time: i64, route: &str, filter: &str, raw_tokens: u64, shown_tokens: u64) -> Value {
    json!({
        "v": 1, "time": time, "route": route, "host": "claude", "project": "/srv/shop",
        "filter": filter, "exit": 0, "raw": raw_tokens, "shown": shown_tokens,
    })
}

fn set_field(mut entry: Value, key: &str, value: impl Into<Value>) -> Value {
    entry[key] = value.into();
    entry
}

fn create_ledger(entries: impl IntoIterator<Item = Value>) -> TestEnvironment {
    let environment = TestEnvironment::new();
    environment.write_file(LEDGER_PATH, format_json_lines(entries));
    environment
}

fn create_sample_ledger() -> TestEnvironment {
    create_ledger([
        create_entry(BASE_TIMESTAMP, "run", "cargo-test", 4_000, 500),
        create_entry(BASE_TIMESTAMP + 10, "after-run", "", 300, 300),
        set_field(
            create_entry(BASE_TIMESTAMP + 7_200, "after-run", "git-diff", 1_000, 700),
            "id",
            "k3f9",
        ),
        create_entry(BASE_TIMESTAMP + 7_210, "recall", "git-diff", 0, 1_000),
    ])
}

#[test]
fn the_overview_subtracts_recalls_from_their_filter() {
    let expected = "\
Command output in estimated tokens, 3 runs

Before    5,300  what the agent would have been shown without curt
After     1,500
Recalled  1,000  in 1 call of curt show
Saved     2,800  52%

filter       runs  before  after  recalls  recalled  saved
cargo-test      1   4,000    500        0         0  3,500   87%
(no filter)     1     300    300        0         0      0    0%
git-diff        1   1,000    700        1     1,000   -700  -70%

day         runs  saved
2026-03-01     2  3,500   81%  ████████████████████████
2026-03-02     1   -700  -70%  ░░░░░
";
    assert_eq!(create_sample_ledger().get_stdout(&["gain"]), expected);
}

#[test]
fn a_filter_with_a_negative_saving_stays_in_the_overview() {
    let positive_entries =
        (0..30).map(|n| create_entry(BASE_TIMESTAMP, "run", &format!("tool-{n}"), 100, n));
    let environment = create_ledger(positive_entries.chain([create_entry(
        BASE_TIMESTAMP,
        "recall",
        "greedy",
        0,
        90,
    )]));
    let overview = environment.get_stdout(&["gain"]);
    assert!(overview.contains("greedy") && overview.contains("and 16 more"), "{overview}");
    assert!(environment.get_stdout(&["gain", "--by", "filter"]).contains("tool-29"));
}

#[test]
fn days_and_dates_use_the_local_time_zone() {
    let environment = create_sample_ledger();
    let get_daily_rows = |time_zone, since| {
        let args = ["gain", "--by", "day", "--format", "csv", "--since", since];
        let csv = environment.create_command(&args).env("TZ", time_zone).output().unwrap().stdout;
        String::from_utf8(csv).unwrap().lines().skip(1).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(get_daily_rows("UTC", "2026-03-02"), "2026-03-02,1,1000,700,1,1000,-700");
    assert_eq!(get_daily_rows("JST-9", "2026-03-02"), "2026-03-02,3,5300,1500,1,1000,2800");
    assert_eq!(get_daily_rows("EST5", "2026-03-02"), "");
}

#[test]
fn since_accepts_a_relative_duration() {
    let now = jiff::Timestamp::now().as_second();
    let create_entry_hours_ago = |hours: i64| create_entry(now - hours * 3_600, "run", "ls", 1, 1);
    let environment = create_ledger([24 * 40, 24 * 10, 24 * 3, 5, 0].map(create_entry_hours_ago));
    for (since, expected_runs) in
        [("30m", 1), ("12h", 2), ("7d", 3), ("2w", 4), ("1mo", 4), ("1y", 5)]
    {
        assert_eq!(
            environment.get_json(&["gain", "--since", since])["total"]["runs"],
            expected_runs,
            "{since}"
        );
    }
    assert!(environment.get_error_message(&["gain", "--since", "soon"]).contains("such as 12h"));
}

#[test]
fn project_and_host_options_filter_the_entries() {
    let environment = TestEnvironment::new();
    let project_path = environment
        .write_file("project/src/a", "")
        .ancestors()
        .nth(2)
        .unwrap()
        .display()
        .to_string();
    let create_run_entry = |project: &str, raw_tokens| {
        set_field(create_entry(BASE_TIMESTAMP, "run", "ls", raw_tokens, 0), "project", project)
    };
    let codex_entry = set_field(create_run_entry("/gone", 100), "host", "codex");
    environment.write_file(
        LEDGER_PATH,
        format_json_lines([
            create_run_entry(&project_path, 1),
            create_run_entry(&format!("{project_path}-two"), 10),
            codex_entry,
        ]),
    );
    let get_tokens_saved =
        |args: &[&str]| environment.get_json(args)["total"]["tokens_saved"].clone();
    assert_eq!(get_tokens_saved(&["gain", "--project"]), 1);
    assert_eq!(get_tokens_saved(&["gain", "--project", "src"]), 1);
    assert_eq!(get_tokens_saved(&["gain", "--project", "/gone"]), 100);
    assert_eq!(get_tokens_saved(&["gain", "--host", "claude"]), 11);
    assert_eq!(environment.get_stdout(&["gain", "--host", "gemini"]), "No recorded run matches.\n");
}

#[test]
fn history_lists_the_last_runs() {
    let history = &create_sample_ledger().get_json(&["gain", "--history", "2"])["history"];
    assert_eq!(history.as_array().unwrap().len(), 2);
    assert_eq!(history[0]["time"], "2026-03-02T01:00:00+00:00");
    assert_eq!(history[0]["id"], "k3f9");
    assert_eq!(history[1]["route"], "recall");
    assert_eq!(history[1]["tokens_saved"], -1_000);
}

#[test]
fn names_are_escaped_in_every_format() {
    let project = "/srv/a,\"b\"\n\u{1b}[2J/日本";
    let environment = create_ledger([set_field(
        create_entry(BASE_TIMESTAMP, "run", "=1+1", 5, 9),
        "project",
        project,
    )]);
    let get_first_row = |grouping| {
        let csv = environment.get_stdout(&["gain", "--format", "csv", "--by", grouping]);
        csv::Reader::from_reader(csv.as_bytes()).records().next().unwrap().unwrap()
    };
    assert_eq!(get_first_row("filter"), vec!["'=1+1", "1", "5", "9", "0", "0", "-4"]);
    assert_eq!(&get_first_row("project")[0], project);
    assert_eq!(environment.get_json(&["gain"])["by_project"][0]["project"], project);
    assert!(
        environment
            .get_stdout(&["gain", "--by", "project"])
            .contains(r#"/srv/a,"b"\n\u{1b}[2J/日本"#)
    );
}

#[test]
fn colour_follows_environment_variables() {
    let environment = create_sample_ledger();
    let has_colour = |variables: &[&str]| {
        let variables = variables.iter().map(|name| (name, "1"));
        environment
            .create_command(&["gain"])
            .envs(variables)
            .output()
            .unwrap()
            .stdout
            .contains(&0x1b)
    };
    assert!(has_colour(&["CLICOLOR_FORCE"]));
    assert!(!has_colour(&["CLICOLOR_FORCE", "NO_COLOR"]));
}

#[test]
fn corrupt_lines_are_reported_and_valid_lines_are_counted() {
    let environment = TestEnvironment::new();
    let valid_line = format_json_lines([create_entry(BASE_TIMESTAMP, "run", "ls", u64::MAX, 1)]);
    environment.write_file(LEDGER_PATH, format!("{valid_line}not json\n{valid_line}"));
    let output = environment.run_curt(&["gain"], "");
    assert!(String::from_utf8_lossy(&output.stdout).contains("2 runs"));
    assert_eq!(output.stderr, b"curt: skipped 1 damaged line of the ledger\n");
}

#[test]
fn an_empty_ledger_gives_a_message_in_text_and_valid_json_and_csv() {
    let environment = TestEnvironment::new();
    assert!(environment.get_stdout(&["gain"]).starts_with("No runs are recorded yet"));
    assert_eq!(environment.get_json(&["gain"])["total"]["runs"], 0);
    assert_eq!(environment.get_stdout(&["gain", "--format", "csv"]).lines().count(), 1);
}
