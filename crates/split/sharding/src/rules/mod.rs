//! The rule of each op: which dimensions of its operands and results are the same factor, and so are cut alike.

mod indexing;
mod linear;
mod movement;

use smallvec::SmallVec;
use tandem_ir::op::FactorRole::{self, NeedReplication, PassThrough, Permutation, Reduction};
use tandem_ir::op::{Collective, CollectiveKind, CustomCall, Factor, ShardingRule};
use tandem_ir::{Module, OpId, OpKind};

use crate::tiling::dims;

/// `None` for an op that takes and makes its tensors however they are sharded.
pub(crate) fn rule(module: &Module, id: OpId) -> Option<ShardingRule> {
    use OpKind as K;
    let op = &module[id];
    let shapes = op.operands.iter().chain(&op.results).map(|&value| dims(module.ty(value)));
    let mut rule = Draft::new(shapes.collect(), op.operands.len());
    match &op.kind {
        K::Constant(_) | K::Iota { .. } | K::Rng(_) | K::ReplicaId | K::PartitionId => return None,
        K::Send { .. } | K::Recv { .. } | K::Launch { .. } | K::Join | K::HostCall(_) | K::Tick { .. } => return None,
        K::Infeed { .. } | K::Outfeed { .. } | K::ChannelSend(_) | K::ChannelRecv(_) => return None,
        K::GetDimensionSize { .. } | K::Tuple | K::GetTupleElement { .. } => return None,
        // Its tensors may have no rank.
        _ if op.operands.iter().chain(&op.results).any(|&value| is_unranked(module, value)) => {}

        kind if is_elementwise(kind) => rule.pointwise(rule.result(0).len()),
        K::BitcastConvert => rule.pointwise(rule.operand(0).len().min(rule.result(0).len())),
        K::BroadcastInDim { dimensions } | K::DynamicBroadcastInDim { dimensions } => rule.broadcast(dimensions),
        K::Reshape => rule.reshape(),
        K::Transpose { permutation } => rule.transpose(permutation),
        K::Reverse { dimensions } => rule.pointwise_but(dimensions, Permutation),
        K::Concatenate { dimension } => rule.pointwise_but(&[*dimension], Permutation),
        K::Slice(_) | K::Pad(_) => rule.resize(Permutation, false),
        K::DynamicSlice { .. } | K::TopK { .. } => rule.resize(NeedReplication, true),
        K::DynamicUpdateSlice => rule.dynamic_update_slice(),
        K::Gather(gather) => rule.gather(gather),
        K::Scatter(scatter) => rule.scatter(scatter),

        K::Reduce { dimensions } => rule.reduce(dimensions),
        K::ReduceWindow(window) => rule.reduce_window(window),
        K::SelectAndScatter(window) => rule.select_and_scatter(window),
        K::Sort { dimension, .. } => rule.sort(*dimension),
        K::DotGeneral(dot) => rule.dot(dot),
        K::RaggedDot(ragged) => rule.ragged_dot(ragged),
        K::Convolution(convolution) => rule.convolution(convolution),
        K::Fft { length, .. } => rule.fft(length.len()),
        K::Cholesky { .. } => rule.matrices(&[0, 1]),
        K::TriangularSolve(solve) => rule.triangular_solve(solve),
        K::BatchNormInference(norm) | K::BatchNormTraining(norm) | K::BatchNormGrad(norm) => {
            rule.batch_norm(norm.feature_index);
        }
        K::RngBitGenerator(_) => rule.alone(rule.result_index(1), PassThrough),
        K::Collective(collective) => rule.collective(collective),
        K::CustomCall(call) if op.kind.annotation().is_some() || &*call.target == "mhlo.erf" => {
            rule.pointwise(rule.result(0).len());
        }
        K::CustomCall(call) => rule.custom_call(call),
        // Nothing is known of it, so it runs on whole tensors.
        _ => {}
    }
    Some(rule.finish())
}

fn is_unranked(module: &Module, value: tandem_ir::ValueId) -> bool {
    module.ty(value).as_tensor().is_some_and(|tensor| tensor.shape.is_none())
}

pub(crate) fn is_elementwise(kind: &OpKind) -> bool {
    use OpKind as K;
    matches!(kind, K::Unary(_) | K::Binary(_) | K::Compare(..) | K::Select | K::Clamp | K::Convert | K::Sharding(_))
        || matches!(kind, K::ReducePrecision { .. } | K::UniformQuantize | K::UniformDequantize | K::Map { .. })
}

/// Some sources and one target, all of this shape.
pub(crate) fn identity(shape: &[usize], sources: usize) -> ShardingRule {
    let mut rule = Draft::new(vec![shape; sources + 1], sources);
    rule.pointwise(shape.len());
    rule.finish()
}

/// Checks a rule that the program gives against the op that has it.
pub(crate) fn check(rule: &ShardingRule, module: &Module, op: OpId) -> Result<(), String> {
    let (operands, results) = (&module[op].operands, &module[op].results);
    let ranks: Vec<_> = operands.iter().chain(results).map(|&value| dims(module.ty(value)).len()).collect();
    let found: Vec<_> = rule.tensors.iter().map(Vec::len).collect();
    if rule.operand_count != operands.len() || found != ranks {
        return Err(format!("expected a sharding rule for tensors of the ranks {ranks:?}, found one for {found:?}"));
    }
    for tensor in &rule.tensors {
        let mut factors = tensor.concat();
        factors.sort_unstable();
        if factors.windows(2).any(|pair| pair[0] == pair[1]) {
            return Err("this sharding rule gives one tensor the same factor twice".into());
        }
    }
    Ok(())
}

/// A rule under construction. Tensors are numbered as in [`ShardingRule::tensors`].
struct Draft<'m> {
    shapes: Vec<&'m [usize]>,
    rule: ShardingRule,
}

impl<'m> Draft<'m> {
    fn new(shapes: Vec<&'m [usize]>, operand_count: usize) -> Self {
        let tensors = shapes.iter().map(|shape| vec![SmallVec::new(); shape.len()]).collect();
        Self { shapes, rule: ShardingRule { factors: Vec::new(), tensors, operand_count, is_custom: false } }
    }

    fn operand(&self, index: usize) -> &'m [usize] {
        self.shapes.get(index).copied().unwrap_or_default()
    }

    fn result(&self, index: usize) -> &'m [usize] {
        self.operand(self.result_index(index))
    }

    fn result_index(&self, index: usize) -> usize {
        self.rule.operand_count + index
    }

    /// Adds a factor to some dimensions, each given as `(tensor, dimension)`. One that does not exist is passed over.
    fn factor(&mut self, size: usize, role: FactorRole, at: impl IntoIterator<Item = (usize, usize)>) -> &mut Factor {
        let index = self.rule.factors.len();
        for (tensor, dimension) in at {
            if let Some(factors) = self.rule.tensors.get_mut(tensor).and_then(|tensor| tensor.get_mut(dimension)) {
                factors.push(index);
            }
        }
        self.rule.factors.push(Factor { size, role, is_blocked: false });
        &mut self.rule.factors[index]
    }

    /// Adds a factor to the same dimension of every tensor.
    fn across(&mut self, dimension: usize, size: usize, role: FactorRole) -> &mut Factor {
        self.factor(size, role, (0..self.shapes.len()).map(|tensor| (tensor, dimension)))
    }

    /// All tensors agree in this many leading dimensions.
    fn pointwise(&mut self, count: usize) {
        for (dimension, &size) in self.result(0).iter().enumerate().take(count) {
            self.across(dimension, size, PassThrough);
        }
    }

    /// All tensors agree in all dimensions, but the op works along these.
    fn pointwise_but(&mut self, dimensions: &[usize], role: FactorRole) {
        for (dimension, &size) in self.result(0).iter().enumerate() {
            self.across(dimension, size, if dimensions.contains(&dimension) { role } else { PassThrough });
        }
    }

    /// Gives each dimension of a tensor that has no factor yet one of its own.
    fn alone(&mut self, tensor: usize, role: FactorRole) {
        for (dimension, &size) in self.operand(tensor).iter().enumerate() {
            if self.rule.tensors[tensor][dimension].is_empty() {
                self.factor(size, role, [(tensor, dimension)]);
            }
        }
    }

    fn finish(mut self) -> ShardingRule {
        (0..self.shapes.len()).for_each(|tensor| self.alone(tensor, NeedReplication));
        self.rule
    }

    fn reduce(&mut self, reduced: &[usize]) {
        let count = self.rule.operand_count / 2;
        let mut kept = 0;
        for (dimension, &size) in self.operand(0).iter().enumerate() {
            let inputs = (0..count).map(|input| (input, dimension));
            if reduced.contains(&dimension) {
                self.factor(size, Reduction, inputs);
            } else {
                self.factor(size, PassThrough, inputs.chain((0..count).map(|result| (2 * count + result, kept))));
                kept += 1;
            }
        }
    }

    fn sort(&mut self, sorted: usize) {
        let shape = self.operand(0);
        self.pointwise_but(&[sorted], NeedReplication);
        // The axes of the sorted dimension can move to another while the op runs, but only if there is one.
        let is_alone = shape.iter().enumerate().all(|(dimension, &size)| dimension == sorted || size == 1);
        self.rule.factors[sorted].is_blocked = is_alone;
    }

    fn collective(&mut self, collective: &Collective) {
        let changed: &[usize] = match collective.kind {
            CollectiveKind::AllGather { dimension } | CollectiveKind::ReduceScatter { dimension } => &[dimension],
            CollectiveKind::AllToAll { split_dimension, concat_dimension, .. } => &[split_dimension, concat_dimension],
            _ => &[],
        };
        for operand in 0..self.shapes.len() - self.rule.operand_count {
            let result = self.result_index(operand);
            for (dimension, &size) in self.operand(operand).iter().enumerate() {
                if !changed.contains(&dimension) {
                    self.factor(size, PassThrough, [(operand, dimension), (result, dimension)]);
                }
            }
        }
    }

    /// The calls that JAX writes for a TPU.
    fn custom_call(&mut self, call: &CustomCall) {
        match &*call.target {
            "mhlo.topk" | "ApproxTopK" | "PartialReduce" => self.resize(NeedReplication, true),
            "Cholesky" | "Qr" | "QrDecompositionBlock" => self.matrices(&[0, self.result_index(0)]),
            "ProductOfElementaryHouseholderReflectors" => self.matrices(&[0, self.result_index(0)]),
            "Eigh" => self.eigh(),
            _ => {}
        }
    }
}
