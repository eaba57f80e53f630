//! Ops that stay what they are, and gain their traits.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use tandem_ir::op::Opaque;
use tandem_ir::{Attribute, ElementType, Exactness, OpId, OpKind, RegionId, Result, Side, Traits, Type, ValueId};

use super::Translator;
use crate::dialect::classes::Class;
use crate::dialect::{self, APPLIED, types};

/// The name that makes a handle refer to a fresh resource each time.
const ANONYMOUS: &str = "cd2c89b7-88b7-44c8-ad83-06c2a9158347";

type Copies = SmallVec<[Arc<Opaque>; 2]>;

/// By the address of the source's payload, which equal ops share: its class, and its copies with other traits.
#[derive(Default)]
pub struct KindCache(FxHashMap<usize, (Class, Copies)>);

impl KindCache {
    fn entry(&mut self, opaque: &Arc<Opaque>) -> &mut (Class, Copies) {
        self.0.entry(Arc::as_ptr(opaque).addr()).or_insert_with(|| (Class::of(&opaque.name), SmallVec::new()))
    }

    fn with_traits(&mut self, opaque: &Arc<Opaque>, traits: Traits) -> OpKind {
        let (_, copies) = self.entry(opaque);
        let at = copies.iter().position(|copy| copy.traits == traits).unwrap_or_else(|| {
            copies.push(Arc::new(Opaque { traits, ..Opaque::clone(opaque) }));
            copies.len() - 1
        });
        OpKind::Opaque(copies[at].clone())
    }
}

impl Translator<'_> {
    pub(super) fn plain(&mut self, id: OpId) -> Result<()> {
        let source = self.source;
        let op = &source[id];
        let operands = self.all(&op.operands)?;
        let OpKind::Opaque(opaque) = &op.kind else {
            let regions = self.applied_regions(id, &op.regions)?;
            let new = self.replace(id, op.kind.clone(), &operands, &regions);
            self.module[new].attributes = self.marks.get(&op.attributes).rest(self.context.in_cluster);
            return Ok(());
        };
        let class = self.kinds.entry(opaque).0;
        if self.is_transparent(id, class, &operands) {
            self.bind(&op.results, &operands);
            return Ok(());
        }
        let mut attributes = self.marks.get(&op.attributes).rest(self.context.in_cluster);
        let callees = dialect::callees(op);
        let regions = if callees.is_empty() {
            self.applied_regions(id, &op.regions)?
        } else {
            attributes.set(APPLIED, Attribute::Array(callees.iter().map(|name| Attribute::string(name)).collect()));
            let bodies = callees.iter().filter_map(|name| Some(source.function(name)?.body));
            self.applied_regions(id, &op.regions.iter().copied().chain(bodies).collect::<Vec<_>>())?
        };
        // The traits depend on the results, so the kind comes last.
        let new = self.replace(id, OpKind::Join, &operands, &regions);
        if class.broadcasts() {
            self.infer_broadcast(new);
        }
        let mut traits = class.traits(&self.module, &operands, &self.module[new].results, self.context.soft_placement);
        if dialect::kernel_of(op).is_some() {
            traits = self.kernel_traits(new, traits);
        }
        (self.module[new].kind, self.module[new].attributes) = (self.kinds.with_traits(opaque, traits), attributes);
        if traits.can_fail && traits.exactness != Exactness::Inexact {
            self.unsure.push(new);
        }
        // XLA drops an assertion. On the host it holds, and needs no soft placement for its strings.
        if class == Class::HostEffect && self.context.in_cluster && &*opaque.name == "tf.Assert" {
            self.module[new].mark = Some(Side::Host);
        }
        Ok(())
    }

    /// A call of TensorFlow's kernel is never repeated, and the objects that it passes on stay with TensorFlow.
    fn kernel_traits(&self, op: OpId, traits: Traits) -> Traits {
        let (op, traits) = (&self.module[op], Traits { can_fail: true, exactness: Exactness::Inexact, ..traits });
        let has_objects = op.operands.iter().chain(&op.results).any(|&value| self.module.ty(value).element().is_none());
        if has_objects { traits.on(Side::Host) } else { traits }
    }

    /// A divisor or an index that came in as unchanging loop state may have turned out to be a constant.
    pub(super) fn revise_traits(&mut self) {
        for id in std::mem::take(&mut self.unsure) {
            let op = &self.module[id];
            let OpKind::Opaque(opaque) = &op.kind else { continue };
            let traits = Class::of(&opaque.name).traits(&self.module, &op.operands, &op.results, false);
            let revised = Opaque { traits, ..Opaque::clone(opaque) };
            self.module[id].kind = OpKind::Opaque(Arc::new(revised));
        }
    }

    /// Whether an op gives its operands back and adds nothing to their types. It has no work for a mark to move.
    fn is_transparent(&self, id: OpId, class: Class, operands: &[ValueId]) -> bool {
        let op = &self.source[id];
        let keeps = |(&operand, &result): (&ValueId, &ValueId)| {
            let (from, to) = (self.module.ty(operand), self.source.ty(result));
            types::same_element(from, to) && !(from.element().is_some() && types::says_more(to, from))
        };
        (class == Class::Identity || op.kind.name() == "tf.Cast")
            && operands.len() == op.results.len()
            && operands.iter().zip(&op.results).all(keeps)
    }

    /// A function's types are often looser than those of the values that it is inlined with.
    fn infer_broadcast(&mut self, op: OpId) {
        let module = &mut self.module;
        if let [result] = module[op].results[..]
            && module.ty(result).static_dims().is_none()
            && let Some(element) = module.ty(result).element()
            && let Some(dims) = types::broadcast(module[op].operands.iter().map(|&operand| module.ty(operand)))
        {
            module[result].ty = Type::tensor(element, &dims);
        }
    }

    /// The regions of an op that the partitioner places whole.
    fn applied_regions(&mut self, id: OpId, regions: &[RegionId]) -> Result<SmallVec<[RegionId; 2]>> {
        let (source, outer) = (self.source, self.context.applied_by.replace(id));
        let mut copies = SmallVec::new();
        for &region in regions {
            // It may become a function again, so it has constants of its own.
            let outer = std::mem::take(&mut self.constants);
            let copy = self.region(source.types(&source[region].arguments), |this, own| this.inline(region, own))?;
            self.module[copy].ops.splice(..0, std::mem::replace(&mut self.constants, outer).ops);
            self.module[copy].terminator = source[region].terminator.clone();
            copies.push(copy);
        }
        self.context.applied_by = outer;
        Ok(copies)
    }

    /// Handles of one name are one variable, so they become one op at the start of the function.
    pub(super) fn variable_handle(&mut self, id: OpId) -> Result<()> {
        let op = &self.source[id];
        let name = dialect::text(op, "shared_name").filter(|name| !["", ANONYMOUS].contains(name));
        let is_movable = self.context.applied_by.is_none() && op.operands.is_empty() && op.results.len() == 1;
        let Some(name) = name.filter(|_| is_movable) else { return self.plain(id) };
        let key = (dialect::text(op, "container").unwrap_or_default(), name);
        match self.handles.get(&key) {
            Some(&handle) => self.bind_results(id, handle),
            None => {
                self.plain(id)?;
                let handle = self.ops.pop().expect("the op that was just added");
                self.module[handle].mark = None;
                self.handles.insert(key, handle);
            }
        }
        Ok(())
    }

    /// TensorFlow takes any tensor as a condition.
    pub(super) fn predicate(&mut self, like: OpId, value: ValueId) -> ValueId {
        let ty = self.module.ty(value);
        if ty.element() == Some(ElementType::Bool) && ty.dims() == Some(&[]) {
            return value;
        }
        let traits = Class::Integer.traits(&self.module, &[value], &[], false);
        let to_bool = dialect::kind("tf.ToBool", Default::default(), traits);
        let op = self.push(like, to_bool, &[value], [Type::tensor(ElementType::Bool, &[])], &[]);
        self.module[op].results[0]
    }
}
