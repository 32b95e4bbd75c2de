//! The effective configuration of a project: the user's config and filters, and the trusted ones in
//! the project's `.curt` directory.

pub mod files;
mod trust;

use std::path::{Path, PathBuf};

use crate::catalog::exclusions::Exclusions;
use crate::catalog::{Catalog, custom};
use crate::config::{self, Config};
use files::ProjectFiles;

pub struct Project {
    /// The repository, or outside one the current directory.
    pub root: PathBuf,
    /// The user's settings, without the features that the project disables.
    pub config: Config,
    pub catalog: Catalog,
}

impl Project {
    pub fn load(cwd: &Path, user_config: &Config) -> Self {
        let root = config::find_project_root(cwd).to_owned();
        let project_files = ProjectFiles::read(&root).retain_trusted();
        let mut config = user_config.clone();
        let mut exclusions = vec![Exclusions::new(user_config, "your config")];
        if let Ok(Some(project_config)) = project_files.parse_config() {
            // A project can disable features, but cannot enable any that the user has disabled.
            config.rewrite &= project_config.rewrite;
            config.after_run &= project_config.after_run;
            config.store &= project_config.store;
            config.ledger &= project_config.ledger;
            exclusions.push(Exclusions::new(&project_config, "the project's config"));
        }
        let mut filters = project_files.filters;
        filters.extend(
            custom::get_user_directory()
                .iter()
                .flat_map(|directory| custom::read_directory(directory)),
        );
        Self { root, config, catalog: Catalog::new(filters, exclusions) }
    }

    /// The problems in the config and filter files, each with its fix.
    pub fn list_problems(&self) -> Vec<String> {
        let mut problems = self.catalog.list_problems();
        problems.extend(ProjectFiles::read(&self.root).list_problems());
        problems
    }
}
