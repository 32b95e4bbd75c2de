//! The locations of a host's administrator-managed settings.

use std::path::PathBuf;

use serde_json::Value;

use crate::platform::{self, SYSTEM, System, get_env_path};

/// Overrides all system locations, for tests.
const OVERRIDE_VARIABLE: &str = "CURT_MANAGED_DIR";

/// The directory of a host's managed files, given its path on each system.
pub fn get_directory(linux: &str, macos: &str, windows: &str) -> PathBuf {
    get_env_path(OVERRIDE_VARIABLE).unwrap_or_else(|| match SYSTEM {
        System::Linux => linux.into(),
        System::MacOs => macos.into(),
        System::Windows => windows.into(),
    })
}

/// Reads the system-wide and per-user macOS configuration profiles for `domain`. The error names an
/// unreadable file.
pub fn read_preferences(domain: &str) -> Result<Vec<(PathBuf, Value)>, String> {
    let directory = match get_env_path(OVERRIDE_VARIABLE) {
        Some(root) => root.join("Managed Preferences"),
        None if SYSTEM == System::MacOs => "/Library/Managed Preferences".into(),
        None => return Ok(Vec::new()),
    };
    let user_directory = get_env_path("USER").map(|user| directory.join(user));
    let files = [directory]
        .into_iter()
        .chain(user_directory)
        .map(|directory| directory.join(format!("{domain}.plist")));
    let read = |path: PathBuf| match plist::from_file(&path) {
        Ok(values) => Ok((path, values)),
        Err(error) => Err(format!("{} cannot be read: {error}", path.display())),
    };
    files.filter(|path| path.exists()).map(read).collect()
}

/// Reads the Windows group policy values `name` under `key`.
pub fn read_policies(key: &str, name: &str) -> Vec<String> {
    get_env_path(OVERRIDE_VARIABLE)
        .map_or_else(|| platform::read_registry_policies(key, name), |_| Vec::new())
}
