//! Whole exported functions against what their frameworks computed.

use tandem_ir::{ElementType, ErrorKind, OpKind, Tensor};

use crate::answers::{self, PROGRAMS, SYMBOLIC};
use crate::running;

fn check_all(file: &str) {
    let check = |record: &serde_json::Value| {
        let (module, arguments) =
            (running::import(record["text"].as_str().unwrap()), answers::tensors(&record["arguments"]));
        assert!(tandem_specialize::needs_lowering(&module));
        let lowered = running::lower(module, &arguments).map_err(|error| error.to_string())?;
        assert!(!tandem_specialize::needs_lowering(&lowered));
        if record["static"] == true && !running::is_static(&lowered) {
            return Err("its shapes are not static".into());
        }
        let (results, printed) = running::run_printing(lowered, &arguments).map_err(|error| error.to_string())?;
        assert_eq!(printed, record["printed"]);
        answers::compare(&results, &answers::tensors(&record["results"]), 64.0)
    };
    let records = answers::records(file);
    let failures: Vec<_> =
        records.iter().filter_map(|record| Some(format!("{}: {}", record["name"], check(record).err()?))).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn tensorflow_functions_give_their_recorded_results() {
    check_all(PROGRAMS);
}

#[test]
fn jax_exports_with_symbolic_shapes_give_their_recorded_results() {
    check_all(SYMBOLIC);
}

fn symbolic_arguments(rows: usize) -> [Tensor; 2] {
    [rows, 3].map(|rows| Tensor::zeros(ElementType::F32, &[rows, 3]))
}

#[test]
fn symbolic_shapes_leave_no_dynamic_ops() {
    for record in answers::records(SYMBOLIC) {
        let module =
            running::lower(running::import(record["text"].as_str().unwrap()), &symbolic_arguments(10)).unwrap();
        for kind in module.all_ops().into_iter().map(|op| &module[op].kind) {
            let has_static_shape = matches!(kind, OpKind::DynamicSlice { .. } | OpKind::DynamicUpdateSlice);
            assert!(
                has_static_shape
                    || !["dynamic", "custom_call", "dimension_size"].iter().any(|word| kind.name().contains(word)),
                "{kind:?}"
            );
        }
    }
}

#[test]
fn a_shape_assertion_gives_its_message_before_the_run() {
    let module = running::import(answers::records(SYMBOLIC)[0]["text"].as_str().unwrap());
    let error = running::lower(module, &symbolic_arguments(5)).unwrap_err();
    assert!(error.message.contains("Division had remainder 1 when computing the value of 'b'"), "{error}");
    assert_eq!(error.labels.len(), 1);
}

#[test]
fn all_the_ops_that_cannot_run_are_reported_at_once() {
    let text = r#"func.func @main(%x: tensor<f32>) -> tensor<f32> {
        %0 = "tf.Zither"(%x) : (tensor<f32>) -> tensor<f32>
        %1 = "tf.Tanh"(%0) : (tensor<f32>) -> tensor<f32>
        %2 = func.call @inner(%1) : (tensor<f32>) -> tensor<f32>
        return %2 : tensor<f32>
    }
    func.func private @inner(%x: tensor<f32>) -> tensor<f32> {
        %0 = "tf.Banjo"(%x) : (tensor<f32>) -> tensor<f32>
        return %0 : tensor<f32>
    }"#;
    let error = running::lower(running::parse(text), &[Tensor::scalar(1f32)]).unwrap_err();
    assert_eq!(
        (error.kind, &*error.message),
        (ErrorKind::Unsupported, "these TensorFlow ops cannot be run: tf.Banjo, tf.Zither")
    );
    assert_eq!(error.labels.iter().map(|label| label.place.line).collect::<Vec<_>>(), [8, 2]);
}

#[test]
fn an_op_that_must_fail_does_so_only_if_its_branch_is_taken() {
    let text = r#"func.func @main(%go: tensor<i1>, %x: tensor<?xf32>, %y: tensor<3xf32>) -> tensor<3xf32> {
        %0 = "stablehlo.if"(%go) ({
            %1 = "tf.AddV2"(%x, %y) : (tensor<?xf32>, tensor<3xf32>) -> tensor<3xf32>
            stablehlo.return %1 : tensor<3xf32>
        }, { stablehlo.return %y : tensor<3xf32> }) : (tensor<i1>) -> tensor<3xf32>
        return %0 : tensor<3xf32>
    }"#;
    let arguments = |go| [Tensor::from_bools(&[], &[go]), Tensor::new(&[2], &[1f32; 2]), Tensor::new(&[3], &[2f32; 3])];
    let module = running::lower(running::parse(text), &arguments(false)).unwrap();
    assert_eq!(running::run_printing(module.clone(), &arguments(false)).unwrap().0, arguments(false)[2..]);
    let error = running::run_printing(module, &arguments(true)).unwrap_err();
    assert!(error.message.contains("[[2], [3]] do not broadcast") && error.labels[0].place.line == 3, "{error}");
}

#[test]
fn arguments_must_suit_the_entry() {
    let text = "func.func @main(%x: tensor<?x2xf32>, %v: tensor<!tf_type.resource<tensor<3xi32>>>) { return }";
    let message = |arguments: &[Tensor]| running::lower(running::parse(text), arguments).unwrap_err().message.clone();
    let x = Tensor::zeros(ElementType::F32, &[5, 2]);
    assert_eq!(message(&[]), "the program takes 2 arguments, but 0 were given");
    assert_eq!(message(&[x.clone(), x]), "expected arg1 to be tensor<3xi32>, found tensor<5x2xf32>");
}

#[test]
fn deeply_nested_loops_that_write_a_variable_are_lowered_quickly() {
    const DEPTH: usize = 90;
    let open = r#""stablehlo.while"() ({ stablehlo.return %go : tensor<i1> }, {"#.repeat(DEPTH);
    let close = "stablehlo.return }) : () -> ()\n".repeat(DEPTH);
    let text = format!(
        r#"func.func @main(%go: tensor<i1>, %x: tensor<f32>, %v: tensor<!tf_type.resource>) {{ {open}
            "tf.AssignAddVariableOp"(%v, %x) : (tensor<!tf_type.resource>, tensor<f32>) -> ()
        {close} return }}"#
    );
    let arguments = [Tensor::from_bools(&[], &[false]), Tensor::scalar(1f32), Tensor::scalar(0f32)];
    let module = running::lower(running::parse(&text), &arguments).unwrap();
    // The arena keeps the ops of every walk.
    assert!(module.op_count() < DEPTH * DEPTH, "{} ops were written", module.op_count());
}

#[test]
fn a_shape_too_large_for_memory_fails_the_run() {
    let text = r#"func.func @main(%shape: tensor<1xi64>, %x: tensor<complex<f64>>) -> tensor<?xcomplex<f64>> {
        %0 = "tf.Fill"(%shape, %x) : (tensor<1xi64>, tensor<complex<f64>>) -> tensor<?xcomplex<f64>>
        return %0 : tensor<?xcomplex<f64>>
    }"#;
    let arguments = [Tensor::new(&[1], &[1i64 << 36]), Tensor::zeros(ElementType::C128, &[])];
    let module = running::lower(running::parse(text), &arguments).unwrap();
    let error = running::run_printing(module, &arguments).unwrap_err();
    assert_eq!((error.kind, error.labels[0].place.line), (ErrorKind::OutOfMemory, 2));
}

/// Each pass is verified in a debug build, so these must pass the verifier as well as run.
#[test]
fn control_flow_may_change_a_shape_that_it_leaves_open() {
    let text = r#"func.func @main(%go: tensor<i1>, %pair: tensor<2xf32>, %three: tensor<3xf32>, %one: tensor<f32>)
        -> (tensor<?xf32>, tensor<*xf32>) {
      %0:2 = "tf.WhileRegion"(%go, %pair) <{shape_invariant}> ({
        ^bb0(%more: tensor<i1>, %x: tensor<?xf32>):
        "tf.Yield"(%more) : (tensor<i1>) -> ()
      }, {
        ^bb0(%more: tensor<i1>, %x: tensor<?xf32>):
        %stop = "tf.LogicalNot"(%more) : (tensor<i1>) -> tensor<i1>
        "tf.Yield"(%stop, %three) : (tensor<i1>, tensor<3xf32>) -> ()
      }) : (tensor<i1>, tensor<2xf32>) -> (tensor<i1>, tensor<?xf32>)
      %1 = "tf.IfRegion"(%go) ({ "tf.Yield"(%one) : (tensor<f32>) -> () }, { "tf.Yield"(%pair) : (tensor<2xf32>) -> () })
        : (tensor<i1>) -> tensor<*xf32>
      return %0#1, %1 : tensor<?xf32>, tensor<*xf32>
    }"#;
    let (pair, three, one) = (Tensor::new(&[2], &[1f32, 2.0]), Tensor::new(&[3], &[3f32; 3]), Tensor::scalar(1f32));
    for (go, expected) in [(true, [three.clone(), one.clone()]), (false, [pair.clone(), pair.clone()])] {
        let arguments = [Tensor::from_bools(&[], &[go]), pair.clone(), three.clone(), one.clone()];
        let split = tandem_ir::Split { host: running::import(text), device: Default::default() };
        let module = tandem_specialize::lower(&split, &arguments).unwrap().host;
        assert_eq!(running::run(module, &arguments, |_, operands| operands).unwrap(), expected);
    }
}
