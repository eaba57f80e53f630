//! From a module's ops to the graph. Calls are inlined, and an op without a fast form is left to the evaluator.

mod batched;
mod bindings;
mod control;
mod convert;
mod elementwise;
mod fourier;
mod indexing;
mod movement;
mod product;
mod random;
mod reduce;
mod sort;
mod updates;
mod window;

use std::cell::OnceCell;

use bindings::Bindings;
use rustc_hash::FxHashMap;
use tandem_eval::is_request;
use tandem_ir::{Diagnostic, ElementType, Module, OpId, OpKind, RegionId, Result, SecondaryMap, Type, ValueId, limits};
use tandem_kernels::Isa;

use crate::graph::{Graph, NodeId, Op, Strided, Ty};

/// Larger types are left to the evaluator, so that no sum or product of sizes overflows.
const LARGEST_COUNT: usize = 1 << 40;

struct Importer<'m> {
    module: &'m Module,
    graph: Graph,
    values: Bindings,
    /// Imported so far. Unrolling and folding import a region many times, so they stop at the limit on a program.
    ops: usize,
    /// How often each value of the module is read, once that is needed.
    readers: OnceCell<SecondaryMap<ValueId, u32>>,
    /// The region that lists each op of the module, once that is needed.
    regions: OnceCell<SecondaryMap<OpId, Option<RegionId>>>,
    /// For some large arrays of floats, a boolean scalar that is false only if no element is -0.
    negative_zeros: FxHashMap<NodeId, NodeId>,
}

pub fn import(module: &Module, region: RegionId, isa: Isa) -> Result<Graph> {
    module.inlined_size(region)?;
    let mut importer = Importer {
        module,
        graph: Graph::new(isa),
        values: Bindings::default(),
        ops: 0,
        readers: OnceCell::new(),
        regions: OnceCell::new(),
        negative_zeros: FxHashMap::default(),
    };
    for value in module[region].arguments.iter().copied().chain(module.captures(&[region])) {
        let parameter = importer.graph.parameter(ty_of(module.ty(value)));
        importer.values.insert(value, parameter);
    }
    importer.ops(region)?;
    let results = importer.nodes(&module[region].results);
    importer.graph.close(&results);
    Ok(importer.graph)
}

fn ty_of(ty: &Type) -> Ty {
    match (ty.element(), ty.count()) {
        (Some(element), Some(count)) if element != ElementType::String && count <= LARGEST_COUNT => {
            Ty { element, count }
        }
        _ => Ty::BOXED,
    }
}

fn count(dims: &[usize]) -> usize {
    dims.iter().product()
}

/// The dimensions below `rank` that are in none of the lists.
fn others(rank: usize, lists: &[&[usize]]) -> Vec<usize> {
    (0..rank).filter(|dimension| lists.iter().all(|list| !list.contains(dimension))).collect()
}

impl<'m> Importer<'m> {
    fn nodes(&self, values: &[ValueId]) -> Vec<NodeId> {
        values.iter().map(|&value| self.values[value]).collect()
    }

    fn dims(&self, value: ValueId) -> &'m [usize] {
        self.module.ty(value).dims().unwrap_or_default()
    }

    fn ty(&self, value: ValueId) -> Ty {
        ty_of(self.module.ty(value))
    }

    fn readers(&self, value: ValueId) -> u32 {
        let module = self.module;
        self.readers.get_or_init(|| {
            let mut readers = SecondaryMap::new();
            let mut note = |values: &[ValueId]| values.iter().for_each(|&value| readers[value] += 1);
            module.functions().iter().for_each(|function| note(&module[function.body].results));
            for op in module.all_ops() {
                note(&module[op].operands);
                module[op].regions.iter().for_each(|&region| note(&module[region].results));
            }
            readers
        })[value]
    }

    fn region_of(&self, op: OpId) -> Option<RegionId> {
        let module = self.module;
        self.regions.get_or_init(|| {
            let bodies = module.functions().iter().map(|function| function.body);
            let inner = module.all_ops().into_iter().flat_map(|op| module[op].regions.iter().copied());
            let listed = |region: RegionId| module[region].ops.iter().map(move |&op| (op, Some(region)));
            bodies.chain(inner).flat_map(listed).collect()
        })[op]
    }

    /// The op of this very region that makes a value. It is the importer's only way to look through a value: a captured
    /// one may come from outside the region being compiled, where nothing has a node.
    fn producer_in(&self, region: RegionId, value: ValueId) -> Option<OpId> {
        self.module.producer(value).filter(|&op| self.region_of(op) == Some(region))
    }

    fn strided(&mut self, value: ValueId) -> Strided {
        self.graph.strided(self.values[value], self.dims(value))
    }

    /// The node of `from` as a value of `to`'s type, which may be looser or stricter.
    fn coerced(&mut self, op: OpId, from: ValueId, to: ValueId) -> NodeId {
        let node = self.values[from];
        let ty = self.ty(to);
        if self.graph[node].ty == ty {
            return node;
        }
        let dims = self.dims(if ty == Ty::BOXED { from } else { to });
        self.graph.ordered(Op::Retype(op, Box::new(dims.into())), &[node], &[ty])[0]
    }

    fn bind(&mut self, values: &[ValueId], nodes: &[NodeId]) {
        values.iter().zip(nodes).for_each(|(&value, &node)| self.values.insert(value, node));
    }

    fn pass(&mut self, op: OpId, from: &[ValueId], to: &[ValueId]) {
        let nodes = self.all_coerced(op, from, to);
        self.bind(to, &nodes);
    }

    fn all_coerced(&mut self, op: OpId, from: &[ValueId], to: &[ValueId]) -> Vec<NodeId> {
        from.iter().zip(to).map(|(&from, &to)| self.coerced(op, from, to)).collect()
    }

    /// Imports a region whose arguments are bound.
    fn ops(&mut self, region: RegionId) -> Result<()> {
        for &op in &self.module[region].ops {
            self.ops += 1;
            self.op(op)?;
        }
        Ok(())
    }

    fn callee(&self, op: OpId) -> Option<RegionId> {
        Some(self.module.function(self.module[op].kind.callee()?)?.body)
    }

    /// Imports a region in the place of an op.
    fn inline(&mut self, id: OpId, region: RegionId, operands: &[ValueId]) -> Result<()> {
        let module = self.module;
        self.pass(id, operands, &module[region].arguments);
        self.ops(region)?;
        self.pass(id, &module[region].results, &module[id].results);
        Ok(())
    }

    fn op(&mut self, id: OpId) -> Result<()> {
        let op = &self.module[id];
        if let Some(body) = self.callee(id) {
            return self.inline(id, body, &op.operands);
        }
        match &op.kind {
            OpKind::While => return self.while_loop(id),
            OpKind::If | OpKind::Case => return self.branch(id),
            OpKind::Cluster { .. } => return self.inline(id, op.regions[0], &[]),
            OpKind::OptimizationBarrier => self.pass(id, &op.operands, &op.results),
            &OpKind::Tick { picoseconds } => drop(self.graph.ordered(Op::Tick(picoseconds), &[], &[])),
            OpKind::Opaque(_) => {
                tandem_eval::require_runnable(self.module)?;
                self.delegate(Op::Evaluate(id), id);
            }
            kind if is_request(kind) => self.delegate(Op::Request(id), id),
            _ => match self.fast(id) {
                Some(results) => {
                    self.require_declared_types(id, &results)?;
                    self.bind(&op.results, &results);
                }
                None => self.delegate(Op::Evaluate(id), id),
            },
        }
        Ok(())
    }

    /// Whatever reads a result takes its shape from the module, and its memory from the node.
    fn require_declared_types(&self, id: OpId, results: &[NodeId]) -> Result<()> {
        let op = &self.module[id];
        if results.iter().map(|&node| self.graph[node].ty).eq(op.results.iter().map(|&value| self.ty(value))) {
            return Ok(());
        }
        let message = format!("the compiler gave {} results of the wrong types", op.kind.name());
        Err(Diagnostic::internal(message).at(self.module.place(id)))
    }

    fn delegate(&mut self, op: Op, id: OpId) {
        let results = &self.module[id].results;
        let types: Vec<_> = results.iter().map(|&result| self.ty(result)).collect();
        let nodes = self.graph.ordered(op, &self.nodes(&self.module.inputs(id)), &types);
        self.bind(results, &nodes);
    }

    /// The results of an op that has a fast form.
    fn fast(&mut self, id: OpId) -> Option<Vec<NodeId>> {
        use OpKind as K;
        let op = &self.module[id];
        if op.operands.iter().chain(&op.results).any(|&value| self.ty(value) == Ty::BOXED) {
            return None;
        }
        if op.results.iter().all(|&result| self.ty(result).count == 0) {
            // The op has nothing to compute, but it may have something to do.
            if self.module.traits(id).has_effect || matches!(op.kind, K::Native(_) | K::CustomCall(_) | K::Rng(_)) {
                return None;
            }
            return Some(op.results.iter().map(|&result| self.empty(self.ty(result).element)).collect());
        }
        let takes_empty =
            matches!(op.kind, K::Concatenate { .. } | K::Pad(_) | K::DynamicUpdateSlice | K::Reduce { .. });
        if !takes_empty && op.operands.iter().chain(&op.results).any(|&value| self.ty(value).count == 0) {
            return None;
        }
        let single = match &op.kind {
            K::Reduce { dimensions } => return self.reduce(op, dimensions),
            K::ReduceWindow(window) => return self.reduce_window(op, window),
            K::Scatter(scatter) => return self.scatter(op, scatter),
            K::Sort { dimension, .. } => return self.sort(op, *dimension),
            K::TopK { k } => return self.top_k(op.operands[0], *k),
            K::RngBitGenerator(algorithm) => return self.random_bits(op, *algorithm),
            K::Map { .. } => return self.lanewise(op.regions[0], &self.nodes(&op.operands)),
            K::Cholesky { .. } | K::TriangularSolve(_) | K::CustomCall(_) => return self.tiny_linear_algebra(id),
            K::Fft { kind, length } => self.fft(op, *kind, length),
            K::SelectAndScatter(window) => self.select_and_scatter(op, window),
            K::Gather(gather) => self.gather(op, gather),
            K::DotGeneral(dot) => self.dot_general(op, dot, false),
            K::Transpose { permutation } => self.transposed_product(id, permutation).or_else(|| self.movement(op)),
            K::Convolution(convolution) => self.convolution(op, convolution),
            K::Select | K::Binary(_) => self.partial_update(op).or_else(|| self.elementwise(op)),
            K::Constant(_) | K::Unary(_) | K::Compare(..) | K::Clamp | K::Convert | K::ReducePrecision { .. } => {
                self.elementwise(op)
            }
            K::BitcastConvert => self.elementwise(op).or_else(|| self.movement(op)),
            K::Iota { .. }
            | K::BroadcastInDim { .. }
            | K::Reshape
            | K::Reverse { .. }
            | K::Slice(_)
            | K::Concatenate { .. }
            | K::Pad(_)
            | K::DynamicSlice { .. }
            | K::DynamicUpdateSlice
            | K::GetDimensionSize { .. } => self.movement(op),
            // The evaluator knows every op, so this is right for a new one too.
            _ => None,
        };
        Some(vec![single?])
    }

    fn empty(&mut self, element: ElementType) -> NodeId {
        self.graph.constant(&tandem_ir::Tensor::zeros(element, &[0]))
    }

    /// Applies a region on scalars to whole arrays of one length, if it holds only elementwise ops.
    fn lanewise(&mut self, region: RegionId, arguments: &[NodeId]) -> Option<Vec<NodeId>> {
        let module = self.module;
        let fits = |(&value, &node): (&ValueId, &NodeId)| self.ty(value) == Ty { count: 1, ..self.graph[node].ty };
        if !module[region].arguments.iter().zip(arguments).all(fits) {
            return None;
        }
        self.bind(&module[region].arguments, arguments);
        for &id in &module[region].ops {
            let op = &module[id];
            self.ops += 1;
            if self.ops > limits::INLINED_OPS || op.operands.iter().chain(&op.results).any(|&x| self.ty(x).count != 1) {
                return None;
            }
            let results = match (&op.kind, self.callee(id)) {
                (_, Some(body)) => self.lanewise(body, &self.nodes(&op.operands))?,
                (OpKind::Reshape | OpKind::BroadcastInDim { .. }, _) => self.nodes(&op.operands),
                _ => vec![self.elementwise(op)?],
            };
            self.bind(&op.results, &results);
        }
        let count = arguments.iter().map(|&argument| self.graph.count(argument)).max().unwrap_or(1);
        Some(module[region].results.iter().map(|&result| self.graph.splat(self.values[result], count)).collect())
    }
}
