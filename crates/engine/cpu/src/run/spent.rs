//! Outside loops, the tensor that brought a small value in takes a value of the same type out.
//!
//! A call with many small arrays would otherwise spend most of its time in the allocator.

use tandem_ir::Tensor;

use crate::program::{Place, Port};

/// Values come in from the last to the first and leave from the first to the last, so lists of like types pair up.
#[derive(Default)]
pub struct Spent(Vec<Tensor>);

impl Spent {
    /// Takes a hold on a tensor that is about to be copied to the arena and dropped.
    pub fn keep(&mut self, port: &Port, tensor: &mut Tensor) {
        if matches!(port.place, Place::Arena(_)) && tensor.unshared_bytes().is_some() {
            self.0.push(tensor.clone());
        }
    }

    /// The port's value, if the next tensor suits it.
    pub fn refill(&mut self, port: &Port, arena: &[u8]) -> Option<Tensor> {
        let Place::Arena(at) = port.place else { return None };
        let mut tensor = self.0.pop().filter(|it| it.element() == port.ty.element && it.shape() == &port.shape[..])?;
        tensor.unshared_bytes()?.copy_from_slice(&arena[at..at + port.bytes]);
        Some(tensor)
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }
}
