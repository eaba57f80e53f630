//! Elementwise ops on a large array that differ from it only in a few windows, as updates of just those windows.
//!
//! `where(guard, table.at[i].set(row), table)` is one such op. Another is in the gradient of every `table[i]`, which adds
//! an array that is zero outside one row. In a loop, either would otherwise sweep the table on each trip.

use tandem_ir::ElementType::{BF16, Bool, F16, F32, F64};
use tandem_ir::op::Binary;
use tandem_ir::{Op as ModuleOp, OpKind};
use tandem_kernels::Layout;
use tandem_kernels::elementwise::Primitive::{Add, Copy, Equal, Maximum, Or, Select};

use super::convert::words;
use super::reduce::Combiner;
use super::{Importer, Ty};
use crate::graph::{NodeId, Op, Special, Strided};

/// Sweeping a smaller array costs about as much as finding a window of it.
const SMALLEST_TABLE: usize = 1024;
/// Updates are followed this far back, and while together they touch at most this part of the array.
const LONGEST_CHAIN: usize = 32;
const LARGEST_SHARE: usize = 4;

/// A node that changes part of an array.
struct Update {
    base: NodeId,
    value: NodeId,
    place: Place,
}

enum Place {
    Window(Strided),
    /// A window at each offset that is not negative.
    Scattered {
        offsets: NodeId,
        window: Layout,
    },
}

impl Importer<'_> {
    /// The result of an elementwise op, if it is an update in disguise.
    pub(super) fn partial_update(&mut self, op: &ModuleOp) -> Option<NodeId> {
        if self.ty(op.results[0]).count < SMALLEST_TABLE {
            return None;
        }
        match (&op.kind, &self.nodes(&op.operands)[..]) {
            (OpKind::Select, &[guard, on_true, on_false]) => self.guarded(guard, on_true, on_false),
            (OpKind::Binary(Binary::Add), &[a, b]) => self.accumulated(a, b).or_else(|| self.accumulated(b, a)),
            _ => None,
        }
    }

    /// Whatever it stores is an element of its value, or the sum of one and of what was there.
    fn update(&self, node: NodeId) -> Option<Update> {
        let base = self.graph.overwritten(node)?;
        let arguments = &self.graph[node].arguments;
        match &self.graph[node].op {
            Op::Write(window) => {
                let axes = window.layout.axes().to_vec();
                let place = Strided { source: base, offset: window.offset, shift: arguments.get(2).copied(), axes };
                Some(Update { base, value: arguments[0], place: Place::Window(place) })
            }
            Op::Special(special) => {
                let Special::Put(window, None | Some(Add)) = &**special else { return None };
                let place = Place::Scattered { offsets: arguments[0], window: window.clone() };
                Some(Update { base, value: arguments[1], place })
            }
            _ => None,
        }
    }

    /// The updates that lead to `node`, the last first, from the nearest array that `is_origin` accepts.
    fn updates_since(&self, mut node: NodeId, is_origin: impl Fn(NodeId) -> bool) -> Option<(NodeId, Vec<Update>)> {
        let mut budget = self.graph.count(node) / LARGEST_SHARE;
        let mut updates = Vec::new();
        while !is_origin(node) {
            let update = self.update(node).filter(|_| updates.len() < LONGEST_CHAIN)?;
            budget = budget.checked_sub(self.graph.count(update.value))?;
            node = update.base;
            updates.push(update);
        }
        Some((node, updates))
    }

    /// The updates are made whatever the guard says, since each may read what the one before wrote. Then their windows
    /// get the old elements back, unless the guard chose the new ones.
    fn guarded(&mut self, guard: NodeId, on_true: NodeId, on_false: NodeId) -> Option<NodeId> {
        let guard = self.graph.uniform(guard).filter(|&guard| self.graph.known_bits(guard).is_none())?;
        // An update is newer than its base.
        let (old, new) = (on_true.min(on_false), on_true.max(on_false));
        let (_, updates) = self.updates_since(new, |node| node == old)?;
        let choose = |importer: &mut Self, if_new: NodeId, if_old: NodeId| {
            let [first, second] = if new == on_true { [if_new, if_old] } else { [if_old, if_new] };
            importer.graph.apply(Select, &[guard, first, second])
        };
        let mut result = new;
        for update in updates {
            result = match update.place {
                Place::Window(place) => {
                    let [changed, saved] =
                        [new, old].map(|source| self.graph.view(&Strided { source, ..place.clone() }));
                    let chosen = choose(self, changed, saved);
                    self.graph.write(Some(result), self.graph.count(old), &place, chosen)
                }
                Place::Scattered { offsets, window } => {
                    let readable = self.graph.with_bits(Maximum, offsets, 0);
                    let place = Strided { source: old, offset: 0, shift: None, axes: window.axes().to_vec() };
                    let saved = self.take(place, readable);
                    let skipped = self.graph.offset(-1);
                    let offsets = choose(self, skipped, offsets);
                    self.put(Combiner::Replace, result, offsets, &window, saved)?
                }
            };
        }
        Some(result)
    }

    /// `table + sparse`, where `sparse` is zero outside one window.
    ///
    /// Adding that zero changes one number: -0 becomes 0. So the table is still swept if it may hold a -0, which in a
    /// loop is usually on the first trip alone.
    fn accumulated(&mut self, table: NodeId, sparse: NodeId) -> Option<NodeId> {
        let Ty { element, count } = self.graph[table].ty;
        let Update { base, value, place: Place::Window(place) } = self.update(sparse)? else { return None };
        if self.filling(base) != Some(0) || self.graph.count(value) > count / LARGEST_SHARE {
            return None;
        }
        let must_sweep = self.may_hold_negative_zero(table)?;
        let old = self.graph.view(&Strided { source: table, ..place.clone() });
        let sum = self.binary(Binary::Add, old, value)?;
        let sum = self.convert(sum, element)?;

        self.graph.open(true);
        let zero = self.graph.scalar(element, 0);
        let swept = self.binary(Binary::Add, table, zero).and_then(|swept| self.convert(swept, element));
        let sweep = self.graph.close(&[swept.expect("it was done for the window")]);
        self.graph.open(true);
        let skip = self.graph.close(&[table]);
        let rest = self.graph.ordered(Op::Branch(vec![sweep, skip]), &[must_sweep], &[Ty { element, count }])[0];
        let never = self.graph.scalar(Bool, 0);
        self.negative_zeros.insert(rest, never);
        Some(self.graph.write(Some(rest), count, &place, sum))
    }

    /// The bits of an array that was filled with one constant.
    fn filling(&self, array: NodeId) -> Option<u128> {
        let copied = self.graph.applied(array, Copy);
        self.graph.known_bits(copied.map_or(array, |arguments| arguments[0]))
    }

    /// The large arrays of floats.
    fn tables(&self, nodes: &[NodeId]) -> Vec<NodeId> {
        let is_table = |ty: Ty| matches!(ty.element, F16 | BF16 | F32 | F64) && ty.count >= SMALLEST_TABLE;
        nodes.iter().copied().filter(|&node| is_table(self.graph[node].ty)).collect()
    }

    /// A loop's state, and then for each table in it whether that may hold a -0. Pruning drops what nothing asks for.
    pub(super) fn with_negative_zeros(&mut self, mut state: Vec<NodeId>) -> Vec<NodeId> {
        for table in self.tables(&state) {
            let answer = self.may_hold_negative_zero(table);
            state.push(answer.unwrap_or_else(|| self.graph.scalar(Bool, 1)));
        }
        state
    }

    /// Takes the parameters or the results of a loop whose state is from [`Self::with_negative_zeros`].
    pub(super) fn note_negative_zeros(&mut self, state: &[NodeId]) {
        let tables = self.tables(state);
        let answers = &state[state.len() - tables.len()..];
        self.negative_zeros.extend(tables.into_iter().zip(answers.iter().copied()));
    }

    /// A boolean scalar, if the answer can be had without reading the whole array.
    fn may_hold_negative_zero(&mut self, array: NodeId) -> Option<NodeId> {
        let (origin, updates) = self.updates_since(array, |node| self.negative_zeros.contains_key(&node))?;
        let mut answer = self.negative_zeros[&origin];
        for Update { value, .. } in updates {
            // A sum is -0 only if both terms are.
            let wide = self.widened(value)?;
            let word = words(self.graph.element(wide)).0;
            let bits = self.graph.bitcast(wide, word);
            let found = self.graph.with_bits(Equal, bits, 1 << (word.bits() - 1));
            answer = self.graph.reduce(Or, found, answer, [1, self.graph.count(found), 1]);
        }
        Some(answer)
    }
}
