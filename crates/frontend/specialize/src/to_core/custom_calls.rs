//! Refuses a built-in custom call whose attributes ask for something other than what tandem computes for it.

use tandem_ir::{Attribute, Diagnostic, Module, OpId, OpKind, Result, ValueId};

pub(super) fn require_usual_form(module: &Module, id: OpId) -> Result<()> {
    let op = &module[id];
    let OpKind::CustomCall(call) = &op.kind else { return Ok(()) };
    let refuse = |what: String, help: &str| {
        Err(Diagnostic::unsupported(format!("tandem cannot run @{} with {what}", call.target))
            .at(module.place(id))
            .help(help))
    };
    // LAPACK takes memory for columns whatever the layout, so under another it would work on the transpose. A host
    // function gets arrays and not memory, so its layouts change nothing.
    if call.target.starts_with("lapack_") {
        let rank = |value: &ValueId| module.ty(*value).dims().map_or(0, <[_]>::len);
        let rank_of_matrices = op.operands.iter().map(rank).max().unwrap_or(0);
        for name in ["operand_layouts", "result_layouts"] {
            let layouts = op.attributes.get(name).and_then(Attribute::as_array).unwrap_or_default();
            if !layouts.iter().all(|layout| suits_lapack(layout, rank_of_matrices)) {
                return refuse(format!("these `{name}`"), "lay each matrix out by columns, as JAX does");
            }
        }
    }
    if matches!(&*call.target, "TopK" | "mhlo.topk") {
        let settings = ["mhlo.attributes", "mhlo.backend_config"].map(|name| op.attributes.get(name));
        let mut settings =
            settings.into_iter().flatten().chain(&call.backend_config).filter_map(Attribute::as_dictionary);
        if settings.any(|settings| settings.get("largest").and_then(Attribute::as_bool) == Some(false)) {
            return refuse("`largest = false`".into(), "take the top k of the negated values");
        }
    }
    Ok(())
}

/// A layout lists the dimensions from the one that varies fastest.
fn suits_lapack(layout: &Attribute, rank_of_matrices: usize) -> bool {
    let Attribute::Dense(layout) = layout else { return false };
    let Some(rank) = layout.ty.count().filter(|&rank| rank <= tandem_ir::limits::RANK) else { return false };
    let mut expected: Vec<_> = (0..rank).rev().collect();
    if rank == rank_of_matrices && rank >= 2 {
        expected.swap(0, 1);
    }
    let found = layout.expanded();
    found.element().is_integer() && (0..rank).all(|at| found.integer(at) == expected[at] as i128)
}
