//! The `if` around a rewritten line.
//!
//! Its `else` branch is the original line. The host matches its deny and ask rules against that
//! branch, and the shell takes it if curt is missing or the tool is an alias or a function. Claude
//! Code ignores `Read` deny rules inside `{ }`, so the guard uses only plain lists.

/// `binary_path` and `tools` are shell words.
pub fn wrap_in_guard(
    binary_path: &str,
    tools: &[&str],
    rewritten_line: &str,
    original_line: &str,
) -> String {
    let mut text = format!("if [ -x {binary_path} ]");
    for tool in tools {
        text += &format!(" && ! alias {tool} >/dev/null 2>&1 && ! typeset -f {tool} >/dev/null");
    }
    text + &format!("; then\n{rewritten_line}\nelse\n{original_line}\nfi")
}

/// Whether `line` starts with the guard's condition.
pub fn starts_with_guard(line: &str) -> bool {
    line.starts_with("if [ -x ")
        && line.lines().next().is_some_and(|first| {
            first.contains(" ] && ! alias ") && first.ends_with(" >/dev/null; then")
        })
}

/// The `else` branch, if `line` is a guard.
pub fn get_original_line(line: &str) -> Option<&str> {
    let (_, original_line) =
        line.strip_suffix("\nfi").filter(|_| starts_with_guard(line))?.rsplit_once("\nelse\n")?;
    Some(original_line)
}
