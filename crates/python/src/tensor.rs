//! Tensors that share their memory with Python's buffers.

use std::sync::{Mutex, PoisonError};

use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3_bytes::PyBytes;
use tandem::{Buffer, ElementType};

use crate::errors::{TandemError, raise};
use crate::interpreter::released;

#[pyclass(frozen, module = "tandem._native")]
pub(crate) struct Tensor {
    buffer: Mutex<Option<Buffer>>,
    /// The run that it is given to takes its memory.
    is_donated: bool,
    #[pyo3(get)]
    is_remote: bool,
}

impl From<tandem::Tensor> for Tensor {
    fn from(tensor: tandem::Tensor) -> Self {
        Self::of(tensor.into(), false)
    }
}

impl Tensor {
    pub(crate) fn of(buffer: Buffer, is_remote: bool) -> Self {
        Self { buffer: Mutex::new(Some(buffer)), is_donated: false, is_remote }
    }

    fn held(&self, gives_up: bool) -> PyResult<Buffer> {
        let mut slot = self.buffer.lock().unwrap_or_else(PoisonError::into_inner);
        let buffer = if gives_up { slot.take() } else { slot.clone() };
        buffer.ok_or_else(|| TandemError::new_err("this array was donated to an earlier call"))
    }

    pub(crate) fn buffer(&self) -> PyResult<Buffer> {
        self.held(false)
    }

    pub(crate) fn for_run(&self) -> PyResult<Buffer> {
        self.held(self.is_donated)
    }

    pub(crate) fn remote(&self) -> PyResult<Option<Buffer>> {
        self.is_remote.then(|| self.buffer()).transpose()
    }

    pub(crate) fn local(&self, py: Python) -> PyResult<tandem::Tensor> {
        let buffer = self.buffer()?;
        if self.is_remote { released(py, || buffer.download()) } else { buffer.download().map_err(raise) }
    }
}

pub(crate) fn all_local(py: Python, tensors: &[Py<Tensor>]) -> PyResult<Vec<tandem::Tensor>> {
    tensors.iter().map(|tensor| tensor.get().local(py)).collect()
}

/// A tensor that shares no memory with any of Python's buffers.
pub(crate) fn copied(tensor: tandem::Tensor) -> tandem::Tensor {
    match tensor.element() {
        ElementType::String => tensor,
        element => tandem::Tensor::from_raw(element, tensor.shape(), tensor.bytes()),
    }
}

#[pymethods]
impl Tensor {
    #[new]
    fn new(element: &str, shape: Vec<usize>, data: PyBytes) -> PyResult<Self> {
        let fills = |element: &ElementType| shape.iter().product::<usize>() * element.size() == data.as_slice().len();
        let element = ElementType::from_name(element).filter(fills);
        let element = element.ok_or_else(|| PyValueError::new_err("the data does not fit the type and the shape"))?;
        Ok(tandem::Tensor::from_shared(element, &shape, data.into_inner()).into())
    }

    #[staticmethod]
    fn from_strings(shape: Vec<usize>, strings: Vec<Vec<u8>>) -> Self {
        tandem::Tensor::from_strings(&shape, strings).into()
    }

    #[getter]
    fn element(&self) -> PyResult<Option<&'static str>> {
        Ok(self.buffer()?.ty().element().map(ElementType::name))
    }

    #[getter]
    fn shape(&self) -> PyResult<Option<Vec<usize>>> {
        Ok(self.buffer()?.ty().dims().map(Into::into))
    }

    /// Of its memory in this process.
    #[getter]
    fn address(&self, py: Python) -> PyResult<usize> {
        Ok(self.local(py)?.bytes().as_ptr().addr())
    }

    fn contents<'py>(&self, py: Python<'py>) -> PyResult<(&'static str, Vec<usize>, Bound<'py, PyAny>)> {
        let tensor = self.local(py)?;
        let (element, shape) = (tensor.element(), tensor.shape().to_vec());
        let data = match element {
            ElementType::String => tensor.strings().into_bound_py_any(py)?,
            _ => PyBytes::new(tensor.into_shared()).into_bound_py_any(py)?,
        };
        Ok((element.name(), shape, data))
    }

    fn copy(&self, py: Python) -> PyResult<Self> {
        Ok(copied(self.local(py)?).into())
    }

    fn donated(&self) -> PyResult<Self> {
        Ok(Self { is_donated: true, ..Self::of(self.held(true)?, self.is_remote) })
    }
}
