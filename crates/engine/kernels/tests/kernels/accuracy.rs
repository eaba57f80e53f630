//! The error of each vector function, on every instruction set that this machine has.

use tandem_kernels::Isa;
use tandem_kernels::elementwise::Primitive::{self, *};
use tandem_tensor::ElementType::{self, F32, F64, I32};

type Reference = fn(f64) -> f64;

/// Each function, what it should be, and the ULP by which it may miss.
const FUNCTIONS: [(Primitive, Reference, u64); 14] = [
    (Sin, f64::sin, 1),
    (Cos, f64::cos, 1),
    (Exp, f64::exp, 2),
    (Log, f64::ln, 2),
    (Log1p, f64::ln_1p, 2),
    (Erf, libm::erf, 2),
    (Hypot, |x| x.hypot(SECOND), 2),
    (Logistic, |x| 1.0 / (1.0 + (-x).exp()), 3),
    (Acosh, |x| if x < 1.0 { f64::NAN } else { libm::acosh(x) }, 3),
    (Atanh, libm::atanh, 3),
    (Tanh, f64::tanh, 6),
    (Sinh, f64::sinh, 6),
    (Cosh, f64::cosh, 6),
    (Expm1, f64::exp_m1, 6),
];

/// The second operand of a function that takes two.
const SECOND: f64 = 1.5;

fn inputs() -> impl Iterator<Item = f64> {
    let edges = [0.0, 1.0, 1e-40, 1e-30, 88.5, 100.0, 709.5, 1e7, 1e30, 3e38, f64::INFINITY, f64::NAN];
    let spread = (0..3000).map(|step| 1e-4 * 1.0045f64.powi(step));
    edges.into_iter().chain(spread).flat_map(|x| [x, -x])
}

fn apply(op: Primitive, element: ElementType, isa: Isa, x: f64) -> f64 {
    let format = element.float_format().unwrap();
    let operands = [x, SECOND].map(|operand| format.encode(operand).into());
    format.decode(op.of_scalars(element, element, &operands, isa).unwrap() as u64)
}

#[test]
fn functions_stay_within_their_stated_error() {
    let mut misses = Vec::new();
    for (isa, element) in Isa::available().into_iter().flat_map(|isa| [(isa, F32), (isa, F64)]) {
        let format = element.float_format().unwrap();
        for (op, reference, allowed) in FUNCTIONS {
            let error = |x: f64| match (apply(op, element, isa, x), reference(x)) {
                (found, expected) if expected.is_nan() => {
                    if found.is_nan() {
                        0
                    } else {
                        u64::MAX
                    }
                }
                // Where e^-x overflows, the logistic function is 0 and not subnormal.
                (0.0, expected) if op == Logistic && expected < f32::MIN_POSITIVE.into() => 0,
                (found, expected) => format.encode(found).abs_diff(format.encode(expected)),
            };
            let slack = |x: f64| if matches!(op, Sinh | Cosh) { x.abs().min(1000.0) as u64 } else { 0 };
            let errors =
                inputs().map(|x| format.decode(format.encode(x))).map(|x| (error(x).saturating_sub(slack(x)), x));
            let worst = errors.max_by_key(|&(ulps, _)| ulps).filter(|&(ulps, _)| ulps > allowed);
            misses.extend(worst.map(|(ulps, x)| format!("{op:?} of {element} {x:e} on {isa:?} is {ulps} ULP off")));
        }
    }
    assert!(misses.is_empty(), "{}", misses.join("\n"));
}

#[test]
fn erf_inv_undoes_erf() {
    for isa in Isa::available() {
        for y in (1..2000).map(|step| f64::from((f64::from(step) / 1000.0 - 1.0).cbrt() as f32)) {
            let (x, three_ulp) = (apply(ErfInv, F32, isa, y), 3.0 * f64::from(f32::EPSILON));
            let [low, high] = [-three_ulp, three_ulp].map(|error| libm::erf(x + error * x.abs()));
            assert!((low..=high).contains(&y), "erf_inv of {y} on {isa:?} gave {x}");
        }
    }
}

#[test]
fn rounding_away_and_conversion_to_an_integer_are_exact() {
    let ties = [0.5, 1.5, 2.5, 4194304.5, 8388609.0, 2147483647.0, 2147483648.0, 4503599627370497.0];
    let beside = |x: f64| [x, x.next_down(), x.next_up(), (x as f32).next_down().into(), (x as f32).next_up().into()];
    let near_ties = ties.into_iter().flat_map(beside).flat_map(|x| [x, -x]);
    for (isa, element) in Isa::available().into_iter().flat_map(|isa| [(isa, F32), (isa, F64)]) {
        let format = element.float_format().unwrap();
        for x in inputs().chain(near_ties.clone()).map(|x| format.decode(format.encode(x))) {
            let rounded = apply(RoundAway, element, isa, x);
            assert!(rounded.to_bits() == x.round().to_bits() || (rounded.is_nan() && x.is_nan()), "{x} as {element}");
            let integer = Convert.of_scalars(element, I32, &[format.encode(x).into()], isa).unwrap();
            assert_eq!(integer as i32, x as i32, "{x} as {element}");
        }
    }
}
