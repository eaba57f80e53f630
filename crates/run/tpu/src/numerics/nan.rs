//! Stopping a run at the first op that gives a NaN.

use tandem_ir::{Diagnostic, ElementType, Exactness, Module, OpId, OpKind, RegionId, Tensor, ValueId};

use super::{observer, real_parts};

/// Has every op of a module of core ops fail if a result of it holds a NaN.
pub fn check_nan(module: &mut Module) {
    let named: Vec<_> = (module.all_ops().into_iter())
        .filter_map(|op| if let OpKind::CustomCall(call) = &module[op].kind { Some(call) } else { None })
        .flat_map(|call| call.called_computations.clone())
        .collect();
    let programs = module.functions().iter().filter(|function| !named.contains(&function.name));
    for body in programs.map(|function| function.body).collect::<Vec<_>>() {
        instrument(module, body);
    }
}

fn instrument(module: &mut Module, region: RegionId) {
    let mut ops = Vec::new();
    for op in module[region].ops.clone() {
        ops.push(op);
        if module[op].kind.is_control_flow() {
            module[op].regions.clone().into_iter().for_each(|inner| instrument(module, inner));
        } else {
            ops.extend(check(module, op));
        }
    }
    module[region].ops = ops;
}

fn check(module: &mut Module, id: OpId) -> Option<OpId> {
    use OpKind as K;
    let op = &module[id];
    // A NaN that is written in the program counts only once it is computed with or selected, so moving one is no fault.
    let only_moves = matches!(module.traits(id).exactness, Exactness::Movement | Exactness::Identity);
    let passes_on =
        (only_moves && op.kind != K::Select) || matches!(op.kind, K::Recv { .. } | K::Join | K::OptimizationBarrier);
    let converts = op.kind == K::Convert;
    let floats = |values: &[ValueId]| -> Vec<ValueId> {
        values.iter().copied().filter(|&it| module.ty(it).element().is_some_and(|it| it.real().is_float())).collect()
    };
    let (results, operands) = (floats(&op.results), floats(&op.operands));
    if passes_on || op.kind.callee().is_some() || results.is_empty() {
        return None;
    }
    let (name, made) = (op.kind.name().to_owned(), results.len());
    let (source, location) = (module.source.clone(), op.location);
    let kind = observer("tandem.check_nan", move |tensors| {
        let Some((result, at)) = tensors[..made].iter().find_map(|it| Some((it, first_nan(it)?))) else {
            return Ok(());
        };
        let error = Diagnostic::failed(format!("`{name}` gave a NaN{}", index_text(result.shape(), at)));
        let error = error.at(source.place(location));
        let (operands, lines_up) = (&tensors[made..], |it: &Tensor| it.shape() == result.shape());
        let was_there = operands.iter().any(|operand| first_nan(operand).is_some());
        if was_there && converts {
            return Ok(());
        }
        Err(if was_there {
            error.note("an operand held a NaN already, from an input or a constant")
        } else if !operands.is_empty() && operands.iter().all(lines_up) {
            let values: Vec<_> = operands.iter().map(|operand| format!("{:?}", operand.number(at))).collect();
            error.note(format!("its operands there are {}", values.join(", ")))
        } else {
            error
        })
    });
    Some(module.new_op(kind, &[results, operands].concat(), [], &[], location))
}

fn first_nan(tensor: &Tensor) -> Option<usize> {
    let parts = real_parts(tensor);
    let at = match parts.element() {
        ElementType::F32 => parts.values::<f32>().iter().position(|it| it.is_nan()),
        _ => (0..parts.len()).position(|at| parts.number(at).is_nan()),
    };
    Some(at? / (parts.len() / tensor.len()))
}

fn index_text(shape: &[usize], mut at: usize) -> String {
    let mut index = vec![0; shape.len()];
    for (coordinate, size) in index.iter_mut().zip(shape).rev() {
        (*coordinate, at) = (at % size, at / size);
    }
    if shape.is_empty() { String::new() } else { format!(" at index {index:?}") }
}
