//! Makes the kernel of a step, and finds places for what it writes.

use rustc_hash::FxHashMap;
use tandem_kernels::batched::Batched;
use tandem_kernels::map::{Formula, Map, Reduction, Source, Store, Term};
use tandem_kernels::product::{Lanewise, MatMul, MatVec, Pack};
use tandem_kernels::{ArgSort, CopyBytes, Kernel, Layout, Put, Scan, Take, Transpose};

use super::fuse::{Member, Step};
use super::{Planner, Scope};
use crate::graph::{NodeId, Op, Special};
use crate::program::{Call, CellId, Instruction, Operand, Work};

/// From these counts, generated code is likely to win back the time that making it takes.
const GENERATED: usize = 1 << 16;
const GENERATED_IN_LOOPS: usize = 512;

/// A formula in the making, with the node behind each of its operands.
#[derive(Default)]
struct Draft {
    formula: Formula,
    terms: FxHashMap<NodeId, usize>,
    loaded: Vec<NodeId>,
    written: Vec<NodeId>,
}

impl Planner {
    fn term(&self, draft: &mut Draft, node: NodeId) -> usize {
        *draft.terms.entry(node).or_insert_with(|| {
            let source = self.graph.known_bits(node).map(Source::Constant).unwrap_or_else(|| {
                draft.loaded.push(node);
                let layout = match &self.graph[node].op {
                    Op::View(window) => window.layout.clone(),
                    _ => Layout::dense(self.graph.count(node)),
                };
                Source::Load { operand: draft.loaded.len() - 1, layout }
            });
            draft.formula.terms.push(Term { element: self.graph.element(node), source });
            draft.formula.terms.len() - 1
        })
    }

    fn draft(&self, step: &Step) -> Draft {
        let mut draft = Draft::default();
        for &Member { node: id, is_needed } in step {
            let node = &self.graph[id];
            let operand = draft.written.len();
            let source = match &node.op {
                Op::Apply(op) => Source::Apply(*op, node.arguments.iter().map(|&x| self.term(&mut draft, x)).collect()),
                Op::Index => Source::Index,
                op => {
                    let term = self.term(&mut draft, node.arguments[0]);
                    draft.formula.count = self.graph.count(node.arguments[0]);
                    match op {
                        Op::Write(window) => {
                            draft.formula.stores.push(Store { term, operand, layout: window.layout.clone() })
                        }
                        Op::Reduce(reducer) => {
                            draft.formula.reduction = Some(Reduction { term, operand, reducer: **reducer })
                        }
                        _ => unreachable!("{op:?} is not part of a map"),
                    }
                    draft.written.push(id);
                    continue;
                }
            };
            let term = draft.formula.terms.len();
            draft.formula.terms.push(Term { element: node.ty.element, source });
            draft.formula.count = node.ty.count;
            draft.terms.insert(id, term);
            if is_needed {
                draft.formula.stores.push(Store { term, operand, layout: Layout::dense(node.ty.count) });
                draft.written.push(id);
            }
        }
        // What is written comes after what is loaded.
        draft.formula.stores.iter_mut().for_each(|store| store.operand += draft.loaded.len());
        draft.formula.reduction.iter_mut().for_each(|reduction| reduction.operand += draft.loaded.len());
        draft
    }

    pub(super) fn map(&mut self, step: &Step, scope: &mut Scope) {
        let Draft { formula, loaded, written, .. } = self.draft(step);
        let is_large = formula.count >= if self.depth > 0 { GENERATED_IN_LOOPS } else { GENERATED };
        let map = if is_large { Map::generated(&formula, self.graph.isa) } else { Map::new(&formula, self.graph.isa) };
        let mut operands: Vec<Operand> = loaded.iter().map(|&node| self.operand(node)).collect();
        let mut readers = FxHashMap::<CellId, usize>::default();
        operands.iter().for_each(|operand| *readers.entry(operand.cell).or_default() += 1);
        // An input in a buffer that ends here, and that is read only once, can be overwritten.
        let may_donate = |&at: &usize| {
            let cell = operands[at].cell;
            let is_base = || written.iter().any(|&output| self.graph.overwritten(output) == Some(loaded[at]));
            scope.ends(loaded[at]) && readers[&cell] == 1 && self.slot(cell).is_some() && !is_base()
        };
        let mut donors: Vec<usize> = (0..loaded.len()).filter(may_donate).collect();

        for &id in &written {
            let size = self.graph.element(id).size();
            let fits =
                |&at: &usize| self.graph.element(loaded[at]).size() == size && map.may_overwrite(at, operands.len());
            let donor = donors.iter().position(fits).filter(|_| matches!(self.graph[id].op, Op::Apply(_)));
            let donor = donor.map(|at| operands[donors.remove(at)].cell);
            let cell = self.output(id, &operands, donor, scope);
            operands.push(match &self.graph[id].op {
                Op::Write(window) => self.operand_in(cell, window.offset, self.graph[id].arguments.get(2).copied()),
                _ => self.operand_in(cell, 0, None),
            });
        }
        let is_native = crate::native::accepts(&formula);
        self.call(Box::new(map), operands, Work::Map { formula, is_native });
    }

    /// The cell for a node's value, ready to be written.
    fn output(&mut self, id: NodeId, inputs: &[Operand], donor: Option<CellId>, scope: &mut Scope) -> CellId {
        let ty = self.graph[id].ty;
        let base = self.graph.overwritten(id).map(|base| (base, self.cell(base)));
        let cell = match base {
            Some((base, cell)) if inputs.iter().all(|input| input.cell != cell) && scope.take_if_ending(base) => cell,
            _ => {
                let cell = self.new_cell(ty);
                base.into_iter().for_each(|(_, source)| self.assign(source, cell, false));
                cell
            }
        };
        if let Some(slot) = self.slot(cell) {
            let class = self.class(ty);
            let donor = donor.and_then(|donor| self.slot(donor));
            self.emit(if base.is_some() {
                Instruction::Own { slot, class }
            } else {
                Instruction::Acquire { slot, class, donor }
            });
        }
        self.define(id, cell, scope);
        cell
    }

    fn call(&mut self, kernel: Box<dyn Kernel>, operands: Vec<Operand>, work: Work) {
        let nanoseconds = kernel.nanoseconds().min(u32::MAX as usize);
        self.emit(Instruction::Run(Box::new(Call { kernel, operands, nanoseconds, work })));
    }

    pub(super) fn special(&mut self, id: NodeId, special: Special, scope: &mut Scope) {
        let arguments = self.graph[id].arguments.clone();
        let ty = self.graph[id].ty;
        let isa = self.graph.isa;
        let size = ty.element.size();
        let count = |at: usize| self.graph.count(arguments[at]);
        let kernel: Box<dyn Kernel> = match special.clone() {
            Special::Reinterpret => Box::new(CopyBytes(ty.bytes())),
            Special::Take(window) => Box::new(Take { size, offsets: count(1), window }),
            Special::Put(window, op) => {
                let combine = op.and_then(|op| op.function(ty.element, ty.element, isa));
                let fold = op.and_then(|op| tandem_kernels::elementwise::fold(op, ty.element, isa));
                Box::new(Put { size, offsets: count(0), window, combine, fold })
            }
            Special::Scan(op, dims) => Box::new(Scan::new(op, ty.element, dims, isa).expect("the importer checked")),
            Special::ArgSort { rows } => {
                let key_sizes = arguments.iter().map(|&key| self.graph.element(key).size()).collect();
                Box::new(ArgSort { key_sizes, rows, length: count(0) / rows, keep: ty.count / rows })
            }
            Special::Pack(matrices, arithmetic) => Box::new(Pack::new(matrices, arithmetic, isa)),
            Special::MatMul(product) => Box::new(MatMul::new(product, isa)),
            Special::MatVec(matrices) => Box::new(MatVec::new(matrices, ty.element, isa)),
            Special::Lanewise(matrices) => Box::new(Lanewise::new(matrices, ty.element, isa)),
            Special::Transpose(layout) => Box::new(Transpose::new(layout, size, isa)),
            Special::Batched(batch) => Box::new(Batched::new(batch, size, isa)),
            Special::Fourier(pass) => pass.kernel(isa),
        };
        let read = &arguments[..arguments.len() - usize::from(self.graph.overwritten(id).is_some())];
        let mut operands: Vec<_> = read.iter().map(|&argument| self.operand(argument)).collect();
        let cell = self.output(id, &operands, None, scope);
        operands.push(self.operand_in(cell, 0, None));
        self.call(kernel, operands, Work::Special(special));
    }
}
