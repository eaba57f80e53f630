//! Devices, with the options that programs are split and run under.

use std::path::PathBuf;
use std::sync::OnceLock;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use tandem::{Backend, Chip, ConnectOptions, Options, Recording, SimOptions, Tolerance};

use crate::errors::{raise, released};
use crate::executable::Executable;
use crate::host::{Functions, host};
use crate::program::{Program, Split};
use crate::tensor::{Tensor, all_local};

#[pyclass(frozen, module = "tandem._native")]
pub(crate) struct Runtime {
    servers: Vec<String>,
    connect: ConnectOptions,
    options: Options,
    /// Made at the first load, so that decorating a function needs no server yet.
    devices: OnceLock<tandem::Runtime>,
}

#[pymethods]
impl Runtime {
    #[new]
    fn new(servers: Vec<String>, settings: &Bound<PyDict>) -> PyResult<Self> {
        let (mut options, mut connect) = (Options::default(), ConnectOptions::default());
        for (name, value) in settings {
            match &*name.extract::<String>()? {
                "backend" => {
                    options.backend = match &*value.extract::<String>()? {
                        "cpu" => Backend::Cpu,
                        "tpu" => Backend::Tpu,
                        other => {
                            return Err(PyValueError::new_err(format!("the backend is 'cpu' or 'tpu', not {other:?}")));
                        }
                    }
                }
                "chip" => options.chip = Chip::named(&value.extract::<String>()?).map_err(raise)?,
                "chip_toml" => options.chip = Chip::from_toml(&value.extract::<String>()?).map_err(raise)?,
                "token" => connect.token = value.extract()?,
                "ca_certificate" => connect.authority = Some(std::fs::read(value.extract::<PathBuf>()?)?),
                "whole" => options.whole = value.extract()?,
                "optimize" => options.optimize = value.extract()?,
                "strict" => options.strict = value.extract()?,
                "check_nan" => options.check_nan = value.extract()?,
                "queue" => options.queue = value.extract()?,
                "threads" => options.threads = value.extract()?,
                other => return Err(PyValueError::new_err(format!("there is no option {other:?}"))),
            }
        }
        Ok(Self { servers, connect, options, devices: OnceLock::new() })
    }

    fn load(&self, py: Python, program: &Program) -> PyResult<Executable> {
        released(py, || {
            let devices = match self.devices.get() {
                Some(devices) => devices.clone(),
                None if self.servers.is_empty() => tandem::Runtime::embedded(),
                None => tandem::Runtime::connect_with(&self.servers, &self.connect)?,
            };
            let devices = self.devices.get_or_init(|| devices).clone();
            let executable = devices.load(program.0.clone(), &self.options)?;
            Ok(Executable { executable, devices, servers: self.servers.len() })
        })
    }

    fn split(&self, py: Python, program: &Program) -> PyResult<Split> {
        released(py, || program.0.clone().split(&self.options).and_then(|split| split.check().map(|()| Split(split))))
    }

    fn explain(
        &self,
        py: Python,
        program: &Program,
        arguments: Vec<Py<Tensor>>,
        functions: Functions,
    ) -> PyResult<(String, String)> {
        let arguments = all_local(py, &arguments)?;
        released(py, || {
            let report = tandem::explain(program.0.clone(), &self.options, Some(arguments), &mut host(&functions))?;
            Ok((report.to_string(), report.html()))
        })
    }

    /// `seeds` is the first seed and their number.
    fn simulate(
        &self,
        py: Python,
        program: &Program,
        arguments: Vec<Py<Tensor>>,
        recording: PathBuf,
        seeds: (u64, u64),
        faults: Vec<String>,
    ) -> PyResult<Vec<(String, u64)>> {
        let (arguments, mut sweep, unbound) = (all_local(py, &arguments)?, SimOptions::default(), Functions::new());
        (sweep.first_seed, sweep.seeds) = seeds;
        let fault = |text: &String| text.parse().map_err(|error| PyValueError::new_err(format!("{error}")));
        sweep.faults = faults.iter().map(fault).collect::<PyResult<_>>()?;
        released(py, || {
            let recording = Recording::open(recording)?;
            let hosts = || host(&unbound).replay(recording.clone(), Tolerance::default());
            let simulation =
                tandem::simulate(program.0.clone(), &self.options, &arguments, &sweep, hosts)?.into_result()?;
            Ok(simulation.fired.iter().map(|(kind, &count)| (kind.to_string(), count)).collect())
        })
    }
}
