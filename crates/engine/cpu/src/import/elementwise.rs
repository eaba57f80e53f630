//! Elementwise ops, as primitives on working types.

use tandem_ir::op::{Binary, CompareType, Direction, Unary};
use tandem_ir::{ElementClass, ElementType, ElementType::*, Op, OpKind};
use tandem_kernels::elementwise::Primitive::{self, *};

use super::Importer;
use super::convert::words;
use crate::graph::NodeId;

fn unary_primitive(op: Unary) -> Option<Primitive> {
    use Unary as U;
    Some(match op {
        U::Abs => Abs,
        U::Acos => Acos,
        U::Acosh => Acosh,
        U::Asin => Asin,
        U::Asinh => Asinh,
        U::Atan => Atan,
        U::Atanh => Atanh,
        U::Cbrt => Cbrt,
        U::Ceil => Ceil,
        U::Cosh => Cosh,
        U::Cosine => Cos,
        U::CountLeadingZeros => CountLeadingZeros,
        U::Erf => Erf,
        U::ErfInv => ErfInv,
        U::Erfc => Erfc,
        U::Exponential => Exp,
        U::ExponentialMinusOne => Expm1,
        U::Floor => Floor,
        U::Lgamma => Lgamma,
        U::Log => Log,
        U::LogPlusOne => Log1p,
        U::Logistic => Logistic,
        U::Negate => Negate,
        U::Popcnt => Popcnt,
        U::RoundNearestAfz => RoundAway,
        U::RoundNearestEven => RoundEven,
        U::Sine => Sin,
        U::Sinh => Sinh,
        U::Sqrt => Sqrt,
        U::Tan => Tan,
        U::Tanh => Tanh,
        _ => return None,
    })
}

pub(super) fn binary_primitive(op: Binary, element: ElementType) -> Option<Primitive> {
    use Binary as B;
    Some(match op {
        B::Add | B::Maximum if element == Bool => Or,
        B::Multiply | B::Minimum if element == Bool => And,
        B::Add => Add,
        B::And => And,
        B::Atan2 => Atan2,
        B::Complex => Complex,
        B::Divide => Divide,
        B::Maximum => Maximum,
        B::Minimum => Minimum,
        B::Multiply => Multiply,
        B::NextAfter if matches!(element, F32 | F64) => NextAfter,
        B::Or => Or,
        B::Power => Power,
        B::Remainder => Remainder,
        B::ShiftLeft => ShiftLeft,
        B::ShiftRightArithmetic => ShiftRightArithmetic,
        B::ShiftRightLogical => ShiftRightLogical,
        B::Subtract => Subtract,
        B::Xor => Xor,
        _ => return None,
    })
}

impl Importer<'_> {
    /// Operands that are scalars are broadcast, and the op's own shape is looked at only for a constant.
    pub(super) fn elementwise(&mut self, op: &Op) -> Option<NodeId> {
        let ty = self.ty(*op.results.first()?);
        let x = |importer: &Self, at: usize| importer.values[op.operands[at]];
        let result = match op.kind {
            OpKind::Constant(ref literal) => {
                let data = self.graph.constant(&literal.data);
                self.graph.splat(data, ty.count)
            }
            OpKind::Unary(unary) => self.unary(unary, x(self, 0))?,
            OpKind::Binary(binary) => self.binary(binary, x(self, 0), x(self, 1))?,
            OpKind::Compare(direction, kind) => self.compare(direction, kind, x(self, 0), x(self, 1))?,
            OpKind::Select => self.graph.apply(Select, &self.nodes(&op.operands)),
            OpKind::Clamp => {
                let raised = self.binary(Binary::Maximum, x(self, 1), x(self, 0))?;
                let limit = self.widened(x(self, 2))?;
                self.binary(Binary::Minimum, raised, limit)?
            }
            OpKind::Convert => x(self, 0),
            OpKind::BitcastConvert => {
                let from = self.graph.element(x(self, 0));
                (from.bits() == ty.element.bits() && from.bits() >= 8)
                    .then(|| self.graph.bitcast(x(self, 0), ty.element))?
            }
            OpKind::ReducePrecision { exponent_bits, mantissa_bits } => {
                self.reduce_precision(x(self, 0), exponent_bits, mantissa_bits)?
            }
            _ => return None,
        };
        self.convert(result, ty.element)
    }

    /// Applies a primitive, if it has a function for these operands.
    fn primitive(&mut self, op: Primitive, arguments: &[NodeId]) -> Option<NodeId> {
        let element = self.graph.element(arguments[0]);
        op.function(element, element, self.graph.isa)?;
        Some(self.graph.apply(op, arguments))
    }

    /// A narrow integer's bits, taken as signed or as unsigned, in its working type.
    fn extended(&mut self, x: NodeId, signed: bool) -> Option<NodeId> {
        let element = match (self.graph.element(x), signed) {
            (I8 | U8, _) => [U8, I8][usize::from(signed)],
            (I16 | U16, _) => [U16, I16][usize::from(signed)],
            (other, _) => other,
        };
        let recast = self.graph.bitcast(x, element);
        self.widened(recast)
    }

    /// The result is in the working type.
    fn unary(&mut self, op: Unary, narrow: NodeId) -> Option<NodeId> {
        use Unary as U;
        let x = self.widened(narrow)?;
        let original = self.graph.element(narrow);
        let element = self.graph.element(x);
        let graph = &mut self.graph;
        Some(match (op, element.class()) {
            (U::Real, _) => self.parts(x).0,
            (U::Imag, _) => self.parts(x).1,
            (_, ElementClass::Complex) => self.complex_unary(op, x)?,
            (U::Conj, _) | (U::Abs, ElementClass::Unsigned) => x,
            (U::Square, _) => self.primitive(Multiply, &[x, x])?,
            (U::Not, _) => graph.with_bits(Xor, x, if element == Bool { 1 } else { !0 }),
            (U::Negate | U::Abs, ElementClass::Signed | ElementClass::Unsigned) => {
                let zero = graph.scalar(element, 0);
                let negated = graph.apply(Subtract, &[zero, x]);
                if op == U::Abs { graph.apply(Maximum, &[x, negated]) } else { negated }
            }
            (U::Sign, ElementClass::Signed | ElementClass::Float) => {
                let [zero, one, minus_one] = [0.0, 1.0, -1.0].map(|value| graph.number(element, value));
                let positive = graph.apply(Less, &[zero, x]);
                let negative = graph.apply(Less, &[x, zero]);
                let otherwise = graph.apply(Select, &[negative, minus_one, x]);
                graph.apply(Select, &[positive, one, otherwise])
            }
            (U::Popcnt | U::CountLeadingZeros, _) => {
                let bits = self.extended(narrow, false)?;
                let count = self.primitive(unary_primitive(op)?, &[bits])?;
                let added = if op == U::Popcnt { 0 } else { element.bits() - original.bits() };
                self.graph.with_bits(Subtract, count, added.into())
            }
            (U::Rsqrt, ElementClass::Float) => {
                let one = graph.number(element, 1.0);
                let root = graph.apply(Sqrt, &[x]);
                graph.apply(Divide, &[one, root])
            }
            (U::IsFinite | U::IsInf, ElementClass::Float) => {
                let size = graph.apply(Abs, &[x]);
                graph.with_number(if op == U::IsInf { Equal } else { Less }, size, f64::INFINITY)
            }
            (U::IsPosInf, ElementClass::Float) => graph.with_number(Equal, x, f64::INFINITY),
            (U::IsNegInf, ElementClass::Float) => graph.with_number(Equal, x, f64::NEG_INFINITY),
            _ => self.primitive(unary_primitive(op)?, &[x])?,
        })
    }

    /// The result is in the working type.
    pub(super) fn binary(&mut self, op: Binary, a: NodeId, b: NodeId) -> Option<NodeId> {
        let element = self.graph.element(a);
        let arguments = match op {
            _ if element.is_complex() => return self.complex_binary(op, a, b),
            Binary::Power if element.is_integer() => return self.integer_power(a, b),
            Binary::MulHi if element.size() == 4 => {
                let double = if element == I32 { I64 } else { U64 };
                let factors = [self.convert(a, double)?, self.convert(b, double)?];
                let product = self.graph.apply(Multiply, &factors);
                return Some(self.graph.with_bits(ShiftRightLogical, product, 32));
            }
            Binary::ShiftRightLogical | Binary::ShiftRightArithmetic => {
                let signed = op == Binary::ShiftRightArithmetic;
                [self.extended(a, signed)?, self.extended(b, signed)?]
            }
            _ => [self.widened(a)?, self.widened(b)?],
        };
        self.primitive(binary_primitive(op, element)?, &arguments)
    }

    /// By a constant that is not negative.
    fn integer_power(&mut self, base: NodeId, exponent: NodeId) -> Option<NodeId> {
        let exponent = i8::try_from(self.graph.known_bits(exponent)?).ok()?;
        let mut square = self.widened(base)?;
        let one = self.graph.scalar(self.graph.element(square), 1);
        let mut result = self.graph.splat(one, self.graph.count(base));
        for bit in 0..7 {
            if exponent >> bit & 1 == 1 {
                result = self.graph.apply(Multiply, &[result, square]);
            }
            square = self.graph.apply(Multiply, &[square, square]);
        }
        Some(result)
    }

    fn compare(&mut self, direction: Direction, kind: CompareType, a: NodeId, b: NodeId) -> Option<NodeId> {
        let element = self.graph.element(a);
        let [a, b] = [a, b].map(|x| match element {
            Bool => self.convert(x, U32),
            _ if element.is_float() && kind == CompareType::TotalOrder => self.order_key(x),
            _ => self.widened(x),
        });
        let (op, arguments) = match direction {
            Direction::Eq => (Equal, [a?, b?]),
            Direction::Ne => (NotEqual, [a?, b?]),
            Direction::Lt => (Less, [a?, b?]),
            Direction::Le => (LessOrEqual, [a?, b?]),
            Direction::Gt => (Less, [b?, a?]),
            Direction::Ge => (LessOrEqual, [b?, a?]),
        };
        if !element.is_complex() {
            return Some(self.graph.apply(op, &arguments));
        }
        let join = [(Equal, And), (NotEqual, Or)].into_iter().find(|pair| pair.0 == op)?.1;
        let (a, b) = (self.parts(a?), self.parts(b?));
        let both = [self.graph.apply(op, &[a.0, b.0]), self.graph.apply(op, &[a.1, b.1])];
        Some(self.graph.apply(join, &both))
    }

    /// The total order of any float of two bytes or more.
    pub(super) fn order_key(&mut self, x: NodeId) -> Option<NodeId> {
        let wide = self.widened(x).filter(|_| self.graph.element(x).size() > 1)?;
        Some(self.total_order(wide))
    }

    fn complex_unary(&mut self, op: Unary, z: NodeId) -> Option<NodeId> {
        let (re, im) = self.parts(z);
        let parts = match op {
            Unary::Abs => return Some(self.graph.apply(Hypot, &[re, im])),
            Unary::Negate => [re, im].map(|part| self.graph.apply(Negate, &[part])),
            Unary::Conj => [re, self.graph.apply(Negate, &[im])],
            Unary::Square => return self.complex_binary(Binary::Multiply, z, z),
            _ => return self.primitive(unary_primitive(op)?, &[z]),
        };
        Some(self.graph.apply(Complex, &parts))
    }

    fn complex_binary(&mut self, op: Binary, a: NodeId, b: NodeId) -> Option<NodeId> {
        let x = self.parts(a);
        let y = self.parts(b);
        let primitive = binary_primitive(op, self.graph.element(a))?;
        let straight = [[x.0, y.0], [x.1, y.1]];
        let parts = match primitive {
            Add | Subtract => straight.map(|pair| self.graph.apply(primitive, &pair)),
            Multiply => {
                let straight = straight.map(|pair| self.graph.apply(Multiply, &pair));
                let crossed = [[x.0, y.1], [x.1, y.0]].map(|pair| self.graph.apply(Multiply, &pair));
                [self.graph.apply(Subtract, &straight), self.graph.apply(Add, &crossed)]
            }
            _ => return self.primitive(primitive, &[a, b]),
        };
        Some(self.graph.apply(Complex, &parts))
    }

    /// An unsigned integer of 32 or 64 bits in the order of an integer of a working type.
    pub(super) fn unsigned_order(&mut self, x: NodeId) -> NodeId {
        let element = self.graph.element(x);
        let bits = self.graph.bitcast(x, words(element).0);
        self.graph.with_bits(Xor, bits, u128::from(element.class() == ElementClass::Signed) << (element.bits() - 1))
    }
}
