//! Finds the code that a chip runs, and inlines its calls as the chip's compiler would.

use rustc_hash::FxHashSet;
use tandem_ir::{Aliases, Inlining, Module, OpId, OpKind, RegionId, Result, Side, Split, Symbol};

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
    // A nested cluster is part of the program around it.
    let mut nested = FxHashSet::default();
    for program in programs.iter().filter(|program| program.half == Side::Host) {
        split.host.walk(program.region, &mut |op| nested.extend(split.host[op].regions.first().copied()));
    }
    programs.retain(|program| program.half == Side::Device || !nested.contains(&program.region));
    keep_reachable(&mut split.device, launched.into_iter().collect());
    split.verify_after("tpu: inline")?;
    Ok(programs)
}

pub(crate) fn callee_body(module: &Module, op: OpId) -> Option<RegionId> {
    Some(module.function(module[op].kind.callee()?)?.body)
}

/// How many devices run the region of an op at once.
pub fn replicas(module: &Module, op: OpId) -> u64 {
    match &module[op].kind {
        OpKind::Replicate { replicas } => *replicas as u64,
        OpKind::ManualComputation(manual) => module.mesh_of(manual).map_or(1, |mesh| mesh.devices() as u64),
        _ => 1,
    }
}

fn inline(module: &mut Module, region: RegionId) -> Result<()> {
    module.inlined_size(region)?;
    module.inline(region, &mut Aliases::default(), |module, op, _| {
        Ok(callee_body(module, op).map_or(Inlining::Enter, Inlining::Copy))
    })
}

fn keep_reachable(module: &mut Module, mut pending: Vec<Symbol>) {
    let mut reached = FxHashSet::default();
    while let Some(name) = pending.pop() {
        let Some(function) = module.function(&name).filter(|_| reached.insert(name.clone())) else { continue };
        module.walk(function.body, &mut |op| pending.extend(module[op].kind.functions().cloned()));
    }
    module.retain_functions(|function| reached.contains(&function.name));
}
