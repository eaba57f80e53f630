//! Label and field selectors, in Kubernetes' syntax.

use tandem_ir::{Diagnostic, Result};

const SELECTOR_BYTES: usize = 4096;
const NAME_BYTES: usize = 63;
const PREFIX_BYTES: usize = 253;

/// Requirements that must all hold.
#[derive(Debug, Default)]
pub(crate) struct Selector(Vec<Requirement>);

#[derive(Debug)]
struct Requirement {
    key: String,
    test: Test,
}

/// `=` and `!=` are `in` and `notin` with one value.
#[derive(Debug)]
enum Test {
    Exists,
    Absent,
    In(Vec<String>),
    NotIn(Vec<String>),
    Above(i64),
    Below(i64),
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
                Diagnostic::invalid(format!("cannot read {:?} in the selector {text:?}", part.trim())).help(
                    "write `a=b`, `a!=b`, `a in (b,c)`, `a notin (b,c)`, `a>1`, `a<1`, `a` or `!a`, joined by commas",
                )
            })
        };
        text.split(separates).map(requirement).collect::<Result<_>>().map(Self)
    }

    pub(crate) fn keys(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|requirement| requirement.key.as_str())
    }

    pub(crate) fn matches<'v>(&self, value_of: impl Fn(&str) -> Option<&'v str>) -> bool {
        self.0.iter().all(|Requirement { key, test }| test.passes(value_of(key)))
    }
}

impl Test {
    fn passes(&self, found: Option<&str>) -> bool {
        let is_among = |values: &[String]| values.iter().any(|value| Some(value.as_str()) == found);
        let number = || found?.parse::<i64>().ok();
        match self {
            Self::Exists => found.is_some(),
            Self::Absent => found.is_none(),
            Self::In(values) => is_among(values),
            Self::NotIn(values) => !is_among(values),
            Self::Above(bound) => number().is_some_and(|number| number > *bound),
            Self::Below(bound) => number().is_some_and(|number| number < *bound),
        }
    }
}

impl Requirement {
    fn parse(text: &str) -> Option<Self> {
        let value = |text: &str| is_value(text.trim()).then(|| text.trim().to_owned());
        let (key, test) = if let Some((head, set)) = text.split_once('(') {
            let values = set.strip_suffix(')')?.split(',').map(value).collect::<Option<_>>()?;
            match head.trim_end().rsplit_once(char::is_whitespace)? {
                (key, "in") => (key, Test::In(values)),
                (key, "notin") => (key, Test::NotIn(values)),
                _ => return None,
            }
        } else if let Some((key, rest)) = text.split_once("!=") {
            (key, Test::NotIn(vec![value(rest)?]))
        } else if let Some((key, rest)) = text.split_once("==").or(text.split_once('=')) {
            (key, Test::In(vec![value(rest)?]))
        } else if let Some((key, rest)) = text.split_once('>') {
            (key, Test::Above(value(rest)?.parse().ok()?))
        } else if let Some((key, rest)) = text.split_once('<') {
            (key, Test::Below(value(rest)?.parse().ok()?))
        } else if let Some(key) = text.strip_prefix('!') {
            (key, Test::Absent)
        } else {
            (text, Test::Exists)
        };
        is_key(key.trim()).then(|| Self { key: key.trim().into(), test })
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
        let labels = [("pool", "ci"), ("example.com/zone", "a"), ("bare", ""), ("n", "10")];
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
            "n>9",
            "n < 11,n>007",
        ] {
            assert!(matches(text), "{text}");
        }
        for text in [
            "n>10",
            "n<10",
            "pool>0",
            "bare<1",
            "other<1",
            "pool=x",
            "pool!=ci",
            "other",
            "!pool",
            "other in (a)",
            "other=",
            "pool,example.com/zone notin(a,b)",
        ] {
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
            "a>b",
            "a>",
            "a>=1",
            "a>1.5",
            "a>-1",
            "a>9223372036854775808",
            "é",
        ] {
            assert!(Selector::parse(text).is_err(), "{text}");
        }
    }
}
