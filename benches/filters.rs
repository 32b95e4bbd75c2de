//! Benchmarks each filter on each of its fixtures.

use std::hint::black_box;
use std::path::Path;
use std::time::Duration;

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use curt::catalog::Catalog;
use curt::fixture::Fixture;
use curt::stream::replay;

fn benchmark_filters(criterion: &mut Criterion) {
    let catalog = Catalog::default();
    let fixtures =
        Fixture::read_all(&Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures")).unwrap();
    for cases in fixtures.chunk_by(|a, b| a.filter == b.filter) {
        let mut group = criterion.benchmark_group(&cases[0].filter);
        group
            .sample_size(10)
            .warm_up_time(Duration::from_millis(30))
            .measurement_time(Duration::from_millis(100));
        for Fixture { name, case, output, .. } in cases {
            group.throughput(Throughput::Bytes(output.len() as u64));
            group.bench_function(name, |bencher| {
                bencher
                    .iter(|| replay(&catalog, &case.command, Some(case.exit), black_box(output)));
            });
        }
    }
}

criterion_group!(benches, benchmark_filters);
criterion_main!(benches);
