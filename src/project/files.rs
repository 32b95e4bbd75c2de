//! A project's `.curt` directory. Its files control what an agent reads, and a clone or a pull can
//! change them, so they apply only after the user has trusted them.

use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, ensure};

use super::trust::{self, TrustRecords};
use crate::catalog::custom::{self, CustomFilterFile};
use crate::config::{self, Config};

pub struct ProjectFiles {
    directory: PathBuf,
    /// Trusted separately from `filters`, so that a changed filter does not disable the exclusions.
    pub config: Option<CustomFilterFile>,
    pub filters: Vec<CustomFilterFile>,
}

pub fn get_filters_directory(cwd: &Path) -> PathBuf {
    config::find_project_root(cwd).join(".curt").join("filters")
}

impl ProjectFiles {
    pub fn read(root: &Path) -> Self {
        let directory = root.join(".curt");
        if !directory.exists() {
            return Self { directory, config: None, filters: Vec::new() };
        }
        let config = Some(directory.join("config.toml")).filter(|path| path.exists());
        let filters = custom::read_directory(&directory.join("filters"));
        Self { config: config.and_then(CustomFilterFile::read), filters, directory }
    }

    pub fn list_files(&self) -> impl Iterator<Item = &CustomFilterFile> {
        self.config.iter().chain(&self.filters)
    }

    pub fn parse_config(&self) -> anyhow::Result<Option<Config>> {
        let parse = |file: &CustomFilterFile| {
            let text = file.text.as_ref().map_err(|error| anyhow!("{error}"));
            let config = text.and_then(|text| Ok(toml::from_str(text)?));
            config.with_context(|| file.path.display().to_string())
        };
        self.config.as_ref().map(parse).transpose()
    }

    /// The digests of the config and of the filters, each `None` if there is no such file.
    fn compute_digests(&self) -> [Option<String>; 2] {
        let config = self.config.as_ref().map(|file| trust::compute_digest([get_contents(file)]));
        let filters =
            self.filters.iter().flat_map(|file| [file.name.as_bytes(), get_contents(file)]);
        [config, (!self.filters.is_empty()).then(|| trust::compute_digest(filters))]
    }

    fn load_trust_records(&self) -> TrustRecords {
        TrustRecords::load(&self.directory.join("filters"))
    }

    /// Whether there is an untrusted config, and whether there are untrusted filters.
    fn find_untrusted(&self) -> [bool; 2] {
        if self.list_files().next().is_none() {
            return [false; 2];
        }
        let records = self.load_trust_records();
        self.compute_digests().map(|digest| digest.is_some_and(|digest| !records.contains(&digest)))
    }

    /// Removes the untrusted files.
    pub fn retain_trusted(mut self) -> Self {
        let [is_config_untrusted, are_filters_untrusted] = self.find_untrusted();
        self.config.take_if(|_| is_config_untrusted);
        self.filters.retain(|_| !are_filters_untrusted);
        self
    }

    pub fn into_untrusted_filters(self) -> Vec<CustomFilterFile> {
        if self.find_untrusted()[1] { self.filters } else { Vec::new() }
    }

    pub fn grant_trust(&self) -> anyhow::Result<()> {
        ensure!(
            self.list_files().next().is_some(),
            "{} holds no config.toml and no filters",
            self.directory.display()
        );
        self.parse_config()?;
        for file in &self.filters {
            file.get_filter().as_ref().map_err(|error| anyhow!("{error}"))?;
        }
        let records = self.load_trust_records();
        self.compute_digests().iter().flatten().try_for_each(|digest| records.add(digest))
    }

    /// Revokes the trust in these files, and in every version that was trusted in this directory.
    /// Returns whether any was trusted.
    pub fn revoke_trust(&self) -> anyhow::Result<bool> {
        let digests: Vec<_> = self.compute_digests().into_iter().flatten().collect();
        let was_trusted = self.load_trust_records().remove(&digests)?;
        // Marks the notice as shown, because the user has revoked the trust deliberately.
        self.take_notice();
        Ok(was_trusted)
    }

    /// Names the files that are ignored as untrusted, if there are any.
    pub fn describe_untrusted(&self) -> Option<String> {
        let subject = match self.find_untrusted() {
            [false, false] => return None,
            [true, false] => "config",
            [false, true] => "filters",
            [true, true] => "config and filters",
        };
        Some(format!(
            "curt ignores the {subject} in {}, as you have not trusted the current contents. Read the \
             files, then run `curt filters trust`",
            self.directory.display()
        ))
    }

    /// As `describe_untrusted`, but only the first time for each version of the files.
    pub fn take_notice(&self) -> Option<String> {
        let description = self.describe_untrusted()?;
        let version =
            trust::compute_digest(self.compute_digests().iter().flatten().map(String::as_bytes));
        config::record_first_occurrence("told", &version).then(|| description + ".")
    }

    pub fn list_problems(&self) -> Vec<String> {
        let mut problems: Vec<_> = self.describe_untrusted().into_iter().collect();
        let get_retention = |config: &Config| (config.keep_hours, config.keep_megabytes);
        match self.parse_config() {
            Ok(Some(config)) if get_retention(&config) != get_retention(&Config::default()) => {
                problems.push(format!(
                    "{}: only each user's own config sets `keep_hours` and `keep_megabytes`. \
                     Delete them here",
                    self.directory.join("config.toml").display()
                ));
            }
            Ok(_) => {}
            Err(error) => problems.push(format!("{error:#}")),
        }
        problems
    }
}

fn get_contents(file: &CustomFilterFile) -> &[u8] {
    file.text.as_deref().unwrap_or_default().as_bytes()
}
