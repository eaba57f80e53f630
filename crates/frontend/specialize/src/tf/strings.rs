//! Ops that make or read strings.

use tandem_ir::{DYNAMIC, Diagnostic, ElementType, Result, Shape, Tensor, Type};

use super::{Call, Outcome, Rule, invalid, many, one, text};
use crate::emit::{Val, integers, product};

/// Of a formatted number: far more than any has, and little enough to allocate.
const MAX_WIDTH: i64 = 4096;

pub(super) const RULES: &[Rule] = &[
    one("AsString", as_string),
    one("ReduceJoin", reduce_join),
    one("StringFormat", format),
    one("StringJoin", |op| join(op, op.bytes("separator", "")?)),
    one("StringLength", length),
    one("StringLower", |op| change_case(op, <[u8]>::to_ascii_lowercase, str::to_lowercase)),
    many("StringSplitV2", split),
    one("StringStrip", |op| Ok(map(op.arg()?.text()?, |x, at| Ok(strip(&x.strings()[at]).into())))),
    one("StringToNumber", to_number),
    one("StringUpper", |op| change_case(op, <[u8]>::to_ascii_uppercase, str::to_uppercase)),
    one("Substr", substring),
];

/// Makes each string of a tensor of this shape from the operands and its index.
fn generate<'e>(
    operands: &[Val<'e>],
    like: Val<'e>,
    dims: &[usize],
    make: impl Fn(&[Tensor], usize) -> Result<Vec<u8>> + Send + Sync + 'static,
) -> Val<'e> {
    let (types, dims) = (vec![Type::tensor(ElementType::String, dims)], dims.to_vec());
    like.out.kernel("tf.Strings", operands, types, move |inputs| {
        Ok(vec![Tensor::from_strings(&dims, (0..product(&dims)).map(|at| make(inputs, at)).collect::<Result<_>>()?)])
    })[0]
}

fn map(x: Val, make: impl Fn(&Tensor, usize) -> Result<Vec<u8>> + Send + Sync + 'static) -> Val {
    generate(&[x], x, &x.dims(), move |inputs, at| make(&inputs[0], at))
}

fn broadcast_together<'e>(operands: &[Val<'e>]) -> Vec<Val<'e>> {
    let dims = operands.iter().fold(Shape::new(), |dims, x| x.out.common_dims(&[&dims, &x.dims()]));
    operands.iter().map(|x| x.broadcast_to(&dims)).collect()
}

pub(super) fn equal<'e>(a: Val<'e>, b: Val<'e>) -> Val<'e> {
    let pair = broadcast_together(&[a, b]);
    a.out.kernel("tf.Equal", &pair, vec![Type::tensor(ElementType::Bool, &pair[0].dims())], |inputs| {
        let equal: Vec<_> = inputs[0].strings().iter().zip(inputs[1].strings()).map(|(a, b)| a == b).collect();
        Ok(vec![Tensor::from_bools(inputs[0].shape(), &equal)])
    })[0]
}

pub(super) fn join<'e>(op: Call<'e>, separator: &[u8]) -> Outcome<Val<'e>> {
    op.list()?.iter().try_for_each(|part| part.text().map(drop))?;
    let (parts, separator) = (broadcast_together(op.operands), separator.to_vec());
    Ok(generate(&parts, parts[0], &parts[0].dims(), move |parts, at| {
        Ok(parts.iter().map(|part| &part.strings()[at][..]).collect::<Vec<_>>().join(&separator[..]))
    }))
}

fn reduce_join(op: Call) -> Outcome<Val> {
    let [x, axes] = op.args()?;
    // The first axis that is named varies fastest.
    let named = axes.ints()?.into_iter().rev().map(|axis| super::call::axis(axis, x.rank()));
    let axes: Shape = named.collect::<Outcome<_>>()?;
    let order: Shape = (0..x.rank()).filter(|axis| !axes.contains(axis)).chain(axes.iter().copied()).collect();
    let dims = if op.flag("keep_dims", false)? { x.dims_keeping(&axes) } else { x.dims_without(&axes) };
    let (width, separator) = (x.count() / product(&dims).max(1), op.bytes("separator", "")?.to_vec());
    Ok(generate(&[x.text()?.transpose(&order)], x, &dims, move |inputs, at| {
        Ok(inputs[0].strings()[at * width..][..width].join(&separator[..]))
    }))
}

fn split_on<'a>(mut text: &'a [u8], separator: &[u8], most: usize) -> Vec<&'a [u8]> {
    let mut pieces = Vec::new();
    while pieces.len() < most
        && let Some(at) = text.windows(separator.len().max(1)).position(|window| window == separator)
    {
        pieces.push(&text[..at]);
        text = &text[at + separator.len()..];
    }
    pieces.push(text);
    pieces
}

fn format(op: Call) -> Outcome<Val> {
    let template = op.bytes(if op.attribute("template").is_some() { "template" } else { "strtemplate" }, "%s")?;
    let pieces: Vec<Vec<u8>> =
        split_on(template, op.bytes("placeholder", "%s")?, usize::MAX).into_iter().map(Vec::from).collect();
    if pieces.len() != op.operands.len() + 1 {
        return invalid(format!(
            "the template has {} placeholders for {} operands",
            pieces.len() - 1,
            op.operands.len()
        ));
    }
    let edge = op.integer("summarize", 3)?;
    Ok(generate(op.operands, op.out.index(0), &[], move |inputs, _| {
        let filled =
            inputs.iter().zip(&pieces[1..]).flat_map(|(input, after)| [text::summarize(input, edge), after.clone()]);
        Ok(pieces[0].iter().copied().chain(filled.flatten()).collect())
    }))
}

fn as_string(op: Call) -> Outcome<Val> {
    let (precision, width) = (op.integer("precision", -1)?, op.integer("width", -1)?);
    if precision.max(width) > MAX_WIDTH {
        return invalid(format!("expected a precision and a width of at most {MAX_WIDTH}"));
    }
    let (precision, width) = (usize::try_from(precision).unwrap_or(6), usize::try_from(width).unwrap_or(0));
    let fill = op.choice("fill", &["", " ", "0", "+", "-", "#"])?;
    if fill == "#" {
        return Err(Diagnostic::unsupported("the fill \"#\" is not supported").into());
    }
    let style = match (op.flag("scientific", false)?, op.flag("shortest", false)?) {
        (true, _) => text::scientific,
        (_, true) => text::general,
        _ => text::fixed,
    };
    let padded = move |number: String| match fill {
        "0" if number.starts_with('-') => format!("-{:0>1$}", &number[1..], width.saturating_sub(1)),
        "0" => format!("{number:0>width$}"),
        "-" => format!("{number:<width$}"),
        " " | "+" if !number.starts_with('-') => format!("{:>width$}", format!("{fill}{number}")),
        _ => format!("{number:>width$}"),
    };
    Ok(map(op.arg()?, move |x, at| {
        Ok(match x.element() {
            ElementType::String => {
                let string = &x.strings()[at];
                [&vec![b' '; width.saturating_sub(string.len())][..], string].concat()
            }
            ElementType::Bool => (x.integer(at) != 0).to_string().into(),
            element if element.is_integer() => padded(x.integer(at).to_string()).into(),
            element if element.is_float() => padded(style(x.number(at), precision)).into(),
            _ => {
                let [real, imaginary] = text::complex_parts(x, at).map(|part| padded(style(part, precision)));
                format!("({real},{imaginary})").into()
            }
        })
    }))
}

/// Where each unit of a string starts.
fn unit_starts(string: &[u8], characters: bool) -> impl Iterator<Item = usize> {
    (0..string.len()).filter(move |&at| !characters || string[at] & 0xc0 != 0x80)
}

fn counts_characters(op: Call) -> Outcome<bool> {
    Ok(op.choice("unit", &["BYTE", "UTF8_CHAR"])? == "UTF8_CHAR")
}

fn length(op: Call) -> Outcome<Val> {
    let (x, characters) = (op.arg()?.text()?, counts_characters(op)?);
    Ok(op.out.kernel("tf.StringLength", &[x], vec![Type::tensor(ElementType::I32, &x.dims())], move |inputs| {
        let lengths = inputs[0].strings().iter().map(|string| unit_starts(string, characters).count() as i32);
        Ok(vec![Tensor::new(inputs[0].shape(), &lengths.collect::<Vec<_>>())])
    })[0])
}

fn substring(op: Call) -> Outcome<Val> {
    let ([x, start, length], characters) = (op.args()?, counts_characters(op)?);
    let operands = broadcast_together(&[x.text()?, start.whole()?, length.whole()?]);
    Ok(generate(&operands, x, &operands[0].dims(), move |inputs, at| {
        let (string, start, length) = (&inputs[0].strings()[at], inputs[1].integer(at), inputs[2].integer(at));
        let bounds: Vec<_> = unit_starts(string, characters).chain([string.len()]).collect();
        let units = bounds.len() as i128 - 1;
        let first = if start < 0 { start + units } else { start };
        if !(0..=units).contains(&first) {
            return Err(Diagnostic::failed(format!("the position {start} is outside a string of length {units}")));
        }
        let last = if length < 0 { units } else { units.min(first + length) };
        Ok(string[bounds[first as usize]..bounds[last as usize]].into())
    }))
}

fn change_case(op: Call, ascii: fn(&[u8]) -> Vec<u8>, unicode: fn(&str) -> String) -> Outcome<Val> {
    let is_unicode = op.choice("encoding", &["", "utf-8"])? == "utf-8";
    Ok(map(op.arg()?.text()?, move |x, at| {
        let string = &x.strings()[at];
        Ok(if is_unicode { unicode(&String::from_utf8_lossy(string)).into() } else { ascii(string) })
    }))
}

fn is_space(byte: &u8) -> bool {
    matches!(byte, b' ' | b'\t'..=b'\r')
}

fn strip_start(string: &[u8]) -> &[u8] {
    &string[string.iter().take_while(|byte| is_space(byte)).count()..]
}

fn strip(string: &[u8]) -> &[u8] {
    strip_start(&string[..string.len() - string.iter().rev().take_while(|byte| is_space(byte)).count()])
}

fn to_number(op: Call) -> Outcome<Val> {
    let (x, element) = (op.arg()?.text()?, op.element(0)?);
    let parse = move |string: &[u8]| -> Option<Vec<u8>> {
        let text = std::str::from_utf8(strip(string)).ok()?;
        Some(match element {
            ElementType::F32 => text.parse::<f32>().ok()?.to_le_bytes().into(),
            ElementType::F64 => text.parse::<f64>().ok()?.to_le_bytes().into(),
            ElementType::I32 => text.parse::<i32>().ok()?.to_le_bytes().into(),
            ElementType::I64 => text.parse::<i64>().ok()?.to_le_bytes().into(),
            ElementType::U32 => text.parse::<u32>().ok()?.to_le_bytes().into(),
            ElementType::U64 => text.parse::<u64>().ok()?.to_le_bytes().into(),
            _ => return None,
        })
    };
    Ok(op.out.kernel("tf.StringToNumber", &[x], vec![Type::tensor(element, &x.dims())], move |inputs| {
        let mut numbers = Tensor::zeros(element, inputs[0].shape());
        for (at, string) in inputs[0].strings().iter().enumerate() {
            let refusal = || format!("{:?} is not a number of type {element}", String::from_utf8_lossy(string));
            let bytes = parse(string).ok_or_else(|| Diagnostic::failed(refusal()))?;
            numbers.bytes_mut()[at * bytes.len()..][..bytes.len()].copy_from_slice(&bytes);
        }
        Ok(vec![numbers])
    })[0])
}

/// Runs of white space separate the words.
fn split_words(text: &[u8], most: usize) -> Vec<&[u8]> {
    let (mut rest, mut words) = (strip_start(text), Vec::new());
    while !rest.is_empty() {
        let end = rest.iter().position(is_space).unwrap_or(rest.len());
        words.push(&rest[..end]);
        rest = strip_start(&rest[end..]);
        if words.len() == most {
            // TensorFlow gives what is left even if that is nothing.
            words.push(rest);
            break;
        }
    }
    words
}

/// The pieces as a sparse matrix: their positions, the pieces, and its shape.
fn split(op: Call) -> Outcome<Vec<Val>> {
    let [x, separator] = op.args()?;
    let most = usize::try_from(op.integer("maxsplit", -1)?).unwrap_or(usize::MAX);
    let ([rows], long) = (x.text()?.ranked()?, ElementType::I64);
    let types = [(long, &[DYNAMIC, 2][..]), (ElementType::String, &[DYNAMIC]), (long, &[2])];
    let types = types.map(|(element, dims)| Type::tensor(element, dims)).into();
    Ok(op.out.kernel("tf.StringSplitV2", &[x, separator.text()?.single()?], types, move |inputs| {
        let (separator, mut positions, mut all, mut widest) = (&inputs[1].strings()[0], Vec::new(), Vec::new(), 0);
        for (string, row) in inputs[0].strings().iter().zip(0..) {
            let pieces = if separator.is_empty() && most > 0 {
                split_words(string, most)
            } else {
                split_on(string, separator, most)
            };
            positions.extend((0..pieces.len() as i64).flat_map(|column| [row, column]));
            widest = widest.max(pieces.len() as i64);
            all.extend(pieces.into_iter().map(Vec::from));
        }
        let (positions, shape) =
            (integers(long, &[all.len(), 2], &positions), integers(long, &[2], &[rows as i64, widest]));
        Ok(vec![positions, Tensor::from_strings(&[all.len()], all), shape])
    }))
}
