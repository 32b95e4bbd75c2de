//! Pipes, files and standard streams for output.

use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::os::windows::io::{AsHandle, AsRawHandle, FromRawHandle};
use std::path::PathBuf;
use std::ptr::{null, null_mut};
use std::time::{Duration, Instant};

use windows_sys::Win32::Foundation::CompareObjectHandles;
use windows_sys::Win32::Storage::FileSystem::{FILE_TYPE_DISK, FILE_TYPE_PIPE, GetFileType};
use windows_sys::Win32::System::Pipes::{CreatePipe, PeekNamedPipe};

use super::signals::SignalForwarder;
use crate::platform::FileKind;

/// An anonymous pipe cannot be waited on, so an idle one is polled at this interval.
const MAX_POLL_INTERVAL: Duration = Duration::from_millis(20);
/// Large enough that a tool does not block between two polls.
const PIPE_BYTES: u32 = 1 << 20;

pub fn duplicate_stream(stream: impl AsHandle) -> io::Result<File> {
    stream.as_handle().try_clone_to_owned().map(File::from)
}

pub fn get_file_kind(file: &File) -> io::Result<FileKind> {
    // SAFETY: the handle is open.
    Ok(match unsafe { GetFileType(file.as_raw_handle()) } {
        FILE_TYPE_DISK => FileKind::Regular,
        kind if kind == FILE_TYPE_PIPE || file.is_terminal() => FileKind::Stream,
        _ => FileKind::Device,
    })
}

/// No line is rewritten on Windows, so there is no capture file to recognise.
pub fn get_append_path(_file: &File) -> Option<PathBuf> {
    None
}

pub fn is_stdout_same_as_stderr() -> bool {
    let (out, err) = (io::stdout(), io::stderr());
    // SAFETY: the call only compares.
    (out.is_terminal() && err.is_terminal())
        || unsafe { CompareObjectHandles(out.as_raw_handle(), err.as_raw_handle()) != 0 }
}

/// A console reads bytes in its code page, so UTF-8 goes there through `std`, which converts it.
pub fn write_blocking(mut file: &File, bytes: &[u8]) -> io::Result<usize> {
    let text = file.is_terminal().then(|| bytes.utf8_chunks().next()).flatten();
    match text.map(|text| text.valid().as_bytes()).filter(|text| !text.is_empty()) {
        Some(text) if io::stderr().is_terminal() => io::stderr().write(text),
        Some(text) => io::stdout().write(text).inspect(|_| _ = io::stdout().flush()),
        None => file.write(bytes),
    }
}

/// A closed reader is noticed only by the next write here.
pub fn is_reader_closed(_file: &File) -> bool {
    false
}

pub fn create_pipe() -> io::Result<(File, File)> {
    let (mut reader, mut writer) = (null_mut(), null_mut());
    // SAFETY: on success both are new handles, which nothing else owns.
    unsafe {
        match CreatePipe(&mut reader, &mut writer, null(), PIPE_BYTES) {
            0 => Err(io::Error::last_os_error()),
            _ => Ok((File::from_raw_handle(reader), File::from_raw_handle(writer))),
        }
    }
}

/// The number of unread bytes. `None` if `pipe` is closed or is not a pipe.
fn peek_pipe(pipe: &File) -> Option<u32> {
    let mut count = 0;
    // SAFETY: the handle is open, and only the count is asked for.
    let status = unsafe {
        PeekNamedPipe(pipe.as_raw_handle(), null_mut(), 0, null_mut(), &mut count, null_mut())
    };
    (status != 0).then_some(count)
}

pub fn count_unread_bytes(pipe: &File) -> u64 {
    peek_pipe(pipe).unwrap_or(0).into()
}

pub fn poll_pipes(
    pipes: &[&File],
    signals: Option<&SignalForwarder>,
    timeout: Option<Duration>,
) -> Vec<bool> {
    let (start, mut has_event) = (Instant::now(), false);
    loop {
        let ready: Vec<_> = pipes.iter().map(|pipe| peek_pipe(pipe) != Some(0)).collect();
        let elapsed = start.elapsed();
        if has_event || ready.contains(&true) || timeout.is_some_and(|timeout| elapsed >= timeout) {
            return ready;
        }
        // Rounded down to milliseconds, so that continuous output is polled without delay.
        let interval = Duration::from_millis(elapsed.min(MAX_POLL_INTERVAL).as_millis() as u64);
        match signals {
            Some(signals) => has_event = signals.wait_for_event(interval),
            None => std::thread::sleep(interval),
        }
    }
}

/// A daemon's next write fails, which does not kill it here.
pub fn spawn_pipe_drainer(_pipe: File) {}

pub fn set_pipe_capacity(_pipe: &File, _bytes: usize) {}

pub fn deallocate_prefix(_file: &File, _bytes: u64) {}

pub fn create_memory_file() -> Option<(File, File)> {
    None
}

pub fn reject_writes(_file: &File) {}
