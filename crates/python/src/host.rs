//! Python's functions, standard output and signals, as the host of a run.

use std::cell::RefCell;
use std::collections::HashMap;
use std::io::{self, Write};

use pyo3::prelude::*;
use tandem::{ElementType, Host, HostCall};

use crate::errors::TandemError;
use crate::interpreter::{attached, check_signals};
use crate::tensor::{Tensor, all_local, copied};

pub(crate) type Functions = HashMap<String, Py<PyAny>>;

/// The call that a callback is answering.
///
/// Under `shard_map`, each replica calls with its own shard: replica `i` has that of device `mesh.devices.flat[i]`.
/// Elsewhere there is one call, as replica 0, with whole arrays.
#[pyclass(frozen, get_all, module = "tandem")]
#[derive(Clone)]
pub(crate) struct Call {
    name: String,
    replica: usize,
    iteration: u64,
    _result_elements: Vec<Option<&'static str>>,
}

thread_local! {
    static CURRENT: RefCell<Option<Call>> = const { RefCell::new(None) };
}

/// Inside a callback, its name, replica and iteration.
#[pyfunction]
pub(crate) fn current_call() -> PyResult<Call> {
    CURRENT.with_borrow(Clone::clone).ok_or_else(|| TandemError::new_err("no callback is running on this thread"))
}

pub(crate) fn answer(py: Python, function: &Py<PyAny>, call: &HostCall) -> PyResult<Vec<tandem::Tensor>> {
    let outer = CURRENT.replace(Some(Call {
        name: call.name.into(),
        replica: call.replica,
        iteration: call.iteration(),
        _result_elements: call.result_types().iter().map(|ty| ty.element().map(ElementType::name)).collect(),
    }));
    let returned = function.call1(py, (call.operands.iter().cloned().map(Tensor::from).collect::<Vec<_>>(),));
    CURRENT.set(outer);
    // A function may fill the same array again before the device has read this answer.
    Ok(all_local(py, &returned?.extract::<Vec<_>>(py)?)?.into_iter().map(copied).collect())
}

/// `sys.stdout`, which in a notebook is not the process's own.
struct Stdout;

impl Write for Stdout {
    fn write(&mut self, text: &[u8]) -> io::Result<usize> {
        attached(|py| {
            py.import("sys")?.getattr("stdout")?.call_method1("write", (String::from_utf8_lossy(text),)).map(drop)
        })?;
        Ok(text.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// To be used without the GIL, which it takes as it needs it.
pub(crate) fn host(functions: &Functions) -> Host<'_> {
    let host = Host::new().print_to(Stdout).watch(|_| Ok(check_signals()?));
    functions.iter().fold(host, |host, (name, function)| {
        host.bind(name, move |call| Ok(attached(|py| answer(py, function, call))?))
    })
}
