//! Tests that files stored by version 0.1.0 are still readable. `first-release/` contains the
//! config directory, state directory and project that its binary wrote, and its report on them.

use serde_json::Value;

use crate::{TestEnvironment, get_repository_root};

fn read_fixture(name: &str) -> String {
    std::fs::read_to_string(get_repository_root().join("tests/process/first-release").join(name))
        .unwrap()
}

fn create_upgraded_environment() -> TestEnvironment {
    let environment = TestEnvironment::new();
    let fixture_root = get_repository_root().join("tests/process/first-release");
    // Rewrite each file to reset its modification time, because stored runs expire by age.
    for entry in walkdir::WalkDir::new(&fixture_root).into_iter().flatten() {
        let path = entry.path().strip_prefix(&fixture_root).unwrap().to_str().unwrap();
        let path_mappings = [
            ("config/", "home/.config/curt"),
            ("state/", "home/.local/state/curt"),
            ("project/", "work/.curt"),
        ];
        let destination = path_mappings.iter().find_map(|(prefix, destination)| {
            Some(format!("{destination}/{}", path.strip_prefix(prefix)?))
        });
        if let Some(destination) = destination.filter(|_| entry.file_type().is_file()) {
            environment.write_file(&destination, std::fs::read(entry.path()).unwrap());
        }
    }
    environment.get_stdout("chmod -R go= ~/.local/state");
    environment
}

#[test]
fn config_filters_and_trust_records_from_the_first_release_apply() {
    let environment = create_upgraded_environment();
    assert!(
        environment
            .get_stdout("curt explain 'git log'")
            .contains("has `git log` in `exclude_commands`")
    );
    let test_output =
        environment.get_stdout("curt filters list >/dev/null && curt filters test --show");
    assert!(
        test_output.contains("Deployed build 17 to staging\n[curt: 40 lines hidden"),
        "{test_output}"
    );
    let shortened =
        environment.get_stdout("seq -f 'step %g passed' 40 | curt filter --command check");
    assert!(shortened.starts_with("40 steps passed\n"), "{shortened}");
}

#[test]
fn a_run_stored_by_the_first_release_is_recalled_exactly() {
    let environment = create_upgraded_environment();
    let list = environment.get_stdout("curt show --list --all");
    let row = list.lines().find(|row| row.contains("deploy-push")).unwrap();
    let output = read_fixture("config/fixtures/deploy-push/sample/output.txt");
    assert_eq!(environment.get_stdout(&format!("curt show {}", &row[..5])), output);
}

#[test]
fn a_ledger_from_the_first_release_gives_the_same_totals() {
    let parse_json = |text: &str| serde_json::from_str::<Value>(text).unwrap();
    let (expected, actual) = (
        parse_json(&read_fixture("gain.json")),
        parse_json(&create_upgraded_environment().get_stdout("curt gain --format json")),
    );
    assert_eq!((&expected["total"]["runs"], &expected["total"]["recalls"]), (&2.into(), &1.into()));
    assert_eq!(
        (&actual["total"], &actual["by_filter"]),
        (&expected["total"], &expected["by_filter"])
    );
}
