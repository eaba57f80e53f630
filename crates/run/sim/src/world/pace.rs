//! How long things take in virtual time. A seed makes some nodes and links slow and others fast, and jitters them all.

use crate::scenario::{Dice, Scenario};

const MICROSECOND: u64 = 1_000_000;
const CALM_STEP: u64 = MICROSECOND;
const CALM_LATENCY: u64 = 10 * MICROSECOND;
const CALM_PATIENCE: u64 = 100 * MICROSECOND;
/// Far longer than anything else takes.
const STALL: u64 = 5_000 * MICROSECOND;

pub(super) struct Pace {
    dice: Dice,
    random_events: u64,
    is_random: bool,
    /// By node.
    steps: Vec<u64>,
    latency: u64,
    patience: u64,
}

impl Pace {
    pub(super) fn new(scenario: &Scenario) -> Self {
        let mut dice = Dice::new(scenario.seed);
        let mut around = |calm: u64| (calm / 16) << dice.below(10);
        let (latency, patience) = (around(CALM_LATENCY), around(CALM_PATIENCE));
        let steps = (0..=scenario.device_nodes).map(|_| around(4 * CALM_STEP)).collect();
        Self { dice, random_events: scenario.random_events, is_random: false, steps, latency, patience }
    }

    pub(super) fn begin_event(&mut self) {
        self.is_random = self.random_events > 0;
        self.random_events = self.random_events.saturating_sub(1);
    }

    pub(super) fn choose(&mut self, count: usize) -> usize {
        if self.is_random && count > 1 { self.dice.below(count) } else { 0 }
    }

    /// From half to twice the usual time, and now and then far longer.
    fn jittered(&mut self, usual: u64, calm: u64) -> u64 {
        match self.choose(1024) as u64 {
            _ if !self.is_random => calm,
            roll @ ..32 => usual * (4 + roll),
            roll => usual / 2 + usual * roll * 3 / 2048,
        }
    }

    pub(super) fn step(&mut self, node: usize) -> u64 {
        self.jittered(self.steps[node], CALM_STEP)
    }

    pub(super) fn latency(&mut self) -> u64 {
        self.jittered(self.latency, CALM_LATENCY)
    }

    /// How long a driver waits for a packet before it says that it is idle.
    pub(super) fn patience(&mut self) -> u64 {
        self.jittered(self.patience, CALM_PATIENCE)
    }

    pub(super) fn stall(&mut self) -> u64 {
        self.jittered(STALL, STALL)
    }
}
