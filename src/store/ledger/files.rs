//! The ledger's three files. Writers append to `CURRENT_FILE` without a lock. Above
//! `rotation_bytes` it is renamed to `PREVIOUS_FILE`, so that writers which have it open lose
//! nothing, and the old `PREVIOUS_FILE` is merged into `AGGREGATES_FILE`.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, BufWriter, ErrorKind, Read, Seek, Write};
use std::path::{Path, PathBuf};

use super::aggregate;
use super::entry::LedgerEntry;
use crate::platform::{create_private_directory, create_private_options};

const CURRENT_FILE: &str = "ledger.jsonl";
const PREVIOUS_FILE: &str = "ledger.previous.jsonl";
const AGGREGATES_FILE: &str = "ledger.sums.jsonl";
const TEMPORARY_FILE: &str = "ledger.tmp";
/// An empty file whose lock excludes readers during a rotation.
const LOCK_FILE: &str = "ledger.lock";

/// Far longer than any entry.
const MAX_LINE_BYTES: u64 = 64 * 1024;

pub struct Ledger {
    directory: PathBuf,
    rotation_bytes: u64,
    max_aggregates: usize,
}

impl Ledger {
    pub fn new(directory: PathBuf) -> Self {
        Self { directory, rotation_bytes: 2 << 20, max_aggregates: 10_000 }
    }

    /// The file that runs are added to.
    pub fn get_path(&self) -> PathBuf {
        self.directory.join(CURRENT_FILE)
    }

    pub fn list_files(&self) -> [PathBuf; 5] {
        [CURRENT_FILE, PREVIOUS_FILE, AGGREGATES_FILE, TEMPORARY_FILE, LOCK_FILE]
            .map(|name| self.directory.join(name))
    }

    pub fn append(&self, entry: &LedgerEntry) -> io::Result<()> {
        let mut file = match self.open_current() {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                create_private_directory(&self.directory)?;
                self.open_current()?
            }
            opened => opened?,
        };
        // A single write in append mode cannot interleave with another process's.
        file.write_all(&entry.to_line()?)?;
        if file.stream_position().is_ok_and(|end| end > self.rotation_bytes) {
            // The entry is written, and a later writer retries the rotation.
            let _ = self.rotate();
        }
        Ok(())
    }

    /// Visits every entry, oldest first, and returns how many lines could not be read.
    pub fn read_entries(&self, mut visit: impl FnMut(LedgerEntry)) -> io::Result<u64> {
        // Where the file system has no locks, nothing rotates either.
        let _lock = open_if_present(&self.directory.join(LOCK_FILE))?
            .inspect(|lock| _ = lock.lock_shared());
        let files = [AGGREGATES_FILE, PREVIOUS_FILE, CURRENT_FILE];
        let files = &files[usize::from(self.is_previous_aggregated())..];
        files.iter().map(|name| read_file(&self.directory.join(name), &mut visit)).sum()
    }

    fn open_current(&self) -> io::Result<File> {
        create_private_options().append(true).create(true).open(self.get_path())
    }

    /// Each step is one rename, after which `read_entries` still sees every entry once.
    fn rotate(&self) -> io::Result<()> {
        let lock = create_private_options()
            .write(true)
            .create(true)
            .open(self.directory.join(LOCK_FILE))?;
        lock.try_lock()?;
        if fs::metadata(self.get_path())?.len() <= self.rotation_bytes {
            return Ok(());
        }
        let previous = self.directory.join(PREVIOUS_FILE);
        if previous.exists() {
            if !self.is_previous_aggregated() {
                self.aggregate_into_previous()?;
            }
            fs::rename(&previous, self.directory.join(AGGREGATES_FILE))?;
        }
        fs::rename(self.get_path(), previous)
    }

    fn aggregate_into_previous(&self) -> io::Result<()> {
        let temporary_path = self.directory.join(TEMPORARY_FILE);
        let file = create_private_options()
            .write(true)
            .create(true)
            .truncate(true)
            .open(&temporary_path)?;
        let mut entries = Vec::new();
        for name in [AGGREGATES_FILE, PREVIOUS_FILE] {
            read_file(&self.directory.join(name), &mut |entry| entries.push(entry.into_owned()))?;
        }
        let mut out = BufWriter::new(file);
        for aggregate in aggregate::aggregate_entries(
            entries,
            self.max_aggregates,
            &jiff::tz::TimeZone::system(),
        ) {
            out.write_all(&aggregate.to_line()?)?;
        }
        out.into_inner()?.sync_all()?;
        fs::rename(temporary_path, self.directory.join(PREVIOUS_FILE))
    }

    /// Whether a rotation was interrupted, so that `PREVIOUS_FILE` already includes
    /// `AGGREGATES_FILE`.
    fn is_previous_aggregated(&self) -> bool {
        let Ok(Some(file)) = open_if_present(&self.directory.join(PREVIOUS_FILE)) else {
            return false;
        };
        let first = BufReader::new(file.take(MAX_LINE_BYTES)).split(b'\n').next();
        matches!(first, Some(Ok(line)) if LedgerEntry::parse(&line).is_some_and(|entry| entry.aggregated_count.is_some()))
    }
}

fn open_if_present(path: &Path) -> io::Result<Option<File>> {
    match create_private_options().read(true).open(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        opened => opened.map(Some),
    }
}

fn read_file(path: &Path, visit: &mut impl FnMut(LedgerEntry)) -> io::Result<u64> {
    let Some(file) = open_if_present(path)? else { return Ok(0) };
    // The length is fixed first, so that busy writers cannot keep a reader going.
    let length = file.metadata()?.len();
    let mut reader = BufReader::with_capacity(1 << 16, file.take(length));
    let (mut line, mut malformed_count) = (Vec::new(), 0);
    while reader.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut line)? > 0 {
        match LedgerEntry::parse(&line) {
            Some(entry) => visit(entry),
            None => malformed_count += u64::from(!line.trim_ascii().is_empty()),
        }
        line.clear();
    }
    Ok(malformed_count)
}

#[cfg(test)]
mod tests {
    use super::*;

    const SAMPLE_LINE: &[u8] = br#"{"v":1,"time":1700000000,"route":"run","raw":10,"shown":3}"#;

    fn create_small_ledger(directory: &Path, rotation_bytes: u64) -> Ledger {
        Ledger { directory: directory.join("state"), rotation_bytes, max_aggregates: 50 }
    }

    fn append_entries(ledger: &Ledger, count: usize) {
        for _ in 0..count {
            ledger.append(&LedgerEntry::parse(SAMPLE_LINE).unwrap()).unwrap();
        }
    }

    /// Returns the counts of runs, raw tokens and malformed lines.
    fn compute_totals(ledger: &Ledger) -> (u64, u64, u64) {
        let (mut runs, mut raw) = (0, 0);
        let malformed_count = ledger.read_entries(|entry| {
            (runs, raw) = (runs + entry.count_events(), raw + entry.raw_tokens)
        });
        (runs, raw, malformed_count.unwrap())
    }

    #[test]
    fn size_is_bounded_and_totals_are_kept() {
        let directory = tempfile::tempdir().unwrap();
        let ledger = create_small_ledger(directory.path(), 5_000);
        append_entries(&ledger, 1_000);
        assert_eq!(compute_totals(&ledger), (1_000, 10_000, 0));
        let files: Vec<_> = fs::read_dir(&ledger.directory).unwrap().map(Result::unwrap).collect();
        assert_eq!(files.len(), 4);
        for file in files.iter().map(|file| file.metadata().unwrap()) {
            assert!(file.len() < 5_100);
        }
    }

    #[test]
    fn parallel_writers_lose_nothing_across_a_rotation() {
        let directory = tempfile::tempdir().unwrap();
        let ledger = create_small_ledger(directory.path(), 60_000);
        append_entries(&ledger, 1_900);
        std::thread::scope(|scope| {
            for _ in 0..64 {
                scope.spawn(|| append_entries(&ledger, 15));
            }
        });
        assert!(ledger.directory.join(AGGREGATES_FILE).exists());
        assert_eq!(compute_totals(&ledger), (2_860, 28_600, 0));
    }

    #[test]
    fn interrupted_rotation_counts_nothing_twice() {
        let directory = tempfile::tempdir().unwrap();
        let ledger = create_small_ledger(directory.path(), 5_000);
        append_entries(&ledger, 300);
        ledger.aggregate_into_previous().unwrap();
        assert_eq!(compute_totals(&ledger).0, 300);
        append_entries(&ledger, 300);
        assert_eq!(compute_totals(&ledger).0, 600);
    }

    #[test]
    fn only_malformed_lines_are_skipped() {
        let directory = tempfile::tempdir().unwrap();
        let ledger = create_small_ledger(directory.path(), 5_000);
        append_entries(&ledger, 1);
        let newer = br#"{"v":2,"time":1,"route":"run","raw":10,"shown":3}"#;
        let malformed_lines = [b"\xff\0junk\n\n", &newer[..], b"\n", &SAMPLE_LINE[..30]].concat();
        ledger.open_current().unwrap().write_all(&malformed_lines).unwrap();
        append_entries(&ledger, 2);
        assert_eq!(compute_totals(&ledger), (3, 30, 2));
    }
}
