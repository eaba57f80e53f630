//! The attributes of ops that index, slide or contract, under the specification's names.
//!
//! Optional lists are filled in with their defaults, so each has one entry for each dimension it describes.

use std::fmt;

use super::elementwise::named;
use crate::{ElementType, Shape};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Slice {
    pub start_indices: Shape,
    pub limit_indices: Shape,
    pub strides: Shape,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Pad {
    pub edge_padding_low: Vec<i64>,
    pub edge_padding_high: Vec<i64>,
    pub interior_padding: Shape,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Gather {
    pub offset_dims: Shape,
    pub collapsed_slice_dims: Shape,
    pub operand_batching_dims: Shape,
    pub start_indices_batching_dims: Shape,
    pub start_index_map: Shape,
    pub index_vector_dim: usize,
    /// Empty in `dynamic_gather`.
    pub slice_sizes: Shape,
    pub indices_are_sorted: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Scatter {
    pub update_window_dims: Shape,
    pub inserted_window_dims: Shape,
    pub input_batching_dims: Shape,
    pub scatter_indices_batching_dims: Shape,
    pub scatter_dims_to_operand_dims: Shape,
    pub index_vector_dim: usize,
    pub indices_are_sorted: bool,
    pub unique_indices: bool,
}

/// Of `reduce_window`; and of `select_and_scatter`, whose dilations are all 1.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Window {
    pub window_dimensions: Shape,
    pub window_strides: Shape,
    pub base_dilations: Shape,
    pub window_dilations: Shape,
    pub padding: Vec<(i64, i64)>,
}

named! {
    Precision { Default "DEFAULT", High "HIGH", Highest "HIGHEST", }
}

/// What a product rounds an operand to, or sums in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ProductType {
    Element(ElementType),
    /// An f32 with 10 bits of mantissa. No tensor holds it.
    Tf32,
}

impl fmt::Display for ProductType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Element(element) => element.fmt(f),
            Self::Tf32 => f.write_str("tf32"),
        }
    }
}

/// How a product is to be computed, whatever the types of its tensors and whichever machine runs it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct DotAlgorithm {
    pub lhs_precision_type: ProductType,
    pub rhs_precision_type: ProductType,
    pub accumulation_type: ProductType,
    pub lhs_component_count: i64,
    pub rhs_component_count: i64,
    pub num_primitive_operations: i64,
    pub allow_imprecise_accumulation: bool,
}

/// As in MLIR text.
impl fmt::Display for DotAlgorithm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "<lhs_precision_type = {}, ", self.lhs_precision_type)?;
        write!(f, "rhs_precision_type = {}, ", self.rhs_precision_type)?;
        write!(f, "accumulation_type = {}, ", self.accumulation_type)?;
        write!(f, "lhs_component_count = {}, ", self.lhs_component_count)?;
        write!(f, "rhs_component_count = {}, ", self.rhs_component_count)?;
        write!(f, "num_primitive_operations = {}, ", self.num_primitive_operations)?;
        write!(f, "allow_imprecise_accumulation = {}>", self.allow_imprecise_accumulation)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Dot {
    pub lhs_batching_dimensions: Shape,
    pub rhs_batching_dimensions: Shape,
    pub lhs_contracting_dimensions: Shape,
    pub rhs_contracting_dimensions: Shape,
    /// One for each operand, or none.
    pub precision_config: Vec<Precision>,
    /// Engines do not read it: `to_core` writes its roundings as ops of their own.
    pub algorithm: Option<DotAlgorithm>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct RaggedDot {
    pub dot: Dot,
    pub lhs_ragged_dimensions: Shape,
    pub rhs_group_dimensions: Shape,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Convolution {
    pub window_strides: Shape,
    /// Zeros in `dynamic_conv`.
    pub padding: Vec<(i64, i64)>,
    pub lhs_dilation: Shape,
    pub rhs_dilation: Shape,
    pub window_reversal: Vec<bool>,
    pub input_batch_dimension: usize,
    pub input_feature_dimension: usize,
    pub input_spatial_dimensions: Shape,
    pub kernel_input_feature_dimension: usize,
    pub kernel_output_feature_dimension: usize,
    pub kernel_spatial_dimensions: Shape,
    pub output_batch_dimension: usize,
    pub output_feature_dimension: usize,
    pub output_spatial_dimensions: Shape,
    pub feature_group_count: usize,
    pub batch_group_count: usize,
    /// One for each operand, or none.
    pub precision_config: Vec<Precision>,
}

named! {
    FftType { Fft "FFT", Ifft "IFFT", Rfft "RFFT", Irfft "IRFFT", }
}

named! {
    Transposition { None "NO_TRANSPOSE", Transpose "TRANSPOSE", Adjoint "ADJOINT", }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TriangularSolve {
    pub left_side: bool,
    pub lower: bool,
    pub unit_diagonal: bool,
    pub transpose_a: Transposition,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct BatchNorm {
    /// The bits of an `f32`.
    pub epsilon: u32,
    pub feature_index: usize,
}

named! {
    RngDistribution { Uniform "UNIFORM", Normal "NORMAL", }
}

named! {
    RngAlgorithm { Default "DEFAULT", ThreeFry "THREE_FRY", Philox "PHILOX", }
}
