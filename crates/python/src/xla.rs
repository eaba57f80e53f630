//! A host half that runs here, against a device half that Python hands to XLA.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use pyo3::prelude::*;
use tandem::{Error, ErrorKind, Options, Type};
use tandem_driver::external::Port;
use tandem_pipeline::xla::{self, Exchange, Origin, Platform, Target};

use crate::executable::{Argument, Traffic, bind};
use crate::host::{Functions, host};
use crate::interpreter::{attached, released};
use crate::tensor::{Tensor, all_local};

/// An element type and a shape.
type Array = (&'static str, Vec<usize>);
/// `argument`, `host` or `device`, and a position among those.
type Route = (&'static str, usize);
/// The seconds that were waited for each key, by its name.
pub(crate) type Waiting = BTreeMap<String, f64>;

pub(crate) fn target(platform: &str, donates: bool, bound: Vec<String>) -> tandem::Result<Target> {
    let platform = match platform {
        "cpu" => Platform::Cpu,
        "cuda" | "rocm" => Platform::Gpu,
        "tpu" => Platform::Tpu,
        _ => return Err(Error::unsupported(format!("JAX has no host callbacks on the platform {platform:?}"))),
    };
    Ok(Target { platform, donates, bound })
}

fn arrays(types: &[Type]) -> Vec<Array> {
    types.iter().filter_map(|ty| Some((ty.element()?.name(), ty.static_dims()?.to_vec()))).collect()
}

fn routes(origins: &[Origin]) -> Vec<Route> {
    let route = |origin: &Origin| match *origin {
        Origin::Argument(at) => ("argument", at),
        Origin::Host(at) => ("host", at),
        Origin::Device(at) => ("device", at),
    };
    origins.iter().map(route).collect()
}

#[pyclass(frozen, module = "tandem._native")]
pub(crate) struct XlaSplit(Arc<xla::XlaSplit>);

impl XlaSplit {
    pub(crate) fn new(program: tandem::Program, options: &Options, target: &Target) -> tandem::Result<Self> {
        Ok(Self(Arc::new(xla::XlaSplit::new(program, options, target)?)))
    }
}

#[pymethods]
impl XlaSplit {
    #[classattr]
    const TICKET_STEP: usize = xla::TICKET_STEP;

    fn text(&self) -> &str {
        &self.0.text
    }

    /// How many devices it takes, and the axes of their mesh.
    fn mesh(&self) -> (usize, Vec<(&str, usize)>) {
        (self.0.devices, self.0.axes.iter().map(|(name, size)| (&**name, *size)).collect())
    }

    /// The device half's parameters, results and donors.
    fn signature(&self) -> (Vec<Array>, Vec<Array>, Vec<usize>) {
        (arrays(&self.0.device_parameters), arrays(&self.0.device_results), self.0.donors.clone())
    }

    /// What each sends and receives, and its channels on a TPU.
    fn exchanges(&self) -> Vec<(Vec<Array>, Vec<Array>, Vec<i64>)> {
        let row = |it: &Exchange| (arrays(&it.sent), arrays(&it.received), it.handles.clone());
        self.0.exchanges.iter().map(row).collect()
    }

    /// The positions and the origins in [`xla::Routes`].
    fn routes(&self) -> (Vec<usize>, Vec<Route>, Vec<usize>, Vec<Route>) {
        let xla::Routes { host_arguments, device_arguments, joined, results, .. } = &self.0.routes;
        (host_arguments.clone(), routes(device_arguments), joined.clone(), routes(results))
    }

    fn result_layouts(&self) -> Vec<Option<String>> {
        self.0.routes.result_layouts.clone()
    }

    fn bind(&self, py: Python, positional: Vec<Argument>, named: BTreeMap<String, Argument>) -> PyResult<Vec<Tensor>> {
        bind(py, &self.0.parameters, positional, named)
    }

    fn start(&self) -> XlaRun {
        XlaRun { split: self.0.clone(), port: Port::new(&self.0.host.plan, self.0.host.settings) }
    }
}

/// One run. The caller's thread is in `run_host`, and the device's threads call the rest.
#[pyclass(frozen, module = "tandem._native")]
pub(crate) struct XlaRun {
    split: Arc<xla::XlaSplit>,
    port: Port,
}

fn device_error(cause: PyErr) -> Error {
    Error::new(ErrorKind::Failed, "the device half failed").caused_by(Arc::new(cause))
}

#[pymethods]
impl XlaRun {
    /// `launch` gets the tensors that the host has computed for the device, and must not wait for the device.
    fn run_host(
        &self,
        py: Python,
        arguments: Vec<Py<Tensor>>,
        functions: Functions,
        launch: Py<PyAny>,
        recording: Option<PathBuf>,
    ) -> PyResult<(Vec<Tensor>, Traffic, Waiting)> {
        let (arguments, plan) = (all_local(py, &arguments)?, self.split.plan());
        released(py, || {
            let mut host = if recording.is_some() { host(&functions).record() } else { host(&functions) };
            let ended = self.port.run_host(arguments, &mut host, &mut |tensors| {
                let tensors: Vec<_> = tensors.into_iter().map(Tensor::from).collect();
                attached(|py| launch.call1(py, (tensors,)).map(drop)).map_err(device_error)
            })?;
            host.take_recording().zip(recording).map_or(Ok(()), |(calls, path)| calls.save(path))?;
            let keys = plan.channels().iter().map(|channel| channel.key.to_string());
            let waiting = keys.zip(ended.waited.iter().map(|waited| waited.as_secs_f64())).collect();
            let traffic = ended.stats.traffic(plan);
            let traffic = (traffic.messages, traffic.bytes, traffic.round_trips);
            Ok((ended.results.into_iter().map(Tensor::from).collect(), traffic, waiting))
        })
    }

    fn exchange(&self, py: Python, index: usize, device: u32, sent: Vec<Py<Tensor>>) -> PyResult<Vec<Tensor>> {
        let sent = all_local(py, &sent)?;
        let received = released(py, || self.split.exchange(&self.port, index, device, sent))?;
        Ok(received.into_iter().map(Tensor::from).collect())
    }

    /// Does nothing if the host half has failed.
    fn finish(&self, py: Python, joined: Vec<Py<Tensor>>) -> PyResult<()> {
        let _ = self.port.finish(self.split.plan(), all_local(py, &joined)?.into());
        Ok(())
    }

    fn fail(&self, error: Bound<PyAny>) {
        self.port.fail(device_error(PyErr::from_value(error)));
    }
}
