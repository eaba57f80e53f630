//! Rewrites products to round their operands as the chip does. The product itself stays in f32, where a bf16 times a
//! bf16 is exact, so the ordinary kernels give the chip's numbers up to the order of the sum.

use rustc_hash::FxHashMap;
use tandem_ir::op::{Binary, Direction, Unary};
use tandem_ir::{Builder, Definition, ElementType, Location, Module, OpId, OpKind, RegionId, Side, ValueId};

use super::precision::{Parts, parts, stays_exact};
use crate::Chip;

/// Something made from one operand.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Piece {
    /// The nearest bf16.
    Upper,
    /// The nearest bf16 to what that leaves.
    Lower,
    /// The sum of the two.
    Both,
    /// `Upper`, or 0 where that is not finite, so that a `Lower` of 0 makes no NaN of it.
    FiniteUpper,
}

/// A region that is being rewritten.
struct Scope {
    repeats: bool,
    ops: Vec<OpId>,
    pieces: FxHashMap<(ValueId, Piece), ValueId>,
}

/// Given a product and what the chip makes of it, says what stands in its place, before the ops that follow it.
pub(super) type Visit<'a> = &'a mut dyn FnMut(&mut Module, OpId, ValueId) -> Vec<OpId>;

struct Rewriter<'a> {
    module: &'a mut Module,
    chip: &'a Chip,
    visit: Visit<'a>,
    /// Outermost first.
    scopes: Vec<Scope>,
    /// The scope that defines each value. What the program captures is in none.
    depths: FxHashMap<ValueId, usize>,
    /// Loop state that never changes, with its initial value.
    unchanging: FxHashMap<ValueId, ValueId>,
    location: Location,
}

pub(crate) fn round_products(module: &mut Module, region: RegionId, chip: &Chip) {
    rewrite(module, region, chip, &mut |module, product, rounded| {
        let (last, result) = (module.producer(rounded).expect("an op made it"), module[product].results[0]);
        module.set_results(last, &[result]);
        Vec::new()
    });
}

pub(super) fn rewrite(module: &mut Module, region: RegionId, chip: &Chip, visit: Visit) {
    let (scopes, depths, unchanging, location) = Default::default();
    Rewriter { module, chip, visit, scopes, depths, unchanging, location }.region(region, false, None);
}

impl Rewriter<'_> {
    fn region(&mut self, region: RegionId, repeats: bool, mark: Option<Side>) {
        let depth = self.scopes.len();
        self.scopes.push(Scope { repeats, ops: Vec::new(), pieces: FxHashMap::default() });
        self.depths.extend(self.module[region].arguments.iter().map(|&argument| (argument, depth)));
        for id in self.module[region].ops.clone() {
            let op = &self.module[id];
            let (mark, is_loop) = (op.mark.or(mark), op.kind == OpKind::While);
            self.depths.extend(op.results.iter().map(|&result| (result, depth)));
            if is_loop {
                let body = &self.module[op.regions[1]];
                let state = body.arguments.iter().zip(&body.results).zip(&op.operands);
                self.unchanging
                    .extend(state.filter(|((old, new), _)| old == new).map(|((&it, _), &initial)| (it, initial)));
            }
            if op.kind.is_control_flow() {
                op.regions.clone().into_iter().for_each(|inner| self.region(inner, is_loop, mark));
            }
            // A program that is not split still holds the work that its marks give to the host.
            let rounded = if mark == Some(Side::Host) { None } else { self.product(id) };
            let ops = rounded.map_or(vec![id], |rounded| (self.visit)(self.module, id, rounded));
            self.scopes[depth].ops.extend(ops);
        }
        self.module[region].ops = self.scopes.pop().expect("it was pushed above").ops;
    }

    /// The result as the chip computes it, unless that is what the op gives anyway.
    fn product(&mut self, id: OpId) -> Option<ValueId> {
        let (parts, op) = (parts(self.module, id)?, &self.module[id]);
        let (lhs, rhs) = (op.operands[0], op.operands[1]);
        let is_ranked = op.operands.iter().chain(&op.results).all(|&value| self.module.ty(value).dims().is_some());
        if !is_ranked || stays_exact(self.module, id, self.chip) {
            return None;
        }
        self.location = op.location;
        if parts == [Parts::Two; 2] {
            // upper * (upper + lower) + lower * upper: three passes in two products.
            let first = [self.piece(lhs, Piece::Upper), self.piece(rhs, Piece::Both)];
            let second = [self.piece(lhs, Piece::Lower), self.piece(rhs, Piece::FiniteUpper)];
            let [first, second] = [first, second].map(|operands| self.copy(self.scopes.len() - 1, id, &operands));
            return Some(self.build(self.scopes.len() - 1, |builder| builder.binary(Binary::Add, first, second)));
        }
        let operands = [(lhs, parts[0]), (rhs, parts[1])].map(|(operand, parts)| match parts {
            Parts::One => self.piece(operand, Piece::Upper),
            Parts::Two => self.piece(operand, Piece::Both),
            Parts::Narrow | Parts::All => operand,
        });
        (operands != [lhs, rhs]).then(|| self.copy(self.scopes.len() - 1, id, &operands))
    }

    fn piece(&mut self, mut value: ValueId, piece: Piece) -> ValueId {
        while let Some(&initial) =
            self.unchanging.get(&value).filter(|&&it| self.module.ty(it) == self.module.ty(value))
        {
            value = initial;
        }
        if let Some(&known) = self.scopes.iter().find_map(|scope| scope.pieces.get(&(value, piece))) {
            return known;
        }
        let (depth, made) = match self.view(value) {
            // Rounding what is behind a view shares the work with its other readers, and keeps the view foldable.
            Some((view, viewed)) => {
                let (rounded, depth) = (self.piece(viewed, piece), self.scopes.len() - 1);
                (depth, if rounded == viewed { value } else { self.copy(depth, view, &[rounded]) })
            }
            None if matches!(piece, Piece::Upper | Piece::Both) && self.is_widened_bf16(value) => return value,
            None => {
                let depth = self.outside_loops(value);
                (depth, self.compute(depth, value, piece))
            }
        };
        self.scopes[depth].pieces.insert((value, piece), made);
        made
    }

    /// The op and the operand of a view, unless it ends a long chain of them.
    fn view(&self, value: ValueId) -> Option<(OpId, ValueId)> {
        const LONGEST_CHAIN: usize = 4;
        let step = |value: ValueId| {
            let op = self.module.producer(value)?;
            let is_view = matches!(
                self.module[op].kind,
                OpKind::Transpose { .. } | OpKind::Reshape | OpKind::BroadcastInDim { .. }
            );
            is_view.then(|| (op, self.module[op].operands[0]))
        };
        let mut chain = std::iter::successors(step(value), |&(_, viewed)| step(viewed));
        step(value).filter(|_| chain.nth(LONGEST_CHAIN).is_none())
    }

    fn is_widened_bf16(&self, value: ValueId) -> bool {
        let Definition::Result(op, _) = self.module[value].definition else { return false };
        let fits = |it: ElementType| it == ElementType::BF16 || (it.bits() <= 8 && !it.is_float());
        self.module[op].kind == OpKind::Convert
            && self.module.ty(self.module[op].operands[0]).element().is_some_and(fits)
    }

    /// The scope in which to work on a value: just outside the loops that do not change it, and no further.
    fn outside_loops(&self, value: ValueId) -> usize {
        let (defined, innermost) = (self.depths.get(&value).copied().unwrap_or(0), self.scopes.len() - 1);
        (defined..innermost).find(|&depth| self.scopes[depth + 1].repeats).unwrap_or(innermost)
    }

    fn compute(&mut self, depth: usize, value: ValueId, piece: Piece) -> ValueId {
        self.build(depth, |builder| {
            if !builder.element(value).is_complex() {
                return real_piece(builder, value, piece);
            }
            let [real, imaginary] = [Unary::Real, Unary::Imag].map(|part| {
                let part = builder.unary(part, value);
                real_piece(builder, part, piece)
            });
            builder.binary(Binary::Complex, real, imaginary)
        })
    }

    /// An op like another, but on these first operands.
    fn copy(&mut self, depth: usize, like: OpId, operands: &[ValueId]) -> ValueId {
        let mut op = self.module[like].clone();
        op.operands[..operands.len()].copy_from_slice(operands);
        self.build(depth, |builder| builder.value(op.kind, &op.operands, builder.ty(op.results[0])))
    }

    fn build(&mut self, depth: usize, make: impl FnOnce(&mut Builder) -> ValueId) -> ValueId {
        let mut builder = Builder::new(self.module, self.location);
        let value = make(&mut builder);
        self.scopes[depth].ops.extend(builder.ops);
        value
    }
}

fn real_piece(builder: &mut Builder, x: ValueId, piece: Piece) -> ValueId {
    let upper = nearest_bf16(builder, x);
    let where_finite = |builder: &mut Builder, value| {
        let (is_finite, zero) = (builder.unary(Unary::IsFinite, upper), filled_like(builder, x, 0.0));
        builder.select(is_finite, value, zero)
    };
    match piece {
        Piece::Upper => upper,
        Piece::FiniteUpper => where_finite(builder, upper),
        Piece::Lower | Piece::Both => {
            let rest = builder.binary(Binary::Subtract, x, upper);
            let rest = nearest_bf16(builder, rest);
            let lower = where_finite(builder, rest);
            if piece == Piece::Both { builder.binary(Binary::Add, upper, lower) } else { lower }
        }
    }
}

/// Ties go to even, and subnormals become zero.
fn nearest_bf16(builder: &mut Builder, x: ValueId) -> ValueId {
    let rounded = builder.value(OpKind::ReducePrecision { exponent_bits: 8, mantissa_bits: 7 }, &[x], builder.ty(x));
    let (magnitude, smallest) = (builder.unary(Unary::Abs, x), filled_like(builder, x, f32::MIN_POSITIVE.into()));
    let (is_subnormal, zero) = (builder.compare(Direction::Lt, magnitude, smallest), filled_like(builder, x, 0.0));
    builder.select(is_subnormal, zero, rounded)
}

fn filled_like(builder: &mut Builder, like: ValueId, value: f64) -> ValueId {
    if builder.ty(like).static_dims().is_some() {
        return builder.splat_like(like, value);
    }
    // A constant cannot have a dynamic shape, but clamping between two equal scalars gives one.
    let bound = builder.splat(ElementType::F32, &[], value);
    let is_finite = builder.unary(Unary::IsFinite, like);
    let ones_and_zeros = builder.convert(is_finite, ElementType::F32);
    builder.value(OpKind::Clamp, &[bound, ones_and_zeros, bound], builder.ty(like))
}
