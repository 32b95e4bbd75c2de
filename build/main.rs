//! Checks every file in `filters/` and packs them, so that a run reads only the filters it uses.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::PathBuf;
use std::{env, fs};

mod automata;
mod linker;
#[allow(dead_code)]
#[path = "../src/catalog/pattern.rs"]
mod pattern;
#[allow(dead_code)]
#[path = "../src/catalog/spec.rs"]
mod spec;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=filters");
    let mut filters = BTreeMap::new();
    for entry in fs::read_dir("filters")? {
        let path = entry?.path();
        let Some(name) = path.file_name().and_then(|name| name.to_str()?.strip_suffix(".toml"))
        else {
            continue;
        };
        let text = fs::read_to_string(&path)?;
        let filter = spec::Filter::parse(name, &text)
            .and_then(spec::Filter::validate)
            .map_err(|error| format!("{}:{error}", path.display()))?;
        filters.insert(name.to_owned(), (filter, text));
    }

    // Offsets into one blob instead of a table of pointers: the loader has nothing to relocate.
    let mut packs = automata::Packs::default();
    // What one run reads lies together: all the signatures, and then each filter's rules.
    let signatures = filters.values_mut().flat_map(|(filter, _)| &mut filter.signatures);
    signatures.into_iter().try_for_each(|pattern| automata::prebuild(pattern, &mut packs))?;
    let others = filters.values_mut().flat_map(|(filter, _)| filter.iter_line_patterns());
    others.into_iter().try_for_each(|pattern| automata::prebuild(pattern, &mut packs))?;
    let automata::Packs { prefix_tables, dfas: mut blob } = packs;
    let mut pack = |bytes: &[u8]| {
        blob.extend_from_slice(bytes);
        format!("({}, {})", blob.len() - bytes.len(), blob.len())
    };
    let mut programs: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    let mut signatures = Vec::new();
    let mut arms = String::new();
    for (name, (filter, text)) in &filters {
        if let Some(missing) = filter.include.iter().find(|name| !filters.contains_key(*name)) {
            return Err(
                format!("filters/{name}.toml includes `{missing}`, which is no filter").into()
            );
        }
        for program in filter.header.commands.iter().filter_map(|line| line.split(' ').next()) {
            let names = programs.entry(program).or_default();
            names.push(name);
            names.dedup();
        }
        signatures.extend(filter.signatures.iter().map(|pattern| (name, pattern)));
        let (packed, source) = (pack(&postcard::to_allocvec(filter)?), pack(text.as_bytes()));
        writeln!(arms, "{name:?} => Some([{packed}, {source}]),")?;
    }
    let mut code = format!(
        "fn find_ranges(name: &str) -> Option<[ByteRange; 2]> {{ match name {{ {arms} _ => None }} }}\n"
    );
    code += "fn find_filter_names(program: &str) -> ByteRange { match program {\n";
    for (program, names) in programs {
        writeln!(code, "{program:?} => {},", pack(names.join(" ").as_bytes()))?;
    }
    code += "_ => (0, 0) } }\n";
    writeln!(
        code,
        "const SIGNATURES: ByteRange = {};",
        pack(&postcard::to_allocvec(&signatures)?)
    )?;
    let names: Vec<&str> = filters.keys().map(String::as_str).collect();
    writeln!(code, "const NAMES: ByteRange = {};", pack(names.join(" ").as_bytes()))?;

    let out = PathBuf::from(env::var("OUT_DIR")?);
    fs::write(out.join("filters.bin"), blob)?;
    fs::write(out.join("prefix_tables.bin"), prefix_tables)?;
    fs::write(out.join("filters.rs"), code)?;
    linker::configure_linker()?;
    Ok(())
}
