//! The simulated TPU. It is a rewrite into ordinary ops, so any engine runs it, and it never runs an op itself.
//!
//! | Part | Answers |
//! |---|---|
//! | `chip` | What a chip can do, what is only assumed, and how it pads a tensor |
//! | `memory` | Whether a program fits, and which buffers are live at its peak |
//! | `time` | How long each stretch of ops takes, as `Tick` ops for the machine's clock |
//! | `numerics` | The precision of matrix products, where it is lost, and where the first NaN appears |

mod chip;
mod device;
mod fusion;
mod memory;
mod numerics;
mod time;

pub use chip::{Chip, Figure, refusal};
pub use device::replicas;
pub use memory::{Buffer, Footprint, Size, plain_footprint};
pub use numerics::{Difference, Loss, Probes, check_nan, probe};
use tandem_ir::{Result, Split};
pub use time::{Work, work};

/// Makes a split of core ops behave as it would with this chip, and says what it needs of the chip's memory.
///
/// The device code is each function that the host launches and, in a program that is not split, each cluster.
pub fn simulate(split: &mut Split, chip: &Chip) -> Result<Footprint> {
    rewrite(split, chip, true)
}

/// Like [`simulate`], but the numbers stay in full precision.
pub fn model_time(split: &mut Split, chip: &Chip) -> Result<Footprint> {
    rewrite(split, chip, false)
}

fn rewrite(split: &mut Split, chip: &Chip, rounds: bool) -> Result<Footprint> {
    let programs = device::programs(split)?;
    let mut footprint = Footprint::default();
    time::tick_host(&mut split.host, chip);
    for program in programs {
        let module = program.module(split);
        // Memory and time come first, since the chip rounds for free.
        footprint = footprint.max(memory::on_chip(module, &program, chip));
        time::tick_device(module, program.region, chip);
        if rounds {
            numerics::round_products(module, program.region, chip);
        }
    }
    split.verify_after("tpu: model time and round products")?;
    Ok(footprint)
}
