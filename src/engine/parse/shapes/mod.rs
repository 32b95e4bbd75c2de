//! Parsers for kinds of output that patterns cannot describe. A filter's `shape` key selects one.

mod diff;
mod json;
mod listing;
mod log;
mod matches;
mod parser;
mod table;
mod tree;

use super::policy::Policy;
use crate::catalog::spec::ShapeKind;
pub use parser::ShapeParser;

/// `commands` has the words of each command that printed the output.
pub fn create_parser(
    kind: ShapeKind,
    omit: &[String],
    commands: &[Vec<String>],
    policy: &Policy,
) -> Box<dyn ShapeParser> {
    let omit = if policy.may_hide { omit } else { &[] };
    match kind {
        ShapeKind::Diff => Box::new(diff::DiffParser::new(omit, commands)),
        ShapeKind::Json => Box::new(json::JsonParser::new(omit)),
        ShapeKind::Listing => Box::new(listing::ListingParser::new(commands)),
        ShapeKind::Log => Box::new(log::LogParser::default()),
        ShapeKind::Matches => Box::new(matches::MatchesParser::new(commands, policy.may_hide)),
        ShapeKind::Table => Box::new(table::TableParser::new(omit)),
        ShapeKind::Tree => Box::new(tree::TreeParser),
    }
}
