//! The custom calls that need no function from the user.

use tandem_ir::op::{Annotation, CustomCall, RngAlgorithm, Window};
use tandem_ir::{Attribute, Diagnostic, Region, Result, Shape, Tensor, ValueId};
use tandem_linalg::{Routine, Threads};

use super::body::Body;
use super::strided::allocate;
use super::{Site, dynamic, random, sort, window};
use crate::number::integers;
use crate::require;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Target {
    /// Only says where or how a value is stored.
    Identity,
    /// An uninitialised buffer.
    Allocate,
    ShapeAssertion,
    ApproxTopK,
    TopK,
    DynamicReduceWindow,
    DynamicRngBitGenerator,
    SparseDot,
    LinearAlgebra,
}

impl Target {
    pub(crate) fn of(call: &CustomCall) -> Option<Self> {
        Some(match &*call.target {
            "AllocateBuffer" => Self::Allocate,
            "shape_assertion" => Self::ShapeAssertion,
            "ApproxTopK" | "stablehlo.dynamic_approx_top_k" => Self::ApproxTopK,
            "TopK" | "mhlo.topk" | "stablehlo.dynamic_top_k" => Self::TopK,
            "stablehlo.dynamic_reduce_window" => Self::DynamicReduceWindow,
            "stablehlo.dynamic_rng_bit_generator" => Self::DynamicRngBitGenerator,
            name if Annotation::of_custom_call(name).is_some() => Self::Identity,
            "cpu_csr_sparse_dense_ffi" => Self::SparseDot,
            name if Routine::of_call(name, &|_| None).is_some() => Self::LinearAlgebra,
            _ => return None,
        })
    }
}

pub(super) fn custom_call(
    site: Site,
    call: &CustomCall,
    mut operands: Vec<Tensor>,
    threads: &mut dyn Threads,
) -> Result<Vec<Tensor>> {
    let target = Target::of(call).ok_or_else(|| Diagnostic::unsupported(format!("@{} is not known", call.target)))?;
    let results = site.op().results.len();
    // With symbolic shapes, JAX appends the shape of each result to the operands.
    let shape_operands = if site.op().attributes.get("indices_of_shape_operands").is_some() { results } else { 0 };
    let shapes = operands.split_off(operands.len().saturating_sub(shape_operands));
    let result_shape = |at: usize| match shapes.get(at) {
        Some(shape) => dynamic::sizes(shape),
        None => site.result_shape(at).map(Shape::from_slice),
    };
    let expect = |count: usize, holds: bool| {
        require!(holds && operands.len() >= count, "@{} does not take these operands and results", call.target);
        Ok(())
    };
    let size = |tensor: &Tensor| Ok(dynamic::sizes(tensor)?.first().copied().unwrap_or(0));
    match target {
        Target::Identity => Ok(operands),
        Target::Allocate => (0..results).map(|at| allocate(site.result_element(at)?, &result_shape(at)?)).collect(),
        Target::ShapeAssertion => {
            expect(1, operands.iter().all(|operand| operand.len() == 1))?;
            require!(operands[0].integer(0) != 0, "{}", assertion_message(site, &operands[1..]));
            Ok(Vec::new())
        }
        Target::ApproxTopK => {
            expect(2 * results, results > 0)?;
            let dimension = site.setting("reduction_dim").unwrap_or(0) as usize;
            let keep = match operands.get(2 * results) {
                Some(k) => Some(size(k)?),
                None => result_shape(0)?.get(dimension).copied(),
            };
            sort::sort(&mut called(site, call, 2 * results, 1)?, &operands[..results], dimension, keep)
        }
        Target::TopK => {
            expect(1, results == 2)?;
            let k = operands.get(1).map_or_else(|| Ok(result_shape(0)?.last().copied().unwrap_or(0)), size)?;
            sort::top_k(&operands[0], k)
        }
        Target::DynamicReduceWindow => {
            expect(2 * results + 5, results > 0)?;
            let (values, lists) = operands.split_at(2 * results);
            let rank = values[0].shape().len();
            let is_valid = |list: &Tensor| list.len() == rank && integers(list).iter().all(|&size| size > 0);
            expect(0, lists[..4].iter().all(is_valid) && values[results..].iter().all(|init| init.len() == 1))?;
            let window = Window {
                window_dimensions: dynamic::sizes(&lists[0])?,
                window_strides: dynamic::sizes(&lists[1])?,
                base_dilations: dynamic::sizes(&lists[2])?,
                window_dilations: dynamic::sizes(&lists[3])?,
                padding: dynamic::padding(&lists[4], rank)?,
            };
            window::reduce_window(&mut called(site, call, 2 * results, results)?, values, &window)
        }
        Target::DynamicRngBitGenerator => {
            expect(2, results == 2)?;
            let algorithm = match site.op().attributes.get("rng_algorithm") {
                Some(Attribute::Opaque(text)) if text.contains("THREE_FRY") => RngAlgorithm::ThreeFry,
                _ => RngAlgorithm::Philox,
            };
            random::rng_bit_generator(&operands[0], algorithm, site.result_element(1)?, &dynamic::sizes(&operands[1])?)
        }
        Target::SparseDot => {
            expect(4, results == 1)?;
            let result = super::product::sparse_dot(&operands[0], &operands[1], &operands[2], &operands[3])?;
            expect(4, result.shape() == &result_shape(0)?[..] && result.element() == site.result_element(0)?)?;
            Ok(vec![result])
        }
        Target::LinearAlgebra => {
            let shapes = (0..results).map(result_shape).collect::<Result<Vec<_>>>()?;
            super::library::call(site, operands, shapes, threads)
        }
    }
}

/// The computation that the call names, which must take and return that many scalars.
fn called<'m>(site: Site<'m>, call: &CustomCall, arguments: usize, results: usize) -> Result<Body<'m>> {
    let body =
        call.called_computations.first().and_then(|name| site.module.function(name)).map(|function| function.body);
    let are_scalars = |values: &[ValueId], count: usize| {
        values.len() == count && values.iter().all(|&value| site.module.ty(value).dims() == Some(&[]))
    };
    let fits = |region: &Region| are_scalars(&region.arguments, arguments) && are_scalars(&region.results, results);
    match body.filter(|&body| fits(&site.module[body])) {
        Some(body) => Body::new(site.module, body, &[], &[]),
        None => Err(Diagnostic::invalid(format!("@{} must call a function of {arguments} scalars", call.target))),
    }
}

/// JAX's message, with `{0}`, `{1}`, ... filled in.
fn assertion_message(site: Site, values: &[Tensor]) -> String {
    let message = site.op().attributes.get("error_message").and_then(Attribute::as_str);
    let message = message.unwrap_or("a shape assertion does not hold").to_owned();
    values
        .iter()
        .enumerate()
        .fold(message, |message, (at, value)| message.replace(&format!("{{{at}}}"), &value.to_string()))
}
