//! Cuts a convolution into pieces in which every tap falls on an element of the input, and none on padding or a hole.
//!
//! Along one dimension, tap `t` of position `p` reads place `p * stride + t * tap_dilation - padding` of the dilated
//! input. For one tap, the positions that read an element are evenly spaced, and so are the taps for one position. So
//! there is a piece for each tap or for each position, whichever are fewer.

/// The most pieces, and the greatest dilation of the input, that are worth a search and the kernels.
const MOST: usize = 4096;

/// One spatial dimension of a convolution. No size is 0.
pub(super) struct Dimension {
    pub inputs: usize,
    pub taps: usize,
    pub positions: usize,
    /// Before the input.
    pub padding: i64,
    pub input_dilation: usize,
    pub tap_dilation: usize,
    pub stride: usize,
}

/// Evenly spaced indices. A single one has a step of 0.
#[derive(Clone, Copy)]
pub(super) struct Indices {
    pub first: usize,
    pub count: usize,
    pub step: usize,
}

/// Along one dimension: each of these taps of each of these positions reads an element.
#[derive(Clone, Copy)]
pub(super) struct Piece {
    pub positions: Indices,
    pub taps: Indices,
    pub first_input: usize,
    /// How far the input moves from one of these positions to the next, and from one of these taps to the next.
    pub inputs_per_position: usize,
    pub inputs_per_tap: usize,
}

impl Indices {
    fn one(first: usize) -> Self {
        Self { first, count: 1, step: 0 }
    }

    fn below(count: usize) -> Self {
        Self { first: 0, count, step: usize::from(count > 1) }
    }
}

impl Dimension {
    /// Wide, so that no attribute overflows it.
    fn place(&self, position: usize, tap: usize) -> i128 {
        position as i128 * self.stride as i128 + tap as i128 * self.tap_dilation as i128 - i128::from(self.padding)
    }

    fn last_place(&self) -> i128 {
        self.place(self.positions - 1, self.taps - 1)
    }

    /// How many places the windows span.
    pub fn padded_extent(&self) -> usize {
        usize::try_from(self.last_place() - self.place(0, 0) + 1).unwrap_or(usize::MAX)
    }

    /// Those `i` below `count` for which place `start + i * distance` is an element, if there are any.
    fn hits(&self, start: i128, distance: usize, count: usize) -> Option<Indices> {
        let distance = distance as i128;
        let dilation = self.input_dilation as i128;
        let last_element = (self.inputs as i128 - 1) * dilation;
        let lowest = (distance - 1 - start).div_euclid(distance).max(0);
        let highest = (last_element - start).div_euclid(distance).min(count as i128 - 1);
        // The pattern of holes repeats within the dilation.
        let mut hits =
            (lowest..=highest).take(2 * self.input_dilation).filter(|i| (start + i * distance) % dilation == 0);
        let first = hits.next()?;
        let Some(second) = hits.next() else { return Some(Indices::one(first as usize)) };
        let step = second - first;
        Some(Indices { first: first as usize, count: ((highest - first) / step + 1) as usize, step: step as usize })
    }

    fn piece(&self, positions: Indices, taps: Indices) -> Piece {
        let inputs = |places: i128| (places / self.input_dilation as i128) as usize;
        Piece {
            positions,
            taps,
            first_input: inputs(self.place(positions.first, taps.first)),
            inputs_per_position: inputs(positions.step as i128 * self.stride as i128),
            inputs_per_tap: inputs(taps.step as i128 * self.tap_dilation as i128),
        }
    }

    fn pieces(&self) -> Option<Vec<Piece>> {
        if self.input_dilation == 1 && self.padding <= 0 && self.last_place() < self.inputs as i128 {
            return Some(vec![self.piece(Indices::below(self.positions), Indices::below(self.taps))]);
        }
        if self.taps.min(self.positions) > MOST || self.input_dilation > MOST {
            return None;
        }
        let of_tap = |tap| {
            let positions = self.hits(self.place(0, tap), self.stride, self.positions)?;
            Some(self.piece(positions, Indices::one(tap)))
        };
        let of_position = |position| {
            let taps = self.hits(self.place(position, 0), self.tap_dilation, self.taps)?;
            Some(self.piece(Indices::one(position), taps))
        };
        Some(if self.taps <= self.positions {
            (0..self.taps).filter_map(of_tap).collect()
        } else {
            (0..self.positions).filter_map(of_position).collect()
        })
    }
}

/// Every choice of one piece along each dimension. None if there are too many.
pub(super) fn pieces(dimensions: &[Dimension]) -> Option<Vec<Vec<Piece>>> {
    let mut choices = vec![Vec::new()];
    for dimension in dimensions {
        let own = dimension.pieces()?;
        if choices.len() * own.len() > MOST {
            return None;
        }
        choices =
            choices.iter().flat_map(|choice| own.iter().map(move |&piece| [&choice[..], &[piece]].concat())).collect();
    }
    Some(choices)
}
