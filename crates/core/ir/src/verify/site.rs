//! The op under test, and the checks that many ops share.
//!
//! Each check takes the name of the constraint, such as `C3`, which is empty if the specification gives it none.

use std::fmt::Debug;

use crate::{DYNAMIC, Diagnostic, ElementClass, ElementType, Module, Op, OpId, Result, Scalar, Shape};
use crate::{TensorType, Type, TypeKind, ValueId};

pub struct Site<'m> {
    pub module: &'m Module,
    pub id: OpId,
    pub op: &'m Op,
}

/// What an op's results must be, and the constraint that says so.
pub struct Inferred {
    pub constraint: &'static str,
    pub types: Vec<Type>,
}

impl Inferred {
    pub fn one(constraint: &'static str, ty: Type) -> Self {
        Self { constraint, types: vec![ty] }
    }

    pub fn nothing() -> Self {
        Self { constraint: "", types: Vec::new() }
    }
}

/// A ranked tensor type.
#[derive(Clone, Copy)]
pub struct Ranked<'m> {
    pub ty: &'m Type,
    pub dims: &'m [usize],
    pub scalar: &'m Scalar,
}

impl Ranked<'_> {
    pub fn rank(self) -> usize {
        self.dims.len()
    }

    pub fn with_dims(self, dims: &[usize]) -> Type {
        tensor(self.scalar, dims)
    }

    /// What arithmetic sees: the expressed type of a quantized tensor.
    pub fn element(self) -> Option<ElementType> {
        match self.scalar {
            Scalar::Plain(element) => Some(*element),
            Scalar::Quantized(quantization) => Some(quantization.expressed),
            Scalar::Opaque(name) => (&**name == "index").then_some(ElementType::I64),
        }
    }

    pub fn is_quantized(self) -> bool {
        matches!(self.scalar, Scalar::Quantized(_))
    }

    pub fn is(self, kinds: Kinds) -> bool {
        self.element().is_some_and(|element| kinds.1.contains(&element.class()))
    }
}

/// A description, and the element classes that it covers.
#[derive(Clone, Copy)]
pub struct Kinds(pub &'static str, pub &'static [ElementClass]);

use ElementClass::{Bool, Complex, Float, Signed, Unsigned};

pub const BOOLEANS: Kinds = Kinds("booleans", &[Bool]);
pub const INTEGERS: Kinds = Kinds("integers", &[Signed, Unsigned]);
pub const BITS: Kinds = Kinds("booleans or integers", &[Bool, Signed, Unsigned]);
pub const FLOATS: Kinds = Kinds("floats", &[Float]);
pub const COMPLEX: Kinds = Kinds("complex numbers", &[Complex]);
pub const INEXACT: Kinds = Kinds("floats or complex numbers", &[Float, Complex]);
pub const SIGNED: Kinds = Kinds("signed integers, floats or complex numbers", &[Signed, Float, Complex]);
pub const NUMBERS: Kinds = Kinds("numbers", &[Signed, Unsigned, Float, Complex]);
pub const REALS: Kinds = Kinds("booleans or real numbers", &[Bool, Signed, Unsigned, Float]);
pub const VALUES: Kinds = Kinds("booleans or numbers", &[Bool, Signed, Unsigned, Float, Complex]);

pub fn tensor(scalar: &Scalar, dims: &[usize]) -> Type {
    Type::new(TypeKind::Tensor(TensorType { shape: Some(dims.into()), scalar: scalar.clone(), encoding: None }))
}

pub fn fits(a: usize, b: usize) -> bool {
    a == b || a == DYNAMIC || b == DYNAMIC
}

pub fn all_fit(a: &[usize], b: &[usize]) -> bool {
    a.len() == b.len() && a.iter().zip(b).all(|(&a, &b)| fits(a, b))
}

pub fn at_most(size: usize, limit: usize) -> bool {
    size <= limit || size == DYNAMIC
}

/// Applies `rule` to a size that is known. A result too large for any tensor stays too large.
pub fn map_size(size: usize, rule: impl FnOnce(i128) -> i128) -> usize {
    if size == DYNAMIC { DYNAMIC } else { rule(size as i128).clamp(0, DYNAMIC as i128 - 1) as usize }
}

pub fn pick(dims: &[usize], axes: &[usize]) -> Shape {
    axes.iter().map(|&axis| dims[axis]).collect()
}

pub fn without(dims: &[usize], axes: &[usize]) -> Shape {
    dims.iter().enumerate().filter(|(axis, _)| !axes.contains(axis)).map(|(_, &size)| size).collect()
}

/// Equal, but for how per-axis parameters are laid out and what TensorFlow knows of a handle's contents.
fn same_scalar(a: &Scalar, b: &Scalar) -> bool {
    match (a, b) {
        (Scalar::Opaque(a), Scalar::Opaque(b)) => a.split('<').next() == b.split('<').next(),
        (Scalar::Quantized(x), Scalar::Quantized(y)) if x.dimension.is_some() && y.dimension.is_some() => {
            like_scalar(a, b)
        }
        _ => a == b,
    }
}

/// Equal, but for scales and zero points.
pub fn like_scalar(a: &Scalar, b: &Scalar) -> bool {
    match (a, b) {
        (Scalar::Quantized(a), Scalar::Quantized(b)) => (a.storage, a.expressed) == (b.storage, b.expressed),
        _ => same_scalar(a, b),
    }
}

fn widens(from: &Scalar, to: &Scalar) -> bool {
    match (from, to) {
        (Scalar::Plain(from), Scalar::Plain(to)) => {
            (from.class() == to.class() || (from.is_integer() && to.is_integer())) && from.bits() <= to.bits()
        }
        (Scalar::Quantized(from), Scalar::Quantized(to)) => {
            from.expressed == to.expressed && from.storage.bits() <= to.storage.bits()
        }
        _ => false,
    }
}

fn related(a: &Type, b: &Type, scalars: fn(&Scalar, &Scalar) -> bool) -> bool {
    match (a.kind(), b.kind()) {
        _ if a == b => true,
        (TypeKind::Tensor(x), TypeKind::Tensor(y)) => {
            scalars(&x.scalar, &y.scalar) && a.dims().zip(b.dims()).is_none_or(|(a, b)| all_fit(a, b))
        }
        (TypeKind::Tuple(a), TypeKind::Tuple(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| related(a, b, scalars))
        }
        _ => false,
    }
}

/// Whether one value could have both types.
pub fn compatible(a: &Type, b: &Type) -> bool {
    related(a, b, same_scalar)
}

/// Compatible, but for scales and zero points.
pub fn is_like(a: &Type, b: &Type) -> bool {
    related(a, b, like_scalar)
}

/// Sizes as a type has them: `[2, ?]`.
pub fn show(dims: &[usize]) -> String {
    format!("{dims:?}").replace(&DYNAMIC.to_string(), "?")
}

impl<'m> Site<'m> {
    #[cold]
    pub fn violates(&self, constraint: &str, message: impl AsRef<str>) -> Diagnostic {
        let name = self.op.kind.name().trim_start_matches("stablehlo.");
        let space = if constraint.is_empty() { "" } else { " " };
        Diagnostic::invalid(format!("{name}{space}{constraint}: {}", message.as_ref())).at(self.module.place(self.id))
    }

    pub fn require(&self, constraint: &str, holds: bool, expected: &str, found: &dyn Debug) -> Result<()> {
        if holds { Ok(()) } else { Err(self.violates(constraint, format!("expected {expected}, found {found:?}"))) }
    }

    pub fn equal(&self, constraint: &str, what: &str, expected: usize, found: usize) -> Result<()> {
        if fits(expected, found) {
            return Ok(());
        }
        Err(self.violates(constraint, format!("expected {expected} for {what}, found {found}")))
    }

    pub fn takes(&self, operands: usize, regions: usize) -> Result<()> {
        self.equal("", "the number of operands", operands, self.op.operands.len())?;
        self.equal("", "the number of regions", regions, self.op.regions.len())
    }

    pub fn no_regions(&self) -> Result<()> {
        self.takes(self.op.operands.len(), 0)
    }

    pub fn ranked(&self, ty: &'m Type) -> Result<Ranked<'m>> {
        match ty.as_tensor() {
            Some(TensorType { shape: Some(dims), scalar, .. }) => Ok(Ranked { ty, dims, scalar }),
            _ => Err(self.violates("", format!("expected a ranked tensor, found {ty}"))),
        }
    }

    pub fn operand(&self, index: usize) -> Result<Ranked<'m>> {
        let missing =
            || self.violates("", format!("expected at least {} operands, found {}", index + 1, self.op.operands.len()));
        self.ranked(self.module.ty(*self.op.operands.get(index).ok_or_else(missing)?))
    }

    pub fn all_operands(&self) -> Result<Vec<Ranked<'m>>> {
        (0..self.op.operands.len().max(1)).map(|index| self.operand(index)).collect()
    }

    /// The operands of an op that has exactly this many, and no regions.
    pub fn operands<const N: usize>(&self) -> Result<[Ranked<'m>; N]> {
        self.takes(N, 0)?;
        let mut operands = [self.operand(0)?; N];
        for (index, operand) in operands.iter_mut().enumerate().skip(1) {
            *operand = self.operand(index)?;
        }
        Ok(operands)
    }

    /// As declared, for what the operands cannot tell.
    pub fn result(&self, index: usize) -> Result<Ranked<'m>> {
        let missing =
            || self.violates("", format!("expected at least {} results, found {}", index + 1, self.op.results.len()));
        self.ranked(self.module.ty(*self.op.results.get(index).ok_or_else(missing)?))
    }

    pub fn as_declared(&self) -> Inferred {
        Inferred { constraint: "", types: self.module.types(&self.op.results) }
    }

    pub fn holds(&self, x: Ranked, kinds: Kinds) -> Result<()> {
        if x.is(kinds) { Ok(()) } else { Err(self.violates("", format!("expected {}, found {}", kinds.0, x.ty))) }
    }

    pub fn is_scalar(&self, constraint: &str, x: Ranked) -> Result<()> {
        self.require(constraint, x.rank() == 0, "a tensor of rank 0", x.ty)
    }

    pub fn same_elements(&self, constraint: &str, a: Ranked, b: Ranked) -> Result<()> {
        if like_scalar(a.scalar, b.scalar) {
            return Ok(());
        }
        Err(self.violates(constraint, format!("expected the same element type, found {} and {}", a.ty, b.ty)))
    }

    /// The shape of both, with every size that either knows.
    pub fn same_shape(&self, constraint: &str, a: &[usize], b: &[usize]) -> Result<Shape> {
        if !all_fit(a, b) {
            return Err(
                self.violates(constraint, format!("expected the same shape, found {} and {}", show(a), show(b)))
            );
        }
        Ok(a.iter().zip(b).map(|(&a, &b)| a.min(b)).collect())
    }

    pub fn common_shape(&self, constraint: &str, all: &[Ranked]) -> Result<Shape> {
        all.iter().try_fold(all[0].dims.into(), |dims: Shape, x| self.same_shape(constraint, &dims, x.dims))
    }

    /// A vector of integers, one for each dimension.
    pub fn sizes_operand(&self, constraint: &str, index: usize, rank: usize) -> Result<()> {
        let sizes = self.operand(index)?;
        self.holds(sizes, INTEGERS)?;
        self.same_shape(constraint, &[rank], sizes.dims).map(drop)
    }

    /// The same, for the sizes of a result, which must agree with them if they are a constant.
    pub fn shape_operand(&self, constraint: &str, index: usize, dims: &[usize]) -> Result<()> {
        self.sizes_operand(constraint, index, dims.len())?;
        let Some(sizes) = self.module.constant(self.op.operands[index]).filter(|it| it.ty.count() == Some(dims.len()))
        else {
            return Ok(());
        };
        let sizes = sizes.expanded();
        let agree = dims.iter().enumerate().all(|(axis, &size)| size == DYNAMIC || sizes.integer(axis) == size as i128);
        if agree {
            Ok(())
        } else {
            Err(self.violates(constraint, format!("expected the shape {sizes}, found {}", show(dims))))
        }
    }

    pub fn length(&self, constraint: &str, name: &str, expected: usize, found: usize) -> Result<()> {
        if expected == found {
            return Ok(());
        }
        Err(self.violates(constraint, format!("expected {expected} entries in {name}, found {found}")))
    }

    pub fn below(&self, constraint: &str, name: &str, axes: &[usize], rank: usize) -> Result<()> {
        match axes.iter().find(|&&axis| axis >= rank) {
            Some(axis) => Err(self.violates(constraint, format!("expected {name} to be below {rank}, found {axis}"))),
            None => Ok(()),
        }
    }

    pub fn unique<T: Ord + Copy + Debug>(&self, constraint: &str, name: &str, lists: &[&[T]]) -> Result<()> {
        let mut all = lists.concat();
        all.sort_unstable();
        match all.windows(2).find(|pair| pair[0] == pair[1]) {
            Some(pair) => {
                Err(self.violates(constraint, format!("expected no repeats in {name}, found {:?} twice", pair[0])))
            }
            None => Ok(()),
        }
    }

    pub fn sorted(&self, constraint: &str, name: &str, axes: &[usize]) -> Result<()> {
        if axes.is_sorted_by(|a, b| a < b) {
            return Ok(());
        }
        Err(self.violates(constraint, format!("expected {name} to increase, found {axes:?}")))
    }

    /// One positive entry for each of `count` dimensions. Later stages multiply them by sizes, so they are bounded.
    pub fn steps(&self, constraints: [&str; 2], name: &str, steps: &[usize], count: usize) -> Result<()> {
        self.length(constraints[0], name, count, steps.len())?;
        if steps.contains(&0) {
            return Err(self.violates(constraints[1], format!("expected {name} to be positive, found {steps:?}")));
        }
        steps.iter().try_for_each(|&step| self.bounded(name, step as i128))
    }

    pub fn bounded(&self, name: &str, extent: i128) -> Result<()> {
        if extent.unsigned_abs() <= crate::limits::ELEMENTS as u128 {
            return Ok(());
        }
        let message = format!("{name} reaches {extent} elements, and the limit is {}", crate::limits::ELEMENTS);
        Err(Diagnostic::limit(message).at(self.module.place(self.id)))
    }

    pub fn have_types(&self, constraint: &str, what: &str, values: &[ValueId], expected: &[Type]) -> Result<()> {
        if values.len() != expected.len() {
            return Err(
                self.violates(constraint, format!("expected {} {what}, found {}", expected.len(), values.len()))
            );
        }
        let Some(at) = values.iter().zip(expected).position(|(&value, ty)| !compatible(self.module.ty(value), ty))
        else {
            return Ok(());
        };
        let (expected, found) = (&expected[at], self.module.ty(values[at]));
        Err(self.violates(constraint, format!("expected {expected} at position {at} of the {what}, found {found}")))
    }

    pub fn region_has_type(&self, constraint: &str, index: usize, arguments: &[Type], results: &[Type]) -> Result<()> {
        let region = &self.module[self.op.regions[index]];
        self.have_types(constraint, "region arguments", &region.arguments, arguments)?;
        self.have_types(constraint, "region results", &region.results, results)
    }

    /// Checks a region that folds the inputs' elements, and gives the scalar types that it works in.
    pub fn combiner(&self, constraint: &str, index: usize, inputs: &[Ranked]) -> Result<Vec<Ranked<'m>>> {
        let region = &self.module[self.op.regions[index]];
        self.equal(constraint, "the number of region results", inputs.len(), region.results.len())?;
        let types = self.module.types(&region.results);
        self.region_has_type(constraint, index, &[&types[..], &types].concat(), &types)?;
        let mut accumulators = Vec::new();
        for (&result, &input) in region.results.iter().zip(inputs) {
            let accumulator = self.ranked(self.module.ty(result))?;
            self.is_scalar(constraint, accumulator)?;
            if !widens(input.scalar, accumulator.scalar) {
                self.same_elements(constraint, input, accumulator)?;
            }
            accumulators.push(accumulator);
        }
        Ok(accumulators)
    }
}
