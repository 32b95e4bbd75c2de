//! The first line names a filter, and the rest is its input. Nothing may panic or grow.
#![no_main]

#[path = "../../../tests/engine/harness.rs"]
mod harness;

use curt::catalog::Catalog;
use curt::engine::WindowEnd;
use curt::engine::plan::Plan;

thread_local!(static CATALOG: Catalog = Catalog::default());

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let (name, raw) =
        data.split_at(data.iter().position(|&byte| byte == b'\n').map_or(0, |index| index + 1));
    let name = String::from_utf8_lossy(name);
    let plan =
        if name.trim().is_empty() { Plan::unknown() } else { Plan::from_filter(name.trim()) };
    CATALOG.with(|catalog| {
        harness::run_whole(catalog, &plan, raw);
        harness::run_windows(catalog, &plan, raw, 61, WindowEnd::Full);
        harness::run_windows(catalog, &plan, raw, 61, WindowEnd::Quiet);
        let (shown, _) = curt::stream::replay_chunks(catalog, plan.clone(), Some(1), [raw], false);
        assert!(shown.len() <= raw.len());
    });
});
