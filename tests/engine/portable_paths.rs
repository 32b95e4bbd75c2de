//! Every path of the repository can be checked out on Windows and on a case-insensitive file system.

use std::path::Path;

use curt::draft::file_name::{find_windows_violation, is_case_collision};

/// Directories that tools generate. The list is fixed because a packaged crate has no git data.
const GENERATED_DIRECTORIES: [&str; 7] = [
    ".git",
    "target",
    "node_modules",
    ".mypy_cache",
    ".ruff_cache",
    ".ci/fuzz/corpus",
    ".ci/fuzz/artifacts",
];

/// One message for each violation in or under `directory`.
fn list_violations(directory: &Path) -> Vec<String> {
    let entries: Vec<_> = std::fs::read_dir(directory).unwrap().map(Result::unwrap).collect();
    let names: Vec<_> = entries.iter().map(|entry| entry.file_name().into_string()).collect();
    let mut violations = Vec::new();
    for (entry, name) in entries.iter().zip(&names) {
        let path = entry.path();
        let reason = match name {
            Err(_) => Some("is not UTF-8"),
            Ok(name) if names.iter().flatten().any(|other| is_case_collision(name, other)) => {
                Some("differs from another name only by case")
            }
            Ok(name) => find_windows_violation(name),
        };
        violations.extend(reason.map(|reason| format!("{} {reason}", path.display())));
        let is_generated = GENERATED_DIRECTORIES.iter().any(|name| path.ends_with(name));
        if entry.file_type().unwrap().is_dir() && !is_generated {
            violations.extend(list_violations(&path));
        }
    }
    violations
}

#[test]
fn every_path_of_the_repository_is_portable() {
    assert_eq!(list_violations(Path::new(env!("CARGO_MANIFEST_DIR"))), [""; 0]);
}

/// The other systems cannot create these names.
#[cfg(target_os = "linux")]
#[test]
fn violations_are_found_in_nested_directories() {
    let root = tempfile::tempdir().unwrap();
    for path in ["fixtures/ps/aux", "docs/Guide", "docs/guide", "src/host", "target/nul"] {
        std::fs::create_dir_all(root.path().join(path)).unwrap();
    }
    let mut violations = list_violations(root.path());
    violations.sort();
    let expected = [
        "docs/Guide differs from another name only by case",
        "docs/guide differs from another name only by case",
        "fixtures/ps/aux is a reserved device name on Windows",
    ];
    assert_eq!(violations, expected.map(|text| format!("{}/{text}", root.path().display())));
}
