//! Determining the cause of a failed test from its record.

use foldhash::HashSet;
use memchr::memmem;

use crate::engine::excerpt::{self, LineClass};
use crate::engine::location::{self, LocationMatch};
use crate::engine::record::{Line, Record, Test, Visibility};
use crate::engine::template::{find_values, mask_values};
use crate::engine::test_status::{extract_test_name, is_progress_row, split_header};
use crate::engine::{severity, text};

/// Of a longer report, only this many lines at each end are analysed.
const MAX_ANALYZED_LINES: usize = 200;

pub struct Cause<'a> {
    /// Equal for failures whose messages differ only in their values.
    pub message_key: u64,
    /// Equal if, in addition, the same line of the project threw, or the same functions were checked.
    pub key: u64,
    pub test_name: &'a [u8],
    pub message: &'a [u8],
    /// The lines that may hold the failure's values.
    pub value_lines: Vec<&'a [u8]>,
    /// A hash of the template of each message line above any diff.
    pub templates: HashSet<u64>,
    /// The innermost frame in the project's code, other than its tests.
    pub frame: Option<LocationMatch<'a>>,
    /// The line of source code that failed.
    pub source_line: Option<&'a [u8]>,
    pub test_location: Option<LocationMatch<'a>>,
}

impl<'a> Cause<'a> {
    /// Returns `None` for a report with a body but no message.
    pub fn from_record(record: &'a Record, test: &'a Test) -> Option<Self> {
        let is_own_line = |line: &&Line| line.visibility != Visibility::Context;
        let head: Vec<&[u8]> =
            record.iter_head().filter(is_own_line).map(|line| &line.text[..]).collect();
        let is_unnamed =
            test.name.iter().all(|byte| byte.is_ascii() && !byte.is_ascii_alphabetic());
        let test_name =
            if is_unnamed { extract_test_name(record.get_title()) } else { &test.name[..] };
        // A line that is shown only once is the same for many tests, so only its location matters.
        let is_specific = |line: &&Line| {
            line.visibility == Visibility::Always
                || (line.visibility == Visibility::Once
                    && location::find_location(&line.text).is_some())
        };
        let mut body: Vec<&[u8]> =
            record.iter_body().filter(is_specific).map(|line| &line.text[..]).collect();
        // A progress row after a report, such as `.E`, is about the next tests.
        body.truncate(
            body.iter().rposition(|line| !is_progress_row(line)).map_or(0, |last| last + 1),
        );
        let (start, rest) = body.split_at(body.len().min(MAX_ANALYZED_LINES));
        let classes = excerpt::classify_lines(
            &[&head, start, &rest[rest.len().saturating_sub(MAX_ANALYZED_LINES)..]].concat(),
        );
        let mut lines: Vec<(usize, &[u8])> = Vec::from_iter(
            find_inline_message(&head, test_name, body.is_empty())
                .map(|message| (head.len(), message)),
        );
        lines.extend(classes.iter().enumerate().skip(head.len()).filter_map(|(index, class)| {
            match class {
                LineClass::Message(content, _) => Some((index, *content)),
                _ => None,
            }
        }));
        // The lines before the first failure keyword are the test's output, or the message itself.
        let first = *lines.first()?;
        let failures = || {
            lines
                .iter()
                .copied()
                .filter(|(_, line)| !is_diff_line(line) && severity::is_failure(line))
        };
        let (message_index, message) = failures().next().unwrap_or(first);

        let (above, below) = (
            find_project_frames(&classes[..message_index]),
            find_project_frames(&classes[message_index..]),
        );
        let test_location = find_test_location(&head, test_name, above.iter().chain(&below));
        // The innermost frame is the one next to the message, in either direction.
        let innermost =
            below.iter().chain(above.iter().rev()).find(|frame| !frame.is_test()).copied();
        let is_test_file = test_location.is_none()
            && is_assertion(message)
            && above
                .iter()
                .chain(&below)
                .all(|frame| Some(frame.file) == innermost.map(|innermost| innermost.file));
        let frame = innermost.filter(|_| !is_test_file);

        let get_template = |line: &[u8]| text::hash(mask_values(&remove_name(line, test_name)));
        let mut message_templates: Vec<u64> =
            failures().chain([first]).map(|(_, line)| get_template(line)).collect();
        message_templates.sort_unstable();
        message_templates.dedup();
        let message_key = text::hash((find_verdict(&head, test_name), message_templates));
        let source_line = find_source_line(record);
        let callees =
            source_line.filter(|_| frame.is_none() && is_assertion(message)).map(hash_callees);
        // An exception from the project's code is fully described by its message, which ends at a frame.
        let is_thrown = frame.is_some() && !is_assertion(message);
        let is_frame = |class: &LineClass| matches!(class, LineClass::Frame(_));
        let message_length =
            classes[message_index..].iter().position(is_frame).unwrap_or(classes.len());
        let holds_values = |(index, line): &&(usize, &[u8])| {
            // A later line that ends with a colon is the heading of the trace.
            let is_in_message = (message_index..=message_index + message_length).contains(index)
                && (*line == message || !line.ends_with(b":"));
            (is_in_message || !is_thrown) && !line.starts_with(b"? ") && !is_diff_legend(line)
        };
        let texts = || lines.iter().map(|(_, line)| *line);
        Some(Self {
            message_key,
            key: text::hash((message_key, frame.map(|frame| (frame.file, frame.line)), callees)),
            test_name,
            message,
            value_lines: lines.iter().filter(holds_values).map(|(_, line)| *line).collect(),
            templates: texts().take_while(|line| !is_diff_line(line)).map(get_template).collect(),
            frame,
            source_line,
            test_location: prefer_named_file(
                &head,
                test_location.or(innermost.filter(|_| is_test_file)),
            ),
        })
    }

    /// Equal for failures with the same values.
    pub fn hash_values(&self) -> u64 {
        text::hash(&self.value_lines)
    }

    /// The value lines that add to those of an example, which are given as hashes. `messages_vary` is
    /// whether the failures with this cause have several messages.
    pub fn find_new_values(
        &self,
        example: &HashSet<u64>,
        is_compact: bool,
        messages_vary: bool,
    ) -> Vec<&'a [u8]> {
        let is_new = |line: &[u8]| !example.contains(&text::hash(line));
        let has_diff = self.value_lines.iter().any(|line| is_diff_line(line));
        let has_content = |value: &&[u8]| value.iter().any(u8::is_ascii_alphanumeric);
        let is_message_enough = !is_truncated(self.message)
            && if has_diff {
                is_new(self.message)
            } else {
                is_compact
                    && (messages_vary || is_new(self.message))
                    && find_values(self.message).filter(has_content).count() > 1
            };
        let is_kept = |line: &&[u8]| match line {
            _ if is_message_enough => *line == self.message,
            _ if has_diff => is_diff_line(line) || (*line == self.message && is_new(line)),
            _ => is_new(line),
        };
        let lines: Vec<_> = self.value_lines.iter().copied().filter(is_kept).collect();
        if lines.is_empty() { self.value_lines.clone() } else { lines }
    }
}

/// Whether `line` is like `- Expected  - 3` or `+ actual - expected`.
fn is_diff_legend(line: &[u8]) -> bool {
    let is_legend_word = |word: &[u8]| {
        ["expected", "received", "actual", "snapshot"]
            .iter()
            .any(|known| word.eq_ignore_ascii_case(known.as_bytes()))
    };
    let mut words =
        text::split_fields(line).filter(|word| word.iter().any(u8::is_ascii_alphabetic)).peekable();
    is_diff_line(line) && words.peek().is_some() && words.all(is_legend_word)
}

pub fn is_truncated(message: &[u8]) -> bool {
    ["...", "…"].iter().any(|ellipsis| text::contains(message, ellipsis))
}

/// The message that follows the test's name in a head line. Without a body, it may be empty.
fn find_inline_message<'a>(
    head: &[&'a [u8]],
    test_name: &[u8],
    has_no_body: bool,
) -> Option<&'a [u8]> {
    let after_name = || {
        let rest = &head.first()?[memmem::find(head[0], test_name)? + test_name.len()..];
        [&b" - "[..], b" : ", b": "].iter().find_map(|separator| rest.strip_prefix(*separator))
    };
    let message = head
        .iter()
        .take(2)
        .map(|line| split_header(line))
        .find(|(name, _)| *name == test_name)
        .map(|(_, message)| message);
    message
        .filter(|message| !message.is_empty())
        .or_else(|| has_no_body.then(|| after_name().unwrap_or_default()))
}

fn find_project_frames<'a>(classes: &[LineClass<'a>]) -> Vec<LocationMatch<'a>> {
    let get_location = |class: &LineClass<'a>| match class {
        LineClass::Frame(found) | LineClass::Message(_, Some(found)) => Some(*found),
        _ => None,
    };
    classes.iter().filter_map(get_location).filter(|found| !found.is_library()).collect()
}

/// The frame in a test file that names the test, or else the location in the head, or else the last.
fn find_test_location<'a: 'b, 'b>(
    head: &[&'a [u8]],
    test_name: &[u8],
    frames: impl Iterator<Item = &'b LocationMatch<'a>>,
) -> Option<LocationMatch<'a>> {
    let frames: Vec<_> = frames.filter(|frame| frame.is_test()).copied().collect();
    let function = test_name.rsplit(|byte| b"#:.".contains(byte)).next().unwrap_or_default();
    let names_function = |frame: &&LocationMatch| {
        text::contains_name(frame.before, function) || text::contains_name(frame.after, function)
    };
    let find_in_head = || {
        head.iter().filter_map(|line| location::find_location(line)).find(LocationMatch::is_test)
    };
    frames.iter().find(names_function).copied().or_else(find_in_head).or(frames.last().copied())
}

/// A head such as `tests/cart.py::sums` names the test's file. A location in another file is a fixture's.
fn prefer_named_file<'a>(
    head: &[&'a [u8]],
    found: Option<LocationMatch<'a>>,
) -> Option<LocationMatch<'a>> {
    let words = head
        .first()?
        .split(|byte| b" :()".contains(byte))
        .map(|word| word.strip_prefix(b"//").unwrap_or(word));
    let create_location =
        |file| LocationMatch { before: b"", file, line: b"", column: b"", after: b"" };
    let named = words.filter(|word| location::has_file_extension(word)).map(create_location).find(
        |named| named.is_test() && (location::is_path(named.file) || text::contains(head[0], "::")),
    );
    match (named, found) {
        (Some(named), Some(found))
            if found.file.ends_with(named.file) || named.file.ends_with(found.file) =>
        {
            Some(LocationMatch { line: found.line, ..named })
        }
        _ => named.or(found),
    }
}

/// The last line that is marked with `>`, is under a Python frame, or is the only one with a gutter.
fn find_source_line(record: &Record) -> Option<&[u8]> {
    let lines = record.lines.iter().filter(|line| line.visibility != Visibility::Context);
    let lines: Vec<&[u8]> = lines.map(|line| &line.text[..]).collect();
    let is_marked = |&index: &usize| {
        lines[index].trim_ascii_start().starts_with(b"> ")
            || excerpt::is_python_source(&lines, index)
    };
    let is_underlined = |&index: &usize| {
        lines
            .get(index + 1)
            .is_some_and(|next| text::contains(next, "^") && excerpt::is_drawing(next))
    };
    let with_gutter =
        || (0..lines.len()).filter(|&index| excerpt::parse_gutter(lines[index]).is_some());
    let index = (0..lines.len())
        .rfind(is_marked)
        .or_else(|| with_gutter().find(is_underlined))
        .or_else(|| with_gutter().next().filter(|_| with_gutter().count() == 1))?;
    Some(lines[index])
}

/// A hash of the names of the functions that `source_line` calls.
fn hash_callees(source_line: &[u8]) -> u64 {
    let get_name = |end: usize| {
        let length = source_line[..end]
            .iter()
            .rev()
            .take_while(|byte| byte.is_ascii_alphanumeric() || **byte == b'_')
            .count();
        &source_line[end - length..end]
    };
    text::hash(
        memchr::memchr_iter(b'(', source_line)
            .map(get_name)
            .filter(|name| !name.is_empty())
            .take(2)
            .collect::<Vec<_>>(),
    )
}

/// The uppercase word before the test's name, such as `FAIL`, `ERROR` or `SKIP`.
fn find_verdict<'a>(head: &[&'a [u8]], test_name: &[u8]) -> Option<&'a [u8]> {
    let word =
        head.first()?.split(|byte| !byte.is_ascii_alphabetic()).find(|word| !word.is_empty())?;
    (word.iter().all(u8::is_ascii_uppercase) && !text::contains_name(test_name, word))
        .then_some(word)
}

pub fn is_diff_line(line: &[u8]) -> bool {
    matches!(line, [b'+' | b'-' | b'?', b' ', ..])
}

fn is_assertion(message: &[u8]) -> bool {
    let message = message.to_ascii_lowercase();
    message
        .split(|byte| !byte.is_ascii_alphabetic())
        .any(|word| text::starts_with_any(word, &["assert", "expect", "want"]))
}

fn remove_name(line: &[u8], name: &[u8]) -> Vec<u8> {
    match memmem::find(line, name) {
        Some(index) => [&line[..index], &line[index + name.len()..]].concat(),
        None => line.to_vec(),
    }
}
