//! The simulated chip: its numbers, its memory and its clock.

use tandem::{Engine, ErrorKind, Host, Options, Outcome, Program, Runtime, Tensor, Trace};

use crate::{EXCHANGE, assert_mentions, cpu, exchange_arguments, load};

fn run(text: &str, options: &Options, arguments: Vec<Tensor>) -> Outcome {
    load(text, options).run(arguments, &mut Host::new().bind("cb0", |call| Ok(call.operands.to_vec()))).unwrap()
}

fn product(precision: &str, attributes: &str) -> String {
    let ty = "tensor<2x2xf32>";
    format!(
        "func.func @main(%a: {ty}, %b: {ty}) -> {ty} {{
           %0 = stablehlo.dot_general %a, %b, contracting_dims = [1] x [0], precision = [{precision}, {precision}] \
           {attributes} : ({ty}, {ty}) -> {ty}
           return %0 : {ty}
         }}"
    )
}

fn published_operands() -> Vec<Tensor> {
    [[0.3744f32, 0.1656, 0.4707, 0.1663], [0.3946, 0.1186, 0.1569, 0.3145]].map(|it| Tensor::new(&[2, 2], &it)).into()
}

/// A loop of ten trips over a state of type `ty`, whose body makes `%y` from `%x` and `%w`.
pub(crate) fn ten_trips(ty: &str, body: &str) -> String {
    format!(
        "func.func @main(%w: {ty}) -> {ty} {{
           %zero = stablehlo.constant dense<0> : tensor<i32>
           %one = stablehlo.constant dense<1> : tensor<i32>
           %ten = stablehlo.constant dense<10> : tensor<i32>
           %end:2 = stablehlo.while(%i = %zero, %x = %w) : tensor<i32>, {ty} cond {{
             %more = stablehlo.compare LT, %i, %ten, SIGNED : (tensor<i32>, tensor<i32>) -> tensor<i1>
             stablehlo.return %more : tensor<i1>
           }} do {{
             {}
             %next = stablehlo.add %i, %one : tensor<i32>
             stablehlo.return %next, %y : tensor<i32>, {ty}
           }}
           return %end#1 : {ty}
         }}",
        body.replace("$T", ty)
    )
}

pub(crate) const SQUARING: &str = "%y = stablehlo.dot_general %x, %w, contracting_dims = [1] x [0] : ($T, $T) -> $T";
pub(crate) const ON_HOST: &str = r#"{mhlo.frontend_attributes = {_xla_compute_type = "host"}}"#;

fn zeros(size: usize) -> Vec<Tensor> {
    vec![Tensor::new(&[size, size], &vec![0f32; size * size])]
}

#[test]
fn a_product_gives_the_digits_of_a_real_tpu() {
    for (engine, whole) in [(Engine::Compiler, false), (Engine::Compiler, true), (Engine::Evaluator, false)] {
        let mut options = Options::default();
        (options.engine, options.whole) = (engine, whole);
        let outcome = run(&product("DEFAULT", ""), &options, published_operands());
        let digits: Vec<_> = outcome.results[0].values::<f32>().iter().map(|it| format!("{it:.8}")).collect();
        // From https://github.com/jax-ml/jax/issues/9973.
        assert_eq!(digits, ["0.17405128", "0.09669876", "0.21180916", "0.10805416"]);
    }
}

#[test]
fn three_passes_leave_out_lower_times_lower_and_six_nothing() {
    let x = 1.0 + 2f32.powi(-9);
    let first = |precision, values: [f32; 4]| {
        run(&product(precision, ""), &Options::default(), vec![Tensor::new(&[2, 2], &values); 2]).results[0].number(0)
    };
    let found = ["DEFAULT", "HIGH", "HIGHEST"].map(|precision| first(precision, [x, 0.0, 0.0, 0.0]));
    assert_eq!(found, [1.0, 1.0 + 2f64.powi(-8), f64::from(x * x)]);
    assert_eq!(first("HIGH", [f32::INFINITY, 0.0, 0.0, 0.0]), f64::INFINITY);
    assert_eq!(first("DEFAULT", [0.0, 1e-39, 1e38, 0.0]), 0.0, "a subnormal is flushed");
}

#[test]
fn a_convolution_is_rounded_and_the_host_is_not() {
    let convolution = "func.func @main(%x: tensor<1x1x1xf32>) -> tensor<1x1x1xf32> {
      %0 = stablehlo.convolution(%x, %x) dim_numbers = [b, 0, f]x[0, i, o]->[b, 0, f], window = {}
        {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<1x1x1xf32>, tensor<1x1x1xf32>) -> tensor<1x1x1xf32>
      return %0 : tensor<1x1x1xf32>
    }";
    assert_eq!(
        run(convolution, &Options::default(), vec![Tensor::new(&[1, 1, 1], &[1.001f32])]).results[0].number(0),
        1.0
    );
    for whole in [false, true] {
        let (mut options, text) = (Options::default(), product("DEFAULT", ON_HOST));
        options.whole = whole;
        assert_eq!(
            run(&text, &options, published_operands()).results,
            run(&text, &cpu(), published_operands()).results
        );
    }
}

#[test]
fn a_product_with_a_vector_is_exact_unless_that_assumption_is_dropped() {
    let text = "func.func @main(%x: tensor<1xf32>) -> tensor<f32> {
      %0 = stablehlo.dot_general %x, %x, contracting_dims = [0] x [0] : (tensor<1xf32>, tensor<1xf32>) -> tensor<f32>
      return %0 : tensor<f32>
    }";
    let square = |options: &Options| run(text, options, vec![Tensor::new(&[1], &[1.001f32])]).results[0].number(0);
    let mut options = Options::default();
    assert_eq!(square(&options), f64::from(1.001f32 * 1.001));
    options.chip.set("exact_matrix_vector", 0.0).unwrap();
    assert_eq!(square(&options), 1.0);
}

#[test]
fn a_loop_rounds_what_changes_in_every_trip_and_stays_compiled() {
    let w = vec![Tensor::new(&[2, 2], &[1.1f32, 0.0, 0.0, 1.1])];
    let outcome = run(&ten_trips("tensor<2x2xf32>", SQUARING), &Options::default(), w);
    let bf16 = |x: f32| f32::from_bits((x.to_bits() + 0x7fff + (x.to_bits() >> 16 & 1)) & !0xffff);
    let power = (0..10).fold(1.1, |x, _| bf16(x) * bf16(1.1));
    assert_eq!(outcome.results[0].values::<f32>(), [power, 0.0, 0.0, power]);
    assert_eq!(outcome.evaluated_ops_in_loops, 0);
}

#[test]
fn verify_measures_each_result_and_names_the_lossy_op() {
    let verify = |precision| {
        let (text, options) = (product(precision, ""), Options::default());
        let results = run(&text, &options, published_operands()).results;
        tandem::verify(Program::parse(text).unwrap(), &options, published_operands(), &mut Host::new(), &results)
            .unwrap()
    };
    let (lossy, exact) = (verify("DEFAULT"), verify("HIGHEST"));
    assert!((lossy.results[0].absolute - (0.17405128 - (0.3744 * 0.3946 + 0.1656 * 0.1569))).abs() < 1e-7, "{lossy}");
    assert_eq!(
        lossy.losses.iter().map(|it| (&*it.op, it.place.line, it.passes)).collect::<Vec<_>>(),
        [("stablehlo.dot_general", 2, 1)]
    );
    assert_eq!((exact.results[0].absolute, exact.losses.len()), (0.0, 0));
}

#[test]
fn check_nan_stops_at_the_first_with_its_line_and_iteration() {
    let mut options = Options::default();
    options.check_nan = true;
    for mark in ["", ON_HOST] {
        let text = ten_trips("tensor<2xf32>", &format!("%y = stablehlo.log %x {mark} : $T"));
        let error = load(&text, &options).run(vec![Tensor::new(&[2], &[1e9f32, 2.0])], &mut Host::new()).unwrap_err();
        assert_mentions(
            &error,
            &["`stablehlo.log` gave a NaN at index [1]", "program.mlir:9:", "iteration 2", "-0.366"],
        );
    }
    let unchosen = "%nan = stablehlo.constant dense<0x7FC00000> : $T\n %same = stablehlo.convert %nan : $T
                    %yes = stablehlo.constant dense<true> : tensor<i1>\n %y = stablehlo.select %yes, %x, %same : tensor<i1>, $T";
    assert_eq!(
        run(&ten_trips("tensor<f32>", unchosen), &options, vec![Tensor::scalar(1f32)]).results[0].number(0),
        1.0
    );
    assert_eq!(run(EXCHANGE, &options, exchange_arguments(2)).results[0].values::<f32>(), [4.0, -12.0]);
}

fn refusal(text: &str, options: &Options) -> tandem::Error {
    let error = Runtime::embedded().load(Program::parse(text).unwrap(), options).err().unwrap();
    assert_eq!(error.kind, ErrorKind::OutOfMemory);
    error
}

#[test]
fn running_out_of_memory_lists_the_largest_buffers_before_any_is_made() {
    let text = ten_trips("tensor<9x9x9x9x9x9x9x9x9xf32>", "%y = stablehlo.tanh %x : $T");
    assert_mentions(
        &refusal(&text, &Options::default()),
        &["a v5e has 16.00 GiB", "1.44 GiB plain, 36.49 GiB padded", "program.mlir:"],
    );
    let mut options = cpu();
    options.memory_limit = Some(1 << 30);
    assert_mentions(&refusal(&text, &options), &["the limit on this machine is 1.00 GiB", "1.44 GiB plain"]);
    if cfg!(target_os = "linux") {
        refusal(&ten_trips("tensor<1000000x1000000xf32>", SQUARING), &cpu());
    }
}

#[test]
fn buffers_are_freed_and_what_is_fused_or_on_the_host_does_not_count() {
    const MATRIX: u64 = 128 * 128 * 4;
    let matrices = |body: &str| {
        let figures = run(&ten_trips("tensor<128x128xf32>", body), &Options::default(), zeros(128)).tpu.unwrap();
        (figures.argument_bytes / MATRIX, figures.peak_bytes / MATRIX)
    };
    // The argument, and the state updated in place.
    assert_eq!(
        matrices("%a = stablehlo.tanh %x : $T\n %b = stablehlo.sine %x : $T\n %y = stablehlo.add %a, %b : $T"),
        (1, 2)
    );
    let step = |to: &str, from: &str| SQUARING.replace("%y", to).replace("%x", from) + "\n";
    assert_eq!(matrices(&(step("%a", "%x") + &step("%b", "%a") + &step("%c", "%b") + &step("%y", "%c"))), (1, 3));
    assert_eq!(matrices(&format!("%y = stablehlo.tanh %x {ON_HOST} : $T")), (0, 0));
}

#[test]
fn modelled_time_follows_the_roofline() {
    let seconds = |body: &str, tflops: f64| {
        let mut options = Options::default();
        options.chip.set("bf16_tflops", tflops).unwrap();
        options.chip.set("kernel_us", 0.0).unwrap();
        run(&ten_trips("tensor<128x128xf32>", body), &options, zeros(128)).tpu.unwrap().seconds
    };
    let (flops, matrix) = (10.0 * 2.0 * 128f64.powi(3), 10.0 * 128.0 * 128.0 * 4.0);
    let highest = SQUARING.replace(" :", ", precision = [HIGHEST, HIGHEST] :");
    for (found, roofline) in [
        (seconds(SQUARING, 1.0), flops / 1e12),
        (seconds(&highest, 1.0), 6.0 * flops / 1e12),
        // The weights are narrowed once, and each trip reads half a matrix of them.
        (seconds(SQUARING, 197.0), (2.5 * matrix + 1.5 * matrix / 10.0) / 819e9),
        (seconds("%a = stablehlo.tanh %x : $T\n %y = stablehlo.add %a, %x : $T", 1.0), 2.0 * matrix / 819e9),
    ] {
        assert!((1.0..1.03).contains(&(found / roofline)), "{found} is not {roofline}");
    }
}

#[test]
fn a_trace_is_bounded_and_its_tracks_do_not_overlap() {
    let events = |mut options: Options, steps| {
        options.trace = true;
        let text = Trace::of(&run(EXCHANGE, &options, exchange_arguments(steps))).json();
        let file: serde_json::Value = serde_json::from_str(&text).unwrap();
        let mut events = file["traceEvents"].as_array().unwrap().clone();
        events.retain(|event| event["ph"] == "X");
        events
    };
    for options in [Options::default(), cpu()] {
        let events = events(options, 3);
        assert_eq!(events.iter().filter(|event| event["name"] == "wait for host_compute_channel_0_retvals").count(), 3);
        let mut free_at = std::collections::HashMap::new();
        for event in &events {
            let (start, duration) = (event["ts"].as_f64().unwrap(), event["dur"].as_f64().unwrap());
            assert!(free_at.insert(event["tid"].as_u64(), start + duration).unwrap_or(0.0) <= start + 1e-9, "{event}");
        }
    }
    assert!((10_000..=40_000).contains(&events(Options::default(), 10_000).len()));
}
