//! Joins the linear algebra crate, which has the numerics, to the kernels, which have the threads.

use std::sync::Arc;

use tandem_kernels::{AlongAxis, Context, Isa, Kernel, LineFunction, Lines};
use tandem_linalg::{LinePlan, LineTransform, Threads, Transform};

pub struct Workers<'a>(pub &'a mut Context);

impl Threads for Workers<'_> {
    fn for_each(&mut self, tasks: usize, nanoseconds: usize, task: &(dyn Fn(usize) + Sync)) {
        self.0.for_each(tasks, nanoseconds, task);
    }
}

/// A Fourier transform along the middle of `[outer, length, inner]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FourierPass {
    pub line: LineTransform,
    pub outer: usize,
    /// Is 1 for a transform to or from real numbers.
    pub inner: usize,
    pub divisor: usize,
}

struct ScaledPlan {
    plan: Arc<dyn LinePlan>,
    scale: f64,
}

impl LineFunction for ScaledPlan {
    fn scratch_bytes(&self) -> usize {
        self.plan.scratch_bytes()
    }

    fn apply(&self, from: &[u8], to: &mut [u8], scratch: &mut [u8]) {
        self.plan.apply(from, to, scratch, self.scale);
    }
}

impl FourierPass {
    pub fn lines(&self) -> Lines {
        let LineTransform { transform, element, length } = self.line;
        let (complex, real, half) = (element.size(), element.real().size(), length / 2 + 1);
        let (lengths, sizes) = match transform {
            Transform::Forward | Transform::Inverse => ([length, length], [complex, complex]),
            Transform::Real => ([length, half], [real, complex]),
            Transform::InverseReal => ([half, length], [complex, real]),
        };
        Lines { outer: self.outer, inner: self.inner, lengths, sizes }
    }

    pub fn kernel(self, isa: Isa) -> Box<dyn Kernel> {
        let lines = self.lines();
        let line_nanoseconds = 5 + lines.lengths[0] * lines.sizes[0] * self.line.length.ilog2() as usize / 80;
        let prepare = move || ScaledPlan { plan: self.line.plan(), scale: 1.0 / self.divisor as f64 };
        Box::new(AlongAxis::new(lines, line_nanoseconds, prepare, isa))
    }
}
