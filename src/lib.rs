//! curt shortens the shell output that a coding agent reads. `docs/architecture.md` describes the
//! modules.

pub mod catalog;
pub mod cli;
pub mod config;
pub mod draft;
pub mod engine;
pub mod fixture;
pub mod host;
pub mod limits;
pub mod platform;
pub mod project;
pub mod report;
pub mod run;
pub mod setup;
pub mod shell;
pub mod store;
pub mod stream;
