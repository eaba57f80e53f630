//! Bugs that the importer or the planner could have, planted in what they made. None of these programs is ever run.

use std::sync::Arc;

use tandem_ir::{ErrorKind, Module, Source};
use tandem_kernels::elementwise::Primitive;
use tandem_kernels::map::{Formula, Map, Source as Value};
use tandem_kernels::{Isa, Layout};

use super::{verify, verify_graph};
use crate::graph::{Graph, NodeId, Op, Special};
use crate::program::{Call, CellId, Instruction, Place, Program, Work};
use crate::{Options, import, plan};

/// Has each kind of kernel, a loop, a branch, an update in place, and cells of both sizes.
const PROGRAM: &str = r#"
func.func @main(%a: tensor<40x40xf32>, %n: tensor<i32>, %at: tensor<5x1xi32>, %v: tensor<40xf32>) -> (tensor<40x40xf32>, tensor<40xf32>) {
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %one = stablehlo.constant dense<1> : tensor<i32>
  %nought = stablehlo.constant dense<0.0> : tensor<f32>
  %bias = stablehlo.negate %v : tensor<40xf32>
  %last:3 = stablehlo.while(%i = %zero, %x = %a, %y = %v) : tensor<i32>, tensor<40x40xf32>, tensor<40xf32> cond {
    %more = stablehlo.compare LT, %i, %n : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %row = stablehlo.dynamic_slice %a, %i, %zero, sizes = [1, 40] : (tensor<40x40xf32>, tensor<i32>, tensor<i32>) -> tensor<1x40xf32>
    %updated = stablehlo.dynamic_update_slice %x, %row, %i, %zero : (tensor<40x40xf32>, tensor<1x40xf32>, tensor<i32>, tensor<i32>) -> tensor<40x40xf32>
    %product = stablehlo.dot_general %updated, %a, contracting_dims = [1] x [0] : (tensor<40x40xf32>, tensor<40x40xf32>) -> tensor<40x40xf32>
    %squashed = stablehlo.tanh %product : tensor<40x40xf32>
    %image = stablehlo.dot_general %squashed, %y, contracting_dims = [1] x [0] : (tensor<40x40xf32>, tensor<40xf32>) -> tensor<40xf32>
    %moved = stablehlo.add %image, %bias : tensor<40xf32>
    %next = "stablehlo.case"(%i) ({
      stablehlo.return %moved : tensor<40xf32>
    }, {
      %sums = stablehlo.reduce(%squashed init: %nought) applies stablehlo.add across dimensions = [0] : (tensor<40x40xf32>, tensor<f32>) -> tensor<40xf32>
      stablehlo.return %sums : tensor<40xf32>
    }) : (tensor<i32>) -> tensor<40xf32>
    %j = stablehlo.add %i, %one : tensor<i32>
    stablehlo.return %j, %squashed, %next : tensor<i32>, tensor<40x40xf32>, tensor<40xf32>
  }
  %rows = "stablehlo.gather"(%a, %at) <{dimension_numbers = #stablehlo.gather<offset_dims = [1], collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1>, slice_sizes = array<i64: 1, 40>}> : (tensor<40x40xf32>, tensor<5x1xi32>) -> tensor<5x40xf32>
  %scattered = "stablehlo.scatter"(%last#1, %at, %rows) <{scatter_dimension_numbers = #stablehlo.scatter<update_window_dims = [1], inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}> ({
  ^bb0(%old: tensor<f32>, %new: tensor<f32>):
    stablehlo.return %new : tensor<f32>
  }) : (tensor<40x40xf32>, tensor<5x1xi32>, tensor<5x40xf32>) -> tensor<40x40xf32>
  %sorted = "stablehlo.sort"(%last#2) <{dimension = 0 : i64}> ({
  ^bb0(%p: tensor<f32>, %q: tensor<f32>):
    %less = stablehlo.compare LT, %p, %q : (tensor<f32>, tensor<f32>) -> tensor<i1>
    stablehlo.return %less : tensor<i1>
  }) : (tensor<40xf32>) -> tensor<40xf32>
  %totals = "stablehlo.reduce_window"(%sorted, %nought) <{window_dimensions = array<i64: 40>, padding = dense<[[39, 0]]> : tensor<1x2xi64>}> ({
  ^bb0(%p: tensor<f32>, %q: tensor<f32>):
    %sum = stablehlo.add %p, %q : tensor<f32>
    stablehlo.return %sum : tensor<f32>
  }) : (tensor<40xf32>, tensor<f32>) -> tensor<40xf32>
  return %scattered, %totals : tensor<40x40xf32>, tensor<40xf32>
}"#;

fn module() -> Arc<Module> {
    Arc::new(tandem_syntax::parse(Source::new("planted.mlir", PROGRAM)).unwrap())
}

fn program() -> Program {
    let module = module();
    let body = module.entry().unwrap().body;
    crate::planned(module, body, &Options::default(), |_| {}).unwrap()
}

#[track_caller]
fn assert_refused(expected: &str, plant: impl FnOnce(&mut Program)) {
    let mut program = program();
    plant(&mut program);
    let error = verify(program).err().expect("the bug went unnoticed");
    assert!(error.kind == ErrorKind::Internal && error.message.contains(expected), "{error}");
}

fn calls(program: &mut Program) -> impl Iterator<Item = &mut Call> {
    program.code.iter_mut().filter_map(|instruction| match instruction {
        Instruction::Run(call) => Some(&mut **call),
        _ => None,
    })
}

fn first(program: &mut Program, test: fn(&Instruction) -> bool) -> &mut Instruction {
    program.code.iter_mut().find(|instruction| test(instruction)).unwrap()
}

/// Edits the first formula for which `edit` says that it did, and makes its kernel anew.
fn edit_formula(program: &mut Program, edit: impl Fn(&mut Formula) -> bool) {
    for call in calls(program) {
        if let Work::Map { formula, .. } = &mut call.work
            && edit(formula)
        {
            call.kernel = Box::new(Map::new(formula, Isa::default()));
            return;
        }
    }
    panic!("no formula has what the test edits");
}

#[test]
fn what_the_planner_makes_passes() {
    verify(program()).unwrap();
}

#[test]
fn no_operand_of_any_kernel_can_start_outside_its_cell() {
    let operands = calls(&mut program()).map(|call| call.operands.len()).sum();
    assert!(operands > 30);
    for at in 0..operands {
        // Every operand here reaches both ends of its cell, so one element either way is too far.
        let step = if at % 2 == 0 { 1 } else { -1 };
        assert_refused("it can ", |program| {
            let cells = program.cells.clone();
            let operand = calls(program).flat_map(|call| &mut call.operands).nth(at).unwrap();
            operand.offset += step * cells[operand.cell].ty.element.size() as isize;
        });
    }
}

#[test]
fn a_stride_that_is_too_long_is_refused() {
    assert_refused("it can read bytes 0..316 of", |program| {
        edit_formula(program, |formula| {
            let Value::Load { layout, .. } = &mut formula.terms[0].source else { return false };
            let is_vector = *layout == Layout::dense(40);
            if is_vector {
                *layout = Layout::strided(40, 2);
            }
            is_vector
        });
    });
}

#[test]
fn each_clamp_is_needed_and_tight() {
    // The limits of the dynamic slice and update, and of the gather; then that of the scatter.
    for (count, element) in [(1, "i32"), (5, "i32"), (5, "ui64")] {
        assert_refused("it can ", |program| {
            edit_formula(program, |formula| {
                let is_limit = |term: &&mut tandem_kernels::map::Term| {
                    matches!(term.source, Value::Constant(39)) && term.element.name() == element
                };
                let limit = formula.terms.iter_mut().find(is_limit).filter(|_| formula.count == count);
                limit.map(|term| term.source = Value::Constant(40)).is_some()
            });
        });
    }
    assert_refused("it can read bytes -", |program| {
        edit_formula(program, |formula| {
            let raises = formula.terms.iter_mut().find_map(|term| match &mut term.source {
                Value::Apply(op @ Primitive::Maximum, _) => Some(op),
                _ => None,
            });
            raises.map(|op| *op = Primitive::Add).is_some()
        });
    });
}

#[test]
fn a_kernel_without_one_of_its_operands_is_refused() {
    assert_refused("the kernel takes 3 operands, and gets 2", |program| {
        let gather = calls(program).find(|call| matches!(call.work, Work::Special(Special::Take(_)))).unwrap();
        gather.operands.remove(0);
    });
}

#[test]
fn a_kernel_that_reads_its_own_output_is_refused() {
    assert_refused("is written, and is another operand too", |program| {
        let scan = calls(program).find(|call| matches!(call.work, Work::Special(Special::Scan(..)))).unwrap();
        scan.operands[1] = scan.operands[0].clone();
    });
}

#[test]
fn a_formula_for_native_code_must_be_its_kernels() {
    assert_refused("not made from this formula", |program| {
        let Work::Map { formula, .. } = &mut calls(program).next().unwrap().work else { panic!("a map comes first") };
        formula.stores[0].layout = Layout::strided(formula.count, 3);
    });
}

#[test]
fn mistakes_with_buffers_are_refused() {
    let is_acquire: fn(&Instruction) -> bool = |instruction| matches!(instruction, Instruction::Acquire { .. });
    let is_own: fn(&Instruction) -> bool = |instruction| matches!(instruction, Instruction::Own { .. });
    let is_release: fn(&Instruction) -> bool = |instruction| matches!(instruction, Instruction::Release { .. });
    assert_refused("while others may hold its buffer", |program| *first(program, is_acquire) = Instruction::Tick(0));
    assert_refused("while others may hold its buffer", |program| *first(program, is_own) = Instruction::Tick(0));
    assert_refused("gets a buffer while it holds another", |program| {
        *first(program, is_release) = Instruction::Tick(0)
    });
    assert_refused("but the buffers of", |program| program.classes.values_mut().for_each(|class| class.count -= 1));
    assert_refused("is read, but may hold nothing", |program| {
        let is_early = |pair: &[Instruction]| matches!(pair, [Instruction::Run(_), Instruction::Release { .. }]);
        let at = program.code.windows(2).position(is_early).unwrap();
        let start = program.code[..at].iter().rposition(|other| !is_acquire(other) && !is_own(other)).unwrap() + 1;
        program.code[start..at + 2].rotate_right(1);
    });
}

/// A small cell that is made before the loop, and that the loop only reads.
fn invariant(program: &Program) -> CellId {
    let code = &program.loops.values().next().unwrap().code;
    let is_invariant = |&id: &CellId| {
        let cell = &program.cells[id];
        matches!(cell.place, Place::Arena(_))
            && cell.ty.count == 40
            && cell.life.start > 0
            && cell.life.start < code.start
    };
    program.cells.keys().find(is_invariant).unwrap()
}

#[test]
fn mistakes_in_the_arena_are_refused() {
    assert_refused("of an arena of", |program| program.arena_bytes -= 16);
    assert_refused("overlap at byte", |program| program.cells.values_mut().for_each(|cell| cell.life.end = usize::MAX));
    assert_refused("ends before the next trip", |program| {
        let cell = invariant(program);
        program.cells[cell].life.end = program.loops.values().next().unwrap().code.end - 1;
    });
    assert_refused("is used outside its life", |program| {
        let cell = invariant(program);
        program.cells[cell].life.start += 1;
    });
    assert_refused("bytes at", |program| {
        if let Instruction::Copy { bytes, .. } =
            first(program, |instruction| matches!(instruction, Instruction::Copy { .. }))
        {
            *bytes += 64;
        }
    });
    assert_refused("a port does not match", |program| program.parameters[0].bytes /= 2);
}

#[test]
fn mistakes_in_control_flow_are_refused() {
    assert_refused("an arm starts at", |program| {
        if let Instruction::Switch { targets, .. } =
            first(program, |instruction| matches!(instruction, Instruction::Switch { .. }))
        {
            targets[1] += 1;
        }
    });
    assert_refused("is inside 0 loops", |program| {
        *first(program, |instruction| matches!(instruction, Instruction::Enter { .. })) =
            Instruction::Enter { depth: 1 };
    });
    assert_refused("runs past its end", |program| drop(program.code.pop()));
}

#[test]
fn a_refusal_shows_the_instruction_and_its_cells() {
    let mut program = program();
    calls(&mut program).next().unwrap().operands[0].offset = 8;
    let text = verify(program).err().unwrap().to_string();
    for part in [
        "operand 0: it can read bytes 8..168 of c3, which has 160",
        ">    1  map 40 (c3 + 8 bytes, c4)",
        "c3: f32[40] at byte",
        "a bug in tandem",
    ] {
        assert!(text.contains(part), "{text}");
    }
}

#[track_caller]
fn assert_graph_refused(expected: &str, plant: impl FnOnce(&mut Graph, NodeId)) {
    let module = module();
    let mut graph = import::import(&module, module.entry().unwrap().body, Isa::default()).unwrap();
    let live = plan::prune(&mut graph, &module);
    let is_row = |&id: &NodeId| live[id] && matches!(graph[id].op, Op::View(_)) && graph[id].arguments.len() == 2;
    let row = graph.nodes.keys().find(is_row).unwrap();
    plant(&mut graph, row);
    let error = verify_graph(&graph, &live).unwrap_err();
    assert!(error.kind == ErrorKind::Internal && error.message.contains(expected), "{error}");
}

#[test]
fn a_malformed_graph_is_refused() {
    assert_graph_refused("of an array of 8", |graph, view| {
        let source = graph[view].arguments[0];
        graph.nodes[source].ty.count = 8;
    });
    assert_graph_refused("is read where it does not exist", |graph, view| {
        graph.nodes[view].arguments[0] = graph.nodes.next_key()
    });
    // The last node comes after the loop that holds the view.
    assert_graph_refused("is read where it does not exist", |graph, view| {
        graph.nodes[view].arguments[0] = graph.nodes.last().unwrap().0
    });
    assert_graph_refused("shift is not one i64", |graph, view| {
        graph.nodes[view].arguments[1] = graph[view].arguments[0]
    });
}
