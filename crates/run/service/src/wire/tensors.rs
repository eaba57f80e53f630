//! Tensors as a header and chunks.

use bytes::Bytes;
use tandem_ir::{Diagnostic, ElementClass, ElementType, Result, Shape, Tensor, Type, limits};

use super::CHUNK_BYTES;
use crate::proto;

/// Of the length before each string.
const LENGTH_BYTES: usize = 8;

pub(crate) fn dimensions(shape: &[usize]) -> Vec<u64> {
    shape.iter().map(|&size| size as u64).collect()
}

/// A tensor's type, without data.
pub(crate) fn header(element: ElementType, shape: &[usize]) -> proto::Tensor {
    proto::Tensor { element_type: element.name().into(), dimensions: dimensions(shape), ..Default::default() }
}

/// The header holds the data if that fits in `room`, which it then takes from. Otherwise the data is left for chunks.
pub(crate) fn encode(tensor: Tensor, room: &mut usize) -> (proto::Tensor, Chunks) {
    let mut header = header(tensor.element(), tensor.shape());
    let mut data = if tensor.element() == ElementType::String {
        let parts = tensor.strings().iter().map(|string| [&(string.len() as u64).to_le_bytes()[..], string].concat());
        parts.flatten().collect()
    } else {
        tensor.into_shared()
    };
    if data.len() <= *room {
        *room -= data.len();
        header.data = std::mem::take(&mut data);
    }
    header.remaining_bytes = data.len() as u64;
    (header, Chunks(data))
}

/// Views of the data, not copies.
pub(crate) struct Chunks(Bytes);

impl Iterator for Chunks {
    type Item = Bytes;

    fn next(&mut self) -> Option<Bytes> {
        (!self.0.is_empty()).then(|| self.0.split_to(self.0.len().min(CHUNK_BYTES)))
    }
}

pub(crate) fn decode_type(element_type: &str, dimensions: &[u64]) -> Result<(ElementType, Shape)> {
    let element = ElementType::from_name(element_type).ok_or_else(|| {
        Diagnostic::invalid(format!("{element_type:?} is not an element type"))
            .help("use its name in MLIR text, such as f32, i32, ui8 or i1")
    })?;
    let count = dimensions.iter().fold(1u64, |count, &size| count.saturating_mul(size.max(1)));
    if dimensions.len() > limits::RANK || count > limits::ELEMENTS as u64 {
        let (rank, elements) = (limits::RANK, limits::ELEMENTS);
        return Err(Diagnostic::limit(format!("a tensor has more than {rank} dimensions or {elements} elements")));
    }
    Ok((element, dimensions.iter().map(|&size| size as usize).collect()))
}

/// A tensor whose data may still be on its way.
pub(crate) struct Arriving {
    /// For strings, the bytes of their encoding.
    data: Tensor,
    filled: usize,
    string_shape: Option<Shape>,
}

impl Arriving {
    pub(crate) fn new(header: proto::Tensor) -> Result<Self> {
        let (element, shape) = decode_type(&header.element_type, &header.dimensions)?;
        let (count, filled) = (shape.iter().product::<usize>(), header.data.len());
        let size = (header.remaining_bytes as usize).saturating_add(filled);
        let is_text = element == ElementType::String;
        let expected = count * if is_text { LENGTH_BYTES } else { element.size() };
        if size != expected && !(is_text && (expected..=limits::ELEMENTS).contains(&size)) {
            let ty = Type::tensor(element, &shape);
            return Err(Diagnostic::invalid(format!("a {ty} takes {expected} bytes, but {size} were sent")));
        }
        let (stored, dims) = if is_text { (ElementType::U8, &[size][..]) } else { (element, &shape[..]) };
        let data = if filled == size {
            Tensor::from_raw(stored, dims, &header.data)
        } else {
            let mut data = Tensor::zeros(stored, dims);
            data.bytes_mut()[..filled].copy_from_slice(&header.data);
            data
        };
        Ok(Self { data, filled, string_shape: is_text.then_some(shape) })
    }

    pub(crate) fn missing(&self) -> usize {
        self.data.bytes().len() - self.filled
    }

    pub(crate) fn fill(&mut self, chunk: &[u8]) -> Result<()> {
        if chunk.len() > self.missing() {
            let (sent, missing) = (chunk.len(), self.missing());
            return Err(Diagnostic::invalid(format!("a chunk has {sent} bytes, but its tensor lacks only {missing}")));
        }
        self.data.bytes_mut()[self.filled..][..chunk.len()].copy_from_slice(chunk);
        self.filled += chunk.len();
        Ok(())
    }

    pub(crate) fn finish(self) -> Result<Tensor> {
        if self.missing() > 0 {
            return Err(Diagnostic::invalid(format!("the last {} bytes of a tensor never came", self.missing())));
        }
        match self.string_shape {
            Some(shape) => decode_strings(&shape, self.data.bytes())
                .ok_or_else(|| Diagnostic::invalid("the lengths of a tensor's strings do not add up to its data")),
            None => require_canonical(&self.data).map(|()| self.data),
        }
    }
}

fn decode_strings(shape: &[usize], mut data: &[u8]) -> Option<Tensor> {
    let next = |_| {
        let (length, rest) = data.split_first_chunk::<LENGTH_BYTES>()?;
        let (string, rest) = rest.split_at_checked(u64::from_le_bytes(*length) as usize)?;
        data = rest;
        Some(string.to_vec())
    };
    let strings = (0..shape.iter().product::<usize>()).map(next).collect::<Option<_>>()?;
    data.is_empty().then(|| Tensor::from_strings(shape, strings))
}

/// Kernels rely on the spare bits of types narrower than a byte.
fn require_canonical(tensor: &Tensor) -> Result<()> {
    let element = tensor.element();
    let spare = 8u32.saturating_sub(element.bits());
    if spare == 0 {
        return Ok(());
    }
    let canonical = |byte: u8| match element.class() {
        ElementClass::Signed => ((byte << spare) as i8 >> spare) as u8,
        _ => byte << spare >> spare,
    };
    match tensor.bytes().iter().find(|&&byte| byte != canonical(byte)) {
        Some(byte) => Err(Diagnostic::invalid(format!("the byte {byte:#04x} is not a value of {element}"))),
        None => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn through(tensor: &Tensor, mut room: usize) -> Result<Tensor> {
        let (header, mut chunks) = encode(tensor.clone(), &mut room);
        let mut arriving = Arriving::new(header)?;
        chunks.try_for_each(|chunk| arriving.fill(&chunk))?;
        arriving.finish()
    }

    #[test]
    fn tensors_survive_whole_and_in_chunks() {
        let long: Vec<u32> = (0..200_000).collect();
        for tensor in [
            Tensor::new(&[2, 100_000], &long),
            Tensor::zeros(ElementType::C128, &[3, 0]),
            Tensor::from_raw(ElementType::I4, &[2], &[0xf8, 7]),
            Tensor::from_strings(&[3], vec![b"a".to_vec(), Vec::new(), vec![0xff; 300_000]]),
        ] {
            assert_eq!(through(&tensor, 0).unwrap(), tensor);
            assert_eq!(through(&tensor, usize::MAX).unwrap(), tensor);
        }
    }

    #[test]
    fn malformed_tensors_are_refused() {
        let refusal = |element_type: &str, dimensions: &[u64], data: &'static [u8]| {
            let (element_type, dimensions) = (element_type.into(), dimensions.into());
            let header = proto::Tensor { element_type, dimensions, data: data.into(), remaining_bytes: 0 };
            Arriving::new(header).and_then(Arriving::finish).unwrap_err().message.clone()
        };
        assert_eq!(refusal("float", &[], b""), "\"float\" is not an element type");
        assert_eq!(refusal("f32", &[2], b"1234"), "a tensor<2xf32> takes 8 bytes, but 4 were sent");
        assert_eq!(refusal("i1", &[1], b"\x02"), "the byte 0x02 is not a value of i1");
        assert!(refusal("f32", &[0, u64::MAX, 2], b"").contains("more than"));
        assert!(refusal("!tf_type.string", &[], b"\xff\xff\xff\xff\xff\xff\xff\xffa").contains("do not add up"));
    }
}
