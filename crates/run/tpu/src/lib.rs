//! The simulated TPU. It is a rewrite into ordinary ops, so any engine runs it, and it never runs an op itself.
//!
//! | Part | Answers |
//! |---|---|
//! | `chip` | What a chip can do, what is only assumed, how it pads a tensor, and how it is wired to others |
//! | `local` | What one chip runs of a sharded program, and in which types and layouts it stores values |
//! | `fusion` | Which of those values are written to memory at all |
//! | `memory` | Whether a program fits, and which buffers are live at its peak |
//! | `time` | How long each stretch of ops takes, as `Tick` ops for the machine's clock |
//! | `numerics` | The precision of matrix products, where it is lost, and where the first NaN appears |

mod chip;
mod device;
mod fusion;
mod local;
mod memory;
mod numerics;
mod time;

pub use chip::{Chip, Figure, Links, grid, refusal};
pub use device::replicas;
pub use memory::{Buffer, Footprint, Size, Verdict, plain_footprint};
pub use numerics::{Difference, Loss, Probes, check_nan, probe};
use tandem_ir::{Attribute, Attributes, ElementType, Result, Split};
pub use time::{Exchange, Work};

use crate::fusion::Kernels;
use crate::local::Local;

/// What the device code of a split costs one chip.
#[derive(Clone, Debug, Default)]
pub struct Costs {
    pub footprint: Footprint,
    pub work: Work,
    /// In the program's order.
    pub exchanges: Vec<Exchange>,
}

/// Makes a split of core ops behave as it would with this chip, and says what it costs.
///
/// The device code is each function that the host launches and, in a program that is not split, each cluster.
pub fn simulate(split: &mut Split, chip: &Chip) -> Result<Costs> {
    rewrite(split, chip, true)
}

/// Like [`simulate`], but the numbers stay in full precision.
pub fn model_time(split: &mut Split, chip: &Chip) -> Result<Costs> {
    rewrite(split, chip, false)
}

fn rewrite(split: &mut Split, chip: &Chip, rounds: bool) -> Result<Costs> {
    let programs = device::programs(split)?;
    let (mut costs, host_bytes) = (Costs::default(), memory::on_host(&split.host)?);
    time::tick_host(&mut split.host, chip);
    for program in programs {
        let module = program.module(split);
        // Memory and time come first, since the chip rounds for free.
        let local = Local::of_device(module, &program, chip)?;
        let kernels = Kernels::of(&local);
        costs.footprint = costs.footprint.max(memory::on_chip(&local, &kernels, &program));
        time::tick_device(module, program.region, (&local, &kernels), chip, &mut costs);
        for &(op, bytes) in &local.link_bytes {
            let bytes = Attribute::integer(bytes.try_into().unwrap_or(i64::MAX), ElementType::I64);
            module[op].attributes.set(Attributes::LINK_BYTES, bytes);
        }
        if rounds {
            numerics::round_products(module, program.region, chip);
        }
    }
    costs.footprint.host_bytes = host_bytes;
    split.verify_after("tpu: model time and round products")?;
    Ok(costs)
}
