//! Operations for which Linux and macOS have no common system call.

use std::ffi::CStr;
use std::fs::File;
use std::path::PathBuf;

/// The path of an open file.
pub fn get_file_path(file: &File) -> Option<PathBuf> {
    #[cfg(target_os = "macos")]
    return Some(rustix::fs::getpath(file).ok()?.into_string().ok()?.into());
    #[cfg(not(target_os = "macos"))]
    get_proc_link(file).read_link().ok()
}

#[cfg(not(target_os = "macos"))]
fn get_proc_link(file: &File) -> PathBuf {
    format!("/proc/self/fd/{}", std::os::fd::AsRawFd::as_raw_fd(file)).into()
}

/// A regular file that uses no disk: the descriptor to read, and the one that the tool gets.
/// `None` on macOS, and on Linux without `/proc`.
pub fn create_memory_file() -> Option<(File, File)> {
    #[cfg(target_os = "linux")]
    {
        use rustix::fs::{MemfdFlags, memfd_create};
        let flags = MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING;
        let reader = File::from(memfd_create(c"curt", flags).ok()?);
        let writer = super::files::open_for_tool(&get_proc_link(&reader)).ok()?;
        Some((reader, writer))
    }
    #[cfg(not(target_os = "linux"))]
    None
}

/// Makes every further write to a file from `create_memory_file` fail.
pub fn reject_writes(_file: &File) {
    #[cfg(target_os = "linux")]
    let _ = rustix::fs::fcntl_add_seals(_file, rustix::fs::SealFlags::GROW);
}

/// The command-line arguments of process `pid`.
pub fn read_arguments(pid: u32) -> Option<Vec<String>> {
    #[cfg(target_os = "macos")]
    return parse_macos_arguments(&read_macos_procargs(pid)?);
    #[cfg(not(target_os = "macos"))]
    {
        use std::io::Read;
        // `/proc` reports a size of 0, for which `fs::read` would start with reads of 32 bytes.
        let mut bytes = Vec::with_capacity(4096);
        File::open(format!("/proc/{pid}/cmdline")).ok()?.read_to_end(&mut bytes).ok()?;
        Some(split_at_nul(&bytes).collect())
    }
}

/// Splits `bytes` into NUL-terminated strings.
fn split_at_nul(bytes: &[u8]) -> impl Iterator<Item = String> {
    let words = bytes.strip_suffix(b"\0").unwrap_or(bytes).split(|&byte| byte == 0);
    words.map(|word| String::from_utf8_lossy(word).into_owned())
}

/// macOS gives the count, the executable's path, padding, the arguments and the environment.
#[cfg(any(target_os = "macos", test))]
fn parse_macos_arguments(bytes: &[u8]) -> Option<Vec<String>> {
    let (count, rest) = bytes.split_first_chunk()?;
    let arguments = split_at_nul(rest).skip(1).skip_while(String::is_empty);
    Some(arguments.take(u32::from_ne_bytes(*count) as usize).collect())
}

#[cfg(target_os = "macos")]
fn read_macos_procargs(pid: u32) -> Option<Vec<u8>> {
    let mut name = [libc::CTL_KERN, libc::KERN_PROCARGS2, pid.try_into().ok()?];
    let mut call_sysctl = |buffer: *mut u8, size: &mut usize| {
        // SAFETY: `buffer` is null, which asks for the size, or holds `size` bytes.
        let status = unsafe {
            libc::sysctl(name.as_mut_ptr(), 3, buffer.cast(), size, std::ptr::null_mut(), 0)
        };
        (status == 0).then_some(())
    };
    let mut size = 0;
    call_sysctl(std::ptr::null_mut(), &mut size)?;
    let mut bytes = vec![0; size];
    call_sysctl(bytes.as_mut_ptr(), &mut size)?;
    bytes.truncate(size);
    Some(bytes)
}

// The remaining functions are optimisations, and do nothing on macOS.

/// Sets the capacity of `_pipe` to `_bytes`, which reduces context switches once it fills.
pub fn set_pipe_capacity(_pipe: &File, _bytes: usize) {
    #[cfg(target_os = "linux")]
    let _ = rustix::pipe::fcntl_setpipe_size(_pipe, _bytes);
}

/// Deallocates the first `_bytes` of `_file`, without changing its length.
pub fn deallocate_prefix(_file: &File, _bytes: u64) {
    #[cfg(target_os = "linux")]
    if let Ok(writer) = File::options().write(true).open(get_proc_link(_file)) {
        use rustix::fs::FallocateFlags as Flags;
        let _ = rustix::fs::fallocate(writer, Flags::PUNCH_HOLE | Flags::KEEP_SIZE, 0, _bytes);
    }
}

/// Changes the name by which `pkill` and `killall` know this process.
pub fn rename_process(_name: &CStr) {
    #[cfg(target_os = "linux")]
    let _ = rustix::thread::set_name(_name);
}

#[cfg(test)]
mod tests {
    #[test]
    fn macos_arguments_exclude_path_and_environment() {
        let bytes = [&3_u32.to_ne_bytes()[..], b"/bin/node\0\0\0\0node\0\0a b\0HOME=/x\0"].concat();
        assert_eq!(super::parse_macos_arguments(&bytes).unwrap(), ["node", "", "a b"]);
    }
}
