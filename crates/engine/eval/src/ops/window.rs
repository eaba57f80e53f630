//! Sliding windows: where they fall, and `reduce_window` and `select_and_scatter`.

use tandem_ir::op::Window;
use tandem_ir::{Result, Shape, Tensor};

use super::body::Body;
use super::elementwise::require_one_shape;
use super::strided::{count, for_each_index, require_memory, strides};
use crate::number::{Number, Rows};
use crate::require;

/// A place in a window that falls on an element, and not on padding or a hole.
#[derive(Clone, Copy)]
pub(crate) struct Tap {
    /// The flat position in the window.
    pub(crate) window: usize,
    /// The flat position in the input.
    pub(crate) input: usize,
}

/// All the positions of a window over an input.
pub(crate) struct Sweep<'a> {
    window: &'a Window,
    input: &'a [usize],
    /// How many positions there are along each dimension.
    pub(crate) shape: Shape,
}

impl<'a> Sweep<'a> {
    pub(crate) fn new(window: &'a Window, input: &'a [usize]) -> Result<Self> {
        let rank = window.window_dimensions.len();
        require!(input.len() == rank, "expected rank {rank}, found shape {input:?}");
        let dilated = |size: usize, dilation: usize| ((size as i128 - 1) * dilation as i128 + 1).max(0);
        let positions = |axis: usize| {
            let (low, high) = window.padding[axis];
            let padded = i128::from(low) + dilated(input[axis], window.base_dilations[axis]) + i128::from(high);
            let room = padded - dilated(window.window_dimensions[axis], window.window_dilations[axis]);
            if padded == 0 || room < 0 { 0 } else { (room / window.window_strides[axis] as i128 + 1) as usize }
        };
        let shape: Shape = (0..rank).map(positions).collect();
        require_memory(&shape, size_of::<Number>())?;
        Ok(Self { window, input, shape })
    }

    /// Visits each position, by its flat index, with its taps in row-major order.
    pub(crate) fn for_each(&self, visit: &mut dyn FnMut(usize, &[Tap]) -> Result<()>) -> Result<()> {
        let (mut taps, mut outer, mut position) = (Vec::new(), Vec::new(), 0);
        for_each_index(&self.shape, &mut |index| {
            taps.clear();
            taps.push(Tap { window: 0, input: 0 });
            for (axis, &at) in index.iter().enumerate() {
                std::mem::swap(&mut taps, &mut outer);
                taps.clear();
                outer.iter().for_each(|&tap| self.extend(tap, axis, at, &mut taps));
            }
            position += 1;
            visit(position - 1, &taps)
        })
    }

    /// Adds the taps that continue `outer` along one more dimension.
    fn extend(&self, outer: Tap, axis: usize, at: usize, taps: &mut Vec<Tap>) {
        let Self { window, input, .. } = self;
        let (size, base_dilation) = (window.window_dimensions[axis], window.base_dilations[axis]);
        let origin = (at * window.window_strides[axis]) as i64 - window.padding[axis].0;
        let first = (origin.min(0).unsigned_abs() as usize).div_ceil(window.window_dilations[axis]);
        for step in first..size {
            let dilated = (origin + (step * window.window_dilations[axis]) as i64) as usize;
            if dilated / base_dilation >= input[axis] {
                break;
            }
            if dilated.is_multiple_of(base_dilation) {
                let input = outer.input * input[axis] + dilated / base_dilation;
                taps.push(Tap { window: outer.window * size + step, input });
            }
        }
    }

    /// If each window holds all that precedes or follows its position along one dimension: that dimension, and whether
    /// it is what follows. This is how JAX writes a cumulative sum. As in XLA, short ones are left as plain windows.
    fn cumulative(&self) -> Option<(usize, bool)> {
        const SHORT: usize = 16;
        let Window { window_dimensions, window_strides, base_dilations, window_dilations, padding } = self.window;
        let axis = window_dimensions.iter().position(|&size| size > SHORT)?;
        let reach = window_dimensions[axis] as i64 - 1;
        let is_whole = count(window_dimensions) == self.input[axis]
            && window_dimensions[axis] == self.input[axis]
            && window_strides.iter().chain(base_dilations).chain(window_dilations).all(|&step| step == 1)
            && padding.iter().enumerate().all(|(other, &pair)| other == axis || pair == (0, 0));
        (is_whole && [(reach, 0), (0, reach)].contains(&padding[axis])).then_some((axis, padding[axis].0 == 0))
    }
}

/// `operands` are the inputs, then the initial values. As in XLA, padding is skipped and not folded in.
pub(crate) fn reduce_window(body: &mut Body, operands: &[Tensor], window: &Window) -> Result<Vec<Tensor>> {
    let (inputs, init_values) = operands.split_at(operands.len() / 2);
    require_one_shape(inputs)?;
    let (sweep, rows) = (Sweep::new(window, inputs[0].shape())?, Rows::of(&body.promote(inputs)?));
    let init = Rows::of(&body.promote(init_values)?);
    let mut results = Rows::repeated(init.row(0), count(&sweep.shape));
    if let Some((axis, backwards)) = sweep.cumulative() {
        let (size, stride) = (sweep.shape[axis], strides(&sweep.shape)[axis] as usize);
        for line in 0..inputs[0].len() / size {
            let (start, mut running) = (line / stride * stride * size + line % stride, init.row(0).to_vec());
            for step in 0..size {
                let at = start + stride * if backwards { size - 1 - step } else { step };
                let (first, second) =
                    if backwards { (rows.row(at), &running[..]) } else { (&running[..], rows.row(at)) };
                results.row_mut(at).copy_from_slice(body.call(first, second)?);
                running.copy_from_slice(results.row(at));
            }
        }
    } else {
        sweep.for_each(&mut |at, taps| {
            taps.iter().try_for_each(|tap| body.fold(results.row_mut(at), rows.row(tap.input)))
        })?;
    }
    Ok(results.into_tensors(&body.elements[..inputs.len()], &sweep.shape))
}

/// `operands` are the operand, the source and the initial value.
pub(crate) fn select_and_scatter(
    select: &mut Body,
    scatter: &mut Body,
    operands: &[Tensor],
    window: &Window,
) -> Result<Vec<Tensor>> {
    let (shape, source) = (operands[0].shape(), operands[1].shape());
    let sweep = Sweep::new(window, shape)?;
    require!(*sweep.shape == *source, "expected a source of shape {:?}, found {source:?}", sweep.shape);
    let (operand, source) = (Rows::of(&operands[..1]), Rows::of(&scatter.promote(&operands[1..2])?));
    let mut results = Rows::repeated(Rows::of(&scatter.promote(&operands[2..])?).row(0), count(shape));
    sweep.for_each(&mut |at, taps| {
        let Some((first, rest)) = taps.split_first() else { return Ok(()) };
        let mut selected = first.input;
        for tap in rest {
            if !select.call(operand.row(selected), operand.row(tap.input))?[0].is_true() {
                selected = tap.input;
            }
        }
        scatter.fold(results.row_mut(selected), source.row(at))
    })?;
    Ok(results.into_tensors(&scatter.elements[..1], shape))
}
