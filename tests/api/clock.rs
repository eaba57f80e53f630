//! The modelled clock of a whole call, from a run and from the text.

use tandem::{Host, Options, Program, Report, Tensor, Threading, TpuFigures};

use crate::load;
use crate::offload::layers;
use crate::report::{explain, row};
use crate::tpu::{ON_HOST, SQUARING, ten_trips};

const CALLBACK: &str = "stablehlo.custom_call @xla_ffi_python_cpu_callback";
const CONFIG: &str = "{has_side_effect = true, mhlo.backend_config = {index = 0 : ui64}}";

fn trips(count: u64, ty: &str, body: &str) -> String {
    ten_trips(ty, body).replace("dense<10>", &format!("dense<{count}>"))
}

fn logged(count: u64) -> String {
    trips(count, "tensor<4xf32>", &format!("%y = stablehlo.tanh %x : $T\n{CALLBACK}(%y) {CONFIG} : ($T) -> ()"))
}

/// The program gets an argument that is too large for a trial run, and that it does not read.
fn from_text(text: &str, options: &Options) -> Report {
    let text = text.replacen(") ->", ", %unused: tensor<1000000000xf32>) ->", 1);
    let report = tandem::explain(Program::parse(&text).unwrap(), options, None, &mut Host::new()).unwrap();
    assert!(report.to_string().contains("Times are from the text"), "{report}");
    report
}

fn from_run(text: &str, options: &Options) -> TpuFigures {
    let executable = load(text, options);
    let zeros = |it: &tandem::Parameter| Tensor::zeros(it.ty.element().unwrap(), it.ty.static_dims().unwrap());
    let arguments = executable.parameters().iter().map(zeros).collect();
    executable.run(arguments, &mut Host::new().bind_others(|call| Ok(call.zeros()))).unwrap().tpu.unwrap()
}

#[test]
fn the_text_gives_the_times_of_a_run_on_any_threads() {
    let exchange =
        format!("%a = stablehlo.tanh %x : $T\n%b = stablehlo.sine %a {ON_HOST} : $T\n%y = stablehlo.tanh %b : $T");
    let every_third = format!(
        "%three = stablehlo.constant dense<3> : tensor<i32>
         %phase = stablehlo.remainder %i, %three : tensor<i32>
         %y = \"stablehlo.case\"(%phase) ({{
           %a = stablehlo.tanh %x : $T\n %b = stablehlo.sine %a {ON_HOST} : $T\n stablehlo.return %b : $T
         }}, {{ %c = stablehlo.cosine %x : $T\n stablehlo.return %c : $T }}) : (tensor<i32>) -> $T"
    );
    let loader = format!("%b = {CALLBACK}() {CONFIG} : () -> $T\n%y = stablehlo.add %x, %b : $T");
    let programs = [
        trips(20, "tensor<512x256xf32>", &exchange),
        trips(100, "tensor<8xf32>", &every_third),
        trips(40, "tensor<1024x512xf32>", &loader),
        layers(256, 2, true),
        // Long enough to be extrapolated.
        logged(100_000),
    ];
    for text in &programs {
        for (queue, threading) in [(1, Threading::Shared), (16, Threading::Shared), (3, Threading::Separate)] {
            let mut options = Options::default();
            (options.queue, options.threading) = (queue, threading);
            if text.contains("100000") && queue != 16 {
                continue;
            }
            let times = |it: &TpuFigures| [it.seconds, it.waiting_seconds, it.step_seconds];
            let (run, foreseen) = (times(&from_run(text, &options)), times(from_text(text, &options).tpu()));
            let is_close = run.iter().zip(foreseen).all(|(run, foreseen)| (foreseen / run - 1.0).abs() < 1e-3);
            assert!(is_close, "{run:?} and {foreseen:?} with a queue of {queue} for\n{text}");
        }
    }
}

#[test]
fn a_device_waits_for_room_in_a_full_queue() {
    let mut options = Options::default();
    // The host takes 100 µs for each message. The device ends a whole queue ahead of it.
    for (queue, seconds) in [(1, 99.8e-3), (100, 89.9e-3)] {
        options.queue = queue;
        let tpu = from_run(&logged(1000), &options);
        assert!((tpu.seconds - seconds).abs() < 0.2e-3 && tpu.waiting_seconds > 0.99 * tpu.seconds, "{tpu:?}");
    }
    let seconds = from_text(&logged(2_000_000_000), &options).tpu().step_seconds;
    assert!((seconds / 2e5 - 1.0).abs() < 1e-3, "{seconds}");
}

#[test]
fn messages_share_the_link() {
    let two = format!(
        "%b:2 = {CALLBACK}() {CONFIG} : () -> ($T, $T)\n%c = stablehlo.add %x, %b#0 : $T\n%y = stablehlo.add %c, %b#1 : $T"
    );
    let seconds = explain(&ten_trips("tensor<8192x8192xf32>", &two)).tpu().step_seconds;
    assert!((1.0..1.02).contains(&(seconds / (20.0 * 268_435_456.0 / 16e9))), "{seconds}");
}

#[test]
fn a_callback_is_sent_before_the_long_work_that_it_does_not_need() {
    let body = format!(
        "%corner = stablehlo.slice %x [0:1, 0:1] : ($T) -> $C
         %scale = {CALLBACK}(%corner) {CONFIG} : ($C) -> $C\n{}
         %all = stablehlo.broadcast_in_dim %scale, dims = [0, 1] : ($C) -> $T\n %y = stablehlo.multiply %p, %all : $T",
        SQUARING.replace("%y", "%p")
    );
    let report = explain(&ten_trips("tensor<8192x8192xf32>", &body.replace("$C", "tensor<1x1xf32>")));
    assert!(report.tpu().waiting_seconds == 0.0, "{report}");
}

#[test]
fn work_and_copies_before_the_launch_and_after_the_join_count() {
    let text = format!(
        "func.func @main(%x: $T) -> $T {{
           %a = stablehlo.sine %x {ON_HOST} : $T\n %b = stablehlo.tanh %a : $T\n %c = stablehlo.sine %b {ON_HOST} : $T
           return %c : $T
         }}"
    );
    let tpu = from_run(&text.replace("$T", "tensor<250000xf32>"), &Options::default());
    // A megabyte crosses four times, and the host reads and writes one twice.
    let expected = 50e-6 + 4.0 * 1e6 / 16e9 + 4.0 * 1e6 / 50e9;
    assert!(((tpu.step_seconds - tpu.seconds) / expected - 1.0).abs() < 0.01, "{tpu:?}");
}

#[test]
fn kernels_have_their_own_costs_and_an_unknown_one_is_named() {
    let program = |op: &str| {
        let text = format!(
            "func.func public @main(%x: $T) -> $T {{\n%y = {op} : ($T) -> $T\nreturn %y : $T\n}}
             func.func private @inner(%x: $T) -> $T {{\n%y = stablehlo.tanh %x : $T\nreturn %y : $T\n}}"
        );
        explain(&text.replace("$T", "tensor<16384x8192xf32>"))
    };
    let composite = |name: &str, attributes: &str| {
        format!(
            r#"stablehlo.composite "{name}" %x {{composite_attributes = {{{attributes}}}, decomposition = @inner}}"#
        )
    };
    let compiled = r#"stablehlo.custom_call @tpu_custom_call(%x)
        {backend_config = "{\22cost_estimate\22: {\0A\22bytes_accessed\22:819000000000,\0A\22flops\22:1\0A}}"}"#;
    for (op, seconds) in [
        (composite("pallas.kernel", "flops = 197000000000000 : i64"), 1.0),
        (compiled.into(), 1.0),
        (composite("chlo.ragged_dot", ""), 2.0 * 16384.0 * 8192.0 * 8192.0 / 197e12),
        ("stablehlo.custom_call @mystery(%x)".into(), 2.0 * 16384.0 * 8192.0 * 4.0 / 819e9),
    ] {
        let report = program(&op);
        assert!((report.tpu().seconds / seconds - 1.0).abs() < 1e-3, "{report}");
        assert_eq!(report.to_string().contains("is unknown"), op.contains("mystery"), "{report}");
    }
    let text = program("stablehlo.custom_call @mystery(%x)").to_string();
    assert!(row(&text, "The cost of")[0].contains("@mystery at program.mlir:2"), "{text}");
}
