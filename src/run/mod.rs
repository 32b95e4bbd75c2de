//! Runs a tool with its output passing through the engine, or filters a pipe.

mod capture_file;
mod event_loop;
pub mod output;
mod preview;
mod source;
mod space_monitor;

use std::ffi::OsString;
use std::io::{self, ErrorKind, IsTerminal, Write};
use std::process::{Child, Command, ExitCode};

use crate::config::{self, Config};
use crate::engine::WindowEnd;
use crate::engine::plan::Plan;
use crate::host::claude;
use crate::limits::Limits;
use crate::platform::{self, SignalForwarder};
use crate::project::Project;
use crate::project::files::ProjectFiles;
use crate::store::ledger::Route;
use crate::store::raw;
use crate::stream::{self, RawCopy, Stream};
use event_loop::{Channel, EventLoop};
use output::{Output, OutputKind};
use source::ToolSource;
use space_monitor::SpaceMonitor;

/// Shortens output with the settings and filters that apply in the current directory.
pub struct Runner {
    pub project: Project,
}

impl Runner {
    /// `None` if `CURT=off` is set or the config is invalid.
    pub fn load() -> Option<Self> {
        // After a panic the output is passed through, so no panic message is printed.
        std::panic::set_hook(Box::new(|_| {}));
        if config::is_disabled_by_env() {
            return None;
        }
        let config =
            Config::load().inspect_err(|_| raw::expire_runs(&Config::load_disabled())).ok()?;
        let project = Project::load(&std::env::current_dir().unwrap_or_default(), &config);
        // Print the notice only on a terminal, as an agent would treat it as an instruction.
        if io::stderr().is_terminal()
            && let Some(notice) = ProjectFiles::read(&project.root).take_notice()
        {
            print_error(format_args!("{notice}"));
        }
        Some(Self { project })
    }

    fn create_channel<'a>(
        &'a self,
        source: ToolSource,
        plan: Plan,
        limits: Limits,
        writer: &'a mut &'a Output,
    ) -> Channel<'a> {
        let Project { root, config, catalog } = &self.project;
        let output = *writer;
        let copy = RawCopy::new(config, root, output.get_consumer().0);
        let stream = Stream::new(catalog, plan, limits, copy, writer);
        Channel::new(source, stream, output)
    }

    /// An error means that output was lost.
    fn finish_channel(&self, channel: Channel, route: Route, exit: Option<i32>) -> io::Result<()> {
        let outcome = channel.stream.finish(exit);
        let (consumer, _) = channel.output.get_consumer();
        if let Ok(outcome) = &outcome {
            stream::record_run(&self.project, outcome, route, consumer, exit);
        }
        channel.output.close(outcome.map_or(0, |outcome| outcome.raw_bytes))
    }

    /// Shortens stdin to stdout.
    pub fn filter_stdin(&self, plan: Plan, exit: Option<i32>) -> io::Result<()> {
        let output = Output::stdout()?;
        let (source, mut writer) =
            (ToolSource::Pipe(platform::duplicate_stream(io::stdin())?), &output);
        // Without `exit` the output is not fitted to a budget, so it need not be buffered.
        let limits = if exit.is_some() { Limits::PIPE } else { Limits::NO_HOST };
        let mut channel = self.create_channel(source, plan, limits, &mut writer);
        channel.stream.set_exit_status(exit);
        let mut event_loop = EventLoop::new(vec![channel], SpaceMonitor::start());
        while event_loop.is_open() {
            event_loop.run_iteration(None);
        }
        event_loop
            .channels
            .into_iter()
            .try_for_each(|channel| self.finish_channel(channel, Route::Pipe, exit))
    }

    /// The plan for the command `words`, or `None` if it should run without curt.
    fn build_plan(&self, words: &[OsString]) -> Option<Plan> {
        let words: Vec<_> = words.iter().map(|word| word.to_string_lossy()).collect();
        let words: Vec<&str> = words.iter().map(AsRef::as_ref).collect();
        let catalog = &self.project.catalog;
        let choice = catalog.choose_filter(&words);
        // A command that runs other programs may open an editor or ask something, and needs the
        // terminal for that.
        let may_be_interactive = || choice.as_ref().is_none_or(|choice| choice.detects_filters);
        let is_interactive =
            io::stdout().is_terminal() && io::stdin().is_terminal() && may_be_interactive();
        let plan = Plan::from_command(&words, catalog);
        (!is_interactive && !plan.is_exact() && !choice.is_some_and(|choice| choice.is_interactive))
            .then_some(plan)
    }

    /// An error means that the tool has not been started.
    fn supervise_tool(
        &self,
        words: &[OsString],
        plan: Plan,
        space_monitor: SpaceMonitor,
    ) -> io::Result<ExitCode> {
        let stdout = Output::stdout()?;
        let stderr = (!platform::is_stdout_same_as_stderr()).then(Output::stderr).transpose()?;
        let mut signals = SignalForwarder::install()?;
        let (mut child, sources) = spawn_tool(words, &stdout, stderr.as_ref())?;
        let pipes: Vec<_> = sources.iter().filter_map(|(source, _)| source.as_pipe()).collect();
        let memory_files: Vec<_> =
            sources.iter().filter_map(|(source, _)| source.as_memory_file()).collect();
        signals.start_monitoring(&child, &pipes, &memory_files);

        let (sources, mut writers): (Vec<_>, Vec<_>) = sources.into_iter().unzip();
        let channels = sources.into_iter().zip(&mut writers).map(|(source, writer)| {
            let (_, limits) = writer.get_consumer();
            let mut channel = self.create_channel(source, plan.clone(), limits, writer);
            if channel.output.kind == OutputKind::File {
                channel.stream.keep_patches();
            }
            channel
        });
        let mut event_loop = EventLoop::new(channels.collect(), space_monitor);
        let status = loop {
            event_loop.run_iteration(Some(&signals));
            if signals.forward_signals(&child) {
                event_loop.read_available();
                event_loop.broadcast_event(WindowEnd::Stalled);
            }
            if let Some(status) = child.try_wait().transpose() {
                break status.unwrap_or_default();
            }
        };
        signals.stop_monitoring();
        event_loop.drain_sources();
        let (exit, mut has_lost_output) = (Some(platform::get_exit_code(status)), false);
        for mut channel in event_loop.channels {
            if let Some(ToolSource::Pipe(pipe)) =
                channel.source.take().filter(|_| status.code().is_some())
            {
                platform::spawn_pipe_drainer(pipe);
            }
            if let Err(error) = self.finish_channel(channel, Route::Run, exit) {
                print_error(format_args!("curt: cannot write the output: {error}"));
                has_lost_output = true;
            }
        }
        drop(signals);
        Ok(if has_lost_output && status.success() {
            ExitCode::FAILURE
        } else {
            platform::propagate_exit_status(status)
        })
    }
}

/// Starts the tool, and returns each source of its output with the destination. If `stderr` is
/// `None`, both streams share one descriptor, which preserves their order.
fn spawn_tool<'a>(
    words: &[OsString],
    stdout: &'a Output,
    stderr: Option<&'a Output>,
) -> io::Result<(Child, Vec<(ToolSource, &'a Output)>)> {
    let mut sources = Vec::new();
    let mut open_source = |output: &'a Output| {
        let (source, write_end) = match output.kind {
            OutputKind::Capture | OutputKind::File => ToolSource::create_file()?,
            OutputKind::Stream => ToolSource::create_pipe()?,
            // Output to a device is not read, stored or counted.
            OutputKind::Device => return io::Result::Ok(None),
        };
        sources.push((source, output));
        Ok(Some(write_end))
    };
    let out = open_source(stdout)?;
    let err = match stderr {
        Some(stderr) => open_source(stderr)?,
        None => out.as_ref().map(|out| out.try_clone()).transpose()?,
    };
    let mut command = build_tool_command(words);
    out.map(|out| command.stdout(out));
    err.map(|err| command.stderr(err));
    Ok((command.spawn()?, sources))
}

/// Runs the command `words` exactly once and unchanged, and propagates its exit status.
pub fn run_command(words: &[OsString]) -> ExitCode {
    let status = Runner::load().and_then(|runner| {
        let space_monitor = SpaceMonitor::start();
        let plan =
            std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| runner.build_plan(words)));
        runner.supervise_tool(words, plan.ok()??, space_monitor).ok()
    });
    status.unwrap_or_else(|| {
        platform::exec_command(build_tool_command(words)).map_or_else(
            |error| {
                // Use a shell's message and exit code.
                let is_missing = error.kind() == ErrorKind::NotFound;
                let cause =
                    if is_missing { "command not found".to_owned() } else { error.to_string() };
                print_error(format_args!("{}: {cause}", words[0].display()));
                ExitCode::from(if is_missing { 127 } else { 126 })
            },
            platform::propagate_exit_status,
        )
    })
}

/// The command for `words`, without the environment variables that a hook set for curt.
fn build_tool_command(words: &[OsString]) -> Command {
    let mut command = platform::build_command(&words[0]);
    command
        .args(&words[1..])
        .env_remove(config::DIRECTORIES_VARIABLE)
        .env_remove(claude::LIMIT_VARIABLE);
    command
}

/// As `eprintln!`, which would panic where stderr cannot be written either.
fn print_error(message: std::fmt::Arguments) {
    let _ = writeln!(io::stderr(), "{message}");
}
