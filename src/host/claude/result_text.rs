//! The layout of the text that the client gives the model for a shell call.

/// Prefixes of the lines that the client inserts between a failure's exit code and its output.
const LEADING_NOTES: [&str; 2] = ["Command timed out after ", "[Request interrupted"];
/// The client's last line after a call that left the project.
const DIRECTORY_NOTE: &str = "Shell cwd was reset to ";

/// A result, split so that `prefix` and `body` make up its text.
pub struct ResultText<'a> {
    pub prefix: &'a str,
    /// The output, and any notes of the client's that follow it.
    body: &'a str,
    pub exit_code: i32,
}

impl<'a> ResultText<'a> {
    /// `None` for a denial, which has no exit status, and for the preview of a saved output.
    pub fn parse(text: &'a str, is_error: bool) -> Option<Self> {
        if !is_error {
            let is_preview = text.starts_with("<persisted-output>");
            return (!is_preview).then_some(Self { prefix: "", body: text, exit_code: 0 });
        }
        let (status, mut body) = text.strip_prefix("Exit code ")?.split_once('\n')?;
        while LEADING_NOTES.iter().any(|note| body.starts_with(note)) {
            body = body.split_once('\n')?.1;
        }
        let prefix = &text[..text.len() - body.len()];
        Some(Self { prefix, body, exit_code: status.parse().ok()? })
    }

    /// Each way to split the body into output and trailing notes, the longest output first. A
    /// command can print an element such as `<sandbox_violations>` too, so the text is ambiguous.
    pub fn list_splits(&self) -> impl Iterator<Item = (&'a str, &'a str)> {
        let body = self.body;
        let offsets = std::iter::successors(Some(body.len()), |&end| find_last_note(&body[..end]));
        offsets.map(|offset| body.split_at(offset))
    }
}

/// The offset of the newline before the note that `text` ends with, if it ends with one.
fn find_last_note(text: &str) -> Option<usize> {
    let text = text.trim_end();
    let (earlier_lines, last_line) = text.rsplit_once('\n')?;
    if last_line.starts_with(DIRECTORY_NOTE) {
        return Some(earlier_lines.len());
    }
    let (_, tag) = text.strip_suffix('>')?.rsplit_once("</")?;
    text.rfind(&format!("\n<{tag}>")).filter(|_| tag.contains(['_', '-']))
}

/// The text before and after `... [123 characters truncated] ...`, if `output` has that line.
pub fn split_at_truncation(output: &str) -> Option<(&str, &str)> {
    let matches = output.match_indices(" characters truncated] ...\n");
    let (offset, ending) = matches.min_by_key(|(offset, _)| offset.abs_diff(output.len() / 2))?;
    let head = output[..offset].trim_end_matches(|c: char| c.is_ascii_digit());
    Some((head.strip_suffix("\n... [")?, &output[offset + ending.len()..]))
}

/// The task id in the client's notice that the call goes on in the background.
pub fn find_background_task(text: &str) -> Option<&str> {
    let (_, notice) = text.rsplit_once(". Output is being written to: ")?;
    notice.split_once(".output")?.0.rsplit(['/', '\\']).next()
}
