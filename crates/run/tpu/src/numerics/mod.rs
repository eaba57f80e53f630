//! What the chip does to numbers, and the instruments that show it.

mod difference;
mod nan;
mod precision;
mod probe;
mod rounding;

use std::sync::Arc;

pub use difference::Difference;
pub use nan::check_nan;
pub(crate) use precision::{passes, reads_as_bf16};
pub use probe::{Loss, Probes, probe};
pub(crate) use rounding::round_products;
use tandem_ir::op::Native;
use tandem_ir::{OpKind, Result, Tensor, Traits};

/// An op without results that looks at its operands each time it is reached.
fn observer(name: &str, look: impl Fn(&[Tensor]) -> Result<()> + Send + Sync + 'static) -> OpKind {
    let function = Arc::new(move |operands: Vec<Tensor>| look(&operands).map(|()| Vec::new()));
    OpKind::Native(Arc::new(Native { name: name.into(), traits: Traits::UNKNOWN, function }))
}

/// The real numbers of a tensor, two for each complex element.
fn real_parts(tensor: &Tensor) -> Tensor {
    let real = tensor.element().real();
    if real == tensor.element() {
        return tensor.clone();
    }
    Tensor::from_shared(real, &[2 * tensor.len()], tensor.clone().into_shared())
}
