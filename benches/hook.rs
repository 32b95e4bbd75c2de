//! Benchmarks the hook on one payload with settings of a typical size, excluding process startup.

use std::hint::black_box;

use criterion::Criterion;
use curt::config::Config;
use curt::host::{HookContext, registry};
use serde_json::json;

/// The benchmark name, the command line, and whether the hook rewrites it.
const CASES: &[(&str, &str, bool)] = &[
    ("allowed", "cargo test && git status", true),
    ("no-filter", "./report.sh --all", false),
    ("pipeline", "cargo test 2>&1 | tail -40", false),
];

fn main() {
    let temp_directory = tempfile::tempdir().expect("failed to create a temporary directory");
    let home = temp_directory.path();
    let mut allow_rules: Vec<_> = (0..100).map(|n| format!("Bash(tool{n} run *)")).collect();
    allow_rules.push("Bash(cargo test *)".into());
    let settings = json!({"permissions": {"allow": allow_rules, "deny": ["Bash(git push *)"]}});
    std::fs::write(home.join("settings.json"), settings.to_string())
        .expect("failed to write settings.json");
    std::fs::create_dir(home.join(".git")).expect("failed to create .git");
    std::fs::write(home.join(".git/HEAD"), "ref: refs/heads/main\n")
        .expect("failed to write .git/HEAD");
    // SAFETY: no other thread has started.
    unsafe {
        for name in
            ["CLAUDE_CONFIG_DIR", "CLAUDE_PROJECT_DIR", "CURT_MANAGED_DIR", "XDG_CONFIG_HOME"]
        {
            std::env::set_var(name, home);
        }
        std::env::set_var("CLAUDE_PID", std::process::id().to_string());
    }

    let context = HookContext {
        config: Config::default(),
        binary_path: "/bin/curt".into(),
        is_subcommand: |_| true,
        refresh_install: |_| None,
    };
    let mut criterion = Criterion::default().configure_from_args();
    for &(name, line, is_rewritten) in CASES {
        let input = json!({"command": line});
        let payload = json!({
            "hook_event_name": "ModRequest", "tool_name": "Bash", "tool_input": input,
            "permission_mode": "default", "cwd": home, "curt_mod": {},
        });
        let payload = payload.to_string();
        let run_hook =
            || (registry::DEFAULT_HOST.handle_hook)(&context, black_box(payload.as_bytes()));
        assert_eq!(run_hook().is_some_and(|reply| reply.contains(" run ")), is_rewritten, "{line}");
        criterion.bench_function(&format!("hook/{name}"), |bencher| bencher.iter(run_hook));
    }
    criterion.final_summary();
}
