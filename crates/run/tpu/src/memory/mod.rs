//! What a program needs of memory, worked out from its types before anything is allocated.

mod lifetimes;

use std::fmt;

use tandem_ir::{
    Definition, Diagnostic, ErrorKind, Module, OpKind, Place, RegionId, Result, Side, Split, Type, ValueId,
};

use self::lifetimes::{Lifetimes, Peak};
use crate::Chip;
use crate::device::Program;

/// The table of addresses through which a program returns several results.
const RESULT_TABLE_BYTES: u64 = 512;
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
    /// The op that makes it, or `argument 2`, say.
    pub made_by: String,
    pub place: Place,
}

/// The memory that a program needs. On a chip, this is for each chip.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Footprint {
    pub argument_bytes: u64,
    pub output_bytes: u64,
    /// Of the outputs, how much can be in the memory of donated arguments.
    pub aliased_bytes: u64,
    /// The most that is live at once, arguments and outputs included.
    pub peak_bytes: u64,
    /// The largest of the buffers that are live then.
    pub largest: Vec<Buffer>,
    /// Whether some tensors are left out, because their sizes are known only at run time.
    pub is_partial: bool,
}

impl Footprint {
    /// What the peak holds besides the arguments and the outputs.
    pub fn temporary_bytes(&self) -> u64 {
        self.peak_bytes.saturating_sub(self.argument_bytes).saturating_sub(self.output_bytes - self.aliased_bytes)
    }

    pub(crate) fn max(self, other: Self) -> Self {
        let is_partial = self.is_partial || other.is_partial;
        Self { is_partial, ..if other.peak_bytes > self.peak_bytes { other } else { self } }
    }

    /// Fails, with the largest buffers, if the chip has too little memory.
    pub fn require_fit(&self, chip: &Chip) -> Result<()> {
        self.require(chip.memory_bytes(), &format!("a {} has", chip.name())).map_err(|error| {
            error.help(
                "mark large state for the host, shard it with shard_map, or choose a larger chip with `Options::chip`",
            )
        })
    }

    /// Fails, with the largest buffers, if the peak is above a limit on this machine's memory.
    pub fn require_within(&self, limit: u64) -> Result<()> {
        self.require(limit, "the limit on this machine is").map_err(|error| {
            error.help("use smaller shapes, or raise `Options::memory_limit`; `explain` allocates nothing")
        })
    }

    fn require(&self, available: u64, whose: &str) -> Result<()> {
        if self.peak_bytes <= available {
            return Ok(());
        }
        let message =
            format!("out of memory: the program needs {}, but {whose} {}", Size(self.peak_bytes), Size(available));
        let error = Diagnostic::new(ErrorKind::OutOfMemory, message);
        Err(self.largest.iter().take(BUFFERS_LABELLED).fold(error, |error, buffer| {
            let Buffer { ty, plain_bytes, padded_bytes, made_by, place } = buffer;
            let text = format!("{ty} ({made_by}): {} plain, {} padded", Size(*plain_bytes), Size(*padded_bytes));
            error.label(place.clone(), text)
        }))
    }
}

pub(crate) fn on_chip(module: &Module, program: &Program, chip: &Chip) -> Footprint {
    let mut footprint = measure(module, program.region, &program.donated, Some(chip));
    if module[program.region].results.len() > 1 {
        footprint.output_bytes = footprint.output_bytes.saturating_add(RESULT_TABLE_BYTES);
        footprint.peak_bytes = footprint.peak_bytes.saturating_add(RESULT_TABLE_BYTES);
    }
    footprint
}

/// What these halves need of the machine that computes them: unpadded, for all replicas, and as if nothing were fused.
pub fn plain_footprint(split: &Split, sides: &[Side]) -> Result<Footprint> {
    let mut host = Footprint::default();
    if sides.contains(&Side::Host) {
        host = measure(&split.host, split.host.entry()?.body, &[], None);
    }
    let mut launches = Vec::new();
    for function in split.host.functions().iter().filter(|_| sides.contains(&Side::Device)) {
        find_launches(split, function.body, 1, &mut launches);
    }
    launches.sort_unstable();
    launches.dedup();
    let device = launches.into_iter().fold(Footprint::default(), |largest, (body, replicas)| {
        let mut one = measure(&split.device, body, &[], None);
        // In one process, the host hands over its arguments without a copy.
        let shared = if sides.contains(&Side::Host) { one.argument_bytes.min(host.peak_bytes) } else { 0 };
        one.peak_bytes = (one.peak_bytes - shared).saturating_mul(replicas);
        largest.max(one)
    });
    let peak_bytes = host.peak_bytes.saturating_add(device.peak_bytes);
    Ok(Footprint { peak_bytes, ..host.max(device) })
}

fn find_launches(split: &Split, region: RegionId, replicas: u64, found: &mut Vec<(RegionId, u64)>) {
    for op in split.host[region].ops.iter().map(|&op| &split.host[op]) {
        let inside = match &op.kind {
            OpKind::Launch { function } => {
                found.extend(split.device.function(function).map(|function| (function.body, replicas)));
                continue;
            }
            OpKind::Replicate { replicas: each } => replicas.saturating_mul(*each as u64),
            _ => replicas,
        };
        op.regions.iter().for_each(|&inner| find_launches(split, inner, inside, found));
    }
}

fn measure(module: &Module, region: RegionId, donated: &[bool], chip: Option<&Chip>) -> Footprint {
    let mut lifetimes = Lifetimes::new(module, chip);
    let arguments = [module[region].arguments.clone(), module.captures(&[region])].concat();
    let Peak { bytes, largest } = lifetimes.of_program(region, &arguments, donated);
    let mut total = |values: &[ValueId]| values.iter().fold(0, |sum: u64, &it| sum.saturating_add(lifetimes.size(it)));
    let (argument_bytes, output_bytes) = (total(&arguments), total(&module[region].results));
    let given_up: Vec<_> = arguments.iter().zip(donated).filter(|(_, donated)| **donated).map(|(it, _)| *it).collect();
    let aliased_bytes = total(&given_up).min(output_bytes);
    let largest = largest.into_iter().map(|(padded_bytes, value)| {
        let ty = lifetimes.ty(value).clone();
        let (made_by, place) = describe(module, region, &arguments, value);
        Buffer { plain_bytes: ty.bytes().unwrap_or(0) as u64, ty, padded_bytes, made_by, place }
    });
    let largest = largest.collect();
    Footprint {
        argument_bytes,
        output_bytes,
        aliased_bytes,
        peak_bytes: bytes,
        largest,
        is_partial: lifetimes.is_partial,
    }
}

/// An argument has no line of its own, so it is shown where it is first read.
fn describe(module: &Module, program: RegionId, arguments: &[ValueId], value: ValueId) -> (String, Place) {
    let argument = arguments.iter().position(|&argument| argument == value);
    let (name, region) = match (argument, module[value].definition) {
        (Some(index), _) => (format!("argument {index}"), program),
        (_, Definition::Result(op, _)) => return (module[op].kind.name().into(), module.place(op)),
        (_, Definition::Argument(region, _)) => ("loop state".into(), region),
    };
    let mut reader = None;
    module.walk(region, &mut |op| reader = reader.or(module[op].operands.contains(&value).then_some(op)));
    (name, module.source.place(reader.map_or(module[region].location, |op| module[op].location)))
}
