//! Random elementwise ops and data movement.

use rand::seq::SliceRandom;
use tandem_ir::op::{Binary, Direction, Unary};
use tandem_ir::{ElementClass, ElementType, OpKind, Shape, Type, ValueId};

use crate::generator::{Generator, Item, is_inexact, limit};

impl Generator<'_> {
    pub fn elementwise(&mut self, x: Item) {
        let (value, bound) = match self.below(12) {
            0..5 => self.binary(x),
            5 | 6 => self.unary(x),
            7 if !x.element.is_complex() => {
                let (other, direction) = (self.like(x.element, &x.dims), self.one_of(Direction::ALL));
                (self.builder.compare(direction, x.value, other.value), 1.0)
            }
            8 => {
                let dims = if self.chance(0.3) { &[] } else { &x.dims[..] };
                let (pred, other) = (self.like(ElementType::Bool, dims), self.like(x.element, &x.dims));
                (self.builder.select(pred.value, x.value, other.value), x.bound.max(other.bound))
            }
            9 if x.element.is_integer() => {
                let twins =
                    ElementType::ALL.iter().filter(|other| other.is_integer() && other.bits() == x.element.bits());
                let ty = Type::tensor(self.one_of(&twins.copied().collect::<Vec<_>>()), &x.dims);
                (self.builder.value(OpKind::BitcastConvert, &[x.value], ty), 0.0)
            }
            9 | 10 if matches!(x.element, ElementType::F32 | ElementType::F64) => self.rounded_function(x),
            _ => {
                let element = self.element();
                let converted = self.converted(&x, element);
                (converted.value, converted.bound)
            }
        };
        self.keep(value, bound);
    }

    fn unary(&mut self, x: Item) -> (ValueId, f64) {
        use Unary::*;
        let op = self.one_of(match x.element.class() {
            ElementClass::Float => &[Abs, Negate, Sign, Floor, Ceil, RoundNearestEven, IsFinite][..],
            ElementClass::Complex => &[Negate, Real, Imag, Conj],
            ElementClass::Signed => &[Abs, Negate, Sign, Not, Popcnt, CountLeadingZeros],
            ElementClass::Unsigned => &[Negate, Not, Popcnt, CountLeadingZeros],
            _ => &[Not],
        });
        (self.builder.unary(op, x.value), x.bound.max(1.0))
    }

    /// Four times these functions, of the whole numbers up to 3, is far from any tie.
    fn rounded_function(&mut self, x: Item) -> (ValueId, f64) {
        let op = self.one_of(&[Unary::Exponential, Unary::Tanh, Unary::Sine, Unary::Cosine, Unary::Logistic]);
        let x = self.clamped(&x, 3.0).value;
        let (y, four) = (self.builder.unary(op, x), self.builder.splat_like(x, 4.0));
        let scaled = self.builder.binary(Binary::Multiply, y, four);
        (self.builder.unary(Unary::RoundNearestEven, scaled), 81.0)
    }

    fn binary(&mut self, x: Item) -> (ValueId, f64) {
        use Binary::*;
        let op = self.one_of(match x.element.class() {
            ElementClass::Float => &[Add, Add, Subtract, Multiply, Multiply, Maximum, Minimum][..],
            ElementClass::Complex => &[Add, Subtract, Multiply],
            ElementClass::Bool => &[And, Or, Xor],
            _ if self.depth.is_multiple_of(2) => {
                &[Add, Subtract, Multiply, Xor, Maximum, Minimum, Remainder, ShiftLeft]
            }
            _ => &[Add, Subtract, And, Or, Xor, Divide, Remainder, ShiftRightLogical, ShiftRightArithmetic],
        });
        let most = if op == Multiply { (limit(x.element) / 2.0).sqrt() } else { limit(x.element) / 2.0 };
        let (a, b) = (self.clamped(&x, most), self.bounded(x.element, &x.dims, most));
        let bound = match op {
            _ if !is_inexact(x.element) => 0.0,
            Multiply => 2.0 * a.bound * b.bound,
            Maximum | Minimum => a.bound.max(b.bound),
            _ => a.bound + b.bound,
        };
        let (a, b) = if self.chance(0.5) { (a, b) } else { (b, a) };
        (self.builder.binary(op, a.value, b.value), bound)
    }

    pub fn permutation(&mut self, rank: usize) -> Shape {
        let mut axes: Shape = (0..rank).collect();
        axes.shuffle(&mut self.random);
        axes
    }

    pub fn some_axes(&mut self, rank: usize) -> Shape {
        (0..rank).filter(|_| self.chance(0.6)).collect()
    }

    /// Sizes within `dims`, often 1 or whole.
    pub fn part_of(&mut self, dims: &[usize]) -> Shape {
        let part = |&size: &usize| {
            let some = 1 + self.below(size);
            self.one_of(&[1, size, size, some]).min(size)
        };
        dims.iter().map(part).collect()
    }

    /// Start indices, which may lie outside.
    fn starts(&mut self, rank: usize) -> Vec<ValueId> {
        let element =
            self.one_of(&[ElementType::I32, ElementType::I32, ElementType::I32, ElementType::I64, ElementType::U32]);
        (0..rank).map(|_| self.like(element, &[]).value).collect()
    }

    /// `x` with a part of it replaced.
    pub fn updated(&mut self, x: &Item, bound: f64) -> Item {
        let sizes = self.part_of(&x.dims);
        let update = self.bounded(x.element, &sizes, bound);
        let operands = [vec![x.value, update.value], self.starts(sizes.len())].concat();
        let value = self.builder.value(OpKind::DynamicUpdateSlice, &operands, self.builder.ty(x.value));
        self.keep(value, x.bound.max(update.bound))
    }

    pub fn movement(&mut self, x: Item) {
        let (rank, mut bound) = (x.dims.len(), x.bound.max(1.0));
        let value = match self.below(12) {
            0 | 1 => {
                let permutation = self.permutation(rank);
                self.builder.transpose(x.value, &permutation)
            }
            2 => {
                let dimensions = self.some_axes(rank)[..].into();
                self.builder.value(OpKind::Reverse { dimensions }, &[x.value], self.builder.ty(x.value))
            }
            3 | 4 => {
                let dims = self.part_of(&x.dims);
                self.fitted(x.value, &dims)
            }
            5 | 6 => {
                let sizes = self.part_of(&x.dims);
                let operands = [vec![x.value], self.starts(rank)].concat();
                self.builder.value(
                    OpKind::DynamicSlice { sizes: sizes[..].into() },
                    &operands,
                    Type::tensor(x.element, &sizes),
                )
            }
            7 | 8 => self.updated(&x, f64::INFINITY).value,
            9 if rank > 0 && x.dims.iter().product::<usize>() <= self.largest => {
                let (axis, mut dims) = (self.below(rank), x.dims.clone());
                dims[axis] = self.part_of(&x.dims)[axis];
                let other = self.like(x.element, &dims);
                bound = bound.max(other.bound);
                let parts = self.one_of(&[&[x.value, other.value][..], &[other.value, x.value, other.value]]).to_vec();
                self.builder.concatenate(&parts, axis)
            }
            10 if rank > 0 => {
                let axis = self.below(rank);
                let is_exact = x.element != ElementType::Bool && x.dims[axis] as f64 <= limit(x.element);
                bound = x.dims[axis] as f64;
                self.builder.iota(if is_exact { x.element } else { ElementType::I32 }, &x.dims, axis)
            }
            _ => {
                let dims = self.dims();
                self.like(x.element, &dims).value
            }
        };
        if self.scope.iter().all(|item| item.value != value) {
            self.keep(value, bound);
        }
    }
}
