//! Label and field selectors, in Kubernetes' syntax.

use tandem_ir::{Diagnostic, Result};

const SELECTOR_BYTES: usize = 4096;
const NAME_BYTES: usize = 63;
const PREFIX_BYTES: usize = 253;

/// Requirements that must all hold.
#[derive(Debug, Default)]
pub(crate) struct Selector(Vec<Requirement>);

/// `=` is `in` with one value, and `!=`, `notin` and `!key` are negations.
#[derive(Debug)]
struct Requirement {
    key: String,
    /// `None` asks only that the key exists.
    values: Option<Vec<String>>,
    negated: bool,
}

impl Selector {
    pub(crate) fn parse(text: &str) -> Result<Self> {
        if text.len() > SELECTOR_BYTES {
            return Err(Diagnostic::limit(format!("a selector has more than {SELECTOR_BYTES} bytes")));
        } else if text.trim().is_empty() {
            return Ok(Self::default());
        }
        let mut in_set = false;
        let separates = |c: char| {
            in_set = (in_set || c == '(') && c != ')';
            c == ',' && !in_set
        };
        let requirement = |part: &str| {
            Requirement::parse(part.trim()).ok_or_else(|| {
                Diagnostic::invalid(format!("cannot read {:?} in the selector {text:?}", part.trim()))
                    .help("write `a=b`, `a!=b`, `a in (b,c)`, `a notin (b,c)`, `a` or `!a`, joined by commas")
            })
        };
        text.split(separates).map(requirement).collect::<Result<_>>().map(Self)
    }

    pub(crate) fn keys(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|requirement| requirement.key.as_str())
    }

    pub(crate) fn matches<'v>(&self, value_of: impl Fn(&str) -> Option<&'v str>) -> bool {
        self.0.iter().all(|Requirement { key, values, negated }| {
            let is_listed =
                |found: &str| values.as_ref().is_none_or(|values| values.iter().any(|value| value == found));
            value_of(key).is_some_and(is_listed) != *negated
        })
    }
}

impl Requirement {
    fn parse(text: &str) -> Option<Self> {
        let (key, values, negated) = if let Some((head, set)) = text.split_once('(') {
            let (key, operator) = head.trim_end().rsplit_once(char::is_whitespace)?;
            let negated = ["in", "notin"].iter().position(|&known| known == operator)? == 1;
            (key, Some(set.strip_suffix(')')?.split(',').collect()), negated)
        } else if let Some((key, value)) = text.split_once("!=") {
            (key, Some(vec![value]), true)
        } else if let Some((key, value)) = text.split_once("==").or(text.split_once('=')) {
            (key, Some(vec![value]), false)
        } else {
            (text.strip_prefix('!').unwrap_or(text), None, text.starts_with('!'))
        };
        let values: Option<Vec<String>> =
            values.map(|values: Vec<&str>| values.iter().map(|value| value.trim().into()).collect());
        let key = key.trim();
        (is_key(key) && values.iter().flatten().all(|value| is_value(value))).then(|| Self {
            key: key.into(),
            values,
            negated,
        })
    }
}

fn is_word(text: &str, limit: usize) -> bool {
    let is_edge = |c: char| c.is_ascii_alphanumeric();
    text.len() <= limit
        && text.starts_with(is_edge)
        && text.ends_with(is_edge)
        && text.chars().all(|c| is_edge(c) || "-_.".contains(c))
}

pub(crate) fn is_key(text: &str) -> bool {
    match text.split_once('/') {
        Some((prefix, name)) => is_word(prefix, PREFIX_BYTES) && is_word(name, NAME_BYTES),
        None => is_word(text, NAME_BYTES),
    }
}

pub(crate) fn is_value(text: &str) -> bool {
    text.is_empty() || is_word(text, NAME_BYTES)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn selectors_match_as_in_kubernetes() {
        let labels = [("pool", "ci"), ("example.com/zone", "a"), ("bare", "")];
        let value_of = |key: &str| labels.iter().find(|label| label.0 == key).map(|label| label.1);
        let matches = |text| Selector::parse(text).unwrap().matches(value_of);
        for text in [
            "",
            "pool=ci",
            "pool == ci",
            "pool!=x",
            "other!=x",
            "pool in (x, ci),!other",
            "other notin (a)",
            "bare=",
            "bare",
        ] {
            assert!(matches(text), "{text}");
        }
        for text in
            ["pool=x", "pool!=ci", "other", "!pool", "other in (a)", "other=", "pool,example.com/zone notin(a,b)"]
        {
            assert!(!matches(text), "{text}");
        }
    }

    #[test]
    fn malformed_selectors_are_refused() {
        for text in [
            ",",
            "a,",
            "=b",
            "a=b=c",
            "a in b",
            "a in (b",
            "a of (b)",
            "in (b)",
            "!a=b",
            "a b",
            "a in (b) c",
            "a>1",
            "é",
        ] {
            assert!(Selector::parse(text).is_err(), "{text}");
        }
    }
}
