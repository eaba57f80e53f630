//! Replaces each value by the tensors in it, none for a token, and drops the ops that only repackage values.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use tandem_ir::op::{Annotation, Sharding};
use tandem_ir::{Attribute, Exactness, Module, OpId, OpKind, RegionId, Type, TypeKind, ValueId, Values};

/// Whether the op computes nothing.
pub(super) fn dissolves(module: &Module, id: OpId) -> bool {
    use OpKind as K;
    let op = &module[id];
    let passes_operands_on = || op.results.is_empty() || op.results.len() == op.operands.len();
    match &op.kind {
        K::Tuple | K::GetTupleElement { .. } | K::CreateToken | K::AfterAll | K::AsyncStart | K::AsyncDone => true,
        K::Sharding(_) => true,
        K::Opaque(opaque) => opaque.traits.exactness == Exactness::Identity && passes_operands_on(),
        K::CustomCall(call) if &*call.target == "shape_assertion" => {
            let condition = op.operands.first().and_then(|&condition| module.constant(condition));
            op.results.is_empty() && condition.is_some_and(|literal| literal.data.bytes() == [1])
        }
        kind => kind.annotation().is_some() && module.types(&op.operands) == module.types(&op.results),
    }
}

/// The sharding of a constraint. It becomes a conversion that changes nothing, since the chip may have to move data.
fn stated_sharding(module: &Module, id: OpId) -> Option<Sharding> {
    let OpKind::Sharding(op) = &module[id].kind else { return None };
    let is_plain = module.ty(module[id].operands[0]).element().is_some();
    op.sharding().filter(|_| is_plain).map(|sharding| Sharding::clone(sharding))
}

/// A constraint on a layout likewise stays as a conversion, whose attributes tell the chip how to pad its result.
fn fixes_layout(module: &Module, id: OpId) -> bool {
    let op = &module[id];
    let is_plain = matches!(op.operands[..], [operand] if module.ty(operand).element().is_some());
    op.kind.annotation() == Some(Annotation::Layout) && is_plain && dissolves(module, id)
}

/// The tensor types in a type.
fn leaves(ty: &Type) -> Vec<Type> {
    match ty.kind() {
        TypeKind::Token => Vec::new(),
        TypeKind::Tuple(members) => members.iter().flat_map(leaves).collect(),
        _ => vec![ty.clone()],
    }
}

/// Each item once for each leaf of its type.
fn repeated<T: Clone>(items: &[T], types: &[Type]) -> Vec<T> {
    items.iter().zip(types).flat_map(|(item, ty)| vec![item.clone(); leaves(ty).len()]).collect()
}

pub(super) fn flatten(module: &mut Module) {
    for mut function in module.functions().to_vec() {
        let arguments = module.types(&module[function.body].arguments);
        function.argument_attributes = repeated(&function.argument_attributes, &arguments);
        function.result_attributes = repeated(&function.result_attributes, &function.result_types);
        function.result_types = function.result_types.iter().flat_map(leaves).collect();
        Flattener { module, parts: FxHashMap::default() }.region(function.body);
        module.add_function(function);
    }
}

struct Flattener<'m> {
    module: &'m mut Module,
    /// A value that is not here stands for itself.
    parts: FxHashMap<ValueId, Values>,
}

impl Flattener<'_> {
    fn expand(&self, values: &[ValueId]) -> Values {
        let parts =
            values.iter().flat_map(|value| self.parts.get(value).map_or(std::slice::from_ref(value), |parts| parts));
        parts.copied().collect()
    }

    /// The definitions that replace `values`. Tensors stay, and `define` makes the members of tuples.
    fn redefine(&mut self, values: &[ValueId], define: &dyn Fn(&mut Module, Type) -> ValueId) -> Values {
        for &value in values {
            if matches!(self.module.ty(value).kind(), TypeKind::Token | TypeKind::Tuple(_)) {
                let parts = leaves(self.module.ty(value)).into_iter().map(|ty| define(self.module, ty)).collect();
                self.parts.insert(value, parts);
            }
        }
        self.expand(values)
    }

    fn region(&mut self, region: RegionId) {
        let old = self.module[region].arguments.clone();
        let arguments = self.redefine(&old, &|module, ty| module.add_argument(region, ty));
        self.module.set_arguments(region, arguments.into_vec());
        let mut kept = Vec::new();
        std::mem::take(&mut self.module[region].ops).into_iter().for_each(|op| self.op(op, &mut kept));
        self.module[region].ops = kept;
        self.module[region].results = self.expand(&self.module[region].results).into_vec();
    }

    fn op(&mut self, id: OpId, kept: &mut Vec<OpId>) {
        if let Some(sharding) = stated_sharding(self.module, id) {
            let op = &mut self.module[id];
            op.kind = OpKind::Convert;
            op.attributes.set(Sharding::STATED, Attribute::Shardings([sharding].into()));
        } else if fixes_layout(self.module, id) {
            self.module[id].kind = OpKind::Convert;
        } else if dissolves(self.module, id) {
            return self.dissolve(id, kept);
        }
        let (operands, results) = (self.module[id].operands.clone(), self.module[id].results.clone());
        if let OpKind::ManualComputation(manual) = &self.module[id].kind {
            let mut manual = (**manual).clone();
            manual.in_shardings = repeated(&manual.in_shardings, &self.module.types(&operands));
            manual.out_shardings = repeated(&manual.out_shardings, &self.module.types(&results));
            self.module[id].kind = OpKind::ManualComputation(Arc::new(manual));
        }
        self.module[id].operands = self.expand(&operands);
        self.module[id].regions.clone().into_iter().for_each(|region| self.region(region));
        let results = self.redefine(&results, &|module, ty| module.add_result(id, ty));
        self.module.set_results(id, &results);
        kept.push(id);
    }

    fn dissolve(&mut self, id: OpId, kept: &mut Vec<OpId>) {
        let op = self.module[id].clone();
        let operands = self.expand(&op.operands);
        let whole = match op.kind {
            OpKind::Tuple | OpKind::CreateToken | OpKind::AfterAll => operands,
            OpKind::GetTupleElement { index } => {
                let TypeKind::Tuple(members) = self.module.ty(op.operands[0]).kind() else { return kept.push(id) };
                let start = members[..index].iter().map(|member| leaves(member).len()).sum();
                operands[start..][..leaves(&members[index]).len()].into()
            }
            // The work is done at once, and a future stands for its results.
            OpKind::AsyncStart => {
                let region = self.module[op.regions[0]].clone();
                self.parts.extend(region.arguments.iter().copied().zip(operands.chunks(1).map(Values::from)));
                region.ops.iter().for_each(|&inner| self.op(inner, kept));
                self.expand(&region.results)
            }
            _ => {
                for (&result, operand) in op.results.iter().zip(op.operands.chunks(1)) {
                    self.parts.insert(result, self.expand(operand));
                }
                return;
            }
        };
        self.parts.insert(op.results[0], whole);
    }
}
