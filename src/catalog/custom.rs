//! Filter files that users write, in their config directory or in a project.

use std::cell::OnceCell;
use std::fs;
use std::path::{Path, PathBuf};

use super::builtin;
use super::spec::{Filter, Rule};
use crate::config;

const MAX_FILE_BYTES: u64 = 256 << 10;

pub struct CustomFilterFile {
    pub name: String,
    pub path: PathBuf,
    pub text: Result<String, String>,
    parsed: OnceCell<Result<Filter, String>>,
}

impl CustomFilterFile {
    pub fn read(path: PathBuf) -> Option<Self> {
        let name = path.file_name()?.to_str()?.strip_suffix(".toml")?.to_owned();
        let text = match fs::metadata(&path) {
            Ok(file) if !file.is_file() => return None,
            Ok(file) if file.len() > MAX_FILE_BYTES => Err("larger than 256 KB".to_owned()),
            _ => fs::read_to_string(&path).map_err(|error| error.to_string()),
        };
        Some(Self::new(name, path, text))
    }

    pub fn new(name: String, path: PathBuf, text: Result<String, String>) -> Self {
        Self { name, path, text, parsed: OnceCell::new() }
    }

    /// Whether the file or its built-in filter contains `word`. Other files need not be parsed.
    pub fn may_mention(&self, word: &str) -> bool {
        let texts = [self.text.as_deref().ok(), builtin::get_source(&self.name)];
        texts.into_iter().flatten().any(|text| text.contains(word))
    }

    /// The lines at which this file's rules stand.
    pub fn list_rule_lines(&self) -> Vec<usize> {
        let rules = self.get_filter().iter().flat_map(|filter| &filter.rules);
        rules.map(|rule| rule.line).filter(|&line| line > 0).collect()
    }

    /// The filter, or an error that names the file and line.
    pub fn get_filter(&self) -> &Result<Filter, String> {
        self.parsed.get_or_init(|| {
            let path = self.path.display();
            let text = self.text.as_ref().map_err(|error| format!("{path}: {error}"))?;
            let custom =
                Filter::parse(&self.name, text).map_err(|error| format!("{path}:{error}"))?;
            let whole = match builtin::get_filter(&self.name) {
                _ if !custom.extend => custom,
                Some(base) => extend_filter(base, custom),
                None => {
                    return Err(format!("{path}: `extend` needs the name of a built-in filter"));
                }
            };
            whole.validate().map_err(|error| format!("{path}:{error}"))
        })
    }
}

/// `base` with the lists of `custom` added, its rules first.
fn extend_filter(base: Filter, mut custom: Filter) -> Filter {
    custom.header.commands.extend(base.header.commands);
    custom.header.exact.extend(base.header.exact);
    custom.header.follow.extend(base.header.follow);
    custom.header.rewrite &= base.header.rewrite;
    custom.header.detect |= base.header.detect;
    custom.include.extend(base.include);
    custom.signatures.extend(base.signatures);
    custom.omit.extend(base.omit);
    // Line 0 keeps the built-in rules apart from those of the file.
    custom.rules.extend(base.rules.into_iter().map(|rule| Rule { line: 0, ..rule }));
    Filter {
        description: base.description,
        prefix: custom.prefix.or(base.prefix),
        shape: custom.shape.or(base.shape),
        only: custom.only.or(base.only),
        among: custom.among.or(base.among),
        ..custom
    }
}

pub fn get_user_directory() -> Option<PathBuf> {
    Some(config::get_config_directory()?.join("filters"))
}

pub fn read_directory(directory: &Path) -> Vec<CustomFilterFile> {
    let entries = fs::read_dir(directory).into_iter().flatten().flatten();
    let mut files: Vec<_> =
        entries.filter_map(|entry| CustomFilterFile::read(entry.path())).collect();
    files.sort_by(|a, b| a.name.cmp(&b.name));
    files
}
