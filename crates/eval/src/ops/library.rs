//! The ops that the linear algebra crate computes.

use tandem_ir::op::CustomCall;
use tandem_ir::{Diagnostic, OpKind, Result, Shape, Tensor};

use super::Site;

pub(super) fn implements(target: &str) -> bool {
    target.starts_with("lapack_")
        || ["Qr", "ProductOfElementaryHouseholderReflectors", "LuDecomposition", "Eigh"].contains(&target)
}

pub(super) fn call(_: Site, call: &CustomCall, _: &[Tensor], _: &[Shape]) -> Result<Vec<Tensor>> {
    Err(Diagnostic::unsupported(format!("@{} is not implemented", call.target)))
}

pub(super) fn op(kind: &OpKind, _: &[Tensor]) -> Result<Tensor> {
    Err(Diagnostic::unsupported(format!("{} is not implemented", kind.name())))
}
