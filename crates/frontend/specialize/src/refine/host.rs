//! TensorFlow's ops that reach outside the program. Each becomes a call of a host function, or fails the run.

use std::sync::Arc;

use serde_json::{Value as Json, json};
use tandem_ir::op::HostCall;
use tandem_ir::{ElementType, OpKind, Result, Tensor, Type};

use super::Walker;
use super::survey::Handle;
use super::tensorflow::{Special, Use};
use super::value::{self, Tree, Value};
use crate::emit::{Val, ids};
use crate::tf::{invalid, text};

pub(super) const OPS: &[Special] = &[
    ("Assert", assert),
    ("CloseSummaryWriter", |_, _| Ok(Vec::new())),
    ("CreateSummaryFileWriter", |_, _| Ok(Vec::new())),
    ("EagerPyFunc", callback),
    ("FlushSummaryWriter", |_, _| Ok(Vec::new())),
    ("IteratorGetNext", next),
    ("IteratorGetNextSync", next),
    ("PrintV2", print),
    ("PyFunc", callback),
    ("PyFuncStateless", callback),
    ("SummaryWriter", |_, _| Ok(vec![Tree::Handle("summary".into())])),
    ("WriteHistogramSummary", |walker, op| summary(walker, op, [2, 3])),
    ("WriteImageSummary", |walker, op| summary(walker, op, [2, 3])),
    ("WriteScalarSummary", |walker, op| summary(walker, op, [2, 3])),
    ("WriteSummary", |walker, op| summary(walker, op, [3, 2])),
];

/// A TFLite model's custom op.
pub(super) const CUSTOM: Special = ("tfl.custom", |walker, op| {
    let name = String::from_utf8_lossy(op.site.bytes("function", "")?);
    Ok(call(walker, &name, true, &walker.tensors(op.operands)?, op.site.results.clone()))
});

/// What the first operand of an op is, if it is a resource other than a variable.
pub(super) fn handle_taken_by(name: &str) -> Option<Handle> {
    match name {
        _ if name.starts_with("Iterator") => Some(Handle::Iterator),
        _ if name.ends_with("Writer") || (name.starts_with("Write") && name.ends_with("Summary")) => {
            Some(Handle::Writer)
        }
        _ => None,
    }
}

fn call(walker: &Walker, name: &str, has_effect: bool, operands: &[Val], types: Vec<Type>) -> Vec<Value> {
    let kind = OpKind::HostCall(Arc::new(HostCall { name: name.into(), has_effect, original: None }));
    value::tensors(walker.out.push(kind, &ids(operands), types, &[]))
}

/// Calls a host function with one string, made from some tensors.
fn write(
    walker: &Walker,
    name: &str,
    operands: &[Val],
    text: impl Fn(&[Tensor]) -> Vec<u8> + Send + Sync + 'static,
) -> Vec<Value> {
    let types = vec![Type::tensor(ElementType::String, &[])];
    let line = move |inputs: &[Tensor]| Ok(vec![Tensor::from_strings(&[], vec![text(inputs)])]);
    call(walker, name, true, &walker.out.kernel("tandem.format", operands, types, line), Vec::new())
}

fn scalar<'a>(walker: &Walker<'a>, value: &Value, element: ElementType) -> Result<Val<'a>> {
    let (value, expected) = (walker.tensor(value)?, Type::tensor(element, &[]));
    if !crate::emit::compatible(&value.ty(), &expected) {
        return invalid(format!("expected {expected}, found {}", value.ty()));
    }
    Ok(value.retyped(&expected))
}

fn print(walker: &mut Walker, op: &Use) -> Result<Vec<Value>> {
    let (message, end) = (scalar(walker, op.operand(0)?, ElementType::String)?, op.site.bytes("end", "\n")?.to_vec());
    Ok(write(walker, "print", &[message], move |inputs| [&inputs[0].strings()[0][..], &end].concat()))
}

fn assert(walker: &mut Walker, op: &Use) -> Result<Vec<Value>> {
    let (holds, edge) = (scalar(walker, op.operand(0)?, ElementType::Bool)?, op.site.integer("summarize", 3)?);
    walker.out.require(holds, &walker.tensors(&op.operands[1..])?, move |shown| {
        let part = |tensor: &Tensor| match tensor.strings() {
            [only] => String::from_utf8_lossy(only).into_owned(),
            _ => String::from_utf8_lossy(&text::summarize(tensor, edge)).into_owned(),
        };
        format!("assertion failed: {}", shown.iter().map(part).collect::<Vec<_>>().join(" "))
    });
    Ok(Vec::new())
}

fn callback(walker: &mut Walker, op: &Use) -> Result<Vec<Value>> {
    let token = String::from_utf8_lossy(op.site.bytes("token", "")?);
    let name = token.strip_prefix("pyfunc_").map_or(token.to_string(), |number| format!("cb{number}"));
    let has_effect = walker.old[op.id].kind.name() != "tf.PyFuncStateless";
    Ok(call(walker, &name, has_effect, &walker.tensors(op.operands)?, op.site.results.clone()))
}

/// Leaves an op to TensorFlow's own kernel. A resource or a variant is the number by which the host function knows it.
pub(super) fn kernel(walker: &Walker, op: &Use, function: &str) -> Result<Vec<Value>> {
    let number = || Type::tensor(ElementType::I64, &[]);
    let plain = |ty: &Type| if ty.element().is_some() { ty.clone() } else { number() };
    // A call without results would only be printed if nothing is bound to it, so each has one more.
    let types = op.site.results.iter().map(plain).chain([number()]).collect();
    let mut results = call(walker, function, walker.old.traits(op.id).has_effect, &walker.tensors(op.operands)?, types);
    results.pop();
    Ok(results)
}

fn next(walker: &mut Walker, op: &Use) -> Result<Vec<Value>> {
    match op.operand(0)? {
        Tree::Handle(name) => Ok(call(walker, name, true, &[], op.site.results.clone())),
        other => invalid(format!("expected an iterator, found {}", other.description())),
    }
}

/// `at` has the positions of the tag and the value among the operands.
fn summary(walker: &mut Walker, op: &Use, at: [usize; 2]) -> Result<Vec<Value>> {
    let step = scalar(walker, op.operand(1)?, ElementType::I64)?;
    let (tag, value) = (scalar(walker, op.operand(at[0])?, ElementType::String)?, walker.tensor(op.operand(at[1])?)?);
    Ok(write(walker, "summary", &[step, tag, value], |inputs| {
        let [step, tag, value] = [0, 1, 2].map(|at| to_json(&inputs[at], 0, 0));
        json!({"step": step, "tag": tag, "value": value}).to_string().into()
    }))
}

/// Nested arrays. JSON has no numbers that are not finite, so those are strings.
fn to_json(tensor: &Tensor, axis: usize, index: usize) -> Json {
    if let Some(&size) = tensor.shape().get(axis) {
        return (0..size).map(|at| to_json(tensor, axis + 1, index * size + at)).collect();
    }
    match tensor.element() {
        ElementType::String => String::from_utf8_lossy(&tensor.strings()[index]).into(),
        ElementType::Bool => (tensor.integer(index) != 0).into(),
        ElementType::U64 => (tensor.integer(index) as u64).into(),
        element if element.is_integer() => (tensor.integer(index) as i64).into(),
        element if element.is_complex() => text::complex_parts(tensor, index).into(),
        element => {
            // The shortest digits that name the number in its own precision.
            let number = tensor.number(index);
            let digits = if element == ElementType::F64 { number.to_string() } else { (number as f32).to_string() };
            digits.parse().ok().and_then(serde_json::Number::from_f64).map_or(Json::String(digits), Json::Number)
        }
    }
}
