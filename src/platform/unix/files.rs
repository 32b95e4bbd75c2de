//! File ownership, permissions, locks and free space.

use std::fs::{self, DirBuilder, File, Metadata, OpenOptions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

/// Distinguishes this user's directories from others' in a shared temporary directory.
pub fn get_user_id() -> String {
    rustix::process::getuid().as_raw().to_string()
}

/// Creates the directory and its missing parents with mode 0700.
pub fn create_private_directory(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// Whether `path` is a directory that this user owns, and not a symlink. In a shared temporary
/// directory, another user may have created it first.
pub fn is_owned_directory(path: &Path) -> bool {
    let is_owned = |metadata: Metadata| {
        metadata.uid() == rustix::process::geteuid().as_raw() && metadata.is_dir()
    };
    fs::symlink_metadata(path).is_ok_and(is_owned)
}

/// Options that create files with mode 0600, and do not block if the path is a FIFO.
pub fn create_private_options() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.mode(0o600).custom_flags(libc::O_NONBLOCK);
    options
}

/// Gives `file` the owner in `original`. This is permitted, and needed, only for root.
pub fn copy_owner(file: &File, original: &Metadata) {
    let _ = std::os::unix::fs::fchown(file, Some(original.uid()), Some(original.gid()));
}

/// The executable that a shell would run for `path`, if there is one.
pub fn find_executable(path: PathBuf) -> Option<PathBuf> {
    (rustix::fs::access(&path, rustix::fs::Access::EXEC_OK).is_ok() && path.is_file())
        .then_some(path)
}

/// Writes an executable script.
pub fn write_script(path: &Path, text: &str) -> io::Result<()> {
    let mut file = File::options().write(true).create_new(true).mode(0o700).open(path)?;
    io::Write::write_all(&mut file, text.as_bytes())
}

/// Reads policy values from the registry, which only Windows has.
pub fn read_registry_policies(_key: &str, _name: &str) -> Vec<String> {
    Vec::new()
}

/// The bytes that an unprivileged user can still write to the file system of `path`. `None` if it
/// reports no size, as ramfs does.
pub fn get_free_bytes(path: &Path) -> io::Result<Option<u64>> {
    let status = rustix::fs::statvfs(path)?;
    Ok((status.f_blocks > 0).then(|| status.f_bavail.saturating_mul(status.f_frsize)))
}

/// Opens `path` for a tool's output, with a shared lock. Every process that inherits the descriptor
/// holds the lock, so it is released when the last of them exits.
pub fn open_for_tool(path: &Path) -> io::Result<File> {
    File::options().append(true).open(path).inspect(|file| _ = file.lock_shared())
}

/// Whether any process still holds the descriptor from `open_for_tool`. `None` if locks are
/// unsupported.
pub fn has_writer(file: &File) -> Option<bool> {
    match file.try_lock() {
        Ok(()) => Some(false),
        Err(std::fs::TryLockError::WouldBlock) => Some(true),
        Err(_) => None,
    }
}
