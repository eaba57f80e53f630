//! StableHLO's ops, whose options are their attributes with the nested ones spread out.

use std::sync::Arc;

use tandem_ir::{Attribute, Attributes, Literal, Result, Tensor, Values};

use super::Writer;
use super::subgraph::Step;
use crate::read::unsupported;

/// For an op: the attribute that gathers some options, how its text opens, and those options.
const NESTED: [(&str, &str, &str, &str); 4] = [
    (
        "stablehlo.convolution",
        "dimension_numbers",
        "#stablehlo.conv<raw ",
        "input_batch_dimension input_feature_dimension input_spatial_dimensions kernel_input_feature_dimension \
         kernel_output_feature_dimension kernel_spatial_dimensions output_batch_dimension output_feature_dimension \
         output_spatial_dimensions",
    ),
    (
        "stablehlo.dot_general",
        "dot_dimension_numbers",
        "#stablehlo.dot<",
        "lhs_batching_dimensions rhs_batching_dimensions lhs_contracting_dimensions rhs_contracting_dimensions",
    ),
    (
        "stablehlo.gather",
        "dimension_numbers",
        "#stablehlo.gather<",
        "offset_dims collapsed_slice_dims start_index_map index_vector_dim",
    ),
    (
        "stablehlo.scatter",
        "scatter_dimension_numbers",
        "#stablehlo.scatter<",
        "update_window_dims inserted_window_dims scatter_dims_to_operand_dims index_vector_dim",
    ),
];
/// Lists that are left out, and not empty, where they have their defaults.
const OPTIONAL: [&str; 8] = [
    "window_strides",
    "padding",
    "lhs_dilation",
    "rhs_dilation",
    "window_reversal",
    "precision_config",
    "base_dilations",
    "window_dilations",
];

fn word(kind: &str, word: &str) -> Attribute {
    Attribute::Opaque(format!("#stablehlo<{kind} {word}>").into())
}

/// `None` if the option has a value without a meaning.
fn attribute(name: &str, option: &Attribute) -> Option<Attribute> {
    let integers = || option.as_array()?.iter().map(Attribute::as_integer).collect::<Option<Vec<_>>>();
    Some(match name {
        "comparison_direction" | "rng_algorithm" => word(name, option.as_str()?),
        "compare_type" => word("comparison_type", option.as_str()?),
        "precision_config" => {
            let precision = |at: i64| Some(word("precision", ["DEFAULT", "HIGH", "HIGHEST"].get(at as usize)?));
            Attribute::Array(integers()?.into_iter().map(precision).collect::<Option<_>>()?)
        }
        "padding" => {
            let margins = integers().filter(|margins| margins.len().is_multiple_of(2))?;
            Attribute::Dense(Arc::new(Literal::new(Tensor::new(&[margins.len() / 2, 2], &margins))))
        }
        _ => option.clone(),
    })
}

impl Writer<'_> {
    pub(super) fn stablehlo(&mut self, name: &str, step: Step) -> Result<Values> {
        let offset = step.operator.offset;
        if step.tensors.iter().any(|tensor| tensor.quantization.is_some()) {
            return Err(unsupported(offset, format!("{name} on quantized tensors")));
        } else if name == "stablehlo.custom_call" {
            return Err(unsupported(offset, format!("a {name} that calls subgraphs")));
        }
        let mut attributes = Attributes::default();
        for (field, option) in step.operator.options.entries() {
            if !(OPTIONAL.contains(&&**field) && option.as_array().is_some_and(<[_]>::is_empty)) {
                let meaningless = || unsupported(offset, format!("this `{field}` of {name}"));
                attributes.set(field, attribute(field, option).ok_or_else(meaningless)?);
            }
        }
        if let Some((_, nested, opening, fields)) = NESTED.iter().find(|nested| nested.0 == name) {
            let entry = |field: &str| {
                let value = attributes.remove(field).expect("the op's options have this field");
                format!("{field} = {}", tandem_syntax::attribute_text(&value).replace(" : i64", ""))
            };
            let entries: Vec<_> = fields.split_whitespace().map(entry).collect();
            attributes.set(nested, Attribute::Opaque(format!("{opening}{}>", entries.join(", ")).into()));
        }
        let mut regions = Vec::new();
        for &applied in &step.operator.subgraphs {
            let types = self.types(applied, &self.model.subgraphs[applied].inputs)?;
            let call = |this: &mut Self, arguments: &[_]| this.call_subgraph(applied, arguments, Attributes::default());
            regions.push(self.region_ending("stablehlo.return", types, call)?);
        }
        Ok(self.op_with_regions(name, &step.operands, step.types, attributes, &regions))
    }
}
