//! Raw copies of shortened output: one owner-only file for each run, named by its id. A file is
//! one line of JSON (`RunHeader`) and then the bytes as the tool wrote them.

use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::space;
use crate::config::{self, Config};
use crate::platform::{self, create_private_options, is_owned_directory};

const VERSION: u32 = 1;
/// No vowels, so that an id is never a word.
const ID_LETTERS: &[u8] = b"bcdfghjkmnpqrstvwxz";
const ID_LENGTH: usize = 5;
/// A longer output is stored as a head of this size and a tail of `TAIL_BYTES`.
const MAX_RUN_BYTES: u64 = 32 << 20;
const TAIL_BYTES: usize = 256 << 10;
/// A growing copy checks the free space again after this many bytes.
const SPACE_CHECK_BYTES: u64 = 1 << 20;
/// If the free space allows for a store of this size, eviction is skipped without listing it.
const MAX_EVICTION_LIMIT: u64 = 4 << 30;
/// The file whose modification time is that of the directory's last prune.
const PRUNE_STAMP_FILE: &str = ".pruned";
const PRUNE_INTERVAL: Duration = Duration::from_secs(600);
/// The subdirectory of each store directory for state that a running call passes to the after-run
/// step.
const CALL_STATE_DIRECTORY: &str = "calls";
const CALL_STATE_MAX_AGE: Duration = Duration::from_secs(3600);

#[derive(Deserialize, Serialize)]
pub struct RunHeader {
    version: u32,
    pub project: String,
    pub filter: Option<String>,
    /// The ledger name of the agent whose call produced the output. `None` for a manual run, and
    /// in files from releases that did not record it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub host: Option<String>,
}

/// The directories in which this process may store raw output, in order of preference. The second
/// is for sandboxes, in which the home directory is read-only.
pub fn list_write_directories() -> Vec<PathBuf> {
    let temporary = std::env::temp_dir().join(format!("curt-{}", platform::get_user_id()));
    config::get_state_directory()
        .map(|directory| directory.join("runs"))
        .into_iter()
        .chain([temporary])
        .collect()
}

/// Every directory that may have raw output: [`list_write_directories`], and those of Claude Code's
/// sandbox.
pub fn list_all_directories() -> Vec<PathBuf> {
    let mut directories = list_write_directories();
    // A directory that is listed twice would be counted twice.
    let others: Vec<_> = list_sandbox_directories(std::env::temp_dir())
        .filter(|directory| !directories.contains(directory))
        .collect();
    directories.extend(others);
    directories
}

/// The temporary store directory as seen inside the sandbox. The client puts it under `temporary`
/// on Linux, and under `/tmp` on macOS, where the two differ.
pub fn list_sandbox_directories(temporary: PathBuf) -> impl Iterator<Item = PathBuf> {
    let mut roots = match platform::get_env_path("CLAUDE_CODE_TMPDIR") {
        _ if platform::IS_WINDOWS => vec![],
        Some(override_root) => vec![override_root],
        None => vec![temporary, "/tmp".into()],
    };
    roots.dedup_by(|a, b| a == b || a.canonicalize().ok() == b.canonicalize().ok());
    let user = platform::get_user_id();
    roots.into_iter().map(move |root| root.join(format!("claude-{user}/curt-{user}")))
}

/// The directories that may have call state.
pub fn list_call_state_directories() -> impl Iterator<Item = PathBuf> {
    list_all_directories()
        .into_iter()
        .filter(|directory| is_owned_directory(directory))
        .map(|directory| directory.join(CALL_STATE_DIRECTORY))
}

/// The directories in which to write call state, in order of preference. Each is created lazily.
pub fn prepare_call_state_directories() -> impl Iterator<Item = PathBuf> {
    let prepare_parent = |directory: PathBuf| {
        prepare_directory(&directory).then(|| directory.join(CALL_STATE_DIRECTORY))
    };
    list_write_directories()
        .into_iter()
        .filter_map(prepare_parent)
        .filter(|call_state| prepare_directory(call_state))
}

/// Creates `directory` if it is missing, and returns whether this user owns it.
pub(super) fn prepare_directory(directory: &Path) -> bool {
    is_owned_directory(directory)
        || (platform::create_private_directory(directory).is_ok() && is_owned_directory(directory))
}

fn generate_random() -> u64 {
    RandomState::new().hash_one(std::process::id())
}

fn is_id(name: &str) -> bool {
    name.len() == ID_LENGTH && name.bytes().all(|byte| ID_LETTERS.contains(&byte))
}

/// Writes the raw copy of one run.
pub struct RunWriter {
    pub id: String,
    path: PathBuf,
    file: File,
    written_bytes: u64,
    max_head_bytes: u64,
    /// The size up to which the last check of the free space lets the copy grow.
    checked_size: u64,
    /// The latest bytes beyond `max_head_bytes`, and the total number of such bytes.
    tail: Vec<u8>,
    overflow_bytes: u64,
}

impl RunWriter {
    /// Starts a copy of output that no agent's call produced.
    pub fn create(config: &Config, project: &Path, filter: Option<&str>) -> Option<Self> {
        Self::create_for_host(config, project, filter, None)
    }

    /// Starts a copy with `host` as its [`RunHeader::host`].
    pub fn create_for_host(
        config: &Config,
        project: &Path,
        filter: Option<&str>,
        host: Option<&str>,
    ) -> Option<Self> {
        let header = RunHeader {
            version: VERSION,
            project: project.to_string_lossy().into_owned(),
            filter: filter.map(str::to_owned),
            host: host.map(str::to_owned),
        };
        Self::create_with_header(
            config,
            list_write_directories().into_iter().filter(|directory| prepare_directory(directory)),
            &header,
        )
    }

    /// Starts a copy in the first of `directories` that is writable and has free space.
    pub fn create_with_header(
        config: &Config,
        mut directories: impl Iterator<Item = PathBuf>,
        header: &impl Serialize,
    ) -> Option<Self> {
        let header = serde_json::to_string(header).ok()? + "\n";
        let max_head_bytes = MAX_RUN_BYTES.min(u64::from(config.keep_megabytes) << 19);
        directories.find_map(|directory| {
            let checked_size = space::get_copy_limit(&directory).min(SPACE_CHECK_BYTES);
            (checked_size > 0).then_some(())?;
            let mut writer =
                (0..20).find_map(|_| Self::create_in(&directory, max_head_bytes).ok())?;
            writer.checked_size = checked_size;
            writer.file.write_all(header.as_bytes()).inspect_err(|_| writer.discard()).ok()?;
            Some(writer)
        })
    }

    fn create_in(directory: &Path, max_head_bytes: u64) -> io::Result<Self> {
        let base = ID_LETTERS.len() as u64;
        let digits = std::iter::successors(Some(generate_random()), |number| Some(number / base));
        let id: String =
            digits.take(ID_LENGTH).map(|n| char::from(ID_LETTERS[(n % base) as usize])).collect();
        let path = directory.join(&id);
        let file = create_private_options().write(true).create_new(true).open(&path)?;
        Ok(Self {
            id,
            path,
            file,
            written_bytes: 0,
            max_head_bytes,
            checked_size: 0,
            tail: Vec::new(),
            overflow_bytes: 0,
        })
    }

    /// Completes the copy. Returns a description of its contents if it is incomplete.
    pub fn finish(&mut self, config: &Config) -> Option<String> {
        let tail = &self.tail[self.tail.len().saturating_sub(TAIL_BYTES)..];
        let omitted_bytes = self.overflow_bytes - tail.len() as u64;
        let omission_notice = if omitted_bytes > 0 {
            format!("\n[curt: {omitted_bytes} bytes not kept]\n")
        } else {
            String::new()
        };
        let is_tail_written = self
            .file
            .write_all(omission_notice.as_bytes())
            .and_then(|()| self.file.write_all(tail))
            .is_ok();
        // The probability of a prune is proportional to `written_bytes`, so the directory stays
        // near its limit at a constant amortised cost per byte.
        if generate_random() % (u64::from(config.keep_megabytes) << 15).max(1) < self.written_bytes
        {
            self.path
                .parent()
                .inspect(|directory| prune_directory(directory, config, Some(&self.path)));
        }
        match (is_tail_written, omitted_bytes) {
            (true, 0) => None,
            (true, _) => Some(self.describe_head() + " and the end"),
            (false, _) => Some(self.describe_head()),
        }
    }

    /// Describes the file's contents before `finish`, if they are incomplete.
    pub fn describe_partial_content(&self) -> Option<String> {
        (self.overflow_bytes > 0).then(|| self.describe_head())
    }

    fn describe_head(&self) -> String {
        format!("has only the first {} MB", self.written_bytes as f64 / f64::from(1 << 20))
    }

    /// Whether the file still exists. Any curt process may evict it.
    pub fn is_stored(&self) -> bool {
        self.path.exists()
    }

    /// Fails unless the free space lets the copy grow to `size` bytes.
    fn check_space(&mut self, size: u64) -> io::Result<()> {
        if size > self.checked_size {
            let limit = self.get_directory().map_or(0, space::get_copy_limit);
            self.checked_size = limit.min(size + SPACE_CHECK_BYTES);
        }
        if size > self.checked_size { Err(io::ErrorKind::StorageFull.into()) } else { Ok(()) }
    }

    pub fn get_directory(&self) -> Option<&Path> {
        self.path.parent()
    }

    pub fn discard(&self) {
        let _ = fs::remove_file(&self.path);
    }
}

impl Write for RunWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let (kept, rest) =
            bytes.split_at(bytes.len().min((self.max_head_bytes - self.written_bytes) as usize));
        self.check_space(self.written_bytes + kept.len() as u64)?;
        self.file.write_all(kept)?;
        self.written_bytes += kept.len() as u64;
        self.overflow_bytes += rest.len() as u64;
        if self.tail.len() > 4 * TAIL_BYTES {
            self.tail.drain(..self.tail.len() - TAIL_BYTES);
        }
        self.tail.extend_from_slice(rest);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// A `modified` time in the future gives the maximum age, unless it is within 60 seconds of clock
/// skew.
fn get_age(modified: io::Result<SystemTime>) -> Duration {
    match modified.map(|time| time.elapsed()) {
        Ok(Ok(age)) => age,
        Ok(Err(error)) if error.duration() < Duration::from_secs(60) => Duration::ZERO,
        _ => Duration::MAX,
    }
}

fn get_max_age(config: &Config) -> Duration {
    Duration::from_secs(u64::from(config.keep_hours) * 3600)
}

/// The runs in a directory, the newest first.
pub fn list_runs(directory: &Path) -> Vec<(PathBuf, fs::Metadata)> {
    let entries = is_owned_directory(directory)
        .then(|| fs::read_dir(directory).ok())
        .flatten()
        .into_iter()
        .flatten();
    let run_entries =
        entries.flatten().filter(|entry| entry.file_name().to_str().is_some_and(is_id));
    let mut runs: Vec<_> =
        run_entries.filter_map(|entry| Some((entry.path(), entry.metadata().ok()?))).collect();
    runs.sort_by_key(|(_, metadata)| std::cmp::Reverse(metadata.modified().ok()));
    runs
}

fn prune_directory(directory: &Path, config: &Config, exempt_path: Option<&Path>) {
    let stamp = create_private_options()
        .write(true)
        .create(true)
        .truncate(true)
        .open(directory.join(PRUNE_STAMP_FILE));
    // Without a stamp the next run prunes again.
    let _ = stamp.and_then(|stamp| stamp.set_modified(SystemTime::now()));
    for state_file in
        fs::read_dir(directory.join(CALL_STATE_DIRECTORY)).into_iter().flatten().flatten()
    {
        if get_age(state_file.metadata().and_then(|metadata| metadata.modified()))
            > CALL_STATE_MAX_AGE.min(get_max_age(config))
        {
            let _ = fs::remove_file(state_file.path());
        }
    }
    let mut total_bytes = 0;
    for (path, metadata) in list_runs(directory) {
        total_bytes += metadata.len().max(4096);
        let should_delete = total_bytes > u64::from(config.keep_megabytes) << 20
            || get_age(metadata.modified()) > get_max_age(config);
        if should_delete && Some(&*path) != exempt_path {
            let _ = fs::remove_file(path);
        }
    }
    evict_runs(directory);
}

/// Deletes the oldest copies in `directory` that the free space does not allow for, including
/// those that are still being written.
fn evict_runs(directory: &Path) {
    let (limit, mut total_bytes) = (space::get_store_limit(directory), 0);
    if limit > MAX_EVICTION_LIMIT {
        return;
    }
    for (path, metadata) in
        list_runs(&directory.join(CALL_STATE_DIRECTORY)).into_iter().chain(list_runs(directory))
    {
        total_bytes += metadata.len().max(4096);
        if total_bytes > limit {
            let file = metadata.is_file().then(|| create_private_options().write(true).open(&path));
            // Unlinking alone frees nothing while the writer has the file open.
            if let (Ok(()), Some(Ok(file))) = (fs::remove_file(&path), file) {
                let _ = file.set_len(0);
            }
        }
    }
}

/// Shrinks the store on every disk that is low on space.
pub fn reclaim_space() {
    list_all_directories()
        .iter()
        .filter(|path| is_owned_directory(path))
        .for_each(|path| evict_runs(path));
}

/// Deletes the run that this process has stored as `id`.
pub fn delete_run(id: &str) {
    list_write_directories().iter().any(|directory| fs::remove_file(directory.join(id)).is_ok());
}

/// Deletes expired runs in each directory that has not been pruned for `PRUNE_INTERVAL`.
pub fn expire_runs(config: &Config) {
    for directory in list_all_directories().iter().filter(|directory| is_owned_directory(directory))
    {
        let stamp = fs::metadata(directory.join(PRUNE_STAMP_FILE));
        if !stamp.is_ok_and(|stamp| get_age(stamp.modified()) < PRUNE_INTERVAL) {
            prune_directory(directory, config, None);
        }
    }
}

/// A stored run, open at its first byte of output.
pub struct StoredRun {
    pub id: String,
    pub header: RunHeader,
    pub output: BufReader<File>,
}

impl StoredRun {
    fn open(path: &Path) -> Option<Self> {
        let mut output = BufReader::new(File::open(path).ok()?);
        let mut line = Vec::new();
        output.by_ref().take(16 << 10).read_until(b'\n', &mut line).ok()?;
        let header = serde_json::from_slice::<RunHeader>(&line)
            .ok()
            .filter(|header| header.version == VERSION)?;
        Some(Self { id: path.file_name()?.to_str()?.to_owned(), header, output })
    }

    /// Every stored run, the newest first.
    pub fn list_all() -> impl Iterator<Item = Self> {
        let mut runs: Vec<_> =
            list_all_directories().iter().flat_map(|directory| list_runs(directory)).collect();
        runs.sort_by_key(|(_, metadata)| std::cmp::Reverse(metadata.modified().ok()));
        runs.into_iter().filter_map(|(path, _)| Self::open(&path))
    }

    /// The run with this `id`, or if it is `None` the latest run of the project at `cwd`.
    pub fn find(id: Option<&str>, cwd: &Path) -> Option<Self> {
        let Some(id) = id else {
            let project = config::find_project_root(cwd);
            return Self::list_all().find(|run| run.belongs_to(project));
        };
        let directories =
            list_all_directories().into_iter().filter(|directory| is_owned_directory(directory));
        directories.filter(|_| is_id(id)).find_map(|directory| Self::open(&directory.join(id)))
    }

    pub fn belongs_to(&self, project: &Path) -> bool {
        Path::new(&self.header.project) == Path::new(&*project.to_string_lossy())
    }
}
