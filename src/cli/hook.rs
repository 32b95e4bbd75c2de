//! `curt hook`, and the functions that it shares with other host-related subcommands.

use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::process::ExitCode;

use clap::builder::{PossibleValuesParser, TypedValueParser};

use crate::config::Config;
use crate::host::definition::Host;
use crate::host::registry;
use crate::host::{HookContext, hook_command, location};

/// A payload of this size or more gets no response.
const MAX_PAYLOAD_BYTES: u64 = 8 * 1024 * 1024;
/// The names of all subcommands. Getting them from clap would build every parser in the hook.
pub const SUBCOMMAND_NAMES: [&str; 17] = [
    "run",
    "filter",
    "show",
    "init",
    "uninstall",
    "doctor",
    "explain",
    "rewrite",
    "gain",
    "discover",
    "filters",
    "erase",
    "completions",
    "man",
    "hook",
    "finish",
    "help",
];

#[derive(clap::Args)]
#[command(
    after_help = r#"`curt init` registers this command. It reads one JSON payload, prints an answer or
nothing, and always exits with 0.

Example:
  echo '{"tool_name":"Bash","tool_input":{"command":"git status"}}' | curt hook"#
)]
pub struct HookArgs {
    /// The agent that sends the payload
    #[arg(long, value_name = "NAME", value_parser = build_host_parser(), default_value = registry::DEFAULT_HOST.name)]
    host: &'static Host,
}

pub fn run(args: HookArgs) -> anyhow::Result<ExitCode> {
    eprintln!(
        "curt: this answers {}'s hook events on stdin; see `curt hook --help`",
        args.host.title
    );
    Ok(ExitCode::SUCCESS)
}

/// The hosts' entry point. `args` are the arguments after `hook`. It never fails.
pub fn run_without_clap(args: &[OsString]) {
    run_silently(|| {
        if args == [location::WHERE_FLAG] {
            return writeln!(io::stdout(), "{}", location::get_binary_path()?).ok();
        }
        let mut payload = Vec::with_capacity(4096);
        io::stdin().take(MAX_PAYLOAD_BYTES).read_to_end(&mut payload).ok()?;
        if payload.len() as u64 == MAX_PAYLOAD_BYTES {
            // The host would report a pipe that closed early as an error of the hook.
            return io::copy(&mut io::stdin(), &mut io::sink()).ok().map(drop);
        }
        let words: Option<Vec<_>> = args.iter().map(|word| word.to_str()).collect();
        let host = registry::find_host(hook_command::parse_host_name(&words?)?)?;
        let response = (host.handle_hook)(&build_context(Config::load_if_enabled()?)?, &payload)?;
        io::stdout().write_all((response + "\n").as_bytes()).ok()
    });
}

/// Runs `action` and suppresses any error or panic, so that the host sees an empty response.
pub fn run_silently(action: impl FnOnce() -> Option<()> + std::panic::UnwindSafe) {
    std::panic::set_hook(Box::new(|_| {}));
    let _ = std::panic::catch_unwind(action);
}

pub fn build_context(config: Config) -> Option<HookContext> {
    let binary_path = shell_words::quote(&location::get_binary_path()?).into_owned();
    Some(HookContext {
        config,
        binary_path,
        is_subcommand: |name| SUBCOMMAND_NAMES.contains(&name),
        refresh_install: crate::setup::refresh::refresh_install,
    })
}

/// Parses the value of `--host`.
pub fn build_host_parser() -> impl TypedValueParser<Value = &'static Host> {
    PossibleValuesParser::new(registry::HOSTS.iter().map(|host| host.name))
        .try_map(|name| registry::find_host(&name).ok_or("unknown host"))
}
