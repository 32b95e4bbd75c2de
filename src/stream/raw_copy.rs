//! The raw side of a stream: kept in memory while it is short, and stored once a marker needs it.

use std::io::Write;
use std::path::Path;

use crate::config::Config;
use crate::engine::Loss;
use crate::store::ledger::Consumer;
use crate::store::raw::RunWriter;

/// Raw bytes that are held before they go to the store, needed or not.
const MAX_UNSAVED_BYTES: usize = 2 << 20;

pub struct RawCopy<'a> {
    state: CopyState<'a>,
    /// Whether a marker has the id. Otherwise the stored file is deleted on drop.
    is_published: bool,
}

/// The line that says what is hidden.
pub struct Marker {
    /// `None` if the copy was evicted.
    pub id: Option<String>,
    pub text: String,
}

enum CopyState<'a> {
    /// For replays: as if everything were stored.
    Simulated,
    Unsaved {
        config: &'a Config,
        project: &'a Path,
        host: Option<&'static str>,
        bytes: Vec<u8>,
    },
    Saved {
        config: &'a Config,
        copy: RunWriter,
        has_write_error: bool,
    },
    /// The copy was stored, and has been deleted since.
    Evicted,
    Unavailable,
}

impl<'a> RawCopy<'a> {
    pub fn new(config: &'a Config, project: &'a Path, reader: Consumer) -> Self {
        let host = Some(reader.host).filter(|host| !host.is_empty());
        let state = CopyState::Unsaved { config, project, host, bytes: Vec::new() };
        Self {
            state: if config.keeps_output() { state } else { CopyState::Unavailable },
            is_published: false,
        }
    }

    pub fn simulated() -> Self {
        Self { state: CopyState::Simulated, is_published: false }
    }

    pub fn is_available(&self) -> bool {
        !matches!(
            self.state,
            CopyState::Unavailable
                | CopyState::Evicted
                | CopyState::Saved { has_write_error: true, .. }
        )
    }

    pub fn append_bytes(&mut self, bytes_read: &[u8], filter: Option<&str>) {
        match &mut self.state {
            CopyState::Unsaved { bytes, .. } => {
                bytes.extend_from_slice(bytes_read);
                if bytes.len() > MAX_UNSAVED_BYTES {
                    self.persist(filter);
                }
            }
            CopyState::Saved { copy, has_write_error, .. } => {
                *has_write_error = *has_write_error || copy.write_all(bytes_read).is_err()
            }
            CopyState::Simulated | CopyState::Evicted | CopyState::Unavailable => {}
        }
    }

    /// Stores all that has come. Content may be hidden only after this has returned true.
    pub fn persist(&mut self, filter: Option<&str>) -> bool {
        if let CopyState::Unsaved { config, project, host, bytes } = &self.state {
            let saved =
                RunWriter::create_for_host(config, project, filter, *host).and_then(|mut copy| {
                    copy.write_all(bytes).inspect_err(|_| copy.discard()).ok()?;
                    Some(CopyState::Saved { config, copy, has_write_error: false })
                });
            self.state = saved.unwrap_or(CopyState::Unavailable);
        }
        self.is_available()
    }

    /// Notices that the stored file has been deleted, after which nothing more may be hidden.
    pub fn detect_eviction(&mut self) {
        if matches!(&self.state, CopyState::Saved { copy, .. } if !copy.is_stored()) {
            self.state = CopyState::Evicted;
        }
    }

    /// From now on nothing is stored, although `persist` answers as before.
    pub(super) fn detach_from_store(&mut self) {
        self.state =
            if self.is_available() { CopyState::Simulated } else { CopyState::Unavailable };
    }

    /// Stores all that has come, and returns the marker for a preview that leaves out `loss`.
    /// `None` if there is nowhere to store.
    pub fn publish(&mut self, loss: Loss, filter: Option<&str>) -> Option<Marker> {
        self.is_published |= self.persist(filter);
        let caveat = match &self.state {
            CopyState::Saved { copy, .. } => copy.describe_partial_content(),
            _ => None,
        };
        self.build_marker(loss, "still running; ", caveat)
    }

    /// Completes the copy and returns the marker for `loss`, if anything is left out.
    pub fn close(&mut self, loss: Loss) -> Option<Marker> {
        self.is_published |= loss.needs_marker();
        let caveat = match &mut self.state {
            CopyState::Saved { config, copy, has_write_error: false } if self.is_published => {
                copy.finish(config)
            }
            _ => None,
        };
        self.build_marker(loss, "", caveat)
    }

    /// `caveat` says what an intact copy lacks.
    fn build_marker(&mut self, loss: Loss, prefix: &str, caveat: Option<String>) -> Option<Marker> {
        loss.needs_marker().then_some(())?;
        self.detect_eviction();
        let (id, caveat) = match &self.state {
            CopyState::Saved { copy, has_write_error: true, .. } => {
                (Some(copy.id.clone()), Some("has only the start".into()))
            }
            CopyState::Saved { copy, .. } => (Some(copy.id.clone()), caveat),
            CopyState::Simulated => (Some("kvtmr".to_owned()), None),
            CopyState::Evicted => (None, None),
            CopyState::Unsaved { .. } | CopyState::Unavailable => return None,
        };
        let (count, description) = match loss.hides_content {
            true => (loss.hidden_count, "hidden"),
            false => (loss.shortened_count, "shortened"),
        };
        let lines = if count == 1 { "line" } else { "lines" };
        let caveat = caveat.map(|caveat| format!(" {caveat}")).unwrap_or_default();
        let recall = match &id {
            Some(id) => format!("curt show {id}{caveat}"),
            None => "the stored copy was deleted".to_owned(),
        };
        Some(Marker {
            id,
            text: format!("[curt: {prefix}{count} {lines} {description}; {recall}]\n"),
        })
    }
}

impl Drop for RawCopy<'_> {
    fn drop(&mut self) {
        if let (CopyState::Saved { copy, .. }, false) = (&self.state, self.is_published) {
            copy.discard();
        }
    }
}
