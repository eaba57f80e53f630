//! The compiler's Fourier transforms and linear algebra against the evaluator's in double precision, on each instruction
//! set, and against themselves on one thread.

mod components;
mod fourier;
mod linear;
mod transposes;

use std::sync::Arc;

use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64;
use tandem_cpu::{Isa, Options};
use tandem_eval::{Routine, Step};
use tandem_ir::{ElementType, Module, Source, Tensor};

/// An array of real or complex numbers, which are exact in single precision.
#[derive(Clone)]
struct Array {
    shape: Vec<usize>,
    /// Two for each complex number.
    parts: Vec<f64>,
}

impl Array {
    fn random(shape: &[usize], is_complex: bool) -> Self {
        let count = shape.iter().product::<usize>() * (1 + usize::from(is_complex));
        let mut random = Pcg64::seed_from_u64(count as u64);
        Self { shape: shape.into(), parts: (0..count).map(|_| random.random_range(-1f32..1.0).into()).collect() }
    }

    fn tensor(&self, real: ElementType) -> Tensor {
        let is_complex = self.parts.len() > self.shape.iter().product();
        let singles: Vec<f32> = self.parts.iter().map(|&part| part as f32).collect();
        let (complex, bytes) = match real {
            ElementType::F32 => (ElementType::C64, bytemuck::cast_slice(&singles)),
            _ => (ElementType::C128, bytemuck::cast_slice(&self.parts)),
        };
        Tensor::from_raw(if is_complex { complex } else { real }, &self.shape, bytes)
    }
}

fn parts(tensor: &Tensor) -> Vec<f64> {
    let element = tensor.element().real();
    let reals = Tensor::from_raw(element, &[tensor.bytes().len() / element.size()], tensor.bytes());
    (0..reals.len()).map(|at| reals.number(at)).collect()
}

/// `$F` stands for the type of a real number, and `$C` for that of a complex one.
fn ty(shape: &[usize], element: &str) -> String {
    format!("tensor<{}{element}>", shape.iter().map(|size| format!("{size}x")).collect::<String>())
}

fn module(text: &str, real: ElementType) -> Arc<Module> {
    let text = text.replace("$C", "complex<$F>").replace("$F", &real.to_string());
    let module = tandem_syntax::parse(Source::new("numerics.mlir", text)).unwrap();
    tandem_ir::verify(&module).unwrap();
    Arc::new(module)
}

fn run(routine: Arc<dyn Routine>, arguments: &[Array], real: ElementType) -> Vec<Tensor> {
    let mut frame = routine.frame();
    let mut values = arguments.iter().map(|array| array.tensor(real)).collect();
    while frame.resume(&mut values).unwrap() != Step::Done {}
    values
}

/// The compiled results in each precision and on each instruction set, with the precision's epsilon.
fn compiled(text: &str, arguments: &[Array], isas: &[Isa]) -> Vec<(Vec<Vec<f64>>, f64)> {
    let mut all = Vec::new();
    for (real, epsilon) in [(ElementType::F32, f32::EPSILON.into()), (ElementType::F64, f64::EPSILON)] {
        let module = module(text, real);
        for &isa in isas {
            let [alone, shared] = [1, 2].map(|threads| {
                let options = Options { isa, threads, ..Options::default() };
                let routine = tandem_cpu::routine(module.clone(), module.entry().unwrap().body, &options).unwrap();
                run(routine, arguments, real)
            });
            assert!(alone == shared, "threads change the {real} results on {isa:?} of {text}");
            all.push((shared.iter().map(parts).collect(), epsilon));
        }
    }
    all
}

fn evaluated(text: &str, arguments: &[Array]) -> Vec<Vec<f64>> {
    let module = module(text, ElementType::F64);
    let routine = tandem_eval::routine(module.clone(), module.entry().unwrap().body).unwrap();
    run(routine, arguments, ElementType::F64).iter().map(parts).collect()
}

/// `tolerance` is relative to the largest finite number that is expected.
#[track_caller]
fn assert_near(found: &[f64], expected: &[f64], tolerance: f64, context: &str) {
    let largest = expected.iter().filter(|value| value.is_finite()).fold(0f64, |most, value| most.max(value.abs()));
    assert_eq!(found.len(), expected.len(), "{context}");
    for (at, (a, b)) in found.iter().zip(expected).enumerate() {
        let agree = a == b || (a - b).abs() <= tolerance * largest || (a.is_nan() && b.is_nan());
        assert!(agree, "number {at} is {a}, not {b}, in {context}");
    }
}

/// Every result may be off by so many epsilons of its largest number.
#[track_caller]
fn check_on(isas: &[Isa], text: &str, arguments: &[Array], epsilons: f64) {
    let expected = evaluated(text, arguments);
    for (results, epsilon) in compiled(text, arguments, isas) {
        for (found, expected) in results.iter().zip(&expected) {
            assert_near(found, expected, epsilons * epsilon, text);
        }
    }
}

#[track_caller]
fn check(text: &str, arguments: &[Array], epsilons: f64) {
    check_on(&Isa::available(), text, arguments, epsilons);
}
