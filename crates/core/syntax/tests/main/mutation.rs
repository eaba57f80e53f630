//! Mutated programs never panic the parser or the verifier, and those that are accepted survive printing.

use std::time::{Duration, Instant};

use rand::{Rng, SeedableRng, seq::IndexedRandom};
use rand_pcg::Pcg64Mcg;
use tandem_syntax::{parse_bytes, print};

use crate::{parts, read, valid_programs};

const NUMBERS: [&str; 12] = [
    "0",
    "1",
    "2",
    "3",
    "4",
    "-1",
    "?",
    "65",
    "4294967296",
    "281474976710656",
    "9223372036854775807",
    "-9223372036854775808",
];

/// Runs of digits, runs of letters, and single other bytes.
fn tokens(text: &str) -> Vec<&[u8]> {
    let is_letter = |byte: &u8| byte.is_ascii_alphabetic() || *byte == b'_';
    text.as_bytes()
        .chunk_by(|a, b| (a.is_ascii_digit() && b.is_ascii_digit()) || (is_letter(a) && is_letter(b)))
        .collect()
}

fn mutated(programs: &[Vec<&[u8]>], random: &mut Pcg64Mcg) -> Vec<u8> {
    let (mut text, donor) = (programs.choose(random).unwrap().clone(), programs.choose(random).unwrap());
    for _ in 0..random.random_range(1..=2) {
        let (at, from) = (random.random_range(0..text.len()), random.random_range(0..donor.len()));
        let next = |tokens: &[&[u8]], from: usize, test: fn(&u8) -> bool| {
            (from..tokens.len()).find(|&at| test(&tokens[at][0]))
        };
        let (number, word) = (next(&text, at, u8::is_ascii_digit), next(&text, at, u8::is_ascii_alphabetic));
        let length = random.random_range(1..8);
        match (random.random_range(0..10), number, word.zip(next(donor, from, u8::is_ascii_alphabetic))) {
            (0..=2, Some(number), _) => text[number] = NUMBERS.choose(random).unwrap().as_bytes(),
            // Changed everywhere, so that the types still agree and the verifier is reached.
            (3 | 4, Some(number), _) => replace_all(&mut text, number, NUMBERS.choose(random).unwrap().as_bytes()),
            (5, _, Some((word, other))) => replace_all(&mut text, word, donor[other]),
            (6, _, Some((word, other))) => text[word] = donor[other],
            (7, ..) if text.len() > at + length => drop(text.drain(at..at + length)),
            (8, ..) => {
                text[at] = [&b"\xff"[..], "é".as_bytes(), b"\0", b"\\", b"\"", b"//", b"\n"].choose(random).unwrap()
            }
            _ => drop(text.splice(at..at, donor[from..].iter().copied().take(length))),
        }
    }
    text.concat()
}

fn replace_all<'a>(text: &mut [&'a [u8]], at: usize, new: &'a [u8]) {
    let old = text[at];
    text.iter_mut().filter(|token| **token == old).for_each(|token| *token = new);
}

/// Returns whether the mutant was valid.
fn try_seed(programs: &[Vec<&[u8]>], seed: u64) -> bool {
    let bytes = mutated(programs, &mut Pcg64Mcg::seed_from_u64(seed));
    let outcome = std::panic::catch_unwind(|| {
        let Ok(module) = parse_bytes("mutant.mlir", bytes.clone()).map_err(|error| error.to_string()) else {
            return false;
        };
        let printed = print(&module);
        assert_eq!(print(&read(&printed).unwrap()), printed);
        true
    });
    outcome.unwrap_or_else(|_| panic!("seed {seed} fails:\n{}", String::from_utf8_lossy(&bytes)))
}

#[test]
fn mutants_are_refused_or_survive_printing() {
    let programs: Vec<_> = valid_programs().map(tokens).collect();
    let valid = (0..3000).filter(|&seed| try_seed(&programs, seed)).count();
    assert!((100..2000).contains(&valid), "{valid} mutants were valid");
}

/// `FUZZ_SECONDS` (600) is how long it runs, `FUZZ_SEED` where it starts, and `FUZZ_FILES` lists more programs.
#[test]
#[ignore = "runs for ten minutes"]
fn fuzz() {
    let setting = |name: &str, default: u64| std::env::var(name).map_or(default, |value| value.parse().unwrap());
    let paths = std::env::var("FUZZ_FILES").unwrap_or_default();
    let files: Vec<_> = paths.split_whitespace().map(|path| std::fs::read_to_string(path).unwrap()).collect();
    let mut programs: Vec<_> = valid_programs().map(tokens).collect();
    programs.extend(files.iter().flat_map(|file| parts(file)).map(tokens).filter(|tokens| !tokens.is_empty()));
    let end = Instant::now() + Duration::from_secs(setting("FUZZ_SECONDS", 600));
    let (mut tried, mut valid) = (0, 0);
    for seed in (setting("FUZZ_SEED", 0)..).take_while(|_| Instant::now() < end) {
        valid += u64::from(try_seed(&programs, seed));
        tried += 1;
    }
    println!("{tried} mutants, of which {valid} were valid");
}
