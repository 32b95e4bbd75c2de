//! The `count` action: lines that are counted, or whose numbers are summed, instead of shown.

use std::io::Write;
use std::rc::Rc;

use crate::catalog::matcher::Groups;
use crate::catalog::spec::TemplatePart;
use crate::engine::record::{Kind, Line, Role};
use crate::engine::scope::{self, Scope};
use crate::engine::text;

const MAX_COUNTS: usize = 32;
/// Up to this many bytes of counted lines are kept, in case they are shorter than their count.
const MAX_ORIGINAL_BYTES: usize = 200;

#[derive(Default)]
pub struct Counts(Vec<Count>);

struct Count {
    template: Rc<[TemplatePart]>,
    /// The text of each group. Lines are counted together if their groups differ only in integers.
    values: Vec<Vec<u8>>,
    sums: Vec<Option<u64>>,
    line_count: u64,
    /// The innermost scope that contains all of the lines.
    scope: Scope,
    /// The lines themselves, while they may be shown instead of their count.
    originals: Option<Vec<u8>>,
}

impl Counts {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn is_full(&self) -> bool {
        self.0.len() >= MAX_COUNTS
    }

    pub fn add_line(&mut self, template: &Rc<[TemplatePart]>, groups: &Groups, scope: &Scope) {
        let values = || {
            template.iter().filter_map(|piece| match piece {
                TemplatePart::Group(index) => Some(groups.get(*index)),
                _ => None,
            })
        };
        let accepts = |count: &Count| {
            Rc::ptr_eq(&count.template, template)
                && (count.values.iter().zip(&count.sums).zip(values())).all(
                    |((first, sum), value)| {
                        sum.and(text::parse_number(value)).is_some() || first == value
                    },
                )
        };
        let index = self.0.iter().position(accepts).unwrap_or_else(|| {
            self.0.push(Count {
                template: template.clone(),
                values: values().map(<[u8]>::to_vec).collect(),
                sums: values().map(|value| text::parse_number(value).map(|_| 0)).collect(),
                line_count: 0,
                scope: scope.clone(),
                originals: Some(Vec::new()),
            });
            self.0.len() - 1
        });
        let count = &mut self.0[index];
        for (sum, value) in count.sums.iter_mut().zip(values()) {
            *sum = sum.zip(text::parse_number(value)).map(|(sum, value)| sum.saturating_add(value));
        }
        count.line_count += 1;
        if count.scope.key != scope.key {
            count.scope = scope::find_common_ancestor(&count.scope, scope).unwrap_or(scope).clone();
            count.originals = None;
        }
        count
            .originals
            .take_if(|originals| originals.len() + groups.line.len() >= MAX_ORIGINAL_BYTES);
        count.originals.iter_mut().for_each(|originals| text::push_line(originals, groups.line));
    }

    /// Removes each count, and returns the parts of its record.
    pub fn drain(&mut self) -> impl Iterator<Item = (Kind, Scope, Vec<Line>)> {
        self.0.drain(..).map(|count| {
            let (mut output, mut values) = (Vec::new(), count.values.iter().zip(&count.sums));
            for piece in count.template.iter() {
                let _ = match piece {
                    TemplatePart::Text(text) => output.write_all(text.as_bytes()),
                    TemplatePart::LineCount => write!(output, "{}", count.line_count),
                    TemplatePart::Group(_) => match values.next() {
                        Some((_, Some(sum))) => write!(output, "{sum}"),
                        other => output.write_all(other.map_or(&[], |(value, _)| value)),
                    },
                };
            }
            // A sum of the tool's own figures shows the first of its lines, and a count shows none.
            let is_sum = !count.template.contains(&TemplatePart::LineCount);
            let is_single = count.line_count == 1 && !is_sum;
            match count.originals {
                Some(originals) if is_single || originals.len() <= output.len() + 1 => {
                    let lines = text::split_lines(&originals)
                        .map(|line| Line::new(line.into(), Role::Head));
                    (Kind::Text, count.scope, lines.collect())
                }
                _ => (
                    Kind::Count,
                    count.scope,
                    vec![Line::build(output, Role::Head, u32::from(is_sum))],
                ),
            }
        })
    }
}
