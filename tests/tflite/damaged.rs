//! A damaged model is refused with a reason, or runs. Nothing panics, hangs or takes all memory.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};

use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64;
use tandem::{ErrorKind, Inputs, Program, ReadOptions, Result};
use tandem_pipeline::Executable;

use crate::{file, options};

const LOOPS: [&str; 5] = ["sequence", "undone", "rescaled", "flex", "variables"];
const OTHERS: [&str; 8] =
    ["layers_f32", "layers_f16", "layers_hybrid", "layers_int8", "fused_lstm", "pruned", "stablehlo", "tables"];
/// Larger arguments are not made up.
const MOST_ELEMENTS: usize = 1 << 12;

fn read(bytes: &[u8]) -> Result<Program> {
    Program::from_bytes("damaged.tflite", bytes.into(), &ReadOptions::default())
}

/// Most words of a flatbuffer are small indices, sizes and offsets, so small changes get furthest.
fn damage(bytes: &mut [u8], random: &mut Pcg64) {
    for _ in 0..random.random_range(1..=3) {
        let (words, _) = bytes.as_chunks_mut::<4>();
        let is_small = |at: &usize| i32::from_le_bytes(words[*at]).unsigned_abs() < 256;
        let candidates: Vec<_> = (0..random.random_range(1..8)).map(|_| random.random_range(2..words.len())).collect();
        let at = candidates.iter().copied().find(is_small).unwrap_or(candidates[0]);
        let old = i32::from_le_bytes(words[at]);
        let new = match random.random_range(0..6) {
            0 => old.wrapping_add(random.random_range(-2..=2)),
            1 => random.random_range(-1..40),
            2 => *[0, -1, 1 << 16, 1 << 30, i32::MAX, i32::MIN].choose(random).unwrap(),
            3 => old ^ 1 << random.random_range(0..32),
            4 => random.random_range(0..210) << (8 * random.random_range(0..4)),
            _ => i32::from_le_bytes(*words.choose(random).unwrap()),
        };
        words[at] = new.to_le_bytes();
    }
}

/// A damaged loop may rightly never end, so that is only compiled.
fn use_as_far_as_it_goes(bytes: &[u8], chip: &str, runs: bool) -> Result<()> {
    let (program, mut options) = (read(bytes)?, options(chip));
    options.memory_limit = Some(64 << 20);
    let parameters = program.parameters()?;
    let executable = Executable::new(program, &options)?;
    let dims = parameters.iter().flat_map(|parameter| parameter.ty.dims());
    let count = |dims: &[usize]| dims.iter().map(|&size| size as i64).map(i64::abs).fold(1, i64::saturating_mul);
    if dims.map(count).any(|count| count > MOST_ELEMENTS as i64) {
        return Ok(());
    }
    let mut inputs = Inputs::new(&parameters);
    inputs.fill_at_random(0)?;
    let arguments = inputs.finish()?;
    executable.prepare(&arguments)?;
    if runs {
        executable.run(arguments, &mut tandem::Host::new())?;
    }
    Ok(())
}

/// How many were not refused.
fn fuzz(seeds: Range<u64>) -> usize {
    let models: Vec<_> =
        LOOPS.iter().chain(&OTHERS).map(|name| (name, std::fs::read(file(name, "tflite")).unwrap())).collect();
    let is_accepted = |&seed: &u64| {
        let random = &mut Pcg64::seed_from_u64(seed);
        let (name, mut bytes) = models.choose(random).unwrap().clone();
        damage(&mut bytes, random);
        let chip = ["v5e", "edge"].choose(random).unwrap();
        match catch_unwind(AssertUnwindSafe(|| use_as_far_as_it_goes(&bytes, chip, !LOOPS.contains(name)))) {
            Ok(Err(error)) if error.kind == ErrorKind::Internal => panic!("seed {seed}, from {name}: {error}"),
            Ok(outcome) => outcome.is_ok(),
            Err(_) => panic!("seed {seed}, from {name}"),
        }
    };
    seeds.filter(is_accepted).count()
}

/// `TANDEM_SEEDS=1000..9000` picks others.
#[test]
fn mutated_models_are_refused_or_run() {
    let chosen = std::env::var("TANDEM_SEEDS").unwrap_or("0..600".into());
    let (first, last) = chosen.split_once("..").unwrap();
    let seeds = first.parse().unwrap()..last.parse().unwrap();
    let (count, accepted) = (seeds.clone().count(), fuzz(seeds));
    assert!(count < 100 || (count / 10..count * 9 / 10).contains(&accepted), "{accepted} of {count} were accepted");
}

#[test]
fn a_file_that_is_cut_short_says_where() {
    let bytes = std::fs::read(file("layers_int8", "tflite")).unwrap();
    for length in (8..bytes.len() - 4).step_by(97) {
        let error = read(&bytes[..length]).err().unwrap().to_string();
        for part in ["cannot read damaged.tflite as a TFLite model: at byte ", "copied whole"] {
            assert!(error.contains(part), "at {length}: {error}");
        }
    }
}
