//! What a report says first: where the time goes, on which lines, and what to beware of.

use tandem::{Host, Options, Program, Report, Tensor};

use crate::report::{explain, row};
use crate::tpu::{ON_HOST, SQUARING, ten_trips};
use crate::{EXCHANGE, exchange_arguments};

/// The rows of the table whose title starts like this.
fn rows(report: &Report, title: &str) -> Vec<String> {
    let text = report.details();
    let table = text.split("\n\n").find(|table| table.starts_with(title)).unwrap_or_else(|| panic!("{text}"));
    table.lines().skip(2).map(|row| row.split_whitespace().collect::<Vec<_>>().join(" ")).collect()
}

fn assert_close(found: f64, expected: f64) {
    assert!((found / expected - 1.0).abs() < 1e-3, "{found} is not {expected}");
}

#[test]
fn the_parts_of_a_step_are_what_the_chips_figures_give_and_add_up() {
    let body = format!("{}\n%y = stablehlo.reverse %p, dims = [0] : $T", SQUARING.replace("%y", "%p"));
    let report = explain(&ten_trips("tensor<8192x8192xbf16>", &body));
    let spent = report.time_spent().unwrap();
    // A v5e does 197 TFLOP/s.
    assert_close(spent.products, 10.0 * 2.0 * 8192f64.powi(3) / 197e12);
    assert_close(
        spent.products + spent.memory + spent.other + spent.collectives + spent.host,
        report.tpu().step_seconds,
    );

    // It moves 819 GB/s, and each trip reads 128 MiB and writes as much.
    let spent = explain(&ten_trips("tensor<8192x8192xbf16>", "%y = stablehlo.negate %x : $T")).time_spent().unwrap();
    assert_close(spent.memory, 10.0 * 2.0 * 134_217_728.0 / 819e9);
    assert_eq!((spent.products, spent.collectives), (0.0, 0.0));
}

/// Two loops with the same body, on the lines 1 and 2 of `f.py`. Each makes as many trips as an argument says.
fn two_loops() -> String {
    let one = |name: &str, from: &str, line: usize| {
        format!(
            "%{name}:2 = stablehlo.while(%i = %zero, %x = {from}) : tensor<i32>, $T cond {{
               %more = stablehlo.compare LT, %i, %{name}_trips, SIGNED : (tensor<i32>, tensor<i32>) -> tensor<i1>
               stablehlo.return %more : tensor<i1>
             }} do {{
               %y = stablehlo.tanh %x : $T
               %next = stablehlo.add %i, %one : tensor<i32>
               stablehlo.return %next, %y : tensor<i32>, $T
             }} loc(\"f.py\":{line}:0)"
        )
    };
    let text = format!(
        "func.func @main(%w: $T, %a_trips: tensor<i32>, %b_trips: tensor<i32>) -> $T {{
           %zero = stablehlo.constant dense<0> : tensor<i32>
           %one = stablehlo.constant dense<1> : tensor<i32>
           {}\n{}
           return %b#1 : $T
         }}",
        one("a", "%w", 1),
        one("b", "%a#1", 2)
    );
    text.replace("$T", "tensor<128x128xf32>")
}

fn with_trips(trips: [i32; 2]) -> Report {
    let mut arguments = vec![Tensor::new(&[128, 128], &[0f32; 128 * 128])];
    arguments.extend(trips.map(|trips| Tensor::new(&[], &[trips])));
    tandem::explain(Program::parse(two_loops()).unwrap(), &Options::default(), Some(arguments), &mut Host::new())
        .unwrap()
}

#[test]
fn each_loop_is_charged_with_the_trips_that_it_made() {
    let report = with_trips([25, 75]);
    let rows = rows(&report, "Device time by line");
    assert!(rows[0].contains(" 75% memory f.py:2") && rows[1].contains(" 25% memory f.py:1"), "{report}");
    assert_eq!(report.warnings(), [""; 0]);
}

#[test]
fn a_loop_that_never_ran_is_a_warning_and_not_a_share_of_waiting() {
    let report = explain(EXCHANGE);
    let text = report.to_string();
    assert!(row(&text, "warning")[1].contains("program.mlir:5 ran zero times on made-up inputs"), "{text}");
    assert!(!text.contains("is waiting") && report.time_spent().is_none(), "{text}");
    assert!(row(&text, "step time")[1].starts_with("more than"), "{text}");
    assert!(rows(&report, "Host work by line, for one trip")[0].starts_with("100 µs"), "{text}");

    let mut host = Host::new().bind("cb0", |call| Ok(call.zeros()));
    let program = Program::parse(EXCHANGE).unwrap();
    let report = tandem::explain(program, &Options::default(), Some(exchange_arguments(7)), &mut host).unwrap();
    assert!(report.warnings().is_empty() && report.to_string().contains("is waiting"), "{report}");
    assert!(rows(&report, "Host work by line")[0].starts_with("700 µs"), "{report}");

    // The device's own loops count too, and one that did run is not named.
    assert!(explain(&two_loops()).warnings()[0].starts_with("The loops at f.py:1, f.py:2 ran zero times"));
    assert!(with_trips([3, 0]).warnings()[0].starts_with("The loop at f.py:2 ran zero times on these inputs"));
}

#[test]
fn an_op_of_a_shared_function_has_the_line_of_each_call() {
    let report = explain(&format!(
        r#"func.func @main(%x: tensor<8xf32>) -> tensor<8xf32> {{
             %a = call @library(%x) : (tensor<8xf32>) -> tensor<8xf32> loc("mine.py":3:0)
             %b = call @library(%a) {ON_HOST} : (tensor<8xf32>) -> tensor<8xf32> loc("mine.py":4:0)
             return %b : tensor<8xf32>
           }}
           func.func private @library(%x: tensor<8xf32>) -> tensor<8xf32> {{
             %y = stablehlo.tanh %x : tensor<8xf32> loc("/env/site-packages/theirs.py":9:0)
             return %y : tensor<8xf32>
           }}"#
    ));
    assert!(rows(&report, "Device time by line")[0].contains("mine.py:3"), "{report}");
    assert!(rows(&report, "Host work by line")[0].ends_with("marked for the host tanh mine.py:4"), "{report}");
    assert!(!report.details().contains("theirs.py") && !report.details().contains("debug_info"), "{report}");
}

#[test]
fn a_buffer_has_the_name_of_the_programs_argument_and_not_of_the_devices() {
    let program = |name: &str| {
        format!(
            r#"func.func @main(%unused: tensor<f32>, %w: tensor<512x128xf32> {name}) -> tensor<512x128xf32> {{
                 %y = stablehlo.tanh %w : tensor<512x128xf32>
                 return %y : tensor<512x128xf32>
               }}"#
        )
    };
    let named = rows(&explain(&program(r#"loc("params['w']")"#)), "Largest buffers");
    assert_eq!(named[0], "256.00 KiB f32[512,128] params['w'] program.mlir:2");
    let report = explain(&program(""));
    assert!(rows(&report, "Largest buffers")[0].contains("argument 1"), "{report}");
    assert!(report.to_string().contains("as_text(debug_info=True)"), "{report}");
}

#[test]
fn a_mark_that_is_not_followed_is_a_warning() {
    let warnings = |mark: &str| {
        let body = format!(
            r#"%first = stablehlo.slice %x [0:1] : ($T) -> tensor<1xf32>
               %root = stablehlo.sqrt %first {ON_HOST} : tensor<1xf32>
               %wide = stablehlo.broadcast_in_dim %root, dims = [0] {mark} : (tensor<1xf32>) -> $T loc("f.py":7:0)
               %y = stablehlo.tanh %wide : $T"#
        );
        explain(&ten_trips("tensor<4096xf32>", &body)).warnings().join(" ")
    };
    let expected = "The mark on broadcast_in_dim at f.py:7 is not followed: it is marked for the host, \
                    but its operands are smaller than its result, so they cross.";
    assert_eq!([warnings(ON_HOST), warnings("")], [expected, ""]);
}

#[test]
fn work_on_64_bits_is_pointed_out_only_where_the_device_does_it() {
    let warnings = |ty: &str, mark: &str| {
        let body = format!(r#"%y = stablehlo.multiply %x, %x {mark} : $T loc("f.py":7:0)"#);
        explain(&ten_trips(ty, &body)).warnings().join(" ")
    };
    for ty in ["tensor<8xf64>", "tensor<f64>", "tensor<8xi64>"] {
        assert!(warnings(ty, "").starts_with("A TPU emulates the 64-bit work at f.py:7."), "{ty}");
    }
    assert_eq!(
        [warnings("tensor<8xf64>", ON_HOST), warnings("tensor<i64>", ""), warnings("tensor<8xf32>", "")],
        [""; 3]
    );
}

#[test]
fn the_text_stays_on_one_screen_however_many_rows_there_are() {
    let ops = (1..=200).map(|at| {
        let (from, mark) = (if at == 1 { "%x".into() } else { format!("%v{}", at - 1) }, ["", ON_HOST][at % 2]);
        format!("%v{at} = stablehlo.tanh {from} {mark} : $T loc(\"f.py\":{at}:0)\n")
    });
    let report = explain(&ten_trips("tensor<8xf64>", &(ops.collect::<String>() + "%y = stablehlo.sine %v200 : $T")));
    let text = report.to_string();
    assert!(text.lines().count() <= 50 && text.contains(" of 100)"), "{text}");
    assert_eq!(rows(&report, "Host work by line").len(), 100);
}
