//! The ops that the linear algebra crate computes.

use tandem_ir::op::{CustomCall, FftType, Transposition, TriangularSolve};
use tandem_ir::{Attribute, Diagnostic, ElementType, Result, Shape, Tensor};
use tandem_linalg::{Transform, Triangle};

use super::Site;
use super::elementwise::convert;
use super::strided::require_memory;

/// The library has nothing narrower than `f32`.
fn wide(element: ElementType) -> ElementType {
    if element.is_float() && element.bits() < 32 { ElementType::F32 } else { element }
}

fn widened(tensor: &Tensor) -> Result<Tensor> {
    convert(tensor, wide(tensor.element()))
}

pub(super) fn call(site: Site, call: &CustomCall, operands: &[Tensor], shapes: Vec<Shape>) -> Result<Vec<Tensor>> {
    // The configuration of the TPU's Eigh is a text that starts with two flags: lower, and sort.
    let text = call.backend_config.as_ref().and_then(Attribute::as_str).unwrap_or_default();
    let is_off = |flag: usize| text.split(',').nth(flag) == Some("0");
    let settings = |name: &str| match name {
        "uplo" if is_off(0) => Some(b'U'.into()),
        "sort" if is_off(1) => Some(0),
        _ => site.setting(name),
    };
    let mut types = Vec::new();
    for (at, shape) in shapes.into_iter().enumerate() {
        let element = wide(site.result_element(at)?);
        require_memory(&shape, element.size())?;
        types.push((element, shape));
    }
    let operands = operands.iter().map(widened).collect::<Result<Vec<_>>>()?;
    let results = tandem_linalg::call(&call.target, &settings, &operands, &types)
        .map_err(|message| Diagnostic::invalid(format!("@{}: {message}", call.target)))?;
    results.iter().enumerate().map(|(at, result)| convert(result, site.result_element(at)?)).collect()
}

pub(super) fn cholesky(a: &Tensor, lower: bool) -> Result<Tensor> {
    convert(&tandem_linalg::cholesky(&widened(a)?, lower).map_err(Diagnostic::failed)?, a.element())
}

pub(super) fn triangular_solve(a: &Tensor, b: &Tensor, solve: TriangularSolve) -> Result<Tensor> {
    let TriangularSolve { left_side, lower, unit_diagonal, transpose_a } = solve;
    let (transpose, conjugate) = (transpose_a != Transposition::None, transpose_a == Transposition::Adjoint);
    let form = Triangle { left_side, lower, unit_diagonal, transpose, conjugate };
    convert(
        &tandem_linalg::triangular_solve(&widened(a)?, &widened(b)?, form).map_err(Diagnostic::failed)?,
        b.element(),
    )
}

pub(super) fn fft(operand: &Tensor, kind: FftType, lengths: &[usize]) -> Result<Tensor> {
    let transform = match kind {
        FftType::Fft => Transform::Forward,
        FftType::Ifft => Transform::Inverse,
        FftType::Rfft => Transform::Real,
        FftType::Irfft => Transform::InverseReal,
    };
    tandem_linalg::fft(operand, transform, lengths).map_err(Diagnostic::failed)
}
