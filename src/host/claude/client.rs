//! The client's name, config directory, mod files and output limits.

use std::path::PathBuf;

use crate::host::bridge::Bridge;
use crate::limits::{Limit, Limits, MIN_BUDGET_CHARS};
use crate::platform::get_env_path;
use crate::store::ledger::Consumer;

pub const NAME: &str = "claude";
pub const MODES: [&str; 6] =
    ["default", "acceptEdits", "plan", "auto", "dontAsk", "bypassPermissions"];
/// Tells `curt run` the client's `bashOutputMaxChars`.
pub const LIMIT_VARIABLE: &str = "CURT_MAX_CHARS";

/// The client loads a plugin that it finds among the skills, with no entry in the settings.
pub const MOD: Bridge = Bridge {
    directory: "skills/curt",
    files: &[
        (
            ".claude-plugin/plugin.json",
            "{\"name\": \"curt\", \"description\": \"Shortens the output of Bash calls\"}\n",
        ),
        ("hooks/hooks.json", "{\"modules\": [\"./curt.js\"]}\n"),
        ("hooks/curt.js", include_str!("../../../hooks/curt.js")),
    ],
};

pub fn get_config_directory() -> Option<PathBuf> {
    get_env_path("CLAUDE_CONFIG_DIR").or_else(|| Some(std::env::home_dir()?.join(".claude")))
}

/// The client's limits. `setting` is `bashOutputMaxChars`: how many characters the client reads,
/// and shows of a passing call. Without it `BASH_MAX_OUTPUT_LENGTH` applies, which can only lower
/// the limits.
pub fn get_consumer(setting: Option<u64>) -> Consumer {
    let Limits { passed, failed } = Limits::CLAUDE;
    let variable = read_positive_variable("BASH_MAX_OUTPUT_LENGTH").map(|length| length as usize);
    let client_max = match setting {
        Some(setting) => setting.clamp(4_000, 128_000) as usize,
        None => variable.map_or(passed.max_chars, |length| length.min(passed.max_chars)),
    };
    let clamp_limit = |limit: Limit| Limit {
        max_chars: limit.max_chars.min(client_max),
        truncated_chars: limit.truncated_chars.min(client_max),
        budget: limit
            .budget
            .map(|budget| budget.min(client_max))
            .filter(|budget| *budget >= MIN_BUDGET_CHARS),
    };
    let limits = Limits {
        passed: Limit { max_chars: client_max, ..clamp_limit(passed) },
        failed: clamp_limit(failed),
    };
    Consumer { host: NAME, limits }
}

/// The consumer of the capture file, and the limits that `curt run` fits its output to. The exit
/// code of the whole line is not known yet, so only output over the limit for passing calls is
/// truncated.
pub fn get_run_consumer() -> (Consumer, Limits) {
    let consumer = get_consumer(read_positive_variable(LIMIT_VARIABLE));
    let Limits { passed, failed } = consumer.limits;
    (consumer, Limits { passed, failed: Limit { max_chars: passed.max_chars, ..failed } })
}

fn read_positive_variable(variable: &str) -> Option<u64> {
    std::env::var(variable).ok()?.trim().parse().ok().filter(|number| *number > 0)
}
