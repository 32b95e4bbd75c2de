//! Claude Code's transcripts: one JSON record per line, with a tool call and its result in separate
//! records.

mod record;

use std::fs::File;
use std::hash::BuildHasher;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use foldhash::{HashMap, HashSet};
use jiff::Timestamp;
use memchr::memmem::Finder;

use crate::shell::powershell;
use record::{ContentBlock, ShellInput, TranscriptRecord};

/// Longer records hold images or documents; a Bash result is at most 30,000 characters.
const MAX_LINE_BYTES: u64 = 8 << 20;
/// The limit on calls without a result yet. Interrupted calls never get one.
const MAX_PENDING_CALLS: usize = 1_000;
/// The limit on result hashes kept to detect duplicates from resumed or forked sessions.
const MAX_SEEN_RESULTS: usize = 900_000;

/// A shell call that ran.
pub struct TranscriptCall {
    /// As a bash line.
    pub command: String,
    pub exit: i32,
    /// What the model was shown.
    pub output: String,
    /// The file with the full output, if `output` is only a preview.
    pub saved_output_path: Option<PathBuf>,
}

/// A text that the model received.
pub enum TranscriptItem {
    Call(TranscriptCall),
    /// A prompt, or the result of another tool or of a call that never ran.
    Other(String),
}

/// Selects the transcript records to report.
pub struct TranscriptFilter {
    pub project: Option<PathBuf>,
    pub since: Option<Timestamp>,
}

pub struct TranscriptReader<'a> {
    filter: &'a TranscriptFilter,
    /// A line without any of these has neither a shell call nor text that the model received.
    keywords: [Finder<'static>; 4],
    /// Commands by the id of their call.
    pending_commands: HashMap<String, String>,
    seen_results: HashSet<u64>,
    /// Whether a record in the current file has matched `filter`.
    is_file_selected: bool,
    pub malformed_line_count: u64,
    pub duplicate_call_count: u64,
}

impl TranscriptFilter {
    fn matches(&self, record: &TranscriptRecord) -> bool {
        let is_recent = |since| record.timestamp.parse().is_ok_and(|time: Timestamp| time >= since);
        self.project.as_ref().is_none_or(|project| Path::new(&*record.cwd).starts_with(project))
            && self.since.is_none_or(is_recent)
    }

    /// A file last modified before `since` has no matching record.
    fn may_match_file(&self, file: &File) -> bool {
        let modified = file.metadata().and_then(|file| file.modified()).ok();
        let modified = modified.and_then(|time| Timestamp::try_from(time).ok());
        self.since.zip(modified).is_none_or(|(since, modified)| modified >= since)
    }
}

impl<'a> TranscriptReader<'a> {
    pub fn new(filter: &'a TranscriptFilter) -> Self {
        Self {
            filter,
            keywords: ["\"user\"", "\"tool_use_id\"", "\"Bash\"", "\"PowerShell\""]
                .map(Finder::new),
            pending_commands: HashMap::default(),
            seen_results: HashSet::default(),
            is_file_selected: false,
            malformed_line_count: 0,
            duplicate_call_count: 0,
        }
    }

    /// Returns whether a record in the file at `path` matches `filter`.
    pub fn read_file(
        &mut self,
        path: &Path,
        mut on_bytes: impl FnMut(usize),
        mut on_item: impl FnMut(TranscriptItem),
    ) -> io::Result<bool> {
        let file = File::open(path)?;
        if !self.filter.may_match_file(&file) {
            on_bytes(file.metadata()?.len() as usize);
            return Ok(false);
        }
        let mut file = BufReader::with_capacity(1 << 18, file);
        let mut split_line = Vec::new();
        self.pending_commands.clear();
        self.is_file_selected = self.filter.project.is_none() && self.filter.since.is_none();
        loop {
            // A line that lies within the buffer is parsed in place.
            let buffer = file.fill_buf()?;
            if let Some(end) = memchr::memchr(b'\n', buffer) {
                on_bytes(end + 1);
                self.process_line(path, &buffer[..end], &mut on_item);
                file.consume(end + 1);
                continue;
            }
            split_line.clear();
            let length = file.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut split_line)?;
            match length as u64 {
                0 => return Ok(self.is_file_selected),
                MAX_LINE_BYTES if !split_line.ends_with(b"\n") => {
                    on_bytes(length + file.skip_until(b'\n')?)
                }
                _ => {
                    on_bytes(length);
                    self.process_line(path, &split_line, &mut on_item);
                }
            }
        }
    }

    fn process_line(&mut self, path: &Path, line: &[u8], on_item: &mut impl FnMut(TranscriptItem)) {
        let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line).trim_ascii();
        // The model's own messages are parsed only if they may have a shell call.
        let is_valid = if self.keywords.iter().any(|keyword| keyword.find(line).is_some()) {
            self.parse_record(path, line, on_item)
        } else {
            line.is_empty() || line.starts_with(b"{") && line.ends_with(b"}")
        };
        self.malformed_line_count += u64::from(!is_valid);
    }

    /// Returns whether the line was JSON.
    fn parse_record(
        &mut self,
        path: &Path,
        line: &[u8],
        on_item: &mut impl FnMut(TranscriptItem),
    ) -> bool {
        let record: TranscriptRecord = match serde_json::from_slice(line) {
            Ok(record) => record,
            Err(error) => return error.is_data(),
        };
        let is_selected = self.filter.matches(&record);
        self.is_file_selected |= is_selected;
        for (index, block) in
            record.message.into_iter().flat_map(|message| message.content).enumerate()
        {
            if block.name == "Bash" || block.name == "PowerShell" {
                self.add_pending_call(&block);
                continue;
            }
            let command = self.pending_commands.remove(block.tool_use_id.as_ref());
            if !is_selected || (record.r#type != "user" && block.tool_use_id.is_empty()) {
                continue;
            }
            if record
                .uuid
                .is_some_and(|uuid| !self.insert_seen((uuid.get(), &block.tool_use_id, index)))
            {
                self.duplicate_call_count += u64::from(command.is_some());
            } else {
                on_item(build_item(path, command, block));
            }
        }
        true
    }

    fn add_pending_call(&mut self, block: &ContentBlock) {
        let input =
            block.input.and_then(|input| serde_json::from_str::<ShellInput>(input.get()).ok());
        if let Some(input) = input.filter(|input| input.run_in_background != Some(true)) {
            if self.pending_commands.len() == MAX_PENDING_CALLS {
                self.pending_commands.clear();
            }
            let line = if block.name == "Bash" {
                input.command
            } else {
                powershell::to_bash_line(&input.command)
            };
            self.pending_commands.insert(block.id.to_string(), line);
        }
    }

    fn insert_seen(&mut self, block: (&str, &str, usize)) -> bool {
        if self.seen_results.len() == MAX_SEEN_RESULTS {
            self.seen_results.clear();
        }
        let key = self.seen_results.hasher().hash_one(block);
        self.seen_results.insert(key)
    }
}

/// `command` is the shell command whose result `block` is, if there is one.
fn build_item(transcript: &Path, command: Option<String>, block: ContentBlock) -> TranscriptItem {
    let is_error = block.is_error == Some(true);
    let mut output = block.into_text();
    let status_line = output.split_inclusive('\n').next().filter(|_| is_error).unwrap_or_default();
    // A call that never ran, such as one that was denied, has no exit status.
    let parse_exit_code = || status_line.strip_prefix("Exit code ")?.trim_end().parse().ok();
    let Some((command, exit)) = command.zip(if is_error { parse_exit_code() } else { Some(0) })
    else {
        return TranscriptItem::Other(output);
    };
    output.drain(..status_line.len());
    let saved_output_path = find_saved_output(transcript, &output);
    TranscriptItem::Call(TranscriptCall { command, exit, output, saved_output_path })
}

/// Only the file name is taken from `output`, so that a transcript can be moved, and cannot refer
/// to a file outside its session's directory.
fn find_saved_output(transcript: &Path, output: &str) -> Option<PathBuf> {
    let notice = output.strip_prefix("<persisted-output>\n")?.lines().next()?;
    let name = Path::new(notice.split_once("saved to: ")?.1).file_name()?;
    let session = match transcript.parent() {
        Some(directory) if directory.ends_with("subagents") => directory.parent()?.to_owned(),
        _ => transcript.with_extension(""),
    };
    Some(session.join("tool-results").join(name))
}
