use tandem_ir::op::Sharding;
use tandem_ir::{Attribute, ErrorKind};
use tandem_sharding::{Port, annotate, boundary};

use crate::read;

/// As `x,y|-`: the axes of each dimension, with a space between tensors.
fn brief(shardings: &[Option<Sharding>]) -> String {
    let of_tensor = |sharding: &Option<Sharding>| {
        let dimensions = sharding.iter().flat_map(|sharding| &sharding.dimensions);
        let lists: Vec<Vec<_>> = dimensions.map(|it| it.axes.iter().map(ToString::to_string).collect()).collect();
        if lists.iter().all(Vec::is_empty) {
            return "whole".into();
        }
        let names = lists.iter().map(|axes| if axes.is_empty() { "-".into() } else { axes.join(",") });
        names.collect::<Vec<_>>().join("|").replace('"', "")
    };
    shardings.iter().map(of_tensor).collect::<Vec<String>>().join(" ")
}

#[track_caller]
fn check(main: &str, expected: &str) {
    let found = boundary(&read(main), &|_| true).unwrap();
    assert_eq!(format!("{} -> {}", brief(&found.parameters), brief(&found.results)), expected);
}

#[test]
fn a_product_passes_axes_forwards_sideways_and_backwards() {
    check(
        r#"(%a: tensor<8x16xf32> P[{"x"}, {"y"}], %b: tensor<16x4xf32>, %c: tensor<8x4xf32>) -> tensor<8x4xf32> {
        %0 = stablehlo.dot_general %a, %b, contracting_dims = [1] x [0] : (tensor<8x16xf32>, tensor<16x4xf32>) -> tensor<8x4xf32>
        %1 = stablehlo.add %0, %c : tensor<8x4xf32>
        return %1 : tensor<8x4xf32> }"#,
        "x|y y|- x|- -> x|-",
    );
}

#[test]
fn a_reshape_splits_an_axis_and_joins_it_again() {
    check(
        r#"(%a: tensor<8xf32> P[{"x", "y"}]) -> (tensor<2x4xf32>, tensor<8xf32>, tensor<4x2xf32>) {
        %0 = stablehlo.reshape %a : (tensor<8xf32>) -> tensor<2x4xf32>
        %1 = stablehlo.reshape %0 : (tensor<2x4xf32>) -> tensor<8xf32>
        %2 = stablehlo.reshape %1 : (tensor<8xf32>) -> tensor<4x2xf32>
        return %0, %1, %2 : tensor<2x4xf32>, tensor<8xf32>, tensor<4x2xf32> }"#,
        "x,y -> whole x,y x|y",
    );
}

#[test]
fn a_result_keeps_only_the_axes_that_divide_it() {
    check(
        r#"(%a: tensor<8xf32> P[{"y", "x"}]) -> (tensor<6xf32>, tensor<3xf32>) {
        %0 = stablehlo.slice %a [0:6] : (tensor<8xf32>) -> tensor<6xf32>
        %1 = stablehlo.slice %a [0:3] : (tensor<8xf32>) -> tensor<3xf32>
        return %0, %1 : tensor<6xf32>, tensor<3xf32> }"#,
        "y,x -> y whole",
    );
}

#[test]
fn open_dimensions_grow_but_not_by_replicated_axes() {
    check(
        r#"(%a: tensor<8x8xf32> P[{"x"}, {"y"}], %b: tensor<8x8xf32> P[{}, {?}],
            %c: tensor<8x8xf32> {sdy.sharding = #sdy.sharding<@mesh, [{?}, {?}], replicated={"y"}>}) -> tensor<8x8xf32> {
        %0 = stablehlo.clamp %a, %b, %c : tensor<8x8xf32>
        return %0 : tensor<8x8xf32> }"#,
        "x|y -|y x|- -> x|y",
    );
}

#[test]
fn the_lower_priority_number_wins_a_conflict() {
    let sum = |first: &str, second: &str| {
        format!(
            r#"(%a: tensor<8xf32> P[{{"x"}}{first}], %b: tensor<8xf32> P[{{"y"}}{second}]) -> tensor<8xf32> {{
            %0 = stablehlo.add %a, %b : tensor<8xf32>
            return %0 : tensor<8xf32> }}"#
        )
    };
    check(&sum("", ""), "x y -> whole");
    check(&sum("p1", "p0"), "x y -> y");
    check(&sum("p1", "p2"), "x y -> x");
}

#[test]
fn barriers_and_reshards_stop_propagation() {
    let through = |op: &str, argument: &str, result: &str| {
        format!(
            "(%a: tensor<8xf32> {argument}) -> (tensor<8xf32> {result}) {{ %0 = {op} : tensor<8xf32> return %0 : tensor<8xf32> }}"
        )
    };
    let (forward, x) = ("sdy.propagation_barrier %a allowed_direction=FORWARD", r#"P[{"x"}]"#);
    check(&through(forward, x, ""), "x -> x");
    check(&through(forward, "", x), "whole -> x");
    check(&through(&forward.replace("FORWARD", "BACKWARD"), x, ""), "x -> whole");
    check(&through(r#"sdy.reshard %a <@mesh, [{"y"}]>"#, "", ""), "whole -> y");
    check(&through(r#"sdy.sharding_constraint %a <@mesh, [{"y"}]>"#, "", ""), "y -> y");
}

#[test]
fn a_group_joins_values_that_no_op_does() {
    check(
        r#"(%a: tensor<8xf32> P[{"x"}]) -> tensor<8xi32> {
        %0 = stablehlo.iota dim = 0 : tensor<8xi32>
        sdy.sharding_group %a group_id=7 : tensor<8xf32>
        sdy.sharding_group %0 group_id=7 : tensor<8xi32>
        return %0 : tensor<8xi32> }"#,
        "x -> x",
    );
}

#[test]
fn neither_a_constant_nor_a_function_joins_its_users() {
    check(
        r#"(%a: tensor<8xf32> P[{"x"}], %b: tensor<8xf32>) -> (tensor<8xf32>, tensor<8xf32>) {
        %one = stablehlo.constant dense<1.0> : tensor<8xf32>
        %0 = stablehlo.add %a, %one : tensor<8xf32>
        %1 = stablehlo.add %b, %one : tensor<8xf32>
        %2 = call @negate(%0) : (tensor<8xf32>) -> tensor<8xf32>
        %3 = call @negate(%1) : (tensor<8xf32>) -> tensor<8xf32>
        return %2, %3 : tensor<8xf32>, tensor<8xf32> }
        func.func private @negate(%v: tensor<8xf32>) -> tensor<8xf32> {
        %0 = stablehlo.negate %v : tensor<8xf32>
        return %0 : tensor<8xf32> }"#,
        "x whole -> x whole",
    );
}

#[test]
fn state_is_sharded_by_what_a_branch_in_the_loop_reads() {
    check(
        r#"(%a: tensor<8xf32>, %w: tensor<8xf32> P[{"y"}], %go: tensor<i1>, %i: tensor<i32>) -> tensor<8xf32> {
        %0 = stablehlo.while(%s = %a) : tensor<8xf32> cond { stablehlo.return %go : tensor<i1> } do {
          %1 = "stablehlo.case"(%i) ({ stablehlo.return %s : tensor<8xf32> }, { stablehlo.return %w : tensor<8xf32> })
            : (tensor<i32>) -> tensor<8xf32>
          stablehlo.return %1 : tensor<8xf32>
        }
        return %0 : tensor<8xf32> }"#,
        "y y whole whole -> y",
    );
}

#[test]
fn free_axes_pass_through_a_manual_computation() {
    check(
        r#"(%a: tensor<8x8xf32> P[{"x", "y"}, {}]) -> tensor<8x8xf32> {
        %0 = sdy.manual_computation(%a) in_shardings=[<@mesh, [{"x", ?}, {?}]>] out_shardings=[<@mesh, [{?}, {"x", ?}]>]
          manual_axes={"x"} (%own: tensor<2x8xf32>) {
          %1 = stablehlo.transpose %own, dims = [1, 0] : (tensor<2x8xf32>) -> tensor<8x2xf32>
          sdy.return %1 : tensor<8x2xf32>
        } : (tensor<8x8xf32>) -> tensor<8x8xf32>
        return %0 : tensor<8x8xf32> }"#,
        "x,y|- -> -|x,y",
    );
}

#[test]
fn a_custom_call_follows_its_rule() {
    check(
        r#"(%a: tensor<8x4xf32> P[{"x"}, {"y"}]) -> tensor<4x8xf32> {
        %0 = stablehlo.custom_call @mine(%a) {sdy.sharding_rule =
          #sdy.op_sharding_rule<([i, j])->([j, i]) {i=8, j=4} blocked_propagation={j}, custom>}
          : (tensor<8x4xf32>) -> tensor<4x8xf32>
        return %0 : tensor<4x8xf32> }"#,
        "x|y -> -|x",
    );
}

const SUM: &str = r#"(%a: tensor<8xf32> P[{"x"}], %b: tensor<8xf32>) -> tensor<8xf32> {
    %0 = stablehlo.add %a, %b : tensor<8xf32>
    return %0 : tensor<8xf32> }"#;

#[test]
fn a_port_that_is_not_open_gets_no_axes() {
    let found = boundary(&read(SUM), &|port| port == Port::Result(0)).unwrap();
    assert_eq!([brief(&found.parameters), brief(&found.results)], ["x whole", "x"]);
    assert_eq!(brief(&boundary(&read(SUM), &|_| false).unwrap().results), "whole");
}

#[test]
fn annotating_notes_each_op_and_refuses_what_is_malformed() {
    let mut module = read(SUM);
    annotate(&mut module).unwrap();
    let noted = module[module.all_ops()[0]].attributes.get(Sharding::FOUND).and_then(Attribute::as_shardings);
    assert_eq!(brief(&[noted.map(|each| each[0].clone())]), "x");

    for (wrong, message) in [
        (r#"{"z"}"#, r#"no axis "z""#),
        (r#"{"x":(1)3}"#, r#"no axis "x":(1)3"#),
        (r#"{"x", "x":(2)2}"#, "twice"),
        ("{}, {}", "1 dimensions"),
    ] {
        let error = annotate(&mut read(&SUM.replace(r#"{"x"}"#, wrong))).unwrap_err();
        assert!(error.kind == ErrorKind::Invalid && error.message.contains(message), "{error}");
    }
}
