//! Gemini CLI's tool names and user directory.

use std::path::PathBuf;

use crate::platform::get_env_path;

pub const SHELL_TOOL: &str = "run_shell_command";
pub const READ_TOOL: &str = "read_file";

/// `.gemini` in `$GEMINI_CLI_HOME`, or else in the home directory.
pub fn get_user_directory() -> Option<PathBuf> {
    Some(get_env_path("GEMINI_CLI_HOME").or_else(std::env::home_dir)?.join(".gemini"))
}
