//! A product's `algorithm`, as roundings around plain products.
//!
//! The products keep an algorithm, which tells the simulated chip to round no further, and what they cost.

use std::sync::Arc;

use tandem_ir::op::{Binary, Direction, Dot, DotAlgorithm, ProductType, Unary};
use tandem_ir::{Builder, Diagnostic, ElementType, Op, OpKind, Result, Type, ValueId};

const BF16: ProductType = ProductType::Element(ElementType::BF16);
const F32: ProductType = ProductType::Element(ElementType::F32);

/// How the operands are cut up.
enum Scheme {
    /// Each is rounded once.
    Rounded,
    /// Each is an upper and a lower part, and lower times lower is left out.
    TwoParts,
    /// Three bf16 hold all of an f32, and the products that may be left out are below its precision.
    ThreeParts,
}

impl Scheme {
    fn of(algorithm: &DotAlgorithm) -> Option<Self> {
        let part = Some(algorithm.lhs_precision_type).filter(|&lhs| lhs == algorithm.rhs_precision_type);
        let sums_in_f32 = algorithm.accumulation_type == F32;
        // JAX leaves the counts at 1 whatever the number of parts.
        let counts = [algorithm.lhs_component_count, algorithm.rhs_component_count];
        match (algorithm.num_primitive_operations, part, counts) {
            (1, _, [1, 1]) => Some(Self::Rounded),
            (3, Some(BF16 | ProductType::Tf32), [1, 1] | [2, 2]) if sums_in_f32 => Some(Self::TwoParts),
            (6 | 9, Some(BF16), [1, 1] | [3, 3]) if sums_in_f32 => Some(Self::ThreeParts),
            _ => None,
        }
    }
}

/// Writes the ops that stand for a `dot_general` with an algorithm, and gives their result.
pub(super) fn product(builder: &mut Builder, op: &Op, dot: &Dot) -> Result<ValueId> {
    let algorithm = dot.algorithm.expect("the caller has looked");
    let (lhs, rhs, result) = (op.operands[0], op.operands[1], op.results[0]);
    let is_real = |value: &ValueId| builder.module.ty(*value).element().is_some_and(|it| !it.is_complex());
    if ![lhs, rhs, result].iter().all(is_real) {
        return Err(Diagnostic::unsupported("tandem runs a dot_general with an `algorithm` only on real numbers")
            .help("state a `precision` in its place"));
    }
    let Some(scheme) = Scheme::of(&algorithm) else {
        return Err(Diagnostic::unsupported(format!("tandem cannot run a dot_general with the algorithm {algorithm}"))
            .help("choose one of JAX's `DotAlgorithmPreset`s"));
    };
    // Narrow sums are taken in f32, like those of every narrow product, and rounded at the end.
    let is_double = algorithm.accumulation_type == ProductType::Element(ElementType::F64);
    let wide = if is_double { ElementType::F64 } else { ElementType::F32 };
    let ty = Type::tensor(wide, &builder.dims(result));
    let multiply = |builder: &mut Builder, algorithm: DotAlgorithm, operands: [ValueId; 2]| {
        let kind = OpKind::DotGeneral(Arc::new(Dot { algorithm: Some(algorithm), ..dot.clone() }));
        builder.value(kind, &operands, ty.clone())
    };
    let sums = match scheme {
        Scheme::Rounded => {
            let lhs = rounded(builder, lhs, algorithm.lhs_precision_type, wide);
            let rhs = rounded(builder, rhs, algorithm.rhs_precision_type, wide);
            multiply(builder, algorithm, [lhs, rhs])
        }
        Scheme::TwoParts => {
            let one_pass = DotAlgorithm {
                lhs_component_count: 1,
                rhs_component_count: 1,
                num_primitive_operations: 1,
                ..algorithm
            };
            let [lhs, rhs] = [lhs, rhs].map(|operand| Parts::of(builder, operand, algorithm.lhs_precision_type));
            let lower_left = multiply(builder, one_pass, [lhs.lower, rhs.finite_upper]);
            let lower_right = multiply(builder, one_pass, [lhs.finite_upper, rhs.lower]);
            let correction = builder.binary(Binary::Add, lower_left, lower_right);
            let uppers = multiply(builder, one_pass, [lhs.upper, rhs.upper]);
            builder.binary(Binary::Add, uppers, correction)
        }
        Scheme::ThreeParts => {
            let operands = [lhs, rhs].map(|operand| builder.convert(operand, wide));
            multiply(builder, algorithm, operands)
        }
    };
    Ok(rounded(builder, sums, algorithm.accumulation_type, builder.element(result)))
}

/// `x` rounded to a precision, and held as `element`.
fn rounded(builder: &mut Builder, x: ValueId, precision: ProductType, element: ElementType) -> ValueId {
    let narrow = match precision {
        ProductType::Element(precision) => builder.convert(x, precision),
        ProductType::Tf32 => {
            // Going through f32 would round an f64 twice.
            let x = if builder.element(x) == ElementType::F64 { x } else { builder.convert(x, ElementType::F32) };
            builder.value(OpKind::ReducePrecision { exponent_bits: 8, mantissa_bits: 10 }, &[x], builder.ty(x))
        }
    };
    builder.convert(narrow, element)
}

/// An operand as the sum of two narrow numbers, each held as an f32.
struct Parts {
    upper: ValueId,
    /// Zero where `upper` is not finite, so that the other operand's lower part of 0 makes no NaN of it.
    finite_upper: ValueId,
    lower: ValueId,
}

impl Parts {
    fn of(builder: &mut Builder, x: ValueId, precision: ProductType) -> Self {
        let x = builder.convert(x, ElementType::F32);
        let upper = rounded(builder, x, precision, ElementType::F32);
        let rest = builder.binary(Binary::Subtract, x, upper);
        let lower = rounded(builder, rest, precision, ElementType::F32);
        // A constant cannot have a dynamic shape, but nothing is less than itself.
        let never = builder.compare(Direction::Lt, x, x);
        let zeros = builder.convert(never, ElementType::F32);
        let is_finite = builder.unary(Unary::IsFinite, upper);
        let [finite_upper, lower] = [upper, lower].map(|part| builder.select(is_finite, part, zeros));
        Self { upper, finite_upper, lower }
    }
}
