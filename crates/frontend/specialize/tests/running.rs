//! Lowering a module and running it on the evaluator.

use std::sync::Arc;

use tandem_eval::{Frame, Step};
use tandem_ir::{Module, OpKind, Result, Source, Split, Tensor};

pub fn parse(text: &str) -> Module {
    tandem_syntax::parse(Source::new("test.mlir", text)).unwrap()
}

pub fn import(text: &str) -> Module {
    let module = parse(text);
    let is_tensorflow = tandem_tensorflow::recognises(&module);
    if is_tensorflow { tandem_tensorflow::import(module, &Default::default()) } else { tandem_jax::import(module) }
        .unwrap()
}

pub fn lower_split(split: &Split, arguments: &[Tensor]) -> Result<Split> {
    let lowered = tandem_specialize::lower(split, arguments)?;
    tandem_ir::verify(&lowered.host).and(tandem_ir::verify(&lowered.device)).unwrap();
    Ok(lowered)
}

pub fn lower(host: Module, arguments: &[Tensor]) -> Result<Module> {
    Ok(lower_split(&Split { host, device: Module::default() }, arguments)?.host)
}

pub fn is_static(module: &Module) -> bool {
    module.all_ops().iter().flat_map(|&op| &module[op].results).all(|&value| module.ty(value).static_dims().is_some())
}

pub fn frame(module: &Arc<Module>) -> Box<dyn Frame> {
    tandem_eval::routine(module.clone(), module.entry().unwrap().body).unwrap().frame()
}

/// `host` answers each host call, given its name and operands.
pub fn run(
    mut module: Module,
    arguments: &[Tensor],
    mut host: impl FnMut(&str, Vec<Tensor>) -> Vec<Tensor>,
) -> Result<Vec<Tensor>> {
    tandem_specialize::to_core(&mut module)?;
    let module = Arc::new(module);
    let (mut frame, mut values) = (frame(&module), arguments.to_vec());
    loop {
        match frame.resume(&mut values)? {
            Step::Done => return Ok(values),
            Step::Paused => {}
            Step::Request(op) => match &module[op].kind {
                OpKind::HostCall(call) => values = host(&call.name, values),
                other => panic!("{} needs a machine", other.name()),
            },
        }
    }
}

/// The results, and the text that the program gave to host functions.
pub fn run_printing(module: Module, arguments: &[Tensor]) -> Result<(Vec<Tensor>, String)> {
    let mut printed = String::new();
    let results = run(module, arguments, |_, operands| {
        printed += str::from_utf8(&operands[0].strings()[0]).unwrap();
        Vec::new()
    })?;
    Ok((results, printed))
}
