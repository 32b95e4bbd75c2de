//! How much of a file system the store may use. Its limits are fractions of the free space, so it
//! shrinks as the disk fills, and is empty before a tool's write can fail.

use std::path::Path;

use crate::platform;

/// Free space that the store never uses.
const RESERVE_BYTES: u64 = 32 << 20;

/// The free bytes above `RESERVE_BYTES` on the file system that has, or would have, `directory`.
/// `u64::MAX` if the file system does not report them.
pub fn get_spare_bytes(directory: &Path) -> u64 {
    let free_bytes = directory.ancestors().find_map(|path| platform::get_free_bytes(path).ok());
    free_bytes.flatten().map_or(u64::MAX, |bytes| bytes.saturating_sub(RESERVE_BYTES))
}

/// The limit on all runs in `directory` together.
pub(super) fn get_store_limit(directory: &Path) -> u64 {
    get_spare_bytes(directory) / 4
}

/// The limit on one copy. It is below the store's limit, so that a copy stops growing well before
/// it is evicted.
pub(super) fn get_copy_limit(directory: &Path) -> u64 {
    get_spare_bytes(directory) / 8
}
