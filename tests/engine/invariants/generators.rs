//! Unique identifiers and timestamps for generated inputs.

use std::ops::Range;

/// The range of the `seed` arguments in this module.
pub const SEEDS: Range<usize> = 0..100_000;

/// Returns a meaningless six-letter word, unique for each `index` below 125,000.
pub fn create_word(seed: usize, index: usize) -> String {
    let number = (seed + index * 7_919) % 125_000;
    let syllables = [number % 50, number / 50 % 50, number / 2_500];
    let letters = syllables.into_iter().flat_map(|n| [b"bdgkmnpsvz"[n / 5], b"aeiou"[n % 5]]);
    letters.map(char::from).collect()
}

/// Returns a five-digit number, unique for each `index` below 90,000.
pub fn create_value(seed: usize, index: usize) -> String {
    (10_000 + (seed + index * 7_919) % 90_000).to_string()
}

/// Returns a time of day that increases with `index`.
pub fn format_time(index: usize) -> String {
    let seconds = 8 * 3_600 + index * 7;
    format!("{:02}:{:02}:{:02}", seconds / 3_600, seconds / 60 % 60, seconds % 60)
}

/// The range of the `style` argument of `format_log_line`.
pub const LOG_STYLES: Range<usize> = 0..4;

pub fn format_log_line(style: usize, index: usize, level: &str, message: &str) -> String {
    let time = format_time(index);
    match style {
        0 => format!("2026-05-11T{time}Z {level} {message}"),
        1 => format!("2026-05-11 {time},{:03} {level} depot.worker: {message}", index * 37 % 1_000),
        2 => format!("[{time}] [{level}] {message}"),
        _ => format!("time=2026-05-11T{time}Z level={} msg=\"{message}\"", level.to_lowercase()),
    }
}

/// Concatenates `lines`, with a newline after each.
pub fn join_lines(lines: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    lines.into_iter().map(|line| format!("{}\n", line.as_ref())).collect()
}
