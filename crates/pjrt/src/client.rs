//! The devices of one process, and where their programs run.

use std::sync::Arc;

use tandem::{Backend, Error, Result};

use crate::device::Device;
use crate::memory::Memory;
use crate::settings::Settings;

pub(crate) struct Client {
    pub settings: Arc<Settings>,
    pub version: String,
    pub devices: Vec<&'static Device>,
    pub memories: Vec<&'static Memory>,
}

impl Client {
    pub(crate) fn new(settings: Settings) -> Self {
        let chip = &settings.options.chip;
        let is_simulated = settings.options.backend == Backend::Tpu;
        let devices = Device::all(settings.devices, chip, is_simulated.then(|| chip.memory_bytes()));
        let memories = devices.iter().flat_map(|device| device.memories).collect();
        let backend = if is_simulated { "simulated" } else { "full precision in place of" };
        let version = format!("tandem {}: {backend} {}", env!("CARGO_PKG_VERSION"), chip.name());
        Self { settings: Arc::new(settings), version, devices, memories }
    }

    pub(crate) fn device(&self, id: i64) -> Result<&'static Device> {
        let device = usize::try_from(id).ok().and_then(|id| self.devices.get(id));
        device.copied().ok_or_else(|| {
            Error::invalid(format!("there is no device {id}, since there are {}", self.devices.len()))
                .help("set TANDEM_DEVICES for more")
        })
    }
}
