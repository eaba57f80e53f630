//! The bit layout of every float type, and exact conversion to and from `f64`.

use crate::ElementType;

/// Which bit patterns are not finite numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Specials {
    Ieee,
    /// No infinity; all ones is NaN.
    NanAllOnes,
    /// No infinity and no negative zero, whose pattern is NaN.
    NanNegativeZero,
    /// Every pattern is a finite number.
    None,
}

/// The layout of a float type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FloatFormat {
    pub exponent_bits: u32,
    pub mantissa_bits: u32,
    pub bias: i32,
    specials: Specials,
}

impl ElementType {
    pub const fn float_format(self) -> Option<FloatFormat> {
        let (exponent_bits, mantissa_bits, bias, specials) = match self {
            Self::F4E2M1FN => (2, 1, 1, Specials::None),
            Self::F6E2M3FN => (2, 3, 1, Specials::None),
            Self::F6E3M2FN => (3, 2, 3, Specials::None),
            Self::F8E3M4 => (3, 4, 3, Specials::Ieee),
            Self::F8E4M3 => (4, 3, 7, Specials::Ieee),
            Self::F8E4M3FN => (4, 3, 7, Specials::NanAllOnes),
            Self::F8E4M3FNUZ => (4, 3, 8, Specials::NanNegativeZero),
            Self::F8E4M3B11FNUZ => (4, 3, 11, Specials::NanNegativeZero),
            Self::F8E5M2 => (5, 2, 15, Specials::Ieee),
            Self::F8E5M2FNUZ => (5, 2, 16, Specials::NanNegativeZero),
            Self::F8E8M0FNU => (8, 0, 127, Specials::NanAllOnes),
            Self::BF16 => (8, 7, 127, Specials::Ieee),
            Self::F16 => (5, 10, 15, Specials::Ieee),
            Self::F32 => (8, 23, 127, Specials::Ieee),
            Self::F64 => (11, 52, 1023, Specials::Ieee),
            _ => return None,
        };
        Some(FloatFormat { exponent_bits, mantissa_bits, bias, specials })
    }
}

fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

impl FloatFormat {
    /// The number that these bits stand for.
    pub fn decode(self, bits: u64) -> f64 {
        match self.mantissa_bits {
            52 => return f64::from_bits(bits),
            23 => return f32::from_bits(bits as u32).into(),
            0 if bits == 0xff => return f64::NAN,
            0 => return power_of_two(bits as i32 - self.bias),
            _ => {}
        }
        let (negative, magnitude) = (bits & self.sign() != 0, bits & (self.sign() - 1));
        let value = match self.specials {
            Specials::NanNegativeZero if negative && magnitude == 0 => return f64::NAN,
            Specials::Ieee if magnitude == self.largest() + 1 => f64::INFINITY,
            _ if magnitude > self.largest() => f64::NAN,
            _ => {
                let exponent = (magnitude >> self.mantissa_bits) as i32;
                let hidden = u64::from(exponent > 0) << self.mantissa_bits;
                let digits = hidden | (magnitude & ((1 << self.mantissa_bits) - 1));
                digits as f64 * power_of_two(exponent.max(1) - self.bias - self.mantissa_bits as i32)
            }
        };
        if negative { -value } else { value }
    }

    /// The bits of the nearest number, ties to even. Overflow gives infinity, or else NaN, or else the largest number.
    pub fn encode(self, value: f64) -> u64 {
        let exponent = ((value.to_bits() >> 52) & 0x7ff) as i32 - 1023;
        match self.mantissa_bits {
            52 => return value.to_bits(),
            23 => return (value as f32).to_bits().into(),
            // Powers of two alone, without sign or zero; halfway rounds up.
            0 if value > 0.0 => {
                return (exponent + self.bias + (value.to_bits() >> 51 & 1) as i32).clamp(0, 0xff) as u64;
            }
            0 => return 0xff,
            _ => {}
        }
        let sign = if value.is_sign_negative() { self.sign() } else { 0 };
        let magnitude = if value.is_finite() {
            let exponent = exponent.max(1 - self.bias);
            let digits = (value.abs() / power_of_two(exponent - self.mantissa_bits as i32)).round_ties_even();
            (((exponent + self.bias - 1) as u64) << self.mantissa_bits) + digits as u64
        } else {
            u64::MAX
        };
        match self.specials {
            Specials::NanNegativeZero if magnitude == 0 => 0,
            _ if magnitude <= self.largest() => sign | magnitude,
            Specials::Ieee if value.is_nan() => sign | (self.largest() + 1) | 1 << (self.mantissa_bits - 1),
            Specials::Ieee | Specials::NanAllOnes => sign | (self.largest() + 1),
            Specials::NanNegativeZero => self.sign(),
            Specials::None if value.is_nan() => self.sign(),
            Specials::None => sign | self.largest(),
        }
    }

    fn sign(self) -> u64 {
        1 << (self.exponent_bits + self.mantissa_bits)
    }

    /// The bits of the largest finite number.
    fn largest(self) -> u64 {
        match self.specials {
            Specials::Ieee => self.sign() - (1 << self.mantissa_bits) - 1,
            Specials::NanAllOnes => self.sign() - 2,
            Specials::NanNegativeZero | Specials::None => self.sign() - 1,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_narrow_number_survives_a_round_trip() {
        for ty in ElementType::ALL.iter().filter(|ty| ty.is_float() && ty.bits() <= 16) {
            let format = ty.float_format().unwrap();
            for bits in 0..1u64 << ty.bits() {
                let value = format.decode(bits);
                let again = format.encode(value);
                assert!(again == bits || (value.is_nan() && format.decode(again).is_nan()), "{ty} {bits:#x}");
            }
        }
    }

    #[test]
    fn rounding_matches_the_half_crate() {
        let (f16, bf16) = (ElementType::F16.float_format().unwrap(), ElementType::BF16.float_format().unwrap());
        for x in (0..=u32::MAX).step_by(0x7000).map(f32::from_bits).filter(|x| !x.is_nan()) {
            assert_eq!(f16.encode(x.into()), u64::from(half::f16::from_f32(x).to_bits()), "{x}");
            assert_eq!(bf16.encode(x.into()), u64::from(half::bf16::from_f32(x).to_bits()), "{x}");
        }
    }
}
