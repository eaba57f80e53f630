//! A formula as Cranelift instructions, each with the very result of the kernel that it stands for.

use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::{
    AbiParam, InstBuilder, Signature, StackSlot, StackSlotData, StackSlotKind, Type, Value, types,
};
use tandem_ir::ElementClass::{Float, Signed, Unsigned};
use tandem_ir::ElementType::{self, *};
use tandem_kernels::elementwise::{Primitive, Primitive::*, SEQUENTIAL_FOLD};
use tandem_kernels::map::{Reducer, Source};
use tandem_kernels::{Isa, Layout};

use super::MAX_COUNT;
use super::cells::Cells;
use super::lanes::{Lane, Lanes, Writer, chunk_type, has_vectors, scalar_type, vector_type};
use crate::program::Call;

/// The room for each array that a call of a kernel's function passes.
const AREA: usize = MAX_COUNT * 8;

pub struct Formulas {
    isa: Isa,
    areas: Option<StackSlot>,
}

/// A primitive with its types, and its last operand if that is one constant.
#[derive(Clone, Copy)]
struct Operation {
    op: Primitive,
    input: ElementType,
    output: ElementType,
    known: Option<u64>,
}

impl Formulas {
    pub fn new(isa: Isa) -> Self {
        Self { isa, areas: None }
    }

    pub fn translate(&mut self, writer: &mut Writer, cells: &mut Cells, call: &Call, position: usize) {
        let formula = call.native_formula().expect("a member has a formula");
        let mut values: Vec<Lanes> = Vec::with_capacity(formula.terms.len());
        for term in &formula.terms {
            values.push(match &term.source {
                Source::Load { operand, layout } => cells.read(writer, &call.operands[*operand], layout),
                Source::Constant(bits) => vec![Lane::Constant(*bits as u64); formula.count],
                Source::Index => (0..formula.count as u64).map(Lane::Constant).collect(),
                Source::Apply(op, arguments) => {
                    let inputs: Vec<_> =
                        arguments.iter().map(|&at| (formula.terms[at].element, &values[at][..])).collect();
                    self.apply(writer, *op, &inputs, term.element)
                }
            });
        }
        for store in &formula.stores {
            cells.write(writer, &call.operands[store.operand], &store.layout, &values[store.term], position);
        }
        if let Some(reduction) = &formula.reduction {
            let totals =
                self.reduce(writer, reduction.reducer, formula.terms[reduction.term].element, &values[reduction.term]);
            cells.write(writer, &call.operands[reduction.operand], &Layout::dense(totals.len()), &totals, position);
        }
    }

    fn reduce(&mut self, writer: &mut Writer, reducer: Reducer, element: ElementType, lanes: &[Lane]) -> Lanes {
        let Reducer { op, start, length, inner, .. } = reducer;
        let starts = vec![Lane::Constant(start); lanes.len() / length];
        if inner == 1 && length >= SEQUENTIAL_FOLD {
            return lanes.chunks(length).map(|row| self.fold(writer, reducer, element, row)).collect();
        }
        (0..length).fold(starts, |totals, step| {
            let next: Lanes = lanes.chunks(inner).skip(step).step_by(length).flatten().copied().collect();
            self.apply(writer, op, &[(element, &totals), (element, &next)], element)
        })
    }

    /// A long row, in the order of the kernels' fold: four groups of eight lanes, then one, then a tree, then the rest.
    fn fold(&mut self, writer: &mut Writer, reducer: Reducer, element: ElementType, row: &[Lane]) -> Lane {
        let mut merge = |a: &[Lane], b: &[Lane]| self.apply(writer, reducer.op, &[(element, a), (element, b)], element);
        let width = if row.len() >= 32 { 32 } else { 16 };
        let (wide, rest) = row.split_at(row.len() / width * width);
        let mut sums = wide.chunks(width).skip(1).fold(wide[..width].to_vec(), |sums, next| merge(&sums, next));
        let (eights, rest) = rest.as_chunks::<8>();
        while sums.len() > 1 {
            if sums.len() == 8 {
                sums = eights.iter().fold(sums, |sums, next| merge(&sums, next));
            }
            sums = merge(&sums[..sums.len() / 2], &sums[sums.len() / 2..]);
        }
        sums.iter().chain(rest).fold(Lane::Constant(reducer.start), |sum, &next| merge(&[sum], &[next])[0])
    }

    /// Puts lanes in one of four areas on the stack, and gives its address.
    fn pass(&mut self, writer: &mut Writer, area: usize, element: ElementType, lanes: &[Lane]) -> Value {
        let areas = StackSlotData::new(StackSlotKind::ExplicitSlot, 4 * AREA as u32, 4);
        let areas = *self.areas.get_or_insert_with(|| writer.builder.create_sized_stack_slot(areas));
        let address = writer.builder.ins().stack_addr(types::I64, areas, (area * AREA) as i32);
        writer.store(element, (address, 0), &Vec::from_iter(0..lanes.len() as isize), lanes);
        address
    }

    /// Leaves an operation to the kernels' [`Function`](tandem_kernels::elementwise::Function) for it.
    fn call_kernel(&mut self, writer: &mut Writer, operation: Operation, inputs: &[(ElementType, &[Lane])]) -> Lanes {
        let Operation { op, input, output, .. } = operation;
        let function = op.function(input, output, self.isa).expect("the importer checked");
        let count = inputs[0].1.len();
        let length = writer.constant(types::I64, count as u64);
        let out = self.pass(writer, 0, output, &[]);
        // The function ignores the operands that its primitive does not have.
        let mut operands = [out; 3];
        for (at, &(element, lanes)) in inputs.iter().enumerate() {
            operands[at] = self.pass(writer, 1 + at, element, lanes);
        }
        let [a, b, c] = operands;
        let none_repeats = writer.constant(types::I64, 0);
        call(writer, function as usize, &[length, out, a, b, c, none_repeats]);
        writer.load(output, (out, 0), &Vec::from_iter(0..count as isize))
    }

    fn apply(
        &mut self,
        writer: &mut Writer,
        op: Primitive,
        inputs: &[(ElementType, &[Lane])],
        output: ElementType,
    ) -> Lanes {
        let (input, first) = inputs[usize::from(op == Select)];
        let (_, last) = inputs[inputs.len() - 1];
        if op == Copy {
            let is_mask = |lane| matches!(lane, Lane::Mask(..)) && output != Bool;
            return first
                .iter()
                .map(|&x| if is_mask(x) { Lane::Scalar(writer.scalar(types::I8, x)) } else { x })
                .collect();
        }
        let known = match last[0] {
            Lane::Constant(bits) if last.iter().all(|&lane| lane == last[0]) => Some(bits),
            _ => None,
        };
        let operation = Operation { op, input, output, known };
        let count = first.len();
        let Some(ty) = operation.chunk_type(writer, first) else {
            return self.call_kernel(writer, operation, inputs);
        };
        let mut results = Lanes::with_capacity(count);
        while results.len() < count {
            let span = results.len()..count.min(results.len() + ty.lane_count() as usize);
            let pack = |&(element, lanes): &(ElementType, &[Lane])| match (element, ty.is_vector()) {
                (Bool, true) => writer.pack_mask(ty.as_int(), &lanes[span.clone()]),
                (_, true) => writer.pack(ty, &lanes[span.clone()]),
                (_, false) => writer.scalar(scalar_type(element), lanes[span.start]),
            };
            let operands: Vec<_> = inputs.iter().map(pack).collect();
            let value = operation.emit(writer, &operands);
            results.extend(writer.unpack(value, span.len()).map(|lane| match lane {
                Lane::Vector(vector, at) if output == Bool => Lane::Mask(vector, at),
                _ => lane,
            }));
        }
        results
    }
}

fn call(writer: &mut Writer, function: usize, arguments: &[Value]) {
    let mut signature = Signature::new(writer.builder.func.signature.call_conv);
    signature.params = vec![AbiParam::new(types::I64); arguments.len()];
    let signature = writer.builder.import_signature(signature);
    let address = writer.constant(types::I64, function as u64);
    writer.builder.ins().call_indirect(signature, address, arguments);
}

/// Takes a mask for vectors, and a byte for scalars.
fn choose(writer: &mut Writer, condition: Value, a: Value, b: Value) -> Value {
    let ty = writer.type_of(a);
    if ty.is_vector() {
        let mask = writer.cast(ty, condition);
        return writer.builder.ins().bitselect(mask, a, b);
    }
    // A choice between floats would be a branch, and an unpredictable one.
    let [a, b] = [a, b].map(|x| writer.cast(ty.as_int(), x));
    let chosen = writer.builder.ins().select(condition, a, b);
    writer.cast(ty, chosen)
}

impl Operation {
    /// The type to work in, unless the kernel's function must be called.
    fn chunk_type(self, writer: &Writer, lanes: &[Lane]) -> Option<Type> {
        let chunk = chunk_type(self.input, lanes.len());
        let scalar = scalar_type(self.input);
        let is_whole = |element: ElementType| element.is_integer() || element == Bool || has_vectors(element);
        Some(match (self.op, self.input.class(), lanes[0]) {
            (And | Or | Xor, _, Lane::Mask(mask, _)) if lanes.len() > 1 => writer.type_of(mask),
            (Maximum | Minimum, Float, _) => vector_type(self.input),
            (_, tandem_ir::ElementClass::Complex, _) if self.op != Select => return None,
            (Select | Add | Subtract | Multiply | And | Or | Xor | Maximum | Minimum, ..) => chunk,
            (Equal | NotEqual | Less | LessOrEqual | RoundToBf16, ..) => chunk,
            (Divide | Negate | Abs | Sqrt | Floor | Ceil | RoundEven, Float, _) => chunk,
            (ShiftLeft | ShiftRightLogical | ShiftRightArithmetic | RotateLeft, ..) => {
                self.known.map_or(scalar, |_| chunk)
            }
            (Divide | Remainder | Popcnt | CountLeadingZeros, Signed | Unsigned, _) => scalar,
            (Convert, ..) if (self.input, self.output) == (I32, F32) => chunk,
            (Convert, ..) if is_whole(self.input) && is_whole(self.output) && lanes.len() <= 16 => scalar,
            _ => return None,
        })
    }

    fn emit(self, writer: &mut Writer, operands: &[Value]) -> Value {
        let (a, b) = (operands[0], operands[operands.len() - 1]);
        match self.op {
            Select => choose(writer, a, operands[1], b),
            Convert => self.convert(writer, a),
            _ if self.input.is_float() => self.float(writer, a, b),
            _ => self.integer(writer, a, b),
        }
    }

    fn convert(self, writer: &mut Writer, x: Value) -> Value {
        let to = scalar_type(self.output).by(writer.type_of(x).lane_count()).expect("as many lanes");
        let widens = self.output.size() > self.input.size();
        let ins = writer.builder.ins();
        match (self.input.class(), self.output.class()) {
            (Float, Float) if widens => ins.fpromote(to, x),
            (Float, Float) => ins.fdemote(to, x),
            (Float, Signed) => ins.fcvt_to_sint_sat(to, x),
            (Float, _) => ins.fcvt_to_uint_sat(to, x),
            (Signed, Float) => ins.fcvt_from_sint(to, x),
            (_, Float) => ins.fcvt_from_uint(to, x),
            (Signed, _) if widens => ins.sextend(to, x),
            _ if widens => ins.uextend(to, x),
            _ => ins.ireduce(to, x),
        }
    }

    fn float(self, writer: &mut Writer, a: Value, b: Value) -> Value {
        let ins = writer.builder.ins();
        match self.op {
            Add => ins.fadd(a, b),
            Subtract => ins.fsub(a, b),
            Multiply => ins.fmul(a, b),
            Divide => ins.fdiv(a, b),
            Negate => ins.fneg(a),
            Abs => ins.fabs(a),
            Sqrt => ins.sqrt(a),
            Floor => ins.floor(a),
            Ceil => ins.ceil(a),
            RoundEven => ins.nearest(a),
            Equal => ins.fcmp(FloatCC::Equal, a, b),
            NotEqual => ins.fcmp(FloatCC::NotEqual, a, b),
            Less => ins.fcmp(FloatCC::LessThan, a, b),
            LessOrEqual => ins.fcmp(FloatCC::LessThanOrEqual, a, b),
            RoundToBf16 => round_to_bf16(writer, a),
            Maximum | Minimum => {
                let [x, y] = [(a, b), (b, a)].map(|(own, other)| {
                    let (low, high) = if self.op == Maximum { (other, own) } else { (own, other) };
                    let wins = writer.builder.ins().fcmp(FloatCC::LessThan, low, high);
                    choose(writer, wins, own, other)
                });
                let nan = if self.input == F32 { f32::NAN.to_bits().into() } else { f64::NAN.to_bits() };
                let nan = writer.constant(writer.type_of(a), nan);
                let builder = &mut writer.builder;
                let usual = if self.op == Maximum { builder.ins().band(x, y) } else { builder.ins().bor(x, y) };
                let unordered = builder.ins().fcmp(FloatCC::Unordered, a, b);
                choose(writer, unordered, nan, usual)
            }
            op => unreachable!("{op:?} of floats is left to the kernels"),
        }
    }

    fn integer(self, writer: &mut Writer, a: Value, b: Value) -> Value {
        let signed = self.input.class() == Signed;
        let is_scalar = !writer.type_of(a).is_vector();
        let ins = writer.builder.ins();
        match self.op {
            Add => ins.iadd(a, b),
            Subtract => ins.isub(a, b),
            // A shift and an addition are one quick instruction.
            Multiply if is_scalar && matches!(self.known, Some(3 | 5 | 9)) => {
                let shifted = ins.ishl_imm_u(a, i64::from(self.known.unwrap_or(1).ilog2()));
                writer.builder.ins().iadd(a, shifted)
            }
            Multiply => ins.imul(a, b),
            And => ins.band(a, b),
            Or => ins.bor(a, b),
            Xor => ins.bxor(a, b),
            Maximum if signed => ins.smax(a, b),
            Maximum => ins.umax(a, b),
            Minimum if signed => ins.smin(a, b),
            Minimum => ins.umin(a, b),
            Popcnt => ins.popcnt(a),
            CountLeadingZeros => ins.clz(a),
            Equal => ins.icmp(IntCC::Equal, a, b),
            NotEqual => ins.icmp(IntCC::NotEqual, a, b),
            Less => ins.icmp(if signed { IntCC::SignedLessThan } else { IntCC::UnsignedLessThan }, a, b),
            LessOrEqual => {
                ins.icmp(if signed { IntCC::SignedLessThanOrEqual } else { IntCC::UnsignedLessThanOrEqual }, a, b)
            }
            Divide | Remainder => self.divide(writer, a, b),
            ShiftLeft | ShiftRightLogical | ShiftRightArithmetic | RotateLeft => self.shift(writer, a, b),
            op => unreachable!("{op:?} of integers is left to the kernels"),
        }
    }

    /// The instruction traps on 0, and when signed on -1, so those divisors are replaced and the result mended.
    fn divide(self, writer: &mut Writer, a: Value, b: Value) -> Value {
        let ty = writer.type_of(a);
        let signed = self.input.class() == Signed;
        let [zero, one, all_ones] = [0, 1, u64::MAX].map(|bits| writer.constant(ty, bits));
        let builder = &mut writer.builder;
        let by_zero = builder.ins().icmp(IntCC::Equal, b, zero);
        let by_minus_one = if signed { builder.ins().icmp(IntCC::Equal, b, all_ones) } else { by_zero };
        let traps = builder.ins().bor(by_zero, by_minus_one);
        let is_safe = self.known.is_some_and(|bits| (1..1 << 31).contains(&bits));
        let divisor = if is_safe { b } else { builder.ins().select(traps, one, b) };
        let usual = match (self.op, signed) {
            (Divide, true) => builder.ins().sdiv(a, divisor),
            (Divide, false) => builder.ins().udiv(a, divisor),
            (_, true) => builder.ins().srem(a, divisor),
            (_, false) => builder.ins().urem(a, divisor),
        };
        match self.op {
            _ if is_safe => usual,
            Divide => {
                let negated = builder.ins().ineg(a);
                let mended = builder.ins().select(by_minus_one, negated, usual);
                builder.ins().select(by_zero, all_ones, mended)
            }
            _ => builder.ins().select(by_zero, a, usual),
        }
    }

    /// The instructions take the amount modulo the width, where the op shifts everything out.
    fn shift(self, writer: &mut Writer, a: Value, b: Value) -> Value {
        let ty = writer.type_of(a);
        let width = u64::from(self.input.bits());
        let zero = writer.constant(ty, 0);
        let last = writer.constant(ty.lane_type(), width - 1);
        let amount = match self.known {
            Some(bits) if self.op == RotateLeft => writer.constant(ty.lane_type(), bits % width),
            Some(bits) if bits >= width && self.op != ShiftRightArithmetic => return zero,
            Some(bits) => writer.constant(ty.lane_type(), bits.min(width - 1)),
            None if self.op == ShiftRightArithmetic => writer.builder.ins().umin(b, last),
            None => b,
        };
        let builder = &mut writer.builder;
        let shifted = match self.op {
            ShiftLeft => builder.ins().ishl(a, amount),
            ShiftRightLogical => builder.ins().ushr(a, amount),
            ShiftRightArithmetic => return builder.ins().sshr(a, amount),
            _ if !ty.is_vector() => return builder.ins().rotl(a, amount),
            _ => {
                // Joined by xor, since Cranelift would turn an or back into a rotation that it has no code for.
                let left = self.known.unwrap_or(0) % width;
                let high = builder.ins().ishl(a, amount);
                let low = builder.ins().ushr_imm_u(a, (width - left) as i64);
                return if left == 0 { a } else { builder.ins().bxor(high, low) };
            }
        };
        if self.known.is_some() {
            return shifted;
        }
        let fits = builder.ins().icmp(IntCC::UnsignedLessThanOrEqual, b, last);
        builder.ins().select(fits, shifted, zero)
    }
}

fn round_to_bf16(writer: &mut Writer, x: Value) -> Value {
    let ty = writer.type_of(x);
    let [one, half, quiet, high] = [1, 0x7fff, 0x0040_0000, 0xffff_0000].map(|bits| writer.constant(ty.as_int(), bits));
    let bits = writer.cast(ty.as_int(), x);
    let builder = &mut writer.builder;
    let kept = builder.ins().ushr_imm_u(bits, 16);
    let odd = builder.ins().band(kept, one);
    let nudged = builder.ins().iadd(bits, half);
    let rounded = builder.ins().iadd(nudged, odd);
    let nan = builder.ins().bor(bits, quiet);
    let is_nan = builder.ins().fcmp(FloatCC::Unordered, x, x);
    let chosen = choose(writer, is_nan, nan, rounded);
    writer.builder.ins().band(chosen, high)
}
