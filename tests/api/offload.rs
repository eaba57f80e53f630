//! Arrays in the host's memory: what they take of each memory, and how their transfers are hidden.

use tandem::{Host, Options, Program, Report, Tensor, Verdict};

use crate::report::{explain, row};
use crate::tpu::ON_HOST;
use crate::{assert_mentions, cpu, every_way, load};

const MIB: u64 = 1 << 20;
pub(crate) const PINNED: &str = r#"mhlo.memory_kind = "pinned_host""#;

pub(crate) fn put(result: &str, value: &str, memory: &str, ty: &str) -> String {
    format!(
        r#"{result} = stablehlo.custom_call @annotate_device_placement({value}) {{has_side_effect = true,
          mhlo.frontend_attributes = {{_xla_buffer_placement = "{memory}"}}}} : ({ty}) -> {ty}
        "#
    )
}

/// 32 layers of `side` by `side`, whose weights are in the host's memory. With `saves`, their outputs go there too.
pub(crate) fn layers(side: usize, rows: usize, saves: bool) -> String {
    let save = put("%kept", "%y", "pinned_host", "$X")
        + "%row = stablehlo.reshape %kept : ($X) -> $R
           %stacked = stablehlo.dynamic_update_slice %stack, %row, %i, %zero, %zero : ($S, $R, $I, $I, $I) -> $S";
    format!(
        "func.func @main(%all: $A {{{PINNED}}}, %first: $X) -> ($X, tensor<f32>) {{
           %zero = stablehlo.constant dense<0> : $I
           %one = stablehlo.constant dense<1> : $I
           %count = stablehlo.constant dense<32> : $I
           %empty = stablehlo.constant dense<0.0> : $S
           %end:3 = stablehlo.while(%i = %zero, %x = %first, %stack = %empty) : $I, $X, $S cond {{
             %more = stablehlo.compare LT, %i, %count, SIGNED : ($I, $I) -> tensor<i1>
             stablehlo.return %more : tensor<i1>
           }} do {{
             %cut = stablehlo.dynamic_slice %all, %i, %zero, %zero, sizes = [1, {side}, {side}] : ($A, $I, $I, $I) -> $C
             %own = stablehlo.reshape %cut : ($C) -> $W
             {}
             %y = stablehlo.dot_general %x, %w, contracting_dims = [1] x [0] : ($X, $W) -> $X
             {}
             %next = stablehlo.add %i, %one : $I
             stablehlo.return %next, %y, %stacked : $I, $X, $S
           }}
           %corner = stablehlo.slice %end#2 [31:32, 0:1, 0:1] : ($S) -> tensor<1x1x1xf32>
           %last = stablehlo.reshape %corner : (tensor<1x1x1xf32>) -> tensor<f32>
           return %end#1, %last : $X, tensor<f32>
         }}",
        put("%w", "%own", "device", "$W"),
        if saves { &save } else { "%stacked = stablehlo.convert %stack : $S" },
    )
    .replace("$A", &format!("tensor<32x{side}x{side}xf32>"))
    .replace("$C", &format!("tensor<1x{side}x{side}xf32>"))
    .replace("$W", &format!("tensor<{side}x{side}xf32>"))
    .replace("$S", &format!("tensor<32x{rows}x{side}xf32>"))
    .replace("$R", &format!("tensor<1x{rows}x{side}xf32>"))
    .replace("$X", &format!("tensor<{rows}x{side}xf32>"))
    .replace("$I", "tensor<i32>")
}

pub(crate) fn explain_with(text: &str, figures: &[(&str, f64)]) -> Report {
    let mut options = Options::default();
    figures.iter().for_each(|&(name, value)| options.chip.set(name, value).unwrap());
    tandem::explain(Program::parse(text).unwrap(), &options, None, &mut Host::new()).unwrap()
}

#[test]
fn weights_and_saved_outputs_stay_off_the_chip() {
    let report = explain(&layers(8192, 8192, true));
    let tpu = report.tpu();
    // Each of the two stacks has 32 matrices of 256 MiB.
    assert_eq!((tpu.argument_bytes, tpu.host_bytes), (256 * MIB, 2 * 32 * 256 * MIB));
    assert!(tpu.peak_bytes <= 10 * 256 * MIB && tpu.verdict == Verdict::Fits, "{report}");
    assert_eq!(row(&report.to_string(), "host memory")[1], "16.00 GiB of 48.00 GiB: fits");
}

#[test]
fn values_that_wait_on_the_host_outside_a_loop_all_count() {
    let mut body = String::new();
    for at in 1..=4 {
        body += &format!("%x{at} = stablehlo.tanh %x{} : $T\n", at - 1);
        body += &put(&format!("%kept{at}"), &format!("%x{at}"), "pinned_host", "$T");
    }
    for at in 1..=4 {
        body += &put(&format!("%back{at}"), &format!("%kept{}", 5 - at), "device", "$T");
        body += &crate::capacity::product(&format!("%x{}", at + 4), &format!("%x{}", at + 3), &format!("%back{at}"));
    }
    let text = format!("func.func @main(%x0: $T) -> $T {{\n{body}return %x8 : $T\n}}");
    assert_eq!(explain(&text.replace("$T", "tensor<8192x8192xf32>")).tpu().host_bytes, 4 * 256 * MIB);
}

#[test]
fn the_hosts_memory_is_limited() {
    let report = explain_with(&layers(8192, 8192, true), &[("host_gib", 12.0)]);
    assert_eq!(report.tpu().verdict, Verdict::DoesNotFit);
    assert_mentions(&report.require_fit().unwrap_err(), &["16.00 GiB", "host's memory", "12.00 GiB"]);
}

#[test]
fn transfers_pass_while_the_chip_computes_if_it_has_memory_for_them() {
    // At 20 TFLOP/s a product takes 55 ms, and a matrix crosses in 17.
    let (product, crossing) = (2.0 * 8192f64.powi(3) / 20e12, 256.0 * MIB as f64 / 16e9);
    for saves in [false, true] {
        let report = explain_with(&layers(8192, 8192, saves), &[("bf16_tflops", 20.0)]);
        assert!(report.tpu().step_seconds < 32.0 * product * 1.04, "{report}");
    }
    let [with, without] = [1.0 / 16.0, 0.0]
        .map(|share| explain_with(&layers(8192, 8192, false), &[("bf16_tflops", 20.0), ("staging_share", share)]));
    assert!((without.tpu().step_seconds / (32.0 * (product + crossing)) - 1.0).abs() < 0.02, "{without}");
    assert_eq!(with.peak_bytes() - without.peak_bytes(), 2 * 256 * MIB);
}

/// Momentum in the host's memory, updated on the chip or on the host.
fn momentum(ty: &str, sharding: &str, on_host: bool) -> String {
    let (mark, fetch) = match on_host {
        true => (ON_HOST, "%old = stablehlo.convert %m : $T".into()),
        false => ("", put("%old", "%m", "device", "$T")),
    };
    format!(
        "func.func @main(%w: $T {{tf.aliasing_output = 0 : i32 {sharding}}},
                         %m: $T {{{PINNED}, tf.aliasing_output = 1 : i32 {sharding}}}) -> ($T, $T {{{PINNED} {sharding}}}) {{
           %rate = stablehlo.constant dense<0.9> : $T
           {fetch}
           %g = stablehlo.tanh %w : $T
           %damped = stablehlo.multiply %old, %rate {mark} : $T
           %new = stablehlo.add %damped, %g {mark} : $T
           %y = stablehlo.subtract %w, %new : $T
           {}
           return %y, %kept : $T, $T
         }}",
        put("%kept", "%new", "pinned_host", "$T")
    )
    .replace("$T", ty)
}

#[test]
fn a_large_update_passes_in_pieces_and_uses_both_directions_at_once() {
    let report = explain(&momentum("tensor<32768x32768xf32>", "", false));
    let (tpu, one_way) = (report.tpu(), 4096.0 * MIB as f64 / 16e9);
    assert_eq!((tpu.argument_bytes, tpu.host_bytes), (4096 * MIB, 4096 * MIB));
    // The weights, the gradient, and pieces under way. The momentum is never there whole.
    assert!(tpu.peak_bytes < (2 * 4096 + 2560) * MIB, "{report}");
    assert!((one_way..1.15 * one_way).contains(&tpu.step_seconds), "{report}");
}

#[test]
fn each_chip_has_its_share_of_a_sharded_host_array_and_pieces_need_no_collective() {
    let main = momentum("tensor<32768x32768xf32>", r#", sdy.sharding = #sdy.sharding<@mesh, [{"d"}, {}]>"#, false);
    let report = explain(&format!("sdy.mesh @mesh = <[\"d\"=8]>\n{main}"));
    assert_eq!((report.tpu().argument_bytes, report.tpu().host_bytes), (512 * MIB, 512 * MIB));
    assert!(!report.to_string().contains("collectives"), "{report}");
}

#[test]
fn a_small_argument_or_result_in_the_hosts_memory_is_no_traffic_but_takes_time() {
    let executable = load(&momentum("tensor<512x512xf32>", "", false), &Options::default());
    let outcome = executable.run(vec![Tensor::new(&[512, 512], &vec![1f32; 1 << 18]); 2], &mut Host::new()).unwrap();
    let tpu = outcome.tpu.unwrap();
    assert_eq!((outcome.traffic.messages, tpu.argument_bytes, tpu.host_bytes), (0, MIB, MIB));
    // The launch, and a copy each way.
    assert!((tpu.step_seconds - tpu.seconds - 50e-6 - 2.0 * MIB as f64 / 16e9).abs() < 1e-6, "{tpu:?}");
}

#[test]
fn pieces_and_early_fetches_change_no_bit() {
    let numbers = |dims: &[usize]| {
        let count = dims.iter().product::<usize>();
        Tensor::new(dims, &(0..count).map(|at| (at % 1009) as f32 / 1e5 - 0.004).collect::<Vec<_>>())
    };
    let update = |on_host| (momentum("tensor<700x301xf32>", "", on_host), vec![numbers(&[700, 301]); 2]);
    let streamed = (layers(256, 2, true), vec![numbers(&[32, 256, 256]), numbers(&[2, 256])]);
    for (text, arguments) in [update(false), update(true), streamed] {
        for mut options in every_way().into_iter().filter(|options| options.engine == cpu().engine) {
            // A piece then has 256 KiB.
            options.chip.set("hbm_gib", 0.125).unwrap();
            let split = load(&text, &options).run(arguments.clone(), &mut Host::new()).unwrap();
            options.whole = true;
            let whole = load(&text, &options).run(arguments.clone(), &mut Host::new()).unwrap();
            assert!(split.results == whole.results && split.traffic.messages >= 6, "{:?}", split.traffic);
        }
    }
}
