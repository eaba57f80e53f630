//! Matrix products and Fourier transforms.

use tandem_ir::op::FftType;
use tandem_ir::{ElementType, OpKind, Shape};

use super::{Call, Outcome, Rule, einsum, one};
use crate::emit::Val;

pub(super) const RULES: &[Rule] = &[
    one("BatchMatMul", batch_mat_mul),
    one("BatchMatMulV2", batch_mat_mul),
    one("BatchMatMulV3", batch_mat_mul),
    one("Cross", cross),
    one("Einsum", einsum::einsum),
    one("FFT", |op| complex_fft(op, FftType::Fft, 1)),
    one("FFT2D", |op| complex_fft(op, FftType::Fft, 2)),
    one("FFT3D", |op| complex_fft(op, FftType::Fft, 3)),
    one("IFFT", |op| complex_fft(op, FftType::Ifft, 1)),
    one("IFFT2D", |op| complex_fft(op, FftType::Ifft, 2)),
    one("IFFT3D", |op| complex_fft(op, FftType::Ifft, 3)),
    one("IRFFT", |op| real_fft(op, FftType::Irfft, 1)),
    one("IRFFT2D", |op| real_fft(op, FftType::Irfft, 2)),
    one("IRFFT3D", |op| real_fft(op, FftType::Irfft, 3)),
    one("MatMul", mat_mul),
    one("RFFT", |op| real_fft(op, FftType::Rfft, 1)),
    one("RFFT2D", |op| real_fft(op, FftType::Rfft, 2)),
    one("RFFT3D", |op| real_fft(op, FftType::Rfft, 3)),
];

fn mat_mul(op: Call) -> Outcome<Val> {
    let [a, b] = op.args()?;
    let _ = (a.ranked::<2>()?, b.ranked::<2>()?);
    let inner = (usize::from(!op.flag("transpose_a", false)?), usize::from(op.flag("transpose_b", false)?));
    Ok(a.dot(b, &[], &[inner]))
}

/// Two stacks of matrices with their leading dimensions broadcast together, and how many those are.
pub(super) fn stacked<'e>(a: Val<'e>, b: Val<'e>) -> Outcome<(Val<'e>, Val<'e>, usize)> {
    let ((a_batch, a_matrix), (b_batch, b_matrix)) = (a.trailing::<2>()?, b.trailing::<2>()?);
    let batch = a.out.common_dims(&[&a_batch, &b_batch]);
    let spread = |x: Val<'e>, matrix: [usize; 2]| x.broadcast_to(&[&batch[..], &matrix].concat());
    Ok((spread(a, a_matrix), spread(b, b_matrix), batch.len()))
}

fn batch_mat_mul<'e>(op: Call<'e>) -> Outcome<Val<'e>> {
    let ([a, b], element) = (op.args()?, op.element(0)?);
    let (adjoint_a, adjoint_b) = (op.flag("adj_x", false)?, op.flag("adj_y", false)?);
    let prepared = |x: Val<'e>, adjoint| if adjoint { x.cast(element).conj() } else { x.cast(element) };
    let (a, b) = (prepared(a, adjoint_a), prepared(b, adjoint_b));
    let inner = |batch_a: usize, batch_b: usize| (batch_a + usize::from(!adjoint_a), batch_b + usize::from(adjoint_b));
    if b.rank() == 2 {
        // One matrix for the whole batch, as in a dense layer, makes one large product.
        return Ok(a.dot(b, &[], &[inner(a.trailing::<2>()?.0.len(), 0)]));
    }
    let (a, b, batch) = stacked(a, b)?;
    Ok(a.dot(b, &(0..batch).map(|axis| (axis, axis)).collect::<Vec<_>>(), &[inner(batch, batch)]))
}

fn cross<'e>(op: Call<'e>) -> Outcome<Val<'e>> {
    let [a, b] = op.args()?;
    let (leading, [_]) = a.trailing()?;
    b.shaped(&a.shaped(&[&leading[..], &[3]].concat())?.dims())?;
    let turned = |x: Val<'e>, by: usize| x.take_at(leading.len(), (0..3).map(|at| (at + by) % 3));
    Ok(turned(a, 1) * turned(b, 2) - turned(a, 2) * turned(b, 1))
}

/// The first of the last `rank` dimensions.
fn first_transformed(x: Val, rank: usize) -> Outcome<usize> {
    super::call::axis(-(rank as i64), x.rank())
}

fn complex_fft(op: Call, kind: FftType, rank: usize) -> Outcome<Val> {
    let x = op.arg()?;
    let length = x.dims()[first_transformed(x, rank)?..].into();
    Ok(op.out.value(OpKind::Fft { kind, length }, &[x], x.element(), &x.dims()))
}

fn real_fft(op: Call, kind: FftType, rank: usize) -> Outcome<Val> {
    let [x, length] = op.args()?;
    let (first, length) = (first_transformed(x, rank)?, length.shaped(&[rank])?.as_shape()?);
    let signal: Shape = x.dims()[..first].iter().chain(&length).copied().collect();
    let mut spectrum = signal.clone();
    spectrum[first + rank - 1] = if length[rank - 1] == 0 { 0 } else { length[rank - 1] / 2 + 1 };
    let (input, output) = if kind == FftType::Rfft { (signal, spectrum) } else { (spectrum, signal) };
    let cropped = (first..x.rank()).fold(x, |x, axis| x.narrow(axis, 0, input[axis]));
    let element: ElementType = op.element(0)?;
    Ok(op.out.value(OpKind::Fft { kind, length: length[..].into() }, &[cropped], element, &output))
}
