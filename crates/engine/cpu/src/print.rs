//! The graph and the program as text, for the verifier's messages and for whoever works on the compiler.
//!
//! `f32[12]` is an array of 12 elements, and `{3x4, 4x-1}` a layout: the size and the stride of each axis.

use std::fmt::{self, Display, Formatter};

use tandem_ir::Module;
use tandem_kernels::Layout;
use tandem_kernels::map::{Formula, Reducer, Source};

use crate::graph::{BlockId, Graph, NodeId, Op, Ty, Window};
use crate::program::{Cell, CellId, Exchange, Instruction, Operand, Place, Port, Program, Work};

/// How many instructions an excerpt shows before the one that it is about.
const CONTEXT: usize = 3;

fn list<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

fn layout(layout: &Layout) -> String {
    format!("{{{}}}", list(layout.axes().iter().map(|axis| format!("{}x{}", axis.size, axis.stride))))
}

fn reducer(&Reducer { op, start, length, inner, chunk }: &Reducer) -> String {
    format!("{op:?} from {start:#x} over {length} by {inner} in parts of {chunk}")
}

impl Display for Ty {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        if *self == Self::BOXED { f.write_str("boxed") } else { write!(f, "{}[{}]", self.element, self.count) }
    }
}

impl Display for Window {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write!(f, "{} at {}", layout(&self.layout), self.offset)
    }
}

impl Display for Op {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            Op::Parameter => write!(f, "parameter"),
            Op::Result => write!(f, "result"),
            Op::Scalar(bits) => write!(f, "scalar {bits:#x}"),
            Op::Table(_) => write!(f, "table"),
            Op::View(window) => write!(f, "view {window}"),
            Op::Index => write!(f, "index"),
            Op::Apply(primitive) => write!(f, "{primitive:?}"),
            Op::Reduce(own) => write!(f, "reduce {}", reducer(own)),
            Op::Write(window) => write!(f, "write {window}"),
            Op::Special(special) => write!(f, "{special:?}"),
            Op::Loop { .. } => write!(f, "loop"),
            Op::Branch(_) => write!(f, "branch"),
            Op::Evaluate(op) => write!(f, "evaluate {op}"),
            Op::Request(op) => write!(f, "request {op}"),
            Op::Retype(_, shape) => write!(f, "retype {shape:?}"),
            Op::Tick(picoseconds) => write!(f, "tick {picoseconds}"),
        }
    }
}

/// A scalar stands where it is read, since no block lists it.
fn argument(graph: &Graph, id: NodeId) -> String {
    match graph.nodes.get(id).map(|node| (&node.op, node.ty)) {
        Some((Op::Scalar(bits), ty)) => format!("{} {bits:#x}", ty.element),
        Some((Op::Table(_), ty)) => format!("table {id}: {ty}"),
        _ => id.to_string(),
    }
}

fn typed(graph: &Graph, nodes: impl IntoIterator<Item = NodeId>) -> String {
    list(nodes.into_iter().map(|node| format!("{node}: {}", graph[node].ty)))
}

fn node(graph: &Graph, id: NodeId) -> String {
    let results: Vec<_> = graph.results(id).collect();
    let has_results = !results.is_empty() && graph[id].op != Op::Result;
    let defined = typed(graph, if has_results { results } else { vec![id] });
    format!("{defined} = {} ({})", graph[id].op, list(graph[id].arguments.iter().map(|&x| argument(graph, x))))
}

pub fn node_with_arguments(graph: &Graph, id: NodeId) -> String {
    let arguments = graph[id].arguments.iter().copied().filter(|&argument| graph.nodes.is_valid(argument));
    let lines = arguments.map(|argument| format!("\n      {}", node(graph, argument)));
    format!("in the graph:{}\n    > {}", lines.collect::<String>(), node(graph, id))
}

fn write_block(f: &mut Formatter, graph: &Graph, id: BlockId) -> fmt::Result {
    let block = &graph.blocks[id];
    let indent = "    ".repeat(block.depth);
    writeln!(f, "{indent}{id}({}):", typed(graph, block.parameters.iter().copied()))?;
    for &own in &block.nodes {
        writeln!(f, "{indent}  {}", node(graph, own))?;
        graph.inner_blocks(own).into_iter().try_for_each(|inner| write_block(f, graph, inner))?;
    }
    writeln!(f, "{indent}  return ({})", list(block.results.iter().map(|&result| argument(graph, result))))
}

impl Display for Graph {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write_block(f, self, BlockId::ENTRY)
    }
}

impl Display for Cell {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self.place {
            Place::Arena(at) => write!(f, "{} at byte {at}", self.ty)?,
            Place::Slot(slot) => write!(f, "{} in {slot}", self.ty)?,
        }
        match self.life.end {
            _ if self.is_constant => write!(f, ", constant"),
            usize::MAX => write!(f, ", from {}", self.life.start),
            _ => write!(f, ", during {:?}", self.life),
        }
    }
}

impl Display for Operand {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write!(f, "{}", self.cell)?;
        if self.offset != 0 {
            write!(f, " + {} bytes", self.offset)?;
        }
        self.shift.iter().try_for_each(|shift| write!(f, " + {} elements", shift.cell))
    }
}

impl Display for Port {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write!(f, "{}{} as {:?}", if self.is_last { "last " } else { "" }, self.cell, self.shape)
    }
}

/// A line for each term and each output. `#0` is the call's first operand.
fn formula(formula: &Formula) -> String {
    let mut lines = Vec::new();
    for (index, term) in formula.terms.iter().enumerate() {
        let source = match &term.source {
            Source::Load { operand, layout: own } => format!("load #{operand} {}", layout(own)),
            Source::Constant(bits) => format!("{bits:#x}"),
            Source::Index => "index".into(),
            Source::Apply(op, terms) => format!("{op:?} ({})", list(terms.iter().map(|term| format!("t{term}")))),
        };
        lines.push(format!("t{index}: {} = {source}", term.element));
    }
    for store in &formula.stores {
        lines.push(format!("store t{} to #{} {}", store.term, store.operand, layout(&store.layout)));
    }
    if let Some(total) = &formula.reduction {
        lines.push(format!("reduce t{} to #{} by {}", total.term, total.operand, reducer(&total.reducer)));
    }
    lines.iter().map(|line| format!("\n              {line}")).collect()
}

fn exchange(verb: &str, exchange: &Exchange, module: &Module) -> String {
    let name = module[exchange.op].kind.name();
    format!("{verb} {name} ({}) -> ({})", list(&exchange.inputs), list(&exchange.outputs))
}

fn instruction(program: &Program, position: usize) -> String {
    let cell = |slot| program.slots[slot];
    match program.code[position] {
        Instruction::Run(ref call) => match &call.work {
            Work::Map { formula: own, .. } => format!("map {} ({}){}", own.count, list(&call.operands), formula(own)),
            Work::Special(special) => format!("{special:?} ({})", list(&call.operands)),
        },
        Instruction::Acquire { slot, donor: None, .. } => format!("acquire {}", cell(slot)),
        Instruction::Acquire { slot, donor: Some(donor), .. } => format!("acquire {} from {}", cell(slot), cell(donor)),
        Instruction::Own { slot, .. } => format!("own {}", cell(slot)),
        Instruction::Release { slot, .. } => format!("release {}", cell(slot)),
        Instruction::Share { from, to } => format!("share {} with {}", cell(from), cell(to)),
        Instruction::Move { from, to } => format!("move {} to {}", cell(from), cell(to)),
        Instruction::Copy { cells: [from, to], .. } => format!("copy {from} to {to}"),
        Instruction::Jump(target) => format!("jump to {target}"),
        Instruction::JumpUnless { cell, target, .. } => format!("jump to {target} unless {cell}"),
        Instruction::Switch { cell, ref targets, .. } => format!("jump by {cell} to {}", list(targets)),
        Instruction::Enter { depth } => format!("enter a loop at depth {depth}"),
        Instruction::Repeat(id) => format!("repeat from {}", program.loops[id].code.start),
        Instruction::Tick(picoseconds) => format!("tick {picoseconds}"),
        Instruction::Evaluate(ref own) => exchange("evaluate", own, &program.module),
        Instruction::Request(ref own) => exchange("request", own, &program.module),
        Instruction::Retype(ref own) => exchange("retype for", own, &program.module),
        Instruction::Return(ref ports) => format!("return ({})", list(ports)),
    }
}

/// The instructions up to one, and the cells of that one if it runs a kernel.
pub fn excerpt(program: &Program, position: usize) -> String {
    let mut text = String::from("in the program:");
    for at in position.saturating_sub(CONTEXT)..program.code.len().min(position + 1) {
        let mark = if at == position { '>' } else { ' ' };
        text += &format!("\n    {mark} {at:4}  {}", instruction(program, at));
    }
    if let Some(Instruction::Run(call)) = program.code.get(position) {
        let describe = |id: CellId| format!("\n      {id}: {}", program.cells[id]);
        text.extend(call.operands.iter().map(|operand| describe(operand.cell)));
    }
    text
}

impl Display for Program {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        writeln!(f, "cells, with an arena of {} bytes:", self.arena_bytes)?;
        self.cells.iter().try_for_each(|(id, cell)| writeln!(f, "  {id}: {cell}"))?;
        writeln!(f, "program({}):", list(&self.parameters))?;
        (0..self.code.len()).try_for_each(|at| writeln!(f, "      {at:4}  {}", instruction(self, at)))
    }
}
