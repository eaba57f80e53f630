//! Decides which values are written to memory.
//!
//! Going backward, an op joins the group of its readers if they are all in one. Going forward, a group of elementwise
//! ops is then left to each of its readers to compute again, if that moves fewer bytes than storing its result would.

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};
use tandem_ir::{EntitySet, Module, OpId, OpKind, RegionId, ValueId};

use super::{Role, attention, role};
use crate::local::{Local, count_uses};

/// No longer expression is computed twice. This also keeps the model's own work linear.
const MOST_REPEATED_OPS: usize = 64;
/// Beyond so many, further readers change no decision.
const MOST_READERS: usize = 8;

/// Who reads a value.
#[derive(Default)]
struct Readers {
    groups: SmallVec<[usize; 2]>,
    /// Its maker is the root of a group, even if there is one reader.
    starts_group: bool,
    needs_buffer: bool,
}

struct Group {
    /// The root comes first.
    ops: Vec<OpId>,
    has_product: bool,
    /// How many groups read the root, or `None` if it must be stored.
    readers: Option<usize>,
}

/// A value that is not stored, as each reader computes it.
#[derive(Default)]
struct Expression {
    ops: usize,
    /// The buffers that it comes from, with the number of elements read of each.
    sources: Vec<(ValueId, usize)>,
}

struct Chooser<'a> {
    local: &'a Local,
    module: &'a Module,
    uses: FxHashMap<ValueId, usize>,
    /// Values that come from far smaller ones or from nothing, such as zeros and masks. They are made where they are
    /// needed, even inside a loop.
    made_up: EntitySet<ValueId>,
    readers: FxHashMap<ValueId, Readers>,
    /// In the reverse of the program's order, with the groups of a region after that of the op that holds it.
    groups: Vec<Group>,
    /// How many of them come after a receive.
    after_receive: usize,
}

/// The ops whose results are stored.
pub(super) fn choose(local: &Local) -> EntitySet<OpId> {
    let (uses, made_up, readers, groups) = Default::default();
    let mut chooser = Chooser { local, module: &local.module, uses, made_up, readers, groups, after_receive: 0 };
    count_uses(&local.module, local.body, &mut chooser.uses);
    local.module.walk(local.body, &mut |op| chooser.note_if_made_up(op));
    chooser.group(local.body);
    chooser.roots()
}

impl Chooser<'_> {
    fn count(&self, value: ValueId) -> usize {
        self.module.ty(value).count().unwrap_or(0)
    }

    fn expands(&self, id: OpId) -> bool {
        let op = &self.module[id];
        matches!(op.kind, OpKind::BroadcastInDim { .. }) && self.count(op.operands[0]) < self.count(op.results[0])
    }

    fn note_if_made_up(&mut self, id: OpId) {
        let op = &self.module[id];
        let from_nothing = op.operands.iter().all(|&operand| self.made_up.contains(operand));
        if matches!(role(&op.kind), Role::View | Role::Elementwise) && (from_nothing || self.expands(id)) {
            self.made_up.insert(op.results[0]);
        }
    }

    /// A scatter of one element into each row of a constant is a mask. That is the gradient of picking a label's logit.
    fn role(&self, id: OpId) -> Role {
        let op = &self.module[id];
        if let (OpKind::Scatter(scatter), &[input, _, updates]) = (&op.kind, &op.operands[..])
            && let (&[along], Some(sizes)) = (&scatter.inserted_window_dims[..], self.module.ty(input).static_dims())
            && scatter.input_batching_dims.len() + 1 == sizes.len()
            && self.count(updates).checked_mul(sizes[along]) == Some(self.count(input))
            && self.made_up.contains(input)
        {
            return Role::Elementwise;
        }
        role(&op.kind)
    }

    fn group(&mut self, region: RegionId) {
        let module = self.module;
        module[region].results.iter().for_each(|&value| self.readers.entry(value).or_default().needs_buffer = true);
        let mut in_attention = FxHashMap::default();
        for &op in module[region].ops.iter().rev() {
            let role = self.role(op);
            let Some(group) = in_attention.get(&op).copied().or_else(|| self.group_for(op, role)) else { continue };
            self.groups[group].ops.push(op);
            self.groups[group].has_product |= role == Role::Product;
            if !in_attention.contains_key(&op) {
                let members = attention::before(module, op, &self.uses).unwrap_or_default();
                in_attention.extend(members.into_iter().map(|member| (member, group)));
            }
            self.note_reads(op, role, group);
            if matches!(module[op].kind, OpKind::Recv { .. }) {
                self.after_receive = self.groups.len();
            }
            if module[op].kind.is_control_flow() {
                module[op].regions.iter().for_each(|&inner| self.group(inner));
            }
        }
    }

    /// `None` if the op is dead.
    fn group_for(&mut self, op: OpId, role: Role) -> Option<usize> {
        let results = &self.module[op].results;
        let mut reader_count = None;
        if role != Role::Alone {
            let readers = results.iter().find_map(|result| self.readers.get(result))?;
            let is_free = role != Role::Consumer && !readers.needs_buffer && !self.local.has_own_layout(results[0]);
            if let (&[group], true) = (&readers.groups[..], is_free && !readers.starts_group)
                && (role != Role::Product || self.has_room(group, results[0]))
            {
                return Some(group);
            }
            reader_count = is_free.then_some(readers.groups.len());
        }
        self.groups.push(Group { ops: Vec::new(), has_product: false, readers: reader_count });
        Some(self.groups.len() - 1)
    }

    /// Whether a group takes in the product that feeds it. One that would only store it wider does not, and a
    /// product that can run while the chip waits for a message is not put off until then.
    fn has_room(&self, group: usize, product: ValueId) -> bool {
        let Group { ops, has_product, readers } = &self.groups[group];
        let widens = readers.is_some() && self.local.bytes(self.module[ops[0]].results[0]) > self.local.bytes(product);
        !has_product && !widens && group >= self.after_receive
    }

    fn note_reads(&mut self, id: OpId, role: Role, group: usize) {
        let (op, expands) = (&self.module[id], self.expands(id));
        let updates = matches!(op.kind, OpKind::DynamicUpdateSlice | OpKind::Scatter(_)) && role != Role::Elementwise;
        for (index, input) in self.module.inputs(id).into_iter().enumerate() {
            let is_made_up = self.made_up.contains(input);
            let is_state = op.kind.is_control_flow() || (updates && index == 0);
            let readers = self.readers.entry(input).or_default();
            // What is broadcast would otherwise be computed again for each copy.
            readers.needs_buffer |= if is_state || expands { !is_made_up } else { role == Role::Alone };
            // Ops between two products go with the first, which can then store what the second wants.
            readers.starts_group |= is_state || role == Role::Product;
            if readers.groups.len() < MOST_READERS && !readers.groups.contains(&group) {
                readers.groups.push(group);
            }
        }
    }

    fn roots(&self) -> EntitySet<OpId> {
        let (mut roots, mut expressions) = (EntitySet::new(), FxHashMap::default());
        for group in self.groups.iter().rev() {
            let root = group.ops[0];
            let readers = group.readers.filter(|_| !group.has_product);
            let expression = readers.map(|readers| (self.expression(group, &expressions), readers));
            if let Some((expression, readers)) = expression
                && self.is_better_repeated(root, &expression, readers)
            {
                expressions.insert(self.module[root].results[0], expression);
            } else {
                roots.insert(root);
            }
        }
        roots
    }

    fn expression(&self, group: &Group, known: &FxHashMap<ValueId, Expression>) -> Expression {
        let module = self.module;
        let mut expression = Expression { ops: group.ops.len(), sources: Vec::new() };
        // The most elements that the group reads of each value. Readers come before makers, which take their entry out.
        let mut wanted = FxHashMap::<ValueId, usize>::default();
        for op in group.ops.iter().map(|&op| &module[op]) {
            let made = wanted.remove(&op.results[0]).unwrap_or(self.count(op.results[0]));
            for &operand in &op.operands {
                let most = wanted.entry(operand).or_default();
                *most = made.min(self.count(operand)).max(*most);
            }
        }
        for (value, elements) in wanted {
            let own: SmallVec<[_; 4]> =
                known.get(&value).map_or(smallvec![(value, elements)], |it| it.sources[..].into());
            expression.sources.extend(own.into_iter().map(|(source, most)| (source, most.min(elements))));
            expression.ops += known.get(&value).map_or(0, |inner| inner.ops);
        }
        expression.sources.sort_unstable_by(|a, b| b.cmp(a));
        expression.sources.dedup_by_key(|(source, _)| *source);
        expression
    }

    fn is_better_repeated(&self, root: OpId, expression: &Expression, readers: usize) -> bool {
        let result = self.module[root].results[0];
        let share = |&(source, elements): &(ValueId, usize)| {
            self.local.bytes(source) as f64 * elements as f64 / self.count(source).max(1) as f64
        };
        let (read, written) = (expression.sources.iter().map(share).sum::<f64>(), self.local.bytes(result) as f64);
        let readers = readers as f64;
        let is_cheaper = self.made_up.contains(result) || readers * read <= read + (1.0 + readers) * written;
        is_cheaper && expression.ops <= MOST_REPEATED_OPS
    }
}
