//! Whether a formula is well formed, which its reach and its kernel's registers take for granted.

use tandem_ir::ElementType;
use tandem_kernels::elementwise::Primitive;
use tandem_kernels::map::{Formula, Reducer, Source};

use super::{Check, ensure};

pub fn check(formula: &Formula) -> Check {
    let count = formula.count;
    ensure!(count > 0, "the formula has no elements");
    for (index, term) in formula.terms.iter().enumerate() {
        match &term.source {
            Source::Load { layout, .. } => {
                ensure!(layout.count() == count, "t{index} loads {} elements of {count}", layout.count());
            }
            Source::Constant(_) => {}
            Source::Index => {
                ensure!(matches!(term.element.size(), 4 | 8), "t{index} is an index of type {}", term.element);
            }
            Source::Apply(op, arguments) => {
                let are_earlier = !arguments.is_empty() && arguments.iter().all(|&argument| argument < index);
                ensure!(are_earlier, "t{index} needs earlier terms as its arguments");
                ensure!(
                    has_its_sizes(formula, *op, arguments, term.element),
                    "t{index} has the wrong types for {op:?}"
                );
            }
        }
    }
    for store in &formula.stores {
        ensure!(store.term < formula.terms.len(), "t{} is stored, but does not exist", store.term);
        // A footprint leaves out a broadcast, through which threads would write the same element.
        let places = store.layout.footprint();
        ensure!(store.layout.count() == count && places == count, "{count} elements are stored in {places} places");
    }
    if let Some(reduction) = &formula.reduction {
        ensure!(reduction.term < formula.terms.len(), "t{} is reduced, but does not exist", reduction.term);
        let Reducer { length, inner, chunk, .. } = reduction.reducer;
        let divides = count.is_multiple_of(length.saturating_mul(inner)) && (1..=length).contains(&chunk);
        ensure!(divides, "{count} elements are not whole planes of {length} by {inner}, in parts of {chunk}");
    }
    Ok(())
}

/// A primitive's function is chosen by the type of one operand, which fixes the sizes of the others and of the result.
fn has_its_sizes(formula: &Formula, op: Primitive, arguments: &[usize], result: ElementType) -> bool {
    use Primitive::*;
    let size = |at: usize| arguments.get(at).map(|&term| formula.terms[term].element.size());
    let Some(input) = size(usize::from(op == Select)) else { return false };
    let (operands, output) = match op {
        Select => ([1, input, input], input),
        Convert => ([input; 3], result.size()),
        Encode => ([input, 4, 4], result.size()),
        Decode => ([input, 4, 4], 8),
        Equal | NotEqual | Less | LessOrEqual => ([input; 3], 1),
        Complex => ([input; 3], 2 * input),
        Real | Imag => ([input; 3], input / 2),
        Copy | RoundToBf16 | FlushToBf16 | Negate | Abs | Sqrt | Floor | Ceil | RoundEven | RoundAway | Popcnt
        | CountLeadingZeros | Add | Subtract | Multiply | Divide | Remainder | Maximum | Minimum | And | Or | Xor
        | ShiftLeft | ShiftRightLogical | ShiftRightArithmetic | RotateLeft | Exp | Expm1 | Log | Log1p | Logistic
        | Tanh | Sin | Cos | Tan | Asin | Acos | Atan | Atan2 | Sinh | Cosh | Asinh | Acosh | Atanh | Cbrt | Power
        | Hypot | Erf | Erfc | ErfInv | Lgamma | NextAfter => ([input; 3], input),
    };
    result.size() == output && (0..arguments.len()).all(|at| size(at) == operands.get(at).copied())
}
