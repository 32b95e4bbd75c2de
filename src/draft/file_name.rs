//! Checks that a file name is valid on every supported system. Filters and fixtures are committed,
//! so a name that only Linux accepts would break checkouts elsewhere.

const FORBIDDEN_CHARACTERS: &str = r#"<>:"/\|?*"#;
const DEVICE_NAMES: [&str; 6] = ["con", "prn", "aux", "nul", "conin$", "conout$"];
/// Each is a device name when one of `DEVICE_NUMBERS` follows it.
const NUMBERED_DEVICE_NAMES: [&str; 2] = ["com", "lpt"];
const DEVICE_NUMBERS: &str = "0123456789¹²³";

/// Why Windows rejects `name` as one component of a path, if it does.
pub fn find_windows_violation(name: &str) -> Option<&'static str> {
    if name.chars().any(|character| character < ' ' || FORBIDDEN_CHARACTERS.contains(character)) {
        Some("has a character that Windows forbids")
    } else if name.ends_with(['.', ' ']) {
        Some("ends in a dot or a space, which Windows removes")
    } else {
        is_device_name(name).then_some("is a reserved device name on Windows")
    }
}

/// Whether a case-insensitive file system treats two different names as one.
pub fn is_case_collision(first: &str, second: &str) -> bool {
    first != second && first.to_lowercase() == second.to_lowercase()
}

/// Windows ignores the extension, and the spaces before it, when it looks for a device name.
fn is_device_name(name: &str) -> bool {
    let stem = name.split('.').next().unwrap_or(name).trim_end_matches(' ').to_lowercase();
    let prefix = stem.strip_suffix(|character| DEVICE_NUMBERS.contains(character));
    DEVICE_NAMES.contains(&stem.as_str())
        || prefix.is_some_and(|prefix| NUMBERED_DEVICE_NAMES.contains(&prefix))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_that_windows_rejects_are_violations() {
        let devices = ["aux", "AUX", "nul.txt", "Con.tar.gz", "prn .md", "com1", "LPT9.x", "com²"];
        let characters = ["a:b", "a?", "a*", "<a", "a>", "a|b", "a\"", "a\\b", "a\tb"];
        for name in devices.into_iter().chain(characters).chain(["name.", "name ", "CONIN$"]) {
            assert!(find_windows_violation(name).is_some(), "{name}");
        }
    }

    #[test]
    fn similar_names_are_accepted() {
        for name in ["auxiliary", "ps-aux", "a.aux", "com", "com10", "lptx", ".gitignore", "a b"] {
            assert_eq!(find_windows_violation(name), None, "{name}");
        }
    }

    #[test]
    fn only_names_that_differ_by_case_collide() {
        assert!(is_case_collision("Makefile", "makefile") && is_case_collision("Ä", "ä"));
        assert!(!is_case_collision("make", "make") && !is_case_collision("make", "cmake"));
    }
}
