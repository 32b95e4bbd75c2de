//! A filter as plain values, and how a TOML file becomes one. `build/` compiles this file too,
//! so built-in and custom filters pass the same checks.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use toml::Spanned;

use super::pattern::Pattern;

const MAX_CONTEXT: usize = 10;

/// What is needed to pick a filter for a command. It is stored first, to be read alone.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct FilterHeader {
    pub name: String,
    pub commands: Vec<String>,
    pub exact: Vec<String>,
    pub follow: Vec<String>,
    pub rewrite: bool,
    pub detect: bool,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Filter {
    pub header: FilterHeader,
    pub description: String,
    pub extend: bool,
    pub include: Vec<String>,
    pub signatures: Vec<Pattern>,
    pub prefix: Option<Pattern>,
    pub shape: Option<ShapeKind>,
    pub only: Option<Pattern>,
    pub among: Option<Pattern>,
    pub omit: Vec<String>,
    /// The line of `only`, `among` or `omit`, which need a shape.
    pub shape_key_line: Option<usize>,
    pub rules: Vec<Rule>,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum ShapeKind {
    Diff,
    Json,
    Listing,
    Log,
    Matches,
    Table,
    Tree,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    Keep,
    Drop,
    /// Files of format 1 may say `retract`, which also hid earlier failures of the same name.
    #[serde(alias = "retract")]
    Hide,
    Rewrite,
    Trim,
    Count,
    Once,
    Lead,
    Cue,
    Last,
    Leaf,
    Heading,
    Path,
    Diagnostic,
    Place,
    Failure,
    Title,
    Mention,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Rule {
    /// Where the rule stands in its file.
    pub line: usize,
    pub action: Action,
    pub pattern: Pattern,
    pub to: Option<Vec<TemplatePart>>,
    pub block: Option<Block>,
    /// The states in which the rule applies; empty for all.
    pub within: Vec<String>,
    pub enter: Option<String>,
    pub join: bool,
    /// How many matches are left to later rules before this one acts.
    pub after: u32,
    /// How many of the lines that it hides right above a shown one stay, as that line's context.
    pub context: usize,
}

/// The lines after a rule's own that belong to it.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Block {
    pub pattern: Pattern,
    /// True for `while`, false for `until`.
    pub continues: bool,
}

/// A part of a `to` template.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub enum TemplatePart {
    Text(String),
    Group(usize),
    /// `${n}` in a `count` rule.
    LineCount,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct FilterFile {
    #[serde(default)]
    description: String,
    #[serde(default)]
    commands: Vec<String>,
    #[serde(default)]
    exact: Vec<String>,
    #[serde(default)]
    follow: Vec<String>,
    rewrite: Option<bool>,
    #[serde(default)]
    extend: bool,
    #[serde(default)]
    detect: bool,
    #[serde(default)]
    include: Vec<String>,
    #[serde(default)]
    signatures: Vec<Spanned<String>>,
    prefix: Option<Spanned<String>>,
    shape: Option<ShapeKind>,
    only: Option<Spanned<String>>,
    among: Option<Spanned<String>>,
    omit: Option<Spanned<Vec<String>>>,
    #[serde(default)]
    rules: Vec<Spanned<BTreeMap<String, toml::Value>>>,
}

impl Filter {
    /// Parses a filter file. An error reads `LINE: cause`.
    pub fn parse(name: &str, text: &str) -> Result<Self, String> {
        let get_line_number =
            |offset: usize| text.bytes().take(offset).filter(|&b| b == b'\n').count() + 1;
        let file: FilterFile = toml::from_str(text).map_err(|error| {
            format!(
                "{}: {}",
                get_line_number(error.span().map_or(0, |span| span.start)),
                error.message()
            )
        })?;
        let pattern = |source: &Spanned<String>| {
            Pattern::parse(source.get_ref())
                .map_err(|cause| format!("{}: {cause}", get_line_number(source.span().start)))
        };
        let rules = file.rules.into_iter().map(|table| {
            let line = get_line_number(table.span().start);
            Rule::parse(line, table.into_inner()).map_err(|cause| format!("{line}: {cause}"))
        });
        let shape_keys = [&file.only, &file.among].into_iter().flatten().map(Spanned::span);
        let shape_key = shape_keys.chain(file.omit.iter().map(Spanned::span)).next();
        Ok(Self {
            header: FilterHeader {
                name: name.to_owned(),
                commands: file.commands,
                exact: file.exact,
                follow: file.follow,
                rewrite: file.rewrite.unwrap_or(true),
                detect: file.detect,
            },
            description: file.description,
            extend: file.extend,
            include: file.include,
            signatures: file.signatures.iter().map(pattern).collect::<Result<_, _>>()?,
            prefix: file.prefix.as_ref().map(pattern).transpose()?,
            shape: file.shape,
            only: file.only.as_ref().map(pattern).transpose()?,
            among: file.among.as_ref().map(pattern).transpose()?,
            omit: file.omit.map(Spanned::into_inner).unwrap_or_default(),
            shape_key_line: shape_key.map(|span| get_line_number(span.start)),
            rules: rules.collect::<Result<_, _>>()?,
        })
    }

    /// Finds what could never act. It is a separate step, as a file with `extend` may rely on
    /// the built-in filter's states and shape.
    pub fn validate(self) -> Result<Self, String> {
        if let (None, Some(line)) = (self.shape, self.shape_key_line) {
            return Err(format!("{line}: `only`, `among` and `omit` need a `shape`"));
        }
        let entered: BTreeSet<&str> = self.iter_states().collect();
        for rule in &self.rules {
            if let Some(state) = rule.within.iter().find(|state| !entered.contains(&state[..])) {
                return Err(format!("{}: no rule enters the state `{state}`", rule.line));
            }
        }
        Ok(self)
    }

    /// The first state, which has no name, and every state that a rule enters.
    pub fn iter_states(&self) -> impl Iterator<Item = &str> {
        [""].into_iter().chain(self.rules.iter().filter_map(|rule| rule.enter.as_deref()))
    }

    /// Every pattern but the signatures.
    pub fn iter_line_patterns(&mut self) -> impl Iterator<Item = &mut Pattern> {
        let of_rules = self.rules.iter_mut().flat_map(|rule| {
            [&mut rule.pattern].into_iter().chain(rule.block.iter_mut().map(|b| &mut b.pattern))
        });
        [&mut self.prefix, &mut self.only, &mut self.among].into_iter().flatten().chain(of_rules)
    }
}

fn take_value<T: serde::de::DeserializeOwned>(
    table: &mut BTreeMap<String, toml::Value>,
    key: &str,
) -> Result<Option<T>, String> {
    let value = table.remove(key).map(toml::Value::try_into).transpose();
    value.map_err(|error: toml::de::Error| format!("`{key}`: {}", error.message()))
}

impl Rule {
    fn parse(line: usize, mut table: BTreeMap<String, toml::Value>) -> Result<Self, String> {
        let to: Option<String> = take_value(&mut table, "to")?;
        let within: Option<String> = take_value(&mut table, "in")?;
        let enter = take_value(&mut table, "enter")?;
        let join = take_value(&mut table, "join")?.unwrap_or(false);
        let after = take_value(&mut table, "after")?.unwrap_or(0);
        let context = take_value(&mut table, "context")?.unwrap_or(0);
        let block = match (
            take_value::<String>(&mut table, "while")?,
            take_value::<String>(&mut table, "until")?,
        ) {
            (Some(_), Some(_)) => return Err("give `while` or `until`, not both".into()),
            (Some(source), _) => Some(Block { pattern: Pattern::parse(&source)?, continues: true }),
            (_, Some(source)) => {
                Some(Block { pattern: Pattern::parse(&source)?, continues: false })
            }
            _ => None,
        };
        let keys: Vec<String> = table.keys().cloned().collect();
        let [key] = &keys[..] else {
            return Err(format!("a rule needs one action, such as `drop`; found {keys:?}"));
        };
        let action: Action = toml::Value::from(key.as_str())
            .try_into()
            .map_err(|error: toml::de::Error| error.message().replace("variant", "action"))?;
        let pattern = Pattern::parse(&take_value::<String>(&mut table, key)?.unwrap_or_default())?;

        use Action::*;
        if to.is_none() && matches!(action, Rewrite | Trim | Count) {
            return Err(format!("`{key}` needs `to`"));
        }
        if to.is_some() && matches!(action, Keep | Drop | Hide | Place) {
            return Err(format!("`{key}` takes no `to`"));
        }
        if block.is_some() && matches!(action, Leaf | Path | Place) {
            return Err(format!("`{key}` takes no `while` or `until`"));
        }
        if action == Heading && block.as_ref().is_some_and(|block| block.continues) {
            return Err("`heading` takes `until`, and no `while`".into());
        }
        if context > 0 && !(matches!(action, Hide | Last) && context <= MAX_CONTEXT) {
            return Err(format!("`context` goes with `hide` or `last`, up to {MAX_CONTEXT} lines"));
        }
        if join && !matches!(action, Keep | Rewrite | Trim | Title) {
            return Err("`join` goes with `keep`, `rewrite`, `trim` or `title`".into());
        }
        let needs = [(Mention, "name"), (Place, "file")];
        if let Some((_, group)) =
            needs.iter().find(|(by, group)| *by == action && pattern.find_group(group).is_none())
        {
            return Err(format!("`{key}` needs a group `(?<{group}>...)`"));
        }
        Ok(Self {
            line,
            action,
            to: to.map(|to| parse_template(&to, &pattern, action == Count)).transpose()?,
            pattern,
            block,
            within: within.iter().flat_map(|list| list.split('|')).map(str::to_owned).collect(),
            enter,
            join,
            after,
            context,
        })
    }
}

/// Splits `text` at `$1`, `${1}` and `${name}`. Any other `$` is text.
fn parse_template(
    mut text: &str,
    pattern: &Pattern,
    is_count: bool,
) -> Result<Vec<TemplatePart>, String> {
    let mut parts = Vec::new();
    while let Some((before, rest)) = text.split_once('$') {
        parts.push(TemplatePart::Text(before.to_owned()));
        let (name, after) = match rest.strip_prefix('{').and_then(|rest| rest.split_once('}')) {
            Some(braced) => braced,
            None => rest.split_at(usize::from(rest.starts_with(|c: char| c.is_ascii_digit()))),
        };
        parts.push(match name {
            "" => TemplatePart::Text("$".into()),
            "n" if is_count => TemplatePart::LineCount,
            _ => TemplatePart::Group(
                (name.parse().ok().filter(|&index| index <= pattern.groups.len()))
                    .or_else(|| pattern.find_group(name))
                    .ok_or_else(|| {
                        format!("`to` names `{name}`, which is no group of the pattern")
                    })?,
            ),
        });
        text = after;
    }
    parts.push(TemplatePart::Text(text.to_owned()));
    parts.retain(|part| !matches!(part, TemplatePart::Text(text) if text.is_empty()));
    Ok(parts)
}
