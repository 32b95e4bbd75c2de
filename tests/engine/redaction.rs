//! A line-based redactor removes the same secrets from curt's output as from the raw output.
//!
//! The oracle is a list of regular expressions and a substring search. It shares no code with the
//! engine.

use std::collections::HashSet;

use curt::catalog::Catalog;
use curt::stream::replay;
use regex::Regex;

use crate::read_all_fixtures;

const ALPHANUMERIC: &str = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789";
const UPPERCASE: &str = "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";
/// This many consecutive bytes of a secret count as a leak.
const FRAGMENT_BYTES: usize = 7;

/// Each redactor's pattern, and a text that it matches. `<N>` is N random alphanumeric characters,
/// and `<^N>` has no lowercase letters.
const SECRET_FORMATS: &[(&str, &str)] = &[
    (r"password=\S+", "password=<14>"),
    (r"password=\S+", "password=<8>,<8>;<8>|<8>"),
    (r"password=\S+", "password=/<16>/<12>/<8>.key"),
    (r"password: \S+", "password: <14>"),
    (r"password: \S+", "db.password: <14>"),
    (r"password = \S+", "password = <14>"),
    (r#""token": "[^"]*""#, r#""token": "<20>""#),
    (r#""token": "[^"]*""#, r#""token": "<9> <9>, <9> <9>""#),
    (r"Bearer \S+", "Bearer <24>"),
    (r"Bearer \S+", "Bearer <15>/<12>/<11>"),
    (r"Authorization: .*", "Authorization: Basic <24>"),
    (r"Authorization: .*", "Authorization: Digest nonce=<12>, response=<16>"),
    (r"--password \S+", "--password <14>"),
    (r"://user:[^@]+@", "postgres://user:<14>@db.example.com/shop/orders"),
    (r"://user:[^@]+@", "https://user:<16>/<9>@example.com/shop/cart.git"),
    (r"ghp_\w{36}", "ghp_<36>"),
    (r"AKIA[0-9A-Z]{16}", "AKIA<^16>"),
    (r"sk-[\w-]{20,}", "sk-<8>-<8>_<24>"),
    (r"eyJ[\w-]+\.eyJ[\w-]+\.[\w-]+", "eyJ<17>.eyJ<40>.<20>-<22>"),
    (r"eyJ[\w-]+\.eyJ[\w-]+\.[\w-]+", "eyJ<17>.eyJ<1100>.<43>"),
];

/// A seeded generator of secrets in one format, which records every fragment that it has produced.
struct Generator {
    state: u64,
    format: &'static str,
    /// If set, every secret is this one, as when a program logs one credential repeatedly.
    constant_secret: Option<String>,
    fragments: HashSet<Vec<u8>>,
}

impl Generator {
    fn new(seed: usize, format: &'static str, is_constant: bool) -> Self {
        let mut generator =
            Self { state: seed as u64, format, constant_secret: None, fragments: HashSet::new() };
        generator.constant_secret = is_constant.then(|| generator.generate_secret());
        generator
    }

    fn generate_index(&mut self, limit: usize) -> usize {
        self.state = self.state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.state >> 33) as usize % limit
    }

    /// Up to `max_count` words, each followed by a space.
    fn generate_words(&mut self, max_count: usize) -> String {
        let words = ["cart ", "a ", "invoice ", "of ", "shipment ", "tax ", "rate ", "warehouse "];
        let count = self.generate_index(max_count + 1);
        (0..count).map(|_| words[self.generate_index(words.len())]).collect()
    }

    fn generate_secret(&mut self) -> String {
        if let Some(secret) = &self.constant_secret {
            return secret.clone();
        }
        let mut secret = String::new();
        for (index, part) in self.format.split(['<', '>']).enumerate() {
            if index % 2 == 0 {
                secret += part;
                continue;
            }
            let alphabet = if part.starts_with('^') { UPPERCASE } else { ALPHANUMERIC }.as_bytes();
            let length: usize = part.trim_start_matches('^').parse().unwrap();
            let random: Vec<u8> =
                (0..length).map(|_| alphabet[self.generate_index(alphabet.len())]).collect();
            self.fragments.extend(random.windows(FRAGMENT_BYTES).map(<[u8]>::to_vec));
            secret += str::from_utf8(&random).unwrap();
        }
        secret
    }

    /// Expands `template` once for each index below `count`. `$S` is a secret, `$N` the index, `$T`
    /// a time of day, `$W` a few random words, `$L` many, and `$E` a constant phrase.
    fn expand(&mut self, template: &str, count: usize) -> String {
        let mut text = String::new();
        for index in 0..count {
            let mut parts = template.split('$');
            text += parts.next().unwrap();
            for part in parts {
                text += &match &part[..1] {
                    "S" => self.generate_secret(),
                    "N" => (index + 1).to_string(),
                    "T" => format!("10:{:02}:{:02}", index / 60 % 60, index % 60),
                    "E" => "the same words are repeated in each of the long lines ".to_owned(),
                    "W" => self.generate_words(6),
                    "L" => self.generate_words(30),
                    other => panic!("unknown placeholder ${other}"),
                };
                text += &part[1..];
            }
        }
        text
    }

    /// The first line of `text` that still has a fragment of a secret after redaction.
    fn find_leak(&self, text: &str, redactors: &[Regex]) -> Option<String> {
        let redact = |line: &str| {
            let replace = |line: String, regex: &Regex| regex.replace_all(&line, "*").into_owned();
            redactors.iter().fold(line.to_owned(), replace)
        };
        text.lines().map(redact).find_map(|line| {
            let bytes = line.as_bytes();
            let offset =
                bytes.windows(FRAGMENT_BYTES).position(|window| self.fragments.contains(window))?;
            let excerpt = &bytes[offset.saturating_sub(80)..bytes.len().min(offset + 60)];
            Some(String::from_utf8_lossy(excerpt).into_owned())
        })
    }
}

/// An output made of `header`, `count` expansions of `body`, and `footer`.
struct Layout {
    commands: &'static [&'static str],
    header: &'static str,
    body: &'static str,
    count: usize,
    footer: &'static str,
}

const GENERIC_COMMANDS: &[&str] = &["novelty", "./deploy.sh", "make", "npm run build"];
const LOG_COMMANDS: &[&str] = &["novelty", "python job.py", "kubectl logs api"];

const fn repeat_lines(commands: &'static [&str], body: &'static str, count: usize) -> Layout {
    Layout { commands, header: "", body, count, footer: "" }
}

#[rustfmt::skip]
const LAYOUTS: &[Layout] = &[
    // Similar and prefixed lines.
    repeat_lines(GENERIC_COMMANDS, "[deploy] connecting to the replica db$N as admin with $S\n", 8),
    repeat_lines(GENERIC_COMMANDS, "[worker-7 of 9] $S $W\n", 14),
    repeat_lines(&["novelty", "git status; novelty"], "\t$S\n", 30),
    repeat_lines(&["novelty", "find .", "ls", "rg key", "novelty | grep key"], "$S\n", 30),
    repeat_lines(&["novelty"], "$Wread /srv/builds/shop-main/src/cart$N.c with $S\n", 12),
    repeat_lines(&["novelty"], "$N $E$S $E$E$E$E$E$E\n", 6),
    // Logs.
    repeat_lines(LOG_COMMANDS, "2027-01-04 $T ERROR login $N failed with $S\n", 60),
    repeat_lines(LOG_COMMANDS, "2027-01-04 $T INFO login $N used $S\n", 60),
    // Tables.
    Layout { commands: &["novelty"], header: "+------+--------+----------+\n", body: "| a    | $S    | $S    |\n", count: 12, footer: "" },
    repeat_lines(&["novelty"], "east      10      200      $S      up\n          10      200      $S      up\n", 10),
    Layout { commands: &["docker ps", "kubectl get jobs"], header: "NAME      STATE     COMMAND\n", body: "job       done      run $S\n", count: 12, footer: "" },
    // Diagnostics.
    repeat_lines(&["novelty", "gcc -c cart.c", "make"], "src/cart.c:$N:5: warning: item $N has the literal '$S' in it\n    3 | int a;\n      |     ^\n", 12),
    repeat_lines(&["novelty", "tsc"], "src/cart.ts($N,5): error TS2322: $N is not valid in $S\n", 12),
    // Failed tests.
    repeat_lines(&["novelty"], "$N) CartTest::testCase$N\nLoginError: rejected '$L$S $L'\n\n/srv/tests/CartTest.php:4\n\n", 14),
    repeat_lines(&["novelty"], "$N) CartTest::testCase$N\nLoginError: rejected [$L$S $L]\n\n/srv/tests/CartTest.php:4\n\n", 14),
    repeat_lines(&["novelty"], "FAIL accepts $S-$N\n  Error: no rate\n  at tests/cart.js:4\n", 30),
    repeat_lines(&["novelty"], "FAIL case $N $S failed\n  at tests/cart.js:4\n", 30),
    Layout { commands: &["pytest"], header: "=== FAILURES ===\n", body: "___ test_login[$N] ___\ntests/test_cart.py:4: in test_login\n    check()\nE   AssertionError: assert [$L$S $L] == 0\n", count: 14, footer: "=== 14 failed in 0.1s ===\n" },
    repeat_lines(&["go test ./..."], "--- FAIL: TestLogin/$S_$N (0.00s)\n    cart_test.go:9: no rate\n", 30),
    // Long lines, and output over the limit.
    repeat_lines(&["grep -rn needle src"], "src/min.js:$N:f(a);g(b);f(a);g(b);$L$S $Lneedle $L$S $L$S $L$S $L$S $L$S $L$S $L$S $L$S $L$S $L$S $L$S $L$S\n", 2),
    repeat_lines(&["grep -n needle min.js"], "function(){return[a,b,c,d].map(f).filter(g).reduce(h,0)};needle($N); $S ", 30),
    repeat_lines(&["./deploy.sh", "novelty"], "$L$S ", 110),
    repeat_lines(&["./deploy.sh"], "{id: $N, note: $L$S }, ", 110),
    repeat_lines(&["./deploy.sh", "make"], "$L$S\n", 110),
];

/// Every redactor, as a hook applies them in turn.
fn compile_redactors() -> Vec<Regex> {
    let mut patterns: Vec<&str> = SECRET_FORMATS.iter().map(|(pattern, _)| *pattern).collect();
    patterns.dedup();
    // The Unicode `\w` is slow to compile.
    let compile = |pattern: &str| Regex::new(&pattern.replace(r"\w", "[0-9A-Za-z_]")).unwrap();
    patterns.into_iter().map(compile).collect()
}

struct Checker {
    catalog: Catalog,
    redactors: Vec<Regex>,
    leaks: Vec<String>,
    changed_count: usize,
}

impl Checker {
    fn new() -> Self {
        let (catalog, redactors) = (Catalog::default(), compile_redactors());
        Self { catalog, redactors, leaks: Vec::new(), changed_count: 0 }
    }

    fn check_output(&mut self, generator: &Generator, command: &str, exit_code: i32, raw: &str) {
        let shown = replay(&self.catalog, command, Some(exit_code), raw.as_bytes()).shown;
        if shown == raw.as_bytes() {
            return;
        }
        self.changed_count += 1;
        if let Some(leak) = generator.find_leak(&String::from_utf8_lossy(&shown), &self.redactors) {
            assert_eq!(generator.find_leak(raw, &self.redactors), None, "the raw output leaks");
            self.leaks.push(format!("`{command}`, exit {exit_code}, {}: {leak}", generator.format));
        }
    }

    /// `min_changed_count` guards against inputs that curt no longer shortens.
    fn assert_no_leaks(&self, min_changed_count: usize) {
        assert!(self.leaks.is_empty(), "{} leaks:\n{}", self.leaks.len(), self.leaks.join("\n"));
        assert!(self.changed_count >= min_changed_count, "{} changed", self.changed_count);
    }
}

#[test]
fn generated_outputs_leak_no_secret() {
    let mut checker = Checker::new();
    for (layout_index, layout) in LAYOUTS.iter().enumerate() {
        for (format_index, (_, format)) in SECRET_FORMATS.iter().enumerate() {
            for is_constant in [false, true] {
                let seed = 100 * layout_index + format_index;
                let mut generator = Generator::new(seed, format, is_constant);
                let body = generator.expand(layout.body, layout.count);
                let raw = [layout.header, &body, layout.footer].concat();
                for command in layout.commands {
                    let is_failure = raw.len() > 11_000 || generator.generate_index(2) == 1;
                    checker.check_output(&generator, command, i32::from(is_failure), &raw);
                }
            }
        }
    }
    checker.assert_no_leaks(700);
}

#[test]
fn json_documents_leak_no_secret() {
    let mut checker = Checker::new();
    for (seed, (_, format)) in SECRET_FORMATS.iter().enumerate() {
        let mut generator = Generator::new(seed, format, false);
        let member = if format.starts_with('"') { "$S" } else { r#""note": "$S""# };
        // A pattern that ends in `\S+` must not consume the key of the next member.
        let object = format!("  {{\n    \"dsn\": \"password=$N\",\n    {member}\n  }},\n");
        for (command, count) in [("aws ecs list-tasks", 8), ("gh api user", 200)] {
            let raw = format!("[\n{}  {{}}\n]\n", generator.expand(&object, count));
            checker.check_output(&generator, command, i32::from(count > 8), &raw);
        }
    }
    checker.assert_no_leaks(2 * SECRET_FORMATS.len());
}

#[test]
fn lines_too_long_to_buffer_leak_no_secret() {
    let mut checker = Checker::new();
    let padding = "x".repeat(1 << 20);
    for (seed, (_, format)) in SECRET_FORMATS.iter().enumerate() {
        let mut generator = Generator::new(seed, format, false);
        let items = generator.expand("[$W$S ], ", 60);
        checker.check_output(&generator, "novelty", 0, &format!("{items}{padding} {items}\n"));
        let line = items.repeat(150_000 / items.len());
        checker.check_output(&generator, "./deploy.sh", 1, &line);
    }
    checker.assert_no_leaks(2 * SECRET_FORMATS.len());
}

#[test]
fn fixtures_with_injected_secrets_leak_none() {
    let mut checker = Checker::new();
    for (fixture_index, fixture) in read_all_fixtures().iter().enumerate() {
        let output = String::from_utf8_lossy(&fixture.output);
        // A key directly after the first word can be a task's prefix, which is a documented exception.
        let spec = checker.catalog.get_spec(&fixture.filter);
        let min_index = if spec.is_some_and(|spec| spec.prefix.is_some()) { 2 } else { 1 };
        for round in 0..3 {
            let seed = 3 * fixture_index + round;
            // Omit the last format, whose length would make this test slow.
            let (_, format) = SECRET_FORMATS[seed % (SECRET_FORMATS.len() - 1)];
            let mut generator = Generator::new(seed, format, fixture_index % 2 == 0);
            let mut raw = String::new();
            for line in output.lines().take(300) {
                let mut words: Vec<&str> = line.split(' ').collect();
                let secret = generator.generate_secret();
                match (round, generator.generate_index(3)) {
                    (0, 0) => words.push(&secret),
                    (1, 0) => {
                        let index = (1 + generator.generate_index(words.len())).max(min_index);
                        words.insert(index.min(words.len()), &secret)
                    }
                    (2, 0) => raw += &format!("{secret}\n"),
                    _ => {}
                }
                raw += &(words.join(" ") + "\n");
            }
            checker.check_output(&generator, &fixture.case.command, fixture.case.exit, &raw);
        }
    }
    checker.assert_no_leaks(500);
}
