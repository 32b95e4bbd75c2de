//! Tests of the rules that `curt filters new` suggests, and of `curt filters test` on its drafts.

use crate::TestEnvironment;

const FILTERS_DIRECTORY: &str = "home/.config/curt/filters";

fn generate_lines(count: usize, format_line: impl Fn(usize) -> String) -> String {
    (1..=count).map(|number| format_line(number) + "\n").collect()
}

/// Drafts a filter from `sample` and enables every suggested rule. Returns curt's stdout and the
/// filter's source.
fn draft_filter(environment: &TestEnvironment, command: &str, sample: &str) -> (String, String) {
    environment.write_file("work/sample.txt", sample);
    let stdout = environment
        .get_stdout(&format!("curt filters new '{command}' --name it --sample sample.txt"));
    let path = format!("{FILTERS_DIRECTORY}/it.toml");
    let text =
        std::fs::read_to_string(environment.resolve_path(&path)).unwrap().replace("# { ", "{ ");
    environment.write_file(&path, &text);
    (stdout, text)
}

#[test]
fn a_suggested_rule_matches_only_the_sampled_template() {
    let generate_numbered =
        |template: &str| generate_lines(40, |n| template.replace('@', &n.to_string()));
    let generate_named = |template: &str| {
        generate_lines(26, |n| template.replace('@', &format!("name{}", (96 + n as u8) as char)))
    };
    for (sample, action, unmatched_line) in [
        (
            generate_numbered("Uploading chunk @ of the bundle"),
            "hide",
            "Uploading failed: 403 token expired",
        ),
        (generate_numbered("Uploading chunk @ of 40"), "hide", "Uploading chunk 7 of 40: refused"),
        (generate_named("Uploading dist/@.js"), "count", "Uploading stopped."),
        (generate_numbered("GET /health 200 in @ms"), "hide", "GET /health 503 in 9ms"),
        (generate_numbered("job @ exit=0"), "hide", "job 9 exit=3"),
        (generate_named("  Fetching @ v1.2.3"), "count", "  Fetching namex gave up"),
        (generate_named("check @ ... ok"), "count", "check namex ... flaky"),
        (generate_numbered("✓ étape\t@ (a+b) $HOME"), "count", "✗ étape\t3 (a+b) $HOME"),
    ] {
        for sample in [sample.clone(), format!("\u{feff}{}", sample.replace('\n', "\r\n"))] {
            let environment = TestEnvironment::new();
            let (_, text) = draft_filter(&environment, "deploy", &sample);
            assert!(text.contains(&format!("{{ {action} = ")), "{text}");
            environment.write_file("work/next.txt", format!("{sample}{unmatched_line}\n"));
            let shortened = environment.get_stdout("curt filter --command deploy < next.txt");
            assert!(
                shortened.contains(unmatched_line) && shortened.lines().count() <= 4,
                "{text}{shortened}"
            );
        }
    }
}

#[test]
fn no_hide_rule_is_suggested_for_variable_words_or_diagnostics() {
    let format_name = |n: usize| format!("part{}", (96 + n as u8) as char);
    for sample in [
        generate_lines(20, |n| format!("Built {} in {n}s", format_name(n))),
        generate_lines(20, |n| format!("Upload {n} failed")),
        generate_lines(20, |n| format!("E501 line {n} is too long")),
        generate_lines(20, |n| format!("Unreachable code {n}\n --> src/a.js:{n}:1\n{n} | return;")),
        "@@ -1,20 +0,0 @@\n".to_owned() + &generate_lines(20, |n| format!("-let a = {n};")),
        generate_lines(20, |n| format!("src/{}.rs", format_name(n))),
    ] {
        let (_, text) = draft_filter(&TestEnvironment::new(), "frob", &sample);
        assert!(!text.contains("{ hide") && !text.contains("{ count"), "{text}");
    }
}

#[test]
fn a_linter_gets_a_diagnostic_rule_and_a_note_that_no_filter_is_needed() {
    let format_module = |file| {
        let diagnostics = generate_lines(9, |n| {
            format!("shop/m{file}.py:{n}:0: C0116: Function lacks a docstring")
        });
        format!("*** Module shop.m{file}\n{}", diagnostics.trim_end())
    };
    let environment = TestEnvironment::new();
    let (stdout, text) = draft_filter(&environment, "frob shop", &generate_lines(6, format_module));
    assert!(stdout.contains("The general layer already does the job"), "{stdout}");
    assert!(text.starts_with("commands = [\"frob\"]") && text.contains("{ diagnostic"), "{text}");
    assert!(!text.contains("{ hide") && !text.contains("{ count"), "{text}");
}

#[test]
fn commands_includes_the_subcommand_but_not_its_operands() {
    for (command, expected_entry) in [
        ("frob billing", "frob"),
        ("frob src", "frob"),
        ("cd web && frob sync 2>&1 | tail -50; echo done", "frob sync"),
        ("npx frob check billing --all", "frob check"),
        ("./ci/frob.sh run nightly", "frob.sh run nightly"),
        ("python3 -u tools/report.py 2026", "python tools/report.py"),
        ("make billing", "make billing"),
        ("docker logs billing", "docker logs"),
    ] {
        let environment = TestEnvironment::new();
        environment.write_file("work/billing/a.py", "");
        let (_, text) = draft_filter(&environment, command, "done\n");
        assert!(text.starts_with(&format!("commands = [\"{expected_entry}\"]")), "{text}");
        assert!(
            environment.get_stdout(&format!("curt explain '{command}'")).contains("filter `it`")
        );
    }
}

#[test]
fn output_that_must_stay_exact_gets_no_filter() {
    let environment = TestEnvironment::new();
    for (command, expected_error) in [
        ("cat build.log", "stays exact"),
        ("frob --json", "with `--json`"),
        ("python -c \"import frob\"", "a tool or a script"),
    ] {
        let output = environment.run_shell(&format!("echo text | curt filters new '{command}'"));
        assert!(output.status == 1 && output.stderr.contains(expected_error), "{}", output.stderr);
    }
    assert!(!environment.resolve_path(FILTERS_DIRECTORY).exists());
}

#[test]
fn a_draft_for_a_script_preserves_its_output_layout() {
    let environment = TestEnvironment::new();
    let results =
        generate_lines(30, |n| format!("the warehouse in district {n} has {} parcels", n * 7));
    environment.write_file("work/results.txt", &results);
    environment.get_stdout("curt filters new ./report.sh --sample results.txt");
    assert_eq!(environment.get_stdout("curt filter --command ./report.sh < results.txt"), results);
    assert!(environment.run_shell("curt filters new frob").stderr.contains("the sample is empty"));
}

#[test]
fn a_draft_keeps_the_exact_and_follow_modes_of_the_filter_that_it_overrides() {
    let environment = TestEnvironment::new();
    draft_filter(&environment, "kubectl get pods", "done\n");
    assert!(
        environment.get_stdout("curt explain 'kubectl get pods -o yaml'").contains("exact: with")
    );
    assert!(
        environment
            .get_stdout("curt explain 'kubectl get pods -w'")
            .contains("only after it has ended")
    );
}

#[test]
fn a_fixture_without_facts_fails() {
    let environment = TestEnvironment::new();
    draft_filter(&environment, "deploy", "Deployed build 17\n");
    let case_path = "home/.config/curt/fixtures/it/sample/case.toml";
    let drafted_case = std::fs::read_to_string(environment.resolve_path(case_path)).unwrap();
    for (text, status) in [
        (drafted_case.clone(), 1),
        (format!("{drafted_case}facts = [' ']"), 1),
        (format!("{drafted_case}exact = true"), 0),
        (drafted_case.replace("# facts", "facts"), 0),
    ] {
        environment.write_file(case_path, &text);
        let test_output = environment.run_shell("curt filters test");
        assert_eq!(
            (test_output.status, test_output.stdout.contains("UNCHECKED")),
            (status, status == 1),
            "{text}"
        );
    }
}

#[test]
fn a_non_portable_filter_name_is_rejected() {
    let environment = TestEnvironment::new();
    environment.get_stdout("echo text | curt filters new deploy");
    for (arguments, expected_error) in [
        ("aux", "reserved device name"),
        ("frob --name COM1", "reserved device name"),
        ("frob --name Deploy", "give --name"),
    ] {
        let output = environment.run_shell(&format!("echo text | curt filters new {arguments}"));
        assert!(output.status == 1 && output.stderr.contains(expected_error), "{}", output.stderr);
    }
    assert_eq!(std::fs::read_dir(environment.resolve_path(FILTERS_DIRECTORY)).unwrap().count(), 1);
}
