//! Reading the recorded answers, and comparing with them.

use serde_json::Value as Json;
use tandem_ir::{ElementType, Tensor};

pub const OPS: &str = include_str!("answers/ops.jsonl");
pub const PROGRAMS: &str = include_str!("answers/programs.jsonl");
pub const SYMBOLIC: &str = include_str!("answers/symbolic.jsonl");

pub fn records(file: &str) -> Vec<Json> {
    file.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

pub fn tensors(list: &Json) -> Vec<Tensor> {
    list.as_array().unwrap().iter().map(tensor).collect()
}

fn tensor(parts: &Json) -> Tensor {
    let element = ElementType::from_name(parts[0].as_str().unwrap()).unwrap();
    let shape: Vec<usize> = serde_json::from_value(parts[1].clone()).unwrap();
    let values = parts[2].as_array().unwrap().iter();
    if element == ElementType::String {
        return Tensor::from_strings(&shape, values.map(|value| value.as_str().unwrap().into()).collect());
    }
    let bits = |value: &Json| match element.real().float_format() {
        Some(format) => format.encode(value.as_f64().unwrap_or_else(|| value.as_str().unwrap().parse().unwrap())),
        None => value.as_u64().unwrap_or_else(|| value.as_i64().unwrap() as u64),
    };
    let bytes = values.flat_map(|value| bits(value).to_le_bytes().into_iter().take(element.real().size()));
    Tensor::from_raw(element, &shape, &bytes.collect::<Vec<_>>())
}

/// Floats may differ by a few roundings at their own precision, measured against 1 or their size. The rest is exact.
fn is_close(found: &Tensor, expected: &Tensor, roundings: f64) -> bool {
    let real = expected.element().real();
    let Some(format) = real.float_format().filter(|_| found.element() == expected.element()) else {
        return found == expected;
    };
    let tolerance = roundings * 0.5f64.powi(format.mantissa_bits as i32);
    let parts = |tensor: &Tensor| Tensor::from_raw(real, &[tensor.bytes().len() / real.size()], tensor.bytes());
    let (a, b) = (parts(found), parts(expected));
    let near = |a: f64, b: f64| {
        a == b || (a.is_nan() && b.is_nan()) || (b.is_finite() && (a - b).abs() <= tolerance * b.abs().max(1.0))
    };
    found.shape() == expected.shape() && (0..a.len()).all(|at| near(a.number(at), b.number(at)))
}

pub fn compare(found: &[Tensor], expected: &[Tensor], roundings: f64) -> Result<(), String> {
    if found.len() == expected.len() && found.iter().zip(expected).all(|(a, b)| is_close(a, b, roundings)) {
        return Ok(());
    }
    Err(format!("expected {expected:?}, found {found:?}"))
}
