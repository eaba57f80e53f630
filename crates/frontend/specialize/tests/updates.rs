//! Updates at indices whose number depends on data.

use std::sync::Arc;

use tandem_eval::Step;
use tandem_ir::{Result, Tensor};

use crate::running;

/// Gives the table away, and says whether the result has its memory.
fn update(op: &str, ids: &[i32]) -> Result<(Tensor, bool)> {
    let text = format!(
        r#"func.func @main(%table: tensor<5x2xf32>, %ids: tensor<3xi32>) -> tensor<5x2xf32> {{
          %zero = "tf.Const"() <{{value = dense<0> : tensor<i32>}}> : () -> tensor<i32>
          %one = "tf.Const"() <{{value = dense<1> : tensor<i32>}}> : () -> tensor<i32>
          %unique:2 = "tf.Unique"(%ids) : (tensor<3xi32>) -> (tensor<?xi32>, tensor<3xi32>)
          %places = "tf.ExpandDims"(%unique#0, %one) : (tensor<?xi32>, tensor<i32>) -> tensor<?x1xi32>
          %zeros = "tf.ZerosLike"(%unique#0) : (tensor<?xi32>) -> tensor<?xi32>
          %rows = "tf.GatherV2"(%table, %zeros, %zero) : (tensor<5x2xf32>, tensor<?xi32>, tensor<i32>) -> tensor<?x2xf32>
          %new = "tf.{op}"(%table, %places, %rows) : (tensor<5x2xf32>, tensor<?x1xi32>, tensor<?x2xf32>) -> tensor<5x2xf32>
          return %new : tensor<5x2xf32>
        }}"#
    );
    let mut values = vec![Tensor::new(&[5, 2], &[1f32, 2., 3., 4., 5., 6., 7., 8., 9., 10.]), Tensor::new(&[3], ids)];
    let mut module = running::lower(running::import(&text), &values)?;
    tandem_specialize::to_core(&mut module)?;
    let address = values[0].bytes().as_ptr();
    assert_eq!(running::frame(&Arc::new(module)).resume(&mut values)?, Step::Done);
    Ok((values[0].clone(), values[0].bytes().as_ptr() == address))
}

#[test]
fn a_table_that_nobody_else_holds_changes_in_place() {
    let table = |values: [f32; 10]| (Tensor::new(&[5, 2], &values), true);
    assert_eq!(update("TensorScatterSub", &[3, 1, 3]).unwrap(), table([1., 2., 2., 2., 5., 6., 6., 6., 9., 10.]));
    assert_eq!(update("TensorScatterUpdate", &[4, 4, 4]).unwrap(), table([1., 2., 3., 4., 5., 6., 7., 8., 1., 2.]));
}

#[test]
fn an_index_out_of_range_fails_the_op() {
    let error = update("TensorScatterAdd", &[0, 5, 1]).unwrap_err();
    assert_eq!(error.message, "tf.TensorScatterAdd: the index 5 is not in [0, 5)");
}
