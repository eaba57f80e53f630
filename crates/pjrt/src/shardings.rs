//! Tells Python the shardings that propagation finds, each as a serialized `xla.OpSharding`.

use std::sync::OnceLock;

use prost::Message;
use tandem::{Error, HostError, Program, Result};
use tandem_jax::{Inspection, Port, Tiling};

use crate::protos::OpSharding;
use crate::tiles::Tiles;

/// What a client learns by compiling a program for several devices. Tokens count as parameters and results.
pub struct Shardings {
    pub parameters: Vec<Vec<u8>>,
    /// Each with its memory kind, if the program names one.
    pub results: Vec<(Vec<u8>, Option<String>)>,
    /// The key of each `InspectSharding` call, and the sharding of its operand.
    pub inspections: Vec<(String, Vec<u8>)>,
}

impl Shardings {
    pub fn of(program: &Program, devices: usize) -> Result<Self> {
        let signature = tandem_pipeline::internals::jax_signature(program)?;
        let of_port = |port: &Port| encoded(port.tiling.as_ref(), devices);
        let with_memory = |port: &Port| Ok((of_port(port)?, port.memory_kind.clone()));
        let with_key = |it: &Inspection| Ok((it.key.clone(), encoded(it.tiling.as_ref(), devices)?));
        Ok(Self {
            parameters: signature.parameters.iter().map(of_port).collect::<Result<_>>()?,
            results: signature.results.iter().map(with_memory).collect::<Result<_>>()?,
            inspections: signature.inspections.iter().map(with_key).collect::<Result<_>>()?,
        })
    }
}

fn encoded(tiling: Option<&Tiling>, devices: usize) -> Result<Vec<u8>> {
    let sharding = match tiling {
        Some(tiling) => Tiles::sharded(tiling, devices)?.op_sharding(),
        None => OpSharding::default(),
    };
    Ok(sharding.encode_to_vec())
}

type Inspector = fn(key: &str, sharding: &[u8]) -> Result<(), HostError>;

static INSPECTOR: OnceLock<Inspector> = OnceLock::new();

/// From now on, the plugin calls `inspector` for each `InspectSharding` call that it compiles.
pub fn watch_for_inspections(inspector: Inspector) {
    INSPECTOR.get_or_init(|| inspector);
}

pub(crate) fn answer(inspection: &Inspection, devices: usize) -> Result<()> {
    let inspector = INSPECTOR.get().ok_or_else(|| {
        Error::unsupported("the program inspects a sharding, which works only from Python")
            .help("select the plugin with JAX_PLATFORMS=tandem")
    })?;
    inspector(&inspection.key, &encoded(inspection.tiling.as_ref(), devices)?)
        .map_err(|error| Error::failed(format!("the callback of inspect_array_sharding failed: {error}")))
}
