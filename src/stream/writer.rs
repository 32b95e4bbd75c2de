//! The output side of a stream. Text is written directly, or held until it is known whether it must
//! be fitted to the host's limit.

use std::io::{self, Write};

use super::raw_copy::RawCopy;
use crate::engine::select::{Budget, Selector};
use crate::engine::{Loss, Output};
use crate::limits;
use crate::store::ledger::{TokenMeter, estimate_tokens};

/// Outputs that take more memory than this do not wait for the exit status.
const MAX_PENDING_BYTES: usize = 4 << 20;

pub struct OutputWriter<'a> {
    destination: &'a mut dyn Write,
    state: WriterState,
    /// Set once it is known that the host would cut the output.
    pub budget: Option<Budget>,
    /// What was written, without what an earlier curt had shortened and counted.
    pub meter: TokenMeter,
    last_byte: Option<u8>,
    /// If present, it takes the text instead of `destination`.
    pub diverted: Option<Vec<u8>>,
}

enum WriterState {
    /// Nothing has been written. Each output has a flag for whether it is metered.
    Pending {
        outputs: Vec<(Output, bool)>,
        character_count: usize,
        size: usize,
    },
    Direct,
    /// With the number of lines that were parsed for it.
    Selecting(Box<Selector>, u64),
}

impl<'a> OutputWriter<'a> {
    /// Without `may_select`, no text is held.
    pub fn new(destination: &'a mut dyn Write, may_select: bool) -> Self {
        let pending = WriterState::Pending { outputs: Vec::new(), character_count: 0, size: 0 };
        let state = if may_select { pending } else { WriterState::Direct };
        Self {
            destination,
            state,
            budget: None,
            meter: TokenMeter::default(),
            last_byte: None,
            diverted: None,
        }
    }

    pub fn is_direct(&self) -> bool {
        matches!(self.state, WriterState::Direct)
    }

    pub fn write_output(
        &mut self,
        mut output: Output,
        is_metered: bool,
        copy: &mut RawCopy,
        filter: Option<&str>,
    ) -> io::Result<()> {
        match &mut self.state {
            WriterState::Direct => return self.write_text(&output.text, is_metered),
            WriterState::Selecting(selector, line_count) => {
                *line_count += output.line_count;
                selector.add_records(output.records);
            }
            WriterState::Pending { outputs, character_count, size } => {
                *character_count += limits::count_chars(&output.text);
                *size += output.measure_size();
                // The last output is detached only if another one follows, which is rare.
                outputs.last_mut().into_iter().for_each(|(last, _)| last.detach());
                if let Some((last, _)) = outputs.pop_if(|(last, _)| last.text.is_empty()) {
                    output.line_count += last.line_count;
                }
                outputs.push((output, is_metered));
                let is_too_large = *size > MAX_PENDING_BYTES;
                let exceeds_budget =
                    self.budget.is_some_and(|budget| *character_count > budget.max_characters);
                if !(exceeds_budget && self.start_selecting(copy, filter)) && is_too_large {
                    return self.write_pending();
                }
            }
        }
        Ok(())
    }

    /// Returns false if there is no budget, or if the raw output cannot be stored.
    fn start_selecting(&mut self, copy: &mut RawCopy, filter: Option<&str>) -> bool {
        let (Some(budget), WriterState::Pending { outputs, .. }) = (self.budget, &mut self.state)
        else {
            return false;
        };
        if !copy.persist(filter) {
            return false;
        }
        let mut selector = Box::new(Selector::new(budget));
        let line_count = outputs.iter().map(|(output, _)| output.line_count).sum();
        outputs.drain(..).for_each(|(output, _)| selector.add_records(output.records));
        self.state = WriterState::Selecting(selector, line_count);
        true
    }

    /// Writes the text that is held, unless it has a budget. A quiet tool's text cannot wait for the
    /// exit status.
    pub fn flush_unless_limited(&mut self) -> io::Result<()> {
        let has_text = matches!(self.state, WriterState::Pending { character_count: 1.., .. });
        if has_text && self.budget.is_none() { self.write_pending() } else { Ok(()) }
    }

    fn write_pending(&mut self) -> io::Result<()> {
        let WriterState::Pending { outputs, .. } =
            std::mem::replace(&mut self.state, WriterState::Direct)
        else {
            return Ok(());
        };
        outputs
            .iter()
            .try_for_each(|(output, is_metered)| self.write_text(&output.text, *is_metered))
    }

    /// Writes everything that is held. With a budget, that is at most `max_tokens`. Returns the loss of
    /// the whole output if records were selected.
    pub fn finish(
        &mut self,
        max_tokens: u64,
        copy: &mut RawCopy,
        filter: Option<&str>,
    ) -> io::Result<Option<Loss>> {
        if let (Some(_), WriterState::Pending { outputs, .. }) = (self.budget, &self.state)
            && outputs.iter().map(|(output, _)| estimate_tokens(&output.text)).sum::<u64>()
                > max_tokens
        {
            self.start_selecting(copy, filter);
        }
        if matches!(self.state, WriterState::Pending { .. }) {
            self.write_pending()?;
        }
        let WriterState::Selecting(selector, line_count) =
            std::mem::replace(&mut self.state, WriterState::Direct)
        else {
            return Ok(None);
        };
        let (rendered, raw_line_count) =
            selector.finish(|text| estimate_tokens(text) as f64 / max_tokens.max(1) as f64);
        self.write_text(&rendered.text, true)?;
        let hidden_count = (line_count + raw_line_count).saturating_sub(rendered.shown_count);
        Ok(Some(Loss {
            hidden_count,
            hides_content: hidden_count > 0,
            shortened_count: rendered.shortened_count,
        }))
    }

    pub fn write_marker(&mut self, marker: &str) -> io::Result<()> {
        let newline = if self.last_byte.is_some_and(|last| last != b'\n') { "\n" } else { "" };
        self.write_text([newline, marker].concat().as_bytes(), true)
    }

    pub fn write_text(&mut self, text: &[u8], is_metered: bool) -> io::Result<()> {
        if is_metered {
            self.meter.feed(text);
        }
        self.last_byte = text.last().copied().or(self.last_byte);
        match &mut self.diverted {
            Some(diverted) => diverted.write_all(text),
            None => self.destination.write_all(text),
        }
    }
}
