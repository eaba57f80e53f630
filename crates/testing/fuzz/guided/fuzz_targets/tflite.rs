//! A TFLite model through its reader, the parser, the importer and the rules of its ops.
#![no_main]

use libfuzzer_sys::fuzz_target;
use tandem_guided_fuzz::unless_refused;
use tandem_ir::{DYNAMIC, Module, Result, Source, Split, Type};

/// Far below the reader's own limit, so that an input which expands without end wastes little time.
const TEXT_BYTES: usize = 1 << 20;

fn lower(bytes: &[u8]) -> Result<Split> {
    let text = tandem_tflite::to_text("input", bytes, TEXT_BYTES)?;
    let mut host = tandem_tensorflow::import(tandem_syntax::parse(Source::new("input", text))?, &Default::default())?;
    tandem_tflite::simplify(&mut host)?;
    let closed = |ty: &Type| {
        let dims = ty.dims().unwrap_or_default().iter().map(|&size| if size == DYNAMIC { 2 } else { size });
        Some(Type::tensor(ty.element()?, &dims.collect::<Vec<_>>()))
    };
    let types: Vec<_> = tandem_specialize::input_types(&host)?.iter().filter_map(closed).collect();
    tandem_specialize::lower_for_types(&Split { host, device: Module::default() }, &types)
}

fuzz_target!(|bytes: &[u8]| {
    unless_refused(lower(bytes));
});
