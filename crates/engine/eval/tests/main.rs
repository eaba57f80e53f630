//! Frames, dynamic shapes, strings and errors. What each op computes is tested by the conformance crate's files.

use std::sync::Arc;

use tandem_eval::{Frame, Grid, Step, process_groups};
use tandem_ir::op::{ChannelHandle, Collective, CollectiveKind};
use tandem_ir::{ErrorKind, Result, Source, Tensor};

fn frame(text: &str) -> Result<Box<dyn Frame>> {
    let module = tandem_syntax::parse(Source::new("test", text)).unwrap();
    let body = module.entry()?.body;
    Ok(tandem_eval::routine(Arc::new(module), body)?.frame())
}

fn run(text: &str, mut values: Vec<Tensor>) -> Result<Vec<Tensor>> {
    assert_eq!(frame(text)?.resume(&mut values)?, Step::Done);
    Ok(values)
}

/// Counts up to its second argument, doing `work` on each trip.
fn counting(work: &str) -> String {
    format!(
        "func.func @main(%start: tensor<i32>, %end: tensor<i32>, %buffer: tensor<?xi32>) -> tensor<?xi32> {{
          %one = stablehlo.constant dense<1> : tensor<i32>
          %0:2 = stablehlo.while(%i = %start, %b = %buffer) : tensor<i32>, tensor<?xi32>
          cond {{
            %less = stablehlo.compare LT, %i, %end : (tensor<i32>, tensor<i32>) -> tensor<i1>
            stablehlo.return %less : tensor<i1>
          }} do {{
            {work}
            %item = stablehlo.reshape %value : (tensor<i32>) -> tensor<1xi32>
            %filled = stablehlo.dynamic_update_slice %b, %item, %i : (tensor<?xi32>, tensor<1xi32>, tensor<i32>) -> tensor<?xi32>
            %next = stablehlo.add %i, %one : tensor<i32>
            stablehlo.return %next, %filled : tensor<i32>, tensor<?xi32>
          }}
          return %0#1 : tensor<?xi32>
        }}"
    )
}

#[test]
fn a_frame_stops_at_requests_counts_ticks_and_updates_in_place() {
    let work = r#""tandem.tick"() <{picoseconds = 5}> : () -> ()
                  %value = stablehlo.custom_call @ask(%i) : (tensor<i32>) -> tensor<i32>"#;
    let (mut frame, buffer) = (frame(&counting(work)).unwrap(), Tensor::new(&[3], &[0; 3]));
    let address = buffer.bytes().as_ptr();
    let mut values = vec![Tensor::scalar(0), Tensor::scalar(3), buffer];
    for trip in 0..3 {
        assert!(matches!(frame.resume(&mut values).unwrap(), Step::Request(_)));
        assert_eq!((&values[..], frame.iterations()), (&[Tensor::scalar(trip)][..], &[trip as u64][..]));
        assert_eq!(frame.take_picoseconds(), 5);
        values[0] = Tensor::scalar(10 * trip);
    }
    assert_eq!(frame.resume(&mut values).unwrap(), Step::Done);
    assert_eq!((&values[0], values[0].bytes().as_ptr()), (&Tensor::new(&[3], &[0, 10, 20]), address));
}

#[test]
fn a_long_loop_pauses_and_goes_on() {
    let mut frame = frame(&counting("%value = stablehlo.negate %i : tensor<i32>")).unwrap();
    let mut values = vec![Tensor::scalar(0), Tensor::scalar(2000), Tensor::new(&[2], &[7, 7])];
    let pauses = std::iter::repeat_with(|| frame.resume(&mut values).unwrap()).take_while(|&step| step == Step::Paused);
    assert!(pauses.count() > 1);
    assert_eq!((values, frame.trips()), (vec![Tensor::new(&[2], &[0, -1999])], 2000));
}

#[test]
fn dynamic_shapes_that_disagree_are_an_error_at_the_op() {
    let text = "func.func @main(%a: tensor<?xi32>, %b: tensor<?xi32>) -> tensor<?xi32> {
      %0 = stablehlo.add %a, %b : tensor<?xi32>
      return %0 : tensor<?xi32>
    }";
    let pair = Tensor::new(&[2], &[1, 2]);
    assert_eq!(run(text, vec![pair.clone(); 2]).unwrap(), [Tensor::new(&[2], &[2, 4])]);
    let error = run(text, vec![pair, Tensor::new(&[1], &[1])]).unwrap_err();
    assert_eq!((&*error.message, error.labels[0].place.line), ("expected operands of one shape, found [2] and [1]", 2));
}

#[test]
fn an_absurd_dynamic_size_is_refused() {
    let text = "func.func @main(%shape: tensor<1xi64>) -> tensor<?xf32> {
      %0 = stablehlo.dynamic_iota %shape, dim = 0 : (tensor<1xi64>) -> tensor<?xf32>
      return %0 : tensor<?xf32>
    }";
    let kinds = [i64::MAX, -1].map(|size| run(text, vec![Tensor::new(&[1], &[size])]).unwrap_err().kind);
    assert_eq!(kinds, [ErrorKind::OutOfMemory, ErrorKind::Failed]);
}

#[test]
fn strings_move_like_numbers() {
    let text = "func.func @main(%a: tensor<2x!tf_type.string>) -> tensor<4x!tf_type.string> {
      %0 = stablehlo.reverse %a, dims = [0] : tensor<2x!tf_type.string>
      %1 = stablehlo.concatenate %a, %0, dim = 0 : (tensor<2x!tf_type.string>, tensor<2x!tf_type.string>) -> tensor<4x!tf_type.string>
      return %1 : tensor<4x!tf_type.string>
    }";
    let strings =
        |words: &[&str]| Tensor::from_strings(&[words.len()], words.iter().map(|&word| word.into()).collect());
    assert_eq!(run(text, vec![strings(&["pear", "fig"])]).unwrap(), [strings(&["pear", "fig", "fig", "pear"])]);
}

#[test]
fn unknown_ops_are_reported_together() {
    let text = r#"func.func @main() {
      "my.first"() : () -> ()
      call @inner() : () -> ()
      return
    }
    func.func private @inner() {
      "my.second"() : () -> ()
      return
    }"#;
    let error = frame(text).err().unwrap();
    assert_eq!(error.message, "tandem cannot run my.first, my.second");
    assert_eq!(error.labels.iter().map(|label| label.place.line).collect::<Vec<_>>(), [2, 7]);
}

#[test]
fn groups_follow_the_channel_and_cover_every_process() {
    let groups = |kind, groups: &[&[i64]], handle| {
        let (groups, channel) =
            (groups.iter().map(|group| group.to_vec()).collect(), Some(ChannelHandle { handle, kind: 0 }));
        process_groups(
            &Collective { kind, groups, channel, use_global_device_ids: false },
            Grid { replicas: 2, partitions: 2 },
        )
    };
    assert_eq!(groups(CollectiveKind::AllReduce, &[&[1, 0]], 0).unwrap(), [[2, 0], [3, 1]]);
    assert_eq!(groups(CollectiveKind::AllReduce, &[&[1, 0]], 1).unwrap(), [[2, 0, 3, 1]]);
    assert_eq!(groups(CollectiveKind::Permute, &[&[1, 0]], 1).unwrap(), [[0, 1], [2, 3]]);
    assert_eq!(groups(CollectiveKind::Broadcast, &[&[1]], 1).unwrap(), [[1], [3], [0], [2]]);
    assert!(
        groups(CollectiveKind::AllReduce, &[&[0]], 0).is_err()
            && groups(CollectiveKind::AllReduce, &[&[0, 2]], 0).is_err()
    );
}
