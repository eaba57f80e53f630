//! What a value of the old program has become, and what is known about it where control flow meets.

use std::sync::Arc;

use tandem_ir::{DYNAMIC, Diagnostic, Literal, Result, Shape, Symbol, Type, ValueId};

use super::lists::List;
use crate::emit::{Emitter, Val, unranked};
use crate::tf::invalid;

/// A structure whose leaves are tensors.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Tree<T> {
    Tensor(T),
    List(Box<List<T>>),
    /// Whether it has a value, and that value's parts if it ever has.
    Optional(T, Vec<Tree<T>>),
    Variable(usize),
    /// An iterator or a summary writer, by the name that it is bound by.
    Handle(Symbol),
    /// It comes after an op that is sure to fail.
    Unreached,
}

pub(super) type Value = Tree<ValueId>;
pub(super) type Layout = Tree<Fact>;

/// What holds for every tensor that a value may be.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Fact {
    pub ty: Type,
    pub constant: Option<Arc<Literal>>,
}

impl Fact {
    pub fn of(value: Val) -> Self {
        Self { ty: value.ty(), constant: value.literal() }
    }

    pub fn varying(ty: Type) -> Self {
        Self { ty, constant: None }
    }

    pub fn join(&self, other: &Self) -> Result<Self> {
        let constant = self.constant.clone().filter(|_| self.constant == other.constant);
        Ok(Self { ty: join_types(&self.ty, &other.ty)?, constant })
    }
}

/// The narrowest type that admits the tensors of both.
pub(super) fn join_types(a: &Type, b: &Type) -> Result<Type> {
    if a == b {
        return Ok(a.clone());
    }
    let Some(element) = a.element().filter(|_| a.element() == b.element()) else {
        return invalid(format!("a value is {a} on one path and {b} on another"));
    };
    Ok(match a.dims().zip(b.dims()).filter(|(a, b)| a.len() == b.len()) {
        Some((a, b)) => {
            Type::tensor(element, &a.iter().zip(b).map(|(&a, &b)| if a == b { a } else { DYNAMIC }).collect::<Shape>())
        }
        None => unranked(element),
    })
}

impl<T> Tree<T> {
    pub fn map<U>(&self, change: &mut dyn FnMut(&T) -> U) -> Tree<U> {
        match self {
            Self::Tensor(leaf) => Tree::Tensor(change(leaf)),
            Self::List(list) => Tree::List(Box::new(List {
                length: change(&list.length),
                columns: list.columns.iter().map(change).collect(),
                form: list.form.clone(),
            })),
            Self::Optional(present, parts) => {
                Tree::Optional(change(present), parts.iter().map(|part| part.map(change)).collect())
            }
            Self::Variable(index) => Tree::Variable(*index),
            Self::Handle(name) => Tree::Handle(name.clone()),
            Self::Unreached => Tree::Unreached,
        }
    }

    pub fn leaves(&self) -> Vec<T>
    where
        T: Clone,
    {
        let mut leaves = Vec::new();
        self.map(&mut |leaf| leaves.push(leaf.clone()));
        leaves
    }

    pub fn description(&self) -> &'static str {
        match self {
            Self::Tensor(_) => "a tensor",
            Self::List(_) => "a tensor list",
            Self::Optional(..) => "an optional",
            Self::Variable(_) => "a variable",
            Self::Handle(_) => "an iterator or a summary writer",
            Self::Unreached => "nothing",
        }
    }
}

impl From<Val<'_>> for Value {
    fn from(value: Val) -> Self {
        Self::Tensor(value.id)
    }
}

pub(super) fn tensors(ids: impl IntoIterator<Item = ValueId>) -> Vec<Value> {
    ids.into_iter().map(Tree::Tensor).collect()
}

impl Value {
    pub fn layout(&self, out: &Emitter) -> Layout {
        let mut layout = self.map(&mut |&id| Fact::of(out.val(id)));
        if let Tree::List(list) = &mut layout {
            list.columns.iter_mut().for_each(|column| column.constant = None);
        }
        layout
    }

    /// The same value with the structure and types of a layout that was joined from its own.
    pub fn conformed(&self, out: &Emitter, layout: &Layout) -> Result<Self> {
        let zeros = |layout: &Layout| layout.map(&mut |fact| out.zeros_of(&fact.ty).retyped(&fact.ty).id);
        Ok(match (self, layout) {
            (Self::Tensor(id), Tree::Tensor(fact)) => out.val(*id).retyped(&fact.ty).into(),
            (Self::List(list), Tree::List(wanted)) => Self::List(Box::new(list.conformed(out, &wanted.form)?)),
            (Self::Optional(present, parts), Tree::Optional(_, wanted)) => {
                let part = |(at, layout)| parts.get(at).unwrap_or(&Self::Unreached).conformed(out, layout);
                Self::Optional(*present, wanted.iter().enumerate().map(part).collect::<Result<_>>()?)
            }
            (Self::Unreached, _) => zeros(layout),
            _ => self.clone(),
        })
    }
}

impl Layout {
    pub fn join(&self, other: &Self) -> Result<Self> {
        Ok(match (self, other) {
            (Self::Unreached, only) | (only, Self::Unreached) => only.clone(),
            (Self::Tensor(a), Self::Tensor(b)) => Self::Tensor(a.join(b)?),
            (Self::List(a), Self::List(b)) => Self::List(Box::new(a.join(b)?)),
            (Self::Optional(a, a_parts), Self::Optional(b, b_parts)) => {
                let part = |parts: &[Self], at: usize| parts.get(at).cloned().unwrap_or(Self::Unreached);
                let parts = (0..a_parts.len().max(b_parts.len())).map(|at| part(a_parts, at).join(&part(b_parts, at)));
                Self::Optional(a.join(b)?, parts.collect::<Result<_>>()?)
            }
            _ if self == other => self.clone(),
            _ => {
                let (a, b) = (self.description(), other.description());
                return Err(Diagnostic::unsupported(format!(
                    "a value is {a} on one path, and {b} that differs on another"
                ))
                .help("use each resource inside the branch or loop that chooses it"));
            }
        })
    }

    pub fn without_constants(&self) -> Self {
        self.map(&mut |fact| Fact::varying(fact.ty.clone()))
    }
}

/// How some values pass into or out of a region: as one tensor for each leaf that is not a constant.
#[derive(Clone, PartialEq)]
pub(super) struct Passage(pub Vec<Layout>);

impl Passage {
    pub fn of(out: &Emitter, values: &[Value]) -> Self {
        Self(values.iter().map(|value| value.layout(out)).collect())
    }

    pub fn join(&self, other: &Self) -> Result<Self> {
        if self.0.len() != other.0.len() {
            return invalid(format!("one path gives {} values and another {}", self.0.len(), other.0.len()));
        }
        Ok(Self(self.0.iter().zip(&other.0).map(|(a, b)| a.join(b)).collect::<Result<_>>()?))
    }

    /// The passage that suits each of several lists of values.
    pub fn common<'v>(out: &Emitter, mut paths: impl Iterator<Item = &'v Vec<Value>>) -> Result<Self> {
        let first = Self::of(out, paths.next().map_or(&[], Vec::as_slice));
        paths.try_fold(first, |joined, values| joined.join(&Self::of(out, values)))
    }

    pub fn types(&self) -> Vec<Type> {
        self.0.iter().flat_map(Tree::leaves).filter(|fact| fact.constant.is_none()).map(|fact| fact.ty).collect()
    }

    pub fn pack(&self, out: &Emitter, values: &[Value]) -> Result<Vec<ValueId>> {
        let mut packed = Vec::new();
        for (value, layout) in values.iter().zip(&self.0) {
            let leaves = value.conformed(out, layout)?.leaves().into_iter().zip(layout.leaves());
            packed.extend(leaves.filter(|(_, fact)| fact.constant.is_none()).map(|(id, _)| id));
        }
        Ok(packed)
    }

    /// Takes one tensor for each of [`Passage::types`].
    pub fn unpack(&self, out: &Emitter, packed: impl IntoIterator<Item = ValueId>) -> Vec<Value> {
        let mut packed = packed.into_iter();
        let mut leaf = |fact: &Fact| match &fact.constant {
            Some(constant) => out.literal(constant.clone()).id,
            None => packed.next().expect("a tensor for each type"),
        };
        self.0.iter().map(|layout| layout.map(&mut leaf)).collect()
    }

    /// Gives a region these arguments. Constants are written at the current point.
    pub fn enter(&self, out: &Emitter, region: tandem_ir::RegionId) -> Vec<Value> {
        let arguments: Vec<_> = self.types().into_iter().map(|ty| out.argument(region, ty).id).collect();
        self.unpack(out, arguments)
    }

    /// Makes a region return these values.
    pub fn leave(&self, out: &Emitter, region: tandem_ir::RegionId, values: &[Value]) -> Result<()> {
        let results = out.within(region, || self.pack(out, values))?;
        out.module_mut()[region].results = results;
        Ok(())
    }
}
