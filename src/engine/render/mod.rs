//! The render stage: it prints records under their headings, and counts the input lines shown.

mod directory_alias;
mod references;

use std::borrow::Cow;

use super::record::{Kind, Record};
use super::scope::{self, Scope, ScopeKind};
use super::text;
use directory_alias::DirectoryAlias;

/// The text of some records, and how much of the input it shows.
#[derive(Default)]
pub struct RenderedOutput {
    pub text: Vec<u8>,
    pub shown_count: u64,
    /// The shown lines that have lost a part.
    pub shortened_count: u64,
}

pub struct Renderer {
    /// Not 0, and different from that of any earlier renderer of the same records.
    id: u8,
    /// The scope that a reader takes to be in force.
    scope: Option<Scope>,
    /// The input up to this line was shown raw.
    raw_line_count: u64,
    alias: Option<DirectoryAlias>,
}

impl Renderer {
    pub fn new(id: u8) -> Self {
        Self { id, scope: None, raw_line_count: 0, alias: None }
    }

    /// Records that the first `line_count` lines were shown raw, so that no heading is in force.
    pub fn reset_after_raw(&mut self, line_count: u64) {
        (self.scope, self.raw_line_count) = (None, line_count);
    }

    /// As `render`, with references for repeated blocks and an alias for a long directory. Both depend
    /// on what else is printed, so no earlier stage can create them.
    pub fn render_abbreviated(
        &mut self,
        records: &[Record],
        output: &mut RenderedOutput,
        found: &mut Vec<&'static str>,
    ) {
        let records = references::replace_repeated_blocks(records);
        found.extend(matches!(records, Cow::Owned(_)).then_some("repeated blocks"));
        self.alias = DirectoryAlias::find_best(&records);
        self.render(&records, output);
        found.extend(self.alias.take().map(|_| "a long directory"));
    }

    pub fn render(&mut self, records: &[Record], output: &mut RenderedOutput) {
        for record in records {
            match record.kind {
                Kind::Raw => {
                    record.lines.iter().for_each(|line| output.text.extend_from_slice(&line.text))
                }
                Kind::Heading => self.enter_scope(&record.scope, record, output),
                Kind::HeadingEnd if !self.was_shown(&record.scope) => {}
                Kind::HeadingEnd => {
                    self.render_lines(record, &record.scope, output);
                    self.scope = record.scope.parent.clone();
                }
                Kind::Count => {
                    let is_in_force = |scope: &&Scope| {
                        !scope.is_heading()
                            || self
                                .scope
                                .iter()
                                .flat_map(scope::iter_ancestors)
                                .any(|printed| printed.key == scope.key)
                    };
                    let scope = scope::iter_ancestors(&record.scope).find(is_in_force);
                    self.render_lines(record, scope.unwrap_or(&record.scope), output);
                }
                _ => self.render_lines(record, &record.scope, output),
            }
        }
    }

    #[inline]
    fn render_lines(&mut self, record: &Record, scope: &Scope, output: &mut RenderedOutput) {
        let mut has_entered = false;
        for (index, line) in record.lines.iter().enumerate() {
            // Leading blank lines go before the headings.
            if !has_entered && !line.text.is_empty() {
                self.enter_scope(scope, record, output);
                has_entered = true;
            }
            output.shown_count += u64::from(line.source_count);
            output.shortened_count +=
                if line.is_shortened { u64::from(line.source_count) } else { 0 };
            let is_independent =
                scope.depth == 0 && (index == 0 || matches!(record.kind, Kind::Text));
            self.push_line(&line.text, record, is_independent, &mut output.text);
        }
    }

    /// `is_independent` is whether a line may be inserted before this one.
    #[inline]
    fn push_line(
        &mut self,
        line: &[u8],
        record: &Record,
        is_independent: bool,
        output: &mut Vec<u8>,
    ) {
        match &mut self.alias {
            Some(alias) => alias.push_line(line, record, is_independent, output),
            None => text::push_line(output, line),
        }
    }

    fn was_shown(&self, heading: &Scope) -> bool {
        heading.printed_by.get() == self.id || heading.line_number <= self.raw_line_count
    }

    /// Prints the headings of `target` that are not in force.
    #[inline]
    fn enter_scope(&mut self, target: &Scope, record: &Record, output: &mut RenderedOutput) {
        if self.scope.as_ref().is_some_and(|scope| scope.key == target.key) {
            return;
        }
        let previous = self.scope.replace(target.clone());
        let common =
            previous.as_ref().and_then(|previous| scope::find_common_ancestor(previous, target));
        let common_depth = common.map_or(0, |common| common.depth);
        // If no new heading shows that the previous one has ended, a blank line does.
        let mut ended = previous
            .iter()
            .flat_map(scope::iter_ancestors)
            .take_while(|scope| scope.depth > common_depth);
        if common.is_some()
            && target.depth == common_depth
            && ended.any(|scope| scope.kind != ScopeKind::Cue)
            && !output.text.ends_with(b"\n\n")
        {
            output.text.push(b'\n');
        }
        let headings: Vec<&Scope> =
            scope::iter_ancestors(target).take_while(|scope| scope.depth > common_depth).collect();
        for heading in headings.into_iter().rev() {
            output.shown_count += u64::from(!self.was_shown(heading));
            heading.printed_by.set(self.id);
            self.push_line(&heading.text, record, heading.depth == 1, &mut output.text);
        }
    }
}
