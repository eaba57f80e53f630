//! What may be left on an op once its kind is decoded. Anything else might change its meaning, and is refused.
//!
//! MLIR calls an attribute *inherent* if it is part of the op's definition, and *discardable* if it is a note that
//! some other dialect left. An inherent one stands in `<{...}>`, or in `{...}` without a dialect's prefix.

use tandem_ir::op::{CollectiveKind, Unary};
use tandem_ir::{Diagnostic, OpKind, Result};

use super::reader::Reader;

/// Notes without a prefix, from XLA's and TensorFlow's exporters, about layout in memory and about placement.
const NOTES: [&str; 4] = ["xla_shape", "result_layout", "source_layout", "device"];

pub fn require_known(kind: &OpKind, reader: &Reader) -> Result<()> {
    // A custom call's attributes belong to its target, and no attribute changes what a function computes.
    let takes_any = matches!(kind, OpKind::CustomCall(_) | OpKind::HostCall(_) | OpKind::Call { .. });
    let is_discardable = |name: &str| takes_any || name.contains('.') || name.starts_with('_') || NOTES.contains(&name);
    let unprefixed = reader.attributes.entries().iter().filter(|(name, _)| !is_discardable(name));
    match reader.properties.entries().iter().chain(unprefixed).find(|(name, _)| !kept(kind).contains(&&**name)) {
        None => Ok(()),
        Some((name, _)) => Err(Diagnostic::unsupported(format!(
            "{}: tandem does not know the attribute `{}`, which may change what the op computes",
            reader.op,
            name.escape_debug()
        ))
        .help(
            "check the spelling, or export for an older StableHLO; a note of your own needs a prefix, as in `my.note`",
        )),
    }
}

/// The inherent attributes that stay among the op's attributes, to be printed again.
fn kept(kind: &OpKind) -> &'static [&'static str] {
    use Unary::*;
    match kind {
        // `to_core` honours or refuses these.
        OpKind::Unary(Cbrt | Cosine | Exponential | ExponentialMinusOne | Log | LogPlusOne) => &["result_accuracy"],
        OpKind::Unary(Logistic | Rsqrt | Sine | Sqrt | Tan | Tanh) => &["result_accuracy"],
        OpKind::CustomCall(_) => {
            &["operand_layouts", "result_layouts", "result_tilings", "output_operand_aliases", "api_version"]
        }
        // The verifier and the collective itself read this.
        OpKind::Collective(op) if matches!(op.kind, CollectiveKind::Broadcast | CollectiveKind::Reduce) => {
            &["has_dynamic_root"]
        }
        // The decomposition is what runs.
        OpKind::Composite(_) => &["composite_attributes", "version"],
        // Ties always keep their order.
        OpKind::TopK { .. } => &["is_stable"],
        // Hints to a compiler, which change no value.
        OpKind::DynamicBroadcastInDim { .. } => &["known_expanding_dimensions", "known_nonexpanding_dimensions"],
        OpKind::Infeed { .. } => &["layout"],
        OpKind::Call { .. } => &["arg_attrs", "res_attrs", "no_inline"],
        _ => &[],
    }
}
