//! Shards, their host calls and their collectives.

use tandem::{ErrorKind, Host, Tensor};

use crate::{assert_mentions, every_way, load};

const SHARDS: &str = include_str!("../programs/shards.mlir");

fn host() -> Host<'static> {
    Host::new()
        .bind("cb0", |call| Ok(vec![Tensor::new(&[1], &[call.operands[0].values::<f32>()[0] * call.replica as f32])]))
}

#[test]
fn each_host_call_is_told_its_replica() {
    for options in every_way() {
        let outcome =
            load(SHARDS, &options).run(vec![Tensor::new(&[4], &[1f32, 10., 100., 1000.])], &mut host()).unwrap();
        assert_eq!(outcome.results[0].values::<f32>(), [6420.0; 4]);
        assert_eq!(outcome.traffic.round_trips, 4);
    }
}

#[test]
fn replicas_that_disagree_around_a_collective_end_the_run() {
    for options in every_way() {
        let error = load(SHARDS, &options).run(vec![Tensor::new(&[4], &[1f32, 1., -1., 1.])], &mut host()).unwrap_err();
        assert_eq!(error.kind, ErrorKind::Deadlock);
        assert_mentions(&error, &["replicas disagree", "replica 3 of the device waits in `stablehlo.all_reduce`"]);
    }
}

#[test]
fn a_module_of_several_replicas_takes_and_returns_a_row_for_each() {
    let text = r#"module attributes {mhlo.num_replicas = 2 : i32} {
      func.func @main(%x: tensor<1xf32>) -> (tensor<2xf32>, tensor<ui32>) {
        %0 = stablehlo.add %x, %x : tensor<1xf32>
        %1 = stablehlo.custom_call @xla_ffi_python_cpu_callback(%0) {mhlo.backend_config = {index = 0 : ui64}}
          : (tensor<1xf32>) -> tensor<1xf32>
        %2 = "stablehlo.all_gather"(%1) <{all_gather_dim = 0 : i64, replica_groups = dense<[[0, 1]]> : tensor<1x2xi64>}>
          : (tensor<1xf32>) -> tensor<2xf32>
        %3 = stablehlo.replica_id : tensor<ui32>
        return %2, %3 : tensor<2xf32>, tensor<ui32>
      }
    }"#;
    let mut whole = tandem::Options::default();
    whole.whole = true;
    for options in every_way().into_iter().chain([tandem::Options::default(), whole]) {
        let outcome = load(text, &options).run(vec![Tensor::new(&[2, 1], &[3f32, 5.])], &mut host()).unwrap();
        assert_eq!(outcome.results, [Tensor::new(&[2, 2], &[0f32, 10., 0., 10.]), Tensor::new(&[2], &[0u32, 1])]);
    }
}
