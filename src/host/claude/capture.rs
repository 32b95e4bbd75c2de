//! The file in which Claude Code collects a call's output. The shell's stdout and stderr are
//! `<session>/tasks/<id>.output`, opened for appending. That is not documented, so it is checked.

use std::fs::File;
use std::path::PathBuf;

/// The path of `file`, if it is the capture file.
pub fn find_path(file: &File) -> Option<PathBuf> {
    let path = crate::platform::get_append_path(file)?;
    (path.extension()? == "output" && path.parent()?.ends_with("tasks")).then_some(path)
}

/// The id of the session whose shell started this process, or an empty string.
pub fn get_session_id() -> String {
    std::env::var("CLAUDE_CODE_SESSION_ID").unwrap_or_default()
}
