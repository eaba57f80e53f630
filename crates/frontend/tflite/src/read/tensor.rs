//! What a subgraph says about one of its tensors: its type, its quantization, and where its elements are.

use std::sync::Arc;

use tandem_bytecode::damaged;
use tandem_bytecode::flatbuffer::{Record, Records};
use tandem_ir::{
    DYNAMIC, Diagnostic, ElementType, Quantization, Result, Scalar, Shape, TensorType, Type, TypeKind, limits,
};

use super::{File, TABLE_BYTES, unsupported};

/// The schema's `TensorType`s, as MLIR writes them.
const SCALARS: [&str; 23] = [
    "f32",
    "f16",
    "i32",
    "ui8",
    "i64",
    "!tf_type.string",
    "i1",
    "i16",
    "complex<f32>",
    "i8",
    "f64",
    "complex<f64>",
    "ui64",
    "!tf_type.resource",
    "!tf_type.variant",
    "ui32",
    "ui16",
    "i4",
    "bf16",
    "i2",
    "ui4",
    "f8E4M3FN",
    "f8E5M2",
];
const VARIANT: u8 = 14;

pub struct TensorInfo<'a> {
    pub name: String,
    /// With the sizes that the signature leaves open.
    pub ty: Type,
    /// With the sizes that the interpreter starts from.
    pub stored_type: Type,
    pub quantization: Option<Arc<Quantization>>,
    /// Empty unless it is a constant.
    pub data: &'a [u8],
    pub(super) sparsity: Option<Record<'a>>,
    /// Whether it is the hidden state of an op, which lasts from one call to the next.
    pub is_variable: bool,
    pub offset: usize,
}

fn scalar(code: u8, offset: usize) -> Result<Scalar> {
    let name = SCALARS.get(usize::from(code)).ok_or_else(|| unsupported(offset, format!("tensors of type {code}")))?;
    Ok(scalar_named(name))
}

/// From its name in MLIR.
pub(super) fn scalar_named(name: &str) -> Scalar {
    ElementType::from_name(name).map_or_else(|| Scalar::Opaque(name.into()), Scalar::Plain)
}

fn tensor_type(shape: Option<Shape>, scalar: Scalar) -> Type {
    Type::new(TypeKind::Tensor(TensorType { shape, scalar, encoding: None }))
}

fn shape(sizes: &[i64], offset: usize) -> Result<Shape> {
    let count = sizes.iter().fold(1usize, |count, &size| count.saturating_mul(size.max(1) as usize));
    if sizes.len() > limits::RANK || count > limits::ELEMENTS {
        let (rank, elements) = (limits::RANK, limits::ELEMENTS);
        return Err(Diagnostic::limit(format!(
            "at byte {offset}, a tensor is past the limits of {rank} dimensions and {elements} elements"
        )));
    }
    let size = |&size: &i64| match size {
        -1 => Ok(DYNAMIC),
        _ => usize::try_from(size).map_err(|_| damaged(offset, format!("a tensor has the shape {sizes:?}"))),
    };
    sizes.iter().map(size).collect()
}

impl<'a> File<'a, '_> {
    pub(super) fn tensor(&self, record: Record<'a>) -> Result<TensorInfo<'a>> {
        let offset = record.offset;
        if record.or_default::<u32>((10, "external_buffer"))? != 0 {
            return Err(unsupported(offset, "weights that are in another file"));
        }
        let (code, data) = (record.or_default((1, "type"))?, self.buffer(record)?);
        let scalar = if code == VARIANT { self.list(record)? } else { scalar(code, offset)? };
        let mut stored = shape(&self.integers(record, (0, "shape"))?, offset)?;
        let signature = shape(&self.integers(record, (7, "shape_signature"))?, offset)?;
        let declared = match scalar {
            // A handle is a scalar, whatever the file says.
            Scalar::Opaque(_) => {
                stored.clear();
                Some(Shape::new())
            }
            _ if !data.is_empty() => Some(stored.clone()),
            _ if !signature.is_empty() => Some(signature),
            // Older converters write a scalar and a tensor of unknown rank alike.
            _ if stored.is_empty() && !record.or_default::<bool>((8, "has_rank"))? => None,
            _ => Some(stored.clone()),
        };
        let stored_type = tensor_type(Some(stored), scalar.clone());
        let quantization = record.optional((4, "quantization"))?.map(|record| self.quantization(record, &stored_type));
        Ok(TensorInfo {
            name: self.text(record, (3, "name"))?,
            ty: tensor_type(declared, scalar),
            stored_type,
            quantization: quantization.transpose()?.flatten(),
            data,
            sparsity: record.optional((6, "sparsity"))?,
            is_variable: record.or_default((5, "is_variable"))?,
            offset,
        })
    }

    /// A tensor list of `Flex` ops, with the type of its items if that is stated.
    fn list(&self, record: Record<'a>) -> Result<Scalar> {
        let subtypes: Records = record.or_default((9, "variant_tensors"))?;
        if subtypes.count != 1 {
            return scalar(VARIANT, record.offset);
        }
        let item = subtypes.get(0)?;
        let dims = shape(&self.integers(item, (0, "shape"))?, item.offset)?;
        let dims = item.or_default::<bool>((2, "has_rank"))?.then_some(dims);
        let item = tensor_type(dims, scalar(item.or_default((1, "type"))?, item.offset)?);
        Ok(Scalar::Opaque(format!("!tf_type.variant<{item}>").into()))
    }

    /// `None` for floats, which may have a recorded range, and for biases, whose scales follow from the other operands'.
    fn quantization(&self, record: Record<'a>, ty: &Type) -> Result<Option<Arc<Quantization>>> {
        let offset = record.offset;
        if record.or_default::<u8>((4, "details_type"))? != 0 {
            return Err(unsupported(offset, "quantization by blocks, along several axes or of a custom kind"));
        }
        let scales: Vec<f32> = record.numbers((2, "scale"))?;
        let mut zero_points: Vec<i64> = record.numbers((3, "zero_point"))?;
        self.budget.spend(TABLE_BYTES + size_of::<u64>() * (scales.len() + zero_points.len()), offset)?;
        let Some(storage) = ty.element().filter(|element| element.is_integer() && element.bits() <= 16) else {
            return Ok(None);
        };
        // A scale of 0 is how some converters say that a tensor is not quantized.
        if matches!(scales[..], [] | [0.0]) {
            return Ok(None);
        }
        if let Some(scale) = scales.iter().find(|scale| !scale.is_finite() || **scale <= 0.0) {
            return Err(damaged(offset, format!("a tensor has the scale {scale}")));
        }
        if let [] | [_] = zero_points[..] {
            zero_points = vec![zero_points.first().copied().unwrap_or(0); scales.len()];
        }
        if zero_points.len() != scales.len()
            || zero_points.iter().any(|zero| zero.unsigned_abs() >> storage.bits() != 0)
        {
            return Err(damaged(offset, format!("expected a zero point of type {storage} for each scale")));
        }
        let axis = record.or_default::<i32>((6, "quantized_dimension"))? as usize;
        let dimension = (scales.len() > 1).then_some(axis);
        if dimension.is_some() && ty.dims().and_then(|dims| dims.get(axis)) != Some(&scales.len()) {
            return Err(damaged(offset, format!("there are {} scales for dimension {axis} of {ty}", scales.len())));
        }
        let scales = scales.into_iter().map(|scale| f64::from(scale).to_bits()).collect();
        let expressed = ElementType::F32;
        Ok(Some(Arc::new(Quantization { storage, range: None, expressed, dimension, scales, zero_points })))
    }
}
