//! Cuts the merged halves into stretches, and finds what each of those and each crossing costs.

use rustc_hash::FxHashMap;
use tandem_ir::{Exactness, Location, Op, OpId, OpKind, Side, Split, ValueId};
use tandem_partition::{Explanation, Reason};
use tandem_tpu::{Chip, Spending, SpentOn};

use super::numbers::Numbers;
use super::order::{Around, Block, Event, merged};
use super::{Crossing, Step, Stretch, Weight, What};
use crate::analysis::{Uses, has_own_reason, own_reason};
use crate::source::tensor_name;
use crate::units::{op_name, short};

/// What the chip's model and a run have said.
pub(crate) struct Figures<'a> {
    /// The halves as core ops, with their shapes refined. Each op has the location of the one that it came from.
    pub modelled: &'a Split,
    pub spending: &'a [Spending],
    pub uses: &'a Uses<'a>,
    pub chip: &'a Chip,
}

pub(crate) fn gather(halves: &Split, explanation: Option<&Explanation>, figures: &Figures) -> Vec<Step> {
    let mut gatherer = Gatherer::new(halves, explanation, figures);
    merged(halves).into_iter().for_each(|event| gatherer.add(event));
    gatherer.steps
}

struct Gatherer<'a> {
    halves: &'a Split,
    figures: &'a Figures<'a>,
    reasons: FxHashMap<Location, &'a Reason>,
    /// Of the ops that are in no stretch yet.
    seconds: FxHashMap<(Side, Location), f64>,
    runs: FxHashMap<(Side, Block), Option<f64>>,
    /// The modelled launches, joins and receives, by their side, their name and their key.
    transfers: FxHashMap<(Side, &'a str, &'a str), OpId>,
    steps: Vec<Step>,
    /// Of the last step.
    block: Option<Block>,
}

impl<'a> Gatherer<'a> {
    fn new(halves: &'a Split, explanation: Option<&'a Explanation>, figures: &'a Figures<'a>) -> Self {
        let host_ops = explanation.iter().flat_map(|explanation| &explanation.host_ops);
        let reasons = host_ops.map(|op| (op.site.location, &op.reason)).collect();
        let (mut seconds, mut runs, mut transfers) = <(FxHashMap<_, f64>, FxHashMap<_, _>, FxHashMap<_, _>)>::default();
        for kernel in figures.spending {
            let side = if kernel.on == SpentOn::Host { Side::Host } else { Side::Device };
            *seconds.entry((side, kernel.location)).or_default() +=
                kernel.seconds * figures.uses.count(side, kernel.region).times;
        }
        for side in [Side::Host, Side::Device] {
            let module = figures.modelled.half(side);
            for id in module.all_ops() {
                transfers.extend(transfer(side, &module[id]).map(|transfer| (transfer, id)));
                for (index, &region) in module[id].regions.iter().enumerate() {
                    let count = figures.uses.count(side, region);
                    runs.entry((side, (module[id].location, index))).or_insert(count.is_known.then_some(count.times));
                }
            }
        }
        Self { halves, figures, reasons, seconds, runs, transfers, steps: Vec::new(), block: None }
    }

    fn add(&mut self, event @ Event { side, op, .. }: Event) {
        let module = self.halves.half(side);
        let does_nothing = matches!(module[op].kind, OpKind::Constant(_) | OpKind::Send { .. })
            || module.traits(op).exactness == Exactness::Identity;
        if transfer(side, &module[op]).is_some() {
            self.add_crossing(event);
        } else if !does_nothing {
            self.add_op(event);
        }
    }

    fn runs(&self, Event { side, around, .. }: Event) -> Option<f64> {
        around.block.map_or(Some(1.0), |block| *self.runs.get(&(side, block))?)
    }

    fn push(&mut self, event: Event, what: What, seconds: f64) {
        let Around { block, within, depth } = event.around;
        self.steps.push(Step { what, depth, within, runs: self.runs(event), seconds });
        self.block = block;
    }

    fn add_op(&mut self, event @ Event { side, .. }: Event) {
        let module = self.halves.half(side);
        let (op, numbers) = (&module[event.op], Numbers::of(module, &module[event.op]));
        let goes_on = |step: &Step| match &step.what {
            What::Stretch(stretch) => stretch.side == side && stretch.numbers.with(numbers).is_some(),
            What::Crossing(_) => false,
        };
        if self.block != event.around.block || !self.steps.last().is_some_and(goes_on) {
            let stretch = Stretch { side, numbers, ops: Vec::new(), name: String::new(), reasons: Vec::new() };
            self.push(event, What::Stretch(stretch), 0.0);
        }
        let Some(Step { what: What::Stretch(stretch), seconds, .. }) = self.steps.last_mut() else { return };
        *seconds += self.seconds.remove(&(side, op.location)).unwrap_or(0.0);
        stretch.numbers = stretch.numbers.max(numbers);
        stretch.ops.push(op_name(op.kind.name()).into());
        stretch.name = tensor_name(&module.source, op.location).unwrap_or_default();
        let Some(&reason) = self.reasons.get(&op.location).filter(|_| side == Side::Host) else { return };
        let weight = match op.kind.name() {
            _ if !has_own_reason(reason) => Weight::Traffic,
            "tfl.quantize" | "tfl.dequantize" => Weight::Conversion,
            _ if numbers == Numbers::Other => Weight::Bookkeeping,
            _ => Weight::Work,
        };
        let reason = own_reason(reason);
        if !stretch.reasons.iter().any(|(other, known)| *other <= weight && *known == reason) {
            stretch.reasons.retain(|(_, known)| *known != reason);
            stretch.reasons.insert(stretch.reasons.partition_point(|(other, _)| *other <= weight), (weight, reason));
        }
    }

    fn add_crossing(&mut self, event @ Event { side, .. }: Event) {
        let (own, chip) = (&self.halves.half(side)[event.op], self.figures.chip);
        let Some(&id) = transfer(side, own).and_then(|transfer| self.transfers.get(&transfer)) else { return };
        let module = self.figures.modelled.half(side);
        let op = &module[id];
        let values: Vec<ValueId> = op.operands.iter().chain(&op.results).copied().collect();
        let size = values.iter().try_fold(0u64, |sum, &it| Some(sum.saturating_add(module.ty(it).bytes()? as u64)));
        let (by, to, latency) = match op.kind {
            OpKind::Launch { .. } => ("launch", Side::Device, chip.launch_seconds()),
            OpKind::Join => ("join", Side::Host, 0.0),
            _ => ("message", side, chip.transfer_seconds(0)),
        };
        let (each, runs) = (op.attributes.link_bytes().or(size), self.runs(event).unwrap_or(1.0));
        let seconds = runs * (latency + each.unwrap_or(0) as f64 * chip.seconds_per_transferred_byte());
        let types = values.iter().map(|&value| short(module.ty(value))).collect();
        let bytes = each.map(|each| (each as f64 * runs).round() as u64);
        self.push(event, What::Crossing(Crossing { by, to, types, bytes }), seconds);
    }
}

/// What a launch, a join or a receive has in common with its modelled copy.
fn transfer(side: Side, op: &Op) -> Option<(Side, &str, &str)> {
    let key = match &op.kind {
        OpKind::Recv { key } => key,
        OpKind::Launch { .. } | OpKind::Join => "",
        _ => return None,
    };
    Some((side, op.kind.name(), key))
}
