//! Figures, types and places for people to read.

use tandem_ir::{Place, Type};

use crate::source::SourceLine;

const TYPES_SHOWN: usize = 6;

pub(crate) fn seconds(picoseconds: u64) -> f64 {
    picoseconds as f64 / 1e12
}

/// To three digits, as in `40.2 µs`.
pub(crate) fn time(seconds: f64) -> String {
    let units = [("s", 1.0), ("ms", 1e-3), ("µs", 1e-6)];
    let (unit, size) = units.into_iter().find(|&(_, size)| seconds >= size).unwrap_or(("ns", 1e-9));
    let decimals = [100.0, 10.0].into_iter().filter(|&bound| seconds > 0.0 && seconds / size < bound).count();
    format!("{:.decimals$} {unit}", seconds / size)
}

pub(crate) fn percent(part: f64, whole: f64) -> String {
    match if whole > 0.0 { 100.0 * part / whole } else { 0.0 } {
        share if share > 99.0 => format!("{:.1}%", (share * 10.0).floor() / 10.0),
        share => format!("{share:.0}%"),
    }
}

/// As in `f32[8,128]`.
pub(crate) fn short(ty: &Type) -> String {
    let (Some(element), Some(dims)) = (ty.element(), ty.dims()) else { return ty.to_string() };
    let size = |&size: &usize| if size == tandem_ir::DYNAMIC { "?".into() } else { size.to_string() };
    format!("{element}[{}]", dims.iter().map(size).collect::<Vec<_>>().join(","))
}

/// The first few, with commas between.
pub(crate) fn listed(items: impl ExactSizeIterator<Item = String>) -> String {
    first_of(items, TYPES_SHOWN)
}

/// As in `a, b and 3 more`.
pub(crate) fn first_of(items: impl ExactSizeIterator<Item = String>, shown: usize) -> String {
    let more = items.len().checked_sub(shown + 1).map(|more| format!(" and {} more", more + 1));
    items.take(shown).collect::<Vec<_>>().join(", ") + &more.unwrap_or_default()
}

/// The Python line if there is one, or else the line of the program's text.
pub(crate) fn line(place: &Place) -> String {
    SourceLine::of(place).to_string()
}

/// Without the prefix that nearly all ops have.
pub(crate) fn op_name(name: &str) -> &str {
    match name {
        "tandem.host_call" => "callback",
        _ => ["stablehlo.", "tandem.", "tfl."].iter().find_map(|prefix| name.strip_prefix(prefix)).unwrap_or(name),
    }
}
