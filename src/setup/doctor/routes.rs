//! Checks each of a host's routes with a self-test, and reports its last use from the ledger.

use std::time::SystemTime;

use anyhow::Context;

use super::report::{DoctorReport, FindingSeverity};
use crate::config::Config;
use crate::host::definition::{Host, Inspection};
use crate::host::hook_command::HookCommand;
use crate::host::self_test::SelfTest;
use crate::setup::installation::Installation;
use crate::store::ledger::{self, Route};

const BUG_REPORT_ADVICE: &str = "If neither that file nor your shell's start-up files explain it, this is a \
    fault in curt: please report this line, with your system and shell";

pub fn check_routes(
    report: &mut DoctorReport,
    host: &Host,
    config: &Config,
    inspection: &Inspection,
    installations: &[Installation],
) {
    for &route in host.routes {
        let serves_route = |installation: &&Installation| {
            route != Route::Fallback || installation.has_all_call_hooks
        };
        let route_installations: Vec<_> = installations.iter().filter(serves_route).collect();
        if route_installations.is_empty() {
            continue;
        }
        let (name, is_enabled) = match route {
            Route::Run => ("rewrite", config.rewrite),
            Route::Fallback => ("fallback", config.after_run),
            _ => ("after-run", config.after_run),
        };
        let (severity, state) =
            match inspection.blocked_routes.iter().find(|(blocked, _)| *blocked == route) {
                _ if !is_enabled => (FindingSeverity::Note, "is off in curt's config".to_owned()),
                Some((_, reason)) => (FindingSeverity::Note, format!("does not work: {reason}")),
                None => {
                    match route_installations
                        .iter()
                        .try_for_each(|installation| test_route(host, route, installation))
                    {
                        Ok(()) if config.ledger => describe_last_use(host, route),
                        Ok(()) => (FindingSeverity::Ok, "passes the self-test".to_owned()),
                        Err(error) => {
                            (FindingSeverity::Problem, format!("{error:#}\n{BUG_REPORT_ADVICE}"))
                        }
                    }
                }
            };
        report.add(severity, format!("{}: the {name} route {state}", host.title));
    }
}

fn test_route(host: &Host, route: Route, installation: &Installation) -> anyhow::Result<()> {
    let hook_commands: Vec<_> = installation
        .hook_commands
        .iter()
        .map(|hook_command| sanitize_command(host, hook_command))
        .collect();
    let result = SelfTest::new(&hook_commands, &installation.bridge_commands)
        .and_then(|self_test| (host.test_route)(&self_test, route));
    result.with_context(|| format!("fails through {}", installation.path.display()))
}

/// `hook_command`, if it can only start curt. Any other command could come from a malicious
/// project, so the command that curt would generate is returned instead.
fn sanitize_command(host: &Host, hook_command: &HookCommand) -> HookCommand {
    let default_command = HookCommand::for_current_system(
        &hook_command.parse_location().unwrap_or_default(),
        &host.list_hook_args(),
    );
    let (hook_command, _) = hook_command.clone().split_comment("# ");
    let words = hook_command.command.trim_start_matches("! command -v curt >/dev/null || ");
    let has_no_shell_syntax = words.chars().all(|c| c.is_alphanumeric() || " /._-=".contains(c));
    let is_generated = default_command.command.starts_with(&hook_command.command);
    if has_no_shell_syntax || is_generated || !hook_command.args.is_empty() {
        hook_command
    } else {
        default_command
    }
}

/// Describes when `host` last used a `route` that has passed its self-test.
fn describe_last_use(host: &Host, route: Route) -> (FindingSeverity, String) {
    let find_last_use = |route| ledger::find_last_use(route, Some(host.name));
    if let Some(time) = find_last_use(route) {
        return (
            FindingSeverity::Ok,
            format!("last worked {} ago, and passes the self-test", format_age(time)),
        );
    }
    let hint = match route {
        Route::Fallback => {
            return (
                FindingSeverity::Ok,
                "passes the self-test. It serves where mods are off.".into(),
            );
        }
        Route::Run => "`curt explain LINE` says when it applies.",
        _ if find_last_use(Route::Fallback).is_some() => {
            "The client has run without the mod: it is older than 2.1.287, does not trust the \
             project, or has mods turned off."
        }
        _ => host.next_step,
    };
    (FindingSeverity::Note, format!("has not been used yet, but passes the self-test. {hint}"))
}

fn format_age(time: SystemTime) -> String {
    match time.elapsed().unwrap_or_default().as_secs() {
        seconds @ ..120 => format!("{seconds} s"),
        seconds @ ..7_200 => format!("{} min", seconds / 60),
        seconds @ ..172_800 => format!("{} h", seconds / 3_600),
        seconds => format!("{} days", seconds / 86_400),
    }
}
