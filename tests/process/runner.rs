//! Tests of `curt run`: arguments, streams, signals and exit statuses.

use std::io::{BufRead, BufReader, Read, Write};
use std::os::fd::FromRawFd;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::Stdio;
use std::ptr::null_mut;

use curt::catalog::Catalog;
use curt::fixture::Fixture;
use rustix::process::{Pid, Signal, kill_process, kill_process_group, test_kill_process};

use crate::{
    PASSING_TESTS_SCRIPT, TestEnvironment, get_repository_root, parse_marker_id, read_line,
};

#[test]
fn arguments_stdin_environment_and_status_are_passed_through() {
    let environment = TestEnvironment::with_cargo(
        "printf '[%s]' \"$@\" \"$NOTE\" \"$(cat)\" | od -An -c | tr -d ' \\n'; exit 7",
    );
    for curt in ["curt", "curt run", "curt --"] {
        for arguments in ["test --help", "test '' 'a b' $'\\xff' -h --"] {
            let unwrapped = environment.run_shell(&format!("echo in | NOTE=x cargo {arguments}"));
            let output =
                environment.run_shell(&format!("echo in | NOTE=x {curt} cargo {arguments}"));
            assert!(unwrapped.stdout.ends_with("[x][in]"));
            assert_eq!((output.status, output.stdout), (7, unwrapped.stdout));
        }
    }
}

#[test]
fn exit_statuses_follow_shell_conventions() {
    let environment = TestEnvironment::with_cargo("kill -SEGV $$");
    environment.write_file("work/plain.txt", "");
    assert_eq!(environment.run_shell("curt cargo build; exit $?").status, 139);
    assert_eq!(environment.run_shell("curt ./plain.txt").status, 126);
    let missing_output = environment.run_shell("curt run no-such-tool");
    assert_eq!(
        (missing_output.status, missing_output.stderr.as_str()),
        (127, "no-such-tool: command not found\n")
    );
}

#[test]
fn a_mistyped_subcommand_gets_a_suggestion() {
    let output = TestEnvironment::new().run_shell("curt docter");
    assert_eq!(
        (output.status, output.stderr.as_str()),
        (127, "docter: command not found\nDid you mean `curt doctor`?\n")
    );
}

#[test]
fn merged_streams_keep_their_order_and_separate_streams_stay_separate() {
    let environment =
        TestEnvironment::with_cargo("for i in 1 2 3; do echo out$i; echo err$i >&2; done");
    assert_eq!(
        environment.get_stdout("curt cargo build 2>&1"),
        "out1\nerr1\nout2\nerr2\nout3\nerr3\n"
    );
    let output = environment.run_shell("curt cargo build");
    assert_eq!(
        (output.stdout.as_str(), output.stderr.as_str()),
        ("out1\nout2\nout3\n", "err1\nerr2\nerr3\n")
    );
}

#[test]
fn buffered_lines_and_a_partial_line_are_flushed_while_the_tool_waits() {
    let environment = TestEnvironment::with_cargo(&format!(
        "{PASSING_TESTS_SCRIPT}; echo 'warning: slow disk'; printf 'Go on? '; read -r answer; echo \"$answer\""
    ));
    let (mut child, mut stdout) = environment.spawn_shell("exec curt cargo test");
    let mut prompt = Vec::new();
    stdout.read_until(b'?', &mut prompt).unwrap();
    assert_eq!(prompt, b"warning: slow disk\nGo on?");
    child.stdin.take().unwrap().write_all(b"yes\n").unwrap();
    assert_eq!(read_line(&mut stdout), " yes\n");
    assert!(
        read_line(&mut stdout).starts_with("[curt: 40 lines hidden;")
            && child.wait().unwrap().success()
    );
}

#[test]
fn the_last_line_is_printed_after_the_idle_timeout() {
    let environment = TestEnvironment::with_cargo(&format!("{PASSING_TESTS_SCRIPT}; read -r _"));
    let (mut child, mut stdout) = environment.spawn_shell("exec curt cargo test");
    assert_eq!(read_line(&mut stdout), "test cart::case_40 ... ok\n");
    drop(child.stdin.take());
    child.wait().unwrap();
}

#[test]
fn follow_modes_exec_the_tool_directly() {
    let environment = TestEnvironment::new();
    environment.install_tool("docker", "echo $$");
    let (mut child, mut stdout) = environment.spawn_shell("exec curt docker logs -f web");
    assert_eq!(read_line(&mut stdout).trim(), child.id().to_string());
    child.wait().unwrap();
}

#[test]
fn signals_are_forwarded_and_buffered_output_is_flushed() {
    for signal in [Signal::TERM, Signal::INT, Signal::HUP] {
        let environment = TestEnvironment::with_cargo(&format!(
            "{PASSING_TESTS_SCRIPT}; echo 'error: stuck'; echo $$ >&2; exec sleep 600"
        ));
        let mut command = environment.create_shell_command("exec curt cargo test");
        // SAFETY: `signal` is async-signal-safe, so it may be called between fork and exec. It
        // resets the ignored disposition that tests inherit in the background or under nohup.
        unsafe {
            command.pre_exec(move || {
                libc::signal(signal.as_raw(), libc::SIG_DFL);
                Ok(())
            });
        }
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let tool_pid = read_line(&mut BufReader::new(child.stderr.as_mut().unwrap()));
        let tool_pid = Pid::from_raw(tool_pid.trim().parse().unwrap()).unwrap();
        kill_process(Pid::from_child(&child), signal).unwrap();
        let output = child.wait_with_output().unwrap();
        assert_eq!(output.status.signal(), Some(signal.as_raw()));
        assert!(output.stdout.starts_with(b"error: stuck\n"));
        assert!(
            test_kill_process(tool_pid).is_err(),
            "the tool is still running after curt exited"
        );
    }
}

#[test]
fn a_tool_that_handles_a_signal_decides_its_own_status() {
    let environment = TestEnvironment::with_cargo(
        "trap 'echo cleaned up; exit 3' TERM; echo ready; while :; do sleep 0.1; done",
    );
    let (mut child, mut stdout) = environment.spawn_shell("exec curt cargo test");
    assert_eq!(read_line(&mut stdout), "ready\n");
    kill_process(Pid::from_child(&child), Signal::TERM).unwrap();
    assert_eq!(
        (read_line(&mut stdout).as_str(), child.wait().unwrap().code()),
        ("cleaned up\n", Some(3))
    );
}

#[test]
fn an_ignored_signal_stays_ignored() {
    let environment = TestEnvironment::with_cargo("kill -HUP $$; echo survived");
    assert_eq!(environment.get_stdout("trap '' HUP; curt cargo build"), "survived\n");
}

#[test]
fn a_daemon_that_keeps_the_pipe_is_neither_awaited_nor_killed() {
    let environment = TestEnvironment::with_cargo(
        "(read -r _ < gate; echo late; echo alive > done) & echo built",
    );
    assert_eq!(environment.get_stdout("mkfifo gate done; curt cargo build 2>&1"), "built\n");
    assert_eq!(environment.get_stdout("echo > gate; cat done"), "alive\n");
}

#[test]
fn a_closed_reader_terminates_the_tool_without_an_error_message() {
    let environment = TestEnvironment::with_cargo("exec seq 1000000000");
    assert_eq!(
        environment.get_stdout("curt cargo build | head -1; echo ${PIPESTATUS[0]}"),
        "1\n141\n"
    );
    assert_eq!(
        environment.get_stdout("seq 1000000000 | curt filter | head -1; echo ${PIPESTATUS[1]}"),
        "1\n0\n"
    );
}

#[test]
fn a_long_failure_is_limited_only_where_the_host_would_truncate_it() {
    let environment = TestEnvironment::new();
    environment.install_tool("migrate", "exec awk 'BEGIN { for (n = 0; n < 40000; n++) print n == 20000 ? \"fatal: no space\" : \"step \" n; exit 2 }'");
    let raw_output = environment.run_shell("migrate").stdout;
    assert!(environment.run_shell("curt migrate").stdout == raw_output);
    for line in [
        "migrate | curt filter --exit 2",
        "mkdir tasks; curt migrate >> tasks/a.output; cat tasks/a.output",
    ] {
        let shortened = environment.get_stdout(line);
        assert!(shortened.len() <= 10_000, "{line}: {}", shortened.len());
        assert!(
            shortened.contains("fatal: no space\n") && shortened.contains("step 39999\n[curt: ")
        );
        assert!(environment.get_stdout("curt show") == raw_output);
    }
    assert_eq!(
        environment.get_stdout("migrate | head -c 10900 | curt filter --exit 2"),
        raw_output[..10_900]
    );
}

#[test]
fn the_tool_gets_the_same_descriptor_types_as_without_curt() {
    let environment = TestEnvironment::with_cargo(
        "for fd in 1 2; do for is in f p c; do test -$is /dev/fd/$fd && kinds+=$is; done; done
         echo $kinds > kinds",
    );
    for (redirects, kinds) in
        [("", "pp"), (">o 2>&1", "ff"), ("2>e", "pf"), (">o 2>/dev/null", "fc")]
    {
        assert_eq!(
            environment.get_stdout(&format!("curt cargo build {redirects}; cat kinds")).trim(),
            kinds
        );
    }
}

#[test]
fn a_file_receives_writes_to_dev_stderr_and_from_a_late_child() {
    let environment =
        TestEnvironment::with_cargo("seq 50; sleep 0.2; echo 'error: bad' > /dev/stderr; echo end");
    assert!(
        environment
            .get_stdout("curt cargo build >> out 2>&1; cat out")
            .ends_with("error: bad\nend\n")
    );
    environment.install_tool("cargo", "exec > >(cat); seq 3");
    assert_eq!(environment.get_stdout("curt cargo build > out; cat out"), "1\n2\n3\n");
}

#[test]
fn a_daemon_that_keeps_a_file_open_needs_no_drain_process() {
    let environment = TestEnvironment::with_cargo(
        "(read -r _ < gate; echo late; echo alive > done) & echo built",
    );
    environment.install_tool("cat", "touch helped");
    environment.get_stdout("mkfifo gate done; curt cargo build > out 2>&1");
    assert_eq!(
        environment.get_stdout("echo > gate; head -q out done; ls"),
        "built\nalive\ndone\ngate\nout\n"
    );
}

#[test]
fn discarded_output_is_neither_stored_nor_counted() {
    let environment = TestEnvironment::with_cargo(&format!(
        "{{ {PASSING_TESTS_SCRIPT}; echo TOKEN=hunter2; }} >&2"
    ));
    assert_eq!(
        environment.get_stdout("curt cargo test 2>/dev/null; find ~ ../tmp -type f -size +0"),
        ""
    );
}

#[test]
fn output_that_cannot_be_written_is_a_failure() {
    let environment = TestEnvironment::with_cargo("seq 2000");
    for line in ["curt cargo build >> out", "seq 2000 | curt filter >> out"] {
        // `out` is close to the file size limit, and other files are not.
        let output =
            environment.run_shell(&format!("head -c 20000 /dev/zero > out; ulimit -f 20; {line}"));
        assert!(
            output.status == 1 && output.stderr.starts_with("curt: "),
            "{line}: {}",
            output.stderr
        );
    }
    if cfg!(target_os = "linux") {
        let unwrapped = environment.run_shell("cargo build > /dev/full");
        let output = environment.run_shell("curt cargo build > /dev/full");
        assert_eq!((output.status, output.stderr), (1, unwrapped.stderr));
    }
}

#[test]
fn a_patch_sent_to_a_file_applies() {
    let environment = TestEnvironment::new();
    environment.install_tool("mkpatch", &format!("{PASSING_TESTS_SCRIPT}; git diff"));
    environment.get_stdout(
        "git init -q; seq 500 > a.lock; seq 500 > b.txt; git add .; seq 9 400 | tee a.lock > b.txt",
    );
    for tool in ["git diff", "mkpatch"] {
        assert_ne!(environment.get_stdout(&format!("curt {tool}")), environment.get_stdout(tool));
        assert_eq!(
            environment.get_stdout(&format!("curt {tool} > x; git apply -R --check x; cat x")),
            environment.get_stdout(tool)
        );
    }
}

#[test]
fn program_lookup_matches_bash() {
    let environment = TestEnvironment::with_cargo("echo the usual one");
    environment.install_tool("mine", "echo \"$0 $_\"");
    environment.get_stdout("mkdir ~/tools; mv ../bin/mine ~/tools/cargo");
    environment.get_stdout(
        "echo '[[ -n $BASH_VERSION ]] && echo bash' > ../bin/make; chmod +x ../bin/make",
    );
    for line in
        ["PATH=\"~/tools:$PATH\"; @cargo build", "PATH=\"~/none:$PATH\"; @cargo build", "@make"]
    {
        assert_eq!(
            environment.get_stdout(&line.replace('@', "curt ")),
            environment.get_stdout(&line.replace('@', ""))
        );
    }
}

#[test]
fn a_signal_reaches_the_tool_once_whether_it_is_sent_to_curt_or_to_the_group() {
    let environment = TestEnvironment::with_cargo(
        "trap 'echo got' USR1; trap exit USR2; echo ready; while :; do read -r -t 0.01; done",
    );
    let mut command = environment.create_shell_command("exec curt cargo test");
    command.process_group(0).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut child = command.spawn().unwrap();
    let (pid, mut stdout) = (Pid::from_child(&child), BufReader::new(child.stdout.take().unwrap()));
    assert_eq!(read_line(&mut stdout), "ready\n");
    for send in [kill_process_group, kill_process, kill_process_group] {
        send(pid, Signal::USR1).unwrap();
        assert_eq!(read_line(&mut stdout), "got\n");
    }
    kill_process(pid, Signal::USR2).unwrap();
    assert_eq!(read_line(&mut stdout), "");
    child.wait().unwrap();
}

#[test]
fn a_command_that_may_open_an_editor_inherits_the_terminal() {
    let environment = TestEnvironment::new();
    environment.install_tool("git", "if [ -t 1 ]; then exit 1; else exit 2; fi");
    let (mut leader, mut follower) = (0, 0);
    // SAFETY: `openpty` fills in two new descriptors, which nothing else owns.
    let [_leader, terminal] = unsafe {
        assert_eq!(
            libc::openpty(&mut leader, &mut follower, null_mut(), null_mut(), null_mut()),
            0
        );
        [leader, follower].map(|fd| std::fs::File::from_raw_fd(fd))
    };
    for (line, status) in [("git commit", 1), ("git rebase -i main", 1), ("git status", 2)] {
        let mut command = environment.create_shell_command(&format!("curt {line}"));
        command.stdin(terminal.try_clone().unwrap()).stdout(terminal.try_clone().unwrap());
        assert_eq!(command.status().unwrap().code(), Some(status), "{line}");
    }
}

#[test]
fn a_non_blocking_pipe_loses_no_output() {
    let environment = TestEnvironment::with_cargo("seq 200000");
    let (mut reader, writer) = std::io::pipe().unwrap();
    rustix::fs::fcntl_setfl(&writer, rustix::fs::OFlags::NONBLOCK).unwrap();
    let mut child =
        environment.create_shell_command("exec curt cargo build").stdout(writer).spawn().unwrap();
    let mut text = String::new();
    reader.read_to_string(&mut text).unwrap();
    assert!(child.wait().unwrap().success() && text == environment.get_stdout("seq 200000"));
}

#[test]
fn a_tool_that_closes_its_streams_early_is_awaited() {
    let environment =
        TestEnvironment::with_cargo("echo 'error: bad'; exec >&- 2>&-; sleep 0.3; exit 9");
    let output = environment.run_shell("curt cargo build");
    assert_eq!((output.status, output.stdout.as_str()), (9, "error: bad\n"));
}

#[test]
fn the_filter_for_piped_input_is_detected_from_its_content() {
    let environment = TestEnvironment::with_cargo(PASSING_TESTS_SCRIPT);
    let (mut child, mut stdout) = environment.spawn_shell("cargo test 2>&1 | curt filter");
    let mut text = String::new();
    stdout.read_to_string(&mut text).unwrap();
    assert!(
        child.wait().unwrap().success()
            && text.starts_with("test cart::case_40 ... ok\n[curt: 39 lines hidden;")
    );
    assert_eq!(
        environment.get_stdout("cargo test | CURT=off curt filter"),
        environment.get_stdout("cargo test")
    );
}

#[test]
fn run_and_filter_give_the_same_output_for_each_fixture() {
    let (environment, catalog) = (TestEnvironment::new(), Catalog::default());
    let mut compared_count = 0;
    for fixture in Fixture::read_all(&get_repository_root().join("fixtures")).unwrap() {
        let line = &fixture.case.command;
        let words: Vec<&str> = line.split(' ').collect();
        let is_simple =
            !line.contains(['|', ';', '&', '>', '$', '*', '(']) && !words[0].contains(['=', '/']);
        let can_be_faked = !["bash", "cat", "sh", "time"].contains(&words[0]);
        if !(is_simple
            && can_be_faked
            && catalog.choose_filter(&words).is_some_and(|served| !served.is_interactive))
        {
            continue;
        }
        environment.write_file("work/output.txt", &fixture.output);
        environment.write_file("work/line.txt", line);
        environment.install_tool(words[0], &format!("cat output.txt; exit {}", fixture.case.exit));
        let remove_run_id = |text: String| {
            if text.contains("curt show ") {
                text.replace(parse_marker_id(&text), "")
            } else {
                text
            }
        };
        let output = environment.run_shell(&format!("curt run {line} 2>&1"));
        let piped = environment.get_stdout(&format!(
            "curt filter --command \"$(cat line.txt)\" --exit {} < output.txt",
            fixture.case.exit
        ));
        assert_eq!(
            (output.status, remove_run_id(output.stdout)),
            (fixture.case.exit, remove_run_id(piped)),
            "{line}"
        );
        compared_count += 1;
    }
    assert!(compared_count > 100);
}
