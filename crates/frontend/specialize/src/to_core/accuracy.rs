//! A function's `result_accuracy`. Any but the default is met by computing in double precision and rounding once.

use tandem_ir::op::Unary;
use tandem_ir::{Attribute, Builder, Diagnostic, ElementType, Op, OpKind, Result, Type, ValueId};

pub(super) const ATTRIBUTE: &str = "result_accuracy";

enum Accuracy {
    Default,
    Highest,
    /// A result is good enough if it meets any of these.
    Tolerance {
        absolute: f64,
        relative: f64,
        ulps: f64,
    },
}

impl Accuracy {
    /// From `#stablehlo.result_accuracy<ulps = 2, mode = #stablehlo.result_accuracy_mode<TOLERANCE>>`.
    fn read(attribute: &Attribute) -> Option<Self> {
        let Attribute::Opaque(text) = attribute else { return None };
        let fields = text.strip_prefix("#stablehlo.result_accuracy<")?.strip_suffix('>')?;
        let (mut absolute, mut relative, mut ulps, mut mode) = (0.0, 0.0, 0.0, "DEFAULT");
        for field in fields.split_terminator(',') {
            let (name, value) = field.split_once('=')?;
            match name.trim() {
                "atol" => absolute = value.trim().parse().ok()?,
                "rtol" => relative = value.trim().parse().ok()?,
                "ulps" => ulps = value.trim().parse().ok()?,
                "mode" => mode = value.trim().trim_end_matches('>').rsplit('<').next()?,
                _ => return None,
            }
        }
        match mode {
            "DEFAULT" => Some(Self::Default),
            "HIGHEST" => Some(Self::Highest),
            "TOLERANCE" => Some(Self::Tolerance { absolute, relative, ulps }),
            _ => None,
        }
    }
}

/// Writes the ops that stand for a unary op with the attribute, and gives their result.
pub(super) fn function(builder: &mut Builder, op: &Op) -> Result<ValueId> {
    let (name, x) = (op.kind.name(), op.operands[0]);
    let Some(accuracy) = op.attributes.get(ATTRIBUTE).and_then(Accuracy::read) else {
        return Err(Diagnostic::invalid(format!(
            "{name}: expected `atol`, `rtol`, `ulps` and a `mode` of DEFAULT, HIGHEST or TOLERANCE in `{ATTRIBUTE}`"
        )));
    };
    let element = builder.element(x);
    let wide = match accuracy {
        Accuracy::Default => element,
        Accuracy::Highest if element.is_complex() => ElementType::C128,
        Accuracy::Highest => ElementType::F64,
        Accuracy::Tolerance { absolute, relative, ulps } => {
            let Some(format) = element.float_format().filter(|_| element != ElementType::F64) else {
                return Err(Diagnostic::unsupported(format!("{name}: tandem promises no `{ATTRIBUTE}` in {element}"))
                    .help("ask for `AccuracyMode.HIGHEST` in the place of a tolerance"));
            };
            let ulp_of_one = 0.5f64.powi(format.mantissa_bits as i32);
            let is_at_most_one =
                matches!(op.kind, OpKind::Unary(Unary::Sine | Unary::Cosine | Unary::Tanh | Unary::Logistic));
            if !(ulps >= 1.0 || relative >= ulp_of_one || (is_at_most_one && absolute >= ulp_of_one)) {
                let message =
                    format!("{name}: this `{ATTRIBUTE}` asks for more than the last place of {element} holds");
                return Err(Diagnostic::unsupported(message).help("allow an error of 1 ulp"));
            }
            ElementType::F64
        }
    };
    let widened = builder.convert(x, wide);
    let result = builder.value(op.kind.clone(), &[widened], Type::tensor(wide, &builder.dims(x)));
    Ok(builder.convert(result, element))
}
