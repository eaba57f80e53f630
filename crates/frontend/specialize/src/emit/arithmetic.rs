//! Elementwise ops and reductions, with NumPy's broadcasting and Rust's operators.

use std::ops::{Add, BitAnd, BitOr, Div, Mul, Neg, Not, Rem, Sub};

use tandem_ir::op::{Binary, CompareType, Direction, Unary};
use tandem_ir::{ElementType, OpKind, RegionId, Shape, Tensor, Type};

use super::{Emitter, Val};

/// A tensor, or a number that takes the element type of the tensor beside it.
pub(crate) trait Operand<'e> {
    fn beside(self, other: Val<'e>) -> Val<'e>;
}

impl<'e> Operand<'e> for Val<'e> {
    fn beside(self, _: Val<'e>) -> Val<'e> {
        self
    }
}

impl<'e> Operand<'e> for f64 {
    fn beside(self, other: Val<'e>) -> Val<'e> {
        other.scalar(self)
    }
}

macro_rules! unary_methods {
    ($($name:ident $op:ident),*) => {$(
        pub fn $name(self) -> Self {
            self.unary(Unary::$op)
        }
    )*};
}

macro_rules! methods {
    ($method:ident, $family:ident: $($name:ident $op:ident),*) => {$(
        pub fn $name(self, other: impl Operand<'e>) -> Self {
            self.$method($family::$op, other.beside(self))
        }
    )*};
}

macro_rules! operators {
    ($($operator:ident $method:ident $op:ident),*) => {$(
        impl<'e, T: Operand<'e>> $operator<T> for Val<'e> {
            type Output = Self;

            fn $method(self, other: T) -> Self {
                self.binary(Binary::$op, other.beside(self))
            }
        }

        impl<'e> $operator<Val<'e>> for f64 {
            type Output = Val<'e>;

            fn $method(self, other: Val<'e>) -> Val<'e> {
                other.scalar(self).binary(Binary::$op, other)
            }
        }
    )*};
}

operators!(Add add Add, Sub sub Subtract, Mul mul Multiply, Div div Divide, Rem rem Remainder);
operators!(BitAnd bitand And, BitOr bitor Or);

impl Neg for Val<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        self.unary(Unary::Negate)
    }
}

impl Not for Val<'_> {
    type Output = Self;

    fn not(self) -> Self {
        self.unary(Unary::Not)
    }
}

impl Emitter {
    /// The shape that all of these broadcast to.
    pub fn common_dims(&self, shapes: &[&[usize]]) -> Shape {
        let rank = shapes.iter().map(|dims| dims.len()).max().unwrap_or(0);
        let mut common = Shape::from_elem(1, rank);
        for dims in shapes {
            for (slot, &size) in common[rank - dims.len()..].iter_mut().zip(*dims) {
                if *slot == 1 {
                    *slot = size;
                } else if size != 1 && size != *slot {
                    self.fail(tandem_ir::Diagnostic::invalid(format!("the shapes {shapes:?} do not broadcast")));
                }
            }
        }
        common
    }

    /// A region that combines two scalars.
    pub fn combiner<'e>(&'e self, element: ElementType, combine: impl FnOnce(Val<'e>, Val<'e>) -> Val<'e>) -> RegionId {
        self.region(&vec![Type::tensor(element, &[]); 2], |pair| vec![combine(pair[0], pair[1])])
    }

    /// The scalar that `op` leaves other values unchanged with.
    pub fn identity(&self, op: Binary, element: ElementType) -> Val<'_> {
        match op {
            Binary::Multiply | Binary::And => self.splat(element, &[], 1.0),
            Binary::Maximum => self.extreme(element, -1.0),
            Binary::Minimum => self.extreme(element, 1.0),
            _ => self.zeros(element, &[]),
        }
    }

    /// The highest value if `sign` is positive, or else the lowest; infinite for floats.
    fn extreme(&self, element: ElementType, sign: f64) -> Val<'_> {
        if !element.is_integer() {
            let lowest = if element == ElementType::Bool { 0.0 } else { f64::NEG_INFINITY };
            return self.splat(element, &[], if sign > 0.0 { f64::INFINITY } else { lowest });
        }
        let signed = element.class() == tandem_ir::ElementClass::Signed;
        let highest = (1i128 << (element.bits() - u32::from(signed))) - 1;
        let value = if sign > 0.0 { highest } else { i128::from(signed) * !highest };
        self.constant(Tensor::from_raw(element, &[], &value.to_le_bytes()[..element.size()]))
    }
}

impl<'e> Val<'e> {
    unary_methods!(abs Abs, exp Exponential, expm1 ExponentialMinusOne, log Log, log1p LogPlusOne, sqrt Sqrt);
    unary_methods!(rsqrt Rsqrt, floor Floor, ceil Ceil, sign Sign, sigmoid Logistic, round RoundNearestEven);
    methods!(binary, Binary: max Maximum, min Minimum, pow Power);
    methods!(compare, Direction: eq Eq, ne Ne, lt Lt, le Le, gt Gt, ge Ge);

    pub fn square(self) -> Self {
        self * self
    }

    pub fn conj(self) -> Self {
        if self.element().is_complex() { self.unary(Unary::Conj) } else { self }
    }

    pub fn unary(self, op: Unary) -> Self {
        let element = match op {
            Unary::IsFinite | Unary::IsInf => ElementType::Bool,
            Unary::Abs | Unary::Real | Unary::Imag => self.element().real(),
            _ => self.element(),
        };
        self.out.value(OpKind::Unary(op), &[self], element, &self.dims())
    }

    pub fn binary(self, op: Binary, other: Self) -> Self {
        let element = match (op, self.element()) {
            (Binary::Complex, ElementType::F32) => ElementType::C64,
            (Binary::Complex, _) => ElementType::C128,
            (_, element) => element,
        };
        self.elementwise(OpKind::Binary(op), &[self, other], element)
    }

    pub fn compare(self, direction: Direction, other: Self) -> Self {
        self.elementwise(OpKind::Compare(direction, CompareType::Unstated), &[self, other], ElementType::Bool)
    }

    pub fn select(self, on_true: Self, on_false: impl Operand<'e>) -> Self {
        self.elementwise(OpKind::Select, &[self, on_true, on_false.beside(on_true)], on_true.element())
    }

    /// Zero where `condition` holds, whatever this is there.
    pub fn zero_where(self, condition: Self) -> Self {
        condition.select(self.scalar(0.0), self)
    }

    fn elementwise(self, kind: OpKind, operands: &[Self], element: ElementType) -> Self {
        let shapes: Vec<_> = operands.iter().map(|operand| operand.dims()).collect();
        let dims = self.out.common_dims(&shapes.iter().map(Shape::as_slice).collect::<Vec<_>>());
        let operands: Vec<_> = operands.iter().map(|operand| operand.broadcast_to(&dims)).collect();
        self.out.value(kind, &operands, element, &dims)
    }

    pub fn cast(self, element: ElementType) -> Self {
        if self.element() == element {
            return self;
        }
        self.out.value(OpKind::Convert, &[self], element, &self.dims())
    }

    /// Narrow floats as `f32`, for sums that would lose too much.
    pub fn widened(self) -> Self {
        if self.element().is_float() && self.element().bits() < 32 { self.cast(ElementType::F32) } else { self }
    }

    pub fn reduce(self, op: Binary, axes: &[usize]) -> Self {
        if axes.is_empty() {
            return self;
        }
        let x = if matches!(op, Binary::Add | Binary::Multiply) { self.widened() } else { self };
        let (out, element) = (self.out, x.element());
        let body = out.combiner(element, |a, b| a.binary(op, b));
        let ty = Type::tensor(element, &self.dims_without(axes));
        let kind = OpKind::Reduce { dimensions: axes.into() };
        out.op(kind, &[x, out.identity(op, element)], vec![ty], &[body])[0].cast(self.element())
    }

    pub fn dims_without(self, axes: &[usize]) -> Shape {
        self.dims().into_iter().enumerate().filter(|(axis, _)| !axes.contains(axis)).map(|(_, size)| size).collect()
    }

    /// The shape of a reduction that keeps its axes.
    pub fn dims_keeping(self, axes: &[usize]) -> Shape {
        self.dims().into_iter().enumerate().map(|(axis, size)| if axes.contains(&axis) { 1 } else { size }).collect()
    }

    pub fn reduce_keeping(self, op: Binary, axes: &[usize]) -> Self {
        self.reduce(op, axes).reshape(&self.dims_keeping(axes))
    }

    pub fn reduce_all(self, op: Binary) -> Self {
        self.reduce(op, &(0..self.rank()).collect::<Shape>())
    }

    pub fn sum(self, axes: &[usize]) -> Self {
        self.reduce(Binary::Add, axes)
    }
}
