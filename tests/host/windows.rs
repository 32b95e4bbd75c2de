//! Windows-only tests: 32-bit exit statuses, console events and access control lists.

use std::os::windows::ffi::OsStrExt;
use std::os::windows::process::CommandExt;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use windows_sys::Win32::Security::Authorization::{
    ConvertSecurityDescriptorToStringSecurityDescriptorW, SDDL_REVISION_1,
};
use windows_sys::Win32::Security::{DACL_SECURITY_INFORMATION, GetFileSecurityW};
use windows_sys::Win32::System::Console::{
    CTRL_C_EVENT, GenerateConsoleCtrlEvent, SetConsoleCtrlHandler,
};
use windows_sys::Win32::System::Threading::CREATE_NO_WINDOW;

use crate::environment::{
    TestEnvironment, decode_utf8, format_passing_tests, get_binary_path, parse_marker_id,
};

#[test]
fn an_exit_status_wider_than_eight_bits_is_preserved() {
    let environment = TestEnvironment::new();
    environment.write_file("project/bin/npm.cmd", "@exit /b 70000\r\n");
    assert_eq!(environment.run_curt(&["npm", "test"]).status.code(), Some(70_000));
}

/// The test binary also acts as the tool, and sends Ctrl-C to the console that it shares with curt.
#[test]
fn ctrl_c_reaches_the_tool_and_curt_waits_for_its_remaining_output() {
    if std::env::var_os("AS_TOOL").is_some() {
        send_ctrl_c();
    }
    for curt_setting in ["on", "off"] {
        let environment = TestEnvironment::new();
        let mut curt = environment.create_command(get_binary_path());
        curt.arg("run")
            .arg(std::env::current_exe().unwrap())
            .args(["ctrl_c_reaches", "--nocapture"]);
        curt.env("AS_TOOL", "1").env("CURT", curt_setting).creation_flags(CREATE_NO_WINDOW);
        let output = curt.output().unwrap();
        assert!(decode_utf8(&output.stdout).contains("interrupted: true"), "{output:?}");
        assert_eq!(output.status.code(), Some(9));
    }
}

fn send_ctrl_c() -> ! {
    static WAS_INTERRUPTED: AtomicBool = AtomicBool::new(false);
    extern "system" fn handle_console_event(_event: u32) -> i32 {
        WAS_INTERRUPTED.store(true, Ordering::SeqCst);
        1
    }
    // SAFETY: the handler only sets a flag. The first call undoes an inherited "ignore Ctrl-C".
    unsafe {
        SetConsoleCtrlHandler(None, 0);
        SetConsoleCtrlHandler(Some(handle_console_event), 1);
        GenerateConsoleCtrlEvent(CTRL_C_EVENT, 0);
    }
    // Wait for the event to be delivered, and for curt to exit if the event terminates it.
    std::thread::sleep(Duration::from_secs(1));
    println!("interrupted: {}", WAS_INTERRUPTED.load(Ordering::SeqCst));
    std::process::exit(9)
}

/// Returns the SDDL trustee of each entry in the DACL of `path`.
fn list_acl_trustees(path: &Path) -> Vec<String> {
    let path: Vec<u16> = path.as_os_str().encode_wide().chain([0]).collect();
    let (mut buffer, mut text, mut length) = ([0_u64; 512], std::ptr::null_mut(), 0);
    // SAFETY: the buffer has the stated size, and the returned string has `length` units.
    let sddl = unsafe {
        let (descriptor, information_class) =
            (buffer.as_mut_ptr().cast(), DACL_SECURITY_INFORMATION);
        assert_ne!(GetFileSecurityW(path.as_ptr(), information_class, descriptor, 4096, &mut 0), 0);
        let convert = ConvertSecurityDescriptorToStringSecurityDescriptorW;
        assert_ne!(
            convert(descriptor, SDDL_REVISION_1, information_class, &mut text, &mut length),
            0
        );
        String::from_utf16_lossy(std::slice::from_raw_parts(text, length as usize))
    };
    sddl.split(')').filter_map(|entry| Some(entry.rsplit_once(';')?.1.to_owned())).collect()
}

#[test]
fn stored_output_is_accessible_only_to_the_user() {
    let environment = TestEnvironment::new();
    let shortened =
        environment.pipe_to_curt(&["filter", "--command", "cargo test"], format_passing_tests(200));
    let runs_directory = environment.resolve_path("home/.local/state/curt/runs");
    assert!(runs_directory.join(parse_marker_id(&shortened)).exists());
    // Wine adds `SY` (system) to every file. `LA` is the SDDL alias of the built-in administrator.
    let mut trustees = list_acl_trustees(&runs_directory);
    trustees.retain(|trustee| trustee != "SY");
    assert!(trustees == [curt::platform::get_user_id()] || trustees == ["LA"], "{trustees:?}");
}
