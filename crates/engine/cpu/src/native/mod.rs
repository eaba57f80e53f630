//! Machine code for the small work of hot loops, through Cranelift.
//!
//! A loop becomes one or more units. A unit starts at an instruction, follows the control flow with small values in
//! registers, and returns at the first instruction that it cannot do: a large kernel, say, or a request. It computes
//! the very bits that the kernels do, and calls them for what is not a few instructions.

mod cells;
mod formula;
mod lanes;
mod unit;

use std::sync::Mutex;

use cranelift_codegen::ir::AbiParam;
use cranelift_codegen::settings::{self, Configurable};
use cranelift_frontend::FunctionBuilderContext;
use cranelift_jit::{JITBuilder, JITModule};
use cranelift_module::{Module, default_libcall_names};
use tandem_kernels::map::Formula;

use crate::Native;
use crate::program::{Instruction, Loop, Program};
use crate::run::{Meters, Slot};

/// The most elements that native code works on one by one.
const MAX_COUNT: usize = 64;
/// The most operations in one formula, and in one unit, since Cranelift's time grows faster than its input.
const MAX_FORMULA_SIZE: usize = 1500;
const MAX_UNIT_SIZE: usize = 6000;
/// The most that are compiled twice.
const MAX_REPEATED_SIZE: usize = 50;

/// Takes the arena, the slots, the meters and the trip of each loop, and returns the instruction to go on from.
type Entry = unsafe extern "C" fn(*mut u8, *mut Slot, *mut Meters, *mut u64) -> usize;

#[derive(Clone, Copy)]
pub struct Unit {
    pub entry: Entry,
    /// A trip takes about two to this power nanoseconds.
    pub fuel_shift: u32,
}

#[derive(Default)]
pub struct NativeLoop {
    units: Vec<(usize, Unit)>,
    code: Mutex<Option<JITModule>>,
}

impl NativeLoop {
    /// Each with the instruction that it starts at.
    pub fn units(&self) -> &[(usize, Unit)] {
        &self.units
    }
}

impl Drop for NativeLoop {
    #[allow(unsafe_code)]
    fn drop(&mut self) {
        if let Ok(Some(code)) = self.code.get_mut().map(Option::take) {
            // SAFETY: a frame that has these units keeps their program alive, so none is left.
            unsafe { code.free_memory() }
        }
    }
}

/// About how many operations a formula becomes.
fn size(formula: &Formula) -> usize {
    let lanes =
        |term: &tandem_kernels::map::Term| if lanes::has_vectors(term.element) { 16 / term.element.size() } else { 1 };
    formula.terms.iter().map(|term| formula.count.div_ceil(lanes(term))).sum::<usize>() + formula.count / 4
}

pub fn accepts(formula: &Formula) -> bool {
    let simple = formula.terms.iter().all(|term| term.element.size() <= 8);
    simple && formula.count <= MAX_COUNT && size(formula) <= MAX_FORMULA_SIZE.min(40 + 18 * formula.terms.len())
}

/// The size of an instruction, if native code can do it.
fn instruction_size(instruction: &Instruction) -> Option<usize> {
    use Instruction::*;
    match instruction {
        Run(call) => call.native_formula().map(size),
        Copy { bytes, .. } => Some(bytes.div_ceil(16)),
        Own { .. } | Move { .. } | Jump(_) | JumpUnless { .. } | Switch { .. } | Enter { .. } | Repeat(_) | Tick(_) => {
            Some(1)
        }
        Acquire { .. } | Release { .. } | Share { .. } | Evaluate(_) | Request(_) | Retype(_) | Return(_) => None,
    }
}

/// The trips after which a loop has lost as much time without native code as compiling it takes.
pub fn trips_until_native(code: &[Instruction], policy: Native) -> u64 {
    const START_NANOSECONDS: usize = 150_000;
    const OPERATION_NANOSECONDS: usize = 6_000;
    let mut cost = START_NANOSECONDS;
    // Of one trip: the nanoseconds that native code takes over, and those that it leaves.
    let mut saved = 0;
    let mut rest = 0;
    for instruction in code {
        let time = if let Instruction::Run(call) = instruction { call.nanoseconds + 10 } else { 3 };
        match instruction_size(instruction) {
            Some(size) => {
                cost += size * OPERATION_NANOSECONDS;
                saved += time;
            }
            None => rest += time,
        }
    }
    match policy {
        Native::Always => 1,
        Native::WhenHot if saved * 30 > rest => (cost / saved) as u64,
        Native::WhenHot | Native::Never => u64::MAX,
    }
}

/// Where Cranelift has no backend, or memory may not be executable, the loop goes on as it was.
pub fn compile(program: &Program, own: &Loop) -> NativeLoop {
    let mut native = NativeLoop::default();
    if let Some(mut code) = new_module() {
        let units = define_units(&mut code, program, own);
        debug_assert!(units.is_some(), "Cranelift refused a loop");
        native.units = units.unwrap_or_default();
        native.code = Mutex::new(Some(code));
    }
    native
}

fn new_module() -> Option<JITModule> {
    let mut flags = settings::builder();
    flags.set("opt_level", "speed").ok()?;
    flags.set("enable_verifier", if cfg!(debug_assertions) { "true" } else { "false" }).ok()?;
    let isa = cranelift_native::builder().ok()?.finish(settings::Flags::new(flags)).ok()?;
    Some(JITModule::new(JITBuilder::with_isa(isa, default_libcall_names())))
}

fn define_units(code: &mut JITModule, program: &Program, own: &Loop) -> Option<Vec<(usize, Unit)>> {
    let mut context = code.make_context();
    let mut builder_context = FunctionBuilderContext::new();
    let mut taken = vec![false; own.code.len()];
    let mut defined = Vec::new();
    for start in own.code.clone() {
        // A unit never starts by failing, so that calling one always makes progress.
        if taken[start - own.code.start] || matches!(program.code[start], Instruction::Own { .. }) {
            continue;
        }
        let (mut members, size) = reach(program, own, start, &mut taken);
        if members.len() < 2 && !members.iter().any(|&at| matches!(program.code[at], Instruction::Run(_))) {
            continue;
        }
        // The last unit of a trip goes on into the next, which saves a call.
        if start > own.code.start && members.last() == Some(&(own.code.end - 1)) {
            let mut later: Vec<_> = own.code.clone().map(|at| at >= start).collect();
            let (head, head_size) = reach(program, own, own.code.start, &mut later);
            members.splice(..0, head.into_iter().filter(|_| head_size <= MAX_REPEATED_SIZE));
        }
        let word = AbiParam::new(code.target_config().pointer_type());
        context.func.signature.params = vec![word; 4];
        context.func.signature.returns = vec![word];
        unit::translate(program, start, &members, &mut context.func, &mut builder_context, code.target_config());
        let id = code.declare_anonymous_function(&context.func.signature).ok()?;
        code.define_function(id, &mut context).ok()?;
        code.clear_context(&mut context);
        let trip_nanoseconds = 2 + size / 4;
        defined.push((start, id, trip_nanoseconds.ilog2()));
    }
    code.finalize_definitions().ok()?;
    #[allow(unsafe_code)]
    // SAFETY: each function was given the signature of `Entry`, in the platform's calling convention.
    let entry = |id| unsafe { std::mem::transmute::<*const u8, Entry>(code.get_finalized_function(id)) };
    Some(defined.into_iter().map(|(start, id, fuel_shift)| (start, Unit { entry: entry(id), fuel_shift })).collect())
}

/// The instructions, in order, that a unit gets to from `start` and no other has taken; and their size.
fn reach(program: &Program, own: &Loop, start: usize, taken: &mut [bool]) -> (Vec<usize>, usize) {
    let mut pending = std::collections::BTreeSet::from([start]);
    let mut members = Vec::new();
    let mut total = 0;
    while let Some(at) = pending.pop_first().filter(|&at| at < own.code.end && total < MAX_UNIT_SIZE) {
        let Some(size) = instruction_size(&program.code[at]) else { continue };
        if !std::mem::replace(&mut taken[at - own.code.start], true) {
            members.push(at);
            total += size;
            pending.extend(unit::successors(program, at).into_iter().filter(|&next| next > at));
        }
    }
    (members, total)
}
