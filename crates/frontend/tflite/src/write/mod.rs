//! Builds the module that is printed. Its ops are all opaque, so the parser stays the one judge of them.

mod control;
mod entries;
mod stablehlo;
mod state;
mod subgraph;

use std::sync::Arc;

use rustc_hash::FxHashMap;
use tandem_bytecode::Budget;
use tandem_ir::op::Opaque;
use tandem_ir::{
    Attribute, Attributes, ElementType, Literal, Location, Module, OpId, OpKind, Origin, RegionId, Result, Source,
    Symbol, Tensor, Traits, Type, ValueId, Values,
};

use crate::read::{Identity, Model};

struct Writer<'a> {
    model: &'a Model<'a>,
    budget: &'a Budget,
    module: Module,
    /// Of the region being written.
    ops: Vec<OpId>,
    /// Given to each new op.
    location: Location,
    origins: Vec<Origin>,
    /// The function that gives a large constant.
    weights: FxHashMap<Identity, Symbol>,
    /// For each custom op, the number of each set of options that it has been seen with.
    configurations: FxHashMap<&'a str, FxHashMap<&'a Attributes, usize>>,
    state: state::State,
}

pub fn module(model: &Model, budget: &Budget) -> Result<Module> {
    let (module, ops, location, origins, weights, configurations, state) = Default::default();
    let mut writer = Writer { model, budget, module, ops, location, origins, weights, configurations, state };
    for index in 0..model.subgraphs.len() {
        let body = writer.subgraph(index)?;
        writer.module.define(&subgraph_name(index), false, body);
    }
    writer.entries()?;

    let Writer { mut module, origins, .. } = writer;
    let versions = Attributes::default().with("producer", Attribute::integer(0, ElementType::I32));
    module.attributes.set("tf.versions", Attribute::Dictionary(versions));
    module.attributes.set(crate::MARK, Attribute::Unit);
    let mut source = Source::default();
    source.origins = origins;
    module.source = Arc::new(source);
    Ok(module)
}

/// A signature may have any key, so the other functions have a prefix.
fn subgraph_name(index: usize) -> String {
    format!("tandem.subgraph{index}")
}

impl Writer<'_> {
    /// The ops from here on stand for the tensor of this name.
    fn locate(&mut self, name: &str) {
        self.origins.push(Origin { name: name.into(), ..Origin::default() });
        self.location = Location { offset: 0, origin: self.origins.len() as u32 };
    }

    fn op(&mut self, name: &str, operands: &[ValueId], types: Vec<Type>, attributes: Attributes) -> Values {
        self.op_with_regions(name, operands, types, attributes, &[])
    }

    fn op_with_regions(
        &mut self,
        name: &str,
        operands: &[ValueId],
        types: Vec<Type>,
        attributes: Attributes,
        regions: &[RegionId],
    ) -> Values {
        let opaque = Opaque { name: name.into(), properties: Attributes::default(), traits: Traits::UNKNOWN };
        let op = self.module.new_op(OpKind::Opaque(Arc::new(opaque)), operands, types, regions, self.location);
        self.module[op].attributes = attributes;
        self.ops.push(op);
        self.module[op].results.clone()
    }

    fn constant(&mut self, literal: Literal) -> ValueId {
        let types = vec![literal.ty.clone()];
        self.op("tf.Const", &[], types, Attributes::default().with("value", Attribute::Dense(Arc::new(literal))))[0]
    }

    fn scalar(&mut self, element: ElementType, value: f64) -> ValueId {
        self.constant(Literal::new(Tensor::filled(element, &[], value)))
    }

    /// TensorFlow's call allows arguments whose shapes are stated more or less fully than the callee's.
    fn call(&mut self, callee: &str, operands: &[ValueId], types: Vec<Type>, attributes: Attributes) -> Values {
        self.op("tf.StatefulPartitionedCall", operands, types, attributes.with("f", Attribute::Symbol(callee.into())))
    }

    /// A region whose ops `fill` writes from its arguments, returning its results.
    fn region(
        &mut self,
        types: Vec<Type>,
        fill: impl FnOnce(&mut Self, &[ValueId]) -> Result<Values>,
    ) -> Result<RegionId> {
        let region = self.module.new_region(types);
        let (outer, arguments) = (std::mem::take(&mut self.ops), self.module[region].arguments.clone());
        self.module[region].results = fill(self, &arguments)?.into_vec();
        self.module[region].ops = std::mem::replace(&mut self.ops, outer);
        Ok(region)
    }

    /// The declared types of some tensors of a subgraph, which are about to be written.
    fn types(&self, subgraph: usize, tensors: &[usize]) -> Result<Vec<Type>> {
        self.charge_types(subgraph, tensors)?;
        Ok(tensors.iter().map(|&at| self.model.subgraphs[subgraph].tensors[at].ty.clone()).collect())
    }

    /// The text states a tensor's type wherever it is used, and each time counts towards the limit.
    fn charge_types(&self, subgraph: usize, tensors: &[usize]) -> Result<()> {
        const BYTES_PER_TYPE: usize = 96;
        const BYTES_PER_DIMENSION: usize = 24;
        let subgraph = &self.model.subgraphs[subgraph];
        let ranks = tensors.iter().map(|&at| subgraph.tensors[at].ty.dims().map_or(0, <[_]>::len));
        self.budget.spend(ranks.map(|rank| BYTES_PER_TYPE + BYTES_PER_DIMENSION * rank).sum(), subgraph.offset)
    }

    fn call_subgraph(&mut self, index: usize, arguments: &[ValueId], attributes: Attributes) -> Result<Values> {
        let types = self.types(index, &self.model.subgraphs[index].outputs)?;
        Ok(self.call(&subgraph_name(index), arguments, types, attributes))
    }
}
