//! Measures, in a run at full precision, how much each product would lose on the chip.

use std::sync::{Arc, Mutex, PoisonError};

use tandem_ir::{Place, Result, Split};

use super::rounding::rewrite;
use super::{Difference, observer, passes};
use crate::{Chip, device};

/// What one product loses to rounding its operands, apart from what earlier ops have lost.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Loss {
    pub op: String,
    pub place: Place,
    pub passes: u32,
    /// The worst of all the times that it ran.
    pub difference: Difference,
}

/// Fills in as the probed program runs.
#[derive(Clone, Debug, Default)]
pub struct Probes(Arc<Mutex<Vec<Loss>>>);

impl Probes {
    fn losses(&self) -> std::sync::MutexGuard<'_, Vec<Loss>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The ops that have lost anything since the last call, worst first.
    pub fn take(&self) -> Vec<Loss> {
        let mut losses = self.losses();
        let mut lossy: Vec<_> = losses.iter().filter(|loss| loss.difference.absolute > 0.0).cloned().collect();
        losses.iter_mut().for_each(|loss| loss.difference = Difference::default());
        lossy.sort_by(|a, b| b.difference.relative.total_cmp(&a.difference.relative));
        lossy
    }
}

/// Has each product of the device code also computed as on the chip, for comparison only: no result changes.
pub fn probe(split: &mut Split, chip: &Chip, probes: &Probes) -> Result<()> {
    let mut by_location = rustc_hash::FxHashMap::default();
    for program in device::programs(split)? {
        rewrite(program.module(split), program.region, chip, &mut |module, product, rounded| {
            let (exact, location) = (module[product].results[0], module[product].location);
            let index = *by_location.entry(location).or_insert_with(|| {
                let (op, place) = (module[product].kind.name().into(), module.place(product));
                let mut losses = probes.losses();
                losses.push(Loss { op, place, passes: passes(module, product), difference: Difference::default() });
                losses.len() - 1
            });
            let probes = probes.clone();
            let compare = observer("tandem.probe", move |pair| {
                let (found, worst) = (Difference::between(&pair[0], &pair[1]), &mut probes.losses()[index].difference);
                *worst = worst.max(found);
                Ok(())
            });
            vec![product, module.new_op(compare, &[rounded, exact], [], &[], location)]
        });
    }
    split.verify_after("tpu: probe")
}
