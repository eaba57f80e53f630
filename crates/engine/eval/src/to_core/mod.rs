//! Rewrites a module so that every value at run time is a plain tensor.

mod flatten;
mod quantized;

use tandem_ir::{Module, Result, Scalar, Type, TypeKind, ValueId};

/// Lowers away quantized types, tuples, tokens, async ops and the annotations that are identities.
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
    let mut has_dissolving_op = false;
    for &body in &bodies {
        note(&module[body].arguments);
        module.walk(body, &mut |op| {
            note(&module[op].results);
            has_dissolving_op |= flatten::dissolves(module, op);
        });
    }
    if needs_flattening || has_dissolving_op {
        flatten::flatten(module);
    }
    if has_quantized {
        quantized::lower(module)?;
    }
    Ok(())
}

fn holds_quantized(ty: &Type) -> bool {
    match ty.kind() {
        TypeKind::Tensor(tensor) => matches!(tensor.scalar, Scalar::Quantized(_)),
        TypeKind::Tuple(members) => members.iter().any(holds_quantized),
        _ => false,
    }
}
