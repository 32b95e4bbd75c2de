//! The shell code that the client runs before every command.
//!
//! A syntax error in `trap.sh` would fail every call, in bash or zsh. The code there:
//! - removes the verdicts of the 0.2.0 mod from the environment;
//! - defines a function `curt`, so that a marker's `curt show` works whatever PATH and HOME are;
//! - sets the `EXIT` trap for `failure_copy` around any earlier one. `trap -p` fails on a closed
//!   stdout only if there is a trap to print, which avoids a subshell. Bash before 4.2 shows the
//!   trap neither that way nor to a subshell, and needs a file. zsh has a list of exit functions.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use crate::host::HookContext;

pub fn install_trap(context: &HookContext, env_file: &Path) -> io::Result<()> {
    let is_enabled = context.config.after_run && context.config.store;
    let condition = if is_enabled { "\\true" } else { "\\false" };
    let directories = context.format_directories_assignment();
    // One pass, so that a path is never taken for a placeholder.
    let code = include_str!("trap.sh").split('%').map(|segment| match segment {
        "CURT" => &context.binary_path,
        "DIRECTORIES" => &directories,
        "CONDITION" => condition,
        code => code,
    });
    let code = format!("\n{}", code.collect::<String>());
    File::options().append(true).create(true).open(env_file)?.write_all(code.as_bytes())
}
