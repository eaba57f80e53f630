//! A device server inside this process, for Ray's actors.

use std::net::IpAddr;

use pyo3::prelude::*;
use tandem::{ServerOptions, Tls};

use crate::interpreter::released;

/// It stops when it is dropped.
#[pyclass(frozen, module = "tandem._native")]
pub(crate) struct Server(tandem::Server);

#[pymethods]
impl Server {
    #[new]
    fn new(
        py: Python,
        address: &str,
        port: u16,
        devices: usize,
        tls: Option<(Vec<u8>, Vec<u8>)>,
        token: Option<String>,
    ) -> PyResult<Self> {
        let mut options = ServerOptions::default();
        (options.listen, options.devices, options.token) = ((address.parse::<IpAddr>()?, port).into(), devices, token);
        options.tls = tls.map(|(certificate, key)| Tls { certificate, key });
        released(py, || tandem::Server::start(&options)).map(Self)
    }

    #[getter]
    fn url(&self) -> &str {
        self.0.url()
    }
}
