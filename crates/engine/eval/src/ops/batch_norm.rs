//! The three batch normalisation ops, in `f64`.

use tandem_ir::op::BatchNorm;
use tandem_ir::{ElementType, Result, Tensor};
use tandem_tensor::Counted;

use super::elementwise::convert;
use super::strided::count;
use crate::require;

/// An operand, and how its elements belong to features.
struct Batch<'a> {
    operand: &'a Tensor,
    values: Counted<f64>,
    features: usize,
    stride: usize,
    epsilon: f64,
}

fn widened(tensor: &Tensor, length: usize) -> Result<Counted<f64>> {
    require!(tensor.len() == length, "expected {length} elements, found shape {:?}", tensor.shape());
    Ok(Counted::copy_of(convert(tensor, ElementType::F64)?.values()))
}

impl<'a> Batch<'a> {
    fn new(operand: &'a Tensor, norm: BatchNorm) -> Result<Self> {
        Ok(Self {
            operand,
            values: widened(operand, operand.len())?,
            features: operand.shape()[norm.feature_index],
            stride: count(&operand.shape()[norm.feature_index + 1..]),
            epsilon: f32::from_bits(norm.epsilon).into(),
        })
    }

    /// The elements of the first `N` tensors, each of which has one for each feature.
    fn parameters<const N: usize>(&self, tensors: &[Tensor]) -> Result<[Vec<f64>; N]> {
        let mut parameters = [const { Vec::new() }; N];
        for (parameter, tensor) in parameters.iter_mut().zip(tensors) {
            *parameter = widened(tensor, self.features)?.to_vec();
        }
        Ok(parameters)
    }

    /// For each feature, the sum over its elements of `term(element, feature)`.
    fn sums(&self, term: &dyn Fn(usize, usize) -> f64) -> Vec<f64> {
        let mut sums = vec![0.0; self.features];
        for at in 0..self.values.len() {
            let feature = at / self.stride % self.features;
            sums[feature] += term(at, feature);
        }
        sums
    }

    fn per_element(&self, value: &dyn Fn(usize, usize) -> f64) -> Result<Tensor> {
        let values = Counted::collect((0..self.values.len()).map(|at| value(at, at / self.stride % self.features)));
        convert(&Tensor::new(self.operand.shape(), &values), self.operand.element())
    }

    fn per_feature(&self, values: &[f64]) -> Result<Tensor> {
        convert(&Tensor::new(&[self.features], values), self.operand.element())
    }

    fn examples(&self) -> f64 {
        self.values.len() as f64 / self.features as f64
    }

    fn normalised(&self, [scale, offset, mean, variance]: [&[f64]; 4]) -> Result<Tensor> {
        self.per_element(&|at, f| {
            scale[f] * (self.values[at] - mean[f]) / (variance[f] + self.epsilon).sqrt() + offset[f]
        })
    }
}

pub(crate) fn inference(operands: &[Tensor], norm: BatchNorm) -> Result<Tensor> {
    let batch = Batch::new(&operands[0], norm)?;
    let [scale, offset, mean, variance] = batch.parameters(&operands[1..])?;
    batch.normalised([&scale, &offset, &mean, &variance])
}

pub(crate) fn training(operands: &[Tensor], norm: BatchNorm) -> Result<Vec<Tensor>> {
    let batch = Batch::new(&operands[0], norm)?;
    let [scale, offset] = batch.parameters(&operands[1..])?;
    let mean = batch.sums(&|at, _| batch.values[at] / batch.examples());
    let variance = batch.sums(&|at, f| (batch.values[at] - mean[f]).powi(2) / batch.examples());
    let output = batch.normalised([&scale, &offset, &mean, &variance])?;
    Ok(vec![output, batch.per_feature(&mean)?, batch.per_feature(&variance)?])
}

pub(crate) fn grad(operands: &[Tensor], norm: BatchNorm) -> Result<Vec<Tensor>> {
    let batch = Batch::new(&operands[0], norm)?;
    let [scale, mean, variance] = batch.parameters(&operands[1..])?;
    let grad_output = widened(&operands[4], batch.values.len())?;
    let deviation = |f: usize| (variance[f] + batch.epsilon).sqrt();
    let normalised = |at: usize, f: usize| (batch.values[at] - mean[f]) / deviation(f);
    let grad_offset = batch.sums(&|at, _| grad_output[at]);
    let grad_scale = batch.sums(&|at, f| grad_output[at] * normalised(at, f));
    let grad_operand = batch.per_element(&|at, f| {
        let shared = (grad_offset[f] + normalised(at, f) * grad_scale[f]) / batch.examples();
        scale[f] / deviation(f) * (grad_output[at] - shared)
    })?;
    Ok(vec![grad_operand, batch.per_feature(&grad_scale)?, batch.per_feature(&grad_offset)?])
}
