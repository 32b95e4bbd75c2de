//! Tests of the shell parser and of host integration: hooks, settings and the after-run step.

mod cross_platform;
mod powershell;
mod properties;
mod result_adapters;
// Some items in this module are used only by the Unix tests below.
#[cfg_attr(windows, allow(dead_code))]
mod environment;
mod shell_parser;

#[cfg(unix)]
mod after_run;
#[cfg(unix)]
mod approval;
#[cfg(unix)]
mod binary_lookup;
#[cfg(unix)]
mod conflicting_hooks;
#[cfg(unix)]
mod doctor;
#[cfg(unix)]
mod explain;
#[cfg(unix)]
mod hook;
#[cfg(unix)]
mod install;
#[cfg(unix)]
mod macos;
#[cfg(unix)]
mod project_config;
#[cfg(unix)]
mod rewrite_equivalence;
#[cfg(windows)]
mod windows;
