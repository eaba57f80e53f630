//! Element types, shapes, buffers and tensor files.

mod budget;
mod buffer;
mod element;
mod float;
mod meter;
mod tensor;

pub use budget::Budget;
pub use element::{Element, ElementClass, ElementType};
pub use float::FloatFormat;
pub use meter::{Charge, Counted, Meter, current_meter, has_room, meter_this_thread};
pub use tensor::{Shape, Tensor};
