//! Keeps the client's capture file showing what curt would print if the tool were stopped now. The
//! client reads that file when a call times out, and tells the call nothing beforehand.
//!
//! The preview is rendered by ending the stream in a forked copy of the process. The real stream
//! does not notice, so previews have no effect on the final output.

use std::time::{Duration, Instant};

use super::output::Output;
use crate::engine::Loss;
use crate::platform;
use crate::stream::{Snapshot, Stream};

/// The bounds on the time between two previews. A run that is shorter than the first has none.
const MIN_INTERVAL: Duration = Duration::from_millis(200);
const MAX_INTERVAL: Duration = Duration::from_millis(700);
/// Within those bounds, the interval is this multiple of the time that rendering took.
const INTERVAL_PER_RENDER_TIME: u32 = 50;

pub struct Preview {
    next_refresh: Instant,
    /// The bytes read, the bytes written and the copy's availability at the last refresh.
    rendered_state: (u64, u64, bool),
}

impl Preview {
    pub fn new() -> Self {
        Self { next_refresh: Instant::now() + MIN_INTERVAL, rendered_state: (0, 0, true) }
    }

    /// Renders the preview again if it is due and outdated. `read_bytes` is the input size of
    /// `stream` so far.
    pub fn refresh(&mut self, stream: &mut Stream, output: &Output, read_bytes: u64) {
        let (start, state) =
            (Instant::now(), (read_bytes, output.written_bytes(), stream.copy.is_available()));
        if start < self.next_refresh || state == self.rendered_state || !output.accepts_preview() {
            return;
        }
        self.rendered_state = state;
        // If the copy cannot be stored, the second attempt hides nothing.
        let (text, marker) = (0..2).find_map(|_| render_preview(stream)).unwrap_or_default();
        output.show_preview(&text, &marker);
        let interval = start.elapsed() * INTERVAL_PER_RENDER_TIME;
        self.next_refresh = Instant::now() + interval.clamp(MIN_INTERVAL, MAX_INTERVAL);
    }
}

/// The text that `stream` has buffered, and the marker for what is hidden so far, which may be
/// empty.
fn render_preview(stream: &mut Stream) -> Option<(Vec<u8>, String)> {
    if stream.is_passing_through() {
        return Some(Default::default());
    }
    let encoded = platform::run_in_fork(|| {
        let Snapshot { text, loss, filter } = stream.end_as_snapshot();
        let fields = (loss.hidden_count, loss.hides_content, loss.shortened_count, filter, text);
        postcard::to_allocvec(&fields).unwrap_or_default()
    })?;
    let (hidden_count, hides_content, shortened_count, filter, text): (
        _,
        _,
        _,
        Option<&str>,
        &[u8],
    ) = postcard::from_bytes(&encoded).ok()?;
    let loss = Loss { hidden_count, hides_content, shortened_count };
    let marker =
        if loss.needs_marker() { stream.copy.publish(loss, filter)?.text } else { String::new() };
    Some((text.to_vec(), marker))
}
