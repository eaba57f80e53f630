//! A dense, row-major array that is cheap to clone.

use std::fmt;

use bytemuck::Pod;
use bytes::Bytes;
use smallvec::SmallVec;
use triomphe::Arc;

use crate::buffer::{Aligned, Buffer};
use crate::meter::Charge;
use crate::{Element, ElementClass, ElementType};

/// Sizes along each dimension, or a list of dimensions.
pub type Shape = SmallVec<[usize; 4]>;

/// A dense, row-major array. Clones share memory, which is copied on the first write.
#[derive(Clone)]
pub struct Tensor {
    element: ElementType,
    shape: Shape,
    /// With no weak count, asking whether it is shared takes no locked instruction.
    buffer: Arc<Buffer>,
}

fn count(shape: &[usize]) -> usize {
    if shape.contains(&0) { 0 } else { shape.iter().product() }
}

impl Tensor {
    fn with(element: ElementType, shape: &[usize], buffer: Buffer) -> Self {
        assert_eq!(buffer.bytes().len(), count(shape) * element.size(), "the data does not fill {shape:?} {element}");
        Self { element, shape: Shape::from_slice(shape), buffer: Arc::new(buffer) }
    }

    /// All bits zero, or all strings empty.
    pub fn zeros(element: ElementType, shape: &[usize]) -> Self {
        match element {
            ElementType::String => {
                let _charge = Charge::new(count(shape) * size_of::<Vec<u8>>());
                Self::with(element, shape, Buffer::Strings { strings: vec![Vec::new(); count(shape)], _charge })
            }
            _ => Self::with(element, shape, Buffer::Owned(Aligned::zeroed(count(shape) * element.size()))),
        }
    }

    /// Copies the values. Panics unless they fill the shape.
    pub fn new<T: Element>(shape: &[usize], values: &[T]) -> Self {
        Self::from_raw(T::TYPE, shape, bytemuck::cast_slice(values))
    }

    pub fn scalar<T: Element>(value: T) -> Self {
        Self::new(&[], &[value])
    }

    /// Copies the values. Panics unless they fill the shape.
    pub fn from_bools(shape: &[usize], values: &[bool]) -> Self {
        Self::from_raw(ElementType::Bool, shape, bytemuck::cast_slice(values))
    }

    /// Copies little-endian elements. Panics unless they fill the shape.
    pub fn from_raw(element: ElementType, shape: &[usize], bytes: &[u8]) -> Self {
        assert_ne!(element, ElementType::String, "strings have no raw form");
        Self::with(element, shape, Buffer::Owned(Aligned::copy_of(bytes)))
    }

    /// Like [`Tensor::from_raw`], but copies only if the bytes are not aligned for their type.
    pub fn from_shared(element: ElementType, shape: &[usize], bytes: Bytes) -> Self {
        if bytes.is_empty() || !bytes.as_ptr().addr().is_multiple_of(element.size()) {
            return Self::from_raw(element, shape, &bytes);
        }
        Self::with(element, shape, Buffer::Borrowed(bytes))
    }

    /// Panics unless the strings fill the shape.
    pub fn from_strings(shape: &[usize], strings: Vec<Vec<u8>>) -> Self {
        assert_eq!(strings.len(), count(shape), "the strings do not fill {shape:?}");
        let _charge = Charge::new(strings.iter().map(|string| size_of_val(string) + string.len()).sum());
        Self::with(ElementType::String, shape, Buffer::Strings { strings, _charge })
    }

    /// A tensor of any numeric type, every element of which is the nearest to `value`.
    pub fn filled(element: ElementType, shape: &[usize], value: f64) -> Self {
        let bits = match element.real().float_format() {
            Some(format) => format.encode(value),
            None if element == ElementType::Bool => u64::from(value != 0.0),
            None => value as i128 as u64,
        };
        let mut tensor = Self::zeros(element, shape);
        let size = element.size();
        for slot in tensor.bytes_mut().chunks_exact_mut(size) {
            slot.copy_from_slice(&u128::from(bits).to_le_bytes()[..size]);
        }
        tensor
    }

    #[inline]
    pub fn element(&self) -> ElementType {
        self.element
    }

    #[inline]
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        count(&self.shape)
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The elements, little-endian. Empty for strings.
    #[inline]
    pub fn bytes(&self) -> &[u8] {
        self.buffer.bytes()
    }

    /// The bytes for writing, copied first if they are shared.
    pub fn bytes_mut(&mut self) -> &mut [u8] {
        if self.unshared_bytes().is_none() {
            assert_ne!(self.element, ElementType::String, "strings have no raw form");
            self.buffer = Arc::new(Buffer::Owned(Aligned::copy_of(self.bytes())));
        }
        self.unshared_bytes().expect("a fresh copy is unshared")
    }

    /// The bytes for writing, if that needs no copy.
    #[inline]
    pub fn unshared_bytes(&mut self) -> Option<&mut [u8]> {
        match Arc::get_mut(&mut self.buffer)? {
            Buffer::Owned(aligned) => Some(aligned.bytes_mut()),
            _ => None,
        }
    }

    /// The elements as `T`, which must be the element type or another view of its bits.
    #[inline]
    pub fn values<T: Pod>(&self) -> &[T] {
        bytemuck::cast_slice(self.bytes())
    }

    /// Like [`Tensor::values`], copied first if they are shared.
    pub fn values_mut<T: Pod>(&mut self) -> &mut [T] {
        bytemuck::cast_slice_mut(self.bytes_mut())
    }

    /// Empty unless the elements are strings.
    pub fn strings(&self) -> &[Vec<u8>] {
        match &*self.buffer {
            Buffer::Strings { strings, .. } => strings,
            _ => &[],
        }
    }

    /// The bytes without a copy.
    pub fn into_shared(self) -> Bytes {
        struct Owner(Arc<Buffer>);
        impl AsRef<[u8]> for Owner {
            fn as_ref(&self) -> &[u8] {
                self.0.bytes()
            }
        }
        Bytes::from_owner(Owner(self.buffer))
    }

    /// The same elements in another shape. Panics unless their number is the same.
    pub fn reshaped(mut self, shape: &[usize]) -> Self {
        assert_eq!(self.len(), count(shape), "{:?} cannot become {shape:?}", self.shape);
        self.shape = Shape::from_slice(shape);
        self
    }

    /// The same bits as another type. Panics unless its elements have the same size.
    pub fn retyped(mut self, element: ElementType) -> Self {
        assert_eq!(self.element.size(), element.size(), "{} cannot become {element}", self.element);
        self.element = element;
        self
    }

    /// Element `index` of a boolean or integer tensor.
    pub fn integer(&self, index: usize) -> i128 {
        let (bits, unused) = (self.bits(index), 64 - 8 * self.element.size());
        match self.element.class() {
            ElementClass::Signed => ((bits << unused) as i64 >> unused).into(),
            _ => bits.into(),
        }
    }

    /// Element `index` of a numeric tensor, rounded if need be; of a complex number, the real part.
    pub fn number(&self, index: usize) -> f64 {
        match self.element.real().float_format() {
            Some(format) => format.decode(self.bits(index)),
            None => self.integer(index) as f64,
        }
    }

    fn bits(&self, index: usize) -> u64 {
        let (mut word, size) = ([0; 8], self.element.real().size());
        word[..size].copy_from_slice(&self.bytes()[index * self.element.size()..][..size]);
        u64::from_le_bytes(word)
    }
}

/// Equal types, shapes and bits, so NaN equals itself and 0 does not equal -0.
impl PartialEq for Tensor {
    fn eq(&self, other: &Self) -> bool {
        (self.element, &self.shape) == (other.element, &other.shape)
            && (Arc::ptr_eq(&self.buffer, &other.buffer)
                || (self.bytes(), self.strings()) == (other.bytes(), other.strings()))
    }
}

impl Eq for Tensor {}

impl std::hash::Hash for Tensor {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        const PREFIX: usize = 256;
        (self.element, &self.shape, &self.bytes()[..self.bytes().len().min(PREFIX)], self.strings().first())
            .hash(state);
    }
}

/// The values in nested brackets, with the middle of long dimensions left out.
impl fmt::Display for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write(f, 0, 0)
    }
}

impl Tensor {
    fn write(&self, f: &mut fmt::Formatter<'_>, axis: usize, index: usize) -> fmt::Result {
        const EDGE: usize = 3;
        const SHOWN_WHOLE: usize = 64;
        let Some(&size) = self.shape.get(axis) else {
            return match self.element {
                ElementType::Bool => write!(f, "{}", self.integer(index) != 0),
                ElementType::String => write!(f, "{:?}", String::from_utf8_lossy(&self.strings()[index])),
                ElementType::C64 => write!(f, "{}", self.values::<num_complex::Complex32>()[index]),
                ElementType::C128 => write!(f, "{}", self.values::<num_complex::Complex64>()[index]),
                ElementType::F64 => write!(f, "{:?}", self.number(index)),
                element if element.is_float() => write!(f, "{:?}", self.number(index) as f32),
                _ => write!(f, "{}", self.integer(index)),
            };
        };
        if self.is_empty() {
            return f.write_str("[]");
        }
        let skipped = if self.len() > SHOWN_WHOLE && size > 2 * EDGE { EDGE..size - EDGE } else { size..size };
        f.write_str("[")?;
        for at in (0..skipped.start).chain(skipped.end..size) {
            f.write_str(match at {
                0 => "",
                _ if at == skipped.end => ", ..., ",
                _ => ", ",
            })?;
            self.write(f, axis + 1, index * size + at)?;
        }
        f.write_str("]")
    }
}

impl fmt::Debug for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{:?} {self}", self.element, self.shape())
    }
}
