//! When advice is given, and what its figures rest on. The Python tests follow each kind by hand.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use tandem::{Host, Options, Program, Report};

use crate::report::explain;
use crate::tpu::{ON_HOST, SQUARING, ten_trips};
use crate::{EXCHANGE, exchange_arguments};

fn kinds(report: &Report) -> Vec<&str> {
    report.advice().iter().map(|advice| advice.kind).collect()
}

fn root(mark: &str) -> String {
    ten_trips("tensor<8xf32>", &format!("%a = stablehlo.sqrt %x {mark} : $T\n%y = stablehlo.tanh %a : $T"))
}

#[test]
fn the_figures_are_those_of_the_changed_program() {
    let (marked, plain) = (explain(&root(ON_HOST)), explain(&root("")));
    let advice = &marked.advice()[0];
    assert_eq!((advice.kind, advice.line.as_deref()), ("unmark", Some("program.mlir:9")));
    assert!((advice.before.step_seconds / marked.tpu().step_seconds - 1.0).abs() < 1e-9);
    assert!((advice.after.step_seconds / plain.tpu().step_seconds - 1.0).abs() < 1e-3);
    assert!(plain.advice().is_empty() && plain.to_string().contains("found no change"), "{plain}");
}

#[test]
fn a_mark_on_an_op_that_the_chip_refuses_is_left_alone() {
    let body = format!("%y = stablehlo.sqrt %x {ON_HOST} : $T");
    let program = Program::parse(ten_trips("tensor<8xcomplex<f64>>", &body)).unwrap();
    for strict in [false, true] {
        let mut options = Options::default();
        options.strict = strict;
        let report = tandem::explain(program.clone(), &options, None, &mut Host::new()).unwrap();
        assert!(!kinds(&report).contains(&"unmark"), "{report}");
    }
}

#[test]
fn trials_take_their_trips_from_the_run_and_call_nothing() {
    let calls = Arc::new(AtomicUsize::new(0));
    let counted = calls.clone();
    let mut host = Host::new().bind("cb0", move |call| {
        counted.fetch_add(1, Ordering::Relaxed);
        Ok(call.zeros())
    });
    let program = Program::parse(EXCHANGE).unwrap();
    let report = tandem::explain(program, &Options::default(), Some(exchange_arguments(70)), &mut host).unwrap();
    assert_eq!(calls.load(Ordering::Relaxed), 70);
    let advice = report.advice().iter().find(|advice| advice.kind == "batch").unwrap();
    // Of 70 round trips of 140 µs, seven are left.
    let saving = advice.before.step_seconds - advice.after.step_seconds;
    assert!((saving / (63.0 * 140e-6) - 1.0).abs() < 0.1, "{advice}");
    assert!(!advice.to_string().contains("unknown length"), "{advice}");
}

#[test]
fn a_loop_that_never_ran_is_given_a_length_and_the_advice_says_so() {
    let report = explain(EXCHANGE);
    let advice = &report.advice()[0];
    assert!((advice.before.step_seconds / (100.0 * 140e-6) - 1.0).abs() < 0.1, "{advice}");
    assert!(advice.to_string().contains("for 100 trips of each loop of unknown length"), "{advice}");
}

#[test]
fn the_smallest_chip_that_fits_is_advised_and_keeps_the_users_assumptions() {
    let program = Program::parse(ten_trips("tensor<49152x49152xf32>", SQUARING)).unwrap();
    let on = |chip: &str| {
        let mut options = Options::default();
        options.set("chip", chip).and_then(|()| options.set("assume", "launch_us=5e6")).unwrap();
        tandem::explain(program.clone(), &options, None, &mut Host::new()).unwrap()
    };
    let report = on("v5e");
    let advice = report.advice().iter().find(|advice| advice.kind == "chip").unwrap();
    assert_eq!(&advice.after, on("v5p").tpu());
    assert!(!kinds(&on("v5p")).contains(&"chip"));
}

#[test]
fn halves_that_were_read_are_not_rewritten() {
    let folder = tempfile::tempdir().unwrap();
    Program::parse(root(ON_HOST)).unwrap().split(&Options::default()).unwrap().save(folder.path()).unwrap();
    let program = Program::open(folder.path()).unwrap();
    assert!(tandem::explain(program, &Options::default(), None, &mut Host::new()).unwrap().advice().is_empty());
}

#[test]
fn the_transfers_of_a_callback_for_a_tpu_are_one_piece_of_work() {
    let channel = |handle: u32, kind: u32| {
        format!(
            "<{{channel_handle = #stablehlo.channel_handle<handle = {handle}, type = {kind}>, is_host_transfer = true}}>"
        )
    };
    let (out, back, token) = (channel(2, 2), channel(3, 3), "!stablehlo.token");
    let body = format!(
        r#"%start = stablehlo.create_token : {token}
           %sent = "stablehlo.send"(%x, %start) {out} : ($T, {token}) -> {token}
           %answer:2 = "stablehlo.recv"(%sent) {back} : ({token}) -> ($T, {token})
           %y = stablehlo.tanh %answer#0 : $T"#
    );
    let report = explain(&ten_trips("tensor<8xf32>", &body));
    assert_eq!(kinds(&report), ["batch"], "{report}");
    assert!(report.advice()[0].change.contains("carry its last result"), "{report}");
}

#[test]
fn a_report_says_when_the_program_is_too_large_to_try_changes_on() {
    let ty = "tensor<16384x16384xf32>";
    let mut text =
        format!("func.func private @f0(%x: {ty}) -> {ty} {{\n%y = stablehlo.tanh %x : {ty}\nreturn %y : {ty}\n}}\n");
    // Each function calls the one before it twice.
    for level in 1..=17 {
        let name = if level < 17 { format!("private @f{level}") } else { "@main".into() };
        let call = |operand: &str| format!("call @f{}({operand}) : ({ty}) -> {ty}", level - 1);
        text += &format!(
            "func.func {name}(%x: {ty}) -> {ty} {{\n%y = {}\n%z = {}\nreturn %z : {ty}\n}}\n",
            call("%x"),
            call("%y")
        );
    }
    let report = explain(&text);
    for shown in [report.to_string(), report.html()] {
        assert!(shown.contains("too large to try changes on"), "{report}");
        assert!(shown.contains("has not tried every change") && !shown.contains("found no change"), "{report}");
    }
}
