//! Random formulas over strided operands, planned both ways, against their primitives on one element at a time.

use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64;
use tandem_kernels::elementwise::Primitive::{self, *};
use tandem_kernels::map::{Formula, Map, Reducer, Reduction, Source, Store, Term};
use tandem_kernels::{Axis, Isa, Layout};
use tandem_tensor::ElementType::{self, *};
use tandem_tensor::Tensor;

use crate::run;

#[rustfmt::skip]
const PRIMITIVES: &[Primitive] = &[
    Add, Subtract, Multiply, Divide, Maximum, Minimum, And, Or, Xor, ShiftLeft, ShiftRightLogical, ShiftRightArithmetic,
    RotateLeft, Equal, NotEqual, Less, LessOrEqual, Select, Select, Negate, Abs, Sqrt, Floor, Ceil, RoundEven, RoundAway, Tanh,
    RoundToBf16, FlushToBf16, ErfInv, Exp, Logistic, Log,
];

fn bits(random: &mut Pcg64, element: ElementType) -> u64 {
    const ODD: [f64; 10] = [-95.0, 88.5, 0.0, -0.0, f64::INFINITY, f64::NEG_INFINITY, f64::NAN, 1e-40, 2.5, 0.999];
    match (element.float_format(), random.random_bool(0.2)) {
        (Some(format), true) => format.encode(*ODD.choose(random).unwrap()),
        (Some(format), false) => format.encode(random.random_range(-3.0..3.0)),
        _ if element == Bool => random.random_range(0..2),
        (None, true) => random.random::<u64>() >> (64 - element.bits()),
        (None, false) => random.random_range(0..70),
    }
}

/// Dense, cut out of longer rows, or if it is only read, also broadcast or transposed.
fn layout(random: &mut Pcg64, dims: [usize; 3], is_read: bool) -> Layout {
    let [a, b, c] = dims.map(|size| size as isize);
    let choices =
        [[b * c, c, 1], [b * c, c, 1], [b * (c + 3), c + 3, 1], [0, 0, 1], [b, 1, 0], [c, 0, 1], [0; 3], [1, a, a * b]];
    let strides = choices[..if is_read { 8 } else { 3 }].choose(random).unwrap();
    Layout::new((0..3).map(|at| Axis { size: dims[at], stride: strides[at] }))
}

fn tensor(random: &mut Pcg64, element: ElementType, layout: &Layout) -> Tensor {
    let count = layout.offset(layout.count() - 1) as usize + 1;
    let bytes: Vec<u8> =
        (0..count).flat_map(|_| bits(random, element).to_le_bytes().into_iter().take(element.size())).collect();
    Tensor::from_raw(element, &[count], &bytes)
}

fn formula(random: &mut Pcg64) -> (Formula, Vec<Tensor>) {
    let dims =
        *[[1, 1, 5], [2, 7, 9], [3, 5, 37], [2, 3, 64], [1, 2, 300], [1, 40, 3], [1, 1, 1100]].choose(random).unwrap();
    let element = *[F32, F32, F64, I32, U32, I64, U64].choose(random).unwrap();
    let (mut formula, mut operands) = (Formula { count: dims.iter().product(), ..Formula::default() }, Vec::new());
    for element in [element, element, element, Bool] {
        let layout = layout(random, dims, true);
        operands.push(tensor(random, element, &layout));
        formula.terms.push(Term { element, source: Source::Load { operand: operands.len() - 1, layout } });
    }
    formula.terms.push(Term { element, source: Source::Constant(bits(random, element).into()) });
    while formula.terms.len() < 16 {
        let op = *PRIMITIVES.choose(random).unwrap();
        let input = if matches!(op, And | Or | Xor) && random.random() { Bool } else { element };
        let output = if matches!(op, Equal | NotEqual | Less | LessOrEqual) { Bool } else { input };
        let mut pick = |element| {
            let fitting: Vec<_> = (0..formula.terms.len()).filter(|&at| formula.terms[at].element == element).collect();
            *fitting.choose(random).unwrap()
        };
        let arguments = match op {
            Select => vec![pick(Bool), pick(input), pick(input)],
            RotateLeft => vec![pick(input), 4],
            Negate | Abs | Sqrt | Floor | Ceil | RoundEven | RoundAway | Tanh | RoundToBf16 | FlushToBf16 | ErfInv
            | Exp | Logistic | Log => {
                vec![pick(input)]
            }
            _ => vec![pick(input), pick(input)],
        };
        if op.function(input, output, Isa::default()).is_some() {
            formula.terms.push(Term { element: output, source: Source::Apply(op, arguments.into()) });
        }
    }
    for term in [15, 14, random.random_range(0..16), random.random_range(0..16)] {
        let layout = layout(random, dims, false);
        operands.push(tensor(random, formula.terms[term].element, &layout));
        formula.stores.push(Store { term, operand: operands.len() - 1, layout });
    }
    (formula, operands)
}

fn one_by_one(formula: &Formula, operands: &mut [Tensor], isa: Isa) {
    for index in 0..formula.count {
        let mut values = Vec::<u128>::new();
        for term in &formula.terms {
            let size = term.element.size();
            values.push(match &term.source {
                Source::Load { operand, layout } => {
                    let bytes = &operands[*operand].bytes()[layout.offset(index) as usize * size..][..size];
                    bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u128::from(byte))
                }
                Source::Constant(bits) => *bits,
                Source::Index => index as u128,
                Source::Apply(op, arguments) => {
                    let inputs: Vec<_> = arguments.iter().map(|&at| values[at]).collect();
                    op.of_scalars(formula.input_element(*op, arguments), term.element, &inputs, isa).unwrap()
                }
            });
        }
        for store in &formula.stores {
            let size = formula.terms[store.term].element.size();
            let place = &mut operands[store.operand].bytes_mut()[store.layout.offset(index) as usize * size..][..size];
            place.copy_from_slice(&values[store.term].to_le_bytes()[..size]);
        }
    }
}

#[test]
fn every_plan_gives_the_bits_of_the_primitives() {
    for (seed, isa) in (0..400).zip(Isa::available().into_iter().rev().cycle()) {
        let (formula, operands) = formula(&mut Pcg64::seed_from_u64(seed));
        let mut expected = operands.clone();
        one_by_one(&formula, &mut expected, isa);
        for map in [Map::new(&formula, isa), Map::generated(&formula, isa)] {
            let mut found = operands.clone();
            run(&map, &mut found, 1);
            for (found, expected) in found.iter().zip(&expected).filter(|(found, expected)| found != expected) {
                let same =
                    |at| [found, expected].map(|x| x.number(at)).map(|x| if x.is_nan() { 1 } else { x.to_bits() });
                let differs = (0..found.len()).find(|&at| same(at)[0] != same(at)[1]);
                assert!(
                    found.element().is_float() && differs.is_none(),
                    "seed {seed}, {isa:?}, at {differs:?}: {formula:?}"
                );
            }
        }
    }
}

/// The sum of squares along the middle of `[outer, length, inner]`.
fn sum_of_squares(values: &[f32], [length, inner, chunk]: [usize; 3], isa: Isa, threads: usize) -> Tensor {
    let reducer = Reducer { op: Add, start: 0, length, inner, chunk };
    let sources =
        [Source::Load { operand: 0, layout: Layout::dense(values.len()) }, Source::Apply(Multiply, [0, 0][..].into())];
    let terms = sources.map(|source| Term { element: F32, source }).into();
    let formula = Formula {
        count: values.len(),
        terms,
        stores: vec![],
        reduction: Some(Reduction { term: 1, operand: 1, reducer }),
    };
    let mut operands =
        [Tensor::new(&[values.len()], values), Tensor::zeros(F32, &[values.len() / length * reducer.parts()])];
    run(&Map::generated(&formula, isa), &mut operands, threads);
    operands[1].clone()
}

#[test]
fn reductions_cover_each_element_once() {
    let shapes =
        [[50, 7, 1, 7], [9, 45, 1, 45], [2, 3000, 1, 1024], [3, 70, 43, 70], [1, 100, 300, 32], [1, 3, 2500, 3]];
    for (isa, [outer, length, inner, chunk]) in
        Isa::available().into_iter().flat_map(|isa| shapes.map(|shape| (isa, shape)))
    {
        let values: Vec<f32> = (0..outer * length * inner).map(|at: usize| (at * 7 % 11) as f32).collect();
        let mut expected = vec![0.0; outer * length.div_ceil(chunk) * inner];
        for (at, value) in values.iter().enumerate() {
            let part = at / inner / length * length.div_ceil(chunk) + at / inner % length / chunk;
            expected[part * inner + at % inner] += value * value;
        }
        assert_eq!(sum_of_squares(&values, [length, inner, chunk], isa, 2).values::<f32>(), expected);
    }
}

#[test]
fn rounding_does_not_depend_on_threads_or_other_callers() {
    let values: Vec<f32> = (0..1 << 21).map(|at| (at % 1013) as f32 / 997.0).collect();
    let sum = |threads| sum_of_squares(&values, [values.len(), 1, 1 << 15], Isa::default(), threads);
    let alone = sum(1);
    std::thread::scope(|scope| {
        for threads in [2, 3, 64] {
            let (sum, alone) = (&sum, &alone);
            scope.spawn(move || (0..3).for_each(|_| assert_eq!(&sum(threads), alone)));
        }
    });
}
