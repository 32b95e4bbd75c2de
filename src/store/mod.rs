//! What curt keeps on disk: raw output for `curt show`, and the ledger for `curt gain`.

pub mod fingerprint;
pub mod ledger;
pub mod raw;
pub mod space;

use std::io::{self, Write};
use std::path::Path;

/// Fails unless `path` is a writable file, or its nearest existing ancestor is a writable
/// directory.
pub fn check_writable(path: &Path) -> io::Result<()> {
    match path.ancestors().find(|path| path.exists()).unwrap_or(path) {
        file if file == path && file.is_file() => {
            crate::platform::create_private_options().append(true).open(file).map(drop)
        }
        directory => tempfile::tempfile_in(directory)?.write_all(b"curt"),
    }
}
