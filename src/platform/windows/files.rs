//! File ownership, permissions, locks and free space.

use std::ffi::OsStr;
use std::fs::{self, File, Metadata, OpenOptions};
use std::io;
use std::os::windows::ffi::OsStrExt;
use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
use std::path::{Path, PathBuf};
use std::ptr::null_mut;
use std::sync::LazyLock;

use windows_sys::Win32::Foundation::LocalFree;
use windows_sys::Win32::Security::Authorization::{
    ConvertSidToStringSidW, ConvertStringSecurityDescriptorToSecurityDescriptorW,
    GetNamedSecurityInfoW, SDDL_REVISION_1, SE_FILE_OBJECT,
};
use windows_sys::Win32::Security::{
    GetTokenInformation, OWNER_SECURITY_INFORMATION, PSID, SECURITY_ATTRIBUTES, TOKEN_QUERY,
    TOKEN_USER, TokenUser,
};
use windows_sys::Win32::Storage::FileSystem::{CreateDirectoryW, GetDiskFreeSpaceExW};
use windows_sys::Win32::System::Threading::{GetCurrentProcess, OpenProcessToken};

fn to_wide(text: impl AsRef<OsStr>) -> Vec<u16> {
    text.as_ref().encode_wide().chain([0]).collect()
}

/// # Safety
/// `text` must end in a NUL.
unsafe fn from_wide(text: *const u16) -> String {
    unsafe {
        let length = (0..).take_while(|&index| *text.add(index) != 0).count();
        String::from_utf16_lossy(std::slice::from_raw_parts(text, length))
    }
}

/// A security identifier as text, such as `S-1-5-21-…-1001`.
///
/// # Safety
/// `sid` must point to a valid security identifier.
unsafe fn format_sid(sid: PSID) -> Option<String> {
    let mut text = null_mut();
    unsafe {
        let copy = (ConvertSidToStringSidW(sid, &mut text) != 0).then(|| from_wide(text));
        LocalFree(text.cast());
        copy
    }
}

pub fn get_user_id() -> String {
    // SAFETY: the token is owned once it is known to be one, and the buffer has the stated size.
    static USER: LazyLock<Option<String>> = LazyLock::new(|| unsafe {
        let (mut token, mut buffer) = (null_mut(), [0_u64; 32]);
        (OpenProcessToken(GetCurrentProcess(), TOKEN_QUERY, &mut token) != 0).then_some(())?;
        let token = OwnedHandle::from_raw_handle(token);
        let (user, size) = (buffer.as_mut_ptr().cast(), size_of_val(&buffer) as u32);
        let is_found =
            GetTokenInformation(token.as_raw_handle(), TokenUser, user, size, &mut 0) != 0;
        is_found.then(|| format_sid((*user.cast::<TOKEN_USER>()).User.Sid))?
    });
    USER.clone().unwrap_or_default()
}

/// The directory inherits no permissions, and its files inherit access for this user only.
pub fn create_private_directory(path: &Path) -> io::Result<()> {
    if path.is_dir() {
        return Ok(());
    }
    path.parent().map_or(Ok(()), create_private_directory)?;
    let descriptor_text = to_wide(format!("O:{0}D:P(A;OICI;FA;;;{0})", get_user_id()));
    let mut attributes = SECURITY_ATTRIBUTES {
        nLength: size_of::<SECURITY_ATTRIBUTES>() as u32,
        lpSecurityDescriptor: null_mut(),
        bInheritHandle: 0,
    };
    // SAFETY: the texts end in a NUL, and the descriptor is freed after its last use.
    let error = unsafe {
        let is_created = ConvertStringSecurityDescriptorToSecurityDescriptorW(
            descriptor_text.as_ptr(),
            SDDL_REVISION_1,
            &mut attributes.lpSecurityDescriptor,
            null_mut(),
        ) != 0
            && CreateDirectoryW(to_wide(path).as_ptr(), &attributes) != 0;
        let error = (!is_created).then(io::Error::last_os_error);
        LocalFree(attributes.lpSecurityDescriptor);
        error
    };
    // Another process may have created it concurrently.
    error.filter(|_| !path.is_dir()).map_or(Ok(()), Err)
}

pub fn is_owned_directory(path: &Path) -> bool {
    // This group owns what an elevated process creates, and can read every user's files anyway.
    const ADMINISTRATORS: &str = "S-1-5-32-544";
    fs::symlink_metadata(path).is_ok_and(|metadata| metadata.is_dir())
        && get_owner_sid(path)
            .is_some_and(|owner| owner == get_user_id() || owner == ADMINISTRATORS)
}

fn get_owner_sid(path: &Path) -> Option<String> {
    let (mut owner, mut descriptor) = (null_mut(), null_mut());
    // SAFETY: `owner` points into `descriptor`, which is freed after its last use.
    unsafe {
        let error = GetNamedSecurityInfoW(
            to_wide(path).as_ptr(),
            SE_FILE_OBJECT,
            OWNER_SECURITY_INFORMATION,
            &mut owner,
            null_mut(),
            null_mut(),
            null_mut(),
            &mut descriptor,
        );
        let text = (error == 0).then(|| format_sid(owner)).flatten();
        LocalFree(descriptor);
        text
    }
}

/// A file inherits its permissions from its directory.
pub fn create_private_options() -> OpenOptions {
    OpenOptions::new()
}

pub fn copy_owner(_file: &File, _original: &Metadata) {}

/// A name without an extension gets one from `PATHEXT`. So `npm` is `npm.cmd`, and not the Unix
/// shell script in the same directory.
pub fn find_executable(path: PathBuf) -> Option<PathBuf> {
    const EXECUTABLE_EXTENSIONS: [&str; 4] = [".com", ".exe", ".bat", ".cmd"];
    let lowercase_path = path.to_string_lossy().to_lowercase();
    let path_extensions =
        std::env::var("PATHEXT").unwrap_or_else(|_| EXECUTABLE_EXTENSIONS.join(";")).to_lowercase();
    let empty_extension = EXECUTABLE_EXTENSIONS
        .iter()
        .any(|extension| lowercase_path.ends_with(extension))
        .then_some("");
    let extensions = empty_extension.into_iter().chain(
        path_extensions.split(';').filter(|extension| EXECUTABLE_EXTENSIONS.contains(extension)),
    );
    let append_extension = |extension: &str| {
        PathBuf::from([path.as_os_str(), extension.as_ref()].join(OsStr::new("")))
    };
    extensions.map(append_extension).find(|file| file.is_file())
}

pub fn write_script(path: &Path, text: &str) -> io::Result<()> {
    fs::write(path, text)
}

pub fn read_registry_policies(key: &str, name: &str) -> Vec<String> {
    let key = format!(r"SOFTWARE\Policies\{key}");
    let roots = [windows_registry::CURRENT_USER, windows_registry::LOCAL_MACHINE];
    roots.iter().filter_map(|root| root.open(&key).ok()?.get_string(name).ok()).collect()
}

pub fn get_free_bytes(path: &Path) -> io::Result<Option<u64>> {
    let mut free_bytes = 0;
    // SAFETY: the path ends in a NUL, and the two other results are optional.
    match unsafe {
        GetDiskFreeSpaceExW(to_wide(path).as_ptr(), &mut free_bytes, null_mut(), null_mut())
    } {
        0 => Err(io::Error::last_os_error()),
        _ => Ok(Some(free_bytes)),
    }
}

/// Git Bash's programs cannot write to a handle that may only append.
pub fn open_for_tool(path: &Path) -> io::Result<File> {
    File::options().read(true).write(true).open(path)
}

pub fn has_writer(_file: &File) -> Option<bool> {
    None
}
