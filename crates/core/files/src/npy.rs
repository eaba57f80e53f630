//! One array in NumPy's format.

use std::io::{self, Read, Write};

use npyz::{DType, Endianness, NpyHeader, Order};
use tandem_ir::{ElementClass, ElementType, Shape, Tensor, limits};

use crate::Entry;

/// Stands for any one-byte type that NumPy lacks.
const SOME_BYTE: ElementType = ElementType::F8E4M3FN;

/// NumPy's letter for a type that it has.
fn letter(element: ElementType) -> Option<char> {
    match element.class() {
        ElementClass::Bool => Some('b'),
        ElementClass::Signed if element.bits() >= 8 => Some('i'),
        ElementClass::Unsigned if element.bits() >= 8 => Some('u'),
        ElementClass::Float if element.bits() >= 16 && element != ElementType::BF16 => Some('f'),
        ElementClass::Complex => Some('c'),
        _ => None,
    }
}

/// Gives an untyped array the type that is wanted of it, if NumPy would have stored that type so.
pub fn reinterpret(tensor: Tensor, wanted: ElementType) -> Tensor {
    if tensor.element() != SOME_BYTE || wanted.size() != 1 || letter(wanted).is_some() {
        return tensor;
    }
    let (mut tensor, unused) = (tensor.retyped(wanted), 8 - wanted.bits());
    for byte in tensor.bytes_mut() {
        let high = *byte << unused;
        *byte = if wanted.class() == ElementClass::Signed { (high as i8 >> unused) as u8 } else { high >> unused };
    }
    tensor
}

/// The start of an array's header, and whether its type is float8_e5m2.
///
/// Alone among the types of ml_dtypes, that one is saved as a float, `<f1`. The header's parser knows no such size, so
/// it is shown raw bytes.
fn read_start(reader: &mut impl Read) -> io::Result<(Vec<u8>, bool)> {
    const TO_THE_END_OF_THE_TYPE: u64 = 32;
    let mut start = Vec::new();
    reader.take(TO_THE_END_OF_THE_TYPE).read_to_end(&mut start)?;
    let found = start.windows(5).position(|word| matches!(word, [b'\'', b'<' | b'>' | b'|', b'f', b'1', b'\'']));
    if let Some(at) = found {
        start[at + 1..at + 3].copy_from_slice(b"|V");
    }
    Ok((start, found.is_some()))
}

/// `available` bounds what the reader can give, so that a false header allocates nothing.
pub(crate) fn read(name: &str, mut reader: impl Read, available: u64) -> Result<Entry, String> {
    let (start, is_e5m2) = read_start(&mut reader).map_err(|error| format!("{name:?} is damaged: {error}"))?;
    let mut reader = start.as_slice().chain(reader);
    let header =
        NpyHeader::from_reader(&mut reader).map_err(|error| format!("{name:?} is not a plain array: {error}"))?;
    let DType::Plain(dtype) = header.dtype() else { return Err(format!("{name:?} is a structured array")) };
    let (kind, size) = (dtype.type_char().to_str(), dtype.num_bytes().unwrap_or(0));
    let known =
        ElementType::ALL.iter().find(|ty| ty.size() == size && letter(**ty).is_some_and(|c| kind.starts_with(c)));
    let element = match (known, kind, size) {
        (Some(&element), ..) => element,
        (_, "V", 1) if is_e5m2 => ElementType::F8E5M2,
        (_, "V", 1) => SOME_BYTE,
        (_, "V", 2) => ElementType::BF16,
        (_, "S" | "U", 1..) => ElementType::String,
        _ => return Err(format!("{name:?} has the dtype {dtype}, which no tensor can hold")),
    };
    let shape: Shape = header.shape().iter().map(|&size| size as usize).collect();
    let len = shape.iter().try_fold(size, |len, &size| len.checked_mul(size)).filter(|&len| len as u64 <= available);
    let (Some(len), true) = (len, shape.len() <= limits::RANK) else {
        return Err(format!("{name:?} has the shape {shape:?}, but only {available} bytes"));
    };

    let mut raw = if element == ElementType::String {
        Tensor::zeros(ElementType::U8, &[len])
    } else {
        Tensor::zeros(element, &shape)
    };
    let bytes = raw.bytes_mut();
    // Reading on to the end is what makes an archive compare its checksum.
    (reader.read_exact(bytes).and_then(|()| reader.read(&mut [0])))
        .map_err(|error| format!("{name:?} is damaged: {error}"))?;
    if dtype.endianness() == Endianness::Big && kind != "S" {
        bytes.chunks_exact_mut(if kind == "U" { 4 } else { element.real().size() }).for_each(<[u8]>::reverse);
    }
    if header.order() == Order::Fortran {
        to_row_major(bytes, &shape, size);
    }
    if element == ElementType::Bool {
        bytes.iter_mut().for_each(|byte| *byte = (*byte).min(1));
    }
    let tensor = match element {
        ElementType::String => {
            Tensor::from_strings(&shape, bytes.chunks(size).map(|field| text(field, kind == "U")).collect())
        }
        _ => raw,
    };
    Ok(Entry { name: name.into(), tensor, untyped: kind == "V" && !is_e5m2 })
}

fn to_row_major(bytes: &mut [u8], shape: &[usize], size: usize) {
    let columns = bytes.to_vec();
    for (index, slot) in bytes.chunks_exact_mut(size).enumerate() {
        let (at, _) = shape.iter().rev().fold((0, index), |(at, rest), &len| (at * len + rest % len, rest / len));
        slot.copy_from_slice(&columns[at * size..][..size]);
    }
}

/// A fixed-width field of bytes or of UTF-32, without its padding.
fn text(field: &[u8], is_unicode: bool) -> Vec<u8> {
    let character = |code: &[u8; 4]| char::from_u32(u32::from_le_bytes(*code)).unwrap_or(char::REPLACEMENT_CHARACTER);
    let mut bytes =
        if is_unicode { field.as_chunks().0.iter().map(character).collect::<String>().into() } else { field.to_vec() };
    bytes.truncate(bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1));
    bytes
}

pub(crate) fn write(tensor: &Tensor, writer: &mut impl Write) -> io::Result<()> {
    const PREAMBLE: usize = 10;
    let element = tensor.element();
    let width = tensor.strings().iter().map(Vec::len).max().unwrap_or(0).max(1);
    let dtype = match letter(element) {
        Some(letter) => format!("<{letter}{}", element.size()),
        None if element == ElementType::String => format!("|S{width}"),
        None => format!("|V{}", element.size()),
    };
    let shape: String = tensor.shape().iter().map(|size| format!("{size}, ")).collect();
    let header = format!("{{'descr': '{dtype}', 'fortran_order': False, 'shape': ({shape}), }}");
    let len = (PREAMBLE + header.len() + 1).next_multiple_of(64) - PREAMBLE;
    writer.write_all(
        &[&b"\x93NUMPY\x01\x00"[..], &(len as u16).to_le_bytes(), format!("{header:0$}\n", len - 1).as_bytes()]
            .concat(),
    )?;
    for string in tensor.strings() {
        writer.write_all(string)?;
        writer.write_all(&vec![0; width - string.len()])?;
    }
    if element.is_integer() && element.bits() < 8 {
        return writer
            .write_all(&tensor.bytes().iter().map(|byte| byte & ((1 << element.bits()) - 1)).collect::<Vec<_>>());
    }
    writer.write_all(tensor.bytes())
}
