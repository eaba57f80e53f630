//! Random ops. Each takes its own number and how far it has drawn after its shape, and also gives how far that is now.

use tandem_ir::ElementType::U64;

use super::tensorflow;
use crate::emit::Val;
use crate::tf::{Call, Outcome, PHILOX, Rule, many};

pub(super) const RULES: &[Rule] = &[
    many("tfl.random_standard_normal", |op| draw(op, "StatelessRandomNormalV2")),
    many("tfl.random_uniform", |op| draw(op, "StatelessRandomUniformV2")),
];

/// One step of Philox's counter gives so many numbers.
const BLOCK: usize = 4;

/// Without a seed, the op's number stands in for one.
fn draw<'e>(op: Call<'e>, name: &'static str) -> Outcome<Vec<Val<'e>>> {
    let [shape, number, drawn] = op.args()?;
    let (seed, seed2) = (op.integer("seed", 0)?, op.integer("seed2", 0)?);
    let word = |value: i64| op.out.integers(U64, &[1], &[value]);
    let key = if (seed, seed2) == (0, 0) { number.flatten() } else { word(seed) };
    let counter = op.out.concatenate(&[drawn.flatten(), word(seed2)], 0);
    let numbers = tensorflow(op, name, &[shape, key, counter, op.out.index(PHILOX as usize)], &[], op.element(0)?)?;
    Ok(vec![numbers, drawn + numbers.count().div_ceil(BLOCK) as f64])
}
