//! Programs and their splits.

use std::path::PathBuf;

use pyo3::prelude::*;
use tandem::{Key, ReadOptions, Type};

use crate::errors::released;

#[pyclass(frozen, module = "tandem._native")]
pub(crate) struct Program(pub tandem::Program);

#[pymethods]
impl Program {
    #[new]
    fn new(py: Python, name: &str, text: String) -> PyResult<Self> {
        released(py, || tandem::Program::from_bytes(name, text.into_bytes(), &ReadOptions::default())).map(Self)
    }

    #[staticmethod]
    fn from_bytes(py: Python, name: &str, data: &[u8]) -> PyResult<Self> {
        released(py, || tandem::Program::from_bytes(name, data.to_vec(), &ReadOptions::default())).map(Self)
    }

    /// Of its first file. For bytecode, the text that it stands for.
    fn text(&self) -> &str {
        &self.0.files().0[0].text
    }

    #[staticmethod]
    fn open(py: Python, path: PathBuf) -> PyResult<Self> {
        released(py, || tandem::Program::open(path)).map(Self)
    }
}

#[pyclass(frozen, module = "tandem._native")]
pub(crate) struct Split(pub tandem::Split);

#[pymethods]
impl Split {
    fn keys(&self) -> Vec<(String, String, Vec<String>, String)> {
        let row = |Key { name, to, types, place, .. }| {
            (name, to.to_string(), types.iter().map(Type::to_string).collect(), place.to_string())
        };
        self.0.keys().into_iter().map(row).collect()
    }

    fn files(&self, py: Python) -> PyResult<Vec<(&'static str, String)>> {
        released(py, || self.0.files())
    }

    fn save(&self, py: Python, folder: PathBuf) -> PyResult<()> {
        released(py, || self.0.save(folder))
    }
}
