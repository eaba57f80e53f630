//! The arenas that hold a program.

use std::{
    ops::{Index, IndexMut},
    sync::Arc,
};

use cranelift_entity::{PrimaryMap, entity_impl};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use crate::footprint::Footprint;
use crate::{Attributes, Diagnostic, Literal, Location, OpKind, Place, Result, Side, Source, Symbol, Type};

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct OpId(u32);
entity_impl!(OpId, "op");

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ValueId(u32);
entity_impl!(ValueId, "v");

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct RegionId(u32);
entity_impl!(RegionId, "region");

pub type Values = SmallVec<[ValueId; 4]>;

#[derive(Clone, Debug)]
pub struct Op {
    pub kind: OpKind,
    pub operands: Values,
    pub results: Values,
    pub regions: SmallVec<[RegionId; 2]>,
    /// Whatever `kind` has not decoded.
    pub attributes: Attributes,
    pub location: Location,
    /// Where the user asked for this op to run, with its regions and callees unless they say otherwise.
    pub mark: Option<Side>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Definition {
    Result(OpId, u32),
    Argument(RegionId, u32),
}

#[derive(Clone, Debug)]
pub struct Value {
    pub ty: Type,
    pub definition: Definition,
}

/// The op that ends a region. It is not in the arena: its operands are the region's results.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Terminator {
    /// The one that the region's owner calls for.
    #[default]
    Usual,
    /// In a region of an opaque op.
    Named(Symbol, Attributes),
    Absent,
}

/// One block. It may read values of the regions around it.
#[derive(Clone, Debug, Default)]
pub struct Region {
    pub arguments: Vec<ValueId>,
    pub ops: Vec<OpId>,
    pub results: Vec<ValueId>,
    pub terminator: Terminator,
    /// Of the terminator.
    pub location: Location,
}

#[derive(Clone, Debug)]
pub struct Function {
    pub name: Symbol,
    pub public: bool,
    pub body: RegionId,
    /// As declared, which in TensorFlow may be looser than what the body returns.
    pub result_types: Vec<Type>,
    pub attributes: Attributes,
    /// One for each argument, or none at all.
    pub argument_attributes: Vec<Attributes>,
    /// One for each result, or none at all.
    pub result_attributes: Vec<Attributes>,
    pub location: Location,
}

/// The values that stand for a new piece of a loop's state.
#[derive(Clone, Copy, Debug)]
pub struct LoopState {
    pub in_condition: ValueId,
    pub in_body: ValueId,
    pub result: ValueId,
}

/// A program. The arenas only grow: an op that no region lists is gone.
#[derive(Clone, Debug, Default)]
pub struct Module {
    pub name: Option<Symbol>,
    pub attributes: Attributes,
    /// Top-level ops other than functions, such as meshes.
    pub globals: Vec<OpId>,
    pub source: Arc<Source>,
    functions: Vec<Function>,
    function_index: FxHashMap<Symbol, usize>,
    /// Before the arenas, so that a clone is counted before it is made.
    footprint: Footprint,
    ops: PrimaryMap<OpId, Op>,
    values: PrimaryMap<ValueId, Value>,
    regions: PrimaryMap<RegionId, Region>,
}

macro_rules! arenas {
    ($($id:ty => $field:ident: $item:ty),*) => {$(
        impl Index<$id> for Module {
            type Output = $item;

            #[inline]
            fn index(&self, id: $id) -> &$item {
                &self.$field[id]
            }
        }

        impl IndexMut<$id> for Module {
            #[inline]
            fn index_mut(&mut self, id: $id) -> &mut $item {
                &mut self.$field[id]
            }
        }
    )*};
}

arenas!(OpId => ops: Op, ValueId => values: Value, RegionId => regions: Region);

impl Module {
    /// A module without ops that shares this one's name, attributes and source.
    pub fn empty_like(&self) -> Self {
        let (name, attributes, source) = (self.name.clone(), self.attributes.clone(), self.source.clone());
        Self { name, attributes, source, ..Self::default() }
    }

    /// Makes room for about this many more ops, so that the arenas are not copied as they fill.
    pub fn reserve(&mut self, ops: usize) {
        self.ops.reserve(ops);
        self.values.reserve(ops + ops / 2);
        self.regions.reserve(ops / 4);
    }

    /// Makes an op that no region lists yet.
    pub fn new_op(
        &mut self,
        kind: OpKind,
        operands: &[ValueId],
        result_types: impl IntoIterator<Item = Type>,
        regions: &[RegionId],
        location: Location,
    ) -> OpId {
        let id = self.ops.next_key();
        let mut results = Values::new();
        for (ty, index) in result_types.into_iter().zip(0..) {
            results.push(self.values.push(Value { ty, definition: Definition::Result(id, index) }));
        }
        self.footprint.add::<Op>(1);
        self.footprint.add::<ValueId>(operands.len());
        self.footprint.add::<Value>(results.len());
        let (operands, regions) = (Values::from_slice(operands), SmallVec::from_slice(regions));
        self.ops.push(Op { kind, operands, results, regions, attributes: Attributes::default(), location, mark: None })
    }

    pub fn new_region(&mut self, argument_types: impl IntoIterator<Item = Type>) -> RegionId {
        self.footprint.add::<Region>(1);
        let region = self.regions.push(Region::default());
        for ty in argument_types {
            self.add_argument(region, ty);
        }
        region
    }

    pub fn add_argument(&mut self, region: RegionId, ty: Type) -> ValueId {
        self.footprint.add::<Value>(1);
        let definition = Definition::Argument(region, self[region].arguments.len() as u32);
        let value = self.values.push(Value { ty, definition });
        self[region].arguments.push(value);
        value
    }

    pub fn add_result(&mut self, op: OpId, ty: Type) -> ValueId {
        self.footprint.add::<Value>(1);
        let value = self.values.push(Value { ty, definition: Definition::Result(op, self[op].results.len() as u32) });
        self[op].results.push(value);
        value
    }

    /// Adds state to a `While`. The caller adds its next value to the body's results.
    pub fn add_loop_state(&mut self, op: OpId, initial: ValueId, ty: Type) -> LoopState {
        debug_assert_eq!(self[op].kind, OpKind::While);
        self[op].operands.push(initial);
        LoopState {
            in_condition: self.add_argument(self[op].regions[0], ty.clone()),
            in_body: self.add_argument(self[op].regions[1], ty.clone()),
            result: self.add_result(op, ty),
        }
    }

    /// Makes existing values the op's results, so that their users need no change.
    pub fn set_results(&mut self, op: OpId, results: &[ValueId]) {
        for (&value, index) in results.iter().zip(0..) {
            self[value].definition = Definition::Result(op, index);
        }
        self[op].results = Values::from_slice(results);
    }

    /// Makes existing values the region's arguments, so that their users need no change.
    pub fn set_arguments(&mut self, region: RegionId, arguments: Vec<ValueId>) {
        for (&value, index) in arguments.iter().zip(0..) {
            self[value].definition = Definition::Argument(region, index);
        }
        self[region].arguments = arguments;
    }

    /// Adds a function, or replaces the one of that name.
    pub fn add_function(&mut self, function: Function) {
        match self.function_index.get(&function.name) {
            Some(&at) => self.functions[at] = function,
            None => {
                self.function_index.insert(function.name.clone(), self.functions.len());
                self.functions.push(function);
            }
        }
    }

    /// Adds a function without attributes that returns what its body does.
    pub fn define(&mut self, name: &str, public: bool, body: RegionId) {
        self.add_function(Function {
            name: name.into(),
            public,
            body,
            result_types: self.types(&self[body].results),
            attributes: Attributes::default(),
            argument_attributes: Vec::new(),
            result_attributes: Vec::new(),
            location: self[body].location,
        });
    }

    /// Takes over the functions of a module of the same source, whose origins are numbered from after `origins`.
    pub fn append(&mut self, other: Module, origins: u32) {
        let [ops, values, regions] = [self.ops.len(), self.values.len(), self.regions.len()].map(|count| count as u32);
        let shift = |list: &mut [ValueId]| list.iter_mut().for_each(|value| value.0 += values);
        let relocate = |location: &mut Location| location.origin += if location.origin == 0 { 0 } else { origins };
        self.footprint.absorb(other.footprint);
        for (_, mut op) in other.ops {
            shift(&mut op.operands);
            shift(&mut op.results);
            op.regions.iter_mut().for_each(|region| region.0 += regions);
            relocate(&mut op.location);
            self.ops.push(op);
        }
        for (_, mut value) in other.values {
            match &mut value.definition {
                Definition::Result(op, _) => op.0 += ops,
                Definition::Argument(region, _) => region.0 += regions,
            }
            self.values.push(value);
        }
        for (_, mut region) in other.regions {
            shift(&mut region.arguments);
            shift(&mut region.results);
            region.ops.iter_mut().for_each(|op| op.0 += ops);
            relocate(&mut region.location);
            self.regions.push(region);
        }
        self.functions.reserve(other.functions.len());
        self.function_index.reserve(other.functions.len());
        for mut function in other.functions {
            function.body.0 += regions;
            relocate(&mut function.location);
            self.add_function(function);
        }
    }

    pub fn functions(&self) -> &[Function] {
        &self.functions
    }

    pub fn function(&self, name: &str) -> Option<&Function> {
        Some(&self.functions[*self.function_index.get(name)?])
    }

    /// The caller must leave the name as it is.
    pub fn function_mut(&mut self, name: &str) -> Option<&mut Function> {
        Some(&mut self.functions[*self.function_index.get(name)?])
    }

    pub fn retain_functions(&mut self, keep: impl FnMut(&Function) -> bool) {
        self.functions.retain(keep);
        self.function_index = self.functions.iter().map(|function| function.name.clone()).zip(0..).collect();
    }

    /// The only public function, or else `@main`, or else the only function.
    pub fn entry(&self) -> Result<&Function> {
        let mut public = self.functions.iter().filter(|function| function.public);
        match (public.next(), public.next(), self.function("main"), &self.functions[..]) {
            (Some(entry), None, ..) | (_, _, Some(entry), _) | (.., [entry]) => Ok(entry),
            (.., []) => Err(Diagnostic::invalid(format!("{} holds no function", self.source.name))),
            _ => Err(Diagnostic::invalid(format!("{} has several functions and no @main", self.source.name))
                .help("choose one with `ReadOptions::entry`")),
        }
    }

    /// How many ops the arena holds, listed or not.
    pub fn op_count(&self) -> usize {
        self.ops.len()
    }

    /// How many values the arena holds, in use or not.
    pub fn value_count(&self) -> usize {
        self.values.len()
    }

    #[inline]
    pub fn ty(&self, value: ValueId) -> &Type {
        &self.values[value].ty
    }

    pub fn types(&self, values: &[ValueId]) -> Vec<Type> {
        values.iter().map(|&value| self.ty(value).clone()).collect()
    }

    #[inline]
    pub fn producer(&self, value: ValueId) -> Option<OpId> {
        match self[value].definition {
            Definition::Result(op, _) => Some(op),
            Definition::Argument(..) => None,
        }
    }

    #[inline]
    pub fn constant(&self, value: ValueId) -> Option<&Literal> {
        match &self[self.producer(value)?].kind {
            OpKind::Constant(literal) => Some(literal),
            _ => None,
        }
    }

    pub fn place(&self, op: OpId) -> Place {
        self.source.place(self[op].location)
    }

    /// Visits every op of a region, each before the ops inside it. Calls are not followed.
    pub fn walk(&self, region: RegionId, visit: &mut impl FnMut(OpId)) {
        for &op in &self[region].ops {
            visit(op);
            self[op].regions.iter().for_each(|&inner| self.walk(inner, visit));
        }
    }

    /// Every op of every function, in the order of [`Module::walk`].
    pub fn all_ops(&self) -> Vec<OpId> {
        let mut ops = Vec::new();
        self.functions.iter().for_each(|function| self.walk(function.body, &mut |op| ops.push(op)));
        ops
    }

    /// The values from outside that these regions read, each once, in order of first use.
    pub fn captures(&self, regions: &[RegionId]) -> Vec<ValueId> {
        fn visit(module: &Module, region: RegionId, known: &mut FxHashSet<ValueId>, found: &mut Vec<ValueId>) {
            known.extend(&module[region].arguments);
            for &op in &module[region].ops {
                found.extend(module[op].operands.iter().filter(|&&value| known.insert(value)));
                module[op].regions.iter().for_each(|&inner| visit(module, inner, known, found));
                known.extend(&module[op].results);
            }
            found.extend(module[region].results.iter().filter(|&&value| known.insert(value)));
        }
        let (mut known, mut found) = (FxHashSet::default(), Vec::new());
        regions.iter().for_each(|&region| visit(self, region, &mut known, &mut found));
        found
    }

    /// All that an op reads: its operands, then what its regions capture.
    pub fn inputs(&self, op: OpId) -> Values {
        self[op].operands.iter().copied().chain(self.captures(&self[op].regions)).collect()
    }
}
