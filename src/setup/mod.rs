//! Installs curt in a host's settings, checks the installation, and uninstalls it, using the
//! definitions in `host::registry`.

pub mod doctor;
mod git_exclude;
pub mod installation;
pub mod installer;
mod json_edit;
pub mod refresh;
pub mod settings_file;
