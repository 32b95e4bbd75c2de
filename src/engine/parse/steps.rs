//! Removed lines that announce the start of a step. A start stays hidden only if the step ended.
//!
//! No rule says which line ends a step, so that is inferred. If some start of a rule is followed by
//! the same line with a result in place of its verb, each start of that rule needs a later line that
//! names its subject. Otherwise, as with `Compiling shop`, a step ends at the next start.

use std::collections::VecDeque;
use std::rc::Rc;

use foldhash::{HashMap, HashSet};

use crate::catalog::steps::{is_end_word, is_start_word};
use crate::engine::scope::Scope;
use crate::engine::span::Span;
use crate::engine::{severity, template, terminal, text};

/// Older starts are discarded.
const MAX_STARTS: usize = 4096;
/// A rule is not searched further if this many of its starts have had no end.
const MAX_UNMATCHED_SEARCHES: usize = 64;
const MAX_UNFINISHED: usize = 20;
/// If a tool stalls after at most this many consecutive starts, they may all be running.
const MAX_PARALLEL_STARTS: usize = 8;
/// An end has at most this many words that its start does not.
const MAX_EXTRA_END_WORDS: usize = 5;

pub struct Start {
    pub line: Span,
    pub line_number: u64,
    pub scope: Scope,
    /// The fixed wording of the rule that removed the line. Its address identifies the rule.
    pub wording: Rc<str>,
    /// The rest of the line's window, until that has been searched.
    pub following: Span,
}

#[derive(Default)]
pub struct Steps {
    starts: VecDeque<Start>,
    /// The number of starts at the back of `starts` that are from the current window.
    new_count: usize,
    /// The rules for which some start has had an end.
    paired_rules: HashSet<*const u8>,
    last_shown_number: u64,
}

/// The words of `line`, without numbers and symbols.
fn split_words(line: &[u8]) -> impl Iterator<Item = &[u8]> {
    let words = template::tokenize(line).map(|token| {
        let word = &line[token.range];
        &word[..word.iter().rposition(|&byte| byte != b'.').map_or(0, |last| last + 1)]
    });
    words.filter(|word| {
        word.len() > 1
            && word[0].is_ascii()
            && !word[0].is_ascii_digit()
            && word.iter().any(u8::is_ascii_alphabetic)
    })
}

/// The lines of `text` that have every word of `subject`, without escape sequences.
fn find_mentions<'a>(subject: &'a [&[u8]], text: &'a [u8]) -> impl Iterator<Item = Vec<u8>> {
    let longest = subject.iter().max_by_key(|word| word.len()).copied().unwrap_or(b"\n\n\n");
    let mut end = 0;
    memchr::memmem::find_iter(text, longest).filter_map(move |index| {
        (index >= end).then_some(())?;
        let start = memchr::memrchr(b'\n', &text[..index]).map_or(0, |newline| newline + 1);
        end = memchr::memchr(b'\n', &text[index..]).map_or(text.len(), |length| index + length);
        let line = terminal::strip_escapes(&text[start..end], &mut Vec::new()).to_vec();
        subject.iter().all(|word| text::contains_name(&line, word)).then_some(line)
    })
}

impl Start {
    fn get_rule(&self) -> *const u8 {
        self.wording.as_ptr()
    }

    /// The words that are not the rule's fixed wording. Returns `None` if the line announces no step.
    fn get_subject(&self) -> Option<Vec<&[u8]>> {
        let is_fixed = |word: &[u8]| text::contains_name(self.wording.as_bytes(), word);
        let is_variable = |word: &&[u8]| {
            !is_fixed(word)
                && !word.strip_suffix(b"s").is_some_and(is_fixed)
                && !is_start_word(word)
        };
        let mut subject: Vec<_> = split_words(&self.line).filter(is_variable).collect();
        // In `Backing up the state`, the verb changes its tense when the step ends.
        if subject.len() > 2 && subject[0].ends_with(b"ing") {
            subject.remove(0);
        }
        let reports_end = |word: &[u8]| is_fixed(word) && is_end_word(word) && !is_start_word(word);
        (!subject.is_empty()
            && split_words(&self.line).any(is_start_word)
            && !split_words(&self.line).any(reports_end))
        .then_some(subject)
    }

    /// Whether `line` is this start with a result in place of its verb.
    fn is_ended_by(&self, line: &[u8]) -> bool {
        let (own, other): (Vec<_>, Vec<_>) =
            (split_words(&self.line).collect(), split_words(line).collect());
        let extra = || other.iter().filter(|word| !own.contains(word));
        own.iter().all(|word| is_start_word(word) != other.contains(word))
            && extra().count() <= MAX_EXTRA_END_WORDS
            && extra().any(|word| is_end_word(word) || severity::is_failure(word))
    }
}

impl Steps {
    pub fn add_start(&mut self, start: Start) {
        if self.starts.len() == MAX_STARTS {
            self.starts.pop_front();
        }
        self.starts.push_back(start);
        self.new_count = (self.new_count + 1).min(self.starts.len());
    }

    /// Removes the latest start, if it is the line `line_number`.
    #[inline]
    pub fn remove_start(&mut self, line_number: u64) {
        if self.starts.pop_back_if(|start| start.line_number == line_number).is_some() {
            self.new_count = self.new_count.saturating_sub(1);
        }
    }

    /// Whether a start was removed after the last line that was shown.
    #[inline]
    pub fn has_recent_start(&self) -> bool {
        self.starts.back().is_some_and(|start| start.line_number > self.last_shown_number)
    }

    #[inline]
    pub fn set_last_shown(&mut self, line_number: u64) {
        self.last_shown_number = line_number;
    }

    /// Takes the steps in which a failure occurred: the latest recent start of each rule in `task`, unless
    /// a line has named it since. `unread_length` is the length of the window after the current line.
    pub fn take_interrupted(&mut self, task: &Scope, unread_length: usize) -> Vec<Start> {
        let (mut interrupted, mut rules) = (Vec::new(), HashSet::default());
        for index in (self.starts.len() - self.new_count..self.starts.len()).rev() {
            let start = &self.starts[index];
            if start.line_number <= self.last_shown_number {
                break;
            }
            let between = &start.following[..start.following.len().saturating_sub(unread_length)];
            let is_unmentioned =
                |subject: Vec<&[u8]>| find_mentions(&subject, between).next().is_none();
            if start.scope.key == task.key
                && rules.insert(start.get_rule())
                && start.get_subject().is_some_and(is_unmentioned)
            {
                interrupted.splice(..0, self.starts.remove(index));
            }
        }
        self.new_count -= interrupted.len();
        interrupted
    }

    /// Ends a window without searching it, which would be slow on a large output. Only the starts
    /// of this window are kept.
    pub fn skip_window(&mut self) {
        self.starts.drain(..self.starts.len() - std::mem::take(&mut self.new_count));
    }

    /// Removes the starts that a later line names. `window` is the current window.
    pub fn remove_finished(&mut self, window: &[u8]) {
        let first_new = self.starts.len() - std::mem::take(&mut self.new_count);
        let (mut subjects, mut unmatched_counts) =
            (HashSet::default(), HashMap::<_, usize>::default());
        for (index, mut start) in std::mem::take(&mut self.starts).into_iter().enumerate().rev() {
            let (rule, unmatched_count) =
                (start.get_rule(), unmatched_counts.entry(start.get_rule()).or_default());
            let subject =
                (*unmatched_count < MAX_UNMATCHED_SEARCHES).then(|| start.get_subject()).flatten();
            // Only the latest line of a rule about one subject counts.
            let Some(subject) =
                subject.filter(|subject| subjects.insert(text::hash((rule, subject))))
            else {
                continue;
            };
            let texts = [&start.following[..], if index < first_new { window } else { &[] }];
            let mut mentions =
                texts.into_iter().flat_map(|text| find_mentions(&subject, text)).take(4).peekable();
            if mentions.peek().is_none() {
                *unmatched_count += 1;
                drop(mentions);
                start.following = Span::default();
                start.line.detach();
                self.starts.push_front(start);
            } else if !self.paired_rules.contains(&rule)
                && mentions.any(|line| start.is_ended_by(&line))
            {
                self.paired_rules.insert(rule);
            }
        }
    }

    /// Takes the starts that have no end, after `remove_finished`.
    pub fn take_unfinished(&mut self, is_stalled: bool) -> Vec<Start> {
        let is_recent = |start: &Start| start.line_number > self.last_shown_number;
        let recent_count = self.starts.iter().filter(|start| is_recent(start)).count();
        let are_parallel = is_stalled && (2..=MAX_PARALLEL_STARTS).contains(&recent_count);
        let is_unfinished = |start: &Start| {
            self.paired_rules.contains(&start.get_rule()) || (are_parallel && is_recent(start))
        };
        let (mut unfinished, others): (Vec<_>, Vec<_>) =
            self.starts.drain(..).partition(is_unfinished);
        self.starts = others.into();
        unfinished.split_off(unfinished.len().saturating_sub(MAX_UNFINISHED))
    }
}
