//! What the backend makes of halves of core ops: the simulated chip, the limits on memory, and instruments.

use std::fmt;
use std::ops::RangeInclusive;
use std::sync::OnceLock;
use std::time::Duration;

use tandem_ir::{Result, Side, Split};
use tandem_machine::{Forecast, Latencies, Plan, Settings, Stats};
use tandem_tpu::{Chip, Footprint, Size, Verdict, is_edge};

use crate::{Backend, Options};

/// A program that needs less than this is not worth asking the system about.
const SURELY_AVAILABLE: u64 = 64 << 20;

/// How many stretches of modelled time each node records for a trace.
pub const TIMELINE_SPANS: usize = 20_000;

/// The device half of a run on the simulated chip. Sizes are padded, and for one chip.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct TpuFigures {
    pub chip: String,
    /// How many the program runs on.
    pub chips: usize,
    pub argument_bytes: u64,
    pub output_bytes: u64,
    /// An estimate of the most that is live at once.
    pub peak_bytes: u64,
    /// What the real compiler is likely to need.
    pub peak_range: RangeInclusive<u64>,
    pub verdict: Verdict,
    /// A chip's share of what is kept in the host's memory.
    pub host_bytes: u64,
    /// Modelled, and so an estimate: from the launch until the device returns. Like the other times, it is NaN in a
    /// report that ran nothing and could not count a loop's trips.
    pub seconds: f64,
    /// How much of that a device spends waiting for the host: for a message, or for room to send one.
    pub waiting_seconds: f64,
    /// The whole call, with the host's work and the copies before the launch and after the return.
    pub step_seconds: f64,
}

/// In modelled seconds, as in [`TpuFigures`].
#[derive(Clone, Copy)]
pub struct Times {
    pub device: f64,
    pub waiting: f64,
    pub step: f64,
}

/// `replicas` is how many devices run a replicated region at once.
pub fn tpu_figures(chip: &Chip, footprint: &Footprint, replicas: usize, times: Times) -> TpuFigures {
    TpuFigures {
        chip: chip.name().into(),
        chips: footprint.chips.max(replicas),
        argument_bytes: footprint.argument_bytes,
        output_bytes: footprint.output_bytes,
        peak_bytes: footprint.peak_bytes,
        peak_range: footprint.range(),
        verdict: footprint.verdict(chip),
        host_bytes: footprint.host_bytes,
        seconds: times.device,
        waiting_seconds: times.waiting,
        step_seconds: times.step,
    }
}

impl fmt::Display for TpuFigures {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match Duration::try_from_secs_f64(self.seconds) {
            Ok(time) => write!(f, "simulated {}: an estimated {time:.2?}", self.chip)?,
            Err(_) => write!(f, "simulated {}: an unknown time", self.chip)?,
        }
        if self.waiting_seconds > 0.0 {
            write!(f, ", {:.0}% of it waiting for the host", 100.0 * self.waiting_seconds / self.seconds)?;
        }
        write!(f, "; peak memory about {}", Size(self.peak_bytes))?;
        if self.chips > 1 {
            write!(f, " on each of {} chips", self.chips)?;
        }
        if self.verdict != Verdict::Fits {
            write!(f, " ({}: {} to {})", self.verdict, Size(*self.peak_range.start()), Size(*self.peak_range.end()))?;
        }
        Ok(())
    }
}

/// What a program needs of memory.
pub(crate) struct Needs {
    pub local_bytes: u64,
    on_chip: Option<(Chip, Footprint)>,
}

impl Needs {
    pub(crate) fn temporary_bytes(&self) -> Option<u64> {
        self.on_chip.as_ref().map(|(_, footprint)| footprint.temporary_bytes())
    }

    pub(crate) fn figures(&self, plan: &Plan, stats: &Stats) -> Option<TpuFigures> {
        let (chip, footprint) = self.on_chip.as_ref()?;
        // A program that is not split launches nothing.
        let picoseconds =
            if plan.half(Side::Device).functions().is_empty() { stats.total_time } else { stats.device_time };
        let [device, waiting, step] = [picoseconds, stats.waiting(plan), stats.total_time].map(|it| it as f64 / 1e12);
        Some(tpu_figures(chip, footprint, plan.devices(), Times { device, waiting, step }))
    }
}

/// Rewrites the halves, and fails if they would run out of memory, on the chip or here.
pub(crate) fn apply(halves: &mut Split, options: &Options, local: &[Side]) -> Result<Needs> {
    let mut on_chip = None;
    if let Some(probes) = &options.probes {
        tandem_tpu::probe(halves, &options.chip, probes)?;
    } else if options.backend == Backend::Tpu {
        let footprint = tandem_tpu::simulate(halves, &options.chip)?.footprint;
        // A run that is not split is only a reference, and has on the chip what an edge chip would leave to its host.
        if !(options.whole && is_edge(&options.chip)) {
            footprint.require_fit(&options.chip)?;
        }
        on_chip = Some((options.chip.clone(), footprint));
    } else if options.trace {
        tandem_tpu::model_time(halves, &options.chip)?;
    }
    let here = tandem_tpu::plain_footprint(halves, local)?;
    let limit = options.memory_limit.or_else(|| (here.peak_bytes > SURELY_AVAILABLE).then(machine_memory).flatten());
    limit.iter().try_for_each(|&limit| here.require_within(limit))?;
    if options.check_nan {
        [&mut halves.host, &mut halves.device].into_iter().for_each(tandem_tpu::check_nan);
    }
    Ok(Needs { local_bytes: here.peak_bytes, on_chip })
}

pub(crate) fn settings(options: &Options) -> Settings {
    let latencies = match options.backend {
        Backend::Cpu if !options.trace => Latencies::default(),
        _ => latencies(&options.chip),
    };
    let timeline = if options.trace { TIMELINE_SPANS } else { 0 };
    Settings { queue: options.queue, latencies, timeline, ..Settings::default() }
}

fn latencies(chip: &Chip) -> Latencies {
    let picoseconds = |seconds: f64| (seconds * 1e12).round() as u64;
    Latencies {
        message: picoseconds(chip.transfer_seconds(0)),
        per_byte: chip.seconds_per_transferred_byte() * 1e12,
        launch: picoseconds(chip.launch_seconds()),
        host_call: picoseconds(chip.callback_seconds()),
    }
}

/// The times that a run on the simulated chip would give, for halves that have been through the chip's model.
pub fn forecast(modelled: &Split, options: &Options) -> Option<Forecast> {
    tandem_machine::forecast(modelled, Settings { latencies: latencies(&options.chip), ..settings(options) })
}

/// The bytes of memory that this machine, or the container around this process, has. Known only on Linux.
pub fn machine_memory() -> Option<u64> {
    static BYTES: OnceLock<Option<u64>> = OnceLock::new();
    *BYTES.get_or_init(|| {
        let first_number = |path| std::fs::read_to_string(path).ok()?.split_whitespace().find_map(|it| it.parse().ok());
        let installed = first_number("/proc/meminfo").map(|kibibytes: u64| kibibytes * 1024);
        let allowed = ["/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"].map(first_number);
        allowed.into_iter().flatten().chain(installed).min()
    })
}
