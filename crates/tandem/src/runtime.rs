//! Where programs run: in this process, or on servers.

#[cfg(feature = "service")]
use tandem_service::{Client, ConnectOptions, Device, RemoteExecutable};

#[cfg(feature = "service")]
use crate::buffer::canonical;
use crate::{Buffer, Host, Options, Outcome, Parameter, Program, Result, Tensor};

/// Devices to run programs on; cheap to clone.
#[derive(Clone)]
pub struct Runtime(Devices);

#[derive(Clone)]
enum Devices {
    Embedded,
    #[cfg(feature = "service")]
    Remote(Client),
}

impl Runtime {
    /// Devices in this process.
    pub fn embedded() -> Self {
        Self(Devices::Embedded)
    }

    /// The devices of the server at a URL such as `http://127.0.0.1:50051`.
    #[cfg(feature = "service")]
    pub fn connect(url: &str) -> Result<Self> {
        Self::connect_with(&[url], &ConnectOptions::default())
    }

    /// Replicas are dealt out over the servers. A program without replicas, and every buffer, goes to the first.
    #[cfg(feature = "service")]
    pub fn connect_with(urls: &[impl AsRef<str>], options: &ConnectOptions) -> Result<Self> {
        Ok(Self(Devices::Remote(Client::connect(urls, options)?)))
    }

    /// The servers' devices that match the selectors. An embedded runtime lists none: it makes what each run needs.
    #[cfg(feature = "service")]
    pub fn devices(&self) -> Result<Vec<Device>> {
        match &self.0 {
            Devices::Embedded => Ok(Vec::new()),
            Devices::Remote(client) => client.devices(),
        }
    }

    /// `Options::default()`, with the backend and the chip that the server was started with, if there is one.
    pub fn default_options(&self) -> Result<Options> {
        match &self.0 {
            Devices::Embedded => Ok(Options::default()),
            #[cfg(feature = "service")]
            Devices::Remote(client) => client.default_options(),
        }
    }

    /// Splits a program unless it is split already, checks it and compiles it.
    pub fn load(&self, program: Program, options: &Options) -> Result<Executable> {
        Ok(Executable(match &self.0 {
            Devices::Embedded => Code::Embedded(Box::new(tandem_pipeline::Executable::new(program, options)?)),
            #[cfg(feature = "service")]
            Devices::Remote(client) => Code::Remote(Box::new(client.load(program, options)?)),
        }))
    }

    /// Puts a tensor on a device, for [`Executable::run_on_device`].
    pub fn upload(&self, tensor: Tensor) -> Result<Buffer> {
        match &self.0 {
            Devices::Embedded => Ok(tensor.into()),
            #[cfg(feature = "service")]
            Devices::Remote(client) => client.upload(canonical(tensor)).map(Buffer::remote),
        }
    }

    /// Like [`Runtime::upload`], but this process holds on to the tensor too. So the buffer outlives a restart of its
    /// server, and works in a forked child: the next run that takes it uploads it again.
    pub fn keep(&self, tensor: Tensor) -> Result<Buffer> {
        match &self.0 {
            Devices::Embedded => Ok(tensor.into()),
            #[cfg(feature = "service")]
            Devices::Remote(client) => client.keep(canonical(tensor)).map(Buffer::remote),
        }
    }
}

/// A program that is ready to run, any number of times and from any threads.
pub struct Executable(Code);

enum Code {
    Embedded(Box<tandem_pipeline::Executable>),
    #[cfg(feature = "service")]
    Remote(Box<RemoteExecutable>),
}

impl Executable {
    /// What is compiled in this process.
    pub(crate) fn pipeline(&self) -> &tandem_pipeline::Executable {
        match &self.0 {
            Code::Embedded(executable) => executable,
            #[cfg(feature = "service")]
            Code::Remote(executable) => executable.local(),
        }
    }

    pub fn parameters(&self) -> &[Parameter] {
        self.pipeline().parameters()
    }

    /// An estimate of what a run needs of one chip's memory besides its arguments and results.
    ///
    /// `None` without [`Backend::Tpu`](crate::Backend::Tpu), and for a program whose shapes follow from its arguments.
    pub fn temporary_bytes(&self) -> Option<u64> {
        self.pipeline().fixed()?.temporary_bytes()
    }

    /// Does now what the first run on arguments of these shapes would have to: TensorFlow programs, and JAX's with
    /// symbolic shapes, are compiled once their shapes are known.
    pub fn prepare(&self, arguments: &[Tensor]) -> Result<()> {
        self.pipeline().prepare(arguments).map(drop)
    }

    /// Runs the program to its end, with the host half on this thread.
    ///
    /// An argument of which the caller keeps no clone is donated: its memory may be reused.
    pub fn run(&self, arguments: Vec<Tensor>, host: &mut Host) -> Result<Outcome> {
        match &self.0 {
            Code::Embedded(executable) => executable.run(arguments, host),
            #[cfg(feature = "service")]
            Code::Remote(executable) => executable.run(arguments.into_iter().map(canonical).collect(), host),
        }
    }

    /// Like [`Executable::run`], but the results stay on the device: they are the buffers, and the outcome has none.
    ///
    /// A server then runs the host half too, so that only the calls of host functions cross the wire.
    pub fn run_on_device(&self, arguments: Vec<Buffer>, host: &mut Host) -> Result<(Vec<Buffer>, Outcome)> {
        match &self.0 {
            Code::Embedded(executable) => {
                let arguments = arguments.into_iter().map(|buffer| buffer.download()).collect::<Result<_>>()?;
                let mut outcome = executable.run(arguments, host)?;
                Ok((outcome.results.drain(..).map(Buffer::from).collect(), outcome))
            }
            #[cfg(feature = "service")]
            Code::Remote(executable) => {
                let (outcome, buffers) =
                    executable.run_on_device(arguments.iter().map(Buffer::input).collect(), host)?;
                Ok((buffers.into_iter().map(Buffer::remote).collect(), outcome))
            }
        }
    }
}
