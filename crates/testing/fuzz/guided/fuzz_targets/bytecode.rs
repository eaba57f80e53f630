//! Bytecode, or a serialized `jax.export`, through its reader, and then the parser and the IR's verifier.
#![no_main]

use libfuzzer_sys::fuzz_target;
use tandem_guided_fuzz::unless_refused;
use tandem_ir::Source;

/// Far below the reader's own limit, so that an input which expands without end wastes little time.
const TEXT_BYTES: usize = 1 << 20;

fuzz_target!(|bytes: &[u8]| {
    if let Some(text) = unless_refused(tandem_bytecode::to_text_within("input", bytes, TEXT_BYTES)) {
        assert!(text.len() <= TEXT_BYTES);
        unless_refused(tandem_syntax::parse(Source::new("input", text)));
    }
});
