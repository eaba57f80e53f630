//! What reading, writing and moving a cell require, and the instructions that only do that.

use super::flow::{Content, Walk};
use super::intervals::Interval;
use super::{Check, ensure};
use crate::graph::Ty;
use crate::program::{CellId, ClassId, Exchange, Place, Port, SlotId};

impl Walk<'_> {
    /// Outside its life, a small cell's bytes are another's, and native code does not keep them up to date.
    fn require_alive(&self, id: CellId) -> Check {
        let cell = &self.program.cells[id];
        if cell.is_constant || matches!(cell.place, Place::Slot(_)) {
            return Ok(());
        }
        let life = &cell.life;
        ensure!(life.contains(&self.position), "{id} is used outside its life, {life:?}");
        let outlives = self.loops.iter().all(|code| code.start <= life.start || code.end <= life.end);
        ensure!(outlives, "the life of {id}, {life:?}, ends before the next trip uses it");
        Ok(())
    }

    /// Gives the bounds of the cell's elements.
    pub(super) fn read(&self, cell: CellId) -> Check<Option<Interval>> {
        self.require_alive(cell)?;
        match self.contents[cell] {
            Content::Value(bounds) => Ok(bounds),
            Content::Nothing => Err(format!("{cell} is read, but may hold nothing")),
            Content::Donated => Err(format!("{cell} is read after its buffer was given to a result")),
        }
    }

    pub(super) fn write(&mut self, cell: CellId, bounds: Option<Interval>) -> Check {
        self.require_alive(cell)?;
        ensure!(!self.program.cells[cell].is_constant, "the constant {cell} is written");
        self.set(cell, Content::Value(bounds));
        Ok(())
    }

    /// Gives a buffer to a cell in a slot.
    fn fill(&mut self, cell: CellId) -> Check {
        ensure!(self.contents[cell] == Content::Nothing, "{cell} gets a buffer while it holds another");
        self.write(cell, None)
    }

    pub(super) fn release(&mut self, cell: CellId) -> Check {
        ensure!(!self.program.cells[cell].is_constant, "the constant {cell} is released");
        ensure!(self.contents[cell] != Content::Nothing, "{cell} is released, but holds no buffer");
        self.set(cell, Content::Nothing);
        Ok(())
    }

    fn require_class(&self, cell: CellId, class: ClassId) -> Check {
        let own = self.program.cells[cell].ty;
        let buffers = self.program.classes[class];
        let fits = own != Ty::BOXED && own.count == buffers.count && own.element.size() == buffers.element.size();
        ensure!(fits, "{cell} is {own}, but the buffers of {class} are {buffers}");
        Ok(())
    }

    pub(super) fn acquire(&mut self, slot: SlotId, class: ClassId, donor: Option<SlotId>) -> Check {
        let cell = self.program.slots[slot];
        let donor = donor.map(|donor| self.program.slots[donor]);
        self.require_class(cell, class)?;
        if let Some(donor) = donor {
            self.require_class(donor, class)?;
            self.read(donor)?;
            ensure!(!self.program.cells[donor].is_constant, "the constant {donor} gives its buffer away");
        }
        self.prepared.insert(cell, donor);
        self.fill(cell)
    }

    pub(super) fn own(&mut self, slot: SlotId, class: ClassId) -> Check {
        let cell = self.program.slots[slot];
        self.require_class(cell, class)?;
        self.prepared.insert(cell, None);
        self.read(cell).map(drop)
    }

    fn require_same_type(&self, source: CellId, target: CellId) -> Check {
        let [from, to] = [source, target].map(|cell| self.program.cells[cell].ty);
        ensure!(from == to, "{source} is {from}, but goes to {target}, which is {to}");
        Ok(())
    }

    pub(super) fn share(&mut self, from: SlotId, to: SlotId) -> Check {
        let [source, target] = [from, to].map(|slot| self.program.slots[slot]);
        self.require_same_type(source, target)?;
        self.read(source)?;
        let is_to_be_written = self.prepared.iter().any(|(&cell, &donor)| cell == source || donor == Some(source));
        ensure!(!is_to_be_written, "{source} is shared just before a kernel writes it");
        self.fill(target)
    }

    pub(super) fn copy(&mut self, [source, target]: [CellId; 2], places: [usize; 2], bytes: usize) -> Check {
        self.require_same_type(source, target)?;
        for (cell, at) in [source, target].into_iter().zip(places) {
            let own = &self.program.cells[cell];
            ensure!(own.place == Place::Arena(at) && own.ty.bytes() == bytes, "{cell} is not {bytes} bytes at {at}");
        }
        self.read(source)?;
        self.write(target, None)
    }

    fn require_port(&self, port: &Port) -> Check {
        let cell = &self.program.cells[port.cell];
        let count = port.shape.iter().fold(1usize, |count, &size| count.saturating_mul(size));
        let has_its_size = cell.ty == Ty::BOXED || (port.bytes == cell.ty.bytes() && count == cell.ty.count);
        ensure!(port.ty == cell.ty && port.place == cell.place && has_its_size, "a port does not match {}", port.cell);
        Ok(())
    }

    pub(super) fn import(&mut self, port: &Port) -> Check {
        self.require_port(port)?;
        match port.place {
            Place::Arena(_) => self.write(port.cell, None),
            Place::Slot(_) => self.fill(port.cell),
        }
    }

    pub(super) fn export(&mut self, port: &Port) -> Check {
        self.require_port(port)?;
        self.read(port.cell)?;
        if port.is_last { self.release(port.cell) } else { Ok(()) }
    }

    pub(super) fn exchange(&mut self, exchange: &Exchange) -> Check {
        ensure!(exchange.depth == self.loops.len(), "the exchange is inside {} loops", self.loops.len());
        exchange.inputs.iter().try_for_each(|port| self.export(port))?;
        exchange.outputs.iter().try_for_each(|port| self.import(port))
    }
}
