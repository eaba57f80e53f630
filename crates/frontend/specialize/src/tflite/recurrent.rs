//! The fused LSTM that the converter makes of a Keras 2 layer. Keras 3 writes recurrent layers as loops of plain ops.
//!
//! Its two operands of state are followed by two more results, which are their next values.

use tandem_ir::ElementType::F32;
use tandem_ir::op::{Binary, Unary};
use tandem_ir::{Diagnostic, Shape};

use super::layers::dense;
use super::numbers::{Operand, along, of_result, operand, optional, quantized, scales, uniform};
use crate::emit::Val;
use crate::tf::{Call, Outcome, Rule, many};

pub(super) const RULES: &[Rule] = &[many("tfl.unidirectional_sequence_lstm", sequence)];

/// Where each kind of operand starts. There is one for each gate, in the order below, but the cell has no peephole.
const INPUT_WEIGHTS: usize = 1;
const RECURRENT_WEIGHTS: usize = 5;
const PEEPHOLES: usize = 9;
const BIASES: usize = 12;
const PROJECTION: usize = 16;
const STATE: usize = 18;
const NORMALISATIONS: usize = 20;

#[derive(Clone, Copy, PartialEq)]
enum Gate {
    Input,
    Forget,
    Cell,
    Output,
}

fn sequence<'e>(op: Call<'e>) -> Outcome<Vec<Val<'e>>> {
    let (x, state) = (operand(op, 0)?, [operand(op, STATE)?, operand(op, STATE + 1)?]);
    let has_extras = optional(op, PROJECTION)?.or(optional(op, NORMALISATIONS + 1)?).is_some();
    if x.quantization.is_some() && has_extras {
        return Err(Diagnostic::unsupported("an integer LSTM cannot have a projection or layer normalisation").into());
    }
    x.value.ranked::<3>()?;
    let time = usize::from(!op.flag("time_major", false)?);
    let (steps, batch) = (x.real().move_axis(time, 0), x.value.size(1 - time));
    let first = state.map(|it| it.value.reshape(&[batch, it.value.count() / batch.max(1)]));
    let (outputs, last) = op.out.scan(steps, &first, |x, now| {
        let [output, cell] = [0, 1].map(|at| Operand { value: now[at], ..state[at] }.real());
        let next = step(op, x, output, cell)?.into_iter().zip(state);
        let next: Vec<_> = next.map(|(next, it)| it.quantization.map_or(next, |to| quantized(next, to))).collect();
        Outcome::Ok((next[0], next))
    })?;
    let outputs = match of_result(op, 0) {
        Some(to) if state[0].quantization != Some(to) => quantized(Operand { value: outputs, ..state[0] }.real(), to),
        _ => outputs,
    };
    Ok(vec![
        outputs.move_axis(0, time),
        last[0].reshape(&state[0].value.dims()),
        last[1].reshape(&state[1].value.dims()),
    ])
}

/// The next output and cell.
fn step<'e>(op: Call<'e>, x: Val<'e>, output: Val<'e>, cell: Val<'e>) -> Outcome<[Val<'e>; 2]> {
    let gate = |gate, cell| before_activation(op, gate, [x, output, cell]);
    let forget = gate(Gate::Forget, cell)?.sigmoid();
    // Without weights of its own, the input gate is coupled to the forget gate.
    let input = if optional(op, INPUT_WEIGHTS)?.is_some() { gate(Gate::Input, cell)?.sigmoid() } else { 1.0 - forget };
    let cell = clipped(op, "cell_clip", forget * cell + input * activation(op, gate(Gate::Cell, cell)?)?)?;
    let output = gate(Gate::Output, cell)?.sigmoid() * activation(op, cell)?;
    let Some(projection) = optional(op, PROJECTION)? else { return Ok([output, cell]) };
    let projected = times(op, output, projection)?;
    let projected = optional(op, PROJECTION + 1)?.map_or(projected, |bias| projected + bias.value);
    Ok([clipped(op, "proj_clip", projected)?, cell])
}

fn before_activation<'e>(op: Call<'e>, gate: Gate, [x, output, cell]: [Val<'e>; 3]) -> Outcome<Val<'e>> {
    const VARIANCE_FLOOR: f64 = 1e-8;
    let at = gate as usize;
    let (weights, recurrent) = (operand(op, INPUT_WEIGHTS + at)?, operand(op, RECURRENT_WEIGHTS + at)?);
    let is_diagonal = op.flag("diagonal_recurrent_tensors", false)?;
    let mut sum =
        times(op, x, weights)? + if is_diagonal { output * recurrent.real() } else { times(op, output, recurrent)? };
    if gate != Gate::Cell
        && let Some(peephole) = optional(op, PEEPHOLES + at.min(2))?
    {
        sum = sum + peephole.real() * cell;
    }
    if let Some(gain) = optional(op, NORMALISATIONS + at)? {
        let mean = |x: Val<'e>| x.reduce_keeping(Binary::Add, &Shape::from_slice(&[1])) / x.size(1) as f64;
        let centred = sum - mean(sum);
        sum = centred * (mean(centred.square()) + VARIANCE_FLOOR).rsqrt() * gain.real();
    }
    let bias = operand(op, BIASES + at)?.value;
    // An integer bias has the scale of the product with the input.
    let Some((of_x, of_weights)) = operand(op, 0)?.quantization.zip(weights.quantization) else {
        return Ok(sum + bias);
    };
    Ok(sum + bias.cast(F32) * along(bias, Some(0), &scales(of_weights), F32) * uniform(of_x)?.0)
}

/// It is hybrid if the weights are quantized and the op's input is not.
fn times<'e>(op: Call<'e>, x: Val<'e>, mut weights: Operand<'e>) -> Outcome<Val<'e>> {
    if operand(op, 0)?.quantization.is_some() {
        weights = Operand { value: op.out.ahead(|| weights.real()), quantization: None };
    }
    dense(Operand { value: x, quantization: None }, weights, op.flag("asymmetric_quantize_inputs", false)?).on_floats()
}

fn activation<'e>(op: Call<'e>, x: Val<'e>) -> Outcome<Val<'e>> {
    match op.bytes("fused_activation_function", "NONE")? {
        b"TANH" => Ok(x.unary(Unary::Tanh)),
        _ => super::numbers::activated(op, x),
    }
}

/// A bound of 0 means none.
fn clipped<'e>(op: Call<'e>, name: &str, x: Val<'e>) -> Outcome<Val<'e>> {
    let bound = op.float(name, 0.0)?;
    Ok(if bound > 0.0 { x.max(-bound).min(bound) } else { x })
}
