//! Memory-backed spool files, and the bound on the memory that they use.
//!
//! A write to a regular file never blocks, so a tool can print faster than curt reads. The only
//! backpressure available is to suspend the writers until curt has caught up.

use std::fs::{self, File};
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

use super::files::has_writer;
use super::kernel::deallocate_prefix;

/// Writers are suspended above this many allocated bytes, and resumed below `RESUME_BYTES`.
const SUSPEND_BYTES: u64 = 64 << 20;
const RESUME_BYTES: u64 = 24 << 20;
pub const POLL_INTERVAL: Duration = Duration::from_millis(10);
/// The poll interval while a daemon that has outlived curt prints nothing.
const IDLE_POLL_INTERVAL: Duration = Duration::from_millis(100);

/// Bounds the memory of spool files. It runs in the sentinel process, so that it also acts while
/// curt is blocked in a write, and after curt has exited.
#[derive(Default)]
pub struct SpoolGuard {
    files: Vec<File>,
    suspended: Vec<Pid>,
    /// The allocated bytes when the writers were last suspended.
    bytes_at_suspension: u64,
}

impl SpoolGuard {
    pub fn new(files: &[&File]) -> Self {
        let files = files.iter().filter_map(|file| file.try_clone().ok()).collect();
        Self { files, ..Self::default() }
    }

    pub fn is_empty(&self) -> bool {
        self.files.is_empty()
    }

    pub fn has_writers(&self) -> bool {
        self.files.iter().any(|file| has_writer(file) == Some(true))
    }

    fn get_allocated_bytes(&self) -> u64 {
        self.files.iter().flat_map(File::metadata).map(|metadata| metadata.blocks() * 512).sum()
    }

    /// Suspends or resumes the writers, according to how much curt has not read yet.
    pub fn throttle_writers(&mut self) {
        let allocated_bytes = self.get_allocated_bytes();
        if allocated_bytes < RESUME_BYTES {
            self.resume_writers();
        } else if allocated_bytes > SUSPEND_BYTES.max(self.bytes_at_suspension) {
            self.suspend_writers();
            self.bytes_at_suspension = self.get_allocated_bytes();
        }
    }

    fn suspend_writers(&mut self) {
        let curt_pids = [std::process::id(), std::os::unix::process::parent_id()];
        // A `/proc` of another PID namespace would name the wrong processes.
        if fs::read_link("/proc/self").ok() != Some(curt_pids[0].to_string().into()) {
            return;
        }
        // Newest first, as the writers are still running during the scan.
        for pid in list_numeric_entries(Path::new("/proc")).into_iter().rev() {
            if !curt_pids.contains(&pid.cast_unsigned())
                && self.is_open_in_process(pid)
                && let Some(pid) = Pid::from_raw(pid)
                && kill_process(pid, Signal::STOP).is_ok()
                && !self.suspended.contains(&pid)
            {
                self.suspended.push(pid);
            }
        }
    }

    /// Whether process `pid` has one of `files` open for appending, as the tool got it, or has
    /// reopened it for writing. curt's own read-write descriptor, which its forks inherit, is
    /// neither.
    fn is_open_in_process(&self, pid: i32) -> bool {
        let get_identity = |metadata: fs::Metadata| (metadata.dev(), metadata.ino());
        let descriptors = fs::read_dir(format!("/proc/{pid}/fd")).into_iter().flatten().flatten();
        descriptors.map(|entry| entry.path()).any(|link| {
            // The name is checked first, because `stat` can block on a network file system.
            link.read_link().is_ok_and(|target| target.to_string_lossy().starts_with("/memfd:"))
                && link.symlink_metadata().is_ok_and(|link| link.mode() & 0o600 == 0o200)
                && link.metadata().map(get_identity).is_ok_and(|identity| {
                    self.files
                        .iter()
                        .flat_map(File::metadata)
                        .any(|metadata| get_identity(metadata) == identity)
                })
        })
    }

    fn resume_writers(&mut self) {
        self.bytes_at_suspension = 0;
        self.suspended.drain(..).for_each(|pid| _ = kill_process(pid, Signal::CONT));
    }

    /// After curt has exited, frees whatever the remaining writers print until they have exited.
    ///
    /// # Safety
    /// This closes every other descriptor of the process, so the caller must `_exit` afterwards.
    pub unsafe fn discard_remaining_output(&mut self) {
        self.resume_writers();
        if !self.has_writers() {
            return;
        }
        // The caller of curt must not wait for this process, nor end it with curt's group.
        let _ = rustix::process::setsid();
        let _ = std::env::set_current_dir("/");
        let spool_descriptors: Vec<RawFd> = self.files.iter().map(File::as_raw_fd).collect();
        for descriptor in list_numeric_entries(Path::new("/proc/self/fd")) {
            if !spool_descriptors.contains(&descriptor) {
                // SAFETY: the caller never uses or drops the owners of these descriptors.
                unsafe { libc::close(descriptor) };
            }
        }
        while self.has_writers() {
            let is_idle = self.get_allocated_bytes() < 1 << 20;
            if !is_idle {
                for file in &self.files {
                    deallocate_prefix(file, file.metadata().map_or(0, |metadata| metadata.len()));
                }
            }
            std::thread::sleep(if is_idle { IDLE_POLL_INTERVAL } else { POLL_INTERVAL });
        }
    }
}

/// The entries of `directory` whose names are numbers.
fn list_numeric_entries(directory: &Path) -> Vec<i32> {
    let entries = fs::read_dir(directory).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}
