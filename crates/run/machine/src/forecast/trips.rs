//! How often a loop runs, where its text says so.

use tandem_ir::op::{Binary, Direction};
use tandem_ir::{Module, OpId, OpKind, ValueId};

/// Of a loop that counts by a constant, to a limit at a known distance from its start.
///
/// `known` gives the integers from outside the loop that are not constants.
pub fn counted_trips(module: &Module, op: OpId, known: &dyn Fn(ValueId) -> Option<i128>) -> Option<u64> {
    let integer = |value: ValueId| {
        let literal = module.constant(value).filter(|it| it.is_splat() && it.data.element().is_integer());
        literal.map(|literal| literal.data.integer(0)).or_else(|| known(value))
    };
    let (condition, body) = (&module[module[op].regions[0]], &module[module[op].regions[1]]);
    let test = &module[module.producer(*condition.results.first()?)?];
    let OpKind::Compare(direction, _) = test.kind else { return None };
    let counter = condition.arguments.iter().position(|&argument| argument == test.operands[0])?;
    let next = &module[module.producer(body.results[counter])?];
    let step = match (&next.kind, &next.operands[..]) {
        (OpKind::Binary(Binary::Add), &[old, step]) if old == body.arguments[counter] => integer(step)?,
        (OpKind::Binary(Binary::Subtract), &[old, step]) if old == body.arguments[counter] => -integer(step)?,
        _ => return None,
    };
    // The limit may be state that never changes.
    let limit = match condition.arguments.iter().position(|&argument| argument == test.operands[1]) {
        Some(at) if body.results[at] == body.arguments[at] => module[op].operands[at],
        Some(_) => return None,
        None => test.operands[1],
    };
    let start = module[op].operands[counter];
    let distance = match module.producer(limit).map(|sum| &module[sum]) {
        Some(sum) if sum.kind == OpKind::Binary(Binary::Add) && sum.operands[0] == start => integer(sum.operands[1])?,
        _ => integer(limit)? - integer(start)?,
    };
    let (distance, step) = match direction {
        Direction::Lt => (distance, step),
        Direction::Le => (distance + 1, step),
        Direction::Gt => (-distance, -step),
        Direction::Ge => (1 - distance, -step),
        Direction::Eq | Direction::Ne => return None,
    };
    u64::try_from((distance.max(0) + step - 1).checked_div(step).filter(|_| step > 0)?).ok()
}
