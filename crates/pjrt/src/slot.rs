//! One parameter or result of an executable, as the client sees it: a buffer on each device.

use std::sync::Arc;

use tandem::{Chip, ElementType, Error, Result};
use tandem_jax::{Donation, Port};

use crate::buffer::Description;
use crate::memory::MemoryKind;
use crate::placement::Placement;
use crate::tiles::Tiles;

pub(crate) struct Slot {
    /// Of each device's buffer.
    pub shard: Arc<Description>,
    pub placement: Placement,
    pub memory: MemoryKind,
    /// A token orders calls, which already run one after the other. It travels as an empty array.
    pub is_token: bool,
}

/// The devices of one executable.
#[derive(Clone, Copy)]
pub(crate) struct Grid {
    pub replicas: usize,
    pub partitions: usize,
}

impl Slot {
    pub(crate) fn new(port: &Port, grid: Grid, origin: &Arc<str>, chip: &Chip) -> Result<Self> {
        let devices = grid.replicas * grid.partitions;
        let memory = port.memory_kind.as_deref().map_or(Ok(MemoryKind::Device), MemoryKind::named)?;
        let describe =
            |element, shape: &[usize]| Description::new(element, shape, port.layout.clone(), origin.clone(), chip);
        if port.ty.is_token() {
            let shard = describe(ElementType::Bool, &[0])?;
            return Ok(Self {
                shard,
                placement: Placement::new(&[0], Tiles::replicated(1, devices))?,
                memory,
                is_token: true,
            });
        }
        let (Some(element), Some(whole)) = (port.ty.element(), port.ty.static_dims()) else {
            return Err(Error::unsupported(format!("a device's buffer cannot hold {}", port.ty))
                .help("give the program's arguments and results static shapes and plain element types"));
        };
        let placement = match &port.tiling {
            _ if grid.replicas > 1 => {
                Placement::new(&[&[grid.replicas], whole].concat(), Tiles::stacked(whole.len(), grid.replicas))
            }
            Some(tiling) if devices > 1 => Placement::new(whole, Tiles::sharded(tiling, devices)?),
            _ => Placement::new(whole, Tiles::replicated(whole.len(), devices)),
        }?;
        let shard = describe(element, if grid.replicas > 1 { whole } else { placement.shard_shape() })?;
        Ok(Self { shard, placement, memory, is_token: false })
    }

    /// On each device.
    pub(crate) fn bytes(&self) -> u64 {
        self.shard.bytes_in(self.memory)
    }
}

/// For each result, the parameter whose memory it takes over. A donor that no result can use is not donated.
pub(crate) fn donors(ports: &[Port], parameters: &[Slot], results: &[Slot]) -> Result<Vec<Option<usize>>> {
    let mut donors = vec![None; results.len()];
    for (parameter, port) in ports.iter().enumerate() {
        if let Some(Donation::To(result)) = port.donation {
            let missing =
                || Error::invalid(format!("argument {parameter} is donated to result {result}, which there is not"));
            *donors.get_mut(result).ok_or_else(missing)? = Some(parameter);
        }
    }
    let size = |slot: &Slot| (slot.memory, slot.shard.plain_bytes());
    let mut open = rustc_hash::FxHashMap::<_, Vec<usize>>::default();
    for (result, slot) in results.iter().enumerate().rev().filter(|(at, slot)| donors[*at].is_none() && !slot.is_token)
    {
        open.entry(size(slot)).or_default().push(result);
    }
    for (parameter, _) in ports.iter().enumerate().filter(|(_, port)| port.donation == Some(Donation::ToAny)) {
        if let Some(result) = open.get_mut(&size(&parameters[parameter])).and_then(Vec::pop) {
            donors[result] = Some(parameter);
        }
    }
    Ok(donors)
}
