//! The chip's memory over the step, in the words of a report.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use tandem_ir::{Result, Split};
use tandem_machine::counted_trips;
use tandem_tpu::{Chip, Costs, Holder, Series};

use crate::pytree::prefixes;

/// So many groups of arguments may have a band of their own, if each has this share of all the arguments.
const MOST_GROUPS: usize = 3;
const LEAST_SHARE: f64 = 0.05;
/// A group with more than this share, such as a `state` that holds everything, is split, down to this depth.
const MOST_SHARE: f64 = 0.9;
const DEEPEST_PATH: usize = 3;

/// One layer of the plot.
pub(crate) struct Band {
    pub holder: Holder,
    pub name: String,
    pub meaning: &'static str,
    /// At each moment.
    pub bytes: Vec<u64>,
}

/// Gives the halves their modelled time, and says what they cost.
pub(super) fn model(halves: &mut Split, chip: &Chip) -> Result<(Costs, Series)> {
    tandem_tpu::model_time_and_series(halves, chip, &|module, op| counted_trips(module, op, &|_| None))
}

/// From the bottom up, without those that are always empty. At each moment, they add up to all that is live.
pub(crate) fn bands(series: &Series) -> Vec<Band> {
    let groups = groups(&series.arguments);
    let grouped = groups.iter().fold(0u64, |sum, (_, bytes)| sum.saturating_add(*bytes));
    let of_groups = groups.iter().map(|&(path, bytes)| Band {
        holder: Holder::Arguments,
        name: path.into(),
        meaning: "The arguments under this name, with the results that reuse them if they are donated",
        bytes: vec![bytes; series.moments.len()],
    });
    let of_holders = Holder::ALL.map(|holder| {
        let (name, meaning) = name_of(holder);
        let (name, apart) = match holder {
            Holder::Arguments if grouped > 0 => ("other arguments", grouped),
            _ => (name, 0),
        };
        let bytes = series.moments.iter().map(|moment| moment.bytes[holder as usize].saturating_sub(apart));
        Band { holder, name: name.into(), meaning, bytes: bytes.collect() }
    });
    of_groups.chain(of_holders).filter(|band| band.bytes.iter().any(|&bytes| bytes > 0)).collect()
}

/// The largest branches of the arguments' pytrees, with their sizes.
fn groups(arguments: &[(String, u64)]) -> Vec<(&str, u64)> {
    let whole: f64 = arguments.iter().map(|(_, bytes)| *bytes as f64).sum();
    let at_depth = |depth: usize| {
        let mut sizes = BTreeMap::<&str, u64>::new();
        // An argument without a name is called `argument 2`, which says nothing of what it holds.
        for (path, bytes) in arguments.iter().filter(|(path, _)| !path.starts_with("argument ")) {
            let size = sizes.entry(prefixes(path).nth(depth - 1).unwrap_or(path)).or_default();
            *size = size.saturating_add(*bytes);
        }
        Vec::from_iter(sizes)
    };
    let is_telling = |groups: &Vec<(&str, u64)>| groups.iter().all(|&(_, bytes)| bytes as f64 <= MOST_SHARE * whole);
    let deeper = (1..=DEEPEST_PATH).map(at_depth).find(|groups| is_telling(groups) && groups.len() <= 2 * MOST_GROUPS);
    let mut groups = deeper.unwrap_or_else(|| at_depth(1));
    groups.retain(|&(_, bytes)| bytes as f64 >= LEAST_SHARE * whole);
    groups.sort_by_key(|&(_, bytes)| Reverse(bytes));
    groups.truncate(MOST_GROUPS);
    groups
}

/// A short name, and what it means.
fn name_of(holder: Holder) -> (&'static str, &'static str) {
    match holder {
        Holder::Arguments => ("arguments", "The function's arguments, with the results that reuse donated ones"),
        Holder::Results => ("results", "The function's results that take the place of no donated argument"),
        Holder::Copies => ("copies of host arrays", "The chip's copies of arguments and results in the host's memory"),
        Holder::Staging => ("transfer buffers", "Set aside so that large messages can cross while the chip computes"),
        Holder::LoopState => ("loop state", "What loops carry, such as activations stacked for the backward pass"),
        Holder::Collectives => ("from other chips", "The results of collectives, such as gathered weights"),
        Holder::Received => ("from the host", "Values that the host has sent"),
        Holder::Temporaries => ("temporaries", "All other intermediate values"),
    }
}
