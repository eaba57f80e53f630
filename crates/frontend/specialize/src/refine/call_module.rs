//! `XlaCallModule`, whose attribute holds a whole StableHLO module, as jax2tf writes it.

use tandem_ir::{Attribute, Diagnostic, Module, OpKind, Result, Source};

use super::Walker;
use super::tensorflow::{Special, Use};
use super::value::Value;
use crate::emit::compatible;
use crate::tf::invalid;

pub(super) const OPS: &[Special] = &[("XlaCallModule", call_module)];

const NAME: &str = "its module";

fn call_module(walker: &mut Walker, op: &Use) -> Result<Vec<Value>> {
    let list = |name| op.site.attribute(name).and_then(Attribute::as_array).unwrap_or_default();
    if let Some(name) = ["function_list", "dim_args_spec"].into_iter().find(|name| !list(name).is_empty()) {
        return Err(Diagnostic::unsupported(format!("the attribute `{name}` is not supported")));
    }
    let mut module = read(op.site.bytes("module", "")?)?;
    // Its own places are in no text that the user has.
    module.source = walker.old.source.clone();
    for id in module.all_ops() {
        if matches!(module[id].kind, OpKind::Sharding(_) | OpKind::ManualComputation(_) | OpKind::HostCall(_)) {
            return Err(Diagnostic::unsupported(format!("{NAME} has a {}", module[id].kind.name()))
                .help("give tandem the JAX function itself, with `tandem.jit`"));
        }
        (module[id].location, module[id].mark) = (walker.old[op.id].location, None);
    }

    let mut arguments = op.operands.to_vec();
    if let platforms @ [_, _, ..] = list("platforms") {
        let position = |name| platforms.iter().position(|platform| platform.as_str() == Some(name));
        arguments.insert(0, walker.out.index(position("TPU").or(position("CPU")).unwrap_or(0)).into());
    }
    let main = &module[module.entry()?.body];
    let declared = module.types(&main.arguments);
    let given: Vec<_> = walker.tensors(&arguments)?.iter().map(|argument| argument.ty()).collect();
    if declared.len() != given.len() || !declared.iter().zip(&given).all(|(a, b)| compatible(a, b)) {
        return invalid(format!("{NAME} takes {declared:?}, but is given {given:?}"));
    }
    let mut inner = Walker::new(&module, walker.out, walker.survey, walker.side);
    (inner.conditional, inner.depth) = (walker.conditional, walker.depth);
    inner.bind(&main.arguments, arguments)?;
    // The import has made all of `main` one cluster.
    inner.region(module[main.ops[0]].regions[0], Vec::new())
}

/// An error has no place, so that it gets the op's.
fn read(bytes: &[u8]) -> Result<Module> {
    let parsed = if tandem_bytecode::recognises(bytes) {
        tandem_bytecode::to_text(NAME, bytes).and_then(|text| tandem_syntax::parse(Source::new(NAME, text)))
    } else {
        tandem_syntax::parse_bytes(NAME, bytes.to_vec())
    };
    let module =
        parsed.and_then(tandem_jax::import).map_err(|error| Diagnostic::new(error.kind, error.message.clone()))?;
    if tandem_tensorflow::recognises(&module) {
        return invalid(format!("{NAME} has TensorFlow's ops, and not only StableHLO"));
    }
    Ok(module)
}
