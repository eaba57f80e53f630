//! Modelled time: a roofline for each fused kernel, and the collectives that it cannot hide, summed into `Tick` ops.

mod copies;
mod exchange;
mod opaque;
mod roofline;
mod spending;
mod work;

use rustc_hash::{FxHashMap, FxHashSet};
use tandem_eval::is_request;
use tandem_ir::{Location, Module, OpId, OpKind, RegionId, ValueId};

pub use self::exchange::Exchange;
pub(crate) use self::opaque::{Cost, cost as own_cost};
pub use self::spending::{Spending, SpentOn};
use crate::fusion::{Kernel, Kernels};
use crate::local::{Local, Site};
use crate::ports::Ports;
use crate::{Chip, Costs};

/// The work of one chip, counted as XLA's cost analysis counts it: each loop as one trip, and each branch as taken.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Work {
    pub flops: f64,
    /// Read and written by the fused kernels, unpadded.
    pub bytes: f64,
    /// Modelled, and so an estimate.
    pub seconds: f64,
}

/// What each place of the original program is charged with.
type Seconds = FxHashMap<Site, f64>;

pub(crate) fn has_own_cost(module: &Module, op: OpId) -> bool {
    own_cost(module, op).is_some()
}

/// Times the host's own ops and its copies. Clusters are the device's.
///
/// Returns the bytes of the arguments that the host reads from the chip after the launch.
pub(crate) fn tick_host(module: &mut Module, ports: &Ports, chip: &Chip, costs: &mut Costs) -> u64 {
    let (entry, mut argument_bytes) = (module.entry().ok().map(|entry| entry.body), 0);
    for body in module.functions().iter().map(|function| function.body).collect::<Vec<_>>() {
        let local = Local::of_host(module, body);
        let (kernels, mut seconds) = (Kernels::of(&local), Seconds::default());
        let on_link = values_on_link(&local);
        for kernel in local.regions().into_iter().flat_map(|region| kernels.within(region)) {
            if !is_done_by_the_link(&local.module, kernel, &on_link) {
                let time = roofline::on_host(&local, kernel, chip);
                charge(&mut seconds, local.sites[kernel.root], time);
                costs.spending.extend(Spending::on_host(&local, kernel, time));
            }
        }
        if Some(body) == entry {
            argument_bytes = copies::charge_copies(module, body, ports, &mut seconds, chip);
        }
        tick(module, body, &seconds, false);
    }
    argument_bytes
}

/// Those that are sent or received.
fn values_on_link(local: &Local) -> FxHashSet<ValueId> {
    let (module, mut values) = (&local.module, FxHashSet::default());
    module.walk(local.body, &mut |op| {
        if matches!(module[op].kind, OpKind::Send { .. } | OpKind::Recv { .. }) {
            values.extend(module[op].operands.iter().chain(&module[op].results));
        }
    });
    values
}

/// The link reads a slice of a host array where it lies, and writes one likewise.
fn is_done_by_the_link(module: &Module, kernel: &Kernel, on_link: &FxHashSet<ValueId>) -> bool {
    let is_scalar = |value: ValueId| module.ty(value).dims() == Some(&[]);
    let only_addresses = |&op: &OpId| {
        use OpKind as K;
        matches!(module[op].kind, K::Slice(_) | K::DynamicSlice { .. } | K::DynamicUpdateSlice | K::Reshape)
            || module[op].results.iter().all(|&result| is_scalar(result))
    };
    let root = &module[kernel.root];
    let mut written = kernel.reads.iter().map(|read| read.value).filter(|&it| !is_scalar(it) && it != root.operands[0]);
    let crosses = match root.kind {
        OpKind::DynamicUpdateSlice => {
            written.next().is_some_and(|it| on_link.contains(&it)) && written.next().is_none()
        }
        _ => root.results.iter().any(|result| !is_scalar(*result) && on_link.contains(result)),
    };
    crosses && kernel.ops.iter().all(only_addresses)
}

/// Also adds the program's work and collectives to the costs.
pub(crate) fn tick_device(
    module: &mut Module,
    body: RegionId,
    (local, kernels): (&Local, &Kernels),
    chip: &Chip,
    costs: &mut Costs,
) {
    let mut seconds = Seconds::default();
    for kernels in local.regions().into_iter().map(|region| kernels.within(region)) {
        let mut times: Vec<_> = kernels.iter().map(|kernel| roofline::on_chip(local, kernel, chip)).collect();
        for (index, exchange) in exchange::overlap(local, kernels, &times, chip) {
            times[index] = exchange.exposed_seconds;
            costs.exchanges.push(exchange);
        }
        for (kernel, time) in kernels.iter().zip(times) {
            charge(&mut seconds, local.sites[kernel.root], time);
            costs.spending.extend(Spending::on_chip(local, kernel, time, chip));
            let unknown = opaque::unknown(&local.module, kernel.root);
            costs.unknown.extend(unknown.map(|name| (name, local.module.place(kernel.root))));
            let (flops, bytes) = roofline::flops_and_bytes(local, kernel);
            costs.work.flops += flops;
            costs.work.bytes += bytes;
            costs.work.seconds += time;
        }
    }
    tick(module, body, &seconds, true);
}

/// How long each of a region's kernels keeps the chip from the next.
pub(crate) fn kernel_seconds(local: &Local, kernels: &[Kernel], chip: &Chip) -> Vec<f64> {
    let mut times: Vec<_> = kernels.iter().map(|kernel| roofline::on_chip(local, kernel, chip)).collect();
    for (index, exchange) in exchange::overlap(local, kernels, &times, chip) {
        times[index] = exchange.exposed_seconds;
    }
    times
}

fn charge(seconds: &mut Seconds, site: Option<Site>, time: f64) {
    if let Some(site) = site.filter(|_| time > 0.0) {
        *seconds.entry(site).or_default() += time;
    }
}

/// Only requests look at the clock, so time is saved up until one, or until the region ends. Says whether it met any.
fn tick(module: &mut Module, region: RegionId, charges: &Seconds, enters_clusters: bool) -> bool {
    let charged = |op: Option<OpId>| charges.get(&Site { region, op }).copied().unwrap_or(0.0);
    let (mut ops, mut seconds, mut has_request) = (Vec::new(), 0.0, false);
    for op in module[region].ops.clone() {
        let kind = &module[op].kind;
        let is_skipped = !enters_clusters && matches!(kind, OpKind::Cluster { .. });
        let is_entered = kind.is_control_flow() && !is_skipped;
        let mut looks = is_request(kind) || kind.callee().is_some() || is_skipped;
        seconds += charged(Some(op));
        for inner in module[op].regions.clone().into_iter().filter(|_| is_entered) {
            looks |= tick(module, inner, charges, enters_clusters);
        }
        if looks {
            ops.extend(new_tick(module, std::mem::take(&mut seconds), module[op].location));
            has_request = true;
        }
        ops.push(op);
    }
    ops.extend(new_tick(module, seconds + charged(None), module[region].location));
    module[region].ops = ops;
    has_request
}

fn new_tick(module: &mut Module, seconds: f64, location: Location) -> Option<OpId> {
    let picoseconds = (seconds * 1e12).round() as u64;
    (picoseconds > 0).then(|| module.new_op(OpKind::Tick { picoseconds }, &[], [], &[], location))
}
