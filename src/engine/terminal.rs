//! Removing terminal control: escape sequences, and lines that were redrawn after a carriage return.

use memchr::{memchr2, memrchr};

use super::severity::classify_severity;
use super::text::contains;

const ESC: u8 = 0x1b;

/// Which control bytes of a line are removed.
#[derive(Clone, Copy, PartialEq)]
pub enum CleaningMode {
    All,
    /// For file contents, whose control bytes are data. Only a coloured line is stripped.
    ColourOnly,
    /// As `All`, and `^[` is also read as an escape, which is how saved CI logs write it.
    CaretNotation,
}

/// `line` as a terminal would display it. The result is in `buffer` if it differs.
pub fn clean_line<'a>(line: &'a [u8], mode: CleaningMode, buffer: &'a mut Vec<u8>) -> &'a [u8] {
    match mode {
        CleaningMode::ColourOnly if !is_coloured(line) => line,
        CleaningMode::ColourOnly => strip_sequences(line, ESC, buffer),
        CleaningMode::All => strip_sequences(find_last_frame(line), ESC, buffer),
        CleaningMode::CaretNotation => strip_sequences(find_last_frame(line), b'^', buffer),
    }
}

fn is_coloured(line: &[u8]) -> bool {
    // A match in a coloured log has sequences anywhere. In a line of a diff, those are the file's.
    let is_log = !matches!(line, [b'+' | b'-' | b' ', ..])
        && ["\x1b[0m", "\x1b[39m"].iter().any(|reset| contains(line, reset));
    is_log || line.starts_with(b"\x1b") || line.ends_with(b"\x1b[m") || line.ends_with(b"\x1b[K")
}

/// `raw` as a terminal would display it.
pub fn clean_text(raw: &[u8]) -> Vec<u8> {
    let lines = raw.split(|&byte| byte == b'\n');
    let lines = lines.map(|line| clean_line(line, CleaningMode::All, &mut Vec::new()).to_vec());
    lines.collect::<Vec<_>>().join(&b'\n')
}

/// `text` without escape sequences. The result is in `buffer` if it differs.
pub fn strip_escapes<'a>(text: &'a [u8], buffer: &'a mut Vec<u8>) -> &'a [u8] {
    strip_sequences(text, ESC, buffer)
}

/// Removes the sequences that start with ESC or with `introducer`.
fn strip_sequences<'a>(text: &'a [u8], introducer: u8, buffer: &'a mut Vec<u8>) -> &'a [u8] {
    buffer.clear();
    let mut rest = text;
    // Sequences are often adjacent, and a search then costs more than a comparison.
    let find_next =
        |rest: &[u8]| if rest.first()? == &ESC { Some(0) } else { memchr2(ESC, introducer, rest) };
    while let Some(index) = find_next(rest) {
        buffer.extend_from_slice(&rest[..index]);
        rest = match &rest[index..] {
            [ESC, sequence @ ..] => skip_sequence(sequence),
            [b'^', b'[', sequence @ ..] if is_colour_sequence(sequence) => skip_sequence(sequence),
            other => {
                buffer.push(b'^');
                &other[1..]
            }
        };
    }
    if rest.len() == text.len() {
        return text;
    }
    buffer.extend_from_slice(rest);
    buffer
}

fn is_colour_sequence(sequence: &[u8]) -> bool {
    let end = sequence.iter().skip(1).find(|byte| !matches!(byte, b'0'..=b'9' | b';'));
    sequence.starts_with(b"[") && matches!(end, Some(b'm' | b'K'))
}

/// The text after an escape sequence, given the bytes after its ESC. Invalid UTF-8 is preserved.
fn skip_sequence(sequence: &[u8]) -> &[u8] {
    match sequence {
        [b'[', rest @ ..] => match rest.iter().position(|byte| !(0x20..0x40).contains(byte)) {
            Some(end) => &rest[end + usize::from((0x40..0x7f).contains(&rest[end]))..],
            None => &[],
        },
        [b']', rest @ ..] => match memchr::memchr3(0x07, ESC, b'\n', rest) {
            Some(end) if rest[end] != b'\n' => &rest[end + usize::from(rest[end] == 0x07)..],
            _ => rest,
        },
        [b'(' | b')', b' '..=b'~', rest @ ..]
        | [b'7' | b'8' | b'=' | b'>' | b'\\' | b'M' | b'c', rest @ ..] => rest,
        _ => sequence,
    }
}

/// Whether `frame`, which `last` overwrote, is an earlier state of the same progress indicator.
fn is_progress_frame(frame: &[u8], last: &[u8]) -> bool {
    let is_animated = ["%", "...", "…", "\x1b["].iter().any(|needle| contains(frame, needle))
        || frame.trim_ascii().len() < 2
        || frame.iter().zip(last).take(5).all(|(a, b)| a == b)
        || frame.iter().rev().zip(last.iter().rev()).take(5).all(|(a, b)| a == b);
    let is_overwritten = frame.len() <= last.len() + 20
        || (frame.len() < 300 && (contains(frame, "%") || contains(last, "\x1b[")));
    let get_severity = |text| classify_severity(strip_escapes(text, &mut Vec::new()));
    is_animated && is_overwritten && get_severity(frame) <= get_severity(last)
}

/// The last frame of a redrawn line. If an earlier frame was a message or data, the whole line.
fn find_last_frame(mut line: &[u8]) -> &[u8] {
    let has_text = |frame: &[u8]| {
        let mut rest = frame.trim_ascii_start();
        while let [ESC, sequence @ ..] = rest {
            rest = skip_sequence(sequence).trim_ascii_start();
        }
        !rest.is_empty()
    };
    while let Some(index) = memrchr(b'\r', line) {
        let (earlier, last) = (&line[..index], &line[index + 1..]);
        if has_text(last) {
            let mut frames = earlier.split(|&byte| byte == b'\r');
            return if frames.all(|frame| is_progress_frame(frame, last)) { last } else { line };
        }
        line = earlier;
    }
    line
}

#[cfg(test)]
mod tests {
    use super::CleaningMode::*;
    use super::*;

    fn clean(line: &[u8], mode: CleaningMode) -> Vec<u8> {
        clean_line(line, mode, &mut Vec::new()).to_vec()
    }

    #[test]
    fn escapes_are_removed_and_invalid_bytes_are_kept() {
        assert_eq!(clean(b"\x1b[1;31mcaf\xe9\x1b[0m \0\r", All), b"caf\xe9 \0");
        assert_eq!(clean(b"\x1b]8;;file:a\x1b\\a.rs\x1b]8;;\x07", All), b"a.rs");
        assert_eq!(clean(b"^[[1mx^[[0m /^[[:a:]]/", CaretNotation), b"x /^[[:a:]]/");
    }

    #[test]
    fn a_redraw_leaves_its_last_frame_unless_it_overwrites_a_failure() {
        assert_eq!(clean(b"10%\r50%\r100%\r\x1b[K", All), b"100%");
        assert_eq!(clean(b"error: disk...\r100%", All), b"error: disk...\r100%");
        for data in [
            &b"id,name\r1,cart\r2,tax"[..],
            &[b"  0 0 --:--", &[b'x'; 400][..], b"\r100 4 --:--"].concat(),
        ] {
            assert_eq!(clean(data, All), data);
        }
    }

    #[test]
    fn file_contents_keep_their_control_bytes() {
        assert_eq!(clean(b"+a\x1b[1mb\r", ColourOnly), b"+a\x1b[1mb\r");
        assert_eq!(clean(b"\x1b[32m+b\x1b[m", ColourOnly), b"+b");
    }
}
