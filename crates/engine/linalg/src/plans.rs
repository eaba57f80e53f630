//! Each thread keeps its latest FFT plans, which loops use again, up to a bound.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::sync::Arc;

use tandem_tensor::Charge;

use crate::lines::{LinePlan, LineTransform};

const KEPT_BYTES: usize = 32 << 20;
const KEPT_PLANS: usize = 64;
/// A transform and its inverse stay however large they are, since making one takes about as long as running it.
const ALWAYS_KEPT: usize = 2;

struct Plan {
    transform: LineTransform,
    plan: Arc<dyn LinePlan>,
    bytes: usize,
    /// To the job that last used it.
    charge: Charge,
}

thread_local! {
    /// The latest comes last.
    static PLANS: RefCell<VecDeque<Plan>> = const { RefCell::new(VecDeque::new()) };
}

/// rustfft does not tell what a plan takes, so this is an estimate from above, which the tests hold to the allocator.
fn estimated_bytes(LineTransform { length, element, .. }: LineTransform) -> usize {
    let mut rest = length;
    for prime in [2, 3, 5, 7] {
        while rest > 1 && rest.is_multiple_of(prime) {
            rest /= prime;
        }
    }
    // Small factors need about one twiddle for each element. A large one may need Bluestein's algorithm, which has a
    // plan, a table and a workspace for a length up to three times as great.
    let tables = if rest == 1 { 2 } else { 10 };
    length.saturating_mul(tables * element.size())
}

/// Drops the oldest plans until one more of this size fits.
fn make_room(plans: &mut VecDeque<Plan>, bytes: usize) {
    let total = |plans: &VecDeque<Plan>| plans.iter().fold(bytes, |sum, plan| sum.saturating_add(plan.bytes));
    while plans.len() >= KEPT_PLANS || (plans.len() >= ALWAYS_KEPT && total(plans) > KEPT_BYTES) {
        plans.pop_front();
    }
}

impl LineTransform {
    pub fn plan(self) -> Arc<dyn LinePlan> {
        PLANS.with_borrow_mut(|plans| {
            let known = plans.iter().rposition(|plan| plan.transform == self);
            let latest = match known.and_then(|at| plans.remove(at)) {
                Some(Plan { transform, plan, bytes, charge }) => {
                    drop(charge);
                    Plan { transform, plan, bytes, charge: Charge::new(bytes) }
                }
                None => {
                    let bytes = estimated_bytes(self);
                    make_room(plans, bytes);
                    let charge = Charge::new(bytes);
                    Plan { transform: self, plan: self.new_plan(), bytes, charge }
                }
            };
            let plan = latest.plan.clone();
            plans.push_back(latest);
            plan
        })
    }
}
