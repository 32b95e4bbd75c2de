//! Checks on the module structure of `src/`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use regex::Regex;

/// For each module such as `engine::render`, the modules that its `use` lines and paths name.
fn collect_imports() -> BTreeMap<String, BTreeSet<String>> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut texts = BTreeMap::new();
    for entry in walkdir::WalkDir::new(&root).into_iter().flatten() {
        let path = entry.path().strip_prefix(&root).unwrap();
        if path.extension().is_some_and(|end| end == "rs") {
            let parts = path.with_extension("");
            let parts =
                parts.iter().map(|part| part.to_str().unwrap()).filter(|part| *part != "mod");
            let text = std::fs::read_to_string(entry.path()).unwrap();
            let code = text.split("#[cfg(test)]\nmod").next().unwrap().to_owned();
            texts.insert(parts.collect::<Vec<_>>().join("::"), code);
        }
    }
    let path = Regex::new(r"(\buse |\b)(\w+)((?:::\w+)+)?(?:::\{([^}]*)\})?").unwrap();
    let find_module = |mut path: String| loop {
        match path.rsplit_once("::") {
            _ if texts.contains_key(&path) => return Some(path),
            Some((outer, _)) => path = outer.to_owned(),
            None => return None,
        }
    };
    let parse_imports = |(name, text): (&String, &String)| {
        let mut named = BTreeSet::new();
        for found in
            path.captures_iter(text).filter(|found| found.get(3).or(found.get(4)).is_some())
        {
            let rest = found.get(3).map_or("", |rest| rest.as_str());
            let start = match &found[2] {
                "crate" => rest.trim_start_matches("::").to_owned(),
                "super" => name.rsplit_once("::").map_or("", |(outer, _)| outer).to_owned() + rest,
                child if texts.contains_key(&format!("{name}::{child}")) => {
                    format!("{name}::{child}{rest}")
                }
                _ => continue,
            };
            let items =
                found.get(4).map_or("self", |items| items.as_str()).split(',').map(str::trim);
            named.extend(
                items
                    .filter(|item| !item.is_empty())
                    .filter_map(|item| find_module(format!("{start}::{item}"))),
            );
        }
        named.remove(name);
        (name.clone(), named)
    };
    texts.iter().map(parse_imports).collect()
}

#[test]
fn engine_host_and_catalog_modules_have_no_import_cycle() {
    let imports = collect_imports();
    assert!(imports["engine::parse::section"].contains("engine::parse::task"));
    let is_checked =
        |name: &&String| ["engine", "host", "catalog"].iter().any(|top| name.starts_with(top));
    let is_in_cycle = |start: &&String| {
        let (mut reached, mut next) = (BTreeSet::new(), vec![*start]);
        while let Some(module) = next.pop() {
            next.extend(imports[module].iter().filter(|other| reached.insert(*other)));
        }
        reached.contains(*start)
    };
    assert_eq!(imports.keys().filter(is_checked).filter(is_in_cycle).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn platform_specific_code_is_only_in_the_platform_directory() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let platform_pattern =
        r"\bos::|\b(libc|rustix|signal_hook|windows_\w+)::|cfg\w*!?\(.*(unix|windows|target_os)";
    let platform_pattern = Regex::new(platform_pattern).unwrap();
    let files = walkdir::WalkDir::new(&root).into_iter().flatten().map(|entry| entry.into_path());
    let (inside, outside): (Vec<_>, Vec<_>) = files
        .filter(|path| {
            std::fs::read_to_string(path).is_ok_and(|code| platform_pattern.is_match(&code))
        })
        .partition(|path| path.starts_with(root.join("platform")));
    assert!(!inside.is_empty() && outside.is_empty(), "{outside:?}");
}
