//! Runs each line in bash, both original and rewritten, and compares exit status, files and output.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::os::unix::process::CommandExt;

use rustix::process::{Pid, Signal, kill_process_group};
use serde::Deserialize;

use crate::environment::{TestEnvironment, decode_utf8, find_program};

#[derive(Deserialize)]
struct ShellCase {
    name: String,
    setup: String,
    command: String,
    /// `rewritten`, `untouched` or `either`
    expect: String,
    /// Any of `exit`, `files` and `stdout`.
    same: Vec<String>,
    facts: Vec<String>,
}

/// Prints a checksum of each file. Repositories are listed through git, because their files contain
/// timestamps.
const SNAPSHOT_SCRIPT: &str = r#"find . -name '*.git' -prune -o -type f -exec cksum {} + | sort
find . -name '*.git' -prune | sort | while read -r repository; do
  git --git-dir="$repository" for-each-ref; git --git-dir="$repository" ls-files --stage
done"#;

/// Runs `line` in a new project directory prepared by `case.setup`. Returns the values that
/// `case.same` can name, and the combined output.
fn run_case(
    environment: &TestEnvironment,
    case: &ShellCase,
    line: &str,
) -> (BTreeMap<&'static str, String>, String) {
    fs::remove_dir_all(environment.resolve_path("project")).unwrap();
    fs::create_dir(environment.resolve_path("project")).unwrap();
    environment.run_bash(&case.setup);
    // Redirect to files, as the host does. Reading a pipe would block on a daemon that `line`
    // starts.
    let [stdout, stderr] =
        ["tmp/out", "tmp/err"].map(|name| File::create(environment.resolve_path(name)).unwrap());
    let script = format!("trap 'pwd > \"$TMPDIR/cwd\"' EXIT; eval {}", shell_words::quote(line));
    let mut bash = environment.create_command("bash");
    let mut child =
        bash.args(["-c", &script]).stdout(stdout).stderr(stderr).process_group(0).spawn().unwrap();
    let status = child.wait().unwrap();
    let _ = kill_process_group(Pid::from_child(&child), Signal::KILL);
    let [stdout, stderr] = ["tmp/out", "tmp/err"]
        .map(|name| decode_utf8(&fs::read(environment.resolve_path(name)).unwrap()));
    let files = environment.run_bash(SNAPSHOT_SCRIPT) + &environment.read_file("tmp/cwd");
    (
        [("exit", status.to_string()), ("files", files), ("stdout", stdout.clone())].into(),
        stdout + &stderr,
    )
}

/// Checks the output of `curt rewrite`, which rewrites more lines than the hook. Returns the
/// rewritten line's output.
fn check_case(environment: &TestEnvironment, case: &ShellCase) -> String {
    let name = &case.name;
    let rewritten = decode_utf8(&environment.run_curt(&["rewrite", &case.command]).stdout);
    let hook_line = environment.rewrite_with_hook(&case.command);
    let without_directories =
        regex::Regex::new(r"CURT_FOLDERS=\S+ ").unwrap().replace_all(&hook_line, "");
    let matches_rewrite =
        without_directories == rewritten.trim_end() || case.command.contains("curt");
    assert!(hook_line == case.command || matches_rewrite, "{name}");
    match case.expect.as_str() {
        "rewritten" => assert_ne!(hook_line, case.command, "{name}"),
        "untouched" => assert_eq!(rewritten, "", "{name}"),
        _ => {}
    }
    if rewritten.is_empty() {
        return String::new();
    }
    let ((original_state, _), (rewritten_state, shortened)) =
        (run_case(environment, case, &case.command), run_case(environment, case, &rewritten));
    for key in &case.same {
        assert_eq!(original_state[key.as_str()], rewritten_state[key.as_str()], "{name}: {key}");
    }
    for fact in &case.facts {
        assert!(shortened.contains(fact), "{name}: no {fact:?} in {shortened}");
    }
    shortened
}

#[test]
fn rewriting_preserves_the_behaviour_of_edge_case_lines() {
    let mut environment = TestEnvironment::new();
    for variable in ["GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"] {
        environment.env.push((variable, "2024-01-15T10:00:00Z".into()));
    }
    for line in include_str!("shell-cases.jsonl").lines() {
        let case: ShellCase = serde_json::from_str(line).unwrap();
        // Skip cases that require `tsc` to be absent or `timeout` to be installed, if that does not
        // hold.
        let look_up_program = |name| {
            environment.create_command("sh").args(["-c", "command -v $0", name]).output().unwrap()
        };
        let should_skip = case.name == "binary-missing" && look_up_program("tsc").status.success()
            || case.command.starts_with("timeout") && find_program("timeout").is_none();
        if !should_skip {
            check_case(&environment, &case);
        }
    }
}

#[test]
fn rewriting_preserves_the_status_and_key_output_of_real_cargo_and_git() {
    let mut environment = TestEnvironment::new();
    let toolchain = std::path::Path::new(env!("CARGO")).parent().unwrap().display();
    environment.env.push(("PATH", format!("{toolchain}:{}", std::env::var("PATH").unwrap())));
    environment
        .env
        .push(("CARGO_TARGET_DIR", environment.resolve_path("tmp/target").display().to_string()));
    let setup = r##"cargo init -q --lib --name cart --vcs git
        for n in $(seq 30); do echo "#[test] fn passes_$n() {}"; done > src/lib.rs
        echo '#[test] fn totals() { assert_eq!(1 + 2, 4, "short by one"); }' >> src/lib.rs"##;
    let case = ShellCase {
        name: "real tools".into(),
        setup: setup.into(),
        command: "git status && RUST_LOG=debug cargo test && touch released".into(),
        expect: "rewritten".into(),
        same: vec!["exit".into(), "files".into()],
        facts: ["Cargo.toml", "totals", "src/lib.rs:31", "short by one", "1 failed"]
            .map(Into::into)
            .into(),
    };
    let shortened = check_case(&environment, &case);
    assert!(
        !shortened.contains("passes_17") && !shortened.contains("use \"git add"),
        "{shortened}"
    );
}
