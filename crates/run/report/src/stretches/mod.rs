//! A TFLite model as a series of stretches, each a run of ops on one side and in one kind of numbers, with the
//! crossings between them.
//!
//! `order` merges the halves, `numbers` tells the kinds apart, `gather` adds the costs, and `show` words them.

mod gather;
mod numbers;
mod order;
mod show;

use tandem_ir::Side;

pub(crate) use self::gather::{Figures, gather};
use self::numbers::Numbers;
pub use self::show::stretches_json;
pub(crate) use self::show::{summary, table, unused_chip};

/// One stretch or one crossing. Its figures are for the whole step.
#[derive(Clone, Debug)]
pub(crate) struct Step {
    what: What,
    /// How many loops and branches are around it.
    depth: usize,
    /// The innermost: `loop`, `condition`, `then`, `else` or `case`.
    within: Option<&'static str>,
    /// `None` if nothing says how often it runs. Its figures are then for one run.
    runs: Option<f64>,
    /// Modelled.
    seconds: f64,
}

#[derive(Clone, Debug)]
enum What {
    Stretch(Stretch),
    Crossing(Crossing),
}

#[derive(Clone, Debug)]
struct Stretch {
    side: Side,
    numbers: Numbers,
    ops: Vec<String>,
    /// What the model calls the result of its last op.
    name: String,
    /// Why it is on the host, each reason once, and those that explain most first.
    reasons: Vec<(Weight, String)>,
}

/// How much an op's reason says about the stretch around it, from most to least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Weight {
    Work,
    /// To floats or from them, which is there for the sake of other work.
    Conversion,
    Bookkeeping,
    /// The op could be on the chip.
    Traffic,
}

#[derive(Clone, Debug)]
struct Crossing {
    /// `launch`, `message` or `join`.
    by: &'static str,
    to: Side,
    types: Vec<String>,
    /// `None` if a size is known only at run time.
    bytes: Option<u64>,
}
