//! Takes every token out of a module.

use std::sync::Arc;

use tandem_ir::{
    Attributes, Builder, Diagnostic, Function, Module, OpId, OpKind, RegionId, Result, Type, TypeKind, ValueId,
};

use super::{Gap, Gaps};

pub fn remove(module: &mut Module) -> Result<()> {
    let entry = module.entry()?.name.clone();
    for mut function in module.functions().to_vec() {
        let gaps = signature(module, &mut function);
        if function.name == entry {
            gaps.record(&mut function.attributes);
        }
        region(module, function.body)?;
        module.add_function(function);
    }
    Ok(())
}

fn signature(module: &Module, function: &mut Function) -> Gaps {
    let arguments = module.types(&module[function.body].arguments);
    let gaps = Gaps {
        inputs: gaps(arguments.iter(), &function.argument_attributes),
        outputs: gaps(function.result_types.iter(), &function.result_attributes),
    };
    close(&mut function.argument_attributes, &gaps.inputs);
    close(&mut function.result_attributes, &gaps.outputs);
    close(&mut function.result_types, &gaps.outputs);
    gaps
}

fn gaps<'a>(types: impl Iterator<Item = &'a Type>, attributes: &[Attributes]) -> Vec<Gap> {
    let tokens = types.enumerate().filter(|(_, ty)| ty.is_token());
    tokens.map(|(at, _)| (at, attributes.get(at).cloned().unwrap_or_default())).collect()
}

/// Removes the items at the gaps.
fn close<T>(items: &mut Vec<T>, gaps: &[Gap]) {
    let (mut gaps, mut positions) = (gaps.iter().peekable(), 0..);
    items.retain(|_| {
        let at = positions.next();
        gaps.next_if(|gap| Some(gap.0) == at).is_none()
    });
}

fn tensors(module: &Module, values: &[ValueId]) -> Vec<ValueId> {
    values.iter().copied().filter(|&value| !module.ty(value).is_token()).collect()
}

fn region(module: &mut Module, id: RegionId) -> Result<()> {
    module.set_arguments(id, tensors(module, &module[id].arguments));
    module[id].results = tensors(module, &module[id].results);
    let mut ops = Vec::with_capacity(module[id].ops.len());
    for op in std::mem::take(&mut module[id].ops) {
        if !matches!(module[op].kind, OpKind::CreateToken | OpKind::AfterAll) {
            module[op].regions.clone().into_iter().try_for_each(|inner| region(module, inner))?;
            strip(module, op, &mut ops)?;
            ops.push(op);
        }
    }
    module[id].ops = ops;
    Ok(())
}

fn strip(module: &mut Module, op: OpId, before: &mut Vec<OpId>) -> Result<()> {
    let mut values = module[op].operands.iter().chain(&module[op].results);
    if !values.clone().any(|&value| holds_token(module.ty(value))) {
        return Ok(());
    }
    if values.any(|&value| !module.ty(value).is_token() && holds_token(module.ty(value))) {
        return Err(Diagnostic::unsupported("a token inside a tuple cannot be followed")
            .at(module.place(op))
            .help("pass the token as a value of its own"));
    }
    let find = |values: &[ValueId]| gaps(values.iter().map(|&value| module.ty(value)), &[]);
    let gaps = Gaps { inputs: find(&module[op].operands), outputs: find(&module[op].results) };
    module[op].operands = tensors(module, &module[op].operands).into();
    module.set_results(op, &tensors(module, &module[op].results));
    match &mut module[op].kind {
        OpKind::ManualComputation(manual) => {
            let (mesh, manual) = (manual.mesh().cloned(), Arc::make_mut(manual));
            close(&mut manual.in_shardings, &gaps.inputs);
            close(&mut manual.out_shardings, &gaps.outputs);
            let location = module[op].location;
            let mut builder = Builder::new(module, location);
            mesh.iter().for_each(|mesh| builder.name_mesh(op, mesh));
            before.append(&mut builder.ops);
        }
        OpKind::While | OpKind::If | OpKind::Case | OpKind::OptimizationBarrier => {}
        OpKind::Call { .. } | OpKind::Composite(_) => {}
        kind => {
            // Its token was all that kept it alive and in order.
            if let OpKind::CustomCall(call) = kind {
                Arc::make_mut(call).has_side_effect = true;
            }
            gaps.record(&mut module[op].attributes);
        }
    }
    Ok(())
}

fn holds_token(ty: &Type) -> bool {
    match ty.kind() {
        TypeKind::Tuple(members) => members.iter().any(holds_token),
        _ => ty.is_token(),
    }
}
