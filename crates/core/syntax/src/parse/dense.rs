//! Numbers, and constants made of them.

use std::{ops::RangeInclusive, sync::Arc};

use tandem_ir::{Attribute, ElementClass, ElementType, Literal, Result, Scalar, Tensor, Type, limits};

use super::Parser;

pub fn integer_range(element: ElementType) -> RangeInclusive<i128> {
    let count = 1i128 << element.bits();
    if element.class() == ElementClass::Signed { -count / 2..=count / 2 - 1 } else { 0..=count - 1 }
}

/// The low bits of a number, extended as the type is stored.
fn stored(bits: u64, element: ElementType) -> u64 {
    let unused = 64 - element.bits();
    match element.class() {
        ElementClass::Signed => ((bits << unused) as i64 >> unused) as u64,
        _ => bits << unused >> unused,
    }
}

/// The elements read so far.
struct Elements {
    element: ElementType,
    bytes: Vec<u8>,
    strings: Vec<Vec<u8>>,
}

impl Elements {
    fn new(element: ElementType) -> Self {
        Self { element, bytes: Vec::new(), strings: Vec::new() }
    }

    fn into_tensor(self, dims: &[usize]) -> Tensor {
        match self.element {
            ElementType::String => Tensor::from_strings(dims, self.strings),
            element => Tensor::from_raw(element, dims, &self.bytes),
        }
    }
}

impl<'a> Parser<'a> {
    pub(super) fn numeral(&mut self) -> &'a str {
        let start = self.start();
        self.at += usize::from(self.byte() == b'-');
        let digits = self.take_while(|byte| byte.is_ascii_alphanumeric() || byte == b'.');
        if !digits.starts_with("0x") && digits.ends_with(['e', 'E']) && matches!(self.byte(), b'+' | b'-') {
            self.at += 1;
            self.take_while(|byte| byte.is_ascii_digit());
        }
        &self.text[start..self.at]
    }

    /// The bits of a float, written in decimal or as those bits in hex.
    pub(super) fn float(&mut self, element: ElementType) -> Result<u64> {
        let start = self.start();
        let numeral = self.numeral();
        let bits = match numeral.strip_prefix("0x") {
            Some(hex) => u64::from_str_radix(hex, 16).ok().filter(|&bits| stored(bits, element) == bits),
            None => numeral.parse().ok().zip(element.float_format()).map(|(value, format)| format.encode(value)),
        };
        bits.ok_or_else(|| self.expected_at(start, &format!("a number of type {element}")))
    }

    /// The bits of an integer or a boolean. A signless type may be written as signed or as unsigned.
    pub(super) fn whole_number(&mut self, element: ElementType) -> Result<u64> {
        let start = self.start();
        let value = match self.numeral() {
            "true" if element == ElementType::Bool => Some(1),
            "false" if element == ElementType::Bool => Some(0),
            numeral if numeral.contains("0x") => i128::from_str_radix(&numeral.replacen("0x", "", 1), 16).ok(),
            numeral => numeral.parse().ok(),
        };
        let value = value.filter(|value| (*integer_range(element).start()..1 << element.bits()).contains(value));
        let value = value.ok_or_else(|| self.expected_at(start, &format!("a number that fits {element}")))?;
        Ok(stored(value as u64, element))
    }

    fn element(&mut self, into: &mut Elements) -> Result<()> {
        let part = into.element.real();
        let mut push = |bits: u64| into.bytes.extend_from_slice(&bits.to_le_bytes()[..part.size()]);
        match into.element.class() {
            ElementClass::String => into.strings.push(self.string()?.into()),
            ElementClass::Float => push(self.float(part)?),
            ElementClass::Complex => {
                self.expect(b'(')?;
                push(self.float(part)?);
                self.expect(b',')?;
                push(self.float(part)?);
                self.expect(b')')?;
            }
            _ => push(self.whole_number(part)?),
        }
        Ok(())
    }

    fn rows(&mut self, dims: &[usize], into: &mut Elements) -> Result<()> {
        let Some((&size, inner)) = dims.split_first() else { return self.element(into) };
        let (start, mut found) = (self.start(), 0);
        self.expect(b'[')?;
        while self.more(b']', found == 0)? {
            self.rows(inner, into)?;
            found += 1;
        }
        if found != size {
            return Err(
                self.error(start, format!("expected {size} items in this list, as its type says, found {found}"))
            );
        }
        Ok(())
    }

    /// What follows `dense`, which is at `start`.
    pub(super) fn dense(&mut self, start: usize) -> Result<Attribute> {
        let open = self.start();
        self.bracketed(b'<')?;
        self.expect(b':')?;
        let ty = self.ty()?;
        let (Some(tensor), Some(dims), Some(count)) = (ty.as_tensor(), ty.static_dims(), ty.count()) else {
            return Err(self.error(start, format!("expected a constant of a static tensor type, found {ty}")));
        };
        let element = match &tensor.scalar {
            Scalar::Plain(element) => *element,
            Scalar::Quantized(quantization) => quantization.storage,
            Scalar::Opaque(name) if &**name == "index" => ElementType::I64,
            Scalar::Opaque(_) => return Ok(self.as_written(start)),
        };
        if count * element.size() > limits::CONSTANT_BYTES {
            let message = format!("a constant of type {ty} takes more than {} bytes", limits::CONSTANT_BYTES);
            return Err(self.past_limit(start, message));
        }
        let end = std::mem::replace(&mut self.at, open + 1);
        let mut elements = Elements::new(element);
        let data = match self.peek() {
            b'>' if count == 0 => elements.into_tensor(dims),
            b'"' if element != ElementType::String => self.hex_elements(element, &ty)?,
            b'[' => {
                self.rows(dims, &mut elements)?;
                elements.into_tensor(dims)
            }
            _ => {
                self.element(&mut elements)?;
                elements.into_tensor(&[])
            }
        };
        self.expect(b'>')?;
        self.at = end;
        let data = if count == 0 { Tensor::zeros(element, dims) } else { data };
        Ok(Attribute::Dense(Arc::new(Literal { ty, data })))
    }

    fn hex_elements(&mut self, element: ElementType, ty: &Type) -> Result<Tensor> {
        let (dims, count) = (ty.dims().unwrap_or_default(), ty.count().unwrap_or(0));
        let start = self.start();
        let digits = self.quoted()?.strip_prefix("0x");
        let not_hex = || self.error(start, "expected `0x` and pairs of hex digits in this string");
        let digits = digits.ok_or_else(not_hex)?;
        let (size, length) = (element.size(), digits.len() / 2);
        if element == ElementType::Bool && length != count && length == count.div_ceil(8) {
            let mut packed = vec![0; length];
            const_hex::decode_to_slice(digits, &mut packed).map_err(|_| not_hex())?;
            let bits: Vec<_> = (0..count).map(|index| packed[index / 8] >> (index % 8) & 1 != 0).collect();
            return Ok(Tensor::from_bools(dims, &bits));
        }
        if length != size && length != count * size {
            return Err(self.error(start, format!("expected {} bytes for {ty}, found {length}", count * size)));
        }
        let mut tensor = Tensor::zeros(element, if length == size { &[] } else { dims });
        const_hex::decode_to_slice(digits, tensor.bytes_mut()).map_err(|_| not_hex())?;
        if element.bits() < 8 {
            tensor.bytes_mut().iter_mut().for_each(|byte| *byte = stored((*byte).into(), element) as u8);
        }
        Ok(tensor)
    }

    /// What follows `array`.
    pub(super) fn dense_array(&mut self) -> Result<Attribute> {
        self.expect(b'<')?;
        let start = self.start();
        let element = ElementType::from_name(self.word()).ok_or_else(|| self.expected_at(start, "an element type"))?;
        let (mut elements, mut count) = (Elements::new(element), 0);
        self.eat(b':');
        while self.more(b'>', count == 0)? {
            self.element(&mut elements)?;
            count += 1;
        }
        Ok(Attribute::DenseArray(Arc::new(elements.into_tensor(&[count]))))
    }
}
