//! Finds the code that a chip runs, and inlines its calls as the chip's compiler would.

use rustc_hash::{FxHashMap, FxHashSet};
use tandem_ir::{Diagnostic, Module, OpId, OpKind, RegionId, Result, Side, Split, Symbol, ValueMap, limits};

/// One device program: a launched function, or a cluster that was not split.
pub(crate) struct Program {
    /// The half that holds it.
    pub half: Side,
    pub region: RegionId,
    /// For each argument, whether a result may take over its memory.
    pub donated: Vec<bool>,
}

impl Program {
    pub(crate) fn module<'s>(&self, split: &'s mut Split) -> &'s mut Module {
        match self.half {
            Side::Host => &mut split.host,
            Side::Device => &mut split.device,
        }
    }
}

/// The device programs of a split, each now without calls.
pub(crate) fn programs(split: &mut Split) -> Result<Vec<Program>> {
    let (mut programs, mut launched) = (Vec::new(), FxHashSet::default());
    for op in split.host.all_ops() {
        match &split.host[op].kind {
            OpKind::Launch { function } if launched.insert(function.clone()) => {
                programs.extend(split.device.function(function).map(|function| {
                    let donated = (function.argument_attributes.iter())
                        .map(|it| it.get("tf.aliasing_output").or(it.get("jax.buffer_donor")).is_some());
                    Program { half: Side::Device, region: function.body, donated: donated.collect() }
                }));
            }
            OpKind::Cluster { .. } => {
                programs.push(Program { half: Side::Host, region: split.host[op].regions[0], donated: Vec::new() });
            }
            _ => {}
        }
    }
    for program in &programs {
        inline(program.module(split), program.region)?;
    }
    // Inlining has copied the nested clusters, which are part of the program around them.
    let mut nested = FxHashSet::default();
    for program in programs.iter().filter(|program| program.half == Side::Host) {
        split.host.walk(program.region, &mut |op| nested.extend(split.host[op].regions.first().copied()));
    }
    programs.retain(|program| program.half == Side::Device || !nested.contains(&program.region));
    keep_reachable(&mut split.device, launched.into_iter().collect());
    Ok(programs)
}

pub(crate) fn callee_body(module: &Module, op: OpId) -> Option<RegionId> {
    Some(module.function(module[op].kind.callee()?)?.body)
}

/// How many devices run the region of an op at once.
pub fn replicas(module: &Module, op: OpId) -> u64 {
    match &module[op].kind {
        OpKind::Replicate { replicas } => *replicas as u64,
        OpKind::ManualComputation(manual) => {
            let axes = module.globals.iter().find_map(|&global| match &module[global].kind {
                OpKind::Mesh(mesh) if manual.mesh().is_none_or(|name| *name == mesh.name) => Some(&mesh.axes),
                _ => None,
            });
            axes.into_iter().flatten().fold(1, |count: u64, (_, size)| count.saturating_mul(*size as u64))
        }
        _ => 1,
    }
}

fn inline(module: &mut Module, region: RegionId) -> Result<()> {
    let mut sizes = FxHashMap::default();
    if inlined_size(module, region, &mut sizes) > limits::INLINED_OPS {
        let message = format!("with its calls inlined, the device program has over {} ops", limits::INLINED_OPS);
        return Err(Diagnostic::limit(message).help("use a loop in place of repeated calls, or `--backend cpu`"));
    }
    if !sizes.is_empty() {
        let (mut ops, mut map) = (Vec::new(), ValueMap::default());
        copy_ops(module, region, None, &mut map, &mut ops);
        module[region].results = map.all(&module[region].results).into_vec();
        module[region].ops = ops;
    }
    Ok(())
}

fn inlined_size(module: &Module, region: RegionId, of_callees: &mut FxHashMap<RegionId, usize>) -> usize {
    let mut size = 0usize;
    module.walk(region, &mut |op| {
        let inside = callee_body(module, op).map_or(0, |body| {
            let known = of_callees.get(&body).copied().unwrap_or_else(|| inlined_size(module, body, of_callees));
            *of_callees.entry(body).or_insert(known)
        });
        size = size.saturating_add(inside).saturating_add(1);
    });
    size
}

fn copy_ops(module: &mut Module, region: RegionId, mark: Option<Side>, map: &mut ValueMap, ops: &mut Vec<OpId>) {
    for id in module[region].ops.clone() {
        let op = module[id].clone();
        let (mark, operands) = (op.mark.or(mark), map.all(&op.operands));
        if let Some(body) = callee_body(module, id) {
            map.bind(&module[body].arguments, &operands);
            copy_ops(module, body, mark, map, ops);
            map.bind(&op.results, &map.all(&module[body].results));
            continue;
        }
        let regions: Vec<_> = op.regions.iter().map(|&inner| copy_region(module, inner, mark, map)).collect();
        let copy = module.new_op(op.kind, &operands, module.types(&op.results), &regions, op.location);
        (module[copy].attributes, module[copy].mark) = (op.attributes, mark);
        map.bind(&op.results, &module[copy].results);
        ops.push(copy);
    }
}

fn copy_region(module: &mut Module, region: RegionId, mark: Option<Side>, map: &mut ValueMap) -> RegionId {
    let (copy, mut ops) = (module.new_region(module.types(&module[region].arguments)), Vec::new());
    map.bind(&module[region].arguments, &module[copy].arguments);
    copy_ops(module, region, mark, map, &mut ops);
    (module[copy].ops, module[copy].results) = (ops, map.all(&module[region].results).into_vec());
    (module[copy].terminator, module[copy].location) = (module[region].terminator.clone(), module[region].location);
    copy
}

fn keep_reachable(module: &mut Module, mut pending: Vec<Symbol>) {
    let mut reached = FxHashSet::default();
    while let Some(name) = pending.pop() {
        let Some(function) = module.function(&name).filter(|_| reached.insert(name.clone())) else { continue };
        module.walk(function.body, &mut |op| match &module[op].kind {
            OpKind::CustomCall(call) => pending.extend(call.called_computations.iter().cloned()),
            other => pending.extend(other.callee().cloned()),
        });
    }
    module.retain_functions(|function| reached.contains(&function.name));
}
