//! What a program needs of memory, worked out from its types before anything is allocated.

mod host;
mod on_chip;
mod peak;
mod plain;
mod schedule;
mod series;
mod staging;
mod tasks;
mod verdict;
mod weights;

use std::fmt;

use tandem_ir::{Definition, Diagnostic, ErrorKind, Module, OpKind, Place, RegionId, Result, Type, ValueId};

pub(crate) use self::host::{count_host, count_unseen};
pub(crate) use self::on_chip::{Schedules, on_chip};
pub use self::plain::plain_footprint;
pub use self::series::{Holder, Moment, Repeat, SERIES_COLUMNS, Series, Trips};
pub(crate) use self::staging::staging;
pub use self::verdict::Verdict;
pub(crate) use self::weights::{place_weights, weight_bytes};

/// How many buffers an error points at.
const BUFFERS_LABELLED: usize = 5;

/// A number of bytes, shown as in `36.49 GiB`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Size(pub u64);

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.checked_ilog(1024).unwrap_or(0) {
            0 => write!(f, "{} B", self.0),
            power => {
                let unit = ["KiB", "MiB", "GiB", "TiB", "PiB", "EiB"][power as usize - 1];
                write!(f, "{:.2} {unit}", self.0 as f64 / 1024f64.powi(power as i32))
            }
        }
    }
}

/// A tensor in memory.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Buffer {
    pub ty: Type,
    pub plain_bytes: u64,
    pub padded_bytes: u64,
    /// How many chips hold the same.
    pub copies: usize,
    /// The op that makes it, or a name such as `params['w']` or `argument 2`.
    pub made_by: String,
    pub place: Place,
}

/// The memory that a program needs. On a chip, this is for each chip.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Footprint {
    /// How many the program is sharded over.
    pub chips: usize,
    pub argument_bytes: u64,
    pub output_bytes: u64,
    /// Of the outputs, how much is in the memory of donated arguments.
    pub aliased_bytes: u64,
    /// The most that is live at once, arguments and outputs included.
    pub peak_bytes: u64,
    /// Of the peak, how much is for messages that are under way.
    pub staging_bytes: u64,
    /// The constants of an edge chip, which are no part of the peak.
    pub weight_bytes: u64,
    /// Of those, how much the chip has no room for.
    pub streamed_bytes: u64,
    /// A chip's share of what is kept in the host's memory.
    pub host_bytes: u64,
    /// The part of that which is neither argument nor result.
    pub host_temporary_bytes: u64,
    /// The largest of the buffers that are live then.
    pub largest: Vec<Buffer>,
    /// The largest of those and of the arguments that several chips hold alike.
    pub replicated: Vec<Buffer>,
    /// Whether some tensors are left out, because their sizes are known only at run time.
    pub is_partial: bool,
}

impl Footprint {
    /// What the peak holds besides the arguments and the outputs.
    pub fn temporary_bytes(&self) -> u64 {
        self.peak_bytes
            .saturating_sub(self.argument_bytes)
            .saturating_sub(self.output_bytes.saturating_sub(self.aliased_bytes))
    }

    pub(crate) fn max(self, other: Self) -> Self {
        let is_partial = self.is_partial || other.is_partial;
        Self { is_partial, ..if other.peak_bytes >= self.peak_bytes { other } else { self } }
    }

    /// Fails, with the largest buffers, if the peak is above a limit on this machine's memory.
    pub fn require_within(&self, limit: u64) -> Result<()> {
        if self.peak_bytes <= limit {
            return Ok(());
        }
        Err(self
            .out_of_memory(limit, "the limit on this machine is")
            .help("use smaller shapes, or raise `Options::memory_limit`; `explain` allocates nothing"))
    }

    fn out_of_memory(&self, available: u64, whose: &str) -> Diagnostic {
        let each = if self.chips > 1 { format!(" on each of {} chips", self.chips) } else { String::new() };
        let (needed, available) = (Size(self.peak_bytes), Size(available));
        let message = format!("out of memory: the program needs {needed}{each}, but {whose} {available}");
        self.largest.iter().take(BUFFERS_LABELLED).fold(
            Diagnostic::new(ErrorKind::OutOfMemory, message),
            |error, buffer| {
                let Buffer { ty, plain_bytes, padded_bytes, made_by, place, .. } = buffer;
                let text = format!("{ty} ({made_by}): {} plain, {} padded", Size(*plain_bytes), Size(*padded_bytes));
                error.label(place.clone(), text)
            },
        )
    }
}

impl Buffer {
    fn new(module: &Module, program: RegionId, arguments: &[ValueId], value: ValueId, padded_bytes: u64) -> Self {
        let (ty, (made_by, place)) = (module.ty(value).clone(), describe(module, program, arguments, value));
        Self { plain_bytes: ty.bytes().unwrap_or(0) as u64, ty, padded_bytes, copies: 1, made_by, place }
    }
}

fn total(sizes: impl IntoIterator<Item = u64>) -> u64 {
    sizes.into_iter().fold(0, u64::saturating_add)
}

/// An argument has no line of its own, so it is shown where it is first read.
fn describe(module: &Module, program: RegionId, arguments: &[ValueId], value: ValueId) -> (String, Place) {
    let argument = arguments.iter().position(|&argument| argument == value);
    let (name, region) = match (argument, module[value].definition) {
        (Some(index), _) => (format!("argument {index}"), program),
        (_, Definition::Result(op, _)) if module[op].kind == OpKind::While => {
            return ("loop state".into(), module.place(op));
        }
        (_, Definition::Result(op, _)) => return (module[op].kind.name().into(), module.place(op)),
        (_, Definition::Argument(region, _)) => ("loop state".into(), region),
    };
    let mut reader = None;
    module.walk(region, &mut |op| reader = reader.or(module[op].operands.contains(&value).then_some(op)));
    (name, module.source.place(reader.map_or(module[region].location, |op| module[op].location)))
}
