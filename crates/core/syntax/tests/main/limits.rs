//! Small texts that stand for huge things are refused, and those just inside a limit are read.

use tandem_ir::{ErrorKind, limits};

use crate::{function, read};

fn nested(open: &str, core: &str, close: &str, depth: usize) -> String {
    [open.repeat(depth), core.into(), close.repeat(depth)].concat()
}

fn regions(depth: usize) -> String {
    function("", &nested("\"a.b\"() ({\n", "", "}) : () -> ()\n", depth))
}

/// Functions that each call the next this many times.
fn calls(depth: usize, times: usize) -> String {
    let caller = |level: usize| {
        format!(
            "func.func private @f{level}() {{\n{}return\n}}\n",
            format!("call @f{}() : () -> ()\n", level + 1).repeat(times)
        )
    };
    (0..depth).map(caller).chain([format!("func.func private @f{depth}() {{ return }}")]).collect()
}

#[test]
fn what_is_past_a_limit_is_refused() {
    let with = |attribute: String| function("", &format!("\"a.b\"() {{a = {attribute}}} : () -> ()"));
    let doubling: String = (1..40).map(|level| format!("#a{level} = [#a{0}, #a{0}]\n", level - 1)).collect();
    let cases = [
        regions(10_000),
        nested("module {", "", "}", 10_000),
        with(nested("[", "", "]", 10_000)),
        with(nested("tuple<", "", ">", 10_000)),
        with(format!("tensor<{}f32>", "1x".repeat(limits::RANK + 1))),
        with("tensor<4294967296x4294967296x0xf32>".into()),
        with("dense<0.0> : tensor<1000000x1000000xf32>".into()),
        format!("#a0 = \"{}\"\n{doubling}", "x".repeat(100_000)),
        function("", &format!("\"a.b\"() : () -> () loc({})", nested("\"name\"(", "unknown", ")", 10_000))),
        function("%x: tensor<i32>", "tf_executor._SwitchN %x, %x of 99999999999 : tensor<i32>"),
        calls(5_000, 1),
        calls(40, 2),
    ];
    for text in cases {
        let error = read(&text).unwrap_err();
        assert_eq!(error.kind, ErrorKind::Limit, "{error}");
    }
}

#[test]
fn what_is_inside_the_limits_is_read_and_printed() {
    let splat = function("", "%0 = stablehlo.constant dense<1.0> : tensor<100000x100000xf32>");
    for text in [regions(limits::NESTING - 2), calls(limits::NESTING - 1, 1), calls(18, 2), splat] {
        read(&tandem_syntax::print(&read(&text).unwrap())).unwrap();
    }
}

#[test]
fn regions_and_attributes_each_have_the_whole_limit() {
    let attribute = nested("[", "", "]", limits::NESTING);
    let innermost = format!("\"a.b\"() {{a = {attribute}}} : () -> ()\n");
    let text = |regions| function("", &nested("\"a.b\"() ({\n", &innermost, "}) : () -> ()\n", regions));
    // The function's body is the first region.
    read(&format!("module {{ {} }}", text(limits::NESTING - 1))).unwrap();
    assert_eq!(read(&text(limits::NESTING)).unwrap_err().message, "regions are nested more than 100 deep");
}

#[test]
fn the_inlined_size_counts_a_callee_for_each_call() {
    let module = read(&calls(18, 2)).unwrap();
    assert_eq!(module.inlined_size(module.function("f0").unwrap().body).unwrap(), (1 << 19) - 2);
}
