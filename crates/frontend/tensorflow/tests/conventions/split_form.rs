//! The bridge's form, written and read back.

use expect_test::expect;
use tandem_ir::Source;

use crate::{brief, outline, parse, split};

const EXCHANGE: &str = r#"func.func @main(%x: tensor<4xf32>) -> tensor<?xf32> {
  %0 = "tf.Sin"(%x) {$c} : (tensor<4xf32>) -> tensor<4xf32>
  %1:2 = "tf.Unique"(%0) {$c, $host} : (tensor<4xf32>) -> (tensor<?xf32>, tensor<4xi32>)
  %2 = "tf.Cos"(%1#0) {$c} : (tensor<?xf32>) -> tensor<?xf32>
  return %2 : tensor<?xf32>
}"#;

fn read_back(edit: impl Fn(String) -> String) -> tandem_ir::Result<tandem_ir::Split> {
    let module = tandem_syntax::parse(Source::new("split.mlir", edit(tandem_syntax::print(&split(EXCHANGE))))).unwrap();
    assert!(tandem_tensorflow::recognises(&module) && tandem_tensorflow::is_split(&module));
    tandem_tensorflow::import_split(module)
}

#[test]
fn one_exchange_with_a_reply_of_unknown_length() {
    expect![[r#"
        module attributes {tandem.split_version = 1 : i32, tf.devices = ["/job:localhost/replica:0/task:0/device:CPU:0", "/job:localhost/replica:0/task:0/device:TPU_SYSTEM:0", "/job:localhost/replica:0/task:0/device:TPU:0"], tf.versions = {bad_consumers = [], min_consumer = 0 : i32, producer = 2474 : i32}} {
          func.func public @main(%arg0: tensor<4xf32>) -> (tensor<?xf32>) {
            %0 = "tf_device.parallel_execute"() ({
              "tf_device.launch"() <{device = "/job:localhost/replica:0/task:0/device:CPU:0"}> ({
                %1 = "tf._XlaCompileMlirPlaceholderProgramKey"() : () -> tensor<3x!tf_type.string>
                %2 = "tf._XlaRecvAtHost"(%1) <{device_ordinal = 0 : i64, device_type = "TPU", key = "host_compute_channel_0_args"}> {_xla_has_host_transfer = true} : (tensor<3x!tf_type.string>) -> tensor<4xf32>
                %3:2 = "tf.Unique"(%2) : (tensor<4xf32>) -> (tensor<?xf32>, tensor<4xi32>)
                "tf._XlaSendFromHost"(%3#0, %1) <{device_ordinal = 0 : i64, device_type = "TPU", key = "host_compute_channel_0_retvals"}> {_xla_has_host_transfer = true} : (tensor<?xf32>, tensor<3x!tf_type.string>) -> ()
                "tf_device.return"() : () -> ()
              }) : () -> ()
              "tf_device.return"() : () -> ()
            }, {
              %4 = "tf_device.cluster_func"(%arg0) <{func = @_func}> {_replication_info = "c", _xla_compile_device_type = "TPU", allow_soft_placement = false, device_assignment = [], input_sharding_configuration = [""], num_cores_per_replica = 1 : i64, output_sharding_configuration = [""], step_marker_location = "STEP_MARK_AT_ENTRY", topology = "", use_spmd_for_xla_partitioning = false} : (tensor<4xf32>) -> tensor<?xf32>
              "tf_device.return"(%4) : (tensor<?xf32>) -> ()
            }) : () -> tensor<?xf32>
            return %0 : tensor<?xf32>
          }
          func.func private @_func(%arg0: tensor<4xf32> {mhlo.sharding = ""}) -> (tensor<?xf32> {mhlo.sharding = ""}) {
            %0 = "tf.Sin"(%arg0) : (tensor<4xf32>) -> tensor<4xf32>
            %1 = "tf._XlaHostComputeMlir"(%0) <{host_mlir_module = "module {\0A  func.func public @host_func(%arg0: tensor<4xf32>) -> (tensor<?xf32>) {\0A    %0:2 = \22tf.Unique\22(%arg0) : (tensor<4xf32>) -> (tensor<?xf32>, tensor<4xi32>)\0A    return %0#0 : tensor<?xf32>\0A  }\0A}\0A", recv_key = "host_compute_channel_0_retvals", send_key = "host_compute_channel_0_args"}> : (tensor<4xf32>) -> tensor<?xf32>
            %2 = "tf.Cos"(%1) : (tensor<?xf32>) -> tensor<?xf32>
            return %2 : tensor<?xf32>
          }
        }
    "#]].assert_eq(&tandem_syntax::print(&split(EXCHANGE)));
}

#[test]
fn a_split_reads_back_as_two_halves() {
    assert!(!tandem_tensorflow::is_split(&parse(EXCHANGE)));
    let halves = read_back(|text| text).unwrap();
    assert_eq!(outline(&halves.host), "launch recv Unique send join");
    assert_eq!(outline(&halves.device), "Sin send recv Cos");
}

#[test]
fn no_version_means_the_first_and_a_later_one_is_refused() {
    read_back(|text| text.replace("tandem.split_version = 1 : i32, ", "")).unwrap();
    let later = read_back(|text| text.replace("split_version = 1", "split_version = 2"));
    expect!["0: split.mlir is in version 2 of the split form, and this tandem reads up to version 1"]
        .assert_eq(&brief(later.unwrap_err()));
}

#[test]
fn transfers_and_marks_on_the_wrong_side_are_refused() {
    let on_host = read_back(|text| text.replace("tf._XlaSendFromHost", "tf.XlaSendToHost"));
    expect!["8: `tf.XlaSendToHost` of `host_compute_channel_0_retvals` is on the wrong side"]
        .assert_eq(&brief(on_host.unwrap_err()));
    let marked =
        read_back(|text| text.replace("\"tf.Sin\"(%arg0)", "\"tf.Sin\"(%arg0) {_xla_outside_compilation = \"0\"}"));
    expect!["19: `tf.Sin` is marked for the host, but stands in a device function that is already outlined"]
        .assert_eq(&brief(marked.unwrap_err()));
}
