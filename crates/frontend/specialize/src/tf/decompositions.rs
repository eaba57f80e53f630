//! Inverses, determinants and factorisations, through the library calls that JAX programs use too.

use std::sync::Arc;

use tandem_ir::op::{Binary, CustomCall, Transposition, TriangularSolve};
use tandem_ir::{Attribute, Attributes, ElementType, OpKind, Shape, Type};

use super::diagonals::grid;
use super::{Call, Outcome, Rule, invalid, many, one};
use crate::emit::Val;

pub(super) const RULES: &[Rule] = &[
    one("Cholesky", cholesky),
    many("LogMatrixDeterminant", |op| Ok(log_determinant(op)?.into())),
    // Through the logarithm, since a product of some of the pivots may overflow.
    one("MatrixDeterminant", |op| log_determinant(op).map(|[sign, magnitude]| sign * magnitude.exp())),
    one("MatrixInverse", |op| {
        let [rows, columns] = grid(op, op.arg()?.trailing()?.1);
        solve(op, op.arg()?, rows.eq(columns).cast(op.arg()?.element()).broadcast_to(&op.arg()?.dims()))
    }),
    one("MatrixSolve", |op| op.args().and_then(|[matrix, rhs]| solve(op, matrix, rhs))),
    one("MatrixTriangularSolve", |op| {
        let [matrix, rhs] = op.args()?;
        let (matrix, rhs, _) = super::linalg::stacked(matrix, rhs)?;
        let transpose_a = if op.flag("adjoint", false)? { Transposition::Adjoint } else { Transposition::None };
        Ok(substitute(matrix, rhs, TriangularSolve { lower: op.flag("lower", true)?, transpose_a, ..UPPER }))
    }),
    many("Qr", qr),
    many("SelfAdjointEigV2", eigh),
    many("Svd", svd),
];

const UPPER: TriangularSolve =
    TriangularSolve { left_side: true, lower: false, unit_diagonal: false, transpose_a: Transposition::None };

/// A stack of matrices of floats or complex numbers.
struct Stack<'e> {
    x: Val<'e>,
    batch: Shape,
    rows: usize,
    columns: usize,
}

impl<'e> Stack<'e> {
    fn new(x: Val<'e>) -> Outcome<Self> {
        let (batch, [rows, columns]) = x.of("floats", |element| element.real().is_float())?.trailing()?;
        Ok(Self { x, batch, rows, columns })
    }

    fn square(x: Val<'e>) -> Outcome<Self> {
        let stack = Self::new(x)?;
        if stack.rows == stack.columns {
            Ok(stack)
        } else {
            invalid(format!("expected square matrices, found {}", x.ty()))
        }
    }

    /// The type of a result that has this shape for each matrix.
    fn each(&self, element: ElementType, dims: &[usize]) -> Type {
        Type::tensor(element, &[&self.batch[..], dims].concat())
    }
}

fn library<'e>(target: &str, settings: Attributes, operands: &[Val<'e>], types: Vec<Type>) -> Vec<Val<'e>> {
    let backend_config = Some(Attribute::Dictionary(settings));
    let call = CustomCall { target: target.into(), backend_config, ..CustomCall::default() };
    operands[0].out.op(OpKind::CustomCall(Arc::new(call)), operands, types, &[])
}

/// A result that was not asked for. TensorFlow declares it empty and gives a scalar, so either will do.
fn unused(op: Call, result: usize) -> Outcome<Val> {
    op.element(result)?;
    Ok(op.out.zeros_of(&op.results[result]))
}

fn adjoint(x: Val) -> Val {
    x.move_axis(x.rank().saturating_sub(1), x.rank().saturating_sub(2)).conj()
}

fn substitute<'e>(matrix: Val<'e>, rhs: Val<'e>, form: TriangularSolve) -> Val<'e> {
    rhs.out.value(OpKind::TriangularSolve(form), &[matrix, rhs], rhs.element(), &rhs.dims())
}

fn cholesky(op: Call) -> Outcome<Val> {
    let x = op.arg()?;
    let [rows, columns] = grid(op, x.trailing()?.1);
    Ok(op.out.value(OpKind::Cholesky { lower: true }, &[x], x.element(), &x.dims()).zero_where(columns.gt(rows)))
}

struct Lu<'e> {
    stack: Stack<'e>,
    factors: Val<'e>,
    /// The row that each row was swapped with, in turn.
    pivots: Val<'e>,
    permutation: Val<'e>,
}

impl<'e> Lu<'e> {
    fn new(x: Val<'e>) -> Outcome<Self> {
        let stack = Stack::square(x)?;
        let indices = stack.each(ElementType::I32, &[stack.rows]);
        let parts = library("LuDecomposition", Attributes::default(), &[x], vec![x.ty(), indices.clone(), indices]);
        Ok(Self { stack, factors: parts[0], pivots: parts[1], permutation: parts[2] })
    }

    /// The diagonal, negated for each swap, and the axis along which it lies.
    fn determinant_factors(&self, op: Call<'e>) -> (Val<'e>, usize) {
        let (last, size) = (self.stack.batch.len(), self.stack.rows);
        let positions = op.out.iota(ElementType::I32, &[size], 0);
        let flat = self.factors.reshape(&[&self.stack.batch[..], &[size * size]].concat());
        let diagonal = flat.take(positions * (size + 1) as f64, last, 0);
        (self.pivots.eq(positions).select(diagonal, -diagonal), last)
    }
}

/// The sign, and the logarithm of the magnitude.
fn log_determinant(op: Call) -> Outcome<[Val; 2]> {
    let (factors, last) = Lu::new(op.arg()?)?.determinant_factors(op);
    let magnitude = factors.abs().log().sum(&[last]).cast(factors.element());
    Ok([factors.sign().reduce(Binary::Multiply, &[last]), magnitude])
}

fn solve<'e>(op: Call<'e>, matrix: Val<'e>, rhs: Val<'e>) -> Outcome<Val<'e>> {
    let lu = Lu::new(if op.flag("adjoint", false)? { adjoint(matrix) } else { matrix })?;
    let (diagonal, rows) = lu.determinant_factors(op);
    op.out.require(diagonal.ne(0.0), &[], |_| "the matrix is not invertible".into());
    let permuted =
        rhs.shaped(&[&matrix.dims()[..=rows], &[rhs.size(rows + 1)]].concat())?.take(lu.permutation, rows, rows);
    let halfway = substitute(lu.factors, permuted, TriangularSolve { lower: true, unit_diagonal: true, ..UPPER });
    Ok(substitute(lu.factors, halfway, UPPER))
}

fn qr(op: Call) -> Outcome<Vec<Val>> {
    let stack = Stack::new(op.arg()?)?;
    let (x, least, rows) = (stack.x, stack.rows.min(stack.columns), stack.batch.len());
    let inner = if op.flag("full_matrices", false)? { stack.rows } else { least };
    let packed = library("Qr", Attributes::default(), &[x], vec![x.ty(), stack.each(x.element(), &[least])]);
    let reflectors = packed[0].pad_axis(x.scalar(0.0), rows + 1, 0, inner as i64 - stack.columns as i64);
    let target = "ProductOfElementaryHouseholderReflectors";
    let q = library(target, Attributes::default(), &[reflectors, packed[1]], vec![reflectors.ty()])[0];
    let [row, column] = grid(op, [inner, stack.columns]);
    Ok(vec![q, packed[0].narrow(rows, 0, inner).zero_where(row.gt(column))])
}

fn eigh(op: Call) -> Outcome<Vec<Val>> {
    let stack = Stack::square(op.arg()?)?;
    let (x, element) = (stack.x, stack.x.element());
    let parts = library("Eigh", Attributes::default(), &[x], vec![x.ty(), stack.each(element.real(), &[stack.rows])]);
    Ok(vec![parts[1].cast(element), if op.flag("compute_v", true)? { parts[0] } else { unused(op, 1)? }])
}

fn svd(op: Call) -> Outcome<Vec<Val>> {
    let stack = Stack::new(op.arg()?)?;
    let (x, element, least) = (stack.x, stack.x.element(), stack.rows.min(stack.columns));
    let (mode, left, right) = match (op.flag("compute_uv", true)?, op.flag("full_matrices", false)?) {
        (true, true) => (b'A', stack.rows, stack.columns),
        (true, false) => (b'S', least, least),
        (false, _) => (b'N', 0, 0),
    };
    let (u, v) = (stack.each(element, &[stack.rows, left]), stack.each(element, &[right, stack.columns]));
    let types = vec![x.ty(), stack.each(element.real(), &[least]), u, v, stack.each(ElementType::I32, &[])];
    let settings = Attributes::default().with("mode", Attribute::integer(mode.into(), ElementType::U8));
    // The library goes by the operand's type, whichever letter the name has.
    let parts = library("lapack_dgesdd_ffi", settings, &[x], types);
    let bases = if mode == b'N' { [unused(op, 1)?, unused(op, 2)?] } else { [parts[2], adjoint(parts[3])] };
    Ok(vec![parts[1].cast(element), bases[0], bases[1]])
}
