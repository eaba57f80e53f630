//! What constraints and groups settle before propagation starts.

use std::rc::Rc;

use rustc_hash::FxHashMap;
use smallvec::smallvec;

use super::build::{Builder, Slot, SlotId};
use super::{Class, Direction, Link, LinkId, Node, NodeId, Site};
use crate::rules;
use crate::tiling::{Tiling, dims};

impl Builder<'_> {
    /// A value without a sharding takes that of its constraints, if they are closed and all agree.
    pub fn apply_constraints(&mut self) {
        let wanted =
            |builder: &Self, link: LinkId| builder.graph.nodes[builder.graph.links[link].nodes[0]].tiling.clone();
        let links: Vec<(LinkId, SlotId)> =
            self.constraints.iter().filter_map(|&link| Some((link, *self.operands[link].first()?))).collect();
        let mut agreed = FxHashMap::<SlotId, Option<Rc<Tiling>>>::default();
        for &(link, slot) in &links {
            let tiling = wanted(self, link);
            agreed.entry(slot).or_insert_with(|| tiling.clone()).take_if(|others| Some(&*others) != tiling.as_ref());
        }
        for (link, slot) in links {
            let node = &mut self.graph.nodes[self.slots[slot].node];
            let is_closed = |tiling: &Rc<Tiling>| tiling.dimensions.iter().all(|cut| !cut.is_open);
            let Some(tiling) = agreed[&slot].clone().filter(is_closed).filter(|_| node.tiling.is_none()) else {
                continue;
            };
            if !node.is_carried {
                node.tiling = Some(tiling);
                continue;
            }
            // The node stands for other values too, which are not constrained. So its users read the constraint's
            // result instead. Partial sums do not propagate, and are the one thing that the node itself is told.
            if !tiling.unreduced.is_empty() {
                let open = Tiling::open(tiling.mesh, tiling.dimensions.len());
                node.tiling = Some(Rc::new(Tiling { unreduced: tiling.unreduced.clone(), ..open }));
            }
            self.slots[slot].uses -= 1;
            self.operands[link][0] = self.redirect(slot, self.graph.links[link].nodes[0]);
        }
    }

    /// Points a slot at another node, and gives a new slot for the old one.
    fn redirect(&mut self, slot: SlotId, to: NodeId) -> SlotId {
        let node = std::mem::replace(&mut self.slots[slot].node, to);
        self.slots.push(Slot { node, uses: 1 })
    }

    /// Groups that share a member are one group.
    pub fn form_groups(&mut self) {
        let (mut members_of, mut groups_of) = (FxHashMap::<_, Vec<_>>::default(), FxHashMap::<_, Vec<_>>::default());
        let all = std::mem::take(&mut self.group_members);
        for &(group, slot) in &all {
            members_of.entry(group).or_default().push(slot);
            groups_of.entry(slot).or_default().push(group);
        }
        for (first, _) in all {
            let (mut members, mut pending) = (Vec::new(), vec![first]);
            while let Some(group) = pending.pop() {
                for slot in members_of.remove(&group).unwrap_or_default() {
                    if let Some(others) = groups_of.remove(&slot) {
                        members.push(slot);
                        pending.extend(others);
                    }
                }
            }
            if members.len() > 1 {
                self.form_group(members);
            }
        }
    }

    fn form_group(&mut self, mut members: Vec<SlotId>) {
        let shape = |slot: SlotId| dims(&self.graph.nodes[self.slots[slot].node].ty);
        let rank = shape(members[0]).len();
        members.retain(|&slot| shape(slot).len() == rank);
        let says_something = |tiling: &Rc<Tiling>| **tiling != Tiling::open(tiling.mesh, rank);
        let tilings = members.iter().filter_map(|&slot| self.graph.nodes[self.slots[slot].node].tiling.clone());
        let tilings: Vec<_> = tilings.filter(says_something).collect();
        let agree = tilings.iter().all(|tiling| *tiling == tilings[0]);

        let mut nodes = Vec::new();
        for slot in members {
            if !agree {
                self.insert_open_copy(slot);
            }
            let id = self.slots[slot].node;
            let node = &mut self.graph.nodes[id];
            node.group = Some(self.graph.groups.len());
            if agree && !tilings.is_empty() {
                node.tiling = Some(tilings[0].clone());
            }
            nodes.push(id);
        }
        self.graph.groups.push(nodes);
    }

    /// Members that disagree keep their shardings, and copies of them form the group.
    fn insert_open_copy(&mut self, slot: SlotId) {
        let original = &self.graph.nodes[self.slots[slot].node];
        let rule = Rc::new(rules::identity(dims(&original.ty), 1));
        let copy = self.graph.nodes.push(Node::new(original.ty.clone(), None, original.instances));
        let (class, allowed, site) = (Class::Elementwise, Direction::BOTH, Site::Edge(smallvec![]));
        let link =
            self.graph.links.push(Link { rule, nodes: smallvec![copy], class, allowed, reads_alone: true, site });
        self.operands[link] = smallvec![self.redirect(slot, copy)];
    }
}
