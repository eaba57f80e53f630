//! Edits of MLIR text that often leave it valid. A size or a type is written many times, and has to change everywhere.

use std::ops::Range;

use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64;
use tandem_ir::ElementType;
use tandem_ir::op::{Binary, Unary};

const NUMBERS: &str = "0 0 1 1 2 3 4 5 7 8 16 17 33 65 300 1025 2147483648 1099511627776 9223372036854775807";

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// In a tensor's type.
    Size,
    Number,
    Element,
    Value,
    Unary,
    Binary,
}

fn words(text: &str) -> Vec<(Kind, Range<usize>)> {
    let is_in_word = |c: char| c.is_ascii_alphanumeric() || "%_.#".contains(c);
    let mut found = Vec::new();
    let mut start = 0;
    for piece in text.split_inclusive(|c| !is_in_word(c)) {
        let word = piece.trim_end_matches(|c| !is_in_word(c));
        let mut at = start;
        start += piece.len();
        let is_shape = text[..at].ends_with("tensor<");
        for part in word.split(|c| is_shape && c == 'x') {
            let kind = match part {
                _ if part.parse::<u64>().is_ok() => Some(if is_shape { Kind::Size } else { Kind::Number }),
                _ if part.starts_with('%') => Some(Kind::Value),
                _ if is_shape => ElementType::from_name(part).map(|_| Kind::Element),
                _ => Unary::from_name(part).map(|_| Kind::Unary).or(Binary::from_name(part).map(|_| Kind::Binary)),
            };
            found.extend(kind.map(|kind| (kind, at..at + part.len())));
            at += part.len() + 1;
        }
    }
    found
}

/// Replaces a word by another of its kind, in one place or in all.
pub fn replace_word(text: &[u8], seed: u64) -> Option<String> {
    let text = str::from_utf8(text).ok()?;
    let random = &mut Pcg64::seed_from_u64(seed);
    let words = words(text);
    let (kind, chosen) = words.choose(random)?.clone();
    let own: Vec<&str> = words.iter().filter(|word| word.0 == kind).map(|word| &text[word.1.clone()]).collect();
    let choices = match kind {
        Kind::Size | Kind::Number if random.random_bool(0.7) => NUMBERS.split(' ').collect(),
        Kind::Size | Kind::Number | Kind::Value => own,
        Kind::Element => ElementType::ALL.iter().map(|element| element.name()).collect(),
        Kind::Unary => Unary::ALL.iter().map(|op| op.name()).collect(),
        Kind::Binary => Binary::ALL.iter().map(|op| op.name()).collect(),
    };
    let new = choices.choose(random)?;
    let is_everywhere = matches!(kind, Kind::Size | Kind::Element);
    // A slice's limit or a window's length may have to follow a size.
    let takes_numbers = kind == Kind::Size && random.random_bool(0.4);

    let mut edited = String::with_capacity(text.len());
    let mut done = 0;
    for (other, span) in words {
        let is_alike = other == kind || (takes_numbers && other == Kind::Number);
        if span == chosen || (is_everywhere && is_alike && text[span.clone()] == text[chosen.clone()]) {
            edited += &text[done..span.start];
            edited += new;
            done = span.end;
        }
    }
    Some(edited + &text[done..])
}
