//! Linux and macOS.

mod files;
mod kernel;
mod process;
mod signals;
mod spool;
mod streams;

pub use files::*;
pub use kernel::{
    create_memory_file, deallocate_prefix, read_arguments, reject_writes, set_pipe_capacity,
};
pub use process::*;
pub use signals::{SignalForwarder, handle_file_size_signal};
pub use streams::*;
