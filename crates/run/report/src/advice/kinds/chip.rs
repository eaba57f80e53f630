//! A chip with more memory.

use tandem_tpu::{Chip, Size, is_edge};

use super::{Change, Edit};

/// The built-in TPUs that have more memory than this one, and at least `needed` bytes, the smallest first.
pub(in crate::advice) fn propose(current: &Chip, needed: u64) -> Vec<Change> {
    let mut chips: Vec<_> = Chip::names().into_iter().filter_map(|name| with_assumptions_of(current, name)).collect();
    chips
        .retain(|chip| !is_edge(chip) && chip.memory_bytes() > current.memory_bytes() && chip.memory_bytes() >= needed);
    // Of two with the same memory, the newer is named later.
    chips.reverse();
    chips.sort_by_key(Chip::memory_bytes);
    let change = |chip: Chip| {
        let (name, memory) = (chip.name(), Size(chip.memory_bytes()));
        let sentence = format!("Use a {name}, which has {memory}: set the option `chip` to `{name}`.");
        Change::with_edit("chip", sentence, Edit::Chip(Box::new(chip)))
    };
    chips.into_iter().map(change).collect()
}

/// The figures that the user has set with `assume` stay set when the chip's name changes.
fn with_assumptions_of(current: &Chip, name: &str) -> Option<Chip> {
    let mut chip = Chip::named(name).ok()?;
    let published = Chip::named(current.name()).map(|chip| chip.figures()).unwrap_or_default();
    for (figure, _) in current.figures().into_iter().zip(published).filter(|(own, published)| own != published) {
        chip.set(figure.name, figure.value).ok()?;
    }
    Some(chip)
}
