//! All that a seed decides: the layout, the queues, the faults and the pace of everything.

use std::collections::BTreeSet;

use rand::{RngCore, SeedableRng};
use rand_pcg::Pcg64Mcg;
use tandem_ir::{Diagnostic, Result};
use tandem_machine::{Plan, Settings};

use crate::site::{Act, Site, Visit};
use crate::{Fault, FaultKind};

const QUEUES: [u32; 4] = [1, 2, 3, 16];
const MOST_DEVICE_NODES: usize = 3;
/// A fault that is not fatal strikes up to this often in one run.
const MOST_STRIKES: usize = 4;
const NAMES_SHOWN: usize = 12;

/// Random choices that stay the same from one version of a library to the next.
pub(crate) struct Dice(Pcg64Mcg);

impl Dice {
    pub(crate) fn new(seed: u64) -> Self {
        Self(Pcg64Mcg::seed_from_u64(seed))
    }

    pub(crate) fn below(&mut self, count: usize) -> usize {
        ((u128::from(self.0.next_u64()) * count as u128) >> 64) as usize
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Scenario {
    pub seed: u64,
    pub queue: u32,
    pub device_nodes: usize,
    pub strikes: Vec<(FaultKind, Site)>,
    /// After this many events the schedule is no longer random.
    pub random_events: u64,
    /// A run that takes more is taken never to end.
    pub most_events: u64,
}

/// For each fault that was asked for, the sites where it may strike, earliest first.
pub(crate) struct Targets(Vec<(FaultKind, Vec<Site>)>);

impl Targets {
    pub(crate) fn new(plan: &Plan, visits: &[Visit], faults: &[Fault]) -> Result<Self> {
        faults.iter().map(|fault| Ok((fault.kind, sites(plan, visits, fault)?))).collect::<Result<_>>().map(Self)
    }

    /// A few sites, ever closer to this one, at which the same fault could have struck before.
    pub(crate) fn earlier(&self, kind: FaultKind, site: Site) -> Vec<Site> {
        let mut lists = self.0.iter().filter(|(other, _)| *other == kind);
        let found = lists.find_map(|(_, sites)| Some((sites, sites.iter().position(|other| *other == site)?)));
        let Some((sites, at)) = found else { return Vec::new() };
        std::iter::successors(Some(at), |gap| Some(gap / 2))
            .take_while(|&gap| gap > 0)
            .map(|gap| sites[at - gap])
            .collect()
    }
}

fn sites(plan: &Plan, visits: &[Visit], fault: &Fault) -> Result<Vec<Site>> {
    let is_call = |visit: &Visit| matches!(visit.site.act, Act::Call(_));
    let possible = || visits.iter().filter(|visit| fault.kind.strikes_host() || !is_call(visit));
    let Some(name) = &fault.name else {
        let calls_only = fault.kind == FaultKind::HostError && visits.iter().any(is_call);
        return Ok(possible().filter(|visit| !calls_only || is_call(visit)).map(|visit| visit.site).collect());
    };
    let named = || possible().filter(|visit| visit.site.name(plan) == name);
    let is_then = |visit: &&Visit| {
        visit.iterations.ends_with(&fault.iterations) || (visit.iterations.is_empty() && fault.iterations == [0])
    };
    let found: Vec<_> = named().filter(is_then).map(|visit| visit.site).collect();
    if !found.is_empty() {
        return Ok(found);
    }
    Err(match named().next_back() {
        Some(last) => {
            Diagnostic::invalid(format!("`{name}` is never used{}", tandem_machine::iteration_text(&fault.iterations)))
                .note(format!("its last use is when {}", last.describe(plan)))
        }
        None => {
            let names: BTreeSet<_> = possible().map(|visit| visit.site.name(plan)).collect();
            let names: Vec<_> = names.into_iter().take(NAMES_SHOWN).collect();
            Diagnostic::invalid(format!("this run has no {name:?} at which {} could strike", fault.kind))
                .help(format!("it has {}", names.join(", ")))
        }
    })
}

impl Scenario {
    /// No faults, and nothing random.
    pub(crate) fn calm(seed: u64, queue: Option<u32>) -> Self {
        let queue = queue.unwrap_or(Settings::default().queue);
        Self { seed, queue, device_nodes: 1, strikes: Vec::new(), random_events: 0, most_events: u64::MAX }
    }

    pub(crate) fn of_seed(seed: u64, queue: Option<u32>, targets: &Targets, devices: usize, calm_events: u64) -> Self {
        // Another stream than the schedule's, which is seeded with the seed itself.
        let mut dice = Dice::new(!seed);
        let queue = queue.unwrap_or(QUEUES[dice.below(QUEUES.len())]);
        let device_nodes = 1 + dice.below(devices.min(MOST_DEVICE_NODES));
        let mut strikes = Vec::new();
        for (kind, sites) in targets.0.iter().filter(|(_, sites)| !sites.is_empty()) {
            let count = if kind.error().is_some() { 1 } else { 1 + dice.below(MOST_STRIKES) };
            for _ in 0..count {
                let strike = (*kind, sites[dice.below(sites.len())]);
                strikes.extend((!strikes.contains(&strike)).then_some(strike));
            }
        }
        // Credits and news of idleness multiply the events of a calm run, but only by a small factor.
        let most_events = calm_events.saturating_mul(100).saturating_add(10_000);
        Self { seed, queue, device_nodes, strikes, random_events: most_events, most_events }
    }
}
