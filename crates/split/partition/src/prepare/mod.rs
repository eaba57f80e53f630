//! Brings each cluster into the form that placement reads, without changing what it computes.

mod aliases;
mod constants;
mod divisors;
mod inline;
mod invariants;
mod prune;

use rustc_hash::{FxHashMap, FxHashSet};
use tandem_ir::{Diagnostic, EntitySet, Module, OpId, OpKind, RegionId, Result, Side, Symbol, ValueId, limits};

use self::aliases::Aliases;
use crate::contents::{Survey, for_each_function};
use crate::flow::Nest;

pub struct Prepared {
    /// Each captures nothing: what it reads are its operands, and its region's arguments. Its ops carry the marks of
    /// the calls and control flow around them.
    pub clusters: Vec<OpId>,
    pub nest: Nest,
    /// Integer divisions by a constant that holds no 0 and no -1.
    pub safe_divisions: EntitySet<OpId>,
}

pub fn prepare(module: &mut Module, survey: &mut Survey) -> Result<Prepared> {
    let clusters = find_clusters(module)?;
    let mut size = 0usize;
    let mut mixed = Vec::new();
    for &cluster in &clusters {
        let contents = survey.inside(module, cluster)?;
        mixed.push(contents.departs_from(Side::Device) || contents.has_cluster);
        size = size.saturating_add(if mixed[mixed.len() - 1] { contents.size } else { 0 });
        if size > limits::INLINED_OPS {
            let message = format!("the program has more than {} ops once its calls are inlined", limits::INLINED_OPS);
            return Err(Diagnostic::limit(message).at(module.place(cluster)).help("write repeated calls as a loop"));
        }
    }

    let (mut aliases, mut inside) = (Aliases::default(), EntitySet::new());
    let uses = count_uses(module)?;
    for (&cluster, mixed) in clusters.iter().zip(mixed) {
        let captured = isolate(module, cluster, &mut inside, &mut aliases);
        inline::inline(module, cluster, mixed, &uses, survey, &mut aliases)?;
        captured.into_iter().for_each(|value| aliases.forget(value));
    }
    let (mut copies, mut safe_divisions) = (Aliases::default(), EntitySet::new());
    for &cluster in &clusters {
        let body = module[cluster].regions[0];
        invariants::forward(module, body, &mut aliases, &mut copies);
        constants::fold(module, body, &mut aliases, &mut safe_divisions);
    }
    let nest = Nest::new(module, &clusters);
    prune::prune(module, &clusters, &nest, survey)?;
    Ok(Prepared { clusters, nest, safe_divisions })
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

fn count_uses(module: &Module) -> Result<FxHashMap<Symbol, usize>> {
    let mut uses = FxHashMap::from_iter([(module.entry()?.name.clone(), 1)]);
    if module.functions().len() > 1 {
        for op in module.all_ops() {
            for_each_function(module, op, &mut |name| *uses.entry(name.clone()).or_default() += 1);
        }
    }
    Ok(uses)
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
