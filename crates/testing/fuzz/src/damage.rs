//! Changes one half of a split at random, to see that the checker proves nothing that then goes wrong.

use tandem_ir::op::Direction;
use tandem_ir::{Module, OpKind, RegionId, Split, ValueId, ValueMap};

use crate::Tape;
use crate::edit::{constant_like, remove, sites};

const ATTEMPTS: usize = 8;

/// A copy with one change, whose halves still pass the verifier.
pub fn damaged(split: &Split, tape: &mut Tape) -> Option<Split> {
    (0..ATTEMPTS).find_map(|_| {
        let is_host = tape.chance(50);
        let mut half = if is_host { split.host.clone() } else { split.device.clone() };
        damage(&mut half, tape).filter(|()| tandem_ir::verify(&half).is_ok())?;
        let Split { host, device } = split;
        Some(if is_host {
            Split { host: half, device: device.clone() }
        } else {
            Split { host: host.clone(), device: half }
        })
    })
}

fn is_transfer(kind: &OpKind) -> bool {
    matches!(kind, OpKind::Send { .. } | OpKind::Recv { .. })
}

fn damage(module: &mut Module, tape: &mut Tape) -> Option<()> {
    let sites = sites(module);
    let choice = tape.below(12);
    let suits = |kind: &OpKind| match choice {
        0..=4 => is_transfer(kind),
        5 => matches!(kind, OpKind::Constant(_)),
        6 => matches!(kind, OpKind::Compare(..)),
        7 | 8 => kind.is_control_flow(),
        _ => !matches!(kind, OpKind::Constant(_)),
    };
    let suitable: Vec<_> = sites.iter().copied().filter(|&(op, ..)| suits(&module[op].kind)).collect();
    let (op, region, at) = any(tape, &suitable)?;
    match choice {
        0 => remove(module, op, region, at),
        1 => {
            let copy = module.copy_op(None, op, &mut ValueMap::default());
            module[region].ops.insert(at, copy);
        }
        2 => {
            let (other, ..) = any(tape, &suitable)?;
            module[op].kind = Some(module[other].kind.clone()).filter(|_| other != op)?;
        }
        3 => {
            let (_, to_region, to) = any(tape, &sites)?;
            module[region].ops.remove(at);
            module[to_region].ops.insert(to, op);
        }
        4 | 9 => {
            let to = tape.below(module[region].ops.len());
            module[region].ops.swap(at, Some(to).filter(|&to| to != at)?);
        }
        5 => module[op].kind = constant_like(module, module[op].results[0], tape.pick(&[0.0, 1.0, 2.0, 3.0]))?,
        6 => module[op].kind = OpKind::Compare(tape.pick(Direction::ALL), tandem_ir::op::CompareType::Unstated),
        7 if module[op].kind != OpKind::While => module[op].regions.reverse(),
        7 | 8 => {
            let inner = tape.pick(&module[op].regions);
            let index = tape.below(module[inner].results.len());
            module[inner].results[index] = stand_in(module, tape, *module[inner].results.get(index)?, inner)?;
        }
        _ => {
            let index = tape.below(module[op].operands.len());
            module[op].operands[index] = stand_in(module, tape, *module[op].operands.get(index)?, region)?;
        }
    }
    Some(())
}

fn any<T: Copy>(tape: &mut Tape, choices: &[T]) -> Option<T> {
    choices.get(tape.below(choices.len())).copied()
}

/// Another value of the same type that the region defines or reads.
fn stand_in(module: &Module, tape: &mut Tape, value: ValueId, region: RegionId) -> Option<ValueId> {
    let results = module[region].ops.iter().flat_map(|&op| module[op].results.iter().copied());
    let all = module.captures(&[region]).into_iter().chain(module[region].arguments.iter().copied()).chain(results);
    any(tape, &all.filter(|&other| other != value && module.ty(other) == module.ty(value)).collect::<Vec<_>>())
}
