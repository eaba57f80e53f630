//! Which device of a program holds which part of one of its arguments or results.

use std::collections::BTreeMap;
use std::sync::Arc;

use tandem::{Error, Result, Tensor};
use tandem_ir::Shape;

use crate::buffer::{Array, Buffer, Contents, Window};
use crate::protos::OpSharding;
use crate::strided::{self, Arrangement};

pub(crate) struct Placement {
    whole: Shape,
    /// How many tiles lie along each dimension.
    tiles: Shape,
    /// By device. `None` stands for the whole.
    windows: Vec<Option<Arc<Window>>>,
    /// For each tile in row-major order, the devices that have it.
    holders: Vec<Vec<usize>>,
}

impl Placement {
    /// `tile_of` gives the position of a device's tile along each dimension.
    pub(crate) fn new(
        whole: &[usize],
        tiles: &[usize],
        devices: usize,
        tile_of: impl Fn(usize) -> Shape,
    ) -> Result<Self> {
        if whole.iter().zip(tiles).any(|(size, &count)| !size.is_multiple_of(count)) {
            return Err(Error::unsupported(format!(
                "an array of the shape {whole:?} does not divide into {tiles:?} tiles"
            ))
            .help("pad each sharded dimension to a multiple of its devices"));
        }
        let size: Shape = whole.iter().zip(tiles).map(|(size, count)| size / count).collect();
        let is_tiled = tiles.iter().any(|&count| count > 1);
        let mut holders = BTreeMap::<Shape, Vec<usize>>::new();
        let mut windows = Vec::with_capacity(devices);
        for device in 0..devices {
            let tile = tile_of(device);
            let start = tile.iter().zip(&size).map(|(position, size)| position * size).collect();
            windows.push(is_tiled.then(|| Arc::new(Window { start, size: size.clone() })));
            holders.entry(tile).or_default().push(device);
        }
        if holders.len() != tiles.iter().product::<usize>() {
            return Err(Error::invalid(format!("{devices} devices do not hold all of {tiles:?} tiles")));
        }
        Ok(Self { whole: whole.into(), tiles: tiles.into(), windows, holders: holders.into_values().collect() })
    }

    pub(crate) fn replicated(whole: &[usize], devices: usize) -> Self {
        let tiles = Shape::from_elem(1, whole.len());
        Self { whole: whole.into(), tiles, windows: vec![None; devices], holders: vec![(0..devices).collect()] }
    }

    /// Each replica has an array of this shape, and the program sees them stacked.
    pub(crate) fn stacked(each: &[usize], replicas: usize) -> Result<Self> {
        let first_then =
            |first: usize, rest: usize| std::iter::once(first).chain(each.iter().map(|_| rest)).collect::<Shape>();
        Self::new(&[&[replicas], each].concat(), &first_then(replicas, 1), replicas, |replica| first_then(replica, 0))
    }

    pub(crate) fn shard_shape(&self) -> &[usize] {
        self.windows[0].as_ref().map_or(&self.whole, |window| &window.size)
    }

    pub(crate) fn op_sharding(&self) -> OpSharding {
        if self.holders.len() == 1 {
            return OpSharding::default();
        }
        let copies = Some(self.holders[0].len()).filter(|&copies| copies > 1);
        OpSharding {
            kind: OpSharding::TILED,
            tiles: self.tiles.iter().chain(&copies).map(|&count| count as i64).collect(),
            devices: self.holders.iter().flatten().map(|&device| device as i64).collect(),
            has_copies: copies.is_some(),
        }
    }

    /// A device's part of the whole.
    pub(crate) fn part(&self, whole: Array, device: usize) -> Contents {
        Contents { array: whole, window: self.windows[device].clone() }
    }

    /// One device for each tile. The others' copies are taken to be equal, and are never read.
    fn first_holders(&self) -> impl Iterator<Item = usize> {
        self.holders.iter().map(|devices| devices[0])
    }

    /// The whole, from each device's buffer. `settle` may move it to where programs run.
    ///
    /// If that took a copy, the buffers become windows on the copy, so that the next call needs none.
    pub(crate) fn whole<'b>(
        &self,
        buffer_of: impl Fn(usize) -> &'b Buffer,
        settle: impl FnOnce(&Array) -> Result<Option<Array>>,
    ) -> Result<Array> {
        let (whole, is_new) = match self.shared(&buffer_of)? {
            Some(whole) => (whole, false),
            None => (Array::Here(self.assemble(&buffer_of)?), true),
        };
        let whole = match settle(&whole)? {
            Some(moved) => moved,
            None if is_new => whole,
            None => return Ok(whole),
        };
        self.first_holders().for_each(|device| buffer_of(device).rehouse(self.part(whole.clone(), device)));
        Ok(whole)
    }

    /// The array of which the buffers already are the parts, if there is one.
    fn shared<'b>(&self, buffer_of: &impl Fn(usize) -> &'b Buffer) -> Result<Option<Array>> {
        let mut whole: Option<Array> = None;
        for device in self.first_holders() {
            let Contents { array, window } = buffer_of(device).contents()?;
            let is_the_whole = whole.as_ref().map_or(*array.shape() == *self.whole, |whole| whole.is(&array));
            if !is_the_whole || window != self.windows[device] {
                return Ok(None);
            }
            whole = Some(array);
        }
        Ok(whole)
    }

    fn assemble<'b>(&self, buffer_of: &impl Fn(usize) -> &'b Buffer) -> Result<Tensor> {
        if self.holders.len() == 1 {
            return buffer_of(0).contents()?.into_tensor(&self.whole);
        }
        let element = buffer_of(0).description.element;
        let shape = self.shard_shape();
        let from = Arrangement::row_major(shape, element.size());
        let mut whole = Tensor::zeros(element, &self.whole);
        for device in self.first_holders() {
            let part = buffer_of(device).contents()?.into_tensor(shape)?;
            let window = self.windows[device].as_ref().expect("an array of several tiles has windows");
            let to = Arrangement::row_major(&self.whole, element.size()).starting_at(&window.start);
            strided::copy(shape, element.size(), (part.bytes(), &from), (whole.bytes_mut(), &to));
        }
        Ok(whole)
    }
}
