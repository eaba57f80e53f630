//! Shardy's attributes are decoded, and written back as they were.

use tandem_ir::{ErrorKind, OpKind};
use tandem_syntax::print;

use crate::{function, read};

const MESH: &str = r#"sdy.mesh @mesh = <["x"=4, "y"=2, "z"=2]>"#;

fn constrained(sharding: &str) -> String {
    let op = format!("%0 = sdy.sharding_constraint %x {sharding} : tensor<8x8xf32>");
    format!("{MESH} {}", function("%x: tensor<8x8xf32>", &op))
}

#[test]
fn attributes_are_printed_as_they_were_read() {
    for attribute in [
        r#"#sdy.sharding<@mesh, [{"x":(2)2, "y", ?}p3, {?}, {}], replicated={"x":(1)2}, unreduced={"z"}>"#,
        r#"#sdy.sharding_per_value<[<@mesh, []>, <@mesh, [{"y"}]>]>"#,
        "#sdy.op_sharding_rule<([ij, k], [])->([i]) {i=8, j=4, k=1} reduction={j, k} blocked_propagation={i}, custom>",
        "#sdy.op_sharding_rule<([])->([])>",
    ] {
        let module = read(&function("", &format!(r#""my.op"() {{note = {attribute}}} : () -> ()"#))).unwrap();
        assert!(print(&module).contains(attribute), "{attribute}");
    }
}

#[test]
fn a_mesh_that_is_written_out_becomes_a_global() {
    let module = read(&constrained(r#"<mesh<["w"=8]>, [{"w"}, {}]>"#)).unwrap();
    assert_eq!(read(&print(&module)).unwrap().meshes().map(|mesh| mesh.devices()).collect::<Vec<_>>(), [16, 8]);
}

#[test]
fn what_is_malformed_or_unknown_is_refused() {
    for (sharding, kind, message) in [
        (r#"<@other, [{}, {}]>"#, ErrorKind::Invalid, "@other is not defined"),
        (r#"<@mesh, [{}]>"#, ErrorKind::Invalid, "2 dimensions"),
        (r#"<@mesh, [{"x"}, {"x":(2)2}]>"#, ErrorKind::Invalid, "used twice"),
        (r#"<@mesh, [{"x":(0)2}, {}]>"#, ErrorKind::Invalid, "no axis"),
        (r#"<@mesh, [{?, "x"}, {}]>"#, ErrorKind::Invalid, "after `?`"),
        (r#"<@mesh, [{}, {}], rotated={"x"}>"#, ErrorKind::Invalid, "rotated"),
        (r#"<@mesh, [{}, {}], unreduced=max{"x"}>"#, ErrorKind::Unsupported, "`max`"),
    ] {
        let error = read(&constrained(sharding)).unwrap_err();
        assert!(error.kind == kind && error.message.contains(message), "{sharding}: {error}");
    }
}

#[test]
fn replica_groups_may_be_axes_of_a_mesh() {
    let groups = |mesh: &str, axes: &str| {
        let op = format!(
            r#"%0 = "stablehlo.collective_broadcast"(%x) {{replica_groups =
                 #stablehlo.replica_group_mesh_axes<mesh = {mesh}, axes = [{axes}]>}} : (tensor<f32>) -> tensor<f32>"#
        );
        let module = read(&format!(r#"{} sdy.mesh @late = <["x"=4, "y"=2]>"#, function("%x: tensor<f32>", &op)))?;
        let OpKind::Collective(collective) = &module[module.all_ops()[0]].kind else { panic!("the only op") };
        tandem_ir::Result::Ok(collective.groups.clone())
    };
    let (half_of_x, y) =
        (r#"#stablehlo.axis_ref<name = "x", sub_axis_info = (1)2>"#, r#"#stablehlo.axis_ref<name = "y">"#);
    assert_eq!(groups("@late", &format!("{y}, {half_of_x}")).unwrap(), [[0, 4, 1, 5], [2, 6, 3, 7]]);
    let reversed = r#"#stablehlo.mesh<axes=[<name = "y", size = 2>], device_ids=dense<[1, 0]> : tensor<2xi64>>"#;
    assert_eq!(groups(reversed, y).unwrap(), [[1, 0]]);
    assert!(groups("@missing", y).is_err_and(|error: tandem_ir::Diagnostic| error.message.contains("not defined")));
}
