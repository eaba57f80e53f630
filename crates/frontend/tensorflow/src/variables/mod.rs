//! Lifts variables out of clusters: one read before, plain values and loop state inside, one write after.
//!
//! A variable stays a resource, and so keeps its ops on the host, if all of them are marked for the host, or one has no
//! equal on plain values, or it changes its shape, or a loop's condition writes it.
//! Stacks that a cluster makes become tensor lists.

mod access;
mod formula;
mod threading;
mod writer;

use rustc_hash::FxHashMap;
use tandem_ir::{Definition, EntityRef, Module, OpId, OpKind, RegionId, Result, Type, ValueId};

use crate::dialect::types;
use access::Access;
pub use access::only_reads;
use threading::Lifted;

pub fn lift(module: &mut Module) -> Result<()> {
    let body = module.entry()?.body;
    if (0..module.value_count()).any(|at| types::is_resource(module.ty(ValueId::new(at)))) {
        outside_clusters(module, body, None);
    }
    Ok(())
}

/// The reads and writes that belong around a `Replicate`, for variables that all its replicas share.
struct Shared {
    replicate: OpId,
    replicas: usize,
    before: Vec<OpId>,
    after: Vec<OpId>,
}

fn outside_clusters(module: &mut Module, region: RegionId, mut shared: Option<&mut Shared>) {
    let mut ops = Vec::with_capacity(module[region].ops.len());
    for op in std::mem::take(&mut module[region].ops) {
        let (before, after) = match module[op].kind {
            OpKind::Cluster { .. } => around_cluster(module, op, shared.as_deref_mut()),
            OpKind::Replicate { replicas } => {
                let mut shared = Shared { replicate: op, replicas, before: Vec::new(), after: Vec::new() };
                outside_clusters(module, module[op].regions[0], Some(&mut shared));
                (shared.before, shared.after)
            }
            _ => {
                module[op].regions.clone().into_iter().for_each(|inner| outside_clusters(module, inner, None));
                (Vec::new(), Vec::new())
            }
        };
        ops.extend(before.into_iter().chain([op]).chain(after));
    }
    module[region].ops = ops;
}

/// Gives the reads and the writes. Of a variable that replicas share, the first replica's value is kept.
fn around_cluster(module: &mut Module, cluster: OpId, mut shared: Option<&mut Shared>) -> (Vec<OpId>, Vec<OpId>) {
    let (body, location) = (module[cluster].regions[0], module[cluster].location);
    let variables = liftable(module, body);
    let (mut before, mut after) = (Vec::new(), Vec::new());
    if variables.is_empty() {
        return (before, after);
    }
    for Lifted { handle, read, last } in threading::thread(module, body, variables) {
        let is_own = |shared: &Shared| matches!(module[handle].definition, Definition::Argument(region, _) if region == module[shared.replicate].regions[0]);
        let mut shared = shared.as_deref_mut().filter(|shared| !is_own(shared));
        shared.as_mut().map_or(&mut before, |shared| &mut shared.before).extend(read);
        let Some(last) = last else { continue };
        let ty = module.ty(last).clone();
        module[body].results.push(last);
        let mut value = module.add_result(cluster, ty.clone());
        if let Some(shared) = &shared {
            let replica = module[shared.replicate].regions[0];
            module[replica].results.push(value);
            let each: Vec<_> = (0..shared.replicas).map(|_| module.add_result(shared.replicate, ty.clone())).collect();
            value = each[0];
        }
        let write = writer::on_resource(module, "tf.AssignVariableOp", &[handle, value], None, location);
        shared.map_or(&mut after, |shared| &mut shared.after).push(write);
    }
    (before, after)
}

#[derive(Default)]
struct Survey {
    content: Option<Type>,
    /// The types that it is read as, or assigned.
    stated: Vec<Type>,
    is_used_on_device: bool,
    is_made_here: bool,
    /// Whether something needs it to stay a resource.
    is_pinned: bool,
}

/// The resources of a cluster that can become values, with the type of each.
fn liftable(module: &Module, body: RegionId) -> FxHashMap<ValueId, Type> {
    let (mut surveys, mut partners) = (FxHashMap::default(), Vec::new());
    survey(module, body, Standing::Free, &mut surveys, &mut partners);
    for (&handle, survey) in &mut surveys {
        let maker = module.producer(handle).map(|op| module[op].kind.name());
        if maker == Some("tf.StackV2") {
            survey.is_pinned |= !survey.is_made_here;
        } else {
            survey.content = types::content(module.ty(handle)).or(survey.content.take());
            // No one value could stand for a variable that changes its shape.
            let holds = |content: &Type| survey.stated.iter().all(|stated| types::compatible(stated, content));
            survey.is_pinned |= !survey.content.as_ref().is_none_or(holds);
        }
    }
    // The variables of one optimizer update are lifted together or not at all.
    let can_lift = |survey: &Survey| !survey.is_pinned && survey.is_used_on_device && survey.content.is_some();
    while let Some(at) = partners.iter().position(|group: &&[ValueId]| group.iter().any(|one| !can_lift(&surveys[one])))
    {
        partners.swap_remove(at).iter().for_each(|&one| surveys.entry(one).or_default().is_pinned = true);
    }
    surveys
        .into_iter()
        .filter(|(_, survey)| can_lift(survey))
        .filter_map(|(at, survey)| Some((at, survey.content?)))
        .collect()
}

/// What the ops of a region may do to a lifted variable.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Standing {
    Free,
    /// In a loop's condition, which hands on no state.
    ReadOnly,
    /// In a function that an op applies.
    Nothing,
}

fn survey<'m>(
    module: &'m Module,
    region: RegionId,
    standing: Standing,
    surveys: &mut FxHashMap<ValueId, Survey>,
    partners: &mut Vec<&'m [ValueId]>,
) {
    let is_handle = |value: &&ValueId| types::is_resource(module.ty(**value));
    for op in module[region].ops.iter().map(|&op| &module[op]) {
        if op.operands.iter().chain(&op.results).any(|value| is_handle(&value)) {
            let access = Access::of(module, op).filter(|_| match standing {
                Standing::Free => true,
                Standing::ReadOnly => only_reads(op.kind.name()),
                Standing::Nothing => false,
            });
            for &handle in op.operands.iter().chain(&op.results).filter(is_handle) {
                let survey = surveys.entry(handle).or_default();
                survey.is_pinned |= access.is_none();
                survey.is_made_here |= op.results.contains(&handle);
                survey.is_used_on_device |= op.mark.is_none();
                let whole = match op.kind.name() {
                    "tf.ReadVariableOp" => op.results.first(),
                    "tf.AssignVariableOp" => op.operands.get(1),
                    _ => None,
                };
                survey.stated.extend(whole.map(|&value| module.ty(value).clone()));
                if let Some(content) = access.and_then(|access| access.content(module, op))
                    && survey.content.as_ref().is_none_or(|known| types::says_more(&content, known))
                {
                    survey.content = Some(content);
                }
            }
            partners.extend(access.map(|access| access.handles(op)).filter(|handles| handles.len() > 1));
        }
        for (at, &inner) in op.regions.iter().enumerate() {
            let own = match op.kind {
                OpKind::While if at == 0 => Standing::ReadOnly,
                OpKind::While | OpKind::If | OpKind::Case => Standing::Free,
                _ => Standing::Nothing,
            };
            survey(module, inner, standing.max(own), surveys, partners);
        }
    }
    for &handle in module[region].arguments.iter().chain(&module[region].results).filter(is_handle) {
        surveys.entry(handle).or_default().is_pinned = true;
    }
}
