//! On an edge chip, each op of the model is one kernel, however many core ops it became.

use rustc_hash::FxHashMap;
use tandem_eval::is_request;
use tandem_ir::{EntitySet, Module, OpId, OpKind, RegionId};

use super::{Role, role};

/// The ops whose results are stored: those that an op from another place in the program reads.
pub(super) fn choose(module: &Module, body: RegionId) -> EntitySet<OpId> {
    let mut steps = EntitySet::new();
    module.walk(body, &mut |reader| {
        let makers = module[reader].operands.iter().filter_map(|&operand| module.producer(operand));
        let is_step = |&maker: &OpId| {
            let is_cheap = matches!(role(&module[maker].kind), Role::View | Role::Elementwise);
            is_cheap && module[maker].location == module[reader].location && !is_alone(&module[reader].kind)
        };
        makers.filter(is_step).for_each(|maker| _ = steps.insert(maker));
    });
    let mut chooser = Chooser { module, steps, regions: FxHashMap::default(), roots: EntitySet::new() };
    chooser.region(body);
    chooser.roots
}

fn is_alone(kind: &OpKind) -> bool {
    is_request(kind) || kind.is_control_flow() || kind.callee().is_some()
}

struct Chooser<'a> {
    module: &'a Module,
    /// Steps within an op of the model, such as widening its input. Another op that shares one does it again.
    steps: EntitySet<OpId>,
    /// Of the ops that have been seen.
    regions: FxHashMap<OpId, RegionId>,
    roots: EntitySet<OpId>,
}

impl Chooser<'_> {
    fn region(&mut self, region: RegionId) {
        let module = self.module;
        for &id in &module[region].ops {
            let op = &module[id];
            self.regions.insert(id, region);
            let is_alone = is_alone(&op.kind);
            if is_alone {
                self.roots.insert(id);
            }
            for maker in module.inputs(id).into_iter().filter_map(|input| module.producer(input)) {
                let is_stored = match &module[maker].kind {
                    OpKind::Constant(literal) => !literal.is_splat(),
                    _ if is_alone || self.regions.get(&maker) != Some(&region) => true,
                    _ => module[maker].location != op.location && !self.steps.contains(maker),
                };
                if is_stored {
                    self.roots.insert(maker);
                }
            }
            op.regions.iter().filter(|_| op.kind.is_control_flow()).for_each(|&inner| self.region(inner));
        }
        for maker in module[region].results.iter().filter_map(|&result| module.producer(result)) {
            self.roots.insert(maker);
        }
    }
}
