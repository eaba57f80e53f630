//! Running totals.

use tandem_tensor::ElementType;

use crate::context::{Operands, TASK_NANOSECONDS};
use crate::elementwise::{Fold, Function, Primitive, fold};
use crate::{Context, Isa, Kernel, Reach};

/// Along the middle of `[outer, length, inner]`. Operands: the input, then the output.
pub struct Scan {
    dims: [usize; 3],
    size: usize,
    fold: Fold,
    combine: Function,
}

impl Scan {
    /// No dimension is 0.
    pub fn new(op: Primitive, element: ElementType, dims: [usize; 3], isa: Isa) -> Option<Self> {
        let fold = fold(op, element, isa)?;
        let combine = op.function(element, element, isa)?;
        Some(Self { dims, size: element.size(), fold, combine })
    }
}

impl Kernel for Scan {
    unsafe fn run(&self, operands: &[*mut u8], context: &mut Context) {
        let operands = Operands(operands);
        let [outer, length, inner] = self.dims;
        let row = inner * self.size;
        // A task takes this many indices of the outer dimension.
        let each = TASK_NANOSECONDS.div_ceil(length * inner);
        context.for_each(outer.div_ceil(each), self.nanoseconds(), |task| {
            let first = task * each;
            let count = each.min(outer - first);
            let start = first * length * row;
            // SAFETY: both operands hold all the rows, and each task has rows of its own.
            unsafe {
                let input = operands.get::<u8>(0).add(start);
                let out = operands.get::<u8>(1).add(start);
                if inner == 1 {
                    return (self.fold.running)(count, length, out, input);
                }
                for at in 0..count * length {
                    let input = input.add(at * row);
                    let out = out.add(at * row);
                    match at % length {
                        0 => out.copy_from_nonoverlapping(input, row),
                        _ => (self.combine)(inner, out, out.sub(row), input, input, 0),
                    }
                }
            }
        });
    }

    fn reach(&self) -> Vec<Reach> {
        vec![Reach::dense(0, self.size, &self.dims), Reach::dense(1, self.size, &self.dims).written()]
    }

    fn nanoseconds(&self) -> usize {
        self.dims.iter().product()
    }
}
