//! Pipes, files and standard streams for output.

use std::fs::File;
use std::io::{self, ErrorKind, IsTerminal, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::FileTypeExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::OFlags;

use super::signals::SignalForwarder;
use crate::platform::FileKind;

/// A standard stream without the buffering of `std`.
pub fn duplicate_stream(stream: impl AsFd) -> io::Result<File> {
    stream.as_fd().try_clone_to_owned().map(File::from)
}

pub fn get_file_kind(file: &File) -> io::Result<FileKind> {
    Ok(match file.metadata()?.file_type() {
        kind if kind.is_file() => FileKind::Regular,
        kind if kind.is_fifo() || kind.is_socket() || file.is_terminal() => FileKind::Stream,
        _ => FileKind::Device,
    })
}

/// The path of a regular file, if it is open for appending.
pub fn get_append_path(file: &File) -> Option<PathBuf> {
    let is_append_mode = rustix::fs::fcntl_getfl(file).ok()?.contains(OFlags::APPEND);
    (is_append_mode && file.metadata().ok()?.is_file())
        .then(|| super::kernel::get_file_path(file))?
}

pub fn is_stdout_same_as_stderr() -> bool {
    let get_identity =
        |fd: BorrowedFd| rustix::fs::fstat(fd).ok().map(|stat| (stat.st_dev, stat.st_ino));
    get_identity(io::stdout().as_fd()) == get_identity(io::stderr().as_fd())
}

/// Writes even if another process has made the descriptor non-blocking.
pub fn write_blocking(mut file: &File, bytes: &[u8]) -> io::Result<usize> {
    loop {
        match file.write(bytes) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => {
                poll(&mut [PollFd::new(file, PollFlags::OUT)], None)?
            }
            written => return written,
        };
    }
}

/// Whether the reading end of the pipe, socket or terminal `file` has been closed.
pub fn is_reader_closed(file: &File) -> bool {
    let mut descriptors = [PollFd::new(file, PollFlags::OUT)];
    poll(&mut descriptors, Some(&Timespec::default())).is_ok()
        && descriptors[0].revents().intersects(PollFlags::ERR | PollFlags::HUP)
}

/// Returns the read end and the write end.
pub fn create_pipe() -> io::Result<(File, File)> {
    let (reader, writer) = io::pipe()?;
    Ok((OwnedFd::from(reader).into(), OwnedFd::from(writer).into()))
}

/// The number of unread bytes in `pipe`.
pub fn count_unread_bytes(pipe: &File) -> u64 {
    rustix::io::ioctl_fionread(pipe).unwrap_or(0)
}

/// Waits until one of `pipes` is readable, a signal is pending or `timeout` expires. Returns
/// whether each pipe is readable.
pub fn poll_pipes(
    pipes: &[&File],
    signals: Option<&SignalForwarder>,
    timeout: Option<Duration>,
) -> Vec<bool> {
    let fds =
        pipes.iter().map(|pipe| pipe.as_fd()).chain(signals.map(SignalForwarder::get_wake_fd));
    let mut fds: Vec<_> = fds.map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN)).collect();
    let _ = poll(&mut fds, timeout.and_then(|timeout| Timespec::try_from(timeout).ok()).as_ref());
    fds[..pipes.len()].iter().map(|fd| !fd.revents().is_empty()).collect()
}

/// Starts a process that discards the data in `pipe`. A daemon that still holds the write end would
/// otherwise get `SIGPIPE`.
pub fn spawn_pipe_drainer(pipe: File) {
    let _ = Command::new("cat").stdin(pipe).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
}
