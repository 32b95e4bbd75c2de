//! Bytes in, fewer bytes out. Nothing here uses a process, a file or a clock.
//!
//! ```text
//! bytes -> window -> parse -> reduce -> select -> render
//! ```
//!
//! `parse` builds the typed records of `record`, and each later stage reads and writes only those.
//! `select` runs only if the rendered text exceeds the host's limit. `docs/architecture.md` follows a
//! line through the stages.

mod audit;
mod clip;
mod excerpt;
mod grouping;
mod location;
mod log_entry;
mod parse;
pub mod plan;
mod record;
mod reduce;
mod render;
mod scope;
pub mod select;
mod severity;
mod span;
mod template;
mod terminal;
mod test_status;
mod text;
mod window;

use crate::catalog::Catalog;
pub use location::{find_location, has_file_extension};
pub use parse::TraceEntry;
pub use parse::recognize::reports::find_named_reports;
use parse::{Parser, recognize};
use plan::Plan;
pub use record::Record;
use record::{Kind, Line, Origin, Role};
use reduce::Reducer;
use render::{RenderedOutput, Renderer};
use scope::ScopeNode;
pub use severity::is_failure_or_warning;
pub use span::Span;
pub use terminal::{clean_text, strip_escapes};
pub use text::hash;
pub use window::{WINDOW_BYTES, Window, WindowEnd};

/// No host shows more than this. Once as much has been rendered, the recognisers and the slower
/// reducers are skipped.
const MAX_READABLE_BYTES: usize = 128 << 10;
/// The recognisers are skipped for a batch with less text than this.
const MIN_RECOGNIZED_BYTES: usize = 400;

/// What is left out of an output.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Loss {
    /// Non-blank lines that are not shown, including decoration.
    pub hidden_count: u64,
    /// Whether any of those is more than decoration.
    pub hides_content: bool,
    /// Lines that are shown without one of their values.
    pub shortened_count: u64,
}

impl Loss {
    pub fn needs_marker(&self) -> bool {
        self.hides_content || self.shortened_count > 0
    }
}

/// The result of one or more windows.
#[derive(Default)]
pub struct Output {
    pub text: Vec<u8>,
    /// The records that `text` was rendered from, for the select stage.
    pub records: Vec<Record>,
    /// The number of non-blank lines that were parsed.
    pub line_count: u64,
}

impl Output {
    /// The output for `bytes` that bypass the engine.
    pub fn from_raw(bytes: &[u8]) -> Self {
        let lines = vec![Line::build(bytes, Role::Head, 0)];
        let record = Record {
            kind: Kind::Raw,
            scope: ScopeNode::new_command(0),
            origin: Origin::default(),
            lines,
        };
        Self { text: bytes.to_vec(), records: vec![record], line_count: 0 }
    }

    /// An estimate of the memory that it takes.
    pub fn measure_size(&self) -> usize {
        let line_count: usize = self.records.iter().map(|record| record.lines.len()).sum();
        2 * self.text.len()
            + self.records.len() * size_of::<Record>()
            + line_count * 2 * size_of::<Line>()
    }

    /// Copies the records' text out of their windows, into one buffer.
    pub fn detach(&mut self) {
        let lines = || self.records.iter().flat_map(|record| &record.lines);
        let buffer = Span::from(lines().map(|line| &line.text[..]).collect::<Vec<_>>().concat());
        let mut rest = &buffer[..];
        for record in &mut self.records {
            record.kind.detach();
            for line in &mut record.lines {
                let text;
                (text, rest) = rest.split_at(line.text.len());
                line.text = buffer.share(text);
            }
        }
    }
}

#[derive(Clone, Copy, Default)]
struct LineCounts {
    parsed: u64,
    shown: u64,
    /// Lines that were dropped and held no value.
    decoration: u64,
    /// Lines that lost a value, as the stages declared and as the audit found. Many are in both.
    declared_shortened: u64,
    audited_shortened: u64,
    /// Set if some lines were not audited.
    is_unaudited: bool,
}

pub struct Engine<'a> {
    pub parser: Parser<'a>,
    reducer: Reducer,
    renderer: Renderer,
    has_stored_copy: bool,
    /// The text and the records since the last `take_output`.
    rendered: RenderedOutput,
    records: Vec<Record>,
    /// The bytes and the lines of the outputs that were taken.
    taken_bytes: usize,
    taken_line_count: u64,
    counts: LineCounts,
    /// The counts for the outputs that were accepted.
    accepted_counts: LineCounts,
    /// The structures that were shortened without a filter, for `curt explain`.
    pub structures: Vec<&'static str>,
}

impl<'a> Engine<'a> {
    /// Without `has_stored_copy`, nothing is hidden and no recogniser runs.
    pub fn new(catalog: &'a Catalog, plan: Plan, has_stored_copy: bool) -> Self {
        Self {
            parser: Parser::new(catalog, plan, has_stored_copy),
            reducer: Reducer::default(),
            renderer: Renderer::new(1),
            has_stored_copy,
            rendered: RenderedOutput::default(),
            records: Vec::new(),
            taken_bytes: 0,
            taken_line_count: 0,
            counts: LineCounts::default(),
            accepted_counts: LineCounts::default(),
            structures: Vec::new(),
        }
    }

    /// Parses, reduces and renders one window. `Parser::preview` must have seen the start of the output.
    pub fn process_window(&mut self, window: &Span, end: WindowEnd) {
        let mut start = 0;
        while let Some(next) = self.parser.parse_lines(window, start) {
            self.process_batch(WindowEnd::Full);
            start = next;
        }
        let lacks_newline = self.parser.end_window(end);
        self.process_batch(end);
        // With anything else to show, the counts need not wait either.
        if end == WindowEnd::Quiet && self.has_text() {
            self.parser.end_window(WindowEnd::Flush);
            self.process_batch(WindowEnd::Flush);
        }
        if lacks_newline {
            self.rendered.text.pop_if(|last| *last == b'\n');
        }
    }

    fn process_batch(&mut self, end: WindowEnd) {
        let (mut records, mut found) = (self.parser.take_records(), Vec::new());
        let is_thorough = self.taken_bytes + self.rendered.text.len() < MAX_READABLE_BYTES;
        let count_bytes = |records: &[Record]| {
            record::count_bytes(records.iter().flat_map(|record| &record.lines))
        };
        let is_general =
            is_thorough && self.has_stored_copy && count_bytes(&records) >= MIN_RECOGNIZED_BYTES;
        if is_general {
            records = recognize::recognize_records(records, &mut found);
        }
        let mut records = self.reducer.reduce_records(records, end, is_thorough, &mut found);
        if is_general {
            self.renderer.render_abbreviated(&records, &mut self.rendered, &mut found);
        } else {
            self.renderer.render(&records, &mut self.rendered);
        }
        self.records.append(&mut records);
        for name in found {
            if !self.structures.contains(&name) {
                self.structures.push(name);
            }
        }
    }

    pub fn has_text(&self) -> bool {
        !self.rendered.text.is_empty()
    }

    /// The output since the last call, and the loss of the whole output if it is shown. Lines that are
    /// still held count as lost. The caller must then call `accept_output` or `reject_output`.
    pub fn take_output(&mut self) -> (Output, Loss) {
        let RenderedOutput { text, shown_count, shortened_count } =
            std::mem::take(&mut self.rendered);
        let line_count = self.parser.get_line_count() - self.taken_line_count;
        self.taken_line_count += line_count;
        self.taken_bytes = self.taken_bytes.saturating_add(text.len());
        let audit = self.parser.get_audit().check_lines(&text);
        let counts = &mut self.counts;
        counts.parsed += line_count;
        counts.shown += shown_count;
        counts.decoration = (counts.decoration + audit.decoration_count)
            .saturating_sub(std::mem::take(&mut self.parser.restored_count));
        counts.declared_shortened += shortened_count;
        counts.audited_shortened += audit.shortened_count.unwrap_or(0);
        counts.is_unaudited |= audit.shortened_count.is_none();
        let hidden_count = counts.parsed.saturating_sub(counts.shown);
        let shortened_count = counts
            .declared_shortened
            .max(counts.audited_shortened)
            .max(u64::from(counts.is_unaudited));
        let loss =
            Loss { hidden_count, hides_content: hidden_count > counts.decoration, shortened_count };
        if loss.hides_content && self.has_stored_copy {
            self.parser.get_audit().stop();
        }
        (Output { text, records: std::mem::take(&mut self.records), line_count }, loss)
    }

    pub fn accept_output(&mut self) {
        self.accepted_counts = self.counts;
    }

    /// The caller shows the raw input instead of the output that it took.
    pub fn reject_output(&mut self) {
        self.counts = self.accepted_counts;
        self.parser.forget_removed_lines();
        self.parser.get_audit().resume();
        self.renderer.reset_after_raw(self.taken_line_count);
    }
}
