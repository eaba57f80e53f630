//! What loops promise beyond their results: no allocation, pauses, trip counts, and the same bits at every tier.

mod allocator;
mod updates;

use std::sync::Arc;

use tandem_cpu::{Native, Options};
use tandem_eval::{Frame, Routine, Step};
use tandem_ir::{ElementType, Module, Source, Tensor};

/// A function of a trip count and a state of type `S`, with the body computing `%next` from `%x` and the trip `%i`.
fn loop_module(state: &str, body: &str) -> Arc<Module> {
    let text = format!(
        "func.func @main(%n: tensor<i32>, %first: $S) -> $S {{
          %zero = stablehlo.constant dense<0> : tensor<i32>
          %one = stablehlo.constant dense<1> : tensor<i32>
          %nought = stablehlo.constant dense<0.0> : tensor<f32>
          %last:2 = stablehlo.while(%i = %zero, %x = %first) : tensor<i32>, $S cond {{
            %more = stablehlo.compare NE, %i, %n : (tensor<i32>, tensor<i32>) -> tensor<i1>
            stablehlo.return %more : tensor<i1>
          }} do {{
            {body}
            %j = stablehlo.add %i, %one : tensor<i32>
            stablehlo.return %j, %next : tensor<i32>, $S
          }}
          return %last#1 : $S
        }}"
    );
    Arc::new(tandem_syntax::parse(Source::new("loop.mlir", text.replace("$S", state))).unwrap())
}

/// The same for a state of `f32` in this shape, compiled.
fn counted_loop(shape: &str, body: &str, options: &Options) -> Arc<dyn Routine> {
    let module = loop_module(&format!("tensor<{shape}xf32>"), body);
    let body = module.entry().unwrap().body;
    tandem_cpu::routine(module, body, options).unwrap()
}

fn arguments(trips: i32, shape: &[usize]) -> Vec<Tensor> {
    let values: Vec<f32> = (0..shape.iter().product()).map(|at: usize| (at % 17) as f32 / 19.0 - 0.4).collect();
    vec![Tensor::scalar(trips), Tensor::new(shape, &values)]
}

/// Answers each request with its own operands.
fn finish(frame: &mut dyn Frame, mut values: Vec<Tensor>) -> Tensor {
    while frame.resume(&mut values).unwrap() != Step::Done {}
    values.remove(0)
}

fn options(native: Native, threads: usize) -> Options {
    Options { threads, native, ..Options::default() }
}

const SMOOTH: &str = "
    %s = stablehlo.sine %x : $S
    %t = stablehlo.tanh %x : $S
    %square = stablehlo.multiply %t, %t : $S
    %sum = stablehlo.reduce(%square init: %nought) applies stablehlo.add across dimensions = [0, 1] : ($S, tensor<f32>) -> tensor<f32>
    %scale = stablehlo.rsqrt %sum : tensor<f32>
    %wide = stablehlo.broadcast_in_dim %scale, dims = [] : (tensor<f32>) -> $S
    %p = stablehlo.dot_general %s, %t, contracting_dims = [0] x [1] : ($S, $S) -> $S
    %q = stablehlo.multiply %p, %wide : $S
    %r = stablehlo.cosine %q : $S
    %next = stablehlo.subtract %r, %s : $S";

const CALLS_HOST: &str = r#"
    %y = stablehlo.negate %x : $S
    %next = "tandem.host_call"(%y) <{name = "cb0", has_effect = true}> : ($S) -> $S"#;

/// Reads a row, clears it, and only then uses what it read.
const MOVES_ROWS: &str = "
    %row = stablehlo.dynamic_slice %x, %i, %zero, sizes = [1, 8] : ($S, tensor<i32>, tensor<i32>) -> tensor<1x8xf32>
    %blank = stablehlo.broadcast_in_dim %nought, dims = [] : (tensor<f32>) -> tensor<1x8xf32>
    %y = stablehlo.dynamic_update_slice %x, %blank, %i, %zero : ($S, tensor<1x8xf32>, tensor<i32>, tensor<i32>) -> $S
    %next = stablehlo.dynamic_update_slice %y, %row, %zero, %zero : ($S, tensor<1x8xf32>, tensor<i32>, tensor<i32>) -> $S";

#[test]
fn more_trips_allocate_no_more() {
    for (size, body) in [(2, SMOOTH), (40, SMOOTH), (2, CALLS_HOST), (40, CALLS_HOST), (40, MOVES_ROWS)] {
        for native in [Native::Never, Native::Always] {
            let routine = counted_loop(&format!("{size}x{size}"), body, &options(native, 1));
            assert_eq!(routine.evaluated_ops_in_loops(), 0);
            let [_, few, many] = [5, 5, 50].map(|trips| {
                let values = arguments(trips, &[size, size]);
                allocator::count(|| drop(finish(&mut *routine.clone().frame(), values)))
            });
            assert!(few > 0 && few == many, "{few} allocations, then {many}, at size {size} of {body}");
        }
    }
}

#[test]
fn a_small_result_leaves_in_the_tensor_that_its_argument_came_in_unless_that_is_shared() {
    let text = "func.func @main(%a: tensor<2xf32>, %b: tensor<i32>) -> (tensor<2xf32>, tensor<i32>) {
      %0 = stablehlo.negate %a : tensor<2xf32>
      %1 = stablehlo.negate %b : tensor<i32>
      return %0, %1 : tensor<2xf32>, tensor<i32>
    }";
    let module = tandem_syntax::parse(Source::new("call.mlir", text)).unwrap();
    let body = module.entry().unwrap().body;
    let mut frame = tandem_cpu::routine(Arc::new(module), body, &Options::default()).unwrap().frame();
    let mut values = vec![Tensor::new(&[2], &[1f32, 2.]), Tensor::scalar(3)];
    frame.resume(&mut values).unwrap();
    assert_eq!(allocator::count(|| drop(frame.resume(&mut values))), 0);
    let held = values[0].clone();
    frame.resume(&mut values).unwrap();
    assert_eq!(values, [Tensor::new(&[2], &[-1f32, -2.]), Tensor::scalar(-3)]);
    assert_eq!(held.values::<f32>(), [1., 2.]);
}

#[test]
fn state_that_is_given_away_changes_in_place() {
    let values = arguments(30, &[100, 100]);
    let address = values[1].bytes().as_ptr();
    let result = finish(&mut *counted_loop("100x100", MOVES_ROWS, &Options::default()).frame(), values);
    assert_eq!(result.bytes().as_ptr(), address);
}

#[test]
fn a_large_tensor_crosses_without_a_copy() {
    let body = r#"%next = "tandem.host_call"(%x) <{name = "cb0", has_effect = true}> : ($S) -> $S"#;
    let (mut frame, mut values) = (counted_loop("40x40", body, &Options::default()).frame(), arguments(2, &[40, 40]));
    for _ in 0..3 {
        let given = Tensor::zeros(ElementType::F32, &[40, 40]);
        *values.last_mut().unwrap() = given.clone();
        frame.resume(&mut values).unwrap();
        assert_eq!(values[0].bytes().as_ptr(), given.bytes().as_ptr());
    }
}

#[test]
fn neither_the_tier_nor_the_threads_change_a_bit() {
    // The dynamics are chaotic, and the small loops run long enough to turn native midway.
    for (size, trips) in [(1, 20_000), (3, 5000), (4, 5000), (5, 1500), (7, 1500), (8, 1500), (130, 3)] {
        let [first, rest @ ..] = [options(Native::Never, 1), options(Native::Always, 2), options(Native::WhenHot, 3)]
            .map(|options| {
                finish(
                    &mut *counted_loop(&format!("{size}x{size}"), SMOOTH, &options).frame(),
                    arguments(trips, &[size, size]),
                )
            });
        assert!(first.values::<f32>().iter().all(|value| value.is_finite()));
        assert_eq!(rest, [first.clone(), first], "size {size}");
    }
}

#[test]
fn a_long_loop_pauses_and_counts_its_trips_and_ticks() {
    let body = r#""tandem.tick"() <{picoseconds = 3}> : () -> ()
        %next = stablehlo.negate %x : $S"#;
    for (native, trips) in [(Native::Never, 100_001), (Native::WhenHot, 3_000_001)] {
        let (mut frame, mut values) = (counted_loop("4", body, &options(native, 1)).frame(), arguments(trips, &[4]));
        let (first, mut pauses) = (values[1].number(1), 0);
        while frame.resume(&mut values).unwrap() == Step::Paused {
            pauses += 1;
        }
        assert!(pauses >= 2);
        assert_eq!(
            (values[0].number(1), frame.trips(), frame.take_picoseconds()),
            (-first, trips as u64, 3 * trips as u64)
        );
    }
}

#[test]
fn a_rare_request_knows_its_trip() {
    let body = r#"
        %period = stablehlo.constant dense<250000> : tensor<i32>
        %phase = stablehlo.remainder %i, %period : tensor<i32>
        %due = stablehlo.compare EQ, %phase, %one : (tensor<i32>, tensor<i32>) -> tensor<i1>
        "stablehlo.if"(%due) ({
          "tandem.send"(%i) <{key = "k"}> : (tensor<i32>) -> ()
          stablehlo.return
        }, {
          stablehlo.return
        }) : (tensor<i1>) -> ()
        %next = stablehlo.negate %x : $S"#;
    let (mut frame, mut values) = (counted_loop("4", body, &Options::default()).frame(), arguments(600_000, &[4]));
    let mut seen = Vec::new();
    loop {
        match frame.resume(&mut values).unwrap() {
            Step::Request(_) => seen.push((frame.iterations().to_vec(), values.remove(0).integer(0))),
            Step::Paused => {}
            Step::Done => break,
        }
    }
    assert_eq!(seen, [1, 250_001, 500_001].map(|trip| (vec![trip as u64], trip)));
}

#[test]
fn an_op_without_a_fast_form_is_counted() {
    let routine = counted_loop("4", "%next = chlo.digamma %x : $S -> $S", &Options::default());
    assert_eq!(routine.evaluated_ops_in_loops(), 1);
    let result = finish(&mut *routine.frame(), vec![Tensor::scalar(1), Tensor::new(&[4], &[1f32; 4])]);
    assert!((result.number(0) + 0.577_215_7).abs() < 1e-6);
}
