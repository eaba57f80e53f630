//! A short run on made-up data.

use std::sync::Arc;

use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64;
use tandem_eval::{Routine, Step};
use tandem_ir::{ElementClass, ElementType, Module, OpKind, RegionId, Tensor, ValueId};

use crate::unless_refused;

/// The most elements in a value, and the largest size, step or padding of a window.
const ELEMENTS: usize = 4096;
const WINDOW: usize = 32;
/// A run is cut short after this many.
const PAUSES: usize = 1;
const REQUESTS: usize = 24;

/// Whether each step of a run takes little time and memory.
pub fn is_small(module: &Module) -> bool {
    let fits = |&value: &ValueId| {
        let ty = module.ty(value);
        let has_small_dims = ty.static_dims().is_some_and(|dims| dims.iter().all(|&size| size <= ELEMENTS));
        let is_numeric = ty.element().is_some_and(|element| element != ElementType::String);
        is_numeric && has_small_dims && ty.count().is_some_and(|count| count <= ELEMENTS)
    };
    let is_near = |steps: &[&[usize]], padding: &[(i64, i64)]| {
        let edges = padding.iter().flat_map(|&(low, high)| [low, high]).map(|edge| edge.unsigned_abs() as usize);
        steps.concat().into_iter().chain(edges).all(|size| size <= WINDOW)
    };
    let is_small_op = |id| {
        let op: &tandem_ir::Op = &module[id];
        let has_small_window = match &op.kind {
            OpKind::ReduceWindow(own) | OpKind::SelectAndScatter(own) => {
                let steps =
                    [&own.window_dimensions[..], &own.window_strides, &own.base_dilations, &own.window_dilations];
                is_near(&steps, &own.padding)
            }
            OpKind::Convolution(own) => {
                is_near(&[&own.window_strides, &own.lhs_dilation, &own.rhs_dilation], &own.padding)
            }
            _ => true,
        };
        // A loop in the body of a reduction, say, never pauses.
        let mut loops_inside = false;
        if !matches!(op.kind, OpKind::While | OpKind::If | OpKind::Case | OpKind::ManualComputation(_)) {
            op.regions
                .iter()
                .for_each(|&body| module.walk(body, &mut |inner| loops_inside |= module[inner].kind == OpKind::While));
        }
        let arguments = op.regions.iter().flat_map(|&region| &module[region].arguments);
        has_small_window && !loops_inside && op.results.iter().chain(arguments).all(fits)
    };
    let mut arguments = module.functions().iter().flat_map(|function| &module[function.body].arguments);
    arguments.all(fits) && module.all_ops().into_iter().all(is_small_op)
}

/// Small numbers, so that indices fall both inside and outside their arrays.
fn made_up(module: &Module, value: ValueId, random: &mut Pcg64) -> Tensor {
    let ty = module.ty(value);
    let (Some(element), Some(dims)) = (ty.element(), ty.static_dims()) else { unreachable!("the module is small") };
    let range = match element.class() {
        ElementClass::Bool => 0..2,
        _ if element.bits() < 8 => 0..2,
        ElementClass::Unsigned => 0..8,
        _ => -3..8,
    };
    let choices: Vec<_> = range.map(|number| Tensor::filled(element.real(), &[], number.into())).collect();
    let mut tensor = Tensor::zeros(element, dims);
    for part in tensor.bytes_mut().chunks_exact_mut(element.real().size()) {
        part.copy_from_slice(choices[random.random_range(0..choices.len())].bytes());
    }
    tensor
}

/// Each request with its operands, and then the results, as far as the run gets.
pub type Trace = Vec<(Step, Vec<Tensor>)>;

pub fn trace(module: &Module, region: RegionId, routine: Arc<dyn Routine>) -> Trace {
    let mut random = Pcg64::seed_from_u64(0);
    let mut data =
        |values: &[ValueId]| values.iter().map(|&value| made_up(module, value, &mut random)).collect::<Vec<_>>();
    let mut values = data(&[&module[region].arguments[..], &module.captures(&[region])].concat());
    let mut frame = routine.frame();
    let mut trace = Trace::new();
    let mut pauses = 0;
    while pauses < PAUSES && trace.len() < REQUESTS {
        match unless_refused(frame.resume(&mut values)) {
            Some(Step::Paused) => pauses += 1,
            Some(step @ Step::Request(op)) => {
                trace.push((step, std::mem::replace(&mut values, data(&module[op].results))))
            }
            Some(Step::Done) => {
                trace.push((Step::Done, values));
                break;
            }
            None => break,
        }
    }
    trace
}

/// The engines pause at different places, so only what both have reached is compared.
pub fn assert_agree(found: &Trace, expected: &Trace) {
    for ((step, found), (expected_step, expected)) in found.iter().zip(expected) {
        assert_eq!((step, found.len()), (expected_step, expected.len()));
        for (found, expected) in found.iter().zip(expected) {
            assert!(
                are_same(found, expected),
                "at {step:?}, the compiler has {found:?}, and the evaluator {expected:?}"
            );
        }
    }
}

fn are_same(a: &Tensor, b: &Tensor) -> bool {
    let element = a.element().real();
    if a.element() != b.element() || a.shape() != b.shape() || !element.is_float() {
        return a == b;
    }
    let [a, b] =
        [a, b].map(|tensor| Tensor::from_raw(element, &[tensor.bytes().len() / element.size()], tensor.bytes()));
    (0..a.len()).all(|at| a.number(at) == b.number(at) || (a.number(at).is_nan() && b.number(at).is_nan()))
}
