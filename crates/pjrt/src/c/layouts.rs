//! Layouts, which the client wants as text in XLA's notation, and gives as structs.

use std::ffi::c_int;
use std::mem::ManuallyDrop;

use tandem::{Error, Result};

use super::entry::{Header, In, List, Out, Returned, Serialized, Unused};
use super::executable::Compiled;
use super::values::BufferType;
use crate::buffer::{Buffer, row_major_layout};
use crate::client::Client;

/// `PJRT_Buffer_MemoryLayout`
#[repr(C)]
pub(super) struct MemoryLayout {
    header: Unused<Header>,
    /// Unset unless `kind` says so. The other member of the header's union is shorter.
    tiled: Unused<ManuallyDrop<Tiled>>,
    kind: c_int,
}

#[repr(C)]
struct Tiled {
    header: Unused<Header>,
    minor_to_major: List<i64>,
    tile_sizes: In<i64>,
    tile_ranks: List<usize>,
}

impl MemoryLayout {
    const TILED: c_int = 0;

    fn tiled(&self) -> Result<&Tiled> {
        if self.kind != Self::TILED {
            return Err(Error::unsupported("a layout must be given as an order of dimensions, and not as strides"));
        }
        // SAFETY: `kind` says that the client has set this member.
        Ok(unsafe { self.tiled.assume_init_ref() })
    }

    /// The dimensions from the fastest to the slowest, for an array in the client's memory.
    pub(super) fn order(&self, rank: usize) -> Result<Vec<usize>> {
        let given = &*self.tiled()?.minor_to_major;
        if given.len() != rank || !(0..rank).all(|dimension| given.contains(&(dimension as i64))) {
            return Err(Error::invalid(format!("{given:?} is not an order of {rank} dimensions")));
        }
        Ok(given.iter().map(|&dimension| dimension as usize).collect())
    }

    pub(super) fn has_tiles(&self) -> Result<bool> {
        Ok(!self.tiled()?.tile_ranks.is_empty())
    }

    /// Such as `{1,0:T(8,128)}`.
    pub(super) fn text(&self, rank: usize) -> Result<String> {
        fn joined<T: ToString>(numbers: &[T]) -> String {
            numbers.iter().map(T::to_string).collect::<Vec<_>>().join(",")
        }
        let tiled = self.tiled()?;
        // SAFETY: the header has the sizes of all the tiles in one list.
        let mut sizes = unsafe { tiled.tile_sizes.array(tiled.tile_ranks.iter().sum()) };
        let mut tiles = String::new();
        for &tile_rank in tiled.tile_ranks.iter() {
            let (tile, rest) = sizes.split_at(tile_rank);
            tiles += &format!("({})", joined(tile));
            sizes = rest;
        }
        let prefix = if tiles.is_empty() { "" } else { ":T" };
        Ok(format!("{{{}{prefix}{tiles}}}", joined(&self.order(rank)?)))
    }
}

/// `PJRT_Layouts_MemoryLayout`
pub(super) struct Layout(pub String);

entries! {
    fn Layouts_MemoryLayout_Destroy(layout: Returned<Layout>) {
        layout.destroy()
    }

    fn Layouts_MemoryLayout_Serialize(layout: In<Layout>, serialized_bytes: Out<Serialized>) {
        serialized_bytes.set(Vec::from(layout.0.as_bytes()).into())
    }

    fn Layouts_PJRT_Client_GetDefaultLayout(_client: In<Client>, _type: BufferType, dims: List<i64>, layout: Out<Box<Layout>>) {
        layout.set(Box::new(Layout(row_major_layout(dims.len()))))
    }

    fn Layouts_PJRT_Buffer_MemoryLayout(buffer: In<Buffer>, layout: Out<Box<Layout>>) {
        layout.set(Box::new(Layout(buffer.description.layout.clone())))
    }

    fn Layouts_PJRT_Executable_GetOutputLayouts(
        executable: In<Compiled>,
        num_outputs: Out<usize>,
        layouts: Out<*const Box<Layout>>,
    ) {
        num_outputs.set(executable.results().layouts.len())?;
        layouts.set(executable.results().layouts.as_ptr())
    }

    fn Layouts_PJRT_Executable_GetParameterLayouts(
        executable: In<Compiled>,
        num_parameters: Out<usize>,
        layouts: Out<*const Box<Layout>>,
    ) {
        num_parameters.set(executable.parameters().layouts.len())?;
        layouts.set(executable.parameters().layouts.as_ptr())
    }
}
