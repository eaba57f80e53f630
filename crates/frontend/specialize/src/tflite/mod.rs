//! What each of TFLite's builtin ops computes. Most are a TensorFlow op under another name, and use its rule.
//!
//! A quantized tensor arrives as plain integers. Products, sums, means and rectifiers compute on those as TFLite's
//! reference kernels do, and ops that only move elements leave them as they are. Any other op dequantizes, and quantizes
//! its result.

/// A rule named `tfl.NAME`, which runs a TensorFlow op's rule or a function through one of the adapters in `numbers`.
macro_rules! adapted {
    ($adapter:ident $name:literal, $tensorflow:literal) => {
        $crate::tf::many(concat!("tfl.", $name), |op| $adapter(op, $crate::tf::builtin($tensorflow)))
    };
    ($adapter:ident $name:literal, $function:expr) => {
        $crate::tf::many(concat!("tfl.", $name), |op| $adapter(op, $crate::tf::one($name, $function)))
    };
}

mod activations;
mod arithmetic;
mod fixed_point;
mod layers;
mod movement;
mod numbers;
mod products;
mod random;
mod rectifiers;
mod recurrent;
mod reductions;
mod tables;

use tandem_ir::{Attribute, Attributes, ElementType};

use crate::emit::{Val, unranked};
use crate::tf::{Call, Outcome, Rule, Site, builtin};

pub(crate) const PREFIX: &str = "tfl.";

/// The rules under the headings that the documentation gives them.
pub(crate) const FAMILIES: &[(&str, &[&[Rule]])] = &[
    ("Layers", &[layers::RULES, recurrent::RULES]),
    ("Arithmetic and comparisons", &[arithmetic::RULES]),
    ("Activations and normalisation", &[activations::RULES, rectifiers::RULES]),
    ("Pooling and reductions", &[reductions::RULES]),
    ("Shapes and data movement", &[movement::RULES]),
    ("Tables and random numbers", &[tables::RULES, random::RULES]),
];

/// The one result of a TensorFlow op, which sees this op's attributes and some more.
fn tensorflow<'e>(
    op: Call<'e>,
    name: &'static str,
    operands: &[Val<'e>],
    attributes: &[(&str, Attribute)],
    element: ElementType,
) -> Outcome<Val<'e>> {
    let properties: Attributes = attributes.iter().map(|(name, value)| ((*name).into(), value.clone())).collect();
    let site = Site { properties, attributes: op.attributes.clone(), results: vec![unranked(element)] };
    Ok(builtin(name).run(op.out, &site, operands)?[0])
}

/// A list of one size for each dimension of an image, from the attributes that give those between batch and channels.
fn per_dimension(op: Call, names: &[&str]) -> Outcome<Attribute> {
    let spatial = names.iter().map(|name| op.integer(name, 1)).collect::<Result<Vec<_>, _>>()?;
    let all = [1].into_iter().chain(spatial).chain([1]);
    Ok(Attribute::Array(all.map(|size| Attribute::integer(size, ElementType::I64)).collect()))
}
