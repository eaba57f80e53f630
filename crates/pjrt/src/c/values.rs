//! Small values of the API: element types, shapes, named values and lists of strings.

use std::ffi::c_int;

use tandem::{ElementType, Error, Result};
use tandem_ir::Shape;

use super::entry::{Header, Lent, List, Unused, lend};

/// `PJRT_Buffer_Type`
#[repr(transparent)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct BufferType(c_int);

impl BufferType {
    pub(super) const TOKEN: Self = Self(23);

    const ELEMENTS: [(c_int, ElementType); 30] = {
        use ElementType::*;
        [
            (1, Bool),
            (2, I8),
            (3, I16),
            (4, I32),
            (5, I64),
            (6, U8),
            (7, U16),
            (8, U32),
            (9, U64),
            (10, F16),
            (11, F32),
            (12, F64),
            (13, BF16),
            (14, C64),
            (15, C128),
            (16, F8E5M2),
            (17, F8E4M3FN),
            (18, F8E4M3B11FNUZ),
            (19, F8E5M2FNUZ),
            (20, F8E4M3FNUZ),
            (21, I4),
            (22, U4),
            (24, I2),
            (25, U2),
            (26, F8E4M3),
            (27, F8E3M4),
            (28, F8E8M0FNU),
            (29, F4E2M1FN),
            (32, F6E2M3FN),
            (33, F6E3M2FN),
        ]
    };

    /// Only strings have none, and those never reach a buffer.
    pub(super) fn of(element: ElementType) -> Self {
        Self(Self::ELEMENTS.iter().find(|(_, known)| *known == element).map_or(0, |(number, _)| *number))
    }

    pub(super) fn element(self) -> Result<ElementType> {
        let known = Self::ELEMENTS.iter().find(|(number, _)| *number == self.0);
        known.map(|(_, element)| *element).ok_or_else(|| {
            Error::unsupported(format!("tandem has no arrays of PJRT's element type {}", self.0))
                .help("for an integer of one bit, use bool or a wider integer")
        })
    }
}

pub(super) fn shape(dims: &[i64]) -> Result<Shape> {
    let size = |&size: &i64| usize::try_from(size).map_err(|_| Error::invalid(format!("{dims:?} is not a shape")));
    dims.iter().map(size).collect()
}

/// Kinds of named value.
const INTEGER: c_int = 1;
const INTEGERS: c_int = 2;
const FLOAT: c_int = 3;

/// A `PJRT_NamedValue` from the client.
#[repr(C)]
pub(super) struct GivenValue {
    header: Unused<Header>,
    name: List<u8>,
    kind: c_int,
    value: Unused<i64>,
    count: Unused<usize>,
}

impl GivenValue {
    /// Its value, if it is an integer of this name.
    pub(super) fn integer(&self, name: &str) -> Option<i64> {
        // SAFETY: the kind says that the client has set an integer.
        (*self.name == *name.as_bytes() && self.kind == INTEGER).then(|| unsafe { self.value.assume_init() })
    }
}

/// A `PJRT_NamedValue` for the client.
#[repr(C)]
pub(super) struct NamedValue {
    header: Header,
    name: Lent<u8>,
    kind: c_int,
    value: Value,
    count: usize,
}

#[repr(C)]
union Value {
    integer: i64,
    integers: *const i64,
    float: f32,
}

impl NamedValue {
    const fn new(name: &'static str, kind: c_int, value: Value, count: usize) -> Self {
        Self { header: Header::of::<Self>(), name: lend(name.as_bytes()), kind, value, count }
    }

    pub(super) const fn integer(name: &'static str, integer: i64) -> Self {
        Self::new(name, INTEGER, Value { integer }, 1)
    }

    pub(super) const fn integers(name: &'static str, integers: &'static [i64]) -> Self {
        Self::new(name, INTEGERS, Value { integers: integers.as_ptr() }, integers.len())
    }

    pub(super) const fn float(name: &'static str, float: f32) -> Self {
        Self::new(name, FLOAT, Value { float }, 1)
    }
}

// SAFETY: it points only at static data, which nothing writes.
unsafe impl Send for NamedValue {}
// SAFETY: as above.
unsafe impl Sync for NamedValue {}

/// Byte strings in the form in which the API lends them: a list of pointers, and a list of lengths.
pub(super) struct Strings {
    _strings: Vec<Vec<u8>>,
    starts: Vec<*const u8>,
    lens: Vec<usize>,
}

/// Three fields: the number of strings, and the two lists.
#[repr(C)]
pub(super) struct LentStrings(usize, *const *const u8, *const usize);

impl LentStrings {
    pub(super) const ABSENT: Self = Self(0, std::ptr::null(), std::ptr::null());
}

impl Strings {
    pub(super) fn lend(&self) -> LentStrings {
        LentStrings(self.starts.len(), self.starts.as_ptr(), self.lens.as_ptr())
    }
}

impl<S: Into<Vec<u8>>> FromIterator<S> for Strings {
    fn from_iter<I: IntoIterator<Item = S>>(strings: I) -> Self {
        let strings: Vec<Vec<u8>> = strings.into_iter().map(Into::into).collect();
        let starts = strings.iter().map(|string| string.as_ptr()).collect();
        Self { starts, lens: strings.iter().map(Vec::len).collect(), _strings: strings }
    }
}

// SAFETY: it points only at its own strings, which nothing writes.
unsafe impl Send for Strings {}
// SAFETY: as above.
unsafe impl Sync for Strings {}
