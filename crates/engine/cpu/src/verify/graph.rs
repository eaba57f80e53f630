//! Whether a pruned graph is well formed. What depends on data or on a kernel is checked in the program.

use cranelift_entity::SecondaryMap;
use tandem_ir::{Diagnostic, ElementType, Result};
use tandem_kernels::Reach;

use super::{Check, ensure};
use crate::graph::{BlockId, Graph, NodeId, Op, Ty, Window};
use crate::print;

struct Verifier<'g> {
    graph: &'g Graph,
    live: &'g SecondaryMap<NodeId, bool>,
    /// Whether the current node may read each other one. Constants are left out.
    visible: SecondaryMap<NodeId, bool>,
    current: Option<NodeId>,
}

pub fn verify_graph(graph: &Graph, live: &SecondaryMap<NodeId, bool>) -> Result<()> {
    let visible = SecondaryMap::with_capacity(graph.nodes.len());
    let mut verifier = Verifier { graph, live, visible, current: None };
    verifier.block(BlockId::ENTRY, &graph.blocks[BlockId::ENTRY].parameters).map_err(|fault| {
        let error = Diagnostic::internal(format!("the compiler imported the program wrongly: {fault}"));
        verifier.current.into_iter().fold(error, |error, node| error.note(print::node_with_arguments(graph, node)))
    })
}

impl Verifier<'_> {
    fn require_visible(&self, node: NodeId) -> Check {
        let is_constant =
            self.graph.nodes.get(node).is_some_and(|node| matches!(node.op, Op::Scalar(_) | Op::Table(_)));
        ensure!(is_constant || self.visible[node], "{node} is read where it does not exist");
        Ok(())
    }

    fn set_visible(&mut self, node: NodeId, is_visible: bool) {
        self.visible[node] = is_visible;
        self.graph.results(node).for_each(|result| self.visible[result] = is_visible);
    }

    fn block(&mut self, id: BlockId, parameters: &[NodeId]) -> Check {
        let block = &self.graph.blocks[id];
        let owner = self.current;
        parameters.iter().for_each(|&parameter| self.visible[parameter] = true);
        for &node in &block.nodes {
            self.current = Some(node);
            self.node(node)?;
            self.set_visible(node, true);
        }
        self.current = owner;
        for &result in &block.results {
            self.require_visible(result)?;
            ensure!(!matches!(self.graph[result].op, Op::View(_)), "{id} returns the view {result}");
        }
        block.nodes.iter().chain(parameters).for_each(|&node| self.set_visible(node, false));
        Ok(())
    }

    fn live_among(&self, nodes: impl IntoIterator<Item = NodeId>) -> Vec<NodeId> {
        nodes.into_iter().filter(|&node| self.live[node]).collect()
    }

    fn have_same_types(&self, a: &[NodeId], b: &[NodeId]) -> bool {
        let ty = |&node: &NodeId| self.graph[node].ty;
        a.iter().map(ty).eq(b.iter().map(ty))
    }

    fn is_scalar(&self, nodes: &[NodeId], element: ElementType) -> bool {
        matches!(*nodes, [node] if self.graph[node].ty == Ty { element, count: 1 })
    }

    fn node(&mut self, id: NodeId) -> Check {
        let graph = self.graph;
        let ty = graph[id].ty;
        let arguments = &graph[id].arguments[..];
        arguments.iter().try_for_each(|&argument| self.require_visible(argument))?;
        match &graph[id].op {
            Op::Parameter | Op::Result | Op::Scalar(_) | Op::Table(_) => return Err(format!("a block lists {id}")),
            Op::View(window) => {
                let [source, shift @ ..] = arguments else { return Err(format!("the view {id} has no source")) };
                ensure!(!matches!(graph[*source].op, Op::View(_)), "{id} is a view of a view");
                ensure!(graph.element(*source) == ty.element, "{id} is a view of another element type");
                self.window(window, ty.count, graph[*source].ty, shift)?;
            }
            Op::Write(window) => {
                let [value, rest @ ..] = arguments else { return Err(format!("{id} writes nothing")) };
                let has_its_base = rest.first().is_none_or(|&base| graph[base].ty == ty);
                ensure!(
                    has_its_base && graph.element(*value) == ty.element,
                    "{id} writes into an array of another type"
                );
                self.window(window, graph.count(*value), ty, rest.get(1..).unwrap_or_default())?;
            }
            Op::Apply(_) => {
                let are_alike = arguments.iter().all(|&argument| graph.count(argument) == ty.count);
                ensure!(are_alike && !arguments.is_empty(), "{id} needs operands of {} elements", ty.count);
            }
            Op::Reduce(reducer) => {
                let fits = |input| graph.count(input) * reducer.parts() == ty.count * reducer.length;
                ensure!(
                    matches!(*arguments, [input] if fits(input)),
                    "{id} is not as long as the totals of its operand"
                );
            }
            &Op::Loop { condition, body } => {
                let state = self.live_among(graph.blocks[condition].parameters.iter().copied());
                self.block(condition, &state)?;
                self.block(body, &state)?;
                let is_kept =
                    [arguments, &graph.blocks[body].results].iter().all(|own| self.have_same_types(own, &state));
                ensure!(is_kept, "the state of {id} changes its types");
                ensure!(self.is_scalar(&graph.blocks[condition].results, ElementType::Bool), "{id} has no predicate");
            }
            Op::Branch(blocks) => {
                let is_if = self.is_scalar(arguments, ElementType::Bool) && blocks.len() == 2;
                ensure!(is_if || self.is_scalar(arguments, ElementType::I32), "{id} has no predicate or index");
                let results = self.live_among(graph.results(id));
                for &block in blocks {
                    self.block(block, &[])?;
                    ensure!(
                        self.have_same_types(&graph.blocks[block].results, &results),
                        "{block} returns other types"
                    );
                }
            }
            Op::Index | Op::Special(_) | Op::Evaluate(_) | Op::Request(_) | Op::Retype(..) | Op::Tick(_) => {}
        }
        Ok(())
    }

    /// A window with a shift only has to fit somewhere in the array.
    fn window(&self, window: &Window, count: usize, array: Ty, shift: &[NodeId]) -> Check {
        ensure!(array != Ty::BOXED, "a window looks into a boxed tensor");
        ensure!(window.layout.count() == count, "a window of {} elements stands for {count}", window.layout.count());
        ensure!(shift.is_empty() || self.is_scalar(shift, ElementType::I64), "a window's shift is not one i64");
        let elements = Reach::strided(0, array.element.size(), &[&window.layout]).elements;
        let offset = if shift.is_empty() { window.offset as i128 } else { -elements.start };
        let start = elements.start + offset;
        let end = elements.end + offset;
        let fits = elements.is_empty() || (0 <= start && end <= array.count as i128);
        ensure!(fits, "a window reaches elements {start}..{end} of an array of {}", array.count);
        Ok(())
    }
}
