//! Tests of the bash parser.

use curt::shell::{Pipeline, SimpleCommand, parse};

/// Returns one string per pipeline in `line`: comma-separated words, then `>` if its output is
/// redirected and `*` if it can run repeatedly.
fn describe_pipelines(line: &str) -> Vec<String> {
    let script = parse(line).unwrap_or_else(|| panic!("failed to parse: {line}"));
    let describe_pipeline = |pipeline: &Pipeline| {
        let join_words = |stage: Option<&SimpleCommand>| {
            stage.map(SimpleCommand::list_word_texts).unwrap_or_default().join(",")
        };
        let stages: Vec<_> = script.list_stages(pipeline).map(join_words).collect();
        let redirect_suffix = if pipeline.is_printed { "" } else { ">" };
        format!(
            "{}{redirect_suffix}{}",
            stages.join("|"),
            if pipeline.may_repeat { "*" } else { "" }
        )
    };
    script.pipelines.iter().map(describe_pipeline).collect()
}

#[test]
fn lists_pipes_and_compound_commands_are_flattened_in_source_order() {
    let cases: &[(&str, &[&str])] = &[
        ("cd x && A=1 cargo test 2>&1 | tail -5", &["cd,x", "cargo,test|tail,-5"]),
        ("echo '--- é ---'; git \"status\" # note", &["echo,--- é ---", "git,status"]),
        ("git diff > p; ls >&2; make &>/dev/null", &["git,diff>", "ls", "make>"]),
        ("{ a; b | c; } | d", &["a|d", "b|c|d"]),
        ("(a; b) > log", &["a>", "b>"]),
        ("for f in *; do cat \"$f\"; done | head", &["cat,\"$f\"|head*"]),
        ("ls | while read f; do cat $f; done", &["ls|", "read,f*", "cat,$f*"]),
        ("if a; then b; elif c; then d; else e; fi", &["a", "b", "c", "d", "e"]),
        ("f() { a; }; ! time f", &["a*", "f"]),
        ("x=$(git status); [[ -n $x ]] && echo `a`", &[">", "echo,`a`"]),
        ("cat <<'EOF' | sh\ngit status\nEOF\nls", &["cat|sh", "ls"]),
        ("", &[]),
    ];
    for (line, expected) in cases {
        assert_eq!(describe_pipelines(line), *expected, "{line}");
    }
}

#[test]
fn only_words_without_expansions_are_literal() {
    let is_literal =
        |line| parse(line).unwrap().commands[0].words.iter().all(|word| word.is_literal);
    for line in ["echo '$x'", "echo \"a b\" \\$x", "echo ''", "echo '$(a)'"] {
        assert!(is_literal(line), "{line}");
    }
    for line in ["echo \"$x\"", "echo {a,b}", "echo `fi`", "echo $((1))", "echo $'a'", "cat <(a)"] {
        assert!(!is_literal(line), "{line}");
    }
}

#[test]
fn a_guard_parses_as_its_then_branch() {
    let guarded = "if [ -x /b/curt ] && ! alias git >/dev/null 2>&1 && ! typeset -f git \
                   >/dev/null; then\n/b/curt run git status; ls\nelse\ngit status; ls\nfi";
    assert_eq!(describe_pipelines(guarded), ["/b/curt,run,git,status", "ls"]);
    assert_eq!(describe_pipelines("if [ -x a ]; then a; else b; fi"), ["[,-x,a,]", "a", "b"]);
}

#[test]
fn invalid_and_oversized_lines_are_rejected() {
    let nested = format!("{}a{}", "$(".repeat(10_000), ")".repeat(10_000));
    let braces = "{a,'}'".repeat(5_000);
    for line in
        ["echo 'a", &braces, "if a; then", &nested, &"a ".repeat(100_000), &"a;".repeat(500)]
    {
        assert_eq!(parse(line), None);
    }
}

#[test]
fn nesting_that_bypasses_the_bracket_limit_does_not_overflow_the_stack() {
    let cases = [
        ("", "! "),
        ("", "time "),
        ("", "if "),
        ("", "( ')';"),
        ("", "coproc "),
        ("", "f() "),
        ("echo ", "${a:-'}'"),
        ("echo ", "\"${a:-\\}"),
        ("echo ", "$["),
        ("echo $((", "-"),
        ("echo $((", "1+"),
        ("echo $((", "a="),
        ("echo $((", "a["),
        ("[[ ", "! "),
        ("[[ ", "a && "),
        ("[[ ", "( ')' && "),
    ];
    for (prefix, nested_token) in cases {
        for depth in [20, 60, 250, 5_000] {
            for suffix in ["a", "a))", "a ]]"] {
                let line = format!("{prefix}{}{suffix}", nested_token.repeat(depth));
                assert!(
                    parse(&line).is_none_or(|script| script.commands.len() <= 1),
                    "{nested_token}"
                );
            }
        }
    }
}
