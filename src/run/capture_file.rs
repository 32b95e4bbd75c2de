//! The client's capture file, which ends in a preview that curt replaces as the tool runs.
//!
//! Text can be replaced only while curt is the file's sole writer, as another process may append
//! at any moment.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::PathBuf;
use std::time::Duration;

/// `deferred` is written without waiting for the next preview once it exceeds this size.
const MAX_DEFERRED_BYTES: usize = 256 << 10;
/// A stale preview stays if more than this has been written after it.
const MAX_MOVED_BYTES: u64 = 1 << 20;
/// A stale preview is removed only if no other process appends for this long.
const SETTLE_TIME: Duration = Duration::from_millis(30);

pub struct CaptureFile {
    path: PathBuf,
    /// The offset at which final text ends and `preview` starts. Unused once `is_shared`.
    final_length: u64,
    preview: Vec<u8>,
    /// Final text that replaces `preview` together with the next one, so that a reader finds one
    /// or the other at every moment.
    deferred: Vec<u8>,
    /// Whether another process has written to the file.
    is_shared: bool,
    /// Previews that could not be replaced, each with the lowest offset at which it may start.
    stale_previews: Vec<(u64, Vec<u8>)>,
    /// Whether `preview`, or one of `stale_previews`, has a marker.
    has_marker: bool,
    is_mid_line: bool,
}

/// Appends to the capture file, through the descriptor that curt inherited.
pub type AppendFn<'a> = &'a dyn Fn(&[u8]) -> io::Result<()>;

impl CaptureFile {
    pub fn new(path: PathBuf, length: u64) -> Self {
        Self {
            path,
            final_length: length,
            preview: Vec::new(),
            deferred: Vec::new(),
            is_shared: false,
            stale_previews: Vec::new(),
            has_marker: false,
            is_mid_line: false,
        }
    }

    pub fn can_replace_preview(&self) -> bool {
        !self.is_shared
    }

    /// A shared file gets at most one marker, and no other preview.
    pub fn accepts_preview(&self) -> bool {
        !(self.is_shared && self.has_marker)
    }

    pub fn write_final_text(
        &mut self,
        file: &File,
        append: AppendFn,
        text: &[u8],
    ) -> io::Result<()> {
        self.is_mid_line = text.last().map_or(self.is_mid_line, |last| *last != b'\n');
        if self.preview.is_empty() {
            self.final_length += text.len() as u64;
            return append(text);
        }
        self.deferred.extend_from_slice(text);
        if self.deferred.len() > MAX_DEFERRED_BYTES {
            self.show_preview(file, append, b"", "")?;
        }
        Ok(())
    }

    /// Replaces the preview with `text` and `marker`. An error means that final text was lost.
    pub fn show_preview(
        &mut self,
        file: &File,
        append: AppendFn,
        text: &[u8],
        marker: &str,
    ) -> io::Result<()> {
        let length = file.metadata()?.len();
        self.is_shared |= length != self.final_length + self.preview.len() as u64;
        let (old_preview, deferred) =
            (std::mem::take(&mut self.preview), std::mem::take(&mut self.deferred));
        if self.is_shared {
            self.stale_previews
                .extend((!old_preview.is_empty()).then_some((self.final_length, old_preview)));
            append(&deferred)?;
            if !self.has_marker && !marker.is_empty() {
                let line = self.join_preview(b"", marker);
                self.has_marker = append(&line).is_ok();
                self.stale_previews.push((length, line));
            }
            return Ok(());
        }
        let (offset, preview) = (self.final_length, self.join_preview(text, marker));
        self.final_length += deferred.len() as u64;
        self.has_marker = !marker.is_empty();
        if deferred.is_empty() && preview == old_preview
            || self.overwrite_end(offset, &[&deferred[..], &preview].concat()).is_ok()
        {
            self.preview = preview;
            return Ok(());
        }
        // The path cannot be opened, or the disk has no space for the preview.
        file.set_len(offset)?;
        append(&deferred)?;
        if append(&preview).is_ok() {
            self.preview = preview;
            return Ok(());
        }
        self.has_marker = false;
        file.set_len(self.final_length)
    }

    /// Puts `marker` on a line of its own after `text`.
    fn join_preview(&self, text: &[u8], marker: &str) -> Vec<u8> {
        let is_mid_line = text.last().map_or(self.is_mid_line, |last| *last != b'\n');
        let separator = if is_mid_line && !marker.is_empty() { "\n" } else { "" };
        [text, separator.as_bytes(), marker.as_bytes()].concat()
    }

    /// Replaces everything from `offset` on. The inherited descriptor can only append.
    fn overwrite_end(&self, offset: u64, text: &[u8]) -> io::Result<()> {
        let mut file = File::options().write(true).open(&self.path)?;
        file.seek(SeekFrom::Start(offset))?;
        file.write_all(text)?;
        file.set_len(offset + text.len() as u64)
    }

    /// Leaves only final text in the file. An error means that some of it was lost.
    pub fn close(&mut self, file: &File, append: AppendFn) -> io::Result<()> {
        if !self.preview.is_empty() {
            self.show_preview(file, append, b"", "")?;
        }
        // On failure the previews stay, which only repeats some lines.
        let _ = self.remove_stale_previews(file);
        Ok(())
    }

    fn remove_stale_previews(&self, file: &File) -> io::Result<()> {
        let Some(&(start, _)) = self.stale_previews.first() else { return Ok(()) };
        let (mut reader, mut text) = (File::open(&self.path)?, Vec::new());
        reader.seek(SeekFrom::Start(start))?;
        let length = start + reader.take(MAX_MOVED_BYTES).read_to_end(&mut text)? as u64;
        for (offset, preview) in self.stale_previews.iter().rev() {
            let search_start = offset.saturating_sub(start) as usize;
            let match_offset =
                text.get(search_start..).and_then(|rest| memchr::memmem::find(rest, preview));
            if let Some(index) = match_offset {
                text.drain(search_start + index..search_start + index + preview.len());
            }
        }
        std::thread::sleep(SETTLE_TIME);
        if file.metadata()?.len() == length { self.overwrite_end(start, &text) } else { Ok(()) }
    }
}
