//! The pretty forms that follow one pattern, for the parser and the printer alike:
//! `name operands, keyword = value, ... {attributes} : types`.

use tandem_ir::op::{Binary, Unary};

#[derive(Clone, Copy)]
pub struct Form {
    pub clauses: &'static [Clause],
    pub types: Types,
}

/// The keyword, the property that it sets, and how the value is written.
pub struct Clause(pub &'static str, pub &'static str, pub Written);

#[derive(Clone, Copy)]
pub enum Written {
    /// `[1, 2]`
    List,
    /// `1`, `true` or `"text"`
    Plain,
    /// A bare member of the enumeration of this name.
    Member(&'static str),
}

/// The short way to write an op's types. `(operands) -> results` is read in place of any of them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Types {
    /// There is none.
    Functional,
    /// One type for every operand and the result.
    Same,
    /// `operands -> result`
    Arrow,
    /// The predicate's, and one for the rest.
    Select,
    /// The result's, from which the operands' follow.
    Result,
    /// One for each operand and its result.
    Pairwise,
}

pub fn form(name: &str) -> Option<Form> {
    use Types::*;
    use Written::*;
    let Some(short) = name.strip_prefix("stablehlo.") else {
        let types = match name {
            _ if name.starts_with("chlo.broadcast_") => Functional,
            "chlo.tan" | "chlo._asin_acos_kernel" => Arrow,
            _ if Unary::from_name(name).is_some() || Binary::from_name(name).is_some() => Arrow,
            _ => return None,
        };
        return Some(Form { clauses: &[], types });
    };
    let (clauses, types): (&[Clause], _) = match short {
        "is_finite" | "bitcast_convert" | "reshape" | "dynamic_reshape" | "dynamic_update_slice" => (&[], Functional),
        "dynamic_pad" | "real_dynamic_slice" => (&[], Functional),
        "convert" | "clamp" | "uniform_quantize" | "uniform_dequantize" | "after_all" => (&[], Same),
        "complex" | "tuple" | "create_token" | "replica_id" | "partition_id" => (&[], Result),
        "select" => (&[], Select),
        "iota" => (&[Clause("dim", "iota_dimension", Plain)], Result),
        "dynamic_iota" => (&[Clause("dim", "iota_dimension", Plain)], Functional),
        "broadcast" => (&[Clause("sizes", "broadcast_sizes", List)], Functional),
        "broadcast_in_dim" | "dynamic_broadcast_in_dim" => {
            (&[Clause("dims", "broadcast_dimensions", List)], Functional)
        }
        "transpose" => (&[Clause("dims", "permutation", List)], Functional),
        "reverse" => (&[Clause("dims", "dimensions", List)], Same),
        "dynamic_slice" => (&[Clause("sizes", "slice_sizes", List)], Functional),
        "concatenate" | "get_dimension_size" | "set_dimension_size" => {
            (&[Clause("dim", "dimension", Plain)], Functional)
        }
        "cholesky" => (&[Clause("lower", "lower", Plain)], Same),
        "einsum" | "unary_einsum" => (&[Clause("config", "einsum_config", Plain)], Functional),
        "fft" => (&[Clause("type", "fft_type", Member("fft_type")), Clause("length", "fft_length", List)], Functional),
        "rng" => (&[Clause("distribution", "rng_distribution", Member("rng_distribution"))], Functional),
        "rng_bit_generator" => (&[Clause("algorithm", "rng_algorithm", Member("rng_algorithm"))], Functional),
        "pad" => (
            &[
                Clause("low", "edge_padding_low", List),
                Clause("high", "edge_padding_high", List),
                Clause("interior", "interior_padding", List),
            ],
            Functional,
        ),
        _ if Unary::from_name(name).is_some() || Binary::from_name(name).is_some() => (&[], Same),
        _ => return None,
    };
    Some(Form { clauses, types })
}
