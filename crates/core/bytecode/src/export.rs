//! A serialized `jax.export`: a flatbuffer that holds a module's bytecode and says how to call it.
//!
//! The module's `main` takes the index of a platform if there are several, then a token for each ordered effect, then
//! those of the caller's arguments that it uses. It works out symbolic dimensions itself, from the arguments' shapes.

use planus::Vector;
use tandem_ir::{Result, limits};

use crate::cursor::{invalid, unknown};
use crate::flatbuffer::{Field, Record, Records};

const IN_AVALS: Field = (3, "in_avals");
const PLATFORMS: Field = (9, "platforms");
const ORDERED_EFFECTS: Field = (10, "ordered_effects");
const MODULE: Field = (13, "mlir_module_serialized");
const CALLING_CONVENTION: Field = (14, "calling_convention_version");
const KEPT_ARGUMENTS: Field = (15, "module_kept_var_idx");
const UNIQUE_AVALS: Field = (19, "unique_avals");
const IN_AVAL_INDICES: Field = (22, "in_avals_idxs");
/// Of an abstract value.
const SHAPE: Field = (1, "shape");
const DTYPE: Field = (2, "dtype");

/// What stands after the shape in the type of each of JAX's dtypes. A random key is an array of words.
const ELEMENTS: [&str; 30] = [
    "i1",
    "i8",
    "i16",
    "i32",
    "i64",
    "ui8",
    "ui16",
    "ui32",
    "ui64",
    "f16",
    "f32",
    "f64",
    "complex<f32>",
    "complex<f64>",
    "bf16",
    "i4",
    "ui4",
    "f8E4M3B11FNUZ",
    "f8E4M3FN",
    "f8E4M3FNUZ",
    "f8E5M2",
    "f8E5M2FNUZ",
    "i1",
    "f8E4M3",
    "f8E3M4",
    "f8E8M0FNU",
    "f4E2M1FN",
    "2xui32",
    "4xui32",
    "4xui32",
];

/// In order of preference: what tandem simulates, then what it runs on.
const PREFERRED_PLATFORMS: [&str; 2] = ["tpu", "cpu"];
/// The indices of kept arguments have 16 bits.
const MOST_ARGUMENTS: usize = 1 << 16;

/// It has no magic number, but begins with the small offset of its root table. So does a TFLite model.
pub fn recognises(bytes: &[u8]) -> bool {
    matches!(bytes, [root @ 4..=255, 0, 0, 0, rest @ ..] if root.is_multiple_of(4) && !rest.starts_with(b"TFL3"))
}

pub struct Exported<'a> {
    pub module: &'a [u8],
    pub convention: Convention,
}

/// How the caller's arguments become those of `main`.
pub struct Convention {
    /// The index of the platform to run as, if it was exported for several.
    pub platform: Option<usize>,
    tokens: usize,
    /// For each of the caller's arguments, its type if `main` does not take it.
    unused: Vec<Option<String>>,
}

/// One of the parameters that `main` is written with.
pub enum Parameter<'a> {
    /// The index of one that it has in the bytecode.
    Argument(usize),
    /// The type of one that it was exported without.
    Unused(&'a str),
}

impl Convention {
    /// For a `main` at `offset` that has `count` arguments.
    pub fn parameters(&self, count: usize, offset: usize) -> Result<Vec<Parameter<'_>>> {
        let first = self.platform.iter().len();
        let mut parameters: Vec<_> = (first..first + self.tokens).map(Parameter::Argument).collect();
        let mut next = first + self.tokens;
        for unused in &self.unused {
            match unused {
                Some(ty) => parameters.push(Parameter::Unused(ty)),
                None => {
                    parameters.push(Parameter::Argument(next));
                    next += 1;
                }
            }
        }
        if next != count {
            return Err(invalid(offset, format!("expected @main to take {next} arguments, found {count}")));
        }
        Ok(parameters)
    }
}

impl<'a> Exported<'a> {
    pub fn read(bytes: &'a [u8]) -> Result<Self> {
        let root = Record::root(bytes)?;
        let module = root.required(MODULE)?;
        let version: u16 = root.required(CALLING_CONVENTION)?;
        if !(9..=10).contains(&version) {
            return Err(unknown(root.offset, format!("version {version} of the calling convention, only 9 and 10")));
        }
        let tokens = root.optional::<Records>(ORDERED_EFFECTS)?.map_or(0, |effects| effects.count);
        Ok(Self { module, convention: Convention { platform: platform(root)?, tokens, unused: unused(root)? } })
    }
}

fn platform(root: Record) -> Result<Option<usize>> {
    let platforms = strings(root, PLATFORMS)?;
    let preferred = PREFERRED_PLATFORMS.iter().find_map(|name| platforms.iter().position(|platform| platform == name));
    Ok((platforms.len() > 1).then_some(preferred.unwrap_or(0)))
}

fn unused(root: Record) -> Result<Vec<Option<String>>> {
    // Newer files list each abstract value once, and refer to it by index.
    let (avals, indices): (Records, Vec<usize>) = match root.optional::<Vector<u32>>(IN_AVAL_INDICES)? {
        Some(indices) => (root.required(UNIQUE_AVALS)?, indices.iter().map(|index| index as usize).collect()),
        None => root.required(IN_AVALS).map(|avals: Records| (avals, (0..avals.count).collect()))?,
    };
    if indices.len() > MOST_ARGUMENTS {
        return Err(invalid(root.offset, format!("it has more than {MOST_ARGUMENTS} arguments")));
    }
    let mut kept = root.required::<Vector<u16>>(KEPT_ARGUMENTS)?.iter().map(usize::from).peekable();
    let mut unused = Vec::new();
    for (position, index) in indices.into_iter().enumerate() {
        let is_kept = kept.next_if_eq(&position).is_some();
        unused.push(if is_kept { None } else { Some(tensor_type(avals.get(index)?)?) });
    }
    match kept.next() {
        Some(index) => Err(invalid(root.offset, format!("it keeps argument {index} out of order, or has none such"))),
        None => Ok(unused),
    }
}

fn tensor_type(aval: Record) -> Result<String> {
    let mut text = String::from("tensor<");
    for size in strings(aval, SHAPE)? {
        text += &size.parse().map_or("?x".into(), |size: u64| format!("{size}x"));
    }
    let dtype = aval.optional::<u8>(DTYPE)?.unwrap_or(0);
    let element = ELEMENTS.get(usize::from(dtype)).ok_or_else(|| unknown(aval.offset, format!("dtype {dtype}")))?;
    Ok(text + element + ">")
}

/// A few short ones: platforms or dimensions.
fn strings<'a>(record: Record<'a>, field: Field) -> Result<Vec<&'a str>> {
    const LONGEST: usize = 1024;
    let Some(strings) = record.optional::<Vector<'a, planus::Result<&'a str>>>(field)? else { return Ok(Vec::new()) };
    let too_large = || invalid(record.offset, format!("the field `{}` is too large", field.1));
    if strings.len() > limits::RANK {
        return Err(too_large());
    }
    let read = |string: planus::Result<&'a str>| match string.map_err(|error| record.damaged(field, error))? {
        string if string.len() > LONGEST => Err(too_large()),
        string => Ok(string),
    };
    strings.iter().map(read).collect()
}
