//! What the collectives of a region cost, and how much of that passes while products run.
//!
//! | Collective | Runs beside |
//! |---|---|
//! | all-gather, permute | Products between its operand's making and its first reader |
//! | an implied all-gather | Also the product that reads it, which starts on the first shard that arrives |
//! | an implied reduce-scatter | The product that it sums, which is likewise cut up |
//! | any other | Nothing |

use std::ops::Range;

use rustc_hash::FxHashMap;
use tandem_ir::{Place, RegionId, Type, ValueId};
use tandem_sharding::{Axis, Kind};

use crate::Chip;
use crate::chip::Links;
use crate::fusion::{Kernel, Role, role};
use crate::local::{Group, Local};

/// How many products before a collective, and after it, it may run beside. Starting earlier would hold more memory.
const REACH: usize = 8;

/// One collective of a device program, written there or implied by its shardings.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Exchange {
    pub kind: Kind,
    pub axes: Vec<Axis>,
    pub links: Links,
    /// The larger of what one chip has before it and after it.
    pub types: Vec<Type>,
    pub bytes: u64,
    /// Modelled, for one use.
    pub seconds: f64,
    /// The part of that in which the chip has nothing else to do.
    pub exposed_seconds: f64,
    /// It runs as often as this region of the device program does.
    pub region: RegionId,
    pub place: Place,
}

/// Each collective among the kernels, with its index. `times` has what the others take.
pub(super) fn overlap(local: &Local, kernels: &[Kernel], times: &[f64], chip: &Chip) -> Vec<(usize, Exchange)> {
    let group_of = |kernel: &Kernel| local.groups.get(&kernel.root).filter(|group| !group.axes.is_empty());
    if !kernels.iter().any(|kernel| group_of(kernel).is_some()) {
        return Vec::new();
    }
    let flow = Flow::of(local, kernels);
    // A stretch of a product hides one collective, since they would share the links.
    let mut unused: Vec<_> = flow.products.iter().map(|&product| times[product]).collect();
    let mut exchanges = Vec::new();
    for (index, kernel) in kernels.iter().enumerate() {
        let Some(group) = group_of(kernel) else { continue };
        let Some(mut exchange) = Exchange::new(local, kernel, group, chip) else { continue };
        for time in unused[flow.products_beside(index, group)].iter_mut().rev() {
            let hidden = time.min(exchange.exposed_seconds);
            *time -= hidden;
            exchange.exposed_seconds -= hidden;
        }
        exchanges.push((index, exchange));
    }
    exchanges
}

impl Exchange {
    fn new(local: &Local, kernel: &Kernel, group: &Group, chip: &Chip) -> Option<Self> {
        let (module, op) = (&local.module, &local.module[kernel.root]);
        // An operand that is sent as bf16 is narrowed on its way out.
        let larger = |(&operand, &result): (&ValueId, &ValueId)| {
            let (before, after) = (module.ty(operand), module.ty(result));
            match (before.static_dims(), after.element()) {
                (Some(dims), Some(element)) if before.count() > after.count() => Type::tensor(element, dims),
                _ => after.clone(),
            }
        };
        let types: Vec<_> = op.operands.iter().zip(&op.results).map(larger).collect();
        let bytes = types.iter().fold(0, |sum: u64, ty| sum.saturating_add(ty.bytes().unwrap_or(0) as u64));
        let links = chip.links(&group.mesh, &group.axes);
        let seconds = chip.collective_seconds(group.kind, &links, bytes);
        Some(Self {
            kind: group.kind,
            axes: group.axes.clone(),
            links,
            types,
            bytes,
            seconds,
            exposed_seconds: seconds,
            region: local.sites[kernel.root]?.region,
            place: module.place(kernel.root),
        })
    }
}

/// How far each kernel of a region can move.
struct Flow {
    /// The indices of the kernels that hold a product.
    products: Vec<usize>,
    /// The first index at which its operands can be there. Light kernels, such as a slice of weights, move with it.
    earliest: Vec<usize>,
    first_reader: Vec<usize>,
}

impl Flow {
    fn of(local: &Local, kernels: &[Kernel]) -> Self {
        let module = &local.module;
        let mut flow =
            Self { products: Vec::new(), earliest: Vec::new(), first_reader: vec![kernels.len(); kernels.len()] };
        // For each value, its kernel and the first index at which it can be there.
        let mut made = FxHashMap::<ValueId, (usize, usize)>::default();
        for (index, kernel) in kernels.iter().enumerate() {
            let mut earliest = 0;
            for &(maker, available) in kernel.reads.iter().filter_map(|read| made.get(&read.value)) {
                earliest = earliest.max(available);
                flow.first_reader[maker] = flow.first_reader[maker].min(index);
            }
            let has_product = kernel.ops.iter().any(|&op| role(&module[op].kind) == Role::Product);
            let is_light = !has_product && role(&module[kernel.root].kind) != Role::Alone;
            let available = if is_light { earliest } else { index + 1 };
            made.extend(module[kernel.root].results.iter().map(|&result| (result, (index, available))));
            flow.products.extend(has_product.then_some(index));
            flow.earliest.push(earliest);
        }
        flow
    }

    /// As indices into `products`.
    fn products_beside(&self, index: usize, group: &Group) -> Range<usize> {
        let (earliest, reader) = (self.earliest[index], self.first_reader[index]);
        let kernels = match group.kind {
            Kind::AllGather if group.is_implied => earliest..reader + 1,
            Kind::AllGather | Kind::Permute => earliest..reader,
            Kind::ReduceScatter if group.is_implied => earliest.saturating_sub(1)..earliest,
            Kind::ReduceScatter | Kind::AllReduce | Kind::AllToAll => return 0..0,
        };
        let before = |kernel: usize| self.products.partition_point(|&product| product < kernel);
        let end = before(kernels.end).min(before(index) + REACH);
        before(kernels.start).max(before(index).saturating_sub(REACH)).min(end)..end
    }
}
