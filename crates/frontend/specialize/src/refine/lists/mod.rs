//! Tensor lists, as a length and a buffer.
//!
//! Items of one static shape are the rows of an ordinary tensor, so a loop over them is compiled like a JAX scan. A list
//! whose length has no known bound has a buffer that doubles. Items of differing shapes are boxed, one to a string.

mod boxed;
mod ops;

use tandem_ir::{DYNAMIC, Diagnostic, ElementType, OpKind, Result, Shape, Tensor, Type, ValueId};

use super::value::{Fact, Layout, Value, join_types};
use crate::emit::{Emitter, Val, ids};
pub(super) use ops::{OPS, add, zeros_like};

#[derive(Clone, Debug, PartialEq)]
pub(super) struct List<T> {
    pub length: T,
    /// One buffer for each tensor in an item. An item may be a list itself, and so have several.
    pub columns: Vec<T>,
    pub form: Form,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Form {
    /// The rows of each buffer, at least as many as the length. May be dynamic.
    capacity: usize,
    /// The most items that may be pushed.
    limit: Option<usize>,
    /// What all the items are, once one has been written. Until then there are no buffers, and every item is zeros.
    item: Option<Layout>,
    /// What the program says that items are.
    declared: Option<Type>,
    /// Rows past the length may hold popped items, and not zeros.
    popped: bool,
}

fn is_boxed(leaf: &Fact) -> bool {
    leaf.ty.static_dims().is_none()
}

fn column_type(leaf: &Fact, capacity: usize) -> Type {
    match leaf.ty.static_dims().zip(leaf.ty.element()) {
        Some((dims, element)) => Type::tensor(element, &[&[capacity], dims].concat()),
        None => Type::tensor(ElementType::String, &[capacity]),
    }
}

impl Form {
    fn leaves(&self) -> Vec<Fact> {
        self.item.iter().flat_map(Layout::leaves).collect()
    }

    fn column_types(&self) -> Vec<Type> {
        self.leaves().iter().map(|leaf| column_type(leaf, self.capacity)).collect()
    }
}

impl List<Fact> {
    pub fn join(&self, other: &Self) -> Result<Self> {
        let (a, b) = (&self.form, &other.form);
        let is_empty = |list: &Self| list.length.constant.as_ref().is_some_and(|length| length.data.integer(0) == 0);
        let item = match (&a.item, &b.item) {
            (Some(a), Some(b)) => Some(a.join(b)?),
            (Some(item), None) if !is_empty(other) => Some(item.without_constants()),
            (None, Some(item)) if !is_empty(self) => Some(item.without_constants()),
            (a, b) => a.clone().or(b.clone()),
        };
        let form = Form {
            capacity: if a.capacity == b.capacity { a.capacity } else { DYNAMIC },
            limit: a.limit.filter(|_| a.limit == b.limit),
            item,
            declared: a.declared.as_ref().zip(b.declared.as_ref()).and_then(|(a, b)| join_types(a, b).ok()),
            popped: a.popped || b.popped,
        };
        let columns = form.column_types().into_iter().map(Fact::varying).collect();
        Ok(Self { length: self.length.join(&other.length)?, columns, form })
    }
}

/// The buffer with as many rows as `rows` says, given how many it has and how many it needs. New rows are zeros.
fn resized<'e>(column: Val<'e>, needed: Val<'e>, rows: fn(usize, usize) -> usize) -> Val<'e> {
    let mut dims = column.dims();
    dims[0] = DYNAMIC;
    column.out.deferred(
        "tandem.resize_list",
        &[column, needed],
        vec![Type::tensor(column.element(), &dims)],
        move |inputs| {
            let (old, mut dims) = (&inputs[0], Shape::from_slice(inputs[0].shape()));
            dims[0] = rows(dims[0], usize::try_from(inputs[1].integer(0)).unwrap_or(0));
            Ok(vec![if dims[0] == old.shape()[0] { old.clone() } else { boxed::joined(old.element(), &[old], &dims)? }])
        },
    )[0]
}

fn doubling(rows: usize, needed: usize) -> usize {
    if needed <= rows { rows } else { needed.max(2 * rows) }
}

/// The starts of one row of a buffer.
fn row<'e>(column: Val<'e>, index: Val<'e>) -> Vec<Val<'e>> {
    [vec![column, index], vec![index.full(0.0); column.rank() - 1]].concat()
}

impl List<ValueId> {
    /// The same items in a form that was joined from this one.
    pub fn conformed(&self, out: &Emitter, form: &Form) -> Result<Self> {
        let (own, wanted) = (self.form.leaves(), form.leaves());
        let columns: Vec<_> = if self.form.item.is_none() {
            let blank = |ty: &Type| match form.capacity {
                DYNAMIC => resized(out.zeros_of(ty), out.val(self.length), doubling),
                _ => out.zeros_of(ty),
            };
            form.column_types().iter().map(blank).collect()
        } else if own.len() == wanted.len() {
            let column = |((&id, own), wanted): ((&ValueId, &Fact), &Fact)| {
                let column = if is_boxed(wanted) && !is_boxed(own) { boxed::rows(out.val(id)) } else { out.val(id) };
                column.retyped(&column_type(wanted, form.capacity))
            };
            self.columns.iter().zip(&own).zip(&wanted).map(column).collect()
        } else {
            return Err(Diagnostic::unsupported("a list of lists mixes lists that are empty with lists that are not"));
        };
        Ok(Self { length: self.length, columns: ids(&columns).into_vec(), form: form.clone() })
    }

    /// The list with room for items like this one.
    fn admitting(&self, out: &Emitter, item: &Layout) -> Result<Self> {
        let item = match &self.form.item {
            Some(own) => own.join(item)?,
            // Constants hold only if no item is left as zeros.
            None if out.val(self.length).known() == Some(0) => item.clone(),
            None => item.without_constants(),
        };
        self.conformed(out, &Form { item: Some(item), ..self.form.clone() })
    }

    /// Sets the length, and makes sure that the buffers have that many rows.
    fn lengthen(&mut self, length: Val) {
        let (out, capacity) = (length.out, self.form.capacity);
        let known = length.known().filter(|_| capacity != DYNAMIC).map(|length| capacity.max(length.max(0) as usize));
        for column in &mut self.columns {
            let old = out.val(*column);
            let padded = |rows: usize| old.pad_axis(old.scalar(0.0), 0, 0, (rows - capacity) as i64);
            *column = known.map_or_else(|| resized(old, length, doubling), padded).id;
        }
        (self.length, self.form.capacity) = (length.id, known.unwrap_or(DYNAMIC));
    }

    /// Like [`List::lengthen`], where the new items are zeros.
    fn extend(&mut self, length: Val) {
        if std::mem::take(&mut self.form.popped) {
            let kept =
                |&column: &ValueId| resized(length.out.val(column), length.out.val(self.length), |_, needed| needed).id;
            (self.columns, self.form.capacity) = (self.columns.iter().map(kept).collect(), DYNAMIC);
        }
        self.form.item = self.form.item.as_ref().map(Layout::without_constants);
        self.lengthen(length);
    }

    /// The list must be [`List::admitting`] the item.
    fn write(&mut self, index: Val, item: &Value) -> Result<()> {
        let (out, Some(layout)) = (index.out, &self.form.item) else { return Ok(()) };
        let parts = item.conformed(out, layout)?.leaves();
        for ((column, part), leaf) in self.columns.iter_mut().zip(parts).zip(layout.leaves()) {
            let (old, part) =
                (out.val(*column), if is_boxed(&leaf) { boxed::pack(out.val(part)) } else { out.val(part) });
            let mut operands = row(old, index);
            operands.insert(1, part.expand(0));
            *column = out.push(OpKind::DynamicUpdateSlice, &ids(&operands), vec![old.ty()], &[])[0];
        }
        Ok(())
    }

    /// A boxed item that was never written is zeros of `shape`.
    fn read(&self, index: Val, shape: Val) -> Option<Value> {
        let (out, mut columns) = (index.out, self.columns.iter());
        let mut part = |leaf: &Fact| {
            let column = out.val(*columns.next().expect("a column for each leaf"));
            if let Some(constant) = &leaf.constant {
                return out.literal(constant.clone()).id;
            }
            let sizes = column.dims_keeping(&[0]);
            let (kind, ty) = (OpKind::DynamicSlice { sizes: sizes[..].into() }, Type::tensor(column.element(), &sizes));
            let part = out.val(out.push(kind, &ids(&row(column, index)), vec![ty], &[])[0]).reshape(&sizes[1..]);
            if is_boxed(leaf) { boxed::unpack(part, &leaf.ty, shape) } else { part }.id
        };
        Some(self.form.item.as_ref()?.map(&mut part))
    }
}

/// The type that an `element_shape` operand describes: -1 is an unknown size, or as a scalar an unknown rank.
fn described(element: ElementType, shape: &Tensor) -> Type {
    if shape.shape().len() != 1 || !shape.element().is_integer() {
        return crate::emit::unranked(element);
    }
    let sizes = (0..shape.len()).map(|at| usize::try_from(shape.integer(at)).unwrap_or(DYNAMIC));
    Type::tensor(element, &sizes.collect::<Shape>())
}

/// What two descriptions of one tensor say together.
fn merged(a: &Type, b: &Type) -> Type {
    match (a.element(), a.dims(), b.dims()) {
        (Some(element), Some(a), Some(b)) if a.len() == b.len() => {
            Type::tensor(element, &a.iter().zip(b).map(|(&a, &b)| a.min(b)).collect::<Shape>())
        }
        (Some(element), None, Some(b)) => Type::tensor(element, b),
        _ => a.clone(),
    }
}
