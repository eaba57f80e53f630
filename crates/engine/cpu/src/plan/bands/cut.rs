//! What one band of a node is computed from. Band `i` of `n` is the `i`th of `n` equal stretches of its elements.

use tandem_kernels::product::{Matrices, Product};
use tandem_kernels::{Axis, Layout, Reach};

use crate::graph::{Graph, NodeId, Op, Special, Strided};

/// What each band reads of one argument.
pub struct Part {
    /// That of the first band.
    pub view: Strided,
    /// How far that moves for each band.
    pub moves: Layout,
}

/// A node as it is for one band.
pub struct Cut {
    pub op: Op,
    pub parts: Vec<Part>,
}

impl Part {
    /// Whether each band reads only the same band of its source.
    pub fn is_local(&self, graph: &Graph) -> bool {
        let (count, bands) = (graph.count(self.view.source), self.moves.count());
        let elements = Reach::strided(0, 1, &[&self.view.layout()]).elements;
        let offset = self.view.offset as i128;
        let is_inside = 0 <= offset + elements.start && offset + elements.end <= (count / bands) as i128;
        self.view.shift.is_none() && self.moves == Layout::strided(bands, (count / bands) as isize) && is_inside
    }
}

/// As the layout of so many equal stretches, and the layout within one.
fn divided(layout: &Layout, mut stretches: usize) -> Option<(Vec<Axis>, Layout)> {
    let (mut outer, mut inner) = (Vec::new(), Vec::new());
    for &axis in layout.axes() {
        let taken = stretches.min(axis.size);
        if !stretches.is_multiple_of(taken) || !axis.size.is_multiple_of(taken) {
            return None;
        }
        let size = axis.size / taken;
        outer.push(Axis { size: taken, stride: axis.stride * size as isize });
        inner.push(Axis { size, ..axis });
        stretches /= taken;
    }
    (stretches == 1).then(|| (outer, Layout::new(inner)))
}

/// A node that is no view is all of itself.
fn as_view(graph: &Graph, node: NodeId) -> Strided {
    let Op::View(window) = &graph[node].op else { return Strided::dense(node, &[graph.count(node)]) };
    let arguments = &graph[node].arguments;
    Strided {
        source: arguments[0],
        offset: window.offset,
        shift: arguments.get(1).copied(),
        axes: window.layout.axes().into(),
    }
}

fn elementwise(graph: &Graph, argument: NodeId, bands: usize) -> Option<Part> {
    let whole = as_view(graph, argument);
    let (moves, within) = divided(&whole.layout(), bands)?;
    Some(Part { view: whole.with_axes(within.axes().iter().copied()), moves: Layout::new(moves) })
}

/// A band is some whole matrices, or some rows of one.
fn product(graph: &Graph, whole: &Product, arguments: &[NodeId], bands: usize) -> Option<Cut> {
    let batch = whole.left.batch.count();
    let in_each_matrix = bands.div_ceil(batch);
    if whole.is_packed || !bands.is_multiple_of(in_each_matrix) {
        return None;
    }
    let side = |matrices: &Matrices, argument: NodeId, cuts_lines: bool| {
        let (mut moves, batch) = divided(&matrices.batch, bands / in_each_matrix)?;
        let (along_lines, lines) = match cuts_lines {
            true => divided(&matrices.lines, in_each_matrix)?,
            false => (vec![Axis { size: in_each_matrix, stride: 0 }], matrices.lines.clone()),
        };
        moves.extend(along_lines);
        let view = as_view(graph, argument).with_axes([&batch, &lines, &matrices.depth].map(Layout::axes).concat());
        Some((Matrices { batch, lines, ..matrices.clone() }, Part { view, moves: Layout::new(moves) }))
    };
    let (left, left_part) = side(&whole.left, arguments[0], true)?;
    let (right, right_part) = side(&whole.right, arguments[1], false)?;
    let op = Op::Special(Box::new(Special::MatMul(Product { left, right, ..*whole })));
    Some(Cut { op, parts: vec![left_part, right_part] })
}

/// `None` if its bands cannot be computed one by one.
pub fn cut(graph: &Graph, id: NodeId, bands: usize) -> Option<Cut> {
    let node = &graph[id];
    let is_divisible = match &node.op {
        Op::Apply(_) => node.ty.count > 0,
        Op::Reduce(reducer) => {
            (graph.count(node.arguments[0]) / (reducer.length * reducer.inner)).is_multiple_of(bands)
        }
        Op::Special(special) => {
            let Special::MatMul(whole) = &**special else { return None };
            return product(graph, whole, &node.arguments, bands);
        }
        _ => false,
    };
    if !is_divisible {
        return None;
    }
    let parts = node.arguments.iter().map(|&argument| elementwise(graph, argument, bands)).collect::<Option<_>>()?;
    Some(Cut { op: node.op.clone(), parts })
}
