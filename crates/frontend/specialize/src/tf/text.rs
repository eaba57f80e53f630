//! Numbers and tensors as text, byte for byte as TensorFlow writes them.

use tandem_ir::{ElementType, Tensor};

fn special(value: f64) -> Option<String> {
    let name = if value.is_nan() { "nan" } else { "inf" };
    (!value.is_finite()).then(|| format!("{}{name}", if value.is_sign_negative() { "-" } else { "" }))
}

/// C's `%f`.
pub(super) fn fixed(value: f64, precision: usize) -> String {
    special(value).unwrap_or_else(|| format!("{value:.precision$}"))
}

fn mantissa_and_exponent(value: f64, precision: usize) -> (String, i32) {
    let text = format!("{value:.precision$e}");
    let (mantissa, exponent) = text.split_once('e').unwrap_or_default();
    (mantissa.into(), exponent.parse().unwrap_or(0))
}

/// C's `%e`.
pub(super) fn scientific(value: f64, precision: usize) -> String {
    let (mantissa, exponent) = mantissa_and_exponent(value, precision);
    special(value).unwrap_or_else(|| format!("{mantissa}e{exponent:+03}"))
}

/// C's `%g`.
pub(super) fn general(value: f64, digits: usize) -> String {
    let trimmed =
        |text: &str| if text.contains('.') { text.trim_end_matches('0').trim_end_matches('.') } else { text }.into();
    let (mantissa, exponent) = mantissa_and_exponent(value, digits.max(1) - 1);
    match usize::try_from(digits.max(1) as i32 - 1 - exponent) {
        Ok(decimals) if exponent >= -4 => trimmed(&fixed(value, decimals)),
        _ => format!("{}e{exponent:+03}", trimmed(&mantissa)),
    }
}

/// The usual number of digits if they read back as the same number, or else enough to be sure.
fn round_trip(value: f64, element: ElementType) -> String {
    let is_double = element == ElementType::F64;
    let short = general(value, if is_double { 15 } else { 6 });
    let exact = if is_double { short.parse() == Ok(value) } else { short.parse() == Ok(value as f32) };
    if exact { short } else { general(value, if is_double { 17 } else { 9 }) }
}

/// The real and imaginary parts of an element of a complex tensor.
pub(crate) fn complex_parts(tensor: &Tensor, at: usize) -> [f64; 2] {
    match tensor.element() {
        ElementType::C64 => [0, 1].map(|part| tensor.values::<f32>()[2 * at + part].into()),
        _ => [0, 1].map(|part| tensor.values::<f64>()[2 * at + part]),
    }
}

fn write_element(text: &mut Vec<u8>, tensor: &Tensor, at: usize) {
    match tensor.element() {
        ElementType::String => {
            text.push(b'"');
            for &byte in &tensor.strings()[at] {
                match byte {
                    b'\n' | b'\r' | b'\t' | b'"' | b'\'' | b'\\' => text.extend(byte.escape_ascii()),
                    0..0x20 | 0x7f => text.extend(format!("\\{byte:03o}").bytes()),
                    _ => text.push(byte),
                }
            }
            text.push(b'"');
        }
        element if element.is_complex() => {
            let [real, imaginary] = complex_parts(tensor, at).map(|part| round_trip(part, element.real()));
            text.extend(format!("({real},{imaginary})").bytes());
        }
        element if element.is_float() => text.extend(round_trip(tensor.number(at), element).bytes()),
        _ => text.extend(tensor.integer(at).to_string().bytes()),
    }
}

/// Nested brackets, with `edge` elements at each end of a long dimension; all of them if `edge` is negative.
pub(crate) fn summarize(tensor: &Tensor, edge: i64) -> Vec<u8> {
    fn write(text: &mut Vec<u8>, tensor: &Tensor, edge: usize, axis: usize, index: usize) {
        let rank = tensor.shape().len();
        let Some(&size) = tensor.shape().get(axis) else { return write_element(text, tensor, index) };
        let gap = if axis + 1 == rank { " ".into() } else { "\n".repeat(rank - axis - 1) + &" ".repeat(axis + 1) };
        let head = edge.min(size);
        let tail = head.max(size - head);
        text.push(b'[');
        for at in (0..head).chain(tail..size) {
            if at == tail && head < tail {
                text.extend(gap.bytes().chain(*b"..."));
            }
            if at > 0 {
                text.extend(gap.bytes());
            }
            write(text, tensor, edge, axis + 1, index * size + at);
        }
        text.push(b']');
    }
    if tensor.is_empty() {
        return b"[]".into();
    }
    let mut text = Vec::new();
    write(&mut text, tensor, usize::try_from(edge).unwrap_or(usize::MAX), 0, 0);
    text
}
