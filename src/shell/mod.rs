//! Shell lines: parsing and rewriting bash, and reading PowerShell as bash.

mod edit;
pub mod guard;
pub mod invocation;
mod parse;
pub mod powershell;
mod rewrite;
mod script;

pub use parse::{MAX_LINE_BYTES, parse};
pub use rewrite::{Rewriter, build_prefilter};
pub use script::{Pipeline, Redirect, Script, SimpleCommand, Word};
