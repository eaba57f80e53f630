//! Holds all that a kernel reaches to the cells that it is given.

use smallvec::SmallVec;
use tandem_ir::ElementType::I64;
use tandem_kernels::map::{Formula, Source};
use tandem_kernels::{Displacement, Reach};

use super::flow::{Content, Walk};
use super::intervals::{self, Interval};
use super::{Check, ensure, formula};
use crate::graph::{Special, Ty};
use crate::native;
use crate::program::{Call, CellId, Operand, Place, Work};

impl Walk<'_> {
    pub(super) fn call(&mut self, call: &Call) -> Check {
        let reaches = call.kernel.reach();
        let is_in_order = reaches.iter().map(|reach| reach.operand).eq(0..call.operands.len());
        ensure!(is_in_order, "the kernel takes {} operands, and gets {}", reaches.len(), call.operands.len());
        ensure!(reaches.is_sorted_by_key(|reach| reach.is_written), "what the kernel writes does not come last");
        if let Work::Map { formula, is_native } = &call.work {
            formula::check(formula)?;
            ensure!(formula.reach() == reaches, "the kernel was not made from this formula");
            ensure!(!is_native || native::accepts(formula), "the formula is too large for native code");
            self.require_elements(formula, &call.operands)?;
        }
        for reach in &reaches {
            self.require_inside(reach, &call.operands)
                .map_err(|fault| format!("operand {}: {fault}", reach.operand))?;
        }

        let (inputs, outputs) = call.operands.split_at(reaches.partition_point(|reach| !reach.is_written));
        let input_bounds: SmallVec<[_; 8]> = inputs.iter().map(|input| self.read(input.cell)).collect::<Check<_>>()?;
        let mut bounds = SmallVec::<[_; 8]>::from_elem(None, call.operands.len());
        match &call.work {
            Work::Map { formula, .. } => {
                let terms = intervals::of_terms(formula, |operand| input_bounds[operand]);
                for store in formula.stores.iter().filter(|store| store.layout.is_dense()) {
                    let fills_its_cell =
                        self.program.cells[call.operands[store.operand].cell].ty.count == formula.count;
                    bounds[store.operand] = terms[store.term].filter(|_| fills_its_cell);
                }
            }
            Work::Special(Special::ArgSort { .. }) => {
                let is_filled =
                    reaches[inputs.len()].elements.end == self.program.cells[outputs[0].cell].ty.count as i128;
                bounds[inputs.len()] = is_filled.then(|| Interval { low: 0, high: reaches[0].elements.end - 1 });
            }
            Work::Special(_) => {}
        }

        let mut touched: SmallVec<[CellId; 8]> = call.operands.iter().map(|operand| operand.cell).collect();
        touched.sort_unstable();
        for (output, &bounds) in outputs.iter().zip(&bounds[inputs.len()..]) {
            ensure!(occurrences(&touched, output.cell) == 1, "{} is written, and is another operand too", output.cell);
            self.take_prepared(output, &touched)?;
            self.write(output.cell, bounds)?;
        }
        ensure!(self.prepared.is_empty(), "a buffer was made ready, and the kernel does not write it");
        Ok(())
    }

    /// A kernel may write a buffer only if the instructions just before it have made that the slot's alone.
    fn take_prepared(&mut self, output: &Operand, touched: &[CellId]) -> Check {
        let Place::Slot(_) = output.place else { return Ok(()) };
        let Some(donor) = self.prepared.remove(&output.cell) else {
            return Err(format!("{} is written while others may hold its buffer", output.cell));
        };
        if let Some(donor) = donor {
            let is_free = occurrences(touched, donor) == 1 && self.contents[donor] != Content::Donated;
            ensure!(is_free, "{donor} gives its buffer to {}, but has other uses here", output.cell);
            self.set(donor, Content::Donated);
        }
        Ok(())
    }

    /// Native code takes the type of an access from its cell, and bounds hold only for the type that they were found in.
    fn require_elements(&self, formula: &Formula, operands: &[Operand]) -> Check {
        let loads = formula.terms.iter().enumerate().filter_map(|(index, term)| match term.source {
            Source::Load { operand, .. } => Some((index, operand)),
            _ => None,
        });
        let stores = formula.stores.iter().map(|store| (store.term, store.operand));
        let total = formula.reduction.iter().map(|reduction| (reduction.term, reduction.operand));
        for (term, operand) in loads.chain(stores).chain(total) {
            let cell = operands[operand].cell;
            let element = formula.terms[term].element;
            let ty = self.program.cells[cell].ty;
            ensure!(ty.element == element, "t{term} is {element}, but {cell} is {ty}");
        }
        Ok(())
    }

    fn require_inside(&self, reach: &Reach, operands: &[Operand]) -> Check {
        let operand = &operands[reach.operand];
        let id = operand.cell;
        let cell = &self.program.cells[id];
        ensure!(cell.ty != Ty::BOXED && cell.place == operand.place, "{id} is not an array in that place");
        let element_size = cell.ty.element.size();
        let is_aligned = element_size.is_multiple_of(reach.size) && operand.offset % element_size as isize == 0;
        ensure!(is_aligned, "elements of {} bytes do not line up with those of {id}, {}", reach.size, cell.ty);

        let shift = match operand.shift {
            Some(shift) => {
                ensure!(shift.element_size == element_size as isize, "the shift is not in elements of {id}");
                self.scalar(shift.cell, shift.at, I64)?.unwrap_or(Interval::ANY_I64)
            }
            None => Interval::ZERO,
        };
        let moved = match reach.displacement {
            Displacement::None => Interval::ZERO,
            Displacement::ByEach(offsets) => self.offsets(&operands[offsets])?,
            Displacement::ByEachUnlessNegative(offsets) => {
                let Interval { low, high } = self.offsets(&operands[offsets])?;
                Interval { low: low.max(0), high }
            }
        };
        if reach.elements.is_empty() || moved.high < moved.low {
            return Ok(());
        }

        let byte = |shift: i128, element: i128| {
            let address = operand.offset as i128 + shift * element_size as i128;
            address.saturating_add(element.saturating_mul(reach.size as i128))
        };
        let start = byte(shift.low, reach.elements.start.saturating_add(moved.low));
        let end = byte(shift.high, reach.elements.end.saturating_add(moved.high));
        let verb = if reach.is_written { "write" } else { "read" };
        let bytes = cell.ty.bytes();
        ensure!(0 <= start && end <= bytes as i128, "it can {verb} bytes {start}..{end} of {id}, which has {bytes}");
        Ok(())
    }

    fn offsets(&self, operand: &Operand) -> Check<Interval> {
        ensure!(self.program.cells[operand.cell].ty.element == I64, "the offsets in {} are not i64", operand.cell);
        Ok(self.read(operand.cell)?.unwrap_or(Interval::ANY_I64))
    }
}

fn occurrences(sorted: &[CellId], cell: CellId) -> usize {
    sorted.partition_point(|&other| other <= cell) - sorted.partition_point(|&other| other < cell)
}
