//! An attribute that changes what an op computes is honoured, or refused by name.

use tandem_ir::{ErrorKind, Result, Tensor};

use crate::running;

fn run(text: &str, arguments: &[Tensor]) -> Result<Vec<Tensor>> {
    let module = running::lower(running::import(text), arguments)?;
    running::run(module, arguments, |name, _| panic!("nothing calls {name}"))
}

#[track_caller]
fn assert_refused(outcome: Result<Vec<Tensor>>, name: &str, line: usize) {
    let error = outcome.unwrap_err();
    assert!(error.message.contains(name), "{error}");
    assert_eq!((error.kind, error.labels[0].place.line), (ErrorKind::Unsupported, line));
}

/// `exp` of a constant, which is not folded before its accuracy is read.
fn exponential(element: &str, accuracy: &str) -> Result<Vec<Tensor>> {
    let text = format!(
        "func.func @main() -> tensor<64x{element}> {{
           %x = stablehlo.iota dim = 0 : tensor<64x{element}>
           %y = stablehlo.exponential %x {{result_accuracy = #stablehlo.result_accuracy<{accuracy}>}} : tensor<64x{element}>
           return %y : tensor<64x{element}>
         }}"
    );
    run(&text, &[])
}

const TOLERANCE: &str = "mode = #stablehlo.result_accuracy_mode<TOLERANCE>";

#[test]
fn a_stated_accuracy_is_met() {
    let nearest: Vec<_> = (0..64).map(|x| f64::from(x).exp() as f32).collect();
    let highest = "mode = #stablehlo.result_accuracy_mode<HIGHEST>";
    for accuracy in [highest.into(), format!("ulps = 1, {TOLERANCE}"), format!("rtol = 1.000000e-06, {TOLERANCE}")] {
        assert_eq!(exponential("f32", &accuracy).unwrap()[0].values::<f32>(), nearest, "{accuracy}");
    }
}

#[test]
fn an_accuracy_that_cannot_be_promised_is_refused() {
    assert_refused(exponential("f32", &format!("rtol = 1.000000e-12, {TOLERANCE}")), "result_accuracy", 3);
    assert_refused(exponential("f32", &format!("atol = 1.000000e-02, {TOLERANCE}")), "result_accuracy", 3);
    assert_refused(exponential("f64", &format!("ulps = 1, {TOLERANCE}")), "result_accuracy", 3);
    assert_eq!(exponential("f32", "digits = 3").unwrap_err().kind, ErrorKind::Invalid);
}

#[test]
fn lapack_takes_only_matrices_laid_out_by_columns() {
    let factorize = |layout: &str| {
        let text = format!(
            "func.func @main(%a: tensor<2x2xf32>) -> tensor<2x2xf32> {{
               %0:3 = stablehlo.custom_call @lapack_sgetrf_ffi(%a) {{operand_layouts = [dense<{layout}> : tensor<2xindex>],
                 result_layouts = [dense<[0, 1]> : tensor<2xindex>, dense<0> : tensor<1xindex>, dense<> : tensor<0xindex>]}}
                 : (tensor<2x2xf32>) -> (tensor<2x2xf32>, tensor<2xi32>, tensor<i32>)
               return %0#0 : tensor<2x2xf32>
             }}"
        );
        run(&text, &[Tensor::new(&[2, 2], &[4f32, 2.0, 1.0, 3.0])])
    };
    assert_eq!(factorize("[0, 1]").unwrap()[0].values::<f32>(), [4.0, 2.0, 0.25, 2.5]);
    assert_refused(factorize("[1, 0]"), "operand_layouts", 2);
}

#[test]
fn the_smallest_k_are_not_taken_for_the_largest() {
    let text = "func.func @main(%x: tensor<2xf32>) -> tensor<1xf32> {
      %0:2 = stablehlo.custom_call @mhlo.topk(%x) {mhlo.attributes = {k = 1 : i64, largest = false}}
        : (tensor<2xf32>) -> (tensor<1xf32>, tensor<1xi32>)
      return %0#0 : tensor<1xf32>
    }";
    assert_refused(run(text, &[Tensor::new(&[2], &[1f32, 2.0])]), "largest", 2);
}

#[test]
fn every_annotation_takes_the_shape_of_its_operand() {
    for target in ["Sharding", "xla.sdy.FuncResultSharding", "LayoutConstraint", "MoveToHost", "MoveToDevice"] {
        let text = format!(
            "func.func @main(%x: tensor<?xf32>) -> tensor<?xf32> {{
               %0 = stablehlo.custom_call @{target}(%x) : (tensor<?xf32>) -> tensor<?xf32>
               return %0 : tensor<?xf32>
             }}"
        );
        let arguments = [Tensor::new(&[2], &[1f32, 2.0])];
        let mut module = running::lower(running::parse(&text), &arguments).unwrap();
        assert!(running::is_static(&module), "{target}");
        tandem_specialize::to_core(&mut module).unwrap();
        // A layout stays as a conversion, which tells the chip how to pad.
        let left: Vec<_> = module.all_ops().into_iter().map(|op| module[op].kind.name().to_owned()).collect();
        assert_eq!(left, Vec::from_iter((target == "LayoutConstraint").then_some("stablehlo.convert")), "{target}");
    }
}

/// Adds 1 at an index past the end of a variable, in a device program.
fn scatter_past_the_end(attributes: &str) -> Result<Vec<Tensor>> {
    let text = format!(
        r#"func.func @main(%v: RESOURCE, %at: tensor<1x1xi32>, %one: tensor<1xf32>) -> tensor<2xf32>
             attributes {{tf._XlaMustCompile = true}} {{
           "tf.ResourceScatterNdAdd"(%v, %at, %one) {{{attributes}}} : (RESOURCE, tensor<1x1xi32>, tensor<1xf32>) -> ()
           %0 = "tf.ReadVariableOp"(%v) : (RESOURCE) -> tensor<2xf32>
           return %0 : tensor<2xf32>
         }}"#
    );
    let arguments = [Tensor::new(&[2], &[5f32, 6.0]), Tensor::new(&[1, 1], &[2i32]), Tensor::new(&[1], &[1f32])];
    run(&text.replace("RESOURCE", "tensor<!tf_type.resource<tensor<2xf32>>>"), &arguments)
}

#[test]
fn lifting_a_variable_drops_no_attribute() {
    assert_eq!(scatter_past_the_end("use_locking = true").unwrap_err().kind, ErrorKind::Failed);
    assert_eq!(scatter_past_the_end(r#"bad_indices_policy = "IGNORE""#).unwrap()[0].values::<f32>(), [5.0, 6.0]);
    assert_refused(scatter_past_the_end("wrap_around = true"), "`wrap_around`", 3);
}

#[test]
fn a_tensorflow_op_takes_only_its_own_attributes() {
    let negate = |attributes: &str| {
        let text = format!(
            r#"func.func @main(%x: tensor<f32>) -> tensor<f32> {{
               %0 = "tf.Neg"(%x) {{{attributes}}} : (tensor<f32>) -> tensor<f32>
               return %0 : tensor<f32>
             }}"#
        );
        run(&text, &[Tensor::scalar(1f32)])
    };
    assert_eq!(negate(r#"T = f32, _note = 1, device = """#).unwrap(), [Tensor::scalar(-1f32)]);
    assert_refused(negate("keep_dims = true"), "`keep_dims`", 2);
}
