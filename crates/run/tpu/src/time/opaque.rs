//! The kernels whose cost does not follow from ops: Pallas's, a ragged product in a composite, and unknown calls.

use tandem_eval::is_request;
use tandem_ir::{Attribute, ElementType, Module, OpId, OpKind};

const PALLAS: &str = "pallas.kernel";
const COMPILED_PALLAS: &str = "tpu_custom_call";
const RAGGED_DOT: &str = "chlo.ragged_dot";

/// What such a kernel does, on one chip.
#[derive(Clone, Copy, Default)]
pub(crate) struct Cost {
    pub matrix_flops: f64,
    pub vector_flops: f64,
    /// At least its operands and results are moved.
    pub bytes: f64,
}

/// From the kernel's own estimate, or from its shapes. An op with a cost is not looked into.
pub(crate) fn cost(module: &Module, id: OpId) -> Option<Cost> {
    let op = &module[id];
    let attribute = |name: &str| op.attributes.get("composite_attributes")?.as_dictionary()?.get(name);
    match &op.kind {
        OpKind::Composite(composite) if &*composite.name == PALLAS => {
            estimated(|name| Some(attribute(name)?.as_integer()? as f64))
        }
        OpKind::CustomCall(call) if &*call.target == COMPILED_PALLAS => {
            let (_, estimate) = call.backend_config.as_ref()?.as_str()?.split_once("\"cost_estimate\"")?;
            let (estimate, _) = estimate.split_once('}')?;
            estimated(|name| {
                let (_, rest) = estimate.split_once(&format!("\"{name}\""))?;
                rest.split(',')
                    .next()?
                    .trim_matches(|it: char| it == ':' || it == '"' || it.is_whitespace())
                    .parse()
                    .ok()
            })
        }
        // Each element of the left operand meets one row of one group, whichever dimension is ragged.
        OpKind::Composite(composite) if &*composite.name == RAGGED_DOT => {
            let (lhs, result) = (module.ty(*op.operands.first()?), module.ty(*op.results.first()?));
            let precision = attribute("precision_config").and_then(Attribute::as_array).and_then(<[_]>::first);
            let passes = match (lhs.element()?, precision.and_then(Attribute::as_str)) {
                (ElementType::F32, Some("HIGH")) => 3.0,
                (ElementType::F32, Some("HIGHEST")) => 6.0,
                _ => 1.0,
            };
            let flops = 2.0 * lhs.count()? as f64 * *result.static_dims()?.last()? as f64;
            Some(Cost { matrix_flops: passes * flops, ..Cost::default() })
        }
        _ => None,
    }
}

fn estimated(figure: impl Fn(&str) -> Option<f64>) -> Option<Cost> {
    let figure = |name| figure(name).filter(|it| it.is_finite() && *it >= 0.0);
    let [vector_flops, bytes] = ["transcendentals", "bytes_accessed"].map(|name| figure(name).unwrap_or(0.0));
    Some(Cost { matrix_flops: figure("flops")?, vector_flops, bytes })
}

/// The name of an op on the chip of which the model knows only the operands and the results.
pub(crate) fn unknown(module: &Module, id: OpId) -> Option<String> {
    match &module[id].kind {
        kind @ OpKind::CustomCall(call) if is_request(kind) && cost(module, id).is_none() => {
            Some(format!("@{}", call.target))
        }
        OpKind::Opaque(opaque) => Some(opaque.name.to_string()),
        _ => None,
    }
}
