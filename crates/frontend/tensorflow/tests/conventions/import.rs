//! What becomes of clusters, marks and variables on the way in.

use expect_test::{Expect, expect};
use tandem_ir::{Exactness, Side};

use crate::{import, outline};

fn check(text: &str, expected: Expect) {
    expected.assert_eq(&outline(&import(text).unwrap()));
}

#[test]
fn a_cluster_waits_for_the_writes_that_it_reads_and_precedes_those_that_it_must_not_see() {
    check(
        r#"func.func @main(%a: $R, %b: $R, %x: $F) -> $F {
          %0 = "tf.ReadVariableOp"(%a) {$c} : ($R) -> $F
          "tf.AssignSubVariableOp"(%a, %x) : ($R, $F) -> ()
          "tf.AssignAddVariableOp"(%b, %x) : ($R, $F) -> ()
          %1 = "tf.ReadVariableOp"(%b) {$c} : ($R) -> $F
          %2 = "tf.Mul"(%0, %1) {$c} : ($F, $F) -> $F
          return %2 : $F
        }"#,
        expect!["AssignAddVariableOp ReadVariableOp ReadVariableOp cluster{Mul} AssignSubVariableOp"],
    );
}

#[test]
fn a_mark_on_a_call_covers_its_callee_for_that_call_alone() {
    check(
        r#"func.func @main(%x: $F) -> $F {
          %0 = "tf.PartitionedCall"(%x) {$c, $host, f = @f} : ($F) -> $F
          %1 = "tf.PartitionedCall"(%0) {$c, f = @f} : ($F) -> $F
          return %1 : $F
        }
        func.func private @f(%x: $F) -> $F {
          %0 = "tf.Sin"(%x) : ($F) -> $F
          return %0 : $F
        }"#,
        expect!["cluster{Sin! Sin}"],
    );
}

#[test]
fn a_ready_made_cluster_and_a_launch_are_clusters_and_any_tensor_is_a_predicate() {
    check(
        r#"func.func @main(%x: $F) -> $F {
          %0 = "tf_device.cluster"() ({
            %1 = "tf.If"(%x, %x) {$host, then_branch = @f, else_branch = @f} : ($F, $F) -> $F
            tf_device.return %1 : $F
          }) : () -> $F
          %2 = "tf.XlaLaunch"(%0) {function = @f} : ($F) -> $F
          return %2 : $F
        }
        func.func private @f(%x: $F) -> $F {
          %0 = "tf.Sin"(%x) : ($F) -> $F
          return %0 : $F
        }"#,
        expect!["cluster{ToBool! if!{Sin!}{Sin!}} cluster{Sin}"],
    );
}

#[test]
fn a_variable_is_lifted_unless_only_the_host_uses_it_or_an_op_on_it_is_unknown() {
    check(
        r#"func.func @main(%lifted: $R, %marked: $R, %unknown: $R, %x: $F) {
          "tf.AssignAddVariableOp"(%lifted, %x) {$c} : ($R, $F) -> ()
          "tf.AssignSubVariableOp"(%lifted, %x) {$c, $host} : ($R, $F) -> ()
          "tf.AssignAddVariableOp"(%marked, %x) {$c, $host} : ($R, $F) -> ()
          "tf.AssignVariableOp"(%unknown, %x) {$c} : ($R, $F) -> ()
          "tf.Mystery"(%unknown) {$c} : ($R) -> ()
          return
        }"#,
        expect!["ReadVariableOp cluster{AddV2 Sub! AssignAddVariableOp! AssignVariableOp Mystery} AssignVariableOp"],
    );
}

#[test]
fn traits_follow_from_the_op_its_types_and_soft_placement() {
    let module = import(
        r#"func.func @main(%i: $I, %x: $F) {
          "tf.TPUReplicateMetadata"() {$c, allow_soft_placement = true, num_replicas = 1 : i64} : () -> ()
          %0 = "tf.AddV2"(%i, %i) {$c} : ($I, $I) -> tensor<*xi32>
          %1 = "tf.AddV2"(%x, %x) {$c} : ($F, $F) -> $F
          %2 = "tf.FloorMod"(%i, %i) {$c} : ($I, $I) -> $I
          %3 = "tf.Mystery"(%x) {$c} : ($F) -> $F
          %4 = "tf.Mystery"(%3) : ($F) -> $F
          return
        }"#,
    )
    .unwrap();
    let ops = &module.all_ops()[1..];
    let traits: Vec<_> =
        ops.iter().map(|&op| module.traits(op)).map(|t| (t.exactness, t.has_effect, t.only_on)).collect();
    let expected = [
        (Exactness::Arithmetic, false, None),
        (Exactness::Inexact, false, None),
        (Exactness::Division, false, None),
        (Exactness::Inexact, true, Some(Side::Host)),
        (Exactness::Inexact, true, None),
    ];
    assert_eq!(traits, expected);
    assert_eq!(module.ty(module[ops[0]].results[0]).to_string(), "tensor<i32>");
}

#[test]
fn a_division_can_fail_unless_its_divisor_is_a_constant_even_one_that_the_loop_hands_round() {
    let module = import(
        r#"func.func @main(%i: $I, %go: $B) -> $I {
          %three = "tf.Const"() {value = dense<3> : $I} : () -> $I
          %0:2 = "tf.WhileRegion"(%i, %three) ({
          ^bb0(%n: $I, %divisor: $I):
            "tf.Yield"(%go) : ($B) -> ()
          }, {
          ^bb0(%n: $I, %divisor: $I):
            %1 = "tf.FloorDiv"(%n, %divisor) : ($I, $I) -> $I
            %2 = "tf.FloorDiv"(%1, %i) : ($I, $I) -> $I
            "tf.Yield"(%2, %divisor) : ($I, $I) -> ()
          }) : ($I, $I) -> ($I, $I)
          return %0#0 : $I
        }"#,
    )
    .unwrap();
    let can_fail: Vec<_> = module.all_ops()[2..].iter().map(|&op| module.traits(op).can_fail).collect();
    assert_eq!(can_fail, [false, true]);
}
