//! Tests of full disks and fast writers. Each disk is a small tmpfs in a private mount namespace.

use std::fs;
use std::io::Write;

use crate::{PASSING_TESTS_SCRIPT, TestEnvironment, parse_marker_id, read_line, wait_until};

/// Shell code that prints about 6 MB of passing tests.
const LARGE_LOG_SCRIPT: &str = "seq -f 'test cart::case_%.0f ... ok' 200000";
/// Shell code that waits until the current run's copy, or an earlier one, is in the store.
const WAIT_FOR_COPY_SCRIPT: &str =
    "until ls ~/.local/state/curt/runs/* &>/dev/null; do sleep 0.05; done";

/// Runs `script` with a tmpfs of `megabytes` at `$DISK`, and returns its stdout. `None` means that
/// this system does not permit the mount.
fn run_with_disk(environment: &TestEnvironment, megabytes: u32, script: &str) -> Option<String> {
    let unshare = "mkdir -p ../disk; DISK=$(realpath ../disk) unshare --map-root-user --mount";
    let mount = format!("mount -t tmpfs -o size={megabytes}m disk $DISK");
    if environment.run_shell(&format!("{unshare} bash -c '{mount}'")).status != 0 {
        // The test harness captures `eprintln!`, but not a direct write.
        let _ = std::io::stderr().write_all(b"SKIPPED: cannot mount a tmpfs in a namespace\n");
        return None;
    }
    environment.write_file("script.sh", format!("set -e\n{mount}\n{script}\n"));
    Some(environment.get_stdout(&format!("{unshare} timeout 120 bash ../script.sh")))
}

#[test]
fn a_full_missing_or_read_only_tmpdir_does_not_affect_the_tool() {
    for setup in [
        "cat /dev/zero > $DISK/filler 2>/dev/null || true; export TMPDIR=$DISK",
        "mount -o remount,ro $DISK; export TMPDIR=$DISK",
        "export TMPDIR=$DISK/missing",
    ] {
        let environment = TestEnvironment::with_cargo(&format!(
            "set -e; {PASSING_TESTS_SCRIPT}; test -f /dev/stdout"
        ));
        let script = format!("{setup}; curt run cargo test > out; cat out");
        let Some(shortened) = run_with_disk(&environment, 1, &script) else { return };
        assert!(shortened.contains("lines hidden; curt show "), "{setup}: {shortened}");
        assert_eq!(
            environment.get_stdout(&format!("curt show {}", parse_marker_id(&shortened))),
            environment.get_stdout(PASSING_TESTS_SCRIPT)
        );
    }
}

#[test]
fn a_tmpdir_that_fills_during_the_run_loses_no_output() {
    let environment = TestEnvironment::with_cargo(
        "echo start; cat /dev/zero > $TMPDIR/filler 2>/dev/null; exec seq 100000",
    );
    let script = "TMPDIR=$DISK curt run cargo build > out; cat out";
    let Some(shortened) = run_with_disk(&environment, 2, script) else { return };
    assert!(shortened == environment.get_stdout("echo start; seq 100000"));
}

#[test]
fn a_log_that_fits_the_disk_without_curt_fits_with_it() {
    let environment = TestEnvironment::with_cargo(LARGE_LOG_SCRIPT);
    let script = "export HOME=$DISK TMPDIR=$DISK; curt run cargo test > $DISK/log; cat $DISK/log";
    let Some(shortened) = run_with_disk(&environment, 10, script) else { return };
    assert!(
        shortened == environment.get_stdout(LARGE_LOG_SCRIPT),
        "lines were hidden without a stored copy"
    );
}

#[test]
fn earlier_runs_are_evicted_before_the_tool_starts() {
    let environment = TestEnvironment::with_cargo(LARGE_LOG_SCRIPT);
    environment.install_tool("make", "head -c 8M /dev/zero > $DISK/artifact && echo built");
    let script = "export HOME=$DISK TMPDIR=$DISK
        curt run cargo test | grep -c 'curt show'
        head -c 190M /dev/zero > $DISK/filler
        curt run make";
    let Some(shortened) = run_with_disk(&environment, 200, script) else { return };
    assert_eq!(shortened, "1\nbuilt\n");
}

#[test]
fn the_current_copy_is_evicted_as_the_tool_fills_the_disk_and_the_marker_has_no_id() {
    let environment = TestEnvironment::with_cargo(&format!(
        "set -e; {LARGE_LOG_SCRIPT}; {WAIT_FOR_COPY_SCRIPT}
         for n in $(seq 99); do head -c 2M /dev/zero >> $DISK/artifact; sleep 0.03; done
         echo 'test cart::last ... ok'"
    ));
    let script = "export HOME=$DISK TMPDIR=$DISK; curt run cargo test > out; tail -2 out";
    let Some(shortened) = run_with_disk(&environment, 200, script) else { return };
    assert!(shortened.starts_with("test cart::last ... ok\n[curt: "), "{shortened}");
    assert!(shortened.ends_with(" lines hidden; the stored copy was deleted]\n"), "{shortened}");
}

#[test]
fn a_copy_stops_growing_at_its_share_of_the_free_space() {
    let environment = TestEnvironment::with_cargo(LARGE_LOG_SCRIPT);
    let script = "export HOME=$DISK TMPDIR=$DISK; curt run cargo test > out; curt show > stored";
    let Some(_) = run_with_disk(&environment, 60, script) else { return };
    assert!(environment.get_stdout("tail -1 out").ends_with(" has only the start]\n"));
    // Every line is in the copy or in the output.
    assert_eq!(environment.get_stdout("grep -h ' ok$' stored out | sort -u | wc -l"), "200000\n");
}

#[test]
fn a_marker_does_not_name_a_copy_that_was_erased_during_the_run() {
    let environment = TestEnvironment::with_cargo(&format!(
        "{LARGE_LOG_SCRIPT}; {WAIT_FOR_COPY_SCRIPT}; rm ~/.local/state/curt/runs/*"
    ));
    assert!(
        environment.get_stdout("curt run cargo test").ends_with("; the stored copy was deleted]\n")
    );
}

#[test]
fn an_unbounded_writer_fails_once_its_output_file_is_full() {
    let environment = TestEnvironment::with_cargo("exec seq 10000000000");
    let script = "curt run cargo build > $DISK/log 2> errors || echo $?; cat errors";
    let Some(shortened) = run_with_disk(&environment, 1, script) else { return };
    assert!(
        shortened.starts_with("1\n") && shortened.contains("No space left on device"),
        "{shortened}"
    );
}

/// Returns the bytes allocated to the stdout file of process `pid`.
fn get_stdout_allocation(pid: &str) -> u64 {
    use std::os::unix::fs::MetadataExt;
    fs::metadata(format!("/proc/{pid}/fd/1")).unwrap().blocks() * 512
}

fn is_suspended(pid: &str) -> bool {
    fs::read_to_string(format!("/proc/{pid}/status")).unwrap().contains("State:\tT")
}

#[test]
fn a_fast_writer_is_suspended_while_curt_cannot_read_and_resumed_if_curt_is_killed() {
    let environment = TestEnvironment::with_cargo(
        "echo $$ > pid; read -r _; head -c 400M /dev/zero; touch finished; read -r _",
    );
    let (mut child, _) = environment.spawn_shell("exec curt run cargo build > out");
    let mut stdin = child.stdin.take().unwrap();
    let tool_pid = wait_until("the tool has started", || {
        Some(
            fs::read_to_string(environment.resolve_path("work/pid"))
                .ok()?
                .strip_suffix('\n')?
                .to_owned(),
        )
    });
    let children_path = format!("/proc/{0}/task/{0}/children", child.id());
    wait_until("the monitor process has started", || {
        (fs::read_to_string(&children_path).unwrap().split_whitespace().count() == 2).then_some(())
    });
    environment.get_stdout(&format!("kill -STOP {}", child.id()));
    stdin.write_all(b"\n").unwrap();
    let is_finished = || environment.resolve_path("work/finished").exists();
    wait_until("the tool stops", || (is_suspended(&tool_pid) || is_finished()).then_some(()));
    let allocated_bytes = get_stdout_allocation(&tool_pid);
    child.kill().unwrap();
    child.wait().unwrap();
    assert!(allocated_bytes < 300 << 20, "{allocated_bytes} bytes");
    wait_until("the tool is resumed", || is_finished().then_some(()));
    wait_until("its output is freed", || {
        (get_stdout_allocation(&tool_pid) < 2 << 20).then_some(())
    });
}

#[test]
fn a_throttled_writer_loses_no_output() {
    // The image prefix turns the engine off, which keeps a debug build fast enough.
    let print_script = "echo data:image/png; yes 0123456789 | head -c 200M";
    let environment = TestEnvironment::with_cargo(print_script);
    assert_eq!(
        environment.get_stdout("curt run cargo build > out; cksum < out"),
        environment.get_stdout(&format!("({print_script}) | cksum"))
    );
}

#[test]
fn the_output_of_a_daemon_is_freed_after_curt_has_exited() {
    let environment = TestEnvironment::with_cargo(
        "exec 3<&0; (read -r _ <&3; head -c 50M /dev/zero; touch finished; read -r _ <&3) & echo $!",
    );
    let (mut child, mut stdout) = environment.spawn_shell("curt run cargo build > out; cat out");
    let (daemon_pid, mut stdin) = (read_line(&mut stdout), child.stdin.take().unwrap());
    assert!(child.wait().unwrap().success());
    stdin.write_all(b"\n").unwrap();
    wait_until("the daemon has printed", || {
        environment.resolve_path("work/finished").exists().then_some(())
    });
    wait_until("its output is freed", || {
        (get_stdout_allocation(daemon_pid.trim()) < 2 << 20).then_some(())
    });
}
