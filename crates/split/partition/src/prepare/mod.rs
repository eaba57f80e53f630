//! Brings each cluster into the form that placement reads, without changing what it computes.

mod constants;
mod divisors;
mod inline;
mod invariants;
mod memory;
mod pieces;
mod prefetch;

use rustc_hash::FxHashSet;
use tandem_ir::{Aliases, EntitySet, Module, OpId, OpKind, RegionId, Result, Side, Symbol, ValueId, verify_after};

pub use self::memory::destination;
use crate::contents::{Survey, for_each_function};
use crate::flow::{Flow, Nest};
use crate::{Options, Sides};

pub struct Prepared {
    /// Each captures nothing: what it reads are its operands, and its region's arguments. Its ops carry the marks of
    /// the calls and control flow around them.
    pub clusters: Vec<OpId>,
    pub nest: Nest,
    /// Integer divisions by a constant that holds no 0 and no -1.
    pub safe_divisions: EntitySet<OpId>,
    /// The values that the program keeps in the host's memory.
    pub resident: EntitySet<ValueId>,
}

pub fn prepare(module: &mut Module, survey: &mut Survey, options: &Options) -> Result<Prepared> {
    let clusters = find_clusters(module)?;
    let contents = clusters.iter().map(|&cluster| survey.inside(module, cluster)).collect::<Result<Vec<_>>>()?;

    let (mut aliases, mut inside) = (Aliases::default(), EntitySet::new());
    let mut calls = inline::Calls::new(module)?;
    for (&cluster, contents) in clusters.iter().zip(&contents) {
        let captured = isolate(module, cluster, &mut inside, &mut aliases);
        let body = module[cluster].regions[0];
        if contents.departs_from(Side::Device) || contents.has_cluster {
            module.inline(body, &mut aliases, |module, op, is_copy| calls.choose(module, op, is_copy, survey))?;
        } else {
            aliases.apply(module, body);
        }
        captured.into_iter().for_each(|value| aliases.forget(value));
    }
    calls.remove_emptied_functions(module);
    verify_after("partition: inline", module)?;

    let bodies: Vec<_> = clusters.iter().map(|&cluster| module[cluster].regions[0]).collect();
    let (mut copies, mut safe_divisions, mut resident) = (Aliases::default(), EntitySet::new(), EntitySet::new());
    for (&body, contents) in bodies.iter().zip(&contents) {
        invariants::forward(module, body, &mut aliases, &mut copies);
        constants::fold(module, body, &mut aliases, &mut safe_divisions);
        if contents.moves_to != Sides::NEITHER {
            memory::settle(module, body, &mut aliases, &mut resident);
        }
    }
    verify_after("partition: forward invariants", module)?;

    let mut nest = Nest::new(module, &clusters);
    prune(module, &bodies, survey)?;

    let mut changed = false;
    for (&body, contents) in bodies.iter().zip(&contents).filter(|_| options.optimize) {
        let uses_host_memory = contents.moves_to.has(Side::Host);
        if uses_host_memory {
            changed |= prefetch::prefetch(module, body, &resident, options.sizes);
        }
        if uses_host_memory || contents.marked.has(Side::Host) {
            changed |= pieces::cut(module, body, &resident, options.sizes.piece_bytes);
        }
    }
    if changed {
        verify_after("partition: prefetch and cut into pieces", module)?;
        nest = Nest::new(module, &clusters);
        prune(module, &bodies, survey)?;
    }
    Ok(Prepared { clusters, nest, safe_divisions, resident })
}

fn prune(module: &mut Module, bodies: &[RegionId], survey: &mut Survey) -> Result<()> {
    module.prune(bodies, |module, op| {
        // The pruner looks into control flow itself.
        Ok(Flow::of(module, op).is_none() && (module.traits(op).has_effect || survey.inside(module, op)?.has_effect))
    })?;
    verify_after("partition: prune", module)
}

/// The outermost clusters that the entry function reaches.
fn find_clusters(module: &Module) -> Result<Vec<OpId>> {
    fn visit(module: &Module, region: RegionId, clusters: &mut Vec<OpId>, named: &mut dyn FnMut(&Symbol)) {
        for &op in &module[region].ops {
            if matches!(module[op].kind, OpKind::Cluster { .. }) {
                clusters.push(op);
            } else {
                for_each_function(module, op, named);
                module[op].regions.iter().for_each(|&inner| visit(module, inner, clusters, named));
            }
        }
    }
    let mut pending = vec![module.entry()?.name.clone()];
    let mut seen: FxHashSet<Symbol> = pending.iter().cloned().collect();
    let mut clusters = Vec::new();
    while let Some(function) = pending.pop().and_then(|name| module.function(&name)) {
        visit(module, function.body, &mut clusters, &mut |name| {
            pending.extend(seen.insert(name.clone()).then(|| name.clone()));
        });
    }
    Ok(clusters)
}

/// Gives a cluster its own copy of each constant that it captures, and an argument for each other value.
/// Returns the captured values, which are aliased to those.
fn isolate(module: &mut Module, cluster: OpId, inside: &mut EntitySet<ValueId>, aliases: &mut Aliases) -> Vec<ValueId> {
    let body = module[cluster].regions[0];
    let mut captured = Vec::new();
    find_captures(module, body, inside, &mut captured);
    captured.sort_unstable();
    captured.dedup();
    let mut constants = Vec::new();
    for &outer in &captured {
        let inner = match module.producer(outer).filter(|_| module.constant(outer).is_some()) {
            Some(constant) => {
                let copy = module.copy_op(None, constant, &mut Default::default());
                constants.push(copy);
                module[copy].results[0]
            }
            None => {
                module[cluster].operands.push(outer);
                module.add_argument(body, module.ty(outer).clone())
            }
        };
        aliases.set(outer, inner);
    }
    module[body].ops.splice(..0, constants);
    captured
}

/// Like [`Module::captures`] for regions as large as a program. `inside` gathers the values that clusters define.
fn find_captures(module: &Module, region: RegionId, inside: &mut EntitySet<ValueId>, captured: &mut Vec<ValueId>) {
    module[region].arguments.iter().for_each(|&argument| _ = inside.insert(argument));
    for &op in &module[region].ops {
        captured.extend(module[op].operands.iter().filter(|&&operand| !inside.contains(operand)));
        module[op].regions.iter().for_each(|&inner| find_captures(module, inner, inside, captured));
        module[op].results.iter().for_each(|&result| _ = inside.insert(result));
    }
    captured.extend(module[region].results.iter().filter(|&&result| !inside.contains(result)));
}
