//! Binds ops to sides: first by what a side cannot run, then by marks. Exact and cheap ops are left free.

mod ties;

use rustc_hash::FxHashMap;
use tandem_ir::{
    Attribute, Attributes, Diagnostic, ElementType, Exactness, Module, OpId, OpKind, RegionId, Result, Scalar,
    SecondaryMap, Side, Traits, Type, ValueId,
};

use crate::contents::{Contents, Order, Survey};
use crate::explain::site;
use crate::flow::Flow;
use crate::prepare::{Prepared, destination};
use crate::{Note, Options, Reason, Sides};

/// Arithmetic on tensors of up to this many elements is bookkeeping, which either side may do.
const SMALL_TENSOR: usize = 8;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Role {
    /// It runs on this side, with all that it holds.
    Bound(Side),
    /// Exact and cheap, so the traffic rules choose.
    Free(Exact),
    /// Control flow around work of both sides. Each side that has work in it runs a copy.
    #[default]
    Shared,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exact {
    Constant,
    Movement,
    Arithmetic,
}

#[derive(Default)]
pub struct Placement {
    pub roles: SecondaryMap<OpId, Role>,
    /// Of an op that is not shared.
    pub order: SecondaryMap<OpId, Order>,
    /// Why an op is bound to the host, unless that is because of its mark.
    pub reasons: FxHashMap<OpId, Reason>,
    /// For a bound op whose regions read values from outside: its operands, then those.
    pub captures: FxHashMap<OpId, Vec<ValueId>>,
    /// Values whose type keeps them on one side, or at least has them start there.
    pub confined: FxHashMap<ValueId, Side>,
    pub notes: Vec<Note>,
}

impl Placement {
    /// All that an op which is not shared reads.
    #[inline]
    pub fn inputs<'a>(&'a self, module: &'a Module, op: OpId) -> &'a [ValueId] {
        let with_captures = if module[op].regions.is_empty() { None } else { self.captures.get(&op) };
        with_captures.map_or(&module[op].operands, Vec::as_slice)
    }
}

/// Whether a message can hold a value of this type. Strings, resources, variants and tuples stay where they are.
pub fn can_cross(ty: &Type) -> bool {
    ty.as_tensor()
        .is_some_and(|tensor| !matches!(tensor.scalar, Scalar::Opaque(_) | Scalar::Plain(ElementType::String)))
}

/// Whether all that an op reads and makes is small.
pub fn is_small(module: &Module, op: OpId) -> bool {
    let small = |&value: &ValueId| module.ty(value).count().is_some_and(|count| count <= SMALL_TENSOR);
    module[op].operands.iter().chain(&module[op].results).all(small)
}

pub fn place(module: &Module, prepared: &Prepared, survey: &mut Survey, options: &Options) -> Result<Placement> {
    let mut placement = Placement::default();
    placement.roles.resize(module.op_count());
    placement.order.resize(module.op_count());
    let mut placer = Placer { module, prepared, survey, options, placement, soft: true, ties: ties::Ties::default() };
    for &cluster in &prepared.clusters {
        let body = module[cluster].regions[0];
        placer.soft =
            options.holds.is_some() || matches!(module[cluster].kind, OpKind::Cluster { soft_placement: true });
        placer.bind_region(body)?;
        placer.confine_unheld(module[body].arguments.iter().chain(&module[body].results));
        std::mem::take(&mut placer.ties).settle(module, &mut placer.placement)?;
        placer.group_region(body);
        placer.record_captures(body);
    }
    Ok(placer.placement)
}

struct Placer<'a, 'r> {
    module: &'a Module,
    prepared: &'a Prepared,
    survey: &'a mut Survey<'r>,
    options: &'a Options<'a>,
    placement: Placement,
    /// Whether the cluster allows soft placement.
    soft: bool,
    ties: ties::Ties,
}

impl Placer<'_, '_> {
    fn bind_region(&mut self, region: RegionId) -> Result<()> {
        let module = self.module;
        for &op in &module[region].ops {
            if let Some(flow) = Flow::of(module, op) {
                module[op].regions.iter().try_for_each(|&inner| self.bind_region(inner))?;
                self.ties.add_flow(module, op, flow);
                self.confine_refused_state(op);
            } else {
                let device_only = self.bind(op)?;
                self.ties.add_op(module, op, device_only);
            }
        }
        Ok(())
    }

    /// Loop state that is only handed round has no op to take it to the host.
    fn confine_refused_state(&mut self, op: OpId) {
        let module = self.module;
        let arguments = module[op].regions.iter().flat_map(|&region| &module[region].arguments);
        let values = module[op].results.iter().chain(arguments);
        self.confine_unheld(values.clone());
        let mut wide = values.filter(|&&value| module.ty(value).element() == Some(ElementType::C128)).peekable();
        if wide.peek().is_some() && (self.options.refusal)(module, op).is_some() {
            self.placement.confined.extend(wide.map(|&value| (value, Side::Host)));
        }
    }

    fn confine_unheld<'v>(&mut self, values: impl Iterator<Item = &'v ValueId>) {
        let Some(holds) = self.options.holds else { return };
        let unheld = values.filter(|&&value| !holds(self.module.ty(value)));
        self.placement.confined.extend(unheld.map(|&value| (value, Side::Host)));
    }

    /// Returns whether only the device can run the op.
    fn bind(&mut self, op: OpId) -> Result<bool> {
        let module = self.module;
        let (traits, inside, mark) = (module.traits(op), self.survey.inside(module, op)?, module[op].mark);
        let only_on = inside.only_on | traits.only_on.map_or(Sides::NEITHER, Sides::of);
        self.refuse_mixture(op, only_on, &inside)?;
        self.placement.order[op] = Order::of(&module[op].kind, traits).max(inside.order);
        if traits.exactness == Exactness::Identity
            && let Some(text) = module[op].attributes.get(Attributes::NOTE).and_then(Attribute::as_str)
        {
            self.note(op, text.into());
        }

        let role = if only_on == Sides::DEVICE {
            if mark == Some(Side::Host) || inside.marked.has(Side::Host) {
                self.note(op, "it is marked for the host, but only the device can run it".into());
            }
            Role::Bound(Side::Device)
        } else if let Some(reason) = self.need_for_host(op, traits, &inside)? {
            if mark == Some(Side::Device) {
                self.note(op, format!("it is marked for the device, but runs on the host: {reason}"));
            }
            self.placement.reasons.insert(op, reason);
            Role::Bound(Side::Host)
        } else if let Some(side) = destination(module, op) {
            self.placement.reasons.extend((side == Side::Host).then_some((op, Reason::HostMemory)));
            Role::Bound(side)
        } else if self.only_makes_shapes(op, traits) {
            self.placement.order[op] = Order::Free;
            Role::Free(Exact::Movement)
        } else {
            self.exact(op, traits).map_or(Role::Bound(mark.unwrap_or(Side::Device)), Role::Free)
        };
        if role == Role::Bound(Side::Host) && inside.marked.has(Side::Device) {
            self.note(op, "the function that it applies has a device mark, but runs with it on the host".into());
        }
        self.placement.roles[op] = role;
        Ok(only_on == Sides::DEVICE)
    }

    fn refuse_mixture(&self, op: OpId, only_on: Sides, inside: &Contents) -> Result<()> {
        let held = match () {
            () if only_on == Sides::BOTH => "both work that only the host can do and work that only the device can do",
            () if inside.has_cluster => "a cluster",
            () => return Ok(()),
        };
        Err(Diagnostic::unsupported(format!("{} cannot be split, and holds {held}", self.module[op].kind.name()))
            .at(self.module.place(op))
            .help("move that work out of the function that the op applies"))
    }

    /// Why an op must go to the host, if a mark of its own is not the reason.
    fn need_for_host(&self, op: OpId, traits: Traits, inside: &Contents) -> Result<Option<Reason>> {
        let (module, refusal) = (self.module, self.options.refusal);
        let kind = &module[op].kind;
        let host_only = traits.only_on == Some(Side::Host);
        if matches!(kind, OpKind::HostCall(_)) {
            return Ok(Some(Reason::HostOnly));
        }
        let refused = refusal(module, op).map(|why| (op, why));
        let refused = refused.or_else(|| inside.refused.and_then(|inner| Some((inner, refusal(module, inner)?))));
        if module[op].mark == Some(Side::Host) {
            // Bound, and not free, since the device could not repeat it.
            return Ok((refused.is_some() || host_only).then_some(Reason::Marked));
        }
        if let Some((culprit, why)) = refused {
            let computes = !matches!(kind, OpKind::Constant(_)) && traits.exactness != Exactness::Identity;
            if computes && (self.options.strict || !(self.soft || host_only)) {
                return Err(self.refused(culprit, &why));
            }
            return Ok(Some(Reason::Refused(why)));
        }
        if traits.data_dependent_shape && self.options.strict {
            return Err(self.refused(op, "the shape of its result depends on data"));
        }
        Ok(match () {
            () if host_only => Some(Reason::HostOnly),
            () if traits.data_dependent_shape => Some(Reason::DataDependentShape),
            () if inside.departs_from(Side::Device) => Some(Reason::HoldsHostWork),
            () => None,
        })
    }

    fn refused(&self, op: OpId, why: &str) -> Diagnostic {
        let help = match self.options.strict {
            true if self.options.holds.is_some() => "leave out `Options::strict`, so that it moves to the host",
            true => "mark it for the host, or leave out `Options::strict` so that it moves there by itself",
            false => "mark it for the host, or trace it after tf.config.set_soft_device_placement(True)",
        };
        Diagnostic::unsupported(format!("the device cannot run {}: {why}", self.module[op].kind.name()))
            .at(self.module.place(op))
            .help(help)
    }

    /// Whether the chip accepts an op although it does not compute on the few integers that this makes. Those are then
    /// known before the run, so the op cannot fail, and either side can have them.
    fn only_makes_shapes(&self, id: OpId, traits: Traits) -> bool {
        let (module, op) = (self.module, &self.module[id]);
        let Some(holds) = self.options.holds else { return false };
        let is_shape = |&value: &ValueId| {
            let ty = module.ty(value);
            !holds(ty)
                && ty.element().is_some_and(ElementType::is_integer)
                && ty.count().is_some_and(|it| it <= SMALL_TENSOR)
        };
        let computes = !matches!(op.kind, OpKind::Constant(_)) && op.kind.callee().is_none() && op.regions.is_empty();
        computes && !traits.has_effect && !op.results.is_empty() && op.results.iter().all(is_shape)
    }

    fn exact(&self, id: OpId, traits: Traits) -> Option<Exact> {
        let op = &self.module[id];
        if self.placement.order[id] != Order::Free || !op.regions.is_empty() {
            return None;
        }
        match traits.exactness {
            _ if matches!(op.kind, OpKind::Constant(_)) => Some(Exact::Constant),
            Exactness::Inexact => None,
            Exactness::Movement | Exactness::Identity => Some(Exact::Movement),
            Exactness::Division if !self.prepared.safe_divisions.contains(id) => None,
            // An iota is a constant in all but name, whatever its size.
            Exactness::Arithmetic if op.operands.is_empty() => Some(Exact::Movement),
            Exactness::Arithmetic | Exactness::Division => is_small(self.module, id).then_some(Exact::Arithmetic),
        }
    }

    /// Binds the control flow that holds work of its own side only. Returns the sides that the region has work of.
    fn group_region(&mut self, region: RegionId) -> (Sides, Order) {
        let module = self.module;
        let prepared = self.prepared;
        let is_resident = |&value: &ValueId| prepared.resident.contains(value);
        let (mut sides, mut order) = (Sides::NEITHER, Order::Free);
        for &op in &module[region].ops {
            let mut held = match self.placement.roles[op] {
                Role::Bound(side) => Sides::of(side),
                Role::Free(Exact::Constant) => Sides::NEITHER,
                Role::Free(Exact::Movement) if module[op].results.iter().any(is_resident) => Sides::HOST,
                Role::Free(_) | Role::Shared => module[op].mark.map_or(Sides::NEITHER, Sides::of),
            };
            if self.prepared.nest.flow(module, op).is_some() {
                let side = module[op].mark.unwrap_or(Side::Device);
                for &inner in &module[op].regions {
                    let (inner_sides, inner_order) = self.group_region(inner);
                    held |= inner_sides;
                    self.placement.order[op] = self.placement.order[op].max(inner_order);
                }
                for value in module[op].operands.iter().chain(&module[op].results) {
                    held |= self.placement.confined.get(value).map_or(Sides::NEITHER, |&side| Sides::of(side));
                }
                if !held.has(side.other()) {
                    self.placement.roles[op] = Role::Bound(side);
                    held.insert(side);
                }
            }
            sides |= held;
            order = order.max(self.placement.order[op]);
        }
        (sides, order)
    }

    fn record_captures(&mut self, region: RegionId) {
        let (module, nest) = (self.module, &self.prepared.nest);
        for &op in module[region].ops.iter().filter(|&&op| nest.holders.contains(op)) {
            if self.placement.roles[op] == Role::Shared {
                module[op].regions.iter().for_each(|&inner| self.record_captures(inner));
            } else if let captures @ [_, ..] = &module.captures(&module[op].regions)[..] {
                self.placement.captures.insert(op, [&module[op].operands, captures].concat());
            }
        }
    }

    fn note(&mut self, op: OpId, text: String) {
        self.placement.notes.push(Note { site: site(self.module, op), text });
    }
}
