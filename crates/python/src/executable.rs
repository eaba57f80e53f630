//! Running a loaded program.

use std::collections::BTreeMap;
use std::path::PathBuf;

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use tandem::{Buffer, ElementType, Inputs};

use crate::errors::{raise, released};
use crate::host::{Functions, host};
use crate::tensor::{Tensor, all_local};

#[pyclass(frozen, module = "tandem._native")]
pub(crate) struct Executable {
    pub executable: tandem::Executable,
    pub devices: tandem::Runtime,
    pub servers: usize,
}

#[derive(FromPyObject)]
enum Argument {
    Tensor(Py<Tensor>),
    Scalar(String),
}

/// Messages, bytes and round trips.
type Traffic = (u64, u64, u64);

impl Executable {
    /// A buffer lives on one server, so it is of no use to a run that is spread over several.
    fn keeps_buffers(&self) -> bool {
        self.servers == 1
    }
}

#[pymethods]
impl Executable {
    /// Matches arguments to parameters as the command line does.
    fn bind(&self, py: Python, positional: Vec<Argument>, named: BTreeMap<String, Argument>) -> PyResult<Vec<Tensor>> {
        let (parameters, count) = (self.executable.parameters(), positional.len() + named.len());
        if count > parameters.len() {
            return Err(PyTypeError::new_err(format!("the program takes {} arguments, not {count}", parameters.len())));
        }
        let (mut inputs, mut stand_ins) = (Inputs::new(parameters), Vec::new());
        let numbered = (inputs.skipped_by(count)..).map(|at| format!("arg{at}")).zip(positional);
        for (name, argument) in numbered.chain(named) {
            let tensor = match argument {
                Argument::Scalar(text) => {
                    inputs.set_text(&name, &text).map_err(raise)?;
                    continue;
                }
                Argument::Tensor(tensor) => match tensor.get().remote()? {
                    None => tensor.get().local(py)?,
                    // Zeros that nobody touches stand in for what is on a server.
                    Some(buffer) => {
                        let element = buffer.ty().element().unwrap_or(ElementType::U8);
                        let zeros = tandem::Tensor::zeros(element, buffer.ty().dims().unwrap_or_default());
                        stand_ins.push((zeros.clone(), buffer));
                        zeros
                    }
                },
            };
            inputs.set(&name, tensor).map_err(raise)?;
        }
        let mut arguments = Vec::new();
        for tensor in inputs.finish().map_err(raise)? {
            let at = stand_ins.iter().position(|(zeros, _)| std::ptr::eq(zeros.bytes(), tensor.bytes()));
            arguments.push(at.map_or_else(|| tensor.into(), |at| Tensor::of(stand_ins.swap_remove(at).1, true)));
        }
        match stand_ins.first() {
            Some((_, buffer)) => Err(PyTypeError::new_err(format!("the program takes no {}", buffer.ty()))),
            None => Ok(arguments),
        }
    }

    /// Puts a tensor where later runs need not send it again.
    fn keep(&self, py: Python, tensor: Py<Tensor>) -> PyResult<Py<Tensor>> {
        if !self.keeps_buffers() || tensor.get().remote()?.is_some() {
            return Ok(tensor);
        }
        let local = tensor.get().local(py)?;
        Py::new(py, Tensor::of(released(py, || self.devices.upload(local))?, true))
    }

    fn run(
        &self,
        py: Python,
        arguments: Vec<Py<Tensor>>,
        functions: Functions,
        recording: Option<PathBuf>,
    ) -> PyResult<(Vec<Tensor>, Traffic)> {
        let arguments = arguments.iter().map(|tensor| tensor.get().for_run()).collect::<PyResult<Vec<_>>>()?;
        released(py, || {
            let mut host = if recording.is_some() { host(&functions).record() } else { host(&functions) };
            let (results, outcome) = if self.keeps_buffers() {
                self.executable.run_on_device(arguments, &mut host)?
            } else {
                let arguments = arguments.into_iter().map(|buffer| buffer.download()).collect::<tandem::Result<_>>()?;
                let mut outcome = self.executable.run(arguments, &mut host)?;
                (outcome.results.drain(..).map(Buffer::from).collect(), outcome)
            };
            host.take_recording().zip(recording).map_or(Ok(()), |(calls, path)| calls.save(path))?;
            let results = results.into_iter().map(|buffer| Tensor::of(buffer, self.keeps_buffers())).collect();
            Ok((results, (outcome.traffic.messages, outcome.traffic.bytes, outcome.traffic.round_trips)))
        })
    }
}

/// Writes `program.mlir` and `inputs.npz`.
#[pyfunction]
pub(crate) fn save_call(py: Python, folder: PathBuf, text: &[u8], arguments: Vec<Py<Tensor>>) -> PyResult<()> {
    let named: Vec<_> = (0..).map(|at| format!("arg{at}")).zip(all_local(py, &arguments)?).collect();
    released(py, || {
        tandem_files::write_bytes(&folder.join("program.mlir"), text)?;
        tandem_files::write_npz(&folder.join("inputs.npz"), &named)
    })
}
