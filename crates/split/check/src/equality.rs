//! Proves that twins have equal predicates, by working back from them to what both halves have in common.
//!
//! A goal is a pair of terms that must be equal in every trip. Each rule replaces a goal with goals about what was
//! computed earlier: operands, a branch's results, or a loop's state one trip before. So a goal that comes up again may
//! be assumed, which is the induction. Only what a predicate depends on is ever looked at.

use rustc_hash::FxHashSet;
use tandem_ir::{Attribute, ElementType, Exactness, Literal, Op, OpId, OpKind, Side, Symbol, ValueId};

use crate::findings::{Finding, quoted};
use crate::pairing::{Twins, may_be_equal};
use crate::terms::{At, Term, Terms, cuts};
use crate::{Checked, survey::Survey};

const CONDITION: usize = 0;
const BODY: usize = 1;

pub type Goals = FxHashSet<[Term; 2]>;

struct Prover<'a, 't> {
    terms: &'t mut Terms<'a>,
    assumed: &'t mut Goals,
    goals: Vec<[Term; 2]>,
}

/// Why two terms could not be shown equal.
#[derive(Clone, Copy)]
enum Gap {
    Different,
    Inexact,
    Division,
}

/// `proved` holds the goals of earlier calls, and gains those of this one.
pub fn prove(survey: &Survey, terms: &mut Terms, proved: &mut Goals, all: &[Twins]) -> Checked {
    let mut prover = Prover { terms, assumed: proved, goals: Vec::new() };
    for &twins in all {
        prover.same_path(twins)?;
        while let Some(goal) = prover.goals.pop() {
            if let Some(gap) = prover.reduce(goal)? {
                return Err(prover.finding(survey, twins, goal, gap));
            }
        }
    }
    Ok(())
}

impl Prover<'_, '_> {
    fn require(&mut self, goal: [Term; 2]) {
        if goal[0] != goal[1] && self.assumed.insert(goal) {
            self.goals.push(goal);
        }
    }

    fn equal(&mut self, a: At<ValueId>, b: At<ValueId>) -> Checked {
        let goal = [self.terms.resolve(a)?, self.terms.resolve(b)?];
        self.require(goal);
        Ok(())
    }

    fn same_path(&mut self, [a, b]: Twins) -> Checked {
        match self.terms.op(a).kind {
            OpKind::While => self.equal(self.terms.yielded(a, CONDITION, 0), self.terms.yielded(b, CONDITION, 0)),
            OpKind::If | OpKind::Case => self.equal(self.terms.operand(a, 0), self.terms.operand(b, 0)),
            _ => Ok(()),
        }
    }

    /// Replaces a goal with earlier ones, or says why it cannot.
    fn reduce(&mut self, goal: [Term; 2]) -> Checked<Option<Gap>> {
        match goal {
            [Term::State(a, i), Term::State(b, j)] if a == b || self.terms.partner(a) == Some(b) => {
                self.equal(self.terms.operand(a, i), self.terms.operand(b, j))?;
                self.equal(self.terms.yielded(a, BODY, i), self.terms.yielded(b, BODY, j))?;
            }
            [Term::Shard(a, i), Term::Shard(b, j)] if self.cut_alike([(a, i), (b, j)], true) => {
                self.equal(self.terms.operand(a, i), self.terms.operand(b, j))?;
            }
            [Term::Result(a, i), Term::Result(b, j)] if self.same_control_flow([(a, i), (b, j)]) => {
                self.same_path([a, b])?;
                if self.terms.op(a).kind == OpKind::While {
                    self.require([Term::State(a, i), Term::State(b, j)]);
                } else {
                    for region in 0..self.terms.op(a).regions.len() {
                        self.equal(self.terms.yielded(a, region, i), self.terms.yielded(b, region, j))?;
                    }
                }
            }
            _ if self.open(goal, 0)? || self.open(goal, 1)? => {}
            [Term::Result(a, i), Term::Result(b, j)] if i == j => return self.same_computation(a, b, i),
            _ => return Ok(Some(Gap::Different)),
        }
        Ok(None)
    }

    fn same_control_flow(&mut self, results @ [(a, _), (b, _)]: [(At<OpId>, usize); 2]) -> bool {
        let (x, y) = (self.terms.op(a), self.terms.op(b));
        match (&x.kind, &y.kind) {
            (OpKind::If, OpKind::If) | (OpKind::Case, OpKind::Case) => x.regions.len() == y.regions.len(),
            (OpKind::While, OpKind::While) => a == b || self.count_together(a, b),
            _ => self.cut_alike(results, false),
        }
    }

    /// Lets one trip number serve two loops. That is only a renaming, unless one of them is inside the other.
    fn count_together(&mut self, a: At<OpId>, b: At<OpId>) -> bool {
        let terms = &mut *self.terms;
        let is_free = |op, other| terms.partner(op).is_none() && terms.outwards(op).all(|around| around != other);
        if is_free(a, b) && is_free(b, a) {
            terms.pair([a, b]);
        }
        terms.partner(a) == Some(b)
    }

    /// Whether two operands, or two results, of manual computations are divided into the same shards.
    fn cut_alike(&self, ports @ [(a, _), (b, _)]: [(At<OpId>, usize); 2], are_operands: bool) -> bool {
        let [of_a, of_b] = ports.map(|(op, index)| match &self.terms.op(op).kind {
            OpKind::ManualComputation(manual) if are_operands => Some(cuts(manual, &manual.in_shardings[index])),
            OpKind::ManualComputation(manual) => Some(cuts(manual, &manual.out_shardings[index])),
            _ => None,
        });
        of_a == of_b && self.terms.same_shards(a, b)
    }

    /// Shows that one of the terms equals the other whichever branch runs, or in whichever trip.
    fn open(&mut self, goal: [Term; 2], which: usize) -> Checked<bool> {
        let (Term::Result(op, index) | Term::State(op, index)) = goal[which] else { return Ok(false) };
        let Op { kind, regions, .. } = self.terms.op(op);
        let candidates = match kind {
            OpKind::If | OpKind::Case => {
                (0..regions.len()).map(|region| self.terms.yielded(op, region, index)).collect()
            }
            OpKind::While if !self.varies_with(goal[1 - which], op) => {
                // The goals below hold for any trip of this loop, so no other may come to share its trip number.
                if self.terms.partner(op).is_none() {
                    self.terms.pair([op, op]);
                }
                vec![self.terms.operand(op, index), self.terms.yielded(op, BODY, index)]
            }
            _ => return Ok(false),
        };
        for candidate in candidates {
            let mut goal = goal;
            goal[which] = self.terms.resolve(candidate)?;
            self.require(goal);
        }
        Ok(true)
    }

    /// Whether a term is made inside a loop or its twin.
    fn varies_with(&self, term: Term, repeated: At<OpId>) -> bool {
        let is_outside_maker = matches!(term, Term::Result(..));
        let around = self.terms.maker(term).into_iter().flat_map(|op| self.terms.outwards(op));
        around.skip(usize::from(is_outside_maker)).any(|op| op == repeated || self.terms.partner(op) == Some(repeated))
    }

    fn same_computation(&mut self, a: At<OpId>, b: At<OpId>, index: usize) -> Checked<Option<Gap>> {
        let (x, y) = (self.terms.op(a), self.terms.op(b));
        let types = [(a, x), (b, y)].map(|(at, op)| self.terms.module(at).ty(op.results[index]));
        let same_kind = match (&x.kind, &y.kind) {
            (OpKind::Constant(p), OpKind::Constant(q)) => same_elements(p, q),
            (OpKind::Opaque(p), OpKind::Opaque(q)) => {
                (&p.name, &p.properties) == (&q.name, &q.properties) && settings(x).eq(settings(y))
            }
            (p, q) => p == q,
        };
        let same_arity = (x.operands.len(), x.results.len()) == (y.operands.len(), y.results.len());
        if !same_kind || !same_arity || !may_be_equal(types[0], types[1]) {
            return Ok(Some(Gap::Different));
        }
        for op in [a, b] {
            let traits = self.terms.module(op).traits(op.item);
            if traits.exactness == Exactness::Inexact || traits.has_effect || !self.terms.op(op).regions.is_empty() {
                return Ok(Some(Gap::Inexact));
            }
            if traits.exactness == Exactness::Division && !self.has_safe_divisor(op)? {
                return Ok(Some(Gap::Division));
            }
        }
        (0..x.operands.len())
            .try_for_each(|index| self.equal(self.terms.operand(a, index), self.terms.operand(b, index)))?;
        Ok(None)
    }

    fn has_safe_divisor(&mut self, division: At<OpId>) -> Checked<bool> {
        let mut next = self.terms.op(division).operands.get(1).map(|&divisor| division.beside(divisor));
        while let Some(Term::Result(op, _)) = next.map(|value| self.terms.resolve(value)).transpose()? {
            match &self.terms.op(op).kind {
                OpKind::BroadcastInDim { .. } | OpKind::Reshape => next = Some(self.terms.operand(op, 0)),
                OpKind::Constant(literal) if literal.data.element().is_integer() => {
                    return Ok((0..literal.data.len()).all(|index| !matches!(literal.data.integer(index), 0 | -1)));
                }
                _ => break,
            }
        }
        Ok(false)
    }

    fn finding(&self, survey: &Survey, [host, device]: Twins, goal: [Term; 2], gap: Gap) -> Box<Finding> {
        let key = survey.first_key(Side::Device, device.item).unwrap_or_default();
        let what = match self.terms.op(device).kind {
            OpKind::While => format!("the loops around {} may make different numbers of trips", quoted(&key)),
            _ => format!("the halves may take different branches around {}", quoted(&key)),
        };
        let (why, label) = match gap {
            Gap::Different => ("their predicates are not the same computation of common values", "with this"),
            Gap::Inexact => (
                "each half works out the predicate for itself, with floats or another op on which two machines may disagree",
                "with this inexact op",
            ),
            Gap::Division => {
                ("each half works out the predicate with a divisor that may be 0 or -1", "with this division")
            }
        };
        let mut finding = Finding::unproved(format!("{what}: {why}"));
        for (side, twin) in [(Side::Device, device), (Side::Host, host)] {
            finding = finding.showing(survey, side, twin.item);
            if let Some(op) = self.terms.maker(goal[side as usize]).filter(|&op| op != twin) {
                finding = finding.at(self.terms.module(op), op.item, format!("the {side} decides {label}"));
            }
        }
        finding
    }
}

/// The attributes of an opaque op that may bear on its results. By TensorFlow's custom, the others place it.
fn settings(op: &Op) -> impl Iterator<Item = &(Symbol, Attribute)> {
    op.attributes.entries().iter().filter(|(name, _)| !name.starts_with('_') && &**name != "device")
}

fn same_elements(a: &Literal, b: &Literal) -> bool {
    let (short, long) = if a.is_splat() { (a, b) } else { (b, a) };
    let repeats = || long.data.bytes().chunks(short.data.bytes().len()).all(|element| element == short.data.bytes());
    a.ty == b.ty && (a.data == b.data || (short.is_splat() && short.data.element() != ElementType::String && repeats()))
}
