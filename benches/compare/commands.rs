//! Benchmarks each interactive subcommand on a small and a large input.

use curt::fixture::Fixture;
use serde_json::json;

use crate::harness::{Candidate, Harness};
use crate::{CURT_PROGRAM, input};

/// Returns a transcript of `call_count` shell calls from `fixtures`, each followed by an 8 KB file
/// read.
fn create_transcript(fixtures: &[Fixture], call_count: usize) -> String {
    let file = input::generate_prose(8 << 10);
    let format_exchange = |id: String, name: &str, command: &str, output: &str| {
        let call =
            json!({"type": "tool_use", "id": id, "name": name, "input": {"command": command}});
        let result = json!({"type": "tool_result", "tool_use_id": id, "content": output});
        format!(
            "{}\n{}\n",
            json!({"type": "assistant", "message": {"content": [call]}}),
            json!({"type": "user", "message": {"content": [result]}, "toolUseResult": output})
        )
    };
    let format_step = |(index, fixture): (usize, &Fixture)| {
        let output = String::from_utf8_lossy(&fixture.output);
        format_exchange(format!("b{index}"), "Bash", &fixture.case.command, &output)
            + &format_exchange(format!("r{index}"), "Read", "", &file)
    };
    fixtures.iter().cycle().take(call_count).enumerate().map(format_step).collect()
}

/// Creates and populates a home directory and a project. `scale` is 1 for the small inputs.
fn create_harness(fixtures: &[Fixture], scale: usize) -> Harness {
    let harness = Harness::new();
    std::fs::copy(env!("CARGO_BIN_EXE_curt"), harness.resolve_path("bin/curt")).unwrap();
    let rules: Vec<_> = (0..10 * scale).map(|n| format!("Bash(tool{n} run:*)")).collect();
    harness.write_file(
        "home/.claude/settings.json",
        json!({"permissions": {"allow": rules}}).to_string(),
    );
    harness
        .write_file("home/.claude/projects/shop/one.jsonl", create_transcript(fixtures, 5 * scale));
    let ledger_entry =
        r#"{"v":1,"time":1772406000,"route":"run","project":"/srv/shop","raw":400,"shown":50}"#;
    harness.write_file(
        "home/.local/state/curt/ledger.jsonl",
        format!("{ledger_entry}\n").repeat(10 * scale),
    );
    let cargo_fixtures: Vec<_> =
        fixtures.iter().filter(|fixture| fixture.filter == "cargo-test").collect();
    let sample = input::generate_varied_output(&cargo_fixtures, 8000 * scale);
    harness.write_file("work/sample.txt", &sample[..8000 * scale]);
    for number in 0..scale.div_ceil(10) {
        harness.write_file(&format!("work/.curt/filters/tool{number}.toml"), "commands = ['tool']");
    }
    harness.run_shell(&format!(
        "git init -q; chmod -R go= ~/.local; curt filters trust
         for n in $(seq {scale}); do head -c 4000 sample.txt | curt filter; done
         curt filter < sample.txt"
    ));
    harness
}

pub fn benchmark_subcommands(fixtures: &[Fixture]) {
    for (size, scale) in [("small", 1), ("large", 1000)] {
        let harness = create_harness(fixtures, scale);
        let line = "git status; echo next; ".repeat(scale.div_ceil(6));
        let time_command = |title: &str, argv: &[&str], round_count| {
            harness.compare_times(
                &format!("{title}, {size}"),
                round_count,
                &[Candidate::new("process", argv)],
            );
        };
        let time_script = |title, script| time_command(title, &["sh", "-c", script], 5);
        let time_subcommand = |line: &str| {
            time_command(
                line,
                &[&[CURT_PROGRAM], &line.split(' ').collect::<Vec<_>>()[..]].concat(),
                5,
            )
        };
        time_script("init and uninstall", "curt init; curt uninstall");
        harness.run_shell("curt init");
        time_command("explain", &[CURT_PROGRAM, "explain", &line], 5);
        time_command("rewrite", &[CURT_PROGRAM, "rewrite", &line], 5);
        ["show", "show --grep FAILED", "show --failure total", "show --list"]
            .into_iter()
            .for_each(time_subcommand);
        ["doctor", "gain", "filters list", "filters trust"].into_iter().for_each(time_subcommand);
        time_subcommand("explain frob --sample sample.txt");
        time_script(
            "filters new",
            "rm -rf ~/.config/curt; curt filters new frob --sample sample.txt",
        );
        time_subcommand("filters test frob");
        let discover = [
            Candidate::new("curt", &[CURT_PROGRAM, "discover"]).with_expected_output("All read"),
            Candidate::new("rtk", &["rtk", "discover", "--all"]),
        ];
        harness.compare_times(&format!("discover, {size}"), 5, &discover);
        time_command("erase", &[CURT_PROGRAM, "erase"], 1);
    }
}
