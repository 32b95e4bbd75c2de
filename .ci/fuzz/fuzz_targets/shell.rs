//! The shell parser and the planner must not panic on any line, and a rewrite must only insert text.
#![no_main]

use curt::catalog::Catalog;
use curt::engine::plan::Plan;
use curt::shell::{self, Rewriter};

libfuzzer_sys::fuzz_target!(|line: &str| {
    let catalog = Catalog::default();
    Plan::from_line(line, &catalog);
    Plan::from_line(&shell::powershell::to_bash_line(line), &catalog);
    let Some(script) = shell::parse(line) else { return };
    shell::invocation::strip_curt_prefixes(line, &script, |_| false);
    let rewriter = Rewriter { binary_path: "/bin/curt", variables: "", catalog: &catalog };
    if let Some(guarded) =
        rewriter.rewrite_line(line, &script).ok().filter(|_| !line.contains("curt"))
    {
        let (_, branches) = guarded.split_once("; then\n").unwrap();
        assert_eq!(branches.replace("/bin/curt run ", ""), format!("{line}\nelse\n{line}\nfi"));
    }
});
