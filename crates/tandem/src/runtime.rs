//! Where programs run.

use crate::{Host, Options, Outcome, Parameter, Program, Result, Tensor};

/// Devices to run programs on.
#[derive(Clone)]
pub struct Runtime(());

impl Runtime {
    /// Devices in this process.
    pub fn embedded() -> Self {
        Self(())
    }

    /// Splits a program unless it is split already, checks it and compiles it.
    pub fn load(&self, program: Program, options: &Options) -> Result<Executable> {
        Ok(Executable(tandem_pipeline::Executable::new(program, options)?))
    }
}

/// A program that is ready to run, any number of times and from any threads.
pub struct Executable(tandem_pipeline::Executable);

impl Executable {
    pub fn parameters(&self) -> &[Parameter] {
        self.0.parameters()
    }

    /// Does now what the first run on arguments of these shapes would have to: TensorFlow programs, and JAX's with
    /// symbolic shapes, are compiled once their shapes are known.
    pub fn prepare(&self, arguments: &[Tensor]) -> Result<()> {
        self.0.prepare(arguments).map(drop)
    }

    /// Runs the program to its end, with the host half on this thread.
    ///
    /// An argument of which the caller keeps no clone is donated: its memory may be reused.
    pub fn run(&self, arguments: Vec<Tensor>, host: &mut Host) -> Result<Outcome> {
        self.0.run(arguments, host)
    }
}
