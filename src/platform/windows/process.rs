//! Starts a program as a shell would, and propagates its exit status.

use std::ffi::OsStr;
use std::io;
use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
use std::path::Path;
use std::process::{Command, ExitCode, ExitStatus};

use windows_sys::Wdk::System::Threading::{NtQueryInformationProcess, ProcessBasicInformation};
use windows_sys::Win32::System::Diagnostics::Debug::ReadProcessMemory;
use windows_sys::Win32::System::Threading::{
    OpenProcess, PEB, PROCESS_BASIC_INFORMATION, PROCESS_QUERY_INFORMATION, PROCESS_VM_READ,
    RTL_USER_PROCESS_PARAMETERS,
};

use super::files::find_executable;
use super::signals::SignalForwarder;
use crate::platform::find_on_path;

fn open_process(pid: u32) -> Option<(OwnedHandle, PROCESS_BASIC_INFORMATION)> {
    let mut basic_info = PROCESS_BASIC_INFORMATION::default();
    let (buffer, size) = ((&raw mut basic_info).cast(), size_of_val(&basic_info) as u32);
    // SAFETY: the handle is owned once it is known to be one, and the buffer has `size` bytes.
    unsafe {
        let process = OpenProcess(PROCESS_QUERY_INFORMATION | PROCESS_VM_READ, 0, pid);
        let process = (!process.is_null()).then(|| OwnedHandle::from_raw_handle(process))?;
        let handle = process.as_raw_handle();
        let status =
            NtQueryInformationProcess(handle, ProcessBasicInformation, buffer, size, &mut 0);
        (status == 0).then_some((process, basic_info))
    }
}

/// Copies `count` values from another process's memory.
///
/// # Safety
/// Any bytes must make a valid `T`.
unsafe fn read_process_memory<T: Clone + Default>(
    process: &OwnedHandle,
    address: *const T,
    count: usize,
) -> Option<Vec<T>> {
    let mut values = vec![T::default(); count];
    let (destination, size) = (values.as_mut_ptr().cast(), size_of_val(&values[..]));
    let status = unsafe {
        ReadProcessMemory(process.as_raw_handle(), address.cast(), destination, size, &mut 0)
    };
    (status != 0).then_some(values)
}

pub fn get_parent_id() -> Option<u32> {
    let (_, basic_info) = open_process(std::process::id())?;
    Some(basic_info.InheritedFromUniqueProcessId as u32).filter(|parent| *parent != 0)
}

pub fn read_arguments(pid: u32) -> Option<Vec<String>> {
    let (process, basic_info) = open_process(pid)?;
    // SAFETY: these types hold only numbers and pointers, and no pointer is followed here.
    let line = unsafe {
        let parameters = read_process_memory::<PEB>(&process, basic_info.PebBaseAddress, 1)?[0]
            .ProcessParameters;
        let line = read_process_memory::<RTL_USER_PROCESS_PARAMETERS>(&process, parameters, 1)?[0]
            .CommandLine;
        read_process_memory::<u16>(&process, line.Buffer, usize::from(line.Length) / 2)?
    };
    Some(winsplit::split(&String::from_utf16_lossy(&line))).filter(|words| !words.is_empty())
}

/// `std` starts a `.cmd` or `.bat` file through `cmd.exe`, and quotes the arguments for it.
pub fn build_command(name: &OsStr) -> Command {
    let is_bare = Path::new(name).components().count() == 1;
    let path = if is_bare { find_on_path(name) } else { find_executable(name.into()) };
    // `cmd.exe` would take a forward slash in a relative path for a switch.
    let path = path.and_then(|path| std::path::absolute(path).ok());
    Command::new(path.unwrap_or_else(|| name.into()))
}

/// Windows has no fork, and no capture file to preview.
pub fn run_in_fork(_compute: impl FnOnce() -> Vec<u8>) -> Option<Vec<u8>> {
    None
}

/// Windows has no `exec`, so curt starts `command` and waits for it.
pub fn exec_command(mut command: Command) -> io::Result<ExitStatus> {
    let _signals = SignalForwarder::install();
    command.status()
}

pub fn get_exit_code(status: ExitStatus) -> i32 {
    status.code().unwrap_or(1)
}

/// A status has 32 bits, which `ExitCode` cannot hold.
pub fn propagate_exit_status(status: ExitStatus) -> ExitCode {
    std::process::exit(get_exit_code(status))
}
