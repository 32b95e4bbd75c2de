//! The recognisers, on the output of tools that have no filter.

use crate::{generate_lines, shorten_output};

/// Returns a meaningless word that is unique for each `index`.
fn create_word(index: usize) -> String {
    format!("{:04}", index * 37 + 1000)
        .bytes()
        .map(|digit| char::from(digit - b'0' + b'g'))
        .collect()
}

/// Shortens `raw` as the output of an unknown program.
fn shorten_unknown(raw: &str) -> String {
    shorten_output("novelty", 0, raw)
}

/// Calls `shorten_unknown`, and asserts that the result is shorter than `raw` and has no marker.
fn shorten_losslessly(raw: &str) -> String {
    let text = shorten_unknown(raw);
    assert!(text.len() < raw.len() && !text.contains("[curt: "), "{text}");
    text
}

#[test]
fn each_diagnostic_layout_is_reduced_to_one_message_with_its_locations() {
    type Layout = fn(&str, usize) -> String;
    let layouts: [Layout; 5] = [
        |file, index| format!("{file}:{index}:4: warning: this value is never read [dead-store]"),
        |file, index| format!("{file}({index},4): warning: this value is never read [dead-store]"),
        |file, index| {
            format!("{file}\n  {index}:4  warning  this value is never read  [dead-store]\n")
        },
        |file, index| {
            format!(
                "warning: this value is never read\n  ┌─ {file}:{index}:4\n  │\n{index} │ let tax = 1\n  │     ^^^\n"
            )
        },
        |file, index| {
            format!(
                "warning: this value is never read\n  │\n{index} │ let tax = 1\n  │     ~~~\n  └─ {file}:{index}:4: f/1\n"
            )
        },
    ];
    for layout in layouts {
        let raw = generate_lines(12, |index| layout(["cart.qx", "tax.qx"][index / 6], 10 + index))
            + "12 problems\n";
        let text = shorten_unknown(&raw);
        assert_eq!(text.matches("never read").count(), 1, "{text}");
        assert!(text.contains("11,12,13,14,15\n tax.qx:16,17,18,19,20,21\n"), "{text}");
        assert!(text.contains("12 problems"), "{text}");
    }
}

#[test]
fn diagnostics_are_not_grouped_across_a_possible_heading() {
    let format_warnings = |from: usize| {
        generate_lines(6, |index| {
            format!("main.qx:{}:1: warning: this value is never read", from + index)
        })
    };
    let text = shorten_unknown(&format!(
        "project shop\n{}project till\n{}",
        format_warnings(10),
        format_warnings(30)
    ));
    let (shop, till) = text.split_once("project till").unwrap();
    assert!(shop.contains("10,11,12,13,14,15") && till.contains("30,31,32,33,34,35"), "{text}");
}

#[test]
fn a_test_log_with_locations_keeps_its_order() {
    let raw = generate_lines(20, |index| {
        format!(
            "cart_test.qx:{}: {}",
            7 + index % 2,
            ["opened a new and empty cart", "the cart was closed"][index % 2]
        )
    });
    assert!(shorten_unknown(&raw).starts_with(&raw[..raw.find("closed").unwrap()]));
}

#[test]
fn passes_are_counted_only_where_a_total_says_that_they_are_tests() {
    let passes = generate_lines(20, |index| {
        format!("✓ {} {}", create_word(index), "and more ".repeat(1 + index % 3))
    });
    assert_eq!(shorten_unknown(&passes), passes);
    assert_eq!(
        shorten_unknown(&format!("{passes}✗ rounds half up\n20 passed, 1 failed\n")),
        "✓ hggg and more  [+19 similar]\n✗ rounds half up\n20 passed, 1 failed\n[curt: 19 lines hidden; curt show kvtmr]\n"
    );
    let picked = shorten_output("novelty | grep more", 0, &format!("{passes}20 passed\n"));
    assert!(picked.starts_with(&passes), "{picked}");
}

#[test]
fn a_recursion_of_several_functions_keeps_its_ends() {
    let frames = generate_lines(90, |index| {
        format!("    at {0} (walk.qx:{1})", ["visit", "enter", "each"][index % 3], 4 + index % 3)
    });
    let text = shorten_unknown(&format!("too deep\n{frames}    at main (main.qx:2)\n"));
    assert!(
        text.contains("    at each (walk.qx:6)\n    [81 more frames like these]\n    at visit"),
        "{text}"
    );
    assert!(text.contains("at main (main.qx:2)"), "{text}");
}

#[test]
fn similar_lines_and_lines_with_a_common_prefix_stay_whole() {
    let similar = generate_lines(30, |index| {
        format!("weighed parcel {} on the north scale: kg={index}", create_word(index))
    });
    let prefixed =
        generate_lines(12, |index| format!("[worker-7 of 9] {}", "step ".repeat(1 + index)));
    for raw in [similar, prefixed] {
        assert_eq!(shorten_unknown(&raw), raw);
    }
}

#[test]
fn a_directory_alias_is_defined_above_its_first_use() {
    let raw = generate_lines(9, |index| {
        format!(
            "{}read /srv/builds/shop-main/src/{}.qx",
            "re-".repeat(index * 3),
            create_word(index)
        )
        .replace("re-", "re ")
    });
    let text = shorten_losslessly(&format!("start\n{raw}see /old/srv/builds/shop-main/a\n"));
    assert!(
        text.starts_with("start\n[…/ is /srv/builds/shop-main/]\nread …/src/hggg.qx\n"),
        "{text}"
    );
    assert!(text.ends_with("see /old/srv/builds/shop-main/a\n"), "{text}");
}

#[test]
fn a_table_keeps_each_cell_in_its_column() {
    let rule = "+----------+----------------+--------+\n";
    let rows = generate_lines(12, |index| {
        format!(
            "| {index:>8} | {:<14} | {:<6} |",
            if index == 1 { "" } else { "in transit" },
            create_word(index)
        )
    });
    let text = shorten_losslessly(&format!(
        "{rule}| id       | state          | code   |\n{rule}{rows}{rule}"
    ));
    assert!(text.starts_with("id | state | code\n0 | in transit | hggg\n1 | | hgjn\n"), "{text}");
    let padded = |note: fn(usize) -> &'static str| {
        let rows = generate_lines(30, |index| {
            format!(
                "{:<12}{:>9}{:>9}   {:<14}     {index}",
                create_word(index),
                index * 7,
                index * index,
                note(index)
            )
        });
        format!("NAME             SIZE     USED   NOTE               LEFT\n{rows}")
    };
    assert!(
        shorten_losslessly(&padded(|_| "fine"))
            .starts_with("NAME SIZE USED NOTE LEFT\nhggg 0 0 fine 0\n")
    );
    let uneven = padded(|index| ["", "nearly full"][index % 2]);
    assert_eq!(shorten_unknown(&uneven), uneven);
}

#[test]
fn a_repeated_block_is_replaced_by_a_reference() {
    let block = generate_lines(8, |index| {
        format!("the {} is {}", create_word(index), "very ".repeat(index))
    });
    let repeat = generate_lines(8, |index| {
        format!("    the {} is {}", create_word(index), "very ".repeat(index))
    });
    let block = format!("report of the night\n{block}");
    let text =
        shorten_losslessly(&format!("{block}summary\n    report of the night\n{repeat}end\n"));
    assert_eq!(
        text,
        format!("{block}summary\n    report of the night [and 8 more lines as above]\nend\n")
    );
}

#[test]
fn colour_is_removed_from_short_output() {
    for (line, raw) in [("novelty", "\x1b[32mok\x1b[0m\n"), ("cargo build", "\x1b[32mok\x1b[0m\n")]
    {
        assert_eq!(shorten_output(line, 0, raw), "ok\n");
    }
    assert_eq!(shorten_output("cat a.log", 0, "\x1b[32mok\x1b[0m\n"), "\x1b[32mok\x1b[0m\n");
}

#[test]
fn a_scripts_results_keep_their_layout_and_its_log_is_folded() {
    let results = generate_lines(40, |index| {
        format!("region {} has a mean of {index}.5 orders a day", create_word(index))
    });
    for line in ["python report.py", "./report.sh", "uv run python -c 'print(1)'", "node -e x"] {
        assert_eq!(shorten_output(line, 0, &results), results, "{line}");
    }
    let entry = |index: usize| {
        if index == 171 {
            "ERROR row 9 has no tenant".into()
        } else {
            format!("INFO copied batch {index}")
        }
    };
    let log = generate_lines(300, |index| {
        format!("2027-01-04 10:{:02}:{:02} {}", index / 60, index % 60, entry(index))
    });
    let text = shorten_output("python migrate.py", 0, &log);
    assert!(
        text.contains("10:02:51 ERROR row 9 has no tenant") && text.contains("batch 299"),
        "{text}"
    );
    assert!(text.lines().count() < 12, "{text}");
}

#[test]
fn a_patch_and_fenced_code_are_unchanged() {
    let lines = generate_lines(20, |index| {
        format!("+register /srv/builds/shop-main/src/{}.qx at once", create_word(index))
    });
    for raw in [format!("@@ -0,0 +1,20 @@\n{lines}"), format!("```\n{lines}```\n")] {
        assert_eq!(shorten_unknown(&raw), raw);
    }
    assert_ne!(shorten_unknown(&lines), lines);
}

#[test]
fn a_format_flag_protects_output_only_if_it_names_an_output_format() {
    let raw = generate_lines(20, |index| {
        format!("wrote /srv/builds/shop-main/src/{}.js without any source map", create_word(index))
    });
    for line in ["tsup a.ts --format esm,cjs", "novelty --format=wheel"] {
        assert_ne!(shorten_output(line, 0, &raw), raw, "{line}");
    }
    for line in
        ["novelty --format json", "novelty --format=csv,noheader", "novelty --format '{{.ID}}'"]
    {
        assert_eq!(shorten_output(line, 0, &raw), raw, "{line}");
    }
}

#[test]
fn warnings_with_unindented_source_lines_are_grouped() {
    let raw = generate_lines(9, |index| {
        format!(
            "cart.c:{index}:1: warning: this name is too short\nint f{index}(int a) {{ }}\n           ^"
        )
    });
    let text = shorten_unknown(&raw);
    let expected = "warning: this name is too short\n cart.c:0,1,2,3,4,5,6,7,8\n[curt: 18 lines";
    assert!(text.starts_with(expected), "{text}");
}

#[test]
fn an_archives_list_is_shortened_and_its_contents_are_not() {
    let raw = generate_lines(30, |index| {
        format!("  inflating: out/site/pages/{}.html", create_word(index))
    });
    assert!(
        shorten_output("unzip site.zip", 0, &raw)
            .contains("inflating: out/site/pages/: hggg.html hgjn.html")
    );
    for line in ["unzip -p site.zip list.txt", "unzip -qc site.zip list.txt"] {
        assert_eq!(shorten_output(line, 0, &raw), raw, "{line}");
    }
}

#[test]
fn a_table_keeps_the_indentation_that_draws_a_tree() {
    let name = |index: usize| format!("{}{}", "  ".repeat(index % 3), create_word(index));
    let rows = generate_lines(14, |index| {
        format!("dev     {index:>7}  {:>6}  {}", index * 37, name(index))
    });
    let text = shorten_losslessly(&format!("USER        PID     RSS  COMMAND\n{rows}"));
    assert!(text.contains(&format!("dev 2 74     {}\n", create_word(2))), "{text}");

    let rows = generate_lines(14, |index| {
        format!(" {index:>6} | {:<14} | {:^9} | ok", name(index), index * index * index)
    });
    let rule = "--------+----------------+-----------+-------";
    let text = shorten_losslessly(&format!(
        "   id   |      name      |   size    | state \n{rule}\n{rows}"
    ));
    assert!(text.contains(&format!("\n2 |     {} | 8 | ok\n", create_word(2))), "{text}");
}

#[test]
fn data_rows_with_timestamps_are_not_folded_as_a_log() {
    let entry = |index: usize| format!("10:{:02}:07 worker took job {}", index % 60, index * 7919);
    let result = format!(
        "{:^36}\n{}\n{}(80 rows)\n",
        "message",
        "-".repeat(36),
        generate_lines(80, |index| format!(" {}", entry(index)))
    );
    let processes = format!("    TIME COMMAND\n{}", generate_lines(80, entry));
    for (command, raw) in [("psql -c 'table events'", result), ("ps -eo time,args", processes)] {
        let text = shorten_output(command, 0, &raw);
        assert!((0..80).all(|index| text.contains(&(index * 7919).to_string())), "{text}");
        assert!(!text.contains("[curt: "), "{text}");
    }
}

#[test]
fn a_diagnostic_may_be_in_a_file_without_an_extension() {
    let file = |index: usize| ["Gemfile", "bin/setup", "lib/cart.rb"][index % 3];
    let message = "C: Style/StringLiterals: Prefer single-quoted strings.";
    let text = shorten_unknown(&generate_lines(12, |index| {
        format!("{}:{}:4: {message}", file(index), index + 1)
    }));
    assert_eq!(text.matches(message).count(), 1, "{text}");
    assert!(text.contains("Gemfile:1") && text.contains("bin/setup:2"), "{text}");
}

#[test]
fn no_filter_applies_to_an_unfiltered_fixture() {
    let catalog = curt::catalog::Catalog::default();
    for fixture in curt::fixture::Fixture::read_all(&crate::get_unfiltered_directory()).unwrap() {
        let has_filter =
            fixture.build_plan(&catalog).parts.iter().any(|part| !part.filters.is_empty());
        let mut trace = fixture.check(&catalog, usize::MAX).trace.into_iter().flatten();
        let is_detected = trace.any(|entry| entry.filter == fixture.name);
        assert!(!has_filter && !is_detected, "{}/{}", fixture.filter, fixture.name);
    }
}

#[test]
fn a_verdict_above_a_test_name_is_a_report_header() {
    let report = |index: usize| {
        let name = format!("CartTest#test_{}", create_word(index));
        format!(
            "E\n\nError:\n{name}:\nKeyError: no rate\n    test/cart_test.rb:{}:in 'x'\n",
            index + 3
        )
    };
    let text = shorten_unknown(&generate_lines(12, report));
    assert!(
        text.matches("KeyError: no rate").count() == 1 && text.contains("[11 more with this error"),
        "{text}"
    );
}
