//! The compiler's own form: a few primitives on flat arrays, in blocks.
//!
//! Arrays have no shape, so a reshape is nothing, and every other rearrangement is a view. Adding a pure node gives back
//! an equal one if there is any, and otherwise puts it outside every loop that it does not depend on.

mod arithmetic;
mod components;
mod order;
mod views;

use std::ops::Index;

use cranelift_entity::{EntityRef, PrimaryMap, entity_impl};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use tandem_ir::{ElementType, OpId, Shape, Tensor};
use tandem_kernels::batched::Batch;
use tandem_kernels::elementwise::Primitive;
use tandem_kernels::map::Reducer;
use tandem_kernels::product::{Arithmetic, Matrices, Product};
use tandem_kernels::{Isa, Layout};
pub use views::Strided;

use crate::library::FourierPass;

/// On import, a node is newer than its arguments, and so has a greater id.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct NodeId(u32);
entity_impl!(NodeId, "n");

/// An inner block is newer than the one around it.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct BlockId(u32);
entity_impl!(BlockId, "block");

impl BlockId {
    pub const ENTRY: Self = Self(0);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Ty {
    pub element: ElementType,
    pub count: usize,
}

impl Ty {
    /// A whole tensor that only the evaluator can look into: strings, or a shape that is not static.
    pub const BOXED: Self = Self { element: ElementType::String, count: usize::MAX };
    /// Of a node that has [`Op::Result`]s in place of a value.
    const NONE: Self = Self { element: ElementType::Bool, count: 0 };

    pub fn bytes(self) -> usize {
        self.count * self.element.size()
    }
}

/// Some of an array's elements. A node that has one may also have an `i64` argument, its shift, which adds to the offset.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Window {
    pub offset: isize,
    pub layout: Layout,
}

/// A kernel other than a map. Each argument stands for the address of its first element.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Special {
    Reinterpret,
    Take(Layout),
    /// Its last argument is the array that it changes.
    Put(Layout, Option<Primitive>),
    Scan(Primitive, [usize; 3]),
    ArgSort {
        rows: usize,
    },
    Pack(Matrices, Arithmetic),
    MatMul(Product),
    MatVec(Matrices),
    Lanewise(Matrices),
    Transpose(Layout),
    Batched(Batch),
    Fourier(FourierPass),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    Parameter,
    /// Of its argument, which its results follow directly.
    Result,
    Scalar(u128),
    Table(Box<Tensor>),
    /// Arguments: the source, which is not a view, and perhaps a shift.
    View(Box<Window>),
    /// 0, 1, 2, ...
    Index,
    Apply(Primitive),
    Reduce(Box<Reducer>),
    /// An array with the first argument in this window. The rest is the second argument, or not yet defined. A third
    /// is the shift.
    Write(Box<Window>),
    Special(Box<Special>),
    /// Arguments: the first state. Both blocks read the condition's parameters.
    Loop {
        condition: BlockId,
        body: BlockId,
    },
    /// On an `i32`, with the last block for any that is out of range; or on a boolean, with the first block for true.
    Branch(Vec<BlockId>),
    Evaluate(OpId),
    Request(OpId),
    /// Boxes its argument in this shape, or unboxes it if it has this shape. An error blames the op.
    Retype(OpId, Box<Shape>),
    Tick(u64),
}

pub type Arguments = SmallVec<[NodeId; 3]>;

#[derive(Clone, Debug)]
pub struct Node {
    pub op: Op,
    pub arguments: Arguments,
    pub ty: Ty,
    pub block: BlockId,
}

#[derive(Debug, Default)]
pub struct Block {
    pub parameters: Vec<NodeId>,
    /// In order, without constants, parameters and results.
    pub nodes: Vec<NodeId>,
    /// None is a view.
    pub results: Vec<NodeId>,
    pub depth: usize,
}

/// A block that is being written.
#[derive(Clone, Copy)]
struct OpenBlock {
    block: BlockId,
    /// The depth of the innermost branch, which nothing is hoisted out of.
    branch_depth: usize,
}

pub struct Graph {
    pub nodes: PrimaryMap<NodeId, Node>,
    pub blocks: PrimaryMap<BlockId, Block>,
    pub isa: Isa,
    /// By depth.
    open: Vec<OpenBlock>,
    known: FxHashMap<(Op, Arguments, Ty), NodeId>,
}

impl Index<NodeId> for Graph {
    type Output = Node;

    fn index(&self, node: NodeId) -> &Node {
        &self.nodes[node]
    }
}

impl Graph {
    pub fn new(isa: Isa) -> Self {
        let mut blocks = PrimaryMap::new();
        let entry = OpenBlock { block: blocks.push(Block::default()), branch_depth: 0 };
        Self { nodes: PrimaryMap::new(), blocks, isa, open: vec![entry], known: FxHashMap::default() }
    }

    pub fn count(&self, node: NodeId) -> usize {
        self[node].ty.count
    }

    pub fn element(&self, node: NodeId) -> ElementType {
        self[node].ty.element
    }

    /// How many blocks are around the node's.
    pub fn depth(&self, node: NodeId) -> usize {
        self.blocks[self[node].block].depth
    }

    pub fn results(&self, node: NodeId) -> impl Iterator<Item = NodeId> + use<> {
        let first = node.index() + 1;
        let count = self.nodes.as_values_slice()[first..].iter().take_while(|next| next.op == Op::Result).count();
        (first..first + count).map(NodeId::new)
    }

    /// The blocks that a node runs.
    pub fn inner_blocks(&self, node: NodeId) -> SmallVec<[BlockId; 2]> {
        match &self[node].op {
            &Op::Loop { condition, body } => [condition, body].into(),
            Op::Branch(blocks) => blocks[..].into(),
            Op::Parameter
            | Op::Result
            | Op::Scalar(_)
            | Op::Table(_)
            | Op::View(_)
            | Op::Index
            | Op::Apply(_)
            | Op::Reduce(_)
            | Op::Write(_)
            | Op::Special(_)
            | Op::Evaluate(_)
            | Op::Request(_)
            | Op::Retype(..)
            | Op::Tick(_) => SmallVec::new(),
        }
    }

    /// The array that a node changes in place, if it can.
    pub fn overwritten(&self, node: NodeId) -> Option<NodeId> {
        match &self[node].op {
            Op::Write(_) => self[node].arguments.get(1).copied(),
            Op::Special(special) if matches!(**special, Special::Put(..)) => self[node].arguments.last().copied(),
            _ => None,
        }
    }

    fn current(&self) -> OpenBlock {
        self.open[self.open.len() - 1]
    }

    fn push(&mut self, op: Op, arguments: &[NodeId], ty: Ty, block: BlockId) -> NodeId {
        let is_listed = !matches!(op, Op::Parameter | Op::Result | Op::Scalar(_) | Op::Table(_));
        let node = self.nodes.push(Node { op, arguments: arguments.into(), ty, block });
        if is_listed {
            self.blocks[block].nodes.push(node);
        }
        node
    }

    /// Whether the block being written may read the node.
    fn is_visible(&self, node: NodeId) -> bool {
        self.open.get(self.depth(node)).is_some_and(|open| open.block == self[node].block)
    }

    pub fn pure(&mut self, op: Op, arguments: &[NodeId], ty: Ty) -> NodeId {
        let floor = if matches!(op, Op::Scalar(_) | Op::Table(_)) { 0 } else { self.current().branch_depth };
        let key = (op, Arguments::from_slice(arguments), ty);
        if let Some(&node) = self.known.get(&key).filter(|&&node| self.is_visible(node)) {
            return node;
        }
        let depth = arguments.iter().map(|&argument| self.depth(argument)).fold(floor, usize::max);
        let node = self.push(key.0.clone(), arguments, ty, self.open[depth].block);
        self.known.insert(key, node);
        node
    }

    pub fn special(&mut self, special: Special, arguments: &[NodeId], element: ElementType, count: usize) -> NodeId {
        self.pure(Op::Special(Box::new(special)), arguments, Ty { element, count })
    }

    /// Adds a node that stays where it is, and gives its results.
    pub fn ordered(&mut self, op: Op, arguments: &[NodeId], results: &[Ty]) -> Vec<NodeId> {
        let arguments: Arguments = arguments.iter().map(|&x| self.whole(x)).collect();
        let block = self.current().block;
        let node = self.push(op, &arguments, Ty::NONE, block);
        results.iter().map(|&ty| self.push(Op::Result, &[node], ty, block)).collect()
    }

    pub fn parameter(&mut self, ty: Ty) -> NodeId {
        let block = self.current().block;
        let node = self.push(Op::Parameter, &[], ty, block);
        self.blocks[block].parameters.push(node);
        node
    }

    /// A value that stands for any other, to see what is computed from it. Nothing that runs may read it.
    pub fn placeholder(&mut self, ty: Ty) -> NodeId {
        self.push(Op::Parameter, &[], ty, self.current().block)
    }

    /// Starts a block of a branch, or else of a loop.
    pub fn open(&mut self, is_branch: bool) {
        let depth = self.open.len();
        let branch_depth = if is_branch { depth } else { self.current().branch_depth };
        let block = self.blocks.push(Block { depth, ..Block::default() });
        self.open.push(OpenBlock { block, branch_depth });
    }

    /// Goes back to a block of a finished graph. What is added then goes at its end, and shares nothing with the rest.
    pub fn reopen(&mut self, block: BlockId) {
        let depth = self.blocks[block].depth;
        // Only constants go further out than the block, and those go to the entry.
        self.open = vec![OpenBlock { block: BlockId::ENTRY, branch_depth: 0 }; depth];
        self.open.push(OpenBlock { block, branch_depth: depth });
        self.known = FxHashMap::default();
    }

    pub fn close(&mut self, results: &[NodeId]) -> BlockId {
        let block = self.current().block;
        self.blocks[block].results = results.iter().map(|&result| self.whole(result)).collect();
        self.open.pop();
        block
    }

    pub fn scalar(&mut self, element: ElementType, bits: u128) -> NodeId {
        let bits = bits & u128::MAX >> (128 - 8 * element.size());
        self.pure(Op::Scalar(bits), &[], Ty { element, count: 1 })
    }

    pub fn constant(&mut self, tensor: &Tensor) -> NodeId {
        match tensor.len() {
            1 => self.scalar(tensor.element(), bits_of(tensor.bytes())),
            count => self.pure(Op::Table(Box::new(tensor.clone())), &[], Ty { element: tensor.element(), count }),
        }
    }

    /// The bits of a constant whose elements are all the same.
    pub fn known_bits(&self, node: NodeId) -> Option<u128> {
        match self[node].op {
            Op::Scalar(bits) => Some(bits),
            Op::View(_) => self.known_bits(self[node].arguments[0]),
            _ => None,
        }
    }
}

pub fn bits_of(bytes: &[u8]) -> u128 {
    let mut word = [0; 16];
    word[..bytes.len()].copy_from_slice(bytes);
    u128::from_le_bytes(word)
}
