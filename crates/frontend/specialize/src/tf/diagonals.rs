//! Reading and writing the diagonals of matrices.

use tandem_ir::ElementType;

use super::call::size;
use super::{Call, Outcome, Rule, invalid, one};
use crate::emit::{Val, product};

pub(super) const RULES: &[Rule] = &[
    one("Diag", diag),
    one("DiagPart", diag_part),
    one("MatrixBandPart", band_part),
    one("MatrixDiagPartV3", matrix_diag_part),
    one("MatrixDiagV3", matrix_diag),
    one("MatrixSetDiagV3", |op| op.args().and_then(|[x, diagonals, k]| Band::new(op, k)?.write(x, diagonals))),
];

/// The row and the column of each element of a matrix.
pub(super) fn grid(op: Call, matrix: [usize; 2]) -> [Val; 2] {
    [0, 1].map(|axis| op.out.iota(ElementType::I64, &matrix, axis))
}

fn diag(op: Call) -> Outcome<Val> {
    let x = op.arg()?;
    let [rows, columns] = grid(op, [x.count(); 2]);
    Ok(x.flatten().zero_where(rows.ne(columns)).reshape(&x.dims().repeat(2)))
}

fn diag_part(op: Call) -> Outcome<Val> {
    let x = op.arg()?;
    let half = x.dims()[..x.rank() / 2].to_vec();
    let positions = op.out.iota(ElementType::I64, &[product(&half)], 0) * (product(&half) + 1) as f64;
    Ok(x.shaped(&half.repeat(2))?.flatten().take(positions, 0, 0).reshape(&half))
}

fn band_part(op: Call) -> Outcome<Val> {
    let [x, below, above] = op.args()?;
    let [rows, columns] = grid(op, x.trailing()?.1);
    let (below, above) = (below.single()?.cast(ElementType::I64), above.single()?.cast(ElementType::I64));
    Ok(x.zero_where((below.ge(0.0) & (rows - columns).gt(below)) | (above.ge(0.0) & (columns - rows).gt(above))))
}

/// Diagonals `lowest..=highest`, packed into rows with the highest first.
struct Band<'e> {
    op: Call<'e>,
    lowest: i64,
    highest: i64,
    align: &'static str,
}

impl<'e> Band<'e> {
    fn new(op: Call<'e>, k: Val<'e>) -> Outcome<Self> {
        let align = op.choice("align", &["RIGHT_LEFT", "LEFT_RIGHT", "LEFT_LEFT", "RIGHT_RIGHT"])?;
        let k: Vec<_> = k.ints()?.into_iter().map(|k| k.clamp(i32::MIN.into(), i32::MAX.into())).collect();
        match k[..] {
            [only] => Ok(Self { op, lowest: only, highest: only, align }),
            [lowest, highest] if lowest <= highest => Ok(Self { op, lowest, highest, align }),
            _ => invalid(format!("expected one diagonal or a rising pair, found {k:?}")),
        }
    }

    fn count(&self) -> usize {
        (self.highest - self.lowest + 1) as usize
    }

    fn longest(&self, [rows, columns]: [usize; 2]) -> Outcome<usize> {
        size((rows as i64 + self.highest.min(0)).min(columns as i64 - self.lowest.max(0)))
    }

    /// A single diagonal has no dimension to count it.
    fn packed_dims(&self, batch: &[usize], longest: usize) -> Vec<usize> {
        batch.iter().copied().chain(Some(self.count()).filter(|&count| count > 1)).chain([longest]).collect()
    }

    /// How much padding comes before each diagonal in its row.
    fn padding(&self, diagonal: Val<'e>, [rows, columns]: [usize; 2], longest: usize) -> Val<'e> {
        let length = (diagonal.min(0.0) + rows as f64).min(columns as f64 - diagonal.max(0.0));
        let right = |is_right: bool| diagonal.full(f64::from(is_right));
        let to_right =
            diagonal.ge(0.0).select(right(self.align.starts_with('R')), right(self.align.ends_with("RIGHT")));
        // The main diagonal is always the longest, so it does not matter which side it counts with.
        (longest as f64 - length) * to_right
    }

    fn write(&self, x: Val<'e>, packed: Val<'e>) -> Outcome<Val<'e>> {
        let (batch, matrix) = x.trailing()?;
        let (longest, [rows, columns]) = (self.longest(matrix)?, grid(self.op, matrix));
        let packed = packed.shaped(&self.packed_dims(&batch, longest))?;
        let diagonal = columns - rows;
        let along = rows.min(columns) + self.padding(diagonal, matrix, longest);
        let flat = packed.reshape(&[&batch[..], &[self.count() * longest]].concat());
        let found = flat.take((self.highest as f64 - diagonal) * longest as f64 + along, batch.len(), 0);
        Ok((diagonal.ge(self.lowest as f64) & diagonal.le(self.highest as f64)).select(found, x))
    }
}

fn matrix_diag(op: Call) -> Outcome<Val> {
    let [packed, k, rows, columns, fill] = op.args()?;
    let (band, (mut batch, [longest])) = (Band::new(op, k)?, packed.trailing()?);
    if band.count() > 1 {
        batch.pop();
    }
    let least = (longest as i64 - band.highest.min(0), longest as i64 + band.lowest.max(0));
    let (rows, columns) = match (rows.int()?, columns.int()?) {
        (-1, -1) => (least.0.max(least.1), least.0.max(least.1)),
        (-1, columns) => (least.0, columns),
        (rows, -1) => (rows, least.1),
        given => given,
    };
    batch.extend([size(rows)?, size(columns)?]);
    band.write(fill.single()?.broadcast_to(&batch), packed)
}

fn matrix_diag_part(op: Call) -> Outcome<Val> {
    let [x, k, fill] = op.args()?;
    let (band, (batch, matrix)) = (Band::new(op, k)?, x.trailing()?);
    let longest = band.longest(matrix)?;
    let [packed_row, position] = grid(op, [band.count(), longest]);
    let diagonal = band.highest as f64 - packed_row;
    let along = position - band.padding(diagonal, matrix, longest);
    let (row, column) = (along - diagonal.min(0.0), along + diagonal.max(0.0));
    let flat = x.reshape(&[&batch[..], &[product(&matrix)]].concat());
    let found = flat.take(row * matrix[1] as f64 + column, batch.len(), 0);
    let inside = along.ge(0.0) & row.lt(matrix[0] as f64) & column.lt(matrix[1] as f64);
    Ok(inside.select(found, fill.single()?).reshape(&band.packed_dims(&batch, longest)))
}
