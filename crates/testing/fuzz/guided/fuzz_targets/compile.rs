//! MLIR text through the parser, the IR's verifier and the compiler, and then a run beside the evaluator.
#![no_main]

use libfuzzer_sys::{fuzz_mutator, fuzz_target, fuzzer_mutate};
use tandem_guided_fuzz::{compile_and_compare, replace_word};

fuzz_target!(|text: &[u8]| {
    if let Some(module) = tandem_guided_fuzz::unless_refused(tandem_syntax::parse_bytes("input.mlir", text.to_vec())) {
        compile_and_compare(module);
    }
});

fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    // Edits of bytes explore the parser. Edits of words get past it.
    let edited = if seed.is_multiple_of(4) { None } else { replace_word(&data[..size], seed.into()) };
    match edited.filter(|text| text.len() <= max_size) {
        Some(text) => {
            data[..text.len()].copy_from_slice(text.as_bytes());
            text.len()
        }
        None => fuzzer_mutate(data, size, max_size),
    }
});
