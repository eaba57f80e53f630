//! One SSA form with regions, for StableHLO and TensorFlow alike.
//!
//! Ops that tandem runs have typed attributes in their [`OpKind`]. Any other op is kept as written, and passes ask it
//! for its [`Traits`].

mod attribute;
mod builder;
mod copy;
mod diagnostic;
mod footprint;
pub mod limits;
mod module;
pub mod op;
mod passes;
mod source;
mod split;
pub mod threads;
mod traits;
mod types;
mod verify;

use std::sync::Arc;

pub use attribute::{Attribute, Attributes, Literal};
pub use builder::Builder;
pub use copy::ValueMap;
pub use cranelift_entity::{EntityRef, EntitySet, SecondaryMap};
pub use diagnostic::{Details, Diagnostic, ErrorKind, Label, Result};
pub use module::{
    Definition, Function, LoopState, Module, Op, OpId, Region, RegionId, Terminator, Value, ValueId, Values,
};
pub use op::OpKind;
pub use passes::{Aliases, InlinedSizes, Inlining};
pub use source::{Author, Location, Origin, Place, Source};
pub use split::{Side, Split};
pub use tandem_tensor::{ElementClass, ElementType, Shape, Tensor};
pub use traits::{Exactness, Traits};
pub use types::{DYNAMIC, Quantization, Scalar, TensorType, Type, TypeKind};
pub use verify::{infer, verify, verify_after, verify_op};

/// A name: of a function, an op, an attribute or a key.
pub type Symbol = Arc<str>;
