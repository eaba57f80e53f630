//! `Einsum` of one or two operands, with ellipses, broadcasting and repeated labels.

use tandem_ir::{ElementType, Shape};

use super::{Call, Outcome, invalid};
use crate::emit::Val;

/// A letter, or a dimension under an ellipsis, counted from the last.
#[derive(Clone, Copy, PartialEq)]
enum Label {
    Letter(char),
    Hidden(usize),
}

#[derive(Clone)]
struct Term<'e> {
    tensor: Val<'e>,
    labels: Vec<Label>,
}

fn labels(subscripts: &str, hidden: usize) -> Vec<Label> {
    let letters = |text: &str| text.chars().map(Label::Letter).collect::<Vec<_>>();
    match subscripts.split_once("...") {
        Some((before, after)) => {
            [letters(before), (0..hidden).rev().map(Label::Hidden).collect(), letters(after)].concat()
        }
        None => letters(subscripts),
    }
}

/// Zeros wherever two axes differ.
fn keep_diagonal(x: Val, a: usize, b: usize) -> Val {
    x.zero_where(x.out.iota(ElementType::I32, &x.dims(), a).ne(x.out.iota(ElementType::I32, &x.dims(), b)))
}

impl<'e> Term<'e> {
    fn new(tensor: Val<'e>, subscripts: &str) -> Outcome<Self> {
        let labels = labels(subscripts, tensor.rank().saturating_sub(subscripts.replace("...", "").chars().count()));
        if labels.len() != tensor.rank() {
            return invalid(format!("the subscripts {subscripts:?} do not suit {}", tensor.ty()));
        }
        let mut term = Self { tensor, labels };
        for axis in (0..tensor.rank()).rev() {
            if let Some(first) = term.axis(term.labels[axis]).filter(|&first| first < axis) {
                if tensor.size(first) != tensor.size(axis) {
                    return invalid(format!("a label that {subscripts:?} repeats has two sizes in {}", tensor.ty()));
                }
                term.tensor = keep_diagonal(term.tensor, first, axis).sum(&[axis]);
                term.labels.remove(axis);
            }
        }
        Ok(term)
    }

    fn axis(&self, label: Label) -> Option<usize> {
        self.labels.iter().position(|&each| each == label)
    }

    /// Sums over the axes that `drop` names.
    fn without(&self, drop: impl Fn(usize, Label) -> bool) -> Self {
        let axes: Shape = (0..self.labels.len()).filter(|&axis| drop(axis, self.labels[axis])).collect();
        let kept = (0..self.labels.len()).filter(|axis| !axes.contains(axis));
        Self { tensor: self.tensor.sum(&axes), labels: kept.map(|axis| self.labels[axis]).collect() }
    }

    /// Drops what nothing else reads, and the hidden axes of size 1 that broadcast against the other operand.
    fn trimmed(&self, other: &Self, output: &[Label]) -> Self {
        self.without(|axis, label| match other.axis(label) {
            Some(peer) => {
                matches!(label, Label::Hidden(_)) && self.tensor.size(axis) == 1 && other.tensor.size(peer) != 1
            }
            None => !output.contains(&label),
        })
    }

    fn contract(&self, other: &Self, output: &[Label]) -> Self {
        let (a, b) = (self.trimmed(other, output), other.trimmed(self, output));
        let shared = a.labels.iter().enumerate().filter_map(|(axis, &label)| Some((axis, b.axis(label)?)));
        let (batch, contracted): (Vec<_>, Vec<_>) = shared.partition(|pair| output.contains(&a.labels[pair.0]));
        let mut labels: Vec<_> = batch.iter().map(|pair| a.labels[pair.0]).collect();
        labels.extend(a.labels.iter().filter(|&&label| b.axis(label).is_none()));
        labels.extend(b.labels.iter().filter(|&&label| a.axis(label).is_none()));
        Self { tensor: a.tensor.dot(b.tensor, &batch, &contracted), labels }
    }
}

pub(super) fn einsum(op: Call) -> Outcome<Val> {
    let equation = String::from_utf8_lossy(op.bytes("equation", "")?).replace(' ', "");
    let (inputs, output) = equation.split_once("->").unwrap_or(("", ""));
    if !equation.contains("->") || inputs.split(',').count() != op.operands.len() {
        return invalid(format!("the equation {equation:?} does not suit {} operands", op.operands.len()));
    }
    let terms = op.operands.iter().zip(inputs.split(',')).map(|(&tensor, subscripts)| Term::new(tensor, subscripts));
    let terms = terms.collect::<Outcome<Vec<_>>>()?;
    let hidden = |term: &Term| term.labels.iter().filter(|label| matches!(label, Label::Hidden(_))).count();
    let output = labels(output, terms.iter().map(hidden).max().unwrap_or(0));
    let result = match &terms[..] {
        [a, b] => a.contract(b, &output),
        [a] => a.clone(),
        _ => return invalid("expected one or two operands"),
    };
    let result = result.without(|_, label| !output.contains(&label));
    let Some(order) = output.iter().map(|&label| result.axis(label)).collect::<Option<Shape>>() else {
        return invalid(format!("the result of {equation:?} has a label that no operand has"));
    };
    let first_use = |at: usize| order.iter().position(|&axis| axis == order[at]).unwrap_or(at);
    let firsts: Shape = (0..order.len()).filter(|&at| first_use(at) == at).collect();
    let ordered = result.tensor.transpose(&firsts.iter().map(|&at| order[at]).collect::<Shape>());
    let spread = ordered.broadcast(&order.iter().map(|&axis| result.tensor.size(axis)).collect::<Shape>(), &firsts);
    Ok((0..order.len()).filter(|at| !firsts.contains(at)).fold(spread, |x, at| keep_diagonal(x, first_use(at), at)))
}
