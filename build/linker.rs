//! Static linking on Linux with glibc. Loading shared libraries and relocating pointers would take
//! about a quarter of a hook's whole run.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

/// The path at which the C compiler finds the library file `name`.
fn find_library(name: &str) -> Option<PathBuf> {
    let output = Command::new("cc").arg(format!("-print-file-name={name}")).output().ok()?;
    let path = PathBuf::from(String::from_utf8_lossy(&output.stdout).trim());
    path.is_absolute().then_some(path)
}

/// Links the binary statically, if this is a native build and the static libraries are installed.
///
/// A package cannot set `crt-static` for `cargo install`. So each shared library that rustc asks for
/// is shadowed by a linker script of the same name, which lists the archives.
pub fn configure_linker() -> io::Result<()> {
    let get_variable = |name| env::var(name).unwrap_or_default();
    let target = get_variable("TARGET");
    let is_supported = target.ends_with("-linux-gnu")
        && target == get_variable("HOST")
        && !get_variable("CARGO_CFG_TARGET_FEATURE").contains("crt-static")
        && ["libc.a", "libm.a", "libgcc_eh.a"].iter().all(|name| find_library(name).is_some())
        // Before glibc 2.34, there are more shared libraries than those below.
        && find_library("libpthread.so").is_none();
    if !is_supported {
        return Ok(());
    }
    let directory = Path::new(&get_variable("OUT_DIR")).join("static");
    fs::create_dir_all(&directory)?;
    for (name, archive) in [("c", "libc.a"), ("m", "libm.a"), ("gcc_s", "")] {
        let script = format!("GROUP({archive} libgcc_eh.a libgcc.a)");
        fs::write(directory.join(format!("lib{name}.so")), script)?;
    }
    for argument in [&format!("-L{}", directory.display()), "-static", "-no-pie"] {
        println!("cargo::rustc-link-arg-bins={argument}");
    }
    Ok(())
}
