//! The elements of constants.

use tandem_bytecode::flatbuffer::Record;
use tandem_bytecode::{Budget, damaged};
use tandem_ir::{ElementClass, ElementType, Result, Tensor, Type};

use super::{File, TensorInfo, index, sparse};

/// The address of a constant's bytes, the place of its sparse layout, and its type.
pub type Identity = (usize, Option<usize>, Type);

impl<'a> File<'a, '_> {
    /// A tensor's bytes. Buffer 0 is always empty.
    pub(super) fn buffer(&self, tensor: Record<'a>) -> Result<&'a [u8]> {
        let at = tensor.or_default::<u32>((2, "buffer"))?;
        if at == 0 {
            return Ok(&[]);
        }
        let buffer = self.buffers.get(index(at.into(), self.buffers.count, "buffers", tensor.offset)?)?;
        self.inside_or_after(buffer, buffer.or_default((0, "data"))?, 1)
    }

    /// A flatbuffer ends at 2 GiB, so bytes may follow it instead. Then the fields `at` and `at + 1` say where.
    pub(super) fn inside_or_after(&self, record: Record<'a>, inside: &'a [u8], at: usize) -> Result<&'a [u8]> {
        let (start, size): (u64, u64) = (record.or_default((at, "offset"))?, record.or_default((at + 1, "size"))?);
        if start <= 1 {
            return Ok(inside);
        }
        let after = self.bytes.get(start as usize..start.saturating_add(size) as usize);
        after
            .ok_or_else(|| damaged(record.offset, format!("expected {size} bytes at {start}, but the file ends first")))
    }
}

impl TensorInfo<'_> {
    /// Equal for constants that are read from the same bytes in the same way.
    pub fn identity(&self) -> Identity {
        (self.data.as_ptr().addr(), self.sparsity.map(|sparsity| sparsity.offset), self.stored_type.clone())
    }

    /// Of a constant.
    pub fn elements(&self, budget: &Budget) -> Result<Tensor> {
        let ty = &self.stored_type;
        let (Some(element), Some(dims), Some(count)) = (ty.element(), ty.static_dims(), ty.count()) else {
            return Err(damaged(self.offset, format!("a constant has the type {ty}")));
        };
        budget.add_constant(2 * self.data.len());
        // The budget allows twice as much reading as text.
        budget.spend(text_bytes(element, count).max(2 * self.data.len()).saturating_mul(2), self.offset)?;
        let mismatch = || damaged(self.offset, format!("{} bytes do not make a {ty}", self.data.len()));
        if element == ElementType::String {
            return Ok(Tensor::from_strings(dims, strings(self.data, count).ok_or_else(mismatch)?));
        }
        let mut bytes = unpacked(self.data, element);
        if let Some(sparsity) = self.sparsity {
            bytes = sparse::dense(sparsity, &bytes, element.size(), dims, budget)?;
        } else if (count * element.bits() as usize).div_ceil(8) == self.data.len() && is_packed(element) {
            bytes.truncate(count);
        }
        if bytes.len() != count * element.size() {
            return Err(mismatch());
        }
        Ok(Tensor::from_raw(element, dims, &bytes))
    }
}

/// Bytes are written in hexadecimal, and anything else as a list.
fn text_bytes(element: ElementType, count: usize) -> usize {
    const LISTED: usize = "false, ".len();
    count.saturating_mul(if element.bits() < 8 { LISTED } else { 2 * element.size() })
}

fn is_packed(element: ElementType) -> bool {
    element.is_integer() && element.bits() < 8
}

/// A byte for each boolean and each small integer, as tandem stores them. The file packs the lowest bits first.
fn unpacked(data: &[u8], element: ElementType) -> Vec<u8> {
    if element == ElementType::Bool {
        return data.iter().map(|&byte| u8::from(byte != 0)).collect();
    } else if !is_packed(element) {
        return data.to_vec();
    }
    let (bits, unused) = (element.bits() as usize, 8 - element.bits());
    let extended = |field: u8| match element.class() {
        ElementClass::Signed => ((field << unused) as i8 >> unused) as u8,
        _ => field << unused >> unused,
    };
    data.iter().flat_map(|&byte| (0..8).step_by(bits).map(move |shift| byte >> shift)).map(extended).collect()
}

/// The count, then where each string starts and where the last ends, then the characters.
fn strings(data: &[u8], count: usize) -> Option<Vec<Vec<u8>>> {
    let word = |at: usize| Some(u32::from_le_bytes(*data.as_chunks().0.get(at)?) as usize);
    if word(0)? != count {
        return None;
    }
    (1..=count).map(|at| Some(data.get(word(at)?..word(at + 1)?)?.to_vec())).collect()
}
