//! Summaries, iterators, callbacks and asserts.

use tandem_ir::{ErrorKind, Tensor};

use crate::running;

fn expanded(text: &str) -> String {
    text.replace("RESOURCE", "tensor<!tf_type.resource>").replace("STRING", "tensor<!tf_type.string>")
}

#[test]
fn summaries_are_json_lines() {
    let text = r#"func.func @main(%writer: RESOURCE, %step: tensor<i64>, %x: tensor<f32>, %xs: tensor<1x2xf32>) {
        %tag = "tf.Const"() <{value = dense<"a \22tag\22"> : STRING}> : () -> STRING
        %own = "tf.SummaryWriter"() {shared_name = "logs"} : () -> RESOURCE
        "tf.CreateSummaryFileWriter"(%own, %tag) : (RESOURCE, STRING) -> ()
        "tf.WriteScalarSummary"(%writer, %step, %tag, %x) : (RESOURCE, tensor<i64>, STRING, tensor<f32>) -> ()
        "tf.WriteSummary"(%own, %step, %tag, %tag, %tag) : (RESOURCE, tensor<i64>, STRING, STRING, STRING) -> ()
        "tf.WriteHistogramSummary"(%writer, %step, %tag, %xs) : (RESOURCE, tensor<i64>, STRING, tensor<1x2xf32>) -> ()
        "tf.WriteImageSummary"(%writer, %step, %tag, %xs) : (RESOURCE, tensor<i64>, STRING, tensor<1x2xf32>) -> ()
        "tf.FlushSummaryWriter"(%writer) : (RESOURCE) -> ()
        "tf.CloseSummaryWriter"(%own) : (RESOURCE) -> ()
        return
    }"#;
    let arguments = [Tensor::scalar(7i64), Tensor::scalar(0.1f32), Tensor::new(&[1, 2], &[2.0, f32::INFINITY])];
    let module = running::import(&expanded(text));
    assert_eq!(tandem_specialize::input_types(&module).unwrap().len(), 3);
    let mut lines = Vec::new();
    let record = |name: &str, operands: Vec<Tensor>| {
        lines.push(format!("{name} {}", str::from_utf8(&operands[0].strings()[0]).unwrap()));
        Vec::new()
    };
    running::run(running::lower(module, &arguments).unwrap(), &arguments, record).unwrap();
    let values = ["0.1", r#""a \"tag\"""#, r#"[[2.0,"inf"]]"#, r#"[[2.0,"inf"]]"#];
    assert_eq!(lines, values.map(|value| format!(r#"summary {{"step":7,"tag":"a \"tag\"","value":{value}}}"#)));
}

#[test]
fn iterators_and_python_functions_are_host_calls() {
    let text = r#"func.func @main(%train: RESOURCE, %total: RESOURCE, %test: RESOURCE) -> tensor<*xf32> {
        %a = "tf.IteratorGetNextSync"(%test) : (RESOURCE) -> tensor<f32>
        %b = "tf.IteratorGetNext"(%train) : (RESOURCE) -> tensor<f32>
        %c = "tf.PyFunc"(%a, %b) {token = "pyfunc_3"} : (tensor<f32>, tensor<f32>) -> tensor<*xf32>
        %d = "tf.PyFuncStateless"(%c) {token = "pyfunc_4"} : (tensor<*xf32>) -> tensor<*xf32>
        %e = "tf.EagerPyFunc"(%d) {token = "pyfunc_5"} : (tensor<*xf32>) -> tensor<*xf32>
        "tf.AssignAddVariableOp"(%total, %e) : (RESOURCE, tensor<*xf32>) -> ()
        %sum = "tf.ReadVariableOp"(%total) : (RESOURCE) -> tensor<*xf32>
        return %sum : tensor<*xf32>
    }"#;
    let (arguments, mut calls) = ([Tensor::scalar(100f32)], Vec::new());
    let answer = |name: &str, operands: Vec<Tensor>| {
        calls.push(name.to_owned());
        vec![Tensor::scalar(1.0 + operands.iter().map(|operand| operand.number(0) as f32).sum::<f32>())]
    };
    let module = running::lower(running::import(&expanded(text)), &arguments).unwrap();
    assert_eq!(running::run(module, &arguments, answer).unwrap(), [Tensor::scalar(105f32)]);
    assert_eq!(calls, ["iterator1", "iterator0", "cb3", "cb4", "cb5"]);
}

#[test]
fn a_false_assert_fails_at_its_line_with_its_data() {
    let text = r#"func.func @main(%holds: tensor<i1>, %x: tensor<2xi32>) {
        %why = "tf.Const"() <{value = dense<"too large:"> : STRING}> : () -> STRING
        "tf.Assert"(%holds, %why, %x) <{summarize = 3 : i64}> : (tensor<i1>, STRING, tensor<2xi32>) -> ()
        return
    }"#;
    let arguments = [Tensor::from_bools(&[], &[false]), Tensor::new(&[2], &[8i32, 9])];
    let module = running::lower(running::import(&expanded(text)), &arguments).unwrap();
    let error = running::run_printing(module, &arguments).unwrap_err();
    assert!(error.message.ends_with("assertion failed: too large: [8 9]"), "{error}");
    assert_eq!((error.kind, error.labels[0].place.line), (ErrorKind::Failed, 3));
}

#[test]
fn an_op_left_to_a_kernel_is_a_host_call_with_numbers_for_its_objects() {
    let text = r#"func.func @main(%x: tensor<f32>) -> tensor<f32> {
        %table = "tf.Unheard"() {_tandem_kernel = "make"} : () -> RESOURCE
        %y = "tf.Unheard"(%table, %x) {_tandem_kernel = "find", odd = 1} : (RESOURCE, tensor<f32>) -> tensor<f32>
        return %y : tensor<f32>
    }"#;
    let (arguments, done) = ([Tensor::scalar(2f32)], Tensor::scalar(0i64));
    let answer = |name: &str, operands: Vec<Tensor>| match name {
        "make" => vec![Tensor::scalar(7i64), done.clone()],
        _ => vec![Tensor::scalar((operands[0].number(0) * operands[1].number(0)) as f32), done.clone()],
    };
    let module = running::lower(running::import(&expanded(text)), &arguments).unwrap();
    assert_eq!(running::run(module, &arguments, answer).unwrap(), [Tensor::scalar(14f32)]);
}

#[test]
fn a_called_module_is_inlined_or_refused_at_its_op() {
    let call = |module: &str| {
        let text = format!(
            r#"func.func @main(%x: tensor<f32>) -> tensor<f32> {{
            %y = "tf.XlaCallModule"(%x) {{module = "{module}", version = 9}} : (tensor<f32>) -> tensor<f32>
            return %y : tensor<f32>
        }}"#
        );
        let arguments = [Tensor::scalar(2f32)];
        running::run(running::lower(running::import(&text), &arguments)?, &arguments, |_, operands| operands)
    };
    let negate = "func.func @main(%x: tensor<f32>) -> tensor<f32> { \
                  %y = stablehlo.negate %x : tensor<f32> return %y : tensor<f32> }";
    assert_eq!(call(negate).unwrap(), [Tensor::scalar(-2f32)]);
    for wrong in ["ML\\EFR", "func.func", &negate.replace("f32", "f64")] {
        assert_eq!(call(wrong).unwrap_err().labels[0].place.line, 2);
    }
}
