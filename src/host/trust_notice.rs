//! Notifies the user, and not the model, that a project's files are not trusted.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::value::{RawValue, to_raw_value};

use crate::config::find_project_root;
use crate::project::files::ProjectFiles;

/// The field of a hook's response that hosts show to the user.
const MESSAGE_FIELD: &str = "systemMessage";

/// Adds the trust notice for the project at `cwd` to `response`, unless it was shown before.
pub fn add_trust_notice(response: Option<String>, cwd: &Path) -> Option<String> {
    let Some(mut notice) = ProjectFiles::read(find_project_root(cwd)).take_notice() else {
        return response;
    };
    let mut fields: BTreeMap<&str, &RawValue> =
        serde_json::from_str(response.as_deref().unwrap_or("{}")).ok()?;
    if let Some(existing_message) = fields.get(MESSAGE_FIELD) {
        notice = serde_json::from_str::<String>(existing_message.get()).ok()? + "\n" + &notice;
    }
    let notice = to_raw_value(&notice).ok()?;
    fields.insert(MESSAGE_FIELD, &notice);
    serde_json::to_string(&fields).ok()
}

/// As `add_trust_notice`, for a host that starts its hooks in the project.
pub fn add_trust_notice_for_cwd(response: Option<String>) -> Option<String> {
    add_trust_notice(response, &std::env::current_dir().unwrap_or_default())
}
