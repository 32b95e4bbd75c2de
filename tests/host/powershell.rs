//! Tests of PowerShell command translation and of the hook on PowerShell calls.

use curt::shell::powershell::to_bash_line;
use serde_json::json;

use crate::environment::{HookOutcome, TestEnvironment, format_passing_tests, parse_marker_id};

/// Returns the hook's replacement for `output`, or `None` if it is unchanged.
fn shorten_result(environment: &TestEnvironment, line: &str, output: &str) -> Option<String> {
    let event = json!({
        "hook_event_name": "PostToolUse", "tool_name": "PowerShell", "cwd": environment.resolve_path("project"),
        "tool_input": {"command": line}, "tool_response": {"stdout": output}, "curt_mod": {},
    });
    environment.get_hook_reply(&event)["updatedToolOutput"]["stdout"].as_str().map(str::to_owned)
}

#[test]
fn literal_program_names_are_translated_to_bash() {
    for (line, expected_bash) in [
        ("cargo test 2>&1 | Select-Object -Last 40", "'cargo' 'test' 2>&1 | tail"),
        (
            r"Set-Location C:\shop; & 'C:\My Tools\git.exe' log",
            r"'cd' 'C:\shop' ; 'C:\My Tools\git.exe' 'log'",
        ),
        (
            "$env:CI = '1'\r\nnpm test `\r\n  --silent 2>$null",
            "true ; 'npm' 'test' '--silent' 2>/dev/null",
        ),
        ("tsc |\n sls 'a|b' | select -First 5 # done", "'tsc' | 'grep' 'a|b' | head -n 5"),
        ("git add . && Write-Host \"it's ok\"", r"'git' 'add' '.' ; 'echo' 'it'\''s ok'"),
        ("ls -Recurse", "'cmdlet' '-Recurse'"),
    ] {
        assert_eq!(to_bash_line(line), expected_bash, "{line}");
    }
}

#[test]
fn the_filter_is_selected_by_program_or_else_by_content() {
    let (environment, raw_output) =
        (TestEnvironment::new(), format_passing_tests(200).replace('\n', "\r\n"));
    for line in [
        "cargo.exe test",
        r".\build.ps1 -Fast",
        "if ($?) { Invoke-Build }",
        "cargo test 2>&1 | Out-String",
    ] {
        let shortened = shorten_result(&environment, line, &raw_output).expect(line);
        assert!(
            shortened.contains("200 passed") && !shortened.contains("case_77"),
            "{line}: {shortened}"
        );
    }
    let failure = json!({
        "hook_event_name": "ModFailure", "tool_name": "PowerShell", "cwd": environment.resolve_path("project"),
        "tool_input": {"command": "cargo test"}, "error": format!("Exit code 1\n{raw_output}"), "curt_mod": {},
    });
    let shortened =
        environment.get_hook_reply(&failure)["updatedToolOutput"].as_str().unwrap().to_owned();
    assert!(
        shortened.starts_with("Exit code 1\n") && !shortened.contains("case_77"),
        "{shortened}"
    );
}

#[test]
fn file_contents_stay_exact_for_every_read_syntax() {
    let environment = TestEnvironment::new();
    for line in [
        "Get-Content log.txt",
        "GET-CONTENT log.txt -Tail 300",
        r"Microsoft.PowerShell.Management\Get-Content log.txt",
        "gc log.txt | Where-Object { $_ -match 'ok' }",
        "cat log.txt | select -First 300",
        "type log.txt",
        "cargo test; gc log.txt",
        "(Get-Content log.txt)[0..300]",
        "$text = Get-Content log.txt; Write-Host ---; $text",
        "$text=gc log.txt -Raw; echo $text",
        "[string[]] $lines = gc log.txt; $lines",
        "foreach ($line in Get-Content log.txt) { $line }",
        "Get-ChildItem *.txt | Get-Content",
        "Get-ChildItem *.txt | % { gc $_ }",
        "Write-Output \"log: $(Get-Content log.txt -Raw)\"",
        "[IO.File]::ReadAllText('log.txt')",
        "cmd /c type log.txt",
        "pwsh -Command 'Get-Content log.txt'",
        "if ($?) { git show HEAD:log.txt }",
        "Select-String ok log.txt",
        "Set-Content a @'\nit's\n'@; gc log.txt; echo 'it''s done'",
        "<# it's a log #> gc log.txt",
        "$env:CURT = 'off'; cargo test",
    ] {
        assert_eq!(
            shorten_result(&environment, line, &format_passing_tests(200)),
            None,
            "{line} as {}",
            to_bash_line(line)
        );
    }
}

#[test]
fn a_line_is_never_rewritten_and_only_a_standalone_recall_is_approved() {
    let environment = TestEnvironment::new();
    let id = parse_marker_id(
        &shorten_result(&environment, "cargo test", &format_passing_tests(200)).unwrap(),
    )
    .to_owned();
    let get_outcome = |mode, line: &str| {
        let mut payload = environment.create_payload(mode, line);
        payload["tool_name"] = json!("PowerShell");
        HookOutcome::from_reply(&environment.get_hook_reply(&payload))
    };
    assert_eq!(
        get_outcome("default", &format!("curt show {id} --grep 'a|b'")),
        HookOutcome::Allowed
    );
    for line in [
        "cargo test",
        "curt git push",
        "curt show; rm x",
        "curt show | iex",
        "curt show --grep (rm x)",
        "curt show --grep 'a’; rm x; ‘'",
    ] {
        for mode in ["default", "bypassPermissions"] {
            assert_eq!(get_outcome(mode, line), HookOutcome::NoOutput, "{line}");
        }
    }
}
