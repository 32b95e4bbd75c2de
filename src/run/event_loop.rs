//! The event loop that reads a tool's output into streams, and runs the flush timers.

use std::io;
use std::time::{Duration, Instant};

use super::output::{Output, OutputKind};
use super::preview::Preview;
use super::source::ToolSource;
use super::space_monitor::SpaceMonitor;
use crate::engine::WindowEnd;
use crate::platform::{self, SignalForwarder};
use crate::stream::Stream;

/// Buffered output is flushed after this long without input.
const IDLE_FLUSH_TIMEOUT: Duration = Duration::from_millis(700);
/// Buffered output is flushed at least this often if input never pauses.
const MAX_BUFFER_TIME: Duration = Duration::from_secs(3);
/// If no read is empty for this long after `MAX_BUFFER_TIME`, the output counts as continuous.
const FLUSH_DELAY: Duration = Duration::from_millis(100);
/// If a flush writes nothing to a pipe after this many bytes of input, the last line is shown.
const MAX_SILENT_BYTES: u64 = 256 << 10;
/// After this long without input, the last line is shown even if it is noise.
const STALL_TIMEOUT: Duration = Duration::from_secs(10);
/// A regular file cannot be waited on. Its poll interval is the time since the last input, clamped
/// to this range.
const FILE_POLL_INTERVAL_RANGE: (Duration, Duration) =
    (Duration::from_millis(1), Duration::from_millis(50));
/// How often each channel checks its reader, its stored copy and its preview.
const CHECK_INTERVAL: Duration = Duration::from_millis(50);
/// How long the child processes of an exited tool may continue to print.
const MAX_DRAIN_TIME: Duration = Duration::from_millis(300);

const BUFFER_BYTES: usize = 256 << 10;

pub struct Channel<'a> {
    /// `None` after end of input, or after the output's reader has closed.
    pub source: Option<ToolSource>,
    pub stream: Stream<'a>,
    pub output: &'a Output,
    /// Only the client's capture file gets a preview.
    preview: Option<Preview>,
    read_bytes: u64,
    /// `read_bytes` and the bytes written, after the last `flush_continuous_output`.
    counts_at_flush: (u64, u64),
}

impl<'a> Channel<'a> {
    pub fn new(source: ToolSource, stream: Stream<'a>, output: &'a Output) -> Self {
        let preview = (output.kind == OutputKind::Capture).then(Preview::new);
        Self {
            source: Some(source),
            stream,
            output,
            preview,
            read_bytes: 0,
            counts_at_flush: (0, 0),
        }
    }

    /// Closes the source, so that the tool's next write fails as it would have without curt.
    fn abort(&mut self) {
        if let Some(source) = self.source.take() {
            source.abort();
        }
    }

    /// Feeds `bytes` to the stream. With `should_flush`, it flushes after their last whole line.
    fn feed(&mut self, bytes: &[u8], should_flush: bool) -> io::Result<()> {
        self.read_bytes += bytes.len() as u64;
        // A preview already shows the buffered text, and a flush would prevent fitting the whole
        // output.
        if !should_flush || self.output.can_replace_preview() {
            return if bytes.is_empty() { Ok(()) } else { self.stream.feed(bytes) };
        }
        let end = memchr::memrchr(b'\n', bytes).map_or(bytes.len(), |index| index + 1);
        self.stream.feed(&bytes[..end])?;
        self.flush_continuous_output()?;
        self.stream.feed(&bytes[end..])
    }

    fn flush_continuous_output(&mut self) -> io::Result<()> {
        self.stream.end_window(WindowEnd::Quiet)?;
        let (read_bytes, written_bytes) = self.counts_at_flush;
        // A reader such as `head` exits only once it has had a line.
        if self.output.kind == OutputKind::Stream
            && self.output.written_bytes() == written_bytes
            && self.read_bytes - read_bytes > MAX_SILENT_BYTES
        {
            self.stream.end_window(WindowEnd::Stalled)?;
        }
        self.counts_at_flush = (self.read_bytes, self.output.written_bytes());
        Ok(())
    }

    fn run_checks(&mut self) {
        if self.source.is_some() && self.output.is_reader_closed() {
            self.abort();
        }
        self.stream.copy.detect_eviction();
        if let Some(preview) = &mut self.preview {
            preview.refresh(&mut self.stream, self.output, self.read_bytes);
        }
    }
}

pub struct EventLoop<'a> {
    pub channels: Vec<Channel<'a>>,
    space_monitor: SpaceMonitor,
    buffer: Vec<u8>,
    last_read_time: Instant,
    next_channel_check: Instant,
    /// When the first byte since the last idle flush was read.
    buffering_since: Option<Instant>,
    /// When continuous output was last flushed.
    last_flush: Instant,
    is_stalled: bool,
}

impl<'a> EventLoop<'a> {
    pub fn new(channels: Vec<Channel<'a>>, space_monitor: SpaceMonitor) -> Self {
        let now = Instant::now();
        Self {
            channels,
            space_monitor,
            buffer: vec![0; BUFFER_BYTES],
            last_read_time: now,
            next_channel_check: now + CHECK_INTERVAL,
            buffering_since: None,
            last_flush: now,
            is_stalled: true,
        }
    }

    fn list_sources(&self) -> impl Iterator<Item = &ToolSource> {
        self.channels.iter().filter_map(|channel| channel.source.as_ref())
    }

    pub fn is_open(&self) -> bool {
        self.list_sources().next().is_some()
    }

    /// Sends `event` to each stream. If a stream's reader has closed, its source is closed too, so
    /// that the tool gets the broken pipe as it would without curt.
    pub fn broadcast_event(&mut self, event: WindowEnd) {
        for channel in &mut self.channels {
            if channel.stream.end_window(event).is_err() {
                channel.abort();
            }
        }
    }

    /// A capture file without a preview shows only flushed text, so it is flushed sooner.
    fn get_max_buffer_time(&self) -> Duration {
        let lacks_preview =
            |channel: &Channel| channel.preview.is_some() && !channel.output.can_replace_preview();
        if self.channels.iter().any(lacks_preview) { IDLE_FLUSH_TIMEOUT } else { MAX_BUFFER_TIME }
    }

    /// Waits for input or one of `signals`, and flushes the streams if a timer has expired.
    pub fn run_iteration(&mut self, signals: Option<&SignalForwarder>) {
        let flush_time = match self.buffering_since {
            Some(since) => Some(
                (self.last_read_time + IDLE_FLUSH_TIMEOUT).min(since + self.get_max_buffer_time()),
            ),
            None => (!self.is_stalled).then_some(self.last_read_time + STALL_TIMEOUT),
        };
        let next_check = self.next_channel_check.min(self.space_monitor.next_check);
        let deadline = flush_time.map_or(next_check, |flush_time| flush_time.min(next_check));
        let timeout = deadline.saturating_duration_since(Instant::now());
        if self.read_sources(signals, timeout) == 0
            && flush_time.is_some_and(|flush_time| flush_time <= Instant::now())
        {
            self.is_stalled = self.buffering_since.take().is_none();
            self.broadcast_event(if self.is_stalled {
                WindowEnd::Stalled
            } else {
                WindowEnd::Quiet
            });
        }
    }

    /// Runs the periodic checks that are due at `now`.
    fn run_checks(&mut self, now: Instant) {
        if now >= self.space_monitor.next_check {
            self.space_monitor.check_space();
        }
        if now >= self.next_channel_check {
            self.next_channel_check = now + CHECK_INTERVAL;
            self.channels.iter_mut().for_each(Channel::run_checks);
        }
    }

    /// Reads all input that is available now.
    pub fn read_available(&mut self) {
        // The first read detects a truncated file, which changes its count of unread bytes.
        self.read_sources(None, Duration::ZERO);
        let mut unread_bytes: u64 = self.list_sources().map(ToolSource::count_unread_bytes).sum();
        while unread_bytes > 0
            && let count @ 1.. = self.read_sources(None, Duration::ZERO)
        {
            unread_bytes = unread_bytes.saturating_sub(count as u64);
        }
    }

    /// Reads the remaining output of an exited tool and of its child processes.
    pub fn drain_sources(&mut self) {
        let mut start = None;
        loop {
            // Query this before reading, as a writer may write and exit in between.
            let grace_period =
                self.list_sources().map(ToolSource::get_grace_period).max().unwrap_or_default();
            self.read_available();
            let start = *start.get_or_insert_with(Instant::now);
            match grace_period.checked_sub(self.last_read_time.max(start).elapsed()) {
                Some(timeout) if self.is_open() && start.elapsed() <= MAX_DRAIN_TIME => {
                    self.read_sources(None, timeout);
                }
                _ => break,
            }
        }
    }

    /// Waits up to `timeout`, reads once from each source, and returns the number of bytes read.
    fn read_sources(&mut self, signals: Option<&SignalForwarder>, mut timeout: Duration) -> usize {
        if self.list_sources().any(|source| source.as_pipe().is_none()) {
            let has_unread_bytes =
                self.list_sources().any(|source| source.count_unread_bytes() > 0);
            let poll_interval = self
                .last_read_time
                .elapsed()
                .clamp(FILE_POLL_INTERVAL_RANGE.0, FILE_POLL_INTERVAL_RANGE.1);
            timeout = if has_unread_bytes { Duration::ZERO } else { poll_interval.min(timeout) };
        }
        let pipes: Vec<_> = self.list_sources().filter_map(ToolSource::as_pipe).collect();
        let (mut ready, mut count) =
            (platform::poll_pipes(&pipes, signals, Some(timeout)).into_iter(), 0);
        let should_flush = self.buffering_since.is_some_and(|since| {
            since.max(self.last_flush).elapsed() > self.get_max_buffer_time() + FLUSH_DELAY
        });
        for channel in &mut self.channels {
            let Some(source) = &mut channel.source else { continue };
            let is_ready = source.as_pipe().is_none() || ready.next() == Some(true);
            match if is_ready { source.read(&mut self.buffer) } else { Some(&[][..]) } {
                Some(bytes) if channel.feed(bytes, should_flush).is_ok() => count += bytes.len(),
                _ => channel.abort(),
            }
        }
        let now = Instant::now();
        if should_flush {
            self.last_flush = now;
        }
        if count > 0 {
            (self.last_read_time, self.is_stalled) = (now, false);
            self.buffering_since.get_or_insert(now);
        }
        self.run_checks(now);
        count
    }
}
