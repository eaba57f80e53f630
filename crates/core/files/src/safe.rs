//! Named arrays in a safetensors file.

use std::io::Read;

use safetensors::{Dtype, SafeTensors};
use tandem_ir::{ElementType, Tensor};

use crate::Entry;

pub(crate) fn read(mut file: impl Read) -> Result<Vec<Entry>, String> {
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes).map_err(|error| error.to_string())?;
    let mut views = SafeTensors::deserialize(&bytes).map_err(|error| error.to_string())?.tensors();
    views.sort_by(|a, b| a.0.cmp(&b.0));
    let entry = |(name, view): (String, safetensors::tensor::TensorView)| {
        let element = match view.dtype() {
            Dtype::BOOL => ElementType::Bool,
            Dtype::I8 => ElementType::I8,
            Dtype::I16 => ElementType::I16,
            Dtype::I32 => ElementType::I32,
            Dtype::I64 => ElementType::I64,
            Dtype::U8 => ElementType::U8,
            Dtype::U16 => ElementType::U16,
            Dtype::U32 => ElementType::U32,
            Dtype::U64 => ElementType::U64,
            Dtype::F8_E4M3 => ElementType::F8E4M3FN,
            Dtype::F8_E5M2 => ElementType::F8E5M2,
            Dtype::F8_E8M0 => ElementType::F8E8M0FNU,
            Dtype::BF16 => ElementType::BF16,
            Dtype::F16 => ElementType::F16,
            Dtype::F32 => ElementType::F32,
            Dtype::F64 => ElementType::F64,
            Dtype::C64 => ElementType::C64,
            other => return Err(format!("{name:?} has the packed dtype {other:?}")),
        };
        let mut tensor = Tensor::from_raw(element, view.shape(), view.data());
        if element == ElementType::Bool {
            tensor.bytes_mut().iter_mut().for_each(|byte| *byte = (*byte).min(1));
        }
        Ok(Entry { name, tensor, untyped: false })
    };
    views.into_iter().map(entry).collect()
}
