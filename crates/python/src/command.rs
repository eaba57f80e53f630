//! The `tandem` command, with Python to read what only TensorFlow can.

use std::ffi::OsString;

use pyo3::prelude::*;
use tandem::{Error, Program, ReadOptions};
use tandem_cli::converter::{Function, convert_with};

use crate::host::{Functions, answer};
use crate::interpreter::attached;

/// `convert` takes a path with the entry, feeds and fetches. It gives the text and its host functions, or `None`.
#[pyfunction]
pub(crate) fn main(py: Python, words: Vec<OsString>, convert: Py<PyAny>) -> u8 {
    convert_with(Box::new(move |path, options| {
        let part = (&options.entry, &options.feeds, &options.fetches);
        let converted = attached(|py| convert.call1(py, (path, part))?.extract::<Option<(String, Functions)>>(py));
        let converted =
            converted.map_err(|error| Error::invalid(format!("cannot read {}: {error}", path.display())))?;
        let Some((text, functions)) = converted else { return Ok(None) };
        let program = Program::from_bytes(&path.display().to_string(), text.into_bytes(), &ReadOptions::default())?;
        Ok(Some((program, functions.into_iter().map(|(name, function)| (name, bound(function))).collect())))
    }));
    py.detach(|| tandem_cli::main(words))
}

fn bound(function: Py<PyAny>) -> Function {
    Box::new(move |call| Ok(attached(|py| answer(py, &function, call))?))
}
