//! Input that cannot be split gets an error with a place and a next step.

use expect_test::{Expect, expect};
use tandem_ir::ErrorKind;

use crate::{brief, import};

const SINE: &str = r#"func.func private @sine(%x: $F) -> $F {
  %0 = "tf.Sin"(%x) {$host} : ($F) -> $F
  return %0 : $F
}"#;

/// The first line of `ops` is line 2.
fn check(ops: &str, expected: Expect) {
    let text = format!("func.func @main(%x: $F, %i: $I) {{\n{ops}\nreturn\n}}\n{SINE}");
    expected.assert_eq(&brief(import(&text).unwrap_err()));
}

fn metadata(replicas: i64) -> String {
    format!(r#""tf.TPUReplicateMetadata"() {{$c, num_replicas = {replicas} : i64}} : () -> ()"#)
}

#[test]
fn wrong_metadata() {
    check(
        &format!("{}\n{}", metadata(1), metadata(1)),
        expect!["3: the cluster `c` has two `tf.TPUReplicateMetadata` ops"],
    );
    check(&metadata(0), expect!["2: `tf.TPUReplicateMetadata` needs a number of replicas above 0"]);
    check(&metadata(1 << 40), expect!["2: 1099511627776 replicas are over the limit of 4096"]);
}

#[test]
fn wrong_replica_counts() {
    let input = r#"%0 = "tf.TPUReplicatedInput"(%x, %x) : ($F, $F) -> $F"#;
    let member = r#"%1 = "tf.Sin"(%0) {$c} : ($F) -> $F"#;
    let output = r#"%2 = "tf.TPUReplicatedOutput"(%1) : ($F) -> $F"#;
    check(
        &[&metadata(3), input, member].join("\n"),
        expect!["3: `tf.TPUReplicatedInput` has the wrong number of operands: expected 3, found 2"],
    );
    check(
        &[&metadata(2), input, member, output].join("\n"),
        expect!["5: `tf.TPUReplicatedOutput` has the wrong number of results: expected 2, found 1"],
    );
    check(
        &[&metadata(2), input, member, r#"%2 = "tf.Cos"(%0) : ($F) -> $F"#].join("\n"),
        expect!["3: `tf.TPUReplicatedInput` has a value for each replica, but an op outside its cluster reads it"],
    );
}

#[test]
fn an_op_that_interrupts_a_cluster() {
    check(
        r#"%0 = "tf.Sin"(%x) {$c} : ($F) -> $F
           %1 = "tf.Cos"(%0) : ($F) -> $F
           %2 = "tf.Sin"(%1) {$c} : ($F) -> $F"#,
        expect!["3: an op outside the cluster `c` both follows and feeds it"],
    );
}

#[test]
fn marks_that_cannot_be_kept() {
    check(
        r#"%0 = "tf.XlaReduce"(%x) {$c, reducer = @sine} : ($F) -> $F"#,
        expect!["6: `tf.Sin` is marked for the host, but is part of a function that a device op applies"],
    );
    check(
        r#""tf.TPUReplicateMetadata"() {$c, num_cores_per_replica = 2 : i64, num_replicas = 1 : i64} : () -> ()
           %0 = "tf.Sin"(%x) {$c, $host, _xla_map_outside_compilation = true} : ($F) -> $F"#,
        expect!["3: `tf.Sin` is marked to run on the host once for each core of a replica"],
    );
    check(
        &format!("\"tf_device.cluster\"() ({{\n{}\ntf_device.return\n}}) : () -> ()", metadata(1)),
        expect!["3: `tf.TPUReplicateMetadata` starts a cluster inside another cluster"],
    );
}

#[test]
fn malformed_control_flow() {
    check(
        r#"%0 = "tf.While"(%x) {body = @sine} : ($F) -> $F"#,
        expect!["2: `tf.While` needs a function in its attribute `cond`"],
    );
    check(
        r#"%0 = "tf.While"(%x) {body = @sine, cond = @absent} : ($F) -> $F"#,
        expect!["2: the module has no function `@absent`"],
    );
    check(
        r#"%0 = "tf.While"(%i) {body = @sine, cond = @sine} : ($I) -> $I"#,
        expect!["2: `tf.While` has the wrong state: expected [tensor<f32>], found [tensor<i32>]"],
    );
    check(
        r#"%0:2 = "tf.PartitionedCall"(%x) {f = @sine} : ($F) -> ($F, $F)"#,
        expect![
            "2: `tf.PartitionedCall` has the wrong results: expected [tensor<f32>, tensor<f32>], found [tensor<f32>]"
        ],
    );
    check(r#"%0 = "tf.Case"(%i, %x) {branches = []} : ($I, $F) -> $F"#, expect!["2: `tf.Case` cannot have 0 branches"]);
    check(
        r#"%0 = "tf.Case"(%x, %x) {branches = [@sine]} : ($F, $F) -> $F"#,
        expect!["2: `tf.Case` has the wrong index: expected tensor<i32>, found tensor<f32>"],
    );
    check(
        r#""tf.If"() {then_branch = @sine, else_branch = @sine} : () -> ()"#,
        expect!["2: `tf.If` needs an operand that selects the branch"],
    );
    check(r#""tf.PartitionedCall"(%x, %i) {f = @main} : ($F, $I) -> ()"#, expect!["2: @main calls itself"]);
}

#[test]
fn calls_that_multiply_or_nest_past_the_limits() {
    // The last is large enough to be translated while its size is measured.
    for (depth, calls) in [(60, 2), (5000, 1), (15_000, 2)] {
        let function = |n: usize| {
            let call = format!("\"tf.PartitionedCall\"() {{f = @f{}}} : () -> ()\n", n + 1);
            let visibility = if n == 0 { "" } else { "private" };
            format!("func.func {visibility} @f{n}() {{\n{}return\n}}\n", call.repeat(if n < depth { calls } else { 0 }))
        };
        assert_eq!(import(&(0..=depth).map(function).collect::<String>()).unwrap_err().kind, ErrorKind::Limit);
    }
}
