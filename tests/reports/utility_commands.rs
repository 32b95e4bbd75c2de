//! Tests of `curt erase`, shell completions and the man page.

use std::process::Command;

use crate::environment::{LEDGER_PATH, TestEnvironment};

const STORED_RUN_PATH: &str = ".local/state/curt/runs/k3f9";
const CONFIG_PATH: &str = ".config/curt/config.toml";

#[test]
fn erase_deletes_only_stored_data() {
    let environment = TestEnvironment::new();
    let paths = [STORED_RUN_PATH, LEDGER_PATH, CONFIG_PATH, ".local/state/other/file"]
        .map(|path| environment.write_file(path, ""));
    let run_and_check_paths = |args: &[&str]| {
        environment.get_stdout(args);
        paths.each_ref().map(|path| path.exists())
    };
    assert_eq!(run_and_check_paths(&["erase", "--dry-run"]), [true, true, true, true]);
    assert_eq!(run_and_check_paths(&["erase", "--output"]), [false, true, true, true]);
    assert_eq!(run_and_check_paths(&["erase"]), [false, false, true, true]);
    assert_eq!(environment.get_stdout(&["erase"]), "Nothing is stored.\n");
}

#[test]
fn erase_follows_a_symlinked_state_directory_and_keeps_unrelated_files() {
    let environment = TestEnvironment::new();
    let unrelated_file = environment.write_file("disk/photos.txt", "");
    environment.write_file(".local/state/other", "");
    std::os::unix::fs::symlink(
        environment.home.join("disk"),
        environment.home.join(".local/state/curt"),
    )
    .unwrap();
    environment.write_file(STORED_RUN_PATH, "");
    environment.write_file(LEDGER_PATH, "");
    environment.get_stdout(&["erase"]);
    let remaining_paths =
        std::fs::read_dir(environment.home.join("disk")).unwrap().map(|file| file.unwrap().path());
    assert_eq!(remaining_paths.collect::<Vec<_>>(), [unrelated_file]);
}

#[test]
fn bash_completes_subcommands_and_their_options() {
    let script = TestEnvironment::new().get_stdout(&["completions", "bash"]);
    let get_completions = |words: &str| {
        let completion_script = format!(
            "{script}\nCOMP_WORDS=(curt {words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
            _curt curt \"${{COMP_WORDS[COMP_CWORD]}}\" \"${{COMP_WORDS[COMP_CWORD-1]}}\"
            echo \"${{COMPREPLY[@]}}\""
        );
        String::from_utf8(
            Command::new("bash").args(["-c", &completion_script]).output().unwrap().stdout,
        )
        .unwrap()
    };
    assert_eq!(get_completions("disc"), "discover\n");
    assert_eq!(get_completions("gain --format j"), "json\n");
    assert_eq!(get_completions("fini"), "\n");
}

#[test]
fn zsh_and_fish_get_their_own_scripts() {
    let environment = TestEnvironment::new();
    assert!(environment.get_stdout(&["completions", "zsh"]).starts_with("#compdef curt"));
    assert!(environment.get_stdout(&["completions", "fish"]).contains("-l since"));
}

#[test]
fn the_man_page_covers_every_subcommand() {
    let environment = TestEnvironment::new();
    let (page, help) = (environment.get_stdout(&["man"]), environment.get_stdout(&["--help"]));
    let command_lines =
        help.split_once("Commands:\n").unwrap().1.lines().take_while(|line| !line.is_empty());
    let names: Vec<_> = command_lines.filter_map(|line| line.split_whitespace().next()).collect();
    assert!(names.contains(&"gain"));
    for name in names.into_iter().filter(|name| *name != "help") {
        assert!(page.contains(&format!(".SS \"curt {name}")), "{name}");
    }
    assert!(page.contains(r"\-\-since"));
}
