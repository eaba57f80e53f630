//! Steps through a program.

mod heap;
mod memory;
mod spent;

use std::sync::Arc;

use cranelift_entity::PrimaryMap;
pub use memory::Slot;
use memory::{Address, Memory};
use spent::Spent;
use tandem_eval::{Frame, Routine, Step};
use tandem_ir::{Diagnostic, Result, Tensor};
use tandem_kernels::Context;

use crate::library::Workers;
use crate::native::{self, Unit};
use crate::program::{Call, Exchange, Instruction, LoopId, Port, Program};
use crate::verify::Verified;

/// Roughly the nanoseconds between pauses.
const FUEL: isize = 1_000_000;
const TRIP_FUEL: isize = 10;
const EVALUATOR_FUEL: isize = 5_000;

/// What native code counts too.
#[derive(Default)]
#[repr(C)]
pub struct Meters {
    pub picoseconds: u64,
    /// The trips that native code may still make.
    pub allowance: u64,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Fresh,
    Running,
    /// For the results of the request at the current instruction.
    Waiting,
}

struct Execution {
    program: Arc<Verified>,
    registers: Registers,
}

struct Registers {
    state: State,
    position: usize,
    memory: Memory,
    context: Context,
    spent: Spent,
    addresses: Vec<Address>,
    meters: Meters,
    trips: u64,
    /// The trip of each loop around the current instruction, and how many of those the last exchange had.
    iterations: Vec<u64>,
    depth: usize,
    trips_until_native: PrimaryMap<LoopId, u64>,
    /// The native code that starts at each instruction.
    units: Vec<Option<Unit>>,
}

impl Routine for Verified {
    fn frame(self: Arc<Self>) -> Box<dyn Frame> {
        let registers = Registers {
            state: State::Fresh,
            position: 0,
            memory: Memory::new(&self),
            context: Context::new(self.options.threads),
            spent: Spent::default(),
            addresses: Vec::new(),
            meters: Meters::default(),
            trips: 0,
            iterations: vec![0; self.loops.values().map(|own| own.depth + 1).max().unwrap_or(0)],
            depth: 0,
            trips_until_native: self
                .loops
                .values()
                .map(|own| if own.native.get().is_some() { 1 } else { own.trips_until_native })
                .collect(),
            units: vec![None; self.code.len()],
        };
        Box::new(Execution { program: self, registers })
    }

    fn evaluated_ops_in_loops(&self) -> usize {
        let program: &Program = self;
        program.evaluated_ops_in_loops
    }
}

impl Frame for Execution {
    fn resume(&mut self, values: &mut Vec<Tensor>) -> Result<Step> {
        let program: &Program = &self.program;
        let registers = &mut self.registers;
        match (registers.state, &program.code[registers.position]) {
            (State::Fresh, _) => {
                registers.position = 0;
                registers.import(&program.parameters, values)?;
            }
            (State::Waiting, Instruction::Request(exchange)) => {
                registers.finish(program, exchange, values)?;
                registers.position += 1;
            }
            (State::Waiting | State::Running, _) => {}
        }
        registers.state = State::Running;
        registers.run(program, values)
    }

    fn iterations(&self) -> &[u64] {
        &self.registers.iterations[..self.registers.depth]
    }

    fn trips(&self) -> u64 {
        self.registers.trips
    }

    fn take_picoseconds(&mut self) -> u64 {
        std::mem::take(&mut self.registers.meters.picoseconds)
    }
}

impl Registers {
    #[inline(always)]
    fn import(&mut self, ports: &[Port], values: &mut Vec<Tensor>) -> Result<()> {
        if values.len() != ports.len() {
            return Err(Diagnostic::failed(format!("expected {} values, found {}", ports.len(), values.len())));
        }
        for port in ports.iter().rev() {
            if let (0, Some(tensor)) = (self.depth, values.last_mut()) {
                self.spent.keep(port, tensor);
            }
            self.memory.import(port, values)?;
        }
        Ok(())
    }

    #[inline(always)]
    fn export(&mut self, ports: &[Port], depth: usize, values: &mut Vec<Tensor>) {
        self.depth = depth;
        for port in ports {
            match (depth == 0).then(|| self.spent.refill(port, self.memory.arena_mut())).flatten() {
                Some(tensor) => values.push(tensor),
                None => self.memory.export(port, depth > 0, values),
            }
        }
    }

    #[inline(always)]
    fn start(&mut self, exchange: &Exchange, values: &mut Vec<Tensor>) {
        self.export(&exchange.inputs, exchange.depth, values);
    }

    #[inline(always)]
    fn finish(&mut self, program: &Program, exchange: &Exchange, values: &mut Vec<Tensor>) -> Result<()> {
        self.import(&exchange.outputs, values).map_err(|error| error.at(program.module.place(exchange.op)))
    }

    #[inline]
    #[allow(unsafe_code)]
    fn call(&mut self, call: &Call) {
        self.memory.addresses(&call.operands, &mut self.addresses);
        // SAFETY: an `Address` is a pointer and nothing else. The call is part of a `Verified` program,
        // so the kernel reaches only into these cells, whatever the data, and each one that it writes is exclusive.
        unsafe {
            let operands = std::slice::from_raw_parts(self.addresses.as_ptr().cast(), self.addresses.len());
            call.kernel.run(operands, &mut self.context);
        }
    }

    /// Runs native code until it comes to something that it cannot do, and returns the fuel that this took.
    #[inline]
    #[allow(unsafe_code)]
    fn call_native(&mut self, unit: Unit, fuel: isize) -> isize {
        let allowance = (fuel as u64 >> unit.fuel_shift) + 1;
        let (arena, slots) = self.memory.bases();
        self.meters.allowance = allowance;
        // SAFETY: the unit was generated for this `Verified` program, which keeps it alive and which the arena and the
        // slots were made for, and it starts at the current instruction.
        self.position = unsafe { (unit.entry)(arena, slots, &mut self.meters, self.iterations.as_mut_ptr()) };
        let trips = allowance - self.meters.allowance;
        self.trips += trips;
        (trips << unit.fuel_shift) as isize + TRIP_FUEL
    }

    fn run(&mut self, program: &Program, values: &mut Vec<Tensor>) -> Result<Step> {
        let mut fuel = FUEL;
        while fuel > 0 {
            if let Some(unit) = self.units[self.position] {
                fuel -= self.call_native(unit, fuel);
                continue;
            }
            let mut next = self.position + 1;
            match &program.code[self.position] {
                Instruction::Run(call) => {
                    self.call(call);
                    fuel -= call.nanoseconds as isize;
                }
                &Instruction::Acquire { slot, class, donor } => self.memory.acquire(slot, class, donor, program)?,
                &Instruction::Own { slot, class } => self.memory.own(slot, class, program, &mut self.context)?,
                &Instruction::Release { slot, keep } => self.memory.release(slot, keep),
                &Instruction::Share { from, to } => self.memory.share(from, to),
                &Instruction::Move { from, to } => self.memory.move_slot(from, to),
                &Instruction::Copy { from, to, bytes, .. } => {
                    self.memory.arena_mut().copy_within(from..from + bytes, to)
                }
                &Instruction::Jump(target) => next = target,
                &Instruction::JumpUnless { at, target, .. } => {
                    if self.memory.read::<u8>(at) == 0 {
                        next = target;
                    }
                }
                Instruction::Switch { at, targets, .. } => {
                    next = targets[(self.memory.read::<u32>(*at) as usize).min(targets.len() - 1)];
                }
                &Instruction::Enter { depth } => self.iterations[depth] = 0,
                &Instruction::Repeat(index) => {
                    next = self.repeat(program, index);
                    fuel -= TRIP_FUEL;
                }
                &Instruction::Tick(picoseconds) => {
                    self.meters.picoseconds = self.meters.picoseconds.wrapping_add(picoseconds);
                }
                Instruction::Evaluate(exchange) => {
                    self.start(exchange, values);
                    fuel -= EVALUATOR_FUEL + values.iter().map(|input| input.bytes().len() as isize).sum::<isize>();
                    let inputs = std::mem::take(values);
                    let mut workers = Workers(&mut self.context);
                    values.extend(tandem_eval::apply_leaf_with(&program.module, exchange.op, inputs, &mut workers)?);
                    self.finish(program, exchange, values)?;
                }
                Instruction::Retype(exchange) => {
                    self.start(exchange, values);
                    self.finish(program, exchange, values)?;
                }
                Instruction::Request(exchange) => {
                    self.start(exchange, values);
                    self.state = State::Waiting;
                    return Ok(Step::Request(exchange.op));
                }
                Instruction::Return(ports) => {
                    self.export(ports, 0, values);
                    self.spent.clear();
                    self.memory.rest();
                    self.state = State::Fresh;
                    return Ok(Step::Done);
                }
            }
            self.position = next;
        }
        Ok(Step::Paused)
    }

    /// Counts a trip, and gives the loop's first instruction.
    #[inline]
    fn repeat(&mut self, program: &Program, index: LoopId) -> usize {
        let own = &program.loops[index];
        self.iterations[own.depth] += 1;
        self.trips += 1;
        self.trips_until_native[index] = self.trips_until_native[index].wrapping_sub(1);
        if self.trips_until_native[index] == 0 {
            for &(position, unit) in own.native.get_or_init(|| native::compile(program, own)).units() {
                self.units[position] = Some(unit);
            }
        }
        own.code.start
    }
}
