//! Property tests of the shell rewriter and the settings editor.

use curt::catalog::Catalog;
use curt::host::definition::InstallMethod;
use curt::host::hook_command::HookCommand;
use curt::host::location::BinaryLocation;
use curt::host::{registration, registry};
use curt::setup::settings_file::SettingsFile;
use curt::shell::{self, Rewriter};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

const SHELL_FRAGMENTS: &[&str] = &[
    "git status",
    "cargo test",
    "npx tsc",
    "curt",
    "echo é",
    "A=1",
    " ",
    " ",
    " && ",
    " || ",
    "; ",
    "\n",
    " | ",
    " 2>&1",
    " > f",
    " &",
    "'",
    "\"",
    "\\",
    "\\\n",
    " #",
    "$(",
    ")",
    "(",
    "{ ",
    "; }",
    "`",
    "${a",
    "}",
    "$((",
    " <<E\n",
    "\nE\n",
    "if ",
    "; then ",
    "; fi",
    "for a in b; do ",
    "; done",
    "case a in a) ",
    ";; esac",
    "[[ ",
    " ]]",
    "! ",
    "time ",
    "日本",
];

fn create_seeded_config(cases: u32) -> ProptestConfig {
    let rng_seed = RngSeed::Fixed(7);
    ProptestConfig { cases, rng_seed, failure_persistence: None, ..ProptestConfig::default() }
}

fn rewrite_line(line: &str) -> Option<String> {
    let catalog = &Catalog::default();
    let rewriter = Rewriter { binary_path: "/@", variables: "", catalog };
    rewriter.rewrite_line(line, &shell::parse(line)?).ok()
}

fn generate_shell_text() -> impl Strategy<Value = String> {
    prop::collection::vec(select(SHELL_FRAGMENTS), 0..10).prop_map(|fragments| fragments.concat())
}

/// Generates JSON with varied whitespace between tokens, biased towards the keys that the installer
/// edits.
fn generate_settings() -> impl Strategy<Value = String> {
    let generate_whitespace = || select(&["", " ", "\n", "\n  ", "\r\n\t", "\n\n    "][..]);
    let generate_list = || select(&["[_]", "[_{}_]", r#"[_{"hooks":_[_]}_,_{"matcher":"é"}]"#][..]);
    let generate_member = |name: &'static str| {
        prop::option::of(generate_list().prop_map(move |list| format!("\"{name}\"_:_{list}")))
    };
    let format_object = |members: Vec<Option<String>>| {
        format!("{{_{}_}}", members.into_iter().flatten().collect::<Vec<_>>().join("_,_"))
    };
    let events = vec![
        generate_member("SessionStart"),
        generate_member("Stop"),
        generate_member("PreToolUse"),
    ];
    let hooks = events.prop_map(move |events| format!("\"hooks\":_{}", format_object(events)));
    let root = (generate_member("a"), prop::option::of(hooks), generate_member("z"));
    (root, prop::collection::vec(generate_whitespace(), 1..9)).prop_map(
        move |((a, hooks, z), separators)| {
            let template = format!("_{}_", format_object(vec![a, hooks, z]));
            template
                .split('_')
                .zip(separators.iter().cycle())
                .flat_map(|(text, separator)| [text, separator])
                .collect()
        },
    )
}

proptest! {
    #![proptest_config(create_seeded_config(4_000))]

    #[test]
    fn removing_the_insertions_from_a_rewritten_line_gives_the_original(prefix in generate_shell_text(), suffix in generate_shell_text()) {
        for line in [format!("git log; {suffix}"), format!("{prefix}git log{suffix}")] {
            let Some(guarded) = rewrite_line(&line) else { continue };
            let (_, body) = guarded.split_once(" >/dev/null; then\n").unwrap();
            prop_assert!(body.contains("/@ run "));
            prop_assert_eq!(body.replace("/@ run ", ""), format!("{line}\nelse\n{line}\nfi"));
            prop_assert!(shell::parse(&guarded).is_some_and(|script| script.features.has_guard));
        }
    }

    #[test]
    fn no_input_panics(line in "[ -~\\n\\t\\x00é日]{0,40}", fragments in generate_shell_text()) {
        for line in [line, fragments] {
            curt::engine::plan::Plan::from_line(&line, &Catalog::default());
            rewrite_line(&line);
            shell::powershell::to_bash_line(&line);
            shell::parse(&line).map(|script| shell::invocation::strip_curt_prefixes(&line, &script, |_| false));
        }
    }
}

proptest! {
    #![proptest_config(create_seeded_config(300))]

    #[test]
    fn uninstall_reverts_init_for_any_json_formatting(original in generate_settings()) {
        let path = tempfile::NamedTempFile::new().unwrap().into_temp_path();
        std::fs::write(&path, &original).unwrap();
        let InstallMethod::Hooks(hooks) = &registry::DEFAULT_HOST.install_method else { unreachable!() };
        let location = BinaryLocation { binary: Some("/b/curt".into()), launcher: None };
        let mut file = SettingsFile::open(hooks, &path).unwrap();
        // A settings file shared between platforms is converted from one launch form to another.
        file.add_hooks(&HookCommand::for_sh(&location, &["hook"]), &hooks.list_events(true)).unwrap();
        file.add_hooks(&HookCommand::for_any_shell(&location, &["hook"]), &hooks.list_events(false)).unwrap();
        file.add_hooks(&HookCommand::for_exec(&location, &["hook"]), &hooks.list_events(true)).unwrap();
        let json = file.parse_json().unwrap();
        prop_assert_eq!(registration::list_hooks(&json, "SessionStart").count(), 1);
        file.remove_hooks().unwrap();
        prop_assert_eq!(file.text(), original);
    }
}
