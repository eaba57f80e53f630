//! What propagation works on: a *node* for each tensor, and a *link* for each op that relates some.
//!
//! A function has its own nodes at each call, and a constant at each use, since each may be sharded in its own way.

mod build;
mod constraints;
mod control;
mod stated;

use std::rc::Rc;

use cranelift_entity::{PrimaryMap, entity_impl};
use smallvec::SmallVec;
use tandem_ir::op::ShardingRule;
use tandem_ir::{OpId, RegionId, SecondaryMap, Type, ValueId};

use crate::spans::Spans;
use crate::tiling::{MeshId, Meshes, Tiling};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct NodeId(u32);
entity_impl!(NodeId, "node");

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct LinkId(u32);
entity_impl!(LinkId, "link");

pub(crate) struct Graph<'m> {
    pub meshes: Meshes<'m>,
    pub nodes: PrimaryMap<NodeId, Node>,
    /// In program order.
    pub links: PrimaryMap<LinkId, Link>,
    /// Of the function.
    pub parameters: Vec<NodeId>,
    pub results: Vec<NodeId>,
    /// The last node of each value.
    pub node_of: SecondaryMap<ValueId, Option<NodeId>>,
    /// Sets of nodes that must be sharded alike.
    pub groups: Vec<Vec<NodeId>>,
    /// The collectives that the program itself has, with the mesh of the manual computation around each.
    pub collectives: Vec<(OpId, MeshId)>,
}

pub(crate) struct Node {
    pub ty: Type,
    /// `None` while nothing is known. Every dimension is then open.
    pub tiling: Option<Rc<Tiling>>,
    /// The links that make it, and those that read it.
    pub makers: SmallVec<[LinkId; 2]>,
    pub readers: SmallVec<[LinkId; 2]>,
    /// Whether it is an argument or a result of a region or a call, and so stands for a value from elsewhere.
    pub is_carried: bool,
    pub twin: Option<Twin>,
    /// An index into [`Graph::groups`].
    pub group: Option<usize>,
    /// How many instances the manual computations around it have.
    pub instances: usize,
}

/// An operand or a result of a manual computation has a node on either side, and the two have the same free axes.
#[derive(Clone)]
pub(crate) struct Twin {
    pub node: NodeId,
    /// For each dimension, the manual axes that the twin has in front of those. An inner twin has none.
    pub manual: Vec<Spans>,
}

pub(crate) struct Link {
    pub rule: Rc<ShardingRule>,
    /// One for each tensor of the rule.
    pub nodes: SmallVec<[NodeId; 4]>,
    pub class: Class,
    pub allowed: Direction,
    /// Whether it is the only reader of each operand that is not a scalar.
    pub reads_alone: bool,
    pub site: Site,
}

/// What decides how early a link takes part in propagation.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Class {
    Elementwise,
    /// A reshape or a transpose.
    Rearranging,
    /// It hands a value to a region, a callee or a caller.
    Carrying,
    /// It hands a value to the program's caller.
    Returning,
    DynamicSlicing,
    Broadcast,
    Barrier,
    Other,
}

/// Forward is from operands to results.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Direction {
    pub forward: bool,
    pub backward: bool,
}

impl Direction {
    pub const NONE: Self = Self { forward: false, backward: false };
    pub const FORWARD: Self = Self { forward: true, backward: false };
    pub const BACKWARD: Self = Self { forward: false, backward: true };
    pub const BOTH: Self = Self { forward: true, backward: true };
}

/// Where in the program a link is.
pub(crate) enum Site {
    Op(OpId),
    /// It carries one of these to its last node, whichever runs.
    Edge(SmallVec<[Source; 2]>),
}

#[derive(Clone, Copy)]
pub(crate) enum Source {
    Operand(OpId, usize),
    Returned(RegionId, usize),
}

impl Node {
    fn new(ty: Type, tiling: Option<Tiling>, instances: usize) -> Self {
        let (tiling, makers, readers) = (tiling.map(Rc::new), SmallVec::new(), SmallVec::new());
        Self { ty, tiling, makers, readers, is_carried: false, twin: None, group: None, instances }
    }
}

impl Graph<'_> {
    pub fn tiling(&self, node: NodeId) -> Option<&Tiling> {
        self.nodes[node].tiling.as_deref()
    }

    pub fn tiling_of(&self, value: ValueId) -> Option<&Tiling> {
        self.tiling(self.node_of[value]?)
    }
}
