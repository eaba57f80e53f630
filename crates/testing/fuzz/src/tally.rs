//! Counts the programs in which each feature occurs.

use std::{collections::BTreeMap, fmt};

#[derive(Default)]
pub struct Tally {
    programs: u64,
    /// The count, and the last program that added to it.
    features: BTreeMap<&'static str, (u64, u64)>,
    /// The messages, bytes and round trips of all the optimised splits, and of all the overlapped ones.
    pub traffic: [[usize; 3]; 2],
}

impl Tally {
    pub(crate) fn start_program(&mut self) {
        self.programs += 1;
    }

    pub(crate) fn saw(&mut self, feature: &'static str) {
        let (count, last) = self.features.entry(feature).or_default();
        *count += u64::from(*last != self.programs);
        *last = self.programs;
    }

    pub(crate) fn saw_if(&mut self, occurs: bool, feature: &'static str) {
        if occurs {
            self.saw(feature);
        }
    }

    pub(crate) fn add_traffic(&mut self, traffic: [[usize; 3]; 2]) {
        self.traffic.as_flattened_mut().iter_mut().zip(traffic.as_flattened()).for_each(|(sum, more)| *sum += more);
    }

    pub fn count(&self, feature: &str) -> u64 {
        self.features.get(feature).map_or(0, |(count, _)| *count)
    }

    pub fn merge(&mut self, other: Self) {
        self.programs += other.programs;
        self.add_traffic(other.traffic);
        other
            .features
            .into_iter()
            .for_each(|(feature, (count, _))| self.features.entry(feature).or_default().0 += count);
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (feature, (count, _)) in &self.features {
            writeln!(f, "{count:>8} {:>5.1}%  {feature}", 100.0 * *count as f64 / self.programs as f64)?;
        }
        writeln!(f, "messages, bytes and round trips, optimised and overlapped: {:?}", self.traffic)?;
        write!(f, "{:>8} programs ", self.programs)
    }
}
