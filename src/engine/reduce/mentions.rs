//! Lines that only name a failed test again, as a runner's progress and its summary do.

use std::hash::{BuildHasher, Hasher};

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};
use foldhash::HashMap;
use memchr::memmem;

use crate::engine::grouping::{Counter, group_by};
use crate::engine::record::{Kind, Line, Record, Test};
use crate::engine::scope::{self, Scope};
use crate::engine::span::Span;
use crate::engine::template::mask_values;
use crate::engine::test_status::{find_header_style, is_pass};
use crate::engine::{location, text};

/// A line whose template fewer tests share may say more than the test's name.
const MIN_MENTION_COUNT: usize = 3;
/// A shorter name could be any word.
const MIN_NAME_BYTES: usize = 6;
/// If more files have a test with one name, their reports are not matched to ids.
const MAX_IDS_PER_NAME: usize = 32;
/// Distinguishes the count of listed tests from the other counts for a name.
const LISTED: &str = "listed";

/// Counts the failures, mentions and ids that have been seen, by task and name.
#[derive(Default)]
pub struct Mentions(Counter);

/// Runners write `Class.test` in one line and `Class::test` in another.
fn split_name(name: &[u8]) -> impl Iterator<Item = &[u8]> {
    name.split(|&byte| byte == b'.' || byte == b':').filter(|part| !part.is_empty())
}

fn hash_name(task_key: u64, name: &[u8]) -> u64 {
    let mut hasher = foldhash::quality::FixedState::with_seed(task_key).build_hasher();
    split_name(name).for_each(|part| hasher.write(part));
    hasher.finish()
}

/// Of the `ids` of tests with one name, the only one, or the only one whose file is in `report`.
fn choose_id<'a>(ids: &'a [Span], report: &[Line]) -> Option<&'a Span> {
    let mut candidates = ids.iter().filter(|id| {
        let file = id.split(|&byte| byte == b':').next().unwrap_or_default();
        let has_file = |line: &Line| {
            location::find_location(&line.text).is_some_and(|found| found.file == file)
        };
        ids.len() == 1 || (ids.len() <= MAX_IDS_PER_NAME && report.iter().any(has_file))
    });
    candidates.next().filter(|_| candidates.next().is_none())
}

impl Mentions {
    /// Counts the failures in `records`, so that their mentions are removed wherever they stand. If a
    /// scope may hold several runs of a tool, its failures are counted only when their run is reduced.
    pub fn count_failures(&mut self, records: &[Record]) {
        for record in records.iter().filter(|record| !record.origin.is_rerun) {
            if let Kind::Failure(test) = &record.kind {
                self.0.increment(hash_name(scope::get_task(&record.scope).key, &test.name));
            }
        }
    }

    /// Removes the mentions of the failures that have been counted. Each failure removes one mention of each
    /// rule, because tests in different suites may have the same name.
    pub fn remove_redundant(&mut self, run: &mut Vec<Record>) {
        let task_key = scope::get_task(&run[0].scope).key;
        let mut ids: HashMap<u64, Vec<Span>> = HashMap::default();
        for Test { name, id, .. } in
            run.iter().filter_map(Record::get_test).filter(|test| !test.id.is_empty())
        {
            let known = ids.entry(hash_name(task_key, name)).or_default();
            if known.len() <= MAX_IDS_PER_NAME && known.iter().all(|known| **known != **id) {
                known.push(id.clone());
            }
        }
        for Record { kind, lines, origin, .. } in run.iter_mut() {
            let Kind::Failure(Test { name, .. }) = kind else { continue };
            let name_key = hash_name(task_key, name);
            if origin.is_rerun {
                self.0.increment(name_key);
            }
            // The id runs the test again, so it replaces the name.
            if let Some(id) = ids.get(&name_key).and_then(|ids| choose_id(ids, lines))
                && split_name(name).all(|part| memmem::find(id, part).is_some())
                && let Some(header) = lines.first_mut()
                && let Some(index) = memmem::find(&header.text, name).filter(|_| !name.is_empty())
            {
                header.text =
                    [&header.text[..index], id, &header.text[index + name.len()..]].concat().into();
                self.0.increment((task_key, &id[..]));
            }
        }
        run.retain_mut(|record| self.is_needed(record, task_key));
    }

    /// Records that the tests called `names` are listed by file, so that their ids are not needed.
    pub fn mark_listed(&mut self, names: &[Span], scope: &Scope) {
        let task_key = scope::get_task(scope).key;
        names.iter().for_each(|name| _ = self.0.increment((hash_name(task_key, name), LISTED)));
    }

    fn is_needed(&mut self, record: &mut Record, task_key: u64) -> bool {
        let Kind::Mention(Test { name, id, .. }, rule) = &record.kind else { return true };
        let name_key = hash_name(task_key, name);
        if self.0.increment((name_key, rule)) > self.0.get_count(name_key) {
            return true;
        }
        // The failure has shown what went wrong, but not how to run the test again.
        let has_new_id = !id.is_empty()
            && self.0.get_count((name_key, LISTED)) == 0
            && self.0.increment((task_key, &id[..])) == 1;
        record.lines.truncate(1);
        if let Some(header) = record.lines.first_mut().filter(|_| has_new_id)
            && let Some(index) = memmem::find(&header.text, id)
        {
            header.is_shortened = index + id.len() < header.text.len();
            header.text = header.text.share(&header.text[..index + id.len()]);
        }
        has_new_id
    }
}

/// Removes from `Text` records the lines that only name one of `listed_names`.
pub fn hide_listed_names(records: &mut [Record], listed_names: &[Span]) {
    let names: Vec<&[u8]> = listed_names
        .iter()
        .map(|name| &name[..])
        .filter(|name| name.len() >= MIN_NAME_BYTES)
        .collect();
    let mut texts = records
        .iter_mut()
        .filter(|record| {
            matches!(record.kind, Kind::Text)
                && record.origin.may_hide
                && record.lines.len() >= MIN_MENTION_COUNT
        })
        .peekable();
    if names.is_empty() || texts.peek().is_none() {
        return;
    }
    let mut builder = AhoCorasick::builder();
    builder.match_kind(MatchKind::LeftmostLongest).kind(Some(AhoCorasickKind::NoncontiguousNFA));
    let Ok(finder) = builder.build(names) else { return };
    for record in texts {
        let mut is_hidden = find_mention_lines(&record.lines, &finder).into_iter();
        record.lines.retain(|_| is_hidden.next() == Some(false));
    }
}

fn find_mention_lines(lines: &[Line], finder: &AhoCorasick) -> Vec<bool> {
    // The templates of the text before the name and after it.
    let get_template = |line: &Line| {
        let (text, found) = (&line.text[..], finder.find(&line.text[..])?);
        (text::contains_name(text, &text[found.range()]) && !is_pass(text))
            .then(|| [mask_values(&text[..found.start()]), mask_values(&text[found.end()..])])
    };
    let templates: Vec<_> = lines.iter().map(get_template).collect();
    // A test's output, or the report of another test with that name, may follow the line.
    let owns_next_line = |index: usize| {
        let Some(next) =
            lines.get(index + 1).filter(|next| templates[index + 1].is_none() && !next.is_blank())
        else {
            return false;
        };
        let is_in_list = index > 0 && templates[index - 1] == templates[index];
        text::measure_indent(&next.text) > text::measure_indent(&lines[index].text)
            || !(is_in_list || is_pass(&next.text) || find_header_style(&next.text).is_some())
    };
    let mentions = templates
        .iter()
        .enumerate()
        .filter_map(|(index, template)| Some((index, template.as_ref()?)));
    let mut is_hidden = vec![false; lines.len()];
    for group in
        group_by(mentions.filter(|(index, _)| !owns_next_line(*index)), |(_, template)| *template)
    {
        // The first line may be the only one that names the tests' file.
        let has_file = group[0]
            .1
            .iter()
            .flat_map(|part| part.split(|byte| b" :".contains(byte)))
            .any(location::is_path);
        if group.len() >= MIN_MENTION_COUNT {
            group
                .iter()
                .skip(usize::from(has_file))
                .for_each(|(index, _)| is_hidden[*index] = true);
        }
    }
    is_hidden
}
