//! Programs and their splits.

use std::path::PathBuf;

use pyo3::prelude::*;
use tandem::{Key, ReadOptions, Type};
use tandem_pipeline::internals::{files_of, program_from_files, tflite_signature};
use tandem_pjrt::Shardings;

use crate::interpreter::{interruptible, released};

/// The entry, the feeds and the fetches.
type Part = (Option<String>, Vec<String>, Vec<String>);

/// The fields of [`Shardings`].
type ShardingLists = (Vec<Vec<u8>>, Vec<(Vec<u8>, Option<String>)>, Vec<(String, Vec<u8>)>);

fn read_options(part: Part) -> ReadOptions {
    let mut options = ReadOptions::default();
    (options.entry, options.feeds, options.fetches) = part;
    options
}

#[pyclass(frozen, module = "tandem._native")]
pub(crate) struct Program(pub tandem::Program);

#[pymethods]
impl Program {
    #[new]
    fn new(py: Python, name: String, text: String) -> PyResult<Self> {
        Self::from_files(py, vec![(name, text.into_bytes())], Part::default())
    }

    #[staticmethod]
    fn open(py: Python, path: PathBuf, part: Part) -> PyResult<Self> {
        interruptible(py, || tandem::Program::open_with(path, &read_options(part))).map(Self)
    }

    #[staticmethod]
    fn from_files(py: Python, files: Vec<(String, Vec<u8>)>, part: Part) -> PyResult<Self> {
        interruptible(py, || program_from_files(files, &read_options(part))).map(Self)
    }

    /// What `from_files` needs to read it again.
    fn files(&self) -> Vec<(&str, &[u8])> {
        files_of(&self.0).0.iter().map(|source| (&*source.name, source.text.as_bytes())).collect()
    }

    fn part(&self) -> Part {
        let ReadOptions { entry, feeds, fetches, .. } = files_of(&self.0).1.clone();
        (entry, feeds, fetches)
    }

    /// For a TFLite model: the names of its results and its variables, and the two entries that keep the variables.
    fn tflite_signature(&self) -> Option<(Vec<String>, Vec<String>, String, String)> {
        tflite_signature(&self.0)
            .map(|it| (it.result_names, it.variable_names, it.initial_variables, it.with_variables))
    }

    fn shardings(&self, py: Python, devices: usize) -> PyResult<ShardingLists> {
        let Shardings { parameters, results, inspections } = released(py, || Shardings::of(&self.0, devices))?;
        Ok((parameters, results, inspections))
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
