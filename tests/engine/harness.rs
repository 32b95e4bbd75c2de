//! Running the engine without a stream around it. The fuzz target includes this file too.

use curt::catalog::Catalog;
use curt::engine::plan::Plan;
use curt::engine::{Engine, Loss, WindowEnd};

/// Processes `raw` in windows of `window_length` bytes. Each but the last ends with `end`. If that is
/// `Quiet`, the tool is then stopped.
pub fn run_windows(
    catalog: &Catalog,
    plan: &Plan,
    raw: &[u8],
    window_length: usize,
    end: WindowEnd,
) -> (Vec<u8>, Loss) {
    let mut engine = Engine::new(catalog, plan.clone(), true);
    engine.parser.preview(raw);
    let mut windows = raw.chunks(window_length);
    let last_window = windows.next_back().unwrap_or_default();
    windows.for_each(|window| engine.process_window(&window.into(), end));
    let last_end = if end == WindowEnd::Quiet { WindowEnd::Stalled } else { WindowEnd::End };
    engine.process_window(&last_window.into(), last_end);
    let (output, loss) = engine.take_output();
    (output.text, loss)
}

/// Processes `raw` as one window.
pub fn run_whole(catalog: &Catalog, plan: &Plan, raw: &[u8]) -> (Vec<u8>, Loss) {
    run_windows(catalog, plan, raw, usize::MAX, WindowEnd::Full)
}
