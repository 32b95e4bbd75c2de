//! The rows of `ls -l`.

use super::parser::ShapeParser;
use crate::engine::parse::policy::Policy;
use crate::engine::parse::sink::Sink;
use crate::engine::record::{FileEntry, Kind, Line};
use crate::engine::scope::Scope;
use crate::engine::text;

pub struct ListingParser {
    is_sorted: bool,
}

/// The mode, user, group, size, date and name in `line`.
fn split_row(line: &[u8]) -> Option<[&[u8]; 6]> {
    let mut offset = 0;
    let mut next_field = || {
        let start = offset + line[offset..].iter().position(|&byte| byte != b' ')?;
        offset = start + line[start..].iter().position(|&byte| byte == b' ')?;
        Some((start, &line[start..offset]))
    };
    let (0, mode) = next_field()? else { return None };
    text::parse_number(next_field().filter(|_| text::is_file_mode(mode))?.1)?;
    let (user, group, size) = (next_field()?.1, next_field()?.1, next_field()?.1);
    let (date_start, _) = next_field().filter(|_| size[0].is_ascii_digit())?;
    // In every locale the date ends with a time or a year, in its second or third field.
    let ends_date = |(_, field): &(usize, &[u8])| {
        field.len() >= 4 && field.iter().all(|&byte| byte.is_ascii_digit() || byte == b':')
    };
    let (start, last) =
        next_field().filter(ends_date).or_else(|| next_field().filter(ends_date))?;
    let date_end = start + last.len();
    Some([mode, user, group, size, &line[date_start..date_end], &line[date_end + 1..]])
}

impl ListingParser {
    pub fn new(commands: &[Vec<String>]) -> Self {
        let is_sort_option = |word: &String| {
            let is_flag = word.starts_with("--sort") || (word.starts_with('-') && word.len() < 7);
            word == "sort" || (is_flag && word.contains(['t', 'S', 'r', 'U', 'X', 'v']))
        };
        let mut words = commands.iter().flatten().skip_while(|word| !word.ends_with("ls"));
        Self { is_sorted: words.any(is_sort_option) }
    }
}

impl ShapeParser for ListingParser {
    fn accepts(&self, line: &[u8], _: &Policy) -> bool {
        split_row(line).is_some()
    }

    fn push_line(&mut self, line: Line, _: &Policy, scope: &Scope, sink: &mut Sink) {
        let Some(fields) = split_row(&line.text) else { return };
        let [mode, user, group, size, date, name] = fields.map(|field| line.text.share(field));
        let entry = FileEntry {
            ownership: [mode, user, group],
            size,
            date,
            name,
            is_sorted: self.is_sorted,
        };
        sink.push_record(Kind::FileEntry(Box::new(entry)), scope, Vec::new());
    }
}
