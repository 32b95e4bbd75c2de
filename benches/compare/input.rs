//! Generators of large benchmark inputs.

use std::io::Write;

use curt::fixture::Fixture;

/// Returns at least `min_bytes` of `cargo test` output in which every test passes.
pub fn generate_cargo_test_output(min_bytes: usize) -> Vec<u8> {
    let mut text = Vec::new();
    for binary in 0.. {
        writeln!(text, "     Running unittests src/lib.rs (target/debug/deps/part{binary}-0123456789abcdef)\n\nrunning 500 tests").unwrap();
        for test in 0..500 {
            writeln!(
                text,
                "test module_{}::tests::handles_case_{test}_of_{binary} ... ok",
                test / 20
            )
            .unwrap();
        }
        writeln!(text, "\ntest result: ok. 500 passed; 0 failed; 0 ignored; 0 measured; 0 filtered out; finished in 0.12s\n").unwrap();
        if text.len() >= min_bytes {
            break;
        }
    }
    text
}

/// Repeats `fixtures` up to `min_bytes` with randomised digits, so that few lines are duplicates.
/// Zeros and the digits in escape codes and diff headers are structural and are preserved.
pub fn generate_varied_output(fixtures: &[&Fixture], min_bytes: usize) -> Vec<u8> {
    let (mut text, mut rng_state) = (Vec::with_capacity(min_bytes), 0x9E37_79B9_7F4A_7C15_u64);
    for fixture in fixtures.iter().cycle() {
        for line in fixture.output.split_inclusive(|&byte| byte == b'\n') {
            let is_structural =
                line.starts_with(b"@@") || line.contains(&0x1b) || line.starts_with(b"diff ");
            text.extend(line.iter().map(|&byte| {
                if is_structural || !(b'1'..=b'9').contains(&byte) {
                    return byte;
                }
                rng_state = rng_state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
                b'1' + ((rng_state >> 33) % 9) as u8
            }));
        }
        text.extend((!text.ends_with(b"\n")).then_some(b'\n'));
        if text.len() >= min_bytes {
            break;
        }
    }
    text
}

/// Returns `line_count` copies of `template`, with `@` replaced by a unique word in each.
pub fn generate_distinct_lines(template: &str, line_count: u32) -> String {
    let encode_as_word = |n: u32| {
        format!("{n:07}").bytes().map(|digit| char::from(digit - b'0' + b'g')).collect::<String>()
    };
    (0..line_count).map(|n| template.replace('@', &encode_as_word(n)) + "\n").collect()
}

/// Returns at least `min_bytes` of random words that match no filter or recogniser.
pub fn generate_prose(min_bytes: usize) -> String {
    let words: Vec<&str> = include_str!("../../LICENSE").split_whitespace().collect();
    let (mut text, mut rng_state) = (String::with_capacity(min_bytes), 1_u64);
    while text.len() < min_bytes {
        rng_state = rng_state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        text += words[(rng_state >> 33) as usize % words.len()];
        text.push(if (rng_state >> 20).is_multiple_of(10) { '\n' } else { ' ' });
    }
    text
}
