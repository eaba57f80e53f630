//! Rearranging arrays without moving them, and writing into windows of them.

use tandem_ir::ElementType;
use tandem_kernels::elementwise::Primitive;
use tandem_kernels::{Axis, Layout, Transpose};

use super::{Arguments, Graph, NodeId, Op, Special, Ty, Window, bits_of};

/// A view with an axis for each dimension of some shape.
#[derive(Clone, Debug)]
pub struct Strided {
    pub source: NodeId,
    pub offset: isize,
    pub shift: Option<NodeId>,
    pub axes: Vec<Axis>,
}

impl Strided {
    /// The whole of an array of this shape.
    pub fn dense(source: NodeId, dims: &[usize]) -> Self {
        let axes = Layout::dense(dims.iter().product()).split(dims).expect("a dense array has any shape");
        Self { source, offset: 0, shift: None, axes }
    }

    pub fn with_axes(&self, axes: impl IntoIterator<Item = Axis>) -> Self {
        Self { axes: axes.into_iter().collect(), ..*self }
    }

    /// These dimensions, in this order.
    pub fn picked(&self, dimensions: impl IntoIterator<Item = usize>) -> Self {
        self.with_axes(dimensions.into_iter().map(|dimension| self.axes[dimension]))
    }

    pub fn sliced(mut self, dimension: usize, start: usize, size: usize, step: usize) -> Self {
        let stride = self.axes[dimension].stride;
        self.offset += start as isize * stride;
        self.axes[dimension] = Axis { size, stride: stride.wrapping_mul(step as isize) };
        self
    }

    pub fn reversed(mut self, dimension: usize) -> Self {
        let axis = &mut self.axes[dimension];
        self.offset += (axis.size as isize - 1) * axis.stride;
        axis.stride = -axis.stride;
        self
    }

    pub fn layout(&self) -> Layout {
        Layout::new(self.axes.iter().copied())
    }
}

impl Graph {
    /// The node in a shape. A view that cannot take that shape is copied.
    pub fn strided(&mut self, node: NodeId, dims: &[usize]) -> Strided {
        if let Op::View(window) = &self[node].op
            && let Some(axes) = window.layout.split(dims)
        {
            let arguments = &self[node].arguments;
            return Strided { source: arguments[0], offset: window.offset, shift: arguments.get(1).copied(), axes };
        }
        Strided::dense(self.whole(node), dims)
    }

    /// Folds a constant shift into the offset.
    fn window(&mut self, view: &Strided) -> (Window, Option<NodeId>) {
        let known = view.shift.and_then(|shift| self.known_bits(shift));
        let offset = view.offset + known.map_or(0, |bits| bits as i64 as isize);
        let shift = view.shift.filter(|_| known.is_none()).map(|shift| self.whole(shift));
        (Window { offset, layout: view.layout() }, shift)
    }

    pub fn view(&mut self, view: &Strided) -> NodeId {
        let source = view.source;
        let (window, shift) = self.window(view);
        let ty = Ty { element: self.element(source), count: window.layout.count() };
        if window.layout.is_dense() && ty.count == self.count(source) {
            return source;
        }
        if let (Op::Table(table), None, true) = (&self[source].op, shift, window.layout.is_uniform()) {
            let size = ty.element.size();
            let scalar = self.scalar(ty.element, bits_of(&table.bytes()[window.offset as usize * size..][..size]));
            return self.splat(scalar, ty.count);
        }
        let arguments: Arguments = [source].into_iter().chain(shift).collect();
        self.pure(Op::View(Box::new(window)), &arguments, ty)
    }

    /// One element, `count` times. An array of `count` elements stays as it is.
    pub fn splat(&mut self, node: NodeId, count: usize) -> NodeId {
        if self.count(node) == count {
            return node;
        }
        let view = self.strided(node, &[]).with_axes([Axis { size: count, stride: 0 }]);
        self.view(&view)
    }

    /// The one element that a node repeats.
    pub fn uniform(&mut self, node: NodeId) -> Option<NodeId> {
        match &self[node].op {
            Op::View(window) if window.layout.is_uniform() => {
                let view = self.strided(node, &[self.count(node)]).with_axes([]);
                Some(self.view(&view))
            }
            _ => (self.count(node) == 1).then_some(node),
        }
    }

    /// The node as an array of its own.
    pub fn whole(&mut self, node: NodeId) -> NodeId {
        let ty = self[node].ty;
        match &self[node].op {
            // The verifier follows the bounds of integers only through maps.
            Op::View(window) if !ty.element.is_integer() && Transpose::accepts(&window.layout, ty.element.size()) => {
                self.special(Special::Transpose(window.layout.clone()), &[node], ty.element, ty.count)
            }
            Op::View(_) => self.pure(Op::Apply(Primitive::Copy), &[node], ty),
            _ => node,
        }
    }

    /// The node with consecutive elements.
    pub fn consecutive(&mut self, node: NodeId) -> NodeId {
        match &self[node].op {
            Op::View(window) if window.layout.is_dense() => node,
            _ => self.whole(node),
        }
    }

    /// Adds an `i64` scalar to a view's offset.
    pub fn shifted(&mut self, view: Strided, by: NodeId) -> Strided {
        let shift = Some(view.shift.map_or(by, |shift| self.apply(Primitive::Add, &[shift, by])));
        Strided { shift, ..view }
    }

    /// `base`, or a new array of `count` elements, with `value` where `place` lies. The place's source does not matter.
    pub fn write(&mut self, base: Option<NodeId>, count: usize, place: &Strided, value: NodeId) -> NodeId {
        let (window, shift) = self.window(place);
        if window.layout.is_dense() && window.layout.count() == count {
            return value;
        }
        let arguments: Arguments = [value].into_iter().chain(base.map(|base| self.whole(base))).chain(shift).collect();
        self.pure(Op::Write(Box::new(window)), &arguments, Ty { element: self.element(value), count })
    }

    /// `background`, of shape `dims`, with `value` in a box that has a start, a size and a step in each dimension.
    pub fn overlay(&mut self, background: NodeId, dims: &[usize], value: NodeId, extents: &[[usize; 3]]) -> NodeId {
        let count = self.count(background);
        let mut place = Strided::dense(background, dims);
        let mut result = None;
        // A large box is not worth writing twice, so only the slabs around it are copied.
        if extents.iter().all(|&[_, _, step]| step == 1) && 2 * self.count(value) > count {
            let mut from = self.strided(background, dims);
            let mut to = place.clone();
            for (dimension, &[start, size, _]) in extents.iter().enumerate() {
                for (first, length) in [(0, start), (start + size, dims[dimension] - start - size)] {
                    if length > 0 {
                        let slab = self.view(&from.clone().sliced(dimension, first, length, 1));
                        result = Some(self.write(result, count, &to.clone().sliced(dimension, first, length, 1), slab));
                    }
                }
                from = from.sliced(dimension, start, size, 1);
                to = to.sliced(dimension, start, size, 1);
            }
        } else {
            result = Some(background);
        }
        for (dimension, &[start, size, step]) in extents.iter().enumerate() {
            place = place.sliced(dimension, start, size, step);
        }
        self.write(result, count, &place, value)
    }

    /// The index along one dimension, as an integer of 32 or 64 bits.
    pub fn iota(&mut self, element: ElementType, dims: &[usize], dimension: usize) -> NodeId {
        let source = match dims[dimension] {
            1 => self.scalar(element, 0),
            count => self.pure(Op::Index, &[], Ty { element, count }),
        };
        let axes = dims.iter().enumerate().map(|(at, &size)| Axis { size, stride: isize::from(at == dimension) });
        self.view(&Strided { source, offset: 0, shift: None, axes: axes.collect() })
    }
}
