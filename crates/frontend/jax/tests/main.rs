//! Text in, text out: programs to the neutral form, splits to pairs, and pairs back.

use expect_test::{ExpectFile, expect, expect_file};
use tandem_ir::{Attributes, Module, Result, Source, Split};
use tandem_jax::{export, import, import_split, platform_index, refusal};
use tandem_partition::{Options, partition};
use tandem_syntax::print;

fn parse(text: &str) -> Module {
    tandem_syntax::parse(Source::new("case", text)).unwrap()
}

fn split(text: &str) -> Split {
    partition(import(parse(text)).unwrap(), &Options { refusal: &refusal, ..Options::default() }).unwrap().split
}

/// The text of the host half and of the device half.
fn pair(text: &str) -> [String; 2] {
    let Split { host, device } = export(&split(text)).unwrap();
    [print(&host), print(&device)]
}

fn read([host, device]: &[String; 2]) -> Result<Split> {
    import_split(Split { host: parse(host), device: parse(device) })
}

fn faults(split: &Split) -> Vec<String> {
    let of = |half: &Module| -> Vec<String> {
        let texts = half.all_ops().into_iter().filter_map(|op| half[op].attributes.get(Attributes::FAULT)?.as_str());
        texts.map(String::from).collect()
    };
    [of(&split.host), of(&split.device)].concat()
}

/// Also checks that the pair reads back without a fault, to a split that is written the same.
fn check_pair(text: &str, expected: ExpectFile) {
    let written = pair(text);
    expected.assert_eq(&written.concat());
    let again = read(&written).unwrap();
    assert_eq!(faults(&again), [""; 0]);
    let Split { host, device } = export(&again).unwrap();
    assert_eq!([print(&host), print(&device)], written);
}

const LOGGED_LOOP: &str = include_str!("programs/logged_loop.mlir");

#[test]
fn marks_callbacks_and_annotations_become_neutral() {
    let module = import(parse(include_str!("programs/marks.mlir"))).unwrap();
    expect![[r#"
        module {
          func.func public @main(%arg0: tensor<4xf32>) -> (tensor<4xf32>) {
            %0 = "tandem.cluster"() <{soft_placement = true}> ({
              %1 = stablehlo.sine %arg0 {tandem.mark = "host"} : tensor<4xf32>
              %2 = stablehlo.cosine %1 {tandem.mark = "device"} : tensor<4xf32>
              %3 = stablehlo.tanh %2 {mhlo.frontend_attributes = {other = "kept"}, tandem.mark = "host"} : tensor<4xf32>
              %4 = stablehlo.convert %3 {tandem.memory = "host"} : tensor<4xf32>
              %5 = "tandem.host_call"(%4) <{has_effect = false, name = "cb7"}> {mhlo.backend_config = {index = 7 : ui64}} : (tensor<4xf32>) -> tensor<4xf32>
              stablehlo.return %5 : tensor<4xf32>
            }) : () -> tensor<4xf32>
            return %0 : tensor<4xf32>
          }
        }
    "#]].assert_eq(&print(&module));
}

#[test]
fn the_host_keeps_its_signature_and_one_chain_orders_each_half() {
    check_pair(LOGGED_LOOP, expect_file!["programs/logged_loop.split"]);
}

#[test]
fn transfers_that_jax_wrote_become_channels() {
    check_pair(include_str!("programs/lowered_for_tpu.mlir"), expect_file!["programs/lowered_for_tpu.split"]);
}

#[test]
fn only_transfers_outside_a_manual_computation_name_their_device() {
    check_pair(include_str!("programs/shards.mlir"), expect_file!["programs/shards.split"]);
}

#[test]
fn lapack_goes_to_the_host_and_an_unknown_kernel_stays() {
    let [host, device] = pair(
        r#"func.func @main(%platform: tensor<i32> {jax.global_constant = "_platform_index"}, %x: tensor<2x2xf32>) -> tensor<2x2xf32> {
          %a = stablehlo.custom_call @tpu_custom_call(%x) : (tensor<2x2xf32>) -> tensor<2x2xf32>
          %b:2 = stablehlo.custom_call @lapack_spotrf_ffi(%a) : (tensor<2x2xf32>) -> (tensor<2x2xf32>, tensor<i32>)
          return %b#0 : tensor<2x2xf32>
        }"#,
    );
    assert!(host.contains("@lapack_spotrf_ffi") && !host.contains("@tpu_custom_call"));
    assert!(device.contains("@tpu_custom_call") && !device.contains("@lapack_spotrf_ffi"));
    assert_eq!(platform_index(&parse(&host)), Some(0));
}

/// The written pair with one piece of text replaced in one half.
fn damaged(half: usize, from: &str, to: &str) -> Result<Split> {
    let mut texts = pair(LOGGED_LOOP);
    assert!(texts[half].contains(from), "{from} is not in {}", texts[half]);
    texts[half] = texts[half].replacen(from, to, 1);
    read(&texts)
}

#[test]
fn a_channel_that_is_used_twice_is_a_fault() {
    let faults = faults(&damaged(1, "handle = 2", "handle = 1").unwrap());
    expect![
        "host_compute_channel_0_args_dtoh_1 uses channel 1, which host_compute_channel_0_args_dtoh_0 at case:12:7 has"
    ]
    .assert_eq(&faults.join("\n"));
}

#[test]
fn a_broken_chain_is_a_fault() {
    let [host, device] = pair(LOGGED_LOOP);
    let token = |line: &str| {
        line.split_once("(%").and_then(|(_, rest)| rest.split_once(')')).map(|(name, _)| format!("(%{name})"))
    };
    let receive = device.lines().find(|line| line.contains("stablehlo.recv")).unwrap();
    let unordered = format!(
        "%fresh = stablehlo.create_token : !stablehlo.token\n{}",
        receive.replacen(&token(receive).unwrap(), "(%fresh)", 1)
    );
    let faults = faults(&read(&[host, device.replace(receive, &unordered)]).unwrap());
    expect!["no token orders host_compute_channel_0_retvals_htod_0 after the transfer before it"]
        .assert_eq(&faults.join("\n"));
}

#[test]
fn a_malformed_pair_is_an_error() {
    let messages = [
        damaged(0, "tandem.split_version = 1", "tandem.split_version = 2"),
        damaged(1, "args_dtoh_0", "args_htod_0"),
        damaged(1, "args_dtoh_1", "args_dtoh_2"),
        damaged(0, "backend_config = \"host_compute_channel_0_args\", ", ""),
    ];
    expect![[r#"
        case is a split of version 2, and this tandem reads up to version 1
        the transfer "host_compute_channel_0_args_htod_0" is not one tensor of a key
        host_compute_channel_0_args_dtoh_2 does not follow tensor 1 of host_compute_channel_0_args
        @tandem.recv does not say what it transfers"#]]
    .assert_eq(&messages.map(|result| result.unwrap_err().message.clone()).join("\n"));
}

#[test]
fn a_pair_without_a_version_is_of_the_first() {
    let split = damaged(0, "tandem.split_version = 1", "other.attribute = 1").unwrap();
    assert_eq!(faults(&split), [""; 0]);
}

#[test]
fn a_host_half_is_no_program() {
    let error = import(parse(&pair(LOGGED_LOOP)[0])).unwrap_err();
    assert_eq!(error.message, "this is the host half of a split, and not a whole program");
}
