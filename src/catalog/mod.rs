//! The available filters, and the choice of one for a command.

pub mod builtin;
pub mod command;
pub mod custom;
pub mod exclusions;
pub mod filter;
pub mod matcher;
pub mod pattern;
pub mod set;
pub mod spec;
pub mod steps;

use std::borrow::Cow;
use std::cell::{OnceCell, RefCell};
use std::collections::BTreeSet;
use std::rc::Rc;

use command::Command;
use custom::CustomFilterFile;
use exclusions::Exclusions;
use filter::Filter;
use set::PatternSet;
use spec::FilterHeader;

/// The default holds the built-in filters alone.
#[derive(Default)]
pub struct Catalog {
    /// In order of precedence.
    custom: Vec<CustomFilterFile>,
    exclusions: Vec<Exclusions>,
    /// The filters that were asked for so far, so that many outputs share their automata.
    loaded: RefCell<Vec<Rc<Filter>>>,
    /// The headers of the filters that may serve each program that was asked about.
    headers: RefCell<foldhash::HashMap<String, Rc<[FilterHeader]>>>,
    signatures: OnceCell<Signatures>,
}

/// The patterns that identify a tool by its output.
pub struct Signatures {
    /// The filter of each pattern.
    pub names: Vec<Cow<'static, str>>,
    pub patterns: PatternSet,
}

/// The filter for a command, after any launchers such as `env`, `timeout`, `npx` and `uv run`.
pub struct FilterChoice {
    /// The name of the filter.
    pub filter: String,
    /// Whether `curt run` may be inserted before it. False for tools that the host replaces by
    /// functions, for follow and watch modes and for formats that must stay exact.
    pub is_rewritable: bool,
    /// Why the output must stay byte for byte, if it must.
    pub exact: Option<String>,
    /// Whether the command runs until it is stopped, or talks to a person.
    pub is_interactive: bool,
    /// Whether the command runs programs of the user's choice, as `make` and `npm run` do.
    pub detects_filters: bool,
}

impl Catalog {
    /// The built-in filters behind `custom`, which are in order of precedence.
    pub fn new(custom: Vec<CustomFilterFile>, exclusions: Vec<Exclusions>) -> Self {
        Self { custom, exclusions, ..Self::default() }
    }

    /// Puts files ahead of all others.
    pub fn prepend_files(&mut self, files: Vec<CustomFilterFile>) {
        self.custom.splice(..0, files);
        (self.loaded, self.headers, self.signatures) = Default::default();
    }

    pub fn list_custom_files(&self) -> &[CustomFilterFile] {
        &self.custom
    }

    /// The custom file in force under this name. An invalid one is ignored.
    pub fn find_custom_file(&self, name: &str) -> Option<&CustomFilterFile> {
        self.custom.iter().find(|file| file.name == name && file.get_filter().is_ok())
    }

    pub fn is_excluded(&self, name: &str) -> bool {
        self.exclusions.iter().any(|config| config.check_filter(name).is_some())
    }

    fn is_builtin_active(&self, name: &str) -> bool {
        self.find_custom_file(name).is_none() && !self.is_excluded(name)
    }

    fn list_custom_filters(&self, word: &str) -> impl Iterator<Item = &spec::Filter> {
        let files = self.custom.iter().filter(move |file| file.may_mention(word));
        files
            .filter(|file| !self.is_excluded(&file.name))
            .filter(|file| {
                self.find_custom_file(&file.name).is_some_and(|first| first.path == file.path)
            })
            .flat_map(|file| file.get_filter())
    }

    pub fn list_names(&self) -> BTreeSet<&str> {
        let custom = self.custom.iter().filter(|file| file.get_filter().is_ok());
        custom
            .map(|file| file.name.as_str())
            .chain(builtin::list_names().map(|name| name as &str))
            .collect()
    }

    /// The programs that `curt run` may stand before, in some of their commands.
    pub fn list_rewritable_programs(&self) -> BTreeSet<String> {
        let custom = self
            .custom
            .iter()
            .flat_map(|file| file.get_filter())
            .map(|filter| filter.header.clone());
        let headers = builtin::list_names().filter_map(builtin::get_header).chain(custom);
        let commands = headers.filter(|header| header.rewrite).flat_map(|header| header.commands);
        commands
            .filter_map(|entry| {
                Some(command::normalize_program(entry.split_whitespace().next()?).to_owned())
            })
            .collect()
    }

    /// A filter as its file has it.
    pub fn get_spec(&self, name: &str) -> Option<spec::Filter> {
        match self.find_custom_file(name) {
            _ if self.is_excluded(name) => None,
            Some(file) => file.get_filter().clone().ok(),
            None => builtin::get_filter(name),
        }
    }

    /// A filter in working form.
    pub fn load_filter(&self, name: &str) -> Option<Rc<Filter>> {
        let mut loaded = self.loaded.borrow_mut();
        loaded.iter().find(|filter| filter.name == name).cloned().or_else(|| {
            loaded.push(Rc::new(Filter::new(self.get_spec(name)?)));
            loaded.last().cloned()
        })
    }

    pub fn get_signatures(&self) -> &Signatures {
        self.signatures.get_or_init(|| {
            let custom = self.list_custom_filters("signatures").flat_map(|filter| {
                filter.signatures.iter().map(|one| (filter.header.name.clone().into(), one.clone()))
            });
            let builtin = builtin::list_signatures().into_iter();
            let builtin = builtin.filter(|(name, _)| self.is_builtin_active(name));
            let all = custom.chain(builtin.map(|(name, pattern)| (name.into(), pattern)));
            let (names, patterns): (_, Vec<_>) = all.unzip();
            Signatures { names, patterns: PatternSet::new(patterns) }
        })
    }

    /// Why a config says to leave this command alone, if one does.
    pub fn find_exclusion(&self, words: &[&str]) -> Option<String> {
        self.exclusions.iter().find_map(|config| config.check_command(words))
    }

    /// The filter for a command, given its unquoted words after any `NAME=value` prefix.
    pub fn choose_filter(&self, words: &[&str]) -> Option<FilterChoice> {
        let mut choice = self.choose_for_command(&Command::unwrap_launchers(words).last()?)?;
        let unused =
            || self.exclusions.iter().find_map(|config| config.check_filter(&choice.filter));
        choice.exact = self.find_exclusion(words).or_else(unused).or(choice.exact);
        choice.is_rewritable &= choice.exact.is_none();
        Some(choice)
    }

    /// Of equal matches the last wins, so custom filters come last.
    fn list_headers(&self, program: &str) -> Rc<[FilterHeader]> {
        if let Some(headers) = self.headers.borrow().get(program) {
            return headers.clone();
        }
        let builtin = builtin::list_headers(program)
            .filter(|header| self.find_custom_file(&header.name).is_none());
        let custom = self.list_custom_filters(program).map(|filter| filter.header.clone());
        let headers: Rc<[FilterHeader]> = builtin.chain(custom).collect();
        // Only the programs that have a filter are remembered, as they are few.
        if !headers.is_empty() {
            self.headers.borrow_mut().insert(program.to_owned(), headers.clone());
        }
        headers
    }

    fn choose_for_command(&self, command: &Command) -> Option<FilterChoice> {
        let headers = self.list_headers(command.program);
        let (_, header) = (headers.iter())
            .filter_map(|header| {
                Some((header.commands.iter().flat_map(|c| command.match_entry(c)).max()?, header))
            })
            .max_by_key(|(fit, _)| *fit)?;
        let is_on = |entry: &String| {
            command.has_argument(entry) && !command.has_argument(&format!("{entry} false"))
        };
        let is_interactive = header.follow.iter().any(is_on);
        let argument = command.find_format_flag().or_else(|| command.find_any(&header.exact));
        Some(FilterChoice {
            filter: header.name.clone(),
            is_rewritable: header.rewrite && !is_interactive && !command.is_remote,
            exact: argument.map(command::describe_format_request),
            is_interactive,
            detects_filters: header.detect,
        })
    }

    /// What is wrong with the filter files and the exclusions, each with its fix.
    pub fn list_problems(&self) -> Vec<String> {
        let names = self.list_names();
        let mut problems = Vec::new();
        for file in &self.custom {
            match file.get_filter() {
                Err(error) => problems.push(format!("{error}; the file is ignored until mended")),
                Ok(filter) => problems.extend(
                    filter.include.iter().filter(|name| !names.contains(name.as_str())).map(
                        |name| {
                            let path = file.path.display();
                            format!(
                                "{path}: includes `{name}`, which `curt filters list` does not have"
                            )
                        },
                    ),
                ),
            }
        }
        for Exclusions { origin, filters, .. } in &self.exclusions {
            problems.extend(filters.iter().filter(|name| !names.contains(name.as_str())).map(
                |name| {
                    format!("{origin} excludes `{name}`, which `curt filters list` does not have")
                },
            ));
        }
        problems
    }
}
