//! Tests that the documentation matches the binary's behaviour.
//!
//! In a `console` block, a line that starts with `$ ` is run, and the lines below it are its
//! expected output. `...` matches any text.

use regex::Regex;
use serde_json::json;

use crate::{TestEnvironment, get_repository_root};

/// The run id and the timestamp used in the examples.
const EXAMPLE_ID: &str = "kvtmr";
const EXAMPLE_TIME: &str = "2027-01-07 09:30";

fn read_page(name: &str) -> String {
    std::fs::read_to_string(get_repository_root().join(name)).unwrap()
}

fn list_pages() -> Vec<String> {
    let docs = get_repository_root().join("docs").read_dir().unwrap().flatten();
    let docs = docs.map(|entry| format!("docs/{}", entry.file_name().display()));
    docs.chain(["README.md".into(), "CHANGELOG.md".into()]).collect()
}

/// Returns the fenced code blocks of `page` that are tagged `language`.
fn extract_code_blocks<'a>(page: &'a str, language: &str) -> Vec<&'a str> {
    let blocks = page.split("```").skip(1).step_by(2);
    blocks.filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n')).collect()
}

/// Creates a repository with 30 commits, in which `cargo` prints the README's failing run.
fn create_example_environment() -> TestEnvironment {
    let environment = TestEnvironment::with_cargo("cat ~/cargo.txt; exit 101");
    environment
        .write_file("home/cargo.txt", extract_code_blocks(&read_page("README.md"), "text")[0]);
    environment.write_file("home/.gitconfig", "[user]\nname = Dev\nemail = dev@example.com\n");
    environment.get_stdout(
        "git init -q; for i in $(seq 30); do git commit -q --allow-empty -m \"Step $i\"; done",
    );
    environment
}

/// Runs the commands of a `console` block and compares their output with the documented output.
fn check_console_block(environment: &TestEnvironment, block: &str) {
    let root = environment.0.path().canonicalize().unwrap().display().to_string();
    let id_pattern = Regex::new(r"(?m)(curt show |^)[b-df-hjkmnp-tv-xz]{5}(\]|  )").unwrap();
    let time_pattern = Regex::new(r"\d{4}-\d\d-\d\d \d\d:\d\d").unwrap();
    let mut last_id = EXAMPLE_ID.to_owned();
    for step in format!("\n{block}").split("\n$ ").skip(1) {
        let (line, expected) = step.split_once('\n').unwrap_or((step, ""));
        let line = line.replace(EXAMPLE_ID, &last_id);
        let actual = environment.run_shell(&format!("HOME={root}/home; {{ {line}\n}} 2>&1")).stdout;
        if actual.contains("; curt show ") {
            last_id = crate::parse_marker_id(&actual).to_owned();
        }
        let actual = actual.replace(&format!("{root}/work"), "/home/dev/shop");
        let actual = actual.replace(&format!("{root}/home"), "/home/dev");
        // `curt init` lists the other agents installed on the machine.
        let actual: String =
            actual.split_inclusive('\n').filter(|line| !line.starts_with("Also found ")).collect();
        let actual = id_pattern.replace_all(&actual, format!("${{1}}{EXAMPLE_ID}$2"));
        let actual = time_pattern.replace_all(&actual, EXAMPLE_TIME);
        let pattern = regex::escape(expected.trim_end())
            .replace(r"\.\.\.", ".*")
            .replace("\n.*", "(?:\n.*)?");
        let is_match = Regex::new(&format!("(?s)^{pattern}$")).unwrap().is_match(actual.trim_end());
        assert!(is_match, "$ {line}\n{actual}\nExpected by the documentation:\n{expected}");
    }
}

/// Creates the files that the examples on page `name` assume.
fn create_page_fixtures(environment: &TestEnvironment, name: &str, text: &str) {
    match name {
        "docs/filters.md" => {
            environment.write_file(
                "home/.config/curt/filters/check.toml",
                extract_code_blocks(text, "toml")[0],
            );
            let script = "echo 'Fetching shop-core v2.1.0'
                seq -f 'Fetching lib%g v1.0.0' 20; seq -f 'check%g ... ok' 20
                printf 'src/%s: total is never used\\n' cart.js:3 till.js:8
                echo 'Run check --help for more options'";
            environment.install_tool("check", script);
        }
        "docs/from-rtk.md" => {
            let hook = json!({"matcher": "Bash", "hooks": [{"type": "command", "command": "rtk hook claude"}]});
            environment.write_file(
                "home/.claude/settings.json",
                json!({"hooks": {"PreToolUse": [hook]}}).to_string(),
            );
        }
        "docs/savings.md" => environment
            .write_file("home/.claude/projects/shop/one.jsonl", create_transcript(environment)),
        _ => {}
    }
}

/// Returns a transcript in which the agent reads a file and runs the tests 30 times.
fn create_transcript(environment: &TestEnvironment) -> String {
    let (cwd, now) = (
        environment.resolve_path("work").canonicalize().unwrap(),
        jiff::Timestamp::now().to_string(),
    );
    let format_record = |kind, block| {
        json!({"type": kind, "cwd": cwd, "timestamp": now, "message": {"content": [block]}})
            .to_string()
            + "\n"
    };
    let format_call = |name, output: &str| {
        format_record(
            "assistant",
            json!({"id": "1", "name": name, "input": {"command": "cargo test"}}),
        ) + &format_record("user", json!({"tool_use_id": "1", "content": output}))
    };
    let file = "let total = price * count;\n".repeat(200);
    (format_call("Read", &file)
        + &format_call("Bash", extract_code_blocks(&read_page("README.md"), "text")[0]))
        .repeat(30)
}

#[test]
fn every_console_example_prints_the_documented_output() {
    let mut block_count = 0;
    for name in list_pages() {
        let (environment, text) = (create_example_environment(), read_page(&name));
        create_page_fixtures(&environment, &name, &text);
        for block in extract_code_blocks(&text, "console") {
            check_console_block(&environment, block);
            block_count += 1;
        }
    }
    assert!(block_count > 20, "{block_count}");
}

#[test]
fn the_pipe_examples_in_the_command_reference_shorten_their_input() {
    let (environment, text) = (create_example_environment(), read_page("docs/commands.md"));
    environment.run_shell("cargo test > sample.txt");
    for line in extract_code_blocks(&text, "sh").concat().lines() {
        assert!(environment.get_stdout(line).contains("; curt show "), "{line}");
    }
}

#[test]
fn the_recipes_work_with_and_without_curt_installed() {
    let (environment, text) = (create_example_environment(), read_page("docs/recipes.md"));
    environment.install_tool("npx", "echo \"$*\"; exit $(cat status)");
    environment.install_tool("jq", "echo 'a b.ts'");
    let [capture, rewrite] = extract_code_blocks(&text, "sh")[..] else {
        panic!("expected exactly two code blocks")
    };
    // Another curt may be installed on this machine.
    let run_sh = |script: &str| {
        environment.run_shell(&format!(
            "PATH=${{PATH%%:*}}:/usr/bin:/bin sh -c {}",
            shell_words::quote(script)
        ))
    };
    for has_curt in [true, false] {
        let output = run_sh(&format!("{capture}typed='git status'\n{rewrite}echo \"$line\""));
        assert!(
            output.stdout.contains("left: 47")
                && output.stdout.contains("git status")
                && output.stderr.is_empty()
        );
        assert_eq!(
            ["curt show", "curt run"].map(|text| output.stdout.contains(text)),
            [has_curt; 2]
        );
        for block in extract_code_blocks(&text, "json") {
            let settings: serde_json::Value = serde_json::from_str(block).unwrap();
            let groups = settings["hooks"].as_object().unwrap().values().next().unwrap();
            for (status, expected) in [("0", 0), ("1", 2)] {
                environment.write_file("work/status", status);
                let output = run_sh(groups[0]["hooks"][0]["command"].as_str().unwrap());
                assert_eq!(
                    (output.status, output.stderr.lines().count()),
                    (expected, 1),
                    "{}",
                    output.stderr
                );
                assert!(output.stderr.starts_with("prettier") || output.stderr.starts_with("tsc"));
            }
        }
        let _ = std::fs::remove_file(environment.resolve_path("bin/curt"));
    }
}

#[test]
fn the_example_filter_passes_the_example_fixture() {
    let (environment, text) = (TestEnvironment::new(), read_page("docs/filter-reference.md"));
    let [filter, case] = extract_code_blocks(&text, "toml")[..] else {
        panic!("expected exactly two code blocks")
    };
    environment.write_file("home/.config/curt/filters/probe.toml", filter);
    environment.write_file("home/.config/curt/fixtures/probe/one/case.toml", case);
    let failure = "not ok 2 rounds half up\n  47 != 48\n  at run (node_modules/probe/run.js:3)\n";
    environment.write_file(
        "home/.config/curt/fixtures/probe/one/output.txt",
        "ok 1 adds two prices\n".repeat(20) + failure,
    );
    let report = environment.get_stdout("curt filters test --show");
    assert!(report.contains("20 passed\nFAIL rounds half up\n  47 != 48\n[curt:"), "{report}");
}

#[test]
fn the_documented_config_equals_the_defaults() {
    let text = read_page("docs/config.md");
    assert_eq!(
        toml::from_str::<curt::config::Config>(extract_code_blocks(&text, "toml")[0]).unwrap(),
        Default::default()
    );
}

#[test]
fn the_tools_table_matches_the_built_in_filters() {
    let table = TestEnvironment::new().get_stdout("curt filters list --markdown");
    assert!(
        read_page("docs/tools.md").ends_with(&table),
        "replace the table with `curt filters list --markdown`"
    );
}

#[test]
fn the_readme_example_matches_the_actual_output() {
    let shortened = create_example_environment().run_shell("curt cargo test").stdout;
    assert_eq!(
        shortened.replace(crate::parse_marker_id(&shortened), EXAMPLE_ID),
        extract_code_blocks(&read_page("README.md"), "text")[1]
    );
}

#[test]
fn every_link_resolves_to_a_page_and_a_heading() {
    let (link_pattern, mut broken_links) =
        (Regex::new(r"\]\(([\w/.-]*)(?:#([\w-]+))?\)").unwrap(), Vec::new());
    let format_anchor = |heading: &str| {
        let heading = heading.trim_start_matches(['#', ' ']).to_lowercase().replace(' ', "-");
        heading.replace(|c: char| !c.is_alphanumeric() && c != '-', "")
    };
    for name in list_pages() {
        for link in link_pattern.captures_iter(&read_page(&name)) {
            let page_path = get_repository_root().join(&name);
            let target =
                if link[1].is_empty() { page_path } else { page_path.with_file_name(&link[1]) };
            let has_anchor = |text: String| {
                let mut headings =
                    text.lines().filter(|line| line.starts_with('#')).map(format_anchor);
                link.get(2)
                    .is_none_or(|expected| headings.any(|heading| heading == expected.as_str()))
            };
            if !std::fs::read_to_string(target).is_ok_and(has_anchor) {
                broken_links.push(format!("{name}: {}", &link[0]));
            }
        }
    }
    assert_eq!(broken_links, [""; 0]);
}
