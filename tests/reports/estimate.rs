//! Compares the token estimate with the o200k tokenizer. The fixtures are not part of the
//! estimate's training data.

use std::path::Path;

use curt::catalog::Catalog;
use curt::store::ledger::estimate_tokens;

#[test]
fn the_estimated_total_for_the_fixtures_is_within_ten_percent() {
    let tokenizer = tiktoken_rs::o200k_base().unwrap();
    let catalog = Catalog::default();
    let mut totals = [("raw", 0, 0), ("shortened", 0, 0)];
    for entry in walkdir::WalkDir::new(Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures")) {
        let path = entry.unwrap().into_path();
        if !path.ends_with("case.toml") {
            continue;
        }
        let case: toml::Table = std::fs::read_to_string(&path).unwrap().parse().unwrap();
        let (line, exit) = (case["command"].as_str().unwrap(), case["exit"].as_integer().unwrap());
        let raw = std::fs::read(path.with_file_name("output.txt")).unwrap();
        let shown = curt::stream::replay(&catalog, line, Some(exit as i32), &raw).shown;
        for (text, (_, estimated, actual)) in [raw, shown].iter().zip(&mut totals) {
            *estimated += estimate_tokens(text);
            *actual += tokenizer.encode_ordinary(&String::from_utf8_lossy(text)).len() as u64;
        }
    }
    for (kind, estimated, actual) in totals {
        println!("{kind}: {estimated} estimated, {actual} real");
        assert!(estimated.abs_diff(actual) * 10 < actual);
    }
}
