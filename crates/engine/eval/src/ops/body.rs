//! The region that an op such as `reduce` or `sort` applies to elements.
//!
//! Nearly every such region is straight-line code on scalars, which runs here on registers. Any other goes through the
//! interpreter, once for each call.

use rustc_hash::FxHashMap;
use tandem_ir::op::Binary;
use tandem_ir::{ElementType, Module, OpKind, RegionId, Result, Tensor, ValueId, limits};

use super::elementwise::convert;
use super::strings::stored_element;
use crate::interpreter::run_to_end;
use crate::number::{Number, load_all, tensor_of};
use crate::plan::Plan;
use crate::scalar::{self, Function};

/// Instructions past which a region is not worth inlining.
const LONGEST: usize = 10_000;

enum Instruction {
    Apply { function: Function, element: ElementType, lhs: usize, rhs: usize },
    Select { pred: usize, on_true: usize, on_false: usize },
}

/// Each instruction has the register it writes. The arguments are the first registers.
#[derive(Default)]
struct Code {
    registers: Vec<Number>,
    instructions: Vec<(usize, Instruction)>,
    results: Vec<usize>,
}

enum Form {
    Scalar(Code),
    General { plan: Plan, captures: Vec<Tensor> },
}

pub(crate) struct Body<'m> {
    module: &'m Module,
    region: RegionId,
    /// Of the region's arguments.
    pub(crate) elements: Vec<ElementType>,
    form: Form,
    results: Vec<Number>,
}

impl<'m> Body<'m> {
    /// `captures` are the tensors for the values `captured`, which include all that the region reads from outside.
    pub(crate) fn new(module: &'m Module, region: RegionId, captured: &[ValueId], captures: &[Tensor]) -> Result<Self> {
        let arguments = &module[region].arguments;
        let elements = arguments.iter().map(|&value| stored_element(module.ty(value))).collect::<Result<_>>()?;
        let form = match Code::compile(module, region, captured, captures) {
            Some(code) => Form::Scalar(code),
            None => Form::General { plan: Plan::of_region(module, region, captured)?, captures: captures.to_vec() },
        };
        Ok(Self { module, region, elements, form, results: Vec::new() })
    }

    /// The tensors in the types of the first arguments, which may be wider than their own.
    pub(crate) fn promote(&self, tensors: &[Tensor]) -> Result<Vec<Tensor>> {
        tensors.iter().zip(&self.elements).map(|(tensor, &element)| convert(tensor, element)).collect()
    }

    /// Whether it just returns the second half of its arguments.
    pub(crate) fn overwrites(&self) -> bool {
        let arguments = self.elements.len();
        matches!(&self.form, Form::Scalar(code) if code.results.iter().copied().eq(arguments / 2..arguments))
    }

    /// The op, if it just applies one to its two arguments.
    pub(crate) fn binary(&self) -> Option<Binary> {
        let region = &self.module[self.region];
        let &[only] = &region.ops[..] else { return None };
        let op = &self.module[only];
        let OpKind::Binary(binary) = op.kind else { return None };
        (op.operands[..] == region.arguments[..] && op.results[..] == region.results[..]).then_some(binary)
    }

    /// Calls it on the numbers of `first`, then those of `second`.
    pub(crate) fn call(&mut self, first: &[Number], second: &[Number]) -> Result<&[Number]> {
        self.results.clear();
        match &mut self.form {
            Form::Scalar(code) => {
                code.registers.iter_mut().zip(first.iter().chain(second)).for_each(|(slot, &number)| *slot = number);
                code.run();
                self.results.extend(code.results.iter().map(|&register| code.registers[register]));
            }
            Form::General { plan, captures } => {
                let numbers = first.iter().chain(second).zip(&self.elements);
                let scalars = numbers.map(|(&number, &element)| tensor_of(element, &[], &[number]));
                let results = run_to_end(self.module, plan, scalars.chain(captures.iter().cloned()).collect())?;
                results.iter().for_each(|result| self.results.extend_from_slice(&load_all(result)));
            }
        }
        Ok(&self.results)
    }

    pub(crate) fn fold(&mut self, accumulator: &mut [Number], next: &[Number]) -> Result<()> {
        let results = self.call(accumulator, next)?;
        accumulator.copy_from_slice(results);
        Ok(())
    }
}

type Registers = FxHashMap<ValueId, usize>;

impl Code {
    fn compile(module: &Module, region: RegionId, captured: &[ValueId], captures: &[Tensor]) -> Option<Self> {
        let (mut code, mut registers) = (Self::default(), Registers::default());
        for &argument in &module[region].arguments {
            registers.insert(argument, code.register(Number::default()));
        }
        for (&value, tensor) in captured.iter().zip(captures).filter(|(_, tensor)| tensor.len() == 1) {
            registers.insert(value, code.register(load_all(tensor)[0]));
        }
        code.results = code.inline(module, region, &mut registers, 0)?;
        Some(code)
    }

    fn register(&mut self, initial: Number) -> usize {
        self.registers.push(initial);
        self.registers.len() - 1
    }

    fn push(&mut self, instruction: Instruction) -> usize {
        let register = self.register(Number::default());
        self.instructions.push((register, instruction));
        register
    }

    fn push_op(&mut self, kind: &OpKind, from: ElementType, to: ElementType, operands: &[usize]) -> Option<usize> {
        let function = scalar::function(kind, from, to).ok()?;
        Some(self.push(Instruction::Apply { function, element: to, lhs: *operands.first()?, rhs: *operands.last()? }))
    }

    /// The registers of the region's results, unless it holds something other than ops on single elements.
    fn inline(&mut self, module: &Module, region: RegionId, known: &mut Registers, depth: usize) -> Option<Vec<usize>> {
        let registers_of = |known: &Registers, values: &[ValueId]| -> Option<Vec<usize>> {
            values.iter().map(|value| known.get(value).copied()).collect()
        };
        for op in module[region].ops.iter().map(|&op| &module[op]) {
            if depth > limits::NESTING || self.instructions.len() > LONGEST {
                return None;
            }
            let operands = registers_of(known, &op.operands)?;
            if let Some(callee) = op.kind.callee() {
                let body = module.function(callee)?.body;
                known.extend(module[body].arguments.iter().copied().zip(operands));
                let results = self.inline(module, body, known, depth + 1)?;
                known.extend(op.results.iter().copied().zip(results));
                continue;
            }
            let result = *op.results.first().filter(|&&result| module.ty(result).count() == Some(1))?;
            let to = module.ty(result).element()?;
            let register = match (&op.kind, &operands[..]) {
                (OpKind::Constant(literal), _) if to != ElementType::String => {
                    self.register(load_all(&literal.data)[0])
                }
                (OpKind::Reshape | OpKind::BroadcastInDim { .. }, &[operand]) => operand,
                (OpKind::Select, &[pred, on_true, on_false]) => {
                    self.push(Instruction::Select { pred, on_true, on_false })
                }
                (OpKind::Clamp, &[min, operand, max]) => {
                    let raised = self.push_op(&OpKind::Binary(Binary::Maximum), to, to, &[operand, min])?;
                    self.push_op(&OpKind::Binary(Binary::Minimum), to, to, &[raised, max])?
                }
                (kind, _) => {
                    self.push_op(kind, stored_element(module.ty(*op.operands.first()?)).ok()?, to, &operands)?
                }
            };
            known.insert(result, register);
        }
        registers_of(known, &module[region].results)
    }

    fn run(&mut self) {
        let registers = &mut self.registers[..];
        for (target, instruction) in &self.instructions {
            registers[*target] = match *instruction {
                Instruction::Apply { ref function, element, lhs, rhs } => {
                    function(registers[lhs], registers[rhs]).rounded(element)
                }
                Instruction::Select { pred, on_true, on_false } => {
                    registers[if registers[pred].is_true() { on_true } else { on_false }]
                }
            };
        }
    }
}
