//! The session file in which Codex records each finished command. Its format is undocumented, so
//! lines in any other format are ignored.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;
use std::time::Duration;

use serde::Deserialize;

/// The bytes to search at the end of the file: enough for one record, then for many parallel calls.
const TAIL_SIZES: [u64; 2] = [16 << 10, 2 << 20];
/// Another thread of Codex writes the record, at about the time that the hook starts.
const RETRY_DELAYS_MS: [u64; 6] = [0, 1, 2, 7, 20, 70];

#[derive(Deserialize)]
pub struct CommandRecord {
    id: String,
    pub exit_code: i32,
    pub duration: Duration,
    pub aggregated_output: String,
}

#[derive(Deserialize)]
struct RolloutLine {
    payload: RolloutPayload,
}

#[derive(Deserialize)]
struct RolloutPayload {
    turn_id: String,
    item: CommandRecord,
}

pub fn find_command_record(path: &Path, turn_id: &str, call_id: &str) -> Option<CommandRecord> {
    let mut file = File::open(path).ok()?;
    RETRY_DELAYS_MS.into_iter().find_map(|delay_ms| {
        std::thread::sleep(Duration::from_millis(delay_ms));
        TAIL_SIZES
            .into_iter()
            .find_map(|tail_bytes| search_tail(&mut file, tail_bytes, turn_id, call_id))
    })
}

fn search_tail(
    file: &mut File,
    tail_bytes: u64,
    turn_id: &str,
    call_id: &str,
) -> Option<CommandRecord> {
    let start = file.metadata().ok()?.len().saturating_sub(tail_bytes);
    file.seek(SeekFrom::Start(start)).ok()?;
    let mut tail = Vec::new();
    file.read_to_end(&mut tail).ok()?;
    let lines = tail.rsplit(|byte| *byte == b'\n');
    let candidates = lines.filter(|line| memchr::memmem::find(line, call_id.as_bytes()).is_some());
    let mut records =
        candidates.filter_map(|line| serde_json::from_slice::<RolloutLine>(line).ok());
    let record = records
        .find(|record| record.payload.item.id == call_id && record.payload.turn_id == turn_id)?;
    Some(record.payload.item)
}
