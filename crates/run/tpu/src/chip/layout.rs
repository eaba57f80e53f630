//! How much of a chip's memory a tensor takes once it is padded to whole tiles.

use tandem_ir::{Attribute, Attributes, ElementType, Type, limits};

use super::{Chip, is_edge};

const LANES: u128 = 128;
const SUBLANES: u128 = 8;
const WORD_BITS: u32 = 32;
const WORD_BYTES: u128 = 4;

/// The two dimensions that a tensor is tiled on. The order of the others changes no size.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Layout {
    pub rows: usize,
    pub columns: usize,
}

impl Layout {
    /// Of the conversion that `to_core` leaves of `with_layout_constraint`.
    pub(crate) fn of_constraint(attributes: &Attributes) -> Option<Self> {
        let [Attribute::Dense(order)] = attributes.get("result_layouts")?.as_array()? else { return None };
        order.ty.count().filter(|rank| (2..=limits::RANK).contains(rank) && order.data.element().is_integer())?;
        let order = order.expanded();
        Some(Self { columns: order.integer(0).try_into().ok()?, rows: order.integer(1).try_into().ok()? })
    }

    /// Of an argument or a result.
    pub(crate) fn of_port(attributes: &Attributes) -> Option<Self> {
        Self::parse(attributes.get("mhlo.layout_mode")?.as_str()?)
    }

    /// XLA writes the minor dimension first, as in `{2,0,1:T(8,128)}`.
    fn parse(text: &str) -> Option<Self> {
        let mut order = text.strip_prefix('{')?.split([',', ':', '}']);
        Some(Self { columns: order.next()?.parse().ok()?, rows: order.next()?.parse().ok()? })
    }
}

/// Like [`Chip::padded_bytes`], for a tensor that may have a layout in XLA's notation.
pub fn laid_out_bytes(chip: &Chip, ty: &Type, layout: Option<&str>) -> Option<u64> {
    chip.padded_bytes_in(ty, layout.and_then(Layout::parse))
}

impl Chip {
    /// `None` unless the type is a tensor of a known size.
    pub fn padded_bytes(&self, ty: &Type) -> Option<u64> {
        self.padded_bytes_in(ty, None)
    }

    /// Without a layout that suits the type, it has the usual one.
    pub(crate) fn padded_bytes_in(&self, ty: &Type, layout: Option<Layout>) -> Option<u64> {
        let (element, dims, count) = (ty.element()?, ty.static_dims()?, ty.count()? as u128);
        if count == 0 || element == ElementType::String {
            return Some(0);
        } else if is_edge(self) {
            return Some(ty.bytes()? as u64);
        }
        let (arrays, packing) = arrays_and_packing(element);
        let suits = |it: &Layout| it.rows != it.columns && it.rows.max(it.columns) < dims.len();
        let elements = match layout.filter(suits).or_else(|| self.usual_layout(ty)) {
            Some(layout) => self.padded_count(dims, count, packing, layout),
            None => count.next_multiple_of(count.next_power_of_two().min(LANES * SUBLANES).max(LANES * packing)),
        };
        Some(u64::try_from(elements / packing * WORD_BYTES * arrays).unwrap_or(u64::MAX))
    }

    /// The one that pads least, and of those the nearest to row-major. A vector has none.
    pub(crate) fn usual_layout(&self, ty: &Type) -> Option<Layout> {
        let (dims, count) = (ty.static_dims()?, ty.count().filter(|&count| count > 0)? as u128);
        let (_, packing) = arrays_and_packing(ty.element()?);
        let minor_first = || (0..dims.len()).rev();
        let layouts = minor_first().flat_map(|columns| minor_first().map(move |rows| Layout { rows, columns }));
        layouts.filter(|it| it.rows != it.columns).min_by_key(|&it| self.padded_count(dims, count, packing, it))
    }

    fn padded_count(&self, dims: &[usize], count: u128, packing: u128, layout: Layout) -> u128 {
        let (rows, columns) = (dims[layout.rows] as u128, dims[layout.columns] as u128);
        let plane = rows.next_multiple_of(self.tile_height(rows, packing)) * columns.next_multiple_of(LANES);
        count / rows / columns * plane
    }

    fn tile_height(&self, rows: u128, packing: u128) -> u128 {
        let full = if self.generation >= 7.0 { SUBLANES * packing } else { SUBLANES.max(packing) };
        if rows < full { rows.next_power_of_two().min(SUBLANES).max(packing) } else { full }
    }
}

/// How many arrays of words hold a tensor, and how many elements share a word. A boolean takes a byte.
fn arrays_and_packing(element: ElementType) -> (u128, u128) {
    let bits = if element == ElementType::Bool { 8 } else { element.bits().next_power_of_two() };
    (u128::from(bits.div_ceil(WORD_BITS)), u128::from((WORD_BITS / bits).max(1)))
}
