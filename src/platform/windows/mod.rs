//! Windows. The functions are documented in `unix/`, and only the differences are described here.

mod files;
mod process;
mod signals;
mod streams;

pub use files::*;
pub use process::*;
pub use signals::{SignalForwarder, handle_file_size_signal};
pub use streams::*;
