//! tandem's errors as Python's exceptions.

use std::error::Error;

use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use tandem_pipeline::{Caller, reword};

pyo3::create_exception!(tandem, TandemError, PyRuntimeError, "A program is invalid, is refused or has failed.");

/// An exception that a callback or a signal handler raised comes back as itself, with a note on where that was.
pub(crate) fn raise(error: tandem::Error) -> PyErr {
    let error = reword(&error, Caller::Python);
    Python::attach(|py| match error.source().and_then(|cause| cause.downcast_ref::<PyErr>()) {
        Some(original) => {
            let _ = original.value(py).call_method1("add_note", (error.to_string(),));
            original.clone_ref(py)
        }
        None => {
            let exception = TandemError::new_err(error.to_string());
            let _ = exception.value(py).setattr("kind", format!("{:?}", error.kind));
            exception
        }
    })
}
