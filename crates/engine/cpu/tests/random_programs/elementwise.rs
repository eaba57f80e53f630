//! Every elementwise op on every element type that takes it, at the values where engines differ: zeros, infinities,
//! NaN, ties and the ends of each range. Each runs on a vector, and on scalars inside a loop.

use std::sync::Arc;

use tandem_cpu::{Native, Options};
use tandem_ir::op::{Binary, CompareType, Direction, Unary};
use tandem_ir::{Builder, ElementType, Location, Module, OpKind, Tensor, Type, ValueId};

use crate::{Engine, parts, trace};

/// The steps between representable numbers by which a function that is not exact may be off.
const ULPS: u64 = 8;

fn samples(element: ElementType) -> Vec<Tensor> {
    let top = f64::from(element.bits() - 1).exp2();
    let values = match element.is_float() {
        true => vec![
            0.0,
            -0.0,
            1.0,
            -1.0,
            0.5,
            -2.5,
            1.5,
            0.3,
            -0.9,
            1e-5,
            7.0,
            30.25,
            -100.0,
            3e9,
            -1e19,
            f64::INFINITY,
            -f64::INFINITY,
            f64::NAN,
        ],
        false => vec![0.0, 1.0, -1.0, 2.0, 3.0, -7.0, 8.0, 31.0, 32.0, 64.0, 16_777_217.0, top, top - 1.0],
    };
    // Narrow integers are stored extended, which converting sees to.
    let sample = |value: f64| match element.is_integer() && element.bits() < 8 {
        true => evaluate(&OpKind::Convert, Tensor::scalar(value as i64), element),
        false => Tensor::filled(element, &[], value),
    };
    values.into_iter().map(sample).collect()
}

fn evaluate(kind: &OpKind, operand: Tensor, element: ElementType) -> Tensor {
    let module = program(kind, std::slice::from_ref(&operand), element, false);
    tandem_eval::apply(&module, module.all_ops()[0], &[operand]).unwrap().remove(0)
}

/// Every combination of samples, as `arity` vectors.
fn operands(element: ElementType, arity: u32) -> Vec<Tensor> {
    let samples = samples(element);
    let length = samples.len().pow(arity);
    let operand = |position: u32| {
        let elements = (0..length).flat_map(|at| samples[at / samples.len().pow(position) % samples.len()].bytes());
        Tensor::from_raw(element, &[length], &elements.copied().collect::<Vec<u8>>())
    };
    (0..arity).map(operand).collect()
}

fn program(kind: &OpKind, operands: &[Tensor], element: ElementType, as_loop: bool) -> Module {
    let (mut module, dims) = (Module::default(), operands[0].shape());
    let mut builder = Builder::new(&mut module, Location::default());
    let body = builder.region(operands.iter().map(Type::of).collect(), |builder, vectors| {
        if !as_loop {
            return vec![builder.value(kind.clone(), vectors, Type::tensor(element, dims))];
        }
        let state = [builder.constant(Tensor::scalar(0)), builder.splat(element, dims, 0.0)];
        let types = builder.module.types(&state);
        let condition = builder.region(types.clone(), |builder, state| {
            let end = builder.constant(Tensor::scalar(dims[0] as i32));
            vec![builder.compare(Direction::Lt, state[0], end)]
        });
        let body = builder.region(types.clone(), |builder, state| {
            let scalar = |&vector: &ValueId| {
                let ty = Type::tensor(builder.element(vector), &[1]);
                builder.value(OpKind::DynamicSlice { sizes: [1].into() }, &[vector, state[0]], ty)
            };
            let scalars: Vec<_> = vectors.iter().map(scalar).collect();
            let (result, one) = (
                builder.value(kind.clone(), &scalars, Type::tensor(element, &[1])),
                builder.constant(Tensor::scalar(1)),
            );
            let results = builder.value(OpKind::DynamicUpdateSlice, &[state[1], result, state[0]], types[1].clone());
            vec![builder.binary(Binary::Add, state[0], one), results]
        });
        vec![builder.op(OpKind::While, &state, types, &[condition, body])[1]]
    });
    module.define("main", true, body);
    module
}

fn is_exact(kind: &OpKind) -> bool {
    use {Binary as B, Unary as U};
    match kind {
        OpKind::Unary(op) => {
            matches!(
                op,
                U::Abs
                    | U::Ceil
                    | U::Floor
                    | U::Negate
                    | U::Sign
                    | U::Sqrt
                    | U::Square
                    | U::RoundNearestAfz
                    | U::RoundNearestEven
            )
        }
        OpKind::Binary(op) => !matches!(op, B::Atan2 | B::Power | B::Polygamma | B::Zeta),
        _ => true,
    }
}

fn agree(found: &Tensor, expected: &Tensor, at: usize, ulps: u64) -> bool {
    let Some(format) = found.element().float_format() else { return found.integer(at) == expected.integer(at) };
    let (a, b) = (found.number(at), expected.number(at));
    // A function may flush what is smaller than the smallest normal number.
    let is_flushed = ulps > 0 && a.abs().max(b.abs()) < format.decode(1 << format.mantissa_bits);
    let ulps = if format.mantissa_bits < 23 { ulps.min(1) } else { ulps };
    if a.is_nan() || b.is_nan() {
        a.is_nan() && b.is_nan()
    } else {
        is_flushed || format.encode(a).abs_diff(format.encode(b)) <= ulps
    }
}

/// Describes the first disagreement, if the op takes these types at all.
fn disagreement(kind: &OpKind, operands: &[Tensor], to: ElementType, as_loop: bool) -> Option<String> {
    let module = Arc::new(program(kind, operands, to, as_loop));
    tandem_ir::verify(&module).ok()?;
    let body = module.entry().unwrap().body;
    let options = Options { native: Native::Always, ..Options::default() };
    let evaluator = |region| tandem_eval::routine(module.clone(), region).unwrap();
    let compiler = |region| tandem_cpu::routine(module.clone(), region, &options).unwrap();
    let result = |engine: Engine| parts(&trace(&module, engine, &mut *engine(body).frame(), operands.to_vec())[0].2[0]);
    let expected = result(&evaluator);
    let found = result(&compiler);
    let at = (0..found.len()).find(|&at| !agree(&found, &expected, at, if is_exact(kind) { 0 } else { ULPS }))?;
    let inputs: Vec<f64> = operands.iter().map(|operand| operand.number(at * operand.len() / found.len())).collect();
    let (from, expected, found) = (operands[0].element(), expected.number(at), found.number(at));
    Some(format!("{kind:?} from {from} to {to}, loop {as_loop}, of {inputs:?}: expected {expected:?}, found {found:?}"))
}

fn real_types() -> impl Iterator<Item = ElementType> {
    use ElementType::*;
    [Bool, I4, I8, I16, I32, I64, U4, U8, U16, U32, U64, F8E4M3FN, F8E5M2, BF16, F16, F32, F64].into_iter()
}

fn assert_all_agree(cases: impl Iterator<Item = (OpKind, ElementType, ElementType)>, arity: u32) {
    let check =
        |(kind, from, to)| [false, true].map(|as_loop| disagreement(&kind, &operands(from, arity), to, as_loop));
    let failures: Vec<String> = cases.flat_map(check).flatten().collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn unary_ops_and_conversions_agree() {
    let unary = real_types().flat_map(|from| {
        let tests = [Unary::IsFinite, Unary::IsInf, Unary::IsNegInf, Unary::IsPosInf];
        Unary::ALL
            .iter()
            .map(move |op| (OpKind::Unary(*op), from, if tests.contains(op) { ElementType::Bool } else { from }))
    });
    assert_all_agree(
        unary.chain(real_types().flat_map(|from| real_types().map(move |to| (OpKind::Convert, from, to)))),
        1,
    );
}

#[test]
fn binary_ops_and_comparisons_agree() {
    let binary = real_types().flat_map(|from| Binary::ALL.iter().map(move |&op| (OpKind::Binary(op), from, from)));
    let orders = Direction::ALL
        .iter()
        .flat_map(|&direction| [CompareType::Unstated, CompareType::TotalOrder].map(|order| (direction, order)));
    let comparisons = orders.flat_map(|(direction, order)| {
        real_types().map(move |from| (OpKind::Compare(direction, order), from, ElementType::Bool))
    });
    assert_all_agree(binary.chain(comparisons), 2);
}
