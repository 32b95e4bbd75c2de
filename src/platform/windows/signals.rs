//! Ctrl-C reaches every process of a console, including the tool. curt only has to survive it, so
//! that it can flush its buffered output and propagate the tool's exit status.

use std::fs::File;
use std::io;
use std::os::windows::io::{AsHandle, AsRawHandle, OwnedHandle};
use std::process::Child;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use windows_sys::Win32::Foundation::WAIT_TIMEOUT;
use windows_sys::Win32::System::Console::SetConsoleCtrlHandler;
use windows_sys::Win32::System::Threading::WaitForSingleObject;

static HAS_PENDING_SIGNAL: AtomicBool = AtomicBool::new(false);

pub struct SignalForwarder {
    tool: Option<OwnedHandle>,
}

pub fn handle_file_size_signal() {}

impl SignalForwarder {
    pub fn install() -> io::Result<Self> {
        extern "system" fn record_signal(_event: u32) -> i32 {
            HAS_PENDING_SIGNAL.store(true, Ordering::SeqCst);
            1
        }
        // SAFETY: the handler only sets a flag. The tool does not inherit it.
        unsafe { SetConsoleCtrlHandler(Some(record_signal), 1) };
        Ok(Self { tool: None })
    }

    pub fn start_monitoring(&mut self, child: &Child, _pipes: &[&File], _memory_files: &[&File]) {
        self.tool = child.as_handle().try_clone_to_owned().ok();
    }

    /// Waits up to `timeout` for the tool to exit. Returns whether it has exited or a signal is
    /// pending.
    pub(super) fn wait_for_event(&self, timeout: Duration) -> bool {
        // SAFETY: the handle is open.
        let is_running = |tool: &OwnedHandle| unsafe {
            WaitForSingleObject(tool.as_raw_handle(), timeout.as_millis() as u32) == WAIT_TIMEOUT
        };
        HAS_PENDING_SIGNAL.load(Ordering::SeqCst) || !self.tool.as_ref().is_some_and(is_running)
    }

    pub fn forward_signals(&mut self, _child: &Child) -> bool {
        HAS_PENDING_SIGNAL.swap(false, Ordering::SeqCst)
    }

    pub fn stop_monitoring(&self) {}
}
