//! The conditions that a chip's file can put on an op. They find operands and options where TFLite has them.
//!
//! The batch is the first of two or more dimensions. A size that a type leaves open breaks no limit.

use tandem_ir::{Attribute, DYNAMIC, Diagnostic, Module, Op, Result, Type};
use toml::Value;

use super::{count, expected, switch};

/// The second operand of a product, or of a PReLU.
const WEIGHTS: usize = 1;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Limit {
    /// The option of this name has this value.
    Option(String, Value),
    MaxResultRank(usize),
    MaxElements(usize),
    ReducedDepthMultiple(usize),
    ConstantOnlyPads,
    ConstantWeights,
    EqualDilations,
    NoBatchPacking,
    NoBatchPadding,
    NoBatchReduction,
    NoBatchSplit,
    OnlyLeadingOnes,
    UnitStrides,
    VectorWeights,
}

const SWITCHES: [(&str, Limit); 10] = [
    ("constant_only_pads", Limit::ConstantOnlyPads),
    ("constant_weights", Limit::ConstantWeights),
    ("equal_dilations", Limit::EqualDilations),
    ("no_batch_packing", Limit::NoBatchPacking),
    ("no_batch_padding", Limit::NoBatchPadding),
    ("no_batch_reduction", Limit::NoBatchReduction),
    ("no_batch_split", Limit::NoBatchSplit),
    ("only_leading_ones", Limit::OnlyLeadingOnes),
    ("unit_strides", Limit::UnitStrides),
    ("vector_weights", Limit::VectorWeights),
];

impl Limit {
    pub(super) fn read(name: &str, value: &Value) -> Result<Vec<Self>> {
        if let Some((_, limit)) = SWITCHES.into_iter().find(|(known, _)| *known == name) {
            return Ok(Vec::from_iter(switch(name, value)?.then_some(limit)));
        }
        Ok(match name {
            "max_result_rank" => vec![Self::MaxResultRank(count(name, value)?)],
            "max_elements" => vec![Self::MaxElements(count(name, value)?)],
            "reduced_depth_multiple" => vec![Self::ReducedDepthMultiple(count(name, value)?)],
            "options" => {
                let is_simple = |value: &Value| value.is_str() || value.is_integer() || value.is_bool();
                let options = value.as_table().filter(|options| options.values().all(is_simple));
                let options = options.ok_or_else(|| expected(name, "a table of texts, whole numbers and switches"))?;
                options.iter().map(|(name, value)| Self::Option(name.clone(), value.clone())).collect()
            }
            _ => {
                let switches = SWITCHES.map(|(name, _)| name).join(", ");
                return Err(Diagnostic::invalid(format!("an op has no limit {name:?}")).help(format!(
                    "the limits are options, more_types, max_result_rank, max_elements, reduced_depth_multiple, {switches}"
                )));
            }
        })
    }

    /// What the chip asks for, if the op does not keep to it.
    pub(super) fn breach(&self, module: &Module, op: &Op) -> Option<String> {
        let it = Reader { module, op };
        let unless = |is_kept: bool, text: &str| (!is_kept).then(|| format!("the chip {text}"));
        match self {
            Self::Option(name, wanted) => {
                let is_kept = match (op.attributes.get(name)?, wanted) {
                    (found, Value::String(text)) => found.as_str() == Some(text),
                    (found, Value::Integer(number)) => found.as_integer() == Some(*number),
                    (found, _) => found.as_bool() == wanted.as_bool(),
                };
                unless(is_kept, &format!("needs {} = {wanted}", name.escape_debug()))
            }
            Self::MaxResultRank(most) => {
                let is_kept = it.results().all(|ty| rank_without_batch(ty) <= *most);
                unless(is_kept, &format!("needs a result of rank {most}, besides the batch"))
            }
            Self::MaxElements(most) => {
                let is_kept = it.results().all(|ty| elements_without_batch(ty) <= *most);
                unless(is_kept, &format!("takes at most {most} elements, besides the batch"))
            }
            Self::ReducedDepthMultiple(step) => {
                let dims = it.dims(0)?;
                let depth = *dims.last().filter(|&&depth| depth != DYNAMIC)?;
                let is_kept = !it.axes(1, dims.len())?.contains(&(dims.len() - 1)) || depth.is_multiple_of(*step);
                unless(is_kept, &format!("reduces a last dimension only if it is a multiple of {step}"))
            }
            Self::ConstantOnlyPads => unless(it.constant_only_pads(), "joins a constant only if it pads one tensor"),
            Self::ConstantWeights => {
                unless(module.constant(*op.operands.get(WEIGHTS)?).is_some(), "needs constant weights")
            }
            Self::VectorWeights => {
                let is_kept = it.dims(WEIGHTS)?.iter().rev().skip(1).all(|&size| size == 1);
                unless(is_kept, "needs weights that vary only along the last dimension")
            }
            Self::EqualDilations => {
                unless(it.integer("dilation_h_factor") == it.integer("dilation_w_factor"), "needs equal dilations")
            }
            Self::NoBatchPacking => {
                let rank = it.results().next()?.dims()?.len();
                unless(rank < 2 || axis(it.integer("axis")?, rank) != Some(0), "does not pack along the batch")
            }
            Self::NoBatchPadding => {
                let is_kept = it.dims(0)?.len() < 2 || it.integers(1)?.iter().take(2).all(|&padding| padding == 0);
                unless(is_kept, "does not pad the batch")
            }
            Self::NoBatchReduction => unless(!it.is_along_batch(0, 1)?, "does not reduce along the batch"),
            Self::NoBatchSplit => unless(!it.is_along_batch(1, 0)?, "does not split the batch"),
            Self::OnlyLeadingOnes => {
                let is_kept = it.dims(0)?.ends_with(without_batch(it.results().next()?.dims()?));
                unless(is_kept, "drops only leading dimensions")
            }
            Self::UnitStrides => unless(it.integers(3)?.iter().all(|&stride| stride == 1), "needs strides of 1"),
        }
    }
}

/// Answers `None` for what the op does not have, or does not state.
struct Reader<'a> {
    module: &'a Module,
    op: &'a Op,
}

impl Reader<'_> {
    fn results(&self) -> impl Iterator<Item = &Type> {
        self.op.results.iter().map(|&result| self.module.ty(result))
    }

    fn dims(&self, operand: usize) -> Option<&[usize]> {
        self.module.ty(*self.op.operands.get(operand)?).dims()
    }

    fn integer(&self, option: &str) -> Option<i64> {
        self.op.attributes.get(option).and_then(Attribute::as_integer)
    }

    /// Of a constant operand. A constant that repeats one number gives it once.
    fn integers(&self, operand: usize) -> Option<Vec<i64>> {
        let data = &self.module.constant(*self.op.operands.get(operand)?)?.data;
        data.element().is_integer().then(|| (0..data.len()).map(|at| data.integer(at) as i64).collect())
    }

    fn axes(&self, operand: usize, rank: usize) -> Option<Vec<usize>> {
        self.integers(operand)?.into_iter().map(|number| axis(number, rank)).collect()
    }

    fn is_along_batch(&self, input: usize, axes: usize) -> Option<bool> {
        let rank = self.dims(input)?.len();
        Some(rank > 1 && self.axes(axes, rank)?.contains(&0))
    }

    /// Whether no operand is constant, or else there are two, and the constant stands for zeros.
    fn constant_only_pads(&self) -> bool {
        (0..self.op.operands.len()).all(|at| {
            let Some(numbers) = self.integers(at) else { return true };
            let zero = self.op.attributes.quantization(at).and_then(|it| it.zero_points.first().copied());
            self.op.operands.len() == 2 && numbers.iter().all(|&number| number == zero.unwrap_or(0))
        })
    }
}

/// A negative one counts from the end.
fn axis(number: i64, rank: usize) -> Option<usize> {
    usize::try_from(if number < 0 { number.saturating_add(rank as i64) } else { number }).ok()
}

/// Nor the dimensions of size 1 that follow it.
fn without_batch(dims: &[usize]) -> &[usize] {
    let rest = if dims.len() > 1 { &dims[1..] } else { dims };
    &rest[rest.iter().take_while(|&&size| size == 1).count()..]
}

pub(super) fn rank_without_batch(ty: &Type) -> usize {
    ty.dims().map_or(0, |dims| without_batch(dims).len())
}

fn elements_without_batch(ty: &Type) -> usize {
    let sizes = without_batch(ty.dims().unwrap_or_default()).iter().filter(|&&size| size != DYNAMIC);
    sizes.fold(1, |count, &size| count.saturating_mul(size))
}
