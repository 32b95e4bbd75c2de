//! Runs candidate commands in rotation in a temporary home directory, and prints their median
//! times.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Instant;

pub struct Harness(tempfile::TempDir);

pub struct Candidate {
    name: &'static str,
    argv: Vec<String>,
    input: Option<&'static str>,
    /// Whether stdin is a pipe from `cat` instead of the file itself.
    is_piped: bool,
    /// Text that the output must contain, so that a candidate which does no work fails the
    /// benchmark.
    expected_output: &'static str,
}

const CAPTURE_FILE: &str = "tasks/call.output";

pub fn is_on_path(program: &str) -> bool {
    std::env::split_paths(&std::env::var_os("PATH").unwrap())
        .any(|directory| directory.join(program).exists())
}

impl Candidate {
    pub fn new(name: &'static str, argv: &[&str]) -> Self {
        Self {
            name,
            argv: argv.iter().map(|&word| word.into()).collect(),
            input: None,
            is_piped: false,
            expected_output: "",
        }
    }

    pub fn with_stdin_file(self, file: &'static str) -> Self {
        Self { input: Some(file), ..self }
    }

    pub fn with_stdin_pipe(self, file: &'static str) -> Self {
        Self { is_piped: true, ..self.with_stdin_file(file) }
    }

    pub fn with_expected_output(self, expected_output: &'static str) -> Self {
        Self { expected_output, ..self }
    }

    fn is_installed(&self) -> bool {
        !["rtk", "tokf"].contains(&self.name) || is_on_path(self.name)
    }
}

impl Harness {
    pub fn new() -> Self {
        let harness = Self(tempfile::tempdir().unwrap());
        ["bin", "home", "tasks", "tmp", "work"]
            .iter()
            .for_each(|directory| fs::create_dir(harness.resolve_path(directory)).unwrap());
        harness
    }

    pub fn resolve_path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write_file(&self, name: &str, text: impl AsRef<[u8]>) {
        fs::create_dir_all(self.resolve_path(name).parent().unwrap()).unwrap();
        fs::write(self.resolve_path(name), text).unwrap();
    }

    fn create_command(&self, program: &str) -> Command {
        let path =
            format!("{}:{}", self.resolve_path("bin").display(), std::env::var("PATH").unwrap());
        // Resolve the program before timing starts. A `PATH` search in the child would be timed and
        // would require a fork.
        let program_path = std::env::split_paths(&path)
            .map(|directory| directory.join(program))
            .find(|file| file.exists());
        let mut command = Command::new(program_path.unwrap());
        command.current_dir(self.resolve_path("work")).env_clear().env("PATH", path);
        for (name, directory) in [
            ("HOME", "home"),
            ("TMPDIR", "tmp"),
            ("CLAUDE_PROJECT_DIR", "work"),
            ("CURT_MANAGED_DIR", "managed"),
        ] {
            command.env(name, self.resolve_path(directory));
        }
        // The hook reads the client's command line from `CLAUDE_PID`, so this process acts as the
        // client.
        command.env("CLAUDE_PID", std::process::id().to_string());
        command.envs([("DO_NOT_TRACK", "1"), ("RTK_TELEMETRY_DISABLED", "1")]);
        command
    }

    pub fn run_shell(&self, script: &str) -> String {
        let output = self
            .create_command("bash")
            .args(["-ec", script])
            .stderr(Stdio::inherit())
            .output()
            .unwrap();
        assert!(output.status.success(), "{script}");
        String::from_utf8(output.stdout).unwrap()
    }

    /// Returns the wall time of one run in milliseconds. `wrapper` is prepended to the candidate's
    /// `argv`.
    fn measure_milliseconds(&self, candidate: &Candidate, wrapper: &[&str]) -> f64 {
        let _ = fs::remove_file(self.resolve_path(CAPTURE_FILE));
        let capture = File::options()
            .append(true)
            .create(true)
            .open(self.resolve_path(CAPTURE_FILE))
            .unwrap();
        let mut argv = wrapper.iter().copied().chain(candidate.argv.iter().map(String::as_str));
        let mut command = self.create_command(argv.next().unwrap());
        command.args(argv).stderr(capture.try_clone().unwrap()).stdout(capture);
        command.stdin(
            candidate
                .input
                .map_or(Stdio::null(), |file| File::open(self.resolve_path(file)).unwrap().into()),
        );
        let mut cat = self.create_command("cat");
        let start = Instant::now();
        let mut writer = candidate
            .input
            .filter(|_| candidate.is_piped)
            .map(|file| cat.arg(self.resolve_path(file)).stdout(Stdio::piped()).spawn().unwrap());
        writer.iter_mut().for_each(|writer| _ = command.stdin(writer.stdout.take().unwrap()));
        command.status().unwrap();
        let elapsed_ms = start.elapsed().as_secs_f64() * 1e3;
        drop(command);
        writer.iter_mut().for_each(|writer| _ = writer.wait());
        if !candidate.expected_output.is_empty() {
            let text = fs::read_to_string(self.resolve_path(CAPTURE_FILE)).unwrap();
            assert!(text.contains(candidate.expected_output), "{} printed: {text}", candidate.name);
        }
        elapsed_ms
    }

    /// Returns the median time of each installed candidate. The run order rotates in each round.
    pub fn measure_medians(&self, round_count: usize, candidates: &[Candidate]) -> Vec<f64> {
        let installed: Vec<&Candidate> =
            candidates.iter().filter(|candidate| candidate.is_installed()).collect();
        let mut times = vec![Vec::new(); installed.len()];
        for round in 0..round_count {
            for index in (0..installed.len()).map(|index| (index + round) % installed.len()) {
                times[index].push(self.measure_milliseconds(installed[index], &[]));
            }
        }
        times.iter_mut().for_each(|times| times.sort_by(f64::total_cmp));
        times.iter().map(|times| times[round_count / 2]).collect()
    }

    /// Prints each candidate's median time, with its ratio to and difference from the first
    /// candidate's.
    pub fn compare_times(&self, title: &str, round_count: usize, candidates: &[Candidate]) {
        let times = self.measure_medians(round_count, candidates);
        let baseline = times[0];
        let installed = candidates.iter().filter(|candidate| candidate.is_installed());
        let cells = installed.zip(times).map(|(candidate, time)| match time {
            time if ["baseline", "process", "10% input"].contains(&candidate.name) => {
                format!("{} {time:.2} ms", candidate.name)
            }
            time => format!(
                "{} {time:.2} ms ({:.2}x, {:+.2})",
                candidate.name,
                time / baseline,
                time - baseline
            ),
        });
        println!("{title}: {}", cells.collect::<Vec<_>>().join("; "));
    }

    /// Prints each candidate's peak memory, as GNU time reports it.
    pub fn compare_memory(&self, title: &str, candidates: &[Candidate]) {
        if !is_on_path("time") {
            return println!("{title}: measuring memory needs GNU time");
        }
        let cells =
            candidates.iter().filter(|candidate| candidate.is_installed()).map(|candidate| {
                let time = self
                    .measure_milliseconds(candidate, &["time", "-qf", "%M", "-o", "../peak.txt"]);
                let kilobytes: f64 = fs::read_to_string(self.resolve_path("peak.txt"))
                    .unwrap()
                    .trim()
                    .parse()
                    .unwrap();
                format!("{} {:.1} MB in {time:.0} ms", candidate.name, kilobytes / 1024.0)
            });
        println!("{title}: {}", cells.collect::<Vec<_>>().join("; "));
    }
}
