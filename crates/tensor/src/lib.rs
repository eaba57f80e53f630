//! Element types, shapes, buffers and tensor files.

mod buffer;
mod element;
mod float;
mod tensor;

pub use element::{Element, ElementClass, ElementType};
pub use float::FloatFormat;
pub use tensor::{Shape, Tensor};
