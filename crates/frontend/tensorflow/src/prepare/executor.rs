//! Replaces `tf_executor` graphs and islands by the ops inside them.
//!
//! Their text is in an order that respects every control edge, so the order of the ops is all that needs keeping.

use tandem_ir::{Diagnostic, Module, OpId, RegionId, Result, ValueId, ValueMap};

use crate::dialect::types;

pub const GRAPH: &str = "tf_executor.graph";
pub const ISLAND: &str = "tf_executor.island";

pub fn flatten(module: &mut Module, region: RegionId) -> Result<()> {
    if module[region].ops.iter().any(|&op| module[op].kind.name().starts_with("tf_executor.")) {
        let (mut ops, mut inner_values) = (Vec::new(), ValueMap::default());
        splice(module, region, &mut ops, &mut inner_values)?;
        module[region].ops = ops;
        module.rename(region, &inner_values);
    }
    for at in 0..module[region].ops.len() {
        let op = module[region].ops[at];
        for index in 0..module[op].regions.len() {
            flatten(module, module[op].regions[index])?;
        }
    }
    Ok(())
}

fn splice(module: &Module, region: RegionId, ops: &mut Vec<OpId>, inner_values: &mut ValueMap) -> Result<()> {
    for &op in &module[region].ops {
        match module[op].kind.name() {
            GRAPH | ISLAND => {
                let (body, outer, inner) = contents(module, op)?;
                splice(module, body, ops, inner_values)?;
                inner_values.bind(&outer, &inner_values.all(&inner));
            }
            "tf_executor.ControlTrigger" => {}
            name if name.starts_with("tf_executor.") => return Err(version_1_control_flow(module, op)),
            _ => ops.push(op),
        }
    }
    Ok(())
}

/// The region of a graph or island, the tensors that the op gives, and those inside that they stand for.
pub fn contents(module: &Module, op: OpId) -> Result<(RegionId, Vec<ValueId>, Vec<ValueId>)> {
    if let [body] = module[op].regions[..] {
        let (outer, inner) = (tensors(module, &module[op].results), tensors(module, &module[body].results));
        if outer.len() == inner.len() {
            return Ok((body, outer, inner));
        }
    }
    Err(Diagnostic::invalid(format!("`{}` needs one region that yields each of its results", module[op].kind.name()))
        .at(module.place(op))
        .help("export the graph again, and pass the text unchanged"))
}

pub fn tensors(module: &Module, values: &[ValueId]) -> Vec<ValueId> {
    values.iter().copied().filter(|&value| !types::is_control(module.ty(value))).collect()
}

fn version_1_control_flow(module: &Module, op: OpId) -> Diagnostic {
    Diagnostic::unsupported(format!("`{}` belongs to version 1 control flow", module[op].kind.name()))
        .at(module.place(op))
        .help("call tf.compat.v1.enable_control_flow_v2() before building the graph")
}
