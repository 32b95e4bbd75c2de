//! Records what the user has trusted. Trust is keyed by content, so it applies to every clone and
//! worktree with the same files.
//!
//! Each record is an empty file in the state directory, named `LOCATION-CONTENT` after the digests
//! of the directory in which trust was granted and of the trusted files. A record of format 1 is
//! named `LOCATION`, and contains `CONTENT`.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Context;
use sha2::{Digest, Sha256};

use crate::{config, platform};

pub fn compute_digest<'a>(parts: impl IntoIterator<Item = &'a [u8]>) -> String {
    let mut hasher = Sha256::new();
    for part in parts {
        hasher.update((part.len() as u64).to_le_bytes());
        hasher.update(part);
    }
    hasher.finalize().iter().map(|byte| format!("{byte:02x}")).collect()
}

struct TrustRecord {
    path: PathBuf,
    location_digest: String,
    content_digest: String,
}

/// All records, and the digest of the current project's location.
pub struct TrustRecords {
    location_digest: String,
    records: Vec<TrustRecord>,
}

fn get_trust_directory() -> Option<PathBuf> {
    Some(config::get_state_directory()?.join("trusted"))
}

impl TrustRecord {
    fn read(entry: fs::DirEntry) -> Option<Self> {
        let (path, name) = (entry.path(), entry.file_name().into_string().ok()?);
        let (location_digest, content_digest) = match name.split_once('-') {
            Some((location_digest, content_digest)) => {
                (location_digest.to_owned(), content_digest.to_owned())
            }
            None => (name, fs::read_to_string(&path).ok()?),
        };
        Some(Self { path, location_digest, content_digest })
    }
}

impl TrustRecords {
    pub fn load(location: &Path) -> Self {
        let entries = get_trust_directory()
            .and_then(|directory| fs::read_dir(directory).ok())
            .into_iter()
            .flatten();
        Self {
            location_digest: compute_digest([location.as_os_str().as_encoded_bytes()]),
            records: entries.flatten().filter_map(TrustRecord::read).collect(),
        }
    }

    pub fn contains(&self, content_digest: &str) -> bool {
        self.records.iter().any(|record| record.content_digest == content_digest)
    }

    pub fn add(&self, content_digest: &str) -> anyhow::Result<()> {
        let directory =
            get_trust_directory().context("no home directory to record the trust in")?;
        let path = directory.join(format!("{}-{content_digest}", self.location_digest));
        let written =
            platform::create_private_directory(&directory).and_then(|()| fs::write(&path, ""));
        written.with_context(|| path.display().to_string())
    }

    /// Deletes the records for `content_digests` and for all contents that were trusted in this
    /// project. Returns whether there were any.
    pub fn remove(&self, content_digests: &[String]) -> anyhow::Result<bool> {
        let local_records =
            self.records.iter().filter(|record| record.location_digest == self.location_digest);
        let content_digests: Vec<_> =
            local_records.map(|record| &record.content_digest).chain(content_digests).collect();
        let mut has_removed = false;
        for record in
            self.records.iter().filter(|record| content_digests.contains(&&record.content_digest))
        {
            fs::remove_file(&record.path).with_context(|| record.path.display().to_string())?;
            has_removed = true;
        }
        Ok(has_removed)
    }
}
