//! Comparing the input with the rendered text, so that no filter or reducer can remove a value
//! without the marker.
//!
//! A value is a word, a number or a quoted string. The exceptions are the words that a rule's pattern
//! spells out, and those that `docs/output.md` lists.

use std::cell::LazyCell;
use std::rc::Rc;

use foldhash::HashSet;

use super::span::Span;
use super::{severity, text};
use crate::catalog::steps::PROGRESS_VERBS;

/// After this many input bytes, any change needs the marker.
const MAX_AUDITED_BYTES: usize = 1 << 20;
const DIFF_HEADERS: &[&str] =
    &["diff --git ", "--- ", "+++ ", "rename ", "copy ", "new file ", "deleted file ", "Binary "];
const DIFF_WORDS: &[&str] =
    &["git", "a", "b", "dev", "null", "from", "to", "and", "mode", "100644"];
const DURATION_UNITS: &[&str] =
    &["ns", "µs", "us", "ms", "s", "m", "sec", "second", "seconds", "min"];

/// What the parser did to a line. The `Rc<str>` is the fixed wording of a rule.
#[derive(Clone)]
pub enum Treatment {
    /// It may be shown in another form that has all of its values.
    Reformatted(Option<Rc<str>>),
    /// It was removed as decoration.
    Dropped(Option<Rc<str>>),
    /// Its tool was detected from the text, possibly wrongly, so any change counts as a loss.
    Exact,
}

struct AuditedLine {
    /// A line's prefix and its rest have the same number.
    number: u64,
    text: Span,
    treatment: Treatment,
}

#[derive(Default)]
pub struct Audit {
    lines: Vec<AuditedLine>,
    audited_bytes: usize,
    /// Set if there is no stored copy. There can then be no marker, so every line is audited.
    is_unlimited: bool,
    /// Set once the marker is certain.
    is_stopped: bool,
}

#[derive(Default)]
pub struct AuditResult {
    /// Dropped lines whose values are all in the rendered text.
    pub decoration_count: u64,
    /// Other lines with a value that is not in the rendered text. `None` if some were not audited.
    pub shortened_count: Option<u64>,
}

impl Audit {
    pub fn new(is_unlimited: bool) -> Self {
        Self { is_unlimited, ..Self::default() }
    }

    #[inline]
    pub fn is_active(&self) -> bool {
        !self.is_stopped
    }

    /// Ends the audit, because the marker is certain.
    #[inline]
    pub fn stop(&mut self) {
        self.is_stopped = true;
        self.lines.clear();
    }

    /// Resumes the audit after the text that needed the marker was not shown.
    pub fn resume(&mut self) {
        self.is_stopped = self.is_over_limit();
    }

    fn is_over_limit(&self) -> bool {
        self.audited_bytes > MAX_AUDITED_BYTES && !self.is_unlimited
    }

    pub fn add_line(&mut self, number: u64, text: Span, treatment: Treatment) {
        self.audited_bytes += text.len() + 1;
        self.lines.push(AuditedLine { number, text, treatment });
        if self.is_over_limit() {
            self.stop();
        }
    }

    /// Sets the treatment of the line that was added last.
    #[inline]
    pub fn set_treatment(&mut self, get_treatment: impl FnOnce() -> Treatment) {
        if let Some(last) = self.lines.last_mut() {
            last.treatment = get_treatment();
        }
    }

    /// Removes a line that is shown after all. Returns false if it has been checked already.
    pub fn remove_line(&mut self, number: u64) -> bool {
        let count = self.lines.len();
        self.lines.retain(|line| line.number != number);
        self.lines.len() < count
    }

    /// Checks the lines that were added since the last call against `rendered`.
    pub fn check_lines(&mut self, rendered: &[u8]) -> AuditResult {
        let rendered_lines = LazyCell::new(|| text::split_lines(rendered).collect::<HashSet<_>>());
        let rendered_text = LazyCell::new(|| String::from_utf8_lossy(rendered));
        let rendered_words = LazyCell::new(|| split_words(&rendered_text).collect::<HashSet<_>>());
        let rendered_strings = LazyCell::new(|| {
            let lines = rendered.split(|&byte| byte == b'\n');
            lines.flat_map(find_spaced_strings).collect::<HashSet<_>>()
        });
        let has_all_values = |line: &[u8], wording: &Option<Rc<str>>| {
            let is_fixed = |word: &str| {
                let mut fixed = split_words(wording.as_deref().unwrap_or_default());
                fixed.any(|fixed| fixed == word || Some(fixed) == word.strip_suffix('s'))
            };
            find_values(&String::from_utf8_lossy(line))
                .all(|value| rendered_words.contains(value) || is_fixed(value))
                && find_spaced_strings(line).all(|string| {
                    rendered_strings.contains(string)
                        || split_words(&String::from_utf8_lossy(string)).any(is_fixed)
                })
        };
        let (mut decoration_count, mut shortened_count, mut last_shortened) = (0, 0, None);
        for AuditedLine { number, text, treatment } in self.lines.drain(..) {
            let is_intact = match &treatment {
                Treatment::Dropped(wording) => {
                    let is_decoration = !severity::is_failure_or_warning(&text)
                        && (is_progress(&text) || has_all_values(&text, wording));
                    decoration_count += u64::from(is_decoration);
                    continue;
                }
                _ if rendered_lines.contains(&text[..]) => true,
                Treatment::Reformatted(wording) => has_all_values(&text, wording),
                Treatment::Exact => false,
            };
            if !is_intact && last_shortened.replace(number) != Some(number) {
                shortened_count += 1;
            }
        }
        AuditResult {
            decoration_count,
            shortened_count: self.is_active().then_some(shortened_count),
        }
    }
}

fn split_words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|character: char| !character.is_alphanumeric()).filter(|word| !word.is_empty())
}

/// The quoted strings whose whitespace a comparison of words would not check.
fn find_spaced_strings(line: &[u8]) -> impl Iterator<Item = &[u8]> {
    let strings = text::find_quoted_strings(line).map(|range| &line[range]);
    strings.filter(|string| string.iter().any(u8::is_ascii_whitespace))
}

/// Whether one of the first two words of `line` is a verb such as `Compiling`.
fn is_progress(line: &[u8]) -> bool {
    let words = line.split(|byte| !byte.is_ascii_alphabetic()).filter(|word| !word.is_empty());
    let is_verb =
        |word: &[u8]| PROGRESS_VERBS.iter().any(|verb| word.eq_ignore_ascii_case(verb.as_bytes()));
    words.take(2).any(is_verb)
}

/// The words of `line`, without durations, percentages such as `[ 40%]`, and the bookkeeping
/// fields of a diff or a listing.
fn find_values(line: &str) -> impl Iterator<Item = &str> {
    let is_separator = |character: char| character.is_whitespace() || "()[,".contains(character);
    let fields = || line.split(is_separator).filter(|field| !field.is_empty());
    let (first, second) =
        (fields().next().unwrap_or_default(), fields().nth(1).unwrap_or_default());
    let is_listing = text::is_file_mode(first.as_bytes());
    let has_no_values = (first == "index" && second.contains(".."))
        || (first == "total" && starts_with_digit(second) && fields().count() == 2)
        || (is_listing && line.ends_with(" .."));
    let is_exempt = move |index: usize, field: &str, next: &str| {
        // The link count of `ls -l`, and the size of an entry that is not a regular file.
        let is_bookkeeping = is_listing && (index == 1 || (index == 4 && !first.starts_with('-')));
        has_no_values || is_bookkeeping || field.ends_with("%]") || is_duration(field, next)
    };
    let is_diff_header = DIFF_HEADERS.iter().any(|prefix| line.starts_with(prefix));
    (fields().zip(fields().skip(1).chain([""])).enumerate())
        .filter(move |(index, (field, next))| !is_exempt(*index, field, next))
        .flat_map(|(_, (field, _))| split_words(field.trim_start_matches("file://")))
        .filter(move |word| !(is_diff_header && DIFF_WORDS.contains(word)))
}

fn starts_with_digit(text: &str) -> bool {
    text.starts_with(|character: char| character.is_ascii_digit())
}

/// Whether `field` is like `0.12s` or `1m30s`, or is a number and `next` is a unit of time.
fn is_duration(field: &str, next: &str) -> bool {
    let is_unit = |unit: &str| DURATION_UNITS.contains(&unit.trim_end_matches(['.', ';', ']']));
    let parts = field.split(|character: char| character.is_ascii_digit() || character == '.');
    let mut units = parts.filter(|unit| !unit.is_empty());
    starts_with_digit(field) && is_unit(units.next().unwrap_or(next)) && units.all(is_unit)
}
