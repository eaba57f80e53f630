//! The ops that the linear algebra crate computes.

use tandem_ir::op::{CustomCall, FftType, Transposition, TriangularSolve};
use tandem_ir::{Attribute, Diagnostic, ElementType, Module, OpId, OpKind, Result, Shape, Tensor};
use tandem_linalg::{Routine, Threads, Transform, Triangle};

use super::Site;
use super::elementwise::convert;
use super::strided::require_memory;

/// The routine that an op stands for, if it is linear algebra.
pub fn library_routine(module: &Module, id: OpId) -> Option<Routine> {
    match &module[id].kind {
        &OpKind::Cholesky { lower } => Some(Routine::Cholesky { lower }),
        &OpKind::TriangularSolve(TriangularSolve { left_side, lower, unit_diagonal, transpose_a }) => {
            let (transpose, conjugate) = (transpose_a != Transposition::None, transpose_a == Transposition::Adjoint);
            Some(Routine::Trsm(Triangle { left_side, lower, unit_diagonal, transpose, conjugate }))
        }
        OpKind::CustomCall(call) => routine_of_call(Site { module, id }, call),
        _ => None,
    }
}

fn routine_of_call(site: Site, call: &CustomCall) -> Option<Routine> {
    // The configuration of the TPU's Eigh is a text that starts with two flags: lower, and sort.
    let text = call.backend_config.as_ref().and_then(Attribute::as_str).unwrap_or_default();
    let is_off = |flag: usize| text.split(',').nth(flag) == Some("0");
    let settings = |name: &str| match name {
        "uplo" if is_off(0) => Some(b'U'.into()),
        "sort" if is_off(1) => Some(0),
        _ => site.setting(name),
    };
    Routine::of_call(&call.target, &settings)
}

/// The library has nothing narrower than `f32`.
fn wide(element: ElementType) -> ElementType {
    if element.is_float() && element.bits() < 32 { ElementType::F32 } else { element }
}

/// Computes an op that has a [`library_routine`], whose results have these shapes.
pub(super) fn call(
    site: Site,
    operands: Vec<Tensor>,
    shapes: Vec<Shape>,
    threads: &mut dyn Threads,
) -> Result<Vec<Tensor>> {
    let routine =
        library_routine(site.module, site.id).ok_or_else(|| Diagnostic::internal("expected linear algebra"))?;
    let mut types = Vec::new();
    for (at, shape) in shapes.into_iter().enumerate() {
        let element = wide(site.result_element(at)?);
        require_memory(&shape, element.size())?;
        types.push((element, shape));
    }
    // Each operand is let go of here, so that the library can work in place.
    let operands = operands.into_iter().map(|operand| convert(&operand, wide(operand.element())));
    let results = tandem_linalg::call(routine, operands.collect::<Result<_>>()?, &types, threads);
    let results = results.map_err(|message| match &site.op().kind {
        OpKind::CustomCall(call) => Diagnostic::invalid(format!("@{}: {message}", call.target)),
        _ => Diagnostic::failed(message),
    })?;
    results.iter().enumerate().map(|(at, result)| convert(result, site.result_element(at)?)).collect()
}

pub fn transform_of(kind: FftType) -> Transform {
    match kind {
        FftType::Fft => Transform::Forward,
        FftType::Ifft => Transform::Inverse,
        FftType::Rfft => Transform::Real,
        FftType::Irfft => Transform::InverseReal,
    }
}

pub(super) fn fft(operand: &Tensor, kind: FftType, lengths: &[usize]) -> Result<Tensor> {
    tandem_linalg::fft(operand, transform_of(kind), lengths).map_err(Diagnostic::failed)
}
