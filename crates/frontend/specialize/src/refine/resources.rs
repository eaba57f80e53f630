//! The entry's arguments, and the ops on variables and optionals.

use tandem_ir::{Diagnostic, ElementType, OpKind, RegionId, Result, Scalar, Type};

use super::Walker;
use super::survey::{self, Handle};
use super::tensorflow::{Special, Use};
use super::value::{Tree, Value};
use crate::emit::{Val, compatible};
use crate::tf::invalid;

pub(super) const OPS: &[Special] = &[
    ("AssignVariableOp", assign),
    ("DestroyResourceOp", |_, _| Ok(Vec::new())),
    ("DisableCopyOnRead", |_, _| Ok(Vec::new())),
    ("OptionalFromValue", |walker, op| Ok(vec![optional(walker, true, op.operands.to_vec())])),
    ("OptionalGetValue", |walker, op| {
        let (present, parts) = opened(walker, op)?;
        walker.out.require(present, &[], |_| "the optional has no value".into());
        Ok(if parts.is_empty() { vec![Tree::Unreached; op.site.results.len()] } else { parts })
    }),
    ("OptionalHasValue", |walker, op| Ok(vec![opened(walker, op)?.0.into()])),
    ("OptionalNone", |walker, _| Ok(vec![optional(walker, false, Vec::new())])),
    ("ReadVariableOp", read),
    ("VarHandleOp", |walker, op| Ok(vec![Tree::Variable(walker.survey.handles[&(walker.side, op.id)])])),
    ("VarIsInitializedOp", |walker, op| {
        let has_value = walker.variables[variable(op.operand(0)?)?] != Tree::Unreached;
        Ok(vec![walker.out.splat(ElementType::Bool, &[], has_value.into()).into()])
    }),
];

fn variable(value: &Value) -> Result<usize> {
    match value {
        Tree::Variable(index) => Ok(*index),
        other => invalid(format!("expected a variable, found {}", other.description())),
    }
}

fn read(walker: &mut Walker, op: &Use) -> Result<Vec<Value>> {
    let value = walker.read(variable(op.operand(0)?)?)?;
    match &op.site.results[..] {
        [declared] if compatible(declared, &value.ty()) => Ok(vec![value.into()]),
        declared => Err(Diagnostic::invalid(format!("the variable is read as {declared:?}, but holds {}", value.ty()))
            .help("check the order and the types of the inputs")),
    }
}

fn assign(walker: &mut Walker, op: &Use) -> Result<Vec<Value>> {
    let (index, value) = (variable(op.operand(0)?)?, walker.tensor(op.operand(1)?)?);
    if let Tree::Tensor(old) = walker.variables[index] {
        let old = walker.out.val(old);
        let fits = if op.site.flag("validate_shape", false)? {
            compatible(&old.ty(), &value.ty())
        } else {
            old.element() == value.element()
        };
        if !fits {
            return invalid(format!("a variable that holds {} cannot take {}", old.ty(), value.ty()));
        }
    }
    walker.variables[index] = value.into();
    Ok(Vec::new())
}

fn optional(walker: &Walker, present: bool, parts: Vec<Value>) -> Value {
    Tree::Optional(walker.out.splat(ElementType::Bool, &[], present.into()).id, parts)
}

fn opened<'a>(walker: &Walker<'a>, op: &Use) -> Result<(Val<'a>, Vec<Value>)> {
    match op.operand(0)? {
        Tree::Optional(present, parts) => Ok((walker.out.val(*present), parts.clone())),
        other => invalid(format!("expected an optional, found {}", other.description())),
    }
}

/// The tensor type inside `tensor<!tf_type.resource<...>>` or `tensor<!tf_type.variant<...>>`, if it is a plain one.
pub(super) fn subtype(ty: &Type) -> Option<Type> {
    let Scalar::Opaque(text) = &ty.as_tensor()?.scalar else { return None };
    let mut rest = text.split_once("<tensor<")?.1.strip_suffix(">>")?;
    if let Some(element) = rest.strip_prefix("*x") {
        return ElementType::from_name(element).map(crate::emit::unranked);
    }
    let mut dims = Vec::new();
    while ElementType::from_name(rest).is_none() {
        let (size, after) = rest.split_once('x')?;
        dims.push(if size == "?" { tandem_ir::DYNAMIC } else { size.parse().ok()? });
        rest = after;
    }
    Some(Type::tensor(ElementType::from_name(rest)?, &dims))
}

impl<'a> Walker<'a> {
    pub(super) fn read(&self, variable: usize) -> Result<Val<'a>> {
        match &self.variables[variable] {
            Tree::Unreached => invalid("the variable has not been given a value"),
            value => self.tensor(value),
        }
    }

    /// The key of a stateful random op. Without a seed each op has its own, and without one or with a stream each replica.
    pub(super) fn random_key(&self, op: &Use) -> Result<Val<'a>> {
        let seed = op.site.integer("seed", 0)?;
        let is_seeded = seed != 0 || op.site.integer("seed2", 0)? != 0;
        let key = if is_seeded { seed } else { i64::from(self.old[op.id].location.offset) << 32 };
        let key = self.out.integers(ElementType::U64, &[], &[key]);
        let is_common = is_seeded && tandem_tensorflow::stream_of(&self.old[op.id]).is_none();
        Ok(if self.replicas > 1 && !is_common { key + self.replica_id().cast(ElementType::U64) } else { key })
    }

    pub(super) fn replica_id(&self) -> Val<'a> {
        self.out.val(self.out.push(OpKind::ReplicaId, &[], vec![Type::tensor(ElementType::U32, &[])], &[])[0])
    }

    /// Gives the new entry function its arguments, and says what the old one's have become.
    pub(super) fn enter(&mut self, body: RegionId, inputs: &[Type]) -> Result<Vec<Value>> {
        for &counter in self.survey.draws.values() {
            self.variables[counter] = self.out.zeros(ElementType::U64, &[]).into();
        }
        let (entry, handles) = (self.old.entry()?, survey::handles(self.old));
        let (declared, place) = (&self.old[entry.body].arguments, || self.old.source.place(entry.location));
        let expected = declared.iter().filter(|value| !handles.contains_key(value)).count();
        if inputs.len() != expected {
            let message = format!("the program takes {expected} arguments, but {} were given", inputs.len());
            let help = "each variable takes its initial value; iterators and summary writers take nothing";
            return Err(Diagnostic::invalid(message).at(place()).help(help));
        }
        let (mut arguments, mut taken, mut iterators) = (Vec::new(), 0, 0usize..);
        for value in declared {
            if let Some(&handle) = handles.get(value) {
                let name = match handle {
                    Handle::Iterator => format!("iterator{}", iterators.next().unwrap_or_default()),
                    Handle::Writer => "summary".into(),
                };
                arguments.push(Tree::Handle(name.into()));
                continue;
            }
            let (ty, input) = (self.old.ty(*value), &inputs[taken]);
            let wanted = if survey::is_resource(ty) { subtype(ty) } else { Some(ty.clone()) };
            if let Some(wanted) = wanted.filter(|wanted| !wanted.covers(input)) {
                let message = format!("expected arg{taken} to be {wanted}, found {input}");
                return Err(Diagnostic::invalid(message).at(place()));
            }
            let mut argument = self.out.argument(body, input.clone()).into();
            if survey::is_resource(ty) {
                self.variables.push(std::mem::replace(&mut argument, Tree::Variable(self.variables.len())));
            }
            arguments.push(argument);
            taken += 1;
        }
        Ok(arguments)
    }
}
