//! Rewrites a module so that an engine needs to know only plain tensors and each op's kind.

mod accuracy;
mod algorithm;
mod custom_calls;
mod flatten;
mod quantized;

use tandem_ir::{Builder, Module, Op, OpKind, RegionId, Result, Scalar, Type, TypeKind, ValueId, verify_after};

/// Lowers away quantized types, tuples, tokens, async ops and the annotations that are identities. Honours or refuses
/// a product's `algorithm`, a function's `result_accuracy` and a custom call's layouts.
///
/// Signatures change to match: a tuple becomes its members, a token is left out, and a quantized tensor becomes its
/// stored integers. From then on, the order of ops is the order of their effects.
pub fn to_core(module: &mut Module) -> Result<()> {
    let (mut needs_flattening, mut has_quantized) = (false, false);
    let bodies: Vec<_> = module.functions().iter().map(|function| function.body).collect();
    let mut note = |values: &[ValueId]| {
        for ty in values.iter().map(|&value| module.ty(value)) {
            needs_flattening |= matches!(ty.kind(), TypeKind::Token | TypeKind::Tuple(_));
            has_quantized |= holds_quantized(ty);
        }
    };
    let (mut has_dissolving_op, mut has_precision, mut calls) = (false, false, Vec::new());
    for &body in &bodies {
        note(&module[body].arguments);
        module.walk(body, &mut |op| {
            note(&module[op].results);
            has_dissolving_op |= flatten::dissolves(module, op);
            has_precision |= states_precision(&module[op]);
            if matches!(module[op].kind, OpKind::CustomCall(_)) {
                calls.push(op);
            }
        });
    }
    calls.into_iter().try_for_each(|call| custom_calls::require_usual_form(module, call))?;
    if needs_flattening || has_dissolving_op {
        flatten::flatten(module);
        verify_after("to_core: flatten", module)?;
    }
    if has_quantized {
        quantized::lower(module)?;
        verify_after("to_core: quantized types", module)?;
    }
    if has_precision {
        bodies.into_iter().try_for_each(|body| spell_out_precision(module, body))?;
        verify_after("to_core: precision", module)?;
    }
    Ok(())
}

fn holds_quantized(ty: &Type) -> bool {
    match ty.kind() {
        TypeKind::Tensor(tensor) => matches!(tensor.scalar, Scalar::Quantized(_)),
        TypeKind::Tuple(members) => members.iter().any(holds_quantized),
        TypeKind::Token | TypeKind::Scalar(_) | TypeKind::Opaque(_) => false,
    }
}

/// Whether an op asks for a precision that an engine would not give it as it stands.
pub(crate) fn states_precision(op: &Op) -> bool {
    match &op.kind {
        OpKind::DotGeneral(dot) => dot.algorithm.is_some(),
        OpKind::Unary(_) => op.attributes.get(accuracy::ATTRIBUTE).is_some(),
        _ => false,
    }
}

fn spell_out_precision(module: &mut Module, region: RegionId) -> Result<()> {
    let mut ops = Vec::new();
    for id in std::mem::take(&mut module[region].ops) {
        module[id].regions.clone().into_iter().try_for_each(|inner| spell_out_precision(module, inner))?;
        if !states_precision(&module[id]) {
            ops.push(id);
            continue;
        }
        let op = module[id].clone();
        let mut builder = Builder::new(module, op.location);
        let value = match &op.kind {
            OpKind::DotGeneral(dot) => algorithm::product(&mut builder, &op, dot),
            _ => accuracy::function(&mut builder, &op),
        };
        let written = builder.ops;
        let value = value.map_err(|error| error.at(module.place(id)))?;
        // The old result moves to the op that now makes it, so that its users need no change.
        module.set_results(module.producer(value).expect("a new op made it"), &op.results);
        written.iter().for_each(|&new| module[new].mark = op.mark);
        ops.extend(written);
    }
    module[region].ops = ops;
    Ok(())
}
