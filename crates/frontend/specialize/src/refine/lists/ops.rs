//! TensorFlow's ops on tensor lists.

use tandem_ir::op::Binary;
use tandem_ir::{DYNAMIC, Diagnostic, ElementType, Result, Type, ValueId};

use super::{Form, List, boxed, column_type, described, is_boxed, merged, resized};
use crate::emit::{Val, unranked};
use crate::refine::Walker;
use crate::refine::resources::subtype;
use crate::refine::tensorflow::{Special, Use};
use crate::refine::value::{Fact, Tree, Value};
use crate::tf::{self, Rule, Site, invalid, one};

pub(in crate::refine) const OPS: &[Special] = &[
    ("EmptyTensorList", empty),
    ("TensorListConcatV2", concatenate),
    ("TensorListElementShape", element_shape),
    ("TensorListFromTensor", |walker, op| Ok(vec![from_rows(tensor(walker, op, 0)?)?.into()])),
    ("TensorListGather", gather),
    ("TensorListGetItem", get_item),
    ("TensorListLength", |_, op| Ok(vec![Tree::Tensor(list(op, 0)?.length)])),
    ("TensorListPopBack", pop),
    ("TensorListPushBack", push),
    ("TensorListReserve", |walker, op| Ok(vec![blank(op, tensor(walker, op, 0)?, count(walker, op, 1)?).into()])),
    ("TensorListResize", resize),
    ("TensorListScatterIntoExistingList", |walker, op| {
        scatter(list(op, 0)?, tensor(walker, op, 1)?, tensor(walker, op, 2)?)
    }),
    ("TensorListScatterV2", |walker, op| {
        let list = blank(op, tensor(walker, op, 2)?, scalar(walker, op, 3)?.max(0.0));
        scatter(list, tensor(walker, op, 0)?, tensor(walker, op, 1)?)
    }),
    ("TensorListSetItem", set_item),
    ("TensorListSplit", split),
    ("TensorListStack", stack),
];

/// A larger limit is seldom reached, so the buffer grows as it is needed.
const RESERVED_ITEMS: usize = 1 << 12;

type Items = List<ValueId>;

impl From<Items> for Value {
    fn from(list: Items) -> Self {
        Self::List(Box::new(list))
    }
}

fn list(op: &Use, at: usize) -> Result<Items> {
    match op.operand(at)? {
        Tree::List(list) => Ok((**list).clone()),
        other => invalid(format!("expected a tensor list, found {}", other.description())),
    }
}

fn tensor<'a>(walker: &Walker<'a>, op: &Use, at: usize) -> Result<Val<'a>> {
    walker.tensor(op.operand(at)?)
}

fn index_type() -> Type {
    Type::tensor(ElementType::I32, &[])
}

/// Applies a rule, which may have to wait for the shapes of its operands.
fn apply<'e>(rule: Rule, operands: &[Val<'e>], result: Type) -> Result<Val<'e>> {
    Ok(rule.apply(operands[0].out, &Site::giving(vec![result]), operands)?[0])
}

fn scalar<'a>(walker: &Walker<'a>, op: &Use, at: usize) -> Result<Val<'a>> {
    let rule = one("TensorListIndex", |op| Ok(op.arg()?.whole()?.single()?.cast(ElementType::I32)));
    apply(rule, &[tensor(walker, op, at)?], index_type())
}

fn count<'a>(walker: &Walker<'a>, op: &Use, at: usize) -> Result<Val<'a>> {
    let count = scalar(walker, op, at)?;
    walker.out.require(count.ge(0.0), &[count], |shown| format!("a list cannot have {} items", shown[0]));
    Ok(count)
}

fn row_count(whole: Val) -> Result<Val> {
    match whole.dims().first() {
        Some(&rows) if rows != DYNAMIC => Ok(whole.out.index(rows)),
        _ => apply(one("TensorListLength", |op| Ok(op.out.index(op.arg()?.size(0)))), &[whole], index_type()),
    }
}

/// A list of zeros.
fn blank(op: &Use, shape: Val, length: Val) -> Items {
    let written = op.site.results.first().and_then(subtype);
    let element = written.as_ref().and_then(Type::element).unwrap_or(ElementType::F32);
    let given = shape.literal().map(|shape| described(element, &shape.expanded()));
    let declared = given.iter().chain(&written).cloned().reduce(|a, b| merged(&a, &b));
    let capacity = length.known().map_or(DYNAMIC, |length| length.max(0) as usize);
    List {
        length: length.id,
        columns: Vec::new(),
        form: Form { capacity, limit: None, item: None, declared, popped: false },
    }
}

fn empty(walker: &mut Walker, op: &Use) -> Result<Vec<Value>> {
    let mut list = blank(op, tensor(walker, op, 0)?, walker.out.index(0));
    list.form.limit = scalar(walker, op, 1)?.known().and_then(|limit| usize::try_from(limit).ok());
    list.form.capacity = list.form.limit.filter(|&limit| limit <= RESERVED_ITEMS).unwrap_or(0);
    Ok(vec![list.into()])
}

fn filled(column: Val, item: Type) -> Result<Items> {
    let item = Some(Tree::Tensor(Fact::varying(item)));
    let form = Form { capacity: column.size(0), limit: None, item, declared: None, popped: false };
    Ok(List { length: row_count(column)?.id, columns: vec![column.id], form })
}

fn from_rows(whole: Val) -> Result<Items> {
    let item = match whole.ty().dims() {
        Some([]) => return invalid("a scalar cannot be made into a list"),
        Some([_, dims @ ..]) => Type::tensor(whole.element(), dims),
        None => unranked(whole.element()),
    };
    filled(if item.static_dims().is_some() { whole } else { boxed::rows(whole) }, item)
}

fn split(walker: &mut Walker, op: &Use) -> Result<Vec<Value>> {
    let (whole, lengths) = (tensor(walker, op, 0)?, tensor(walker, op, 2)?);
    if !lengths.element().is_integer() {
        return invalid(format!("expected integer lengths, found {}", lengths.ty()));
    }
    let item = match whole.ty().dims() {
        Some([_, dims @ ..]) => Type::tensor(whole.element(), &[&[DYNAMIC], dims].concat()),
        _ => unranked(whole.element()),
    };
    Ok(vec![filled(boxed::split(whole, lengths), item)?.into()])
}

/// What is known of items that were never written, which are to be read as `element`.
fn unwritten_type(list: &Items, element: ElementType, shape: Val) -> Type {
    let given = shape.literal().map_or(unranked(element), |shape| described(element, &shape.expanded()));
    list.form.declared.iter().fold(given, |given, declared| merged(&given, declared))
}

fn element_shape(walker: &mut Walker, op: &Use) -> Result<Vec<Value>> {
    let (form, element) = (list(op, 0)?.form, op.site.element(0)?);
    let known = if let Some(Tree::Tensor(item)) = form.item { Some(item.ty) } else { form.declared };
    Ok(vec![Value::from(match known.as_ref().and_then(Type::dims) {
        // A dynamic size is -1 as a signed number.
        Some(dims) => walker.out.sizes(element, dims),
        None => walker.out.integers(element, &[], &[-1]),
    })])
}

/// Result `result` of the op.
fn item_at(list: &Items, op: &Use, index: Val, shape: Val, result: usize) -> Result<Value> {
    index.require_below(index.out.val(list.length));
    if let Some(item) = list.read(index, shape) {
        return Ok(item);
    }
    let ty = unwritten_type(list, op.site.element(result)?, shape);
    let ty = merged(&ty, &op.site.results[result]);
    Ok(Value::from(match ty.static_dims() {
        Some(_) => index.out.zeros_of(&ty),
        None => index
            .out
            .deferred("tandem.zeros", &[shape], vec![ty.clone()], move |shape| Ok(vec![boxed::zeros(&ty, &shape[0])?]))
            [0],
    }))
}

fn get_item(walker: &mut Walker, op: &Use) -> Result<Vec<Value>> {
    Ok(vec![item_at(&list(op, 0)?, op, scalar(walker, op, 1)?, tensor(walker, op, 2)?, 0)?])
}

fn pop(walker: &mut Walker, op: &Use) -> Result<Vec<Value>> {
    let mut list = list(op, 0)?;
    let last = walker.out.val(list.length) - 1.0;
    let item = item_at(&list, op, last, tensor(walker, op, 1)?, 1)?;
    (list.length, list.form.popped) = (last.id, true);
    Ok(vec![list.into(), item])
}

fn push(walker: &mut Walker, op: &Use) -> Result<Vec<Value>> {
    let (out, item) = (walker.out, op.operand(1)?);
    let mut list = list(op, 0)?.admitting(out, &item.layout(out))?;
    let end = out.val(list.length);
    if let Some(limit) = list.form.limit {
        out.require(end.lt(limit as f64), &[], move |_| format!("the list is full with {limit} items"));
    }
    if list.form.capacity != DYNAMIC && list.form.limit.is_some_and(|limit| limit <= list.form.capacity) {
        list.length = (end + 1.0).id;
    } else {
        list.lengthen(end + 1.0);
    }
    list.write(end, item)?;
    Ok(vec![list.into()])
}

fn set_item(walker: &mut Walker, op: &Use) -> Result<Vec<Value>> {
    let (out, index, item) = (walker.out, scalar(walker, op, 1)?, op.operand(2)?);
    let mut list = list(op, 0)?.admitting(out, &item.layout(out).without_constants())?;
    if op.site.flag("resize_if_index_out_of_bounds", false)? {
        list.extend((index + 1.0).max(out.val(list.length)));
    }
    index.require_below(out.val(list.length));
    list.write(index, item)?;
    Ok(vec![list.into()])
}

fn resize(walker: &mut Walker, op: &Use) -> Result<Vec<Value>> {
    let mut list = list(op, 0)?;
    list.extend(count(walker, op, 1)?);
    list.form.popped = true;
    Ok(vec![list.into()])
}

/// The one buffer of a list of tensors, and what its items are.
fn column<'e>(list: &Items, like: Val<'e>) -> Result<(Val<'e>, Fact)> {
    match (&list.form.item, &list.columns[..]) {
        (Some(Tree::Tensor(item)), &[column]) => Ok((like.out.val(column), item.clone())),
        _ => Err(Diagnostic::unsupported("a list of lists can only be pushed, popped, read and written item by item")),
    }
}

/// Like [`column`], for the op's first operand, which is given a buffer if nothing was written to it.
fn readable<'e>(op: &Use, shape: Val<'e>) -> Result<(Val<'e>, Fact)> {
    let mut list = list(op, 0)?;
    if list.form.item.is_none() {
        let item = Fact::varying(unwritten_type(&list, op.site.element(0)?, shape));
        list = list.admitting(shape.out, &Tree::Tensor(item))?;
    }
    column(&list, shape)
}

fn first_rows<'e>(column: Val<'e>, count: Val<'e>) -> Val<'e> {
    let Some(known) = count.known().and_then(|count| usize::try_from(count).ok()) else {
        return resized(column, count, |_, needed| needed);
    };
    if column.is_static() && known <= column.size(0) {
        return column.narrow(0, 0, known);
    }
    let ty = Type::tensor(column.element(), &[&[known], &column.dims()[1..]].concat());
    resized(column, count, |_, needed| needed).retyped(&ty)
}

/// The op's result, from some rows of a buffer.
fn stacked(op: &Use, rows: Val, item: &Fact, shape: Val) -> Result<Vec<Value>> {
    let (element, declared) = (op.site.element(0)?, &op.site.results[0]);
    if item.ty.element() != Some(element) {
        return invalid(format!("a list of {} cannot give {declared}", item.ty));
    }
    if !is_boxed(item) {
        return Ok(vec![rows.into()]);
    }
    let known =
        item.ty.dims().map_or(unranked(element), |dims| Type::tensor(element, &[&[rows.size(0)], dims].concat()));
    Ok(vec![boxed::stack(rows, item.ty.clone(), shape, merged(&known, declared)).into()])
}

fn stack(walker: &mut Walker, op: &Use) -> Result<Vec<Value>> {
    let (out, shape) = (walker.out, tensor(walker, op, 1)?);
    let ((column, item), mut length) = (readable(op, shape)?, out.val(list(op, 0)?.length));
    if let Ok(expected) = usize::try_from(op.site.integer("num_elements", -1)?) {
        out.require(length.eq(expected as f64), &[length], move |shown| {
            format!("expected {expected} items, found {}", shown[0])
        });
        length = out.index(expected);
    }
    stacked(op, first_rows(column, length), &item, shape)
}

fn gather(walker: &mut Walker, op: &Use) -> Result<Vec<Value>> {
    let (indices, shape) = (tensor(walker, op, 1)?, tensor(walker, op, 2)?);
    let ((column, item), length) = (readable(op, shape)?, walker.out.val(list(op, 0)?.length));
    let rule = one("TensorListGather", |op| {
        let [column, indices, length] = op.args()?;
        indices.whole()?.require_below(length);
        Ok(column.take(indices.flatten(), 0, 0))
    });
    let ty = column_type(&item, indices.ty().count().unwrap_or(DYNAMIC));
    stacked(op, apply(rule, &[column, indices, length], ty)?, &item, shape)
}

fn concatenate(walker: &mut Walker, op: &Use) -> Result<Vec<Value>> {
    let shape = tensor(walker, op, 1)?;
    let (column, item) = readable(op, shape)?;
    let rows = first_rows(column, walker.out.val(list(op, 0)?.length));
    if let (Some([length, rest @ ..]), true) = (item.ty.static_dims(), rows.is_static()) {
        let whole = rows.reshape(&[&[rows.size(0) * length], rest].concat());
        return Ok(vec![whole.into(), walker.out.splat(ElementType::I64, &[rows.size(0)], *length as f64).into()]);
    }
    let boxes = if is_boxed(&item) { rows } else { boxed::rows(rows) };
    Ok(boxed::concatenate(boxes, item.ty, shape, op.site.results.clone()).into_iter().map(Value::from).collect())
}

fn scatter(list: Items, rows: Val, indices: Val) -> Result<Vec<Value>> {
    let (out, new) = (rows.out, from_rows(rows)?);
    let mut list = list.admitting(out, &Tree::Tensor(column(&new, rows)?.1))?;
    let needed = one("TensorListScatter", |op| {
        let indices = op.arg()?.whole()?.cast(ElementType::I32);
        op.out.require(indices.ge(0.0), &[indices], |shown| format!("the indices {} are not all 0 or more", shown[0]));
        Ok(indices.reduce_all(Binary::Maximum).max(-1.0) + 1.0)
    });
    list.extend(apply(needed, &[indices], index_type())?.max(out.val(list.length)));
    let new = new.conformed(out, &Form { item: list.form.item.clone(), ..new.form.clone() })?;
    let (old, new) = (column(&list, rows)?.0, column(&new, rows)?.0);
    let write = one("TensorListScatter", |op| op.args().map(|[old, at, new]| old.scatter_rows(at, new, |_, new| new)));
    list.columns = vec![apply(write, &[old, indices, new], old.ty())?.id];
    Ok(vec![list.into()])
}

pub(in crate::refine) fn zeros_like(walker: &mut Walker, op: &Use) -> Result<Vec<Value>> {
    let mut list = list(op, 0)?;
    if list.form.item.is_some() {
        let (column, item) = column(&list, walker.out.val(list.length))?;
        let zeros = match item.ty.element() {
            Some(element) if is_boxed(&item) => boxed::zeros_like(column, element),
            _ => apply(tf::builtin("ZerosLike"), &[column], column.ty())?,
        };
        (list.columns, list.form.item) = (vec![zeros.id], Some(Tree::Tensor(Fact::varying(item.ty))));
    }
    Ok(vec![list.into()])
}

pub(in crate::refine) fn add(walker: &mut Walker, op: &Use) -> Result<Vec<Value>> {
    let (out, mut sum) = (walker.out, list(op, 0)?);
    for at in 1..op.operands.len() {
        let term = list(op, at)?;
        let (length, other) = (out.val(sum.length), out.val(term.length));
        out.require(length.eq(other), &[length, other], |shown| {
            format!("lists of {} and {} items", shown[0], shown[1])
        });
        let (Some(a), Some(b)) = (&sum.form.item, &term.form.item) else {
            sum = if sum.form.item.is_some() { sum } else { term };
            continue;
        };
        let item = a.join(b)?.without_constants();
        let ((a, item), (b, _)) =
            (column(&sum.admitting(out, &item)?, length)?, column(&term.admitting(out, &item)?, length)?);
        let (a, b) =
            if a.is_static() && a.ty() == b.ty() { (a, b) } else { (first_rows(a, length), first_rows(b, length)) };
        let total = match item.ty.element() {
            Some(element) if is_boxed(&item) => boxed::add(a, b, element),
            _ => apply(tf::builtin("AddN"), &[a, b], a.ty())?,
        };
        let popped = sum.form.popped || term.form.popped;
        sum.form = Form { capacity: total.size(0), item: Some(Tree::Tensor(item)), popped, ..sum.form };
        sum.columns = vec![total.id];
    }
    Ok(vec![sum.into()])
}
