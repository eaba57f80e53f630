//! How much arithmetic an op is.

use tandem_ir::op::Dot;
use tandem_ir::{ElementType, Module, OpId, OpKind, ValueId};

use crate::numerics::passes;
use crate::{Chip, is_edge};

/// The rows that a matrix unit takes at a time.
const ROWS: f64 = 8.0;

/// A matrix product, or a convolution seen as one: `batch` times `rows x depth` by `depth x columns`.
pub(super) struct Product {
    batch: f64,
    rows: f64,
    depth: f64,
    columns: f64,
    element: ElementType,
    passes: u32,
}

fn count(module: &Module, value: ValueId) -> f64 {
    module.ty(value).count().unwrap_or(0) as f64
}

impl Product {
    pub(super) fn of(module: &Module, id: OpId) -> Option<Self> {
        let op = &module[id];
        let dims = |operand: usize| module.ty(op.operands[operand]).static_dims();
        let of_dot = |dot: &Dot, groups: &[usize]| {
            let along = |dims: &[usize], chosen: &[usize]| chosen.iter().map(|&at| dims[at] as f64).product::<f64>();
            let batch = along(dims(0)?, &dot.lhs_batching_dimensions);
            let depth = along(dims(0)?, &dot.lhs_contracting_dimensions);
            let rest = |operand: usize| count(module, op.operands[operand]) / (batch * depth).max(1.0);
            Some((batch, rest(0), depth, rest(1) / along(dims(1)?, groups).max(1.0)))
        };
        let (batch, rows, depth, columns) = match &op.kind {
            OpKind::DotGeneral(dot) => of_dot(dot, &[])?,
            OpKind::RaggedDot(ragged) => of_dot(&ragged.dot, &ragged.rhs_group_dimensions)?,
            OpKind::Convolution(convolution) | OpKind::DynamicConv(convolution) => {
                let features = (dims(1)?[convolution.kernel_output_feature_dimension] as f64).max(1.0);
                (1.0, count(module, op.results[0]) / features, count(module, op.operands[1]) / features, features)
            }
            _ => return None,
        };
        let elements = op.operands[..2].iter().filter_map(|&operand| module.ty(operand).element());
        let element = elements.max_by_key(|element| element.bits())?;
        Some(Self { batch, rows, depth, columns, element, passes: passes(module, id) })
    }

    pub(super) fn seconds_on(&self, chip: &Chip) -> f64 {
        let up = |size: f64, tile: f64| (size / tile).ceil() * tile;
        let streamed = |rows: f64, columns: f64| up(rows, ROWS) * up(columns, chip.mxu_size);
        let area = streamed(self.rows, self.columns).min(streamed(self.columns, self.rows));
        let is_narrow = self.element.bits() <= 8 && (self.element.is_integer() || chip.generation >= 7.0);
        // Lowering may widen the operands of a quantized product, which an edge chip takes as they are.
        let peak =
            if is_narrow || (is_edge(chip) && self.element.is_integer()) { chip.int8_tops } else { chip.bf16_tflops };
        2.0 * self.batch * area * up(self.depth, chip.mxu_size) * self.real_products() * f64::from(self.passes)
            / (peak * 1e12)
    }

    fn real_products(&self) -> f64 {
        if self.element.is_complex() { 4.0 } else { 1.0 }
    }
}

/// One for each element of the usual op. Moving data is no arithmetic.
pub(super) fn flops(module: &Module, id: OpId) -> f64 {
    use OpKind as K;
    if let Some(it) = Product::of(module, id) {
        return 2.0 * it.batch * it.rows * it.depth * it.columns * it.real_products();
    }
    let op = &module[id];
    let largest = op.operands.iter().chain(&op.results).map(|&value| count(module, value)).fold(0.0, f64::max);
    let side = |dimension: Option<usize>| {
        let dims = op.operands.first().and_then(|&operand| module.ty(operand).static_dims()).unwrap_or_default();
        dimension.map_or(dims.last(), |dimension| dims.get(dimension)).map_or(1.0, |&size| size.max(1) as f64)
    };
    let applied = op.regions.iter().map(|&region| module[region].ops.len()).sum::<usize>().max(1) as f64;
    let product = |sizes: &[usize]| sizes.iter().map(|&size| size as f64).product::<f64>();
    match &op.kind {
        K::ReduceWindow(window) => {
            count(module, op.results[0]) * product(&window.window_dimensions).min(WINDOW) * applied
        }
        K::SelectAndScatter(window) => count(module, op.operands[1]) * product(&window.window_dimensions) * applied,
        K::Scatter(_) => count(module, op.operands[op.operands.len() - 1]) * applied,
        K::Sort { dimension, .. } => largest * side(Some(*dimension)).log2().powi(2) * applied,
        K::TopK { .. } => largest * side(None).log2(),
        K::Fft { length, .. } => 5.0 * largest * product(length).max(1.0).log2(),
        K::Cholesky { .. } => largest * side(None) / 3.0,
        K::TriangularSolve(_) => count(module, op.results[0]) * side(None),
        K::CustomCall(call) if is_factorization(&call.target) => FACTORIZATION * largest * side(None),
        _ if module.traits(id).exactness == tandem_ir::Exactness::Movement => 0.0,
        _ => largest * applied,
    }
}

/// Longer windows, as in a cumulative sum, are computed as a tree of short ones.
const WINDOW: f64 = 128.0;
/// Factorizing an n by n matrix is taken to be this many times n cubed.
const FACTORIZATION: f64 = 4.0;

fn is_factorization(target: &str) -> bool {
    target.starts_with("lapack_") || matches!(target, "Eigh" | "Qr" | "LuDecomposition")
}
