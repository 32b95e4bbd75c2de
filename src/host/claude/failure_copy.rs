//! The temporary copy of a long failure's output.
//!
//! The client truncates a long failure before any hook sees it, and deletes its file. So the `EXIT`
//! trap has `curt finish` copy that file, and the step after the call collects the copy.
//!
//! The shell is not told its call's id. A copy belongs to a call if it is the only one with the
//! same session and line whose file was created after the call began.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Seek};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::capture;
use super::payload::ClaudePayload;
use super::session_flags::SessionFlag;
use super::settings::Settings;
use crate::engine::hash;
use crate::engine::plan::Plan;
use crate::host::HookContext;
use crate::host::replacement::find_skip_reason;
use crate::platform;
use crate::project::Project;
use crate::shell::guard;
use crate::store::raw::{self, RunWriter};

/// File times come from a clock that lags the system clock by up to one tick.
const FILE_CLOCK_LAG: Duration = Duration::from_millis(10);
/// The client's script ends with `eval LINE`, a redirect and a `pwd`.
const MAX_WORDS_AFTER_EVAL: usize = 12;

#[derive(Deserialize, Serialize)]
struct FailureCopyHeader {
    session: String,
    /// The name of the client's file, without its extension.
    task_id: String,
    line_hash: u64,
    /// When the client created its file.
    created: SystemTime,
}

/// The line as the agent typed it, without curt's guard or a typed `curt` before a tool.
pub fn get_typed_line(context: &HookContext, line: &str) -> String {
    let line = guard::get_original_line(line).unwrap_or(line);
    context.strip_curt_prefixes(line).unwrap_or_else(|| line.to_owned())
}

/// Copies the output of the failed call whose shell is about to exit, if the client may truncate
/// it and curt may shorten it. `script` is all that the shell was given to run.
pub fn write_copy(context: &HookContext, exit_code: i32, script: &str) -> Option<()> {
    let path = capture::find_path(&platform::duplicate_stream(io::stdout()).ok()?)?;
    let file = File::open(&path).ok()?;
    let metadata = file.metadata().ok()?;
    // The shell cannot know `bashOutputMaxChars`, so this allows for its lowest value too.
    let limits =
        [None, Some(0)].map(|setting| super::client::get_consumer(setting).limits.failed.max_chars);
    (metadata.len() > *limits.iter().min()? as u64).then_some(())?;
    let line = &get_typed_line(context, &extract_line(script)?);
    // The command may have deleted the directory that it ran in.
    let cwd = std::env::current_dir().unwrap_or_default();
    let Project { config, catalog, root } = &Project::load(&cwd, &context.config);
    let task_id = path.file_stem()?.to_str()?;
    let (plan, session) = (Plan::from_line(line, catalog), capture::get_session_id());
    let background_flag = SessionFlag::BackgroundTask(task_id);
    let may_shorten = plan.is_failure_status(Some(exit_code)) && !plan.is_requested();
    if !(config.store && may_shorten && find_skip_reason(config, line).is_none())
        || background_flag.is_set()
        || !is_mod_loaded(&session, root)
    {
        return None;
    }
    let header = FailureCopyHeader {
        session,
        task_id: task_id.to_owned(),
        line_hash: hash(line.as_bytes()),
        created: metadata.created().or_else(|_| metadata.modified()).ok()?,
    };
    let mut copy =
        RunWriter::create_with_header(config, raw::prepare_call_state_directories(), &header)?;
    let mut output = BufReader::with_capacity(256 << 10, file.take(metadata.len()));
    // The client may have moved the call to the background since the check above.
    match io::copy(&mut output, &mut copy) {
        Ok(_) if !background_flag.is_set() => drop(copy.finish(config)),
        _ => copy.discard(),
    }
    Some(())
}

/// The argument of the `eval` that `script` ends with.
fn extract_line(script: &str) -> Option<String> {
    script.match_indices("eval ").find_map(|(offset, _)| {
        let words = shell_words::split(&script[offset..]).ok()?;
        (words.len() <= MAX_WORDS_AFTER_EVAL).then(|| words.into_iter().nth(1))?
    })
}

/// Whether the mod will collect a copy. Under managed settings it does not call curt before a run.
fn is_mod_loaded(session: &str, project: &Path) -> bool {
    SessionFlag::ModLoaded(session).is_set() || {
        let settings = Settings::load_without_flags(project);
        settings.find_managed_source().is_some() && settings.explain_missing_mod().is_none()
    }
}

/// Deletes the copies that no call can use after the result in `payload`, and returns this call's
/// copy, open at its first byte of output. `background_task` is set if the call is still running.
pub fn collect_copies(
    context: &HookContext,
    payload: &ClaudePayload,
    background_task: Option<&str>,
) -> Option<BufReader<File>> {
    if let Some(task_id) = background_task {
        // No hook gets the output of such a task, so the flag keeps its trap from copying it.
        SessionFlag::BackgroundTask(task_id).set();
    }
    let copies =
        raw::list_call_state_directories().flat_map(|directory| raw::list_runs(&directory));
    let copies = copies.filter_map(|(path, _)| StoredCopy::open(path));
    let copies: Vec<_> = copies.filter(|copy| copy.header.session == payload.session_id).collect();
    (!copies.is_empty()).then_some(())?;
    let line_hash = hash(get_typed_line(context, &payload.get_line()?).as_bytes());
    let earliest = payload.get_start_time()?.checked_sub(FILE_CLOCK_LAG)?;
    // A settings hook that runs before the mod leaves the copy for the mod to collect.
    let is_final = payload.curt_mod.is_some();
    let is_last_call =
        payload.curt_mod.as_ref().is_some_and(|data| data.pending_call_count == Some(0));
    let (mut candidates, others): (Vec<_>, Vec<_>) = copies.into_iter().partition(|copy| {
        let FailureCopyHeader { line_hash: copy_line_hash, created, .. } = copy.header;
        is_final && background_task.is_none() && copy_line_hash == line_hash && created >= earliest
    });
    for StoredCopy { path, header, .. } in others {
        if is_last_call || background_task == Some(&header.task_id) {
            let _ = fs::remove_file(path);
        }
    }
    if let [StoredCopy { path, .. }] = &candidates[..] {
        fs::remove_file(path).ok()?;
        return candidates.pop().map(|copy| copy.output);
    }
    for mut copy in candidates {
        // The header stays, so that the other calls with this line see the ambiguity too.
        let _ = if is_last_call { fs::remove_file(&copy.path) } else { copy.erase_output() };
    }
    None
}

struct StoredCopy {
    path: PathBuf,
    header: FailureCopyHeader,
    output: BufReader<File>,
}

impl StoredCopy {
    fn open(path: PathBuf) -> Option<Self> {
        let file = File::options().read(true).write(true).open(&path).ok()?;
        let (mut output, mut header) = (BufReader::new(file), String::new());
        output.read_line(&mut header).ok()?;
        Some(Self { path, header: serde_json::from_str(&header).ok()?, output })
    }

    fn erase_output(&mut self) -> io::Result<()> {
        let header_length = self.output.stream_position()?;
        self.output.get_ref().set_len(header_length)
    }
}
