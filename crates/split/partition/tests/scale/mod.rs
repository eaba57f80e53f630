//! Programs that are long, deep or exponential.

use std::fmt::Write;

use tandem_ir::ErrorKind;

use crate::split;

const VECTOR: &str = "tensor<16xf32>";

#[test]
fn a_long_chain_needs_no_stack() {
    const LINKS: usize = 20_000;
    let mut text = format!("func.func @main(%v0: {VECTOR}) -> {VECTOR} {{\n");
    for link in 0..LINKS {
        let op = match link % 4 {
            0 => "stablehlo.sine %v{} :",
            2 => "stablehlo.cosine %v{} {tandem.mark = \"host\"} :",
            _ => "stablehlo.reverse %v{}, dims = [0] :",
        };
        writeln!(text, "%v{} = {} {VECTOR}", link + 1, op.replace("{}", &link.to_string())).unwrap();
    }
    writeln!(text, "return %v{LINKS} : {VECTOR}\n}}").unwrap();
    // The last host op runs after the join.
    assert_eq!(split(&text, "").unwrap().explanation.keys.len(), 2 * (LINKS / 4 - 1));
}

/// `@f0` holds `leaf`, and each later function calls the one before it twice.
fn doubling(levels: usize, leaf: &str) -> String {
    let mut text = String::new();
    for level in 0..=levels {
        let name = if level == levels { "@main".into() } else { format!("private @f{level}") };
        let call = |operand| format!("call @f{}({operand}) : ({VECTOR}) -> {VECTOR}", level - 1);
        let body = if level == 0 {
            format!("%b = {leaf} : {VECTOR}")
        } else {
            format!("%a = {}\n%b = {}", call("%x"), call("%a"))
        };
        writeln!(text, "func.func {name}(%x: {VECTOR}) -> {VECTOR} {{\n{body}\nreturn %b : {VECTOR}\n}}").unwrap();
    }
    text
}

#[test]
fn calls_without_host_work_are_not_inlined() {
    let device = split(&doubling(18, "stablehlo.sine %x"), "").unwrap().split.device;
    assert_eq!(device.op_count(), 2 * 18 + 1);
}

#[test]
fn too_much_inlining_is_refused_before_it_starts() {
    let error = split(&doubling(40, "stablehlo.sine %x {tandem.mark = \"host\"}"), "").unwrap_err();
    assert_eq!(error.kind, ErrorKind::Limit);
}

#[test]
fn deep_loops_split_and_send_only_in_the_innermost() {
    const DEPTH: usize = 40;
    let mut text = format!("func.func @main(%v0: {VECTOR}, %n: tensor<i32>) -> {VECTOR} {{\n");
    for level in 1..=DEPTH {
        let outer = level - 1;
        writeln!(text, "%r{level}:2 = stablehlo.while(%i{level} = %n, %v{level} = %v{outer}) : tensor<i32>, {VECTOR}")
            .unwrap();
        writeln!(text, "cond {{\n%p = stablehlo.compare LE, %i{level}, %n : (tensor<i32>, tensor<i32>) -> tensor<i1>")
            .unwrap();
        writeln!(text, "stablehlo.return %p : tensor<i1>\n}} do {{").unwrap();
    }
    writeln!(text, "%h = stablehlo.sine %v{DEPTH} {{tandem.mark = \"host\"}} : {VECTOR}").unwrap();
    writeln!(text, "%d = stablehlo.cosine %h : {VECTOR}").unwrap();
    let mut last = String::from("%d");
    for level in (1..=DEPTH).rev() {
        writeln!(text, "%j{level} = stablehlo.add %i{level}, %n : tensor<i32>").unwrap();
        writeln!(text, "stablehlo.return %j{level}, {last} : tensor<i32>, {VECTOR}\n}}").unwrap();
        last = format!("%r{level}#1");
    }
    writeln!(text, "return {last} : {VECTOR}\n}}").unwrap();
    let keys = split(&text, "").unwrap().explanation.keys;
    assert_eq!(keys.iter().filter(|key| key.loop_depth == DEPTH).count(), 2);
    assert!(keys.iter().all(|key| key.values.len() == 1));
}
