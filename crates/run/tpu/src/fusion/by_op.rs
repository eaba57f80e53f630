//! On an edge chip, each op of the model is one kernel, however many core ops it became.

use rustc_hash::FxHashMap;
use tandem_eval::is_request;
use tandem_ir::{EntitySet, Module, OpId, OpKind, RegionId};

/// The ops whose results are stored: those that an op from another place in the program reads.
pub(super) fn choose(module: &Module, body: RegionId) -> EntitySet<OpId> {
    let mut chooser = Chooser { module, regions: FxHashMap::default(), roots: EntitySet::new() };
    chooser.region(body);
    chooser.roots
}

struct Chooser<'a> {
    module: &'a Module,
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
            let is_alone = is_request(&op.kind) || op.kind.is_control_flow() || op.kind.callee().is_some();
            if is_alone {
                self.roots.insert(id);
            }
            for maker in module.inputs(id).into_iter().filter_map(|input| module.producer(input)) {
                let is_stored = match &module[maker].kind {
                    OpKind::Constant(literal) => !literal.is_splat(),
                    _ => is_alone || module[maker].location != op.location || self.regions.get(&maker) != Some(&region),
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
