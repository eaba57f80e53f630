//! Element types, shapes, buffers and tensor files.

mod buffer;
mod element;
mod float;
mod meter;
mod tensor;

pub use element::{Element, ElementClass, ElementType};
pub use float::FloatFormat;
pub use meter::{Meter, has_room, meter_this_thread};
pub use tensor::{Shape, Tensor};
