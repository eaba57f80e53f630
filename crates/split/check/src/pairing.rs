//! Walks the two halves of one launch in step, with queues of one message.
//!
//! Each half is deterministic and blocks only on its queues, so if one order of their steps reaches the end, all do.
//! The order tried here enters and leaves twin regions together, and delivers each message in the region that sent it.
//! By induction that holds for any number of trips, provided that twins have equal predicates.

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};
use tandem_ir::{DYNAMIC, Module, OpId, OpKind, Side, Type, ValueId};

use crate::findings::{Finding, doing, quoted, step};
use crate::keys::with_counterpart;
use crate::survey::Survey;
use crate::terms::{At, FrameId, Terms};
use crate::{Checked, equality};

/// For sizing the table of queues from a function's top level alone.
const KEYS_PER_OP: usize = 8;
const SIDES: [Side; 2] = [Side::Host, Side::Device];

/// The host's op and the device's.
pub type Twins = [At<OpId>; 2];

/// What is left of a region, and then of each call that has been entered from it.
type Cursor<'a> = SmallVec<[(FrameId, &'a [OpId]); 1]>;

struct Queue {
    first_send: At<OpId>,
    /// The send whose message it holds, and how deep in twins that was.
    held: Option<(At<OpId>, usize)>,
}

struct Walk<'a, 't> {
    survey: &'a Survey<'a>,
    terms: &'t mut Terms<'a>,
    queues: FxHashMap<&'a str, Queue>,
    /// The messages in all queues.
    unread: usize,
    /// The twins around this point, and which of their regions it is in.
    path: Vec<(Twins, usize)>,
    /// The loops and branches whose predicates have yet to be proved equal.
    twins: Vec<Twins>,
    proved: equality::Goals,
}

/// `halves` are the host's ops between the launch and its join, and those of the device's function.
pub fn prove<'a>(survey: &'a Survey, terms: &mut Terms<'a>, launch: OpId, halves: [&'a [OpId]; 2]) -> Checked {
    let frames = terms.launch(launch);
    let expected_keys = survey.talkers(Side::Device).min(KEYS_PER_OP * halves[Side::Device as usize].len());
    let queues = FxHashMap::with_capacity_and_hasher(expected_keys, Default::default());
    let mut walk =
        Walk { survey, terms, queues, unread: 0, path: Vec::new(), twins: Vec::new(), proved: Default::default() };
    let Err(mut finding) = walk.regions([0, 1].map(|side| smallvec![(frames[side], halves[side])])) else {
        return Ok(());
    };
    // A fault is certain only if the halves have kept in step up to it.
    finding.is_certain &= walk.same_paths().is_ok();
    for ([_, device], region) in walk.path {
        finding = finding.note(format!("in {}", step(survey.module(Side::Device), device.item, region)));
    }
    Err(finding)
}

/// Sizes that are known only at run time are checked then.
pub fn types_differ((a, of_a): (&Module, &[ValueId]), (b, of_b): (&Module, &[ValueId])) -> bool {
    of_a.len() != of_b.len() || of_a.iter().zip(of_b).any(|(&x, &y)| !may_be_equal(a.ty(x), b.ty(y)))
}

pub fn may_be_equal(a: &Type, b: &Type) -> bool {
    let fit = |(a, b): (&[usize], &[usize])| {
        a.len() == b.len() && a.iter().zip(b).all(|(&a, &b)| a == b || a == DYNAMIC || b == DYNAMIC)
    };
    a == b
        || (a.as_tensor().zip(b.as_tensor()).is_some_and(|(a, b)| a.scalar == b.scalar)
            && a.dims().zip(b.dims()).is_none_or(fit))
}

pub fn cannot_follow(survey: &Survey, side: Side, op: OpId) -> Box<Finding> {
    Finding::unproved(format!("the {side} {}, which the checker cannot follow", doing(survey, side, op)))
        .showing(survey, side, op)
}

impl<'a> Walk<'a, '_> {
    fn regions(&mut self, mut cursors: [Cursor<'a>; 2]) -> Checked {
        let unread_before = self.unread;
        loop {
            let (mut stops, mut moved) = ([None; 2], false);
            for side in SIDES {
                let cursor = &mut cursors[side as usize];
                while let Some(op) = self.next(side, cursor)? {
                    if !self.transfer(op)? {
                        stops[side as usize] = Some(op);
                        break;
                    }
                    skip(cursor);
                    moved = true;
                }
            }
            match stops {
                _ if moved => {}
                [None, None] if self.unread == unread_before => return Ok(()),
                [None, None] => return self.nothing_unread(),
                [Some(host), Some(device)] if self.are_twins([host, device]) => {
                    self.enter([host, device])?;
                    cursors.iter_mut().for_each(skip);
                }
                _ => return Err(self.stuck(stops)),
            }
        }
    }

    /// Moves on to an op that talks, entering calls on the way.
    fn next(&mut self, side: Side, cursor: &mut Cursor<'a>) -> Checked<Option<At<OpId>>> {
        let module = self.survey.module(side);
        while let Some((frame, ops)) = cursor.last_mut() {
            let quiet = ops.iter().take_while(|&&op| !self.survey.talks(side, op)).count();
            self.terms.spend(quiet)?;
            *ops = &ops[quiet..];
            let Some(&item) = ops.first() else {
                cursor.pop();
                continue;
            };
            let op = At { frame: *frame, item };
            let Some(callee) = module[item].kind.callee().and_then(|name| module.function(name)) else {
                return Ok(Some(op));
            };
            skip(cursor);
            cursor.push((self.terms.call(op), &module[callee.body].ops));
        }
        Ok(None)
    }

    /// Does a send or a receive, unless the op is neither or must wait.
    fn transfer(&mut self, op: At<OpId>) -> Checked<bool> {
        let (side, depth) = (self.terms.side(op), self.path.len());
        match &self.terms.op(op).kind {
            OpKind::Send { key } => {
                let queue = self.queues.entry(key).or_insert(Queue { first_send: op, held: None });
                if queue.held.is_some() {
                    return Ok(false);
                }
                queue.held = Some((op, depth));
                self.unread += 1;
                let first = queue.first_send;
                if first != op && (self.terms.side(first) != side || self.carry_different_types(first, op)) {
                    let message = format!("{} is used for two kinds of message", quoted(key));
                    return Err(self.showing(Finding::wrong(message), [first, op]));
                }
            }
            OpKind::Recv { key } => {
                let Some((send, sent_at)) = self.queues.get_mut(&**key).and_then(|queue| queue.held.take()) else {
                    return Ok(false);
                };
                self.unread -= 1;
                self.deliver(key, send, op, sent_at == depth)?;
            }
            OpKind::While | OpKind::If | OpKind::Case | OpKind::ManualComputation(_) => return Ok(false),
            OpKind::Launch { .. } | OpKind::Join => {
                let message = format!("the {side} {} in the middle of a launch", doing(self.survey, side, op.item));
                return Err(self.showing(Finding::wrong(message), [op]));
            }
            _ => return Err(cannot_follow(self.survey, side, op.item)),
        }
        Ok(true)
    }

    fn message(&self, transfer: At<OpId>) -> (&'a Module, &'a [ValueId]) {
        let op = self.terms.op(transfer);
        (self.terms.module(transfer), if matches!(op.kind, OpKind::Send { .. }) { &op.operands } else { &op.results })
    }

    fn carry_different_types(&self, a: At<OpId>, b: At<OpId>) -> bool {
        types_differ(self.message(a), self.message(b))
    }

    fn deliver(&mut self, key: &str, send: At<OpId>, receive: At<OpId>, same_depth: bool) -> Checked {
        let (from, to) = (self.terms.side(send), self.terms.side(receive));
        let finding = if from == to {
            Finding::wrong(format!("the {from} both sends and receives {}", quoted(key)))
        } else if self.carry_different_types(send, receive) {
            let [found, expected] =
                [send, receive].map(|op| self.message(op)).map(|(module, values)| module.types(values));
            Finding::wrong(format!("the {from} sends {found:?} as {}, but the {to} expects {expected:?}", quoted(key)))
        } else if !same_depth {
            Finding::unproved(format!("{} is sent outside the loop or branch that receives it", quoted(key)))
        } else {
            self.terms.link(receive, send);
            return Ok(());
        };
        Err(self.showing(finding, [send, receive]))
    }

    fn nothing_unread(&self) -> Checked {
        let held = self.queues.iter().filter_map(|(&key, queue)| Some((key, queue.held?)));
        let Some((key, (send, _))) =
            held.filter(|(_, (_, depth))| *depth == self.path.len()).min_by_key(|(key, _)| *key)
        else {
            return Ok(());
        };
        let finding = match self.path.last() {
            None => Finding::wrong(format!("a message of {} is left unread", quoted(key))),
            Some(_) => {
                Finding::unproved(format!("{} is not received in the twin of the region that sends it", quoted(key)))
            }
        };
        Err(with_counterpart(self.survey, self.showing(finding, [send]), self.terms.side(send), send.item))
    }

    fn are_twins(&self, [host, device]: Twins) -> bool {
        let (a, b) = (self.terms.op(host), self.terms.op(device));
        match (&a.kind, &b.kind) {
            (OpKind::ManualComputation(_), OpKind::ManualComputation(_)) => self.terms.same_shards(host, device),
            (kind, other) => kind.is_control_flow() && kind == other && a.regions.len() == b.regions.len(),
        }
    }

    fn enter(&mut self, twins: Twins) -> Checked {
        self.terms.pair(twins);
        self.twins.push(twins);
        for index in 0..self.terms.op(twins[0]).regions.len() {
            self.path.push((twins, index));
            let cursors =
                twins.map(|op| smallvec![(op.frame, &self.terms.module(op)[self.terms.op(op).regions[index]].ops[..])]);
            self.regions(cursors)?;
            self.path.pop();
        }
        // Inside a loop, a predicate may depend on a message that the walk has not reached.
        if self.path.is_empty() { self.same_paths() } else { Ok(()) }
    }

    fn same_paths(&mut self) -> Checked {
        equality::prove(self.survey, self.terms, &mut self.proved, &std::mem::take(&mut self.twins))
    }

    /// Neither half can go on. `None` is the end of a half's region.
    fn stuck(&self, stops: [Option<At<OpId>>; 2]) -> Box<Finding> {
        let is_final =
            |stop: Option<At<OpId>>| stop.map_or(self.path.is_empty(), |op| self.terms.op(op).regions.is_empty());
        let [host, device] = SIDES.map(|side| match stops[side as usize] {
            Some(op) => waiting(self.survey, side, op.item),
            None if !self.path.is_empty() => "has reached the end of the region".into(),
            None => finished(side).into(),
        });
        let finding = if stops.into_iter().all(is_final) {
            Finding::wrong(format!("the halves hang: the device {device}, while the host {host}"))
        } else {
            Finding::unproved(format!("the paths differ: the device {device}, while the host {host}"))
        };
        let finding = self.showing(finding, stops.into_iter().rev().flatten());
        match stops {
            [Some(op), None] | [None, Some(op)] => with_counterpart(self.survey, finding, self.terms.side(op), op.item),
            _ => finding,
        }
    }

    fn showing(&self, finding: Box<Finding>, ops: impl IntoIterator<Item = At<OpId>>) -> Box<Finding> {
        ops.into_iter().fold(finding, |finding, op| finding.showing(self.survey, self.terms.side(op), op.item))
    }
}

fn skip(cursor: &mut Cursor) {
    if let Some((_, ops)) = cursor.last_mut() {
        *ops = &ops[1..];
    }
}

/// Why a side cannot get past an op.
pub fn waiting(survey: &Survey, side: Side, op: OpId) -> String {
    match &survey.module(side)[op].kind {
        OpKind::Send { key } => format!("waits for room to send {} again", quoted(key)),
        OpKind::Recv { key } => format!("waits to receive {}", quoted(key)),
        OpKind::Join => finished(side).into(),
        _ => doing(survey, side, op),
    }
}

pub fn finished(side: Side) -> &'static str {
    match side {
        Side::Host => "waits at the join",
        Side::Device => "has finished",
    }
}
