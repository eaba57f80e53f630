//! A product's `algorithm` gives the same numbers on every backend and engine.

use tandem::{Backend, Engine, ErrorKind, Host, Options, Program, Runtime, Tensor};

use crate::load;

/// The squares of a diagonal matrix's entries. `types` are those of the operands and of the sum.
fn squaring([lhs, rhs, sum]: [&str; 3], operations: u32) -> String {
    let ty = "tensor<2x2xf32>";
    format!(
        "func.func @main(%a: {ty}) -> {ty} {{
           %0 = stablehlo.dot_general %a, %a, contracting_dims = [1] x [0], algorithm = <lhs_precision_type = {lhs},
             rhs_precision_type = {rhs}, accumulation_type = {sum}, lhs_component_count = 1, rhs_component_count = 1,
             num_primitive_operations = {operations}, allow_imprecise_accumulation = false> : ({ty}, {ty}) -> {ty}
           return %0 : {ty}
         }}"
    )
}

#[test]
fn each_preset_rounds_as_its_name_says() {
    let bit = |place: i32| 0.5f32.powi(place);
    for (types, operations, x, square) in [
        (["f8E5M2", "f8E4M3FN", "f32"], 1, 1.0 + bit(3) - bit(5), 1.0 + bit(3)),
        (["f16", "f16", "f32"], 1, 1.0 + bit(10) + bit(12), 1.0 + bit(9) + bit(20)),
        (["f16", "f16", "f16"], 1, 1.0 + bit(10) + bit(12), 1.0 + bit(9)),
        (["f16", "f16", "f32"], 1, 1e5, f32::INFINITY),
        (["bf16", "bf16", "f32"], 1, 1.0 + bit(7) + bit(9), 1.0 + bit(6) + bit(14)),
        (["bf16", "bf16", "bf16"], 1, 1.0 + bit(7) + bit(9), 1.0 + bit(6)),
        (["bf16", "bf16", "f32"], 3, 1.0 + bit(9), 1.0 + bit(8)),
        (["bf16", "bf16", "f32"], 3, f32::INFINITY, f32::INFINITY),
        (["bf16", "bf16", "f32"], 6, 1.0 + bit(9), 1.0 + bit(8) + bit(18)),
        (["bf16", "bf16", "f32"], 9, 1.0 + bit(9), 1.0 + bit(8) + bit(18)),
        (["tf32", "tf32", "f32"], 1, 1.0 + bit(10) + bit(12), 1.0 + bit(9) + bit(20)),
        (["tf32", "tf32", "f32"], 1, bit(-20), bit(-40)),
        (["tf32", "tf32", "f32"], 3, 1.0 + bit(11), 1.0 + bit(10)),
        (["f32", "f32", "f32"], 1, 1.0 + bit(11), 1.0 + bit(10) + bit(22)),
        (["f64", "f64", "f64"], 1, 1.0 + bit(11), 1.0 + bit(10) + bit(22)),
    ] {
        for backend in [Backend::Cpu, Backend::Tpu] {
            for engine in [Engine::Compiler, Engine::Evaluator] {
                let mut options = Options::default();
                (options.backend, options.engine) = (backend, engine);
                let arguments = vec![Tensor::new(&[2, 2], &[x, 0.0, 0.0, x])];
                let outcome = load(&squaring(types, operations), &options).run(arguments, &mut Host::new()).unwrap();
                let found = outcome.results[0].values::<f32>()[0];
                assert_eq!(found, square, "{types:?} in {operations} on {backend:?}, {engine:?}");
            }
        }
    }
}

#[test]
fn any_other_algorithm_is_refused_by_name_but_splits() {
    let program = Program::parse(squaring(["f16", "f16", "f32"], 4)).unwrap();
    let files = program.clone().split(&Options::default()).unwrap().files().unwrap();
    assert!(files.iter().any(|(_, text)| text.contains("num_primitive_operations = 4")));
    let error = Runtime::embedded().load(program, &Options::default()).err().unwrap();
    assert!(error.message.contains("algorithm <lhs_precision_type = f16"), "{error}");
    assert_eq!((error.kind, error.labels[0].place.line), (ErrorKind::Unsupported, 2));
}
