//! Stores an f32 value as bf16 if all its readers would round it anyway, also where it reaches them through slices,
//! gathers and loops.

use rustc_hash::{FxHashMap, FxHashSet};
use tandem_ir::{ElementType, EntityRef, Exactness, Module, OpId, OpKind, Type, ValueId};

use super::Local;
use crate::Chip;
use crate::fusion::{Role, role};
use crate::numerics::reads_as_bf16;

/// Which values need all their bits.
#[derive(Default)]
struct Demands {
    wide: Vec<ValueId>,
    /// If the key needs them, so do these.
    passed_to: FxHashMap<ValueId, Vec<ValueId>>,
}

pub(super) fn narrow(local: &mut Local, chip: &Chip) {
    let (module, mut demands) = (&local.module, Demands::default());
    demands.wide.extend(module[local.body].arguments.iter().chain(&module[local.body].results));
    demands.wide.extend(local.layouts.keys());
    module.walk(local.body, &mut |op| demands.note(local, op, chip));

    let mut wide = FxHashSet::default();
    while let Some(value) = demands.wide.pop() {
        if wide.insert(value) {
            demands.wide.extend(demands.passed_to.remove(&value).unwrap_or_default());
        }
    }
    let module = &mut local.module;
    for value in (0..module.value_count()).map(ValueId::new).filter(|value| !wide.contains(value)) {
        if let (Some(ElementType::F32), Some(dims)) = (module.ty(value).element(), module.ty(value).static_dims()) {
            module[value].ty = Type::tensor(ElementType::BF16, dims);
        }
    }
}

impl Demands {
    fn note(&mut self, local: &Local, id: OpId, chip: &Chip) {
        let module = &local.module;
        let op = &module[id];
        let gathers = local.groups.get(&id).is_some_and(|it| !it.kind.sums());
        match op.kind {
            OpKind::While => {
                let [condition, body] = [&module[op.regions[0]], &module[op.regions[1]]];
                for (index, &state) in op.results.iter().enumerate() {
                    self.tie(module, state, condition.arguments[index]);
                    self.tie(module, state, body.arguments[index]);
                    self.pass(module, state, &[op.operands[index], body.results[index]]);
                }
            }
            OpKind::OptimizationBarrier => {
                op.results.iter().zip(&op.operands).for_each(|(&a, &b)| self.tie(module, a, b))
            }
            OpKind::DynamicUpdateSlice => {
                self.tie(module, op.results[0], op.operands[0]);
                self.pass(module, op.results[0], &op.operands[1..]);
            }
            OpKind::Convert if module.ty(op.results[0]).element() == Some(ElementType::BF16) => {}
            _ if op.results.len() == 1 && !op.operands.is_empty() && (gathers || only_moves(module, id)) => {
                self.pass(module, op.results[0], &op.operands);
            }
            _ => {
                let rounds = reads_as_bf16(module, id, chip);
                let exact = op.operands.iter().enumerate().filter(|(index, _)| rounds.get(*index) != Some(&true));
                self.wide.extend(exact.map(|(_, &operand)| operand));
                for region in op.regions.iter().map(|&region| &module[region]) {
                    self.wide.extend(region.arguments.iter().chain(&region.results));
                }
                if role(&op.kind) == Role::Alone {
                    self.wide.extend(&op.results);
                }
            }
        }
    }

    fn pass(&mut self, module: &Module, from: ValueId, to: &[ValueId]) {
        if module.ty(from).element() == Some(ElementType::F32) {
            self.passed_to.entry(from).or_default().extend(to);
        } else {
            self.wide.extend(to);
        }
    }

    /// The two are one buffer.
    fn tie(&mut self, module: &Module, a: ValueId, b: ValueId) {
        self.pass(module, a, &[b]);
        self.pass(module, b, &[a]);
    }
}

fn only_moves(module: &Module, op: OpId) -> bool {
    matches!(module.traits(op).exactness, Exactness::Movement | Exactness::Identity)
}
