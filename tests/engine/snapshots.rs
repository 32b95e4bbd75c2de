//! Each fixture's expected output is its `shown.txt`, so that a diff shows the effect of a change.
//! `SNAPSHOTS=overwrite cargo test snapshots` regenerates these files.

use std::path::PathBuf;

use curt::catalog::Catalog;
use curt::fixture::Fixture;
use snapbox::data::DataFormat;
use snapbox::{Assert, Data};

use crate::{get_fixture_directory, get_unfiltered_directory};

#[test]
fn every_fixture_matches_its_snapshot() {
    let (catalog, assert) = (Catalog::default(), Assert::new().action_env("SNAPSHOTS"));
    let mut differences = Vec::new();
    let read_fixtures = |root: PathBuf| {
        Fixture::read_all(&root).unwrap().into_iter().map(move |fixture| (root.clone(), fixture))
    };
    for (root, fixture) in
        [get_fixture_directory(), get_unfiltered_directory()].into_iter().flat_map(read_fixtures)
    {
        let path = root.join(&fixture.filter).join(&fixture.name).join("shown.txt");
        let shown = fixture.check(&catalog, usize::MAX).shown;
        let shown = Data::text(String::from_utf8_lossy(&shown));
        let snapshot = Data::read_from(&path, Some(DataFormat::Text)).raw();
        differences.extend(assert.try_eq(Some(&path.display()), shown, snapshot).err());
    }
    differences.iter().for_each(|difference| eprintln!("{difference}"));
    assert_eq!(differences.len(), 0);
}
