//! An argument or a result on its way between the whole array that a program sees and the buffer of each device.

use std::sync::Arc;

use tandem::{ElementType, Error, Result, Tensor, Type};
use tandem_ir::op::Binary;
use tandem_ir::{Location, Module, OpKind, Shape};

use crate::buffer::{Array, Buffer, Contents, Window};
use crate::strided::{self, Arrangement};
use crate::tiles::{Share, Tiles};

pub(crate) struct Placement {
    whole: Shape,
    pub tiles: Tiles,
    /// By device. `None` stands for the whole.
    windows: Vec<Option<Arc<Window>>>,
}

impl Placement {
    pub(crate) fn new(whole: &[usize], tiles: Tiles) -> Result<Self> {
        let counts = &tiles.counts;
        if whole.iter().zip(counts).any(|(size, &count)| !size.is_multiple_of(count)) {
            let message = format!("an array of the shape {whole:?} does not divide into {counts:?} tiles");
            return Err(Error::unsupported(message).help("pad each sharded dimension to a multiple of its devices"));
        }
        let size: Shape = whole.iter().zip(counts).map(|(size, count)| size / count).collect();
        let is_tiled = counts.iter().any(|&count| count > 1);
        let window = |share: &Share| {
            let start = share.tile.iter().zip(&size).map(|(position, size)| position * size).collect();
            Arc::new(Window { start, size: size.clone() })
        };
        let windows = tiles.shares.iter().map(|share| is_tiled.then(|| window(share))).collect();
        Ok(Self { whole: whole.into(), tiles, windows })
    }

    pub(crate) fn shard_shape(&self) -> &[usize] {
        self.windows[0].as_ref().map_or(&self.whole, |window| &window.size)
    }

    /// A device's part of the whole. Of an unreduced array, the first term is the sum and the others are zeros.
    pub(crate) fn part(&self, whole: Array, element: ElementType, device: usize) -> Contents {
        match self.tiles.shares[device].term {
            0 => Contents { array: whole, window: self.windows[device].clone() },
            _ => Contents::whole(Array::Here(Tensor::zeros(element, self.shard_shape()))),
        }
    }

    /// The whole, from each device's buffer. `settle` may move it to where programs run.
    ///
    /// If that took a copy, the buffers become windows on the copy, so that the next call needs none.
    pub(crate) fn whole<'b>(
        &self,
        buffer_of: impl Fn(usize) -> &'b Buffer,
        settle: impl FnOnce(&Array) -> Result<Option<Array>>,
    ) -> Result<Array> {
        if self.tiles.terms > 1 {
            let mut sum = self.assemble(&buffer_of, 0)?;
            for term in 1..self.tiles.terms {
                sum = add(sum, self.assemble(&buffer_of, term)?)?;
            }
            let sum = Array::Here(sum);
            return Ok(settle(&sum)?.unwrap_or(sum));
        }
        let (whole, is_new) = match self.shared(&buffer_of)? {
            Some(whole) => (whole, false),
            None => (Array::Here(self.assemble(&buffer_of, 0)?), true),
        };
        let whole = match settle(&whole)? {
            Some(moved) => moved,
            None if is_new => whole,
            None => return Ok(whole),
        };
        for device in self.tiles.first_holders() {
            buffer_of(device).rehouse(Contents { array: whole.clone(), window: self.windows[device].clone() });
        }
        Ok(whole)
    }

    /// The array of which the buffers already are the parts, if there is one.
    fn shared<'b>(&self, buffer_of: &impl Fn(usize) -> &'b Buffer) -> Result<Option<Array>> {
        let mut whole: Option<Array> = None;
        for device in self.tiles.first_holders() {
            let Contents { array, window } = buffer_of(device).contents()?;
            let is_the_whole = whole.as_ref().map_or(*array.shape() == *self.whole, |whole| whole.is(&array));
            if !is_the_whole || window != self.windows[device] {
                return Ok(None);
            }
            whole = Some(array);
        }
        Ok(whole)
    }

    /// Puts the tiles of one term together.
    fn assemble<'b>(&self, buffer_of: &impl Fn(usize) -> &'b Buffer, term: usize) -> Result<Tensor> {
        let element = buffer_of(0).description.element;
        let shape = self.shard_shape();
        let from = Arrangement::row_major(shape, element.size());
        let mut whole = None;
        for device in self.tiles.first_holders().filter(|&device| self.tiles.shares[device].term == term) {
            let part = buffer_of(device).contents()?.into_tensor(shape)?;
            let Some(window) = &self.windows[device] else { return Ok(part) };
            let whole = whole.get_or_insert_with(|| Tensor::zeros(element, &self.whole));
            let to = Arrangement::row_major(&self.whole, element.size()).starting_at(&window.start);
            strided::copy(shape, element.size(), (part.bytes(), &from), (whole.bytes_mut(), &to));
        }
        Ok(whole.expect("some device holds each term"))
    }
}

fn add(a: Tensor, b: Tensor) -> Result<Tensor> {
    let (mut module, ty) = (Module::default(), Type::tensor(a.element(), a.shape()));
    let region = module.new_region([ty.clone(), ty.clone()]);
    let operands = module[region].arguments.clone();
    let op = module.new_op(OpKind::Binary(Binary::Add), &operands, [ty], &[], Location::default());
    Ok(tandem_eval::apply_leaf(&module, op, vec![a, b])?.remove(0))
}
