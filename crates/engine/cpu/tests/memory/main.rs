//! The metered peak of products and convolutions against the size of their operands, and their results against the
//! evaluator's. The numbers are small and whole, so sums are exact in any order.

mod convolutions;
mod products;

use std::sync::Arc;

use tandem_cpu::{Isa, Options};
use tandem_eval::{Routine, Step};
use tandem_ir::{Source, Tensor};
use tandem_tensor::Budget;

/// For the kernels' working memory, and for copies too small to be worth avoiding.
const ALLOWANCE_BYTES: usize = 200 << 10;

fn ty(shape: &[usize]) -> String {
    format!("tensor<{}f32>", shape.iter().map(|size| format!("{size}x")).collect::<String>())
}

fn operand(shape: &[usize]) -> Tensor {
    let values: Vec<f32> = (0..shape.iter().product()).map(|at: usize| (at * at % 1009 % 5) as f32 - 2.0).collect();
    Tensor::new(shape, &values)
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
    let module = Arc::new(tandem_syntax::parse(Source::new("product.mlir", text.clone())).unwrap());
    tandem_ir::verify(&module).unwrap();
    let body = module.entry().unwrap().body;
    let arguments = [operand(a), operand(b)];
    let options = Options { isa, threads: 2, ..Options::default() };
    let (expected, evaluated_peak) = measure(tandem_eval::routine(module.clone(), body).unwrap(), &arguments);
    let (found, compiled_peak) = measure(tandem_cpu::routine(module, body, &options).unwrap(), &arguments);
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
    let module = tandem_syntax::parse(Source::new("sort.mlir", text.replace("$T", &ty(&[LENGTH])))).unwrap();
    let body = module.entry().unwrap().body;
    let routine = tandem_cpu::routine(Arc::new(module), body, &Options::default()).unwrap();
    let (sorted, peak) = measure(routine, &[operand(&[LENGTH])]);
    assert!(sorted.values::<f32>().is_sorted());
    // For each element: its key, its place in the order, and two words of scratch.
    assert!(peak >= LENGTH * (4 + 8 + 16), "{peak} bytes");
}
