//! Removes each quantize that only undoes a dequantize.
//!
//! The converter keeps the state of a loop and the results of a branch in floats, so such pairs meet across control flow:
//!
//! ```text
//! x = dequantize(q)                               while ...:
//! while ...:                                =>        q = layer(q)
//!     x = dequantize(layer(quantize(x)))          x = dequantize(q)
//! ```

use tandem_ir::{Aliases, Module, OpId, OpKind, Quantization, RegionId, ValueId, ValueMap};

/// A value that a dequantize gives.
struct Dequantized<'m> {
    op: OpId,
    integers: ValueId,
    quantization: &'m Quantization,
}

fn dequantized(module: &Module, value: ValueId) -> Option<Dequantized<'_>> {
    let op = module.producer(value).filter(|&op| module[op].kind.name() == "tfl.dequantize")?;
    let (&[integers], [_]) = (&module[op].operands[..], &module[op].results[..]) else { return None };
    Some(Dequantized { op, integers, quantization: module[op].attributes.quantization(0)? })
}

/// If all these values are dequantized alike: one of those ops, and the integers behind each.
fn dequantized_alike(module: &Module, values: impl IntoIterator<Item = ValueId>) -> Option<(OpId, Vec<ValueId>)> {
    let all: Vec<_> = values.into_iter().map(|value| dequantized(module, value)).collect::<Option<_>>()?;
    let first = all.first()?;
    let is_alike = |other: &Dequantized| {
        other.quantization == first.quantization && module.ty(other.integers) == module.ty(first.integers)
    };
    all.iter().all(is_alike).then(|| (first.op, all.iter().map(|each| each.integers).collect()))
}

pub(super) fn region(module: &mut Module, id: RegionId, aliases: &mut Aliases) {
    let mut ops = Vec::new();
    for op in std::mem::take(&mut module[id].ops) {
        aliases.rename(&mut module[op].operands);
        if let Some(integers) = undone(module, op) {
            aliases.set(module[op].results[0], integers);
            continue;
        }
        ops.push(op);
        regions(module, op, aliases);
        let (before, results) = (ops.len(), 0..module[op].results.len());
        match module[op].kind {
            OpKind::If | OpKind::Case => ops.extend(results.filter_map(|at| yield_integers(module, op, at))),
            OpKind::While => {
                ops.extend(results.filter_map(|at| carry_integers(module, op, at)));
                // Its regions now start with dequantizes, which may be undone in turn.
                if ops.len() > before {
                    regions(module, op, aliases);
                }
            }
            _ => {}
        }
    }
    module[id].ops = ops;
    aliases.rename(&mut module[id].results);
}

fn regions(module: &mut Module, op: OpId, aliases: &mut Aliases) {
    module[op].regions.clone().into_iter().for_each(|inner| region(module, inner, aliases));
}

/// The integers that a quantize gives back.
fn undone(module: &Module, op: OpId) -> Option<ValueId> {
    let op = Some(&module[op]).filter(|op| op.kind.name() == "tfl.quantize")?;
    let (&[floats], &[result]) = (&op.operands[..], &op.results[..]) else { return None };
    let before = dequantized(module, floats)?;
    let is_same =
        op.attributes.quantization(1)? == before.quantization && module.ty(result) == module.ty(before.integers);
    is_same.then_some(before.integers)
}

/// A copy of a dequantize that defines `floats`, which something else defined before, from `integers`.
fn redefine(module: &mut Module, like: OpId, integers: ValueId, floats: ValueId) -> OpId {
    let copy = module.copy_op(None, like, &mut ValueMap::default());
    module[copy].operands[0] = integers;
    module.set_results(copy, &[floats]);
    copy
}

/// Makes a result of an op the integers, and gives the dequantize that is to follow the op.
fn dequantize_after(module: &mut Module, op: OpId, at: usize, like: OpId) -> OpId {
    let (mut results, ty) = (module[op].results.clone(), module.ty(module[like].operands[0]).clone());
    let integers = module.add_result(op, ty);
    let floats = std::mem::replace(&mut results[at], integers);
    module.set_results(op, &results);
    redefine(module, like, integers, floats)
}

/// For loop state whose first and next values are dequantized alike.
fn carry_integers(module: &mut Module, op: OpId, at: usize) -> Option<OpId> {
    let body = module[op].regions[1];
    let (like, integers) = dequantized_alike(module, [module[op].operands[at], module[body].results[at]])?;
    (module[op].operands[at], module[body].results[at]) = (integers[0], integers[1]);
    for inner in module[op].regions.clone() {
        let mut arguments = module[inner].arguments.clone();
        let carried = module.add_argument(inner, module.ty(integers[0]).clone());
        let floats = std::mem::replace(&mut arguments[at], carried);
        module.set_arguments(inner, arguments);
        let dequantize = redefine(module, like, carried, floats);
        module[inner].ops.insert(0, dequantize);
    }
    Some(dequantize_after(module, op, at, like))
}

/// For a result of a branch that every arm dequantizes alike.
fn yield_integers(module: &mut Module, op: OpId, at: usize) -> Option<OpId> {
    let arms = module[op].regions.clone();
    let (like, integers) = dequantized_alike(module, arms.iter().map(|&arm| module[arm].results[at]))?;
    arms.into_iter().zip(integers).for_each(|(arm, integers)| module[arm].results[at] = integers);
    Some(dequantize_after(module, op, at, like))
}
