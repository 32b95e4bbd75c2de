//! The pipe or file that a tool writes to. The tool gets the same kind of descriptor as without
//! curt, because programs treat the kinds differently. For example, Node writes to a file
//! synchronously, but queues writes to a pipe and drops the queue on `process.exit`.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek, SeekFrom};
use std::time::Duration;

use crate::platform;

/// How many of the bytes last read are read again, to notice that the file was overwritten.
const OVERLAP_BYTES: usize = 64;
/// The storage of what has been read is freed after this many bytes.
const RELEASE_INTERVAL_BYTES: u64 = 4 << 20;
/// A spool file on disk could make the tool's writes fail, so it needs this much free space.
const MIN_FREE_DISK_BYTES: u64 = 1 << 30;

pub enum ToolSource {
    Pipe(File),
    File(Spool),
}

/// An anonymous file, read as it grows. It is in memory if the system supports that, so that a full
/// disk cannot affect the tool.
pub struct Spool {
    file: File,
    is_in_memory: bool,
    position: u64,
    last_bytes: Vec<u8>,
    released_bytes: u64,
}

impl ToolSource {
    /// A pipe, and the end that the tool gets.
    pub fn create_pipe() -> io::Result<(Self, File)> {
        let (reader, writer) = platform::create_pipe()?;
        Ok((Self::Pipe(reader), writer))
    }

    /// A file, and the descriptor that the tool gets.
    pub fn create_file() -> io::Result<(Self, File)> {
        let memory_file = platform::create_memory_file();
        let is_in_memory = memory_file.is_some();
        let (file, writer) = memory_file.map_or_else(create_disk_file, Ok)?;
        let spool =
            Spool { file, is_in_memory, position: 0, last_bytes: vec![], released_bytes: 0 };
        Ok((Self::File(spool), writer))
    }

    pub fn as_memory_file(&self) -> Option<&File> {
        match self {
            Self::File(spool) if spool.is_in_memory => Some(&spool.file),
            _ => None,
        }
    }

    /// Stops reading because the output cannot be written, and makes the tool's writes fail too.
    pub fn abort(self) {
        if let Some(file) = self.as_memory_file() {
            platform::reject_writes(file);
            platform::deallocate_prefix(file, file.metadata().map_or(0, |metadata| metadata.len()));
        }
    }

    pub fn as_pipe(&self) -> Option<&File> {
        match self {
            Self::Pipe(pipe) => Some(pipe),
            Self::File(_) => None,
        }
    }

    /// The new bytes, which may be none, or `None` at end of input. A pipe must be readable.
    pub fn read<'a>(&mut self, buffer: &'a mut [u8]) -> Option<&'a [u8]> {
        let read_result = match self {
            Self::Pipe(pipe) => pipe.read(buffer).map(|count| {
                if count == 64 << 10 {
                    platform::set_pipe_capacity(pipe, 4 * buffer.len());
                }
                (count > 0).then_some(0..count)
            }),
            Self::File(spool) => spool.read(buffer).map(Some),
        };
        match read_result {
            Ok(range) => range.map(|range| &buffer[range]),
            Err(error) => matches!(error.kind(), ErrorKind::Interrupted | ErrorKind::WouldBlock)
                .then_some(&[]),
        }
    }

    /// How long to wait after the tool's exit for output from its remaining child processes, such
    /// as the `tee` in `exec > >(tee log)`.
    pub fn get_grace_period(&self) -> Duration {
        Duration::from_millis(match self {
            Self::Pipe(_) => 30,
            Self::File(spool) => match platform::has_writer(&spool.file) {
                Some(true) => 250,
                Some(false) => 0,
                // A longer wait would delay every run.
                None => 3,
            },
        })
    }

    /// The number of bytes available to read.
    pub fn count_unread_bytes(&self) -> u64 {
        match self {
            Self::Pipe(pipe) => platform::count_unread_bytes(pipe),
            Self::File(spool) => {
                spool.file.metadata().map_or(0, |file| file.len().saturating_sub(spool.position))
            }
        }
    }
}

/// As `platform::create_memory_file`, in the temporary directory.
fn create_disk_file() -> io::Result<(File, File)> {
    let free_bytes = platform::get_free_bytes(&std::env::temp_dir())?;
    if free_bytes.is_some_and(|bytes| bytes < MIN_FREE_DISK_BYTES) {
        return Err(ErrorKind::StorageFull.into());
    }
    let temporary_file = tempfile::Builder::new().prefix("curt-").tempfile()?;
    Ok((File::open(temporary_file.path())?, platform::open_for_tool(temporary_file.path())?))
}

impl Spool {
    /// Returns the range of the new bytes in `buffer`.
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<std::ops::Range<usize>> {
        let overlap_length = self.last_bytes.len();
        self.file.seek(SeekFrom::Start(self.position - overlap_length as u64))?;
        let count = self.file.read(buffer)?;
        // `echo text > /dev/stderr` reopens and truncates the file.
        if !buffer[..count].starts_with(&self.last_bytes) {
            (self.position, self.released_bytes) = (0, 0);
            self.last_bytes.clear();
            return self.read(buffer);
        }
        self.position += (count - overlap_length) as u64;
        buffer[count.saturating_sub(OVERLAP_BYTES)..count].clone_into(&mut self.last_bytes);
        if self.position - self.released_bytes > RELEASE_INTERVAL_BYTES {
            self.released_bytes = self.position - OVERLAP_BYTES as u64;
            platform::deallocate_prefix(&self.file, self.released_bytes);
        }
        Ok(overlap_length..count)
    }
}
