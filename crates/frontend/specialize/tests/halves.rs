//! Shapes that cross between the halves, and ops across replicas.

use std::sync::Arc;

use tandem_eval::{Grid, Step};
use tandem_ir::{ElementType, Module, OpKind, Split, Tensor};

use crate::running;

/// Each launch, join and message of a half, with its types.
fn protocol(module: &Module) -> Vec<String> {
    let describe = |op| {
        let op: &tandem_ir::Op = &module[op];
        let name = match &op.kind {
            OpKind::Send { key } | OpKind::Recv { key } => key,
            OpKind::Launch { .. } => "launch",
            OpKind::Join => "join",
            _ => return None,
        };
        Some(format!("{name} {:?}", module.types(&[&op.operands[..], &op.results].concat())))
    };
    module.all_ops().into_iter().filter_map(describe).collect()
}

fn lower(host: &str, device: &str, arguments: &[Tensor]) -> Split {
    let [host, device] = [host, device].map(|text| running::parse(&text.replace("ANY", "tensor<*xf32>")));
    running::lower_split(&Split { host, device }, arguments).unwrap()
}

#[test]
fn shapes_and_constants_go_back_and_forth() {
    let host = r#"func.func @main(%x: ANY) -> ANY {
        "tandem.launch"(%x) <{function = @f}> : (ANY) -> ()
        %a = "tandem.recv"() <{key = "a"}> : () -> ANY
        %b = "tf.Pack"(%a, %a) : (ANY, ANY) -> ANY
        %shape = "tf.Shape"(%b) : (ANY) -> tensor<?xi32>
        "tandem.send"(%shape) <{key = "b"}> : (tensor<?xi32>) -> ()
        %c = "tandem.recv"() <{key = "c"}> : () -> ANY
        %y = "tandem.join"() : () -> ANY
        return %y : ANY
    }"#;
    let device = r#"func.func @f(%x: ANY) -> ANY {
        "tandem.send"(%x) <{key = "a"}> : (ANY) -> ()
        %shape = "tandem.recv"() <{key = "b"}> : () -> tensor<?xi32>
        %c = "tf.BroadcastTo"(%x, %shape) : (ANY, tensor<?xi32>) -> ANY
        "tandem.send"(%c) <{key = "c"}> : (ANY) -> ()
        return %c : ANY
    }"#;
    let split = lower(host, device, &[Tensor::zeros(ElementType::F32, &[5])]);
    let messages = ["a [tensor<5xf32>]", "b [tensor<2xi32>]", "c [tensor<2x5xf32>]"];
    assert_eq!(protocol(&split.device), messages);
    assert_eq!(
        protocol(&split.host),
        [&["launch [tensor<5xf32>]"][..], &messages, &["join [tensor<2x5xf32>]"]].concat()
    );
}

#[test]
fn a_shape_that_changes_through_the_other_half_becomes_dynamic_on_both() {
    let host = r#"func.func @main(%x: ANY, %go: tensor<i1>) -> ANY {
        "tandem.launch"(%x, %go) <{function = @f}> : (ANY, tensor<i1>) -> ()
        "stablehlo.while"() ({ stablehlo.return %go : tensor<i1> }, {
            %a = "tandem.recv"() <{key = "a"}> : () -> ANY
            %twice = stablehlo.constant dense<2> : tensor<1xi32>
            %b = "tf.Tile"(%a, %twice) : (ANY, tensor<1xi32>) -> ANY
            "tandem.send"(%b) <{key = "b"}> : (ANY) -> ()
            stablehlo.return
        }) : () -> ()
        %y = "tandem.join"() : () -> ANY
        return %y : ANY
    }"#;
    let device = r#"func.func @f(%x: ANY, %go: tensor<i1>) -> ANY {
        %y = "stablehlo.while"(%x) ({ ^bb0(%v: ANY): stablehlo.return %go : tensor<i1> }, { ^bb0(%v: ANY):
            "tandem.send"(%v) <{key = "a"}> : (ANY) -> ()
            %b = "tandem.recv"() <{key = "b"}> : () -> ANY
            stablehlo.return %b : ANY
        }) : (ANY) -> ANY
        return %y : ANY
    }"#;
    let split = lower(host, device, &[Tensor::zeros(ElementType::F32, &[5]), Tensor::from_bools(&[], &[true])]);
    let messages = ["a [tensor<?xf32>]", "b [tensor<?xf32>]"];
    assert_eq!(protocol(&split.device), messages);
    assert_eq!(protocol(&split.host)[1..3], messages);
    assert_eq!(split.device.functions().len(), 1);
}

#[test]
fn a_variable_that_the_device_writes_comes_back_with_the_join() {
    let host = r#"func.func @main(%v: tensor<!tf_type.resource>) -> ANY {
        "tandem.launch"(%v) <{function = @f}> : (tensor<!tf_type.resource>) -> ()
        "tandem.join"() : () -> ()
        %y = "tf.ReadVariableOp"(%v) : (tensor<!tf_type.resource>) -> ANY
        return %y : ANY
    }"#;
    let device = r#"func.func @f(%v: tensor<!tf_type.resource>) {
        %x = "tf.ReadVariableOp"(%v) : (tensor<!tf_type.resource>) -> ANY
        "tf.AssignAddVariableOp"(%v, %x) : (tensor<!tf_type.resource>, ANY) -> ()
        return
    }"#;
    let arguments = [Tensor::new(&[2], &[1f32, 2.0])];
    let Split { host, device } = lower(host, device, &arguments);
    assert_eq!(protocol(&host), ["launch [tensor<2xf32>]", "join [tensor<2xf32>]"]);
    assert_eq!(host[host.producer(host[host.entry().unwrap().body].results[0]).unwrap()].kind, OpKind::Join);
    assert_eq!(running::run_printing(device, &arguments).unwrap().0, [Tensor::new(&[2], &[2f32, 4.0])]);
}

/// What two replicas get from one op on `%x`, which is [1, 2] in the first and [10, 20] in the second.
fn across_replicas(op: &str) -> [Vec<i32>; 2] {
    let text = format!(
        "func.func @main(%x: tensor<2xi32>) -> tensor<*xi32> {{
            %both = stablehlo.constant dense<[[0, 1]]> : tensor<1x2xi32>
            %zero = stablehlo.constant dense<0> : tensor<i32>
            %y = {op} -> tensor<*xi32>
            return %y : tensor<*xi32>
        }}"
    );
    let mut values = [1, 10].map(|first| vec![Tensor::new(&[2], &[first, 2 * first])]);
    let module = Arc::new(running::lower(running::parse(&text), &values[0]).unwrap());
    let mut frames = [0, 1].map(|_| running::frame(&module));
    while let [Step::Request(op), _] = [0, 1].map(|replica| frames[replica].resume(&mut values[replica]).unwrap()) {
        values = match module[op].kind {
            OpKind::ReplicaId => [0u32, 1].map(|id| vec![Tensor::scalar(id)]),
            _ => tandem_eval::collective(&module, op, Grid { replicas: 2, partitions: 1 }, &[0, 1], values.to_vec())
                .unwrap()
                .try_into()
                .unwrap(),
        };
    }
    values.map(|results| results[0].values().to_vec())
}

#[test]
fn collectives_combine_the_replicas() {
    let grouped = |name: &str, attributes: &str| {
        across_replicas(&format!("{name:?}(%x, %both) {{{attributes}}} : (tensor<2xi32>, tensor<1x2xi32>)"))
    };
    assert_eq!(grouped("tf.CrossReplicaSum", ""), [[11, 22], [11, 22]]);
    assert_eq!(grouped("tf.XlaAllReduce", r#"reduce_op = "Mean""#), [[5, 11], [5, 11]]);
    assert_eq!(grouped("tf.CollectivePermute", ""), [[0, 0], [1, 2]]);
    assert_eq!(
        grouped("tf.AllToAll", "split_dimension = 0, concat_dimension = 0, split_count = 2"),
        [[1, 10], [2, 20]]
    );
    let scatter = r#""tf.XlaReduceScatter"(%x, %both, %zero) {reduce_op = "Mul"} : (tensor<2xi32>, tensor<1x2xi32>, tensor<i32>)"#;
    assert_eq!(across_replicas(scatter), [[10], [40]]);
    assert_eq!(across_replicas(r#""tf.XlaReplicaId"() : ()"#), [[0], [1]]);
}

#[test]
fn each_replica_writes_its_own_variable() {
    let text = r#"func.func @main(%a: tensor<!tf_type.resource>, %b: tensor<!tf_type.resource>) -> (ANY, ANY) {
        "tandem.replicate"(%a, %b) <{replicas = 2}> ({ ^bb0(%v: tensor<!tf_type.resource>):
            %x = "tf.ReadVariableOp"(%v) : (tensor<!tf_type.resource>) -> ANY
            "tf.AssignAddVariableOp"(%v, %x) : (tensor<!tf_type.resource>, ANY) -> ()
            stablehlo.return
        }) : (tensor<!tf_type.resource>, tensor<!tf_type.resource>) -> ()
        %second = "tf.ReadVariableOp"(%b) : (tensor<!tf_type.resource>) -> ANY
        %first = "tf.ReadVariableOp"(%a) : (tensor<!tf_type.resource>) -> ANY
        return %first, %second : ANY, ANY
    }"#;
    let arguments = [Tensor::scalar(1f32), Tensor::scalar(5f32)];
    let module = running::lower(running::parse(&text.replace("ANY", "tensor<*xf32>")), &arguments).unwrap();
    let body = &module[module.entry().unwrap().body];
    let replicate = &module[body.ops[0]];
    assert_eq!((&replicate.operands[..], &replicate.results[..]), (&body.arguments[..], &body.results[..]));
}
