//! The simulated TPU. It is a rewrite into ordinary ops, so any engine runs it, and it never runs an op itself.
//!
//! | Part | Answers |
//! |---|---|
//! | `chip` | What a chip can do, what is only assumed, how it pads a tensor, and how it is wired to others |
//! | `local` | What one chip runs of a sharded program, and in which types and layouts it stores values |
//! | `fusion` | Which of those values are written to memory at all |
//! | `ports` | Whose memory the program's arguments and results are in |
//! | `names` | What the user calls the arguments, the results and what is made of them |
//! | `memory` | Whether a program fits, which buffers are live at its peak, and how its memory rises and falls |
//! | `time` | How long each stretch of ops takes, as `Tick` ops for the machine's clock |
//! | `numerics` | The precision of matrix products, where it is lost, and where the first NaN appears |

mod chip;
mod device;
mod fusion;
mod local;
mod memory;
mod names;
mod numerics;
mod ports;
mod time;

pub use chip::{Accepts, Chip, Figure, Form, Links, accepts, brief_toml, grid, is_edge, laid_out_bytes, refusal};
pub use device::replicas;
pub use memory::{
    Buffer, Footprint, Holder, Moment, Repeat, SERIES_COLUMNS, Series, Size, Trips, Verdict, plain_footprint,
};
pub use numerics::{Difference, Loss, Probes, check_nan, probe};
use tandem_ir::{Attributes, Place, Result, Split};
pub use time::{Exchange, Spending, SpentOn, Work};

use crate::fusion::Kernels;
use crate::local::Local;
use crate::memory::Schedules;
use crate::ports::Ports;

/// What the device code of a split costs one chip.
#[derive(Clone, Debug, Default)]
pub struct Costs {
    pub footprint: Footprint,
    pub work: Work,
    /// In the program's order.
    pub exchanges: Vec<Exchange>,
    /// The time of each kernel, the host's too.
    pub spending: Vec<Spending>,
    /// The ops of unknown cost, by name. Only the reading of their operands and the writing of their results is timed.
    pub unknown: Vec<(String, Place)>,
}

/// Makes a split of core ops behave as it would with this chip, and says what it costs.
///
/// The device code is each function that the host launches and, in a program that is not split, each cluster.
pub fn simulate(split: &mut Split, chip: &Chip) -> Result<Costs> {
    Ok(rewrite(split, chip, true, None)?.0)
}

/// Like [`simulate`], but the numbers stay in full precision.
pub fn model_time(split: &mut Split, chip: &Chip) -> Result<Costs> {
    Ok(rewrite(split, chip, false, None)?.0)
}

/// Like [`model_time`], with the chip's memory from the start to the end, which only a report needs.
pub fn model_time_and_series(split: &mut Split, chip: &Chip, trips: Trips) -> Result<(Costs, Series)> {
    rewrite(split, chip, false, Some(trips))
}

/// The series is empty without `trips`.
fn rewrite(split: &mut Split, chip: &Chip, rounds: bool, trips: Option<Trips>) -> Result<(Costs, Series)> {
    let mut series = Series::default();
    let mut programs = device::programs(split)?;
    let (mut costs, ports) = (Costs::default(), Ports::of(&split.host, chip)?);
    device::note_host_memory(&split.host, &ports, &mut programs);
    let argument_bytes = time::tick_host(&mut split.host, &ports, chip, &mut costs);
    for program in &programs {
        let module = program.module(split);
        // Memory and time come first, since the chip rounds for free.
        let mut local = Local::of_device(module, program, chip)?;
        let kernels = Kernels::of(&local);
        let mut schedules = trips.map(|_| Schedules::default());
        let mut footprint = memory::on_chip(&local, &kernels, program, &mut schedules);
        if local.is_edge {
            local.streamed = memory::place_weights(&local, &kernels, chip, &mut footprint);
        }
        if let Some((schedules, trips)) = schedules.zip(trips)
            && footprint.peak_bytes >= costs.footprint.peak_bytes
        {
            series = Series::of(program, (&local, &kernels), &schedules, chip, trips);
        }
        costs.footprint = costs.footprint.max(footprint);
        time::tick_device(module, program.region, (&local, &kernels), chip, &mut costs);
        for &(op, bytes) in &local.link_bytes {
            module[op].attributes.set_bytes(Attributes::LINK_BYTES, bytes);
        }
        device::inline(module, program.region, |_, _| false)?;
        if rounds && !is_edge(chip) {
            numerics::round_products(module, program.region, chip);
        }
    }
    device::keep_launched(split);
    memory::count_host(&split.host, &ports, &mut costs.footprint);
    memory::count_unseen(&split.host, &ports, chip, &mut costs.footprint);
    let [inbound, outbound] = memory::staging(&split.device, costs.footprint.peak_bytes, chip);
    costs.footprint.staging_bytes = inbound + outbound;
    costs.footprint.peak_bytes = costs.footprint.peak_bytes.saturating_add(inbound + outbound);
    for (name, bytes) in Attributes::STAGING.into_iter().zip([inbound, outbound, argument_bytes]) {
        split.device.attributes.set_bytes(name, bytes);
    }
    split.verify_after("tpu: model time and round products")?;
    if trips.is_some() {
        series.add_fixed(&costs.footprint);
    }
    Ok((costs, series))
}
