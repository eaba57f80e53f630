//! Cuts a map into the tasks that threads share.

use crate::context::TASK_NANOSECONDS;
use crate::map::steps::Map;

/// Beyond this many, tasks get longer.
const MOST_TASKS: usize = 64;

/// For a map that has its tile, and takes `picoseconds` for one element.
pub(super) fn divide(map: &mut Map, picoseconds: usize) {
    let overhead = 3 * map.steps.len() + 10;
    map.nanoseconds = map.count.saturating_mul(picoseconds) / 1000 + overhead;

    let worth_a_task = TASK_NANOSECONDS * 1000 / picoseconds;
    let wanted = worth_a_task.max(map.count / MOST_TASKS).max(1);
    // Two tasks never add to the same result of a reduction.
    let unit = match &map.total {
        Some(total) => total.reducer.length * total.reducer.inner,
        None if map.row <= wanted => map.row,
        None => map.tile.min(1024),
    };
    map.task_length = wanted.next_multiple_of(unit);
    map.tasks = match &map.total {
        Some(total) if total.reducer.parts() > 1 => map.count / unit * total.reducer.parts(),
        _ => map.count.div_ceil(map.task_length),
    };
}
