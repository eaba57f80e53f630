use expect_test::{Expect, expect};
use tandem_sharding::{Collective, per_chip};

use crate::read;

fn line(owner: &str, Collective { kind, axes, at, input, output }: &Collective) -> String {
    let axes: Vec<_> = axes.iter().map(|axis| format!("{}={}", axis.name, axis.size)).collect();
    format!("{owner} {at:?}: {kind} over {}, {input} to {output}\n", axes.join(" "))
}

/// Lists every collective.
fn check(main: &str, expected: Expect) {
    let module = read(main);
    let body = module.entry().unwrap().body;
    let (chip, mut text) = (per_chip(&module, body).unwrap(), String::new());
    module.walk(body, &mut |op| text.extend(chip.collectives(op).iter().map(|it| line(module[op].kind.name(), it))));
    text.extend(chip.collectives_on_exit(body).iter().map(|it| line("return", it)));
    expected.assert_eq(&text);
}

const FSDP: &str = r#"(%x: tensor<16x64xf32> P[{"x"}, {}], %w: tensor<64x32xf32> P[{"x"}, {}])
    -> (tensor<64x32xf32> P[{"x"}, {}]) {
    %y = stablehlo.dot_general %x, %w, contracting_dims = [1] x [0] : (tensor<16x64xf32>, tensor<64x32xf32>) -> tensor<16x32xf32>
    %g = stablehlo.dot_general %x, %y, contracting_dims = [0] x [0] : (tensor<16x64xf32>, tensor<16x32xf32>) -> tensor<64x32xf32>
    return %g : tensor<64x32xf32> }"#;

#[test]
fn fsdp_gathers_the_weights_and_scatters_their_gradient() {
    check(
        FSDP,
        expect![[r#"
            stablehlo.dot_general Operand(1): all-gather over x=4, tensor<16x32xf32> to tensor<64x32xf32>
            stablehlo.dot_general Result(0): reduce-scatter over x=4, tensor<64x32xf32> to tensor<16x32xf32>
        "#]],
    );
    let module = read(FSDP);
    let chip = per_chip(&module, module.entry().unwrap().body).unwrap();
    let (product, y) = (module.all_ops()[0], module[module.all_ops()[0]].results[0]);
    assert_eq!(chip.ty(&module, y).dims(), Some(&[4, 32][..]));
    assert_eq!(chip.operand_ty(&module, product, 1).dims(), Some(&[64, 32][..]));
    assert_eq!((chip.chips(), chip.copies(y)), (8, 2));
}

#[test]
fn a_contracted_axis_is_summed_where_the_result_stops_being_unreduced() {
    let product = r#"(%a: tensor<4x8xf32> P[{}, {"y"}], %b: tensor<8x4xf32>) -> tensor<4x4xf32> {
        %0 = stablehlo.dot_general %a, %b, contracting_dims = [1] x [0] : (tensor<4x8xf32>, tensor<8x4xf32>) -> tensor<4x4xf32>
        %1 = sdy.sharding_constraint %0 <@mesh, [{}, {}]> : tensor<4x4xf32>
        %2 = sdy.sharding_constraint %1 <@mesh, [{}, {}]> : tensor<4x4xf32>
        return %2 : tensor<4x4xf32> }"#;
    check(
        product,
        expect![[r#"
            stablehlo.dot_general Result(0): all-reduce over y=2, tensor<4x4xf32> to tensor<4x4xf32>
        "#]],
    );
    check(
        &product.replacen("[{}, {}]>", r#"[{}, {}], unreduced={"y"}>"#, 1),
        expect![[r#"
            sdy.sharding_constraint Operand(0): all-reduce over y=2, tensor<4x4xf32> to tensor<4x4xf32>
        "#]],
    );
}

#[test]
fn a_change_of_sharding_takes_the_cheapest_collective() {
    check(
        r#"(%a: tensor<8x8xf32> P[{"x"}, {}], %b: tensor<8x8xf32> P[{"x", "y"}, {}])
        -> (tensor<8x8xf32> P[{}, {"x"}], tensor<8x8xf32> P[{"x"}, {"y"}], tensor<8x8xf32> P[{"x":(1)2}, {}],
            tensor<8x8xf32> P[{"y", "x"}, {}]) {
        return %a, %a, %a, %b : tensor<8x8xf32>, tensor<8x8xf32>, tensor<8x8xf32>, tensor<8x8xf32> }"#,
        expect![[r#"
            return Result(0): all-to-all over x=4, tensor<2x8xf32> to tensor<8x2xf32>
            return Result(2): all-gather over x=2, tensor<2x8xf32> to tensor<4x8xf32>
            return Result(3): permute over x=4 y=2, tensor<1x8xf32> to tensor<1x8xf32>
        "#]],
    );
}

#[test]
fn a_window_trades_its_halo_and_a_dynamic_slice_gathers() {
    check(
        r#"(%a: tensor<1x32x1xf32> P[{}, {"x"}, {}], %k: tensor<3x1x1xf32>, %i: tensor<i32>) -> tensor<1x2x1xf32> {
        %0 = stablehlo.convolution(%a, %k) dim_numbers = [b, 0, f]x[0, i, o]->[b, 0, f], window = {pad = [[1, 1]]}
          {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<1x32x1xf32>, tensor<3x1x1xf32>) -> tensor<1x32x1xf32>
        %1 = stablehlo.dynamic_slice %0, %i, %i, %i, sizes = [1, 2, 1]
          : (tensor<1x32x1xf32>, tensor<i32>, tensor<i32>, tensor<i32>) -> tensor<1x2x1xf32>
        return %1 : tensor<1x2x1xf32> }"#,
        expect![[r#"
            stablehlo.convolution Operand(0): permute over x=4, tensor<1x2x1xf32> to tensor<1x2x1xf32>
            stablehlo.dynamic_slice Operand(0): all-gather over x=4, tensor<1x8x1xf32> to tensor<1x32x1xf32>
        "#]],
    );
}

#[test]
fn a_written_collective_is_named_by_its_axes() {
    check(
        r#"(%a: tensor<16xf32>) -> tensor<16xf32> {
        %0 = sdy.manual_computation(%a) in_shardings=[<@mesh, [{"y", "x"}]>] out_shardings=[<@mesh, [{"y"}]>]
          manual_axes={"x", "y"} (%own: tensor<2xf32>) {
          %1 = "stablehlo.all_gather"(%own) {all_gather_dim = 0 : i64, use_global_device_ids,
            channel_handle = #stablehlo.channel_handle<handle = 1, type = 1>,
            replica_groups = #stablehlo.replica_group_mesh_axes<mesh = @mesh, axes = [#stablehlo.axis_ref<name = "x">]>}
            : (tensor<2xf32>) -> tensor<8xf32>
          sdy.return %1 : tensor<8xf32>
        } : (tensor<16xf32>) -> tensor<16xf32>
        return %0 : tensor<16xf32> }"#,
        expect![[r#"
            stablehlo.all_gather Itself: all-gather over x=4, tensor<2xf32> to tensor<8xf32>
        "#]],
    );
}

/// XLA's partitioner too sends one row for `jnp.roll(a, 1)`.
#[test]
fn a_shift_trades_only_the_rows_that_cross() {
    check(
        r#"(%a: tensor<32x8xf32> P[{"x"}, {}]) -> (tensor<32x8xf32> P[{"x"}, {}]) {
        %0 = stablehlo.slice %a [0:31, 0:8] : (tensor<32x8xf32>) -> tensor<31x8xf32>
        %zero = stablehlo.constant dense<0.0> : tensor<f32>
        %1 = stablehlo.pad %0, %zero, low = [1, 0], high = [0, 0], interior = [0, 0]
          : (tensor<31x8xf32>, tensor<f32>) -> tensor<32x8xf32>
        return %1 : tensor<32x8xf32> }"#,
        expect![[r#"
            stablehlo.pad Operand(0): permute over x=4, tensor<1x8xf32> to tensor<1x8xf32>
        "#]],
    );
}
