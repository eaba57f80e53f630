//! Elementwise nodes and reductions, simplified as they are made. No rule here changes a result.

use tandem_ir::ElementType::{self, BF16, Bool, F32};
use tandem_kernels::elementwise::{self, Primitive, Primitive::*};
use tandem_kernels::map::Reducer;

use super::{Arguments, Graph, NodeId, Op, Ty};

/// Larger reductions to few results are cut into parts, which threads can share.
const PART_ELEMENTS: usize = 8192;

impl Graph {
    /// The scalar of a real type that is nearest to `value`.
    pub fn number(&mut self, element: ElementType, value: f64) -> NodeId {
        self.scalar(element, element.float_format().map_or(value as i128 as u128, |format| format.encode(value).into()))
    }

    pub fn offset(&mut self, value: isize) -> NodeId {
        self.scalar(ElementType::I64, value as u128)
    }

    /// Applies a primitive whose result type follows from its operands. Scalars among them are broadcast.
    pub fn apply(&mut self, op: Primitive, arguments: &[NodeId]) -> NodeId {
        let last = self.element(arguments[arguments.len() - 1]);
        let element = match op {
            Equal | NotEqual | Less | LessOrEqual => Bool,
            Real | Imag => last.real(),
            Complex if last == F32 => ElementType::C64,
            Complex => ElementType::C128,
            _ => last,
        };
        self.apply_as(op, arguments, element)
    }

    /// Applies a primitive to a node and a number of its type.
    pub fn with_number(&mut self, op: Primitive, x: NodeId, value: f64) -> NodeId {
        let number = self.number(self.element(x), value);
        self.apply(op, &[x, number])
    }

    /// Applies a primitive to a node and a scalar of its type with these bits.
    pub fn with_bits(&mut self, op: Primitive, x: NodeId, bits: u128) -> NodeId {
        let scalar = self.scalar(self.element(x), bits);
        self.apply(op, &[x, scalar])
    }

    pub fn bitcast(&mut self, x: NodeId, element: ElementType) -> NodeId {
        if self.element(x) == element { x } else { self.apply_as(Copy, &[x], element) }
    }

    /// The primitive must have a function for these types.
    pub fn apply_as(&mut self, op: Primitive, arguments: &[NodeId], element: ElementType) -> NodeId {
        let count = arguments.iter().map(|&argument| self.count(argument)).max().unwrap_or(1);
        if let Some(simpler) = self.simplified(op, arguments, element) {
            return self.splat(simpler, count);
        }
        if count > 1
            && let Some(view) = self.before_view(op, arguments, Ty { element, count })
        {
            return view;
        }
        if let Some(bits) = arguments.iter().map(|&argument| self.known_bits(argument)).collect::<Option<Vec<_>>>() {
            let input = self.element(arguments[usize::from(op == Select)]);
            let folded = op.of_scalars(input, element, &bits, self.isa).expect("the importer checked");
            return self.scalar(element, folded);
        }
        let arguments: Arguments = arguments.iter().map(|&argument| self.splat(argument, count)).collect();
        self.pure(Op::Apply(op), &arguments, Ty { element, count })
    }

    /// Works on the sources instead, if all operands are scalars or the same broadcast or transposition.
    fn before_view(&mut self, op: Primitive, arguments: &[NodeId], ty: Ty) -> Option<NodeId> {
        let mut common = None;
        for &argument in arguments {
            match &self[argument].op {
                _ if self.count(argument) == 1 => {}
                Op::View(window) if window.layout.is_uniform() => {}
                Op::View(window) if self[argument].arguments.len() == 1 => {
                    let this = (window, self.count(self[argument].arguments[0]));
                    if this.1 > ty.count || *common.get_or_insert(this) != this {
                        return None;
                    }
                }
                _ => return None,
            }
        }
        let window = common.map(|(window, _)| window.clone());
        let source = |graph: &mut Self, x| graph.uniform(x).unwrap_or_else(|| graph[x].arguments[0]);
        let sources: Arguments = arguments.iter().map(|&argument| source(self, argument)).collect();
        let result = self.apply_as(op, &sources, ty.element);
        Some(match window {
            Some(window) if !matches!(self[result].op, Op::View(_)) => self.pure(Op::View(window), &[result], ty),
            Some(_) => return None,
            None => self.splat(result, ty.count),
        })
    }

    /// The arguments, if the node applies this primitive.
    pub fn applied(&self, node: NodeId, op: Primitive) -> Option<&[NodeId]> {
        matches!(self[node].op, Op::Apply(own) if own == op).then(|| &self[node].arguments[..])
    }

    fn simplified(&mut self, op: Primitive, arguments: &[NodeId], element: ElementType) -> Option<NodeId> {
        let (a, b) = (arguments[0], arguments[arguments.len() - 1]);
        let known_a = self.known_bits(a);
        let known_b = self.known_bits(b);
        let format = element.float_format();
        let one = Some(format.map_or(1, |format| format.encode(1.0).into()));
        match op {
            Select if arguments[1] == b => Some(b),
            Select if known_a.is_none() => self.flush_to_bf16(arguments),
            Select => Some(if known_a? != 0 { arguments[1] } else { b }),
            _ if element.is_complex() => None,
            Add | Or | Xor if format.is_none() && known_a == Some(0) => Some(b),
            Add | Subtract | Or | Xor if format.is_none() && known_b == Some(0) => Some(a),
            Multiply if known_a == one => Some(b),
            // Constants go last, where native code looks for them.
            Multiply if known_a.is_some() && known_b.is_none() => Some(self.apply(Multiply, &[b, a])),
            Multiply | Divide | Power if known_b == one => Some(a),
            And if element == Bool && known_a == one => Some(b),
            Power if format?.decode(known_b? as u64) == 2.0 => Some(self.apply(Multiply, &[a, a])),
            Divide => {
                let format = format?;
                let bits = known_b? as u64;
                let is_power_of_two = bits.trailing_zeros() >= format.mantissa_bits;
                let reciprocal = 1.0 / format.decode(bits);
                let exact = is_power_of_two && (1e-30..1e30).contains(&reciprocal.abs());
                exact.then(|| self.with_number(Multiply, a, reciprocal))
            }
            Or => self.rotation(a, b).or_else(|| self.rotation(b, a)),
            Real => Some(self.applied(a, Complex)?[0]),
            Imag => Some(self.applied(a, Complex)?[1]),
            RoundToBf16 => self.applied(a, RoundToBf16).map(|_| a),
            Convert if (self.element(a), element) == (BF16, F32) => {
                let wide = self.applied(a, Convert)?[0];
                Some(self.apply(RoundToBf16, &[wide]))
            }
            Convert if element == BF16 => {
                let unrounded = self.applied(a, RoundToBf16)?[0];
                Some(self.apply_as(Convert, &[unrounded], BF16))
            }
            _ => None,
        }
    }

    /// `select(abs(x) < smallest normal, 0, round(x))`
    fn flush_to_bf16(&mut self, arguments: &[NodeId]) -> Option<NodeId> {
        let x = self.applied(arguments[2], RoundToBf16)?[0];
        let test = self.applied(arguments[0], Less)?;
        let constants = [self.known_bits(test[1])?, self.known_bits(arguments[1])?];
        let matches = self.applied(test[0], Abs)? == [x] && constants == [f32::MIN_POSITIVE.to_bits().into(), 0];
        matches.then(|| self.apply(FlushToBf16, &[x]))
    }

    fn rotation(&mut self, high: NodeId, low: NodeId) -> Option<NodeId> {
        let (&[x, left], &[y, right]) = (self.applied(high, ShiftLeft)?, self.applied(low, ShiftRightLogical)?) else {
            return None;
        };
        let whole = x == y && self.known_bits(left)? + self.known_bits(right)? == self.element(x).bits().into();
        whole.then(|| self.apply(RotateLeft, &[x, left]))
    }

    /// Reduces the middle of `[outer, length, inner]`, starting from a scalar. The primitive must have a fold.
    pub fn reduce(&mut self, op: Primitive, x: NodeId, start: NodeId, [outer, length, inner]: [usize; 3]) -> NodeId {
        if length == 1 {
            return self.apply(op, &[start, x]);
        }
        let element = self.element(x);
        let chunk = match outer < 8 && length * inner >= 4 * PART_ELEMENTS && length >= 64 {
            true => (length / 16).max(PART_ELEMENTS.div_ceil(inner)).next_multiple_of(32),
            false => length,
        };
        let known = self.known_bits(start).filter(|_| chunk == length);
        let bits = known.map_or(elementwise::identity(op, element), |bits| bits as u64);
        let reducer = Reducer { op, start: bits, length, inner, chunk };
        let ty = Ty { element, count: outer * reducer.parts() * inner };
        let parts = self.pure(Op::Reduce(Box::new(reducer)), &[x], ty);
        if known.is_some() { parts } else { self.reduce(op, parts, start, [outer, reducer.parts(), inner]) }
    }
}
