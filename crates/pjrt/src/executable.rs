//! Compiling a program for the devices that the client has chosen.

use std::collections::BTreeSet;
use std::io::Write;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use prost::Message;
use tandem::{Error, ErrorKind, Program, ReadOptions, Result};
use tandem_pipeline::Estimate;

use crate::boundary::{Analysis, Boundary};
use crate::client::Client;
use crate::device::Device;
use crate::profile::Profiled;
use crate::protos::{CompileOptions, DeviceAssignment, PartitionDevices, StoredExecutable};
use crate::settings::Settings;
use crate::shardings;
use crate::slot::Grid;

pub(crate) struct Executable {
    pub name: String,
    pub fingerprint: String,
    pub compile_options: Vec<u8>,
    pub grid: Grid,
    /// By replica, then by partition.
    pub devices: Vec<&'static Device>,
    pub boundary: Boundary,
    pub settings: Arc<Settings>,
    /// A program that fits the chip but not this machine still compiles, so that its figures can be read.
    pub loaded: Result<Profiled>,
    /// What a run needs of each chip besides its arguments.
    pub room: u64,
    code: Arc<[u8]>,
    estimate: OnceLock<Result<Estimate>>,
}

impl Executable {
    pub(crate) fn compile(client: &Client, code: &[u8], compile_options: &[u8]) -> Result<Self> {
        let options = CompileOptions::decode(compile_options)
            .map_err(|error| Error::invalid(format!("the options of compilation cannot be read: {error}")))?;
        options.overrides.keys().try_for_each(|name| report_ignored(name))?;
        let (grid, devices) = assigned_devices(client, options)?;

        let code: Arc<[u8]> = code.into();
        let program = read(&code)?;
        let signature = tandem_pipeline::internals::jax_signature(&program)?;
        signature.inspections.iter().try_for_each(|inspection| shardings::answer(inspection, devices.len()))?;
        let settings = client.settings.clone();
        let boundary = Boundary::new(&signature, grid, &settings.options.chip)?;
        let name = signature.name;

        let loaded = match Profiled::load(&name, &settings.runtime, program, &settings.options) {
            Err(error) if error.kind != ErrorKind::OutOfMemory => return Err(error),
            loaded => loaded,
        };
        let mut executable = Self {
            fingerprint: blake3::Hasher::new().update(&code).update(compile_options).finalize().to_string(),
            compile_options: compile_options.into(),
            name,
            grid,
            devices,
            boundary,
            settings,
            loaded,
            room: 0,
            code,
            estimate: OnceLock::new(),
        };
        match &executable.loaded {
            Ok(loaded) => {
                executable.room =
                    executable.boundary.on_chip(loaded.executable().temporary_bytes().unwrap_or(0)).beyond_arguments()
            }
            Err(_) => executable.estimate()?.require_fit()?,
        }
        Ok(executable)
    }

    /// What [`Executable::restore`] reads.
    pub(crate) fn stored(&self) -> Vec<u8> {
        let (code, compile_options) = (self.code.to_vec(), self.compile_options.clone());
        StoredExecutable { format: StoredExecutable::FORMAT.into(), code, compile_options }.encode_to_vec()
    }

    /// Any `compile_options` replace those that were stored.
    pub(crate) fn restore(client: &Client, stored: &[u8], compile_options: &[u8]) -> Result<Self> {
        let stored = StoredExecutable::decode(stored).ok().filter(|stored| stored.format == StoredExecutable::FORMAT);
        let stored = stored.ok_or_else(|| {
            Error::invalid("these bytes are not an executable that tandem stored").help("compile the program again")
        })?;
        Self::compile(
            client,
            &stored.code,
            if compile_options.is_empty() { &stored.compile_options } else { compile_options },
        )
    }

    pub(crate) fn assignment(&self) -> DeviceAssignment {
        let Grid { replicas, partitions } = self.grid;
        let of_partition = |partition| PartitionDevices {
            ids: self.devices.iter().skip(partition).step_by(partitions).map(|device| device.id as i64).collect(),
        };
        DeviceAssignment {
            replica_count: replicas as i32,
            partition_count: partitions as i32,
            partitions: (0..partitions).map(of_partition).collect(),
        }
    }

    /// Few programs are asked for their figures, so these are worked out from the code when they are.
    fn estimate(&self) -> Result<&Estimate> {
        let estimate = || tandem_pipeline::estimate(read(&self.code)?, &self.settings.options);
        self.estimate.get_or_init(estimate).as_ref().map_err(Error::clone)
    }

    pub(crate) fn analysis(&self) -> Result<Analysis> {
        Ok(self.boundary.analysis(self.estimate()?))
    }
}

fn read(code: &[u8]) -> Result<Program> {
    Program::from_bytes("program", code.to_vec(), &ReadOptions::default())
}

/// Without an assignment, a program gets the first devices.
fn assigned_devices(client: &Client, options: CompileOptions) -> Result<(Grid, Vec<&'static Device>)> {
    let build = options.build.unwrap_or_default();
    let count = |given: i64| client.device(given.max(1) - 1).map(|last| last.id + 1);
    let grid = Grid { replicas: count(build.replicas)?, partitions: count(build.partitions)? };
    if grid.replicas > 1 && grid.partitions > 1 {
        return Err(Error::unsupported("a program cannot have both replicas and partitions")
            .help("use jax.shard_map over one mesh in place of pmap around jit"));
    }
    let ids: Vec<i64> = match build.assignment {
        Some(assignment) => assignment.partitions.into_iter().flat_map(|partition| partition.ids).collect(),
        None => (0..(grid.replicas * grid.partitions) as i64).collect(),
    };
    if ids.len() != grid.replicas * grid.partitions {
        return Err(Error::invalid(format!(
            "{} replicas of {} partitions cannot run on the devices {ids:?}",
            grid.replicas, grid.partitions
        )));
    }
    Ok((grid, ids.into_iter().map(|id| client.device(id)).collect::<Result<_>>()?))
}

/// XLA's own options tune a compiler that is not here. Programs that set them still run, and are told once.
fn report_ignored(option: &str) -> Result<()> {
    static REPORTED: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    if !option.starts_with("xla_") {
        return Err(Error::invalid(format!("No such compile option: '{option}'")).help("XLA's options begin with xla_"));
    }
    if REPORTED.lock().unwrap_or_else(PoisonError::into_inner).insert(option.into()) {
        let _ = writeln!(std::io::stderr(), "tandem: the compiler option {option:?} is XLA's, and has no effect here");
    }
    Ok(())
}
