//! How often each region of the halves runs: as a run counted it, or as far as the text says.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use rustc_hash::FxHashMap;
use tandem_ir::op::Native;
use tandem_ir::{Module, OpId, OpKind, RegionId, Side, Split, Traits};
use tandem_machine::{Forecast, counted_trips};

/// Counters in the branches of a run, and in those of its loops whose trips depend on data.
///
/// They are known by the op's place in the text, since the halves that run are not those that the report models.
#[derive(Default)]
pub(super) struct Counters(FxHashMap<(Side, u32, Point), Arc<AtomicU64>>);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Point {
    BeforeOp,
    InRegion(usize),
}

const BODY: usize = 1;

impl Counters {
    pub(super) fn put_into(halves: &mut Split) -> Self {
        let mut counters = Self::default();
        for (side, module) in [(Side::Host, &mut halves.host), (Side::Device, &mut halves.device)] {
            for body in module.functions().iter().map(|function| function.body).collect::<Vec<_>>() {
                counters.instrument(module, side, body);
            }
        }
        counters
    }

    fn instrument(&mut self, module: &mut Module, side: Side, region: RegionId) {
        let mut ops = Vec::new();
        for op in std::mem::take(&mut module[region].ops) {
            let regions = module[op].regions.clone();
            let counted = match module[op].kind {
                OpKind::While if counted_trips(module, op, &|_| None).is_none() => BODY..BODY + 1,
                OpKind::If | OpKind::Case => 0..regions.len(),
                _ => 0..0,
            };
            if module[op].kind.is_control_flow() {
                regions.iter().for_each(|&inner| self.instrument(module, side, inner));
            }
            if !counted.is_empty() {
                ops.push(self.counter(module, side, op, Point::BeforeOp));
            }
            for index in counted {
                let counter = self.counter(module, side, op, Point::InRegion(index));
                module[regions[index]].ops.push(counter);
            }
            ops.push(op);
        }
        module[region].ops = ops;
    }

    fn counter(&mut self, module: &mut Module, side: Side, op: OpId, point: Point) -> OpId {
        let location = module[op].location;
        let count = self.0.entry((side, location.offset, point)).or_default().clone();
        let function = Arc::new(move |_| {
            count.fetch_add(1, Ordering::Relaxed);
            Ok(Vec::new())
        });
        let kind = OpKind::Native(Arc::new(Native { name: "tandem.count".into(), traits: Traits::UNKNOWN, function }));
        module.new_op(kind, &[], [], &[], location)
    }

    /// How often a region was entered, on average, each time that its op ran. `None` if that never did.
    fn entries(&self, module: &Module, side: Side, op: OpId, index: usize) -> Option<f64> {
        let count =
            |point| Some(self.0.get(&(side, module[op].location.offset, point))?.load(Ordering::Relaxed) as f64);
        Some(count(Point::InRegion(index))? / count(Point::BeforeOp).filter(|&runs| runs > 0.0)?)
    }
}

/// What is known of the trips and the branches that the text leaves open.
pub(super) enum Evidence<'a> {
    /// Of a finished run.
    Counters(&'a Counters),
    Forecast(&'a Forecast),
    /// How often a run used each send and receive, summed over replicas.
    Messages(FxHashMap<(Side, OpId), u64>),
    Text,
}

#[derive(Clone, Copy)]
pub(crate) struct Count {
    /// On one replica.
    pub times: f64,
    /// If not, a loop of unknown length counts as one trip, and a branch as taken.
    pub is_known: bool,
    replicas: f64,
}

const ONCE: Count = Count { times: 1.0, is_known: true, replicas: 1.0 };

pub(crate) struct Uses<'a> {
    halves: &'a Split,
    evidence: &'a Evidence<'a>,
    counts: FxHashMap<(Side, RegionId), Count>,
    /// The trips that a skipped loop counts for. `None` takes it for a loop of unknown length.
    skipped_trips: Option<f64>,
    /// The loops that a run reached, and whose trips depend on data, but whose bodies never ran.
    pub(super) skipped_loops: Vec<(Side, OpId)>,
}

impl<'a> Uses<'a> {
    pub(super) fn of(halves: &'a Split, evidence: &'a Evidence<'a>) -> Self {
        let (counts, skipped_loops) = Default::default();
        Self { halves, evidence, counts, skipped_trips: Some(0.0), skipped_loops }.counted()
    }

    /// The same, but with one trip for each skipped loop, so that a report can show what is in it.
    pub(super) fn with_skipped_loops(self) -> Self {
        Self { counts: FxHashMap::default(), skipped_trips: None, skipped_loops: Vec::new(), ..self }.counted()
    }

    fn counted(mut self) -> Self {
        if let Ok(entry) = self.halves.host.entry() {
            self.enter(Side::Host, entry.body, ONCE);
        }
        self
    }

    pub(crate) fn count(&self, side: Side, region: RegionId) -> Count {
        self.counts.get(&(side, region)).copied().unwrap_or(Count { times: 0.0, ..ONCE })
    }

    fn enter(&mut self, side: Side, region: RegionId, count: Count) {
        let before = self.count(side, region);
        let sum = Count { times: before.times + count.times, is_known: before.is_known && count.is_known, ..count };
        self.counts.insert((side, region), sum);
        let (halves, module) = (self.halves, self.halves.half(side));
        for &op in &module[region].ops {
            let kind = &module[op].kind;
            let callee = match kind {
                OpKind::Launch { function } => halves.device.function(function).map(|it| (Side::Device, it)),
                _ => kind.callee().and_then(|name| Some((side, module.function(name)?))),
            };
            callee.into_iter().for_each(|(side, function)| self.enter(side, function.body, count));
            for (index, &inner) in module[op].regions.iter().enumerate().filter(|_| kind.is_control_flow()) {
                let inside = self.inside(side, op, index, count);
                self.enter(side, inner, inside);
            }
        }
    }

    /// The count of one region of an op that has the count `outside`.
    fn inside(&mut self, side: Side, op: OpId, index: usize, outside: Count) -> Count {
        let module = self.halves.half(side);
        let (region, replicas) =
            (module[op].regions[index], outside.replicas * tandem_tpu::replicas(module, op) as f64);
        let in_all = match self.evidence {
            Evidence::Forecast(forecast) => Some(forecast.entered.get(&(side, region)).copied().unwrap_or(0) as f64),
            Evidence::Messages(uses) => {
                module[region].ops.iter().find_map(|&op| Some(*uses.get(&(side, op))? as f64 / replicas))
            }
            _ => None,
        };
        if let Some(in_all) = in_all {
            // An earlier call of the function around it may have entered the region already.
            return Count { times: in_all - self.count(side, region).times, is_known: true, replicas };
        }
        let entries = self.entries(side, op, index, outside.times > 0.0);
        let is_known = outside.is_known && entries.is_some();
        Count { times: outside.times * entries.unwrap_or(1.0), is_known, replicas }
    }

    /// How often a region is entered each time that its op runs.
    fn entries(&mut self, side: Side, op: OpId, index: usize, is_reached: bool) -> Option<f64> {
        let module = self.halves.half(side);
        let counted = |index| match self.evidence {
            Evidence::Counters(counters) => counters.entries(module, side, op, index),
            _ => None,
        };
        match module[op].kind {
            OpKind::While => {
                let stated = counted_trips(module, op, &|_| None).map(|trips| trips as f64);
                let mut trips = stated.or_else(|| counted(BODY));
                if stated.is_none() && trips == Some(0.0) && is_reached {
                    self.skipped_loops.extend((index == BODY).then_some((side, op)));
                    trips = self.skipped_trips;
                }
                // The condition runs once more than the body.
                trips.map(|trips| if index == BODY { trips } else { trips + 1.0 })
            }
            OpKind::If | OpKind::Case => counted(index),
            _ => Some(1.0),
        }
    }
}
