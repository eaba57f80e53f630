//! What each TensorFlow op computes, as core ops.
//!
//! A rule sees only tensors of static shape. If an operand's shape is dynamic, or the rule needs a value that is not a
//! constant, the rule is applied when the program runs: every operand is a constant then, so folding evaluates it.

mod activations;
mod call;
mod color;
mod convolution;
mod decompositions;
mod diagonals;
mod einsum;
mod gather;
mod image;
mod layout;
mod linalg;
mod math;
mod normalization;
mod optimizers;
mod philox;
mod pooling;
mod quantization;
mod random;
mod reductions;
mod segments;
mod selection;
mod shapes;
mod slicing;
mod strings;
pub(crate) mod text;

use std::sync::LazyLock;

use rustc_hash::FxHashMap;
use tandem_ir::{DYNAMIC, Diagnostic, ErrorKind, Module, Result, Shape, Tensor, Type};

use crate::emit::{Emitter, Val, compatible, ids};
pub(crate) use call::{Call, Outcome, Site, Stop, invalid};
pub(crate) use convolution::margins;
pub(crate) use random::{PHILOX, STATEFUL as STATEFUL_RANDOM};

type One = for<'e> fn(Call<'e>) -> Outcome<Val<'e>>;
type Many = for<'e> fn(Call<'e>) -> Outcome<Vec<Val<'e>>>;

#[derive(Clone, Copy)]
enum Body {
    One(One),
    Many(Many),
}

#[derive(Clone, Copy)]
pub(crate) struct Rule {
    /// Without the `tf.`, but with the `tfl.` of a TFLite op.
    pub name: &'static str,
    /// How many of the first operands are variables whose new values follow the op's own results.
    pub writes: usize,
    /// How many of the first operands it only updates, and so needs no values of.
    updates: usize,
    body: Body,
}

pub(crate) const fn one(name: &'static str, body: One) -> Rule {
    Rule { name, writes: 0, updates: 0, body: Body::One(body) }
}

pub(crate) const fn many(name: &'static str, body: Many) -> Rule {
    Rule { name, writes: 0, updates: 0, body: Body::Many(body) }
}

/// The rules under the headings that the documentation gives them.
pub(crate) const FAMILIES: &[(&str, &[&[Rule]])] = &[
    ("Arithmetic and comparisons", &[math::RULES]),
    ("Reductions", &[reductions::RULES]),
    ("Shapes and layout", &[shapes::RULES, layout::RULES]),
    ("Slices", &[slicing::RULES]),
    ("Gather, scatter and segments", &[gather::RULES, segments::RULES]),
    ("Shapes that depend on data", &[selection::RULES]),
    ("Linear algebra", &[linalg::RULES, decompositions::RULES, diagonals::RULES]),
    ("Convolution, pooling and images", &[convolution::RULES, pooling::RULES, image::RULES, color::RULES]),
    ("Activations, losses and normalisation", &[activations::RULES, normalization::RULES]),
    ("Fake quantization", &[quantization::RULES]),
    ("Variable updates and optimizers", &[optimizers::RULES]),
    ("Random numbers", &[random::RULES]),
    ("Strings", &[strings::RULES]),
];

pub(crate) fn rule(name: &str) -> Option<Rule> {
    static BY_NAME: LazyLock<FxHashMap<&str, Rule>> = LazyLock::new(|| {
        let families = FAMILIES.iter().chain(crate::tflite::FAMILIES);
        families.flat_map(|family| family.1).copied().flatten().map(|&rule| (rule.name, rule)).collect()
    });
    BY_NAME.get(name).copied()
}

/// A rule that the lowering itself calls for.
pub(crate) fn builtin(name: &'static str) -> Rule {
    rule(name).expect("a rule of this name")
}

impl Rule {
    const fn writing(self, writes: usize) -> Self {
        Self { writes, updates: writes, ..self }
    }

    /// For a rule whose result is its first operand with some part changed.
    pub const fn updating(self) -> Self {
        Self { updates: 1, ..self }
    }

    fn op_name(self) -> String {
        if self.name.starts_with(crate::tflite::PREFIX) { self.name.into() } else { format!("tf.{}", self.name) }
    }

    /// Writes the op's results, statically if it can.
    pub fn apply<'e>(self, out: &'e Emitter, site: &Site, operands: &[Val<'e>]) -> Result<Vec<Val<'e>>> {
        let enough = |operand: &Val| {
            operand.is_static() || (matches!(self.name, "Rank" | "tfl.rank") && operand.ty().dims().is_some())
        };
        if operands.iter().all(enough) {
            let position = out.position();
            match self.run(out, site, operands) {
                Ok(results) => return Ok(results),
                Err(Stop::Error(error)) => return Err(error),
                Err(Stop::NeedsValue) => out.rewind(position),
            }
        }
        Ok(self.defer(out, site, operands))
    }

    /// Like [`Rule::apply`], for operands of static shape, and without a second try when the program runs.
    pub fn run<'e>(self, out: &'e Emitter, site: &Site, operands: &[Val<'e>]) -> Outcome<Vec<Val<'e>>> {
        let call = Call { out, site, operands };
        let results = match self.body {
            Body::One(body) => body(call).map(|result| vec![result]),
            Body::Many(body) => body(call),
        };
        out.take_error()?;
        let results: Vec<_> = results?.iter().map(|result| out.val(result.id)).collect();
        let found: Vec<_> = results.iter().map(|result| result.ty()).collect();
        if found.len() != site.results.len() || !found.iter().zip(&site.results).all(|(a, b)| compatible(a, b)) {
            return invalid(format!("it is declared to give {:?}, but these operands give {found:?}", site.results));
        }
        Ok(results)
    }

    /// Writes an op that applies the rule to the tensors that it meets.
    fn defer<'e>(self, out: &'e Emitter, site: &Site, operands: &[Val<'e>]) -> Vec<Val<'e>> {
        let (types, site) = (self.result_types(site, operands), site.clone());
        out.deferred(&self.op_name(), operands, types, move |inputs| self.evaluate(&site, inputs))
    }

    /// Folding does all the work but that on the operands to update. A constant is never changed in place, so those
    /// become the arguments of a region, which the evaluator runs.
    pub fn evaluate(self, site: &Site, mut inputs: Vec<Tensor>) -> Result<Vec<Tensor>> {
        let out = Emitter::eager(Module::default());
        let constants = inputs.split_off(self.updates.min(inputs.len()));
        let region = out.new_region();
        let outcome = out.within(region, || {
            let arguments = inputs.iter().map(|input| out.argument(region, Type::of(input)));
            let operands: Vec<_> = arguments.chain(constants.into_iter().map(|input| out.constant(input))).collect();
            self.run(&out, site, &operands)
        });
        let unfolded = || Diagnostic::internal(format!("{} was not folded", self.op_name()));
        let named = |error: Diagnostic| {
            let kind = if error.kind == ErrorKind::Invalid { ErrorKind::Failed } else { error.kind };
            Diagnostic::new(kind, format!("{}: {}", self.op_name(), error.message))
        };
        match outcome {
            Ok(results) if inputs.is_empty() => {
                results.iter().map(|result| Ok(result.literal().ok_or_else(unfolded)?.expanded())).collect()
            }
            Ok(results) => {
                out.module_mut()[region].results = ids(&results).into_vec();
                tandem_eval::run_region(&out.module(), region, inputs).map_err(named)
            }
            Err(Stop::NeedsValue) => Err(unfolded()),
            Err(Stop::Error(error)) => Err(named(error)),
        }
    }

    /// The declared types, with a rank where the operands' ranks settle it: so a sum of a dynamic tensor is static.
    fn result_types(self, site: &Site, operands: &[Val]) -> Vec<Type> {
        let declared = site.results.clone();
        // A lenient comparison gives a scalar for shapes that clash, which no trial would show.
        let is_lenient = matches!(site.flag("incompatible_shape_error", true), Ok(false));
        if is_lenient || declared.iter().all(|ty| ty.dims().is_some()) {
            return declared;
        }
        // A size of 1 suits any other. A size of 2 shows up the ops whose rank depends on sizes, such as a squeeze.
        let Some(ranked) = self.trial(site, operands, 1) else { return declared };
        if self.trial(site, operands, 2).is_some_and(|other| other != ranked) {
            return declared;
        }
        declared.into_iter().zip(ranked).map(|(ty, ranked)| if ty.dims().is_some() { ty } else { ranked }).collect()
    }

    /// The ranks and element types of the results if every dynamic dimension had this size.
    fn trial(self, site: &Site, operands: &[Val], size: usize) -> Option<Vec<Type>> {
        let trial = Emitter::new(Module::default());
        let region = trial.new_region();
        let stand_in = |operand: &Val| {
            let dims: Shape = operand.ty().dims()?.iter().map(|&own| if own == DYNAMIC { size } else { own }).collect();
            let unknown = || trial.argument(region, Type::tensor(operand.element(), &dims));
            Some(operand.literal().map_or_else(unknown, |literal| trial.literal(literal)))
        };
        let results = self.run(&trial, site, &operands.iter().map(stand_in).collect::<Option<Vec<_>>>()?).ok()?;
        let ranked = |result: &Val| Some(Type::tensor(result.element(), &vec![DYNAMIC; result.ty().dims()?.len()]));
        results.iter().map(ranked).collect()
    }
}
