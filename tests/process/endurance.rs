//! Stress tests with very large and pathological output. To run them at full size:
//! `CURT_TEST_MB=1000 cargo test --release endurance`.

use std::io::{BufWriter, Read, Write};
use std::process::Stdio;

use crate::TestEnvironment;

const LAST_ERROR: &str = "error: the last line";

fn get_input_megabytes() -> usize {
    std::env::var("CURT_TEST_MB").map_or(12, |size| size.parse().unwrap())
}

/// Runs `curt run COMMAND` on a tool that prints chunks 0, 1, ... from `write_chunk` and then
/// fails. Checks the exit status, the output's tail and size, and peak memory.
fn check_chunk_stream(command: &str, write_chunk: impl Fn(u64, &mut Vec<u8>) + Send) {
    let environment = TestEnvironment::new();
    environment.install_tool(
        command.split(' ').next().unwrap(),
        &format!("cat; echo; echo '{LAST_ERROR}'; exit 3"),
    );
    let mut child = environment.create_shell_command(&format!("exec curt run {command} 2>&1"));
    let mut child = child.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let (input, mut output) = (child.stdin.take().unwrap(), child.stdout.take().unwrap());
    let status_file = format!("/proc/{}/status", child.id());
    let (mut output_tail, mut buffer, mut output_bytes) = (Vec::new(), vec![0; 1 << 16], 0);
    let (input_bytes, status) = std::thread::scope(|scope| {
        let writer = scope.spawn(move || {
            let (mut input, mut text, mut input_bytes) = (BufWriter::new(input), Vec::new(), 0);
            for number in 0.. {
                text.clear();
                write_chunk(number, &mut text);
                input.write_all(&text).unwrap();
                input_bytes += text.len();
                if input_bytes >= get_input_megabytes() << 20 {
                    break;
                }
            }
            (input_bytes, std::fs::read_to_string(status_file))
        });
        while let count @ 1.. = output.read(&mut buffer).unwrap() {
            output_tail.extend_from_slice(&buffer[..count]);
            output_tail.drain(..output_tail.len().saturating_sub(400));
            output_bytes += count;
        }
        writer.join().unwrap()
    });
    assert_eq!(child.wait().unwrap().code(), Some(3), "{command}");
    assert!(String::from_utf8_lossy(&output_tail).contains(LAST_ERROR), "{command}");
    assert!(output_bytes <= input_bytes + LAST_ERROR.len() + 2, "{command} grew");
    if cfg!(target_os = "linux") {
        let status = status.unwrap();
        let read_kilobytes = |field: &str| -> usize {
            let value = status.lines().find_map(|line| line.strip_prefix(field)).unwrap();
            value.trim().trim_end_matches(" kB").parse().unwrap()
        };
        // Exclude file-backed pages, whose count depends on the build and on the page cache.
        let peak_kilobytes = read_kilobytes("VmHWM:") - read_kilobytes("RssFile:");
        assert!(peak_kilobytes < 12 << 10, "{command}: {peak_kilobytes} kB");
    }
}

/// Encodes `number` in letters, so that no two lines share a template.
fn encode_as_word(number: u64) -> String {
    number.to_string().bytes().map(|digit| char::from(digit - b'0' + b'g')).collect()
}

fn check_line_stream(command: &str, format_line: impl Fn(u64) -> String + Send) {
    check_chunk_stream(command, move |number, text| {
        writeln!(text, "{}", format_line(number)).unwrap()
    });
}

#[test]
fn unbounded_passing_tests() {
    check_line_stream("cargo test", |n| format!("test module::case_{n} ... ok"));
}

#[test]
fn unbounded_distinct_failures_and_messages() {
    check_line_stream("cargo test", |n| {
        format!(
            "{}---- case_{n} stdout ----\nbroke {}",
            if n == 0 { "failures:\n" } else { "" },
            encode_as_word(n)
        )
    });
    check_line_stream("tsc", |n| {
        format!("src/f{n}.ts(1,1): error TS2304: Cannot find name '{}'.", encode_as_word(n))
    });
}

#[test]
fn one_unbounded_failure() {
    check_line_stream("cargo test", |n| {
        if n == 0 { "failures:\n---- big stdout ----".into() } else { format!("print {n}") }
    });
}

#[test]
fn unbounded_distinct_files() {
    check_line_stream("find .", |n| {
        format!("./src/{}/{}/f{n}.rs", encode_as_word(n / 900), encode_as_word(n / 3))
    });
    check_line_stream("grep -rn x", |n| {
        format!("src/{}/f{}.rs:{n}:x", encode_as_word(n / 90), n / 2)
    });
    check_line_stream("git diff", |n| format!("diff --git a/f{n} b/f{n}\n@@ -1 +1 @@\n-a\n+b"));
    check_line_stream("ls -l", |n| format!("-rw-r--r-- 1 dev dev {n} Jan  2 09:41 f{n}"));
    check_line_stream("tree", |n| format!("│   ├── f{n}"));
}

#[test]
fn unbounded_distinct_log_templates_rows_and_tasks() {
    check_line_stream("docker logs web", |n| {
        format!("12:00:00 INFO {} happened", encode_as_word(n))
    });
    check_line_stream("docker ps", |n| {
        if n == 0 { "ID           NAME".into() } else { format!("{n:<13}x") }
    });
    check_line_stream("gh run view 1 --log", |n| {
        format!("{}\tstep\t2027-01-01T08:00:18.0000000Z error: {n}", encode_as_word(n % 50))
    });
    check_line_stream(
        "docker inspect web",
        |n| if n == 0 { "[".into() } else { format!("  {n},") },
    );
}

#[test]
fn one_unbounded_line() {
    for command in ["cargo build", "git diff", "gh api user", "unknown-tool"] {
        check_chunk_stream(command, |_, text| text.extend([b'x'; 4096]));
    }
}

#[test]
fn lines_of_almost_a_megabyte() {
    for command in ["docker logs web", "gh api user", "grep -r x", "tsc"] {
        check_line_stream(command, |n| format!("[{}{n}]", "1,".repeat(500_000)));
    }
}

#[test]
fn random_bytes() {
    for command in ["cargo test", "docker logs web", "unknown-tool"] {
        check_chunk_stream(command, |number, text| {
            let mixed = (number + 1).wrapping_mul(0x9E37_79B9_7F4A_7C15);
            text.extend((mixed ^ (mixed >> 29)).wrapping_mul(0xBF58_476D_1CE4_E5B9).to_le_bytes());
        });
    }
}

#[test]
fn large_concurrent_output_on_stdout_and_stderr() {
    let environment = TestEnvironment::with_cargo(
        "seq 300000 >&2 & seq 300000; wait; echo 'error: the end' >&2; exit 5",
    );
    let (expected, output) =
        (environment.run_shell("cargo build"), environment.run_shell("curt cargo build"));
    assert!(
        output.status == 5 && output.stdout == expected.stdout && output.stderr == expected.stderr
    );
}

#[test]
fn unbounded_structured_output_from_an_unknown_tool() {
    check_line_stream("unknown-tool", |n| {
        format!("{} {} {}", encode_as_word(n), encode_as_word(n / 7), encode_as_word(n * 31))
    });
    check_line_stream("unknown-tool", |n| format!("{}", n % 10));
    check_line_stream("unknown-tool", |n| {
        format!("src/{}.q:{n}:1: warning: {} is unused", encode_as_word(n / 9), encode_as_word(n))
    });
    check_line_stream("unknown-tool", |n| {
        format!(
            "{n}) {}\nKeyError: {}\n  lib/{}.q:3",
            encode_as_word(n),
            encode_as_word(n / 4),
            encode_as_word(n / 4)
        )
    });
    check_line_stream("unknown-tool", |n| {
        format!("12:00:00 INFO {} happened", encode_as_word(n / 5))
    });
    check_line_stream("unknown-tool", |n| {
        format!("{n:>9}  {:<12}  {:>6}  x", encode_as_word(n), n % 977)
    });
}
