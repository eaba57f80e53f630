//! Where values come from, seen through all that only passes them on: launches, messages, calls and identities.

use rustc_hash::FxHashMap;
use tandem_ir::op::{AxisRef, ManualComputation, Mesh, Sharding};
use tandem_ir::{Definition, Exactness, Module, Op, OpId, OpKind, Side, ValueId, limits};

use crate::{Checked, findings::Finding, pairing::Twins, survey::Survey};

/// The ops and values that a proof may look at. Shared functions are followed once for each call.
const STEPS: usize = 8 * limits::INLINED_OPS;

/// One activation of a function.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct FrameId(u32);

/// An op or a value, in one activation of its function.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct At<T> {
    pub frame: FrameId,
    pub item: T,
}

impl<T> At<T> {
    pub fn beside<U>(self, item: U) -> At<U> {
        At { frame: self.frame, item }
    }
}

/// A value that is not just another's copy. It stands for one tensor in each trip of the loops around it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Term {
    Result(At<OpId>, usize),
    /// What a loop carries into a trip, in its condition and its body alike.
    State(At<OpId>, usize),
    /// A part of an operand of a manual computation.
    Shard(At<OpId>, usize),
    /// An argument of which nothing is known.
    Given(At<ValueId>),
}

struct Frame {
    side: Side,
    /// The call or launch whose operands are the arguments.
    caller: Option<At<OpId>>,
}

pub struct Terms<'a> {
    survey: &'a Survey<'a>,
    frames: Vec<Frame>,
    callees: FxHashMap<At<OpId>, FrameId>,
    /// The send that each receive meets.
    links: FxHashMap<At<OpId>, At<OpId>>,
    /// Few predicates depend on a message, so links wait here until one does.
    new_links: Vec<(At<OpId>, At<OpId>)>,
    /// Ops whose regions run in step.
    partners: FxHashMap<At<OpId>, At<OpId>>,
    /// The ends of long chains of copies.
    shortcuts: FxHashMap<At<ValueId>, Term>,
    steps: usize,
}

impl<'a> Terms<'a> {
    pub fn new(survey: &'a Survey) -> Self {
        let (callees, links, new_links, partners, shortcuts) = Default::default();
        Self { survey, frames: Vec::new(), callees, links, new_links, partners, shortcuts, steps: 0 }
    }

    /// Starts on a launch, and gives the frames of the host and the device.
    pub fn launch(&mut self, launch: OpId) -> [FrameId; 2] {
        let host = self.new_frame(Side::Host, None);
        [host, self.new_frame(Side::Device, Some(At { frame: host, item: launch }))]
    }

    fn new_frame(&mut self, side: Side, caller: Option<At<OpId>>) -> FrameId {
        self.frames.push(Frame { side, caller });
        FrameId(self.frames.len() as u32 - 1)
    }

    pub fn call(&mut self, call: At<OpId>) -> FrameId {
        self.callees.get(&call).copied().unwrap_or_else(|| {
            let frame = self.new_frame(self.side(call), Some(call));
            self.callees.insert(call, frame);
            frame
        })
    }

    #[inline]
    pub fn spend(&mut self, steps: usize) -> Checked {
        self.steps += steps + 1;
        if self.steps > STEPS {
            Err(Finding::unproved(format!("the proof takes more than {STEPS} steps")))
        } else {
            Ok(())
        }
    }

    #[inline]
    pub fn side<T>(&self, at: At<T>) -> Side {
        self.frames[at.frame.0 as usize].side
    }

    #[inline]
    pub fn module<T>(&self, at: At<T>) -> &'a Module {
        self.survey.module(self.side(at))
    }

    #[inline]
    pub fn op(&self, op: At<OpId>) -> &'a Op {
        &self.module(op)[op.item]
    }

    pub fn operand(&self, op: At<OpId>, index: usize) -> At<ValueId> {
        op.beside(self.op(op).operands[index])
    }

    /// Result `index` of one of an op's regions.
    pub fn yielded(&self, op: At<OpId>, region: usize, index: usize) -> At<ValueId> {
        op.beside(self.module(op)[self.op(op).regions[region]].results[index])
    }

    pub fn link(&mut self, receive: At<OpId>, send: At<OpId>) {
        self.new_links.push((receive, send));
    }

    pub fn pair(&mut self, [a, b]: Twins) {
        self.partners.extend([(a, b), (b, a)]);
    }

    pub fn partner(&self, op: At<OpId>) -> Option<At<OpId>> {
        self.partners.get(&op).copied()
    }

    /// The op, and then each op, call and launch around it.
    pub fn outwards(&self, op: At<OpId>) -> impl Iterator<Item = At<OpId>> {
        std::iter::successors(Some(op), |&op| {
            let parent = self.survey.parent(self.side(op), op.item);
            parent.map(|parent| op.beside(parent)).or(self.frames[op.frame.0 as usize].caller)
        })
    }

    /// The op that makes a term, or whose region does.
    pub fn maker(&self, term: Term) -> Option<At<OpId>> {
        match term {
            Term::Result(op, _) | Term::State(op, _) | Term::Shard(op, _) => Some(op),
            Term::Given(value) => match self.module(value)[value.item].definition {
                Definition::Argument(region, _) => Some(value.beside(self.survey.owner(self.side(value), region)?)),
                Definition::Result(op, _) => Some(value.beside(op)),
            },
        }
    }

    pub fn resolve(&mut self, start: At<ValueId>) -> Checked<Term> {
        const LONG: usize = 4;
        let (mut value, mut length) = (start, 0);
        let term = loop {
            if let Some(&term) = self.shortcuts.get(&value) {
                break term;
            }
            match self.source(value) {
                Ok(original) => (value, length) = (original, length + 1),
                Err(term) => break term,
            }
        };
        if length >= LONG {
            self.shortcuts.insert(start, term);
        }
        self.spend(length)?;
        Ok(term)
    }

    /// The value that this one is a copy of, or else what it is.
    fn source(&mut self, value: At<ValueId>) -> Result<At<ValueId>, Term> {
        let module = self.module(value);
        match module[value.item].definition {
            Definition::Result(op, index) => self.source_of_result(value.beside(op), index as usize),
            Definition::Argument(region, index) => {
                let (index, caller) = (index as usize, self.frames[value.frame.0 as usize].caller);
                let Some(owner) = self.survey.owner(self.side(value), region).map(|owner| value.beside(owner)) else {
                    return caller.map(|caller| self.operand(caller, index)).ok_or(Term::Given(value));
                };
                match &self.op(owner).kind {
                    OpKind::While if !self.never_changes(owner, index) => Err(Term::State(owner, index)),
                    OpKind::ManualComputation(manual) if is_cut(manual, &manual.in_shardings[index]) => {
                        Err(Term::Shard(owner, index))
                    }
                    OpKind::While | OpKind::ManualComputation(_) => Ok(self.operand(owner, index)),
                    _ => Err(Term::Given(value)),
                }
            }
        }
    }

    fn source_of_result(&mut self, op: At<OpId>, index: usize) -> Result<At<ValueId>, Term> {
        let (module, kind) = (self.module(op), &self.op(op).kind);
        if let Some(callee) = kind.callee().and_then(|name| module.function(name)) {
            return Ok(At { frame: self.call(op), item: module[callee.body].results[index] });
        }
        let giver = match kind {
            OpKind::Recv { .. } => {
                self.links.extend(self.new_links.drain(..));
                self.links.get(&op).copied()
            }
            OpKind::While => self.never_changes(op, index).then_some(op),
            OpKind::OptimizationBarrier => Some(op),
            _ => (module.traits(op.item).exactness == Exactness::Identity).then_some(op),
        };
        let giver = giver.filter(|&giver| index < self.op(giver).operands.len());
        giver.map(|giver| self.operand(giver, index)).ok_or(Term::Result(op, index))
    }

    fn never_changes(&self, repeated: At<OpId>, index: usize) -> bool {
        let body = &self.module(repeated)[self.op(repeated).regions[1]];
        body.results[index] == body.arguments[index]
    }

    /// Whether two manual computations run their regions for the same positions of the same mesh.
    pub fn same_shards(&self, a: At<OpId>, b: At<OpId>) -> bool {
        let grid = |op: At<OpId>| {
            let (module, OpKind::ManualComputation(manual)) = (self.module(op), &self.op(op).kind) else { return None };
            let Mesh { axes, device_ids, .. } = module.mesh_of(manual)?;
            Some((axes, device_ids, &manual.manual_axes))
        };
        grid(a).is_some_and(|of_a| grid(b) == Some(of_a))
    }
}

/// For each dimension, the manual axes that divide it, and last those along which it is a sum of terms.
pub fn cuts<'m>(manual: &'m ManualComputation, sharding: &'m Sharding) -> Vec<Vec<&'m AxisRef>> {
    let lists = sharding.dimensions.iter().map(|dimension| &dimension.axes).chain([&sharding.unreduced]);
    lists.map(|axes| manual.manual(axes).collect()).collect()
}

fn is_cut(manual: &ManualComputation, sharding: &Sharding) -> bool {
    cuts(manual, sharding).iter().any(|axes| !axes.is_empty())
}
