//! Items of any shape, each written into a string. The empty string is an item that was never written.

use tandem_ir::{DYNAMIC, Diagnostic, ElementType, Result, Shape, Tensor, Type};

use super::{described, merged};
use crate::emit::{Val, integers, product, require_room};
use crate::tf::{self, Site};

fn encode(tensor: &Tensor) -> Vec<u8> {
    let sizes = tensor.shape().iter().copied().chain(tensor.strings().iter().map(Vec::len));
    let mut bytes: Vec<u8> = [tensor.shape().len()].into_iter().chain(sizes).flat_map(usize::to_le_bytes).collect();
    bytes.extend(tensor.bytes());
    bytes.extend(tensor.strings().iter().flatten());
    bytes
}

fn decode(element: ElementType, mut bytes: &[u8]) -> Option<Tensor> {
    fn sizes(bytes: &mut &[u8], count: usize) -> Option<Vec<usize>> {
        let (words, _) = bytes.split_off(..count * size_of::<usize>())?.as_chunks();
        Some(words.iter().map(|&word| usize::from_le_bytes(word)).collect())
    }
    let rank = sizes(&mut bytes, 1)?[0];
    let dims = sizes(&mut bytes, rank)?;
    if element != ElementType::String {
        return Some(Tensor::from_raw(element, &dims, bytes));
    }
    let strings =
        sizes(&mut bytes, product(&dims))?.into_iter().map(|length| Some(bytes.split_off(..length)?.to_vec()));
    Some(Tensor::from_strings(&dims, strings.collect::<Option<_>>()?))
}

/// The elements of `parts` in turn, cut short or followed by zeros so as to fill a shape.
pub(super) fn joined(element: ElementType, parts: &[&Tensor], dims: &[usize]) -> Result<Tensor> {
    require_room(element, dims)?;
    if element == ElementType::String {
        let strings = parts.iter().flat_map(|part| part.strings()).cloned().chain(std::iter::repeat(Vec::new()));
        return Ok(Tensor::from_strings(dims, strings.take(product(dims)).collect()));
    }
    let mut whole = Tensor::zeros(element, dims);
    let mut rest = whole.bytes_mut();
    for part in parts {
        let (filled, after) = rest.split_at_mut(part.bytes().len().min(rest.len()));
        filled.copy_from_slice(&part.bytes()[..filled.len()]);
        rest = after;
    }
    Ok(whole)
}

fn element_of(ty: &Type) -> ElementType {
    ty.element().unwrap_or(ElementType::F32)
}

pub(super) fn zeros(ty: &Type, shape: &Tensor) -> Result<Tensor> {
    match merged(ty, &described(element_of(ty), shape)).static_dims() {
        Some(dims) => joined(element_of(ty), &[], dims),
        None => Err(Diagnostic::failed("an item of the list was never written, and its shape is not known")),
    }
}

fn boxes<'e>(
    operands: &[Val<'e>],
    count: &[usize],
    make: impl Fn(&[Tensor]) -> Result<Vec<Vec<u8>>> + Send + Sync + 'static,
) -> Val<'e> {
    let (types, rank) = (vec![Type::tensor(ElementType::String, count)], count.len());
    operands[0].out.deferred("tandem.box", operands, types, move |inputs| {
        let boxes = make(&inputs)?;
        Ok(vec![Tensor::from_strings(&[boxes.len()][..rank], boxes)])
    })[0]
}

pub(super) fn pack(item: Val) -> Val {
    boxes(&[item], &[], |inputs| Ok(vec![encode(&inputs[0])]))
}

pub(super) fn unpack<'e>(item: Val<'e>, ty: &Type, shape: Val<'e>) -> Val<'e> {
    let own = ty.clone();
    item.out.deferred("tandem.unbox", &[item, shape], vec![ty.clone()], move |inputs| {
        Ok(vec![decode(element_of(&own), &inputs[0].strings()[0]).map_or_else(|| zeros(&own, &inputs[1]), Ok)?])
    })[0]
}

/// Some rows of a tensor, in the shape `dims`.
fn stretch(whole: &Tensor, first_row: usize, dims: &[usize]) -> Tensor {
    let (start, count, size) = (first_row * product(&whole.shape()[1..]), product(dims), whole.element().size());
    match whole.element() {
        ElementType::String => Tensor::from_strings(dims, whole.strings()[start..][..count].to_vec()),
        element => Tensor::from_raw(element, dims, &whole.bytes()[start * size..][..count * size]),
    }
}

fn leading(whole: &Tensor) -> Result<(usize, &[usize])> {
    let split = whole.shape().split_first().map(|(&rows, rest)| (rows, rest));
    split.ok_or_else(|| Diagnostic::failed("a scalar cannot be made into a list"))
}

/// A box for each row.
pub(super) fn rows(whole: Val) -> Val {
    boxes(&[whole], &[whole.dims().first().copied().unwrap_or(DYNAMIC)], |inputs| {
        let (rows, dims) = leading(&inputs[0])?;
        Ok((0..rows).map(|row| encode(&stretch(&inputs[0], row, dims))).collect())
    })
}

/// A box for each run of rows.
pub(super) fn split<'e>(whole: Val<'e>, lengths: Val<'e>) -> Val<'e> {
    boxes(&[whole, lengths], &[lengths.dims().first().copied().unwrap_or(DYNAMIC)], |inputs| {
        let ((rows, dims), lengths) = (leading(&inputs[0])?, (0..inputs[1].len()).map(|at| inputs[1].integer(at)));
        if lengths.clone().any(|length| length < 0) || lengths.clone().sum::<i128>() != rows as i128 {
            return Err(Diagnostic::failed(format!("the lengths {} do not add up to {rows} rows", inputs[1])));
        }
        let mut next = 0;
        let piece = |length: i128| {
            next += length as usize;
            encode(&stretch(&inputs[0], next - length as usize, &[&[length as usize], dims].concat()))
        };
        Ok(lengths.map(piece).collect())
    })
}

pub(super) fn zeros_like(column: Val, element: ElementType) -> Val {
    boxes(&[column], &column.dims(), move |inputs| {
        let zeroed = |item: Tensor| encode(&Tensor::zeros(element, item.shape()));
        Ok(inputs[0].strings().iter().map(|item| decode(element, item).map(zeroed).unwrap_or_default()).collect())
    })
}

pub(super) fn add<'e>(a: Val<'e>, b: Val<'e>, element: ElementType) -> Val<'e> {
    let site = Site::giving(vec![crate::emit::unranked(element)]);
    boxes(&[a, b], &a.dims(), move |inputs| {
        let sum = |(a, b): (&Vec<u8>, &Vec<u8>)| match (decode(element, a), decode(element, b)) {
            (Some(a), Some(b)) => Ok(encode(&tf::builtin("AddN").evaluate(&site, vec![a, b])?[0])),
            _ => Ok([&a[..], b].concat()),
        };
        inputs[0].strings().iter().zip(inputs[1].strings()).map(sum).collect()
    })
}

/// The items of some boxes. One that was never written has the shape of the others, or else the one described.
fn unpack_all(boxes: &Tensor, ty: &Type, shape: &Tensor) -> Result<Vec<Tensor>> {
    let items: Vec<_> = boxes.strings().iter().map(|item| decode(element_of(ty), item)).collect();
    let usual = items.iter().flatten().next().map_or(ty.clone(), Type::of);
    items.into_iter().map(|item| item.map_or_else(|| zeros(&usual, shape), Ok)).collect()
}

/// The sizes that all items have from dimension `skip` on.
fn common_dims(items: &[Tensor], skip: usize, ty: &Type, shape: &Tensor) -> Result<Shape> {
    let Some(first) = items.first() else {
        let known = merged(ty, &described(element_of(ty), shape));
        return Ok(known
            .dims()
            .unwrap_or_default()
            .iter()
            .skip(skip)
            .map(|&size| if size == DYNAMIC { 0 } else { size })
            .collect());
    };
    let dims = first.shape().get(skip..);
    match dims.filter(|_| items.iter().all(|item| item.shape().get(skip..) == dims)) {
        Some(dims) => Ok(dims.into()),
        None => Err(Diagnostic::failed("the shapes of the list's items do not fit together")),
    }
}

pub(super) fn stack<'e>(boxes: Val<'e>, item: Type, shape: Val<'e>, result: Type) -> Val<'e> {
    boxes.out.deferred("tandem.stack", &[boxes, shape], vec![result], move |inputs| {
        let items = unpack_all(&inputs[0], &item, &inputs[1])?;
        let dims = [&[items.len()], &common_dims(&items, 0, &item, &inputs[1])?[..]].concat();
        Ok(vec![joined(element_of(&item), &items.iter().collect::<Vec<_>>(), &dims)?])
    })[0]
}

/// All the items' rows, and how many each item has.
pub(super) fn concatenate<'e>(boxes: Val<'e>, item: Type, shape: Val<'e>, results: Vec<Type>) -> Vec<Val<'e>> {
    boxes.out.deferred("tandem.concatenate", &[boxes, shape], results, move |inputs| {
        let items = unpack_all(&inputs[0], &item, &inputs[1])?;
        let rest = common_dims(&items, 1, &item, &inputs[1])?;
        let lengths: Vec<_> = items.iter().map(|item| item.shape()[0] as i64).collect();
        let dims = [&[lengths.iter().sum::<i64>() as usize], &rest[..]].concat();
        let whole = joined(element_of(&item), &items.iter().collect::<Vec<_>>(), &dims)?;
        Ok(vec![whole, integers(ElementType::I64, &[items.len()], &lengths)])
    })
}
