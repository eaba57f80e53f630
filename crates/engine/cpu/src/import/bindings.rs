//! Which node stands for each value of the module.

use std::ops::Index;

use tandem_ir::{SecondaryMap, ValueId};

use crate::graph::NodeId;

/// Holds the arguments and captures of the region being compiled, and the results of the ops imported so far.
#[derive(Default)]
pub struct Bindings(SecondaryMap<ValueId, Option<NodeId>>);

impl Bindings {
    pub fn get(&self, value: ValueId) -> Option<NodeId> {
        self.0[value]
    }

    pub fn insert(&mut self, value: ValueId, node: NodeId) {
        self.0[value] = Some(node);
    }
}

/// For the operands of the op being imported, which a verified module defines before it.
impl Index<ValueId> for Bindings {
    type Output = NodeId;

    fn index(&self, value: ValueId) -> &NodeId {
        self.0[value].as_ref().unwrap_or_else(|| unreachable!("{value} is read outside the regions that it reaches"))
    }
}
