//! Invariant 3: an output without a marker decodes to the input.

use proptest::prelude::*;
use proptest::sample::select;

use super::decoder::{Entry, decode_lines, split_marker};
use super::generators::{SEEDS, create_value, create_word, join_lines};
use super::{Invocation, OracleResult, assert_violation, check_property, require};

const COMMANDS: &[&str] = &["inventory list", "./audit.sh", "inventory list | grep -v legacy"];

#[derive(Clone, Debug)]
enum InputLine {
    Text(String),
    /// A row of a table: its padded text and its cells.
    Row(String, Vec<String>),
    /// A horizontal rule of a table, which the output may omit.
    Rule(String),
}

impl InputLine {
    fn get_text(&self) -> &str {
        let (Self::Text(text) | Self::Row(text, _) | Self::Rule(text)) = self;
        text
    }

    fn is_encoded_by(&self, line: &str) -> bool {
        if line.trim_end() == self.get_text().trim_end() {
            return true;
        }
        let Self::Row(_, cells) = self else { return false };
        // Spaces cannot delimit an empty cell, or two unquoted cells that contain spaces.
        let has_spaces = |cell: &&String| cell.contains(' ') && !cell.starts_with('"');
        let is_unambiguous =
            !cells.contains(&String::new()) && cells.iter().filter(has_spaces).count() <= 1;
        line.split('|').map(str::trim).eq(cells) || is_unambiguous && line.trim() == cells.join(" ")
    }
}

/// Returns the text between each pair of double quotes in `line`.
fn extract_quoted(line: &str) -> impl Iterator<Item = &str> {
    line.split('"').skip(1).step_by(2)
}

/// Checks that `output` decodes to `input`. With a marker, checks only its quoted text.
fn check_round_trip(input: &[InputLine], output: &str) -> OracleResult {
    let (lines, has_marker) = split_marker(output)?;
    let entries = decode_lines(&lines)?;
    if has_marker {
        let known: Vec<_> = input.iter().flat_map(|line| extract_quoted(line.get_text())).collect();
        for quoted in entries.iter().flat_map(|entry| extract_quoted(entry.get_text())) {
            require!(known.contains(&quoted), "the input has no quoted text {quoted:?}");
        }
        return Ok(());
    }
    let mut decoded = Vec::new();
    for entry in &entries {
        let is_lossless = matches!(entry, Entry::Line(_) | Entry::Same(..));
        require!(is_lossless, "{entry:?} hides lines without a marker");
        decoded.extend(std::iter::repeat_n(entry.get_text(), entry.count_lines()));
    }
    let mut decoded = decoded.into_iter().peekable();
    for expected in input {
        if let InputLine::Rule(_) = expected {
            decoded.next_if(|line| !line.contains(char::is_alphanumeric));
            continue;
        }
        let (actual, text) = (decoded.next(), expected.get_text());
        require!(
            actual.is_some_and(|line| expected.is_encoded_by(line)),
            "decoded {actual:?} instead of {text:?}"
        );
    }
    require!(decoded.peek().is_none(), "decoded an extra line {:?}", decoded.peek());
    Ok(())
}

fn check_inputs(commands: &'static [&str], inputs: impl Strategy<Value = Vec<InputLine>>) {
    let strategy = (select(commands), inputs).prop_map(|(command, lines)| {
        (Invocation::new(command, join_lines(lines.iter().map(InputLine::get_text)), 0), lines)
    });
    check_property(strategy, |lines, output| check_round_trip(lines, output));
}

/// Pads `rows` to equal widths. `borders` has the left, inner and right delimiters, and the rule
/// character if the table has rules.
fn format_table(rows: Vec<Vec<String>>, borders: [&str; 4]) -> Vec<InputLine> {
    let [left, inner, right, rule] = borders;
    let get_width = |column: usize| rows.iter().map(|row| row[column].len()).max().unwrap();
    let format_row = |cells: &Vec<String>| {
        let pad = |(column, cell)| format!("{cell:<0$}", get_width(column));
        let padded: Vec<_> = cells.iter().enumerate().map(pad).collect();
        InputLine::Row(format!("{left}{}{right}", padded.join(inner)), cells.clone())
    };
    let mut lines: Vec<_> = rows.iter().map(format_row).collect();
    if !rule.is_empty() {
        let rule = InputLine::Rule(rule.repeat(lines[0].get_text().chars().count()));
        for index in [lines.len(), 1, 0] {
            lines.insert(index, rule.clone());
        }
    }
    lines
}

#[test]
fn tables_decode_to_their_cells() {
    const BORDERS: &[[&str; 4]] = &[
        ["", "   ", "", ""],
        ["", "      ", "", "-"],
        ["| ", " | ", " |", "-"],
        ["│ ", " │ ", " │", "─"],
    ];
    // The cell kinds below `kind_count` occur in the two middle columns.
    let cell_kinds = prop::collection::vec([0..5_usize, 0..5_usize], 8..40);
    let tables = (SEEDS, select(BORDERS), 1..=5_usize, cell_kinds).prop_map(
        |(seed, borders, kind_count, cell_kinds)| {
            let mut rows = vec![["NAME", "OWNER", "LABEL", "SIZE"].map(String::from).to_vec()];
            for (index, kinds) in cell_kinds.into_iter().enumerate() {
                let [owner, label] = [0, 1].map(|column| {
                    let word = create_word(seed, 100 + 2 * index + column);
                    match kinds[column] % kind_count {
                        0 => word,
                        1 => format!("{word}-{word}-{index}"),
                        2 => format!("\"{word}  x \""),
                        3 => format!("{word} team"),
                        _ => String::new(),
                    }
                });
                rows.push(vec![create_word(seed, index), owner, label, create_value(seed, index)]);
            }
            format_table(rows, borders)
        },
    );
    check_inputs(COMMANDS, tables);
}

#[test]
fn path_lists_decode_to_their_paths() {
    let root = select(&["src", "./build/site", "/home/dev/projects/warehouse/services"][..]);
    let prefix = select(&["", "", "  copied: ", "create mode 100644 "][..]);
    let suffix = prop_oneof![20 => Just(".rs"), 3 => Just(""), 1 => Just(" copy.txt")];
    let directories = prop::collection::vec(prop::collection::vec(suffix, 1..14), 2..7);
    let lists = (SEEDS, root, prefix, directories).prop_map(|(seed, root, prefix, directories)| {
        let mut lines = Vec::new();
        for (index, suffixes) in directories.into_iter().enumerate() {
            let directory = create_word(seed, 1_000 + index);
            for suffix in suffixes {
                let name = create_word(seed, lines.len());
                lines.push(InputLine::Text(format!("{prefix}{root}/{directory}/{name}{suffix}")));
            }
        }
        lines
    });
    check_inputs(&["inventory list", "./audit.sh", "find . -type f", "git ls-files"], lists);
}

#[test]
fn repeated_blocks_decode_to_every_copy() {
    // Each copy has an indentation, and may differ from the others in one line.
    let copy = (select(&["", "", "  ", "\t"][..]), prop::option::of((1..12_usize, 0..3_usize)));
    let blocks = (SEEDS, 4..12_usize, prop::collection::vec(copy, 2..6), any::<bool>()).prop_map(
        |(seed, line_count, copies, has_labels)| {
            let mut lines = Vec::new();
            for (copy_index, (indent, edit)) in copies.into_iter().enumerate() {
                if has_labels {
                    lines.push(format!("instance {}", create_word(seed, 500 + copy_index)));
                }
                for index in 0..line_count {
                    let [key, first, second] = [0, 1, 2].map(|n| create_word(seed, 3 * index + n));
                    let nesting = " ".repeat(index.min(1) * (2 + index % 2 * 2));
                    let value = match edit.filter(|(edited, _)| *edited == index) {
                        None => format!("\"{first} {second}\""),
                        Some((_, 0)) => format!("\"{first}  {second}\""),
                        Some((_, 1)) => format!("\"{first} {second} \""),
                        Some(_) => format!("\"{first} {copy_index}\""),
                    };
                    lines.push(format!("{indent}{nesting}{key} resolves to {value} by default"));
                }
            }
            lines.into_iter().map(InputLine::Text).collect()
        },
    );
    check_inputs(COMMANDS, blocks);
}

#[test]
fn quoted_text_keeps_its_whitespace() {
    let template = select(
        &[
            "the importer read \"@\" where the schema lists \"#\" as the key",
            "wrote \"#\" and then read back \"@\" from the cache",
            "field=\"@\"    source=\"#\"    state=loaded",
            "    \"#\": \"@\",",
            "lookup of # gave \"@\"  ",
        ][..],
    );
    let padding = prop_oneof![24 => Just(""), 2 => Just(" "), 1 => Just("   "), 1 => Just("\t")];
    let paddings = prop::collection::vec([padding.clone(), padding.clone(), padding], 10..50);
    let texts = (SEEDS, template, paddings, any::<bool>()).prop_map(
        |(seed, template, paddings, is_numbered)| {
            let format_line = |(index, [leading, inner, trailing]): (usize, [&str; 3])| {
                let key =
                    if is_numbered { format!("sku{index}") } else { create_word(seed, index) };
                let padded = format!("{leading}{}{inner}{}{trailing}", &key[..3], &key[3..]);
                InputLine::Text(template.replace('@', &padded).replace('#', &key))
            };
            paddings.into_iter().enumerate().map(format_line).collect()
        },
    );
    check_inputs(COMMANDS, texts);
}

#[test]
fn the_oracle_rejects_lossy_text() {
    let input =
        ["d/a", "d/b c", "  got \"x \" ", "z", "z"].map(|text| InputLine::Text(text.into()));
    let output = "d/: a \"b c\"\n  got \"x \"\nz [+1 same]\n";
    assert_eq!(check_round_trip(&input, output), Ok(()));
    for (original, replacement, expected) in [
        ("\"b c\"", "b c", "instead of \"d/b c\""),
        ("\"x \"", "\"x\"", "instead of"),
        ("  got", "got", "instead of"),
        ("same", "similar", "without a marker"),
        (" [+1 same]", "", "decoded None"),
        ("+1", "+2", "an extra line"),
        ("\"x \"\nz [+1 same]", "\"x\"\n[curt: 2 lines hidden]", "no quoted text"),
    ] {
        assert_violation(
            check_round_trip(&input, &output.replace(original, replacement)),
            expected,
        );
    }
}

#[test]
fn the_oracle_rejects_ambiguous_table_rows() {
    let rows = [["A", "B", "C"], ["1", "", "3"], ["x y", "z w", "6"]];
    let rows = rows.map(|row| row.map(String::from).to_vec()).to_vec();
    let input = format_table(rows, ["| ", " | ", " |", "-"]);
    assert_eq!(check_round_trip(&input, "A B C\n1 |  | 3\nx y | z w | 6\n"), Ok(()));
    for output in ["A B C\n1 3\nx y | z w | 6\n", "A B C\n1 |  | 3\nx y z w 6\n"] {
        assert_violation(check_round_trip(&input, output), "instead of");
    }
}
