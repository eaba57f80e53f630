//! `dot_general`, `ragged_dot`, sparse products and `convolution`, on one inner loop that adds its products in order.

use std::num::Wrapping;
use std::ops::{Add, Mul};

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use num_complex::{Complex32, Complex64};
use tandem_ir::op::{Convolution, Dot, RaggedDot, Window};
use tandem_ir::{ElementType, Result, Shape, Tensor};

use super::elementwise::convert;
use super::movement::{reverse, transpose};
use super::strided::{allocate, count, others, pick};
use super::window::Sweep;
use crate::number::integers;
use crate::require;

type Kernel = fn(&mut [u8], &[u8], &[u8], usize);

/// Operands and a result, in the type that the sums are made in: never narrower than `f32`, as in XLA.
struct Product {
    lhs: Tensor,
    rhs: Tensor,
    sums: Tensor,
    kernel: Kernel,
}

trait Term: Pod + Add<Output = Self> + Mul<Output = Self> {
    fn plus_product(self, a: Self, b: Self) -> Self {
        self + a * b
    }
}

impl Term for Wrapping<i64> {}
impl Term for f32 {}
impl Term for Complex32 {}
impl Term for Complex64 {}

/// Who asks for doubles cares for the last digit more than for speed.
impl Term for f64 {
    fn plus_product(self, a: Self, b: Self) -> Self {
        a.mul_add(b, self)
    }
}

/// Adds `row` times a matrix, whose rows are `pitch` elements apart, to `sums`.
fn add_products<T: Term>(sums: &mut [u8], row: &[u8], matrix: &[u8], pitch: usize) {
    let (sums, matrix) = (cast_slice_mut::<u8, T>(sums), cast_slice::<u8, T>(matrix));
    for (at, &factor) in cast_slice::<u8, T>(row).iter().enumerate() {
        for (sum, &value) in sums.iter_mut().zip(&matrix[at * pitch..]) {
            *sum = sum.plus_product(factor, value);
        }
    }
}

impl Product {
    fn new(lhs: &Tensor, rhs: &Tensor, result: ElementType, shape: &[usize]) -> Result<Self> {
        let elements = [lhs.element(), rhs.element(), result];
        let is_double = elements.iter().any(|element| element.real() == ElementType::F64);
        let is_complex = elements.iter().any(|element| element.is_complex());
        let is_float = elements.iter().any(|element| element.is_float());
        let (element, kernel): (_, Kernel) = match (is_complex, is_float, is_double) {
            (true, _, true) => (ElementType::C128, add_products::<Complex64>),
            (true, _, false) => (ElementType::C64, add_products::<Complex32>),
            (_, true, true) => (ElementType::F64, add_products::<f64>),
            (_, true, false) => (ElementType::F32, add_products::<f32>),
            _ => (ElementType::I64, add_products::<Wrapping<i64>>),
        };
        Ok(Self { lhs: convert(lhs, element)?, rhs: convert(rhs, element)?, sums: allocate(element, shape)?, kernel })
    }

    /// Adds to `width` sums from `sums` on: `depth` elements from `lhs` on, times a matrix that starts at `rhs`.
    fn add(&mut self, (sums, width): (usize, usize), (lhs, depth): (usize, usize), (rhs, pitch): (usize, usize)) {
        if width > 0 && depth > 0 {
            let size = self.sums.element().size();
            let sums = &mut self.sums.bytes_mut()[sums * size..][..width * size];
            (self.kernel)(
                sums,
                &self.lhs.bytes()[lhs * size..][..depth * size],
                &self.rhs.bytes()[rhs * size..],
                pitch,
            );
        }
    }
}

/// The dimensions of a dot's operands by role, with `lhs` laid out as batch, free, contracting and `rhs` as group,
/// batch, contracting, free.
struct Arranged {
    lhs: Tensor,
    rhs: Tensor,
    lhs_free: Shape,
    shape: Shape,
    /// The numbers of batches, rows, terms and columns.
    sizes: [usize; 4],
}

fn arrange(lhs: &Tensor, rhs: &Tensor, dot: &Dot, rhs_groups: &[usize]) -> Result<Arranged> {
    let (left, right) = (lhs.shape(), rhs.shape());
    let (lhs_batch, lhs_sum) = (&dot.lhs_batching_dimensions[..], &dot.lhs_contracting_dimensions[..]);
    let (rhs_batch, rhs_sum) = (&dot.rhs_batching_dimensions[..], &dot.rhs_contracting_dimensions[..]);
    let (batch, terms) = (pick(left, lhs_batch), pick(left, lhs_sum));
    let agree = batch == pick(right, rhs_batch) && terms == pick(right, rhs_sum);
    require!(agree, "shapes {left:?} and {right:?} differ in a batching or contracting dimension");
    let lhs_free = others(left.len(), &[lhs_batch, lhs_sum]);
    let rhs_free = others(right.len(), &[rhs_groups, rhs_batch, rhs_sum]);
    let (rows, columns) = (pick(left, &lhs_free), pick(right, &rhs_free));
    Ok(Arranged {
        lhs: transpose(lhs, &[lhs_batch, &lhs_free, lhs_sum].concat())?,
        rhs: transpose(rhs, &[rhs_groups, rhs_batch, rhs_sum, &rhs_free].concat())?,
        lhs_free,
        shape: [&batch[..], &rows, &columns].concat().into(),
        sizes: [count(&batch), count(&rows), count(&terms), count(&columns)],
    })
}

pub(crate) fn dot_general(lhs: &Tensor, rhs: &Tensor, dot: &Dot, element: ElementType) -> Result<Tensor> {
    let Arranged { lhs, rhs, shape, sizes: [_, rows, depth, width], .. } = arrange(lhs, rhs, dot, &[])?;
    let mut product = Product::new(&lhs, &rhs, element, &shape)?;
    for row in 0..product.sums.len() / width.max(1) {
        product.add((row * width, width), (row * depth, depth), (row / rows * depth * width, width));
    }
    convert(&product.sums, element)
}

/// A matrix in compressed rows times a dense vector or matrix. Row `i` has the `values` and `columns` from `starts[i]`
/// up to `starts[i + 1]`. A column outside the matrix is padding.
pub(crate) fn sparse_dot(values: &Tensor, starts: &Tensor, columns: &Tensor, dense: &Tensor) -> Result<Tensor> {
    let are_lists = [values, starts, columns].iter().all(|list| list.shape().len() == 1);
    let are_indices = starts.element().is_integer() && columns.element().is_integer();
    require!(
        are_lists && are_indices && !starts.is_empty() && values.len() == columns.len() && !dense.shape().is_empty(),
        "expected values, the starts of their rows, their columns and a dense operand"
    );
    let (starts, columns) = (integers(starts), integers(columns));
    let rows = starts.len() - 1;
    require!(
        starts.is_sorted() && starts[0] >= 0 && starts[rows] <= columns.len() as i64,
        "the starts of the rows must rise, and lie within the {} values",
        columns.len()
    );
    let (depth, width) = (dense.shape()[0], count(&dense.shape()[1..]));
    let mut shape = Shape::from_slice(dense.shape());
    shape[0] = rows;
    let mut product = Product::new(values, dense, dense.element(), &shape)?;
    for row in 0..rows {
        let entries = starts[row] as usize..starts[row + 1] as usize;
        for (entry, &column) in entries.clone().zip(&columns[entries]) {
            if (0..depth as i64).contains(&column) {
                product.add((row * width, width), (entry, 1), (column as usize * width, width));
            }
        }
    }
    convert(&product.sums, dense.element())
}

/// `operands` are lhs, rhs and the group sizes, which cut one dimension of lhs into groups. What lies past the last
/// group adds nothing.
pub(crate) fn ragged_dot(operands: &[Tensor], ragged: &RaggedDot, element: ElementType) -> Result<Tensor> {
    let (dot, axis) = (&ragged.dot, ragged.lhs_ragged_dimensions[0]);
    if dot.lhs_batching_dimensions.contains(&axis) {
        return dot_general(&operands[0], &operands[1], dot, element);
    }
    let Arranged { lhs, rhs, lhs_free, mut shape, sizes: [batches, rows, depth, width] } =
        arrange(&operands[0], &operands[1], dot, &ragged.rhs_group_dimensions)?;
    let is_contracting = dot.lhs_contracting_dimensions.contains(&axis);
    let family = if is_contracting { &dot.lhs_contracting_dimensions } else { &lhs_free };
    let (sizes, at) = (pick(operands[0].shape(), family), family.iter().position(|&other| other == axis).unwrap_or(0));
    let (length, inner) = (sizes[at], count(&sizes[at + 1..]));

    // There is one list of group sizes, or one for each batch and each index of the dimensions before the ragged one.
    let (group_sizes, groups) = (integers(&operands[2]), operands[2].shape().last().copied().unwrap_or(1));
    let lists = batches * count(&sizes[..at]);
    require!(
        [groups, groups * lists].contains(&group_sizes.len())
            && (is_contracting || rhs.shape().first() == Some(&groups)),
        "group sizes of shape {:?} do not fit the operands",
        operands[2].shape()
    );
    let group_of = |flat: usize| {
        let (list, mut rest) = (flat / inner / length, (flat / inner % length) as i64);
        group_sizes[list * groups % group_sizes.len().max(1)..][..groups].iter().position(|&size| {
            rest = rest.saturating_sub(size);
            rest < 0
        })
    };
    if is_contracting {
        shape.insert(0, groups);
    }
    let mut product = Product::new(&lhs, &rhs, element, &shape)?;
    for row in 0..batches * rows {
        let batch = row / rows;
        if is_contracting {
            for (term, group) in (0..depth).filter_map(|term| Some((term, group_of(batch * depth + term)?))) {
                let sums = (group * batches * rows + row) * width;
                product.add((sums, width), (row * depth + term, 1), ((batch * depth + term) * width, width));
            }
        } else if let Some(group) = group_of(row) {
            product.add((row * width, width), (row * depth, depth), ((group * batches + batch) * depth * width, width));
        }
    }
    convert(&product.sums, element)
}

pub(crate) fn convolution(lhs: &Tensor, rhs: &Tensor, conv: &Convolution, element: ElementType) -> Result<Tensor> {
    let order = |before: &[usize], spatial: &[usize], after: &[usize]| [before, spatial, after].concat();
    let input_order =
        order(&[conv.input_batch_dimension], &conv.input_spatial_dimensions, &[conv.input_feature_dimension]);
    let kernel_features = [conv.kernel_input_feature_dimension, conv.kernel_output_feature_dimension];
    let reversed = conv.window_reversal.iter().enumerate().filter(|(_, reversed)| **reversed).map(|(axis, _)| axis);
    let lhs = transpose(lhs, &input_order)?;
    let rhs = transpose(rhs, &order(&[], &conv.kernel_spatial_dimensions, &kernel_features))?;
    let rhs = reverse(&rhs, &reversed.collect::<Shape>())?;

    let rank = conv.input_spatial_dimensions.len();
    let (input_batch, input, features) = (lhs.shape()[0], &lhs.shape()[1..=rank], lhs.shape()[rank + 1]);
    let (depth, outputs) = (rhs.shape()[rank], rhs.shape()[rank + 1]);
    let groups = conv.feature_group_count * conv.batch_group_count;
    require!(
        features == depth * conv.feature_group_count
            && input_batch.is_multiple_of(conv.batch_group_count)
            && outputs.is_multiple_of(groups),
        "a batch of {input_batch} with {features} features does not fit a kernel of {depth} by {outputs} in {groups} groups"
    );
    let window = Window {
        window_dimensions: rhs.shape()[..rank].into(),
        window_strides: conv.window_strides.clone(),
        base_dilations: conv.lhs_dilation.clone(),
        window_dilations: conv.rhs_dilation.clone(),
        padding: conv.padding.clone(),
    };
    let (sweep, batch, width) = (Sweep::new(&window, input)?, input_batch / conv.batch_group_count, outputs / groups);
    let mut product = Product::new(&lhs, &rhs, element, &order(&[batch], &sweep.shape, &[outputs]))?;
    let (input_positions, output_positions) = (count(input), count(&sweep.shape));
    sweep.for_each(&mut |position, taps| {
        for (example, group) in (0..batch).flat_map(|example| (0..groups).map(move |group| (example, group))) {
            let sums = (example * output_positions + position) * outputs + group * width;
            let (example, feature) =
                if conv.batch_group_count > 1 { (group * batch + example, 0) } else { (example, group * depth) };
            for tap in taps {
                let row = (example * input_positions + tap.input) * features + feature;
                product.add((sums, width), (row, depth), (tap.window * depth * outputs + group * width, outputs));
            }
        }
        Ok(())
    })?;

    let placed =
        order(&[conv.output_batch_dimension], &conv.output_spatial_dimensions, &[conv.output_feature_dimension]);
    let mut permutation = Shape::from_elem(0, placed.len());
    placed.iter().enumerate().for_each(|(from, &to)| permutation[to] = from);
    transpose(&convert(&product.sums, element)?, &permutation)
}
