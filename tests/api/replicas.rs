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
