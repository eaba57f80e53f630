//! Arrays as lists of lanes. Slices, rolls and concatenations only reorder the list, and cost a shuffle when it is used.

use cranelift_codegen::ir::{Endianness, InstBuilder, MemFlagsData, Type, Value, types};
use cranelift_frontend::FunctionBuilder;
use tandem_ir::ElementType::{self, F32, F64, I32, U32};

/// Where one element is.
#[derive(Clone, Copy, PartialEq)]
pub enum Lane {
    Constant(u64),
    Scalar(Value),
    Vector(Value, u8),
    /// A boolean, as a lane of all ones or all zeros.
    Mask(Value, u8),
}

pub type Lanes = Vec<Lane>;

pub const ACCESS: MemFlagsData = MemFlagsData::new().with_notrap();

pub fn has_vectors(element: ElementType) -> bool {
    matches!(element, F32 | F64 | I32 | U32)
}

pub fn scalar_type(element: ElementType) -> Type {
    match element {
        F32 => types::F32,
        F64 => types::F64,
        _ => Type::int_with_byte_size(element.size() as u16).expect("an element is a power of two bytes"),
    }
}

pub fn vector_type(element: ElementType) -> Type {
    scalar_type(element).by(16 / element.size() as u32).expect("128 bits are a vector")
}

/// The type that an array of this size is worked on in.
pub fn chunk_type(element: ElementType, count: usize) -> Type {
    if has_vectors(element) && count * element.size() >= 16 { vector_type(element) } else { scalar_type(element) }
}

/// Writes instructions on lanes.
pub struct Writer<'f> {
    pub builder: FunctionBuilder<'f>,
}

impl Writer<'_> {
    pub fn type_of(&self, value: Value) -> Type {
        self.builder.func.dfg.value_type(value)
    }

    pub fn cast(&mut self, ty: Type, value: Value) -> Value {
        if self.type_of(value) == ty {
            return value;
        }
        self.builder.ins().bitcast(ty, MemFlagsData::new().with_endianness(Endianness::Little), value)
    }

    /// These bits in every lane of a type.
    pub fn constant(&mut self, ty: Type, bits: u64) -> Value {
        match ty {
            types::F32 => self.builder.ins().f32const(f32::from_bits(bits as u32)),
            types::F64 => self.builder.ins().f64const(f64::from_bits(bits)),
            _ if ty.is_vector() => self.vector_constant(ty, &vec![bits; ty.lane_count() as usize]),
            _ => self.builder.ins().iconst(ty, (bits & u64::MAX >> (64 - ty.bits())) as i64),
        }
    }

    fn vector_constant(&mut self, ty: Type, lanes: &[u64]) -> Value {
        let size = ty.lane_type().bytes() as usize;
        let bytes: Vec<u8> = lanes.iter().flat_map(|bits| bits.to_le_bytes().into_iter().take(size)).collect();
        let constant = self.builder.func.dfg.constants.insert(bytes.into());
        self.builder.ins().vconst(ty, constant)
    }

    pub fn scalar(&mut self, ty: Type, lane: Lane) -> Value {
        match lane {
            Lane::Constant(bits) => self.constant(ty, bits),
            Lane::Scalar(value) => self.cast(ty, value),
            Lane::Vector(vector, at) => {
                let vector = self.cast(ty.by(self.type_of(vector).lane_count()).expect("a vector"), vector);
                self.builder.ins().extractlane(vector, at)
            }
            Lane::Mask(vector, at) => {
                let wide = self.builder.ins().extractlane(vector, at);
                let narrow = self.builder.ins().ireduce(types::I8, wide);
                self.builder.ins().band_imm_u(narrow, 1)
            }
        }
    }

    /// The lanes as one value of a type. A vector is filled up with anything.
    pub fn pack(&mut self, ty: Type, lanes: &[Lane]) -> Value {
        if !ty.is_vector() {
            return self.scalar(ty, lanes[0]);
        }
        let width = ty.lane_count() as usize;
        let lane = |at: usize| lanes[at.min(lanes.len() - 1)];
        let known = |at| if let Lane::Constant(bits) = lane(at) { Some(bits) } else { None };
        if let Some(bits) = (0..width).map(known).collect::<Option<Vec<_>>>() {
            return self.vector_constant(ty, &bits);
        }
        // Up to two vectors give their lanes in one shuffle, and the others are put in one by one.
        let mut sources = Vec::new();
        let mut picks = Vec::from_iter(0..width);
        let mut missing = Vec::new();
        for (at, &lane) in lanes.iter().enumerate() {
            match lane {
                Lane::Vector(vector, index) if sources.contains(&vector) || sources.len() < 2 => {
                    sources.extend((!sources.contains(&vector)).then_some(vector));
                    picks[at] = usize::from(index) + if sources[0] == vector { 0 } else { width };
                }
                _ => missing.push(at),
            }
        }
        let mut vector = match sources[..] {
            [] => {
                missing.retain(|&at| lanes[at] != lanes[0]);
                let first = self.scalar(ty.lane_type(), lanes[0]);
                self.builder.ins().splat(ty, first)
            }
            [only] if picks.iter().copied().eq(0..width) => self.cast(ty, only),
            _ => self.shuffle(ty, [sources[0], sources[sources.len() - 1]], &picks),
        };
        for at in missing {
            let value = self.scalar(ty.lane_type(), lanes[at]);
            vector = self.builder.ins().insertlane(vector, value, at as u8);
        }
        vector
    }

    fn shuffle(&mut self, ty: Type, sources: [Value; 2], picks: &[usize]) -> Value {
        // x86 takes the low half of a result from one vector and the high half from another in one instruction, and
        // anything else slowly. So each half is first brought together on its own.
        if let &[a, b, c, d] = picks
            && sources[0] != sources[1]
            && (a / 4 != b / 4 || c / 4 != d / 4 || a >= 4 || c < 4)
        {
            // A vector that has two of the picks, and where they are in it.
            let mut together = |x: usize, y: usize| {
                if x / 4 == y / 4 {
                    return (sources[x / 4], [x % 4, y % 4]);
                }
                let halves = [x % 4, x % 4, y % 4 + 4, y % 4 + 4];
                (self.shuffle(ty, [sources[x / 4], sources[y / 4]], &halves), [0, 2])
            };
            let (low, [a, b]) = together(a, b);
            let (high, [c, d]) = together(c, d);
            return self.shuffle(ty, [low, high], &[a, b, c + 4, d + 4]);
        }
        let size = ty.lane_type().bytes() as usize;
        let mask: Vec<u8> =
            picks.iter().flat_map(|pick| pick * size..(pick + 1) * size).map(|byte| byte as u8).collect();
        let mask = self.builder.func.dfg.immediates.push(mask.into());
        let [a, b] = sources.map(|source| self.cast(types::I8X16, source));
        let bytes = self.builder.ins().shuffle(a, b, mask);
        self.cast(ty, bytes)
    }

    /// Booleans as a mask of this integer vector type.
    pub fn pack_mask(&mut self, ty: Type, lanes: &[Lane]) -> Value {
        let widen = |&lane: &Lane| match lane {
            Lane::Mask(vector, at) if self.type_of(vector) == ty => Lane::Vector(vector, at),
            Lane::Constant(bits) => Lane::Constant(bits.wrapping_neg()),
            _ => {
                let byte = self.scalar(types::I8, lane);
                let wide = self.builder.ins().uextend(ty.lane_type(), byte);
                Lane::Scalar(self.builder.ins().ineg(wide))
            }
        };
        let distinct = if lanes.iter().all(|&lane| lane == lanes[0]) { &lanes[..1] } else { lanes };
        let mut wide: Lanes = distinct.iter().map(widen).collect();
        wide.resize(lanes.len(), wide[0]);
        self.pack(ty, &wide)
    }

    /// The first `count` lanes of a value.
    pub fn unpack(&self, value: Value, count: usize) -> impl Iterator<Item = Lane> + use<> {
        let is_vector = self.type_of(value).is_vector();
        (0..count).map(move |at| if is_vector { Lane::Vector(value, at as u8) } else { Lane::Scalar(value) })
    }

    /// Loads the elements at these offsets from an address, in whole vectors where they are adjacent.
    pub fn load(&mut self, element: ElementType, (base, start): (Value, isize), offsets: &[isize]) -> Lanes {
        let mut lanes = Lanes::with_capacity(offsets.len());
        while let Some(&offset) = offsets.get(lanes.len()) {
            if let Some(earlier) = offsets[..lanes.len()].iter().position(|&earlier| earlier == offset) {
                lanes.push(lanes[earlier]);
                continue;
            }
            let ty = chunk_type(element, adjacent(&offsets[lanes.len()..]));
            let (address, at) = self.address(base, start + offset * element.size() as isize);
            let value = self.builder.ins().load(ty, ACCESS, address, at);
            lanes.extend(self.unpack(value, ty.lane_count() as usize));
        }
        lanes
    }

    pub fn store(&mut self, element: ElementType, (base, start): (Value, isize), offsets: &[isize], lanes: &[Lane]) {
        let mut done = 0;
        while done < lanes.len() {
            let ty = chunk_type(element, adjacent(&offsets[done..]));
            let value = self.pack(ty, &lanes[done..][..ty.lane_count() as usize]);
            let (address, at) = self.address(base, start + offsets[done] * element.size() as isize);
            self.builder.ins().store(ACCESS, value, address, at);
            done += ty.lane_count() as usize;
        }
    }

    /// An address in the form that loads and stores take.
    pub fn address(&mut self, base: Value, offset: isize) -> (Value, i32) {
        i32::try_from(offset).map_or_else(|_| (self.builder.ins().iadd_imm_s(base, offset as i64), 0), |at| (base, at))
    }
}

/// How many of the first offsets follow one another, up to a vector's worth.
fn adjacent(offsets: &[isize]) -> usize {
    offsets.iter().zip(offsets[0]..).take(4).take_while(|&(&offset, expected)| offset == expected).count()
}
