//! The native part of the Python package. `tandem/_native.pyi` has its types; only the package itself uses it.

mod errors;
mod executable;
mod host;
mod interpreter;
mod plugin;
mod program;
mod runtime;
mod server;
mod tensor;

#[pyo3::pymodule]
mod _native {
    use std::ffi::OsString;

    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::{
        errors::TandemError,
        executable::{Executable, save_call},
        host::{Call, current_call},
        interpreter::stop_other_threads,
        plugin::{Profile, save_files, watch_the_plugin},
        program::{Program, Split},
        runtime::Runtime,
        server::Server,
        tensor::Tensor,
    };

    #[pymodule_init]
    fn init(module: &Bound<PyModule>) -> PyResult<()> {
        module.add("OPTIONS", tandem::Options::names())?;
        module.add("__version__", env!("CARGO_PKG_VERSION"))
    }

    #[pyfunction]
    fn main(py: Python, words: Vec<OsString>) -> u8 {
        py.detach(|| tandem_cli::main(words))
    }
}
