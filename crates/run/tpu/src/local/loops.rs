//! Lowers a loop with only the state that the compiler would keep.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;
use tandem_ir::{OpId, OpKind, RegionId, ValueId, Values};

use super::count_uses;
use super::lower::Lowering;

impl Lowering<'_> {
    /// State that never changes takes no memory of its own: the loop reads it from outside.
    pub fn while_loop(&mut self, id: OpId, operands: &[ValueId]) -> Values {
        let source = self.source;
        let (op, body) = (&source[id], &source[source[id].regions[1]]);
        let changes = |index: usize| body.arguments[index] != body.results[index];
        let carried: Vec<_> = (0..operands.len()).filter(|&index| changes(index)).collect();

        let captured = source.captures(&op.regions);
        let outside = self.map.all(&captured);
        for (&original, &value) in captured.iter().zip(&outside) {
            let entrance = self.entrance(value);
            self.map.insert(original, entrance);
        }
        let regions = [op.regions[0], op.regions[1]].map(|original| {
            let region = self.local.module.new_region([]);
            for (index, &argument) in source[original].arguments.iter().enumerate() {
                if changes(index) {
                    self.add_argument(region, argument);
                } else {
                    let entrance = self.entrance(operands[index]);
                    self.map.insert(argument, entrance);
                }
            }
            self.fill(region, original);
            region
        });
        self.map.bind(&captured, &outside);

        let module = &mut self.local.module;
        module[regions[1]].results = pick(&module[regions[1]].results, &carried);
        let initial = pick(operands, &carried);
        let first_alike = self.first_alike(regions, &initial);
        let kept: Vec<_> = (0..carried.len()).filter(|&at| first_alike[at] == at).collect();

        let module = &mut self.local.module;
        module[regions[1]].results = pick(&module[regions[1]].results, &kept);
        for region in regions {
            module.set_arguments(region, pick(&module[region].arguments, &kept));
        }
        let types = kept.iter().map(|&at| self.shard(op.results[carried[at]])).collect();
        let state = self.push(OpKind::While, &pick(&initial, &kept), types, &regions);

        let mut results = Values::from_slice(operands);
        for (&index, &first) in carried.iter().zip(&first_alike) {
            results[index] = state[kept.partition_point(|&at| at < first)];
        }
        results
    }

    /// What loops read in the place of an array from outside. It is the array itself, unless a later pass finds that
    /// they want it narrower or in another layout.
    fn entrance(&mut self, value: ValueId) -> ValueId {
        let ty = self.local.module.ty(value).clone();
        if ty.dims().is_some_and(|dims| dims.len() >= 2) { self.shared(OpKind::Convert, value, ty) } else { value }
    }

    /// For each piece of state, the first that is sure to equal it. A scan stacks a value once for each time that the
    /// program computes it, and the compiler keeps one stack.
    fn first_alike(&self, regions: [RegionId; 2], initial: &[ValueId]) -> Vec<usize> {
        let (module, mut uses) = (&self.local.module, FxHashMap::default());
        regions.iter().for_each(|&region| count_uses(module, region, &mut uses));
        let [condition, body] = regions.map(|region| &module[region]);
        let recipe = |at: usize| {
            let update = &module[module.producer(body.results[at])?];
            let is_stack = update.kind == OpKind::DynamicUpdateSlice && update.operands[0] == body.arguments[at];
            let is_only_written = [condition.arguments[at], body.arguments[at], body.results[at]]
                .map(|value| uses.get(&value).copied().unwrap_or(0))
                == [0, 1, 1];
            (is_stack && is_only_written).then(|| (initial[at], &update.operands[1..]))
        };
        let mut firsts = FxHashMap::default();
        let first = |at: usize| match recipe(at).map(|recipe| firsts.entry(recipe)) {
            Some(Entry::Occupied(first)) => *first.get(),
            Some(Entry::Vacant(first)) => *first.insert(at),
            None => at,
        };
        (0..initial.len()).map(first).collect()
    }
}

fn pick(values: &[ValueId], indices: &[usize]) -> Vec<ValueId> {
    indices.iter().map(|&index| values[index]).collect()
}
