//! Shortening recorded output as a real run would, with nothing stored.

use super::processor::{Outcome, Stream};
use super::raw_copy::RawCopy;
use crate::catalog::Catalog;
use crate::engine::plan::Plan;
use crate::limits::Limits;

/// What Claude Code would be given.
pub struct Replay {
    pub shown: Vec<u8>,
    /// The first filter that took part, if any did.
    pub filter: Option<String>,
    /// The words of the first command that has no filter, and whose output may be shortened.
    pub unknown: Option<Vec<String>>,
}

pub fn replay(catalog: &Catalog, line: &str, exit: Option<i32>, raw: &[u8]) -> Replay {
    let plan = Plan::from_line(line, catalog);
    let changeable = plan.parts.iter().filter(|part| part.may_change());
    let unknown = changeable.filter_map(|part| part.unknown.clone()).next();
    let (shown, outcome) = replay_with_limits(Limits::CLAUDE, catalog, plan, exit, [raw], false);
    Replay { shown, filter: outcome.filter, unknown }
}

/// What `curt filter` would show of output that arrives in chunks, with a trace of the lines if
/// asked for.
pub fn replay_chunks<'a>(
    catalog: &Catalog,
    plan: Plan,
    exit: Option<i32>,
    chunks: impl IntoIterator<Item = &'a [u8]>,
    trace: bool,
) -> (Vec<u8>, Outcome) {
    replay_with_limits(Limits::PIPE, catalog, plan, exit, chunks, trace)
}

fn replay_with_limits<'a>(
    limits: Limits,
    catalog: &Catalog,
    plan: Plan,
    exit: Option<i32>,
    chunks: impl IntoIterator<Item = &'a [u8]>,
    trace: bool,
) -> (Vec<u8>, Outcome) {
    let mut shown = Vec::new();
    let mut stream = Stream::new(catalog, plan, limits, RawCopy::simulated(), &mut shown);
    if trace {
        stream.enable_trace();
    }
    stream.set_exit_status(exit);
    let fed = chunks.into_iter().try_for_each(|chunk| stream.feed(chunk));
    let outcome = fed.and_then(|()| stream.finish(exit)).expect("a write to memory cannot fail");
    (shown, outcome)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_in_the_engine_lets_the_output_through() {
        let noise = "   Compiling serde v1.0.200\n";
        let rest = "a line that breaks the engine\nerror: the last word\n";
        let show = |raw: &str| {
            let replay = replay(&Catalog::default(), "cargo build", Some(0), raw.as_bytes());
            String::from_utf8(replay.shown).unwrap()
        };
        let short = noise.repeat(20) + rest;
        assert_eq!(show(&short), short);
        let long = show(&(noise.repeat(30_000) + rest));
        assert!(long.contains(rest) && long.ends_with("; curt show kvtmr]\n"));
    }
}
