//! curt's stdout or stderr, as the destination of shortened text.

use std::cell::{Cell, RefCell};
use std::fs::File;
use std::io::{self, ErrorKind, Write};

use super::capture_file::CaptureFile;
use crate::host::claude::{self, capture};
use crate::limits::Limits;
use crate::platform::{self, FileKind};
use crate::store::fingerprint::Fingerprint;
use crate::store::ledger::Consumer;
use crate::store::raw;

#[derive(Clone, Copy, PartialEq)]
pub enum OutputKind {
    /// The file in which Claude Code collects the call's output.
    Capture,
    File,
    /// A pipe, a socket or a terminal.
    Stream,
    /// A device such as `/dev/null`, which has no reader.
    Device,
}

/// An output stream. `Write` is implemented for a shared reference, so that the runner can add a
/// preview between the writes of the engine.
pub struct Output {
    pub kind: OutputKind,
    file: File,
    /// Present for `OutputKind::Capture`.
    capture: Option<RefCell<CaptureFile>>,
    /// The bytes of final text so far.
    written_bytes: Cell<u64>,
    fingerprint: RefCell<Fingerprint>,
    /// A write error other than a broken pipe.
    error: Cell<Option<io::Error>>,
}

impl Output {
    pub fn stdout() -> io::Result<Self> {
        Self::new(platform::duplicate_stream(io::stdout())?)
    }

    pub fn stderr() -> io::Result<Self> {
        Self::new(platform::duplicate_stream(io::stderr())?)
    }

    fn new(file: File) -> io::Result<Self> {
        let file_kind = platform::get_file_kind(&file)?;
        let path = (file_kind == FileKind::Regular).then(|| capture::find_path(&file)).flatten();
        let kind = match file_kind {
            FileKind::Regular if path.is_some() => OutputKind::Capture,
            FileKind::Regular => OutputKind::File,
            FileKind::Stream => OutputKind::Stream,
            FileKind::Device => OutputKind::Device,
        };
        let capture = match path {
            Some(path) => Some(CaptureFile::new(path, file.metadata()?.len()).into()),
            None => None,
        };
        let (written_bytes, fingerprint, error) = Default::default();
        Ok(Self { kind, file, capture, written_bytes, fingerprint, error })
    }

    /// The consumer of this output, and the limits that a tool's output is fitted to.
    pub fn get_consumer(&self) -> (Consumer, Limits) {
        match self.kind {
            OutputKind::Capture => claude::get_run_consumer(),
            _ => (Consumer::UNKNOWN, Limits::NO_HOST),
        }
    }

    pub fn written_bytes(&self) -> u64 {
        self.written_bytes.get()
    }

    pub fn is_reader_closed(&self) -> bool {
        self.kind == OutputKind::Stream && platform::is_reader_closed(&self.file)
    }

    pub fn accepts_preview(&self) -> bool {
        self.capture.as_ref().is_some_and(|capture| capture.borrow().accepts_preview())
    }

    pub fn can_replace_preview(&self) -> bool {
        self.capture.as_ref().is_some_and(|capture| capture.borrow().can_replace_preview())
    }

    /// Shows `text` and `marker` after the final text in the capture file, until the next preview
    /// or `close`.
    pub fn show_preview(&self, text: &[u8], marker: &str) {
        if let Some(capture) = &self.capture {
            let append = |bytes: &[u8]| self.append(bytes);
            let result = capture.borrow_mut().show_preview(&self.file, &append, text, marker);
            result.unwrap_or_else(|error| self.record_error(&error));
        }
    }

    /// Writes all of `bytes`. On a full disk it evicts stored output and retries once.
    fn append(&self, mut bytes: &[u8]) -> io::Result<()> {
        let mut has_evicted = false;
        while !bytes.is_empty() {
            match platform::write_blocking(&self.file, bytes) {
                Ok(0) => return Err(ErrorKind::WriteZero.into()),
                Ok(count) => bytes = &bytes[count..],
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) if error.kind() == ErrorKind::StorageFull && !has_evicted => {
                    raw::reclaim_space();
                    has_evicted = true;
                }
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    fn record_error(&self, error: &io::Error) {
        if error.kind() != ErrorKind::BrokenPipe {
            self.error.set(Some(io::Error::new(error.kind(), error.to_string())));
        }
    }

    /// Ends the output, whose input had `raw_bytes`. An error means that some output was lost.
    pub fn close(&self, raw_bytes: u64) -> io::Result<()> {
        if let Some(capture) = &self.capture {
            capture.borrow_mut().close(&self.file, &|bytes| self.append(bytes))?;
            let removed_bytes = raw_bytes.saturating_sub(self.written_bytes.get());
            self.fingerprint.take().save(&capture::get_session_id(), removed_bytes as usize);
        }
        self.error.take().map_or(Ok(()), Err)
    }
}

impl Write for &Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let append = |bytes: &[u8]| self.append(bytes);
        let result = match &self.capture {
            Some(capture) => {
                self.fingerprint.borrow_mut().feed(bytes);
                capture.borrow_mut().write_final_text(&self.file, &append, bytes)
            }
            None => append(bytes),
        };
        result.inspect_err(|error| self.record_error(error))?;
        self.written_bytes.set(self.written_bytes.get() + bytes.len() as u64);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
