//! Evicts stored output while a tool fills the disk.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use crate::store::{raw, space};

/// The write rate that the interval between checks allows for.
const MAX_BYTES_PER_MILLISECOND: u64 = 4 << 20;
const MIN_INTERVAL: Duration = Duration::from_millis(5);
const MAX_INTERVAL: Duration = Duration::from_secs(1);
/// The first check compares with this, so a disk that is low on space already counts as filling.
const INITIAL_BASELINE_BYTES: u64 = 128 << 20;

pub struct SpaceMonitor {
    /// Each store directory, with its highest spare bytes since the last eviction.
    baselines: Vec<(PathBuf, u64)>,
    pub next_check: Instant,
}

impl SpaceMonitor {
    /// Runs the first check. Call it before the tool starts.
    pub fn start() -> Self {
        let directories = raw::list_write_directories().into_iter();
        let baselines = directories.map(|path| (path, INITIAL_BASELINE_BYTES)).collect();
        let mut monitor = Self { baselines, next_check: Instant::now() };
        monitor.check_space();
        monitor
    }

    /// Evicts if a disk has lost a quarter of its spare bytes, as listing the store on every check
    /// would be too slow.
    pub fn check_space(&mut self) {
        let mut interval = MAX_INTERVAL;
        for (directory, baseline) in &mut self.baselines {
            let mut spare_bytes = space::get_spare_bytes(directory);
            if spare_bytes < *baseline - *baseline / 4 {
                raw::reclaim_space();
                spare_bytes = space::get_spare_bytes(directory);
                *baseline = 0;
            }
            *baseline = spare_bytes.max(*baseline);
            // With no spare bytes, nothing is left to evict.
            if spare_bytes > 0 {
                let time_to_fill = Duration::from_millis(spare_bytes / MAX_BYTES_PER_MILLISECOND);
                interval = interval.min(time_to_fill);
            }
        }
        self.next_check = Instant::now() + interval.max(MIN_INTERVAL);
    }
}
