//! One stream of output on its way through the engine. It keeps the promises that hold for every
//! filter: the output never grows, nothing is hidden without a stored copy, and if the engine panics,
//! the output passes through.
//!
//! Each window is compared with its shortened form, and is shown raw unless that is better.

use std::io::{self, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};

use super::host_cut::HostCut;
use super::raw_copy::RawCopy;
use super::writer::OutputWriter;
use crate::catalog::Catalog;
use crate::engine::plan::Plan;
use crate::engine::select::{Budget, Goal};
use crate::engine::{self, Engine, Loss, Output, TraceEntry, WINDOW_BYTES, Window, WindowEnd};
use crate::limits::Limits;
use crate::store::ledger::{TokenMeter, estimate_tokens};

/// An output up to this length, without colour, is not parsed.
pub const MAX_TRIVIAL_BYTES: usize = 100;
/// Once content is hidden and this many bytes are saved, windows are no longer compared.
const MIN_COMMITTED_GAIN: usize = 16 << 10;
const MARKER_BYTES: usize = 48;
const MARKER_TOKENS: u64 = 22;
/// The characters of the host's limit that are reserved for the marker.
const MAX_MARKER_LENGTH: usize = 150;
/// The exit status with which `timeout` reports that it stopped a command.
const TIMEOUT_STATUS: i32 = 124;

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    /// Each window is shown in the better of its two forms.
    Comparing,
    /// The engine's text is shown.
    Committed,
    /// The input is shown, and the engine is not used.
    Passthrough,
}

pub struct Stream<'a> {
    engine: Engine<'a>,
    mode: Mode,
    is_previewed: bool,
    window: Window,
    /// Input that the engine has processed with nothing to show yet, and that may still be shown raw.
    uncompared: Vec<u8>,
    saved_bytes: usize,
    /// What the text so far leaves out.
    loss: Loss,
    raw: TokenMeter,
    raw_bytes: u64,
    host_cut: HostCut,
    /// Whether the command failed, once that is known.
    has_failed: Option<bool>,
    keeps_patches: bool,
    pub copy: RawCopy<'a>,
    writer: OutputWriter<'a>,
}

pub struct Outcome {
    pub changed: bool,
    pub filter: Option<String>,
    pub id: Option<String>,
    pub raw_bytes: u64,
    pub raw: TokenMeter,
    pub shown: TokenMeter,
    pub structures: Vec<&'static str>,
    pub trace: Vec<Option<TraceEntry>>,
}

/// What a stream would still write if its tool were stopped now, without the marker.
pub struct Snapshot {
    pub text: Vec<u8>,
    pub loss: Loss,
    pub filter: Option<String>,
}

impl<'a> Stream<'a> {
    pub fn new(
        catalog: &'a Catalog,
        plan: Plan,
        limits: Limits,
        copy: RawCopy<'a>,
        destination: &'a mut dyn Write,
    ) -> Self {
        Self {
            mode: if plan.is_exact() { Mode::Passthrough } else { Mode::Comparing },
            engine: Engine::new(catalog, plan, copy.is_available()),
            is_previewed: false,
            window: Window::default(),
            uncompared: Vec::new(),
            saved_bytes: 0,
            loss: Loss::default(),
            raw: TokenMeter::default(),
            raw_bytes: 0,
            host_cut: HostCut::new(limits),
            has_failed: None,
            keeps_patches: false,
            copy,
            writer: OutputWriter::new(
                destination,
                limits.passed.budget.or(limits.failed.budget).is_some(),
            ),
        }
    }

    /// Records which rule takes each line.
    pub fn enable_trace(&mut self) {
        self.engine.parser.trace = Some(Vec::new());
    }

    /// For output that goes to a file: from the first window with a patch on, it stays exact.
    pub fn keep_patches(&mut self) {
        self.keeps_patches = true;
    }

    /// Sets the exit status, as early as it is known.
    pub fn set_exit_status(&mut self, exit: Option<i32>) {
        let parser = &mut self.engine.parser;
        self.has_failed = exit.map(|_| parser.plan.is_failure_status(exit));
        parser.has_succeeded = exit == Some(0) && parser.plan.is_single_command();
    }

    /// Records that the host's output has `count` characters besides those that are fed.
    pub fn add_unseen_characters(&mut self, count: usize) {
        self.host_cut.character_count += count;
    }

    /// The budget for the select stage, if the host would cut the output and curt can choose better.
    fn get_budget(&self) -> Option<Budget> {
        let (has_failed, parser) = (self.has_failed?, &self.engine.parser);
        let limit = self.host_cut.limits.select(has_failed);
        let room = limit.budget.filter(|_| {
            self.host_cut.character_count > limit.max_chars && !parser.plan.is_requested()
        })?;
        let max_characters = room.saturating_sub(MAX_MARKER_LENGTH);
        if has_failed {
            // File contents usually come first in a chain, and get the share that the host gives them.
            let opening_bytes = if parser.plan.has_exact() { 4500 } else { 600 };
            return Some(Budget { max_characters, opening_bytes, goal: Goal::Cause });
        }
        // For text that curt cannot shorten, the host's preview is as good.
        let is_known = parser.get_filter_name().is_some() || self.saved_bytes > 0;
        let goal = if parser.is_answer() { Goal::Answer } else { Goal::Report };
        is_known.then_some(Budget {
            max_characters,
            opening_bytes: limit.truncated_chars / 2,
            goal,
        })
    }

    /// Shows the engine the start of the output, for a caller that has more than one window of it.
    pub fn preview(&mut self, start: &[u8]) {
        if !std::mem::replace(&mut self.is_previewed, true) {
            self.run_guarded(|engine| engine.parser.preview(start));
        }
    }

    pub fn feed(&mut self, mut bytes: &[u8]) -> io::Result<()> {
        self.raw.feed(bytes);
        self.raw_bytes += bytes.len() as u64;
        self.host_cut.add_bytes(bytes);
        while !bytes.is_empty() {
            let unread = bytes;
            let is_passthrough = self.mode == Mode::Passthrough;
            let is_full = !is_passthrough && self.window.fill(&mut bytes);
            let added = if is_passthrough {
                std::mem::take(&mut bytes)
            } else {
                &unread[..unread.len() - bytes.len()]
            };
            if !self.engine.parser.plan.is_requested() {
                self.copy.append_bytes(added, self.engine.parser.get_filter_name());
            }
            if is_passthrough {
                self.write_raw(added, true)?;
            } else if is_full {
                self.process_window(WindowEnd::Full)?;
            }
        }
        Ok(())
    }

    /// Writes bytes that an earlier curt has shortened and counted.
    pub fn pass_through(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.host_cut.add_bytes(bytes);
        self.process_window(WindowEnd::Flush)?;
        self.run_guarded(|engine| engine.parser.skip_bytes(bytes));
        self.copy.append_bytes(bytes, self.engine.parser.get_filter_name());
        self.write_raw(bytes, false)
    }

    /// Ends the window early, because the tool is `Quiet` or `Stalled`.
    pub fn end_window(&mut self, end: WindowEnd) -> io::Result<()> {
        self.process_window(end)?;
        self.writer.flush_unless_limited()
    }

    /// Whether every byte so far has been written, and none is hidden.
    pub fn is_passing_through(&self) -> bool {
        self.mode == Mode::Passthrough && self.writer.is_direct() && !self.loss.needs_marker()
    }

    /// Ends the stream as a timeout would, without using its destination or the store. The stream is
    /// unusable afterwards, so this is for a forked copy of it.
    pub fn end_as_snapshot(&mut self) -> Snapshot {
        self.copy.detach_from_store();
        self.writer.diverted = Some(Vec::new());
        self.write_remaining_text(Some(TIMEOUT_STATUS)).expect("a write to memory cannot fail");
        let filter = self.engine.parser.get_filter_name().map(str::to_owned);
        Snapshot { text: self.writer.diverted.take().unwrap_or_default(), loss: self.loss, filter }
    }

    fn write_remaining_text(&mut self, exit: Option<i32>) -> io::Result<()> {
        self.set_exit_status(exit);
        if is_trivial(self.window.bytes())
            && !self.is_previewed
            && self.engine.parser.trace.is_none()
        {
            self.mode = Mode::Passthrough;
        }
        // A shell reports a signal as 128 plus its number.
        let was_stopped =
            exit.is_some_and(|exit| exit == TIMEOUT_STATUS || (129..160).contains(&exit));
        self.process_window(if was_stopped { WindowEnd::Stalled } else { WindowEnd::End })?;
        self.writer.budget = self.get_budget();
        let limit = self.host_cut.limits.select(self.has_failed == Some(true));
        let max_tokens =
            self.writer.budget.map_or(u64::MAX, |_| self.host_cut.get_max_tokens(limit));
        if let Some(loss) =
            self.writer.finish(max_tokens, &mut self.copy, self.engine.parser.get_filter_name())?
        {
            self.loss = Loss {
                shortened_count: loss.shortened_count.max(self.loss.shortened_count).max(1),
                ..loss
            };
        }
        Ok(())
    }

    pub fn finish(mut self, exit: Option<i32>) -> io::Result<Outcome> {
        self.write_remaining_text(exit)?;
        let marker = self.copy.close(self.loss);
        if let Some(marker) = &marker {
            self.writer.write_marker(&marker.text)?;
        }
        Ok(Outcome {
            changed: self.saved_bytes > 0 || marker.is_some(),
            filter: self.engine.parser.get_filter_name().map(str::to_owned),
            id: marker.and_then(|marker| marker.id),
            raw_bytes: self.raw_bytes,
            raw: self.raw,
            shown: self.writer.meter,
            structures: self.engine.structures,
            trace: self.engine.parser.trace.unwrap_or_default(),
        })
    }

    fn write_raw(&mut self, text: &[u8], is_metered: bool) -> io::Result<()> {
        if self.writer.is_direct() {
            return self.writer.write_text(text, is_metered);
        }
        text.chunks(WINDOW_BYTES)
            .try_for_each(|chunk| self.write_output(Output::from_raw(chunk), is_metered))
    }

    fn write_output(&mut self, output: Output, is_metered: bool) -> io::Result<()> {
        self.writer.budget = self.get_budget();
        self.writer.write_output(
            output,
            is_metered,
            &mut self.copy,
            self.engine.parser.get_filter_name(),
        )
    }

    /// Runs `operation`, and switches to `Passthrough` if it panics.
    fn run_guarded<T>(&mut self, operation: impl FnOnce(&mut Engine<'a>) -> T) -> Option<T> {
        (self.mode != Mode::Passthrough).then_some(())?;
        let result = catch_unwind(AssertUnwindSafe(|| operation(&mut self.engine)));
        result.inspect_err(|_| self.mode = Mode::Passthrough).ok()
    }

    fn process_window(&mut self, end: WindowEnd) -> io::Result<()> {
        let (window, is_committed) = (self.window.take_bytes(), self.mode == Mode::Committed);
        // The host turns an image URL into a picture, whatever its size.
        if !self.is_previewed && window.trim_ascii_start().starts_with(b"data:image/") {
            (self.mode, self.host_cut.limits) = (Mode::Passthrough, Limits::NO_HOST);
        } else if self.keeps_patches && has_patch(&window) {
            self.mode = Mode::Passthrough;
        }
        self.preview(&window);
        // Without a stored copy, this window and all later ones are shown raw.
        let has_lost_copy = is_committed && !self.copy.is_available();
        let input = if has_lost_copy { Default::default() } else { window.clone() };
        // A window can be compared only if the engine holds nothing of it.
        let needs_flush = has_lost_copy
            || (!is_committed && (end == WindowEnd::Full || self.uncompared.len() > WINDOW_BYTES));
        let end = if needs_flush && matches!(end, WindowEnd::Full | WindowEnd::Quiet) {
            WindowEnd::Flush
        } else {
            end
        };
        let is_whole_output = self.raw_bytes == (self.uncompared.len() + window.len()) as u64;
        let result = self.run_guarded(|engine| {
            engine.process_window(&input, end);
            // An empty result would suggest that the command printed nothing.
            if end == WindowEnd::End && is_whole_output && !engine.has_text() {
                engine.process_window(&Default::default(), WindowEnd::Stalled);
            }
            (is_committed || end != WindowEnd::Quiet || engine.has_text())
                .then(|| engine.take_output())
        });
        drop(input);
        match result {
            Some(None) => self.uncompared.extend_from_slice(&window),
            Some(Some((output, loss))) if is_committed => {
                self.engine.accept_output();
                self.loss = loss;
                self.write_output(output, true)?;
            }
            // Lines that the engine held when it panicked are only in the stored copy now.
            None if is_committed => self.loss.hides_content = true,
            result if self.uncompared.is_empty() => {
                self.write_better_form(&window, result.flatten())?
            }
            result => {
                let raw = [&std::mem::take(&mut self.uncompared), &window[..]].concat();
                self.write_better_form(&raw, result.flatten())?;
            }
        }
        if is_committed && (has_lost_copy || self.mode == Mode::Passthrough) {
            self.mode = Mode::Passthrough;
            self.write_raw(&window, true)?;
        }
        self.window.recycle_buffer(window);
        Ok(())
    }

    /// Writes either `raw` or the engine's `result` for it.
    fn write_better_form(&mut self, raw: &[u8], result: Option<(Output, Loss)>) -> io::Result<()> {
        let Some((output, loss)) = result else { return self.write_raw(raw, true) };
        let adds_marker = loss.needs_marker() && !self.loss.needs_marker();
        if self.is_worthwhile(&output.text, raw, adds_marker)
            && (!loss.needs_marker() || self.copy.persist(self.engine.parser.get_filter_name()))
        {
            self.engine.accept_output();
            self.loss = loss;
            self.saved_bytes += raw.len() - output.text.len();
            if self.saved_bytes > MIN_COMMITTED_GAIN && loss.hides_content && !self.keeps_patches {
                self.mode = Mode::Committed;
            }
            return self.write_output(output, true);
        }
        self.engine.reject_output();
        // Colour is removed in any case, where it cannot be part of a file.
        let mut buffer = Vec::new();
        let text = if self.engine.parser.may_have_file_contents() {
            raw
        } else {
            engine::strip_escapes(raw, &mut buffer)
        };
        self.saved_bytes += raw.len() - text.len();
        if self.writer.is_direct() {
            return self.writer.write_text(text, true);
        }
        self.write_output(Output { text: text.to_vec(), ..output }, true)
    }

    /// Text is changed only for a gain that the estimate's error cannot explain, and text that no
    /// filter knows only for a clear one.
    fn is_worthwhile(&self, shortened: &[u8], raw: &[u8], adds_marker: bool) -> bool {
        if shortened.len() + usize::from(adds_marker) * MARKER_BYTES >= raw.len() {
            return false;
        }
        let (raw_tokens, shortened_tokens) = match raw.len() {
            0..32_768 => (estimate_tokens(raw), estimate_tokens(shortened)),
            _ => (raw.len() as u64 / 4, shortened.len() as u64 / 4),
        };
        let margin = match self.engine.parser.get_filter_name() {
            None => 10 + raw_tokens / 30,
            Some(_) => 3 + (raw_tokens / 60).min((raw.len() - shortened.len()) as u64 / 30),
        };
        shortened_tokens + u64::from(adds_marker) * MARKER_TOKENS + margin < raw_tokens
    }
}

/// Whether a whole output is too short to be worth parsing.
pub fn is_trivial(output: &[u8]) -> bool {
    output.len() <= MAX_TRIVIAL_BYTES && !output.contains(&0x1b)
}

fn has_patch(text: &[u8]) -> bool {
    let starts_patch = |line: &[u8]| line.starts_with(b"diff --git ") || line.starts_with(b"@@ -");
    text.split(|&byte| byte == b'\n').any(starts_patch)
}
