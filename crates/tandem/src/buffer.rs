//! Tensors that stay on a device between runs.

#[cfg(feature = "service")]
use std::sync::Arc;

#[cfg(feature = "service")]
use tandem_service::{Input, RemoteBuffer};

use crate::{Result, Tensor, Type};

/// A tensor on a device; cheap to clone. Its memory is freed when the last clone is dropped.
///
/// [`Runtime::upload`](crate::Runtime::upload) and [`Executable::run_on_device`](crate::Executable::run_on_device) make
/// them. One that is made `from` a tensor stays here, and travels with each run that takes it.
#[derive(Clone)]
pub struct Buffer(Place);

#[derive(Clone)]
enum Place {
    Here(Tensor, Type),
    #[cfg(feature = "service")]
    Remote(Arc<RemoteBuffer>),
}

impl Buffer {
    pub fn ty(&self) -> &Type {
        match &self.0 {
            Place::Here(_, ty) => ty,
            #[cfg(feature = "service")]
            Place::Remote(buffer) => buffer.ty(),
        }
    }

    pub fn download(&self) -> Result<Tensor> {
        match &self.0 {
            Place::Here(tensor, _) => Ok(tensor.clone()),
            #[cfg(feature = "service")]
            Place::Remote(buffer) => buffer.download(),
        }
    }

    #[cfg(feature = "service")]
    pub(crate) fn remote(buffer: RemoteBuffer) -> Self {
        Self(Place::Remote(Arc::new(buffer)))
    }

    #[cfg(feature = "service")]
    pub(crate) fn input(&self) -> Input<'_> {
        match &self.0 {
            Place::Here(tensor, _) => Input::Tensor(tensor.clone()),
            Place::Remote(buffer) => Input::Buffer(buffer),
        }
    }
}

impl From<Tensor> for Buffer {
    fn from(tensor: Tensor) -> Self {
        let ty = Type::of(&tensor);
        Self(Place::Here(canonical(tensor), ty))
    }
}

/// A caller's tensor, in the form that the engines and the wire want.
pub(crate) fn canonical(mut tensor: Tensor) -> Tensor {
    tandem_driver::make_canonical(&mut tensor);
    tensor
}

impl std::fmt::Debug for Buffer {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Buffer({})", self.ty())
    }
}
