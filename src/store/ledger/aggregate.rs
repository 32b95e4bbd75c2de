//! Aggregates old entries, which bounds the ledger's size and preserves its totals.

use std::collections::HashMap;
use std::collections::hash_map::Entry::{Occupied, Vacant};

use jiff::tz::TimeZone;

use super::entry::LedgerEntry;

/// The fields to drop, in order, while there are too many aggregates.
const COARSENING_STEPS: [fn(&mut LedgerEntry); 3] = [
    |entry| entry.is_undated = true,
    |entry| entry.project = "".into(),
    |entry| entry.filter = "".into(),
];

/// Returns one aggregate for each day, project, filter, host and route, oldest first. Above `limit`
/// aggregates, all but the newest `limit / 2` are coarsened.
pub fn aggregate_entries(
    entries: Vec<LedgerEntry<'static>>,
    limit: usize,
    time_zone: &TimeZone,
) -> Vec<LedgerEntry<'static>> {
    let mut aggregates = merge_entries(entries, time_zone);
    for coarsen in COARSENING_STEPS {
        if aggregates.len() <= limit {
            break;
        }
        let old_count = aggregates.len() - limit / 2;
        aggregates[..old_count].iter_mut().for_each(coarsen);
        aggregates = merge_entries(aggregates, time_zone);
    }
    aggregates
}

fn merge_entries(
    entries: Vec<LedgerEntry<'static>>,
    time_zone: &TimeZone,
) -> Vec<LedgerEntry<'static>> {
    let mut aggregates = HashMap::new();
    for entry in entries {
        let day = (!entry.is_undated).then(|| time_zone.to_datetime(entry.get_timestamp()).date());
        let names = [&entry.host, &entry.project, &entry.filter].map(|name| name.to_string());
        match aggregates.entry((day, entry.route, names)) {
            Vacant(slot) => {
                slot.insert(LedgerEntry {
                    aggregated_count: Some(entry.count_events()),
                    id: "".into(),
                    exit: None,
                    ..entry
                });
            }
            Occupied(slot) => {
                let aggregate = slot.into_mut();
                aggregate.time = aggregate.time.max(entry.time);
                aggregate.raw_tokens = aggregate.raw_tokens.saturating_add(entry.raw_tokens);
                aggregate.shown_tokens = aggregate.shown_tokens.saturating_add(entry.shown_tokens);
                aggregate.aggregated_count =
                    Some(aggregate.count_events().saturating_add(entry.count_events()));
            }
        }
    }
    let mut aggregates: Vec<_> = aggregates.into_values().collect();
    aggregates.sort_by_key(|aggregate| aggregate.time);
    aggregates
}

#[cfg(test)]
mod tests {
    use super::*;

    fn create_entry(time: i64, project: i64, filter: i64) -> LedgerEntry<'static> {
        let line = format!(
            r#"{{"v":1,"time":{time},"route":"run","project":"/p{project}","filter":"f{filter}","raw":9,"shown":2}}"#
        );
        LedgerEntry::parse(line.as_bytes()).unwrap().into_owned()
    }

    #[test]
    fn totals_survive_any_number_of_days_projects_and_filters() {
        for (projects, filters) in [(1, 1), (5, 2), (900, 3), (900, 901)] {
            let entries = (0..3_000).map(|n| create_entry(n * 20_000, n % projects, n % filters));
            let aggregates = aggregate_entries(entries.collect(), 100, &TimeZone::UTC);
            assert!(aggregates.len() <= 100);
            assert_eq!(aggregates.iter().map(LedgerEntry::count_events).sum::<u64>(), 3_000);
            assert_eq!(
                aggregates.iter().map(|aggregate| aggregate.raw_tokens).sum::<u64>(),
                27_000
            );
            assert_eq!(
                aggregates.iter().map(|aggregate| aggregate.shown_tokens).sum::<u64>(),
                6_000
            );
            assert!(aggregates.iter().rev().take(40).all(|aggregate| !aggregate.is_undated));
            assert_eq!(
                aggregates.iter().any(|aggregate| aggregate.project.is_empty()),
                projects == 900
            );
            assert_eq!(
                aggregates.iter().any(|aggregate| aggregate.filter.is_empty()),
                filters == 901
            );
        }
    }
}
