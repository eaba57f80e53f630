//! A compiled program, with the memory that it holds.

use std::sync::{Arc, Mutex};

use tandem_ir::Result;
use tandem_pipeline::compile_memory::WHAT_COUNTS;
use tandem_pipeline::{Executable, Prepared};

use super::memory::{Account, Memory};
use crate::lock;

pub(super) struct Loaded {
    pub executable: Executable,
    pub device_half_only: bool,
    /// That of the load, and one for each set of shapes that the program was compiled for later.
    compilations: Mutex<Vec<Compilation>>,
}

/// The account of one compilation, which stays open for what that leaves behind.
struct Compilation(Arc<Account>);

impl Compilation {
    fn run<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.0.meter(work).map_err(|error| if self.0.has_refused() { error.note(WHAT_COUNTS) } else { error })
    }
}

impl Drop for Compilation {
    fn drop(&mut self) {
        // A constant may live on as a buffer, which is counted as one.
        self.0.close();
    }
}

impl Loaded {
    /// `text_bytes` is what the program is counted as before it is compiled.
    pub(super) fn new(
        memory: &Memory,
        text_bytes: u64,
        device_half_only: bool,
        compile: impl FnOnce() -> Result<Executable>,
    ) -> Result<Self> {
        let compilation = Compilation(memory.open_account());
        compilation.0.charge(text_bytes)?;
        let executable = compilation.run(compile)?;
        Ok(Self { executable, device_half_only, compilations: Mutex::new(vec![compilation]) })
    }

    /// Gets the code for a run, which may have to be compiled for its shapes.
    pub(super) fn prepare(
        &self,
        memory: &Memory,
        prepare: impl FnOnce(&Executable) -> Result<Arc<Prepared>>,
    ) -> Result<Arc<Prepared>> {
        let compilation = Compilation(memory.open_account());
        let prepared = compilation.run(|| prepare(&self.executable))?;
        let mut compilations = lock(&self.compilations);
        compilations.push(compilation);
        compilations.retain(|compilation| compilation.0.used() > 0);
        Ok(prepared)
    }

    pub(super) fn bytes(&self) -> u64 {
        lock(&self.compilations).iter().map(|compilation| compilation.0.used()).sum()
    }
}
