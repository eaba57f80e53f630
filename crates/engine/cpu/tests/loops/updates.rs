//! A trip that changes a few rows of a table neither copies it nor sweeps it, however the change is written.

use std::sync::Arc;

use tandem_cpu::Native;
use tandem_eval::{Routine, Step};
use tandem_ir::{ElementType, Module, Tensor};
use tandem_tensor::Budget;

use crate::{finish, loop_module, options};

/// What every body has: `%guard` holds on two trips of three, and the three `%ids` may repeat or be out of range.
const COMMON: &str = "
    %three = stablehlo.constant dense<3> : tensor<i32>
    %phase = stablehlo.remainder %i, %three : tensor<i32>
    %holds = stablehlo.compare NE, %phase, %one : (tensor<i32>, tensor<i32>) -> tensor<i1>
    %guard = stablehlo.broadcast_in_dim %holds, dims = [] : (tensor<i1>) -> tensor<$Nx8xi1>
    %before = stablehlo.subtract %i, %one : tensor<i32>
    %far = stablehlo.multiply %i, %three : tensor<i32>
    %id0 = stablehlo.reshape %before : (tensor<i32>) -> tensor<1xi32>
    %id1 = stablehlo.reshape %phase : (tensor<i32>) -> tensor<1xi32>
    %id2 = stablehlo.reshape %far : (tensor<i32>) -> tensor<1xi32>
    %ids = stablehlo.concatenate %id0, %id1, %id2, dim = 0 : (tensor<1xi32>, tensor<1xi32>, tensor<1xi32>) -> tensor<3xi32>
    %zeros = stablehlo.constant dense<0.0> : $S";

fn read(name: &str, table: &str, row: &str) -> String {
    format!(
        "{name} = stablehlo.dynamic_slice {table}, {row}, %zero, sizes = [1, 8] : ($S, tensor<i32>, tensor<i32>) -> $R"
    )
}

fn write(name: &str, table: &str, row: &str, value: &str) -> String {
    format!(
        "{name} = stablehlo.dynamic_update_slice {table}, {value}, {row}, %zero : ($S, $R, tensor<i32>, tensor<i32>) -> $S"
    )
}

fn gather(name: &str, table: &str) -> String {
    format!(
        r#"{name} = "stablehlo.gather"({table}, %ids) <{{dimension_numbers = #stablehlo.gather<offset_dims = [1],
          collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1>, slice_sizes = array<i64: 1, 8>}}>
          : ($S, tensor<3xi32>) -> tensor<3x8x$E>"#
    )
}

/// `result` is `%new` or `%sum`.
fn scatter(name: &str, table: &str, ids: &str, rows: usize, values: &str, result: &str) -> String {
    let sum = if result == "%sum" { "%sum = stablehlo.add %old, %new : tensor<$E>" } else { "" };
    format!(
        r#"{name} = "stablehlo.scatter"({table}, {ids}, {values}) <{{scatter_dimension_numbers = #stablehlo.scatter<
          update_window_dims = [1], inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}}> ({{
          ^bb0(%old: tensor<$E>, %new: tensor<$E>):
            {sum}
            stablehlo.return {result} : tensor<$E>
          }}) : ($S, tensor<{rows}xi32>, tensor<{rows}x8x$E>) -> $S"#
    )
}

fn select(on_true: &str, on_false: &str) -> String {
    format!("%next = stablehlo.select %guard, {on_true}, {on_false} : tensor<$Nx8xi1>, $S")
}

fn bodies() -> Vec<String> {
    let negated = [read("%row", "%x", "%before"), "%value = stablehlo.negate %row : $R".into()].join("\n");
    let rows = [gather("%rows", "%x"), "%values = stablehlo.negate %rows : tensor<3x8x$E>".into()].join("\n");
    let cleared = ["%blank = stablehlo.constant dense<0.0> : $R".into(), write("%y", "%x", "%i", "%blank")].join("\n");
    let add = |name: &str, a: &str, b: &str| format!("{name} = stablehlo.add {a}, {b} : $S");
    let bodies: [&[String]; 8] = [
        &[negated.clone(), write("%y", "%x", "%i", "%value"), select("%y", "%x")],
        // The second update reads what the first wrote.
        &[
            negated.clone(),
            write("%y", "%x", "%phase", "%value"),
            scatter("%z", "%y", "%id0", 1, "%value", "%sum"),
            select("%x", "%z"),
        ],
        &[rows.clone(), scatter("%y", "%x", "%ids", 3, "%values", "%sum"), select("%y", "%x")],
        &[rows.clone(), scatter("%y", "%x", "%ids", 3, "%values", "%new"), select("%x", "%y")],
        // As JAX writes a gradient: the old row is read after the update, at an index that is computed only then.
        &[
            cleared.clone(),
            read("%row", "%x", "%far"),
            write("%z", "%zeros", "%before", "%row"),
            add("%next", "%y", "%z"),
        ],
        &[
            cleared,
            read("%row", "%x", "%i"),
            scatter("%z", "%zeros", "%id0", 1, "%row", "%sum"),
            write("%w", "%zeros", "%far", "%row"),
            add("%both", "%z", "%y"),
            add("%next", "%both", "%w"),
        ],
        // A few trips write a -0, which the sum has to turn into 0.
        &[
            "%rare = stablehlo.constant dense<997> : tensor<i32>
             %place = stablehlo.remainder %i, %rare : tensor<i32>
             %is_due = stablehlo.compare EQ, %place, %three : (tensor<i32>, tensor<i32>) -> tensor<i1>
             %minus = stablehlo.constant dense<-0.0> : $R
             %half = stablehlo.constant dense<0.5> : $R
             %value = stablehlo.select %is_due, %minus, %half : tensor<i1>, $R"
                .into(),
            write("%y", "%x", "%far", "%value"),
            write("%z", "%zeros", "%i", "%value"),
            add("%next", "%y", "%z"),
        ],
        &[
            "%blank = stablehlo.constant dense<0.25> : tensor<3x8x$E>".into(),
            scatter("%y", "%x", "%ids", 3, "%blank", "%new"),
            gather("%rows", "%x"),
            scatter("%next", "%y", "%ids", 3, "%rows", "%new"),
        ],
    ];
    bodies.map(|lines| format!("{COMMON}\n{}", lines.join("\n"))).into()
}

fn module(body: &str, rows: usize, element: ElementType) -> Arc<Module> {
    let body = body.replace("$R", "tensor<1x8x$E>").replace("$E", element.name()).replace("$N", &rows.to_string());
    let module = loop_module(&format!("tensor<{rows}x8x{element}>"), &body);
    tandem_ir::verify(&module).unwrap();
    module
}

fn compiled(module: &Arc<Module>, native: Native) -> Arc<dyn Routine> {
    tandem_cpu::routine(module.clone(), module.entry().unwrap().body, &options(native, 1)).unwrap()
}

/// Both zeros are among the numbers.
fn table(rows: usize, element: ElementType) -> Tensor {
    let numbers = [-0.0, 1.5, 0.0, -0.0, -2.0, 0.75, -0.0].map(|value| Tensor::filled(element, &[], value));
    let bytes: Vec<u8> = numbers.iter().cycle().take(rows * 8).flat_map(Tensor::bytes).copied().collect();
    Tensor::from_raw(element, &[rows, 8], &bytes)
}

#[test]
fn the_bits_are_those_of_the_evaluator() {
    for body in bodies() {
        for element in [ElementType::F32, ElementType::F64, ElementType::BF16] {
            let module = module(&body, 128, element);
            let evaluator = tandem_eval::routine(module.clone(), module.entry().unwrap().body).unwrap();
            let routines = [compiled(&module, Native::Never), compiled(&module, Native::Always)];
            for trips in [0, 1, 2, 3, 4, 5, 6, 140] {
                let arguments = vec![Tensor::scalar(trips), table(128, element)];
                let expected = finish(&mut *evaluator.clone().frame(), arguments.clone());
                for routine in &routines {
                    let found = finish(&mut *routine.clone().frame(), arguments.clone());
                    assert!(found == expected, "after {trips} trips in {element} of {body}");
                }
            }
        }
    }
}

/// A frame pauses after a fixed amount of estimated work, so its pauses count that.
#[test]
fn the_work_and_the_memory_do_not_grow_with_the_table() {
    const ROWS: usize = 1 << 16;
    for body in bodies() {
        let mut frame = compiled(&module(&body, ROWS, ElementType::F32), Native::Never).frame();
        let mut values = vec![Tensor::scalar(900), table(ROWS, ElementType::F32)];
        let budget = Budget::new(usize::MAX, 0);
        let steps = std::iter::repeat_with(|| frame.resume(&mut values).unwrap());
        let pauses = budget.spend(|| steps.take_while(|&step| step == Step::Paused).count()).unwrap();
        assert!(pauses <= 3 && budget.peak() < ROWS, "{pauses} pauses and {} bytes for {body}", budget.peak());
    }
}
