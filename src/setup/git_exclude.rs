//! Excludes a personal settings file through the repository's `info/exclude`, which is never
//! committed. git is asked for its path, which differs in worktrees and submodules.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

pub struct GitExclusion {
    exclude_file: PathBuf,
    /// Worktrees share `exclude_file`, so each adds separate lines that name its path.
    lines: String,
}

/// The stdout of git, or `None` if it fails or is not installed.
fn run_git(project: &Path, args: &[&str]) -> Option<String> {
    let output =
        crate::platform::build_command("git".as_ref()).args(args).current_dir(project).output();
    let output = output.ok().filter(|output| output.status.success())?;
    Some(String::from_utf8_lossy(&output.stdout).trim_end().to_owned())
}

/// Fails if git tracks `file`, as no exclusion hides changes to such a file.
pub fn ensure_untracked(project: &Path, file: &str) -> Result<()> {
    ensure!(
        run_git(project, &["ls-files", "--", file]).is_none_or(|tracked| tracked.is_empty()),
        "git tracks {file}, so it would share your set-up. Run `git rm --cached {file}` first, or \
         use --project"
    );
    Ok(())
}

impl GitExclusion {
    /// `file` is relative to `project`. `None` outside a repository.
    pub fn for_file(project: &Path, file: &str) -> Option<Self> {
        project.join(".git").exists().then_some(())?;
        let exclude_file =
            project.join(run_git(project, &["rev-parse", "--git-path", "info/exclude"])?);
        Some(Self {
            exclude_file,
            lines: format!("\n# Added by `curt init --local` in {project:?}\n/{file}\n"),
        })
    }

    /// Adds `lines` if `is_excluded`, and otherwise removes them. Returns whether the file changes.
    pub fn set_excluded(&self, is_excluded: bool, dry_run: bool) -> Result<bool> {
        let edit = || {
            let mut text = match fs::read(&self.exclude_file) {
                Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
                text => text?,
            };
            match memchr::memmem::find(&text, self.lines.as_bytes()) {
                None if is_excluded => text.extend(self.lines.as_bytes()),
                Some(offset) if !is_excluded => {
                    // Keep a newline between an unterminated previous line and any lines added
                    // after curt's.
                    let end = offset + self.lines.len();
                    let needs_newline = text[..offset].last().is_some_and(|&byte| byte != b'\n')
                        && text.get(end).is_some_and(|&byte| byte != b'\n');
                    text.drain(offset + usize::from(needs_newline)..end);
                }
                _ => return Ok(false),
            }
            if !dry_run {
                fs::create_dir_all(self.exclude_file.parent().unwrap_or(&self.exclude_file))?;
                fs::write(&self.exclude_file, text)?;
            }
            std::io::Result::Ok(true)
        };
        edit().with_context(|| self.exclude_file.display().to_string())
    }
}
