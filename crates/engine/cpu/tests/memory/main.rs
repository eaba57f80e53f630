//! The metered peak of products and convolutions against the size of their operands, and their results against the
//! evaluator's. The numbers are small and whole, so sums are exact in any order.

mod bands;
mod convolutions;
mod narrow;
mod products;

use std::sync::Arc;

use tandem_cpu::{Isa, Options};
use tandem_eval::{Routine, Step};
use tandem_ir::ElementType::{self, F32};
use tandem_ir::{Module, Source, Tensor};
use tandem_tensor::Budget;

/// For the kernels' working memory, and for copies too small to be worth avoiding.
const ALLOWANCE_BYTES: usize = 200 << 10;

fn ty(shape: &[usize]) -> String {
    format!("tensor<{}f32>", shape.iter().map(|size| format!("{size}x")).collect::<String>())
}

fn operand(element: ElementType, shape: &[usize]) -> Tensor {
    let choices = [-2.0, -1.0, 0.0, 1.0, 2.0].map(|value| Tensor::filled(element, &[], value));
    let values = (0..shape.iter().product()).flat_map(|at: usize| choices[at * at % 1009 % 5].bytes());
    Tensor::from_raw(element, shape, &values.copied().collect::<Vec<_>>())
}

fn module(text: &str) -> Arc<Module> {
    let module = tandem_syntax::parse(Source::new("memory.mlir", text.to_owned())).unwrap();
    tandem_ir::verify(&module).unwrap();
    Arc::new(module)
}

fn compiled(text: &str, isa: Isa) -> Arc<dyn Routine> {
    let (module, options) = (module(text), Options { isa, threads: 2, ..Options::default() });
    tandem_cpu::routine(module.clone(), module.entry().unwrap().body, &options).unwrap()
}

fn evaluated(text: &str) -> Arc<dyn Routine> {
    let module = module(text);
    tandem_eval::routine(module.clone(), module.entry().unwrap().body).unwrap()
}

/// The result, and the most bytes that were taken beyond the arguments.
fn measure(routine: Arc<dyn Routine>, arguments: &[Tensor]) -> (Tensor, usize) {
    let budget = Budget::new(usize::MAX, 0);
    let run = || {
        let mut frame = routine.frame();
        let mut values = arguments.to_vec();
        while frame.resume(&mut values).unwrap() != Step::Done {}
        values.remove(0)
    };
    (budget.spend(run).unwrap(), budget.peak())
}

/// `op` takes `%a` and `%b`. Neither engine may take more than four times the operands and the result.
fn check(op: &str, [a, b, result]: [&[usize]; 3], isa: Isa) {
    let [a_type, b_type, result_type] = [a, b, result].map(ty);
    let text = format!(
        "func.func @main(%a: {a_type}, %b: {b_type}) -> {result_type} {{
          %r = {op} : ({a_type}, {b_type}) -> {result_type}
          return %r : {result_type}
        }}"
    );
    let arguments = [operand(F32, a), operand(F32, b)];
    let (expected, evaluated_peak) = measure(evaluated(&text), &arguments);
    let (found, compiled_peak) = measure(compiled(&text, isa), &arguments);
    assert!(found.values::<f32>() == expected.values::<f32>(), "{isa:?}: {text}\n{found:?}\n{expected:?}");

    let bytes: usize = arguments.iter().chain([&expected]).map(|tensor| tensor.bytes().len()).sum();
    for (engine, peak) in [("evaluator", evaluated_peak), ("compiler", compiled_peak)] {
        assert!(peak <= 4 * bytes + ALLOWANCE_BYTES, "the {engine} took {peak} bytes for {bytes} in {text}");
    }
}

#[test]
fn a_sorts_scratch_is_metered() {
    const LENGTH: usize = 20_000;
    let text = r#"func.func @main(%a: $T) -> $T {
      %r = "stablehlo.sort"(%a) <{dimension = 0 : i64}> ({ ^bb0(%x: tensor<f32>, %y: tensor<f32>):
        %less = stablehlo.compare LT, %x, %y : (tensor<f32>, tensor<f32>) -> tensor<i1>
        stablehlo.return %less : tensor<i1> }) : ($T) -> $T
      return %r : $T }"#;
    let routine = compiled(&text.replace("$T", &ty(&[LENGTH])), Isa::default());
    let (sorted, peak) = measure(routine, &[operand(F32, &[LENGTH])]);
    assert!(sorted.values::<f32>().is_sorted());
    // For each element: its key, its place in the order, and two words of scratch.
    assert!(peak >= LENGTH * (4 + 8 + 16), "{peak} bytes");
}

#[test]
fn values_of_many_sizes_take_turns_in_the_same_memory() {
    const LENGTH: usize = 50_000;
    // A sum of neighbours cannot be made in place, and is one element shorter.
    let step = |at: usize| {
        let (length, next) = (LENGTH - at, at + 1);
        let (from, to, shorter) = (ty(&[length]), ty(&[length - 1]), length - 1);
        format!(
            "%a{at} = stablehlo.slice %x{at} [0:{shorter}] : ({from}) -> {to}
            %b{at} = stablehlo.slice %x{at} [1:{length}] : ({from}) -> {to}
            %x{next} = stablehlo.subtract %a{at}, %b{at} : {to}\n"
        )
    };
    let (steps, result) = ((0..16).map(step).collect::<String>(), ty(&[LENGTH - 16]));
    let text = format!("func.func @main(%x0: {}) -> {result} {{ {steps} return %x16 : {result} }}", ty(&[LENGTH]));
    let arguments = [operand(F32, &[LENGTH])];
    let (found, peak) = measure(compiled(&text, Isa::default()), &arguments);
    assert_eq!(found, measure(evaluated(&text), &arguments).0);
    assert!(peak < 4 * 4 * LENGTH, "{peak} bytes");
}
