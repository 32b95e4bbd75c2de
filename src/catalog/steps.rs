//! The words with which tools announce the start and the end of a step.

/// A line that starts with one of these only reports progress, and may be dropped without a marker.
pub const PROGRESS_VERBS: &[&str] = &[
    "blocking",
    "building",
    "checking",
    "compiling",
    "compressing",
    "counting",
    "creating",
    "documenting",
    "downloaded",
    "downloading",
    "enumerating",
    "exporting",
    "extracting",
    "fetching",
    "fresh",
    "generating",
    "linking",
    "preparing",
    "progress",
    "pulling",
    "receiving",
    "resolving",
    "running",
    "transferring",
    "unpacking",
    "updating",
    "uploading",
    "waiting",
    "writing",
];

const OTHER_START_WORDS: &[&str] = &[
    "applying",
    "collecting",
    "created",
    "deleting",
    "deploying",
    "destroying",
    "installing",
    "migrating",
    "modifying",
    "processing",
    "pushing",
    "reading",
    "recreated",
    "refreshing",
    "removing",
    "replacing",
    "restarting",
    "start",
    "started",
    "starting",
    "stopping",
];

/// Words for the result of a step, besides those in the past tense.
const END_WORDS: &[&str] = &["complete", "done", "fail", "healthy", "ok", "pass", "skip"];

fn is_listed(word: &[u8], list: &[&str]) -> bool {
    list.iter().any(|known| word.eq_ignore_ascii_case(known.as_bytes()))
}

pub fn is_start_word(word: &[u8]) -> bool {
    word == b"RUN" || is_listed(word, PROGRESS_VERBS) || is_listed(word, OTHER_START_WORDS)
}

pub fn is_end_word(word: &[u8]) -> bool {
    word.ends_with(b"ed") || word.ends_with(b"ED") || is_listed(word, END_WORDS)
}
