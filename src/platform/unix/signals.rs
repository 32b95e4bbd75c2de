//! Forwards each signal to the tool exactly once.
//!
//! The tool stays in curt's process group, so it has already received a signal to the group, such
//! as Ctrl-C, but not a signal to curt alone. curt cannot distinguish the two, so it forks an idle
//! sentinel process in the group, and asks whether that received the signal too. The sentinel also
//! runs the `SpoolGuard`.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::process::Child;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use libc::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGXFSZ};
use rustix::process::{Pid, Signal, WaitOptions};

use super::spool::{self, SpoolGuard};

const FORWARDED_SIGNALS: [i32; 6] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2];
/// How long to wait for a sender that signals the processes one by one to reach the sentinel.
const DELIVERY_DELAY: Duration = Duration::from_millis(20);

/// Receives the signals for the tool, and `SIGCHLD` when it exits.
pub struct SignalForwarder {
    /// Whether each of `FORWARDED_SIGNALS` is pending.
    flags: [Arc<AtomicBool>; FORWARDED_SIGNALS.len()],
    wake_reader: UnixStream,
    sentinel: Option<(Pid, UnixStream)>,
    spool_guard: SpoolGuard,
}

/// A signal that is ignored, as under `nohup`, must stay so for the tool to inherit that.
fn is_ignored(signal: i32) -> bool {
    // SAFETY: with no new action, `sigaction` only fills in the zeroed struct that it is given.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    }
}

/// Handles `SIGXFSZ`, so that a write past `ulimit -f` returns an error instead of terminating
/// curt. Child processes do not inherit the handler.
pub fn handle_file_size_signal() {
    extern "C" fn discard_signal(_signal: i32) {}
    if !is_ignored(SIGXFSZ) {
        // SAFETY: the handler does nothing, so it is async-signal-safe.
        unsafe { libc::signal(SIGXFSZ, discard_signal as *const () as libc::sighandler_t) };
    }
}

impl SignalForwarder {
    pub fn install() -> io::Result<Self> {
        let flags: [Arc<AtomicBool>; _] = Default::default();
        let (wake_reader, wake_writer) = UnixStream::pair()?;
        wake_reader.set_nonblocking(true)?;
        for (signal, flag) in
            FORWARDED_SIGNALS.into_iter().zip(&flags).filter(|(signal, _)| !is_ignored(*signal))
        {
            signal_hook::flag::register(signal, flag.clone())?;
            signal_hook::low_level::pipe::register(signal, wake_writer.try_clone()?)?;
        }
        signal_hook::low_level::pipe::register(SIGCHLD, wake_writer)?;
        Ok(Self { flags, wake_reader, sentinel: None, spool_guard: SpoolGuard::default() })
    }

    /// Readable when a signal is pending.
    pub(super) fn get_wake_fd(&self) -> BorrowedFd<'_> {
        self.wake_reader.as_fd()
    }

    /// Starts the sentinel, which closes `pipes` and bounds the size of `memory_files`. Without a
    /// sentinel, every signal is forwarded.
    pub fn start_monitoring(&mut self, _child: &Child, pipes: &[&File], memory_files: &[&File]) {
        let Ok((parent_socket, child_socket)) = UnixStream::pair() else { return };
        self.spool_guard = SpoolGuard::new(memory_files);
        // SAFETY: curt has one thread, and the child ends in `_exit` without running a destructor.
        match unsafe { libc::fork() } {
            0 => unsafe {
                drop(parent_socket);
                pipes.iter().for_each(|pipe| _ = libc::close(pipe.as_raw_fd()));
                self.run_sentinel(&child_socket);
                self.spool_guard.discard_remaining_output();
                libc::_exit(0)
            },
            pid @ 1.. => self.sentinel = Pid::from_raw(pid).zip(Some(parent_socket)),
            _ => {}
        }
    }

    /// Answers curt's queries on `socket` and throttles the spool's writers, until curt exits.
    fn run_sentinel(&mut self, mut socket: &UnixStream) {
        // A different name keeps `pkill curt` from signalling the sentinel too.
        super::kernel::rename_process(c"witness");
        self.flags.iter().for_each(|flag| flag.store(false, Ordering::SeqCst));
        if !self.spool_guard.is_empty() {
            let _ = socket.set_read_timeout(Some(spool::POLL_INTERVAL));
        }
        let mut index = [0];
        loop {
            match socket.read_exact(&mut index) {
                Ok(()) => {
                    let was_received =
                        self.flags[usize::from(index[0])].swap(false, Ordering::SeqCst);
                    let _ = socket.write_all(&[was_received.into()]);
                }
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                Err(_) => return,
            }
            self.spool_guard.throttle_writers();
        }
    }

    fn has_reached_sentinel(&self, index: usize) -> bool {
        self.sentinel.as_ref().is_some_and(|(_, socket)| {
            std::thread::sleep(DELIVERY_DELAY);
            let (mut socket, mut was_received) = (socket, [0]);
            let query = socket.write_all(&[index as u8]);
            query.and_then(|()| socket.read_exact(&mut was_received)).is_ok() && was_received == [1]
        })
    }

    /// Forwards the pending signals that `child` has not received, and returns whether any were
    /// pending.
    pub fn forward_signals(&mut self, child: &Child) -> bool {
        let _ = self.wake_reader.read(&mut [0; 64]);
        let mut has_signal = false;
        for (index, flag) in self.flags.iter().enumerate() {
            if flag.swap(false, Ordering::SeqCst) {
                has_signal = true;
                let signal = Signal::from_named_raw(FORWARDED_SIGNALS[index]);
                if let Some(signal) = signal.filter(|_| !self.has_reached_sentinel(index)) {
                    let _ = rustix::process::kill_process(Pid::from_child(child), signal);
                }
            }
        }
        has_signal
    }

    /// Kills the sentinel without waiting for it, so that it exits while curt finishes.
    pub fn stop_monitoring(&self) {
        self.kill_sentinel();
    }

    /// Returns the sentinel's id, or `None` if it must outlive curt because a daemon still holds a
    /// spool file.
    fn kill_sentinel(&self) -> Option<Pid> {
        let (pid, _) = self.sentinel.as_ref().filter(|_| !self.spool_guard.has_writers())?;
        let _ = rustix::process::kill_process(*pid, Signal::KILL);
        Some(*pid)
    }
}

impl Drop for SignalForwarder {
    fn drop(&mut self) {
        if let Some(pid) = self.kill_sentinel() {
            let _ = rustix::process::waitpid(Some(pid), WaitOptions::empty());
        }
    }
}
